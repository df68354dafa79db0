"""Whether the members of a run scatter as widely as its errors."""

import numpy as np

from simverdict.data.numbers import count, number
from simverdict.ranking.verdict.unsure import HONEST_SPREAD
from simverdict.report.context import ReportContext, bracketed
from simverdict.report.figures import runs
from simverdict.report.figures.axis_scale import AxisScale, set_scales
from simverdict.report.figures.canvas import Drawing, legend
from simverdict.report.plot_data.shapes import within_reach
from simverdict.report.style import DASHED, DATA, FULL_WIDTH, TINT, new_figure


def draw_members(context: ReportContext) -> Drawing | None:
    """Draw the best run's rank histogram and each run's spread against its error, if runs have members."""
    site, shares = context.site, context.site.rank_histogram
    spread, error = site.measures["spread"], site.measures["error_of_mean"]
    if not context.paired or np.isnan(spread).all():
        return None
    figure = new_figure(FULL_WIDTH / (2 if shares is None else 1), 3.7)
    plots, caption = figure.subplots(1, 1 if shares is None else 2, squeeze=False)[0], ""
    if shares is not None:
        x = AxisScale(-0.6, shares.size - 0.4, "Members below the observation", whole=True)
        set_scales(plots[0], x, AxisScale(0, 108 * shares.max(), "Observations (%)"))
        plots[0].stairs(100 * shares, np.arange(shares.size + 1) - 0.5, fill=True, color=DATA)
        plots[0].axhline(100 / shares.size, **DASHED)
        plots[0].set_title(f"Rank histogram of {context.names[0]}")
        caption = (
            f"Where the observations fall among the best run's {count(shares.size - 1)} members. A good histogram is "
            "flat along the dashed line; a U means that the members are too alike, and a slope that they are biased. "
        )
    kept = within_reach(np.hypot(spread, error))
    both = np.concatenate([[0], spread[kept], error[kept]])
    labels = (bracketed(label, context.units) for label in ("Spread of the members", "RMSE of the members' mean"))
    set_scales(plots[-1], *(AxisScale.over(both, label=label) for label in labels))
    plots[-1].plot(plots[-1].get_xlim(), plots[-1].get_xlim(), **DASHED)
    ends = np.array([0, plots[-1].get_xlim()[1]])
    plots[-1].fill_between(ends, ends / HONEST_SPREAD, ends * HONEST_SPREAD, facecolor=TINT, zorder=0)
    plots[-1].set_title("Spread against error")
    shown = runs.scatter_runs(plots[-1], context, spread, error)
    legend(figure, runs.keys(context, np.flatnonzero(shown)))
    bars = " and the observations' error bars" * context.target.has_error_bars
    caption += (
        f"A run's spread is the error that one would expect from its members' scatter{bars}. In the shaded wedge it is "
        f"{number(1 / HONEST_SPREAD, 2)} to {HONEST_SPREAD} times the real error, which is about right. Above the "
        "wedge a run is surer than it should be, and below it less sure."
    )
    if error[0] > 0 and spread[0] >= 0:
        caption += f" The best run's spread is {number(spread[0] / error[0], 2)} times its error."
    caption += runs.number_runs(figure, plots[-1], context, spread, error)
    return Drawing(
        figure, f"Members{context.where}", caption + runs.left_out(context, ~shown, "off the axes or single")
    )
