"""The best run's score at each site, and its lead there over the runner-up, on a map."""

import math

from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from simverdict.data.arrays import Floats
from simverdict.data.numbers import count
from simverdict.data.wording import listed
from simverdict.readers.site_table import GEOGRAPHIC
from simverdict.report.context import ReportContext, capitalised
from simverdict.report.figures import views
from simverdict.report.figures.canvas import Drawing
from simverdict.report.figures.sites import bright_is_good, term_scale
from simverdict.report.layout import distinguished, lay_out, width_of
from simverdict.report.plot_data.site_coordinates import SitePlaces
from simverdict.report.plot_data.views import Chart
from simverdict.report.style import FULL_WIDTH, NOTE, new_figure

MOST_TARGETS, MOST_NAMED = 2, 25


def draw_site_map(context: ReportContext) -> Drawing | None:
    """Draw the best run's score and lead at each site on a map, if the sites have coordinates."""
    scores = context.plot_data.scores
    if scores is None or not scores.places:
        return None
    shown, across = scores.places[:MOST_TARGETS], min(context.ranked, 2)
    charts = [_chart(each, scores.over_leads[:across, each.columns]) for each in shown]
    heights = [min(4.0 * views.shape_of(each), 3.2) + 1.45 for each in charts]
    figure = new_figure(FULL_WIDTH * across / 2, sum(heights))
    grid = figure.subplots(len(shown), across, squeeze=False, height_ratios=heights)
    for plots, places, chart in zip(grid, shown, charts, strict=True):
        target, scale = (
            context.plot_data.targets[places.target].name,
            term_scale(context, scores, chart.layers["best"][None], 0),
        )
        views.paint(plots[0], chart, "best", scale, bright_is_good(context))
        scale.colour_bar([plots[0]], bright_is_good(context))
        plots[0].set_title(": ".join(filter(None, (target, context.names[0]))))
        if across > 1:
            colours = "RdBu" if context.higher_is_better else "RdBu_r"
            scale = views.about_zero(chart.layers["lead"], f"{capitalised(scores.label)}: best run minus runner-up")
            views.paint(plots[1], chart, "lead", scale, colours)
            scale.colour_bar([plots[1]], colours)
            plots[1].set_title(f"Against {context.names[1]}")
    lay_out(figure)
    for plots, places in zip(grid, shown, strict=True):
        if places.columns.size <= MOST_NAMED:
            _name_sites(plots[0], places.xy, [scores.sites[at] for at in places.columns])
    over = ", over all leads" * bool(context.plot_data.leads)
    caption = f"The best run's {scores.label} at each site{over}; bright is good."
    if across > 1:
        caption += " On the right it is ahead of the runner-up at blue sites, and behind at red ones."
    if any(each.mesh_lines is not None for each in shown):
        caption += views.MESH_LINES
    if unplaced := list(dict.fromkeys(name for each in shown for name in each.unplaced)):
        caption += f" No coordinates were given for {listed(unplaced)}."
    if len(scores.places) > len(shown):
        caption += f" The first {count(len(shown))} targets are drawn."
    return Drawing(figure, "Scores on the map", caption, context.plot_data.when)


def _chart(places: SitePlaces, terms: Floats) -> Chart:
    (left, bottom), (right, top) = places.xy.min(axis=0), places.xy.max(axis=0)
    aspect = 1 / math.cos(math.radians(min(abs(bottom + top) / 2, 80))) if places.geographic else 1.0
    layers, names = {"best": terms[0], "lead": terms[0] - terms[-1]}, GEOGRAPHIC if places.geographic else ("x", "y")
    return Chart(layers, names, (left, right, bottom, top), aspect, places.xy, [], False).over_mesh(places.mesh_lines)


def _name_sites(axes: Axes, xy: Floats, names: list[str]) -> None:
    """Write each site's name beside its mark, where it covers no other mark or name."""
    axes.apply_aspect()
    dpi = axes.figure.dpi
    points = axes.transData.transform(xy)
    taken = [Bbox([point, point]).padded(0.05 * dpi) for point in points]
    for point, name in zip(points, distinguished(names, 1.2), strict=True):
        width = width_of(name, 7.5) * dpi
        for left in (point[0] + 0.08 * dpi, point[0] - 0.08 * dpi - width):
            box = Bbox.from_bounds(left, point[1] - 0.06 * dpi, width, 0.12 * dpi)
            if axes.bbox.x0 < box.x0 and box.x1 < axes.bbox.x1 and not box.count_overlaps(taken):
                x, y = axes.transData.inverted().transform((left, point[1]))
                axes.text(x, y, name, size=7.5, color=NOTE, va="center_baseline")
                taken.append(box)
                break
