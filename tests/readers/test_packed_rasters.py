"""A raster is read with all that it and the files beside it state."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose
from PIL import Image

from simverdict.cache.digests import content_digest
from simverdict.data.field import Hints
from simverdict.errors import InputError
from simverdict.readers.formats import file_parts
from simverdict.readers.source import Source


def read(path):
    return next(part.load() for part in file_parts(path, Source(path="-"), Hints()))


def raster(path, values, packing=None, nodata=None, **tags):
    place = rasterio.Affine(10, 0, 0, 0, -10, 100)
    with rasterio.open(path, "w", "GTiff", *values.shape[::-1], 1, None, place, values.dtype, nodata) as file:
        file.write(values, 1)
        file.update_tags(1, **tags)
        if packing:
            file.scales, file.offsets = packing[:1], packing[1:]
    return path


@pytest.mark.parametrize("packing", [None, (0.5, 270)])
@pytest.mark.parametrize("kind", ["i2", "f4"])
def test_cf_tags_unpack_a_band_once(tmp_path, packing, kind):
    tags = {"scale_factor": 0.5, "add_offset": 270, "_FillValue": 77, "units": "K"}
    field = read(raster(tmp_path / "a.tif", np.array([[1, 2], [77, 4]], kind), packing, **tags))
    assert_allclose(field.values, [270.5, 271, np.nan, 272])
    assert field.units == "K"


def test_values_that_are_unpacked_already_stay_as_they_are(tmp_path):
    values = np.float32([[270.5, 271], [271.5, 272]])
    assert_allclose(read(raster(tmp_path / "a.tif", values, scale_factor=0.5, add_offset=270)).values, values.ravel())


@pytest.mark.parametrize(("kind", "nodata", "ends"), [("i2", -32768, [-32767, 32767]), ("u2", 0, [1, 65535])])
def test_the_ends_of_a_packed_range_are_values(tmp_path, kind, nodata, ends):
    values = np.array([[*ends, nodata], [100, 200, 300]], kind)
    expected = np.where(values == nodata, np.nan, values * 0.01 + 5).ravel()
    assert_allclose(read(raster(tmp_path / "a.tif", values, (0.01, 5), nodata)).values, expected)


def test_pages_are_refused_and_a_preview_is_not(tmp_path):
    page, preview = (Image.fromarray(np.ones((size, size), "f4")) for size in (8, 2))
    page.save(tmp_path / "pages.tif", save_all=True, append_images=[page, page])
    with pytest.raises(InputError, match="3 pages"):
        read(tmp_path / "pages.tif")
    page.save(tmp_path / "one.tif", save_all=True, append_images=[preview])
    assert read(tmp_path / "one.tif").coords.shape == (8, 8)


@pytest.mark.parametrize("name", ["a.asc", "a.dem", "a.wd", "a"])
def test_a_prj_file_counts_whatever_the_extension(tmp_path, name):
    (path := tmp_path / name).write_text("ncols 2\nnrows 2\nxllcorner 0\nyllcorner 50\ncellsize 1\n1 2\n3 4\n")
    before = content_digest(str(path))
    assert not read(path).coords.geographic
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(4326).to_wkt())
    assert read(path).coords.geographic
    assert content_digest(str(path)) != before
