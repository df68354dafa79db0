"""Parameter values to run next."""

import io
import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from calibrate_suggest import ranking_of, search
from scipy.spatial.distance import pdist
from toy_models import MODELS
from typer.testing import CliRunner

import simverdict
from simverdict import StudyError
from simverdict.cli.commands import app


def grid(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def suggest(sets, scores, *arguments, **options):
    return simverdict.suggest(ranking_of(sets, np.asarray(scores, float)), *arguments, **options)


def publish(folder, table, summary):
    folder.mkdir()
    table.to_parquet(folder / "ranking.parquet")
    (folder / "summary.json").write_text(json.dumps(summary))
    return folder


BOWL = grid(k=np.geomspace(1e-6, 1e-2, 5), d=np.linspace(0.5, 2.5, 5))
DEPTH = np.hypot(np.log10(BOWL.k / 3e-5), 2 * (BOWL.d - 1.7))


def test_suggestions_from_a_ranking_close_in_on_the_truth():
    time = np.linspace(0, 10, 80)
    sets = grid(rate=np.geomspace(0.01, 10, 6), height=np.linspace(1.5, 5.5, 4)).rename(index="run_{}".format)
    runs = {name: height * np.exp(-rate * time) for name, (rate, height) in sets.iterrows()}
    observed = 3.4 * np.exp(-0.3 * time) + np.random.default_rng(0).normal(0, 0.05, 80)
    table = simverdict.suggest(simverdict.rank(observed, runs, parameters=sets, compare="paired"))
    assert table.shape == (10, 2)
    assert table.iloc[0].to_dict() == pytest.approx({"rate": 0.3, "height": 3.4}, rel=0.2)


def test_a_batch_is_spread_repeatable_and_inside_the_sweep():
    table = suggest(BOWL, DEPTH)
    assert table.attrs["method"] == "emulator" and table.attrs["skill"] > 0.8
    assert table.attrs["purpose"].count("explore") == 3
    assert table.k.between(1e-6, 1e-2).all() and table.d.between(0.5, 2.5).all()
    distances = pdist(np.column_stack([np.log10(table.k) / 4, table.d / 2]))
    assert distances.min() > 0.02 and distances.max() > 0.4
    assert table.equals(simverdict.suggest(ranking_of(BOWL, DEPTH.to_numpy()).iloc[::-1]))
    assert not table.equals(suggest(BOWL, DEPTH, seed=1))


def test_seventy_guided_runs_beat_a_sweep_of_three_times_as_many():
    guided, swept = search(MODELS["pumping"], 0)
    assert guided <= swept


def test_whole_numbers_text_constants_and_seeds():
    sets = grid(layers=[2, 5, 8, 11], scheme=["upwind", "central"], wet=[False, True], g=[9.81], seed=[1, 2, 3])
    noise = np.random.default_rng(0).normal(0, 0.3, len(sets))
    table = suggest(
        sets.assign(file=sets.index.astype(str)), abs(sets.layers - 6.4) + 3 * (sets.scheme == "upwind") + noise
    )
    assert list(table) == ["layers", "scheme", "wet", "g"]
    assert (table.layers.dtype, table.wet.dtype) == (np.int64, bool)
    assert table.layers[0] in (6, 7) and table.scheme[0] == "central" and (table.g == 9.81).all()
    assert table.merge(sets).empty and not table.duplicated().any()


def test_the_last_untried_combinations_are_found_and_then_it_stops():
    sets = grid(a=range(4), b=["x", "y"])
    table = suggest(sets.drop([3, 4]), abs(sets.a.drop([3, 4]) - 1))
    assert sorted(table.to_numpy().tolist()) == [[1, "y"], [2, "x"]]
    assert "ran out after 2" in table.attrs["notes"][-1]
    with pytest.raises(StudyError, match="Every combination"):
        suggest(sets, abs(sets.a - 1))


@pytest.mark.parametrize("sign", [1, -1])
def test_it_steps_beyond_only_the_edge_that_the_best_is_on_and_not_across_zero(sign):
    sets = grid(a=sign * np.linspace(0.1, 2.1, 5), b=[0, 0.5, 1], c=[1.5, 2.5, 3.5])
    scores = abs(sets.a) + sets.b + abs(sets.c - 2.4)
    table = suggest(sets, scores)
    assert 0 < (sign * table.a).min() < 0.1 and (sign * table.a).max() <= 2.1
    assert table.b.between(0, 1).all() and table.c.between(1.5, 3.5).all()
    assert list(table.attrs["extended"]) == ["a"]
    assert (sign * suggest(sets, scores, extend=False).a).min() >= 0.1


def test_it_keeps_out_of_where_runs_failed():
    sets = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (60, 2)), columns=["step", "b"])
    table = suggest(sets, (abs(sets.b - 1.5) - sets.step).where(sets.step < 1.6))
    assert 1.5 < table.step.max() < 1.65


def test_without_skill_it_fills_space_and_says_so():
    table = suggest(BOWL, np.random.default_rng(0).random(25))
    assert table.attrs["method"] == "space filling" and table.attrs["skill"] < 0.1
    assert "only fill space" in table.attrs["notes"][0]
    few = suggest(pd.DataFrame({"k": [1e-6, 1e-4, 1e-2]}), [2, 1, 3], 2)
    assert sorted(few.k) == pytest.approx([1e-5, 1e-3], rel=0.05) and few.attrs["skill"] is None


def test_results_that_state_no_direction_are_read_by_their_measure(tmp_path):
    table = ranking_of(BOWL, DEPTH.to_numpy()).assign(score=lambda table: -table.score)
    folder = publish(tmp_path / "results", table, {"rank_by": "kge", "parameters": {"k": {}, "d": {}}})
    assert simverdict.suggest(folder, 3).equals(suggest(BOWL, DEPTH, 3))


@pytest.mark.parametrize(
    ("ranking", "count", "message"),
    [
        (BOWL, 10, "simverdict.rank"),
        (ranking_of(BOWL, DEPTH), 0, "from 1 to 1,000"),
        (ranking_of(BOWL, DEPTH), 2.5, "whole number"),
        (ranking_of(BOWL, DEPTH).drop(columns="k"), 10, "lacks its column `k`"),
        (ranking_of(BOWL[[]], DEPTH), 10, "no parameters"),
        (ranking_of(grid(k=[1], seed=[1, 2]), np.ones(2)), 10, "No parameter differs"),
    ],
)
def test_what_cannot_be_done_is_refused(ranking, count, message):
    with pytest.raises(StudyError, match=message):
        simverdict.suggest(ranking, count)


def test_the_command_prints_only_the_table(tmp_path):
    (study := tmp_path / "study.yaml").write_text("observed: observed.csv\nsimulations: runs/*.csv\n")
    refused = CliRunner().invoke(app, ["suggest", str(study)])
    assert (refused.exit_code, refused.stdout) == (2, "") and "no results in" in refused.stderr
    table = ranking_of(BOWL.assign(note="=a, b"), DEPTH.to_numpy())
    folder = publish(tmp_path / "results", table, table.attrs)
    done = CliRunner().invoke(app, ["suggest", str(study), "--count", "4"])
    assert "cross-validated skill" in done.stderr
    printed = pd.read_csv(io.StringIO(done.stdout))
    pd.testing.assert_frame_equal(printed, simverdict.suggest(table, 4).assign(note="'=a, b"))
    (folder / "ranking.parquet").write_text("cut short")
    assert "cannot be read" in CliRunner().invoke(app, ["suggest", str(folder)]).stderr


def test_a_model_choice_is_not_taken_for_damaged_results(tmp_path):
    (tmp_path / "summary.json").write_text('{"kind": "likelihood", "choice": "both"}')
    with pytest.raises(StudyError, match="nothing to suggest") as refusal:
        simverdict.suggest(tmp_path)
    assert "cannot be read" not in str(refusal.value)
