"""Local jobs as forks of one process."""

import fcntl
import os
import signal
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from types import SimpleNamespace

import psutil
import pytest
from studies import write_study

from simverdict.cache.isolation import ChildEnded, meanwhile
from simverdict.data.imports import postponed, without
from simverdict.errors import StudyError
from simverdict.steps import job_client
from simverdict.steps.job_client import JOB_SERVER
from simverdict.steps.job_server import job_server, separate_job_server
from simverdict.steps.preloading import Imports
from simverdict.study.load import load_study

STUDY = SimpleNamespace(kind="likelihood")


def job(folder, step, *paths):
    command = [sys.executable, "-S", "-P", job_client.__file__, "simverdict.steps", ".", step, *paths]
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
    with separate_job_server(STUDY, 1):
        served, trace = outcomes()
        assert (served, "job_server.py" in trace) == (alone, True)
        (server,) = set(psutil.Process().children()) - before
        server.kill()
        while server.status() != psutil.STATUS_ZOMBIE:
            pass
        assert outcomes()[0] == alone
    assert JOB_SERVER not in os.environ


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_last_step_runs_whether_or_not_its_spare_process_lives(tmp_path, monkeypatch, is_killed):
    monkeypatch.setattr("simverdict.steps.job_server.imports_for", lambda _: Imports([], [], ["json"], "storage"))
    before = set(psutil.Process().children())
    with job_server(STUDY, 1):
        assert job(tmp_path, "steps:absent").returncode == 1  # and so has ended altogether
        (server,) = set(psutil.Process().children()) - before
        while not server.children():
            pass
        (spare,) = server.children()
        if is_killed:
            spare.kill()
            while spare.status() != psutil.STATUS_ZOMBIE:
                pass
        assert [job(tmp_path, "storage:real", "any").returncode for _ in range(2)] == [0, 0]
        spare.wait(60)


@pytest.mark.parametrize(("more", "expected"), [("", False), ("measures: [my.py:f]", True)])
def test_other_array_libraries_are_hidden_unless_the_users_code_may_need_them(tmp_path, monkeypatch, more, expected):
    (tmp_path / "pint.py").touch()
    (tmp_path / "my.py").write_text("def f(observed, run):\n    return 0.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with job_server(load_study(write_study(tmp_path, more)), 1, plan=lambda: bool(find_spec("pint"))) as planned:
        assert planned() == expected


def test_only_the_plan_keeps_the_locks_and_its_error_reaches_the_command(tmp_path):
    def refuse():
        raise StudyError("No runs.")

    fcntl.flock(lock := os.open(tmp_path, os.O_RDONLY), fcntl.LOCK_EX)
    with job_server(STUDY, 1, [lock], refuse) as planned:
        with pytest.raises(StudyError, match="No runs"):
            planned()
        os.close(lock)
        fcntl.flock(lock := os.open(tmp_path, os.O_RDONLY), fcntl.LOCK_EX)
        os.close(lock)


def test_a_path_too_long_for_a_socket_means_no_server_but_still_a_plan(tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    with job_server(STUDY, 1, plan=lambda: 7) as planned:
        assert (JOB_SERVER in os.environ, planned()) == (False, 7)


def test_a_postponed_module_is_imported_at_its_first_use_and_a_hidden_one_after_the_block(monkeypatch):
    for name in ("colorsys", "wave"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with postponed("colorsys"), without("wave"):
        import colorsys

        with pytest.raises(ImportError):
            import wave
    assert "colorsys" not in sys.modules
    assert colorsys.rgb_to_hsv(1, 0, 0) == (0, 1, 1)
    import wave

    assert wave.WAVE_FORMAT_PCM == 1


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
