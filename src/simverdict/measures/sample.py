"""One side of a comparison, with its mean, its spread and its sorted values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simverdict.data.arrays import Floats, Ints, weighted_mean
from simverdict.measures.ordered import Ordered, in_order
from simverdict.measures.sums import Slab, add_slabs, deviation, squared_deviation
from simverdict.regression.sampling import SAMPLE
from simverdict.uncertainty.blocks import Blocks, jackknifed


@dataclass(frozen=True, eq=False)
class Sample:
    """The observations, or a stack of runs, on one scale."""

    values: Floats  # [series, point]
    weights: Floats | None
    blocks: Blocks
    labelled: bool = False  # whether the sorted values remember their blocks
    sort: Callable[[], list[Ordered]] | None = None  # a quicker way to the sorted values
    exact: tuple[Floats, Floats] | None = None  # the `mean` and `sums` of all the points that these stand for

    @property
    def size(self) -> int:
        """The number of points."""
        return self.values.shape[1]

    @cached_property
    def mean(self) -> Floats:
        """The weighted mean of each series. That of a constant has no rounding, so that its spread is zero."""
        if self.exact:
            return self.exact[0]
        mean, first = weighted_mean(self.values, self.weights), self.values[:, 0]
        for row in np.flatnonzero(np.abs(mean - first) <= 1e-9 * np.abs(first)):
            mean[row] = first[row] if (self.values[row] == first[row]).all() else mean[row]
        return mean

    @cached_property
    def sums(self) -> Floats:
        """The block sums of the deviations from the mean, and of their squares."""
        if self.exact:
            return self.exact[1]
        slabs = (Slab(piece, *(self.values[:, piece.points], self.mean) * 2) for piece in self.blocks.pieces)
        found = add_slabs(slabs, [deviation])
        return np.array([found[deviation], found[squared_deviation]])

    @cached_property
    def sum_of_squares(self) -> Floats:
        """The weighted sum of each series' squared deviations from its mean."""
        return self.sums[1].sum(axis=1)

    @cached_property
    def sd(self) -> Floats:
        """The weighted SD of each series."""
        return np.sqrt(self.sum_of_squares / (self.size - 1))

    @cached_property
    def influences(self) -> Floats:
        """Each block's influence on the mean, and on the log of the SD."""
        rest = np.maximum(1 - self.sums[1] / self.sum_of_squares[:, None], 1e-12)
        return np.array([self.sums[0] / self.size, jackknifed(np.log(rest / (1 - self.blocks.share)) / 2, self.blocks)])

    @cached_property
    def ordered(self) -> list[Ordered]:
        """The series, sorted."""
        labels = self.blocks.labels if self.labelled else None
        return self.sort() if self.sort else in_order(self.values, self.weights, labels)

    @property
    def rising(self) -> Floats | None:
        """The values in rising order, where they have equal weights and few enough points for the checks to use all."""
        return self.ordered[0].values if self.weights is None and self.size <= SAMPLE else None

    def on_scale(self, values: Floats, apply: Callable[[Floats], Floats]) -> "Sample":
        """Return the same points after a rising function, which keeps their order."""
        return replace(self, values=values, sort=lambda: [replace(at, values=apply(at.values)) for at in self.ordered])


@dataclass(frozen=True, eq=False, kw_only=True)
class Repeated(Sample):
    """Rows of another sample, such as one for each member of a run. Their sums are not taken again."""

    source: Sample
    rows: Ints

    @cached_property
    def mean(self) -> Floats:
        """The source's means."""
        return self.source.mean[self.rows]

    @cached_property
    def sums(self) -> Floats:
        """The source's block sums."""
        return self.source.sums.take(self.rows, axis=1)

    @cached_property
    def influences(self) -> Floats:
        """The source's influences."""
        return self.source.influences.take(self.rows, axis=1)

    @cached_property
    def ordered(self) -> list[Ordered]:
        """The source's sorted values. Stacked observations have equal weights, so those are in one part."""
        return [Ordered(self.source.ordered[0].values[self.rows])]
