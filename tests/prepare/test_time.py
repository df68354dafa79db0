"""Pairing by date, and what `aggregate`, `anomaly` and `period` do."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from simverdict.errors import StudyError


def series(start, periods, freq, seed=0):
    index = pd.date_range(start, periods=periods, freq=freq, name="date")
    return pd.Series(np.random.default_rng(seed).normal(size=periods), index, name="q")


def by_time(values, rule):
    """Means in which each month or quarter counts by its days."""
    days = pd.Series((values.index.shift(1) - values.index).total_seconds(), values.index)
    return (values * days).resample(rule).sum() / days.resample(rule).sum()


def model(study, values, calendar, freq="D", start="2000-01-01"):
    time = xr.date_range(start, periods=len(values), freq=freq, calendar=calendar, use_cftime=True)
    xr.DataArray(np.asarray(values, dtype=float), {"time": time}, name="q").to_netcdf(path := study.path("nc"))
    return path


def test_monthly_values_pair_by_month_wherever_they_are_stamped(study):
    months = series("2000-01-01", 24, "MS")
    study.observe(months.to_csv())
    fields = months.index.year.astype(str) + "," + months.index.strftime("%b") + "," + months.astype(str).to_numpy()
    for run in (
        months.shift(14, "D").to_csv(),
        months.shift(1, "ME").to_csv(),
        months.to_csv(date_format="%Y-%m"),
        months.set_axis(pd.Index(2000 + (np.arange(24) + 0.5) / 12, name="year")).to_csv(),
        "\n".join(["year,month,q", *fields]),
        model(study, months, "noleap", "MS"),
        model(study, months, "360_day", "ME"),
    ):
        assert_array_equal(study.run(run).values, months)


def test_a_mean_stamped_at_the_end_of_its_bounds_belongs_to_the_month_before(study):
    edges = np.array([0, 31, 59, 90])
    time = ("time", edges[1:], {"units": "days since 2001-01-01", "calendar": "noleap", "bounds": "edges"})
    bounds = (("time", "two"), np.column_stack([edges[:-1], edges[1:]]))
    xr.Dataset({"q": ("time", [1.0, 2, 4]), "edges": bounds}, {"time": time}).to_netcdf(path := study.path("nc"))
    assert study.observe(path).describe_point(0) == "2001-01"


def test_times_in_months_since_a_date(study):
    time = ("time", [0.5, 1.5, 2.5], {"units": "months since 1960-11-01"})
    xr.Dataset({"q": ("time", [1.0, 2, 4])}, {"time": time}).to_netcdf(path := study.path("nc"))
    assert study.observe(path).describe_point(2) == "1961-01"


def test_daily_values_pair_by_date_across_calendars(study):
    observed = study.observe(series("2000-01-01", 91, "D").to_csv())
    lacking = np.isnan(study.run(model(study, range(90), "noleap")).values)
    assert observed.describe_gap(lacking) == "1 day (2000-02-29)"
    assert observed.period_without(lacking) == ("2000-01-01", "2000-02-28")
    run = study.run(model(study, range(90), "360_day"))
    assert observed.describe_gap(np.isnan(run.values)) == "2 days (2000-01-31, 2000-03-31)"
    assert run.notes == ("Left out: 1 date that the observations lack.",)
    assert run.values[31] == 30


def test_daily_runs_pair_with_weekly_observations_on_the_observed_dates(study):
    days = series("2000-01-01", 70, "D")
    study.observe(days[::7].to_csv())
    assert_array_equal(study.run(days.to_csv()).values, days[::7])
    reason = study.fault(series("2010-01-01", 5, "D").to_csv())
    assert "2010-01-01 to 2010-01-05" in reason
    assert "2000-01-01 to 2000-03-04" in reason


@pytest.mark.parametrize(("freq", "step"), [("MS", "month"), ("YS", "year"), ("h", "day")])
def test_different_steps_ask_for_aggregate(study, freq, step):
    other, days = series("2000-01-01", 30, freq).to_csv(), series("2000-01-01", 800, "D").to_csv()
    for observed, run in ((other, days), (days, other)):
        study.observe(observed)
        assert f"`aggregate: {step}`" in study.fault(run)


def test_quarterly_values_are_not_taken_for_monthly_ones(study):
    quarters = series("2000-01-01", 12, "QS")
    study.observe(quarters.to_csv())
    assert "`aggregate: year`" in study.fault(series("2000-01-01", 36, "MS").to_csv())
    assert_allclose(study.observe(quarters.to_csv(), aggregate="year").values, by_time(quarters, "YS"))


@pytest.mark.parametrize(
    ("freq", "size", "step", "rule"), [("D", 200, "month", "MS"), ("MS", 70, "year", "YS"), ("3h", 50, "day", "D")]
)
def test_a_partly_covered_step_is_missing(study, freq, size, step, rule):
    values = series("2000-01-01", size, freq)
    means = by_time(values, rule)[:-1]
    observed = study.observe(values.to_csv(), aggregate=step)
    assert_allclose(observed.values, means)
    assert observed.account[f"in a partly covered {step}"] > 0
    for gap in (values.drop(values.index[3]), values[1:], values.mask(values.index == values.index[3])):
        assert_allclose(study.run(gap.to_csv()).values, [np.nan, *means[1:]])


def test_model_calendars_cover_their_own_months(study):
    study.observe(series("2000-01-01", 3, "MS").to_csv(), aggregate="month")
    assert study.run(model(study, range(90), "360_day")).values.tolist() == [14.5, 44.5, 74.5]
    assert study.run(model(study, range(90), "noleap")).values.tolist() == [15, 44.5, 74]


def test_each_station_has_its_own_means_and_baseline(study):
    stations = {"a": series("2000-01-01", 60, "MS"), "b": series("2000-01-01", 48, "MS", 1) + 10}
    table = pd.concat(stations, names=["station"]).sample(frac=1, random_state=0)
    settings = {"key": ["station", "date"], "aggregate": "year", "anomaly": [2000, 2002], "period": [2001, 2004]}
    observed = study.observe(table.to_csv(), **settings)
    years = [by_time(values, "YS") for values in stations.values()]
    assert_allclose(observed.values, np.concatenate([(means - means[:3].mean())[1:] for means in years]))
    assert (observed.layout.axes, observed.describe_point(4)) == (("place", "time"), "station b, 2001")
    assert_allclose(study.run(table.rename(index=str.upper, level=0).to_csv()).values, observed.values)


def test_a_run_that_lacks_the_baseline_is_set_aside(study):
    years = series("1950", 60, "YS")
    study.observe(years.to_csv(), anomaly=[1961, 1990])
    assert_allclose(study.run((years + 14).to_csv()).values, years - years["1961":"1990"].mean())
    assert "`anomaly` baseline" in study.fault(years["1980":].to_csv())


def test_period_is_inclusive(study):
    days = series("2000-01-01", 400, "D")
    for first, last in (("2000", "2000"), ("2000-02", "2000-03"), ("2000-02-28", "2000-03-01")):
        assert_array_equal(study.observe(days.to_csv(), period=[first, last]).values, days[first:last])
    assert study.observe("time,q\n0,1\n.5,2\n1,3\n1.5,4\n", period=[0.5, 1.5]).values.tolist() == [2, 3, 4]
    study.observe(days.to_csv(), period=["2000-02", "2000-03"], compare="distribution")
    assert_array_equal(study.run(days.to_csv()).values, days["2000-02":"2000-03"])
    for period, cause in (([1990, 1991], "outside the `period`"), ([2001, 2000], "earlier"), (["x", "y"], "Write a")):
        with pytest.raises(StudyError, match=cause):
            study.observe(days.to_csv(), period=period)


def test_times_with_offsets_pair_as_instants(study):
    hours = series("2000-03-25", 72, "h").tz_localize("UTC")
    study.observe(hours.to_csv())
    assert_array_equal(study.run(hours.tz_convert("Europe/Paris").to_csv()).values, hours)
    study.observe(hours.tz_localize(None).to_csv())
    assert "offset from UTC" in study.fault(hours.tz_convert("Europe/Paris").to_csv())


def test_plain_times_pair_despite_rounding_and_units(study):
    study.observe("time (h),q\n0.1,1\n0.2,2\n0.3,4\n")
    assert study.run("time (h),q\n0.30000000000000004,7\n0.1,5\n0.2,6\n").values.tolist() == [5, 6, 7]
    assert study.run("time (min),q\n6,5\n12,6\n18,7\n").values.tolist() == [5, 6, 7]


def test_a_key_of_depths_is_not_paired_with_times(study):
    study.observe("depth,q\n1,2\n2,3\n3,5\n", key="depth")
    assert "the same `key`" in study.fault("time,q\n1,2\n2,3\n3,5\n")
    assert study.run("z,q\n3,1\n1,7\n", key="z").values[2] == 1


def test_a_climatology_keeps_the_order_of_its_months(study):
    assert study.observe("month,q\nJan,1\nFeb,2\nApr,4\nMar,3\n").values.tolist() == [1, 2, 3, 4]
    assert study.run("month,q\n4,8\n3,7\n2,6\n1,5\n").values.tolist() == [5, 6, 7, 8]


def test_units_are_converted_or_the_run_is_set_aside(study):
    study.observe("year,T (°C)\n2000,0\n2001,10\n2002,20\n".encode("cp1252"))
    run = study.run("# Units: K\nyear,T\n2000,273.15\n2001,283.15\n2002,293.15\n")
    assert_allclose(run.values, [0, 10, 20], atol=1e-12)
    assert run.notes == ("Converted from K to °C.",)
    assert "do not convert" in study.fault("year,T [m]\n2000,1\n")
    assert study.run("year,T (modelled)\n2000,1\n").values[0] == 1
    study.observe("z\n1\n2\n3\n", units="m")
    assert_allclose(study.run("z\n10\n", units="ft").values, [3.048])


def test_no_run_depends_on_what_was_read_before_it(study):
    days = series("2000-01-01", 40, "D")
    study.observe(days.to_csv())
    rng = np.random.default_rng(1)
    for seed in rng.integers(12, size=40):
        some = days.sample(30, random_state=seed) * rng.normal()
        assert_array_equal(study.run(some.to_csv()).values, some.reindex(days.index))


@pytest.mark.parametrize("gaps", [lambda days: days.year >= 1965, lambda days: days.month.isin(range(4, 11))])
@pytest.mark.parametrize("side", ["observed", "run"])
def test_a_gap_in_either_baseline_is_no_bias(study, gaps, side):
    months = pd.date_range("1961", "2000-12", freq="MS", name="date")
    truth = pd.Series(np.arange(months.size) / 100 + 10 * np.cos(months.month * np.pi / 6), months, name="t")
    partial = truth[gaps(months) | (months.year > 1990)]
    first, second = (partial, truth) if side == "observed" else (truth, partial)
    observed = study.observe(first.to_csv(), anomaly=[1961, 1990], period=[1991, 2000])
    baseline = truth[:"1990"].reindex(first.index).groupby(first.index.month).transform("mean")
    assert_allclose(observed.values, (first - baseline)["1991":].dropna())
    found = study.run((second + 273).to_csv()).values
    has_baseline = np.isin(baseline["1991":].dropna().index.month, second[:"1990"].index.month)
    assert_allclose(found, np.where(has_baseline, observed.values, np.nan), atol=1e-10)


def test_one_july_a_year_is_not_taken_for_annual_means(study):
    months = series("2000-01-01", 120, "MS")
    julys = months[months.index.month == 7].shift(14, "D")
    study.observe(julys.to_csv())
    assert "dated in July" in study.fault(months.to_csv())
    with pytest.raises(StudyError, match="`step: month` if they are means of July"):
        study.observe(julys.to_csv(), aggregate="year")
    observed = study.observe(julys.to_csv(), step="month")
    assert_array_equal(study.run(months.to_csv()).values, observed.values)
    study.observe(months.to_csv(), aggregate="year")
    assert "dated in July" in study.fault(julys.to_csv())
    assert_array_equal(study.run(julys.to_csv(), step="year").values, julys)


def test_a_map_of_another_date_or_level_is_set_aside(study):
    def at(date, level, units="hPa"):
        coordinates = {
            "time": pd.to_datetime([date]),
            "plev": ("plev", [level], {"units": units}),
            "y": [0, 1],
            "x": [0, 1],
        }
        xr.DataArray(np.arange(4.0).reshape(1, 1, 2, 2), coordinates, name="t").to_netcdf(path := study.path("nc"))
        return path

    observed = study.observe(at("2000-01-15", 500))
    assert_array_equal(study.run(at("2000-01-01", 50_000, "Pa")).values, observed.values)
    assert "1987-07-15, and the observations are at 2000-01-15" in study.fault(at("1987-07-15", 500))
    assert "`plev` 850" in study.fault(at("2000-01-15", 850))
    study.observe(at("2000-01-15", 500), align="position")
    assert_array_equal(study.run(at("1987-07-15", 850)).values, observed.values)
