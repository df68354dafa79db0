"""The forecast that needs no model, which a run must beat to be of any use."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints, sorted_distinct, weighted_mean
from simverdict.data.field import Coordinates
from simverdict.prepare.quantity import angles

Name = Literal["mean", "local mean", "seasonal cycle", "chance"]
FEWEST_TIMES = 5  # at the average place, or its own mean would be little else than its observations
EXACT = 1e-9  # of the variance: a cycle that repeats exactly is the observations, and no forecast of them


class Baseline(NamedTuple):
    """A forecast that is made from the observations alone, and its error."""

    name: Name
    squared_error: float  # its mean


def hardest_baseline(values: Floats, weights: Floats | None, coords: Coordinates) -> Baseline:
    """Return the baseline with the least error, of those that the observations allow."""
    centred = values - weighted_mean(values, weights)
    mean = Baseline("mean", float(weighted_mean(np.square(centred), weights)))
    best = mean
    for name, explained in _sums_explained(centred, weights, coords):
        error = mean.squared_error - explained / values.size
        if EXACT * mean.squared_error < error < best.squared_error:
            best = Baseline(name, error)
    return best


def hardest_for_angles(values: Floats, weights: Floats | None, coords: Coordinates, period: float) -> Baseline:
    """Return the baseline with the least error, when each takes the angles about its own mean directions."""
    groupings = None, angles.places(coords), angles.places(coords, by_month=True)
    found = [hardest_baseline(angles.unwrapped(values, period, groups), weights, coords) for groups in groupings]
    return min(found, key=lambda baseline: baseline.squared_error)


def _sums_explained(centred: Floats, weights: Floats | None, coords: Coordinates) -> Iterator[tuple[Name, float]]:
    """Yield how much each baseline takes from the sum of squares: 2 f s − n f², for n values that sum to s."""
    axis = coords.axis("time")
    if axis is None or not (axis.step or coords.axes[1:]):
        return
    months, month_of = np.unique(axis.coordinates // dates.MONTH if axis.step else [0], return_inverse=True)
    place, month, sums, sizes = _by_place_and_month(centred, weights, coords, month_of, months.size)
    at_place = np.bincount(place, sizes)
    means = np.bincount(place, sums) / np.where(at_place > 0, at_place, 1)
    if 1 < np.count_nonzero(at_place) <= centred.size / FEWEST_TIMES:
        yield "local mean", float(at_place @ np.square(means))
    if axis.step in (None, "year") or sorted_distinct(months % 12).size == 1:
        return
    season = place * 12 + (months % 12)[month]
    has_others = (np.bincount(season) > 1)[season]
    if 2 * sizes.sum(where=has_others) > sizes.sum():
        others, size_of_others = (np.bincount(season, each)[season] - each for each in (sums, sizes))
        forecast = np.divide(others, size_of_others, out=means[place], where=has_others)
        yield "seasonal cycle", float(forecast @ (2 * sums - sizes * forecast))


def _by_place_and_month(
    values: Floats, weights: Floats | None, coords: Coordinates, month_of: Ints, months: int
) -> tuple[Ints, Ints, Floats, Floats]:
    """Return each place and month that has values, with their weighted sum and their weight."""
    position = coords.position("time")
    inner = int(np.prod(coords.shape[position + 1 :]))
    outer, within = np.divmod(coords.flat_cells(), inner * coords.shape[position])
    groups = (outer * inner + within % inner) * months + (month_of[within // inner] if months > 1 else 0)
    del outer, within
    labels = None
    if groups.max() > 4 * values.size:  # scattered points leave most of the lattice empty
        labels, groups = np.unique(groups, return_inverse=True)
    sizes = np.bincount(groups, weights).astype(np.float64, copy=False)
    held = np.flatnonzero(sizes)
    sums = np.bincount(groups, values if weights is None else values * weights)[held].astype(np.float64, copy=False)
    place, month = np.divmod(held if labels is None else labels[held], months)
    return place if labels is None else np.unique(place, return_inverse=True)[1], month, sums, sizes[held]
