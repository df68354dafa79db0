"""The manual's pages on the command and the Python functions, from their own help and docstrings."""

import inspect
import re
from collections.abc import Callable

from typer.main import get_command

import simverdict
from simverdict.cli.commands import app

COMMAND = """\
# The command

<!-- Written by `make generate` from src/simverdict/cli/commands.py. -->

The exit status is 0 on success, and 2 where the study or its data cannot be used. The message then names the cause.
"""

PYTHON = """\
# Python

<!-- Written by `make generate` from the docstrings. -->

The [notebook tutorial](../tutorials/notebook.md) shows these functions at work. They run in your own process, and keep
no cache. `simverdict.SNAKEFILE` is the path of the workflow, for use as a Snakemake module. `simverdict.StudyError` is
a `ValueError` whose message names what is wrong with the data or settings.
"""


def command_page() -> str:
    sections = [COMMAND]
    for name, command in get_command(app).commands.items():
        arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
        sections.append(f"## {name}\n\n`simverdict {' '.join([name, *arguments])}`\n\n{command.help}\n")
        rows = []
        for each in (each for each in command.params if each.help):
            words = [" / ".join(each.opts + each.secondary_opts)] * (each.param_type_name == "option")
            rows.append(f"| `{' '.join([*words, each.metavar or '']).strip().replace('|', ' or ')}` | {each.help} |\n")
        if rows:
            sections.append("| Argument | Meaning |\n|---|---|\n" + "".join(rows))
    return "\n".join(sections)


def python_page() -> str:
    names = ("rank", "score", "report", "suggest", "measure")
    return "\n".join([PYTHON, *(_section(getattr(simverdict, name)) for name in names)])


def _section(function: Callable[..., object]) -> str:
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    call = f"simverdict.{function.__name__}{inspect.Signature(bare)}"
    parts = [f"## {function.__name__}", f"```python\n{call}\n```"]
    for paragraph in inspect.getdoc(function).split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if title == "Args":
            entries = (" ".join(each.split()).split(": ", 1) for each in re.split(r"\n    (?! )", body))
            rows = (f"| `{name}` | {meaning} |" for name, meaning in entries)
            parts.append("\n".join(["| Argument | Meaning |", "|---|---|", *rows]))
        else:
            parts.append(f"**{title}:** {' '.join(body.split())}" if body else paragraph)
    return "\n\n".join(parts) + "\n"
