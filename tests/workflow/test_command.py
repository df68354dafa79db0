"""The command, as users run it."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest
from studies import Results, command, noisy, run_rules, series_study, snapshot, write_study

ODD_NAMES = ["a b", 'it\'s "x"', "$(touch hacked)", "{braces}", "Ångström", "=1+1", "-n"]


def test_a_study_from_first_run_to_refusal(tmp_path):
    folder = tmp_path / "my {study} $(touch hacked) 'é'"
    study = series_study(folder, "min_coverage: 0.9", errors=(1,))
    for number, name in enumerate(ODD_NAMES):
        noisy(2 + number).iloc[number:].to_csv(folder / "runs" / f"{name}.csv")
    (folder / "runs" / "empty.csv").touch()
    # A home that cannot be written to stops nothing. A file stops even root.
    no_home = {name: value for name, value in os.environ.items() if name != "XDG_CACHE_HOME"} | {"HOME": str(study)}
    printed = command("run", study, "--cores", 2, cwd=tmp_path, env=no_home).stdout
    results = Results(folder / "results")
    assert printed.startswith(f"{results.summary['headline']}\n\n{results.summary['verdict']}")
    assert re.search(r"1 +run_1 .*=1\+1.*Set aside:\n  empty: .*results/report.html", printed, re.DOTALL)
    assert list(results.ranking.index) == ["run_1", *ODD_NAMES, "empty"]
    assert b",'=1+1," in results.csv
    assert results.csv == run_rules(study, results=str(tmp_path / "in_process")).csv
    assert "run_1" in (results.folder / "report.html").read_text()
    assert not list(tmp_path.rglob("hacked"))

    assert "0 evaluated, 9 reused" in command("run", study).stdout
    assert "Freed" in command("clean", study).stdout
    before = snapshot(results.folder)
    for settings, simulations, message in [
        ("confidance: 0.9", "runs/*.csv", "Did you mean `confidence`"),
        ("", "nothing/*.csv", "no file matches"),
        ("", "runs/empty.csv", "No simulation could be used"),  # found by a job
    ]:
        refused = command("run", write_study(folder, settings, simulations=simulations), status=2)
        assert message in refused.stderr
        assert "Traceback" not in refused.stderr
        assert snapshot(results.folder) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "Give a study file"),
        (["run", "absent.yaml"], "absent.yaml cannot be read"),
        (["run", "--observed", "absent.csv", "--simulations", "runs/*.csv"], "`observed`: "),
        (["run", "--observed", "observed.csv", "--simulations", "runs/run_1.csv", "runs/run_2.csv"], "in quotes"),
        (["example", "."], "overwrites nothing"),
        (["example", "new", "--name", "distribution"], "Did you mean `distributions`"),
    ],
)
def test_a_mistake_exits_2_and_leaves_nothing_behind(tmp_path, arguments, message):
    series_study(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    assert message in command(*arguments, cwd=tmp_path, status=2).stderr
    assert sorted(tmp_path.rglob("*")) == before


def wait_for_more_receipts(folder, count, process):
    while len(list(folder.glob(".cache/batches/*/*.index"))) <= count:
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)


@pytest.mark.slow
def test_ctrl_c_and_kill_9_keep_the_finished_batches(tmp_path):
    study, results = series_study(tmp_path, "batch_size: 1", errors=range(1, 7)), tmp_path / "results"
    words = [sys.executable, "-m", "simverdict", "run", study, "--cores", "1"]
    restore_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 - background jobs ignore it
    for finished, ending, status in ((1, signal.SIGINT, 130), (3, signal.SIGKILL, -9)):
        with subprocess.Popen(words, start_new_session=True, stderr=subprocess.PIPE, preexec_fn=restore_ctrl_c) as run:
            wait_for_more_receipts(results, 0, run)
            if ending == signal.SIGINT:
                assert "Another simverdict run" in command("run", study, status=2).stderr
            wait_for_more_receipts(results, finished, run)
            os.killpg(run.pid, ending)
            assert b"Traceback" not in run.communicate()[1]
        assert run.returncode == status
        assert not (results / "ranking.csv").exists()
    command("run", study)
    assert Results(results).counts[1] >= 4
    assert Results(results).csv == run_rules(study, results="fresh").csv


def test_check_describes_the_inputs_and_writes_nothing(tmp_path):
    study = series_study(tmp_path)
    noisy(1)[:100].to_csv(tmp_path / "runs" / "short.csv")
    (tmp_path / "runs" / "empty.csv").touch()
    before = sorted(tmp_path.rglob("*"))
    printed = command("check", study).stdout
    for phrase in ("flow", "paired point by point", "matches 6 files", "4 would be ranked on 200", "short: It lacks"):
        assert phrase in printed
    assert sorted(tmp_path.rglob("*")) == before


def test_check_reads_a_sample_of_thousands(tmp_path):
    study = series_study(tmp_path, errors=(1,))
    for number in range(1999):
        os.link(tmp_path / "runs" / "run_1.csv", tmp_path / "runs" / f"copy_{number}.csv")
    assert "matches 2,000 files, of which 200 were read" in command("check", study).stdout
