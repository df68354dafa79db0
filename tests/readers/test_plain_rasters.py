"""What is read of a GeoTIFF without GDAL's help is what GDAL gives."""

import numpy as np
import pytest
import rasterio

from simverdict.data.field import Hints
from simverdict.errors import InputError
from simverdict.readers import geotiff, tiff_header
from simverdict.readers.formats import InputFile
from simverdict.readers.source import Source

VALUES = np.random.default_rng(0).uniform(2, 100, (37, 48))
SOURCE = Source(path="-")


def write(path, kind="float32", left=0, crs="EPSG:32617", **profile):
    place = rasterio.Affine(10, 0, left, 0, -10, 0)
    with rasterio.open(path, "w", "GTiff", 48, 37, 1, crs, place, kind, **profile) as raster:
        raster.write(VALUES.astype(kind), 1)
    return path


def read(path, selection=None):
    with InputFile(path) as file:
        lazy = next(file.parts(SOURCE, Hints())).open()
        return lazy.header, lazy.read(selection)[0]


@pytest.mark.parametrize("widened", [False, True])
@pytest.mark.parametrize(
    ("kind", "profile", "is_plain"),
    [
        *((kind, {}, True) for kind in ("uint8", "int16", "uint32", "int64", "float32", "float64")),
        ("float32", {"blockysize": 5}, True),
        ("float32", {"bigtiff": "yes"}, True),
        ("float32", {"endianness": "big"}, False),
        ("float32", {"nbits": 16}, False),
        ("uint8", {"nbits": 7}, False),
        ("float32", {"compress": "deflate"}, False),
        ("float32", {"tiled": True, "blockxsize": 16, "blockysize": 16}, False),
    ],
)
def test_values_are_those_of_rasterio(tmp_path, monkeypatch, kind, profile, is_plain, widened):
    path = write(tmp_path / "run.tif", kind, **profile)
    monkeypatch.setattr(geotiff, "_CACHE_BYTES", 1000 if widened else 1 << 22)
    monkeypatch.setattr(tiff_header, "_PIECE_BYTES", 2000)
    with rasterio.open(path) as raster, path.open("rb") as file:
        expected, header = raster.read(1), tiff_header.read_header(file)
    assert bool(header and header.array_start(expected.shape, expected.dtype)) == is_plain
    for selection in (slice(0, 37), slice(0, 48)), (slice(3, 20), slice(0, 48)), (slice(3, 20), slice(1, 9)):
        np.testing.assert_array_equal(read(path, selection)[1], expected[selection].ravel())


def test_strips_that_were_written_out_of_order_are_read_in_order(tmp_path):
    place = rasterio.Affine(10, 0, 0, 0, -10, 0)
    options = {"blockysize": 20, "sparse_ok": True}
    with rasterio.open(path := tmp_path / "run.tif", "w", "GTiff", 48, 37, 1, None, place, "float64", **options) as out:
        out.write(VALUES[20:], 1, window=((20, 37), (0, 48)))
    with rasterio.open(path, "r+") as out:
        out.write(VALUES[:20], 1, window=((0, 20), (0, 48)))
    np.testing.assert_array_equal(read(path)[1], VALUES.ravel())


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = write(tmp_path / "run.tif")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="damaged or cut short"):
        read(path)


def test_a_lost_preview_does_no_harm_after_a_file_with_the_same_tags(tmp_path):
    expected = read(path := write(tmp_path / "run.tif"))[1]
    content = bytearray(path.read_bytes())
    content[10 + 12 * content[8]] = 3  # the place of the next image follows the tags
    path.write_bytes(content)
    np.testing.assert_array_equal(read(path)[1], expected)


def test_each_file_has_its_own_place_and_units_whatever_was_read_before(tmp_path):
    cases = [
        (0, "EPSG:32617", None),
        (50, "EPSG:32617", None),
        (50, "EPSG:32618", None),
        (50, "EPSG:32618+5703", "metre"),
    ]
    for number, (left, crs, units) in enumerate(case for case in cases for _ in range(2)):
        header = read(write(tmp_path / f"{number}.tif", left=left, crs=crs))[0]
        assert (header.coords.plane[1].labels[0], header.units) == (left + 5, units)
        assert f"zone {crs[8:10]}N" in header.coords.crs
