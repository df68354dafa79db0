"""The leading runs as lines over the measured points of a profile."""

import numpy as np

from simverdict.report.context import ReportContext, bracketed
from simverdict.report.figures import runs
from simverdict.report.figures.axis_scale import AxisScale, set_scales
from simverdict.report.figures.canvas import BAND, ERROR_BARS, Drawing, error_bars, legend
from simverdict.report.marks import mark_runs
from simverdict.report.plot_data.records import Record
from simverdict.report.plot_data.shapes import near_the_observations
from simverdict.report.style import FULL_WIDTH, REFERENCE, new_figure


def profile_of(context: ReportContext) -> Record | None:
    """Return the record of the site in focus if it is a profile, and otherwise None."""
    place = context.site.target, context.site.name, context.site.period
    record = next((at for at in context.plot_data.records if (at.target, at.site, at.period) == place), None)
    return record if record and record.series and record.series.is_profile and not record.chart else None


def draw_profile(context: ReportContext) -> Drawing | None:
    """Draw the leading runs over the measured points, if the site in focus is a profile."""
    if (record := profile_of(context)) is None or (series := record.series) is None:
        return None
    observed, rows = series.layers["observed"], np.array(record.rows)
    values = np.array([series.layers[str(row)] for row in record.rows])
    kept = near_the_observations(values, observed)
    figure = new_figure(FULL_WIDTH, 4.0)
    bar, band = series.layers.get("bar", np.zeros(1)), series.bands.get("0")
    ends = [series.layers[f"0 {end}"] for end in ("lower", "upper") if band]
    y = AxisScale.over(
        observed - bar, observed + bar, values[kept], *ends, label=bracketed(context.quantity, context.units)
    )
    set_scales(axes := figure.subplots(), AxisScale.over(series.at, label=series.name, pad=0.03), y)
    for row, line in zip(rows[kept][::-1], values[kept][::-1], strict=True):
        axes.plot(
            series.at, line, color=runs.colour_of(context, row), linewidth=runs.LINE_WIDTHS[context.standing[row]]
        )
    (points,) = axes.plot(series.at, observed, "o", color=REFERENCE, markersize=5 if observed.size <= 40 else 3)
    mark_runs(axes, "line", rows[kept].repeat(observed.size), np.tile(series.at, kept.sum()), values[kept].ravel())
    entries = {"Observed": points} | runs.keys(context, rows, lines=True)
    if bar.any():
        entries[ERROR_BARS] = error_bars(axes, series.at, observed - bar, observed + bar)
    if band:
        entries[f"{band} of the best"] = axes.fill_between(series.at, ends[0], ends[1], **BAND)
    legend(figure, entries)
    caption = f"The lines are {runs.which_runs(context, rows)}, taken at the measured points."
    caption += runs.left_out(context, np.isin(np.arange(context.scored), rows[~kept]))
    return Drawing(figure, f"The runs over the measured points{context.where}", caption)
