"""NumPy's `.npy` and `.npz` files."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from simverdict.data import limits
from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.formats.text import TABLE_OPTIONS
from simverdict.readers.registry import Reader, file_format


@file_format(
    label="a NumPy array", signature=rb"\x93NUMPY", options=TABLE_OPTIONS, libraries=("numpy",), extensions=("npy",)
)
def npy(path: Path) -> Iterator[Reader]:
    """Yield the reader of one array."""
    import numpy as np

    from simverdict.readers.npy import ArrayReader

    with path.open("rb") as file, files.library_faults(path, "a NumPy array"):
        _check(*_header(file))
        array = np.load(path, mmap_mode="r", allow_pickle=False)  # only the part that is used is read
    yield ArrayReader(array)


@file_format(
    label="an archive of NumPy arrays",
    signature=rb"(?s)PK\x03\x04.{26}[^\0-\x1f]+\.npy",
    options=TABLE_OPTIONS,
    libraries=("numpy",),
    extensions=("npz",),
)
def npz(path: Path) -> Iterator[Reader]:
    """Yield the reader of an archive of named arrays, and close it afterwards."""
    import numpy as np

    from simverdict.readers.named_arrays import NamedArrays

    def load(name: str) -> np.ndarray:
        _check(*headers[name])
        with files.library_faults(path, "an .npz file"), archive.open(f"{name}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    with path.open("rb") as file:
        with files.library_faults(path, "an .npz file"):
            archive = zipfile.ZipFile(file)
            members = (name for name in archive.namelist() if name.endswith(".npy"))
            headers = {name.removesuffix(".npy"): _header(archive.open(name)) for name in members}
        yield NamedArrays({name: shape for name, (shape, _) in headers.items()}, load, "an .npz file")


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], Any]:
    """An array's shape and type."""
    import numpy as np

    old = np.lib.format.read_magic(file) == (1, 0)
    shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
    return shape, dtype


def _check(shape: tuple[int, ...], dtype: Any) -> None:
    if dtype.hasobject:
        raise InputError("It holds pickled Python objects, which are never loaded. Save an array of numbers.")
    limits.check_values((*shape, max(1, dtype.itemsize // 8)))
