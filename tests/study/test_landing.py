"""Keeping up with runs as they land: `done`, parameter files, variables in paths, `missing`, `changes` and `verify`."""

import pandas as pd
import pytest
from studies import TRUTH, command, noisy, run_rules, series_study, write_study

import simverdict
from simverdict import StudyError
from simverdict.cache.provenance import changed_inputs

FILES = {
    "params.yaml": "base: &base {{n: 1}}\nsoil:\n  <<: *base\n  k: {k}e-3\n  layers: [0.5, 2]\n  gas: NO\n",
    "params.json": '{{"soil": {{"n": 1, "k": 0.00{k}, "layers": [0.5, 2], "gas": "NO"}}}}',
    "params.toml": '[soil]\nn = 1\nk = {k}e-3\nlayers = [0.5, 2]\ngas = "NO"\n',
    "namelist.input": "! run {k}\r\n&SOIL\r\n  N = 1, K = {k}.d-3 ! m/s\r\n  layers = .5, 2.\r\n  gas = 'NO'\r\n/\r\n",
}


def sweep(folder, runs=(1, 2, 3)):
    TRUTH.to_csv(folder / "observed.csv")
    for run in runs:
        (folder / "sweep" / f"r{run}").mkdir(parents=True)
        noisy(run).to_csv(folder / "sweep" / f"r{run}" / "flow.csv")
    return folder / "sweep"


def test_a_run_is_not_read_until_it_is_done(tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    runs = sweep(tmp_path)
    study = write_study(tmp_path, simulations="{path: '$SCRATCH/sweep/{run}/*', done: DONE}")
    with pytest.raises(StudyError, match=r"No run is done yet.*sweep/r1/DONE"):
        run_rules(study)
    for run in ("r2", "r3"):
        (runs / run / "DONE").touch()
    early = run_rules(study)
    assert early.ranking["status"].to_dict() == {"r2": "ranked", "r3": "ranked", "r1": "incomplete"}
    assert "1 run is not done yet, and was not read (r1)" in early.summary["verdict"]
    assert "sweep/r1/flow.csv" not in early.run["inputs"]
    (runs / "r1" / "DONE").touch()
    late = run_rules(study)
    assert (late.counts, late.summary["best"], late.run["changes"]["added"]) == ((1, 2), "r1", ["r1"])


def test_a_run_waits_for_every_member_and_done_may_hold_wildcards(tmp_path):
    study = series_study(tmp_path, errors=())
    for name in ("a_1", "a_2", "b_1", "b_2"):
        noisy(1, seed=len(name) + int(name[-1])).to_csv(tmp_path / "runs" / f"{name}.csv")
    for name in ("a_1", "b_1", "b_2"):
        (tmp_path / "runs" / f"{name}.ok").touch()
    source = {"path": "runs/{run}_{member}.csv", "done": "{run}_{member}.ok"}
    assert run_rules(study, simulations=source).ranking["status"].to_dict() == {"b": "ranked", "a": "incomplete"}
    assert run_rules(study, simulations={"path": "runs/*.csv", "done": "{run}.ok"}).summary["ranked"] == 3
    with pytest.raises(StudyError, match="wildcards can only be"):
        run_rules(study, simulations=source | {"done": "{seed}.ok"})


def test_variables_are_those_of_the_command_and_a_real_dollar_stays(tmp_path, monkeypatch):
    study = series_study(tmp_path / "cost$USD")
    monkeypatch.setenv("WHICH", "run")
    settings = {"simulations": f"{study.parent}/runs/${{WHICH}}_*.csv", "results": "out_$WHICH"}
    results = run_rules(study, after_planning=lambda: monkeypatch.setenv("WHICH", "on_a_node"), **settings)
    assert (results.folder.name, results.summary["ranked"]) == ("out_run", 4)
    monkeypatch.setenv("WHICH", "")
    with pytest.raises(StudyError, match="variable WHICH, which is not set"):
        run_rules(study, **settings)


@pytest.mark.parametrize("name", FILES)
def test_each_run_may_have_a_parameter_file(tmp_path, name):
    runs = sweep(tmp_path)
    (runs / "r3" / "flow.csv").unlink()
    for run in (1, 2, 3):
        (runs / f"r{run}" / name).write_text(FILES[name].format(k=run))
    study = write_study(tmp_path, f"parameters: sweep/{{run}}/{name}", simulations="sweep/{run}/*")
    ranking = run_rules(study).ranking
    assert ranking["soil.k"].to_dict() == {"r1": 0.001, "r2": 0.002, "r3": 0.003}
    assert list(ranking.loc["r3", ["status", "soil.n", "soil.layers.2", "soil.gas"]]) == ["missing", 1, 2, "NO"]
    (runs / "r2" / name).write_text(FILES[name].format(k=2).partition("layers")[0] + 'layers = [: "')
    with pytest.raises(StudyError, match=f"r2/{name}"):
        run_rules(study)


def test_a_row_without_output_is_missing_in_the_function_as_in_the_command(tmp_path):
    table = pd.DataFrame({"k": [1, 1, 2, 2, 3, 3], "seed": [1, 2] * 3}, [f"run_{at}" for at in range(1, 7)])
    table.to_csv(tmp_path / "table.csv", index_label="run")
    results = run_rules(series_study(tmp_path, "parameters: table.csv", errors=(1, 2, 3)))
    ranking = simverdict.rank(TRUTH, {f"run_{at}": noisy(at) for at in (1, 2, 3)}, parameters=table)
    expected = [["k=1", "ranked", 1], ["k=2", "ranked", 2], ["k=3", "missing", 3], ["run_4", "missing", 2]]
    for found in (results.ranking.reset_index(), ranking):
        assert found[["simulation", "status", "k"]].to_numpy().tolist() == expected
    assert "2 runs have parameters but no output (k=3 and run_4)" in results.summary["verdict"]
    assert (results.counts, results.summary["parameters"]["k"]["swept"]) == ((2, 0), [1, 2])


def test_changes_are_of_runs_even_within_one_file(tmp_path):
    study = write_study(series_study(tmp_path, errors=()).parent, simulations="{path: all.csv, columns: '*'}")
    pd.DataFrame({"a": noisy(1), "b": noisy(2), "c": noisy(3)}).to_csv(tmp_path / "all.csv")
    assert run_rules(study).run["changes"]["previous_best"] is None
    pd.DataFrame({"b": noisy(2), "c": noisy(0.5), "d": noisy(4)}).to_csv(tmp_path / "all.csv")
    assert run_rules(study).run["changes"] == {"added": ["d"], "changed": ["c"], "gone": ["a"], "previous_best": "a"}
    printed = command("run", study).stdout
    assert "Since the last result, no run is new, changed or gone. c still leads." in printed


def test_verify_lists_the_inputs_that_are_not_as_recorded(tmp_path):
    run_rules(series_study(tmp_path / "study"), results="out/deep")
    folder = (tmp_path / "study").rename(tmp_path / "moved")
    (folder / "runs" / "run_4.csv").touch()
    assert changed_inputs(folder / "out" / "deep") == (5, {})
    noisy(9).to_csv(folder / "runs" / "run_1.csv")
    (folder / "observed.csv").unlink()
    printed = command("verify", folder / "out" / "deep", status=1).stdout
    assert printed.splitlines()[1:] == ["  observed.csv: gone", "  runs/run_1.csv: changed"]
    with pytest.raises(StudyError, match="no results folder"):
        changed_inputs(folder)
