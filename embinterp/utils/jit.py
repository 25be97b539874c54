"""Numba compilation options shared by all kernels."""

from collections.abc import Callable
from typing import Any

import numba


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles without the GIL, and caches on disk where possible."""

    def compile_function(function: Callable[..., Any]) -> Any:
        jit_options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        try:
            return numba.njit(cache=True, **jit_options)(function)
        except RuntimeError:  # neither the package directory nor the home directory is writable
            return numba.njit(**jit_options)(function)

    return compile_function


def compile_subroutine(*, inline: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator for a function that only kernels call, and that allocates no array.

    Omitting the Python wrapper and reference counting shortens both compilation and calls.
    """
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=inline, **options)
