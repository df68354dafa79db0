"""What a file cannot state and its source can, runs in several files, and settings without effect."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from prepare.test_time import model, series

from simverdict.data import dates
from simverdict.errors import StudyError
from simverdict.readers.formats import InputFile
from simverdict.readers.source import Source


@pytest.mark.parametrize("freq", ["3h", "D", "7D", "MS", "QS", "YS"])
def test_stamps_at_the_end_or_middle_of_a_step(study, freq):
    values = series("2000-01-01", 14, freq)
    study.observe(values.to_csv())
    ends = values.shift(1, freq)
    assert_array_equal(study.run(ends.to_csv(), stamp="end").values, values)
    if freq in ("MS", "QS", "YS"):
        assert_array_equal(study.run(ends.shift(-1, "D").to_csv(), stamp="end").values, values)
    else:
        assert_array_equal(
            study.run(values.shift(1, (ends.index[0] - values.index[0]) / 2).to_csv(), stamp="middle").values, values
        )


def test_hours_are_averaged_over_observed_means_of_six(study):
    study.observe(series("2000-01-01", 12, "6h").to_csv(), stamp="start")
    hours = series("2000-01-01", 72, "h")
    assert_allclose(study.run(hours.to_csv()).values, hours.resample("6h").mean())


@pytest.mark.parametrize("start", ["2021-03-12", "2021-11-05"])
@pytest.mark.parametrize("zone", ["America/Denver", "-06:00", "+05:30"])
def test_time_zones_through_a_change_of_the_clocks(study, start, zone):
    hours = series(start, 144, "h").tz_localize("UTC")
    local = hours.tz_convert(zone)
    study.observe(hours.to_csv())
    assert_array_equal(study.run(local.tz_localize(None).to_csv(), timezone=zone).values, hours)
    days = local.resample("D").mean()[1:-1]
    study.observe(days.tz_localize(None).to_csv(), aggregate="day")
    assert_allclose(study.run(local.to_csv()).values, days)
    study.observe(days.tz_localize(None).to_csv(), aggregate="day", timezone=zone)
    assert_allclose(study.run(hours.to_csv()).values, days)
    assert_allclose(study.observe(local.to_csv(), aggregate="day").values, days)
    assert_allclose(study.run(hours.to_csv()).values, days)


def test_a_zone_on_one_side_only_or_a_wrong_one_is_refused(study):
    hours = series("2021-03-13", 96, "h")
    for settings in ({}, {"aggregate": "day"}):
        study.observe(hours.tz_localize("UTC").to_csv(), **settings)
        assert "Give the simulations a `timezone`" in study.fault(hours.to_csv())
    assert "2021-03-14 02:00:00, which the clocks" in study.fault(hours.to_csv(), timezone="America/Denver")
    for zone in ("Denver", "../x", "-6 hours"):
        with pytest.raises(ValueError, match="not a time zone"):
            Source(path="-", timezone=zone)


def test_start_dates_a_list_or_plain_times(study, tmp_path):
    days = series("2000-02-27", 5, "D")
    study.observe(days.to_csv())
    np.save(tmp_path / "run.npy", days)
    for run in (days.to_csv(index=False), tmp_path / "run.npy"):
        assert_array_equal(study.run(run, start="2000-02-27", step="day").values, days)
    assert "`start` needs `step`" in study.fault(days.to_csv(index=False), start="2000-02-27")
    assert "`start` dates a list" in study.fault(days.to_csv(), start="2000-02-27", step="day")
    timed = days.set_axis(pd.Index(24 * np.arange(1, 6), name="time (h)"))
    assert_array_equal(study.run(timed.to_csv(), start="2000-02-26").values, days)
    assert_array_equal(study.run(timed.to_csv(), start="2000-02-27", stamp="end").values, days)
    assert study.observe("q\n1\n2\n4\n", start="1999-11", step="month").describe_point(2) == "2000-01"
    observed = study.observe("q\n1\n2\n4\n", start="2021-03-14 01:00", step="hour", timezone="America/Denver")
    assert observed.describe_point(2) == "2021-03-14 10:00:00"


def test_errors_and_means_of_angles_wrap(study):
    index = pd.date_range("2000-01-01", periods=6, freq="12h", name="date")
    angles = pd.Series([350.0, 20, 5, 345, 90, 110], index, name="q")
    observed = study.observe(angles.to_csv(), circular=360, units="degree")
    assert_allclose(study.run(((angles + 15) % 360).to_csv()).values - observed.values, 15)
    assert_allclose(study.run(np.deg2rad(angles - 375).to_csv(), units="rad").values - observed.values, -15)
    assert_allclose(study.observe(angles.to_csv(), circular=360, aggregate="day").values, [5, -5, 100])
    assert_allclose(study.run(((angles + 15) % 360).to_csv()).values, [20, 10, 115])
    study.observe(angles.shift(6, "h").to_csv(), interpolate="linear")
    assert study.run(angles.to_csv(), circular=360).values[0] == pytest.approx(365)
    with pytest.raises(StudyError, match="angles"):
        study.observe(angles.to_csv(), circular=360, aggregate="day", statistic="max")


def test_dates_that_a_calendar_lacks_are_told_from_gaps(study):
    observed = study.observe(series("2000-01-01", 91, "D").to_csv())
    assert observed.describe_gap(study.run(model(study, range(80), "noleap")).impossible) == "1 day (2000-02-29)"
    assert study.run(model(study, range(90), "360_day")).impossible.sum() == 2
    assert study.run(model(study, range(80), "standard")).impossible is None


@pytest.mark.parametrize("calendar", ["standard", "noleap", "all_leap", "360_day", "julian"])
def test_elapsed_time_gives_its_date_back(calendar):
    times = np.random.default_rng(0).integers(-(10**14), 10**14, 20_000)
    stamps = dates.from_elapsed(times, calendar)
    assert_array_equal(dates.elapsed(stamps, calendar), times)
    assert not dates.lacked_by(calendar, stamps).any()


def joined(study, pieces, **keys):
    with ExitStack() as stack:
        files = [stack.enter_context(InputFile(study.file(piece))) for piece in pieces]
        (run,) = study.reader.read(files, Source(path="-", **keys), holds_observed=False)
    return run


@pytest.mark.parametrize("freq", ["h", "D", "MS"])
def test_a_run_in_several_files_is_the_run_in_one(study, freq):
    values = series("2000-01-01", 20, freq)
    study.observe(values.to_csv())
    pieces = [values[9:], values[:1], values[1:10]]
    assert_array_equal(joined(study, [piece.to_csv() for piece in pieces]).values, values)
    assert_array_equal(joined(study, [piece.shift(1, freq).to_csv() for piece in pieces], stamp="end").values, values)
    clashing = [values[:10].to_csv(), (values[9:] + 1).to_csv()]
    assert "Two of its files give different values at" in joined(study, clashing).reason
    assert joined(study, clashing, duplicates="first").values[9] == values.iloc[9]
    assert "File 2 of its 2" in joined(study, [values.to_csv(), "q\n1\n2\n"]).reason


def test_maps_and_station_tables_are_joined(study):
    def saved(data):
        data.to_netcdf(path := study.path("nc"))
        return path

    time = pd.date_range("2000-01-01", periods=4, freq="MS")
    cube = xr.DataArray(np.arange(24.0).reshape(4, 2, 3), {"time": time, "y": [0, 1], "x": [0, 1, 2]}, name="t")
    observed = study.observe(saved(cube))
    assert_array_equal(joined(study, [saved(cube[[i]]) for i in (2, 0, 1, 3)]).values, observed.values)
    assert_array_equal(joined(study, [saved(cube[:3].T), saved(cube[3:, ::-1])]).values, observed.values)
    shifted = cube[2:].assign_coords({cube.dims[2]: cube[cube.dims[2]] + 0.4})
    assert "not tiles of one grid" in joined(study, [saved(cube[:2]), saved(shifted)]).reason
    table = pd.concat({"a": series("2000-01-01", 9, "D"), "b": series("2000-01-05", 5, "D", 1)}, names=["station"])
    early = table.index.get_level_values("date").day < 4
    study.observe(table.to_csv(), key=["station", "date"])
    assert_array_equal(joined(study, [table[early].to_csv(), table[~early].to_csv()]).values, table)


@pytest.mark.parametrize(
    "settings",
    [
        {"statistic": "sum"},
        {"regrid": "linear"},
        {"align": "position"},
        {"interpolate": "linear", "compare": "distribution"},
        {"stamp": "end"},
        {"timezone": "UTC"},
    ],
)
def test_a_setting_that_can_have_no_effect_is_an_error(study, settings):
    with pytest.raises(StudyError, match=f"`{next(iter(settings))}` can have no effect"):
        study.observe("time,q\n1,1\n2,2\n3,4\n", **settings)


def test_a_run_on_part_of_the_grid_lacks_the_rest(study):
    grid = xr.DataArray(np.arange(12.0).reshape(3, 4), {"y": [2, 1, 0], "x": [0, 1, 2, 3]}, name="z")
    for data, path in zip((grid, grid[1:, :2]), paths := [study.path("nc"), study.path("nc")], strict=True):
        data.to_netcdf(path)
    study.observe(paths[0])
    assert_array_equal(study.run(paths[1]).values, grid.where((grid.y < 2) & (grid.x < 2)).values.ravel())


def test_weights_apply_to_both_distributions_or_the_run_is_set_aside(study):
    weights = str(study.file("site,w\na,1\nb,2\nc,3\nd,0\n"))
    study.observe("site,q\na,1\nb,5\nc,2\n", key="site", compare="distribution", weights=weights)
    run = study.run("site,q\nd,9\nc,7\nb,4\na,1\n")
    assert (run.values.tolist(), run.weights.tolist()) == ([1, 4, 7], [0.5, 1, 1.5])
    assert "cannot be put on its points" in study.fault("q\n1\n2\n3\n")


def test_hours_that_end_at_24_pair_with_the_same_instants_or_intervals(study):
    hours = series("2000-01-01 01:00", 48, "h")
    text = "".join(f"2000-01-0{1 + i // 24} {1 + i % 24:02d}:00,{value!r}\n" for i, value in enumerate(hours))
    study.observe("date,q\n" + text)
    assert_array_equal(study.run(hours.to_csv()).values, hours)
    assert_array_equal(study.run(hours.shift(-1, "h").to_csv(), stamp="start").values, hours)
