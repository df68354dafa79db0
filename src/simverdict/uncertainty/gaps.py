"""The gaps between each run's score and the leader's, with their influences and standard errors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.uncertainty.blocks import Blocks, add_variances, jackknifed
from simverdict.uncertainty.joined import AnyDependence as Dependence

RUNS_AT_ONCE = 512
SPIKE = 4  # times the leader's typical error


@dataclass(frozen=True)
class GapsToBest:
    """Every run's score and block losses, and which run leads: all that is needed to test the gaps."""

    scores: Floats  # lower is better
    losses: Floats
    blocks: Blocks
    power: float | None  # of the mean loss, where `losses` are sums of one; None where they are influences already
    own_errors: Floats  # that no block sees: from a run being a sample itself, or from the seeds of its members
    own_df: Floats
    leader: int

    @cached_property
    def behind(self) -> Floats:
        """How much worse each run's score is than the leader's."""
        least = self.scores[self.leader]
        return np.where(self.scores == least, 0.0, self.scores - least)

    def influences(self, runs: Ints) -> Floats:
        """Return each block's influence on the scores of these runs, a row for each run."""
        if self.power is None:
            return self.losses[runs]
        return self._of_few_runs[runs] if len(self.losses) <= RUNS_AT_ONCE else self._jackknife(self.losses[runs])

    @cached_property
    def _of_few_runs(self) -> Floats:
        return self._jackknife(self.losses)

    def _jackknife(self, losses: Floats) -> Floats:
        assert self.power is not None
        total, weight = losses.sum(axis=-1, keepdims=True), self.blocks.weight
        without = np.maximum(total - losses, 0) / (weight.sum() - weight)
        return jackknifed(without**self.power - (total / weight.sum()) ** self.power, self.blocks)

    def differences(self, runs: Ints) -> Floats:
        """Return each block's influence on the gaps between these runs and the leader, a row for each run."""
        return self.influences(runs) - self.influences(np.array([self.leader]))

    @cached_property
    def error_of_leader(self) -> tuple[float, float]:
        """The standard error of the leader's own score, and its degrees of freedom."""
        leader = np.array([self.leader])
        errors, df = self.blocks.standard_errors(self.influences(leader))
        errors, df = self._with_own(finite(errors), df, leader)
        return float(errors[0]), float(df[0])

    def errors_of_gaps(self, dependence: Dependence, runs: Ints) -> tuple[Floats, Floats]:
        """Return the standard errors of these runs' gaps to the leader, and their degrees of freedom."""
        errors, df = np.hstack([dependence.standard_errors(self.differences(chunk)) for chunk in chunks(runs)])
        errors, df = self._with_own(errors, df, runs, np.array([self.leader]))
        return np.where(runs == self.leader, 0.0, errors), np.fmax(df, 1)

    def errors_of_scores(self, dependence: Dependence, runs: Ints) -> tuple[Floats, Floats]:
        """Return the standard errors of these runs' own scores, and their degrees of freedom."""
        errors, df = np.hstack([dependence.standard_errors(self.influences(chunk)) for chunk in chunks(runs)])
        return self._with_own(errors, df, runs)

    def _with_own(self, errors: Floats, df: Floats, *runs: Ints) -> tuple[Floats, Floats]:
        if not self.own_errors.any():
            return errors, df
        variances, df = add_variances([(errors**2, df), *((self.own_errors[at] ** 2, self.own_df[at]) for at in runs)])
        return np.sqrt(variances), df

    def loadings(self, dependence: Dependence, runs: Ints) -> Floats:
        """Rows whose inner products estimate the covariances of these runs' gaps."""
        rows = np.zeros((0, 0))
        for start in range(0, runs.size, RUNS_AT_ONCE):  # filled in place, as there may be a million
            own = dependence.loadings(finite(self.differences(runs[start : start + RUNS_AT_ONCE])))
            rows = rows if start else np.empty((runs.size, own.shape[1]))
            rows[start : start + len(own)] = own
        return rows

    def capped(self, leader: int, runs: Ints) -> Iterator[tuple[Ints, "GapsToBest"]]:
        """Yield, a chunk at a time, those of the runs that have spikes, and their gaps with the spikes capped.

        In those gaps the leader is the last row.
        """
        assert self.power is not None
        ceiling = ceiling_over(self.losses[leader], self.blocks, self.power)
        for chunk in chunks(runs):
            if (spiky := chunk[(self.losses[chunk] > ceiling).any(axis=1)]).size:
                rows = np.append(spiky, leader)
                losses = np.minimum(self.losses[rows], ceiling)
                scores = (
                    self.scores[rows]
                    * np.append(losses[:-1].sum(axis=1) / self.losses[spiky].sum(axis=1), 1) ** self.power
                )
                own = {"own_errors": self.own_errors[rows], "own_df": self.own_df[rows]}
                yield spiky, replace(self, scores=scores, losses=losses, leader=spiky.size, **own)


def ceiling_over(leader: Floats, blocks: Blocks, power: float) -> Floats:
    """Return the most that each block's loss counts for once spikes are capped, from the leader's losses."""
    return leader + SPIKE ** (1 / power) * leader.sum() * blocks.share


def finite(values: Floats) -> Floats:
    """Return the values with 0 in place of NaN and infinity."""
    return np.where(np.isfinite(values), values, 0.0)


def chunks(rows: Ints) -> list[Ints]:
    """Cut the runs' rows into groups that are small enough to work on at once."""
    return [rows[start : start + RUNS_AT_ONCE] for start in range(0, rows.size, RUNS_AT_ONCE)]
