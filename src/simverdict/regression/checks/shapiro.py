"""Shapiro-Wilk's test for a stack of samples, by Royston (1992). scipy works out the coefficients for each anew."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import log_ndtr, ndtri

from simverdict.data.arrays import Floats, PerRun, column

FEWEST = 12  # below which Royston has other formulas
_TWO_LARGEST = (
    (0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
    (0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
)


def shapiro_wilk(values: Floats) -> tuple[PerRun, PerRun]:
    """Return the Shapiro-Wilk W of each row, and the log of its p-value. Rows must vary about a mean near zero."""
    size = values.shape[-1]
    if size < FEWEST:
        from scipy.stats import shapiro

        w, p = shapiro(values / column(np.abs(values).max(axis=-1)), axis=1)
        return w, np.log(p)
    squares = np.vecdot(values, values) - values.sum(axis=-1) ** 2 / size
    w = np.minimum(np.vecdot(np.sort(values), _coefficients(size)) ** 2 / squares, 1.0)
    mean = polyval(math.log(size), (-1.5861, -0.31082, -0.083751, 0.0038915))
    log_sd = polyval(math.log(size), (-0.4803, -0.082676, 0.0030302))
    return w, log_ndtr((mean - np.log(1 - w)) / math.exp(log_sd))


@lru_cache(maxsize=8)
def _coefficients(size: int) -> Floats:
    scores: Floats = ndtri((np.arange(size) + 0.625) / (size + 0.25))
    ends = scores[-2:] / math.sqrt(scores @ scores) + [polyval(size**-0.5, each) for each in _TWO_LARGEST]
    middle = scores[2:-2] * math.sqrt((1 - 2 * ends @ ends) / (scores[2:-2] @ scores[2:-2]))
    return np.concatenate([-ends[::-1], middle, ends])
