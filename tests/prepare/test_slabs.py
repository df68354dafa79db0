"""However a run is cut into slabs, and whatever part of it is read, the result is the same."""

import re
import tracemalloc
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from observations import observed_from_object, prepare_object

import simverdict
from simverdict.data import limits
from simverdict.data.field import Lazy, LazyField, Part
from simverdict.prepare.reading import RunReader
from simverdict.prepare.runs import Fault
from simverdict.prepare.settings import Preparation
from simverdict.prepare.steps.order import STEPS
from simverdict.readers.formats import InputFile, object_field, open_object
from simverdict.readers.source import Source

DAYS = pd.date_range("2001-01-01", "2002-02-28", name="time")
LAT, LON = np.arange(30.0, 46, 2), np.arange(0.0, 20, 2)


def cube(rng, time=DAYS, lat=LAT, lon=LON, units="K"):
    values = rng.normal(280, 5, (len(time), len(lat), len(lon)))
    return xr.DataArray(values, {"time": time, "lat": lat, "lon": lon}, name="t", attrs={"units": units})


def gauges(rng, time):
    places = {"lat": ("station", [33.3, 36.1, 40.7]), "lon": ("station", [9.5, 3.2, 6.6]), "station": list("abc")}
    return xr.DataArray(rng.normal(280, 5, (3, len(time))), {"time": time, **places}, ["station", "time"], "t")


def drawn(seed):
    """Observations, a run, settings and a mask. Each kind of space comes in turn, and the rest at random."""
    rng = np.random.default_rng(seed)
    time, settings, mask = DAYS[rng.integers(40) : 424 - rng.integers(40)], {}, None
    if (space := seed % 5) == 0:
        observed = cube(rng, time, LAT[2:6], LON[1:7])
    elif space == 1:
        observed = cube(rng, time, LAT[1:6:2] + 0.7, LON[2:8:2] + 0.4)
        settings["regrid"] = rng.choice(["nearest", "linear", "average"])
    elif space == 2:
        observed, settings["regrid"] = gauges(rng, time), rng.choice(["nearest", "linear"])
    elif space == 3:
        observed, settings["compare"] = cube(rng, time), "distribution"
    else:  # a few cells of the run's own grid
        observed = cube(rng, time).where(np.arange(80).reshape(8, 10) % 13 == 3)
    observed.attrs["units"] = "K"
    run = cube(rng)
    run[rng.integers(424), rng.integers(8), rng.integers(10)] = np.nan
    if rng.random() < 0.5:
        run = (run - 273.15).assign_attrs(units="degC")
    run = run.isel(lat=slice(None, None, rng.choice([1, -1]))).transpose(*rng.permutation(run.dims))
    if rng.random() < 0.6:
        settings |= {"aggregate": rng.choice(["week", "month"]), "statistic": rng.choice(["mean", "max"])}
    elif space < 3 and rng.random() < 0.6:
        run, settings["interpolate"] = run.isel(time=slice(None, None, 3)), "linear"
    if space == 3 or rng.random() < 0.5:
        settings["period"] = ["2001-03", "2001-12-20"]
    extra = rng.choice(["", "months", "anomaly", "area_mean", "time_mean"])
    if extra == "months":
        settings["months"] = [4, 5, 6, 9, 11]
    elif extra == "anomaly":
        settings["anomaly"] = ["2001-03", "2001-10"]
    elif extra and space != 2:
        settings["derive"] = extra
    if space != 2 and rng.random() < 0.5:
        mask = observed.isel(time=0, drop=True).copy(data=rng.random(observed.shape[1:]) < 0.85).astype(float)
    return observed, run, {key: np.asarray(value).tolist() for key, value in settings.items()}, mask


def read(reader, *paths, **keys):
    files = [InputFile(path) for path in paths]
    try:
        return next(reader.read(files, Source(path="-", **keys), holds_observed=False))
    finally:
        for file in files:
            file.close()


def assert_same(run, expected):
    assert not isinstance(expected, Fault), expected
    assert not isinstance(run, Fault), run
    assert_allclose(run.values, expected.values, rtol=1e-13, atol=1e-12)
    assert run.notes == expected.notes


@pytest.mark.parametrize("seed", range(20))
def test_slabs_of_objects_and_files_give_what_the_whole_run_does(seed, tmp_path):
    observed, run, settings, mask = drawn(seed)
    preparation, rng = Preparation(**settings), np.random.default_rng(seed)
    observed = observed_from_object(observed, preparation, mask=mask)
    whole = RunReader(observed, preparation).line_up(None, object_field(run, observed.hints(), paired=True))
    chunks = [int(rng.integers(1, size + 1)) for size in run.shape]
    run.to_netcdf(tmp_path / "run.nc", encoding={"t": {"chunksizes": chunks}})
    edge = int(rng.integers(10, 130))
    pieces = [run.isel(time=slice(edge - 3, None)), run.isel(time=slice(edge))]
    for i, piece in enumerate(pieces):
        piece.to_netcdf(tmp_path / f"{i}.nc")
    assert_same(prepare_object(RunReader(observed, preparation), run), whole)
    reader = RunReader(observed, preparation, int(rng.choice([150, 700, 3000])))
    assert_same(prepare_object(reader, run), whole)
    assert_same(read(reader, tmp_path / "run.nc"), whole)
    joined = read(reader, tmp_path / "0.nc", tmp_path / "1.nc")
    assert_same(joined, read(RunReader(observed, preparation), tmp_path / "0.nc", tmp_path / "1.nc"))
    assert_allclose(joined.values, whole.values, rtol=1e-13, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_slabs_change_no_rank_tie_or_score(seed, monkeypatch):
    observed, run, settings, mask = drawn(seed)
    noise = np.random.default_rng(seed).normal(size=(4, *run.shape))
    runs = {f"r{i}": run.copy(data=run.values + i**2 * each + i) for i, each in enumerate(noise)}
    runs["twin"] = runs["r1"].copy()
    tables = []
    for slab_values in (limits.SLAB_VALUES, 900):
        monkeypatch.setattr(limits, "SLAB_VALUES", slab_values)
        tables.append(simverdict.rank(observed, runs, mask=mask, **settings))
    assert len(tables[0]) == 5
    pd.testing.assert_frame_equal(*tables, rtol=1e-12, atol=1e-12)


def test_only_the_period_and_the_cells_round_the_gauges_are_read():
    rng, preparation = np.random.default_rng(0), Preparation(regrid="linear", aggregate="month")
    stations, run = gauges(rng, DAYS[59:151]), cube(rng)
    observed = observed_from_object(stations, preparation)
    lazy, times_read = open_object(run, observed.hints(), paired=True), np.zeros(run.shape, dtype=int)

    def fetch(selection, scope):
        assert times_read[selection].size <= 1000
        times_read[selection] += 1
        return lazy.read(selection, scope)

    part = Part(None, "t", Lazy(lambda: LazyField(lazy.header, fetch)))
    values = RunReader(observed, preparation, 1000).prepare(part).values
    expected = run[59:151].resample(time="MS").mean().interp(lat=stations.lat, lon=stations.lon)
    assert_allclose(values, expected.transpose("station", "time").values.ravel())
    assert (times_read[59:151, 1:7, 1:6] == 1).all()
    assert times_read.sum() == 92 * 6 * 5


@pytest.mark.parametrize(
    ("planted", "outcome"),
    [
        ({(70, 3, 3): -999, (400, 0, 0): -999}, "−999 was taken as missing (2 cells)."),
        ({(70, 3, 3): -999, (400, 0, 0): -700}, "It holds -999 in 1 cell, which is a common code"),
        ({(70, 3, 3): 9999, (140, 3, 3): 9999}, "It holds 9999 in 2 cells, which is a common code"),
        ({(70, 3, 3): 9999, (140, 3, 3): 12345, (400, 0, 0): np.inf}, "Left out"),
        ({(70, 3, 3): -1}, "It holds -1 in 1 cell"),
        ({(110, 3, 3): np.inf, (400, 0, 0): np.inf}, "It holds 2 infinite values"),
        ({...: np.nan}, "It has no value at any observed point."),
    ],
)
def test_rules_on_all_values_do_not_depend_on_the_cuts(planted, outcome):
    rng, preparation = np.random.default_rng(0), Preparation()
    observed = observed_from_object(cube(rng, DAYS[59:90].union(DAYS[130:151]), LAT[2:5], LON[2:5]), preparation)
    run = cube(rng)
    for where, value in planted.items():
        run.values[where] = value
    results = [prepare_object(RunReader(observed, preparation, size), run) for size in (None, 400, 100)]
    said = {each.reason if isinstance(each, Fault) else " ".join(each.notes) for each in results}
    assert len(said) == 1
    assert outcome in said.pop()
    assert not any((each.values < 0).any() for each in results if not isinstance(each, Fault))


def test_a_run_beyond_the_limit_is_compared_in_little_memory_and_refused_only_whole(tmp_path):
    with netCDF4.Dataset(tmp_path / "run.nc", "w") as file:
        for name, labels in {"time": np.arange(400), "y": np.arange(1000), "x": np.arange(1000)}.items():
            file.createDimension(name, labels.size)
            file.createVariable(name, "f8", name)[:] = labels
        file["time"].units = "days since 2001-01-01"
        file.createVariable("t", "f4", ("time", "y", "x"), chunksizes=(50, 10, 10))[:, 500:503, 20:22] = values = (
            np.random.default_rng(0).random((400, 3, 2), dtype=np.float32)
        )
    small = xr.DataArray(values, {"time": DAYS[:400], "y": [500, 501, 502], "x": [20, 21]}, name="t")
    observed = observed_from_object(small, Preparation())
    tracemalloc.start()
    run = read(RunReader(observed, Preparation()), tmp_path / "run.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(run.values, values[:, ::-1].ravel())
    assert peak < 10e6
    listed = observed_from_object(values.ravel(), Preparation())
    assert "400,000,000 values" in read(RunReader(listed, Preparation()), tmp_path / "run.nc").reason


def test_a_raster_is_read_in_windows(tmp_path):
    values = np.random.default_rng(0).normal(size=(64, 80))
    grid = {"height": 64, "width": 80, "transform": rasterio.Affine(10, 0, 0, 0, -10, 640), "dtype": "float64"}
    with rasterio.open(tmp_path / "run.tif", "w", count=1, tiled=True, blockxsize=16, blockysize=16, **grid) as out:
        out.write(values, 1)
    means = values[20:60, 10:70].reshape(20, 2, 30, 2).mean(axis=(1, 3))
    coarse = xr.DataArray(means, {"y": 430.0 - 20 * np.arange(20), "x": 110.0 + 20 * np.arange(30)})
    preparation = Preparation(regrid="average")
    observed = observed_from_object(coarse, preparation)
    for slab_values in (None, 300):
        assert_allclose(read(RunReader(observed, preparation, slab_values), tmp_path / "run.tif").values, means.ravel())


@pytest.mark.parametrize(("rule", "expected"), [("first", [1, 2, 3, 40, 50]), ("last", [1, 2, 30, 40, 50])])
def test_the_files_of_a_run_are_ordered_by_their_first_time(rule, expected, tmp_path):
    pd.Series([1, 2, 3], DAYS[:3], name="q").to_csv(tmp_path / "seg_9.csv")
    pd.Series([30, 40, 50], DAYS[2:5], name="q").to_csv(tmp_path / "seg_10.csv")
    observed = observed_from_object(pd.Series(np.arange(5.0), DAYS[:5], name="q"), Preparation())
    run = read(RunReader(observed, Preparation()), *sorted(tmp_path.iterdir()), duplicates=rule)
    assert_array_equal(run.values, expected)


def test_a_grid_at_stations_is_not_tried_upside_down():
    rng, preparation = np.random.default_rng(0), Preparation(regrid="nearest")
    run, stations = cube(rng), gauges(rng, DAYS)
    at = {"lat": stations.lat, "lon": stations.lon, "method": "nearest"}
    stations.values = run.copy(data=run.values[:, ::-1]).sel(**at).values.T
    prepared = prepare_object(RunReader(observed_from_object(stations, preparation), preparation), run)
    assert_array_equal(prepared.values, run.sel(**at).values.T.ravel())


def test_the_manual_lists_the_steps_in_their_order():
    manual = (Path(__file__).parents[2] / "docs/reference/architecture.md").read_text()
    table = manual.partition("### The order of the steps")[2].partition("##")[0]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == [step.__name__ for step in STEPS]
