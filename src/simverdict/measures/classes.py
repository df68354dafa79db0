"""Measures of classes, where both sides hold the same codes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.measures.pair import Influence, Pair, influences_from
from simverdict.measures.registry import CLASSES, Measure, measure
from simverdict.regression.observations import Observations, worked_out_once


class Tallies(NamedTuple):
    """The weight of each observed class, along the last axis: where both sides have it, the run, the observations."""

    both: Floats
    run: Floats
    observed: Floats


@worked_out_once
def observed_classes(observations: Observations) -> tuple[Floats, Ints]:
    """Return the codes that the observations hold, in rising order, and each point's place among them."""
    return np.unique(observations.values, return_inverse=True)


def _places(values: Floats, codes: Floats) -> Ints:
    """Return each value's place among the observed codes, or the place after them if it is none of them."""
    places = np.minimum(np.searchsorted(codes, values), codes.size - 1)
    return np.where(codes[places] == values, places, codes.size)


def confusion(observations: Observations, values: Floats) -> Floats:
    """Return the weight of each observed class (rows) in each of a run's (columns, with one more for any other)."""
    codes, observed = observed_classes(observations)
    width = codes.size + 1
    cells = np.bincount(observed * width + _places(values, codes), observations.weights, codes.size * width)
    return cells.reshape(-1, width).astype(float)


_TALLIED: WeakKeyDictionary[Pair, Floats] = WeakKeyDictionary()


def _by_block(pair: Pair) -> Floats:
    """Return the `Tallies` of each run in each block, `[3, run, block, class]`."""
    if pair not in _TALLIED:
        (codes, observed), blocks = observed_classes(pair.observations), pair.observed.blocks
        width = codes.size + 1
        starts = blocks.labels.astype(np.int64) * width

        def tally(places: Ints) -> Floats:
            sums = np.bincount(starts + places, pair.observations.weights, blocks.count * width)
            return sums.reshape(-1, width)[:, :-1].astype(float)

        of_observed, runs = tally(observed), (_places(values, codes) for values in pair.run.values)
        found = [(tally(np.where(run == observed, run, codes.size)), tally(run), of_observed) for run in runs]
        _TALLIED[pair] = np.moveaxis(np.array(found), 1, 0)
    return _TALLIED[pair]


def _jackknife(finish: Callable[[Tallies], Floats], pair: Pair) -> Influence:
    sums = _by_block(pair)
    return Influence(influences_from(finish(Tallies(*sums.sum(axis=2, keepdims=True) - sums)), pair.observed.blocks))


def _finish(finish: Callable[[Tallies], Floats], pair: Pair) -> Floats:
    return finish(Tallies(*_by_block(pair).sum(axis=2)))


def _of_tallies(**facts: Any) -> Callable[[Callable[[Tallies], Floats]], Measure]:
    """Register a function of the `Tallies` as a measure of classes, of which more is better."""

    def register(function: Callable[[Tallies], Floats]) -> Measure:
        parts: dict[str, Any] = {"finish": partial(_finish, function), "influence": partial(_jackknife, function)}
        return measure(best="high", compares=CLASSES, second_opinion=True, whole=True, **parts, **facts)(function)

    return register


@_of_tallies(title="overall accuracy")
def accuracy(tallies: Tallies) -> Floats:
    """The share of the points at which the run has the observed class."""
    return tallies.both.sum(axis=-1) / tallies.observed.sum(axis=-1)


@_of_tallies(title="Cohen's kappa (Cohen 1960)")
def kappa(tallies: Tallies) -> Floats:
    """Cohen's kappa: 1 is perfect, and 0 is no better than the run's own values would do if they were shuffled.

    (a − c) / (1 − c), for an accuracy a of which chance would give c (Cohen 1960)
    """
    total = tallies.observed.sum(axis=-1)
    by_chance = np.vecdot(tallies.run, tallies.observed) / total**2
    return (tallies.both.sum(axis=-1) / total - by_chance) / (1 - by_chance)


@_of_tallies(label="IoU", title="the intersection over union (IoU; Jaccard 1912), averaged over the observed classes")
def iou(tallies: Tallies) -> Floats:
    """Intersection over union: of the points where either side has a class, the share where both do, averaged over
    the observed classes. 1 is perfect.

    (Jaccard 1912)
    """
    either, is_observed = tallies.run + tallies.observed - tallies.both, tallies.observed > 0
    shares = np.divide(tallies.both, either, out=np.zeros(either.shape), where=is_observed)
    return shares.sum(axis=-1) / is_observed.sum(axis=-1)
