"""Scoring runs on the given points of one site and period."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simverdict.data import geometry
from simverdict.data.arrays import Bools, Floats
from simverdict.data.layout import Layout
from simverdict.measures.members import of_paired_members, of_sampled_members, own_errors, variance_of_crps
from simverdict.measures.pair import Pair
from simverdict.measures.registry import Measure
from simverdict.measures.score import Score, Scores, score_by, score_runs
from simverdict.measures.sums import Bounds
from simverdict.prepare.runs import PreparedRun
from simverdict.ranking.scoring.ensemble import Ensemble, RunWithInterval, members_of
from simverdict.ranking.scoring.target import SitePeriod
from simverdict.regression.observations import Observations

VALUES_IN_A_STACK = 200_000


class RunValues(NamedTuple):
    """A run's finite values, on the scored points if it is lined up with them."""

    values: Floats
    layout: Layout
    weights: Floats | None


class Packed(NamedTuple):
    """What is stored of a run at one site and period. See `Evaluation`."""

    scores: bytes = b""
    by_member: bytes = b""
    by_crps: bytes = b""


@dataclass(frozen=True)
class Scorer:
    site: SitePeriod
    observations: Observations
    keep: Bools | None  # which of the site's points those are
    measures: dict[str, Measure]

    def at_points(self, values: Floats) -> Floats:
        """Of values that are lined up with the observed field."""
        values = values[self.site.points].astype(np.float64, copy=False)
        return values if self.keep is None else values[self.keep]

    def values_of(self, run: PreparedRun) -> RunValues:
        """Of members, their mean; or for a distribution all their values, each member counting equally."""
        if isinstance(run, Ensemble) and self.site.method.compare != "paired":
            members = [self.values_of(each) for each in members_of(run)]
            if len(members) == 1:
                return members[0]
            shares = [
                np.broadcast_to((1 if at.weights is None else at.weights) / at.values.size, at.values.size)
                for at in members
            ]
            values = np.concatenate([each.values for each in members])
            return RunValues(values, Layout.series(values.size), geometry.averaging_one(np.concatenate(shares)))
        if run.layout is not None:
            return RunValues(run.values, run.layout, run.weights)
        return RunValues(self.at_points(run.values), self.observations.layout, self.observations.weights)

    def height_for(self, run: PreparedRun) -> int:
        """How many such runs make a stack."""
        return max(VALUES_IN_A_STACK // max(self.observations.values.size, run.layout.size if run.layout else 0), 1)

    def of_stack(self, runs: list[PreparedRun]) -> list[Packed]:
        """The runs must have one form."""
        return [Packed(_packed(row)) for row in self._scores(*self._pair(runs)).matrix]

    def of_ensemble(self, run: Ensemble) -> Packed:
        method, members = self.site.method, members_of(run)
        rank_by, (pair, layout) = self.measures[method.rank_by.name], self._pair([run])
        if method.compare != "paired":
            pairs = [self._pair([member])[0] for member in members]
            each = Scores(np.vstack([self._scores(at, None).matrix for at in pairs]), list(self.measures))
            scores = of_sampled_members(
                each, self._scores(pair, layout), pairs, pair, rank_by, method.score_is_transformed
            )
            return Packed(_packed(scores.matrix), _packed(np.column_stack(list(each.measures.values()))))
        height = self.height_for(run)
        stacks = (self._pair(members[start : start + height])[0] for start in range(0, len(members), height))
        each = Scores(np.vstack([self._scores(stack, None).matrix for stack in stacks]), list(self.measures))
        pair = replace(pair, members=[self.at_points(member.values) for member in members])
        scores = of_paired_members(each, self._scores(pair, layout), pair, list(self.measures.values()), rank_by)
        by_crps = b""
        if method.is_default:
            score, influences = score_by(pair, self.measures["crps"], rank_transformed=method.score_is_transformed)
            between = variance_of_crps(pair.transformed if method.score_is_transformed else pair)
            by_crps = _packed(np.hstack([score.matrix()[0], between, influences[0]]))
        return Packed(_packed(scores.matrix), _packed(np.column_stack(list(each.measures.values()))), by_crps)

    def score_under(self, run: PreparedRun, name: str, *, transformed: bool) -> tuple[Score, Floats]:
        """Its score and influences, were it ranked by another measure or on another scale."""
        measure = self.measures[name]
        if not isinstance(run, Ensemble):
            return score_by(self._pair([run])[0], measure, rank_transformed=transformed)
        method = replace(self.site.method, rank_by=measure.facts(), named_transform=transformed, is_default=False)
        packed = replace(self, site=replace(self.site, method=method)).of_ensemble(run)
        scores = Scores(np.frombuffer(packed.scores, "<f8")[None], list(self.measures))
        return own_errors(scores, np.ones(1, bool), measure.sign), scores.influences

    def _pair(self, runs: list[PreparedRun]) -> tuple[Pair, Layout]:
        found = [self.values_of(run) for run in runs]
        stack, (_, layout, weights) = _stacked([each.values for each in found]), found[0]
        if self.site.method.compare != "paired":
            return Pair.of_samples(self.observations, stack, layout, weights), layout
        pair = Pair.of_points(self.observations, stack, self.site.method.variance)
        if banded := [run for run in runs if isinstance(run, RunWithInterval)]:
            lower, upper = (
                _stacked([self.at_points(getattr(run, end)) for run in banded]) for end in ("lower", "upper")
            )
            pair = replace(pair, bounds=Bounds(lower, upper, banded[0].level))
        return pair, layout

    def _scores(self, pair: Pair, layout: Layout | None) -> Scores:
        method, measures = self.site.method, list(self.measures.values())
        rank_by = self.measures[method.rank_by.name]
        return score_runs(pair, measures, rank_by, rank_transformed=method.score_is_transformed, layout=layout)


def _stacked(rows: list[Floats]) -> Floats:
    return np.stack(rows) if rows[1:] else np.ascontiguousarray(rows[0])[None]


def _packed(numbers: Floats) -> bytes:
    return numbers.astype("<f8").tobytes()
