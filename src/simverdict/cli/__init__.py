"""The `simverdict` command."""

from simverdict.steps import prepare_process


def main() -> None:
    prepare_process()
    from simverdict.cli.commands import app

    app(prog_name="simverdict")
