import numpy as np
import pandas as pd
import pytest
from studies import TRUTH, noisy

import simverdict
from simverdict import StudyError

RUNS = {f"run_{error}": noisy(error) for error in (1, 2, 3)}


def verdict(observed, runs, **settings):
    return simverdict.rank(observed, runs, **settings).attrs["verdict"]


def test_a_clear_winner():
    text = verdict(TRUTH, RUNS)
    assert text.startswith("run_1 is the closest of 3 runs to the observations (RMSE ")
    for phrase in (
        "paired on 200 points",
        "No other run is tied",
        "better than the observed mean",
        "No run is clearly",
    ):
        assert phrase in text
    assert "compare:" not in text


def test_ties_are_named():
    runs = {"a": noisy(1), "b": 2 * TRUTH - noisy(1) + 0.01, "c": noisy(4)}
    assert "cannot be told apart" in verdict(TRUTH, runs)


def test_too_few_points_are_said_to_be():
    summary = simverdict.rank(TRUTH[:4], {"a": noisy(1)[:4], "b": noisy(1.2)[:4]}).attrs
    assert "too few" in summary["verdict"]
    assert len(summary["tied"]) == 2


def test_a_stochastic_model_gets_advice_to_compare_distributions():
    random = np.random.default_rng(0)
    observed = random.normal(size=500)
    runs = {"flat": random.normal(0.2, 0.05, 500), "true": random.normal(size=500)}
    summary = simverdict.rank(observed, runs, compare="paired").attrs
    assert (summary["best"], summary["beats_baseline"]) == ("flat", False)
    for phrase in ("It is not close", "The closest distribution is true's", "`compare: distribution`"):
        assert phrase in summary["verdict"]
    assert "compare:" not in verdict(observed, runs)


def test_runs_that_are_all_far_off_point_to_the_units():
    said = simverdict.rank(TRUTH, {name: run + 273.15 for name, run in RUNS.items()}).attrs["statements"]
    assert said["cautions"] == ["Every run is at least 273 too high on average."]
    assert ["same `units`" in each for each in said["advice"]] == [True]
    assert "on average" not in verdict(TRUTH, {"low": TRUTH - 50, "high": TRUTH + 60})


def test_keyless_runs_that_track_the_rows_get_advice_to_pair():
    assert "`compare: paired`" in verdict(TRUTH.to_numpy(), {name: run.to_numpy() for name, run in RUNS.items()})


def test_another_leader_on_the_transformed_scale_is_named():
    observed = pd.Series(np.random.default_rng(0).lognormal(0, 1.5, 200), TRUTH.index)
    runs = {"misses_floods": observed.clip(upper=10), "misses_droughts": observed + 0.5}
    text = verdict(observed, runs)
    assert text.startswith("misses_droughts")
    # Its MAE is less too, but only as this record lacks floods: that of the whole lognormal is 0.87 against 0.5.
    assert "misses_floods is clearly better on the log scale" in text
    # It leads in the data's units by a few floods, which is no more than a tie.
    assert "misses_droughts is clearly" not in verdict(observed, runs, transform="log")
    runs["misses_floods"] = observed.clip(upper=2)
    runs["misses_droughts"] = observed + 0.8
    assert "misses_droughts is clearly better under RMSE in the data's own" in verdict(observed, runs, transform="log")


UNTESTED = {"matters": None, "influence": None, "untested": "too few runs", "extend": None}


def test_parameters_are_joined_with_their_tied_range_and_edge():
    runs = RUNS | {"twin": noisy(1)}
    sweep = pd.DataFrame({"run": ["run_1.csv", "run_2", "run_3", "twin", "gone"], "k": [1, 2, 3, 2.5, 0]})
    table = simverdict.rank(TRUTH, runs, parameters=sweep.assign(n=[2, 1, 3, 2, 9], scheme=list("abcde")))
    assert table.set_index("simulation").loc["twin", ["k", "parameter_n", "n", "scheme"]].tolist() == [2.5, 2, 200, "d"]
    assert table.attrs["parameters"] == {
        "k": {"best": 1, "tied": (1, 2.5), "swept": (1, 3), "edge": "lower"} | UNTESTED,
        "parameter_n": {"best": 2, "tied": (2, 2), "swept": (1, 3), "edge": None} | UNTESTED,
    }
    assert "k = 1 (the lowest tried)" in table.attrs["verdict"]
    assert "has no values for twin." in verdict(TRUTH, runs, parameters=sweep[:3])


def test_runs_set_aside_still_belong_to_the_sweep():
    sweep = pd.DataFrame({"k": [2, 1, 1.5, 3]}, [*RUNS, "short"])
    summary = simverdict.rank(TRUTH, RUNS | {"short": noisy(1)[:50]}, parameters=sweep).attrs
    assert summary["parameters"]["k"] == {"best": 2, "tied": (2, 2), "swept": (1, 3), "edge": None} | UNTESTED


def test_numbered_runs_never_get_one_anothers_parameters():
    runs = {number: noisy(number) for number in (1, 2, 3)}
    sweep = pd.DataFrame({"layers": [3, 1, 2], "k": [0.1, 0.2, 0.3]}, [1, 2, 3])
    with pytest.raises(StudyError, match="Both the index"):
        simverdict.rank(TRUTH, runs, parameters=sweep)
    for table in (sweep.rename_axis("run"), sweep.rename_axis("run").reset_index(), sweep[["k"]]):
        assert simverdict.rank(TRUTH, runs, parameters=table)["k"].tolist() == [0.1, 0.2, 0.3]


def test_a_reference_that_only_predicts_better_is_not_called_closer():
    text = verdict(TRUTH, RUNS, references={"scaled": 5 * noisy(0.1)}, rank_by="regression_aic")
    assert "No run predicts better, once rescaled, than the reference scaled." in text


@pytest.mark.parametrize(("names", "message"), [([1, 2], "such as run_1"), (["run_1", "run_1"], "rows for run_1")])
def test_a_parameter_table_that_does_not_fit_is_refused(names, message):
    with pytest.raises(StudyError, match=message):
        simverdict.rank(TRUTH, RUNS, parameters=pd.DataFrame({"run": names, "k": [1, 2]}))
