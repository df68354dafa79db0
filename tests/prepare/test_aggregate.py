"""`aggregate`, `statistic` and `months`, against pandas and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from prepare.test_time import model, series

import simverdict
from simverdict.errors import StudyError

RULES = {"day": "D", "week": "W-SUN", "month": "MS", "year": "YS"}


@pytest.mark.parametrize("statistic", ["mean", "sum", "min", "max"])
@pytest.mark.parametrize(("step", "freq", "size"), [("day", "3h", 40), ("week", "D", 70), ("month", "D", 121)])
def test_statistics_equal_those_of_pandas(study, statistic, step, freq, size):
    values = series("1996-01-01", size, freq)  # a Monday
    expected = values.resample(RULES[step]).agg(statistic)
    assert_allclose(study.observe(values.to_csv(), aggregate=step, statistic=statistic).values, expected)
    assert_allclose(study.run(values.drop(values.index[2]).to_csv()).values, [np.nan, *expected[1:]])


def test_months_count_by_their_length(study):
    days = series("2000-01-01", 1096, "D")
    observed = study.observe(days.to_csv(), aggregate="year")
    assert_allclose(observed.values, days.resample("YS").mean())
    assert_allclose(study.run(days.resample("MS").mean().to_csv()).values, observed.values)


@pytest.mark.parametrize("seed", range(3))
def test_uneven_steps_are_weighted_by_time(study, seed):
    rng = np.random.default_rng(seed)
    storms = rng.uniform(0, 6, (6, 1)) + rng.uniform(0, 0.1, (6, 300))
    days = np.unique(np.round(np.concatenate([np.arange(0, 6.01, 1 / 24), storms[storms < 6]]) * 86400)) / 86400
    index = pd.Index(pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D").round("s"), name="date")
    study.observe(series("2020-01-01", 6, "D").to_csv(), aggregate="day")
    run = study.run(pd.Series(np.sin(days), index, name="q").to_csv())
    assert_allclose(run.values, -np.diff(np.cos(np.arange(7))), atol=2e-3)


def test_weekly_values_are_by_week_already(study):
    days = series("2020-03-02", 70, "D")
    totals = days.resample("W-SUN").sum()
    for weekly in (totals, totals.shift(-6, "D")):
        observed = study.observe(weekly.to_csv(), aggregate="week", statistic="sum")
        assert observed.describe_point(0) == "2020-03-02"
        assert_allclose(study.run(days.to_csv()).values, totals)
    with pytest.raises(StudyError, match="dated on Saturdays"):
        study.observe(totals.shift(-1, "D").to_csv(), aggregate="week")
    with pytest.raises(StudyError, match="a value every 7 days, so its sum by month is unknown"):
        study.observe(totals.to_csv(), aggregate="month", statistic="sum")


def test_a_total_that_straddles_two_months_is_shared_between_them(study):
    weeks = pd.Series(7.0, pd.date_range("2000-12-25", periods=16, freq="7D", name="date"), name="q")
    study.observe(series("2001-01-01", 3, "MS").to_csv(), aggregate="month", statistic="sum")
    assert_allclose(study.run(weeks.to_csv(), stamp="start").values, [31, 28, 31])


def test_weeks_in_a_model_calendar(study):
    study.observe(series("2001-01-01", 21, "D").to_csv(), aggregate="week")
    assert study.run(model(study, range(21), "noleap", start="2001-01-01")).values.tolist() == [3, 10, 17]


def test_months_are_chosen_before_years_and_baselines(study):
    days = series("2000-01-01", 1461, "D")
    winter = days[days.index.month.isin([12, 1, 2])]
    observed = study.observe(days.to_csv(), months=[12, 1, 2])
    assert_array_equal(observed.values, winter)
    assert_array_equal(observed.in_period(("2001", "2001-01")), winter.index.strftime("%Y-%m") == "2001-01")
    assert not observed.in_period(("1990", "1991")).any()
    observed = study.observe(days.to_csv(), months=[12, 1, 2], aggregate="year")
    assert_allclose(observed.values, winter.resample("YS-DEC").mean()[1:-1])
    for run in (winter, days.resample("MS").mean()):
        assert_allclose(study.run(run.to_csv()).values, observed.values)
    for values in (days, days.resample("MS").mean()):
        kept = values[values.index.month.isin([12, 1, 2])]
        observed = study.observe(values.to_csv(), months=[12, 1, 2], anomaly=[2000, 2000])
        assert_allclose(
            observed.values,
            kept - kept["2000"].groupby(kept["2000"].index.month).mean()[kept.index.month].values,
            atol=1e-12,
        )
    study.observe(days.to_csv(), months=[12, 1, 2], compare="distribution")
    assert_array_equal(study.run(days.to_csv()).values, winter)
    with pytest.raises(StudyError, match="annual, so `months` cannot choose"):
        study.observe(days.resample("YS").mean().to_csv(), months=7)


def test_each_site_has_its_own_step_and_a_run_keeps_the_sites_that_it_has(study):
    sites = {
        "a": series("2000-01-01", 240, "h"),
        "b": series("2000-01-03", 20, "6h", 1),
        "c": series("2000-01-01", 72, "h", 2),
    }
    table = pd.concat(sites, names=["station"])
    observed = study.observe(table.to_csv(), key=["station", "date"], aggregate="day", anomaly=["2000-01-03"] * 2)
    daily = {name: values.resample("D").mean() for name, values in sites.items()}
    expected = pd.concat({name: means - means["2000-01-03"] for name, means in daily.items()})
    assert_allclose(observed.values, expected)
    for some in (["a", "c"], ["b"]):
        run = study.run(table.loc[some].rename_axis(["site", "date"]).to_csv(), key=["site", "date"])
        assert_allclose(run.values, expected.where(expected.index.isin(some, level=0)), atol=1e-12)


@pytest.mark.parametrize("share", [0.05, 0.1])
def test_only_the_complete_months_of_a_gauge_count(share):
    days = pd.date_range("1981-01-01", "2020-12-31")
    random = np.random.default_rng(8)
    truth, kept = pd.Series(random.normal(size=days.size), days), pd.Series(random.random(days.size) > share, days)
    kept["2000-03-01":"2000-04-30"] = True
    kept[pd.to_datetime(["2000-03-26", "2000-03-28", "2000-03-30", "2000-04-01"])] = False
    best = simverdict.rank(truth[kept], {"perfect": truth, "b": truth + 1}, aggregate="month").iloc[0]
    assert (best.n, best.rmse) == pytest.approx((kept.resample("MS").min().sum(), 0))
