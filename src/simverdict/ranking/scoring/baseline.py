"""The forecast that needs no model, which a run must beat to be of any use."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints, pick, sorted_distinct, times, weighted_mean, weighted_sum
from simverdict.data.field import Coordinates
from simverdict.prepare.quantity import angles
from simverdict.regression.observations import Observations

Name = Literal["mean", "local mean", "seasonal cycle", "chance", "persistence"]
FEWEST_TIMES = 5  # at the average place, or its own mean would be little else than its observations
EXACT = 1e-9  # of the variance: a cycle that repeats exactly is the observations, and no forecast of them


class Baseline(NamedTuple):
    """A forecast that is made from the observations alone, and its error."""

    name: Name
    squared_error: float  # its mean
    sums: Floats | None = None  # of its squared errors in each block


def hardest_baselines(
    values: Floats, observations: Observations, coords: Coordinates, period: float | None = None
) -> list[Baseline]:
    """Return, for each row of values at the points of the `observations`, the baseline with the least error.

    For angles, which have a `period`, each baseline takes them about its own mean directions.
    """
    if not period:
        return _hardest(values, observations, coords)
    groupings = None, angles.places(coords), angles.places(coords, by_month=True)
    unwrapped = (np.array([angles.unwrapped(row, period, each) for row in values]) for each in groupings)
    found = [_hardest(each, observations, coords) for each in unwrapped]
    return [min(own, key=lambda baseline: baseline.squared_error) for own in zip(*found, strict=True)]


def of_persistence(
    values: Floats, last: Floats, observations: Observations, period: float | None = None
) -> list[Baseline]:
    """Return, for each row of values, the baseline that forecasts the `last` observed ones.

    Where a point has none, it is taken to err as it does elsewhere.
    """
    errors, weights = last - values, observations.weights
    squares = np.square((errors + period / 2) % period - period / 2 if period else errors)
    known = ~np.isnan(squares)
    means = weighted_sum(np.where(known, squares, 0), weights) / weighted_sum(known.astype(float), weights)
    sums = observations.blocks.sums(np.where(known, squares, means[:, None]))
    return [Baseline("persistence", mean, own) for mean, own in zip(means.tolist(), sums, strict=True)]


def _hardest(values: Floats, observations: Observations, coords: Coordinates) -> list[Baseline]:
    weights = observations.weights
    centred = values - weighted_mean(values, weights)[:, None]
    variance = least = weighted_mean(np.square(centred), weights)
    names, best = np.full(len(values), "mean", object), np.zeros((len(values), 1))
    if cells := _Cells.of(weights, coords):
        for name, explained, forecast in _sums_explained(cells.sums(times(centred, weights)), cells):
            error = variance - explained / values.shape[1]
            if (is_better := (EXACT * variance < error) & (error < least)).any():
                least, best = np.where(is_better, error, least), np.where(is_better[:, None], forecast, best)
                names[is_better] = name
        if best.any():
            centred -= cells.at_points(best)
    sums = observations.blocks.sums(np.square(centred, out=centred))
    return list(map(Baseline, names, least.tolist(), sums))


class _Cells(NamedTuple):
    """Each place and month that has values."""

    place: Ints
    month: Ints  # of the year
    sizes: Floats  # the weight of its points
    has_seasons: bool
    held: Ints  # its label
    labels: Ints  # of each point

    @classmethod
    def of(cls, weights: Floats | None, coords: Coordinates) -> "_Cells | None":
        """Return the cells of some points; None if they have neither dates nor places beside their times."""
        axis = coords.axis("time")
        if axis is None or not (axis.step or coords.axes[1:]):
            return None
        months, month_of = np.unique(axis.coordinates // dates.MONTH if axis.step else [0], return_inverse=True)
        inner, distinct = math.prod(coords.shape[coords.position("time") + 1 :]), None
        if coords.cells is None:  # dividing whole numbers is slow
            places = np.arange(coords.size // axis.size).reshape(-1, 1, inner)
            labels = (places * months.size + np.broadcast_to(month_of, axis.size)[:, None]).reshape(-1)
        else:
            rows = coords.cells // inner
            labels = (rows // axis.size * inner + coords.cells - rows * inner) * months.size
            labels += month_of[rows % axis.size] if months.size > 1 else 0
        if labels.max() > 4 * coords.size:  # scattered points leave most of the lattice empty
            distinct, labels = np.unique(labels, return_inverse=True)
        sizes = np.bincount(labels, weights).astype(np.float64, copy=False)
        held = np.flatnonzero(sizes)
        month = held.copy() if distinct is None else distinct[held]
        month -= months.size * (place := month // months.size)
        place = place if distinct is None else np.unique(place, return_inverse=True)[1]
        has_seasons = axis.step not in (None, "year") and sorted_distinct(months % 12).size > 1
        return cls(place, (months % 12)[month], sizes[held], has_seasons, held, labels)

    def sums(self, values: Floats) -> Floats:
        """Return each row's sum in each cell."""
        return pick(_sums_by(self.labels, values), self.held)

    def at_points(self, of_cells: Floats) -> Floats:
        """Return each row's value for the cell of each point."""
        return pick(_sums_by(self.held, of_cells), self.labels)


def _sums_by(labels: Ints, rows: Floats) -> Floats:
    count = int(labels.max()) + 1
    if len(rows) > 1:
        labels = (labels + count * np.arange(len(rows))[:, None]).reshape(-1)
    return np.bincount(labels, rows.reshape(-1)).astype(np.float64, copy=False).reshape(len(rows), count)


def _sums_explained(sums: Floats, cells: _Cells) -> Iterator[tuple[Name, Floats, Floats]]:
    """Yield each baseline, how much it takes from each row's sum of squares, and its forecast in each cell.

    A forecast f takes 2 f s − n f² from n values that sum to s.
    """
    place, sizes = cells.place, cells.sizes
    at_place = np.bincount(place, sizes)
    means = _sums_by(place, sums) / np.where(at_place > 0, at_place, 1)
    if 1 < np.count_nonzero(at_place) <= cells.labels.size / FEWEST_TIMES:
        yield "local mean", np.vecdot(np.square(means), at_place), pick(means, place)
    if not cells.has_seasons:
        return
    season = place * 12 + cells.month
    has_others = (np.bincount(season) > 1)[season]
    if has_others.all() or 2 * sizes.sum(where=has_others) > sizes.sum():
        others, size_of_others = (pick(_sums_by(season, each), season) - each for each in (sums, sizes[None]))
        forecast = np.divide(others, size_of_others, out=pick(means, place), where=has_others)
        yield "seasonal cycle", np.vecdot(forecast, 2 * sums - sizes * forecast), forecast
