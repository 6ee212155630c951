"""Principal axes and eigendecompositions, truncated to the numerical rank."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.utils.extmath import randomized_svd

from domainpath.utils.arrays import iter_blocks
from domainpath.utils.types import Array

# Rows are float32, so an eigenvalue below this fraction of the largest is rounding error.
RANK_TOLERANCE = 1e-10
N_OVERSAMPLES, N_POWER_ITERATIONS = 24, 3


def _truncate_to_rank(eigenvalues: Array, axes: Array) -> tuple[Array, Array]:
    keep = eigenvalues > RANK_TOLERANCE * eigenvalues[0]
    return eigenvalues[keep], axes[:, keep]


def compute_spectrum(scatter: Array) -> tuple[Array, Array]:
    """Compute the nonzero eigenvalues of a positive semidefinite matrix, and their eigenvectors.

    Parameters
    ----------
    scatter : array of shape (n, n)

    Returns
    -------
    eigenvalues : array of shape (rank,)
        In descending order.
    eigenvectors : array of shape (n, rank)
    """
    eigenvalues, eigenvectors = np.linalg.eigh(scatter)
    return _truncate_to_rank(eigenvalues[::-1], eigenvectors[:, ::-1])


def decompose_scatter(X: Array) -> tuple[Array, Array]:
    """Compute ``compute_spectrum(X.T @ X)`` in float64, through ``X @ X.T`` if that is smaller.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        It is not centred here.

    Returns
    -------
    eigenvalues : array of shape (rank,)
        In descending order.
    eigenvectors : array of shape (n_features, rank)
    """
    if len(X) < X.shape[1]:
        X = X.astype(np.float64, copy=False)
        eigenvalues, eigenvectors = compute_spectrum(X @ X.T)
        return eigenvalues, X.T @ (eigenvectors / np.sqrt(eigenvalues))
    blocks = (X[block].astype(np.float64) for block in iter_blocks(len(X)))
    return compute_spectrum(np.asarray(sum(rows.T @ rows for rows in blocks)))


def decompose_scatter_randomized(X: Array, max_axes: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Approximate the leading eigenpairs of ``X.T @ X`` by randomized SVD (Halko et al. 2011).

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    max_axes : int
    rng : Generator

    Returns
    -------
    eigenvalues : array of shape (n_axes,)
        In descending order; ``n_axes`` is at most ``max_axes`` and the rank of ``X``.
    eigenvectors : array of shape (n_features, n_axes)
    """
    _, singular_values, axes = randomized_svd(
        X,
        min(max_axes, *X.shape),
        n_oversamples=N_OVERSAMPLES,
        n_iter=N_POWER_ITERATIONS,
        random_state=int(rng.integers(2**31)),
    )
    return _truncate_to_rank(singular_values**2, axes.T)


def compute_principal_axes(X: Array, max_axes: int) -> Array:
    """Compute the leading principal axes of ``X`` with an exact solver.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    max_axes : int

    Returns
    -------
    array of shape (n_features, n_axes)
        Orthonormal columns; ``n_axes`` is at most ``max_axes`` and the rank of the centred rows.
    """
    # scikit-learn centres the covariance after forming it, which loses precision if the mean is large.
    centred = X - X.mean(axis=0, dtype=np.float64)
    if not centred.any():
        return np.empty((X.shape[1], 0))
    pca = PCA(svd_solver="covariance_eigh" if 2 * len(X) > X.shape[1] else "full", copy=False).fit(centred)
    return _truncate_to_rank(pca.explained_variance_, pca.components_.T)[1][:, :max_axes]
