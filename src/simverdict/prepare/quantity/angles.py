"""Directions, for which 359° lies beside 1°."""

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Coordinates
from simverdict.data.selection import Selection, cropped
from simverdict.errors import InputError
from simverdict.prepare.axes import series_of
from simverdict.prepare.operation import Apply, Operation, pointwise
from simverdict.prepare.settings import Preparation


def check_settings(preparation: Preparation) -> None:
    """Refuse the settings that have no meaning for angles."""
    for name in ("derive", "anomaly", "statistic"):
        if getattr(preparation, name) not in (None, "mean"):
            raise InputError(f"It holds angles, which wrap around, so this `{name}` has no meaning for them.")


def averaging(mean: Operation, period: float | None) -> Operation:
    """Return a weighted mean as it is, or for angles of this period as the direction of their unit vectors."""
    if period is None:
        return mean

    def direction(average: Apply, angles: Floats) -> Floats:
        radians = angles * (2 * np.pi / period)
        return np.arctan2(average(np.sin(radians)), average(np.cos(radians))) * (period / (2 * np.pi)) % period

    return mean.wrapped(direction)


def beside(coords: Coordinates, observed: Floats, period: float) -> Operation:
    """Return the operation that brings each angle within half a turn of the observed one, so that errors wrap."""

    def on(selection: Selection) -> Apply:
        near = cropped(observed, coords, selection)
        return lambda angles: nearest_turn(angles, near, period)

    return pointwise(coords, on)


def nearest_turn(angles: Floats, near: Floats | float, period: float) -> Floats:
    """Return the same directions, each written within half a turn of `near`."""
    # The slack settles an angle that lies just opposite, which rounding would put on either side.
    return angles - period * np.floor((angles - near) / period + 0.5 - 1e-9)


def mean_direction(angles: Floats, period: float, groups: Ints | None = None) -> Floats:
    """Return the direction of the angles' unit vectors, from 0 to the period: of all, or of each one's group."""
    radians = angles * (2 * np.pi / period)
    if groups is None:
        return np.arctan2(np.sin(radians).sum(), np.cos(radians).sum()) * (period / (2 * np.pi)) % period
    means = np.arctan2(np.bincount(groups, np.sin(radians)), np.bincount(groups, np.cos(radians)))
    return (means * (period / (2 * np.pi)) % period)[groups]


def unwrapped(angles: Floats, period: float, groups: Ints | None = None) -> Floats:
    """Return angles as numbers whose differences do not depend on where zero is.

    Each lies within half a turn of its group's mean direction, and that within half a turn of the mean of all.
    """
    centre = mean_direction(angles, period)
    if groups is not None:
        centre = nearest_turn(mean_direction(angles, period, groups), centre, period)
    return nearest_turn(angles, centre, period)


def places(coords: Coordinates, *, by_month: bool = False) -> Ints | None:
    """Return a number for each point's series in time, or its series and calendar month. None without a time."""
    if (axis := coords.axis("time")) is None:
        return None
    position = coords.position("time")
    groups = series_of(coords, position)
    if by_month and axis.step:
        groups = groups * 13 + dates.month_of(axis.coordinates)[coords.along(position)]
    return np.unique(groups, return_inverse=True)[1]
