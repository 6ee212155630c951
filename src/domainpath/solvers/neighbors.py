"""Nearest-neighbour classification, in blocks that keep the distance matrix small."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np
from numpy.typing import DTypeLike

from domainpath.errors import InputError
from domainpath.utils.arrays import compute_squared_norms, iter_blocks, softmax
from domainpath.utils.types import Array

# A class's logit falls by this much for each standard deviation of the row's log distances. On that
# scale, one value gives a calibrated confidence in few dimensions and in many.
LOGIT_SCALE = 1.5
MAX_DISTANCE_COUNT = 2**24


class Gallery(TypedDict):
    """Labelled rows, grouped by class. The rows of ``classes[i]`` begin at ``starts[i]``."""

    classes: Array
    starts: Array
    gallery: Array


def compute_squared_distances(A: Array, B: Array, dtype: DTypeLike = np.float64) -> Array:
    """Compute squared Euclidean distances by one matrix product.

    Parameters
    ----------
    A, B : arrays of shape (n_rows, n_features)
    dtype : dtype
        That of the computation and the result. float32 is accurate enough for centred rows only.

    Returns
    -------
    array of shape (len(A), len(B))
        Never negative.
    """
    A, B = np.asarray(A, dtype), np.asarray(B, dtype)
    distances = -2 * A @ B.T
    distances += compute_squared_norms(A)[:, None]
    distances += compute_squared_norms(B)
    return np.maximum(distances, 0, out=distances)


def compute_chi_square_distances(A: Array, B: Array) -> Array:
    """Compute the chi-square distances ``sum_k (a_k - b_k)^2 / (a_k + b_k)`` between histograms.

    Parameters
    ----------
    A, B : arrays of shape (n_rows, n_features)

    Returns
    -------
    float64 array of shape (len(A), len(B))

    Raises
    ------
    InputError
        If a value is negative.
    """
    from domainpath.solvers.chi_square import compute_chi_square  # imports numba

    if A.min() < 0 or B.min() < 0:
        raise InputError("The distance chi2 needs features that are not negative.")
    return compute_chi_square(np.ascontiguousarray(A, np.float64), np.ascontiguousarray(B, np.float64))


def fit_gallery(X: Array, labels: Array) -> Gallery:
    """Group rows by class, in a stable order.

    Parameters
    ----------
    X : array of shape (n_rows, ...)
        It is copied.
    labels : array of shape (n_rows,)
        Class codes. Every distinct value becomes a class, so omit unlabelled rows.

    Returns
    -------
    Gallery
    """
    order = np.argsort(labels, kind="stable")
    classes, starts = np.unique(labels[order], return_index=True)
    return {"classes": classes, "starts": starts, "gallery": X[order]}


def compute_vote_logits(distances: Array, starts: Array, n_neighbors: int) -> Array:
    """Convert distances to the logits of a k-nearest-neighbour vote.

    Parameters
    ----------
    distances : array of shape (n_rows, n_gallery)
        Non-negative.
    starts : array of shape (n_classes,)
        The gallery index at which each class begins.
    n_neighbors : int

    Returns
    -------
    array of shape (n_rows, n_classes)
    """
    nearest = np.minimum.reduceat(distances, starts, axis=1)
    farthest = nearest.max(axis=1, keepdims=True) + 1e-290
    sample = distances[:, :: max(1, distances.shape[1] // 256)]
    deviation = np.log(sample / farthest + 1e-4).std(axis=1, keepdims=True) + 1e-3
    logits = -LOGIT_SCALE * np.log(nearest / farthest + 1e-9) / deviation
    if n_neighbors == 1:
        return logits
    k = min(n_neighbors, distances.shape[1])
    kth_distance = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
    votes = np.add.reduceat(distances <= kth_distance, starts, axis=1, dtype=np.int64)
    return np.log(votes + softmax(logits) + 1e-12)  # the nearest row breaks ties


def compute_gallery_scores(
    model: Gallery,
    X: Array,
    n_neighbors: int = 1,
    distance: Callable[[Array, Array], Array] = compute_squared_distances,
) -> Array:
    """Compute the k-nearest-neighbour logits of rows.

    Parameters
    ----------
    model : Gallery
    X : array of shape (n_rows, n_features)
    n_neighbors : int
    distance : callable
        Maps two sets of rows to their non-negative distance matrix.

    Returns
    -------
    array of shape (n_rows, n_classes)
    """
    gallery = model["gallery"]
    blocks = iter_blocks(len(X), max(1, MAX_DISTANCE_COUNT // len(gallery)))
    return np.concatenate(
        [compute_vote_logits(distance(X[block], gallery), model["starts"], n_neighbors) for block in blocks]
    )
