"""Which leads and starts rank, and what the verdict says of them."""

import numpy as np
import pandas as pd
import pytest
from calibrate_forecasts import calibrate
from forecast_data import LEADS, STARTS, at_valid_times, by_lead, forecast, observations
from numpy.testing import assert_allclose
from studies import run_rules, write_study

import simverdict
from simverdict.cache import batching
from simverdict.cache.build import BuildFolder
from simverdict.cache.resources import for_ranking
from simverdict.errors import StudyError

OBSERVED = observations()
LONG, YEAR, WEEK = observations(420, memory=0.8), pd.date_range(STARTS[0], periods=400, name="init"), np.arange(1, 8)


def rank(observed, runs, **settings):
    return simverdict.rank(observed, runs, issued="init", **settings)


def persistence(observed, starts, leads):
    return at_valid_times(observed, starts, leads) * 0 + observed.sel(date=starts.values).rename(date="init")


def test_skill_ends_where_the_error_passes_that_of_climatology():
    run = forecast(LONG, [0.5, 1, 1.5, 2, 4, 4, 1], starts=YEAR, leads=WEEK)
    found = rank(LONG, {"a": run}).attrs
    assert (found["skilful_until"], found["lead_unit"]) == (4, "day")
    assert "beats persistence and climatology up to a lead of 4 days, and again at 7 days" in found["headline"]
    assert "no better than climatology at leads of 5 and 6 days" in found["verdict"]
    assert found["not_close_for"] == [] and "not close" not in found["verdict"]


def test_persistence_is_the_observation_at_the_start():
    runs = {"a": forecast(LONG, 1, starts=YEAR, leads=WEEK), "same": persistence(LONG, YEAR, WEEK)}
    scores = simverdict.score(LONG, runs, issued="init").set_index(["simulation", "lead"])
    errors = {name: by_lead(LONG, run) for name, run in runs.items()}
    assert scores["baseline"]["a"][[1, 2, 7]].tolist() == ["persistence", "persistence", "mean"]
    assert_allclose(scores["skill"]["a"][:2], 1 - (errors["a"] / errors["same"])[:2] ** 2)
    assert not scores["beats_baseline"]["same"].any()
    assert rank(LONG, {"same": runs["same"]}).attrs["skilful_until"] is None


def test_persistence_never_knows_the_value_itself_and_loses_nothing_where_the_record_begins():
    observed = observations(400, memory=0.99)
    starts, leads = observed.indexes["date"][:-1].rename("init"), np.array([0, 1])
    scores = simverdict.score(observed, {"a": forecast(observed, 0.2, starts=starts, leads=leads)}, issued="init")
    assert scores["baseline"].tolist() == ["persistence"] * 2
    steps = np.diff(observed)
    assert_allclose(scores["rmse"] ** 2 / (1 - scores["skill"]), [np.mean(steps[:-1] ** 2), np.mean(steps**2)])


@pytest.mark.parametrize("members", [0, 4])
def test_events_are_tested_against_persistence_too(members):
    same = persistence(LONG, YEAR, WEEK[:2])
    runs = {"good": forecast(LONG, 0.3, members, YEAR, WEEK[:2])}
    runs["same"] = same.expand_dims(member=np.arange(members)) if members else same
    settings = {"threshold": {"above": 11}} | ({"member": "member"} if members else {})
    scores = simverdict.score(LONG, runs, issued="init", **settings)
    assert scores.attrs["skilful_until"] == 2
    first = scores[scores["lead"] == 1].set_index("simulation")
    assert set(first["baseline"]) == {"persistence"}
    assert first["beats_baseline"].to_dict() == {"good": True, "same": False}
    assert_allclose(first["skill"]["same"], 0, atol=1e-12)


def test_the_verdict_says_when_the_order_changes_with_the_lead():
    runs = {
        "early": forecast(LONG, [0.3, 0.3, 2, 2, 2, 2, 2], starts=YEAR, leads=WEEK),
        "steady": forecast(LONG, 0.8, starts=YEAR, leads=WEEK, seed=2),
    }
    found = rank(LONG, runs).attrs
    assert found["best"] == "steady" and [each["best"] for each in found["leads"]] == ["early"] * 2 + ["steady"] * 5
    assert found["headline"].endswith("But early is clearly closer at leads of 1 and 2 days.")
    chosen = rank(LONG, runs, leads=[0, 2]).attrs
    assert (chosen["best"], len(chosen["leads"])) == ("early", 2) and "first at every lead" in chosen["verdict"]


def test_a_run_that_stops_short_costs_leads_unless_the_study_names_them():
    runs = {name: forecast(OBSERVED, 2, seed=seed) for seed, name in enumerate("ab")}
    runs["short"] = forecast(OBSERVED, 0.1, leads=LEADS[:1])
    ranking = rank(OBSERVED, runs)
    assert ranking.attrs["best"] == "short" and "at 2 and 4 days, which short lacks" in ranking.attrs["verdict"]
    assert rank(OBSERVED, runs, leads=[1, 4]).set_index("simulation")["status"]["short"] == "incomplete"
    assert rank(OBSERVED, runs, leads=[2, 4]).set_index("simulation")["status"]["short"] == "failed"
    with pytest.raises(StudyError, match="holds none of the runs' leads: 1 to 4 days"):
        rank(OBSERVED, runs, leads=[5, 9])
    with pytest.raises(StudyError, match="no lead in common"):
        rank(OBSERVED, {"a": runs["short"], "b": forecast(OBSERVED, leads=LEADS[1:])})
    with pytest.raises(StudyError, match="`leads` can have no effect"):
        simverdict.rank(OBSERVED, {"a": OBSERVED + 1}, leads=[1, 2])


def test_a_run_gains_nothing_by_failing_at_a_lead():
    runs = {name: forecast(OBSERVED, 2, seed=seed) for seed, name in enumerate("ab")}
    runs["blown"] = forecast(OBSERVED, [0.1, 0.1, np.nan])
    ranking = rank(OBSERVED, runs)
    assert len(ranking.attrs["leads"]) == 3 and ranking.set_index("simulation")["status"]["blown"] == "incomplete"


def test_the_workflow_scores_runs_on_the_starts_that_they_share_and_keeps_them(tmp_path):
    (tmp_path / "runs").mkdir()
    OBSERVED.to_dataframe().to_csv(tmp_path / "observed.csv")
    (OBSERVED + 1).to_dataframe().to_csv(tmp_path / "analysis.csv")
    runs = {name: forecast(OBSERVED, seed=seed) for seed, name in enumerate("abc")}
    runs["c"] = runs["c"].drop_sel(init=STARTS[5:8])
    for name, run in runs.items():
        run.to_netcdf(tmp_path / "runs" / f"{name}.nc")
    settings, source = "min_coverage: 0.8\nreferences: analysis.csv", "{path: runs/*.nc, issued: init}"
    scores = run_rules(write_study(tmp_path, settings, simulations=source)).table("scores").set_index("simulation")
    for name, run in runs.items():
        assert_allclose(scores["rmse"][name], by_lead(OBSERVED, run.sel(init=runs["c"]["init"])))
    assert_allclose(scores.loc["analysis", ["lead", "n", "rmse"]].astype(float), [[at, 27, 1] for at in LEADS])
    assert run_rules(write_study(tmp_path, f"{settings}\nconfidence: 0.9", simulations=source)).counts == (0, 4)


def test_gathering_asks_for_room_at_every_lead(tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    OBSERVED.to_dataframe().to_csv(tmp_path / "observed.csv")
    for seed in range(2):
        forecast(OBSERVED, seed=seed).to_netcdf(tmp_path / "runs" / f"{seed}.nc")
    monkeypatch.setattr(batching, "BYTES_PER_SCORE_ROW", 10**9)
    results = run_rules(write_study(tmp_path, "", simulations="{path: runs/*.nc, issued: init}"))
    build = BuildFolder(next(results.folder.glob(".cache/builds/*")))
    assert for_ranking(build, 1)["mem_mb"] - build.plan["resources"]["mem_mb"] == 2 * (len(LEADS) - 1) * 1000


def test_ties_keep_equal_forecasts_that_overlap():
    kept, _, _, order_changes, _ = calibrate("weekly", 8)
    assert kept >= 0.85 and not order_changes


def test_the_report_plots_score_against_lead():
    observed = observations(sites=["Aa", "Bb"])
    runs = {name: forecast(observed, error, seed=error) for name, error in (("a", 1), ("_b", 2))}
    page = simverdict.report(observed, runs, issued="init")._repr_html_()
    assert "Score against lead" in page and "Lead (days)" in page and "valid times" in page


def test_weekly_starts_meet_daily_observations():
    run = forecast(LONG, starts=YEAR[::7])
    assert_allclose(simverdict.score(LONG, {"a": run}, issued="init")["rmse"], by_lead(LONG, run))


def test_a_run_without_a_lead_is_scored_at_the_forecasts_times():
    scores = simverdict.score(OBSERVED, {"a": forecast(OBSERVED), "plain": OBSERVED + 3}, issued="init")
    assert (set(scores["status"]), set(scores["n"])) == ({"ranked"}, {STARTS.size})
    assert "plain has no lead" in scores.attrs["verdict"]
