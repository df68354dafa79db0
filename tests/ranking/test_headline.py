"""The headline, the test of the baseline and the gap's interval."""

import numpy as np
import pandas as pd
import pytest
from calibrate_verdict import FALSE, TRUE, rate
from scipy import stats
from studies import TRUTH, noisy

import simverdict


def test_the_headline_says_who_leads_who_is_tied_and_whether_it_is_good():
    runs = {"a": noisy(1) + 2, "b": 2 * TRUTH - noisy(1) + 2.01, "c": noisy(5)}
    said = simverdict.rank(TRUTH, runs).attrs
    other = ({"a", "b"} - {said["best"]}).pop()
    assert said["headline"].startswith(f"{said['best']} is the closest of 3 runs")
    assert f" {other} " in said["headline"].replace(".", " ")
    assert "better than the observed mean" in said["headline"]
    assert "too high" in said["headline"]


@pytest.mark.parametrize("seed", range(12))
def test_a_headline_has_at_most_60_words(seed):
    random = np.random.default_rng(seed)
    sites = [f"the gauge below the old mill {number}" for number in range(random.integers(1, 5))]
    observed = pd.DataFrame({site: TRUTH * random.uniform(0.5, 2) for site in sites})
    runs = {
        "a name " * random.integers(1, 8) + str(number): observed * random.uniform(0.8, 1.3)
        + random.normal(0, random.choice([1, 8]), observed.shape)
        for number in range(random.integers(1, 9))
    }
    references = {"the start": observed + random.normal(0, 2, observed.shape)} if seed % 2 else None
    said = simverdict.rank(observed, runs, references=references).attrs
    assert len(said["headline"].split()) <= 60
    assert said["headline"].startswith(said["best"])
    assert not said["headline"].endswith("…")


@pytest.mark.parametrize(("share", "outcome"), [(0.9, "better"), (0.01, "undecided"), (-0.2, "no better")])
def test_the_baseline_has_three_outcomes(share, outcome):
    random = np.random.default_rng(0)
    observed, errors = stats.zscore(random.normal(size=(2, 300)), axis=1)
    table = simverdict.rank(observed, {"run": observed + errors * (1 - share) ** 0.5}, compare="paired")
    assert table.nse[0] == pytest.approx(share)
    assert (table.attrs["baseline_outcome"], table.beats_baseline[0]) == (outcome, outcome == "better")
    assert ("undecided whether it does better" in table.attrs["verdict"]) == (outcome == "undecided")


@pytest.mark.parametrize("trial", list(FALSE.values())[:5:2], ids=["baseline", "ties", "spread"])
def test_false_statements_are_rare(trial):
    assert rate(trial, 30) <= 4 / 30


def test_a_good_run_still_beats_its_baseline():
    assert rate(next(iter(TRUE.values())), 15) >= 12 / 15


@pytest.mark.parametrize("seed", range(10))
def test_the_interval_of_the_gap_explains_the_ties(seed):
    random = np.random.default_rng(seed)
    observed = random.lognormal(0, 0.1 + seed % 2, 100)
    runs = {f"run_{each}": observed + random.normal(0, 1 + each / 8, 100) for each in range(12)}
    table = simverdict.rank(observed, runs, compare="paired").iloc[1:]
    assert (table.gap_lower[table.tied] <= 0).all()
    assert (table.gap_lower[table.untied_by == "gap"] > 0).all()
    assert ((table.gap_lower < table.gap) & (table.gap < table.gap_upper)).all()


def test_tied_runs_with_unequal_numbers_of_members_are_mentioned():
    members = [noisy(1, seed) for seed in range(9)]
    assert "have 3 to 6 members" in simverdict.rank(TRUTH, {"a": members[:3], "b": members[3:]}).attrs["verdict"]
    assert "fewer come first" not in simverdict.rank(TRUTH, {"a": members[:3], "b": members[6:]}).attrs["verdict"]


def test_a_failed_check_puts_ranks_by_likelihood_in_doubt():
    random = np.random.default_rng(0)
    run = random.uniform(0, 3, 400)
    observed = run**3 + random.normal(0, 0.5, 400)

    page = simverdict.report(observed, {"run": run}, compare="paired", rank_by="regression_aic").html
    assert "assumes a straight line, so the ranks are in doubt" in page
    assert "ranks stand" not in page


def test_a_site_that_fails_only_in_another_period_reaches_the_headline():
    observed = pd.DataFrame(dict.fromkeys("abc", TRUTH))
    runs = {str(error): pd.DataFrame({site: noisy(error, ord(site)) for site in "abc"}) for error in (0.2, 6)}
    periods = {"early": ["2001-01-01", "2001-04-10"], "late": ["2001-04-11", "2001-07-19"]}
    assert "In late" not in simverdict.rank(observed, runs, periods=periods).attrs["verdict"]
    runs["0.2"].loc["2001-04-11":, "b"] += 8
    assert (
        "In late it is worst at b (2nd of 2; NSE −"
        in simverdict.rank(observed, runs, periods=periods).attrs["headline"]
    )


def test_a_parameter_that_is_named_like_a_measure_keeps_its_name():
    sets = pd.DataFrame({"ks": np.linspace(0.8, 1.2, 9)}, pd.Index(list("abcdefghi"), name="run"))
    runs = {name: TRUTH * ks for name, ks in sets.ks.items()}
    table = simverdict.rank(noisy(1), runs, parameters=sets, space={"ks": [0.5, 2]})
    assert table.parameter_ks[0] == 1
    assert [row["parameter"] for row in table.attrs["estimates"]] == ["ks"]
    assert "Least squares gives ks = " in table.attrs["verdict"]
    assert "parameter_ks" not in table.attrs["verdict"]
