"""The observations of one group beside a stack of runs, `[run, point]`: where slabs are cut and their sums kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.layout import Layout, built_on
from simverdict.measures.merge import Distances, distances
from simverdict.measures.sample import Repeated, Sample
from simverdict.measures.streamed import StreamedSums
from simverdict.measures.sums import (
    MOMENTS,
    OWN,
    Bounds,
    Means,
    Moments,
    Slab,
    Statistic,
    Sums,
    add_slabs,
    deviation,
    observed_deviation,
    observed_squared_deviation,
    squared_deviation,
)
from simverdict.regression.fit import FitRecord, fit_lines
from simverdict.regression.observations import Observations, worked_out_once
from simverdict.uncertainty.blocks import Blocks, Piece, jackknifed

MemberValues = Sequence[Sequence[Floats]]  # [run, member, point]


class Influence(NamedTuple):
    """What the ties need of a score. A run that is a sample of its own also errs by itself."""

    blocks: Floats  # [run, observed block]: sums of the loss where the measure has a `power`, else influences
    own_error: Floats | float = 0.0
    own_df: Floats | float = np.nan


@dataclass(frozen=True, eq=False)
class Pair:
    """A stack of runs against the observations, point by point or as distributions."""

    observations: Observations
    observed: Sample
    run: Sample
    paired: bool
    variance: str | None = None  # of the fit
    is_transformed: bool = False
    bounds: Bounds | None = None
    members: MemberValues | None = None  # of each run, in the data's units; `run` holds their means
    stands_for: int | None = None  # the number of points in its sums, where its values are a sample of them
    _sums: Sums = field(default_factory=Sums, init=False)
    _means: dict[tuple[Statistic, ...], Means] = field(default_factory=dict, init=False)

    @classmethod
    def of_points(cls, observations: Observations, runs: Floats, variance: str | None = None) -> "Pair":
        """Pair runs that are lined up with the observed points."""
        run = Sample(runs, observations.weights, observations.blocks)
        return cls(observations, _observed(observations)[0], run, True, variance)

    @classmethod
    def of_samples(cls, observations: Observations, runs: Floats, layout: Layout, weights: Floats | None) -> "Pair":
        """Set runs that lie on their own `layout` beside the observations, as distributions."""
        run = Sample(runs, weights, _blocks_of_run(observations, layout, weights), labelled=True)
        return cls(observations, _observed(observations)[2], run, False)

    def with_sums(self, streamed: StreamedSums) -> "Pair":
        """Return the pair of one run's sample, with the sums of all its points."""
        sums, run_mean, observed_mean = streamed.on(self.observed.blocks)
        run = replace(self.run, exact=(run_mean, np.array([sums[deviation], sums[squared_deviation]])))
        own = np.array([sums[observed_deviation], sums[observed_squared_deviation]])
        ordered = self.observed
        observed = replace(ordered, exact=(observed_mean, own), sort=lambda: ordered.ordered)
        return replace(self, run=run, observed=observed, stands_for=streamed.points).knowing(sums)

    def knowing(self, sums: Sums) -> "Pair":
        """Put these sums in the place of those of its own values, and return the pair."""
        self._sums.update(sums)
        return self

    @property
    def transformed(self) -> "Pair":
        """The same pair on the scale of the fits."""
        return self if self.is_transformed or self.observations.transform.name == "none" else self._transformed

    @cached_property
    def _transformed(self) -> "Pair":
        apply = self.observations.transform.apply
        observed = _observed(self.observations)[1 if self.paired else 3]
        return replace(
            self, observed=observed, run=self.run.on_scale(apply(self.run.values), apply), is_transformed=True
        )

    def sums(self, *statistics: Statistic) -> list[Floats]:
        """Return each statistic's sums by block, `[run, block]`. Those that are new share one pass over the slabs."""
        if not self._sums and not self.paired:
            self._sums.update(zip(OWN, (*self.run.sums, *self.observed.sums), strict=True))
        if new := [each for each in dict.fromkeys(statistics) if each not in self._sums]:
            for statistic, sums in add_slabs(map(self._slab, self.observed.blocks.pieces), new).items():
                self._sums.setdefault(statistic, sums)
            if deviation in self._sums and not self.run.exact and "sums" not in vars(self.run):  # spares it a pass
                vars(self.run)["sums"] = np.array([self._sums[deviation], self._sums[squared_deviation]])
        return [self._sums[each] for each in statistics]

    def _slab(self, piece: Piece) -> Slab:
        at, bars, members = piece.points, self.observations.uncertainty, None
        if self.members is not None:
            members = np.array([[member[at] for member in own] for own in self.members], np.float64)
            members = self.observations.transform.apply(members) if self.is_transformed else members
        return Slab(
            piece,
            self.run.values[:, at],
            self.run.mean,
            self.observed.values[:, at],
            self.observed.mean,
            members,
            self.bounds and self.bounds.at(at),
            bars[at] ** 2 / self.observations.error_variance if self.bounds and bars is not None else 1.0,
        )

    def means(self, statistics: tuple[Statistic, ...]) -> Means:
        """Return the statistics' means over all the points."""
        if statistics not in self._means:
            sums = self.sums(*statistics) if self.paired else self._sums_of_each_side()
            totals = {each: own.sum(axis=1) / self.observed.size for each, own in zip(statistics, sums, strict=True)}
            facts = self.observed.mean, self.observations.error_variance, self.stands_for or self.observed.size
            self._means[statistics] = Means(totals, *facts)
        return self._means[statistics]

    def _sums_of_each_side(self) -> list[Floats]:
        """Stand in for the sums of `MOMENTS` where points are not paired, so that there is no product."""
        run, observed = self.run.sums * (self.observed.size / self.run.size), self.observed.sums
        # The deviations hold what rounding took from the means.
        bias = (self.run.mean - self.observed.mean) * self.observed.size + run[0].sum(axis=1) - observed[0].sum(axis=1)
        return [bias[:, None], *run, *observed, np.full((1, 1), np.nan)]

    def jackknife(self, finish: Callable[[Means], Floats], statistics: Sequence[Statistic]) -> Influence:
        """Return each block's influence on a finish, from its value with that block left out."""
        blocks, sums = self.observed.blocks, self.sums(*statistics)
        rest = [(own.sum(axis=1, keepdims=True) - own) / (blocks.weight.sum() - blocks.weight) for own in sums]
        means = Means(
            dict(zip(statistics, rest, strict=True)), self.observed.mean[:, None], self.observations.error_variance
        )
        return Influence(influences_from(finish(means), blocks))

    @cached_property
    def moments(self) -> Moments:
        """The means, variances and covariance of the two sides."""
        return self.means(MOMENTS).moments

    def has(self, need: str | None) -> bool:
        """Tell whether the pair holds what a measure `needs`."""
        held: dict[str, object] = {
            "members": self.members,
            "interval": self.bounds,
            "uncertainty": self.observations.uncertainty,
        }
        held["grid"] = self.observations.neighbourhood
        return need is None or held[need] is not None

    @cached_property
    def distances(self) -> Distances:
        """The distances between the observed distribution function and each run's."""
        return distances(self.observed.ordered[0], self.run.ordered)

    @cached_property
    def fit(self) -> FitRecord:
        """The regression of the observations on each run, without robust errors unless the run has been scored."""
        fits = fit_lines(self.observations, self.transformed.run.values, variance=self.variance, robust=False)
        return self.exact_fit(fits.record)

    def exact_fit(self, fit: FitRecord) -> FitRecord:
        """Return a sample's fit with the line and the criteria of all the points. Its errors stay the sample's."""
        if (points := self.stands_for) is None:
            return fit
        moments, varies = self.moments, self.moments.run_variance > 0
        slope = np.where(varies, moments.covariance / moments.run_variance, 0)
        left = np.maximum(moments.observed_variance - slope * moments.covariance, 1e-30 * moments.observed_variance)
        deviance, parameters = points * (np.log(2 * np.pi * left) + 1), 2 + varies
        return replace(
            fit,
            intercept=moments.observed_mean - slope * self.run.mean,
            slope=np.where(varies, slope, np.nan),
            r2=1 - left / moments.observed_variance,
            regression_aic=deviance + 2 * parameters,
            regression_bic=deviance + np.log(points) * parameters,
            centre=self.run.mean,
        )

    def of_both_sides(self, observed: Floats, run: Floats, second_order: Floats | float = 0.0) -> Influence:
        """Join the influences of the two sides' blocks, which are the same blocks only on the same cells."""
        if self.run.blocks is self.observed.blocks:
            return Influence(observed + run, second_order, self.run.blocks.count)
        errors, df = self.run.blocks.standard_errors(run)
        return Influence(observed, np.hypot(errors, second_order), df)


def influences_from(without: Floats, blocks: Blocks) -> Floats:
    """Return each block's influence, from a score with it left out. If that is undefined, the score hangs on it."""
    known = np.isfinite(without)
    least = np.min(without, axis=1, where=known, initial=1, keepdims=True)
    without = np.where(known, without, least - np.maximum(np.abs(least), 1))
    return jackknifed(without - without.mean(axis=1, keepdims=True), blocks)


@worked_out_once
def _observed(observations: Observations) -> list[Sample]:
    """Return the observations as four samples: plain and transformed, for pairs and then for distributions."""
    if observations.rows_of:
        (stack, rows), scales = observations.rows_of, (observations.values, observations.transformed) * 2
        return [
            Repeated(values, at.weights, at.blocks, at.labelled, source=at, rows=rows)
            for values, at in zip(scales, _observed(stack), strict=True)
        ]
    values, apply = np.atleast_2d(observations.values), observations.transform.apply
    plain = [Sample(values, observations.weights, observations.blocks, labelled) for labelled in (False, True)]
    return [each for side in plain for each in (side, side.on_scale(np.atleast_2d(observations.transformed), apply))]


def _blocks_of_run(observations: Observations, layout: Layout, weights: Floats | None) -> Blocks:
    """Return a run's blocks: on the observed cells, the observed ones, as the two sides may then err together.

    A list's order need not mean anything (two sorted files would seem to agree), so lists never share blocks.
    """
    sides = [
        (each.axes, each.shape, each.cells, each.xy, by)
        for each, by in ((layout, weights), (observations.layout, observations.weights))
    ]
    if layout.axes != ("time",) and all(a is b or np.array_equal(a, b) for a, b in zip(*sides, strict=True)):
        return observations.blocks
    return built_on(layout, weights, Blocks)
