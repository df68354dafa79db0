"""The runs' scores at each site or target: as a portrait, and as a distribution."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from simverdict.data.arrays import Floats, Ints
from simverdict.data.numbers import count, number
from simverdict.report.context import ReportContext, capitalised
from simverdict.report.figures import runs
from simverdict.report.figures.axis_scale import LINEAR, LOGARITHMIC, AxisScale
from simverdict.report.figures.canvas import Drawing, legend
from simverdict.report.layout import SMALL, distinguished, shortened, width_of
from simverdict.report.plot_data.scores import PeriodScores, SiteScores
from simverdict.report.style import DASHED, FULL_WIDTH, REFERENCE, SILHOUETTE, new_figure

COLUMNS_WITH_NUMBERS, COLUMNS_WITH_NAMES = 12, 40
PORTRAIT_ROWS = 20
FEWEST_FOR_BOXES, MOST_DOTS, MOST_PLOTS = 5, 40, 3


def term_scale(context: ReportContext, scores: SiteScores, values: Floats, pad: float = 0.05) -> AxisScale:
    """Return a scale for site scores that holds the best run's, and the others' unless they are far worse."""
    losses = context.plot_data.measure.sign * (np.log(values) if scores.relative else values)
    finite = losses[np.isfinite(losses)]
    lower, upper = np.quantile(finite, [0.25, 0.75]) if finite.size else (0, 0)
    kept = values[losses <= upper + 3 * (upper - lower)]
    label = capitalised(scores.label) + " (log scale)" * scores.relative
    return AxisScale.over(kept, values[0], label=label, transform=LOGARITHMIC if scores.relative else LINEAR, pad=pad)


def bright_is_good(context: ReportContext) -> str:
    """Return the name of the colour map in which better scores are brighter."""
    return "viridis" if context.higher_is_better else "viridis_r"


def draw_portrait(context: ReportContext, period: PeriodScores | None = None) -> Drawing | None:
    """Draw the leading runs' scores at every site or target as a heat map, in the period that ranks or another."""
    if (scores := period.by_site if period else context.plot_data.scores) is None:
        return None
    named, size = context.plot_data.named, len(scores.labels)
    rows = named[(named < PORTRAIT_ROWS) | (named >= context.ranked)]
    if period and period.leader is not None:
        rows = np.union1d(rows, [period.leader])
    losses = context.plot_data.measure.sign * scores.terms[0]
    order = np.lexsort((losses if size > COLUMNS_WITH_NAMES else np.arange(size), scores.targets))
    terms, names = scores.terms[np.ix_(rows, order)], _column_names(scores, order)
    upright = bool(names) and max(map(width_of, names)) + 0.1 > (FULL_WIDTH - 3.5) / size
    figure = new_figure(FULL_WIDTH, 0.22 * len(rows) + 1.3 + (max(map(width_of, names)) if upright else 0))
    axes, scale = figure.subplots(), term_scale(context, scores, terms, pad=0)
    colours = colormaps[bright_is_good(context)].with_extremes(bad=SILHOUETTE)(scale.norm(terms))
    axes.imshow(colours, aspect="auto", interpolation="none")
    runs.name_rows(axes, context, rows)
    axes.set(xticks=[], frame_on=False)
    axes.hlines(np.arange(1, len(rows)) - 0.5, -0.5, size - 0.5, "white", linewidth=1)
    scale.colour_bar([axes], bright_is_good(context), slimness=50)
    for column, name in enumerate(names):
        axes.text(column, -0.75, name, size=SMALL, ha="center", va="bottom", rotation=90 * bool(upright))
    _name_targets(axes, context, scores, order)
    caption = (
        f"The {scores.label} of {runs.which_runs(context, rows)} in each of the {count(size)} {scores.kind}s. "
        "Bright is good: a bright row is a good run, and a dark column is hard for every run."
    )
    caption += _mark_cells(axes, terms, scores.first[np.ix_(rows, order)], colours[..., :3] @ (0.3, 0.6, 0.1) < 0.5)
    if size > COLUMNS_WITH_NAMES:
        caption += " Columns are in the order of the best run's scores."
    if np.isnan(terms).any():
        caption += " Grey has no score."
    if (np.abs(scale.norm(terms) - 0.5) > 0.501).any():
        caption += " The very worst values share the darkest colour."
    if period:
        caption += f" The ranks are those of {context.summary['rank_on']}, and the colour scale is this figure's own."
        return Drawing(figure, f"Every {scores.kind} in {period.name}", caption, period.when)
    during = f"in {context.summary['rank_on']}" if context.plot_data.periods else "at a glance"
    return Drawing(figure, f"Every {scores.kind} {during}", caption, context.plot_data.when)


def _column_names(scores: SiteScores, order: Ints) -> list[str]:
    if order.size > COLUMNS_WITH_NAMES:
        return []
    by_site = len(set(zip(scores.targets.tolist(), scores.sites, strict=True))) == order.size  # and not by lead too
    full = [(by_site and scores.sites[at]) or scores.labels[at] for at in order.tolist()]
    short = dict(zip(distinct := list(dict.fromkeys(full)), distinguished(distinct, 1.3), strict=True))
    return [short[name] for name in full]


def _name_targets(axes: Axes, context: ReportContext, scores: SiteScores, order: Ints) -> None:
    """Write the name of each target that has sites under its columns."""
    targets, starts, sizes = np.unique(scores.targets[order], return_index=True, return_counts=True)
    axes.vlines(starts[1:] - 0.5, *axes.get_ylim(), "white", linewidth=4)
    for target, start, size in zip(targets, starts, sizes, strict=True):
        if targets.size > 1 and (scores.sites[order[start]] or order.size > COLUMNS_WITH_NAMES):
            name = shortened(context.plot_data.targets[target].name, max((FULL_WIDTH - 4) * size / order.size, 0.1))
            axes.text(
                start + (size - 1) / 2, axes.get_ylim()[0], name, size=SMALL, ha="center", va="top", weight="bold"
            )


def _mark_cells(axes: Axes, terms: Floats, first: np.ndarray, dark: np.ndarray) -> str:
    if terms.shape[1] <= COLUMNS_WITH_NUMBERS:
        for (row, column), term in np.ndenumerate(terms):
            look = {
                "color": "white" if dark[row, column] else REFERENCE,
                "weight": "bold" if first[row, column] else "normal",
            }
            axes.text(column, row, number(term, 2), look, size=7.5, ha="center", va="center_baseline", in_layout=False)
        return " The run that is first in a column is in bold."
    if terms.shape[1] > 3 * COLUMNS_WITH_NAMES:
        return ""
    axes.plot(*np.nonzero(first)[::-1], "o", color="white", markeredgecolor=REFERENCE, markersize=3.5, mew=0.6)
    return " A dot marks the run that is first in a column."


def draw_site_scores(context: ReportContext) -> Drawing | None:
    """Draw the distribution of each leading run's scores over the sites, if there are several."""
    scores, rows = context.plot_data.scores, context.plot_data.named
    if scores is None or scores.kind == "lead":
        return None
    groups = {each.name: np.flatnonzero(scores.targets == at) for at, each in enumerate(context.plot_data.targets)}
    groups = {name: np.sort(list({scores.sites[at]: at for at in own}.values())) for name, own in groups.items()}
    groups = {name: columns for name, columns in groups.items() if columns.size > 1}
    if not groups:
        return None
    shown = dict(list(groups.items())[:MOST_PLOTS])
    figure = new_figure(FULL_WIDTH, 0.22 * (len(rows) + 0.4) + 1.05)
    plots, beyond = list(figure.subplots(1, len(shown), squeeze=False)[0]), 0
    runs.name_rows(plots[0], context, rows)
    for axes, (name, columns) in zip(plots, shown.items(), strict=True):
        axes.set(ylim=plots[0].get_ylim(), yticks=[], title=name)
        axes.spines["left"].set_visible(False)
        beyond += _spread(axes, context, scores, rows, scores.over_leads[np.ix_(rows, columns)])
    legend(figure, runs.keys(context, rows))
    over = ", over all leads" * bool(context.plot_data.leads)
    caption = (
        f"The {scores.label} at each site{over}, for {runs.which_runs(context, rows)}. The large mark is the median."
    )
    if max(map(len, shown.values())) >= FEWEST_FOR_BOXES:
        caption += " The thick bar holds the middle half of the sites, and the line all of them."
    if scores.relative:
        caption += " Beyond 1, the dashed line where it is in view, a run is no better than a site's observed mean."
    if beyond:
        caption += f" {count(beyond)} of the values {'is' if beyond == 1 else 'are'} undefined or beyond the axis."
    if len(groups) > len(shown):
        caption += f" The first {len(shown)} targets are drawn."
    return Drawing(figure, "Scores over sites", caption, context.plot_data.when)


def _spread(axes: Axes, context: ReportContext, scores: SiteScores, rows: Ints, terms: Floats) -> int:
    """Draw each run's range of site scores, and return how many values are out of view."""
    x, y = term_scale(context, scores, terms), np.arange(len(rows), dtype=float)
    x.set_on(axes.xaxis)
    axes.grid(axis="x")
    worst = -np.inf if context.higher_is_better else np.inf
    terms, colours = np.where(np.isnan(terms), worst, terms), [runs.colour_of(context, row) for row in rows]
    low, lower, median, upper, high = np.quantile(x.near(terms), [0, 0.25, 0.5, 0.75, 1], axis=1)
    axes.hlines(y, low, high, colours, linewidth=0.8)
    if terms.shape[1] >= FEWEST_FOR_BOXES:
        axes.hlines(y, lower, upper, colours, linewidth=6, alpha=0.4)
    if terms.shape[1] <= MOST_DOTS:
        axes.plot(x.near(terms).ravel(), y.repeat(terms.shape[1]), "|", color=REFERENCE, markersize=5, mew=0.6)
    if scores.relative:
        axes.axvline(1, **DASHED)
    runs.scatter_runs(axes, context, median, y, rows)
    return int(((terms < x.low) | (terms > x.high)).sum())
