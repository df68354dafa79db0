"""What the commands print."""

import csv
import os
import re
import shutil
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from simverdict.data.numbers import briefly
from simverdict.data.wording import count, listed
from simverdict.storage import read_json

ROWS_SHOWN = 10
REASONS_SHOWN, NAMES_SHOWN = 3, 5
MAX_WIDTH = 110
# A file name may hold these, and a terminal would obey them.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
ENDINGS = {
    "settled": "The search has settled: further runs are unlikely to be told from the best.",
    "spent": "The search has not settled, so a better run may exist. Raise `simulate.runs` to go on.",
    "exhausted": "That is every combination in `space`.",
}
# Where Snakemake's log gives the cause of a failure, from the most exact to the least.
CAUSES = (
    r"(?s)SLURM sbatch failed\. The error message was '(.*?)'\.$",
    r"(?s)Job submission failed with exception: (.*?)For further error details",
    r"(?:^[\w.]*(?:Error|Exception)\b.*: \S|^.*\berror: ).*",
    r"^ +message: (\S.*?)(?:For further error details|$)",
    r"^\w+Error.*:\n(?!At least one job)(.+)",
)


def say(*paragraphs: str, error: bool = False) -> None:
    """Print text without control characters, wrapped if it goes to a terminal."""
    stream = sys.stderr if error else sys.stdout
    for line in "\n".join(paragraphs).split("\n"):
        line = CONTROL_CHARACTERS.sub("?", line)
        if stream.isatty() and len(line) > (width := min(shutil.get_terminal_size().columns, MAX_WIDTH)):
            indent = " " * (len(line) - len(line.lstrip()))
            line = textwrap.fill(line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        print(line.encode(stream.encoding, "replace").decode(stream.encoding), file=stream)


def shortest(path: Path) -> str:
    """Return a path relative to the working directory, if it is inside."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def show_result(results: Path) -> None:
    """Print the verdict, the top of the ranking, what was set aside and what has changed."""
    summary, counts = read_json(results / "summary.json"), read_json(results / "run.json")
    say(*([summary["headline"], ""] if "headline" in summary else []), summary["verdict"], "")
    if "rank_by" in summary:
        say(*_top_of_ranking(results, "score" if summary["combine"] else summary["rank_by"], summary["ranked"]), "")
        if summary["set_aside"]:
            say("Set aside:", *_by_reason(_set_aside(results), "the report"), "")
    if left_out := counts.get("left_out"):
        say("Matched, but left out:", *_by_reason(left_out, "run.json"), "")
    if (changes := counts.get("changes")) and changes["previous_best"] is not None:
        say(*_what_changed(changes, summary["best"]), "")
    if search := counts.get("search"):
        made = f"{count(search['runs'], 'run')} in {count(search['rounds'], 'round')}"
        say(f"Simulated {made}. {ENDINGS[search['ended']]}")
    say(f"{counts['evaluated']:,} evaluated, {counts['reused']:,} reused. Report: {shortest(results / 'report.html')}")


def cause_of_failure(log: Path) -> str:
    """Return the message for a failed job, with the most exact cause that Snakemake's log gives."""
    text = log.read_text(encoding="utf-8", errors="replace")
    first = next(filter(None, (re.search(pattern, text, re.MULTILINE) for pattern in CAUSES)), None)
    cause = f": {' '.join(first[first.lastindex or 0].split())[:400]}" if first else ""
    if shutil.disk_usage(log.parent).free < 1e6:
        cause = ": the disk is full"
    return (
        f"A job failed{cause}\nEarlier results and finished batches are kept, and the same command goes on from them. "
        f"Snakemake's log: {shortest(log)}"
    )


@contextmanager
def progress_bar(state: Callable[[], tuple[str, int, int]]) -> Iterator[None]:
    """Show on a terminal what `state` returns, for as long as the block runs."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[count]}"), TimeElapsedColumn()
    bar = Progress(*columns)
    task = bar.add_task("", count="")

    def current() -> Progress:
        doing, done, total = state()
        bar.tasks[0].total = total or None  # without a total the bar pulses
        bar.update(task, description=doing, completed=done, count=f"{done:,}/{total:,}" if total else "")
        return bar

    # Standard error itself is about to be sent to the log.
    with os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding) as terminal:
        screen = Console(file=terminal, width=min(shutil.get_terminal_size().columns, MAX_WIDTH))
        with Live(get_renderable=current, console=screen, transient=True, redirect_stdout=False, redirect_stderr=False):
            yield


def _what_changed(changes: dict[str, Any], best: str) -> list[str]:
    words = {"added": "New", "changed": "Changed", "gone": "Gone"}
    lines = [f"  {word}: {listed(changes[key], NAMES_SHOWN)}" for key, word in words.items() if changes[key]]
    before = changes["previous_best"]
    leader = f"{best} still leads." if before == best else f"The leader changed from {before} to {best}."
    if not lines:
        return [f"Since the last result, no run is new, changed or gone. {leader}"]
    return ["Since the last result:", *lines, f"  {leader}"]


def _rows(results: Path) -> Iterator[dict[str, str]]:
    with (results / "ranking.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield row | {"simulation": re.sub(r"^'(?=\s*[=+\-@])", "", row["simulation"])}


def _top_of_ranking(results: Path, measure: str, ranked: int) -> list[str]:
    def number(text: str, digits: int) -> str:
        return briefly(float(text), digits) if text else ""

    table = [["rank", "simulation", measure, "gap", "its interval", "tied"]]
    for row in islice(_rows(results), min(ranked, ROWS_SHOWN)):
        numbers = number(row["score"], 5), number(row["gap"], 3)
        ends = [number(row[end], 2) for end in ("gap_lower", "gap_upper") if float(row["gap_se"] or 0)]
        tied = "yes" if row["tied"] == "True" else "no*" if ends and float(row["gap_lower"]) <= 0 else "no"
        table.append([row["rank"], row["simulation"], *numbers, " to ".join(ends), tied])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(cell.ljust(widths[at]) if at in (1, 5) else cell.rjust(widths[at]) for at, cell in enumerate(cells))
        for cells in table
    ]
    more = [f"      and {ranked - ROWS_SHOWN:,} more"] if ranked > ROWS_SHOWN else []
    if any(cells[-1] == "no*" for cells in table):
        more.append("* Its interval reaches zero, but another test rules it out. The report says which.")
    return [line.rstrip() for line in lines] + more


def _set_aside(results: Path) -> dict[str, str]:
    return {row["simulation"]: row["reason"] for row in _rows(results) if row["reason"]}


def _by_reason(reasons: dict[str, str], in_full: str) -> list[str]:
    names = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    groups = sorted(names.items(), key=lambda group: -len(group[1]))
    lines = [
        f"  {runs[0]}{f' and {len(runs) - 1:,} more' if runs[1:] else ''}: {reason}"
        for reason, runs in groups[:REASONS_SHOWN]
    ]
    rest = sum(len(runs) for _, runs in groups[REASONS_SHOWN:])
    return [*lines, *([f"  and {rest:,} for other reasons, given in {in_full}"] if rest else [])]
