"""The figures of events and classes: where runs are right and wrong, and how their errors divide."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from simverdict.data.arrays import Floats
from simverdict.data.numbers import briefly, count
from simverdict.data.wording import listed
from simverdict.ranking.verdict.categories import share_text
from simverdict.report import style
from simverdict.report.context import ReportContext
from simverdict.report.figures import runs, views
from simverdict.report.figures.axis_scale import AxisScale, set_scales
from simverdict.report.figures.canvas import Drawing, legend
from simverdict.report.layout import SMALL, distinguished, width_of
from simverdict.report.plot_data.categories import Outcomes
from simverdict.report.plot_data.views import Chart, Track

COLOURS = {"Hit": style.DATA, "Miss": style.TROUBLE, "False alarm": "#f0c84b", "Wrong class": style.TROUBLE}
BIASES = (0.25, 0.5, 1, 2, 4)
MOST_CLASSES, CLASSES_WITH_NUMBERS = 30, 15


def draw_outcomes(context: ReportContext) -> Drawing | None:
    """Draw where the leading runs are right and wrong: as maps, or else as a strip for each along the series."""
    data = context.site.categories
    if not data or not data.outcomes:
        return None
    view, rows = data.outcomes[0].view, np.array([each.row for each in data.outcomes])
    # Means over many points would be too pale to see, so the fullest pixel sets the scale.
    fullest = max(float(np.nanmax(sum(each.view.layers.values()))) for each in data.outcomes) or 1.0
    shades = [_shades(each.view.layers, fullest) for each in data.outcomes]
    if isinstance(view, Chart):
        figure, is_mean = _maps(context, data.outcomes, shades), view.thinned
    else:
        figure, is_mean = _strips(context, rows, view, shades), view.per_bin > 1
    entries: dict[str, Any] = {name: Patch(facecolor=COLOURS[name]) for name in view.layers}
    rest = "Right class" if data.classes else "No event on either side"
    entries[rest] = Patch(facecolor="white", edgecolor=style.MUTED, linewidth=0.6)
    if any(np.isnan(layer).any() for layer in view.layers.values()):
        entries["Not compared"] = Patch(facecolor=style.SILHOUETTE)
    legend(figure, entries)
    caption = f"For {runs.which_runs(context, rows)}."
    if not data.classes:
        caption += " A miss is an observed event that the run lacks, and a false alarm is the reverse."
    if isinstance(view, Track) and view.place:
        caption += " Of the places that were scored together, each strip shows the run's worst."
    merged = [*view.averaged_over, *["members"] * (context.most_members > 1), *["neighbouring points"] * is_mean]
    if merged:
        caption += f" Colours are mixed in proportion over {listed(merged)}; full colour is {share_text(fullest)}."
    title = "Where the class is wrong" if data.classes else "Hits, misses and false alarms"
    return Drawing(figure, title + context.where, caption)


def _shades(layers: dict[str, Floats], fullest: float) -> Floats:
    """Return white mixed with each outcome's colour by its share, and grey where nothing was compared."""
    ink = sum(layer[..., None] / fullest * (1 - np.array(to_rgb(COLOURS[name]))) for name, layer in layers.items())
    return np.where(np.isnan(ink), to_rgb(style.SILHOUETTE), np.clip(1 - ink, 0, 1))


def _maps(context: ReportContext, outcomes: list[Outcomes], shades: list[Floats]) -> Figure:
    charts = [each.view for each in outcomes if isinstance(each.view, Chart)]
    width = min(style.FULL_WIDTH, 5.0 * len(charts))
    figure = style.new_figure(width, (width - 0.9) / len(charts) * views.shape_of(charts[0]) + 1.1)
    plots = figure.subplots(1, len(charts), squeeze=False)[0]
    for axes, each, chart, own in zip(plots, outcomes, charts, shades, strict=True):
        views.paint_shades(axes, chart, own)
        axes.set_title(context.names[each.row])
    for axes in plots[1:]:
        axes.set(yticks=[], ylabel="")
    return figure


def _strips(context: ReportContext, rows: np.ndarray, track: Track, shades: list[Floats]) -> Figure:
    figure, axes, _ = runs.list_figure(context, rows, 0.4)
    axes.grid(visible=False)
    views.along(track).set_on(axes.xaxis)
    for index, own in enumerate(shades):
        axes.pcolormesh(track.at, [index - 0.2, index + 0.2], np.array([own, own]), shading="nearest", rasterized=True)
    return figure


def draw_performance(context: ReportContext) -> Drawing | None:
    """Draw Roebber's performance diagram of all scored runs, if they are events of one target."""
    if [each.compare for each in context.plot_data.targets] != ["events"]:
        return None
    hits = context.column("hits")
    own, observed = hits + context.column("false_alarms"), hits + context.column("misses")
    x, y = hits / np.where(own > 0, own, np.nan), hits / observed
    figure = style.new_figure(style.HALF_WIDTH, 4.9)
    axes = _unit_square(figure, "Success ratio (1 − FAR)", "Probability of detection")
    for csi in (0.2, 0.4, 0.6, 0.8):
        ratios = np.linspace(csi, 1, 60)
        axes.plot(ratios, 1 / (1 / csi + 1 - 1 / ratios), color=style.MUTED, linewidth=0.8)
        axes.text(0.99, csi - 0.005, f"CSI {csi}", size=7.5, color=style.NOTE, ha="right", va="top")
    for bias in BIASES:
        end = np.array([1, bias]) / max(1, bias)
        axes.plot([0, end[0]], [0, end[1]], color=style.ACCENT, linestyle=":", linewidth=0.9)
        axes.text(
            end[0] + 0.025,
            end[1] + 0.025,
            f"bias {briefly(bias)}",
            size=7.5,
            color=style.NOTE,
            ha="left" if bias < 1 else "center",
        )
    shown = runs.scatter_runs(axes, context, x, y)
    legend(figure, runs.keys(context, np.s_[: context.scored]))
    caption = (
        "A perfect run is at the top right. Grey curves join equal CSI, and dotted rays equal frequency bias: above "
        "the diagonal a run has too many events, and below it too few (Roebber 2009)."
    )
    if context.is_combined:
        caption += " Counts are added up over the sites, so a run's CSI here is not the score that ranks."
    if context.most_members > 1:
        caption += " A run is drawn at its members' mean counts."
    caption += runs.number_runs(figure, axes, context, x, y) + runs.left_out(context, ~shown, "without any event")
    return Drawing(figure, "Performance diagram", caption, context.plot_data.when)


def _unit_square(figure: Figure, across: str, upward: str) -> Axes:
    axes = figure.subplots()
    set_scales(axes, AxisScale(-0.02, 1.02, across), AxisScale(-0.02, 1.02, upward))
    axes.set_box_aspect(1)
    return axes


def draw_reliability(context: ReportContext) -> Drawing | None:
    """Draw how often the event came against the share of the best run's members that had it, if it has members."""
    if not (data := context.site.categories) or not (found := data.reliability):
        return None
    figure = style.new_figure(style.HALF_WIDTH, 4.9)
    axes = _unit_square(figure, "Share of members with the event", "Observed frequency")
    bars = axes.bar(found.forecast, found.share, 0.035, color=style.SILHOUETTE, linewidth=0)
    axes.plot([0, 1], [0, 1], **style.DASHED)
    usual = axes.axhline(found.frequency, color=style.MUTED, linewidth=0.9)
    (line,) = axes.plot(found.forecast, found.observed, "o-", color=style.DATA, markersize=4.5)
    legend(figure, {"Best run": line, "Share of points": bars, "Overall frequency": usual})
    caption = (
        f"How often the event was observed, by how many of the best run's {count(found.members)} members had it. "
        "Reliable members follow the dashed line; a flatter curve means that they are too sure, or too few. A mark "
        "over a low bar rests on few points."
    )
    return Drawing(figure, f"Reliability diagram{context.where}", caption)


def draw_confusion(context: ReportContext) -> Drawing | None:
    """Draw what the best run has at the points of each observed class, if values are classes."""
    if not (data := context.site.categories) or data.confusion is None:
        return None
    totals = data.confusion.sum(axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES])
    shares = data.confusion[np.ix_(kept, kept)] / totals[kept, None]
    names = across = distinguished([data.classes[at] for at in kept], 1.6)
    if (other := 1 - shares.sum(axis=1)).max() > 1e-9:
        shares, across = np.column_stack([shares, other]), [*names, "(any other)"]
    cell, longest = float(np.clip(6 / len(across), 0.22, 0.8)), max(map(width_of, across))
    upright = longest + 0.1 > cell
    width = max(cell * len(across) + longest + 1.3, 4.0)
    figure = style.new_figure(width, cell * len(names) + (longest if upright else 0.15) + 0.6)
    axes = figure.subplots()
    axes.imshow(colormaps["Blues"](shares), aspect="auto", interpolation="none")
    axes.set(xlabel=f"Class in {context.names[0]}", ylabel="Observed class (share of all points)", frame_on=False)
    sized = [f"{name} ({share_text(totals[at] / totals.sum())})" for name, at in zip(names, kept, strict=True)]
    axes.set_xticks(range(len(across)), across, rotation=90 if upright else 0)
    axes.set_yticks(range(len(names)), sized)
    axes.tick_params(length=0, labelcolor=style.REFERENCE)
    caption = (
        "Each row shows how the best run divides the points of one observed class, in percent. A perfect run has 100 "
        "all along the diagonal."
    )
    size = SMALL if len(names) <= CLASSES_WITH_NUMBERS else 6.5
    for row, column in np.argwhere(shares >= 0.005).tolist():
        colour = "white" if shares[row, column] > 0.55 else style.REFERENCE
        axes.text(column, row, f"{100 * shares[row, column]:.0f}", size=size, color=colour, ha="center", va="center")
    if kept.size < totals.size:
        caption += f" The {kept.size} commonest of {totals.size} classes are drawn."
    if context.most_members > 1:
        caption += " It is the mean over the run's members."
    return Drawing(figure, f"Confusion matrix{context.where}", caption)
