"""The errors of some runs over all sites and targets, as one vector for each run.

The errors are weighted so that their sum of squares moves as the combined score does near the best run. A large study
gives a fixed random sample of its points, so that memory does not grow with it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.measures.ordered import QUANTILE_LEVELS, quantiles_of
from simverdict.ranking.calibration.intervals import Groups
from simverdict.ranking.scoring.run import Run
from simverdict.uncertainty.blocks import Blocks
from simverdict.uncertainty.joined import JoinedBlocks

if TYPE_CHECKING:
    from simverdict.ranking.scorecard.overall import Overall
    from simverdict.ranking.scorecard.ranking import Ranking

# From a target and names of runs: each run's name, an observed field, and the run there. A changed file gives none.
ReadRuns = Callable[[int, Sequence[str]], Iterator[tuple[str, int, Run]]]

FLOOR = 0.05  # of the observed SD, as in the combined score
SQUARED = ("rmse", "nse")


@dataclass(frozen=True, eq=False)
class ErrorSample:
    """The points at which errors are taken in each group that counts. A distribution's points are its quantiles."""

    overall: "Overall"
    most_points: int

    @property
    def is_paired(self) -> bool:
        """Whether every group is compared point by point."""
        return all(each.method.is_pointwise for each in self.overall.rankings)

    @property
    def is_the_score(self) -> bool:
        """Whether the least sum of squares is also the best score."""
        overall = self.overall
        is_squared = all(each.method.rank_by.name in SQUARED for each in overall.rankings)
        return is_squared and (not overall.is_combined or overall.rule.average == "geometric mean")

    @property
    def effective_points(self) -> float:
        """How many independent points those of all groups are worth, were the groups independent."""
        return float(np.fmax(sum(each.effective_points for each in self.overall.rankings), 1))

    @property
    def groups(self) -> Groups:
        """Where each group's points start, and its weight."""
        return Groups(np.array([span.start for span in self._spans]), self.overall.combination.weights)

    def read(self, names: Sequence[str], read_runs: ReadRuns) -> tuple[list[str], Floats]:
        """Return those of the runs that could be read again, and their errors, `[run, point]`.

        The groups are weighted by the errors of the first run, and no run is returned without it.
        """
        rankings, rows = self.overall.rankings, {name: row for row, name in enumerate(names)}
        errors = np.full((len(names), self._spans[-1].stop), np.nan)
        groups_of = defaultdict[tuple[int, int], list[int]](list)
        for number, ranking in enumerate(rankings):
            if ranking.method.is_pointwise:
                groups_of[ranking.target, ranking.group.field].append(number)
            else:
                errors[:, self._spans[number]] = self._of_quantiles(ranking, names)
        for target in dict.fromkeys(target for target, _ in groups_of):
            for name, field, run in read_runs(target, names):
                for number in groups_of.get((target, field), ()):
                    errors[rows[name], self._spans[number]] = self._of_points(number, run)
        whole = np.isfinite(errors.sum(axis=1))
        whole &= whole[0]
        for number, (span, weight) in enumerate(zip(self._spans, self.overall.combination.weights, strict=True)):
            errors[:, span] *= np.sqrt(self._shares(number))
            floor = FLOOR * rankings[number].evidence.observed_spread
            errors[:, span] *= np.sqrt(weight / (errors[0, span] @ errors[0, span] + floor**2))
        return [name for name in names if whole[rows[name]]], errors if whole.all() else errors[whole]

    def standard_errors(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the standard error of each row's sum over the points of paired data, and its degrees of freedom."""
        total = np.zeros((len(values), self._blocks.count))
        for number, (ranking, span) in enumerate(zip(self.overall.rankings, self._spans, strict=True)):
            own = ranking.observations.blocks
            labels = own.labels[self._points[number]]
            sums = own.centred(np.array([np.bincount(labels, row, own.count) for row in values[:, span]]))
            if isinstance(self._blocks, JoinedBlocks):
                self._blocks.add(total, number, sums)
            else:
                total = sums
        return self._blocks.standard_errors(total)

    def at_points(self, of_blocks: Sequence[Ints]) -> Ints:
        """Return a label for each point of paired data, from one for each block of each group."""
        groups = zip(self.overall.rankings, of_blocks, self._points, strict=True)
        return np.concatenate([labels[each.observations.blocks.labels[points]] for each, labels, points in groups])

    @cached_property
    def _blocks(self) -> Blocks:
        rankings = self.overall.rankings
        if len(rankings) == 1:
            return rankings[0].observations.blocks
        return JoinedBlocks([each.placed for each in rankings], self.overall.combination.weights)

    @cached_property
    def _points(self) -> list[Ints]:
        """Each group's chosen points. Small groups keep all theirs, and the others share what is left equally."""
        rankings, random = self.overall.rankings, np.random.default_rng(0)
        sizes = [
            each.observations.values.size if each.method.is_pointwise else QUANTILE_LEVELS.size for each in rankings
        ]
        points, left = [np.arange(0)] * len(sizes), self.most_points
        for done, number in enumerate(np.argsort(sizes, kind="stable").tolist()):
            size, share = sizes[number], max(left // (len(sizes) - done), QUANTILE_LEVELS.size)
            points[number] = np.arange(size) if size <= share else np.sort(random.choice(size, share, replace=False))
            left -= points[number].size
        return points

    @cached_property
    def _spans(self) -> list[slice]:
        ends = np.cumsum([0, *(each.size for each in self._points)]).tolist()
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def _shares(self, number: int) -> Floats:
        """Return each point's share of its group's weight."""
        ranking, points = self.overall.rankings[number], self._points[number]
        if not ranking.method.is_pointwise:
            return np.gradient(QUANTILE_LEVELS)
        weights = np.ones(points.size) if ranking.observations.weights is None else ranking.observations.weights[points]
        return weights / weights.sum()

    def _of_points(self, number: int, run: Run) -> Floats | float:
        ranking, points = self.overall.rankings[number], self._points[number]
        cut = run.at(ranking.group, ranking.analysis.min_coverage)
        if not isinstance(cut, Run):
            return np.nan
        return _errors(ranking, ranking.scorer.values_of(cut).values[points], ranking.observations.values[points])

    def _of_quantiles(self, ranking: "Ranking", names: Sequence[str]) -> Floats:
        """The stored quantiles serve, so no run is read."""
        rows = {name: row for row, name in enumerate(ranking.runs.names)}
        observed = quantiles_of(ranking.observations.values[None], ranking.observations.weights)
        return _errors(ranking, ranking.runs.scores.quantiles[[rows[name] for name in names]], observed)


def _errors(ranking: "Ranking", run: Floats, observed: Floats) -> Floats:
    """Return the run less the observations, on the scale of the score."""
    method = ranking.method
    return (
        method.transform.apply(run) - method.transform.apply(observed)
        if method.score_is_transformed
        else run - observed
    )
