"""The chi-square distance between histograms, which cannot be written as a matrix product."""

import numpy as np

from domainpath.utils.jit import jit
from domainpath.utils.types import Array


@jit(nogil=True, fastmath=True, error_model="numpy")
def compute_chi_square(A: Array, B: Array) -> Array:
    """Return ``sum_k (a_k - b_k)^2 / (a_k + b_k)`` for each row a of ``A`` and each row b of ``B``.

    Parameters
    ----------
    A, B : C-ordered float64 arrays of shape (n_rows, n_features)
        Non-negative; that is not checked.

    Returns
    -------
    array of shape (len(A), len(B))
    """
    distances = np.empty((len(A), len(B)))
    for j in range(len(B)):
        for i in range(len(A)):
            total = 0.0
            for k in range(A.shape[1]):
                total += (A[i, k] - B[j, k]) ** 2 / (A[i, k] + B[j, k] + 1e-300)
            distances[i, j] = total
    return distances
