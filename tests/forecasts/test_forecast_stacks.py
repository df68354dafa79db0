"""Leads and stations that are scored in one stack get what each would get by itself."""

import numpy as np
import pandas as pd
import pytest
from forecast_data import by_lead, forecast, observations
from numpy.testing import assert_allclose
from studies import run_rules, write_study

import simverdict
from simverdict.cache import evaluation, leaders
from simverdict.ranking.scorecard import combine

STARTS, LEADS = pd.date_range("2020-02-10", periods=150, name="init"), np.array([1, 2, 9])
OBSERVED = observations(170, sites="abcd")
SOURCE = "{path: runs/*.nc, issued: init, member: member}"


def runs_of(observed, count=3):
    made = (forecast(observed, 1 + at / 5, 5, STARTS, LEADS, seed=at).astype(np.float32) for at in range(count))
    return {f"run{at}": run for at, run in enumerate(made)}


def with_gaps(observed):
    """Three days are missing at each site, so that the series have one length but differ in their neighbours."""
    values = observed.values.copy()
    for site, days in enumerate([(20, 21, 22), (30, 50, 70), (40, 41, 90), (60, 80, 81)]):
        values[site, days] = np.nan
    return observed.copy(data=values)


def results_of(folder, observed, runs, settings=""):
    (folder / "runs").mkdir(parents=True)
    observed.to_netcdf(folder / "observed.nc")
    for name, run in runs.items():
        run.to_netcdf(folder / "runs" / f"{name}.nc")
    run_rules(write_study(folder, settings, "observed.nc", SOURCE))
    return folder / "results"


@pytest.mark.parametrize("settings", ["", "transform: sqrt", "combine: pooled", "references: observed.nc"])
@pytest.mark.parametrize("change", [np.positive, with_gaps])
def test_a_stack_of_leads_and_stations_gives_the_digits_of_each_alone(tmp_path, monkeypatch, change, settings):
    observed, runs = change(OBSERVED + 10), runs_of(OBSERVED + 10)
    stacked = results_of(tmp_path / "stacked", observed, runs, settings)
    monkeypatch.setattr(evaluation, "VALUES_HELD", 1)
    monkeypatch.setattr("simverdict.measures.comparisons.VALUES_IN_A_STACK", 1)
    alone = results_of(tmp_path / "alone", observed, runs, settings)
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(at / "scores.parquet") for at in (stacked, alone)), check_exact=True
    )
    for name in ("diagnostics.csv", "coefficients.csv", "ranking.csv"):
        assert (stacked / name).read_text() == (alone / name).read_text()


def test_skewed_and_symmetric_stations_are_ranked_together():
    observed = OBSERVED.copy()
    observed[:2] = np.exp(observed[:2] / 2.5)
    runs = runs_of(observed)
    scores = simverdict.score(observed, runs, issued="init", member="member")
    found = scores[scores["simulation"] == "run1"].sort_values(["site", "lead"])
    assert_allclose(found["crps"], by_lead(observed, runs["run1"].astype(float)))


def placed_in(monkeypatch, observed):
    """The middles of the blocks at each lead, as the combined ties take them."""
    found, joined = [], combine.JoinedBlocks
    monkeypatch.setattr(combine, "JoinedBlocks", lambda sites, weights: found.append(sites) or joined(sites, weights))
    simverdict.rank(observed, runs_of(observed), issued="init", member="member")
    return [dates.centres for (dates,) in found[0]]


def test_the_blocks_of_each_lead_lie_at_its_own_valid_times(monkeypatch):
    first, second, last = placed_in(monkeypatch, observations(170))
    assert first.size == 64
    assert_allclose(last - first, 8 * (second - first), rtol=0.05)
    assert (second > first).all()


def test_skewed_observations_keep_short_blocks(monkeypatch):
    assert {each.size for each in placed_in(monkeypatch, np.exp(observations(170) / 2.5))} == {STARTS.size}


def test_a_rival_that_cannot_be_kept_is_read_once_for_all_its_leads(tmp_path, monkeypatch):
    runs, reads, read = runs_of(OBSERVED, 11), [], leaders.Leaders._read
    expected = pd.read_csv(results_of(tmp_path / "kept", OBSERVED, runs) / "comparisons.csv")
    monkeypatch.setattr(leaders, "MOST_IN_FILES", 0)
    monkeypatch.setattr(leaders, "BYTES_KEPT", 3 * runs["run0"].nbytes)
    monkeypatch.setattr(leaders.Leaders, "_read", lambda self, key, rest: reads.append(key[2]) or read(self, key, rest))
    found = pd.read_csv(results_of(tmp_path / "read", OBSERVED, runs) / "comparisons.csv")
    pd.testing.assert_frame_equal(found, expected)
    assert reads.count("run9") == 1
