"""Suggestions from an emulator of the errors, which closes in on the floor of a valley in few runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from simverdict.data.arrays import Floats
from simverdict.ranking.calibration.error_emulator import ErrorEmulator
from simverdict.ranking.calibration.suggestions.space import Space

CAUTION = 0.3  # the share of the emulator's doubt that counts against a point
STARTS = 3  # of each kind: the best runs, the best of other choices of text, and the best of random points
RANDOM_STARTS = 300
MOST_ROWS = 40  # more would only crowd one valley
TRIES = 3  # for each row


@dataclass(frozen=True, eq=False)
class Descent:
    """Finds the parameter sets whose predicted errors have the least sum of squares."""

    space: Space
    points: Floats  # of the runs whose errors are known, best first
    emulator: ErrorEmulator
    may_run: Callable[[Floats], np.ndarray]  # whether each point is likely to give a score
    random: Generator

    @cached_property
    def best(self) -> Floats:
        """The predicted best point, in whichever valley it lies."""
        is_text = [axis.labels is not None for axis in self.space.axes]
        other_choices = np.sort(np.unique(self.points[:, is_text], axis=0, return_index=True)[1])[1 : STARTS + 1]
        anywhere = self.space.anywhere(RANDOM_STARTS, self.random)
        promising = anywhere[np.argsort(self._sums(anywhere, CAUTION))[:STARTS]]
        starts = [*self.points[:STARTS], *self.points[other_choices], *promising]
        found = np.array([self._downhill(self.emulator, start) for start in starts])
        return found[self._sums(found, CAUTION).argmin()]

    @cached_property
    def gain(self) -> float:
        """The most by which the predicted best point is likely to lower the best run's sum of squares."""
        now, then = np.sqrt(self._sums(np.array([self.points[0], self.best]), 0))
        doubt = self.emulator.doubt(self.space.features(self.best[None]))[0]
        return float(now**2 - then**2 + doubt)

    def batch(self, count: int) -> list[Floats]:
        """Return up to `count` untried points: the predicted best, and then the best under errors that are drawn.

        The draws spread the batch along the directions in which the best is least sure (Thompson sampling).
        """
        count, chosen = min(count, MOST_ROWS), list(self.space.untried(self.best[None]))
        centre = self.space.features(self.best[None])[0]
        distances = np.sort(np.linalg.norm(self.emulator.positions - centre, axis=1))
        to_best_run = np.linalg.norm(centre - self.emulator.positions[0])
        reach = max(to_best_run, distances[: centre.size + 1][-1] / 2) / 2 / np.sqrt(centre.size)
        for attempt in range(TRIES * count):
            if len(chosen) >= count:
                break
            steps = self.random.normal(size=(2 * centre.size, centre.size)) * reach
            drawn = self.emulator.supposing(centre + steps, self.random)
            point = self._downhill(drawn, self.best)
            if attempt >= count:  # the draws agree, so runs beside the best will teach more
                point = self._towards_a_score(self.space.near(self.best[None], 1, self.random)[0])
            chosen.extend(self.space.untried(point[None], chosen))
        return chosen[:count]

    def _sums(self, points: Floats, caution: float) -> Floats:
        features = self.space.features(points)
        return np.square(self.emulator.predict(features)).sum(axis=1) + caution * self.emulator.doubt(features)

    def _downhill(self, emulator: ErrorEmulator, start: Floats) -> Floats:
        """Minimise over the numbers, and then again with the whole ones rounded. Text stays as it is."""
        axes, point = self.space.axes, self.space.allowed(start[None])[0]
        numbers = [at for at, axis in enumerate(axes) if axis.labels is None]
        fractions = [at for at in numbers if not axes[at].whole]
        for free in [numbers] if fractions == numbers else [numbers, fractions]:
            position, columns = self.space.features(point[None])[0], self.space.first_features
            limits = np.array([position, position])
            for at in free:
                limits[:, columns[at]] = axes[at].to_unit(self.space.limits[at])
            position = emulator.least(position, limits, caution=CAUTION)
            point[free] = [axes[at].from_unit(position[columns[at]]) for at in free]
            point = self.space.allowed(point[None])[0]
        return self._towards_a_score(point)

    def _towards_a_score(self, point: Floats) -> Floats:
        """Draw a point back towards the best run, until it is out of where runs fail."""
        is_text = [axis.labels is not None for axis in self.space.axes]
        way = self.points[0] + np.linspace(1, 0, 9)[:, None] * (point - self.points[0])
        way[:-1, is_text] = point[is_text]
        way = self.space.allowed(way)
        return way[np.r_[self.may_run(way[:-1]), True].argmax()]
