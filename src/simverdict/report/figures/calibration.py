"""The figures of a calibration: pairs of parameters that trade off, the band, and the progress by round."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from simverdict.data.arrays import Floats
from simverdict.data.numbers import to_decimals
from simverdict.report.context import ReportContext, bracketed
from simverdict.report.figures.axis_scale import LINEAR, LOGARITHMIC, AxisScale, set_scales
from simverdict.report.figures.canvas import BAND, Drawing, legend
from simverdict.report.figures.runs import keys, left_out, scatter_runs
from simverdict.report.plot_data.calibration import BandView
from simverdict.report.plot_data.stretches import BREAK
from simverdict.report.style import DATA, FULL_WIDTH, REFERENCE, TINT, TROUBLE, new_figure
from simverdict.study.space import ROUND

WIDE_RANGE = 10  # scores that span this factor are drawn on a log scale


def draw_pairs(context: ReportContext) -> Drawing | None:
    """Draw the region that fits, and the runs near it, for each pair of parameters that trade off most."""
    data = context.plot_data.calibration
    if not (data and data.outlines):
        return None
    figure = new_figure(FULL_WIDTH * max(len(data.outlines), 1.5) / 3, 3.4)
    cells, pairs = figure.subfigures(1, len(data.outlines), squeeze=False).flat, context.summary["trade_offs"]
    entries: dict[str, Any] = {}
    for cell, pair, outline in zip(cells, pairs, data.outlines, strict=False):
        names = pair["first"], pair["second"]
        x, y = (context.column(name)[: context.ranked] for name in names)
        scales = [
            AxisScale.over(
                ends,
                values[0],
                label=bracketed(name, "log scale" if name in data.logarithmic else None),
                transform=LOGARITHMIC if name in data.logarithmic else LINEAR,
                pad=0.3,
            )
            for name, ends, values in zip(names, outline, (x, y), strict=True)
        ]
        set_scales(axes := cell.subplots(), *scales)
        (region,) = axes.fill(*outline, facecolor=TINT, edgecolor=DATA, linewidth=0.8, zorder=1)
        axes.set_title(f"Correlation {to_decimals(pair['correlation'], 2)}")
        entries |= {"Values that fit": region} | keys(context, np.flatnonzero(scatter_runs(axes, context, x, y)))
    legend(figure, entries)
    caption = (
        "Within the shaded region, a change in one parameter is made up for by the other. It spans their "
        f"{context.level} intervals. Points are the runs nearby, whose other parameters differ too."
    )
    if len(pairs) > len(data.outlines):
        caption += f" These are the strongest {len(data.outlines)} of {len(pairs)} pairs; summary.json has them all."
    return Drawing(figure, "Parameters that trade off", caption)


def draw_band(context: ReportContext) -> Drawing | None:
    """Draw the observations and the band about the best run, in each period."""
    data = context.plot_data.calibration
    if not (data and data.band):
        return None
    context = context.at_site(data.site)
    figure = new_figure(FULL_WIDTH, 0.3 + 2.4 * len(data.band))
    label, entries = bracketed(context.quantity, context.units), dict[str, Any]()
    for axes, view in zip(figure.subplots(len(data.band), squeeze=False).flat, data.band, strict=True):
        x = AxisScale.over(view.at, label=view.name, pad=0.01, named=view.ticks, whole=np.ptp(view.at) >= 5)
        set_scales(axes, x, AxisScale.over(view.observed, view.lower, view.upper, label=label))
        entries |= _band(axes, view, f"{context.level} band")
        share = f"{view.coverage:.0%} of the observations are inside"
        axes.set_title(f"{view.period}: {share}" if view.period else share)
    legend(figure, entries)
    fitted = f"in {context.summary['rank_on']}" if context.summary["rank_on"] else "on these same observations"
    caption = f"Where observations are expected to fall, given the best run. The width comes from its errors {fitted}."
    if not all(view.is_whole for view in data.band):
        places = " and ".join(dict.fromkeys(view.place for view in data.band if view.place))
        caption += f" The stretch about the highest observation is drawn{f', at {places}' if places else ''}."
    return Drawing(figure, f"The band about the best run{context.where}", caption)


def _band(axes: Axes, view: BandView, label: str) -> dict[str, Any]:
    """Draw one period, with the band broken where the record is, and return the entries of a legend."""
    steps = np.abs(np.diff(view.at))
    breaks = np.flatnonzero(steps > BREAK * (np.median(steps) if steps.size else 0)) + 1
    at, best, lower, upper = (np.insert(each, breaks, np.nan) for each in (view.at, view.best, view.lower, view.upper))
    outside = (view.observed < view.lower) | (view.observed > view.upper)
    dot: dict[str, Any] = {"marker": "o", "linestyle": "none", "markeredgewidth": 0}
    shading: dict[str, Any] = BAND | {"alpha": 0.3}
    return {
        label: axes.fill_between(at, lower, upper, **shading),
        "Best run": axes.plot(at, best, color=DATA, linewidth=0.7)[0],
        "Observed": axes.plot(view.at[~outside], view.observed[~outside], color=REFERENCE, ms=2.2, **dot)[0],
        "Observed, outside": axes.plot(view.at[outside], view.observed[outside], color=TROUBLE, ms=3.4, **dot)[0],
    }


def draw_progress(context: ReportContext) -> Drawing | None:
    """Draw each run's score against its round, and the best score so far, if the runs were made in rounds."""
    name = next((each for each in context.summary["parameters"] if each.strip().lower() == ROUND), None)
    if name is None:
        return None
    rounds, scores = (context.column(each)[: context.ranked] for each in (name, "score"))
    known = np.isfinite(rounds + scores)
    if np.unique(rounds[known]).size < 2:
        return None
    levels, so_far = _best_so_far(rounds[known], scores[known])
    drawn = np.r_[so_far, scores[known][: int(0.8 * known.sum()) + 1]]  # a few dreadful runs would hide the rest
    is_wide = not context.higher_is_better and 0 < WIDE_RANGE * drawn.min() < drawn.max()
    label = bracketed(context.measure, context.score_units, "log scale" if is_wide else None)
    figure = new_figure(FULL_WIDTH, 3.2)
    y = AxisScale.over(drawn, label=label, transform=LOGARITHMIC if is_wide else LINEAR)
    set_scales(axes := figure.subplots(), AxisScale.over(levels, label="Round", whole=True), y)
    (line,) = axes.plot(levels, so_far, color=DATA, linewidth=1.4)
    shown = scatter_runs(axes, context, rounds, scores)
    legend(figure, {"Best so far": line} | keys(context, np.flatnonzero(shown)))
    caption = "Each run's score, by the round in which it was made. The line joins the best so far."
    return Drawing(figure, "Progress by round", caption + left_out(context, known & ~shown, "off the scale"))


def _best_so_far(rounds: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Return each round and the best score up to it, from runs that are given best first."""
    levels, first = np.unique(rounds, return_index=True)
    return levels, scores[np.minimum.accumulate(first)]
