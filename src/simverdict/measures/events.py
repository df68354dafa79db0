"""Measures of events, where both sides are 1 for yes and 0 for no. H, M and F are hits, misses and false alarms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.layout import Layout
from simverdict.measures.ensembles import crps
from simverdict.measures.pair import Influence, Pair, influences_from
from simverdict.measures.registry import EVENTS, Measure, measure
from simverdict.measures.sums import Means, Slab
from simverdict.regression.observations import Observations, worked_out_once

BLOCKS_PER_EVENT = 6  # scripts/calibrate_events.py shows what this does to the ties


def hit(slab: Slab) -> Floats:
    """One where both sides have the event."""
    return slab.run * slab.observed


def miss(slab: Slab) -> Floats:
    """One where only the observations have the event."""
    return (1 - slab.run) * slab.observed


def false_alarm(slab: Slab) -> Floats:
    """One where only the run has the event."""
    return slab.run * (1 - slab.observed)


OF_TABLE: dict[str, Any] = {"compares": EVENTS, "statistics": (hit, miss, false_alarm)}


def _widened(influence: Influence, pair: Pair) -> Influence:
    """Return influences that are larger where few blocks hold the observed events.

    A variance from so few is too small too often, and the more so as one event spans several of them.
    """
    return Influence(influence.blocks * (1 + BLOCKS_PER_EVENT / _blocks_with_events(pair.observations))[:, None])


@worked_out_once
def _blocks_with_events(observations: Observations) -> Floats:
    """Return how many blocks the observed events in effect lie in."""
    if observations.rows_of:
        return _blocks_with_events(observations.rows_of[0])[observations.rows_of[1]]
    events = observations.blocks.sums(np.atleast_2d(observations.values))
    return events.sum(axis=1) ** 2 / np.vecdot(events, events)


def _ranking_measure(**facts: Any) -> Callable[[Callable[[Means], Floats]], Measure]:
    """Register a finish as a ratio of hits, misses and false alarms that can rank."""

    def register(finish: Callable[[Means], Floats]) -> Measure:
        def influence(pair: Pair) -> Influence:
            return _widened(pair.jackknife(finish, facts["statistics"]), pair)

        return measure(influence=influence, **facts)(finish)

    return register


def _table(means: Means) -> tuple[Floats, Floats, Floats]:
    return means[hit], means[miss], means[false_alarm]


def _count(share: Floats, means: Means) -> Floats:
    """Return a share of the points as a number of them, which without weights is whole."""
    return np.round(share * means.points, 6) + 0.0


@measure(is_count=True, **OF_TABLE)
def hits(means: Means) -> Floats:
    """The number of points at which both the run and the observations have the event."""
    return _count(means[hit], means)


@measure(is_count=True, **OF_TABLE)
def misses(means: Means) -> Floats:
    """The number of observed events that the run lacks."""
    return _count(means[miss], means)


@measure(label="false alarms", is_count=True, **OF_TABLE)
def false_alarms(means: Means) -> Floats:
    """The number of the run's events that were not observed."""
    return _count(means[false_alarm], means)


@measure(label="correct negatives", is_count=True, **OF_TABLE)
def correct_negatives(means: Means) -> Floats:
    """The number of points at which neither side has the event."""
    return _count(1 - means[hit] - means[miss] - means[false_alarm], means)


@_ranking_measure(
    label="CSI", title="the critical success index (CSI; Schaefer 1990)", best="high", second_opinion=True, **OF_TABLE
)
def csi(means: Means) -> Floats:
    """Critical success index: of the points where either side has the event, the share where both do. 1 is perfect.

    H / (H + M + F) (Schaefer 1990)
    """
    h, m, f = _table(means)
    return h / (h + m + f)


@_ranking_measure(label="F1", title="the F1 score (Dice 1945)", best="high", **OF_TABLE)
def f1(means: Means) -> Floats:
    """The hits over the average number of events on the two sides. 1 is perfect.

    2H / (2H + M + F) (Dice 1945)
    """
    h, m, f = _table(means)
    return 2 * h / (2 * h + m + f)


@measure(label="POD", **OF_TABLE)
def pod(means: Means) -> Floats:
    """Probability of detection: the share of the observed events that the run has.

    H / (H + M) (Schaefer 1990)
    """
    h, m, _ = _table(means)
    return h / (h + m)


@measure(label="FAR", **OF_TABLE)
def far(means: Means) -> Floats:
    """False alarm ratio: the share of the run's events that were not observed. It is undefined if it has none.

    F / (H + F) (Schaefer 1990)
    """
    h, _, f = _table(means)
    return f / (h + f)


@_ranking_measure(
    label="ETS", title="the equitable threat score (ETS; Schaefer 1990)", best="high", second_opinion=True, **OF_TABLE
)
def ets(means: Means) -> Floats:
    """Equitable threat score: the CSI, less the hits that chance would give. 1 is perfect, and 0 no better than chance.

    (H − C) / (H + M + F − C), where C = (H + M)(H + F) / n (Schaefer 1990, as Gilbert's skill score)
    """
    h, m, f = _table(means)
    by_chance = (h + m) * (h + f)
    return (h - by_chance) / (h + m + f - by_chance)


def kappa_of_events(pair: Pair) -> tuple[Floats, Influence]:
    """Return Cohen's kappa, which for events is Heidke's skill score, and its influences."""

    def finish(means: Means) -> Floats:
        h, m, f = _table(means)
        by_chance = (h + m) * (h + f)
        return 2 * (h - by_chance) / (2 * (h - by_chance) + m + f)

    return finish(pair.means(OF_TABLE["statistics"])), pair.jackknife(finish, OF_TABLE["statistics"])


@measure(label="frequency bias", **OF_TABLE)
def frequency_bias(means: Means) -> Floats:
    """The run's number of events over the observed number. Above 1, it has too many.

    (H + F) / (H + M) (Schaefer 1990)
    """
    h, m, f = _table(means)
    return (h + f) / (h + m)


@measure(
    label="Brier score",
    title="the fair Brier score (Ferro 2014)",
    best="low",
    compares=EVENTS,
    statistics=crps.statistics,
)
def brier(means: Means) -> Floats:
    """The squared error of the share of a run's members that have the event, in the fair form, which does not favour
    more members. With one member it is the share of points that are wrong. 0 is perfect.

    ⟨(i/m − y)² − i(m − i) / (m²(m − 1))⟩ for i of m members (Ferro 2014), which is the CRPS of zeros and ones.
    """
    return np.maximum(crps.finish(means), 0)


def _window_sums(values: Floats, layout: Layout, width: int) -> np.ndarray:
    """Return the sum in the square about each point, or 0 where that square reaches beyond the grid."""
    maps = np.zeros(layout.shape, np.int32)
    cells = slice(None) if layout.cells is None else layout.cells
    maps.reshape(-1)[cells] = values
    totals = np.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(1, 0), (1, 0)])
    for axis in (-2, -1):
        totals.cumsum(axis, out=totals)
    rows = totals[..., width:, :] - totals[..., :-width, :]
    inside = rows[..., width:] - rows[..., :-width]
    first = width // 2
    maps[:] = 0
    maps[..., first : first + inside.shape[-2], first : first + inside.shape[-1]] = inside
    return maps.reshape(-1)[cells]


def _fraction_sums(pair: Pair) -> Floats:
    """Return the block sums of the squared difference of fractions, and of its worst case, `[2, run, block]`."""
    layout, width, blocks = pair.observations.layout, pair.observations.neighbourhood, pair.observed.blocks
    assert width
    compared = np.maximum(_window_sums(np.ones(layout.size), layout, width), 1)
    sums = []
    for row, values in enumerate(pair.run.values):
        if row < len(pair.observed.values):  # one row may serve all runs
            observed = _window_sums(pair.observed.values[row], layout, width) / compared
        run = _window_sums(values, layout, width) / compared
        sums.append([blocks.sums(np.square(run - observed)), blocks.sums(np.square(run) + np.square(observed))])
    return np.moveaxis(np.array(sums), 1, 0)


def _influence_on_fss(pair: Pair) -> Influence:
    sums = _fraction_sums(pair)
    errors, worst = sums.sum(axis=-1, keepdims=True) - sums
    return _widened(Influence(influences_from(1 - errors / worst, pair.observed.blocks)), pair)


@measure(
    label="FSS",
    title="the fractions skill score (FSS; Roberts and Lean 2008)",
    best="high",
    compares=EVENTS,
    needs="grid",
    second_opinion=True,
    whole=True,
    influence=_influence_on_fss,
)
def fss(pair: Pair) -> Floats:
    """Fractions skill score: how well the share of cells with the event agrees in each neighbourhood, so that a near
    miss gets some credit. 1 is perfect.

    1 − ⟨(p − q)²⟩ / ⟨p² + q²⟩, over the squares that lie wholly inside the grid (Roberts and Lean 2008)
    """
    errors, worst = _fraction_sums(pair).sum(axis=-1)
    return 1 - errors / worst
