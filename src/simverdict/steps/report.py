"""The step that draws the figures and writes the page."""

import os
from pathlib import Path

import pandas as pd

from simverdict.engine.stage import Stage
from simverdict.report.ranking import write_report
from simverdict.report.story import Story
from simverdict.storage import load_record, read_json


def report(folder: Path) -> None:
    stage = Stage(folder)
    with (stage.results / "ranking.parquet").open("rb") as file:
        ranking = pd.read_parquet(file, use_threads=False)  # no threads, as the figures are drawn in forks
    write_report(
        Story(load_record(folder / "findings.npz"), ranking, read_json(stage.results / "summary.json")),
        stage.results,
        run=read_json(stage.results / "run.json"),
        named_inputs=stage.plan["inputs"],
        cores=int(os.environ.get("SIMVERDICT_CORES", "1")),
    )
