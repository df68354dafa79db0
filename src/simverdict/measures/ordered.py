"""Sorted samples, with their weights, and their quantiles."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simverdict.data.arrays import Floats, Ints, given
from simverdict.data.stretches import Labels
from simverdict.regression.sampling import order_of

_LOWER_LEVELS = [0, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45]
QUANTILE_LEVELS: Floats = np.array([*_LOWER_LEVELS, 0.5, *(round(1 - level, 4) for level in _LOWER_LEVELS[::-1])])


@dataclass(frozen=True, eq=False)
class Ordered:
    """Samples in rising order, a row each. Only those with no weights or labels come more than one at a time."""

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

    @cached_property
    def side(self) -> tuple[Floats, Floats]:
        """The values and their cumulative weights, as the compiled merges read them."""
        return given(self.values, 2), given(self.cumulative)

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

    def clipped(self, low: Floats, high: Floats) -> "Ordered":
        """Return the samples with any values beyond each row's limits moved to those."""
        return replace(self, values=np.clip(self.values, low[:, None], high[:, None]))

    @cached_property
    def squared_shares(self) -> float:
        """The sum of the squares of the values' shares of the weight, which is 1 / n if they are equal."""
        shares = None if self.cumulative is None else np.diff(self.cumulative)
        return 1 / self.size if shares is None else float(shares @ shares)

    @cached_property
    def sampling_excess(self) -> Floats:
        """The part of a Cramér distance that is due to a sample's finite size: a multiple of ∫F(1−F)."""
        from simverdict.kernels.merging import spread_each

        spread_each(self.side, spread := np.empty(len(self.values)))
        return spread * (self.squared_shares / (1 - self.squared_shares) if self.squared_shares < 1 else 0.0)


def in_order(stack: Floats, weights: Floats | None, labels: Labels | None = None) -> list[Ordered]:
    """Sort the rows of a stack, in as few parts as will do."""
    if weights is None and labels is None:
        return [Ordered(_sorted(stack))]
    from simverdict.kernels.sorting import accumulate

    parts = []
    for order, rising in map(order_of, stack):
        cumulative = None
        if weights is not None:
            accumulate(given(weights), order, cumulative := np.empty(order.size + 1))
        parts.append(Ordered(rising[None], cumulative, None if labels is None else labels[order]))
    return parts


def quantiles_of(stack: Floats, weights: Floats | None) -> Floats:
    """Return the quantiles of each row at `QUANTILE_LEVELS`; under equal weights, those of R and numpy."""
    return np.vstack([part.quantiles() for part in in_order(stack, weights)])


def _sorted(stack: Floats) -> Floats:
    """Sort each row. Most files hold single precision, which sorts twice as fast."""
    from simverdict.kernels.sorting import narrow

    values, singles = given(stack), np.empty(stack.shape, np.float32)
    if not (narrow(values[:16], singles.reshape(-1)) and narrow(values, singles.reshape(-1))):
        return np.sort(stack)
    singles.sort()
    return singles.astype(np.float64)
