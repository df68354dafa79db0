"""Bounds, statistics, senses and zones that the two sides state differently."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import run_rules, write_study

import simverdict
from simverdict import StudyError
from simverdict.errors import InputError
from simverdict.readers.missing import without_codes
from simverdict.readers.source import Source

VALUES = np.random.default_rng(0).gamma(4, 2.5, 4000)


def dataset(series, length=None, **attributes):
    found = xr.Dataset({"v": ("time", series.to_numpy(), attributes)}, {"time": series.index.to_numpy()})
    if length is not None:
        found["bounds"] = ("time", "ends"), np.column_stack([series.index, series.index + length])
        found["time"].attrs["bounds"] = "bounds"
    return found


def series(step, start="2001-01-01"):
    return pd.Series(VALUES, pd.date_range(start, periods=VALUES.size, freq=step))


def rmse(observed, run, **settings):
    return simverdict.rank(observed, {"a": run}, **settings).rmse[0]


@pytest.mark.parametrize("hour", [0, 9, 18])
@pytest.mark.parametrize(("how", "method"), [("sum", "sum"), ("max", "maximum"), ("min", "minimum"), ("mean", "mean")])
def test_runs_are_taken_over_the_observed_days_by_the_observed_statistic(hour, how, method):
    hourly = series("h")
    daily = hourly.resample("24h", offset=f"{hour}h").agg(how)[1:-1]
    observed = dataset(daily, pd.Timedelta(days=1), cell_methods=f"time: {method}")
    assert rmse(observed, hourly, aggregate="day") == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("month", ["APR", "JUL", "OCT"])
def test_water_years(month):
    daily, year = series("D"), pd.DateOffset(years=1)
    observed = dataset(daily.resample(f"YS-{month}").mean()[1:-1], year)
    assert rmse(observed, daily, aggregate="year") == pytest.approx(0, abs=1e-12)
    by_calendar = dataset(daily.resample("YS").mean(), year)
    with pytest.raises(StudyError, match="its years begin by the calendar, and the observed ones as on 2001-"):
        rmse(observed, by_calendar)
    assert rmse(observed, by_calendar, align="position") > 0


def test_minima_are_not_ranked_against_maxima():
    observed, run = (dataset(series("D"), cell_methods=f"time: {each}") for each in ("maximum", "minimum"))
    with pytest.raises(StudyError, match="daily minima, and the observations are daily maxima"):
        rmse(observed, run)
    assert rmse(observed, run, align="position") == 0


@pytest.mark.parametrize(
    ("name", "words", "other_way"),
    [
        ("surface_{}_sensible_heat_flux", ("upward", "downward"), np.negative),
        ("wind_{}_direction", ("from", "to"), lambda angles: angles + 180),
    ],
)
def test_opposite_senses_are_reversed(name, words, other_way):
    observed = dataset(series("D"), standard_name=name.format(words[0]))
    run = dataset(other_way(series("D")), standard_name=name.format(words[1]))
    assert rmse(observed, run) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("header", ["time (UTC-05:00)", "Date Time, GMT-0500", "time_EST", "time [utc-5]"])
def test_a_zone_in_the_header(tmp_path, header):
    hourly = series("h")[:100].rename("t")
    hourly.shift(freq="-5h").rename_axis(header).to_csv(tmp_path / "observed.csv")
    hourly.rename_axis("time (UTC)").to_csv(tmp_path / "run.csv")
    ranking = run_rules(write_study(tmp_path, simulations="run.csv")).ranking
    assert (ranking.rmse["run"], ranking.n["run"]) == (0, 100)


@pytest.mark.parametrize(
    ("others", "code", "times", "doubted"),
    [
        (VALUES, -9.99, 1, True),
        (VALUES, -1, 2, True),
        (VALUES - 12, -9.99, 30, False),  # not the lowest
        (VALUES - 6, -9.99, 30, True),
        (VALUES - 6, -9, 1, False),
        (VALUES.round() - VALUES.round().min(), -1, 5, False),  # whole degrees
        (np.tanh(VALUES / 9 - 1), -1, 30, False),  # an index at its limit
    ],
)
def test_small_codes_for_gaps(others, code, times, doubted):
    values = np.append(others, [code] * times)
    if doubted:
        with pytest.raises(InputError, match=f"missing: {code}"):
            without_codes(values.copy(), Source(path="-"), "value")
    kept = without_codes(values.copy(), Source(path="-", missing=["none"] if doubted else None), "value")[0]
    assert np.array_equal(kept, values)


def test_a_code_that_was_scaled():
    assert np.isnan(without_codes(np.append(VALUES, -9999 * 0.01), Source(path="-"), "value")[0][-1])
