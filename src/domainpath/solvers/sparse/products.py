"""Products of rows with a fixed set of atoms, laid out as the OMP kernel reads them."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core.codegen import get_host_cpu_features

from domainpath.solvers.sparse.kernels import WIDTH, multiply_packed
from domainpath.utils.types import Array

CACHE_LINE = 64
# The packed product packs the atoms once for all row blocks, but needs AVX-512's 32 vector registers.
USE_PACKED_PRODUCT = "+avx512f" in os.environ.get("NUMBA_CPU_FEATURES", get_host_cpu_features())


def allocate_aligned(n_rows: int, n_columns: int, dtype: Any) -> Array:
    """Allocate zeros aligned to a cache line, since a vector load across two lines costs double.

    Parameters
    ----------
    n_rows, n_columns : int
    dtype : dtype

    Returns
    -------
    C-ordered array of shape (n_rows, n_columns)
    """
    buffer = np.zeros(n_rows * n_columns + CACHE_LINE, dtype)
    start = -buffer.ctypes.data % CACHE_LINE // buffer.itemsize
    return buffer[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


def make_multiplier(atoms: Array) -> Callable[[Array], Array]:
    """Lay out the atoms once, for repeated products with blocks of rows.

    Parameters
    ----------
    atoms : array of shape (n_atoms, n_features)

    Returns
    -------
    callable
        Maps ``X``, of the atoms' dtype, to a new aligned array ``X @ atoms.T``, with columns of zeros added
        up to a multiple of ``WIDTH``. It is thread-safe.
    """
    n_atoms, n_features = atoms.shape
    n_strips = -(-n_atoms // WIDTH)
    if USE_PACKED_PRODUCT:
        panels = allocate_aligned(n_strips * n_features, WIDTH, atoms.dtype)
        for strip, panel in enumerate(panels.reshape(n_strips, n_features, WIDTH)):
            strip_atoms = atoms[strip * WIDTH : (strip + 1) * WIDTH]
            panel[:, : len(strip_atoms)] = strip_atoms.T
        np.negative(panels, out=panels)

    def multiply_by_atoms(X: Array) -> Array:
        out = allocate_aligned(len(X), n_strips * WIDTH, atoms.dtype)
        if USE_PACKED_PRODUCT:
            multiply_packed(np.ascontiguousarray(X), panels, out)
        else:
            with np.errstate(invalid="ignore", over="ignore"):  # the caller reports non-finite values
                np.matmul(X, atoms.T, out=out[:, :n_atoms])
        return out

    return multiply_by_atoms
