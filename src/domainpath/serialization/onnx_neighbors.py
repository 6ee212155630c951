"""The nearest-neighbour steps of ``solvers.graph``, ``solvers.diffusion`` and ``solvers.ridge`` in ONNX.

Each function appends the nodes of the function of the same name there.
"""

from typing import NamedTuple

import numpy as np

from domainpath.serialization.onnx_tensor import Tensor
from domainpath.solvers.diffusion import Diffusion
from domainpath.solvers.ridge import NEARNESS_WEIGHT, Ridge
from domainpath.utils.arrays import compute_squared_norms
from domainpath.utils.types import Array

MAX_SQUARED_DISTANCE = 60


class Links(NamedTuple):
    """Gallery ``indices`` and their ``weights``, both of shape (n_rows, k)."""

    indices: Tensor
    weights: Tensor


def find_neighbors(rows: Tensor, gallery: Array, k: int, hubs: Array | float = 0) -> tuple[Tensor, Tensor]:
    """Find the gallery rows g with the largest ``x.g - hubs[g]`` for each row x.

    Parameters
    ----------
    rows : Tensor of shape (n_rows, n_features)
    gallery : array of shape (n_gallery, n_features)
    k : int
        Reduced to the size of the gallery if it is larger.
    hubs : array of shape (n_gallery,), optional

    Returns
    -------
    similarities, indices : Tensors of shape (n_rows, k)
        In descending order of similarity.
    """
    return (rows @ gallery.T - hubs).find_largest(min(k, len(gallery)))


def make_links(similarities: Tensor, indices: Tensor, temperature: float = 0, power: float = 0.5) -> Links:
    """Weight neighbours by their similarity in excess of the farthest one's.

    Parameters
    ----------
    similarities, indices : Tensors of shape (n_rows, k)
        From ``find_neighbors``.
    temperature, power : float
        As in ``solvers.graph.make_links``.

    Returns
    -------
    Links
    """
    if temperature:
        similarities = ((similarities - similarities.reduce("Max", 1)) / temperature).apply("Exp")
    excess = similarities - similarities.reduce("Min", 1) + 1e-9
    weights = excess if temperature else excess**power
    return Links(indices, weights / weights.reduce("Sum", 1))


def average_neighbors(links: Links, values: Array) -> Tensor:
    """Compute the weighted mean of the values of each row's neighbours.

    Parameters
    ----------
    links : Links
    values : array of shape (n_gallery, n_columns)

    Returns
    -------
    Tensor of shape (n_rows, n_columns)
    """
    return (links.weights.reshape(0, 1, -1) @ links.indices.look_up(values)).reshape(0, -1)


def _fade_out(x: Tensor, interval: Array) -> Tensor:
    """Return 1 up to the start of ``interval``, 0 from its end, and a straight line between."""
    return ((interval[1] - x) / (interval[1] - interval[0])).clip(0, 1)


def apply_diffusion(diffusion: Diffusion, rows: Tensor, values: Tensor) -> Tensor:
    """Mix the values of rows with the diffused values of their neighbours in the gallery.

    Parameters
    ----------
    diffusion : Diffusion
    rows : Tensor of shape (n_rows, n_features)
    values : Tensor of shape (n_rows, n_columns)

    Returns
    -------
    Tensor of shape (n_rows, n_columns)
    """
    gallery, count = diffusion["gallery"], int(diffusion["n_neighbors"]) + 1
    similarities, indices = find_neighbors(rows, gallery, count, compute_squared_norms(gallery) / 2)
    distances = rows.reduce("SumSquare", 1) - 2 * similarities.slice(0, 2)
    fade = _fade_out(distances.slice(0, 1), diffusion["distance_interval"])
    fade *= _fade_out(distances.slice(-1, None), diffusion["isolation_interval"])
    means = average_neighbors(make_links(similarities, indices), diffusion["values"])
    return values + diffusion["rate"] * fade * (means - values)


def compute_ridge_scores(model: Ridge, X: Tensor) -> Tensor:
    """Compute the class scores of a kernel ridge classifier.

    Parameters
    ----------
    model : Ridge
    X : Tensor of shape (n_rows, n_features)

    Returns
    -------
    Tensor of shape (n_rows, n_classes)
    """
    rows, gallery = (X - model["centre"]) / model["unit"], model["gallery"]
    log_kernel = rows @ (2 * gallery.T) - compute_squared_norms(gallery) - rows.reduce("SumSquare", 1)
    log_kernel = log_kernel.clip(-MAX_SQUARED_DISTANCE, 0)
    regression = log_kernel.apply("Exp") @ model["weights"]
    columns = np.searchsorted(model["starts"], np.arange(len(gallery)), side="right") - 1
    indices = log_kernel.apply("Shape").apply("ConstantOfShape").astype(np.int64) + columns
    nearness = (0 * regression - MAX_SQUARED_DISTANCE).apply(
        "ScatterElements", indices, log_kernel, axis=1, reduction="max"
    )
    return regression + NEARNESS_WEIGHT * (nearness - nearness.reduce("Mean", 1))
