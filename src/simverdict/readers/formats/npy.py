"""NumPy's `.npy` files."""

from collections.abc import Iterator
from pathlib import Path

from simverdict.data import limits
from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.formats.text import TABLE_OPTIONS
from simverdict.readers.registry import Reader, file_format


@file_format(
    label="a NumPy array", signature=rb"\x93NUMPY", options=TABLE_OPTIONS, libraries=("numpy",), extensions=("npy",)
)
def npy(path: Path) -> Iterator[Reader]:
    import numpy as np

    from simverdict.readers.npy import ArrayReader

    with path.open("rb") as file, files.library_faults(path, "a NumPy array"):
        old = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise InputError("It holds pickled Python objects, which are never loaded. Save an array of numbers.")
        limits.check_values((*shape, max(1, dtype.itemsize // 8)))
        array = np.load(path, mmap_mode="r", allow_pickle=False)  # only the part that is used is read
    yield ArrayReader(array)
