"""The `simverdict` command."""

import os

from simverdict.steps import ONE_THREAD


def main() -> None:
    os.environ.update(ONE_THREAD)  # before numpy is imported
    from simverdict.cli.commands import app

    app(prog_name="simverdict")
