"""The source dictionary that ``ksvd`` and ``sidl`` share."""

from typing import TypedDict

import numpy as np

from domainpath.solvers.sparse.ksvd import run_ksvd
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import Array

MIN_ATOMS, MAX_ATOMS = 32, 512
MIN_NONZERO = 24
# A larger source is sampled; more rows hardly change the result.
MAX_ROWS, MAX_ROWS_FOR_RANK = 20_000, 4096


class Dictionary(TypedDict):
    """``atoms`` in rows, the sparsity ``n_nonzero``, and the relative ``errors`` of all iterations."""

    atoms: Array
    n_nonzero: Array
    errors: Array


def estimate_signal_rank(X: Array) -> int:
    """Count the singular values above the noise threshold of Gavish and Donoho (2014).

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        Columns of zeros are ignored. The noise level is estimated from the median singular value.

    Returns
    -------
    int
    """
    X = X[:, X.any(axis=0)].astype(np.float64)
    if not X.size:
        return 0
    X = X.T if len(X) < X.shape[1] else X
    eigenvalues, aspect = np.linalg.eigvalsh(X.T @ X), X.shape[1] / len(X)
    noise = max(float(np.median(eigenvalues)), 1e-12 * eigenvalues[-1])
    return int((eigenvalues > np.polyval([0.56, -0.95, 1.82, 1.43], aspect) ** 2 * noise).sum())


def learn_dictionary(
    source: Array, *, n_atoms: int | None, n_nonzero: int | None, max_iter: int, random_state: int
) -> Dictionary:
    """Minimize ``|source - codes @ atoms|`` over unit atoms and sparse codes, by K-SVD.

    Parameters
    ----------
    source : array of shape (n_rows, n_features)
    n_atoms : int or None
        By default the estimated signal rank, from ``MIN_ATOMS`` to ``MAX_ATOMS``.
    n_nonzero : int or None
        By default a fifth of the atoms, and at least ``MIN_NONZERO``.
    max_iter, random_state : int

    Returns
    -------
    Dictionary
    """
    rng = np.random.default_rng(random_state)
    source = source[np.sort(sample_indices(len(source), MAX_ROWS, rng))]
    if n_atoms is None:
        rank = estimate_signal_rank(source[sample_indices(len(source), MAX_ROWS_FOR_RANK, rng)])
        n_atoms = max(min(max(rank, MIN_ATOMS), MAX_ATOMS, len(source)), n_nonzero or 1)
    n_nonzero = n_nonzero or min(max(n_atoms // 5, MIN_NONZERO), n_atoms)
    atoms, errors = run_ksvd(source, n_atoms, n_nonzero, random_state, max_iter)
    return {"atoms": atoms, "errors": errors, "n_nonzero": np.array(n_nonzero)}
