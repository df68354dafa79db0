"""A study that runs its own model."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from studies import Results, command, run_rules, snapshot

from simverdict import StudyError
from simverdict.steps import simulate as step
from simverdict.steps.check import check
from simverdict.steps.clean import clean, clean_everything
from simverdict.study.load import load_study

DAYS = np.arange(1, 61)
OBSERVED = 2 * np.sin(DAYS / 3) + 5 + np.random.default_rng(0).normal(0, 0.2, DAYS.size)
MODEL = """awk -v a="$1" -v b="$2" -v seed="${3:-0}" 'BEGIN {
    print "day,flow"; for (t = 1; t <= 60; t++) printf "%d,%.6f\\n", t, a * sin(t / 3) + b + sin(t * seed) / 9 }'
"""
RUN = "echo {run} >> {study}/calls; sh {study}/model.sh {a} {b} > flow.csv"
SPACE = {"a": [0, 4], "b": [0, 10]}


@pytest.fixture(autouse=True)
def _without_waiting(monkeypatch):
    monkeypatch.setattr(step, "SECONDS_TO_BE_STOPPED", 0)


def calibration(folder, top=None, /, **simulate):
    folder.mkdir(exist_ok=True)
    pd.DataFrame({"day": DAYS, "flow": OBSERVED}).to_csv(folder / "observed.csv", index=False)
    if not (folder / "model.sh").exists():
        (folder / "model.sh").write_text(MODEL)
    simulate = {"command": RUN, "output": "flow.csv", "runs": 4, "at_once": 4} | simulate
    settings = {"observed": "observed.csv", "key": "day", "space": SPACE, "simulate": simulate} | (top or {})
    (folder / "study.yaml").write_text(json.dumps(settings))
    return folder / "study.yaml"


def calls(folder):
    return (folder / "calls").read_text().split() if (folder / "calls").exists() else []


def refusal(study):
    with pytest.raises(StudyError) as error:
        run_rules(study)
    return str(error.value)


def test_rounds_find_the_least_squares_fit_and_no_simulation_is_made_twice(tmp_path):
    first = run_rules(study := calibration(tmp_path, runs=7, at_once=5))
    assert first.run["search"] == {"runs": 7, "rounds": 2, "ended": "spent"}
    assert first.ranking.sort_index()["round"].tolist() == [1] * 5 + [2] * 2
    assert first.counts == (7, 0)
    before = {name: content for name, content in snapshot(tmp_path / "simulations").items() if "/" in name}
    assert run_rules(study).counts == (0, 7)
    clean(load_study(study))
    clean_everything(load_study(study).cache_folder)
    shutil.rmtree(tmp_path / "results")

    last = run_rules(calibration(tmp_path, runs=100, at_once=12))
    assert last.run["search"] == {"runs": 31, "rounds": 4, "ended": "settled"}
    assert calls(tmp_path) == [f"run_{number:04}" for number in range(1, 32)]
    assert before.items() <= snapshot(tmp_path / "simulations").items()
    exact = np.polyfit(np.sin(DAYS / 3), OBSERVED, 1)
    assert last.ranking.iloc[0][["a", "b"]].tolist() == pytest.approx(exact, abs=0.02)
    assert last.table("estimates")["estimate"].tolist() == pytest.approx(exact, abs=0.01)
    assert run_rules(calibration(tmp_path, runs=32, stop_early=False)).run["search"]["runs"] == 32


def test_a_run_that_fails_hangs_or_writes_nothing_is_failed_with_the_end_of_its_log(tmp_path):
    faults = f"""{RUN}; echo "in $PWD/x"
        case {{run}} in
        *1) echo diverged >&2; false | cat; echo later ;;
        *2) sleep 60 & echo $! > pid; wait ;;
        *3) : > flow.csv ;;
        *4) kill -s SEGV $$ ;;
        *5) kill -s KILL $$ ;;
        *6) if [ ! -e {{study}}/once ]; then touch {{study}}/once left; kill -s KILL $$; fi; test ! -e left ;;
        esac"""
    results = run_rules(study := calibration(tmp_path, command=faults, timeout=2, runs=7, at_once=7))
    assert results.ranking.query("status == 'failed'")["reason"].to_dict() == {
        "run_0001": "Its command ended with status 1. The log ends: in x | diverged",
        "run_0002": "Its command was stopped at the `timeout` of 2 s. The log ends: in x",
        "run_0003": "Its command left no flow.csv. The log ends: in x",
        "run_0004": "Its command crashed (SIGSEGV). The log ends: in x",
        "run_0005": f"Its command {step.KILLED}. The log ends: in x",
    }
    assert (results.summary["ranked"], results.ranking["a"].notna().all()) == (2, True)
    assert "5 runs could not be simulated" in results.summary["verdict"]
    assert (tmp_path / "simulations/.set_aside/run_0006.1/left").exists()
    assert not is_alive(int((tmp_path / "simulations/run_0002/pid").read_text()))
    shutil.rmtree(tmp_path / "simulations/run_0003")
    run_rules(study)
    assert [name[-1] for name in calls(tmp_path)] == list("1234556673")


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_first_round_that_fails_stops_the_study_until_it_is_mended(tmp_path):
    said = refusal(calibration(tmp_path, command="nonesuch {a} {b}", runs=50))
    assert "Every run of the first round failed" in said
    assert "nonesuch: command not found" in said
    assert "left no flwo.csv" in refusal(calibration(tmp_path, output="flwo.csv"))
    assert run_rules(calibration(tmp_path)).summary["ranked"] == 4
    assert len(calls(tmp_path)) == 4
    assert "not found" in (tmp_path / "simulations/.set_aside/run_0001.1/simverdict.log").read_text()

    run_rules(calibration(tmp_path, runs=5))
    assert "No run has its output" in refusal(calibration(tmp_path, output="flwo.csv"))
    assert len(calls(tmp_path)) == 5


def test_two_models_are_never_mixed(tmp_path):
    (template := tmp_path / "input.txt").write_text("{b}")
    given = {"command": "sh '{study}/model.sh' {a} $(cat input.txt) > flow.csv", "templates": "input.txt"}
    run_rules(study := calibration(tmp_path, **given))
    for path, words in ((template, "The template input.txt has"), (tmp_path / "model.sh", "The program model.sh has")):
        path.write_text((text := path.read_text()) + "\n")
        assert words in refusal(study)
        path.write_text(text)
    more = {"space": SPACE | {"c": {"values": [1]}}}
    assert "`space` has a, b and c" in refusal(calibration(tmp_path, more, **given))
    assert "`simulate.members` has changed" in refusal(calibration(tmp_path, members=2, **given))
    assert "`simulate.command` has changed" in refusal(study := calibration(tmp_path, runs=5))
    assert not (tmp_path / "simulations/run_0005").exists()
    (tmp_path / "simulations/model.json").unlink()
    assert run_rules(study).counts == (1, 4)

    table = pd.read_csv(path := tmp_path / "simulations/parameters.csv")
    table.assign(a=1).to_csv(path, index=False)
    assert "but parameters.csv now has 1" in refusal(study)
    path.unlink()
    assert "is not empty" in refusal(study)


def test_a_model_that_is_edited_during_a_round_stops_it(tmp_path):
    assert "model.sh has changed" in refusal(calibration(tmp_path, command=f"{RUN}; echo >> {{study}}/model.sh"))
    assert calls(tmp_path) == ["run_0001"]


def test_members_targets_and_values_that_look_like_something_else(tmp_path, monkeypatch):
    monkeypatch.setenv("ELSEWHERE", str(tmp_path / "scratch"))
    words = ["NA", "it's $(a) b", "007"]
    top = {
        "space": {"a": {"min": 1, "max": 2, "integer": True}, "b": {"values": [5]}, "word": {"values": words}},
        "targets": {"flow": {}, "level": {"output": {"path": "level_*.csv", "variable": "flow"}}},
    }
    run = """printf %s "{word}" > word; [ {run}{seed} != run_00029 ]
        sh {study}/model.sh {a} {b} {seed} | tee flow.csv > level_1.csv"""
    study = calibration(tmp_path / "my study", top, command=run, members=[3, 9], runs=9, folder="$ELSEWHERE")
    results = run_rules(study)
    assert results.run["search"] == {"runs": 6, "rounds": 2, "ended": "exhausted"}
    assert sorted(zip(results.ranking["a"], results.ranking["word"], strict=True)) == [
        (a, word) for a in (1, 2) for word in sorted(words)
    ]
    for name, word in results.ranking["word"].items():
        assert (tmp_path / "scratch" / name / "seed_3" / "word").read_text() == word
    assert results.ranking["reason"]["run_0002"].startswith("With seed 9, its command ended with status 1")
    assert len(results.table("members")) == 5 * 2 * 2
    assert results.ranking["a"].iloc[0] == 2


@pytest.mark.parametrize(
    ("top", "simulate", "words"),
    [
        ({"space": None}, {}, "needs a `space`"),
        ({"simulations": "runs/*"}, {}, "`simulations` follows from `simulate`"),
        ({"space": {"seed": [1, 2]}}, {}, "has its own meaning"),
        ({"space": {"a b": [1, 2]}}, {}, "cannot stand in a command"),
        ({"observed": "absent.csv"}, {}, "absent.csv"),
        ({}, {"command": "model {aa} {b}"}, "Did you mean `a`"),
        ({}, {"command": "model {a}"}, "nor a template has `{b}`"),
        ({}, {"output": "../flow.csv"}, "inside the run's folder"),
        ({}, {"output": "flow_{a}.csv"}, "cannot hold `{a}`"),
        ({}, {"output": None}, "needs an `output`"),
        ({}, {"output": {"path": "flow.csv", "varible": "q"}}, "`output`: Unknown key `varible`"),
        ({}, {"templates": "absent.nml"}, "absent.nml"),
        ({}, {"members": 0}, "number of seeds"),
        ({}, {"resources": {"mem_mb": "8GB"}}, "whole number of MB"),
    ],
)
def test_a_faulty_study_is_refused_before_any_simulation(tmp_path, top, simulate, words):
    assert words in refusal(calibration(tmp_path, top, **simulate))
    assert not (tmp_path / "simulations").exists()


def test_check_and_clean_run_nothing(tmp_path):
    study = load_study(calibration(tmp_path))
    clean(study)
    assert "Each must write flow.csv" in check(study)[-1]
    assert not (tmp_path / "simulations").exists()


@pytest.mark.slow
def test_a_killed_command_goes_on_to_the_same_table(tmp_path):
    pause = f"{RUN}; if [ {{run}} = run_0004 ] && [ -e {{study}}/pause ]; then echo $$ > {{study}}/pid; sleep 60; fi"
    study, whole = (calibration(tmp_path / name, command=pause, runs=5, at_once=3) for name in ("killed", "whole"))
    (study.parent / "pause").touch()
    running = subprocess.Popen([sys.executable, "-m", "simverdict", "run", study, "--cores", "1"], process_group=0)
    while running.poll() is None and not ((pid := study.parent / "pid").exists() and pid.read_text()):
        time.sleep(0.05)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    (study.parent / "pause").unlink()
    assert "Simulated 5 runs in 2 rounds. The search has not settled" in command("run", study).stdout
    assert not is_alive(int(pid.read_text()))
    assert Results(study.parent / "results").csv == run_rules(whole).csv
    assert sorted(calls(study.parent)) == sorted([*calls(whole.parent), "run_0004"])


@pytest.mark.slow
def test_cluster_generic_is_given_the_resources_and_gives_the_local_table(tmp_path):
    given = {"command": f"{RUN}; echo $OMP_NUM_THREADS", "runs": 2, "resources": {"threads": 2, "queue": "long"}}
    study, local = (calibration(tmp_path / name, timeout=600, **given) for name in ("cluster", "local"))
    (submit := tmp_path / "submit.sh").write_text(f'echo $1 >> {tmp_path}/jobs; sh "$2" >/dev/null 2>&1 & echo $!')
    asked = "{rule},{threads},{resources.mem_mb},{resources.runtime},{resources.queue}"
    options = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", f"sh {submit} {asked}", "--jobs", 2]
    command("run", study, "--", *options, "--seconds-between-status-checks", 1, "--default-resources", "queue=short")
    jobs = (tmp_path / "jobs").read_text().split()
    assert jobs[1:3] == ["simulate,2,2000,15,long"] * 2
    others = ["next_round", "next_round", "review_batches", "gather_ranking", "draw_report"]
    assert [job.split(",")[0] for job in jobs if job.endswith("short")] == others
    assert (study.parent / "simulations/run_0001/simverdict.log").read_text() == f"{min(2, os.cpu_count())}\n"
    assert Results(study.parent / "results").csv == run_rules(local).csv
