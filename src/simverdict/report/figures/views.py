"""The observations, the best run and its error, as maps and as series."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from simverdict.data.arrays import Floats
from simverdict.data.numbers import count
from simverdict.data.wording import listed
from simverdict.report.context import ReportContext, bracketed
from simverdict.report.figures.axis_scale import AxisScale, set_scales
from simverdict.report.figures.canvas import BAND, ERROR_BARS, MOST_VECTOR_POINTS, Drawing, dots, error_bars, legend
from simverdict.report.figures.profile import profile_of
from simverdict.report.layout import length_of
from simverdict.report.plot_data.views import Chart, Track
from simverdict.report.style import DASHED, DATA, FULL_WIDTH, MUTED, REFERENCE, SILHOUETTE, TROUBLE, new_figure

LEVELS, ERRORS = "viridis", "RdBu_r"
SHAPES = (0.3, 1.25)  # the least and greatest height of a map over its width, beyond which it is stretched
FEW_POINTS = 60
MESH_LINES = " Grey lines are the best run's mesh, or its outline if it is fine."


def draw_maps(context: ReportContext) -> Drawing | None:
    """Draw maps of the observations, the best run and its error, if the points lie in a plane."""
    chart = context.site.views and context.site.views.chart
    if not chart:
        return None
    layers, width = chart.layers, min(FULL_WIDTH, 4.3 * len(chart.layers))
    figure = new_figure(width, (width - 0.9) / len(layers) * shape_of(chart) + 1.35)
    plots = list(figure.subplots(1, len(layers)))
    levels = _values(context, np.nanquantile([layers["observed"], layers["run"]], [0.005, 0.995], method="nearest"), 0)
    for axes, name, title in zip(plots, ("observed", "run"), ("Observed", context.names[0]), strict=False):
        paint(axes, chart, name, levels, LEVELS)
        axes.set_title(title)
    levels.colour_bar(plots[:2], LEVELS)
    if "error" in layers:
        errors = about_zero(layers["error"], bracketed("Error", context.units))
        paint(plots[2], chart, "error", errors, ERRORS)
        plots[2].set_title("Run minus observed")
        errors.colour_bar(plots[2:], ERRORS)
    for axes in plots[1:]:
        axes.set(yticks=[], ylabel="")
    return Drawing(figure, f"The observations and the best run{context.where}", _map_caption(chart))


def _values(context: ReportContext, values: Floats, pad: float) -> AxisScale:
    """Return an axis for values on the scale of the fits, unless that is the unfamiliar Yeo-Johnson scale."""
    transform = context.site.method.transform
    if transform.name == "yeojohnson":
        return AxisScale.over(values, label=bracketed(context.quantity, context.units), pad=pad)
    label = bracketed(context.quantity, context.units, context.scale)
    return AxisScale.over(values, label=label, transform=transform, pad=pad)


def _map_caption(chart: Chart) -> str:
    caption = "They share a colour scale. Only distributions were compared, so features need not be in the same places."
    if "error" in chart.layers:
        caption = "The first two share a colour scale. Red is where the run is too high, and blue where it is too low."
    if chart.averaged_over:
        caption += f" Values are means over {listed(chart.averaged_over)}, in which errors can cancel."
    if chart.xy is None and np.isnan(chart.layers["run"]).any():
        caption += " Grey cells were not compared."
    if chart.mesh_lines is not None:
        caption += MESH_LINES
    if chart.thinned:
        sample = f" A sample of {count(len(chart.layers['run']))} places is drawn."
        caption += " Each pixel is the mean of several cells." if chart.xy is None else sample
    return caption + " A colour scale leaves up to 1% of values beyond its ends."


def _scales(chart: Chart) -> tuple[AxisScale, AxisScale]:
    left, right, bottom, top = chart.extent
    if chart.xy is None:
        return AxisScale(left, right, chart.names[0]), AxisScale(bottom, top, chart.names[1])
    return AxisScale.over(left, right, label=chart.names[0]), AxisScale.over(bottom, top, label=chart.names[1])


def shape_of(chart: Chart) -> float:
    """Return the height of a map over its width, within the limits of `SHAPES`."""
    x, y = _scales(chart)
    return float(np.clip(chart.aspect * abs(y.high - y.low) / (x.high - x.low), *SHAPES))


def about_zero(values: Floats, label: str) -> AxisScale:
    """Return a scale that is symmetric about zero and holds 99% of the values."""
    sizes = np.abs(values[np.isfinite(values)])
    reach = (np.quantile(sizes, 0.99, method="higher") or sizes.max()) if sizes.size else 0
    return AxisScale.over(-reach, reach, label=label, pad=0)


def paint(axes: Axes, chart: Chart, layer: str, scale: AxisScale, colours: str) -> None:
    """Draw one layer of a map, as an image or as coloured points."""
    paint_shades(axes, chart, colormaps[colours].with_extremes(bad=SILHOUETTE)(scale.norm(chart.layers[layer])))


def paint_shades(axes: Axes, chart: Chart, shades: Floats) -> None:
    """Draw a map from the colour of each of its pixels or places."""
    set_scales(axes, *_scales(chart))
    axes.set_box_aspect(shape_of(chart))
    axes.spines[:].set_visible(True)
    if chart.xy is None:
        axes.imshow(shades, extent=chart.extent, interpolation="none", aspect="auto")
        return
    if chart.mesh_lines is not None:
        axes.add_collection(
            LineCollection(list(chart.mesh_lines), colors=MUTED, lw=0.3, alpha=0.5, zorder=0.5, rasterized=True),
            autolim=False,
        )
    size, many = np.clip(1400 * length_of(axes.xaxis) ** 2 / len(shades), 4, 55), len(shades) > MOST_VECTOR_POINTS
    axes.scatter(chart.xy[:, 0], chart.xy[:, 1], size, shades, edgecolors=MUTED, lw=0 if many else 0.3, rasterized=many)


def draw_series(context: ReportContext) -> Drawing | None:
    """Draw the observations, the best run and its error along time or the first axis."""
    views = context.site.views
    if not (views and views.track) or profile_of(context):
        return None
    track, heights = views.track, [1.9, 0.95, 1.9][: 3 if views.close_up else 2]
    figure = new_figure(FULL_WIDTH, sum(heights) + 0.75 * len(heights))
    plots = figure.subplots(len(heights), height_ratios=heights)
    entries = _both(plots[0], context, track, views.band)
    plots[0].set(title=f"Observed and {context.names[0]}", xlabel="")
    legend(figure, entries)
    errors_along(plots[1], track, "error", bracketed("Error", context.units), TROUBLE)
    plots[1].set_title("Run minus observed")
    caption = "Under them is the run's error: above zero, the run is too high."
    if context.site.method.transform.name not in ("none", "yeojohnson"):
        caption += f" Values are drawn on the {context.scale}."
    if (views.band or "bar" in track.layers) and (track.per_bin > 1 or track.averaged_over):
        caption += " The ends of bands and bars are averaged as the values are."
    if track.place:
        caption += f" Of the places that were scored together, this is {track.place}, where its errors are largest."
    if track.averaged_over:
        caption += f" Values are means over {listed(track.averaged_over)}, in which errors can cancel."
    if np.isnan(track.layers["run"]).any():
        caption += " Where there is a gap, nothing was compared."
    if track.per_bin > 1:
        caption += f" Each point is the mean of up to {count(track.per_bin)} in a row"
        caption += "." if track.extremes is None else ", and the pale band spans their errors."
    if views.close_up:
        _both(plots[2], context, views.close_up, views.band)
        plots[2].set_title("Around the largest error, point by point")
    return Drawing(figure, f"The observations and the best run{context.where}", caption)


def along(track: Track) -> AxisScale:
    """Return the scale of a series' own axis."""
    pad = 0.01 if track.ordered and track.at.size > FEW_POINTS else 0.05
    return AxisScale.over(track.at, label=track.name, pad=pad, named=track.ticks, whole=np.ptp(track.at) >= 5)


def _both(axes: Axes, context: ReportContext, track: Track, band: str) -> dict[str, Any]:
    """Draw the observations and the best run in one plot, and return the entries of a legend."""
    observed, run = track.layers["observed"], track.layers["run"]
    y = _values(
        context, np.concatenate([observed, run, *(track.layers[end] for end in ("lower", "upper") if band)]), 0.05
    )
    set_scales(axes, along(track), replace(y, label=bracketed(context.quantity, context.units)))
    axes.grid(axis="y")
    _trace(axes, track, observed, REFERENCE)
    _trace(axes, track, run, DATA)
    labels = (
        "Observed",
        "Best run: mean of members" if context.most_members > 1 and context.column("members")[0] > 1 else "Best run",
    )
    entries: dict[str, Any] = dict(zip(labels, axes.lines, strict=True))
    if band and track.ordered:
        entries[band] = axes.fill_between(track.at, track.layers["lower"], track.layers["upper"], **BAND)
    elif band:
        entries[band] = axes.vlines(
            track.at, track.layers["lower"], track.layers["upper"], DATA, alpha=0.3, linewidth=3
        )
    if (bar := track.layers.get("bar")) is not None:
        entries[ERROR_BARS] = error_bars(axes, track.at, observed - bar, observed + bar)
    return entries


def errors_along(axes: Axes, track: Track, layer: str, label: str, colour: str) -> None:
    """Draw one layer of a series about a dashed zero line, with its range in each bin."""
    values = track.layers[layer]
    set_scales(axes, along(track), AxisScale.over(0, values if track.extremes is None else track.extremes, label=label))
    if track.extremes is not None:
        axes.fill_between(track.at, *track.extremes, facecolor=colour, alpha=0.25, edgecolor="none")
    axes.axhline(0, **DASHED)
    _trace(axes, track, values, colour)


def _trace(axes: Axes, track: Track, values: Floats, colour: str) -> None:
    """A line, with dots where the points are few, or where one has no neighbour to be joined to."""
    if not track.ordered:
        dots(axes, track.at, values, color=colour)
        return
    present = np.pad(np.isfinite(values), 1)
    dotted = present[1:-1] & ((values.size <= FEW_POINTS) | ~(present[:-2] | present[2:]))
    marks: dict[str, Any] = {"marker": "o", "markevery": dotted, "ms": 3, "mew": 0} if dotted.any() else {}
    axes.plot(track.at, values, color=colour, linewidth=1.3 if values.size <= 300 else 0.8, alpha=0.9, **marks)
