"""The forecast that needs no model, which a run must beat to be of any use."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints, sorted_distinct, weighted_mean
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


def hardest_baseline(observations: Observations, coords: Coordinates, period: float | None = None) -> Baseline:
    """Return the baseline with the least error, of those that the observations allow.

    For angles, which have a `period`, each baseline takes them about its own mean directions.
    """
    if not period:
        return _hardest(observations.values, observations, coords)
    groupings = None, angles.places(coords), angles.places(coords, by_month=True)
    found = [_hardest(angles.unwrapped(observations.values, period, each), observations, coords) for each in groupings]
    return min(found, key=lambda baseline: baseline.squared_error)


def of_persistence(observations: Observations, last: Floats, period: float | None = None) -> Baseline | None:
    """Return the baseline that forecasts the `last` observed values; None if that is never wrong.

    Where a point has none, it is taken to err as it does elsewhere.
    """
    errors, weights = last - observations.values, observations.weights
    squares = np.square((errors + period / 2) % period - period / 2 if period else errors)
    known = ~np.isnan(squares)
    mean = float(np.average(squares[known], weights=None if weights is None else weights[known]))
    return Baseline("persistence", mean, observations.blocks.sums(np.where(known, squares, mean))) if mean else None


def _hardest(values: Floats, observations: Observations, coords: Coordinates) -> Baseline:
    weights = observations.weights
    centred = values - weighted_mean(values, weights)
    variance = least = float(weighted_mean(np.square(centred), weights))
    best: tuple[Name, Callable[[], Floats | float]] = "mean", lambda: 0.0
    for name, explained, forecast in _sums_explained(centred, weights, coords):
        if EXACT * variance < (error := variance - explained / values.size) < least:
            least, best = error, (name, forecast)
    centred -= best[1]()
    return Baseline(best[0], least, observations.blocks.sums(np.square(centred, out=centred)))


def _sums_explained(
    centred: Floats, weights: Floats | None, coords: Coordinates
) -> Iterator[tuple[Name, float, Callable[[], Floats]]]:
    """Yield each baseline, how much it takes from the sum of squares, and a way to its forecast at every point.

    A forecast f takes 2 f s − n f² from n values that sum to s.
    """
    axis = coords.axis("time")
    if axis is None or not (axis.step or coords.axes[1:]):
        return
    months, month_of = np.unique(axis.coordinates // dates.MONTH if axis.step else [0], return_inverse=True)
    place, month, sums, sizes, at_points = _by_place_and_month(centred, weights, coords, month_of, months.size)
    at_place = np.bincount(place, sizes)
    means = np.bincount(place, sums) / np.where(at_place > 0, at_place, 1)
    if 1 < np.count_nonzero(at_place) <= centred.size / FEWEST_TIMES:
        yield "local mean", float(at_place @ np.square(means)), partial(at_points, means[place])
    if axis.step in (None, "year") or sorted_distinct(months % 12).size == 1:
        return
    season = place * 12 + (months % 12)[month]
    has_others = (np.bincount(season) > 1)[season]
    if has_others.all() or 2 * sizes.sum(where=has_others) > sizes.sum():
        others, size_of_others = (np.bincount(season, each)[season] - each for each in (sums, sizes))
        forecast = np.divide(others, size_of_others, out=means[place], where=has_others)
        yield "seasonal cycle", float(forecast @ (2 * sums - sizes * forecast)), partial(at_points, forecast)


def _by_place_and_month(
    values: Floats, weights: Floats | None, coords: Coordinates, month_of: Ints, months: int
) -> tuple[Ints, Ints, Floats, Floats, Callable[[Floats], Floats]]:
    """Return each place and month that has values, their weighted sum and weight, and a way back to the points."""
    position = coords.position("time")
    inner = int(np.prod(coords.shape[position + 1 :]))
    times, labels = coords.shape[position], None
    if coords.cells is None:  # dividing whole numbers is slow
        places = np.arange(values.size // times).reshape(-1, 1, inner)
        groups = (places * months + np.broadcast_to(month_of, times)[:, None]).reshape(-1)
    else:
        rows = coords.cells // inner
        groups = (rows // times * inner + coords.cells - rows * inner) * months
        groups += month_of[rows % times] if months > 1 else 0
    if groups.max() > 4 * values.size:  # scattered points leave most of the lattice empty
        labels, groups = np.unique(groups, return_inverse=True)
    sizes = np.bincount(groups, weights).astype(np.float64, copy=False)
    held = np.flatnonzero(sizes)
    sums = np.bincount(groups, values if weights is None else values * weights)[held].astype(np.float64, copy=False)
    month = held.copy() if labels is None else labels[held]
    month -= months * (place := month // months)
    place = place if labels is None else np.unique(place, return_inverse=True)[1]
    return place, month, sums, sizes[held], lambda each: np.bincount(held, each, sizes.size)[groups]
