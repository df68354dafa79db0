"""Measures of runs that say how unsure they are: by several members, or by an interval."""

from typing import Any

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.registry import measure
from simverdict.measures.sums import Slab

ERROR: dict[str, Any] = {"best": "low", "units": "data", "perfect": 0, "degree": 1, "power": 1.0}


def shared_errors(slab: Slab) -> Floats:
    """The error that each member shares with the others, `[run, member, point]`."""
    return slab.ensemble.shared


@measure(
    label="CRPS",
    title="the fair continuous ranked probability score (CRPS; Ferro 2014)",
    needs="members",
    follows_transform=True,
    pointwise=True,
    **ERROR,
)
def crps(slab: Slab) -> Floats:
    """Continuous ranked probability score: the members' mean absolute error, less a credit for their spread. It is
    the fair form, which does not favour a run for having more members.

    ⟨Σ|xᵢ − y| / m − ΣΣ|xᵢ − xⱼ| / (2 m (m − 1))⟩ (Ferro 2014). With one member, it is the MAE.
    """
    return np.abs(slab.error) if slab.members is None else slab.ensemble.by_point[3]


def _outside(slab: Slab) -> Floats:
    """Return how far each observation is from its interval; NaN where that is missing or upside down."""
    assert slab.bounds is not None
    lower, upper, _ = slab.bounds
    beyond = np.maximum(lower - slab.observed, 0) + np.maximum(slab.observed - upper, 0)
    return np.where(lower <= upper, beyond, np.nan)


@measure(needs="interval", pointwise=True, power=1.0)
def coverage(slab: Slab) -> Floats:
    """The share of the observations that lie within the run's interval. It should be the interval's level."""
    return (1 - np.sign(_outside(slab))) * slab.unweighting


@measure(units="data", needs="interval", pointwise=True, power=1.0)
def width(slab: Slab) -> Floats:
    """The mean width of the run's interval."""
    assert slab.bounds is not None
    lower, upper, _ = slab.bounds
    return np.where(lower <= upper, upper - lower, np.nan) * slab.unweighting


@measure(
    label="interval score",
    title="the interval score (Gneiting and Raftery 2007)",
    needs="interval",
    pointwise=True,
    **ERROR,
)
def interval_score(slab: Slab) -> Floats:
    """The width of the run's interval, plus a penalty for each observation outside it.

    ⟨u − l + 2 d / (1 − level)⟩, where d is the distance outside (Gneiting and Raftery 2007)
    """
    assert slab.bounds is not None
    lower, upper, level = slab.bounds
    return upper - lower + _outside(slab) * (2 / (1 - level))
