"""Each run's gap to the best, with the interval that decides whether it is tied."""

import numpy as np
from matplotlib.figure import Figure

from simverdict.ranking.shapes import within_reach
from simverdict.report.figures.canvas import BELOW, LEGEND, Box, Drawing, guide, headed, legend, plot_in
from simverdict.report.figures.ruler import LOGARITHMIC, Ruler
from simverdict.report.figures.runs import Rows, colour_of, keys, left_out, scatter_runs, which_runs
from simverdict.report.numbers import count, number
from simverdict.report.story import Story, bracketed
from simverdict.report.style import FULL_WIDTH, REFERENCE, new_figure
from simverdict.stats.arrays import Floats

LIST_WIDTH = 6.2  # inches, when all runs are drawn beside the list


def draw_gaps(story: Story) -> Drawing | None:
    if story.scored == 1:
        return None
    rows = Rows(story, story.findings.named)
    gaps, reach = story.column("gap"), np.nan_to_num(story.findings.critical * story.column("gap_se"), posinf=0)
    figure = new_figure(FULL_WIDTH, LEGEND + rows.height + BELOW)
    legend(figure, keys(story, np.s_[: story.scored]))
    cell = Box(0, LEGEND, FULL_WIDTH if story.names_all else LIST_WIDTH, rows.height + BELOW)
    _named(figure, cell, rows, gaps[rows.rows], reach[rows.rows])
    caption = f"How far the {story.measure} falls behind the best run's, for {which_runs(story, rows.rows)}."
    caption += _on_bars(story, gaps[rows.rows], reach[rows.rows])
    if not story.names_all:
        beside = Box(LIST_WIDTH + 0.1, 0, FULL_WIDTH - LIST_WIDTH - 0.1, LEGEND + cell.height)
        caption += " On the right is every ranked run." + _by_rank(figure, beside, story, gaps[: story.ranked])
    return Drawing(figure, "Gap to the best run", caption)


def _label(story: Story) -> str:
    return bracketed(f"Gap in {story.measure}", story.score_units)


def _named(figure: Figure, cell: Box, rows: Rows, gaps: Floats, reach: Floats) -> None:
    story = rows.story
    shown = within_reach(np.abs(gaps) + reach) | within_reach(np.abs(gaps))
    # Neither a wild run nor one very long bar may squeeze the rest.
    bars = shown & within_reach(reach, always=np.abs(gaps[shown]).max())
    upper = (gaps + reach)[bars]
    lower = np.maximum((gaps - reach)[bars], -0.3 * upper.max())  # once past zero, a bar has nothing more to say
    x = Ruler.over(0, gaps[shown], lower, upper, label=_label(story), pad=0.03)
    axes = rows.plot_in(figure, cell, x)
    guide(axes, [0, 0], axes.get_ylim(), REFERENCE)
    shown = x.holds(gaps)
    colours = [colour_of(story, row) for row in rows.rows[shown]]
    axes.hlines(rows.y[shown], x.place(gaps - reach)[shown], x.place(gaps + reach)[shown], colours, linewidth=1.8)
    scatter_runs(axes, story.standing[rows.rows][shown], gaps[shown], rows.y[shown])
    for index in np.flatnonzero(~shown).tolist():
        gap = gaps[index]
        text = "undefined" if np.isnan(gap) else f"{number(gap)} →" if gap > 0 else f"← {number(gap)}"
        text = f"tied, at {text}" if story.standing[rows.rows[index]] == "tied" and gap > 0 else text
        rows.remark(axes, index, text, right=not gap < 0)


def _on_bars(story: Story, gaps: Floats, reach: Floats) -> str:
    if not reach.any():
        return ""
    standing = story.standing[story.findings.named]
    text = (
        f" Bars reach {number(story.findings.critical)} standard errors either way, the critical value of the test at "
        f"{story.level} confidence."
    )
    clear = (gaps > reach) & (reach > 0)
    if not (clear & (standing == "tied")).any():
        text += " A run whose bar stays clear of zero is not tied."
    if ((gaps < reach) & (standing == "other")).any():
        text += " However long its bar, a run is not tied if its errors are many times the best run's"
        if story.bounds_errors:
            text += (
                ", if a lower bound on its error exceeds an upper bound on the best run's, or if it is still behind "
                "when its worst stretches are forgiven"
            )
        text += "."
    return text + (" References are not tested, and have no bar." if (standing == "reference").any() else "")


def _by_rank(figure: Figure, cell: Box, story: Story, gaps: Floats) -> str:
    ranks = story.column("rank")[: story.ranked]
    x = Ruler.over(1, story.ranked, label="Rank (log scale)", transform=LOGARITHMIC)
    y = Ruler.over(0, gaps[within_reach(gaps)], label=_label(story))
    axes = plot_in(figure, headed(figure, cell, f"All {count(story.ranked)} runs"), x, y)
    scatter_runs(axes, story.standing, x.place(ranks), y.place(gaps))
    return left_out(story, ~y.holds(gaps), "beyond the axes or without a score")
