"""Loops compiled with numba, whose import takes a sixth of a second: import this only where that pays."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, wraps
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import overload


def compiled(function: Callable[..., Any], *, reorder: bool = False) -> Any:
    """Compile a function with numba, and cache it on disk where that is possible.

    The function must allocate nothing: reference counting is off, since it would take as long as the work.
    """
    options: Any = {"_nrt": False, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
    options["fastmath"] = {"reassoc", "contract"} if reorder else False

    @cache
    def for_python() -> Any:
        dispatcher = numba.njit(**options)(function)
        with suppress(RuntimeError):  # neither the package's folder nor the user's cache folder can be written
            dispatcher._cache = _MachineCode(function)
        return dispatcher

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        return for_python()(*arguments, **named)

    # Compiled callers take it in without the code that converts Python's objects, which is half of the time to compile.
    overload(call, jit_options=options, strict=False)(lambda *_, **__: function)
    return call


def compiled_in_any_order(function: Callable[..., Any]) -> Any:
    """Compile a function whose sums may be taken several terms at a time. The last digits depend on the processor.

    A loop that sums must not also store: it would take one term at a time wherever two arrays happen to lie close.
    """
    return compiled(function, reorder=True)


class _MachineCode(FunctionCache):
    """numba's cache of a function, made quick to load and safe for jobs that compile at the same time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first set up all that it needs to compile, which takes longer than its own import."""
        rtsys.initialize(target_context)
        with self._locked(fcntl.LOCK_SH):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """Without the lock, two jobs could give one file name to the code for different types of argument."""
        with suppress(OSError), self._locked(fcntl.LOCK_EX):
            super().save_overload(sig, data)

    @contextmanager
    def _locked(self, kind: int) -> Iterator[None]:
        with ExitStack() as held:
            with suppress(OSError):  # some file systems have no locks
                held.callback(os.close, folder := os.open(self.cache_path, os.O_RDONLY))
                fcntl.flock(folder, kind)
            yield
