"""The page of a choice between two models."""

from importlib.metadata import version
from pathlib import Path

from markupsafe import Markup

from simverdict.model_choice.inference import BOTH, NEITHER
from simverdict.model_choice.page import figures
from simverdict.model_choice.page.plot_data import PlotData, cautions, conclusion
from simverdict.report.page import fill_page
from simverdict.report.references import cited_in
from simverdict.report.style import save_figure, themed
from simverdict.storage import write_text

HEADLINES = {BOTH: "Both models fit", NEITHER: "Neither model fits"}


@themed()
def write_report(results: Path, plot_data: PlotData) -> None:
    """Write report.html and its figures for a model choice into the results folder."""
    review = plot_data.review
    traces = figures.traces_figure(review.pool.chains, review.question.statistics)
    page = fill_page(
        "choice.html",
        plot_data=plot_data,
        headline=_headline(plot_data),
        conclusion=conclusion(review),
        cautions=list(cautions(plot_data)),
        drawings={name: _drawings(results, plot_data, name, at + 1) for at, name in enumerate(plot_data.clouds)},
        traces=save_figure(traces, results, "traces", "Each chain's slowest statistic, draw by draw"),
        cited_in=cited_in,
        most_traces=figures.MOST_TRACES,
        version=version("simverdict"),
    )
    write_text(results / "report.html", page)


def _headline(plot_data: PlotData) -> str:
    choice = plot_data.review.choice
    headline = HEADLINES.get(choice, f"The {choice} model is chosen")
    return f"{headline}, but see the caution" if any(cautions(plot_data)) else headline


def _drawings(results: Path, plot_data: PlotData, model: str, position: int) -> dict[str, tuple[Markup, str]]:
    """Draw and save a model's figures, and return each one's markup and file name by its kind.

    A user's name for a model need not suit a file, so such a model's files are named by its `position`.
    """
    drawn = {"statistics": figures.scatter_figure(plot_data, model)}
    if plot_data.pattern:
        drawn["patterns"] = figures.patterns_figure(plot_data.pattern, model)
    if plot_data.review.leftovers[model]:
        drawn["leftovers"] = figures.leftovers_figure(plot_data.review.leftovers[model])
    names = {kind: f"{kind}_{model if plot_data.pattern else position}" for kind in drawn}
    return {
        kind: (save_figure(figure, results, names[kind], f"The {kind} of the {model} model"), names[kind])
        for kind, figure in drawn.items()
    }
