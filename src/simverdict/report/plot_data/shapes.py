"""The distributions of the observations and of the runs, as quantiles and densities to draw."""

from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.measures.ordered import QUANTILE_LEVELS, quantiles_of
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.regression.sampling import even_sample
from simverdict.regression.smoothing import densities
from simverdict.regression.transform import Transform

SMOOTHED_POINTS = 50_000
WILD = 8  # times as far out as the typical run


@dataclass(frozen=True)
class Density:
    """A smoothed distribution on the transformed scale. `at` has one value if constant, none if off scale."""

    row: int
    at: Floats
    height: Floats
    beyond: float  # the share of its values outside the limits


@dataclass(frozen=True)
class Shapes:
    """The quantiles of the observations and runs at QUANTILE_LEVELS, and the limits for drawing them."""

    observed: Floats
    named: Floats  # a row for each named run
    envelope: Floats  # the 5th and 95th percentiles of each quantile over the ranked runs
    window: Floats  # the least and greatest value that a figure must show, in the data's units
    limits: Floats  # of the densities, on the transformed scale: the window, and room for the observed curve's tails
    observed_density: Density


def at_level(quantiles: Floats, *levels: float) -> Floats:
    """Pick the quantiles at some of QUANTILE_LEVELS from the last axis."""
    return quantiles[..., np.searchsorted(QUANTILE_LEVELS, levels)]


def within_reach(distances: Floats, always: float = 0.0) -> Bools:
    """Which runs an axis should make room for: not a wild one, which would flatten all the others."""
    apart = distances[np.isfinite(distances) & (distances > 0)]
    typical = np.quantile(apart, 0.5, method="lower") if apart.size else 0.0
    return distances <= max(WILD * typical, always)


def near_the_observations(ends: Floats, observed: Floats) -> Bools:
    """Return which runs, each spanning a row of `ends`, can share an axis with the observations."""
    middle, half = (observed.max() + observed.min()) / 2, np.ptp(observed) / 2
    return within_reach(np.append(np.abs(ends - middle).max(axis=1), half))[:-1] | (np.arange(len(ends)) == 0)


def shapes_of(ranking: Ranking, scored: Ints, ranked: int, named: Ints, drawn: Ints) -> Shapes:
    """Return the quantiles of the observations and of the named runs, with limits for drawing them."""
    observations, transform = ranking.observations, ranking.method.transform
    observed = quantiles_of(observations.values[None], observations.weights)[0]
    runs = ranking.runs.scores.quantiles[scored]
    window = _window(observed, runs[drawn], transform)
    scaled = transform.apply(window)
    limits = scaled + np.ptp(scaled) * np.array([-0.08, 0.08])
    density = density_of(-1, observations.values, observations.weights, transform, limits)
    ends = np.append(limits, density.at[density.height > density.height.max(initial=0) / 20])
    return Shapes(
        observed=observed,
        named=runs[named],
        envelope=np.quantile(runs[:ranked], [0.05, 0.95], axis=0),
        window=window,
        limits=np.array([ends.min(), ends.max()]),
        observed_density=density,
    )


def density_of(row: int, values: Floats, weights: Floats | None, transform: Transform, limits: Floats) -> Density:
    """Return the smoothed distribution of a sample of the values, on the transformed scale."""
    sample = even_sample(values.size, SMOOTHED_POINTS)
    values = transform.apply(values[sample])
    weights = np.ones(values.size) if weights is None else weights[sample]
    low, high = limits
    beyond = float(weights[(values < low) | (values > high)].sum() / weights.sum())
    # Values far outside would widen the kernel; those just outside keep the curve from drooping at the edge.
    near = np.abs(values - (low + high) / 2) <= 0.7 * (high - low)
    if not near.any() or np.ptp(values[near]) <= 1e-9 * (high - low):
        at = values[near][:1]
        return Density(row, at, np.ones(at.size), beyond)
    at, (height,) = densities([values[near]], weights[near])
    return Density(row, at, height * weights[near].sum() / weights.sum(), beyond)


def _window(observed: Floats, runs: Floats, transform: Transform) -> Floats:
    """Nearly all of the observations, and the bulk of every run that is not wild."""
    ends = at_level(observed, 0.001, 0.999)
    ends = ends if ends[0] < ends[1] else observed[[0, -1]]
    scaled = transform.apply(ends)
    bulk, tails = at_level(runs, 0.25, 0.75), at_level(runs, 0.005, 0.995)
    kept = near_the_observations(transform.apply(bulk.ravel()).reshape(-1, 2), scaled)
    ends = np.append(ends, bulk[kept])
    scaled, tails = transform.apply(ends), tails[kept].ravel()
    short = np.abs(transform.apply(tails) - (scaled.max() + scaled.min()) / 2) <= np.ptp(scaled)
    ends = np.append(ends, tails[short])
    return np.array([ends.min(), ends.max()])
