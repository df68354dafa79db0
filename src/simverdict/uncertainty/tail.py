"""What a record may have missed, where a few large values such as floods hold much of the error.

Most records of skewed data lack the rarest floods, and their blocks cannot show that. The constants here come from
lognormal series (scripts/calibrate_verdict.py).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from simverdict.data.arrays import Floats
from simverdict.uncertainty.blocks import Blocks
from simverdict.uncertainty.gaps import GapsToBest, finite

FEWEST_BLOCKS = 20
SHORTEST, LONGEST = 0.4, 1.6  # lengths of tail; normal data stay under the first
UNSEEN_LOSS = 7.5  # times length² / √n: how far the log of a mean loss that follows the tail can fall short
ERROR_OF_LOG_SD = 3.0  # times length / √n
SLOPES = 0.4, 1.1  # by which the leader's log loss must outgrow a run's, for none and for all of that allowance
LEAST_LOSS = 0.003  # of the leader's mean, so that exact zeros on dry days do not set the slopes


@dataclass(frozen=True)
class Tail:
    """The long tail of some observations."""

    length: float  # the σ of the lognormal whose 10%, 50% and 90% points are spaced like those of the blocks' means
    places: Floats  # each block's normal score, rising into the tail
    error: float  # of their mean: 1 / √n, for n independent blocks
    blocks: Blocks

    @classmethod
    def of(cls, values: Floats, blocks: Blocks) -> "Tail | None":
        """Return the tail of the observed values, or None where they are not skewed."""
        return cls.of_each(values[None], blocks)[0]

    @classmethod
    @np.errstate(all="ignore")
    def of_each(cls, values: Floats, blocks: Blocks) -> list["Tail | None"]:
        """Return the tail of each row of a stack of observations that have the same blocks."""
        if (count := blocks.count) < FEWEST_BLOCKS:
            return [None] * len(values)
        means = blocks.sums(values - (least := values.min(axis=1))[:, None]) / blocks.weight
        rising = np.sort(means)
        low, middle, high = rising.T[[count // 10, count // 2, -1 - count // 10]]
        skews = np.log((high - middle) / (middle - low)) / ndtri(0.9)
        return [
            cls._of_skewed(skew, means[at], rising[at], least[at], blocks) if abs(skew) > SHORTEST else None
            for at, skew in enumerate(skews)
        ]

    @classmethod
    def _of_skewed(cls, skew: float, means: Floats, rising: Floats, least: float, blocks: Blocks) -> "Tail":
        count = blocks.count
        # Readings have few digits, so many means are equal but for the rounding of their sums and of the values.
        rounding = 1e-13 * means + 1e-15 * abs(least)
        ranks = (np.searchsorted(rising, means - rounding) + np.searchsorted(rising, means + rounding, "right")) / 2
        places = np.sign(skew) * ndtri(ranks / count)
        places = (places - places.mean()) / places.std()
        return cls(min(abs(skew), LONGEST), places, blocks.standard_error(places / count)[0], blocks)

    @property
    def error_of_log_sd(self) -> float:
        """The least standard error of the log of the ratio of two such samples' SDs."""
        return ERROR_OF_LOG_SD * self.length * self.error

    @np.errstate(all="ignore")
    def allowance(self, losses: Floats, leader: int) -> Floats:
        """Return for each run how far the log of the leader's loss could rise against its own, in a fuller record.

        That is nothing unless the leader's block `losses` grow along the tail faster than the run's.
        """
        least = LEAST_LOSS * losses[leader].sum() * self.blocks.share
        slopes = np.vecdot(np.log((losses + least) / self.blocks.weight), self.places) / self.blocks.count
        share = np.interp(finite(slopes[leader] - np.maximum(slopes, 0)), SLOPES, (0, 1))
        return share * UNSEEN_LOSS * self.length**2 * self.error


def shrunk(gaps: GapsToBest, factors: Floats) -> GapsToBest:
    """Return the gaps with each run's size of error multiplied by its factor, but never put ahead of the leader's."""
    if not (factors < 1).any():
        return gaps
    scores = np.where(
        factors < 1, np.maximum(gaps.scores * factors, gaps.scores[gaps.leaders][gaps.group]), gaps.scores
    )
    factors = np.where(scores < gaps.scores, scores / gaps.scores, 1)
    return replace(gaps, scores=scores, losses=gaps.losses * factors[:, None] ** (1 / (gaps.power or 1)))
