"""The step that draws the figures and writes the page."""

import string
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from simverdict.cache.build import BuildFolder
from simverdict.report.context import ReportContext
from simverdict.report.figures.axis_scale import AxisScale, set_scales
from simverdict.report.figures.canvas import MOST_VECTOR_POINTS, dots
from simverdict.report.page import load_templates
from simverdict.report.ranking import Provenance, ranking_page
from simverdict.report.style import DATA, new_figure, save_figure, themed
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


def get_ready() -> None:
    """Load the templates, the fonts and all else that a first figure loads, while there is nothing to report yet."""
    load_templates()
    with themed():
        axes = (figure := new_figure(3, 3)).add_subplot(title=string.ascii_letters)
        set_scales(axes, AxisScale(0, 1, string.printable), AxisScale(0, 1))
        dots(axes, values := np.zeros(MOST_VECTOR_POINTS + 1), values, color=DATA)
        save_figure(figure, None, "", "")


def load_context(build: BuildFolder, settings: dict[str, Any]) -> ReportContext:
    """Load the tables and plot data that a build's page is made from."""
    with (build.results / "ranking.parquet").open("rb") as file:
        # `pd.read_parquet` would start threads, and the figures are drawn in forks.
        ranking = pq.ParquetFile(file, pre_buffer=False).read(use_threads=False).to_pandas(use_threads=False)
    return ReportContext(
        load_record(build.folder / PLOT_DATA), ranking, read_json(build.results / "summary.json"), settings
    )
