"""The level, spread and shape of the runs against those of the observations."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from simverdict.data.arrays import Floats
from simverdict.data.numbers import number
from simverdict.report import style
from simverdict.report.context import ReportContext, bracketed
from simverdict.report.figures import runs
from simverdict.report.figures.axis_scale import AxisScale, set_scales
from simverdict.report.figures.canvas import Drawing, legend
from simverdict.report.marks import mark_runs
from simverdict.report.plot_data.shapes import Density, at_level, near_the_observations, within_reach
from simverdict.report.style import DASHED, REFERENCE, SILHOUETTE, TINT, seaborn
from simverdict.uncertainty.equivalence import SD_RATIO_LIMIT

RIDGE_HEIGHT = 0.46  # inches
NOTABLE_SHARE = 0.02
ALL_BOXED, BOXED_OF_MANY = 20, 12


def draw_densities(context: ReportContext) -> Drawing | None:
    """Draw the smoothed distribution of each leading run over that of the observations."""
    shapes, densities = context.site.shapes, context.site.densities
    if not (shapes and densities):
        return None
    rows, transform = np.array([each.row for each in densities]), context.site.method.transform
    figure, axes, _ = runs.list_figure(context, rows, max(RIDGE_HEIGHT, 1.5 / len(rows)))
    legend(figure, {"Observed": Patch(facecolor=SILHOUETTE)} | runs.keys(context, rows, lines=True))
    label = bracketed(context.quantity, context.units, context.scale)
    limits = AxisScale.over(shapes.window, transform=transform).inverse(shapes.limits)
    (x := AxisScale.over(limits, label=label, transform=transform, pad=0)).set_on(axes.xaxis)
    tails = at_level(shapes.named[np.searchsorted(context.plot_data.named, rows)], 0.005, 0.995)
    for index, (density, (low, high)) in enumerate(zip(densities, tails, strict=True)):
        _ridge(axes, x, index + 0.45, shapes.observed_density, density, runs.colour_of(context, density.row))
        if density.beyond >= NOTABLE_SHARE:
            share, below, above = math.floor(density.beyond * 100 + 1e-9), int(low < x.low), int(high > x.high)
            runs.remark(axes, index, f"{'← ' * below}{share}% off the scale{' →' * above}", right=bool(above))
    caption = (
        f"The smoothed distribution of the observations, in grey, behind that of {runs.which_runs(context, rows)}. "
        "A good run's curve follows the edge of the grey shape."
    )
    if transform.floor and shapes.window[0] < transform.floor:
        caption += f" Below {number(transform.floor)}, the least positive observation, the scale is linear."
    if any(each.at.size == 1 for each in densities):
        caption += " An upright line is a run with only one value in view."
    return Drawing(figure, f"Densities{context.where}", caption)


def _ridge(axes: Axes, x: AxisScale, base: float, observed: Density, run: Density, colour: str) -> None:
    # A very narrow run loses its peak, so that the observations stay visible.
    peak = observed.height.max(initial=0) or 1
    peak = np.clip(run.height.max(), peak, 4 * peak) if run.at.size > 1 else peak
    outline = base - 0.9 * observed.height / peak
    axes.fill_between(x.inverse(observed.at), base, outline, facecolor=SILHOUETTE, edgecolor="none")
    at, height = (run.at.repeat(2), np.arange(2)) if run.at.size == 1 else (run.at, np.minimum(run.height / peak, 1.05))
    axes.plot(x.inverse(at), base - 0.9 * height, color=colour, linewidth=1.8)


def draw_boxes(context: ReportContext) -> Drawing:
    """Draw box plots, means and standard deviations of the observations and the leading runs."""
    plot_data, shapes = context.plot_data, context.site.shapes
    assert shapes
    boxed = (plot_data.named < BOXED_OF_MANY) | (plot_data.named >= context.ranked) | (context.ranked <= ALL_BOXED)
    named = plot_data.named[boxed]
    rows, with_all = np.append(runs.OBSERVED, named), context.paired and context.ranked > ALL_BOXED
    figure, axes, beside = runs.list_figure(context, rows, 0.27 if len(named) > 8 else 0.34, with_all=with_all)
    mean = np.append(context.site.observed_mean, context.site.measures["mean"][named])
    sd = np.append(context.site.observed_sd, np.nan_to_num(context.site.measures["sd"][named]))
    quantiles = at_level(np.vstack([shapes.observed, shapes.named[boxed]]), 0.05, 0.25, 0.5, 0.75, 0.95)
    marks = np.column_stack([quantiles, mean - sd, mean, mean + sd])
    kept = np.append(True, near_the_observations(marks[1:], marks[0]))
    (x := AxisScale.over(marks[kept], label=bracketed(context.quantity, context.units), pad=0.03)).set_on(axes.xaxis)
    band = axes.axvspan(*x.near(mean[0] + context.site.margin * np.array([-1, 1])), fc=TINT, ec="none", zorder=0)
    axes.axvline(mean[0], **DASHED)
    _boxes(axes, np.flatnonzero(kept), marks[kept], [runs.colour_of(context, row) for row in rows[kept]])
    for index in np.flatnonzero(~kept).tolist():
        text = f"off the scale: mean {number(mean[index])}, SD {number(sd[index])}"
        runs.remark(axes, index, text, right=mean[0] < (x.low + x.high) / 2)
    entries = runs.keys(context, np.s_[: context.scored] if beside else named)
    legend(figure, entries | {"Mean ± SD": (axes.collections[-1], axes.lines[-1]), "Margin": band})
    caption = (
        f"The observations, above {runs.which_runs(context, named)}. A box spans the quartiles, split at the median; "
        "its whiskers reach the 5th and 95th percentiles. Under it are the mean and one SD either way. The dashed line "
        "is the observed mean, and the band about it the equivalence margin."
    )
    if beside:
        caption += " On the right are every run's mean and SD, and the limits of equivalence about the observed ones."
        caption += _moments(figure, beside, context)
    return Drawing(figure, "Boxes, means and SDs", caption)


def _boxes(axes: Axes, y: np.ndarray, marks: Floats, colours: list[str]) -> None:
    low, lower, median, upper, high, less, mean, more = marks.T
    fills = 0.3 * np.array(seaborn.color_palette(colours)) + 0.7
    axes.hlines(y - 0.13, low, high, colours, linewidth=1)
    axes.barh(y - 0.13, upper - lower, 0.44, lower, color=fills, edgecolor=colours, linewidth=0.7, zorder=2.5)
    axes.vlines(median, y - 0.35, y + 0.09, colours, linewidth=1.2, zorder=3)
    axes.hlines(y + 0.27, less, more, REFERENCE, linewidth=0.7)
    axes.plot(mean, y + 0.27, "o", color=REFERENCE, markersize=2.8)


def draw_moments(context: ReportContext) -> Drawing | None:
    """Draw each run's mean against its SD, for distributions, which can have no Taylor diagram."""
    if context.paired:
        return None
    figure = style.new_figure(style.HALF_WIDTH, style.HALF_HEIGHT)
    legend(figure, runs.keys(context, np.s_[: context.scored]))
    caption = (
        "Each run's mean and SD; the observed ones are where the lines cross. The shaded box holds the limits of "
        "equivalence, and a run must lie inside it by more than its sampling error to pass both tests."
    )
    return Drawing(figure, "Level and spread", caption + _moments(figure, figure.subplots(), context))


def _moments(figure: Figure, axes: Axes, context: ReportContext) -> str:
    margin = context.site.margin
    mean, sd = context.site.measures["mean"], np.nan_to_num(context.site.measures["sd"])
    centre, spread = context.site.observed_mean, context.site.observed_sd
    kept = within_reach(np.append(np.hypot(mean - centre, sd - spread), spread), always=8 * spread)[:-1]
    kept[0] = True
    across, upward = np.array([centre - margin, centre + margin]), spread * SD_RATIO_LIMIT ** np.array([-1.0, 1.0])
    x = AxisScale.over(mean[kept], across, label=bracketed("Mean", context.units))
    set_scales(axes, x, AxisScale.over(sd[kept], upward, label=bracketed("SD", context.units)))
    axes.fill_between(across, *upward, facecolor=TINT, edgecolor="none")
    axes.axvline(centre, **DASHED)
    axes.axhline(spread, **DASHED)
    shown = runs.scatter_runs(axes, context, mean, sd)
    return runs.number_runs(figure, axes, context, mean, sd) + runs.left_out(context, ~shown)


def draw_quantiles(context: ReportContext) -> Drawing:
    """Draw the quantiles of the leading runs against those of the observations."""
    shapes, named, transform = context.site.shapes, context.plot_data.named, context.site.method.transform
    assert shapes
    observed, quantiles, details = shapes.observed[1:-1], shapes.named[:, 1:-1], (context.units, context.scale)
    x = AxisScale.over(observed, label=bracketed("Observed quantile", *details), transform=transform, pad=0.08)
    near = np.abs(AxisScale.over(shapes.window, transform=transform).norm(quantiles) - 0.5) < 0.7
    y = AxisScale.over(shapes.window, quantiles[near], label=bracketed("Run's quantile", *details), transform=transform)
    figure = style.new_figure(style.HALF_WIDTH, style.HALF_HEIGHT)
    set_scales(axes := figure.subplots(), x, y)
    legend(figure, runs.keys(context, named, lines=True))
    caption = (
        f"The 0.1st to 99.9th percentiles of {runs.which_runs(context, named)}, against the observed ones. A run with "
        "the observed distribution follows the dashed line; a steeper one is too spread out."
    )
    if not context.names_all:
        axes.fill_between(observed, *y.near(shapes.envelope[:, 1:-1]), facecolor=style.FAINT, edgecolor="none")
        caption += " At each quantile, the band holds the middle 90% of all ranked runs."
    for row, line in zip(named[::-1], y.near(quantiles)[::-1], strict=True):
        axes.plot(observed, line, color=runs.colour_of(context, row), linewidth=runs.LINE_WIDTHS[context.standing[row]])
    mark_runs(axes, "line", named.repeat(observed.size), np.tile(observed, len(named)), y.near(quantiles).ravel())
    axes.plot([x.low, x.high], [x.low, x.high], **DASHED)
    caption += runs.number_runs(figure, axes, context, observed[-1].repeat(len(named)), quantiles[:, -1])
    missing = named[(np.clip(quantiles, y.low, y.high) != quantiles).all(axis=1)]
    caption += runs.left_out(context, np.isin(np.arange(context.scored), missing))
    return Drawing(figure, "Quantile against quantile", caption)
