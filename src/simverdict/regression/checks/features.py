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
def _landmarks(observations: Observations) -> tuple[list[PerRun], Floats]:
    """The features' cuts, from the least observation to the greatest, and the observed shares."""
    observed, (sample, weights) = observations.transformed, _sample(observations)
    cuts = [observed.min(-1), *quantiles(sample, weights, np.array([0.025, 0.5, 0.975])).T, observed.max(-1)]
    return cuts, _shares(sample, weights, cuts)


def representativeness(observations: Observations, span: Floats) -> Found:
    """Return the share of the observed range within each run's `span`, and the share of observations outside it."""
    least, *_, greatest = _landmarks(observations)[0]
    (sample, weights), (low, high) = _sample(observations), span.T
    outside = _shares(sample, weights, [low, low, low, high, high])
    return {
        "representativeness_span": np.diff(np.clip(span, column(least), column(greatest)))[:, 0] / (greatest - least),
        "representativeness_missed": np.minimum(outside[:, 0] + outside[:, -1], 1),
    }


def features_of_fit(observations: Observations, lines: Lines, effective_size: PerRun) -> Found:
    """Compare the observations with data simulated from each fit."""
    piece = lines.sample
    noise = _noise(piece.position.shape[-1])
    draws = times(column(lines.sigma), None if piece.precision is None else piece.precision**-0.5)[:, None] * noise
    draws += (_sample(observations)[0] - piece.residuals)[:, None]
    weights = None if piece.importance is None else np.tile(piece.importance, len(noise))
    return compare_features(observations, draws.reshape(len(draws), -1), weights, effective_size, noise.size)


def compare_features(
    observations: Observations, draws: Floats, weights: Floats | None, observed_count: PerRun, drawn_count: PerRun
) -> Found:
    """Return the bound, tail or half in which each row of `draws` differs most from the observations, with a p-value.

    It is the feature that differs most surely among those that differ enough to matter; a bound, if several surely do.

    The counts are of independent values. The p-value allows for having looked at five features.
    """
    cuts, observed = _landmarks(observations)
    drawn, observed_count, drawn_count = _shares(draws, weights, cuts), column(observed_count), column(drawn_count)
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


def _shares(values: Floats, weights: Floats | None, cuts: list[PerRun]) -> Floats:
    """Return the share of the values in each of the five regions of `FEATURES`, which `cuts` bound.

    Values equal to an inner cut count half, so that repeated values such as counts compare fairly.
    """
    from simverdict.kernels.shares import weigh_regions

    rows, at = given(values, 2), given(np.stack(cuts, axis=-1), 2)
    weigh_regions(rows, given(weights), at, found := np.empty((max(len(rows), len(at)), len(FEATURES))))
    found = np.minimum(found / (rows.shape[1] if weights is None else weights.sum()), 1)
    found[:, 3] = 1 - found[:, 3]
    return found


@lru_cache(maxsize=2)
def _noise(size: int) -> Floats:
    """Return rows of `size` standard normal draws, which are the same for every run."""
    return np.random.default_rng(0).standard_normal((math.ceil(FEWEST_DRAWS / size), size))
