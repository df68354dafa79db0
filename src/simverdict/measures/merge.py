"""The distances between two sorted samples, from one merge."""

from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.ordered import Ordered

TAIL = 0.25  # the share at each end of a run's values that may have blown up
FAR = 10  # spans of the other values, the observed among them, beyond which one of those has


class Distances(NamedTuple):
    """The distances between the observed distribution function, F, and each run's, G."""

    wasserstein: Floats  # ∫|G−F|
    ks: Floats  # max |G−F|
    squares: Floats  # ∫(G−F)², less what the size of the observed sample adds to it on average
    cramer: Floats  # the same, less the run's `sampling_excess` too
    sampling_excess: Floats


def distances(observed: Ordered, runs: list[Ordered], integrals: Floats | None = None) -> Distances:
    """Compare the observed distribution function, F, with each run's, G. One F serves all, or each run has its own.

    `integrals`, `[run, side, block]`, gains ∫(G−F) up to each of a side's values, times its share of the weight.
    """
    from simverdict.kernels.merging import add_integrals

    found = []
    for number, run in enumerate(runs):
        sums, (low, high) = _merged(observed, run), _limits(observed, run)
        squares = sums[2]
        if (run.values[:, 0] < low).any() or (run.values[:, -1] > high).any():
            beyond, run = _beyond(run, low, high), run.clipped(low, high)
            squares = _merged(observed, run)[2] + beyond
        found.append([*sums, squares - run.sampling_excess, run.sampling_excess])
        if integrals is not None:
            sides = [(each.side[0][0], each.side[1]) for each in (observed, run)]
            add_integrals(*sides, (observed.labels, run.labels), integrals[number])
    return Distances(*np.hstack(found))


def _merged(observed: Ordered, run: Ordered) -> Floats:
    from simverdict.kernels.merging import merge_each, scratch

    merge_each(observed.side, run.side, scratch(), sums := np.empty((3, len(run.values))))
    sums[2] -= observed.sampling_excess
    return sums


def _limits(observed: Ordered, run: Ordered) -> tuple[Floats, Floats]:
    """Return the limits beyond which a run's values have blown up."""
    tail = min(max(TAIL, 1.5 * run.squared_shares), 0.5)  # at least one value
    if run.cumulative is None:
        first, last = int(tail * run.size), -1 - int(tail * run.size)
    else:
        first, last = np.searchsorted(run.cumulative[1:], [tail, 1 - tail]).tolist()
    low = np.minimum(observed.values[:, 0], run.values[:, first])
    high = np.maximum(observed.values[:, -1], run.values[:, last])
    margin = np.where(high > low, FAR * (high - low), np.inf)
    return low - margin, high + margin


def _beyond(run: Ordered, low: Floats, high: Floats) -> Floats:
    """Return the part of the Cramér distance that lies beyond the limits, where F is 0 or 1.

    A tail that holds a share t of the weight adds t (t − s) / (1 − s), where s is `squared_shares`. That is floored at
    zero, or a run would gain without bound by blowing up in a cell of little weight.
    """
    counts, s = np.arange(1, run.size), run.squared_shares
    below = run.share_of_first(counts)
    above = below[::-1] if run.cumulative is None else 1 - below
    sides = (np.minimum(run.values, low[:, None]), below), (np.maximum(run.values, high[:, None]), above)
    lower, upper = (np.vecdot(np.diff(values), t * np.maximum(t - s, 0)) for values, t in sides)
    return (lower + upper) / (1 - s)
