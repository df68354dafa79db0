"""The step that draws the figures and writes the page."""

from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from simverdict.cache.build import BuildFolder
from simverdict.report.context import ReportContext
from simverdict.report.ranking import Provenance, ranking_page
from simverdict.report.style import themed
from simverdict.steps import cores_of_job
from simverdict.steps.ranking import PLOT_DATA
from simverdict.storage import load_record, read_json, write_text


def report(plan: Path) -> None:
    """Draw the figures and write the page of a build that has been gathered."""
    build = BuildFolder(plan.parent)
    run, cores = read_json(build.results / "run.json"), cores_of_job()
    provenance = Provenance(run["made"], run["versions"], build.plan["inputs"], len(run["inputs"]), run["left_out"])
    with themed():
        page = ranking_page(load_context(build, run["settings"]), provenance, build.results, cores)
    write_text(build.results / "report.html", page)


def load_context(build: BuildFolder, settings: dict[str, Any]) -> ReportContext:
    """Load the tables and plot data that a build's page is made from."""
    with (build.results / "ranking.parquet").open("rb") as file:
        # `pd.read_parquet` would start threads, and the figures are drawn in forks.
        ranking = pq.ParquetFile(file, pre_buffer=False).read(use_threads=False).to_pandas(use_threads=False)
    return ReportContext(
        load_record(build.folder / PLOT_DATA), ranking, read_json(build.results / "summary.json"), settings
    )
