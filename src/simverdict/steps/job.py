"""One job of the workflow: a step that runs here, or in a fork of the job server."""

import json
import os
import signal
import socket
import sys
from importlib import import_module
from pathlib import Path

from simverdict.errors import StudyError
from simverdict.steps import STUDY_ERROR, prepare_process

JOB_SERVER = "SIMVERDICT_JOB_SERVER"


def run_job(arguments: list[str]) -> int:
    """Run a step in the job server if there is one, and else here. Returns its exit status."""
    with socket.socket(socket.AF_UNIX) as server:
        if JOB_SERVER in os.environ and not server.connect_ex(os.environ[JOB_SERVER]):
            return _hand_over(server, arguments)
    return run_step(*arguments)


def run_step(cache: str, step: str, *paths: str) -> int:
    """Call `MODULE:FUNCTION` with the paths, and return 0, 1 if memory ran out, or 2 if the study is at fault."""
    prepare_process()
    module, function = step.split(":")
    if (refusal := Path(cache, STUDY_ERROR)).exists():  # a retry would only meet it again
        print(refusal.read_text(encoding="utf-8"), file=sys.stderr)
        return 2
    try:
        getattr(import_module(f"simverdict.{module}"), function)(*(Path(path).absolute() for path in paths))
    except StudyError as error:
        from simverdict.storage import write_text

        # Snakemake reports only that a job failed; this tells the command that the study is at fault.
        write_text(refusal, str(error))
        print(error, file=sys.stderr)
        return 2
    except MemoryError:
        print("MemoryError: there is not enough memory", file=sys.stderr)
        return 1
    return 0


def _hand_over(server: socket.socket, arguments: list[str]) -> int:
    socket.send_fds(server, [b"."], [0, 1, 2])
    server.sendall(json.dumps([str(Path.cwd()), dict(os.environ), arguments]).encode())
    server.shutdown(socket.SHUT_WR)
    status = int(server.recv(16) or -signal.SIGKILL)
    if status < 0:  # end as the fork did, for the shell to report
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status
