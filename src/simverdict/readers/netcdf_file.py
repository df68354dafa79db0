"""A NetCDF file as an xarray Dataset whose values netCDF4 masks and unpacks when they are read."""

import fcntl
import math
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import netCDF4
import numpy as np
import xarray as xr
from xarray.core import indexing

from simverdict.data import limits
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.groups import group_parts
from simverdict.readers.registry import Reader

_TYPE_BYTES = (0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8)


def open_netcdf(path: Path) -> Iterator[Reader]:
    """Yield the reader of a NetCDF or HDF5 file, and close the file afterwards."""

    with path.open("rb") as stream:
        try:  # HDF5 would report a writer's lock as it does damage
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise BlockingIOError(error.errno, "Another program has locked it, and may be writing it") from None
        except OSError:
            pass  # the file system has no locks
        with files.library_faults(path, "NetCDF"):
            file = netCDF4.Dataset(path.absolute())
        with file:
            yield files.guarded(path, "NetCDF", partial(_reader, file, stream))


def _reader(file: netCDF4.Dataset, stream: BinaryIO) -> Reader:
    _check_whole(file, stream)
    groups = [file]
    for group in groups:
        groups += group.groups.values()
    return partial(group_parts, {group.path: _dataset(group, stream) for group in groups})


def _check_whole(file: netCDF4.Dataset, stream: BinaryIO) -> None:
    """The library reads the lost end of a classic file as zeros, and so what was never written with filling off."""
    for dimension in file.dimensions.values():
        limits.check_values([dimension.size])
    if file.data_model.startswith("NETCDF3"):
        if _classic_bytes(stream) > stream.seek(0, 2):
            raise InputError("It is cut short: it is smaller than its header announces.")
        return
    numbers = [item for item in file.variables.values() if isinstance(item.datatype, np.dtype) and item.ndim]
    unfilled = [item for item in numbers if item.get_fill_value() is None and not any(item.filters().values())]
    if sum(math.prod(item.shape) * item.dtype.itemsize for item in unfilled) > stream.seek(0, 2):
        raise InputError(
            "It is unfinished: it has no fill values, and is too small to hold the values that it announces."
        )


def _check_written(item: Any, stream: BinaryIO) -> None:
    """Without fill values, HDF5 hands out whatever was in memory for a chunk that it does not have."""
    if not (item.group().data_model.startswith("NETCDF4") and item.ndim and isinstance(item.datatype, np.dtype)):
        return
    if item.get_fill_value() is not None or not item.size:
        return
    import h5py  # the NetCDF library does not tell which chunks exist

    with h5py.File(stream) as file:
        group = file[item.group().path]
        # NetCDF renames a variable that has the name of a dimension without being its coordinate.
        stored = group.get(f"_nc4_non_coord_{item.name}", group[item.name])
        if stored.chunks:
            needed = math.prod(-(-size // chunk) for size, chunk in zip(stored.shape, stored.chunks, strict=True))
            whole = stored.id.get_num_chunks() >= needed
        else:
            whole = stored.is_virtual or stored.id.get_storage_size() > 0
    if not whole:
        raise InputError(
            f"It is unfinished: part of {quote(item.name)} was never written, and it has no fill values. "
            "Its writer may have been stopped."
        )


def _dataset(file: netCDF4.Dataset, stream: BinaryIO) -> xr.Dataset:
    file.set_auto_chartostring(False)
    variables = {
        name: _variable(item, stream) for name, item in file.variables.items() if len(set(item.dimensions)) == item.ndim
    }
    dimensions = [name for name, item in variables.items() if name in file.dimensions or item.dims == (name,)]
    coords = xr.Coordinates({name: variables.pop(name) for name in dimensions}, indexes={})
    return xr.Dataset(variables, coords, vars(file))


def _variable(item: Any, stream: BinaryIO) -> xr.Variable:
    values, attributes = _Values(item, stream), vars(item)
    lazy: Any = indexing.LazilyIndexedArray(values)
    if item.dimensions == (item.name,):  # a coordinate is looked at many times
        lazy = indexing.MemoryCachedArray(lazy)
    variable = xr.Variable(item.dimensions[: values.ndim], lazy, attributes)
    if isinstance(chunks := item.chunking(), list):
        variable.encoding["preferred_chunks"] = dict(zip(item.dimensions, chunks, strict=True))
    ends = [np.asarray(attributes[key]) for key in ("valid_range", "valid_min", "valid_max") if key in attributes]
    if values.dtype.kind in "iu" and any(end.dtype.kind == "f" for end in ends):
        # The range is of unpacked values, as in NCEP's files. netCDF4 would hold it against the packed ones.
        return _with_range_unmasked(item, variable)
    scaled_floats = values.dtype.kind == "f" and {"scale_factor", "add_offset"} & attributes.keys()
    if ends and values.dtype.kind in "fiu" and not scaled_floats and item.dimensions != (item.name,):
        return _with_range_unmasked(item, variable)  # so that what the range hides can be counted
    if str(attributes.get("_FillValue")) == "nan" and "missing_value" not in attributes and not ends:
        item.set_auto_mask(False)  # it would only mask what is NaN already, at twice the cost of reading
    variable.encoding |= {"dtype": values.dtype, **attributes}
    return variable


def _with_range_unmasked(item: Any, variable: xr.Variable) -> xr.Variable:
    """Return a variable that xarray unpacks, with NaN for its codes but not yet outside its valid range."""
    item.set_auto_maskandscale(False)
    if "_FillValue" not in variable.attrs and variable.dtype.itemsize > 1:
        variable.attrs["_FillValue"] = variable.dtype.type(netCDF4.default_fillvals[variable.dtype.str[1:]])
    codes = np.asarray(variable.attrs.get("missing_value", ""))
    if variable.dtype.kind == "f" and codes.dtype.kind in "fiu":
        variable.attrs["missing_value"] = codes.astype(variable.dtype)
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):  # of several codes
        return xr.decode_cf(xr.Dataset({"-": variable}), decode_times=False, decode_timedelta=False).variables["-"]


class _Values(xr.backends.BackendArray):
    """NaN where netCDF4 masks, and text for an array of characters."""

    def __init__(self, item: Any, stream: BinaryIO) -> None:
        self._check_once = cache(partial(_check_written, item, stream))
        self.item, self.letters = item, item.dtype == "S1" and item.ndim > 0
        self.shape = item.shape[:-1] if self.letters else item.shape
        self.dtype = np.dtype(item.dtype if isinstance(item.datatype, np.dtype) else object)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        self._check_once()
        read = self.item[key]
        values = np.asarray(np.ma.getdata(read))
        if self.letters:
            return np.ascontiguousarray(values).view(f"S{values.shape[-1]}")[..., 0]
        if values.dtype.kind in "fiu" and np.ma.is_masked(read):
            values = np.require(values, values.dtype if values.dtype.kind == "f" else np.float64, "W")
            np.copyto(values, np.nan, where=read.mask)
        return values


def _classic_bytes(stream: BinaryIO) -> int:
    """Where the last value ends, by the header of a classic file. The library does not tell where values begin."""
    version = stream.read(4)[3]

    def number(size: int = 8 if version == 5 else 4) -> int:
        return int(np.frombuffer(stream.read(size), f">u{size}")[0])

    def skip(size: int = 1) -> None:
        stream.seek(-(-number() * size // 4) * 4, 1)

    def named() -> Iterator[None]:
        number(4)
        for _ in range(number()):
            skip()
            yield

    records, lengths, fixed, repeated = number(), [number() for _ in named()], [0], []
    for _ in named():
        skip(_TYPE_BYTES[number(4)])
    for _ in named():
        shape = [lengths[number()] for _ in range(number())]
        for _ in named():
            skip(_TYPE_BYTES[number(4)])
        size, _, start = (
            _TYPE_BYTES[number(4)] * math.prod(filter(None, shape)),
            number(),
            number(4 if version == 1 else 8),
        )
        repeated.append((start, size)) if 0 in shape else fixed.append(start + size)
    stride = repeated[0][1] if len(repeated) == 1 else sum(-(-size // 4) * 4 for _, size in repeated)
    return max(fixed + [start + size + (records - 1) * stride for start, size in repeated if records])
