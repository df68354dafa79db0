"""Measures of the run less the observations, x − y. ⟨·⟩ is the weighted mean."""

from typing import Any

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.registry import BOTH, measure
from simverdict.measures.sums import Means, Moments, absolute_error, squared_error

ERROR: dict[str, Any] = {
    "best": "low",
    "units": "data",
    "perfect": 0,
    "degree": 1,
    "follows_transform": True,
    "second_opinion": True,
}


@measure(label="RMSE", title="root mean square error (RMSE)", loss=squared_error, power=0.5, **ERROR)
def rmse(means: Means) -> Floats:
    """Root mean square error.

    √⟨(x − y)²⟩
    """
    return np.sqrt(means[squared_error])


@measure(label="MAE", title="mean absolute error (MAE)", loss=absolute_error, power=1.0, **ERROR)
def mae(means: Means) -> Floats:
    """Mean absolute error.

    ⟨|x − y|⟩
    """
    return means[absolute_error]


@measure(units="data", compares=BOTH)
def bias(means: Means) -> Floats:
    """The run's mean minus the observed mean."""
    return means.moments.bias


@measure(label="percent bias", units="%", compares=BOTH)
def pbias(means: Means) -> Floats:
    """The bias as a percentage of the observed mean. It is positive when the run is too high."""
    return 100 * means.moments.bias / np.abs(divisor(means.moments))


def divisor(moments: Moments) -> Floats:
    """Return the observed mean, or NaN where that is zero but for rounding, as for anomalies."""
    mean = moments.observed_mean
    return np.where(np.abs(mean) > 1e-12 * np.sqrt(np.abs(moments.observed_variance)), mean, np.nan)


@measure(label="χ² per point", needs="uncertainty", statistics=rmse.statistics)
def chi2(means: Means) -> Floats:
    """The mean squared error, each error taken over its observation's uncertainty. At about 1, a run is as close as
    the observations allow.

    The weights are 1 / σ², so this is the weighted mean squared error over the weighted mean of σ².
    """
    return rmse.finish(means) ** 2 / means.error_variance
