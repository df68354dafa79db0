"""Tiles that each process of a model wrote are one run."""

from contextlib import ExitStack
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from studies import run_rules, write_study

from simverdict.data.field import Hints, Scope
from simverdict.data.selection import everything, tiles
from simverdict.errors import InputError
from simverdict.prepare.join import run_parts
from simverdict.readers.formats import InputFile
from simverdict.readers.objects import InputObject
from simverdict.readers.source import Source

COORDS = {
    "time": pd.date_range("2001-01-01", periods=6),
    "lat": np.arange(55.0, -60, -10),
    "lon": np.arange(10.0, 360, 20),
}


def field(seed=0):
    return xr.DataArray(np.random.default_rng(seed).normal(280, 5, (6, 12, 18)), COORDS, name="tas")


def cut(data, rows=(0, 6, 12), columns=(0, 5, 11, 18), halo=1, stale=False):
    """The halos reach round the globe."""
    for (top, bottom), (left, right) in product(pairwise(rows), pairwise(columns)):
        along, across = np.arange(left - halo, right + halo), np.arange(max(0, top - halo), min(12, bottom + halo))
        tile = data.isel(lat=across, lon=along % 18).assign_coords(lon=10.0 + 20 * along)
        is_own = np.outer((across >= top) & (across < bottom), (along >= left) & (along < right))
        yield tile.copy(data=np.where(is_own, tile, 0)) if stale else tile


def joined(pieces, **keys):
    source = Source(path="-", **keys)
    return next(run_parts([InputObject(each).parts(source, Hints()) for each in pieces], source)).open()


def in_slabs(lazy, most=70):
    whole = everything(lazy.header.coords)
    return np.concatenate([lazy.read(slab, Scope(whole, most))[0] for slab in tiles(whole, most)])


@pytest.mark.parametrize("seed", range(12))
def test_any_cut_gives_the_field_back(seed):
    random, data = np.random.default_rng(seed), field(seed)
    data[:, 4:8, 4:6] = np.nan if seed % 3 else 1
    rule = [None, "mean", "first", "last"][seed % 4]
    rows, columns = (0, random.integers(3, 10), 12), (0, random.integers(3, 7), random.integers(10, 15), 18)
    pieces = list(cut(data, rows, columns, random.integers(3), stale=rule in ("first", "last") and not seed % 3))
    pieces = [each.isel(time=at) for each in pieces for at in ([slice(4), slice(3, 6)] if seed % 2 else [slice(6)])]
    pieces = [each.isel(lat=slice(None, None, random.choice([1, -1]))).transpose(..., "time") for each in pieces]
    pieces = [each.assign_coords(lat=each.lat + random.normal() * 1e-5) if seed == 4 else each for each in pieces]
    lazy = joined([pieces[at] for at in random.permutation(len(pieces))], duplicates=rule)
    np.testing.assert_allclose(lazy.header.coords.axis("column").labels, COORDS["lon"])
    np.testing.assert_array_equal(in_slabs(lazy), data.values.ravel())
    np.testing.assert_array_equal(lazy.whole.values, data.values.ravel())


def test_one_field_as_netcdf_zarr_tiles_and_through_a_reader_has_the_same_scores(tmp_path):
    run = field() + field(1) / 5 - 56
    field().to_netcdf(tmp_path / "observed.nc")
    run.to_netcdf(tmp_path / "netcdf.nc")
    for version in (2, 3):
        run.to_zarr(tmp_path / f"zarr{version}.zarr", zarr_format=version, consolidated=False)
    run.values.tofile(tmp_path / "own.bin")
    (tmp_path / "my.py").write_text(
        "import numpy as np, xarray as xr\ndef read(path):\n"
        "    like = xr.load_dataarray(path.with_name('observed.nc'))\n"
        "    return like.copy(data=np.fromfile(path).reshape(like.shape))"
    )
    for number, tile in enumerate(cut(run)):
        tile.to_netcdf(tmp_path / f"tiles.nc.{number:04}")
    sources = "[netcdf.nc, '*.zarr', '{run}.nc.0*', {path: own.bin, reader: 'my.py:read'}]"
    scores = run_rules(write_study(tmp_path, "", "observed.nc", sources)).table("scores").set_index("simulation")
    assert set(scores.index) == {"netcdf", "zarr2", "zarr3", "tiles", "own"}
    assert len(scores.drop(columns="rank", errors="ignore").select_dtypes("number").drop_duplicates()) == 1
    expected = float(((run - field()) ** 2).weighted(np.cos(np.deg2rad(run.lat))).mean() ** 0.5)
    assert (scores.n["tiles"], scores.rmse["tiles"]) == (run.size, pytest.approx(expected))


def test_a_slab_reads_only_the_tiles_that_hold_it():
    pieces = list(cut(field(), halo=0))
    lazy = joined([*pieces, pieces[-1].isel(lon=slice(2, None)) + 1])
    np.testing.assert_array_equal(lazy.read((slice(0, 6), slice(0, 6), slice(0, 5)))[0], pieces[0].values.ravel())
    with pytest.raises(InputError, match=r"different values at time 2001-01-01, lat -5, lon 270 .*`duplicates: last`"):
        lazy.read()


def test_a_tile_that_is_left_out_or_stops_early_is_missing():
    pieces, expected = list(cut(field(), halo=0)), field()
    expected[:, :6, :5] = expected[4:, 6:, 11:] = np.nan
    lazy = joined([*pieces[1:-1], pieces[-1].isel(time=slice(4))], fill=0)
    np.testing.assert_array_equal(in_slabs(lazy), expected.values.ravel())
    assert "30 of the grid's 216 cells" in lazy.header.notes[-1]


def test_a_later_restart_on_other_tiles_wins():
    early, late = field().isel(time=slice(4)), field(1).isel(time=slice(2, 6))
    lazy = joined([*cut(early), *cut(late, columns=(0, 9, 18))], duplicates="last")
    np.testing.assert_array_equal(in_slabs(lazy), xr.concat([early[:2], late], "time").values.ravel())


def test_files_of_levels_and_of_stations():
    depths = xr.concat([field(0), field(1)], pd.Index([5.0, 20.0], name="depth")).transpose("time", ...)
    np.testing.assert_array_equal(in_slabs(joined([depths[:, 1], depths[:, 0]])), depths.values.ravel())
    stations = field()[:, 0, :5].T.drop_vars("lat").rename(lon="station").assign_coords(station=list("abcde"))
    np.testing.assert_array_equal(in_slabs(joined([stations[2:], stations[:3]])), stations.values.ravel())


def test_curvilinear_tiles_keep_their_latitudes():
    y, x = np.mgrid[:12, :18]
    places = {
        "lat": (("y", "x"), 40 + y + x / 9),
        "lon": (("y", "x"), x - y / 9),
    }
    places |= {name: (name, 1e3 * np.arange(size), {"units": "m"}) for name, size in (("y", 12), ("x", 18))}
    data = xr.DataArray(field().values[0], places, ("y", "x"), name="tas")
    coords = joined([data[:, 8:], data[:, :10]]).header.coords
    np.testing.assert_array_equal(coords.on_plane(coords.mesh), np.stack([data.lat, data.lon])[:, ::-1])
    with pytest.raises(InputError, match="an x and a y"):
        joined([data[:, 9:].drop_vars(["x", "y"]), data[:, :9].drop_vars(["x", "y"])])


@pytest.mark.parametrize("kind", ["tif", "csv"])
def test_maps_without_times(tmp_path, kind):
    values, source = field().values[0], Source(path="-", key=["x", "y"] if kind == "csv" else None)
    with ExitStack() as stack:
        files = []
        for left, right in ((7, 18), (0, 9)):
            path, part = tmp_path / f"{left}.{kind}", values[:, left:right]
            if kind == "tif":
                transform = rasterio.Affine(0.1, 0, 0.1 * left, 0, -0.1, 5)
                with rasterio.open(path, "w", "GTiff", right - left, 12, 1, None, transform, "float64") as file:
                    file.write(part, 1)
            else:
                xr.DataArray(part, {"y": -np.arange(12), "x": range(left, right)}, name="z").to_series().to_csv(path)
            files.append(stack.enter_context(InputFile(path)).parts(source, Hints()))
        np.testing.assert_array_equal(next(run_parts(files, source)).load().values, values.ravel())


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        (lambda data: [data[..., :5], data[..., 9:14]], "missing: none of its files has `lon` between 90 and 190"),
        (lambda data: [data, data.assign_coords(lon=data.lon + 10)], "not tiles of one grid"),
        (lambda data: [data, data[..., ::2]], "not tiles of one grid"),
        (lambda data: [data[..., :5].drop_vars("lon"), data[..., 5:].drop_vars("lon")], "no coordinate"),
        (lambda data: [data[..., :5], data[..., 5:].rename("pr")], "`pr`"),
        (lambda data: [data[0], data[0]], "no times"),
    ],
)
def test_files_that_are_no_tiles_are_refused(pieces, cause):
    with pytest.raises(InputError, match=cause):
        joined(pieces(field())).read()
