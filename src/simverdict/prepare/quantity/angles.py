"""Directions, for which 359° lies beside 1°."""

from collections.abc import Callable

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.errors import InputError
from simverdict.prepare.settings import Preparation


def check_settings(preparation: Preparation) -> None:
    for name in ("derive", "anomaly", "statistic"):
        if getattr(preparation, name) not in (None, "mean"):
            raise InputError(f"It holds angles, which wrap around, so this `{name}` has no meaning for them.")


def averaged(average: Callable[[Floats], Floats], angles: Floats, period: float | None) -> Floats:
    """Any weighted mean of angles, taken as the direction of their unit vectors."""
    if period is None:
        return average(angles)
    radians = angles * (2 * np.pi / period)
    return np.arctan2(average(np.sin(radians)), average(np.cos(radians))) * (period / (2 * np.pi)) % period


def beside(observed: Floats, angles: Floats, period: float) -> Floats:
    """The same directions, each within half a turn of the observed one. Every measure then sees the wrapped error."""
    return angles - period * np.round((angles - observed) / period)
