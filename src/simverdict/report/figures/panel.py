"""A leading run's diagnostic panel. Each plot says what a good result looks like."""

import math
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from simverdict.data.arrays import Floats
from simverdict.data.numbers import count
from simverdict.data.wording import listed
from simverdict.regression.panel import Panel
from simverdict.report import style
from simverdict.report.context import ReportContext, bracketed
from simverdict.report.figures import views
from simverdict.report.figures.axis_scale import AxisScale, set_scales
from simverdict.report.figures.canvas import Drawing, dots, error_bars
from simverdict.report.layout import BOLDER, TITLE, shortened
from simverdict.report.plot_data.diagnostics import Diagnostics
from simverdict.report.plot_data.views import Chart, Track
from simverdict.report.style import DASHED, DATA, FAINT, REFERENCE, SECOND, TROUBLE

WIDTH, HEIGHT = style.FULL_WIDTH / 3, 3.0  # of one plot
ABOVE: dict[str, Any] = {
    "xycoords": ("subfigure fraction", "axes fraction"),
    "textcoords": "offset points",
    "va": "top",
}
VISIBLE = 0.02  # of the peak, for a prior
RESIDUAL_COLOURS = "RdBu"  # red is where the run is too high, as in the map of its errors
DIRECTION_COLOURS = {"blue": DATA, "orange": style.ACCENT, "green": style.OTHER}


def draw_panel(context: ReportContext, row: int) -> Drawing | None:
    """Draw the regression diagnostics of the run in a row of the ranking, if it has any."""
    leader = next((each for each in context.site.leaders if each.row == row), None)
    if leader is None:
        return None
    plots = _plots(leader, context.level)[: 1 if leader.panel.exact else None]
    down, across = math.ceil(len(plots) / 3), min(len(plots), 3)
    figure = style.new_figure(WIDTH * across, HEIGHT * down)
    cells = figure.subfigures(down, across, squeeze=False).flat
    for letter, cell, (title, good, draw) in zip("abcdefghi", cells, plots, strict=False):
        heading = shortened(f"({letter}) {title}", WIDTH - 0.2, TITLE * BOLDER)
        cell.suptitle(heading, x=0.02, ha="left", size=TITLE, weight="bold")
        draw(axes := cell.subplots(), leader.panel, context.fitted_units)
        axes.annotate(textwrap.fill(f"Good: {good}", 48), (0.02, 1), (0, 25), size=8, color=style.NOTE, **ABOVE)
    return Drawing(figure, f"Diagnostics of {context.names[leader.row]}{context.where}", _caption(context, leader))


def _plots(leader: Diagnostics, level: str) -> list[tuple[str, str, Callable[[Axes, Panel, str | None], None]]]:
    view = leader.residuals
    where, even = "in space", "speckle, with no patches of one colour."
    if isinstance(view, Track):
        where, even = f"by {view.name}", "noise about zero, with no drift or long swings."
    return [
        (
            "Observed against simulated",
            "points and the orange fitted line follow the dashed 1:1 line.",
            partial(_agreement, leader.bars),
        ),
        ("Data simulated from the fit", "the black observations look like the blue simulated data sets.", _replicas),
        ("Residuals against fitted", "an even cloud, with the orange trend flat along zero.", _bend),
        ("Scale-location", "the orange trend is flat, so errors are as large everywhere.", _scale),
        ("Normal quantiles", f"points follow the line, mostly inside its {level} band.", _normality),
        ("Leverage and influence", "no point lies beyond a dashed curve of Cook's distance, if any shows.", _leverage),
        (f"Residuals {where}", even, partial(_residuals, view)),
        ("Their autocorrelation", f"near zero at every lag, mostly inside the {level} band.", _autocorrelation),
        ("Slope: likelihood and posterior", "one narrow peak, near the dashed line at a slope of 1.", _slope),
    ]


def _caption(context: ReportContext, leader: Diagnostics) -> str:
    panel = leader.panel
    caption = (
        f"The observations regressed on {context.what_is_fitted}{f', on the {context.scale}' if context.scale else ''}."
    )
    if leader.bars is not None:
        caption += " Error bars in (a) reach one SD either way."
    if panel.exact:
        return f"{caption} The line passes through every point, so there are no residuals to draw."
    caption += " A residual is the observed value minus the fitted one."
    if panel.points.size < panel.size:
        caption += f" Scatters show {count(panel.points.size)} of the {count(panel.size)} points, extremes included."
    caption += f" The ring in (f) marks the most influential point ({leader.most_influential})."
    if leader.residuals.averaged_over:
        caption += f" Residuals in (g) are means over {listed(leader.residuals.averaged_over)}."
    if isinstance(leader.residuals, Track) and leader.residuals.place:
        caption += f" Residuals in (g) are those at {leader.residuals.place}, where they are largest."
    if len(panel.correlograms) > 1:
        pairs = zip(DIRECTION_COLOURS, panel.correlograms, strict=False)
        caption += f" In (h), {listed([f'{colour} is in {each.direction}' for colour, each in pairs])}."
    if panel.slopes.size:
        caption += " In (i), the blue curve is the profile likelihood and the dotted one the posterior."
        if panel.prior.size:
            caption += " The green one is the prior." if panel.prior.max() > VISIBLE else " The prior lies elsewhere."
        caption += f" Their fit takes errors to be independent; the robust {context.level} interval is the black bar."
    return caption


def _agreement(bars: Floats | None, axes: Axes, panel: Panel, units: str | None) -> None:
    x, y = panel.simulated, panel.observed
    # One range for both keeps the 1:1 line on the diagonal, unless that would flatten either.
    if np.ptp(both := np.append(x, y)) < 2.5 * np.ptp(y):
        x = y = both
    across = AxisScale.over(x, label=bracketed("Simulated", units))
    set_scales(axes, across, AxisScale.over(y, label=bracketed("Observed", units)))
    if bars is not None:
        error_bars(axes, panel.simulated, *bars)
    dots(axes, panel.simulated, panel.observed, color=DATA)
    axes.plot(*panel.fitted_line, color=TROUBLE)
    axes.plot(axes.get_ylim(), axes.get_ylim(), **DASHED)


def _replicas(axes: Axes, panel: Panel, units: str | None) -> None:
    top = max(panel.observed_density.max(), panel.replicate_densities.max())
    x = AxisScale.over(panel.density_at, label=bracketed("Value", units), pad=0)
    set_scales(axes, x, AxisScale(0, 1.05 * top, "Density"))
    curves = [np.column_stack([panel.density_at, each])[::2] for each in panel.replicate_densities]
    axes.add_collection(LineCollection(curves, colors=SECOND, linewidths=0.6, alpha=0.6), autolim=False)
    axes.plot(panel.density_at, panel.observed_density, color=REFERENCE)


def _bend(axes: Axes, panel: Panel, units: str | None) -> None:
    y = AxisScale.over(panel.residuals, label=bracketed("Residual", units))
    set_scales(axes, AxisScale.over(panel.fitted, label=bracketed("Fitted", units)), y)
    dots(axes, panel.fitted, panel.residuals, color=DATA)
    axes.axhline(0, **DASHED)
    axes.plot(*panel.residual_trend, color=TROUBLE)


def _scale(axes: Axes, panel: Panel, units: str | None) -> None:
    y = AxisScale.over(0, panel.root_standardised, label="√|standardised residual|")
    set_scales(axes, AxisScale.over(panel.fitted, label=bracketed("Fitted", units)), y)
    dots(axes, panel.fitted, panel.root_standardised, color=DATA)
    axes.axhline(panel.scale_expected, **DASHED)
    axes.plot(*panel.scale_trend, color=TROUBLE)


def _normality(axes: Axes, panel: Panel, units: str | None) -> None:
    x = AxisScale.over(panel.normal_quantiles, label="Normal quantile")
    set_scales(axes, x, AxisScale.over(panel.residual_quantiles, panel.normal_quantiles, label="Standardised residual"))
    axes.fill_between(panel.normal_quantiles, panel.quantile_lower, panel.quantile_upper, fc=FAINT, ec="none")
    dots(axes, panel.normal_quantiles, panel.residual_quantiles, color=DATA)
    axes.plot(axes.get_xlim(), axes.get_xlim(), **DASHED)


def _leverage(axes: Axes, panel: Panel, units: str | None) -> None:
    y = AxisScale.over(panel.standardised, label="Standardised residual", pad=0.1)
    set_scales(axes, AxisScale.over(0, panel.leverage, label="Leverage"), y)
    dots(axes, panel.leverage, panel.standardised, color=DATA)
    for contour, colour in zip(panel.cook_contours, (style.ACCENT, TROUBLE), strict=True):
        axes.plot(panel.cook_leverage, np.outer(contour, [1, -1]), "--", color=colour, linewidth=0.9)
    worst = panel.most_influential[0]
    axes.plot(panel.leverage[worst], panel.standardised[worst], "o", ms=8, mfc="none", color=REFERENCE, mew=0.9)


def _residuals(view: Chart | Track, axes: Axes, panel: Panel, units: str | None) -> None:
    label = bracketed("Residual", units)
    if not isinstance(view, Chart):
        views.errors_along(axes, view, "residual", label, DATA)
        return
    scale = views.about_zero(view.layers["residual"], label)
    views.paint(axes, view, "residual", scale, RESIDUAL_COLOURS)
    axes.set(xticks=[], yticks=[], xlabel="", ylabel="")
    scale.colour_bar([axes], RESIDUAL_COLOURS)


def _autocorrelation(axes: Axes, panel: Panel, units: str | None) -> None:
    found = [each for each in panel.correlograms if each.lags.size]
    if not found:
        _excuse(axes, "The points have no neighbours.")
        return
    x = AxisScale.over(0, *(each.lags for each in found), label="Lag (steps between points)", whole=True)
    ends = [values for each in found for values in (each.correlation, each.band, -each.band)]
    set_scales(axes, x, AxisScale.over(np.clip(np.concatenate(ends), -1, 1), 0.5, -0.1, label="Correlation"))
    axes.axhline(0, **DASHED)
    for each, colour in zip(found, DIRECTION_COLOURS.values(), strict=False):
        lags, band = np.r_[each.lags[0] - 0.4, each.lags, each.lags[-1] + 0.4], np.pad(each.band, 1, "edge")
        axes.fill_between(lags, -band, band, facecolor=FAINT, edgecolor="none", zorder=0)
        axes.plot(each.lags, each.correlation, "o-", color=colour, markersize=2.8, linewidth=1)


def _slope(axes: Axes, panel: Panel, units: str | None) -> None:
    if not panel.slopes.size:
        _excuse(axes, "The run is constant, and has no slope." if panel.constant else "The slope has no interval.")
        return
    estimate, *robust = panel.fits["robust"]["slope"]
    x = AxisScale.over(panel.slopes, robust, label=f"Slope (1 lies far to the {'left' if estimate > 1 else 'right'})")
    if abs(estimate - 1) < 4 * (x.high - x.low):
        x = AxisScale.over(panel.slopes, robust, 1, label="Slope")
    set_scales(axes, x, AxisScale(-0.16, 1.05, "Relative to the peak", named={"0": 0, "0.5": 0.5, "1": 1}))
    inside = panel.profile >= panel.profile_cutoff
    axes.fill_between(panel.slopes[inside], panel.profile[inside], facecolor=SECOND, alpha=0.3, edgecolor="none")
    axes.plot(panel.slopes, panel.profile, color=SECOND, linewidth=2.4)
    axes.plot(panel.slopes, panel.posterior, color=REFERENCE, linestyle=":", linewidth=1.2)
    if panel.prior.max(initial=0) > VISIBLE:
        axes.plot(panel.slopes, panel.prior, color=style.OTHER)
    axes.plot(robust, [-0.08, -0.08], color=REFERENCE, linewidth=2.2, solid_capstyle="butt")
    axes.axvline(1, **DASHED)


def _excuse(axes: Axes, reason: str) -> None:
    axes.set(xticks=[], yticks=[], frame_on=False)
    axes.text(0.5, 0.6, reason, ha="center", color=style.NOTE, style="italic", size=8.5)
