"""GeoTIFF, through GDAL's driver for that format and no other."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from simverdict.data import limits, units
from simverdict.data.arrays import Floats
from simverdict.data.field import (
    Coordinates,
    Field,
    Hints,
    Lazy,
    LazyField,
    Part,
    Scope,
    bare_coordinates,
    grid_coordinates,
)
from simverdict.data.selection import Selection, everything, shape_of, tiles
from simverdict.data.wording import fold, listing, not_found, quote
from simverdict.errors import InputError
from simverdict.readers import files, sidecars, tiff_header
from simverdict.readers.fill_codes import FillCodes
from simverdict.readers.registry import Reader
from simverdict.readers.selection import choose_labels
from simverdict.readers.source import Source

_CODE_TAGS = ("_FillValue", "missing_value")
_CACHE_BYTES = 1 << 22  # each block is read once, so GDAL's cache would only hold a second copy
_last_grid: dict[Hashable, Coordinates] = {}  # by the description in its header
ReadPlain = Callable[[Selection, bool], np.ndarray | None]


def open_geotiff(path: Path) -> Iterator[Reader]:
    """Yield the reader of a GeoTIFF's bands, and close the file afterwards."""
    # GDAL otherwise lists the whole folder for each file, and opens whatever lies beside it.
    has_sidecars = _has_sidecars(path)
    settings = {"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE" if has_sidecars else "EMPTY_DIR"}

    def parts(source: Source, hints: Hints) -> Iterator[Part]:
        for band, name in _bands(raster, source, hints).items():
            load = Lazy(partial(_open_band, path, raster, settings, read_plain, band, name, coords, source))
            yield Part(name if source.by else None, name, load)

    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb", buffering=0))
        header = tiff_header.read_header(file)
        description = header.description if header and not has_sidecars else None
        # Looking a CRS up takes GDAL most of the time of opening, and runs tend to have the same tags.
        if known := _last_grid.get(description):
            settings["GDAL_GEOREF_SOURCES"] = "NONE"
        with files.library_faults(path, "GeoTIFF"), rasterio.Env(**settings):
            raster = rasterio.open(path.absolute(), driver="GTiff")
            stack.callback(raster.close)
            _refuse_pages(raster)
            limits.check_values(raster.shape)
            limits.check_values(raster.block_shapes[0])
            coords = known or _located(raster, description)
            read_plain = _plain_reader(raster, file, header)
        yield parts


def _located(raster: Any, description: Hashable) -> Coordinates:
    coords = _grid(raster.shape, tuple(raster.transform)[:6], raster.crs.to_wkt() if raster.crs else None)
    _last_grid.clear()
    # A vertical CRS may also give the values their units, scale and offset.
    if description and not any(raster.units) and {*raster.scales} == {1} and not any(raster.offsets):
        _last_grid[description] = coords
    return coords


def _plain_reader(raster: Any, file: BinaryIO, header: tiff_header.TiffHeader | None) -> ReadPlain:
    """Whole rows of an uncompressed band are read in one piece, which takes a tenth of GDAL's time for its strips."""
    kind = None if raster.dtypes[0].startswith("complex") else np.dtype(raster.dtypes[0]).newbyteorder("<")
    start = header.array_start(raster.shape, kind) if header and kind and kind.isnative else None

    def read(selection: Selection, widen: bool) -> np.ndarray | None:
        if start is None or kind is None or selection[1] != slice(0, raster.width):
            return None
        first = start + selection[0].start * raster.width * kind.itemsize
        return tiff_header.read_rows(file, first, shape_of(selection), kind, widen)

    return read


def _refuse_pages(raster: Any) -> None:
    """GDAL opens only the first image of a TIFF. Smaller ones after it are previews."""
    sizes = re.findall(r"\((\d+)P x (\d+)L", " ".join(raster.tags(ns="SUBDATASETS").values()))
    pages = sum(int(width) * int(height) >= raster.width * raster.height for width, height in sizes)
    if pages > 1:
        raise InputError(
            f"It is a TIFF of {pages:,} pages, and nothing says which is meant. Save one page, as "
            "`gdal_translate GTIFF_DIR:1:in.tif out.tif` does, or save them as the bands of one image."
        )


def _has_sidecars(path: Path) -> bool:
    folder = str(path.parent)
    found = [
        path.with_name(name) for name in sidecars.sidecar_names(path.name) if os.access(f"{folder}/{name}", os.F_OK)
    ]
    for beside in found:
        if beside.suffix.lower() == ".msk":
            with beside.open("rb") as file:
                if not file.read(4).startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
                    raise InputError("The .msk file beside it is not a TIFF, and so is not opened. Remove it.")
    return bool(found)


@lru_cache(maxsize=8)
def _grid(shape: tuple[int, int], transform: tuple[float, ...], crs: str | None) -> Coordinates:
    if transform == (1, 0, 0, 0, 1, 0):
        return bare_coordinates(shape)
    width, row_shift, left, column_shift, height, top = transform
    if abs(row_shift) > 1e-9 * abs(width) or abs(column_shift) > 1e-9 * abs(height):
        raise InputError("Its grid is rotated. Warp it to a grid with north up, for instance with gdalwarp.")
    return grid_coordinates(top + height * (np.arange(shape[0]) + 0.5), left + width * (np.arange(shape[1]) + 0.5), crs)


def _bands(raster: Any, source: Source, hints: Hints) -> dict[int, str]:
    described = zip(raster.indexes, raster.descriptions, raster.colorinterp, strict=True)
    bands = {band: name or f"band {band}" for band, name, colour in described if colour != ColorInterp.alpha}
    for setting, name in (("by", source.by), *(("where", name) for name in source.where or ())):
        if name and fold(name) != "band":
            raise InputError(not_found("dimension", name, setting, ["band"]))
    for wanted in (source.where or {}).values():
        labels = [str(band) for band in bands] if wanted[0].isdecimal() else list(bands.values())
        bands = {
            band: bands[band] for band, keep in zip(bands, choose_labels("band", labels, wanted), strict=True) if keep
        }
    if source.by:
        return bands
    wanted_name = fold(source.variable or hints.variable or "")
    for band, name in bands.items():
        if wanted_name in (fold(name), str(band), f"band{band}") and (source.variable or name != f"band {band}"):
            return {band: name}
    # A `variable` meant for the other side cannot name the only band of a raster, but a band's number can.
    if len(bands) == 1 and not (source.variable and wanted_name.removeprefix("band").isdecimal()):
        return bands
    if source.variable:
        raise InputError(not_found("band", source.variable, "variable", list(bands.values())))
    raise InputError(
        f"It has {len(bands)} bands: {listing(list(bands.values()))}. Set `variable` to a band's name or number, "
        "or `by: band` if each is a run."
    )


def _open_band(
    path: Path,
    raster: Any,
    settings: dict[str, str],
    read_plain: ReadPlain,
    band: int,
    name: str,
    coords: Coordinates,
    source: Source,
) -> LazyField:
    nodata, kind = raster.nodatavals[band - 1], raster.dtypes[band - 1]

    def read(selection: Selection) -> np.ndarray:
        window = None if selection == everything(coords) else Window.from_slices(*selection)
        with files.library_faults(path, "GeoTIFF"), rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, **settings):
            # A large band is widened as it is read, so that it is never held twice.
            widened = coords.size > _CACHE_BYTES and not kind.startswith("complex")
            raw = plain = read_plain(selection, widened)
            if raw is None:
                raw = raster.read(band, window=window, out_dtype="float64" if widened else None)
            if MaskFlags.per_dataset in raster.mask_flag_enums[band - 1]:
                raw = np.where(raster.read_masks(band, window=window) > 0, raw, np.nan)
            if ColorInterp.alpha in raster.colorinterp:  # GDAL makes a mask of it only in some types and band orders
                alpha = raster.read(raster.colorinterp.index(ColorInterp.alpha) + 1, window=window)
                raw = np.where(alpha > 0, raw, np.nan)
            if nodata is None and plain is None:
                _check_written(raster, band, raw, selection)
        return raw

    with files.library_faults(path, "GeoTIFF"):
        tags = raster.tags(band)
    declared = [code for code in (nodata, *(_number(tags, key) for key in _CODE_TAGS)) if code is not None]
    scale, offset = _packing(raster, band, tags, map(read, tiles(everything(coords), limits.SLAB_VALUES)))
    real: tuple[int, ...] = ()
    if declared and (scale, offset) != (1, 0) and "int" in kind:
        ends = np.iinfo(kind)  # packing stretches the values to reach them
        real = ends.min, ends.min + 1, ends.max
    fetch_packed = FillCodes(source, "cell", declared, real).fetching(read, everything(coords))

    def fetch(selection: Selection, scope: Scope) -> tuple[Floats, tuple[str, ...]]:
        values, notes = fetch_packed(selection, scope)
        if (scale, offset) != (1, 0):
            values = values.astype(np.float64, copy=False)
            values *= scale
            values += offset
        return values, notes

    unit = units.stated(raster.units[band - 1] or tags.get("units"), source.units)
    is_palette = raster.colorinterp[band - 1] == ColorInterp.palette
    header = Field(coords, np.zeros(0), name, f"a GeoTIFF, {quote(name)}", unit, has_colour_table=is_palette)
    return LazyField(header, fetch, raster.block_shapes[band - 1][0])


def _packing(raster: Any, band: int, tags: dict[str, str], slabs: Iterable[np.ndarray]) -> tuple[float, float]:
    """The band's scale and offset, or else those of its CF tags, which unpacked values often keep by mistake."""
    own = raster.scales[band - 1], raster.offsets[band - 1]
    scale, offset = _number(tags, "scale_factor"), _number(tags, "add_offset")
    if own != (1, 0) or not (scale or offset):
        return own
    if raster.dtypes[band - 1].startswith("float") and any((raw % 1 > 0).any() for raw in slabs):
        return own
    return scale or 1, offset or 0


def _number(tags: dict[str, str], key: str) -> float | None:
    try:
        return float(tags[key].strip("{}[] ")) if key in tags else None
    except ValueError:
        if key in _CODE_TAGS:
            return None
        raise InputError(f"Its tag `{key}` is {quote(tags[key])}, which is not a number.") from None


def _check_written(raster: Any, band: int, raw: np.ndarray, selection: Selection) -> None:
    """Without a nodata value, GDAL reads a block that was never written as zeros."""
    height, width = raster.block_shapes[band - 1]
    top, left = selection[0].start, selection[1].start
    rows = np.maximum(np.arange(-(top % height), raw.shape[0], height), 0)
    columns = np.maximum(np.arange(-(left % width), raw.shape[1], width), 0)
    for row, column in np.argwhere(raw[np.ix_(rows, columns)] == 0) + np.array([top // height, left // width]):
        if not int(raster.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", band) or 0):
            raise InputError(
                "Some of its blocks were never written, and it has no nodata value, so its writer may have been "
                "stopped. If it is a sparse file whose gaps are zeros, copy it with gdal_translate."
            )
