"""Local jobs as forks of one process."""

import os
import signal
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import psutil
import pytest

from simverdict.cache.isolation import ChildEnded, meanwhile
from simverdict.steps.job import JOB_SERVER
from simverdict.steps.job_server import job_server

STUDY = SimpleNamespace(kind="likelihood")


def job(folder, step, *paths):
    command = [sys.executable, "-m", "simverdict.steps", ".", step, *paths]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)


def test_a_job_has_its_own_folder_streams_and_status_with_or_without_the_server(tmp_path):
    (tmp_path / "plain.json").write_text("{}")

    def outcomes():
        done = [job(tmp_path, "storage:read_json", name) for name in ("plain.json", "absent.json")]
        return [(each.returncode, each.stderr.strip().rpartition("\n")[2]) for each in done], done[1].stderr

    alone, trace = outcomes()
    assert alone == [(0, ""), (1, f"FileNotFoundError: [Errno 2] No such file or directory: '{tmp_path}/absent.json'")]
    assert "job_server.py" not in trace
    before = set(psutil.Process().children())
    with job_server(STUDY):
        served, trace = outcomes()
        assert (served, "job_server.py" in trace) == (alone, True)
        (server,) = set(psutil.Process().children()) - before
        server.kill()
        while server.status() != psutil.STATUS_ZOMBIE:
            pass
        assert outcomes()[0] == alone
    assert JOB_SERVER not in os.environ


def test_a_path_too_long_for_a_socket_means_no_server(tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    with job_server(STUDY):
        assert JOB_SERVER not in os.environ


def test_a_process_with_threads_does_not_fork(monkeypatch):
    monkeypatch.setattr("psutil.Process.num_threads", lambda _: 2)
    done = []
    with meanwhile(lambda: done.append("here")):
        assert done == ["here"]


def test_work_done_meanwhile_fails_the_block(tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.Process.num_threads", lambda _: 1)
    with pytest.raises(FileNotFoundError), meanwhile((tmp_path / "absent").unlink):
        pass
    with pytest.raises(ChildEnded, match="killed"), meanwhile(lambda: signal.raise_signal(signal.SIGKILL)):
        pass
