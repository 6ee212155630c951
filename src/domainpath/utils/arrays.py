"""Small operations on rows."""

import numpy as np

from domainpath.errors import InputError
from domainpath.utils.types import Array

BLOCK_SIZE = 4096


def iter_blocks(n: int, size: int = BLOCK_SIZE) -> list[slice]:
    """Split ``range(n)`` into consecutive blocks, to bound the memory of an operation on rows.

    Parameters
    ----------
    n, size : int
        The number of rows in all, and in each block.

    Returns
    -------
    list of slice
        The last one's ``stop`` may exceed ``n``.
    """
    return [slice(start, start + size) for start in range(0, n, size)]


def compute_squared_norms(X: Array) -> Array:
    """Compute each row's squared Euclidean norm.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)

    Returns
    -------
    float64 array of shape (n_rows,)
    """
    return np.einsum("ij,ij->i", X, X, dtype=np.float64)


def normalize_rows(X: Array) -> Array:
    """Scale rows to unit Euclidean norm.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)

    Returns
    -------
    array of the same shape
        A new array, in which rows of zeros remain zeros.
    """
    norms = np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]
    return X / np.where(norms > 0, norms, 1)


def softmax(logits: Array) -> Array:
    """Convert each row of logits to probabilities.

    Parameters
    ----------
    logits : array of shape (n_rows, n_classes)
        ``-inf`` gives 0. Each row needs a finite maximum.

    Returns
    -------
    array of the same shape
    """
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def check_widths(source: Array, target: Array) -> None:
    """Check that both domains have the same number of features.

    Parameters
    ----------
    source, target : array of shape (n_rows, n_features)
        Object arrays of descriptor sets always pass.

    Raises
    ------
    InputError
    """
    if source.shape[1:] != target.shape[1:]:
        raise InputError(
            f"The source has {source.shape[1]} features and the target {target.shape[1]}. "
            "Only asymm adapts between unequal widths. If a file has its samples in columns, set samples_in."
        )
