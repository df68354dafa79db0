"""Directions, for which 359° lies beside 1°."""

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates
from simverdict.data.selection import Selection, cropped
from simverdict.errors import InputError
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
        return lambda angles: angles - period * np.round((angles - near) / period)

    return pointwise(coords, on)
