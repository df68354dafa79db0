"""Statistics of points, and their sums by block, which add over slabs.

A statistic is a function from a `Slab` to a number at each of its points. A measure names its statistics, and finishes
their `Means` into a value. So a run can be scored a slab at a time, in whatever way it is cut.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Where, as_stored, column, given
from simverdict.uncertainty.blocks import Piece


class Bounds(NamedTuple):
    """The ends of a run's interval at each point, and the share of the observations that it claims to hold."""

    lower: Floats
    upper: Floats
    level: float

    def at(self, points: Where) -> "Bounds":
        """Return the interval at some of the points."""
        return Bounds(self.lower[..., points], self.upper[..., points], self.level)


class Ensemble(NamedTuple):
    """What the members of some runs have in common at each point, and how much error each shares with the others."""

    by_point: Floats  # their mean, their variance, their mean |error| and their fair CRPS, each `[run, point]`
    shared: Floats  # summed over the others, `[run, member, point]`

    @classmethod
    def of(cls, members: Floats, observed: Floats) -> "Ensemble":
        """Describe members, `[run, member, point]`."""
        from simverdict.kernels.ensembles import describe, scratch

        (runs, count, size), shared = members.shape, np.empty(members.shape)
        describe(as_stored(members), given(observed, 2), scratch(count), found := np.empty((4, runs, size)), shared)
        return cls(found, shared)


@dataclass(eq=False)
class Slab:
    """A stack of runs, `[run, point]`, and the observations, at some points of one group.

    Moments are taken about an origin near each side's mean, so that an offset costs no digits. Sums add only if
    their slabs have the same origins.
    """

    piece: Piece  # the points' blocks and weights
    run: Floats
    run_origin: Floats
    observed: Floats
    observed_origin: Floats
    members: Floats | None = None  # [run, member, point], whose means are `run`
    bounds: Bounds | None = None
    unweighting: Floats | float = 1.0  # times this, a value's weight owes nothing to its error bar

    @cached_property
    def error(self) -> Floats:
        """The run less the observations."""
        return np.subtract(self.run, self.observed, dtype=np.float64)

    @cached_property
    def deviation(self) -> Floats:
        """The run less its origin."""
        return self.run - self.run_origin[:, None]

    @cached_property
    def observed_deviation(self) -> Floats:
        """The observations less their origin."""
        return self.observed - column(self.observed_origin)

    @cached_property
    def ensemble(self) -> Ensemble:
        """The members' sums at each point."""
        assert self.members is not None
        return Ensemble.of(self.members, self.observed)


Statistic = Callable[[Slab], Floats]


class Sums(dict[Statistic, Floats]):
    """Each statistic's weighted sum in each block of one group, `[run, block]`."""

    @classmethod
    def of(cls, slab: Slab, statistics: Iterable[Statistic]) -> "Sums":
        """Sum the statistics over the points of one slab. If any is `COMMON`, all those are summed, in one pass."""
        statistics = list(statistics)
        found = cls() if set(COMMON).isdisjoint(statistics) else cls(zip(COMMON, _common_sums(slab), strict=True))
        for each in (each for each in statistics if each not in found):
            found[each] = slab.piece.weight[None] if each is weight else slab.piece.sums(each(slab))
        return found

    def __add__(self, other: "Sums") -> "Sums":
        return Sums({statistic: sums + other[statistic] for statistic, sums in self.items()})


def add_slabs(slabs: Iterable[Slab], statistics: Iterable[Statistic]) -> Sums:
    """Sum the statistics over all the slabs, in one pass and in the slabs' order."""
    wanted = list(statistics)
    return reduce(add, (Sums.of(slab, wanted) for slab in slabs))


def weight(slab: Slab) -> Floats:
    """One at each point, whose sum is the weight."""
    return np.ones((1, slab.run.shape[1]))


def error(slab: Slab) -> Floats:
    """The run less the observations."""
    return slab.error


def squared_error(slab: Slab) -> Floats:
    """The square of the run's error."""
    return np.square(slab.error)


def absolute_error(slab: Slab) -> Floats:
    """The size of the run's error."""
    return np.abs(slab.error)


def deviation(slab: Slab) -> Floats:
    """The run less its origin."""
    return slab.deviation


def squared_deviation(slab: Slab) -> Floats:
    """The square of the run's deviation from its origin."""
    return np.square(slab.deviation)


def observed_deviation(slab: Slab) -> Floats:
    """The observations less their origin."""
    return slab.observed_deviation


def observed_squared_deviation(slab: Slab) -> Floats:
    """The square of the observations' deviation from their origin."""
    return np.square(slab.observed_deviation)


def product(slab: Slab) -> Floats:
    """The product of the two sides' deviations from their origins."""
    return slab.deviation * slab.observed_deviation


MOMENTS = (error, deviation, squared_deviation, observed_deviation, observed_squared_deviation, product)
OWN = (deviation, squared_deviation, observed_deviation, observed_squared_deviation)  # of each side by itself
COMMON = (error, squared_error, absolute_error, product, *OWN)  # in the order of `add_moments`


def _common_sums(slab: Slab) -> Floats:
    """Sum the `COMMON` statistics, `[statistic, run, block]`."""
    from simverdict.kernels.passes import add_moments

    run, observed = as_stored(slab.run), as_stored(slab.observed)
    sums = np.zeros((len(COMMON), run.starts.size, slab.piece.count))
    add_moments(run, observed, given(slab.run_origin), given(slab.observed_origin), slab.piece.stretches, sums)
    return sums


class Moments(NamedTuple):
    """Weighted means, variances and the covariance of the two sides, with no correction for the number of points."""

    bias: Floats
    observed_mean: Floats
    observed_variance: Floats
    run_variance: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Means:
    """The weighted mean of each statistic, which is all that a measure's finish may use.

    Each is `[run]`, or `[run, block]` where each block is left out in turn.
    """

    values: Mapping[Statistic, Floats]
    observed_origin: Floats
    error_variance: float  # the weighted mean of the squared `uncertainty`
    points: float = np.nan  # how many there are in all

    def __getitem__(self, statistic: Statistic) -> Floats:
        return self.values[statistic]

    @cached_property
    def moments(self) -> Moments:
        """The moments about the means, from the statistics of `MOMENTS`."""
        bias, x, xx, y, yy, xy = (self[statistic] for statistic in MOMENTS)
        return Moments(bias, self.observed_origin + y, yy - y * y, xx - x * x, xy - x * y)
