"""Smooth curves through many points, for figures."""

import numpy as np

from simverdict.data.arrays import Floats, times
from simverdict.regression.line import varies
from simverdict.regression.sampling import quantiles

GRID = 256
TREND_BINS = 200
FEWEST_FOR_TREND = 8


def trend(x: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return x and y of a LOWESS curve (Cleveland 1979) through the means of bins of equal weight.

    Both are empty if `x` is constant or has too few points.
    """
    from statsmodels.nonparametric.smoothers_lowess import lowess

    if x.size < FEWEST_FOR_TREND or not varies(x.min(), x.max()):
        return np.empty(0), np.empty(0)
    # The bins stand in for weights, which `lowess` lacks, and keep equal values together, which it cannot smooth.
    edges = np.unique(quantiles(x, weights, np.arange(1, TREND_BINS + 1) / TREND_BINS))
    bins = np.searchsorted(edges[:-1], x)
    at, means = (np.bincount(bins, times(each, weights)) / np.bincount(bins, weights) for each in (x, y))
    span = np.interp(np.log10(x.size), (1.5, 4), (0.75, 0.25))
    return at, lowess(means, at / np.abs(at).max(), span, it=0, return_sorted=False) if at.size > 3 else means


def densities(samples: list[Floats], weights: Floats | None) -> tuple[Floats, list[Floats]]:
    """Return a grid, and each sample's kernel density on it, with Silverman's bandwidth for the first sample."""
    first = samples[0]
    lower, upper = quantiles(first, weights, np.array([0.25, 0.75]))
    bandwidth = 0.9 * min(first.std(), (upper - lower) / 1.34 or np.inf) * first.size**-0.2
    low, high = min(each.min() for each in samples), max(each.max() for each in samples)
    bandwidth = max(bandwidth, (high - low) / GRID) or 1.0
    at, step = np.linspace(low - 3 * bandwidth, high + 3 * bandwidth, GRID, retstep=True)
    kernel = np.exp(-0.5 * ((at[:, None] - at) / bandwidth) ** 2)
    counts = (np.bincount(np.rint((each - at[0]) / step).astype(np.int64), weights, GRID) for each in samples)
    curves = (kernel @ count for count in counts)
    return at, [curve / (curve.sum() * step) for curve in curves]
