"""A process that imports the libraries once, and forks each local job. Importing them takes most of a small job.

The rules are the same with or without it: a job hands its work over if `SIMVERDICT_JOB_SERVER` names a socket.
"""

import gc
import json
import math
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.process import BaseProcess
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory

from simverdict.cache.isolation import FORK
from simverdict.steps import MEMORY_KEPT, prepare_process
from simverdict.steps.job import JOB_SERVER, run_step
from simverdict.study.base import Study
from simverdict.study.ranking import RankingStudy

# For each kind of study, what is imported before the first job, and what while no job waits.
IMPORTS = {
    "ranking": (
        ("simverdict.steps.evaluate", "pandas"),
        (
            "simverdict.steps.review",
            "simverdict.steps.gather",
            "statsmodels.nonparametric.smoothers_lowess",
            "simverdict.steps.report",
        ),
    ),
    "point_pattern": (("simverdict.model_choice.steps.sample",), ("simverdict.model_choice.steps.conclude",)),
}
READERS = {".nc": "netcdf_file", ".tif": "geotiff"}
LARGE_BYTES = {".nc": 100_000_000, ".tif": 2_000_000}  # of observations that are worth compiled loops


@contextmanager
def job_server(study: Study) -> Iterator[None]:
    """Run the server for as long as the block, on a socket in a folder that only the user can enter."""
    with TemporaryDirectory() as folder:
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                listener.bind(address := str(Path(folder, "jobs")))
            except OSError:  # a socket's path is limited to about 100 characters
                yield
                return
            listener.listen(socket.SOMAXCONN)
            command = [sys.executable, "-P", "-m", __name__, study.kind, str(listener.fileno()), *_needed_by(study)]
            quiet = subprocess.DEVNULL
            server = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=quiet,
                stderr=quiet,
                pass_fds=[listener.fileno()],
                env=MEMORY_KEPT | dict(os.environ),
            )
        with server:
            os.environ[JOB_SERVER] = address
            try:
                yield
            finally:
                del os.environ[JOB_SERVER]
                server.kill()


def _needed_by(study: Study) -> set[str]:
    """Guess which readers and compiled loops the jobs will import. A wrong guess costs only time."""
    targets = study.by_target.values() if isinstance(study, RankingStudy) else ()
    suffixes = {Path(source.path).suffix for each in targets for source in each.simulations}
    needed = {f"simverdict.readers.{READERS.get(suffix, 'columns')}" for suffix in suffixes}
    with suppress(OSError):
        observed = [each.locate(each.observed.path) for each in targets]
        if any(path.stat().st_size > LARGE_BYTES.get(path.suffix, math.inf) for path in observed):
            needed.add("simverdict.data.long_merge")
    return needed


def serve(kind: str, listener: socket.socket, readers: list[str]) -> None:
    """Fork a process for each job, until standard input closes, as it does when the command ends in any way."""
    prepare_process()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    first, later = map(list, IMPORTS.get(kind, ((), ())))
    for module in first + readers:
        import_module(module)
    jobs: dict[int, tuple[BaseProcess, socket.socket]] = {}
    while True:
        ready = select([0, listener.fileno(), *jobs], [], [], 0 if later else None)[0]
        if 0 in ready:
            return
        for ended in jobs.keys() & ready:
            process, client = jobs.pop(ended)
            process.join()
            with client, suppress(OSError):
                client.sendall(str(process.exitcode).encode())
        if listener.fileno() in ready:
            client = listener.accept()[0]
            process = _start(client, listener)
            jobs[process.sentinel] = process, client
        if not ready:
            import_module(later.pop(0))


def _start(client: socket.socket, listener: socket.socket) -> BaseProcess:
    streams = socket.recv_fds(client, 1, 3)[1]
    with client.makefile("rb") as request:
        folder, environment, arguments = json.load(request)

    def work() -> None:
        listener.close()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.exit(run_step(*arguments))

    gc.freeze()  # or each fork copies the pages that its collector visits
    (process := FORK.Process(target=work)).start()
    for stream in streams:
        os.close(stream)
    return process


if __name__ == "__main__":
    serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])), sys.argv[3:])
    os._exit(0)  # without waiting for the jobs
