"""The Taylor diagram, which closes in on the observations when all runs crowd there."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from simverdict.data.arrays import Floats
from simverdict.data.numbers import briefly
from simverdict.report.context import ReportContext
from simverdict.report.figures.axis_scale import AxisScale
from simverdict.report.figures.canvas import Drawing, legend
from simverdict.report.figures.runs import keys, left_out, number_runs, scatter_runs
from simverdict.report.layout import width_of
from simverdict.report.plot_data.shapes import within_reach
from simverdict.report.style import ACCENT, DASHED, FAINT, HALF_HEIGHT, HALF_WIDTH, MUTED, NOTE, REFERENCE, new_figure

# In the order in which they get room.
CORRELATIONS = (0, 0.9, 0.99, 0.999, 0.9999, 0.99999, 0.6, 0.8, 0.4, 0.2, 0.95, 0.995, 0.9995, 0.99995, 0.98, 0.998)
CLOSE, CLOSEST = 0.55, 0.01  # distances from the observations, in observed SDs


def draw_taylor(context: ReportContext) -> Drawing | None:
    """Draw the Taylor diagram of all scored runs, if they are paired with the observations."""
    if not context.paired:
        return None
    measures = context.site.measures
    ratio, correlation = measures["sd"] / context.site.observed_sd, np.nan_to_num(measures["correlation"])
    points = ratio * np.exp(1j * np.arccos(correlation))  # complex numbers, as places in the plane
    distance = np.abs(points - 1)
    kept = within_reach(distance) & (ratio <= max(3, 1.5 * ratio[0]))
    kept[0] = True
    reach = max(1.2 * distance[kept].max(), CLOSEST)
    if reach < CLOSE:
        inner, outer, widest = 1 - reach, 1 + reach, math.asin(reach)
    else:
        opposed = points[kept].real.min() < -1e-9
        inner, outer, widest = 0, max(1.25, 1.08 * ratio[kept].max()), math.pi if opposed else math.pi / 2

    def inside(places: np.ndarray) -> tuple[Floats, Floats]:
        held = (np.abs(places) >= inner) & (np.abs(places) <= outer) & (np.angle(places) <= widest + 1e-9)
        return np.where(held, places.real, np.nan), places.imag

    figure = new_figure(HALF_WIDTH, HALF_HEIGHT)
    _frame(axes := figure.subplots(), inner, outer, widest)
    rings = np.asarray(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(0, max(1 - inner, outer - 1)))[1:]
    axes.plot(*inside(1 + np.outer(_arc(math.pi), rings)), color=ACCENT, linewidth=0.8, linestyle=":", zorder=1)
    (star,) = axes.plot(1, 0, "*", markersize=10, color=REFERENCE, markeredgewidth=0, zorder=3)
    shown = scatter_runs(axes, context, *inside(points))
    for marks in (star, *axes.collections):
        marks.set(clip_on=False, in_layout=False)
    legend(figure, {"Observed": star} | keys(context, np.s_[: context.scored]))
    caption = (
        "A run's distance from the origin is its SD over the observed SD, and its angle gives its correlation with "
        "the observations, marked on the rim. Its distance from the star is its error once the bias is removed, so "
        f"bias does not show here; the dotted rings are {briefly(rings[0])} observed SD apart."
    )
    caption += number_runs(figure, axes, context, *inside(points))
    closer = " Only the part near the observations is drawn." if inner else ""
    return Drawing(figure, "Taylor diagram", caption + closer + left_out(context, ~shown))


def _arc(angle: float) -> np.ndarray:
    return np.exp(1j * np.linspace(0, angle, 90))


def _frame(axes: Axes, inner: float, outer: float, widest: float) -> None:
    """A sector, with arcs of equal SD and rays of equal correlation."""
    arc = _arc(widest)
    edge = np.r_[inner, outer * arc, inner * arc[::-1]]
    axes.set(aspect="equal", frame_on=False, yticks=[], ylim=(0, 1.002 * edge.imag.max()))
    AxisScale(edge.real.min() - outer / 1e9, outer, "SD over the observed SD").set_on(axes.xaxis)
    radii = [each for each in axes.get_xticks() if each >= inner]
    axes.set_xticks(radii, [briefly(each) for each in radii])
    axes.plot(np.outer(arc.real, radii), np.outer(arc.imag, radii), color=FAINT, linewidth=0.8, zorder=0)
    axes.plot(edge.real, edge.imag, color=MUTED, linewidth=0.8, clip_on=False, in_layout=False)
    axes.plot(arc.real, arc.imag, **DASHED)

    def on_rim(text: str, angle: float, points: float, **look: Any) -> None:
        ray = np.array([math.cos(angle), math.sin(angle)])
        beyond = tuple(ray * (points + 36 * width_of(text) * ("rotation" not in look), points + 4))
        axes.annotate(text, tuple(outer * ray), beyond, textcoords="offset points", annotation_clip=False, **look)

    taken = [0, math.pi]
    for value in (sign * each for each in CORRELATIONS for sign in (1, -1)):
        if (angle := math.acos(value)) <= widest and all(abs(angle - other) > min(widest, 2) / 13 for other in taken):
            taken.append(angle)
            axes.plot(*np.outer([value, math.sin(angle)], [inner, outer]), color=FAINT, linewidth=0.8, zorder=0)
            on_rim(briefly(value), angle, 4, size=8.5, color=NOTE, ha="center", va="center")
    middle = min(widest / 2, math.pi / 4)
    on_rim("Correlation", middle, 54 if inner else 32, rotation=math.degrees(middle) - 90, ha="center", va="center")
