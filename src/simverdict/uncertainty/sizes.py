"""Rules on how large a run's error is, for scores that are zero when it has none.

A gap's standard error grows with the run's own error, so its t levels off however bad the run is. These do not.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from simverdict.data.arrays import Bools, Floats, Ints, PerRun, count_below
from simverdict.uncertainty.gaps import GapsToBest
from simverdict.uncertainty.joined import AnyDependence as Dependence

BEYOND_LUCK = 4  # normal errors, however correlated, reach this many times their true RMS under once in 10,000


@dataclass(frozen=True)
class Sizes:
    """Tests of how many times the leader's error a run has, for scores that grow in step with the errors.

    Bounds are taken on the logarithm of a score.
    """

    gaps: GapsToBest

    def behind(self, leaders: Ints) -> Self:
        """Return the same tests, made against other leaders."""
        return replace(self, gaps=self.gaps.led_by(leaders))

    def worse_by_ratio(self, dependence: Dependence, runs: Ints, risk: float) -> Bools:
        """Return for each run whether the lower bound of its score is above the upper bound of the leader's.

        Only the leader was picked for being ahead, so only its bound allows for the number of rivals.
        """
        group = self.gaps.group[runs]
        limit = self._leaders_at_worst(risk / (np.bincount(group, minlength=self.gaps.leaders.size) + 1))[group]
        worse = self.gaps.scores[runs] > limit
        if (over := runs[worse]).size:
            worse[np.flatnonzero(worse)] = (
                self._bound(self.gaps.scores[over], *self.gaps.errors_of_scores(dependence, over), risk) > limit[worse]
            )
        return worse

    def hopeless(self, dependence: Dependence, runs: Ints, rivals: Ints, risk: float) -> Bools:
        """Which runs have so many times the leader's error that a single independent value would tell them apart.

        Of equally good runs with one normal error each, one that is k places behind the leader has more than r k
        times its error with a chance of about 1 / r. A much smaller ratio will do where the leader's is well known.
        """
        gaps, errors, group = self.gaps, self._past_own_error(runs, risk), self.gaps.group[runs]
        least, worst = self._past_own_error(gaps.leaders, 1 - risk)[group], self._leaders_at_worst(risk / rivals)[group]
        if (is_far := errors > least / risk).any():
            places_behind = np.maximum(count_below(gaps.scores.reshape(gaps.leaders.size, -1)).reshape(-1)[runs], 1)
            is_far = errors > least * places_behind / risk
        return is_far | (errors > BEYOND_LUCK * worst)

    def _leaders_at_worst(self, risks: Floats) -> Floats:
        return self._bound(self.gaps.scores[self.gaps.leaders], *self.gaps.errors_of_leaders, 1 - risks)

    def _past_own_error(self, runs: Ints, level: float) -> Floats:
        scores, errors = self.gaps.scores[runs], self.gaps.own_errors[runs]
        return self._bound(scores, errors, self.gaps.own_df[runs], level) if errors.any() else scores

    def _bound(self, scores: Floats, errors: Floats, df: Floats, level: PerRun) -> Floats:
        """Return the limit that each true score exceeds with a chance of 1 − `level`."""
        return np.where(errors == 0, scores, scores * np.exp(stdtrit(df, level) * errors / np.abs(scores)))


@dataclass(frozen=True)
class SquaredDistances(Sizes):
    """The tests of size for distances between distributions, which are squares and can be zero by luck.

    Bounds are taken on the root of a distance.
    """

    observed_sd: Floats  # of each group

    def worse_by_ratio(self, dependence: Dependence, runs: Ints, risk: float) -> Bools:
        """Return for each run whether its lower bound is above the leader's upper bound, at a fifth of the risk."""
        # Chance moves a distribution in any of many directions, and each of them looks like a distance.
        return super().worse_by_ratio(dependence, runs, risk / 5)

    def hopeless(self, dependence: Dependence, runs: Ints, rivals: Ints, risk: float) -> Bools:
        """Which runs lie further off than a single value drawn from the observed distribution would.

        No dependence within a run can make it worth less than one value. That value's distance from a normal
        distribution is how far it lies from the mean, less SD / √π. A run that blew up has a huge error of its own, so
        that counts only up to Markov's bound: no score exceeds r times its mean with a chance of over 1 / r.
        """
        count = np.maximum(dependence.independent_blocks.min(axis=0), 1.5)
        reach = -stdtrit(count - 1, risk / 2) * np.sqrt(1 + 1 / count) - 1 / np.sqrt(np.pi)
        least = np.maximum(self._past_own_error(self.gaps.leaders, 1 - risk), 0)
        limit, group = BEYOND_LUCK * least + reach * self.observed_sd, self.gaps.group[runs]
        mean = self._leaders_at_worst(risk / rivals) + self.observed_sd / count / 2  # the score can be that far below 0
        beyond_any = self.gaps.scores[runs] > np.maximum(limit, mean / risk)[group]
        return beyond_any | (self._past_own_error(runs, risk) > limit[group])

    def _bound(self, scores: Floats, errors: Floats, df: Floats, level: PerRun) -> Floats:
        # At a true distance of zero, the root errs by about √(error / 2).
        slope = 2 * np.sqrt(np.maximum(scores, errors / 2))
        roots = np.sqrt(np.maximum(scores, 0)) + np.where(errors == 0, 0, stdtrit(df, level) * errors / slope)
        return np.square(np.maximum(roots, 0))
