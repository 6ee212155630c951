"""Sums over pairs of rows, through n x n matrices, so that no pair's difference v is formed."""

import numpy as np

from domainpath.utils.types import Array


def compute_pair_distances(K: Array, pairs: Array) -> Array:
    """Compute the squared distance within each pair, ``K[i, i] + K[j, j] - 2 K[i, j]``.

    Parameters
    ----------
    K : array of shape (n_rows, n_rows)
        The rows' inner products.
    pairs : array of shape (n_pairs, 2)
        The row indices i and j.

    Returns
    -------
    array of shape (n_pairs,)
    """
    first, second = pairs.T
    return K.diagonal()[first] + K.diagonal()[second] - 2 * K[first, second]


def compute_pair_scatter(Z: Array, pairs: Array, weights: Array) -> Array:
    """Compute the sum of ``weight v v'``, where v is the difference of a pair's rows.

    Parameters
    ----------
    Z : array of shape (n_rows, rank)
    pairs : array of shape (n_pairs, 2)
        Row indices.
    weights : array of shape (n_pairs,)
        Of either sign.

    Returns
    -------
    array of shape (rank, rank)
    """
    n_rows = len(Z)
    adjacency = np.bincount(pairs[:, 0] * n_rows + pairs[:, 1], weights, n_rows * n_rows).reshape(
        n_rows, n_rows
    )
    half = Z.T @ ((adjacency.sum(axis=0) + adjacency.sum(axis=1))[:, None] / 2 * Z - adjacency @ Z)
    return half + half.T
