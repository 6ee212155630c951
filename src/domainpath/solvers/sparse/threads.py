"""Distribute blocks of rows over as many threads as BLAS is allowed.

The blocks do not depend on the number of threads, and BLAS itself runs on one, so rounding does not either.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from domainpath.utils.types import Array

BlockMap = Callable[..., Iterator[Any]]
MAX_BLOCK_ROWS = 768
_LIMIT_LOCK = Lock()  # otherwise two callers could each restore the other's limit


def split_rows(n_rows: int) -> list[slice]:
    """Split rows into an even number of equal blocks, each small enough to stay in the CPU cache.

    Parameters
    ----------
    n_rows : int

    Returns
    -------
    list of slice
        Consecutive, and of at most ``MAX_BLOCK_ROWS`` rows. A slice may be empty.
    """
    count = 2 * -(-n_rows // (2 * MAX_BLOCK_ROWS))
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def borrow_blas_threads() -> Iterator[BlockMap]:
    """Limit BLAS to one thread within the context, and yield a ``map`` with its former thread count."""
    with _LIMIT_LOCK:
        count = min((library.num_threads for library in _get_blas_controller().lib_controllers), default=1)
        limit = _get_blas_controller().limit(limits=1) if count > 1 else None
    if limit is None:
        yield map
    else:
        with limit, ThreadPoolExecutor(count) as pool:
            yield pool.map


def multiply_transposed(A: Array, B: Array, map_blocks: BlockMap) -> Array:
    """Compute ``A.T @ B`` by blocks of rows.

    Parameters
    ----------
    A, B : 2-d arrays
        With equally many rows.
    map_blocks : callable
        From ``borrow_blas_threads``.

    Returns
    -------
    float64 array of shape (A.shape[1], B.shape[1])
    """
    products = map_blocks(lambda rows: A[rows].T @ B[rows], split_rows(len(A)))
    return sum(products, np.zeros((A.shape[1], B.shape[1])))
