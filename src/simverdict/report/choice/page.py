"""The page of a choice between two models."""

from importlib.metadata import version
from pathlib import Path

from markupsafe import Markup

from simverdict.likelihood.inference import BOTH, NEITHER
from simverdict.report.choice import figures
from simverdict.report.choice.findings import Findings, cautions, conclusion
from simverdict.report.page import write_page
from simverdict.report.style import save_figure

HEADLINES = {BOTH: "Both models fit", NEITHER: "Neither model fits"}


def write_report(results: Path, findings: Findings) -> None:
    review = findings.review
    traces = figures.traces_figure(review.pool.chains, review.question.statistics)
    write_page(
        results / "report.html",
        "choice.html",
        findings=findings,
        headline=_headline(findings),
        conclusion=conclusion(review),
        cautions=list(cautions(findings)),
        drawings={name: _drawings(results, findings, name, at + 1) for at, name in enumerate(findings.clouds)},
        traces=save_figure(traces, results, "traces", "Each chain's slowest statistic, draw by draw"),
        most_traces=figures.MOST_TRACES,
        version=version("simverdict"),
    )


def _headline(findings: Findings) -> str:
    choice = findings.review.choice
    if findings.standing and all(map(findings.misfits, findings.standing)):
        if choice == BOTH:
            return "Neither model is rejected, but neither describes the data"
        return f"The {choice} model stands, but does not describe the data"
    headline = HEADLINES.get(choice, f"The {choice} model is chosen")
    return f"{headline}, but see the caution" if any(cautions(findings)) else headline


def _drawings(results: Path, findings: Findings, model: str, position: int) -> dict[str, tuple[Markup, str]]:
    """A model's figures, each with its file's name. A user's name for a model need not suit a file."""
    drawn = {"statistics": figures.scatter_figure(findings, model)}
    if findings.pattern:
        drawn["patterns"] = figures.patterns_figure(findings.pattern, model)
    if findings.leftovers[model]:
        drawn["leftovers"] = figures.leftovers_figure(findings.leftovers[model])
    names = {kind: f"{kind}_{model if findings.pattern else position}" for kind in drawn}
    return {
        kind: (save_figure(figure, results, names[kind], f"The {kind} of the {model} model"), names[kind])
        for kind, figure in drawn.items()
    }
