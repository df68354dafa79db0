"""The ways to compare a run with the observations: point by point, as distributions, as events or as classes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from simverdict.data import geometry
from simverdict.data.arrays import Bools, Floats, Where
from simverdict.data.layout import Layout
from simverdict.measures.ensembles import crps, shared_errors
from simverdict.measures.forecast_members import can_score, score_forecasts
from simverdict.measures.members import of_averaged_members, of_paired_members, of_sampled_members, variance_of_crps
from simverdict.measures.pair import Pair
from simverdict.measures.registry import Measure
from simverdict.measures.score import Scores, score_by, score_categories, score_runs
from simverdict.measures.streamed import StreamedSums
from simverdict.measures.sums import Bounds
from simverdict.regression.observations import Observations

VALUES_IN_A_STACK = 1_000_000


class Member(NamedTuple):
    """One set of a run's values: at observed points or, if it has a `layout`, at points of its own."""

    values: Floats
    layout: Layout | None = None
    weights: Floats | None = None
    bounds: Bounds | None = None
    streamed: StreamedSums | None = None  # where the values are a sample

    def at(self, points: Where | Bools | None) -> "Member":
        """Return the member at some of the observed points. One with points of its own keeps them all."""
        if self.layout is not None or points is None:
            return self
        return Member(self.values[points], bounds=self.bounds and self.bounds.at(points), streamed=self.streamed)  # type: ignore[arg-type]


class Scored(NamedTuple):
    """The scores of some runs with members, and those of each member."""

    scores: Scores
    members: Floats  # [run, member, measure]; no members where they are only samples
    by_crps: Floats = np.zeros((1, 0))  # each run's `Score`, τ² and influences, were the CRPS to rank


Stack = Sequence[Member] | Floats  # or plain values at the observed points, `[run, point]`, which may be float32
Ensembles = Sequence[Sequence[Member]] | Floats  # or `[run, member, point]`


@dataclass(frozen=True)
class Comparison(ABC):
    """Scores runs against the observations of one group."""

    is_pointwise: ClassVar[bool]  # whether each point has an error that is a number
    is_numeric: ClassVar[bool] = True  # whether values are amounts, which have a mean, a spread and checks
    members_measure: ClassVar[str | None] = None  # that ranks by default where runs have `fewest_members`
    fewest_members: ClassVar[int] = 3
    stacks_groups: ClassVar[bool] = False  # whether it takes stacked observations and baselines, a row for each run
    default_measure: ClassVar[str]
    error_measure: ClassVar[str]  # in the data's units
    phrase: ClassVar[str]  # completes "Runs are ..."

    observations: Observations
    measures: dict[str, Measure]
    rank_by: Measure
    transformed: bool  # whether the score that ranks is on the scale of the fits
    variance: str | None  # of the fit
    baseline: Floats | None = None  # the block sums of its squared errors
    is_sampled: bool = False  # whether members are only samples, as a forecast's are, so that none is scored in full

    @abstractmethod
    def merged(self, members: Sequence[Member]) -> Member:
        """Return the one set of values that stands for a run in fits, checks and figures."""

    @abstractmethod
    def pair(self, stack: Sequence[Member]) -> Pair:
        """Set members of one form beside the observations."""

    @abstractmethod
    def of_members(self, members: Sequence[Member], *, also_by_crps: bool = False) -> Scored:
        """Score one run on all its members."""

    def of_each_run(self, runs: Ensembles, *, also_by_crps: bool = False) -> Scored:
        """Score runs that have as many members each."""
        found = [self.of_members(_as_members(members), also_by_crps=also_by_crps) for members in runs]
        scores, members, by_crps = zip(*found, strict=True)
        matrix = np.vstack([each.matrix for each in scores])
        return Scored(Scores(matrix, list(self.measures)), np.vstack(members), np.vstack(by_crps))

    @property
    def takes_samples(self) -> bool:
        """Whether `of_arrays` reads members where they lie and keeps little of them, so that it can take many runs."""
        return False

    def of_arrays(self, arrays: Sequence[Floats], *, also_by_crps: bool = False) -> Scored:
        """Do as `of_each_run` for the runs of several arrays, `[run, member, point]`."""
        return self.of_each_run(np.concatenate(arrays) if arrays[1:] else arrays[0], also_by_crps=also_by_crps)

    def of_stack(self, stack: Stack) -> Scores:
        """Fit, check and score each of some members of one form by itself."""
        if isinstance(stack, np.ndarray) and self.is_pointwise:
            pair = Pair.of_points(self.observations, np.ascontiguousarray(stack, np.float64), self.variance)
            return self._scores(pair, self.observations.layout)
        stack = _as_members(stack)
        return self._scores(self.pair(stack), self.layout_of(stack[0]))

    def layout_of(self, member: Member) -> Layout:
        """Return where a member's values lie: on its own points, or on the observed ones."""
        return self.observations.layout if member.layout is None else member.layout

    def weights_of(self, member: Member) -> Floats | None:
        """Return a member's weights: its own, or the observed ones."""
        return self.observations.weights if member.layout is None else member.weights

    def _scores(self, pair: Pair, layout: Layout | None = None) -> Scores:
        measures = list(self.measures.values())
        return score_runs(
            pair, measures, self.rank_by, rank_transformed=self.transformed, layout=layout, baseline=self.baseline
        )

    def _of_each_member(self, runs: Sequence[Sequence[Member]]) -> Scores:
        members, plain = [member for own in runs for member in own], replace(self, baseline=None)
        height, rows = (
            height_for(max(self.observations.size, members[0].values.size)),
            np.arange(len(members)) // len(runs[0]),
        )
        return plain._of_each(
            replace(plain, observations=self.observations.for_runs(rows[own])).pair(members[own])
            for own in (slice(at, at + height) for at in range(0, len(members), height))
        )

    def with_members(self, runs: Sequence[Sequence[Member]]) -> Pair:
        """Return the pair of the values that stand for some runs, which also holds their members."""
        merged = self.pair([Member(self.merged(members).values) for members in runs])
        return replace(merged, members=[[member.values for member in members] for members in runs])

    def _by_member(self, members: Scores, runs: int = 1) -> Floats:
        """Return the measures of the members of some runs, as `Scored` holds them."""
        values = np.column_stack(list(members.measures.values())).reshape(runs, -1, len(members.names))
        return values[:, :0] if self.is_sampled else values

    def _of_each(self, pairs: Iterable[Pair]) -> Scores:
        return Scores(np.vstack([self._scores(pair).matrix for pair in pairs]), list(self.measures))


class PointByPoint(Comparison):
    """Each simulated value against its own observation."""

    is_pointwise, members_measure, stacks_groups = True, "crps", True
    default_measure, error_measure, phrase = "rmse", "rmse", "paired point by point"

    def merged(self, members: Sequence[Member]) -> Member:
        """Return the members' mean."""
        return _mean_of(members)

    def pair(self, stack: Sequence[Member]) -> Pair:
        """Pair the members, and their intervals, with the observed points."""
        pair = Pair.of_points(self.observations, _stacked([each.values for each in stack]), self.variance)
        if stack[0].streamed:
            return pair.with_sums(stack[0].streamed)
        if not (bounds := [each.bounds for each in stack if each.bounds]):
            return pair
        lower, upper, levels = zip(*bounds, strict=True)
        return replace(pair, bounds=Bounds(_stacked(lower), _stacked(upper), levels[0]))

    def of_members(self, members: Sequence[Member], *, also_by_crps: bool = False) -> Scored:
        """Average the members' measures, and fit and check their mean."""
        return self.of_each_run([members], also_by_crps=also_by_crps)

    @property
    def takes_samples(self) -> bool:
        """Whether the members are a forecast's, and no measure needs each one scored in full."""
        return self.is_sampled and can_score(list(self.measures.values()), self.rank_by)

    def of_arrays(self, arrays: Sequence[Floats], *, also_by_crps: bool = False) -> Scored:
        """Score forecasts' members where they lie, unless an array is so small that a copy is quicker."""
        if not self.takes_samples:
            return super().of_arrays(arrays, also_by_crps=also_by_crps)
        measures, arrays = list(self.measures.values()), list(_small_ones_joined(arrays))
        scores, by_crps = score_forecasts(
            self.observations, arrays, measures, self.rank_by, self.transformed, self.variance, self.baseline
        )
        return Scored(scores, np.zeros((len(by_crps), 0, len(measures))), by_crps if also_by_crps else by_crps[:, :0])

    def of_each_run(self, runs: Ensembles, *, also_by_crps: bool = False) -> Scored:
        """Score the runs in one stack, since a short one takes little longer than the calls do."""
        measures = list(self.measures.values())
        if self.takes_samples and (isinstance(runs, np.ndarray) or not (runs[0][0].bounds or runs[0][0].streamed)):
            values = runs if isinstance(runs, np.ndarray) else np.array([[at.values for at in own] for own in runs])
            return self.of_arrays([values], also_by_crps=also_by_crps)
        runs = [_as_members(members) for members in runs]
        each = self._of_each_member(runs)
        pair = self.with_members(runs)
        for scale in {pair, pair.transformed} if self.transformed else {pair}:  # one pass over the members serves both
            scale.sums(*crps.statistics, shared_errors)
        of_mean, ranking = self._scores(pair, self.observations.layout), pair.transformed if self.transformed else pair
        scores = of_paired_members(each, of_mean, ranking, measures, self.rank_by)
        by_crps = np.zeros((len(runs), 0))
        if also_by_crps:
            score, influences = score_by(pair, crps, rank_transformed=self.transformed)
            by_crps = np.column_stack([score.matrix(), variance_of_crps(ranking), influences])
        return Scored(scores, self._by_member(each, len(runs)), by_crps)


class AsDistributions(Comparison):
    """The distribution of a run's values against that of the observations."""

    is_pointwise = False
    default_measure, error_measure, phrase = "cramer", "wasserstein", "compared as distributions"

    def merged(self, members: Sequence[Member]) -> Member:
        """Return all the members' values together, each member counting equally."""
        if not members[1:]:
            return members[0]
        shares = []
        for member in members:
            weights, size = self.weights_of(member), member.values.size
            shares.append(np.broadcast_to((1 if weights is None else weights) / size, size))
        values = np.concatenate([each.values for each in members])
        return Member(values, Layout.series(values.size), geometry.averaging_one(np.concatenate(shares)))

    def pair(self, stack: Sequence[Member]) -> Pair:
        """Set the members' values beside the observed ones, whatever their points."""
        values = _stacked([each.values for each in stack])
        return Pair.of_samples(self.observations, values, self.layout_of(stack[0]), self.weights_of(stack[0]))

    def of_members(self, members: Sequence[Member], *, also_by_crps: bool = False) -> Scored:
        """Score the members' values together, and take the scatter between the members for their error."""
        pairs, merged = [self.pair([member]) for member in members], self.merged(members)
        each, whole = self._of_each(pairs), self.pair([merged])
        together = self._scores(whole, self.layout_of(merged))
        scores = of_sampled_members(each, together, pairs, whole, self.rank_by, self.transformed)
        return Scored(scores, self._by_member(each))


class _OfCategories(Comparison):
    """Each simulated category against the observed one. There is no line to fit, and nothing to check."""

    is_pointwise = is_numeric = False
    kind: ClassVar[str]

    def pair(self, stack: Sequence[Member]) -> Pair:
        """Pair the members with the observed points."""
        return Pair.of_points(self.observations, _stacked([each.values for each in stack]))

    def of_members(self, members: Sequence[Member], *, also_by_crps: bool = False) -> Scored:
        """Average the members' measures, but for the one that is of all the members together."""
        return self.of_each_run([members])

    def of_each_run(self, runs: Ensembles, *, also_by_crps: bool = False) -> Scored:
        """Score the runs in one stack."""
        runs = [_as_members(members) for members in runs]
        each = self._of_each_member(runs)
        scores = of_averaged_members(each, len(runs[0]), self.observations.blocks, self.rank_by)
        if self.members_measure is None:
            return Scored(scores, self._by_member(each, len(runs)), np.zeros((len(runs), 0)))
        pair = self.with_members(runs)
        pair.sums(*crps.statistics, shared_errors)  # one pass over the members serves both
        (score, influences), between = score_by(pair, self.measures[self.members_measure]), variance_of_crps(pair)
        scores.measures[self.members_measure][:] = score.value
        if self.rank_by.name == self.members_measure:
            scores.with_score(slice(None), score, influences)
            scores.members.between[:] = between
        return Scored(scores, self._by_member(each, len(runs)), np.column_stack([score.matrix(), between, influences]))

    def _scores(self, pair: Pair, layout: Layout | None = None) -> Scores:
        return score_categories(pair, self.kind, list(self.measures.values()), self.rank_by)


class AsEvents(_OfCategories):
    """Whether the run has the event at each point, against whether it was observed there."""

    kind, members_measure, fewest_members, stacks_groups = "events", "brier", 2, True
    default_measure, error_measure, phrase = "csi", "rmse", "compared as events"

    def merged(self, members: Sequence[Member]) -> Member:
        """Return the share of the members that have the event."""
        return _mean_of(members)


class AsClasses(_OfCategories):
    """The run's class at each point against the observed one."""

    kind = "classes"
    default_measure, error_measure, phrase = "iou", "rmse", "compared as classes"

    def merged(self, members: Sequence[Member]) -> Member:
        """Return the commonest class among the members at each point."""
        values = _stacked([each.values for each in members])
        votes = np.array([np.count_nonzero(values == own, axis=0) for own in values])
        return Member(np.take_along_axis(values, votes.argmax(axis=0)[None], axis=0)[0])


COMPARISONS: dict[str, type[Comparison]] = {
    "paired": PointByPoint,
    "distribution": AsDistributions,
    "events": AsEvents,
    "classes": AsClasses,
}


def height_for(size: int) -> int:
    """Return how many rows of so many values make a stack."""
    return max(VALUES_IN_A_STACK // size, 1)


def _small_ones_joined(arrays: Sequence[Floats]) -> Iterator[Floats]:
    waiting, size = list[Floats](), 0
    for at, array in enumerate(arrays, 1):
        waiting.append(array)
        if (size := size + array.size) >= VALUES_IN_A_STACK // 4 or at == len(arrays):
            yield np.concatenate(waiting) if waiting[1:] else array
            waiting, size = [], 0


def _as_members(stack: Stack) -> Sequence[Member]:
    return [Member(row) for row in stack.astype(float, copy=False)] if isinstance(stack, np.ndarray) else stack


def _mean_of(members: Sequence[Member]) -> Member:
    return Member(np.asarray(sum(each.values for each in members)) / len(members)) if members[1:] else members[0]


def _stacked(rows: Sequence[Floats]) -> Floats:
    return np.array(rows) if rows[1:] else np.ascontiguousarray(rows[0])[None]
