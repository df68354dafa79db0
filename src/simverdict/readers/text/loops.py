"""When the compiled loops for text are worth loading. They give the same results as the libraries do."""

import sys
from importlib import import_module
from types import ModuleType

# The bytes that the libraries read in the time that it takes to load the loops, with and without numba itself.
BYTES_TO_LOAD, BYTES_TO_IMPORT = 1 << 21, 1 << 27
_bytes_read = 0
_plain: ModuleType | None = None


def plain_loops(size: int) -> ModuleType | None:
    """Count some bytes of text as read, and return the module `plain` once this process has read enough."""
    global _bytes_read, _plain
    if _plain is None:
        _bytes_read += size
        if _bytes_read > (BYTES_TO_LOAD if "numba" in sys.modules else BYTES_TO_IMPORT):
            _plain = import_module("simverdict.readers.text.plain")
    return _plain
