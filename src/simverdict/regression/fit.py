"""Regress the observations on each run of a stack, and keep the few numbers that the four fits need."""

from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Floats, PerRun, column, given, inverse, stack_arithmetic
from simverdict.data.records import Record
from simverdict.regression.line import ROUNDING, SLIGHT_LEVERAGE, Lines, least_squares, stretches
from simverdict.regression.observations import Observations, worked_out_once
from simverdict.regression.variance import with_fitted_variance
from simverdict.uncertainty.blocks import Blocks


@dataclass(frozen=True)
class FitRecord(Record):
    """Each run's fitted line and its errors, from which intervals are made without going back to the points."""

    intercept: Floats
    slope: Floats
    r2: Floats
    regression_aic: Floats
    regression_bic: Floats
    sigma: Floats
    points: Floats  # this, `df` and `weight` count uneven weights as fewer points
    df: Floats
    weight: Floats
    centre: Floats  # the run's mean and SD
    spread: Floats
    reweighted: Floats  # 1 where the variance was fitted
    robust_level_se: Floats
    robust_intercept_se: Floats
    robust_slope_se: Floats
    robust_log_sigma_se: Floats
    robust_intercept_df: Floats
    robust_slope_df: Floats
    robust_log_sigma_df: Floats


@dataclass(frozen=True, eq=False)
class Fits:
    """The lines fitted to a stack of runs, with their residuals, their record and each one's count of parameters."""

    observations: Observations
    lines: Lines
    record: FitRecord
    parameters: PerRun

    def deviance(self) -> Floats:
        """Return −2 log density at each point plus its share of the penalty; the weighted sum is `regression_aic`."""
        lines, observations = self.lines, self.observations
        variance = _likelihood_variance(observations, lines)
        # An exact fit has no residuals to make up the 1 per point that the maximised likelihood holds.
        missing = 1 - lines.residual_squares / lines.size / variance
        penalty = 2 * self.parameters / lines.size
        values = np.square(lines.residuals)
        for at in stretches(lines.size):
            own = values[..., at]
            own /= column(variance)
            if lines.precision is not None:
                own[:] = own * lines.precision[..., at] - np.log(lines.precision[..., at])
            own += column(np.log(2 * np.pi * variance) + missing + penalty)
            own -= 2 * observations.transform.log_slope(observations.values[..., at])
        return values


@stack_arithmetic()
def fit_lines(
    observations: Observations, runs_transformed: Floats, *, variance: str | None, robust: bool = True
) -> Fits:
    """Fit observed = intercept + slope × simulated + normal error, whose SD varies under `variance="fitted"`.

    As in R, σ counts as a parameter, and a constant run has the observed mean for intercept and no slope.
    The `robust` errors take most of the time, and can be left undefined.
    """
    if variance not in (None, "fitted"):
        raise ValueError(f"`variance` is `fitted` or left out, not {variance!r}.")
    lines = least_squares(observations.transformed, runs_transformed, observations.weights)
    reweighted = bool(variance) & (lines.spread > 0) & (lines.residual_squares > 0) & (lines.df > 2)
    if variance:
        lines = with_fitted_variance(observations.transformed, lines, reweighted)
    parameters = lines.size - lines.df + 1 + reweighted
    known = _classical(observations, lines, parameters)
    if robust:
        known |= _robust(observations.blocks, lines, reweighted)
    return Fits(observations, lines, FitRecord.of(reweighted.size, reweighted=reweighted, **known), parameters)


@worked_out_once
def _least_variance(observations: Observations) -> PerRun:
    values = observations.transformed
    return (ROUNDING * np.maximum(-values.min(axis=-1), values.max(axis=-1))) ** 2


def _likelihood_variance(observations: Observations, lines: Lines) -> PerRun:
    """Return the maximum likelihood error variance, floored at rounding so that exact fits share one finite AIC."""
    return np.maximum(lines.residual_squares / lines.size, _least_variance(observations))


def _classical(observations: Observations, lines: Lines, parameters: PerRun) -> dict[str, PerRun]:
    size = lines.size
    deviance = size * (np.log(2 * np.pi * _likelihood_variance(observations, lines)) + 1)
    deviance -= 2 * observations.log_jacobian
    explained, slope = lines.rise**2 * lines.total, lines.rise * inverse(lines.spread)
    # Weights say which points matter, not which are precise, so uneven ones leave less to go on.
    worth = observations.effective_count / size
    df = np.maximum(lines.df * worth, 1.0)
    return {
        "intercept": lines.level - slope * lines.centre,
        "slope": np.where(lines.spread > 0, slope, np.nan),
        "r2": explained / (explained + lines.residual_squares),
        "regression_aic": deviance + 2 * parameters,
        "regression_bic": deviance + np.log(size) * parameters,
        "sigma": lines.sigma,
        "points": df + size - lines.df,
        "df": df,
        "weight": lines.total * worth,
        "centre": lines.centre,
        "spread": lines.spread,
    }


def _robust(blocks: Blocks, lines: Lines, reweighted: PerRun) -> dict[str, PerRun]:
    """Return the line's sandwich errors from block sums, which allow for dependence and for unequal variance."""
    from simverdict.kernels.passes import add_pulls, scratch

    levered = given(reweighted | (1 + np.square(lines.ends).max(axis=-1) > SLIGHT_LEVERAGE * lines.total))
    sums, terms = np.zeros((4, levered.size, blocks.count)), scratch()
    for piece in blocks.pieces:
        add_pulls(lines.for_passes, levered, piece.stretches, terms, sums)
    level, rise, log_sigma, intercept = sums = sums.reshape(4, *np.shape(lines.rise), -1)
    np.subtract(level, rise * column(lines.centre * inverse(lines.spread)), out=intercept)
    log_sigma *= column(inverse(2 * lines.residual_squares))
    errors, dfs = blocks.standard_errors(blocks.centred(sums))
    level_se, rise_se, log_sigma_se, intercept_se = np.where(lines.residual_squares > 0, errors, 0)
    _, rise_df, log_sigma_df, intercept_df = np.where(lines.residual_squares > 0, dfs, 1)
    most_df = np.minimum(lines.df, lines.carrying_points)
    return {
        "robust_level_se": level_se / lines.total,
        "robust_intercept_se": intercept_se / lines.total,
        "robust_slope_se": rise_se / lines.total / np.where(lines.spread > 0, lines.spread, np.nan),
        "robust_log_sigma_se": log_sigma_se,
        "robust_intercept_df": np.minimum(intercept_df, most_df),
        "robust_slope_df": np.minimum(rise_df, most_df),
        "robust_log_sigma_df": np.minimum(log_sigma_df, lines.df),
    }
