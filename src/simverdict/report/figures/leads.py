"""The leading forecasts' score and skill against the lead."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.report.context import ReportContext, bracketed, capitalised
from simverdict.report.figures import runs
from simverdict.report.figures.canvas import Drawing
from simverdict.report.layout import distinguished, width_of
from simverdict.report.plot_data.leads import LeadScores
from simverdict.report.style import ACCENT, DASHED, DATA, FULL_WIDTH, NOTE, OTHER, SECOND, TROUBLE, new_figure

COLOURS = (DATA, ACCENT, OTHER, TROUBLE, SECOND, "#cc79a7", NOTE, "#8c510a")
MARKERS = "Do^svPXh"
LEADING, LOWEST_SKILL = 5, -1.0


def draw_leads(context: ReportContext) -> Drawing | None:
    """Draw the leading runs' scores at each lead, with the ties, and their skill against the baselines."""
    found = context.plot_data.leads
    if found is None or found.leads.size < 2:
        return None
    rows, figure = _rows(context, found), new_figure(FULL_WIDTH, 4.3)
    plots = figure.subplots(1, 1 + bool(found.against), squeeze=False)[0]
    _lines(plots[0], context, found, rows, found.scores, found.tied)
    plots[0].set(ylabel=bracketed(capitalised(found.label), context.units if found.has_units else None))
    plots[0].set_title("Score")
    over = ", over all sites and targets" * found.is_combined
    caption = (
        f"The {found.label} of {runs.which_runs(context, rows)} at each lead{over}; {context.plot_data.measure.best}er "
        "is better. A filled mark is first or tied for first at that lead."
    )
    if found.against:
        _lines(plots[1], context, found, rows, found.skill, found.beats_baseline)
        plots[1].axhline(0, **DASHED)
        low, high = plots[1].get_ylim()
        plots[1].set(ylabel="Median skill" if found.is_combined else "Skill", ylim=(max(low, LOWEST_SKILL), high))
        plots[1].set_title(f"Against {found.against}")
        caption += (
            " On the right, 1 is perfect and 0 is no better than whichever baseline is harder to beat at that lead. "
            f"There a filled mark is shown to beat it{' at most sites' * found.is_combined}."
        )
        caption += f" Skill below {LOWEST_SKILL:g} is cut off.".replace("-", "−") * bool(
            (found.skill[rows] < LOWEST_SKILL).any()
        )
    keys = [Line2D([], [], **_look(context, at, row)) for at, row in enumerate(rows)]
    names = [f" {name}" for name in distinguished([context.names[row] for row in rows], 1.9)]  # `_x` would be dropped
    across = int(FULL_WIDTH // (max(map(width_of, names)) + 0.5))
    figure.legend(keys, names, loc="outside upper left", ncols=across, borderpad=0.1, handlelength=2)
    return Drawing(figure, "Score against lead", caption, context.plot_data.when)


def _rows(context: ReportContext, found: LeadScores) -> Ints:
    """Return the leading runs, any other that is first at some lead, and a reference, while the colours last."""
    losses = np.nan_to_num(context.plot_data.measure.sign * found.scores[: context.ranked], nan=np.inf)
    wanted = [0, *losses.argmin(axis=0), *range(context.ranked, context.scored)[:2], *range(context.ranked)[:LEADING]]
    return np.sort(list(dict.fromkeys(map(int, wanted)))[: len(COLOURS)])


def _look(context: ReportContext, at: int, row: int) -> dict[str, Any]:
    line = {"linewidth": 2.2 if row == 0 else 1.1, "linestyle": "-" if row < context.ranked else ":"}
    return line | {"color": COLOURS[at], "marker": MARKERS[at], "markersize": 5.5}


def _lines(axes: Axes, context: ReportContext, found: LeadScores, rows: Ints, values: Floats, filled: Bools) -> None:
    for at, row in reversed(list(enumerate(rows))):
        look = _look(context, at, row)
        axes.plot(found.leads, values[row], markerfacecolor="white", **look)
        look["linestyle"] = ""
        axes.plot(found.leads[filled[row]], values[row][filled[row]], **look)
    axes.set_xlabel(bracketed("Lead", found.unit and f"{found.unit}s"))
    steps = [1, 1.2, 2.4, 3, 4.8, 6, 10] if found.unit == "hour" else [1, 2, 5, 10]
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=not (found.leads % 1).any(), steps=steps))
    axes.grid(axis="y")
