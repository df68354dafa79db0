"""Draws of the canonical statistics at one parameter value, and how much they are worth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simverdict.data.arrays import Floats

# In effective draws. A chain under the first understates its own correlation, and so its error. One under the second
# may have passed the first by luck.
LONG_ENOUGH, SURELY_LONG_ENOUGH = 20, 100


@dataclass(frozen=True)
class Chain:
    """The draws of the canonical statistics that one Markov chain made at the parameters `theta`."""

    name: str
    theta: Floats
    draws: Floats  # a row per draw, in the order drawn

    @cached_property
    def mean(self) -> Floats:
        """The mean of each statistic over the draws."""
        return self.draws.mean(axis=0)

    @cached_property
    def covariance(self) -> Floats:
        """The covariance matrix of the statistics over the draws."""
        centred = self.draws - self.mean
        return centred.T @ centred / len(centred)

    @cached_property
    def correlation_times(self) -> Floats:
        """Per statistic: how many successive draws are worth one independent draw; 0 if it never changes."""
        varies = np.ptp(self.draws, axis=0) > 0
        return np.divide(long_run_variance(self.draws), self.draws.var(axis=0), np.zeros(len(varies)), where=varies)

    @property
    def correlation_time(self) -> float:
        """The correlation time of the slowest statistic, in draws. A chain that never moves is worth one draw."""
        return float(self.correlation_times.max()) or float(len(self.draws))

    @property
    def effective_draws(self) -> float:
        """How many independent draws the chain is worth, by its slowest statistic."""
        return len(self.draws) / self.correlation_time

    def distance_to(self, theta: Floats) -> float:
        """About how many standard deviations the draws would move if made at `theta`."""
        step = theta - self.theta
        return max(0.0, float(step @ self.covariance @ step)) ** 0.5

    def share_kept_at(self, theta: Floats) -> float:
        """The effective share of the draws that is left once they are reweighted to `theta`."""
        exponents = self.draws @ (theta - self.theta)
        weights = np.exp(exponents - exponents.max())
        return float(weights.mean() ** 2 / (weights**2).mean())

    def step_towards(self, theta: Floats, share: float) -> Floats:
        """The farthest point on the way to `theta` at which about `share` of the draws still count."""
        # For normal statistics the share is exp(-distance²). Draws alone cannot see a step along a constant statistic.
        fraction = min(1.0, np.sqrt(-np.log(share)) / max(self.distance_to(theta), 1e-300))
        while self.share_kept_at(self.theta + fraction * (theta - self.theta)) < share:
            fraction *= 0.9
        return theta if fraction == 1 else self.theta + fraction * (theta - self.theta)


def too_short(chains: Sequence[Chain]) -> list[bool]:
    """Return for each chain whether it is too short to estimate its own error.

    If over a third of the doubtful chains are short, the rest of them passed by luck, and count as short too.
    """
    worth = np.array([chain.effective_draws for chain in chains])
    short, doubtful = worth < LONG_ENOUGH, worth < SURELY_LONG_ENOUGH
    return (doubtful if 3 * short.sum() > doubtful.sum() else short).tolist()


def long_run_variance(series: Floats) -> Floats:
    """For each column, n times the variance of its mean: Geyer's (1992) initial monotone sequence estimator.

    Sums of neighbouring pairs of autocovariances are added for as long as they stay positive, and made to decrease.
    It is never less than the plain variance.
    """
    count = len(series)
    size = 1 << (2 * count - 1).bit_length()
    spectrum = np.fft.rfft(series - series.mean(axis=0), size, axis=0)
    autocovariance = np.fft.irfft(np.abs(spectrum) ** 2, size, axis=0)[: count - count % 2] / count
    pairs = np.minimum.accumulate(autocovariance[::2] + autocovariance[1::2], axis=0)
    return np.maximum(2 * pairs.clip(min=0).sum(axis=0) - autocovariance[0], autocovariance[0])
