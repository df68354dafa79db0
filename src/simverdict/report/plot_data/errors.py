"""Where a run's error lies: its worst events or places, and its share in each season and range of values."""

from dataclasses import dataclass

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats
from simverdict.data.numbers import number
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.regression.line import stretches

TINIEST = np.finfo(float).smallest_subnormal
WORST, CANDIDATES = 8, 2000
EVENT_SHARE, LONGEST_EVENT = 1 / 50, 15  # of an axis, and in steps: how near to a worse point a point is part of it
SEASONS = ("December to February", "March to May", "June to August", "September to November")


@dataclass(frozen=True)
class Errors:
    """A run's largest errors and how its error divides, as plain lists since a page may hold hundreds."""

    worst: list[tuple[str, float, float]]  # the date or place, the observed value and the run's
    points: list[int]  # of the worst
    parts: list[tuple[str, int, float, float, float]]  # its name, points, bias, RMSE and share of the squared error


class ErrorFinder:
    """Finds where runs' errors lie among the observations of one ranking."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking, self._observations = ranking, ranking.observations
        splits, weights = [_by_value(ranking.observations.values), *_by_season(ranking)], ranking.observations.weights
        self._splits = [
            (names, labels, _sums(labels, None, len(names)), _sums(labels, weights, len(names)))
            for names, labels in splits
        ]

    def of(self, run: Floats, errors: Floats) -> Errors:
        """Return a run's largest errors, and its error by season and by range of observed values."""
        observed, weights = self._observations.values, self._observations.weights
        weighted = errors if weights is None else errors * weights
        losses, parts = weighted * errors, []
        for names, labels, points, mass in self._splits:
            sums, squares = (_sums(labels, each, len(names)) for each in (weighted, losses))
            parts += [
                (
                    name,
                    int(points[at]),
                    sums[at] / mass[at],
                    (squares[at] / mass[at]) ** 0.5,
                    squares[at] / (squares.sum() or 1),
                )
                for at, name in enumerate(names)
                if points[at]
            ]
        worst = self._worst(np.abs(errors))
        return Errors([(self._ranking.describe_point(at), observed[at], run[at]) for at in worst], worst, parts)

    def _worst(self, sizes: Floats) -> list[int]:
        """The largest errors, but only one of each event or patch."""
        layout, found = self._observations.layout, list[int]()
        sample = np.sort(sizes[:: max(sizes.size // (20 * CANDIDATES), 1)])  # whose largest bound those of the whole
        points = np.flatnonzero(sizes >= max(sample[-min(CANDIDATES, sample.size)], TINIEST))
        if points.size > CANDIDATES:
            points = np.sort(points[np.argpartition(sizes[points], -CANDIDATES)[-CANDIDATES:]])
        sizes = sizes[points]
        where: np.ndarray = np.array(
            np.unravel_index(points if layout.cells is None else layout.cells[points], layout.shape)
        )
        reach = np.minimum(np.array(layout.shape) * EVENT_SHARE, LONGEST_EVENT) * (np.array(layout.axes) != "place")
        if layout.axes[-1] == "mesh" and layout.xy is not None:  # its faces are in no order, so go by where they are
            where = np.vstack([where[:-1], layout.xy[where[-1]].T])
            reach = np.append(reach[:-1], np.ptp(layout.xy, axis=0) * EVENT_SHARE)
        while len(found) < WORST and sizes.any():
            found.append(int(points[worst := sizes.argmax()]))
            sizes[~(np.abs(where - where[:, worst, None]) > reach[:, None]).any(axis=0)] = 0
        return found


def _sums(labels: np.ndarray, values: Floats | None, count: int) -> Floats:
    """Return the sum of the values, or else the number of points, under each of a few labels."""
    if values is None:
        return np.array([np.count_nonzero(labels == at) for at in range(count)], float)
    return sum(
        (
            np.vecdot(labels[at] == np.arange(count, dtype=np.int8)[:, None], values[at])
            for at in stretches(labels.size)
        ),
        np.zeros(count),
    )


def _by_value(observed: Floats) -> tuple[list[str], np.ndarray]:
    lower, upper = np.quantile(observed, [0.25, 0.75])
    digits = int(np.clip(2 + np.log10(max(abs(lower), abs(upper)) / (upper - lower)), 3, 10)) if upper > lower else 3
    low, high = number(lower, digits), number(upper, digits)
    names = [f"Low: up to {low}", f"Middle: {low} to {high}", f"High: above {high}"]
    return names, (observed > lower).astype(np.int8) + (observed > upper)


def _by_season(ranking: Ranking) -> list[tuple[list[str], np.ndarray]]:
    coords = ranking.observed.coords
    if (axis := coords.axis("time")) is None or axis.step in (None, "year"):
        return []
    seasons = (dates.month_of(axis.coordinates) % 12 // 3).astype(np.int8)[coords.along(coords.position("time"))]
    return [(list(SEASONS), seasons if ranking.keep is None else seasons[ranking.keep])]
