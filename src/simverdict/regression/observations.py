"""The observations that runs are measured against, with all that can be worked out before a run is seen."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints, PerRun, Where, weighted_mean, weighted_sum
from simverdict.data.layout import Layout, built_on
from simverdict.regression.sampling import effective_count
from simverdict.regression.transform import RowTransforms, Transform, for_rows
from simverdict.uncertainty.blocks import Blocks
from simverdict.uncertainty.spectrum import MOST_COSINES
from simverdict.uncertainty.tiling import Tiling, tile

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Observations:
    """The observed values of one sample, with their layout, weights, transform and error bars.

    Samples of one `form` may be `stacked`, with a row for each run of a stack, so that all are scored at once. Of
    their layouts, a stack holds only the `arrangement` and which points are `adjacent`.
    """

    values: Floats  # finite, in the layout's order
    layout: Layout
    weights: Floats | None  # positive and averaging 1; None when equal
    transform: Transform
    uncertainty: Floats | None = None  # one SD of each value
    neighbourhood: int | None = None  # the width in cells of the squares over which events are counted
    tiling: Tiling | None = None  # where the blocks are given, and do not follow from the layout
    at_lead: bool = False  # whether they are those of one lead of forecasts
    long_blocks: bool = False  # whether a series gets only as many blocks as a variance has cosines, to be quicker
    rows_of: tuple["Observations", Ints] | None = None  # the stack that they were taken from, and which rows
    _kept: dict[Callable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def stacked(cls, rows: Sequence["Observations"]) -> "Observations":
        """Return samples of one `form` as one, with a row for each unless they are all the same sample."""
        distinct = {each: number for number, each in enumerate(dict.fromkeys(rows))}
        if len(distinct) == 1:
            return rows[0]
        values, transforms = np.array([each.values for each in distinct]), [each.transform for each in distinct]
        stack = replace(rows[0], values=values, transform=for_rows(transforms))
        if stack.is_plain_series:
            vars(stack)["adjacent"] = np.array([each.adjacent for each in distinct])
        return stack if len(distinct) == len(rows) else stack.for_runs(np.array([distinct[each] for each in rows]))

    def for_runs(self, rows: Ints) -> "Observations":
        """Return the observations of these rows of a stack."""
        if self.values.ndim == 1:
            return self
        return replace(self, values=self.values[rows], transform=self.transform_of(rows), rows_of=(self, rows))

    def transform_of(self, rows: Where) -> Transform:
        """Return the transform of some rows of a stack."""
        if not isinstance(whole := self.transform, RowTransforms):
            return whole
        return for_rows([whole.rows[row] for row in np.arange(len(whole.rows))[rows].tolist()])

    @cached_property
    def form(self) -> Hashable:
        """What samples must have in common to be stacked: all but their values and their transform's numbers."""
        is_plain = self.weights is None and self.uncertainty is None and self.tiling is None
        key, method = self.arrangement.key, (self.transform.name, self.neighbourhood, self.at_lead, self.long_blocks)
        return (key, method) if is_plain and key else id(self)

    @property
    def is_plain_series(self) -> bool:
        """Whether the points are one series with equal weights."""
        return self.layout.axes == ("time",) and self.layout.xy is None and self.weights is None

    @cached_property
    def arrangement(self) -> Layout:
        """The layout as far as the blocks depend on it: not on a series' gaps, nor on the shift from lead to lead."""
        if self.is_plain_series:
            return Layout.series(self.size)
        return self.layout.trimmed if self.at_lead else self.layout

    @cached_property
    def adjacent(self) -> Bools:
        """Whether each point of a series but the last comes just before the next."""
        if self.rows_of and self.rows_of[0].adjacent.ndim == 2:
            return self.rows_of[0].adjacent[self.rows_of[1]]
        return np.ones(self.size - 1, bool) if self.layout.cells is None else np.diff(self.layout.cells) == 1

    @property
    def size(self) -> int:
        """The number of points."""
        return self.values.shape[-1]

    @cached_property
    def transformed(self) -> Floats:
        """The observed values on the scale on which the fits are made."""
        if self.rows_of and self.transform.name != "none":
            return self.rows_of[0].transformed[self.rows_of[1]]
        return self.transform.apply(self.values)

    @cached_property
    def log_jacobian(self) -> PerRun:
        """The weighted sum of the transform's log slope, which puts a likelihood back on the data's own scale."""
        if self.transform.name == "none":
            return 0.0
        if self.rows_of:
            return self.rows_of[0].log_jacobian[self.rows_of[1]]
        return weighted_sum(self.transform.log_slope(self.values), self.weights)

    @cached_property
    def effective_count(self) -> float:
        """How many equally weighted points they are worth."""
        return effective_count(self.weights, self.size)

    @cached_property
    def has_unequal_uncertainty(self) -> bool:
        """Whether the observations have error bars that differ, and so give the points unequal weight."""
        return self.uncertainty is not None and bool(np.ptp(self.uncertainty))

    @cached_property
    def error_variance(self) -> float:
        """The weighted mean of the squared `uncertainty`, or NaN without error bars."""
        return np.nan if self.uncertainty is None else float(weighted_mean(self.uncertainty**2, self.weights))

    @cached_property
    def blocks(self) -> Blocks:
        """The blocks of neighbouring points from which standard errors are taken."""
        if self.tiling:
            return Blocks(self.layout, self.weights, self.tiling)
        return built_on(self.arrangement, self.weights, _long_blocks if self.long_blocks else _observed_blocks)


def _observed_blocks(layout: Layout, weights: Floats | None) -> Blocks:
    """A builder of their own, so that sites share their blocks with each other, but never with a run's list."""
    return Blocks(layout, weights)


def _long_blocks(layout: Layout, weights: Floats | None) -> Blocks:
    return Blocks(layout, weights, tile(layout, weights, MOST_COSINES))


def worked_out_once(function: Callable[[Observations], Result]) -> Callable[[Observations], Result]:
    """Decorate a function of the observations, so that its result is kept for as long as they are."""

    @wraps(function)
    def kept(observations: Observations) -> Result:
        if function not in observations._kept:
            observations._kept[function] = function(observations)
        return observations._kept[function]

    return kept
