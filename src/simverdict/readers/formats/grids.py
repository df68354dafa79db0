"""The formats of rasters and of labelled arrays."""

from collections.abc import Iterator
from pathlib import Path

from simverdict.readers.registry import Reader, file_format

LABELLED_OPTIONS = ("variable", "columns", "by", "where", "duplicates", "step", "stamp", "timezone")


@file_format(
    label="a NetCDF file",
    signature=rb"CDF[\1\2\5]|\x89HDF\r\n",
    options=LABELLED_OPTIONS,
    libraries=("netCDF4", "h5py", "xarray", "cftime", "pyproj"),
    extensions=("nc", "nc4", "cdf", "h5", "hdf5"),
)
def netcdf(path: Path) -> Iterator[Reader]:
    """Yield the reader of a NetCDF or HDF5 file."""
    from simverdict.readers.netcdf_file import open_netcdf

    yield from open_netcdf(path)


@file_format(
    label="a GeoTIFF",
    signature=rb"II[*+]\0|MM\0[*+]",
    options=("variable", "by", "where"),
    libraries=("rasterio", "pyproj"),
    extensions=("tif", "tiff", "gtiff", "geotiff"),
    sidecars=(
        "{name}.aux.xml",
        "{name}.msk",
        "{name}.MSK",
        "{stem}.tfw",
        "{stem}.TFW",
        "{stem}.{extension}w",
        "{stem}.wld",
    ),
    ignored=(".aux", ".ovr"),
)
def geotiff(path: Path) -> Iterator[Reader]:
    """Yield the reader of a GeoTIFF."""
    from simverdict.readers.geotiff import open_geotiff

    yield from open_geotiff(path)


@file_format(
    label="an ESRI ASCII grid",
    signature=rb"(?i)[^\w#]*+(?:#.*\s++)*+"
    rb"(?:(?:ncols|nrows|[xy]ll(?:corner|center)|cellsize|nodata_value)[ \t]+\S+\s+){2}",
    options=("decimal",),
    libraries=("pyarrow",),
    text=True,
    extensions=("asc", "ascii", "grd", "txt"),
    sidecars=("{stem}.prj", "{stem}.PRJ"),
)
def esri(path: Path) -> Iterator[Reader]:
    """Yield the reader of an ESRI ASCII grid."""
    from simverdict.data.field import Part
    from simverdict.readers.esri import read_esri

    yield lambda source, hints: [Part(None, "value", lambda: read_esri(path, source))]
