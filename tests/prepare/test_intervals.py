"""Observations that state their intervals and their statistic, as people write them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from prepare.test_time import series

import simverdict
from simverdict.errors import StudyError

DAY, HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)
DAYS, HOURS = series("2000-01-01", 1461, "D") + 9, series("2000-01-01", 24 * 91, "h") + 9
SUNDAYS = pd.date_range("2000-01-02", periods=12, freq="7D")
MONTHS = pd.date_range("2000-01-01", periods=4, freq="MS")


def over(values, starts, ends, statistic="mean"):
    return np.array([values[first : stop - HOUR / 60].agg(statistic) for first, stop in zip(starts, ends, strict=True)])


def table(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def cf(study, values, starts, ends, methods, **attributes):
    """A NetCDF file, with bounds unless `ends` is None."""
    data = xr.Dataset({"q": ("time", np.asarray(values), {"cell_methods": methods, **attributes})})
    times = {"units": "hours since 2000-01-01"}
    if ends is not None:
        data["edges"] = ("time", "two"), np.column_stack([(each - MONTHS[0]) / HOUR for each in (starts, ends)])
        times["bounds"] = "edges"
    return study.netcdf(data.assign_coords(time=("time", np.asarray((starts - MONTHS[0]) / HOUR), times)))


def assert_equals_observed(study, run, **keys):
    assert_allclose(study.run(run, **keys).values, study.observed.values)


@pytest.mark.parametrize("names", ["Start Date|End Date", "dateOn|dateOff", "from|to", "date|end_date"])
@pytest.mark.parametrize("days", [6, 7])
def test_two_columns_bound_each_value_whether_the_last_day_counts_or_not(study, names, days):
    first, last = names.split("|")
    study.observe(table(**{first: SUNDAYS, last: SUNDAYS + days * DAY}, q=over(DAYS, SUNDAYS, SUNDAYS + 7 * DAY)))
    assert_equals_observed(study, DAYS.to_csv())


def test_the_end_of_the_whole_record_bounds_no_value(study):
    study.observe(table(date=SUNDAYS, end_date=SUNDAYS[-1], q=DAYS[SUNDAYS].values))
    assert_equals_observed(study, DAYS.to_csv())


def test_bounds_of_other_names_are_asked_for_and_reversed_ones_are_refused(study):
    weeks = table(t0=SUNDAYS, t1=SUNDAYS + 6 * DAY, q=over(DAYS, SUNDAYS, SUNDAYS + 7 * DAY, "sum"))
    with pytest.raises(StudyError, match="or `bounds` to two"):
        study.observe(weeks)
    with pytest.raises(StudyError, match="`t0` is not after its start in `t1`"):
        study.observe(weeks, bounds=["t1", "t0"])
    study.observe(weeks, bounds=["t0", "t1"], statistic="sum")
    assert_equals_observed(study, DAYS.to_csv())


def test_times_of_day_may_have_columns_of_their_own(study):
    ends, clocks = SUNDAYS + 7 * DAY, {"start_time": "22:00", "end_time": "06:00"}
    study.observe(table(start=SUNDAYS, end=ends, **clocks, q=over(HOURS, SUNDAYS + 22 * HOUR, ends + 6 * HOUR)))
    assert_equals_observed(study, HOURS.to_csv())
    study.observe(table(date=SUNDAYS, **clocks, q=over(HOURS, SUNDAYS + 22 * HOUR, SUNDAYS + 30 * HOUR)))
    assert_equals_observed(study, HOURS.to_csv())


@pytest.mark.parametrize("less", [0 * DAY, DAY])
def test_a_sampler_may_cover_a_leap_day(study, less):
    edges = pd.to_datetime(["2000-02-20", "2000-02-28", "2000-03-01", "2000-03-05", "2000-03-12"])
    study.observe(table(start=edges[:-1], end=edges[1:] - less, q=over(DAYS, edges[:-1], edges[1:])))
    assert_equals_observed(study, DAYS.to_csv())


def test_first_and_last_years(study):
    years, months = np.arange(2000, 2008, 2), series("2000-01-01", 96, "MS")
    study.observe(table(start_year=years, end_year=years + 1, q=months.resample("2YS").max().values), statistic="max")
    assert_equals_observed(study, months.to_csv())


@pytest.mark.parametrize("frequency", ["W-SAT", "Q-NOV", "Y-SEP"])
def test_pandas_periods_and_intervals_are_bounds(frequency):
    means = DAYS.groupby(DAYS.index.to_period(frequency)).mean()[1:-1]
    means = means.drop(means.index[3::2])
    spans = pd.IntervalIndex.from_arrays(means.index.start_time, (means.index + 1).start_time)
    for observed in (means, means.set_axis(spans)):
        assert_allclose(simverdict.score(observed, {"days": DAYS, "same": means}).rmse, 0, atol=1e-12)


def test_each_site_has_its_own_intervals(study):
    edges = {"a": SUNDAYS, "b": SUNDAYS[::3] + DAY}
    rows = [
        pd.DataFrame({"site": site, "start": at[:-1], "end": at[1:], "q": over(DAYS, at[:-1], at[1:])})
        for site, at in edges.items()
    ]
    study.observe(samplers := pd.concat(rows).to_csv(index=False), key=["site", "start"])
    assert_equals_observed(study, samplers)
    assert_equals_observed(study, pd.concat(dict.fromkeys(edges, DAYS), names=["site"]).to_csv())


@pytest.mark.parametrize(
    ("settings", "rule", "months"),
    [
        ({"aggregate": "season"}, "QS-DEC", range(1, 13)),
        ({"aggregate": "water_year"}, "YS-OCT", range(1, 13)),
        ({"aggregate": {"water_year": 7}}, "YS-JUL", range(1, 13)),
        ({"aggregate": "year", "months": [11, 12, 1, 2, 3]}, "YS-NOV", [11, 12, 1, 2, 3]),
    ],
)
def test_seasons_and_water_years_are_whole(study, settings, rule, months):
    observed = study.observe(DAYS.to_csv(), **settings)
    assert_allclose(observed.values, DAYS[DAYS.index.month.isin(months)].resample(rule).mean()[1:-1])
    assert_equals_observed(study, DAYS.resample("MS").mean().to_csv())


def test_a_column_of_water_years_is_not_of_calendar_years(study):
    years = table(water_year=[2001, 2002, 2003], q=DAYS.resample("YS-OCT").mean().values[1:-1])
    with pytest.raises(StudyError, match="`aggregate: water_year`"):
        study.observe(years, key="water_year", aggregate="year")
    study.observe(years, key="water_year", aggregate="water_year")
    assert_equals_observed(study, DAYS.to_csv())


def test_water_years_are_not_paired_with_plain_years_unless_that_is_asked_for(study):
    water, plain = (table(**{name: [2001, 2002, 2003]}, q=[1, 3, 2]) for name in ("water_year", "year"))
    study.observe(water, key="water_year")
    assert_equals_observed(study, water, key="water_year")
    assert "may count calendar years" in study.fault(plain)
    study.observe(water, key="water_year", step="year")
    assert_equals_observed(study, plain)


def test_a_day_is_shared_between_two_weeks_only_if_that_is_asked_for(study):
    starts = SUNDAYS + 6 * HOUR
    weeks = cf(study, range(12), starts, starts + 7 * DAY, "time: mean")
    study.observe(weeks)
    assert "`interpolate: nearest`" in study.fault(DAYS.to_csv())
    study.observe(weeks, interpolate="nearest")
    by_hour = DAYS.resample("h").ffill()
    assert_allclose(study.run(DAYS.to_csv()).values, over(by_hour, starts, starts + 7 * DAY))


def test_days_from_nine_give_months_only_if_that_is_asked_for(study):
    months = cf(study, over(DAYS, MONTHS[:-1], MONTHS[1:]), MONTHS[:-1], MONTHS[1:], "time: mean")
    days = cf(study, DAYS, DAYS.index + 9 * HOUR, DAYS.index + 33 * HOUR, "time: mean")
    study.observe(months)
    assert "straddle" in study.fault(days)
    study.observe(months, aggregate="month")
    assert_equals_observed(study, days)


def test_weeks_from_sunday_do_not_give_weeks_from_monday(study):
    study.observe(DAYS[:90].to_csv(), aggregate="week")
    assert "not when a week" in study.fault(cf(study, range(12), SUNDAYS, SUNDAYS + 7 * DAY, "time: mean"))


def test_maxima_are_taken_of_daily_means_only_if_that_is_asked_for(study):
    maxima = cf(study, over(DAYS, MONTHS[:-1], MONTHS[1:], "max"), MONTHS[:-1], MONTHS[1:], "time: maximum")
    means = cf(study, DAYS, DAYS.index, DAYS.index + DAY, "time: mean")
    for settings in ({}, {"aggregate": "month"}):
        study.observe(maxima, **settings)
        assert "Set `statistic: max`" in study.fault(means)
        study.observe(maxima, statistic="max", **settings)
        assert_equals_observed(study, means)


def test_snapshots_are_not_compared_with_a_run_s_means(study):
    firsts = cf(study, DAYS[MONTHS], MONTHS, None, "time: point")
    study.observe(firsts, aggregate="month")
    assert "`step: day`" in study.fault(DAYS.to_csv())
    study.observe(firsts, step="day")
    assert_equals_observed(study, DAYS.to_csv())


def test_energy_meets_power(study):
    daily = HOURS.resample("D").mean()
    by_day, by_hour = (daily.index, daily.index + DAY), (HOURS.index, HOURS.index + HOUR)
    study.observe(cf(study, daily * 0.0864, *by_day, "time: sum", units="MJ m-2"))
    assert_equals_observed(study, cf(study, HOURS, *by_hour, "time: mean", units="W m-2"))
    study.observe(cf(study, daily, *by_day, "time: mean", units="W/m2"))
    assert_equals_observed(study, cf(study, HOURS * 3600, *by_hour, "time: sum", units="J m-2"))


@pytest.mark.parametrize("form", ["valid", "two columns", "netcdf"])
def test_times_that_are_not_understood_never_mean_distributions(study, form):
    hours = HOURS[:60]
    observed = {
        "valid": table(valid=hours.index.strftime("%HZ%d%b%Y"), q=hours.values),
        "two columns": table(jour=hours.index.day, hhmm=hours.index.hour * 100, q=hours.values),
        "netcdf": study.netcdf(xr.Dataset({"q": ("obs", hours.values), "tstamp": ("obs", np.arange(60))})),
    }[form]
    study.observe(observed, variable="q")
    with pytest.raises(StudyError, match="none were recognised"):
        study.runs(hours.to_csv())
