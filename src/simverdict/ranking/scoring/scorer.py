"""Scoring runs on the given points of one group."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Bools, Floats
from simverdict.data.layout import Layout
from simverdict.measures.comparisons import COMPARISONS, Comparison, Member
from simverdict.measures.members import own_errors
from simverdict.measures.registry import Measure
from simverdict.measures.score import Score, score_by
from simverdict.ranking.scoring.baseline import Baseline, hardest_baseline, of_persistence
from simverdict.ranking.scoring.run import Run
from simverdict.ranking.scoring.target import Group
from simverdict.regression.observations import Observations
from simverdict.regression.transform import Transform


class RunValues(NamedTuple):
    """A run's finite values, on the scored points if it is lined up with them."""

    values: Floats
    layout: Layout
    weights: Floats | None


class Packed(NamedTuple):
    """What is stored of a run at one group. See `Evaluation`."""

    scores: bytes = b""
    by_member: bytes = b""
    by_crps: bytes = b""


@dataclass(frozen=True)
class Scorer:
    """Scores runs that have been cut to its group, by `Run.at`."""

    group: Group
    observations: Observations
    keep: Bools | None  # which of the group's points those are
    measures: dict[str, Measure]

    @cached_property
    def baseline(self) -> Baseline | None:
        """The hardest forecast that needs no model, where each point has an error that is a number."""
        return self.baseline_of(self.group.observed.as_read.circular) if self.group.method.is_pointwise else None

    def baseline_of(self, period: float | None) -> Baseline:
        """Return the hardest baseline at these points, were the values angles with this period, or plain numbers."""
        coords = self.group.observed.coords
        found = hardest_baseline(self.observations, coords if self.keep is None else coords.subset(self.keep), period)
        last = None if self.persistence is None else of_persistence(self.observations, self.persistence, period)
        return last if last and last.squared_error < found.squared_error else found

    @cached_property
    def persistence(self) -> Floats | None:
        """At a lead, the last observation before each point's forecast started; None if most points have none."""
        if self.group.persistence is None or (whole := self.group.persistence()) is None:
            return None
        last = whole[self.group.points] if self.keep is None else whole[self.group.points][self.keep]
        return last if 2 * np.count_nonzero(np.isnan(last)) <= last.size else None

    @cached_property
    def comparison(self) -> Comparison:
        """The group's way of comparing, set to these points."""
        method = self.group.method
        rank_by, transformed = self.measures[method.rank_by.name], method.score_is_transformed
        baseline = self.baseline.sums if self.baseline else None
        return COMPARISONS[method.compare](
            self.observations, self.measures, rank_by, transformed, method.variance, baseline, bool(self.group.lead)
        )

    def members_of(self, run: Run) -> list[Member]:
        """Return a run's members at the scored points."""
        members = [each.at(self.keep) for each in run.members.values()]
        return [at if at.values.dtype == np.float64 else at._replace(values=at.values.astype(float)) for at in members]

    def values_of(self, run: Run) -> RunValues:
        """Return the one set of values that stands for a run: its members' mean, or all their values together."""
        merged = self.comparison.merged(self.members_of(run))
        return RunValues(merged.values, self.comparison.layout_of(merged), self.comparison.weights_of(merged))

    @cached_property
    def form(self) -> Hashable:
        """What scorers must have in common for their runs to be stacked; None if they may not be."""
        if not self.comparison.stacks_groups or any(each.own for each in self.measures.values()):
            return None
        return self.observations.form, replace(self.group.method, transform=Transform())

    def score_under(self, run: Run, name: str, *, transformed: bool) -> tuple[Score, Floats]:
        """Return the score and influences that a run would have, were it ranked by another measure or scale."""
        measure, members = self.measures[name], self.members_of(run)
        if run.is_plain:
            return score_by(self.comparison.pair(members), measure, rank_transformed=transformed)
        scores = replace(self.comparison, rank_by=measure, transformed=transformed).of_members(members).scores
        return own_errors(scores, np.ones(1, bool), measure.sign), scores.influences


def pack(stack: Sequence[tuple[Scorer, Run]]) -> list[Packed]:
    """Score runs of one form and one number of members, at one group or at groups whose scorers have one `form`."""
    scorers = [scorer for scorer, _ in stack]
    comparison = scorers[0].comparison
    if any(each is not scorers[0] for each in scorers):
        observations = Observations.stacked([each.observations for each in scorers])
        baselines = np.array([each.comparison.baseline for each in scorers])
        comparison = replace(comparison, observations=observations, baseline=baselines)
    runs = [scorer.members_of(run) for scorer, run in stack]
    if stack[0][1].is_plain:
        return [Packed(_packed(row)) for row in comparison.of_stack([member for (member,) in runs]).matrix]
    found = comparison.of_each_run(runs, also_by_crps=scorers[0].group.method.is_default)
    return [Packed(*map(_packed, own)) for own in zip(found.scores.matrix, found.members, found.by_crps, strict=True)]


def _packed(numbers: Floats) -> bytes:
    return numbers.astype("<f8").tobytes()
