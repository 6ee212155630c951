"""Diffusion over a neighbour graph: the solution F of ``F = (1 - rate) Y + rate W F`` (Zhou et al. 2004).

``diffuse_values`` iterates this equation for given values Y, in time linear in the number of links.
``fit_diffusion_graph`` solves it for Y = I, which gives a kernel between all nodes of a small graph.
"""

from typing import NamedTuple, TypedDict

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_array

from domainpath.solvers.graph import (
    Links,
    average_neighbors,
    find_neighbors,
    fit_neighbor_graph,
    make_adjacency,
    make_links,
    prefer_mutual_links,
)
from domainpath.utils.arrays import compute_squared_norms, normalize_rows
from domainpath.utils.types import Array

# The probability that a random walk of the diffusion kernel takes another step.
KERNEL_RATE = 0.9
# A new row's rate falls to 0 between these quantiles of the gallery's nearest-neighbour distances,
DISTANCE_QUANTILES = (0.55, 0.92)
# and between these fractions of the way from their median to the distance between unrelated rows.
ISOLATION_FRACTIONS = (0.45, 0.7)


class Diffusion(TypedDict):
    """The diffused ``values`` of a ``gallery``, of which a row takes the fraction ``rate``.

    An outlier must keep its own values. So its rate falls to 0 as the squared distance to its nearest
    neighbour crosses the interval ``distance_interval``, or that to its second nearest crosses
    ``isolation_interval``: the nearest one may be the row itself.
    """

    gallery: Array
    values: Array
    n_neighbors: Array
    rate: Array
    distance_interval: Array
    isolation_interval: Array


class DiffusionGraph(NamedTuple):
    """A symmetric neighbour graph and the random walks on it.

    Attributes
    ----------
    rows : array of shape (n_nodes, n_features)
    profiles : array of shape (n_nodes, n_nodes)
        How often a walk from each node visits each other node, at unit norm.
    outlier_factors : array of shape (n_nodes,)
        1 for a node that is as close to its neighbours as they are to theirs, and larger for an outlier
        (the local outlier factor of Breunig et al. 2000).
    """

    rows: Array
    profiles: Array
    outlier_factors: Array

    def compute_kernel(self, nodes: Array | slice) -> Array:
        """Compute the squared cosines between the walk profiles of some nodes and of all nodes.

        Parameters
        ----------
        nodes : array of int, or slice

        Returns
        -------
        array of shape (n_selected, n_nodes)
            Near 1 within a cluster, and 0 between two.
        """
        return np.square(self.profiles[nodes] @ self.profiles.T)


def _link_by_distance(
    rows: Array, gallery: Array, n_neighbors: int, skip_self: bool
) -> tuple[Links, Array, Array]:
    """Return Euclidean links, and each row's smallest and second smallest squared distance."""
    half_norms = (compute_squared_norms(gallery) / 2).astype(rows.dtype)
    neighbors = find_neighbors(rows, gallery, n_neighbors + 1, skip_self, half_norms)
    distances = np.sort(compute_squared_norms(rows)[:, None] - 2 * neighbors.similarities)[:, :2]
    return make_links(neighbors), distances[:, 0], distances[:, -1]


def diffuse_values(links: Links, values: Array, rate: Array | float, n_steps: int) -> Array:
    """Iterate ``F = (1 - rate) values + rate W F`` from ``F = values``.

    Parameters
    ----------
    links : Links
        The graph W among the rows of ``values``.
    values : array of shape (n_rows, n_columns)
    rate : float or array of shape (n_rows, 1)
        The neighbours' weight, from 0 to 1.
    n_steps : int

    Returns
    -------
    array of shape (n_rows, n_columns)
    """
    diffused = values
    for _ in range(n_steps):
        diffused = values + rate * (average_neighbors(links, diffused) - values)
    return diffused


def _compute_rates(diffusion: Diffusion, nearest: Array, second: Array, dtype: np.dtype) -> Array:
    fade = np.interp(nearest, diffusion["distance_interval"], [1, 0]) * np.interp(
        second, diffusion["isolation_interval"], [1, 0]
    )
    return (diffusion["rate"] * fade[:, None]).astype(dtype)


def fit_diffusion(
    rows: Array, values: Array, n_neighbors: int, rate: float, n_steps: int, mutual: bool = False
) -> Diffusion:
    """Diffuse ``values`` over the Euclidean neighbour graph of ``rows``, for use with new rows.

    Parameters
    ----------
    rows : array of shape (n_rows, n_features)
    values : array of shape (n_rows, n_columns)
    n_neighbors : int
        With 1, nothing is diffused.
    rate : float
        The neighbours' weight, from 0 to 1. It is lower for outliers.
    n_steps : int
    mutual : bool
        Whether to apply ``prefer_mutual_links``. Over many steps, that keeps small clusters apart.

    Returns
    -------
    Diffusion
    """
    links, nearest, _ = _link_by_distance(rows, rows, n_neighbors, skip_self=True)
    median, margins = np.median(nearest), np.array([1e-4, 1e-3])
    unrelated = max(2 * compute_squared_norms(rows).mean(), median)
    diffusion: Diffusion = {
        "gallery": rows,
        "values": values,
        "n_neighbors": np.array(n_neighbors),
        "rate": np.array(rate if n_neighbors > 1 else 0.0),
        "distance_interval": np.quantile(nearest, DISTANCE_QUANTILES) + margins,
        "isolation_interval": median + np.multiply(ISOLATION_FRACTIONS, unrelated - median) + margins,
    }
    rates = _compute_rates(diffusion, 0 * nearest, nearest, values.dtype)
    diffusion["values"] = diffuse_values(
        prefer_mutual_links(links) if mutual else links, values, rates, n_steps
    )
    return diffusion


def apply_diffusion(diffusion: Diffusion, rows: Array, values: Array) -> Array:
    """Mix the values of new rows with the diffused values of their neighbours in the gallery.

    Parameters
    ----------
    diffusion : Diffusion
    rows : array of shape (n_rows, n_features)
    values : array of shape (n_rows, n_columns)

    Returns
    -------
    array of shape (n_rows, n_columns)
    """
    links, nearest, second = _link_by_distance(
        rows, diffusion["gallery"], int(diffusion["n_neighbors"]), False
    )
    rates = _compute_rates(diffusion, nearest, second, values.dtype)
    return values + rates * (average_neighbors(links, diffusion["values"]) - values)


def _compute_walk_profiles(adjacency: csr_array) -> Array:
    """Return the rows of ``(I - KERNEL_RATE S)^-1``, with S the normalized adjacency, at unit norm."""
    scale = adjacency.sum(axis=1) ** -0.5
    laplacian = (adjacency * scale * (-KERNEL_RATE * scale[:, None])).toarray()
    laplacian -= 1e-9  # distant nodes would otherwise give subnormal numbers, which are slow
    np.fill_diagonal(laplacian, 1)
    visits = inv(laplacian.T, overwrite_a=True, check_finite=False, assume_a="pos")
    # Without the walk's start, duplicate rows have equal profiles.
    np.fill_diagonal(visits, visits.diagonal() - 1)
    # Without the stationary distribution, unrelated rows have orthogonal profiles.
    stationary = normalize_rows(1 / scale[None])
    visits -= KERNEL_RATE / (1 - KERNEL_RATE) * stationary.T * stationary
    return normalize_rows(np.maximum(visits, 0, out=visits))


def choose_neighbor_count(n_nodes: int, n_classes: int) -> int:
    """Choose a neighbour count that stays within a small class, and lets a walk cross a large one.

    Parameters
    ----------
    n_nodes, n_classes : int
        Their ratio is the mean class size.

    Returns
    -------
    int
        From 10 to 40.
    """
    return int(np.clip(3 * np.sqrt(n_nodes / n_classes), 10, 40))


def fit_diffusion_graph(rows: Array, n_neighbors: int) -> DiffusionGraph:
    """Symmetrize the neighbour graph of ``rows`` and solve its diffusion, in time cubic in the rows.

    Parameters
    ----------
    rows : array of shape (n_nodes, n_features)
        At least two unit rows.
    n_neighbors : int

    Returns
    -------
    DiffusionGraph
    """
    rows = rows.astype(np.float32)
    directed = make_adjacency(fit_neighbor_graph(rows, n_neighbors, power=1))
    adjacency = directed + directed.T
    transitions = (adjacency / adjacency.sum(axis=1)[:, None]).tocsr()
    distances = 1.001 - np.vecdot(rows, transitions @ rows)
    outlier_factors = np.maximum(distances / (transitions @ distances), 1)
    return DiffusionGraph(rows, _compute_walk_profiles(adjacency), outlier_factors)
