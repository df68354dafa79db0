"""The `simverdict` command."""

import os
import sys
from pathlib import Path

from simverdict.data.imports import lasting
from simverdict.steps import prepare_process


def main() -> None:
    """Run the command that the process's arguments name."""
    prepare_process()
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller, so the next file opened would take its number
            setattr(sys, name, stream := Path(os.devnull).open(mode))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
    with lasting():
        from simverdict.cli.commands import app

    app(prog_name="simverdict")
