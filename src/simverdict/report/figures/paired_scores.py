"""One score of every run against another: two periods, or two targets."""

from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simverdict.data.arrays import Bools, Floats
from simverdict.data.wording import listed
from simverdict.report.context import ReportContext, bracketed, capitalised
from simverdict.report.figures import runs
from simverdict.report.figures.axis_scale import LINEAR, LOGARITHMIC, AxisScale, set_scales
from simverdict.report.figures.canvas import Drawing, legend
from simverdict.report.plot_data.scores import pareto_set
from simverdict.report.plot_data.shapes import within_reach
from simverdict.report.style import ACCENT, DASHED, FULL_WIDTH, HALF_HEIGHT, new_figure

MOST_PLOTS = 3


def draw_periods(context: ReportContext) -> Drawing | None:
    """Draw each run's score in the ranking period against its score in the other periods, if any."""
    periods, ranks = context.plot_data.periods[:MOST_PLOTS], context.summary["rank_on"]
    if not periods:
        return None
    (figure, plots), scores = _side_by_side(len(periods)), context.column("score")
    legend(figure, runs.keys(context, np.s_[: context.scored]))
    shown = np.ones(context.scored, bool)
    for axes, period in zip(plots, periods, strict=True):
        x, y = _scale(context, scores, f"in {ranks}"), _scale(context, period.scores, f"in {period.name}")
        set_scales(axes, x, y)
        axes.plot([x.low, x.high], [x.low, x.high], **DASHED)
        shown &= runs.scatter_runs(axes, context, scores, period.scores)
    side = "below" if context.higher_is_better else "above"
    caption = (
        f"Each run's {context.measure} in {ranks}, which decides the ranks, against that in another period. A run "
        f"{side} the dashed line of equal scores does worse in the other. If the marks rise in a line, the order holds."
    )
    columns = len(context.plot_data.scores.labels) if context.plot_data.scores else 1
    if unlike := [each.name for each in periods if each.columns != columns]:
        caption += f" Not the same number of sites and targets count in {listed(unlike)}."
    numbered = [
        runs.number_runs(figure, axes, context, scores, each.scores) for axes, each in zip(plots, periods, strict=True)
    ]
    caption += max(numbered) + runs.left_out(context, ~shown, "beyond the axes or without a score")
    title = f"{capitalised(ranks)} against {listed([each.name for each in periods])}"
    return Drawing(figure, title, caption, "; ".join([context.plot_data.when, *(each.when for each in periods)]))


def draw_trade_off(context: ReportContext) -> Drawing | None:
    """Draw each run's score for one target against another's, if there are several targets."""
    by_target = context.plot_data.scores.by_target if context.plot_data.scores else {}
    pairs = list(combinations(list(by_target)[:MOST_PLOTS], 2))
    if not pairs or context.scored == 1:
        return None
    (figure, plots), sign = _side_by_side(len(pairs)), context.plot_data.measure.sign
    caption = (
        f"Each run's {context.measure} for one target against that for another. The orange line joins the Pareto set: "
        "the runs that no other beats for one target without doing worse for the other."
    )
    shown: Bools = np.ones(context.scored, bool)
    for axes, pair in zip(plots, pairs, strict=True):
        x, y = (by_target[name] for name in pair)
        front = pareto_set(sign * x[: context.ranked], sign * y[: context.ranked])
        across, upward = (_scale(context, by_target[name], f"for {name}") for name in pair)
        set_scales(axes, across, upward)
        ringed = {"marker": "o", "markersize": 10, "markerfacecolor": "none", "drawstyle": "steps-post"}
        (line,) = axes.plot(across.near(x[front]), upward.near(y[front]), color=ACCENT, **ringed)  # type: ignore[arg-type]
        shown &= runs.scatter_runs(axes, context, x, y)
        if front.size:
            names = listed([context.names[row] for row in np.sort(front)], 8)
            caption += f" For {pair[0]} and {pair[1]}, that is {names}{' alone' * (front.size == 1)}."
    legend(figure, runs.keys(context, np.s_[: context.scored]) | {"Pareto set": line})
    caption += max(
        runs.number_runs(figure, axes, context, by_target[a], by_target[b])
        for axes, (a, b) in zip(plots, pairs, strict=True)
    )
    if len(by_target) > MOST_PLOTS:
        caption += f" The {MOST_PLOTS} targets of greatest weight are drawn."
    caption += runs.left_out(context, ~shown)
    return Drawing(figure, "Trade-off between targets", caption, context.plot_data.when)


def _side_by_side(plots: int) -> tuple[Figure, list[Axes]]:
    figure = new_figure(min(FULL_WIDTH, 5.0 * plots), HALF_HEIGHT if plots < 3 else 3.4)
    return figure, list(figure.subplots(1, plots, squeeze=False)[0])


def _scale(context: ReportContext, scores: Floats, of_what: str) -> AxisScale:
    on_logs = bool(context.plot_data.scores and context.plot_data.scores.relative)
    losses = context.plot_data.measure.sign * (np.log(scores) if on_logs else scores)
    kept = within_reach(losses - np.fmin.reduce(losses))
    label = bracketed(f"{capitalised(context.measure)} {of_what}", "log scale" if on_logs else context.score_units)
    return AxisScale.over(scores[kept], scores[0], label=label, transform=LOGARITHMIC if on_logs else LINEAR, pad=0.08)
