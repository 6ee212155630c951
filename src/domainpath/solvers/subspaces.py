"""Subspaces by partial least squares, and geodesics between subspaces on the Grassmann manifold."""

from typing import TypedDict

import numpy as np

from domainpath.errors import InputError
from domainpath.utils.pca import RANK_TOLERANCE
from domainpath.utils.types import Array


class Geodesic(TypedDict):
    """At time t, the basis is ``start cos(t angles) + direction sin(t angles)``."""

    start: Array
    direction: Array
    angles: Array


def fit_pls(X: Array, labels: Array, max_components: int) -> tuple[Array, Array]:
    """Fit partial least squares on one-hot labels Y: each weight w maximizes ``|Y' X w|`` for the deflated X.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    labels : array of shape (n_rows,)
    max_components : int
        Fewer are returned if no covariance is left to explain.

    Returns
    -------
    weights : array of shape (n_features, n_components)
        Orthonormal columns.
    rotations : array of shape (n_features, n_components)
        Map centred rows to their scores.
    """
    X = X - X.mean(axis=0, dtype=np.float64)
    covariance = X.T @ (labels[:, None] == np.unique(labels))
    max_components, min_eigenvalue = min(max_components, *X.shape), RANK_TOLERANCE**2 * np.sum(X**2) * len(X)
    weights, rotations, loadings = np.zeros((3, max_components, X.shape[1]))
    for k in range(max_components):
        eigenvalues, eigenvectors = np.linalg.eigh(covariance.T @ covariance)
        if eigenvalues[-1] <= min_eigenvalue:
            return weights[:k].T, rotations[:k].T
        weights[k] = covariance @ eigenvectors[:, -1] / np.sqrt(eigenvalues[-1])
        # Deflating the covariance makes it unnecessary to deflate X (Dayal and MacGregor 1997).
        rotations[k] = weights[k] - (loadings[:k] @ weights[k]) @ rotations[:k]
        scores = X @ rotations[k]
        loadings[k] = X.T @ scores / (scores @ scores)
        covariance -= np.outer(loadings[k], rotations[k] @ covariance)
    return weights.T, rotations.T


def compute_geodesic(start: Array, end: Array) -> Geodesic:
    """Compute the shortest path between two subspaces, from their principal angles.

    Parameters
    ----------
    start, end : arrays of shape (n_features, n_components)
        Orthonormal bases.

    Returns
    -------
    Geodesic
        It spans ``start`` at time 0 and ``end`` at time 1. Its ``angles`` are in radians, ascending.
    """
    left, cosines, right = np.linalg.svd(start.T @ end)
    start = start @ left
    direction = end @ right.T - start * cosines
    sines = np.linalg.norm(direction, axis=0)
    # An axis that both subspaces share does not rotate, and its direction is zero.
    return {
        "start": start,
        "direction": direction / np.maximum(sines, 1e-8),
        "angles": np.arctan2(sines, cosines),
    }


def factor_mean_projector(geodesic: Geodesic, times: Array | None = None) -> Array:
    """Factor the mean projector onto the subspaces of a geodesic (Gong et al. 2012).

    Each axis rotates in its own plane, so the factor has two columns an axis for any number of subspaces.

    Parameters
    ----------
    geodesic : Geodesic
    times : array of shape (n_times,), optional
        From 0 to 1. By default, the mean is the integral over the whole path.

    Returns
    -------
    array of shape (n_features, 2 * n_components)
        F such that ``F @ F.T`` is the mean projector.
    """
    angles = geodesic["angles"]
    if times is None:
        mean_cos_squared = (1 + np.sinc(2 * angles / np.pi)) / 2
        mean_sin_cos = np.sin(angles) * np.sinc(angles / np.pi) / 2
    else:
        rotated_angles = np.outer(times, angles)
        mean_cos_squared, mean_sin_cos = (
            np.mean(np.cos(rotated_angles) ** 2, axis=0),
            np.mean(np.sin(2 * rotated_angles), axis=0) / 2,
        )
    # The Cholesky factor of each plane's 2 x 2 mean projector.
    first = (geodesic["start"] * mean_cos_squared + geodesic["direction"] * mean_sin_cos) / np.sqrt(
        mean_cos_squared
    )
    return np.hstack(
        [
            first,
            geodesic["direction"]
            * np.sqrt(np.maximum(1 - mean_cos_squared - mean_sin_cos**2 / mean_cos_squared, 0)),
        ]
    )


def fit_geodesic(source_axes: Array, target_axes: Array, n_components: int, require_rank: bool) -> Geodesic:
    """Compute the geodesic between the leading axes of two domains.

    Parameters
    ----------
    source_axes, target_axes : arrays of shape (n_features, rank)
    n_components : int
    require_rank : bool
        Whether a rank below ``n_components`` is an error. Otherwise ``n_components`` is reduced to it.

    Returns
    -------
    Geodesic
    """
    ranks = {"source": source_axes.shape[1], "target": target_axes.shape[1]}
    side = min(ranks, key=ranks.__getitem__)
    if ranks[side] == 0:
        raise InputError(f"The {side} rows span no subspace: there is one only, or they do not differ.")
    if require_rank and ranks[side] < n_components:
        raise InputError(f"n_components is {n_components}, but the {side} rows allow {ranks[side]} at most.")
    n_components = min(n_components, ranks[side])
    return compute_geodesic(source_axes[:, :n_components], target_axes[:, :n_components])
