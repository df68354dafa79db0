"""How runs appear in every figure: a colour and a shape for each standing, and rows that carry their names."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from simverdict.data import wording
from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.numbers import count
from simverdict.data.wording import listed
from simverdict.report.context import ReportContext
from simverdict.report.figures.canvas import dots
from simverdict.report.layout import BOLDER, SMALL, distinguished, lay_out, width_of
from simverdict.report.marks import mark_runs
from simverdict.report.style import DATA, FULL_WIDTH, NOTE, OTHER, REFERENCE, SECOND, new_figure

COLOURS = {"other": "#8c959f", "tied": SECOND, "reference": OTHER, "best": DATA}  # in the order of drawing
MARKERS = {"other": "o", "tied": "^", "reference": "s", "best": "D"}
LABELS = {"best": "Best", "tied": "Tied", "other": "Not tied", "reference": "Reference"}
LINE_WIDTHS = {"other": 0.8, "tied": 1.2, "reference": 1.2, "best": 2.2}
ROW_HEIGHT, LONGEST_NAME = 0.2, 3.2  # inches
OBSERVED = -1  # as a row
MARKED, NUMBERED = 20, 12  # runs


def colour_of(context: ReportContext, row: int) -> str:
    """Return the colour of the run in a row of the ranking, by its standing."""
    return REFERENCE if row == OBSERVED else COLOURS[context.standing[row]]


def keys(context: ReportContext, rows: Ints | slice, *, lines: bool = False) -> dict[str, Artist]:
    """Return legend entries for the standings among these rows."""
    present = set(np.unique(context.standing[rows]))
    return {
        label: Line2D([], [], color=COLOURS[each], marker="" if lines else MARKERS[each], ls="-" if lines else "", ms=5)
        for each, label in LABELS.items()
        if each in present
    }


def scatter_runs(axes: Axes, context: ReportContext, x: Floats, y: Floats, rows: Ints | None = None) -> Bools:
    """Mark the first runs, or those in `rows`, and return which are in view. Crowds become clouds."""
    rows = np.arange(x.size) if rows is None else rows
    shown = (np.clip(x, *axes.get_xbound()) == x) & (np.clip(y, *axes.get_ybound()) == y)
    for each, colour in COLOURS.items():
        among = np.flatnonzero((context.standing[rows] == each) & shown)
        marked = among if among.size <= 4 * MARKED else among[among < MARKED]
        look: dict[str, Any] = {"color": colour, "marker": MARKERS[each]}
        if marked.size < among.size:
            dots(axes, x[among], y[among], zorder=3, **look)
        if marked.size:
            axes.scatter(x[marked], y[marked], 30 if each == "other" else 49, zorder=4, ec="white", lw=0.45, **look)
    mark_runs(axes, "point", rows[shown], x[shown], y[shown])
    return shown


def number_runs(figure: Figure, axes: Axes, context: ReportContext, x: Floats, y: Floats) -> str:
    """Write its rank beside each leading run that has room for it, as a last step. Returns words for the caption."""
    if not 1 < context.ranked <= NUMBERED:
        return ""
    lay_out(figure)
    points, step = axes.transData.transform(np.column_stack([x, y])), 0.13 * figure.dpi
    taken, numbered = list(points[np.isfinite(points).all(axis=1)]), False
    for row, point in enumerate(points[: context.ranked]):
        for spot in point + step * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)]):
            if (
                axes.patch.contains_point(spot, -step)
                and np.abs(np.array(taken) - spot).max(axis=1).min() > 0.96 * step
            ):
                rank, at = str(context.ranking["rank"].iloc[row]), axes.transData.inverted().transform(spot)
                axes.text(at[0], at[1], rank, size=7.5, color=NOTE, ha="center", va="center_baseline")
                taken.append(spot)
                numbered = True
                break
    return " Numbers are ranks." * numbered


def list_figure(
    context: ReportContext, rows: Ints, height: float, *, with_all: bool = False
) -> tuple[Figure, Axes, Axes | None]:
    """Return a figure with a named row for each run, its plot, and if asked for, a plot for all runs."""
    figure = new_figure(FULL_WIDTH, height * (len(rows) + 0.4) + 0.85)
    parts: Any = figure.subfigures(1, 2, width_ratios=[5, 3], wspace=0.03) if with_all else [figure]
    axes = parts[0].subplots()
    name_rows(axes, context, rows)
    axes.grid(axis="x")
    return figure, axes, parts[1].add_subplot(title=f"All {count(context.ranked)} runs") if with_all else None


def name_rows(axes: Axes, context: ReportContext, rows: Ints, first: float = 0.0, room: float = LONGEST_NAME) -> None:
    """Write each run's rank and name down the left of a plot, from y = `first` in steps of 1."""
    axes.set(ylim=(first + len(rows) - 0.3, first - 0.7), yticks=[])
    axes.spines["left"].set_visible(False)
    sizes = [SMALL * BOLDER if row == 0 else SMALL for row in rows]
    full = ["Observed" if row == OBSERVED else context.names[row] for row in rows]
    names, places = distinguished(full, room), first + np.arange(len(rows), dtype=float)
    mark_runs(axes, "row", rows, np.ones(len(rows)), places)
    margin, figure = 0.12 + max(map(width_of, names, sizes)), axes.get_figure(root=True)
    name_at, rank_at = (offset_copy(axes.get_yaxis_transform(), figure, -margin - more, -0.04) for more in (0, 0.11))
    for index, (row, name) in enumerate(zip(rows, names, strict=True)):
        weight = "bold" if row == 0 else "normal"
        axes.text(0, first + index, name, transform=name_at, size=SMALL, weight=weight, in_layout=not index)
        if 0 <= row < context.ranked:
            rank = context.ranking["rank"].iloc[row]
            axes.text(0, first + index, rank, transform=rank_at, size=SMALL, color=NOTE, ha="right")


def remark(axes: Axes, index: int, text: str, *, right: bool) -> None:
    """Write a remark in a row of a list of runs, in place of a mark that is off the scale."""
    side = "right" if right else "left"
    axes.text(float(right), index, text, transform=axes.get_yaxis_transform(), ha=side, va="center", size=8, color=NOTE)


def which_runs(context: ReportContext, rows: Ints) -> str:
    """Return words for the runs in `rows`, such as "the first 20 of 500 runs and the reference"."""
    ranked = int((rows < context.ranked).sum())
    runs = f"{ranked} of the {count(context.ranked)} ranked runs"
    if ranked > 1 and rows[ranked - 1] == ranked - 1:
        runs = f"the first {ranked} of {count(context.ranked)} runs"
    if ranked == context.ranked:
        runs = "every ranked run" if ranked > 1 else "the one ranked run"
    references, total = len(rows) - ranked, context.scored - context.ranked
    if not references:
        return runs
    return f"{runs} and {'the' if references == total else f'{references} of the'} reference{'s' * (total > 1)}"


def left_out(context: ReportContext, missing: Bools, why: str = "beyond the axes") -> str:
    """A sentence for a caption, on the scored runs that a plot does not show."""
    rows = np.flatnonzero(missing)
    if not rows.size:
        return ""
    who = listed([context.names[row] for row in rows]) if rows.size <= 3 else wording.count(rows.size, "run")
    return f" Not shown, being {why}: {who}."
