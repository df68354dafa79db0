"""One round of the search: which rows come from the errors, which from the scores, and which only fill space."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.random import Generator

from simverdict.data.arrays import Bools, Floats
from simverdict.ranking.calibration.error_emulator import ErrorEmulator
from simverdict.ranking.calibration.parameter_axes import number_sets
from simverdict.ranking.calibration.suggestions.batch import Aim, filling_batch, guided_batch
from simverdict.ranking.calibration.suggestions.descent import Descent
from simverdict.ranking.calibration.suggestions.emulator import (
    Emulator,
    compressed,
    cross_validated_skill,
    rows_to_fit,
    success_model,
)
from simverdict.ranking.calibration.suggestions.ranked_runs import RankedRuns
from simverdict.ranking.calibration.suggestions.space import Space

FEWEST_SETS, FEWEST_WITH_ERRORS = 8, 3
LEAST_SKILL = 0.1
CANDIDATES = 1000  # of each kind, and two more for each suggestion
LIKELY_TO_RUN = 0.7  # as a share of the best chance anywhere
NEARLY_DOWN = 0.005  # of the sum of squares: with less to gain in this valley, most rows look for another
SETS_TO_SETTLE = 10  # for each parameter and one more, so that other valleys have had their chance

Source = Aim | Literal["errors"]
Cycle = tuple[Source, ...]  # the source of each row, in every ten
# fmt: off
DESCENDING: Cycle = (
    "errors", "errors", "errors", "errors", "explore", "errors", "errors", "errors", "errors", "improve")
LOOKING_AROUND: Cycle = (
    "errors", "improve", "explore", "errors", "unknown", "errors", "improve", "explore", "errors", "unknown")
BY_OTHER_MEASURE: Cycle = (
    "best", "errors", "explore", "improve", "errors", "improve", "errors", "improve", "unknown", "errors")
BY_SCORES: Cycle = (
    "best", "improve", "explore", "improve", "improve", "explore", "improve", "improve", "unknown", "improve")
# fmt: on


@dataclass(frozen=True, eq=False)
class Search:
    """Chooses the next parameter sets inside a space, from the runs so far."""

    space: Space
    runs: RankedRuns
    random: Generator

    def batch(self, count: int) -> tuple[Floats, list[Source]]:
        """Return up to `count` untried points, and the source of each."""
        sources = self._sources(count)
        if not self.runs.losses.size:
            chosen = list(self.space.first_design(count, self.random))
        else:
            chosen = self.descent.batch(sources.count("errors")) if self.descent else []
        kept: list[Source] = ["errors" if self.descent else "unknown"] * len(chosen)
        aims: list[Aim] = [each for each in sources if each != "errors"]
        aims.extend("improve" for _ in range(count - len(chosen) - len(aims)))
        aims = aims[: count - len(chosen)]
        others = self._by_scores(aims, chosen) if aims else []
        kept += aims[: len(others)] if self.emulator else ["unknown"] * len(others)
        order = np.argsort([each != "best" for each in kept], kind="stable")
        return np.reshape([*chosen, *others], (-1, len(self.space.axes)))[order], [kept[at] for at in order]

    @cached_property
    def descent(self) -> Descent | None:
        """The search by the leading runs' errors; None if too few are known, or no parameter is a number."""
        rows, errors = self.runs.with_errors
        known = ~np.isnan(self.space.tried[rows]).any(axis=1)
        points, errors = self.space.tried[rows[known]], errors[known]
        if len(np.unique(points, axis=0)) < FEWEST_WITH_ERRORS or not np.ptp(errors, axis=0).any():
            return None
        if all(axis.labels is not None for axis in self.space.axes):
            return None
        emulator = ErrorEmulator.fit(self.space.features(points), errors)
        return Descent(self.space, points, emulator, lambda at: self._chance(at) >= LIKELY_TO_RUN, self.random)

    @cached_property
    def skill(self) -> float | None:
        """The cross-validated skill of an emulator of the score; None with too few sets, or if the errors lead."""
        points, losses, variances = self._sets
        if losses.size < FEWEST_SETS or self._errors_lead:
            return None
        if not np.ptp(losses):
            return 0.0
        return round(cross_validated_skill(self.space.features(points), losses, variances, self.random), 3)

    @cached_property
    def emulator(self) -> Emulator | None:
        """The emulator of the score, if it has skill enough. Where the errors lead it only explores, and needs none."""
        points, losses, variances = self._sets
        is_of_use = losses.size >= FEWEST_SETS if self._errors_lead else (self.skill or 0) >= LEAST_SKILL
        return Emulator.fit(self.space.features(points), losses, variances) if is_of_use else None

    @property
    def _errors_lead(self) -> bool:
        return bool(self.descent and self.runs.errors and self.runs.errors.are_the_score)

    @property
    def is_settled(self) -> bool:
        """Whether further runs are unlikely to be told from the best one, or to give intervals that are lacking."""
        runs, size = self.runs, len(self.space.axes) + 1
        if self._sets[1].size < SETS_TO_SETTLE * size or runs.lacks_intervals:
            return False
        if self.descent and runs.errors and self._errors_lead:
            return self.descent.gain < runs.errors.resolution
        # Without a prediction of the gain: many runs are tied, and they lie on both sides of the best or at a limit.
        best, tied = self.space.tried[np.nanargmin(runs.losses)], self.space.tried[runs.tied]
        is_free = np.array([not axis.whole for axis in self.space.axes])
        low, high = self.space.limits.T
        surrounded = ((tied < best).any(axis=0) | (best <= low)) & ((tied > best).any(axis=0) | (best >= high))
        return bool(self.emulator and len(tied) >= SETS_TO_SETTLE * size / 2 and surrounded[is_free].all())

    def _sources(self, count: int) -> list[Source]:
        if not self.descent:
            cycle = BY_SCORES
        elif not self._errors_lead:
            cycle = BY_OTHER_MEASURE
        else:
            cycle = LOOKING_AROUND if self.descent.gain < NEARLY_DOWN else DESCENDING
        # Small batches take their turns in the cycle, or none would ever explore.
        first = self.runs.losses.size if count < len(cycle) / 2 and cycle != BY_SCORES else 0
        sources = [cycle[(first + place) % len(cycle)] for place in range(count)]
        return ["improve" if each == "best" and place >= len(cycle) else each for place, each in enumerate(sources)]

    @cached_property
    def _sets(self) -> tuple[Floats, Floats, Floats]:
        """The parameter sets to fit, best first; their mean compressed losses; and the variances of those means."""
        scored = ~np.isnan(self.runs.losses)
        if not scored.any():
            return self.space.tried[scored], np.zeros(0), np.zeros(0)
        points, losses = self.space.tried[scored], compressed(self.runs.losses[scored])
        sets = number_sets(points)
        seeds = np.bincount(sets)
        means = np.bincount(sets, losses) / seeds
        between_seeds = np.square(losses - means[sets]).sum() / max(losses.size - seeds.size, 1)
        rows = rows_to_fit(means, self.random)
        return points[np.unique(sets, return_index=True)[1][rows]], means[rows], between_seeds / seeds[rows]

    @cached_property
    def _success(self) -> Callable[[Floats], Floats]:
        was_run = self.runs.failed | ~np.isnan(self.runs.losses)
        return success_model(self.space.features(self.space.tried[was_run]), ~self.runs.failed[was_run], self.random)

    def _chance(self, points: Floats) -> Floats:
        return self._success(self.space.features(points))

    def _by_scores(self, aims: list[Aim], chosen: list[Floats]) -> list[Floats]:
        """Choose a point for each aim by the emulator of the score or, without one, so as to fill space."""
        space, random, size = self.space, self.random, CANDIDATES + 2 * (len(aims) + len(chosen))
        emulator, points = self.emulator, space.anywhere(size, random)
        if emulator:
            points = np.vstack([points, space.near(self._sets[0][:5], size, random)])
            for _ in range(3):  # close in on the predicted best
                predicted = np.where(_likely(self._chance(points), 5), emulator.mean(space.features(points)), np.inf)
                points = np.vstack([points, space.near(points[np.argsort(predicted)[:5]], size // 3, random)])
        points = space.untried(points, chosen)
        if not len(points):
            return []
        aims, chance = aims[: len(points)], self._chance(points)
        likely = _likely(chance, len(aims))
        points, chance, tried = points[likely], chance[likely], space.features(np.vstack([space.tried, *chosen]))
        if emulator:
            spacing = (len(tried) + len(aims)) ** (-1 / len(space.axes))
            return list(points[guided_batch(emulator, space.features(points), chance, aims, spacing)])
        return list(points[filling_batch(tried, space.features(points), chance + 1e-9, len(aims))])


def _likely(chance: Floats, fewest: int) -> Bools:
    return chance >= min(LIKELY_TO_RUN * chance.max(), np.sort(chance)[-fewest:][0])
