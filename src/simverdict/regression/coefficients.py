"""Estimates and intervals of the four fits, for all runs at once."""

import numpy as np
import pandas as pd
from scipy import special

from simverdict.data.arrays import Floats
from simverdict.regression.fit import FitRecord
from simverdict.regression.posterior import Prior, posterior_intervals

METHODS = ("least_squares", "likelihood", "bayes", "robust")
TERMS = ("intercept", "slope", "sigma")


def coefficient_table(fits: FitRecord, *, confidence: float, prior: Prior | None) -> pd.DataFrame:
    """Return each run's intercept, slope and sigma with their intervals, by four methods: twelve rows a run."""
    classical = _least_squares(fits, confidence)
    bayes = posterior_intervals(fits, confidence, prior, classical) if prior else classical
    found = np.stack([classical, _likelihood(fits, confidence), bayes, _robust(fits, confidence)])
    runs, each = fits.slope.size, np.arange(len(METHODS) * len(TERMS), dtype=np.int8)
    labels = {
        "run": np.repeat(np.arange(runs), each.size),
        "method": pd.Categorical.from_codes(np.tile(each // len(TERMS), runs), METHODS),
        "term": pd.Categorical.from_codes(np.tile(each % len(TERMS), runs), TERMS),
    }
    numbers = zip(("estimate", "lower", "upper"), found.transpose(2, 3, 0, 1).reshape(3, -1), strict=True)
    return pd.DataFrame(labels | dict(numbers), copy=False)


def standard_errors(fits: FitRecord) -> tuple[Floats, Floats]:
    """Return the classical standard errors of each run's intercept and slope."""
    level, spread = fits.sigma / np.sqrt(fits.weight), fits.spread
    spread = np.where(spread > 0, spread, np.nan)
    return level * np.hypot(1, np.nan_to_num(fits.centre / spread)), level / spread


def _for_each_distinct(function: np.ufunc, df: Floats, share: float) -> Floats:
    distinct, which = np.unique(df, return_inverse=True)
    return function(distinct, share)[which]


def _about(estimate: Floats, reach: Floats) -> list[Floats]:
    return [estimate, estimate - reach, estimate + reach]


def _line_intervals(fits: FitRecord, errors: Floats) -> list[list[Floats]]:
    intercept_se, slope_se = standard_errors(fits)
    return [_about(fits.intercept, errors * intercept_se), _about(fits.slope, errors * slope_se)]


def _least_squares(fits: FitRecord, confidence: float) -> Floats:
    """Return the classical estimates and intervals: Student's t for the line, and χ² for sigma.

    They are also the posterior's, under a prior that is flat in the line and in log σ.
    """
    df, sigma, tail = fits.df, fits.sigma, (1 - confidence) / 2
    bounds = [sigma * np.sqrt(df / _for_each_distinct(special.chdtri, df, share)) for share in (tail, 1 - tail)]
    return np.array([*_line_intervals(fits, _for_each_distinct(special.stdtrit, df, 1 - tail)), [sigma, *bounds]])


def _likelihood(fits: FitRecord, confidence: float) -> Floats:
    """Return the maximum likelihood estimates, with their profile likelihood intervals.

    An interval ends where twice the profile log likelihood has fallen by the χ²₁ quantile.
    """
    size, df = fits.points, fits.df
    fall = special.chdtri(1, 1 - confidence) / size
    sigma = fits.sigma * np.sqrt(df / size)
    # ρ − 1 − log ρ = fall, for ρ = (estimate / σ)², has a root on each real branch of Lambert's W.
    distinct, which = np.unique(fall, return_inverse=True)
    roots = (special.lambertw(-np.exp(-1 - distinct), branch, 1e-14).real[which] for branch in (-1, 0))
    bounds = [sigma / np.sqrt(-root) for root in roots]
    return np.array([*_line_intervals(fits, np.sqrt(df * np.expm1(fall))), [sigma, *bounds]])


def _robust(fits: FitRecord, confidence: float) -> Floats:
    """Return the least-squares estimates, with intervals from their sandwich errors."""
    dfs = fits.robust_intercept_df, fits.robust_slope_df, fits.robust_log_sigma_df
    errors = fits.robust_intercept_se, fits.robust_slope_se, fits.robust_log_sigma_se
    intercept, slope, log_sigma = special.stdtrit(dfs, (1 + confidence) / 2) * errors
    sigma, factor = fits.sigma, np.exp(np.minimum(log_sigma, 300))
    line = [_about(fits.intercept, intercept), _about(fits.slope, slope)]
    return np.array([*line, [sigma, sigma / factor, sigma * factor]])
