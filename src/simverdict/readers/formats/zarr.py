"""Zarr stores, of version 2 or 3."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simverdict.data import limits
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.formats.grids import LABELLED_OPTIONS
from simverdict.readers.registry import Reader, file_format

if TYPE_CHECKING:
    from simverdict.data.field import Hints, Part
    from simverdict.readers.source import Source


@file_format(
    label="a Zarr store",
    signature=files.FOLDER,
    options=LABELLED_OPTIONS,
    libraries=("zarr", "numcodecs", "xarray", "cftime", "pyproj"),
    extensions=("zarr",),
)
def zarr(path: Path) -> Iterator[Reader]:
    """Yield the reader of a Zarr store."""
    yield files.guarded(path, "Zarr", lambda: _reader(path))


def _reader(path: Path) -> Reader:
    import xarray as xr
    import zarr

    from simverdict.readers.groups import group_parts, relabelled
    from simverdict.readers.named_arrays import NamedArrays

    store = zarr.storage.LocalStore(path, read_only=True)
    # Consolidated metadata go stale when a model appends to its store.
    root = zarr.open(store, mode="r", use_consolidated=False)
    members = [("value", root)] if isinstance(root, zarr.Array) else root.members(max_depth=None)
    arrays = {name: each for name, each in members if isinstance(each, zarr.Array)}
    for name, array in arrays.items():
        _check(name, array)
    if isinstance(root, zarr.Array) or not all(map(_names_dimensions, arrays.values())):
        return NamedArrays(
            {name: each.shape for name, each in arrays.items()}, lambda name: _values(arrays[name]), "Zarr"
        )
    groups = xr.open_groups(
        store,  # type: ignore[arg-type]
        engine=xr.backends.ZarrBackendEntrypoint,
        consolidated=False,
        cache=False,
        create_default_indexes=False,
        decode_times=False,
        decode_timedelta=False,
    )

    def parts(source: Source, hints: Hints) -> list[Part]:
        return relabelled(group_parts(groups, source, hints), "Zarr")

    return parts


def _check(name: str, array: Any) -> None:
    for size in array.shape:
        limits.check_values([size])
    limits.check_values(array.chunks)
    described = {key: value for key, value in array.metadata.to_dict().items() if key != "attributes"}
    if "pickle" in str([described.get(key) for key in ("codecs", "filters", "compressor")]).lower():
        raise InputError(f"Its array {quote(name)} holds pickled Python objects, which are never loaded.")


def _names_dimensions(array: Any) -> bool:
    return bool(
        not array.ndim or "_ARRAY_DIMENSIONS" in array.attrs or getattr(array.metadata, "dimension_names", None)
    )


def _values(array: Any) -> Any:
    """An array's values, unpacked and masked as its CF attributes say."""
    import xarray as xr

    stated = {key: array.attrs[key] for key in ("scale_factor", "add_offset", "missing_value") if key in array.attrs}
    if not isinstance(fill := array.attrs.get("_FillValue", ""), str):
        stated["_FillValue"] = fill
    item = xr.Variable([f"dimension {i}" for i in range(array.ndim)], array[...], stated)
    return xr.decode_cf(xr.Dataset({"value": item}))["value"].values
