"""Any file or object as the runs that it holds. Each format's library is imported when it is first needed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simverdict.errors import InputError
from simverdict.inputs import arrays, files
from simverdict.inputs.options import Source
from simverdict.inputs.sample import Hints, Part, Sample


def file_parts(path: Path, source: Source, hints: Hints) -> Iterator[Part]:
    """A part must be loaded before the next is asked for: the file closes after the last."""
    if source.by and source.columns:
        raise InputError("Both `by` and `columns` are set. A file holds its runs in one way or the other: keep one.")
    kind, content = files.identify(path)
    if kind == "netcdf":
        from simverdict.inputs.netcdf import netcdf_parts

        yield from netcdf_parts(path, source, hints)
    elif kind == "geotiff":
        from simverdict.inputs.geotiff import geotiff_parts

        _refuse(source, "a GeoTIFF", "columns")
        yield from geotiff_parts(path, source, hints)
    elif kind == "esri":
        from simverdict.inputs.esri import read_esri

        _refuse(source, "an ESRI ASCII grid", "columns", "by", "where")
        yield Part(None, "value", lambda: read_esri(path, source))
    elif kind == "npy" and not ((array := arrays.load_npy(path)).dtype.names or source.names or source.columns):
        _refuse(source, "an array with no names", "by", "where")
        yield Part(None, "value", lambda: arrays.array_sample(array, source, "a NumPy array"))
    else:
        from simverdict.inputs.columns import table_parts
        from simverdict.inputs.tables import open_table

        yield from table_parts(open_table(path, kind, content, source), source, hints)


def _refuse(source: Source, kind: str, *settings: str) -> None:
    for setting in settings:
        if getattr(source, setting):
            raise InputError(f"It is {kind}, to which `{setting}` does not apply.")


def object_sample(data: Any, hints: Hints, *, paired: bool) -> Sample:
    """A list, a numpy array, a pandas Series or one-column DataFrame, or an xarray DataArray. It is never changed."""
    source = Source(path="-")
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "xarray" in libraries:
        from simverdict.inputs.labelled import data_array_sample

        return data_array_sample(data, source)
    if "pandas" in libraries and hasattr(data, "index"):
        from simverdict.inputs.series import series_sample

        return series_sample(data, source, hints, paired=paired)
    return arrays.array_sample(arrays.own_copy(data), source, "an array")
