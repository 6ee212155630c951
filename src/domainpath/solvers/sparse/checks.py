"""Validation of the arguments of ``omp`` and ``ksvd``."""

from numbers import Integral
from typing import Any

import numpy as np

from domainpath.errors import InputError
from domainpath.utils.types import Array


def validate_matrix(name: str, X: Any) -> Array:
    """Convert an argument to a dense, C-ordered matrix.

    Parameters
    ----------
    name : str
        The argument's name in the error message.
    X : array-like or sparse matrix

    Returns
    -------
    2-d array
        In float32 if ``X`` is, and otherwise in float64. It may be ``X`` itself.

    Raises
    ------
    InputError
        Unless ``X`` is a real matrix with at least one column.
    """
    X = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
    if X.ndim != 2 or not X.shape[1] or X.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a matrix of real numbers, not {X.dtype} of shape {X.shape}")
    return np.ascontiguousarray(X, np.float32 if X.dtype == np.float32 else np.float64)


def check_finite(name: str, values: Array) -> None:
    """Check an argument for NaN, infinity and overflow.

    Parameters
    ----------
    name : str
        The argument's name in the error message.
    values : array
        Computed from the argument, such as its row norms.

    Raises
    ------
    InputError
        Unless all ``values`` are finite.
    """
    if not np.isfinite(values).all():
        raise InputError(f"{name} holds NaN, infinity or values too large to multiply")


def check_sparsity(n_atoms: int, n_nonzero: int) -> None:
    """Check the size of a dictionary and of its codes.

    Parameters
    ----------
    n_atoms, n_nonzero : int
        The number of atoms in the dictionary, and in each code.

    Raises
    ------
    InputError
        Unless both are integers with ``1 <= n_nonzero <= n_atoms``.
    """
    for name, count in ("n_atoms", n_atoms), ("n_nonzero", n_nonzero):
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{name} must be a whole number above 0, not {count!r}")
    if n_nonzero > n_atoms:
        raise InputError(f"n_nonzero ({n_nonzero}) cannot be above n_atoms ({n_atoms})")
