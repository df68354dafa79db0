"""What the data suggest of a missing key is said, and only then."""

import numpy as np
import pytest
from prepare.test_time import series

from simverdict.errors import StudyError
from simverdict.prepare.suspicions import suspect

DAYS = series("2001-01-01", 364, "D").abs()


def said(study, *runs, **keys):
    lined_up = [study.run(run.to_csv(), **keys) for run in runs]
    means = np.array([np.nanmean(run.values) for run in lined_up])
    rivals = {f"run{i}": run for i, run in enumerate(lined_up[1:], 1)}
    return " ".join(suspect(study.observed, study.preparation, lined_up[0], means, rivals))


def test_a_far_better_fit_one_step_away(study):
    study.observe(DAYS.to_csv())
    noisy = DAYS + series("2001-01-01", 364, "D", 1) / 10
    assert "closest run fits far better when it is moved one day earlier" in said(study, noisy.shift(1, "D"))
    assert "If the observations are stamped" in said(study, noisy.shift(-1, "D"))
    assert "run1 fits far better" in said(study, noisy, noisy.shift(1, "D"))
    assert "run1 fits far better" in said(study, DAYS + 1, noisy.shift(1, "D"))
    assert not said(study, noisy.shift(1, "D"), noisy, stamp="end")


@pytest.mark.parametrize("seed", range(5))
def test_ordinary_runs_raise_no_suspicion(study, seed):
    smooth = series("2001-01-01", 364, "D", seed).cumsum()
    runs = [smooth * factor + series("2001-01-01", 364, "D", 9 + i) for i, factor in enumerate((1, 0.5, 20))]
    for settings in ({}, {"aggregate": "month"}):
        study.observe(smooth.to_csv(), units="m", **settings)
        assert not said(study, *runs)


def test_totals_against_means(study):
    totals = DAYS.resample("MS").sum().to_csv()
    study.observe(totals, aggregate="month")
    with pytest.raises(StudyError, match="`statistic: sum`"):
        said(study, 2 * DAYS, DAYS)
    assert not said(study, 30 * DAYS)
    for statistic in ("sum", "mean"):
        study.observe(totals, aggregate="month", statistic=statistic)
        assert not said(study, DAYS)


def test_weekly_values_against_daily_runs(study):
    study.observe(DAYS.resample("W").mean().to_csv())
    assert "`aggregate: week`" in said(study, DAYS)
    study.observe(DAYS.resample("W").sum().to_csv())
    with pytest.raises(StudyError, match="times too small"):
        said(study, DAYS)
    study.observe(DAYS[::7].to_csv(), step="day")
    assert not said(study, DAYS)


def test_units_on_one_side_only(study):
    study.observe((35.3 * DAYS).to_csv())
    with pytest.raises(StudyError, match="Give `observed` the key `units`"):
        said(study, 2 * DAYS, DAYS, units="m3/s")
    assert not said(study, 35 * DAYS, DAYS, DAYS, units="m3/s")
    study.observe((DAYS - 1).to_csv(), units="degC")
    with pytest.raises(StudyError, match="Give `simulations` the key `units`"):
        said(study, DAYS + 272)
    study.observe(DAYS.to_csv(), units="m")
    assert "3.3 times too large" in said(study, DAYS / 0.3048)


def test_anomalies_that_were_converted_as_temperatures(study):
    study.observe(DAYS.to_csv(), units="degC")
    with pytest.raises(StudyError, match="differences of temperature"):
        said(study, DAYS, units="K")
    assert not said(study, DAYS + 273, units="K")


@pytest.mark.parametrize("start", [0, 7, 334])
def test_a_long_stretch_of_zeros_is_named(study, start):
    unfinished = DAYS.copy()
    unfinished.iloc[start : start + 30] = 0
    study.observe(DAYS.to_csv())
    assert "30 exact zeros in a row" in study.run(unfinished.to_csv()).notes[-1]
    assert "run1 has 30 exact zeros" in said(study, DAYS, unfinished)
    study.observe(DAYS.mask(DAYS.index.day < 6, 0).to_csv())  # a stream that runs dry
    assert not said(study, unfinished)
