"""Akaike's information criterion. As in R, σ counts as a parameter. A transform's Jacobian is included."""

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.errors import rmse
from simverdict.measures.pair import Influence, Pair
from simverdict.measures.registry import BOTH, DISTRIBUTION, measure
from simverdict.regression.fit import fit_lines


def _squares(pair: Pair) -> Floats:
    """Return the observations' sum of squares about the run's mean, in the run's SDs."""
    observed = pair.observed
    return (observed.sum_of_squares + observed.size * np.square(observed.mean - pair.run.mean)) / pair.run.sd**2


def _influence_on_aic(pair: Pair) -> Influence:
    observed, variance = pair.observed, pair.run.sd[:, None] ** 2
    offset = (observed.mean - pair.run.mean)[:, None]
    by_mean, by_sd = -2 * observed.size * offset / variance, 2 * (observed.size - _squares(pair))[:, None]
    return pair.of_both_sides(
        observed.blocks.centred(observed.sums[1] + 2 * offset * observed.sums[0]) / variance,
        by_mean * pair.run.influences[0] + by_sd * pair.run.influences[1],
    )


@measure(
    label="AIC",
    title="the AIC of the observations under a normal distribution with each simulation's mean and standard deviation",
    best="low",
    compares=BOTH,
    ranks=DISTRIBUTION,
    follows_transform=True,
    on_fitted_scale=True,
    second_opinion=True,
    whole=True,
    influence=_influence_on_aic,
)
def aic(pair: Pair) -> Floats:
    """AIC of the observations under a normal curve with the run's mean and SD.

    For pairs, that of observed = run + normal error.
    """
    size, jacobian = pair.observed.size, pair.observations.log_jacobian if pair.is_transformed else 0
    if pair.paired:
        variance = rmse.influence(pair).blocks.sum(axis=1) / size
        return (pair.stands_for or size) * (np.log(2 * np.pi * variance) + 1) + 2 - 2 * jacobian
    return size * np.log(2 * np.pi * pair.run.sd**2) + _squares(pair) + 4 - 2 * jacobian


def _squared_residuals(pair: Pair) -> Influence:
    """Return the block sums of the squared residuals over their mean: the deviance, but for a constant."""
    observations, blocks = pair.observations, pair.observed.blocks
    deviance = fit_lines(observations, pair.transformed.run.values, variance=pair.variance).deviance()
    deviance += 2 * observations.transform.log_slope(observations.values)
    return Influence(blocks.centred(blocks.sums(deviance)) + blocks.weight)


@measure(
    label="regression AIC",
    title="the AIC of a linear regression of the observations on each simulation",
    best="low",
    on_fitted_scale=True,
    rescales=True,
    power=0.5,
    whole=True,
    influence=_squared_residuals,
    as_error=lambda scores, counts: np.exp((scores - np.nanmin(scores)) / counts / 2),  # the relative residual SD
)
def regression_aic(pair: Pair) -> Floats:
    """AIC of the observations regressed on the run, which forgives bias and scale."""
    return pair.fit.regression_aic
