"""The figures of a ranking. Each is drawn once, as a file that the page also embeds."""

import gc
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup

from simverdict.report.context import ReportContext
from simverdict.report.figures import (
    calibration,
    categories,
    checks,
    gaps,
    leads,
    members,
    paired_scores,
    panel,
    parameters,
    profile,
    site_map,
    sites,
    spread,
    taylor,
    views,
)
from simverdict.report.figures.canvas import Drawing
from simverdict.report.marks import marks_of
from simverdict.report.style import save_figure

MOST_PORTRAITS = 3  # of the periods that do not rank
MOST_PROCESSES = 4  # the slowest figure takes a quarter of the time

Draw = Callable[[ReportContext], Drawing | None]  # None where the figure does not apply
_IN_HAND: dict[str, Callable[[], Drawing | None]] = {}  # in a worker, the figures of its report

# By file name, the slowest first.
OF_ONE_SITE: dict[str, Draw] = {
    "diagnostics_1": partial(panel.draw_panel, row=0),
    "diagnostics_2": partial(panel.draw_panel, row=1),
    "maps": views.draw_maps,
    "series": views.draw_series,
    "profile": profile.draw_profile,
    "members": members.draw_members,
    "boxes": spread.draw_boxes,
    "checks": checks.draw_checks,
    "densities": spread.draw_densities,
    "taylor": taylor.draw_taylor,
    "moments": spread.draw_moments,
    "quantiles": spread.draw_quantiles,
}
OF_CATEGORIES: dict[str, Draw] = {
    "outcomes": categories.draw_outcomes,
    "confusion": categories.draw_confusion,
    "reliability": categories.draw_reliability,
}
OF_MANY_SITES: dict[str, Draw] = {
    "portrait": sites.draw_portrait,
    "site_scores": sites.draw_site_scores,
    "site_map": site_map.draw_site_map,
    "trade_off": paired_scores.draw_trade_off,
}
OF_ANY_STUDY: dict[str, Draw] = {
    "parameters": parameters.draw_parameters,
    "band": calibration.draw_band,
    "parameter_pairs": calibration.draw_pairs,
    "progress": calibration.draw_progress,
    "leads": leads.draw_leads,
    "gaps": gaps.draw_gaps,
    "leaders": gaps.draw_leaders,
    "periods": paired_scores.draw_periods,
    "performance": categories.draw_performance,
}


def figures_of(context: ReportContext) -> dict[str, Callable[[], Drawing | None]]:
    """Return a function that draws each figure of a report, by file name."""
    if not context.is_combined:
        own = OF_CATEGORIES if context.site.categories else OF_ONE_SITE
        dated = {name: partial(_at_site, draw) for name, draw in own.items()}
        return {name: partial(draw, context) for name, draw in (dated | OF_ANY_STUDY).items()}
    figures: dict[str, Callable[[], Drawing | None]] = {}
    for at in range(len(context.plot_data.sites)):
        there = context.at_site(at)
        names = (
            ["diagnostics_1", "members"] * (at == 0)
            + ["maps", "series", "profile"]
            + ["densities"] * (not there.paired)
        )
        own = OF_CATEGORIES if there.site.categories else {name: OF_ONE_SITE[name] for name in names}
        figures |= {f"site_{at + 1}_{name}": partial(_at_site, draw, there) for name, draw in own.items()}
    for at, period in enumerate(context.plot_data.periods[:MOST_PORTRAITS]):
        figures[f"portrait_{at + 2}"] = partial(sites.draw_portrait, context, period)
    return figures | {name: partial(draw, context) for name, draw in (OF_MANY_SITES | OF_ANY_STUDY).items()}


def _at_site(draw: Draw, context: ReportContext) -> Drawing | None:
    """Draw a figure of the site in focus, and give it that site's dates."""
    return (drawing := draw(context)) and replace(drawing, when=drawing.when or context.site.when)


class Saved(NamedTuple):
    """A saved figure as the page embeds it."""

    svg: Markup
    title: str
    caption: str
    marks: list[dict[str, Any]]


@contextmanager
def saving_figures(context: ReportContext, results: Path | None, cores: int) -> Iterator[dict[str, Saved]]:
    """Draw every figure that applies while the block runs, and save it under any `results`.

    Yields a dictionary that holds them by file name once the block has ended.
    """
    figures, saved = figures_of(context), dict[str, Saved]()
    with ExitStack() as ending:
        if gc.isenabled():  # it would search all that was imported, again and again
            gc.disable()
            ending.callback(gc.enable)
        if cores == 1:
            drawn: Iterator[Saved | None] = (_save(draw, results, name) for name, draw in figures.items())
        else:
            # Forked, so that no worker imports anything again, or is sent the plot data.
            pool = ProcessPoolExecutor(min(cores, MOST_PROCESSES), get_context("fork"), _IN_HAND.update, (figures,))
            drawn = ending.enter_context(pool).map(partial(_save_in_worker, results), figures)
        yield saved
        saved |= {name: each for name, each in zip(figures, drawn, strict=True) if each}


def _save_in_worker(results: Path | None, name: str) -> Saved | None:
    return _save(_IN_HAND[name], results, name)


def _save(draw: Callable[[], Drawing | None], results: Path | None, name: str) -> Saved | None:
    drawing = draw()
    if drawing is None:
        return None
    svg = save_figure(drawing.figure, results, name, drawing.title, drawing.when)
    return Saved(svg, drawing.title, drawing.caption, marks_of(drawing.figure))
