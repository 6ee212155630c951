"""Seeded sampling of rows, which bounds a step's cost without depending on the rows' order."""

import numpy as np

from domainpath.utils.types import Array

# The sample size for steps whose cost is linear in the rows.
MAX_FIT_SAMPLES = 30_000


def sample_indices(n: int, max_count: int, rng: np.random.Generator) -> Array:
    """Sample indices below ``n`` uniformly, without replacement.

    Parameters
    ----------
    n, max_count : int
    rng : Generator

    Returns
    -------
    integer array of shape (min(n, max_count),)
        In random order.
    """
    return rng.permutation(n)[:max_count]


def rank_within_class(labels: Array, rng: np.random.Generator) -> Array:
    """Assign each row its index in a random permutation of the rows that have its label.

    Parameters
    ----------
    labels : integer array of shape (n_rows,)
        A negative code is ranked like any other.
    rng : Generator

    Returns
    -------
    integer array of shape (n_rows,)
        From 0, so ``ranks < k`` selects up to k rows of each class.
    """
    order = np.lexsort((rng.random(len(labels)), labels))
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def sample_labelled_indices(labels: Array, max_count: int, rng: np.random.Generator) -> Array:
    """Draw a stratified sample of the labelled rows.

    Parameters
    ----------
    labels : integer array of shape (n_rows,)
        Rows with a negative code are never drawn.
    max_count : int
        Each class's proportional share of it is rounded up, so the sample has every class, and may exceed
        ``max_count`` by a row per class.
    rng : Generator

    Returns
    -------
    integer array
        Ascending indices into ``labels``.
    """
    rows = np.flatnonzero(labels >= 0)
    quota = np.bincount(labels[rows]) * max_count / max(len(rows), 1)
    return rows[rank_within_class(labels[rows], rng) < quota[labels[rows]]]


def encode_one_hot(labels: Array, n_classes: int) -> Array:
    """Encode class codes as indicator columns.

    Parameters
    ----------
    labels : integer array of shape (n_rows,)
        A code outside ``range(n_classes)``, such as -1, gives a row of zeros.
    n_classes : int

    Returns
    -------
    float32 array of shape (n_rows, n_classes)
    """
    return (labels[:, None] == np.arange(n_classes)).astype(np.float32)
