"""The heat map of every check of the leading runs, over the shares of all runs once those are many."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from simverdict.data.numbers import count
from simverdict.regression.checks.judge import CHECKS, STATUSES
from simverdict.report.context import ReportContext
from simverdict.report.figures.canvas import Drawing, legend
from simverdict.report.figures.runs import ROW_HEIGHT, name_rows, which_runs
from simverdict.report.style import FULL_WIDTH, NOTE, REFERENCE, new_figure, seaborn

FILLS = {"fail": "#dd7a33", "warn": "#f8dc9c", "pass": "#cfe6f5", "unchecked": "#f1f3f5"}
MARKS = {"pass": (".", REFERENCE), "warn": ("^", REFERENCE), "fail": ("X", "white"), "unchecked": ("_", NOTE)}
HEADINGS = {"representativeness": "Represent-\nativeness", "independence": "Indepen-\ndence"}
MIDDLES = np.arange(len(CHECKS)) + 0.5


def draw_checks(context: ReportContext) -> Drawing | None:
    """Draw the status of each check for the leading runs, if there are several runs."""
    if context.scored == 1:
        return None
    rows = context.plot_data.named
    statuses, heights = context.plot_data.statuses[rows], [ROW_HEIGHT * len(rows), 1.1][: 2 - context.names_all]
    figure = new_figure(FULL_WIDTH, sum(heights) + 0.55 + 0.25 * len(heights))
    axes, *below = figure.subplots(len(heights), height_ratios=heights, squeeze=False).flat
    colours = [FILLS[status] for status in STATUSES]
    plain = dict.fromkeys(("cbar", "xticklabels", "yticklabels"), False)
    seaborn.heatmap(statuses, ax=axes, cmap=colours, vmin=-0.5, vmax=len(colours) - 0.5, linewidths=1.5, **plain)
    name_rows(axes, context, rows, first=0.5)
    for middle, check in zip(MIDDLES, CHECKS, strict=True):
        axes.text(middle, -0.3, HEADINGS.get(check, check.capitalize().replace("_", "\n")), size=8, ha="center")
    entries: dict[str, Any] = {}
    for code, status in enumerate(STATUSES):
        (y, x), (marker, colour) = np.nonzero(statuses == code), MARKS[status]
        (marks,) = axes.plot(x + 0.5, y + 0.5, marker, color=colour, ms=5.5, mew=0.7 * (status == "unchecked"))
        entries[status.capitalize()] = Line2D([], [], color=FILLS[status], marker="s", ms=11, ls=""), marks
    legend(figure, entries)
    caption = f"The status of each check for {which_runs(context, rows)}. A failed check never changes a rank."
    if below:
        _shares(below[0], context.plot_data.statuses[: context.ranked])
        caption += " The bars underneath divide all ranked runs by status."
    return Drawing(figure, "Checks by run", caption)


def _shares(axes: Axes, statuses: np.ndarray) -> None:
    shares = np.array([(statuses == STATUSES.index(status)).mean(axis=0) for status in FILLS])
    for share, top, colour in zip(shares, shares.cumsum(axis=0), FILLS.values(), strict=True):
        axes.bar(MIDDLES, share, 0.96, top - share, color=colour, linewidth=0)
    axes.set(xlim=(0, len(CHECKS)), ylim=(-0.2, 1), xticks=[], frame_on=False)
    axes.set_yticks([-0.12, 0.5], ["Failing", f"All {count(len(statuses))}"])
    axes.tick_params(length=0, labelcolor=REFERENCE)
    for middle, share in zip(MIDDLES[shares[0] > 0], shares[0][shares[0] > 0], strict=True):
        text = "< 1%" if share < 0.01 else "> 99%" if 0.99 < share < 1 else f"{share:.0%}"
        axes.text(middle, -0.16, text, ha="center", size=8)
