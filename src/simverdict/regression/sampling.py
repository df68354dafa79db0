"""Helpers for weighted samples: an even subsample, the effective size, order, quantiles, and normal p-values."""

import math
from functools import lru_cache

import numpy as np

from simverdict.data.arrays import Floats, Ints, PerRun, Where, given

SAMPLE = 16_384


@lru_cache(maxsize=4)
def even_sample(size: int, most: int = SAMPLE) -> Where:
    """Return an index of at most `most` of `size` points: all, or one from each of `most` equal stretches.

    The point is drawn at random within its stretch, so as not to keep step with a grid's rows.
    """
    if size <= most:
        return slice(None)
    edges = np.arange(most + 1) * size // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def effective_count(weights: Floats | None, size: int) -> float:
    """Return how many equally weighted points `size` points with these weights are worth (Kish 1965)."""
    return float(size if weights is None else weights.sum() ** 2 / (weights @ weights))


def order_of(values: Floats) -> tuple[Ints, Floats]:
    """Return a stable order and the sorted values. Indices ride through a plain sort, the fastest, in the last bits."""
    from simverdict.kernels.sorting import make_keys, take_in_order

    index_bits = (1 << values.size.bit_length()) - 1
    keys, rising = np.empty(values.size, np.int64), np.empty(values.size)
    make_keys(given(values), index_bits, keys)
    keys.sort()
    if not take_in_order(given(values), index_bits, keys, rising):
        # Each value that is out of place lies below an earlier value or above a later one.
        astray = rising < np.maximum.accumulate(rising)
        astray |= rising > np.minimum.accumulate(rising[::-1])[::-1]
        places = np.flatnonzero(astray)
        sources = places[np.argsort(rising[places], kind="stable")]
        keys[places], rising[places] = keys[sources], rising[sources]
    return keys, rising


def ranks_of(shares: Floats, size: int) -> Ints:
    """Return where the `quantiles` of so many equally weighted values lie in their rising order."""
    return np.maximum(np.ceil(shares * size).astype(np.int64) - 1, 0)


def quantiles(values: Floats, weights: Floats | None, shares: Floats) -> Floats:
    """Return the smallest values at or below which these shares of the weight lie, along the last axis."""
    if weights is None:
        return np.sort(values)[..., ranks_of(shares, values.shape[-1])]
    order = np.argsort(values)
    running = np.cumsum(weights[order], axis=-1)
    ranks = (running[..., None, :] < (shares * running[..., -1:])[..., None]).sum(axis=-1)
    return np.take_along_axis(values, np.take_along_axis(order, ranks, -1), -1)


def two_sided_p(deviates: Floats) -> PerRun:
    """Return the two-sided p-values of non-negative standard normal deviates."""
    from scipy.special import erfc

    return erfc(deviates / math.sqrt(2))
