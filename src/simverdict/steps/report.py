"""The step that draws the figures and writes the page."""

from pathlib import Path

from simverdict.engine.stage import Stage
from simverdict.storage import read_json, write_text


def report(folder: Path) -> None:
    results = Stage(folder).results
    write_text(results / "report.html", str(len(read_json(results / "summary.json"))))
