import errno
import fcntl
import itertools
import os
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import pytest
from studies import noisy, run_rules, series_study, snapshot, write_study

from simverdict import StudyError
from simverdict.cache import shards
from simverdict.cache.build import BuildFolder
from simverdict.cache.isolation import isolated
from simverdict.cache.lock import locked
from simverdict.cache.resources import for_ranking
from simverdict.readers import stalls
from simverdict.readers.formats import InputFile
from simverdict.steps.check import check
from simverdict.steps.publish import publish
from simverdict.study.load import load_study


@pytest.fixture
def study(tmp_path):
    return series_study(tmp_path)


def sabotage(monkeypatch, name, action):
    parts = InputFile.parts

    def reading(self, *arguments, **options):
        if self.path.stem == name:
            action()
        return parts(self, *arguments, **options)

    monkeypatch.setattr(InputFile, "parts", reading)


def raising(error):
    def action(*_):
        raise error

    return action


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        (lambda: signal.raise_signal(signal.SIGUSR1), "crashed (SIGUSR1)"),
        (lambda: signal.raise_signal(signal.SIGKILL), "lack of memory"),
        (raising(MemoryError()), "lack of memory"),
        (lambda: os._exit(3), "exit code 3"),
        (raising(IndexError()), "IndexError"),
        (raising(OSError(errno.EIO, "Input/output error")), "Input/output error"),
    ],
)
def test_a_crash_costs_one_run_which_is_tried_again(study, monkeypatch, action, reason):
    with monkeypatch.context() as patch:
        sabotage(patch, "run_2", action)
        ranking = run_rules(study).ranking
    assert list(ranking["status"]) == ["ranked"] * 3 + ["failed"]
    assert reason in ranking.loc["run_2", "reason"]
    again = run_rules(study)
    assert (again.counts, again.summary["ranked"]) == ((1, 3), 4)


def needing(mem_mb, kill):
    """Kill the reader or its whole job, as schedulers do, if the job has asked for less."""
    return lambda: int(os.environ.get("SIMVERDICT_MEM_MB", mem_mb)) < mem_mb and kill(0, signal.SIGKILL)


def only_the_reader(_, number):
    signal.raise_signal(number)


@pytest.mark.parametrize("kill", [only_the_reader, os.killpg])
def test_a_run_that_exhausts_its_job_is_ranked_in_a_larger_one_or_is_named_first(study, monkeypatch, kill):
    with monkeypatch.context() as patch:
        sabotage(patch, "run_1", needing(10**6, kill))
        lost = run_rules(study, cluster=True)
    first_sentence = lost.summary["verdict"].split(". ")[0]
    assert all(words in first_sentence for words in ("lacks the run run_1", "no fault", "memory", "runs/run_1.csv"))
    assert list(lost.ranking["status"]) == ["ranked"] * 3 + ["failed"]
    with monkeypatch.context() as patch:
        sabotage(patch, "run_1", needing(10_000, kill))
        again = run_rules(study, cluster=True)
    assert (again.counts, again.csv) == ((1, 3), run_rules(study, results="fresh").csv)
    build = BuildFolder(next(again.folder.glob(".cache/builds/*")))
    assert for_ranking(build, 1)["mem_mb"] > 10_000  # since the leader is read again


def test_more_oversized_runs_than_a_batch_has_attempts_stop_nothing(tmp_path, monkeypatch):
    study = series_study(tmp_path, errors=range(1, 7))
    for number in range(1, 6):
        sabotage(monkeypatch, f"run_{number}", needing(5000, os.killpg))
    assert list(run_rules(study, cluster=True).ranking.index) == [f"run_{number}" for number in range(1, 7)]


def test_a_fault_in_a_files_content_is_cached_and_survives_a_rename(study):
    (study.parent / "runs" / "bad.csv").write_text("date,flow\n2001-01-01,1\n2001-01-02,oops\n2001-01-03,2\n")
    reason = run_rules(study).ranking.loc["bad", "reason"]
    (study.parent / "runs" / "bad.csv").rename(study.parent / "runs" / "worse.csv")
    again = run_rules(study)
    assert "oops" in reason
    assert (again.counts, again.ranking.loc["worse", "reason"]) == ((0, 5), reason)


def test_a_netcdf_that_its_writer_has_locked_is_ranked_once_it_is_free(tmp_path):
    study = write_study(series_study(tmp_path).parent, simulations="runs/*")
    noisy(0.5).to_xarray().to_netcdf(path := tmp_path / "runs" / "best.nc")
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert "tried again" in run_rules(study).ranking.loc["best", "reason"]
    again = run_rules(study)
    assert (again.counts, again.summary["best"]) == ((1, 4), "best")


@pytest.fixture
def spinning(monkeypatch):
    """Opening `stuck.nc` is one call that never returns to Python."""
    import netCDF4

    def opening(path, *arguments, **options):
        return sum(itertools.repeat(0)) if "stuck" in str(path) else dataset(path, *arguments, **options)

    def write(path):
        noisy(0.5).to_xarray().to_netcdf(path)
        monkeypatch.setattr(netCDF4, "Dataset", opening)

    dataset = netCDF4.Dataset
    monkeypatch.setattr(stalls, "SECONDS", 0.2)
    return write


def test_a_reader_that_never_returns_costs_one_run_in_a_study_and_in_check(tmp_path, spinning):
    study = write_study(series_study(tmp_path).parent, simulations="runs/*")
    spinning(tmp_path / "runs" / "stuck.nc")
    ranking = run_rules(study).ranking
    assert list(ranking["status"]) == ["ranked"] * 4 + ["failed"]
    assert "no progress" in ranking.loc["stuck", "reason"]
    lines = isolated(lambda: check(load_study(study)))
    assert any("stuck" in line and "no progress" in line for line in lines)
    with pytest.raises(StudyError, match=r"stuck\.nc cannot be read: its reader made no progress"):
        run_rules(write_study(tmp_path, observed="runs/stuck.nc"))


def test_a_reader_that_is_slow_or_waits_for_a_disk_is_not_stopped(study, monkeypatch):
    def read():
        with stalls.Limit(study):
            time.sleep(0.2)
            while time.process_time() < 0.3:
                sum(range(1000))
        return "read"

    monkeypatch.setattr(stalls, "SECONDS", 0.1)
    assert isolated(read) == "read"


def test_a_link_to_itself_or_a_pipe_stops_nothing(study):
    folder = study.parent
    for path in (folder / "runs" / "loop.csv", folder / "loop"):
        path.symlink_to(path.name)
    os.mkfifo(folder / "runs" / "pipe.csv")
    results = run_rules(study, simulations="*/*.csv")
    assert "symbolic links" in results.ranking.loc["runs/loop", "reason"]
    assert (results.summary["ranked"], list(results.run["left_out"])) == (4, ["loop", "runs/pipe.csv"])
    for setting in ("observed", "simulations", "parameters", "results", "cache"):
        for path in ("loop", "runs/pipe.csv"):
            with pytest.raises(StudyError, match=path):
                run_rules(study, **{setting: path})


def test_a_broken_link_is_set_aside(study):
    (study.parent / "runs" / "link.csv").symlink_to("nowhere.csv")
    assert "No such file" in run_rules(study).ranking.loc["link", "reason"]


def test_a_file_that_lands_mid_run_waits_for_the_next(study):
    during = run_rules(study, after_planning=lambda: noisy(0.5).to_csv(study.parent / "runs" / "late.csv"))
    assert "late" not in during.ranking.index
    assert run_rules(study).summary["best"] == "late"


def test_a_file_that_changes_while_it_is_read_is_tried_again(study, monkeypatch):
    with monkeypatch.context() as patch:
        sabotage(patch, "run_4", lambda: noisy(0.5).to_csv(study.parent / "runs" / "run_4.csv"))
        assert "changed" in run_rules(study).ranking.loc["run_4", "reason"]
    assert run_rules(study).summary["best"] == "run_4"


def test_a_leader_that_changes_after_scoring_is_not_mixed_into_the_results(study):
    during = run_rules(study, after_evaluating=lambda: noisy(9).to_csv(study.parent / "runs" / "run_2.csv"))
    assert list(during.table("comparisons")["b"]) == ["run_3", "run_4"]
    assert list(run_rules(study).table("comparisons")["b"]) == ["run_3", "run_4", "run_2"]


def test_a_file_that_changes_between_the_rounds_is_set_aside_until_the_next_run(study):
    noisy(5).iloc[:150].to_csv(study.parent / "runs" / "short.csv")
    change = lambda: noisy(0.5).to_csv(study.parent / "runs" / "run_3.csv")  # noqa: E731
    assert run_rules(study, after_evaluating=change, min_coverage=0.5).ranking.loc["run_3", "status"] == "failed"
    assert run_rules(study, min_coverage=0.5).summary["best"] == "run_3"


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"7" + data[100:]]
)
@pytest.mark.parametrize(("pattern", "evaluated"), [("*.parquet", 2), ("*.index", 2), ("*.npz", 0), ("*.json", 0)])
def test_a_damaged_cache_file_is_rebuilt_never_misread(study, pattern, evaluated, damage):
    first = run_rules(study, batch_size=2)
    cache = first.folder / ".cache"
    path = next((cache / ("batches" if evaluated else "targets")).rglob(pattern))
    data = path.read_bytes()
    path.write_bytes(damage(data) if damage(data) != data else data[:50])
    again = run_rules(study)
    assert (again.counts[0], again.csv) == (evaluated, first.csv)


def test_a_deleted_or_edited_result_is_written_again(study):
    first = run_rules(study)
    (first.folder / "ranking.csv").write_text("sorted in a spreadsheet")
    assert run_rules(study).csv == first.csv
    (first.folder / "diagnostics.csv").unlink()
    assert len(run_rules(study).table("diagnostics")) == 32
    shutil.rmtree(first.folder / ".cache")
    assert run_rules(study).counts == (4, 0)


@pytest.mark.parametrize("writer", ["shard", "result"])
def test_a_full_disk_leaves_the_results_whole_and_keeps_finished_batches(study, monkeypatch, writer):
    results = run_rules(study).folder
    before = snapshot(results)
    noisy(0.5).to_csv(study.parent / "runs" / "new.csv")
    copy, full = shutil.copyfile, raising(OSError(errno.ENOSPC, "No space left on device"))
    with monkeypatch.context() as patch:
        if writer == "shard":
            patch.setattr(shards.ShardWriter, "_flush", full)
        else:
            patch.setattr(shutil, "copyfile", lambda a, b: full() if a.name == "summary.json" else copy(a, b))
        with pytest.raises(OSError, match="No space"):
            run_rules(study)
    assert snapshot(results) == before
    assert not list(results.rglob("*.partial"))
    assert run_rules(study).counts == ((1, 4) if writer == "shard" else (0, 5))


@pytest.mark.parametrize("can_link", [True, False])
def test_publishing_can_be_tried_again_but_not_repeated(study, monkeypatch, can_link):
    if not can_link:
        monkeypatch.setattr(Path, "hardlink_to", raising(OSError(errno.EPERM, "Operation not permitted")))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(shutil, "copyfile", raising(OSError(errno.ENOSPC, "No space left on device")))
        run_rules(study)
    (plan,) = study.parent.glob("results/.cache/builds/*/plan.json")
    publish(plan)
    published = snapshot(study.parent / "results")
    with pytest.raises(RuntimeError, match="moved"):
        publish(plan)
    assert snapshot(study.parent / "results") == published
    assert len(pd.read_csv(study.parent / "results" / "scores.csv")) == 4


def test_a_second_run_on_a_live_folder_is_refused(study):
    with locked(load_study(study)), pytest.raises(StudyError, match=f"Another simverdict run .process {os.getpid()}"):
        run_rules(study)
    assert run_rules(study).summary["ranked"] == 4


def test_files_that_simverdict_did_not_write_are_not_overwritten(study):
    results = study.parent / "results"
    results.mkdir()
    (results / "summary.json").write_text("mine")
    with pytest.raises(StudyError, match=r"summary\.json was not written by simverdict"):
        run_rules(study)
    assert snapshot(results) == {"summary.json": b"mine"}
    (results / "summary.json").rename(results / "mine.json")
    run_rules(study)
    (results / ".published.json").unlink()
    assert run_rules(study).counts == (0, 4)
    assert (results / "mine.json").read_text() == "mine"


def test_inputs_are_never_written_to(study):
    inputs = [path for path in study.parent.rglob("*") if path.is_file()]
    before = [path.stat().st_ctime_ns for path in inputs]
    run_rules(study)
    assert [path.stat().st_ctime_ns for path in inputs] == before
    assert len(list((study.parent / "runs").iterdir())) == 4


@pytest.mark.parametrize(
    "damage", [lambda text: text[:200], lambda text: "[]", lambda text: text.replace("run_1", "x")]
)
def test_a_damaged_run_json_is_written_again(tmp_path, damage):
    study = series_study(tmp_path)
    first = run_rules(study)
    assert run_rules(study).run["made"] == first.run["made"]
    (first.folder / "run.json").write_text(damage((first.folder / "run.json").read_text()))
    assert run_rules(study).run["inputs"] == first.run["inputs"]
