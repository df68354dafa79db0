"""The figures of a choice between two models."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from simverdict.data.numbers import count, number
from simverdict.model_choice.chains import Chain
from simverdict.model_choice.inference import COMBINED, LEFTOVER_BINS, Leftover
from simverdict.model_choice.page.plot_data import Pattern, PlotData
from simverdict.report import style
from simverdict.report.layout import shortened
from simverdict.report.style import seaborn

MOST_PANELS_A_SIDE = 4
MOST_TRACES, TRACE_POINTS = 12, 500
LONGEST_NAME = 1.5  # inches
HISTOGRAM = {"bins": list(LEFTOVER_BINS), "element": "step", "color": style.SECOND, "alpha": 1, "linewidth": 0}
CLOUD = {"s": 5, "color": style.SECOND, "alpha": 0.4, "linewidth": 0, "rasterized": True}


def patterns_figure(pattern: Pattern, model: str) -> Figure:
    """Draw the observed pattern beside three that were simulated from a model's fit."""
    geometry = pattern.geometry
    shape = float(np.clip(geometry.sides[1] / geometry.sides[0], 0.15, 2))
    figure = style.new_figure(style.HALF_WIDTH, style.HALF_WIDTH * shape + 0.3)
    titles = ["Observed", *(f"Simulated {index}" for index in (1, 2, 3))]
    size = float(np.clip(2_000 / len(pattern.observed), 0.8, 12))
    panels = zip(figure.subplots(2, 2).flat, titles, [pattern.observed, *pattern.simulated[model]], strict=True)
    for axes, title, points in panels:
        colour = style.REFERENCE if points is pattern.observed else style.DATA
        axes.scatter(*points.T, s=size, color=colour, linewidths=0, rasterized=len(points) > 1_000)
        axes.set(xlim=geometry.window[:2], ylim=geometry.window[2:], xticks=[], yticks=[], aspect="equal")
        axes.set_title(f"{title}: {count(len(points))} points", fontweight="normal")
        axes.spines[:].set_visible(True)
    return figure


def scatter_figure(plot_data: PlotData, model: str) -> Figure:
    """Draw a model's simulated statistics and the observed ones, with a panel for each pair of statistics."""
    question, cloud, columns = plot_data.review.question, plot_data.clouds[model], _columns_to_show(plot_data, model)
    figure = style.new_figure(style.HALF_WIDTH, style.HALF_WIDTH + 0.3)
    grid = figure.subplots(len(columns) - 1, len(columns) - 1, sharex="col", sharey="row", squeeze=False)
    for axes in grid[np.triu_indices(len(grid), 1)]:
        axes.set_visible(False)
    for (across, x), (down, y) in combinations(enumerate(columns), 2):
        axes = grid[down - 1, across]
        seaborn.scatterplot(x=cloud[:, x], y=cloud[:, y], ax=axes, **CLOUD)
        if plot_data.pattern:
            for index, row in enumerate(plot_data.pattern.simulated_statistics[model]):
                axes.plot(row[x], row[y], "o", color=style.DATA, markersize=8.5)
                axes.text(row[x], row[y], str(index + 1), color="white", size=7, ha="center", va="center_baseline")
        axes.plot(*question.observed[[x, y]], "X", color=style.REFERENCE, ms=9, mec="white", zorder=4)
        axes.set(xlabel=question.statistics[x], ylabel=question.statistics[y])
        axes.label_outer()
        axes.locator_params(nbins=3)
    return figure


def leftovers_figure(leftovers: dict[str, Leftover]) -> Figure:
    """Draw a histogram for each of the four statistics that a model reproduces worst, with the observed value."""
    worst = sorted(leftovers, key=lambda name: -abs(leftovers[name].observed))[:MOST_PANELS_A_SIDE]
    width = max(style.HALF_WIDTH, style.FULL_WIDTH * len(worst) / MOST_PANELS_A_SIDE)
    figure = style.new_figure(width, 1.7)
    for axes, name in zip(figure.subplots(1, len(worst), squeeze=False).flat, worst, strict=True):
        left = leftovers[name]
        seaborn.histplot(x=LEFTOVER_BINS[:-1], weights=left.shares, ax=axes, **HISTOGRAM)
        axes.axvline(left.observed, color=style.TROUBLE if left.is_misfit else style.REFERENCE)
        title = f"{shortened(name, LONGEST_NAME)}: observed at {number(round(left.observed, 1), 2)}"
        axes.set(title=title, xlabel="SDs", ylabel="", yticks=[])
        axes.spines["left"].set_visible(False)
    return figure


def traces_figure(chains: Sequence[Chain], statistics: Sequence[str]) -> Figure:
    """Draw each chain's slowest statistic, draw by draw; of over twelve chains, those that are worth least."""
    shown = sorted(chains, key=lambda each: each.effective_draws)[:MOST_TRACES] if chains[MOST_TRACES:] else chains
    rows = math.ceil(len(shown) / 3)
    figure = style.new_figure(style.FULL_WIDTH, 1.5 * rows + 0.2)
    for index, chain in enumerate(shown):
        axes, slowest = figure.add_subplot(rows, 3, index + 1), int(chain.correlation_times.argmax())
        kept = np.arange(0, len(chain.draws), math.ceil(len(chain.draws) / TRACE_POINTS))
        seaborn.lineplot(x=kept + 1, y=chain.draws[kept, slowest], estimator=None, linewidth=0.5, ax=axes)
        title = f"{shortened(chain.name, LONGEST_NAME)}: {count(chain.effective_draws)} effective"
        axes.set(title=title, ylabel=statistics[slowest], xmargin=0)
        axes.locator_params("x", nbins=4)
    figure.supxlabel("Draw", size=9)
    return figure


def _columns_to_show(plot_data: PlotData, model: str) -> list[int]:
    """Return the columns of up to five statistics to plot: first the rival's, then the model's own, then others."""
    question = plot_data.review.question
    own, combined = question.models[model].columns, question.models[COMBINED].columns
    ordered = sorted(range(len(question.statistics)), key=lambda column: (column not in combined, column in own))
    return sorted(ordered[: MOST_PANELS_A_SIDE + 1])
