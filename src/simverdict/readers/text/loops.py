"""When the compiled loops for text are worth loading. They give the same results as the libraries do."""

import sys
from importlib import import_module
from types import ModuleType

BYTES_TO_LOAD = 1 << 21  # that the libraries read in the time that it takes to load the loops
_bytes_read = 0
_plain: ModuleType | None = None


def plain_loops(size: int) -> ModuleType | None:
    """Count some bytes of text, and return the module `plain` once enough are read and scoring has started numba."""
    global _bytes_read, _plain
    if _plain is None:
        _bytes_read += size
        if _bytes_read > BYTES_TO_LOAD and "numba" in sys.modules:
            _plain = import_module("simverdict.readers.text.plain")
    return _plain
