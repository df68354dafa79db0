"""GRIB, of edition 1 or 2."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.formats.grids import LABELLED_OPTIONS
from simverdict.readers.registry import Reader, file_format


@file_format(
    label="a GRIB file",
    signature=rb"(?s)[\1\r\n\w *]{0,120}GRIB...[\1\2]",  # a bulletin's heading may come first
    options=tuple(option for option in LABELLED_OPTIONS if option != "columns"),
    libraries=("cfgrib", "eccodes") if find_spec("cfgrib") else (),
    extensions=("grib", "grib1", "grib2", "grb", "grb2"),
    ignored=(".idx",),
)
def grib(path: Path) -> Iterator[Reader]:
    """Yield the reader of a GRIB file."""
    try:
        from simverdict.readers.grib import GribReader
    except ModuleNotFoundError:
        raise InputError('It is a GRIB file, which needs the extra `grib`: pip install "simverdict[grib]".') from None

    yield files.guarded(path, "GRIB", lambda: GribReader(path))
