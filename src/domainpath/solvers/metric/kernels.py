"""Kernels on unit rows, and coordinates in the span of some rows' feature vectors.

A learnt metric differs from the Euclidean one only inside the span of its training rows, so the solvers
work on coordinates in that span and need no kernel.
"""

from typing import Literal

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from domainpath.errors import InputError
from domainpath.utils.types import Array

Kernel = Literal["rbf", "linear"]
LINEAR = 0.0  # the width that denotes the linear kernel
# A row whose squared distance from the span is below this fraction of its squared norm adds no axis.
RANK_TOLERANCE = 1e-7


def apply_kernel(products: Array, width: float) -> Array:
    """Convert inner products to kernel values. RBF is ``exp(-|a - b|^2 / (2 width^2))``.

    Parameters
    ----------
    products : array
        Inner products of unit rows.
    width : float
        Of the RBF kernel. With ``LINEAR``, ``products`` itself is returned.

    Returns
    -------
    array
        Of the shape of ``products``.
    """
    return products if width == LINEAR else np.exp((products - 1) / width**2)


def compute_kernel(A: Array, B: Array, width: float) -> Array:
    """Compute the kernel matrix between two sets of rows.

    Parameters
    ----------
    A, B : arrays of shape (n_rows, n_features)
        Unit rows.
    width : float
        Of the RBF kernel, or ``LINEAR``.

    Returns
    -------
    float64 array of shape (len(A), len(B))
    """
    return apply_kernel(np.asarray(A, np.float64) @ np.asarray(B, np.float64).T, width)


def fit_span(X: Array, K: Array, width: float) -> tuple[Array, Array, Array]:
    """Find an orthonormal basis of the rows' span in feature space, by pivoted Cholesky factorization.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    K : array of shape (n_rows, n_rows)
        The kernel matrix of ``X``.
    width : float

    Returns
    -------
    coordinates : array of shape (n_rows, rank)
    anchors : array of shape (rank, n_features)
        The pivot rows; none for the linear kernel.
    basis : array of shape (rank, rank), or (n_features, rank) for the linear kernel
    """
    factor, pivots, rank, _ = dpstrf(K, tol=RANK_TOLERANCE * K.diagonal().max(), lower=True)
    if rank == 0:
        raise InputError("The rows that link the domains are all zero after normalisation.")
    factor, pivots = np.tril(factor[:, :rank]), pivots - 1
    anchors, basis = X[pivots[:rank]], dtrtri(factor[:rank], lower=True)[0].T
    if width == LINEAR:  # the axes are directions among the features, and need no anchors
        anchors, basis = anchors[:0], anchors.T @ basis
    return factor[np.argsort(pivots)], anchors, basis


def project_on_span(X: Array, anchors: Array, basis: Array, width: float) -> Array:
    """Compute the coordinates of rows in an orthonormal basis of the kernel's feature space.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        Unit rows.
    anchors, basis : arrays
        From ``fit_span``.
    width : float
        As given to ``fit_span``.

    Returns
    -------
    array of shape (n_rows, rank)
    """
    return (X if width == LINEAR else compute_kernel(X, anchors, width)) @ basis
