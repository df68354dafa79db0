"""The report of a ranking that was made in memory, as an object to save or to show in a notebook."""

import os
import platform
from dataclasses import dataclass, field
from datetime import UTC, datetime
from html import escape
from importlib.metadata import version
from pathlib import Path

from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.scorecard.tables import RIVALS, rivals_at_each_site
from simverdict.ranking.verdict.summary import summarise
from simverdict.report.context import ReportContext
from simverdict.report.plot_data.collect import collect_plot_data, records_of
from simverdict.report.ranking import LIBRARIES, Provenance, ranking_page
from simverdict.report.style import themed
from simverdict.storage import write_text


@dataclass(frozen=True)
class Report:
    """A report. As the last value of a notebook's cell, it shows itself."""

    verdict: str
    html: str = field(repr=False)  # the whole page

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page as one file that needs no network, and return its path."""
        write_text(target := Path(path).expanduser(), self.html)
        return target

    def _repr_html_(self) -> str:
        # In a frame, so that its styles and the notebook's leave each other alone.
        look = "width:100%;height:80vh;min-height:600px;border:1px solid #dfe3e8;background:#fff"
        return f'<iframe title="simverdict report" style="{look}" srcdoc="{escape(self.html)}"></iframe>'


def make_report(scorecard: Scorecard) -> Report:
    """Make the report of a scorecard without writing any file."""
    context = context_of(scorecard)
    versions = {name: version(name) for name in ("simverdict", *LIBRARIES) if name not in ("python", "snakemake")}
    provenance = Provenance(datetime.now(UTC).isoformat(), versions | {"python": platform.python_version()})
    with themed():
        return Report(context.summary["verdict"], ranking_page(context, provenance))


def context_of(scorecard: Scorecard) -> ReportContext:
    """Gather the plot data, table and summary of a scorecard, from which its report is made."""
    overall = scorecard.overall
    rivals = rivals_at_each_site(overall.rankings, overall.names(overall.ranked[: RIVALS + 1]))
    plot_data = collect_plot_data(scorecard, lambda: rivals, lambda: records_of(scorecard))
    by_target = {each.name: each.settings for each in plot_data.targets}
    settings = by_target.get("", {"targets": by_target})
    return ReportContext(plot_data, scorecard.table, summarise(scorecard), settings)
