"""Each run's gap to the best, with the interval that decides whether it is tied."""

import numpy as np
from matplotlib.axes import Axes

from simverdict.data.arrays import Floats, Ints
from simverdict.data.numbers import number
from simverdict.report.context import UNTIED_BY, ReportContext, bracketed
from simverdict.report.figures import runs
from simverdict.report.figures.axis_scale import LOGARITHMIC, AxisScale, set_scales
from simverdict.report.figures.canvas import Drawing, legend
from simverdict.report.plot_data.shapes import within_reach
from simverdict.report.style import DASHED, new_figure

LEADERS = 6
PHONE_WIDTH = 3.9  # inches


def draw_gaps(context: ReportContext) -> Drawing | None:
    """Draw each leading run's gap to the best run with its interval, if there are several runs."""
    if context.scored == 1:
        return None
    rows, label, (gaps, reach) = context.plot_data.named, _label(context), _gaps(context)
    figure, axes, beside = runs.list_figure(context, rows, runs.ROW_HEIGHT, with_all=not context.names_all)
    legend(figure, runs.keys(context, np.s_[: context.scored]))
    _named(axes, context, rows, gaps[rows], reach[rows], label)
    caption = f"How far the {context.measure} falls behind the best run's, for {runs.which_runs(context, rows)}."
    caption += _on_bars(context, gaps[rows], reach[rows])
    if beside:
        gaps = gaps[: context.ranked]
        x = AxisScale.over(1, context.ranked, label="Rank (log scale)", transform=LOGARITHMIC)
        set_scales(beside, x, AxisScale.over(0, gaps[within_reach(gaps)], label=label))
        shown = runs.scatter_runs(beside, context, context.column("rank")[: context.ranked], gaps)
        caption += " On the right is every ranked run."
        caption += runs.left_out(context, ~shown, "beyond the axes or without a score")
    return Drawing(figure, "Gap to the best run", caption, context.plot_data.when)


def draw_leaders(context: ReportContext) -> Drawing | None:
    """Draw the gaps of the first few runs and the closest reference, small enough for a phone or a slide."""
    if context.scored == 1:
        return None
    rows = np.append(np.arange(min(context.ranked, LEADERS)), np.arange(context.ranked, context.scored)[:1])
    figure = new_figure(PHONE_WIDTH, runs.ROW_HEIGHT * (len(rows) + 0.4) + 0.8)
    axes, (gaps, reach) = figure.subplots(), _gaps(context)
    runs.name_rows(axes, context, rows, room=PHONE_WIDTH / 2.3)
    axes.grid(axis="x")
    legend(figure, runs.keys(context, rows))
    _named(axes, context, rows, gaps[rows], reach[rows], _label(context))
    caption = f"How far behind the best they are, for {runs.which_runs(context, rows)}."
    caption += f" Bars are {context.level} intervals." * bool(reach[rows].any())
    if ((gaps < reach) & (context.standing[: context.scored] == "other"))[rows].any():
        caption += " Where a grey bar reaches zero, another test rules the run out: the ranking says which."
    return Drawing(figure, "The leading runs", caption, context.plot_data.when)


def _gaps(context: ReportContext) -> tuple[Floats, Floats]:
    """Return each scored run's gap, and how far its interval reaches either way."""
    return context.column("gap"), np.nan_to_num(context.plot_data.critical * context.column("gap_se"), posinf=0)


def _label(context: ReportContext) -> str:
    return bracketed(f"Gap in {context.measure}", context.score_units)


def _named(axes: Axes, context: ReportContext, rows: Ints, gaps: Floats, reach: Floats, label: str) -> None:
    shown = within_reach(np.abs(gaps) + reach) | within_reach(np.abs(gaps))
    # Neither a wild run nor one very long bar may squeeze the rest.
    bars = shown & within_reach(reach, always=np.abs(gaps[shown]).max())
    upper = (gaps + reach)[bars]
    lower = np.maximum((gaps - reach)[bars], -0.3 * upper.max())  # once past zero, a bar has nothing more to say
    x, y = AxisScale.over(0, gaps[shown], lower, upper, label=label, pad=0.03), np.arange(len(rows), dtype=float)
    x.set_on(axes.xaxis)
    axes.axvline(0, **DASHED)
    shown = runs.scatter_runs(axes, context, gaps, y, rows)
    colours = [runs.colour_of(context, row) for row in rows[shown]]
    axes.hlines(y[shown], x.near(gaps - reach)[shown], x.near(gaps + reach)[shown], colours, linewidth=1.8)
    for index in np.flatnonzero(~shown).tolist():
        gap = gaps[index]
        text = "undefined" if np.isnan(gap) else f"{number(gap)} →" if gap > 0 else f"← {number(gap)}"
        text = f"tied, at {text}" if context.standing[rows[index]] == "tied" and gap > 0 else text
        runs.remark(axes, index, text, right=not gap < 0)


def _on_bars(context: ReportContext, gaps: Floats, reach: Floats) -> str:
    if not reach.any():
        return ""
    standing = context.standing[context.plot_data.named]
    text = f" Each bar is the gap's interval, as the test of ties used it at {context.level} confidence."
    clear = (gaps > reach) & (reach > 0)
    if not (clear & (standing == "tied")).any():
        text += " A run whose bar stays clear of zero is not tied."
    rules = set(context.ranking["untied_by"].iloc[context.plot_data.named[gaps < reach]])
    if causes := [cause for rule, cause in UNTIED_BY.items() if rule in rules and rule not in ("gap", "undefined")]:
        text += f" However long its bar, a run is not tied if {', or if '.join(causes)}."
    return text + (
        " References have no bar; the verdict compares the best run with them."
        if (standing == "reference").any()
        else ""
    )
