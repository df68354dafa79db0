"""The largest inputs that are read. Each is checked before the memory is taken."""

import math
from collections.abc import Iterable

from simverdict.errors import InputError

MAX_VALUES = 100_000_000  # that are held at once, of one run or one table
SLAB_VALUES = 1 << 22  # of a run that is read and prepared slab by slab
MEMORY, LEAST_MEMORY = 2_000_000_000, 500_000_000  # of one process: the default of `memory`, and its least value
LIBRARY_BYTES, BYTES_PER_POINT = 250_000_000, 70  # what a process takes, and what each observed point adds if held
MAX_TEXT_BYTES = 1_000_000_000  # of a table, once unpacked
MAX_WORKBOOK_BYTES = 250_000_000  # of an xlsx file, once unpacked
MAX_SHEET_CELLS = 20_000_000
MAX_COLUMNS = 200_000


def check_values(shape: Iterable[int]) -> None:
    """Raise InputError if an array of this shape would hold more values than the limit."""
    size = math.prod(int(length) for length in shape)
    if size > MAX_VALUES:
        raise InputError(f"It claims {size:,} values, and the limit is {MAX_VALUES:,}. Crop, coarsen or split it.")


def memory_for(points: int) -> int:
    """Return the bytes that a process needs to compare runs with this many observed points, held whole."""
    return LIBRARY_BYTES + BYTES_PER_POINT * points


def slab_values(memory: int) -> int:
    """Return how many values to read at a time, under a limit on memory."""
    return min(SLAB_VALUES, SLAB_VALUES * memory // MEMORY)


def check_cells(size: int) -> None:
    """Raise InputError if a worksheet of `size` cells is over the limit."""
    if size > MAX_SHEET_CELLS:
        raise InputError(f"Its sheet spans more than {MAX_SHEET_CELLS:,} cells, which is the limit. Save it as CSV.")


def check_bytes(size: int, limit: int) -> None:
    """Raise InputError if a file's unpacked `size` is over `limit`, both in bytes."""
    if size > limit:
        raise InputError(
            f"It holds more than {limit // 10**6:,} MB once unpacked, which is the limit for its format. "
            "Split it, or save it as Parquet or NetCDF."
        )
