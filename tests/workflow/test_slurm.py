"""The shipped profile on a real Slurm, which `scripts/local_slurm.sh` starts."""

import json
import os
import re
import subprocess
import sys

import pytest
from fault_sequence import Sequence
from studies import command, run_workflow, series_study, snapshot

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not os.environ.get("SIMVERDICT_TEST_SLURM"), reason="no test Slurm is running; see scripts/local_slurm.sh"
    ),
]
QUICK_CHECKS = ["--seconds-between-status-checks", "1", "--slurm-init-seconds-before-status-checks", "1"]


def submitted_jobs(folder):
    listing = ["squeue", "--noheader", "--states", "all", "--sort", "i", "--format", "%Z|%k|%P|%m|%l|%T"]
    rows = [line.split("|") for line in subprocess.check_output(listing, text=True).splitlines()]
    return [[re.sub("^rule_|_wildcards.*", "", rule), *rest] for at, rule, *rest in rows if at.startswith(str(folder))]


def test_sites_and_members_give_the_local_results_and_one_new_run_submits_one_batch(tmp_path):
    sequence = Sequence(tmp_path, seed=1)
    study = sequence.study
    study.write_text(json.dumps(json.loads(study.read_text()) | {"batch_size": "auto"}))
    as_documented = ["run", study, "--profile", "slurm", "--account", "my_project", "--partition", "short"]
    command(*as_documented, "--", *QUICK_CHECKS)
    jobs = submitted_jobs(tmp_path)
    later = ["evaluate_batch", "review_batches", "gather_ranking", "draw_report"]
    assert [job[0] for job in jobs] == ["prepare_target"] * 2 + later
    _, partition, memory, minutes, state = jobs[2]
    assert (partition, minutes, state) == ("short", "11:00", "COMPLETED")
    assert 700 < int(memory.removesuffix("M")) < 720

    sequence.add_run()
    command(*as_documented, "--", *QUICK_CHECKS, "--default-resources", "disk_mb=10")
    assert [job[:2] for job in submitted_jobs(tmp_path)[len(jobs) :]] == [[rule, "short"] for rule in later]
    found, local = snapshot(tmp_path / "results"), snapshot(run_workflow(study, results="local"))
    assert json.loads(found["run.json"])["evaluated"] == 1
    assert local["members.csv"].count(b"\n") > 20
    for name in local.keys() - {"run.json", "report.html"}:
        assert found[name] == local[name], name


def test_a_refused_submission_gives_its_cause(tmp_path):
    run = ["run", Sequence(tmp_path, seed=1).study, "--profile", "slurm", "--partition", "absent"]
    assert "invalid partition specified: absent" in command(*run, status=1).stderr


def test_a_simulation_that_slurm_kills_is_submitted_again_with_more_memory(tmp_path):
    hungry = f"{sys.executable} -c 'import time; held = bytes([1]) * 600_000_000; time.sleep(4)' {{a}}"
    simulate = {"command": hungry + "; cp {study}/observed.csv flow.csv", "output": "flow.csv"}
    simulate |= {"runs": 1, "resources": {"mem_mb": 550}}
    series_study(tmp_path, errors=()).write_text(
        json.dumps({"observed": "observed.csv", "space": {"a": [0, 1]}, "simulate": simulate})
    )
    command("run", tmp_path / "study.yaml", "--profile", "slurm", "--", *QUICK_CHECKS)
    assert [job[2] for job in submitted_jobs(tmp_path) if job[0] == "simulate"] == ["550M", "1100M"]
    assert json.loads((tmp_path / "simulations/run_0001/simverdict.json").read_text())["fault"] is None
