"""The step that draws the figures and writes the page."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from simverdict.engine.stage import Stage
from simverdict.report.ranking import write_report
from simverdict.report.story import Story
from simverdict.storage import load_record, read_json


def report(folder: Path) -> None:
    stage = Stage(folder)
    run, cores = read_json(stage.results / "run.json"), int(os.environ.get("SIMVERDICT_CORES", "1"))
    write_report(
        load_story(stage, run["settings"]), stage.results, run=run, named_inputs=stage.plan["inputs"], cores=cores
    )


def load_story(stage: Stage, settings: dict[str, Any]) -> Story:
    with (stage.results / "ranking.parquet").open("rb") as file:
        ranking = pd.read_parquet(file, use_threads=False)  # no threads, as the figures are drawn in forks
    return Story(
        load_record(stage.folder / "findings.npz"), ranking, read_json(stage.results / "summary.json"), settings
    )
