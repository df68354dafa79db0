"""The score against each parameter of a sweep."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from simverdict.data.arrays import Floats
from simverdict.ranking.calibration.parameter_axes import own_name
from simverdict.report.context import ReportContext, bracketed
from simverdict.report.figures.axis_scale import LINEAR, LOGARITHMIC, AxisScale, set_scales
from simverdict.report.figures.canvas import MOST_VECTOR_POINTS, Drawing, legend
from simverdict.report.figures.runs import keys, left_out, scatter_runs
from simverdict.report.marks import mark_runs
from simverdict.report.plot_data.shapes import within_reach
from simverdict.report.style import FULL_WIDTH, REFERENCE, SECOND, TINT, new_figure, seaborn
from simverdict.study.space import ROUND

MOST_PLOTS, HEIGHT, SHADES = 9, 2.7, 32


def draw_parameters(context: ReportContext) -> Drawing | None:
    """Draw the score against each parameter that was varied, if any was."""
    swept_over = {name: sweep["swept"] for name, sweep in context.summary["parameters"].items()}
    sweeps = [name for name, ends in swept_over.items() if np.ptp(ends) > 0 and name.strip().lower() != ROUND]
    space = context.summary.get("space", {})
    estimates = {row["parameter"]: row for row in context.summary.get("estimates", ())}
    if not sweeps:
        return None
    values = {name: context.column(name)[: context.ranked] for name in sweeps[:MOST_PLOTS]}
    plane, across = len(values) == 2, {1: 1, 4: 2}.get(len(values), 3)
    down = math.ceil(len(values) / across)
    figure = new_figure(FULL_WIDTH / (2 if across == 1 else 1), 0.3 + down * HEIGHT + 0.6 * plane)
    cells = figure.subfigures(down, across, squeeze=False, wspace=0.03).flat
    scores, gaps = context.column("score")[: context.ranked], context.column("gap")[: context.ranked]
    y = AxisScale.over(scores[within_reach(gaps)], label=bracketed(context.measure, context.score_units))
    entries = keys(context, np.s_[: context.ranked])
    for cell, (name, swept) in zip(cells, values.items(), strict=False):
        set_scales(axes := cell.subplots(), _scale(name, swept, space.get(own_name(name))), y)
        if (row := estimates.get(own_name(name))) and row["status"] in ("constrained", "at_limit"):
            span = axes.axvspan(row["lower"], row["upper"], facecolor=TINT, edgecolor=SECOND, linewidth=0.5, zorder=0)
            entries[f"{context.level} interval"] = span
        scatter_runs(axes, context, swept, scores)
    legend(figure, entries)
    better, colours = ("higher", "viridis") if context.higher_is_better else ("lower", "viridis_r")  # bright is good
    caption = (
        f"Each ranked run's {context.measure} ({better} is better) against its parameters. A "
        "clear optimum means that the data constrain a parameter; good runs all along an axis, that they do not."
    )
    if plane:
        _plane(cells[2].subplots(), values, scores, y, colours)
        caption += " On the right are the two together, with a ring around the best run."
    if len(sweeps) > len(values):
        caption += f" The first {len(values)} of {len(sweeps)} varied parameters are drawn."
    caption += left_out(context, np.clip(scores, y.low, y.high) != scores, "off the scale")
    return Drawing(figure, "Score against parameters", caption, context.plot_data.when)


def _scale(name: str, values: Floats, stated: dict[str, Any] | None = None) -> AxisScale:
    """Return a parameter's axis, which is logarithmic if `space` says so, or else the values suggest it."""
    levels = np.unique(values[np.isfinite(values)])
    logarithmic = levels[0] > 0 and levels[-1] >= 8 * levels[0] and _unevenness(np.log(levels)) < _unevenness(levels)
    if stated:
        logarithmic = levels[0] > 0 and stated.get("scale") == "log"
    label = bracketed(own_name(name), "log scale" if logarithmic else None)
    return AxisScale.over(levels, label=label, transform=LOGARITHMIC if logarithmic else LINEAR, pad=0.07)


def _unevenness(rising: Floats) -> float:
    return float(np.abs((rising - rising[0]) / np.ptp(rising) - np.linspace(0, 1, rising.size)).mean())


def _plane(axes: Axes, values: dict[str, Floats], scores: Floats, scale: AxisScale, colours: str) -> None:
    set_scales(axes, *(_scale(name, each) for name, each in values.items()))
    (x, y), size = values.values(), float(np.clip(math.sqrt(9000 / scores.size), 1.5, 11))
    # A call for each of a few shades, the worst first, is far faster than one call with a colour for each point.
    palette, many = seaborn.color_palette(colours, SHADES), scores.size > MOST_VECTOR_POINTS
    shades = np.rint(np.interp(scores, (scale.low, scale.high), (0, SHADES - 1)))
    for shade in reversed(dict.fromkeys(shades[np.isfinite(shades)])):
        axes.plot(x[shades == shade], y[shades == shade], "o", c=palette[int(shade)], ms=size, mew=0, rasterized=many)
    axes.plot(x[0], y[0], "o", markersize=size + 5, markerfacecolor="none", color=REFERENCE, zorder=3)
    placed = np.flatnonzero(np.isfinite(x + y))
    mark_runs(axes, "point", placed, x[placed], y[placed])
    scale.colour_bar([axes], colours)
