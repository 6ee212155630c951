"""Compiles with numba, and caches the result on disk where possible."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit(cache=True, **options)``, which also works where no directory is writable."""

    def compile_function(function: Callable[..., Any]) -> Any:
        dispatcher = njit(**options)(function)
        # Raised for a read-only install without a home. Each process then compiles for itself.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    return compile_function
