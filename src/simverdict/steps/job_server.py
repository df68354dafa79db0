"""A process that imports the libraries once, and forks each local job. Importing them takes most of a small job.

The rules are the same with or without it: a job hands its work over if `SIMVERDICT_JOB_SERVER` names a socket.
"""

import fcntl
import json
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory
from typing import Any

from simverdict.cache.digests import code_digest, evaluating_code
from simverdict.cache.isolation import FORK, Outcome
from simverdict.data.imports import hide
from simverdict.steps import NO_ALLOCATOR_THREAD, ONE_THREAD, prepare_process
from simverdict.steps.job import run_step
from simverdict.steps.job_client import JOB_SERVER
from simverdict.steps.preloading import Imports, imports_for, preload
from simverdict.study.base import Study

QUIET_SECONDS = 0.03  # within which the jobs of one round arrive


@contextmanager
def job_server(
    study: Study, cores: int, locks: Sequence[int] = (), plan: Callable[[], Any] | None = None
) -> Iterator[Callable[[], Any]]:
    """Run the server for as long as the block, as a fork of this process, which `prepare_process` has set up.

    The server calls `plan` in a fork as soon as it can, and only that fork keeps the `locks`. Yields a function that
    waits for the result.
    """
    imports, planned = imports_for(study), Outcome()

    def work() -> None:
        # SIGIO ends the server as soon as the command has gone, so that it does not hold the locks while it imports.
        fcntl.fcntl(theirs, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        ours.close()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if sys.path[0] == str(Path.cwd()):  # as `python -m` has it, but no job on a cluster would
            del sys.path[0]
        hide(*imports.never)
        planner = None
        if plan:
            preload(imports.to_plan)
            evaluating_code()
            planner = planned.start(plan)
        for lock in locks:
            os.close(lock)
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
        _serve(listener, theirs.fileno(), imports, cores, planner)

    ours, theirs = socket.socketpair()
    with ours, _listener() as listener:
        (server := FORK.Process(target=work)).start()
        for own in (listener, theirs, planned.sender):
            own.close()
        try:
            yield planned.wait
        finally:
            if plan and not planned.receiver.closed:  # the plan is no longer wanted, and must not keep the locks
                _kill_descendants(server)
            server.kill()
            server.join()


@contextmanager
def separate_job_server(study: Study, cores: int) -> Iterator[None]:
    """Run the server for as long as the block, in a new interpreter: a user's workflow may not be safe to fork."""
    with _listener() as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, json.dumps([listener.fileno(), imports_for(study), cores])],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=os.environ | ONE_THREAD | NO_ALLOCATOR_THREAD,
        )
        listener.close()
        with server:
            try:
                yield
            finally:
                server.kill()


def _kill_descendants(process: BaseProcess) -> None:
    import psutil

    with suppress(psutil.Error):
        (parent := psutil.Process(process.pid)).suspend()
        descendants = parent.children(recursive=True)
        for each in descendants:
            with suppress(psutil.Error):
                each.kill()


@contextmanager
def _listener() -> Iterator[socket.socket]:
    """Yield a socket in a folder that only the user can enter, and name it to the jobs if it can be bound."""
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener, ExitStack() as undo:
        with suppress(OSError):  # a socket's path is limited to about 100 characters
            listener.bind(address := str(Path(folder, "jobs")))
            listener.listen(socket.SOMAXCONN)
            os.environ[JOB_SERVER] = address
            undo.callback(os.environ.pop, JOB_SERVER, None)
        yield listener


def _serve(
    listener: socket.socket, command: int, imports: Imports, cores: int, planner: BaseProcess | None = None
) -> None:
    """Fork a process for each job, until the link to the command closes, as it does when that ends in any way."""
    if not listener.getsockname():
        return
    preload([*imports.to_plan, *imports.for_first_jobs])
    evaluating_code()  # which most jobs ask for
    jobs: dict[int, tuple[BaseProcess, socket.socket]] = {}
    # A spare fork gets ready for the last step once a core is free, so that no job waits for those imports.
    spare, wants_spare, has_begun, later = None, bool(imports.last_step), False, list(imports.for_later_jobs)
    while later and cores > 1 and planner and planner.is_alive():  # no job can come yet
        preload([later.pop(0)])
    while True:
        is_idle = has_begun and (later or (wants_spare and len(jobs) < cores))
        ready = select([command, listener.fileno(), *jobs], [], [], QUIET_SECONDS if is_idle else None)[0]
        if command in ready:
            os._exit(0)  # without waiting for the jobs
        for ended in jobs.keys() & ready:
            process, client = jobs.pop(ended)
            process.join()
            with client, suppress(OSError):
                client.sendall(((process.exitcode or 0) % 256).to_bytes())
        if listener.fileno() in ready:
            streams, request = _receive(client := listener.accept()[0])
            is_last, has_begun = marshal.loads(request)[2][1].partition(":")[0] == imports.last_step, True
            process, link = spare if is_last and spare and spare[0].is_alive() else _fork(listener, [])
            if is_last:
                spare, wants_spare = None, False
            _pass_on(link, [*streams, os.dup(client.fileno())], request)
            jobs[process.sentinel] = process, client
        if not ready and later:
            preload(later)
            later = []
            code_digest()
        if not ready and wants_spare and len(jobs) < cores:
            spare, wants_spare = _fork(listener, [f"simverdict.{imports.last_step}"]), False


def _fork(listener: socket.socket, modules: list[str]) -> tuple[BaseProcess, socket.socket]:
    """Start a process that imports modules, and then runs the job that is passed to the returned socket."""

    def work() -> None:
        listener.close()
        link.close()
        preload(modules)
        streams, request = _receive(own)
        if not request:  # the server has gone
            return
        for number, stream in enumerate(streams[:3]):
            os.dup2(stream, number)
            os.close(stream)
        os.set_inheritable(streams[3], False)
        folder, environment, arguments = marshal.loads(request)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        # A user's workflow may set this for its jobs alone.
        sys.path[:0] = [each for each in os.getenv("PYTHONPATH", "").split(":") if each and each not in sys.path]
        if status := run_step(*arguments):
            sys.exit(status)
        # The workflow need not wait while this process's memory is given back.
        sys.stdout.flush()
        sys.stderr.flush()
        os.closerange(0, 3)
        os.write(streams[3], bytes(1))
        os._exit(0)

    link, own = socket.socketpair()
    with own:
        (process := FORK.Process(target=work)).start()
    return process, link


def _receive(link: socket.socket) -> tuple[list[int], bytes]:
    """Return a job's standard streams, then any link to its client; and its folder, environment and arguments."""
    streams = socket.recv_fds(link, 1, 4)[1]
    with link.makefile("rb") as request:
        return streams, request.read()


def _pass_on(link: socket.socket, streams: list[int], request: bytes) -> None:
    with link, suppress(OSError):  # a process that has been killed fails its job
        socket.send_fds(link, [b"."], streams)
        link.sendall(request)
        link.shutdown(socket.SHUT_WR)
    for stream in streams:
        os.close(stream)


if __name__ == "__main__":
    prepare_process()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _number, _imports, _cores = json.loads(sys.argv[1])
    hide(*Imports(*_imports).never)
    _serve(socket.socket(fileno=_number), 0, Imports(*_imports), _cores)
