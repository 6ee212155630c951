"""The k-nearest-neighbour graph of unit rows, with the CSLS hubness correction (Conneau et al. 2018).

Row x ranks gallery row g by ``x.g - hubness(g)``, so that a row that is close to everything is not
everyone's neighbour. Similarities are computed in blocks, so memory is linear in the number of rows.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.sparse import csr_array

from domainpath.utils.arrays import iter_blocks
from domainpath.utils.types import Array

ROW_BLOCK_SIZE = 256
MAX_GATHERED_VALUES = 2**17
# CSLS is 2 x.g - r(x) - r(g), and r(x) does not change the ranking of g.
CSLS_WEIGHT = 0.5
# A link without a reverse link keeps this fraction of its weight.
ONE_WAY_WEIGHT = 0.03


class Neighbors(NamedTuple):
    """Gallery ``indices`` and their ``similarities``, both of shape (n_rows, k), in no order."""

    indices: Array
    similarities: Array


class Links(TypedDict):
    """Gallery indices ``neighbors`` and ``weights`` that sum to 1 in each row, both of shape (n_rows, k)."""

    neighbors: Array
    weights: Array


class NeighborGraph(Links):
    """The links among the unit rows of ``gallery``, and each row's hubness ``hubs``."""

    gallery: Array
    hubs: Array


def _iter_similarities(rows: Array, gallery: Array, skip_self: bool) -> Iterator[tuple[slice, Array]]:
    gallery = gallery.astype(rows.dtype, copy=False)
    for block in iter_blocks(len(rows), ROW_BLOCK_SIZE):
        similarities = rows[block] @ gallery.T
        if skip_self:
            np.fill_diagonal(similarities[:, block], -1e6)
        yield block, similarities


def find_neighbors(
    rows: Array, gallery: Array, k: int, skip_self: bool = False, hubs: Array | None = None
) -> Neighbors:
    """Find the ``k`` gallery rows g with the largest ``x.g - hubs[g]`` for each row x.

    Parameters
    ----------
    rows : array of shape (n_rows, n_features)
    gallery : array of shape (n_gallery, n_features)
    k : int
        Reduced to the size of the gallery if it is larger.
    skip_self : bool
        Whether ``rows[i]`` is ``gallery[i]``, and must not be its own neighbour.
    hubs : array of shape (n_gallery,), optional
        Subtracted from the similarities. Half the squared norms give Euclidean neighbours.

    Returns
    -------
    Neighbors
    """
    k = max(1, min(k, len(gallery) - skip_self))
    indices, top = np.empty((len(rows), k), np.int64), np.empty((len(rows), k), rows.dtype)
    for block, similarities in _iter_similarities(rows, gallery, skip_self):
        if hubs is not None:
            similarities -= hubs
        if k == 1:
            indices[block] = similarities.argmax(axis=1)[:, None]
        else:
            indices[block] = np.argpartition(similarities, -k)[:, -k:]
        top[block] = np.take_along_axis(similarities, indices[block], axis=1)
    return Neighbors(indices, top)


def compute_hubness(gallery: Array, rows: Array, n_neighbors: int, skip_self: bool = False) -> Array:
    """Compute half the mean similarity of each gallery row to its ``n_neighbors`` nearest ``rows``.

    Parameters
    ----------
    gallery : array of shape (n_gallery, n_features)
    rows : array of shape (n_rows, n_features)
        A sample of the queries.
    n_neighbors : int
    skip_self : bool
        Whether ``rows`` is ``gallery``.

    Returns
    -------
    array of shape (n_gallery,)
    """
    k = max(1, min(n_neighbors, len(rows) - skip_self))
    hubs = np.empty(len(gallery), gallery.dtype)
    for block, similarities in _iter_similarities(gallery, rows, skip_self):
        similarities.partition(-k)  # several times as fast as argpartition
        hubs[block] = CSLS_WEIGHT * similarities[:, -k:].mean(axis=1)
    return hubs


def make_links(neighbors: Neighbors, temperature: float = 0, power: float = 0.5) -> Links:
    """Weight neighbours by their similarity in excess of the farthest one's.

    The farthest neighbour has weight 0, so weighted means are continuous where the neighbour set changes.

    Parameters
    ----------
    neighbors : Neighbors
    temperature : float
        If positive, the excess of ``exp(similarity / temperature)`` is the weight.
    power : float
        Otherwise, the excess to this power is the weight.

    Returns
    -------
    Links
    """
    similarities = neighbors.similarities
    if temperature:
        similarities = np.exp((similarities - similarities.max(axis=1, keepdims=True)) / temperature)
    excess = similarities - similarities.min(axis=1, keepdims=True) + 1e-9
    weights = excess if temperature else excess**power
    return {"neighbors": neighbors.indices, "weights": weights / weights.sum(axis=1, keepdims=True)}


def make_adjacency(links: Links) -> csr_array:
    """Convert links to a sparse matrix.

    Parameters
    ----------
    links : Links
        Among one set of rows, which is its own gallery.

    Returns
    -------
    csr_array of shape (n_rows, n_rows)
        Row-stochastic, and not symmetric.
    """
    n_rows, k = links["neighbors"].shape
    row_starts = k * np.arange(n_rows + 1)
    return csr_array((links["weights"].ravel(), links["neighbors"].ravel(), row_starts), (n_rows, n_rows))


def prefer_mutual_links(links: Links) -> Links:
    """Reweight each link by the geometric mean of its own and the reverse link's weight.

    A small cluster links to a large one but not conversely, so it keeps its own values (Brito et al. 1997).

    Parameters
    ----------
    links : Links
        Among one set of rows. They are not modified.

    Returns
    -------
    Links
        With the same neighbours. A row without a mutual neighbour keeps its weights.
    """
    neighbors, weights = links["neighbors"], links["weights"]
    reverse = make_adjacency(links)[neighbors, np.arange(len(neighbors))[:, None]].toarray()
    weights = np.sqrt(weights * reverse) + ONE_WAY_WEIGHT * weights
    return {"neighbors": neighbors, "weights": weights / weights.sum(axis=1, keepdims=True)}


def fit_neighbor_graph(rows: Array, n_neighbors: int, power: float = 0.5) -> NeighborGraph:
    """Link each unit row to its ``n_neighbors`` nearest other rows by CSLS.

    Parameters
    ----------
    rows : array of shape (n_rows, n_features)
    n_neighbors : int
        The number of links with a positive weight.
    power : float
        See ``make_links``.

    Returns
    -------
    NeighborGraph
    """
    hubs = compute_hubness(rows, rows, n_neighbors, skip_self=True)
    neighbors = find_neighbors(rows, rows, n_neighbors + 1, skip_self=True, hubs=hubs)
    return {"gallery": rows, "hubs": hubs, **make_links(neighbors, power=power)}


def link_to_graph(graph: NeighborGraph, rows: Array) -> Links:
    """Link new rows to their nearest gallery rows by CSLS.

    Parameters
    ----------
    graph : NeighborGraph
        Fitted with the default ``power``.
    rows : array of shape (n_rows, n_features)
        Unit rows.

    Returns
    -------
    Links
        As many for each row as in ``graph``.
    """
    return make_links(find_neighbors(rows, graph["gallery"], graph["neighbors"].shape[1], hubs=graph["hubs"]))


def average_neighbors(links: Links, values: Array) -> Array:
    """Compute the weighted mean of the values of each row's neighbours.

    Parameters
    ----------
    links : Links
    values : array of shape (n_gallery, n_columns)

    Returns
    -------
    array of shape (n_rows, n_columns)
    """
    weights, neighbors = links["weights"], links["neighbors"]
    means = np.empty((len(weights), values.shape[1]), np.result_type(weights, values))
    block_size = max(1, MAX_GATHERED_VALUES // (neighbors.shape[1] * values.shape[1]))
    for block in iter_blocks(len(weights), block_size):
        means[block] = (weights[block, None] @ values[neighbors[block]])[:, 0]
    return means


def compute_neighbor_agreement(graph: Links, labels: Array) -> Array:
    """Compute the weighted fraction of each node's neighbours that have its label.

    Parameters
    ----------
    graph : Links
        Among the nodes.
    labels : array of shape (n_nodes,)

    Returns
    -------
    array of shape (n_nodes,)
        From 0 to 1.
    """
    return ((labels[graph["neighbors"]] == labels[:, None]) * graph["weights"]).sum(axis=1)
