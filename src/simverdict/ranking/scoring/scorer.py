"""Scoring runs on the given points of one group."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Bools, Floats, Where
from simverdict.data.copies import replaced
from simverdict.data.field import Axis
from simverdict.data.layout import Layout
from simverdict.measures.comparisons import COMPARISONS, Comparison, Member
from simverdict.measures.members import own_errors
from simverdict.measures.registry import Measure
from simverdict.measures.score import Score, score_by
from simverdict.ranking.scoring.baseline import Baseline, hardest_baselines, of_persistence
from simverdict.ranking.scoring.run import MemberStack, Run
from simverdict.ranking.scoring.target import Group
from simverdict.regression.observations import Observations
from simverdict.regression.transform import Transform
from simverdict.uncertainty.blocks import POINTS_PER_PIECE

_NO_TRANSFORM = Transform()


class RunValues(NamedTuple):
    """A run's finite values, on the scored points if it is lined up with them."""

    values: Floats
    layout: Layout
    weights: Floats | None


@dataclass(frozen=True, eq=False)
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
        return _baselines([self], period)[0]

    @property
    def points(self) -> Where:
        """The scored points among all those of the group's field; a slice if they follow one another."""
        if self.keep is None:
            return self.group.points
        own = self.group.points
        points = np.flatnonzero(self.keep) + own.start if isinstance(own, slice) else own[self.keep]
        return slice(int(points[0]), int(points[-1]) + 1) if points[-1] - points[0] + 1 == points.size else points

    @cached_property
    def persistence(self) -> Floats | None:
        """At a lead, the last observation before each point's forecast started; None if most points have none."""
        if self.group.persistence is None or (whole := self.group.persistence()) is None:
            return None
        last = whole[self.points]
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
        if isinstance(run.members, MemberStack):
            rows = run.members.rows if self.keep is None else run.members.rows.compress(self.keep, axis=1)
            return list(map(Member, rows.astype(np.float64, copy=False)))
        members = [each.at(self.keep) for each in run.members.values()]
        return [at if at.values.dtype == np.float64 else at._replace(values=at.values.astype(float)) for at in members]

    def values_of(self, run: Run) -> RunValues:
        """Return the one set of values that stands for a run: its members' mean, or all their values together."""
        if isinstance(run.members, MemberStack) and self.group.method.is_pointwise:
            mean = run.values[slice(None) if self.keep is None else self.keep]
            return RunValues(mean, self.observations.layout, self.observations.weights)
        merged = self.comparison.merged(self.members_of(run))
        return RunValues(merged.values, self.comparison.layout_of(merged), self.comparison.weights_of(merged))

    @cached_property
    def form(self) -> Hashable:
        """What scorers must have in common for their runs to be stacked; None if they may not be."""
        if not may_be_stacked(self.group, self.measures):
            return None
        return self.observations.form, replaced(self.group.method, transform=_NO_TRANSFORM)

    def score_under(self, run: Run, name: str, *, transformed: bool) -> tuple[Score, Floats]:
        """Return the score and influences that a run would have, were it ranked by another measure or scale."""
        measure, members = self.measures[name], self.members_of(run)
        if run.is_plain:
            return score_by(self.comparison.pair(members), measure, rank_transformed=transformed)
        scores = replace(self.comparison, rank_by=measure, transformed=transformed).of_members(members).scores
        return own_errors(scores, np.ones(1, bool), measure.sign), scores.influences


def may_be_stacked(group: Group, measures: dict[str, Measure]) -> bool:
    """Tell whether the way in which a group is scored lets it share a stack with others."""
    return COMPARISONS[group.method.compare].stacks_groups and not any(each.own for each in measures.values())


def find_baselines(scorers: Iterable[Scorer]) -> None:
    """Work out the `baseline` of many scorers on stacks, which is far quicker than asking each."""
    alike = defaultdict[Hashable, list[Scorer]](list)
    for scorer in dict.fromkeys(scorers):
        if scorer.group.method.is_pointwise and "baseline" not in vars(scorer):
            observed = scorer.group.observed
            times = observed.lattice.shape, _labels_of(observed.lattice.axis("time")), observed.as_read.circular
            points = scorer.observations.layout.key or id(scorer)
            alike[scorer.observations.form, points, times, scorer.persistence is None].append(scorer)
    for own in alike.values():
        height = max(POINTS_PER_PIECE // own[0].observations.size, 1)
        for stack in (own[at : at + height] for at in range(0, len(own), height)):
            for scorer, found in zip(stack, _baselines(stack, own[0].group.observed.as_read.circular), strict=True):
                vars(scorer)["baseline"] = found


@lru_cache(maxsize=4)
def _labels_of(time: Axis | None) -> Hashable:
    return time and (time.step, time.coordinates.tobytes())


def _baselines(scorers: Sequence[Scorer], period: float | None) -> list[Baseline]:
    """Return the hardest baseline of each of some scorers that differ only in their values."""
    first, values = scorers[0], _as_rows([each.observations.values for each in scorers])
    coords = first.group.observed.coords if first.keep is None else first.group.observed.coords.subset(first.keep)
    found = hardest_baselines(values, first.observations, coords, period)
    if not (lasts := [each.persistence for each in scorers if each.persistence is not None]):
        return found
    pairs = zip(found, of_persistence(values, _as_rows(lasts), first.observations, period), strict=True)
    return [last if 0 < last.squared_error < own.squared_error else own for own, last in pairs]


def _as_rows(rows: Sequence[Floats]) -> Floats:
    return np.array(rows) if rows[1:] else rows[0][None]
