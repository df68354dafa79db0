"""Sorted samples, their quantiles, and the distances between two of them from one merge."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.uncertainty.tiling import MOST_BLOCKS, Labels

STRIDE = 8192  # a merge takes at most this many values of each sample at once, to stay in the processor's cache
WORTH_COMPILING = 500_000  # values
_RAMP = np.arange(4.0 * STRIDE)
_LOWER_LEVELS = [0, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45]
QUANTILE_LEVELS: Floats = np.array([*_LOWER_LEVELS, 0.5, *(round(1 - level, 4) for level in _LOWER_LEVELS[::-1])])


@dataclass(frozen=True, eq=False)
class Ordered:
    """Samples in rising order, a row each. Only short ones, with no weights or labels, come more than one at a time."""

    values: Floats
    cumulative: Floats | None = None  # the share of the weight in the first 0, 1, ... n values; None when equal
    labels: Labels | None = None  # each value's block, where influences are wanted

    @property
    def size(self) -> int:
        """The number of values in each sample."""
        return self.values.shape[1]

    def share_of_first(self, counts: Ints) -> Floats:
        """Return the share of the weight that the least so many values hold."""
        return counts * np.float64(1 / self.size) if self.cumulative is None else self.cumulative[counts]

    def block_shares(self, ranks: slice, terms: Floats) -> Floats:
        """Per block, the sum of terms at these ranks, each times its value's share of the weight."""
        assert self.labels is not None
        shares = 1 / self.size if self.cumulative is None else np.diff(self.cumulative[ranks.start : ranks.stop + 1])
        return np.bincount(self.labels[ranks], terms * shares, MOST_BLOCKS).astype(np.float64)

    def quantiles(self, levels: Floats = QUANTILE_LEVELS) -> Floats:
        """Return quantiles that run from the least value to the greatest, and are linear between: R's type 7."""
        if self.cumulative is None:
            return self._at(levels * (self.size - 1))
        return self.mid_quantiles(self.cumulative[1] / 2 * (1 - levels) + (1 + self.cumulative[-2]) / 2 * levels)

    def mid_quantiles(self, levels: Floats) -> Floats:
        """Return quantiles that put every value at the middle of its weight: R's type 5."""
        last = self.size - 1
        if self.cumulative is None or last == 0:
            return self._at(np.clip(levels * self.size - 0.5, 0, last))
        edges = self.cumulative
        below = np.clip(np.searchsorted(edges, levels) - 1, 0, last)
        below = np.clip(below - (2 * levels < edges[below] + edges[below + 1]), 0, last - 1)
        width = np.maximum(edges[below + 2] - edges[below], 1e-300)
        return self._at(below + np.clip((2 * levels - edges[below] - edges[below + 1]) / width, 0, 1).round(12))

    def _at(self, positions: Floats) -> Floats:
        below = positions.astype(np.int64)
        low = self.values.take(below, axis=1)
        return low + (positions - below) * (self.values.take(below + 1, axis=1, mode="clip") - low)

    @cached_property
    def sampling_excess(self) -> tuple[Floats, Floats]:
        """∫F(1−F), and the part of a Cramér distance that is due to a sample's finite size."""
        size, spread, squared_shares = self.size, np.zeros(len(self.values)), 0.0
        for start in range(0, size, _RAMP.size):
            deviations = self.values[:, start : start + _RAMP.size] - self.values[:, size // 2, None]
            if self.cumulative is None:
                spread += np.vecdot(deviations, 2 * _RAMP[: deviations.shape[1]] + (2 * start + 1 - size)) / size**2
            else:
                edges = self.cumulative[start : start + _RAMP.size + 1]
                shares = edges[1:] - edges[:-1]
                spread += np.vecdot(deviations, shares * (edges[1:] + edges[:-1] - 1))
                squared_shares += float(shares @ shares)
        squared_shares = squared_shares or 1 / size
        return spread, spread * (squared_shares / (1 - squared_shares) if squared_shares < 1 else 0.0)


class Distances(NamedTuple):
    """The distances between the observed distribution function, F, and each run's, G."""

    wasserstein: Floats  # ∫|G−F|
    ks: Floats  # max |G−F|
    cramer: Floats  # ∫(G−F)², less what the two samples' sizes add to it on average


def in_order(stack: Floats, weights: Floats | None, labels: Labels | None = None) -> list[Ordered]:
    """Sort the rows of a stack, in as few parts as will do."""
    if weights is None and labels is None:
        rows = max(STRIDE * 2 // stack.shape[1], 1)
        return [Ordered(np.sort(stack[start : start + rows])) for start in range(0, len(stack), rows)]
    parts = []
    for order, rising in map(_argsort, stack):
        cumulative = None
        if weights is not None:
            cumulative = np.zeros(order.size + 1)
            np.take(weights, order, out=cumulative[1:], mode="clip")
            np.cumsum(cumulative, out=cumulative)
            cumulative /= cumulative[-1]
        parts.append(Ordered(rising[None], cumulative, None if labels is None else labels[order]))
    return parts


def quantiles_of(stack: Floats, weights: Floats | None) -> Floats:
    """Return the quantiles of each row at `QUANTILE_LEVELS`; under equal weights, those of R and numpy."""
    return np.vstack([part.quantiles() for part in in_order(stack, weights)])


def _argsort(values: Floats) -> tuple[Ints, Floats]:
    """A stable order and the sorted values. Indices ride through a plain sort, much the fastest, in the last bits."""
    index_bits = (1 << values.size.bit_length()) - 1
    keys = np.empty(values.size, np.int64)
    for start in range(0, values.size, 4 * STRIDE):
        bits = (values[start : start + 4 * STRIDE] + 0.0).view(np.int64)  # a copy, in which −0 is 0
        bits ^= (bits >> 63) & np.iinfo(np.int64).max  # now integers in the order of the floats
        keys[start : start + bits.size] = bits & ~index_bits | np.arange(start, start + bits.size)
    keys.sort()
    keys &= index_bits
    rising = values[keys]
    # Values that differ only in the bits given up are still in order of index. Each lies below an earlier value or
    # above a later one, and there are few of them.
    if (rising[1:] < rising[:-1]).any():
        astray = rising < np.maximum.accumulate(rising)
        astray |= rising > np.minimum.accumulate(rising[::-1])[::-1]
        places = np.flatnonzero(astray)
        sources = places[np.argsort(rising[places], kind="stable")]
        keys[places], rising[places] = keys[sources], rising[sources]
    return keys, rising


def distances(observed: Ordered, runs: list[Ordered], integrals: Floats | None = None) -> Distances:
    """Compare the observed distribution function, F, with each run's, G. One F serves all, or each run has its own.

    `integrals`, `[run, side, block]`, gains the `block_shares` of ∫(G−F) up to each of a side's values.
    """
    found = []
    for number, run in enumerate(runs):
        if integrals is None and observed.cumulative is None and run.cumulative is None and run.size >= WORTH_COMPILING:
            from simverdict.data.long_merge import merge_distances

            sums = np.array(merge_distances(observed.values[0], run.values[0]))[:, None]
        else:
            sums = _merged_sums(observed, run, None if integrals is None else integrals[number])
        sums[2] -= observed.sampling_excess[1] + run.sampling_excess[1]
        found.append(sums)
    return Distances(*np.hstack(found))


def _merged_sums(observed: Ordered, run: Ordered, integrals: Floats | None) -> Floats:
    """∫|G−F|, max |G−F| and ∫(G−F)², a row each."""
    area, peak, square = sums = np.zeros((3, len(run.values)))
    integral = 0.0
    for of_observed, of_run, from_run, widths, heights in _merged(observed, run):
        if integrals is not None:
            running = np.cumsum(np.concatenate([[integral], widths[0] * heights[0]]))
            integral = running[-1]
            integrals[0] += observed.block_shares(of_observed, running[np.flatnonzero(from_run == 0)])
            integrals[1] += run.block_shares(of_run, running[np.flatnonzero(from_run != 0)])
        np.abs(heights, out=heights)
        rows, highest = np.arange(len(heights)), heights.argmax(axis=1)
        # Between equal values the two functions have not finished their step.
        finished = widths[rows, highest].all()
        np.maximum(peak, heights[rows, highest] if finished else (heights * (widths > 0)).max(axis=1), out=peak)
        area += np.vecdot(widths, heights)
        widths *= heights
        square += np.vecdot(widths, heights)
    return sums


def _merged(observed: Ordered, run: Ordered) -> Iterator[tuple[slice, slice, Ints, Floats, Floats]]:
    """Stretches of the pooled values: which are the run's, the step to the next value, and G−F over that step."""
    y, x, size = observed.values, run.values, observed.size
    for (i, j), (next_i, next_j) in pairwise(_cuts(y[0], x[0])):
        pooled = np.empty((len(x), next_i - i + next_j - j + 1))
        bits = pooled.view(np.int64)
        # The last bit of each value says whose it is, so a plain sort does the work of an argsort.
        bits[:, : next_i - i] = y[:, i:next_i].view(np.int64) & -2
        np.bitwise_or(x[:, j:next_j].view(np.int64), 1, out=bits[:, next_i - i : -1])
        pooled[:, :-1].sort()
        following = [*y[0, next_i : next_i + 1], *x[0, next_j : next_j + 1]]
        pooled[:, -1] = min(following) if following else pooled[:, -2]
        from_run = bits[:, :-1] & 1
        bits &= -2
        if observed.cumulative is None and run.cumulative is None:
            steps = from_run * (size + run.size)
            steps -= run.size
            steps[:, 0] += j * size - i * run.size
            heights = steps.cumsum(axis=1, out=steps) * (1 / (size * run.size))
        else:
            taken = from_run.cumsum(axis=1)
            heights = run.share_of_first(taken + j)
            heights -= observed.share_of_first(np.arange(i + 1, i + 1 + taken.shape[1]) - taken)
        yield slice(i, next_i), slice(j, next_j), from_run, pooled[:, 1:] - pooled[:, :-1], heights


def _cuts(y: Floats, x: Floats) -> list[tuple[int, int]]:
    """How many of each sample lie before each cut in the pooled order, where y goes first among equals."""
    if max(y.size, x.size) <= STRIDE:
        return [(0, 0), (y.size, x.size)]
    of_y = zip(range(0, y.size, STRIDE), np.searchsorted(x, y[::STRIDE], "left").tolist(), strict=True)
    of_x = zip(np.searchsorted(y, x[::STRIDE], "right").tolist(), range(0, x.size, STRIDE), strict=True)
    return sorted({(0, 0), (y.size, x.size), *of_y, *of_x})
