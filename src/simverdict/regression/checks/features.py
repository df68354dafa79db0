"""Whether simulated values share the range, bounds, tails and skew of the observations."""

import math
from functools import lru_cache

import numpy as np

from simverdict.data.arrays import Floats, PerRun, column, given, part, pick, times
from simverdict.regression.checks.trends import Found
from simverdict.regression.line import Lines
from simverdict.regression.observations import Observations, worked_out_once
from simverdict.regression.sampling import SAMPLE, even_sample, quantiles, two_sided_p

# Each feature is a share of values: under the smallest observation, in the observations' lowest 2.5%, and so on.
FEATURES = ("below_range", "lower_tail", "lower_half", "upper_tail", "above_range")
GAP_THAT_MATTERS = (0.02, 0.02, 0.05, 0.02, 0.02)
IS_BOUND = np.array([name.endswith("range") for name in FEATURES])
BEYOND_DOUBT = 1e-4
FEWEST_DRAWS = 2048


@worked_out_once
def _sample(observations: Observations) -> tuple[Floats, Floats | None]:
    """The even sample of the observations, and its weights."""
    where = even_sample(observations.size)
    return pick(observations.transformed, where), part(observations.weights, where)


@worked_out_once
def _landmarks(observations: Observations) -> tuple[Floats, Floats]:
    """The features' cuts, from the least observation to the greatest, and the observed shares."""
    observed, (sample, weights) = observations.transformed, _sample(observations)
    inner = quantiles(sample, weights, np.array([0.025, 0.5, 0.975]))
    cuts = given(np.hstack([observed.min(-1, keepdims=True), inner, observed.max(-1, keepdims=True)]), 2)
    return cuts, _shares(sample, weights, cuts)


def representativeness(observations: Observations, span: Floats) -> Found:
    """Return the share of the observed range within each run's `span`, and the share of observations outside it."""
    least, *_, greatest = _landmarks(observations)[0].T
    outside = _shares(*_sample(observations), given(span[:, [0, 0, 0, 1, 1]], 2))
    return {
        "representativeness_span": np.diff(np.clip(span, column(least), column(greatest)))[:, 0] / (greatest - least),
        "representativeness_missed": np.minimum(outside[:, 0] + outside[:, -1], 1),
    }


def features_of_fit(observations: Observations, lines: Lines, effective_size: PerRun) -> Found:
    """Compare the observations with data simulated from each fit."""
    from simverdict.kernels.shares import weigh_draws

    piece, cuts = lines.sample, _landmarks(observations)[0]
    noise = _noise(piece.residuals.shape[-1])
    sds = times(column(lines.sigma), None if piece.precision is None else piece.precision**-0.5)
    weights = None if piece.importance is None else np.tile(piece.importance, len(noise))
    fit = tuple(given(each, 2) for each in (_sample(observations)[0], piece.residuals, sds))
    weigh_draws(fit, noise, given(weights), cuts, np.empty(noise.size), found := np.empty((len(sds), len(FEATURES))))
    return _compare(observations, _as_shares(found, weights, noise.size), effective_size, noise.size)


def compare_features(
    observations: Observations, values: Floats, weights: Floats | None, observed_count: PerRun, count: PerRun
) -> Found:
    """Compare the observations with each row of values. The counts are of independent values."""
    return _compare(observations, _shares(values, weights, _landmarks(observations)[0]), observed_count, count)


def _compare(observations: Observations, drawn: Floats, observed_count: PerRun, drawn_count: PerRun) -> Found:
    """Return the bound, tail or half in which each row of shares differs most from the observations, with a p-value.

    It is the feature that differs most surely among those that differ enough to matter; a bound, if several surely do.
    The p-value allows for having looked at five features.
    """
    observed, observed_count, drawn_count = _landmarks(observations)[1], column(observed_count), column(drawn_count)
    sampled = np.minimum(observed_count, min(observations.size, SAMPLE))
    gap = np.abs(np.arcsin(np.sqrt(drawn)) - np.arcsin(np.sqrt(observed)))
    # The chance that every observation misses a region this likely, the region's share being uncertain too.
    missed = np.exp(-drawn * drawn_count * np.log1p(observed_count / drawn_count))
    p = np.where(IS_BOUND, missed, two_sided_p(2 * gap / np.sqrt(1 / sampled + 1 / drawn_count)))
    excess = np.abs(drawn - observed) / GAP_THAT_MATTERS
    is_share = np.broadcast_to(~IS_BOUND, excess.shape)
    which = np.lexsort((-excess, is_share, np.maximum(p, BEYOND_DOUBT), excess < 1))[:, 0]
    rows = np.arange(which.size)
    return {
        "features_which": which,
        "features_simulated": drawn[rows, which],
        "features_observed": np.broadcast_to(observed, drawn.shape)[rows, which],
        "features_p": np.minimum(len(FEATURES) * p[rows, which], 1.0),
    }


def _shares(values: Floats, weights: Floats | None, cuts: Floats) -> Floats:
    """Return the share of the values in each of the five regions of `FEATURES`, which `cuts` bound.

    Values equal to an inner cut count half, so that repeated values such as counts compare fairly.
    """
    from simverdict.kernels.shares import weigh_regions

    rows = given(values, 2)
    weigh_regions(rows, given(weights), cuts, found := np.empty((max(len(rows), len(cuts)), len(FEATURES))))
    return _as_shares(found, weights, rows.shape[1])


def _as_shares(weighed: Floats, weights: Floats | None, size: int) -> Floats:
    found = np.minimum(weighed / (size if weights is None else weights.sum()), 1)
    found[:, 3] = 1 - found[:, 3]
    return found


@lru_cache(maxsize=2)
def _noise(size: int) -> Floats:
    """Return rows of `size` standard normal draws, which are the same for every run."""
    return given(np.random.default_rng(0).standard_normal((math.ceil(FEWEST_DRAWS / size), size)), 2)
