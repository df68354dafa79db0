"""One job of the workflow: a step that runs here, or in a fork of the job server."""

import sys
from importlib import import_module
from pathlib import Path

from simverdict.errors import StudyError
from simverdict.steps import STUDY_ERROR, prepare_process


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
