"""Loops compiled with numba, whose import takes half a second: import this only where that pays."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any], *, reorder: bool = False) -> Any:
    """Compile a function with numba, and cache it on disk where that is possible.

    The function must allocate nothing: reference counting is off, since it would take as long as the work.
    """
    options: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "forceinline": True}
    options["fastmath"] = {"reassoc"} if reorder else False
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache folder can be written
        return numba.njit(**options)(function)


def compiled_in_any_order(function: Callable[..., Any]) -> Any:
    """Compile a function whose sums may be taken several terms at a time. The last digits depend on the processor."""
    return compiled(function, reorder=True)
