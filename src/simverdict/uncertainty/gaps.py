"""The gaps between each run's score and the leader's, with their influences and standard errors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.uncertainty.blocks import Blocks, add_variances
from simverdict.uncertainty.joined import AnyDependence as Dependence

RUNS_AT_ONCE, MOST_KEPT = 256, 4096
SPIKE = 4  # times the leader's typical error


@dataclass(frozen=True)
class GapsToBest:
    """Every run's score and block losses at some groups, and which run leads at each: all that the tests need.

    A row is one run at one group. Each group is tested by itself, and they are only worked on together.
    """

    scores: Floats  # lower is better
    losses: Floats
    blocks: Blocks  # of any of the groups, whose blocks differ only in their `weights`
    power: float | None  # of the mean loss, where `losses` are sums of one; None where they are influences already
    own_errors: Floats  # that no block sees: from a run being a sample itself, or from the seeds of its members
    own_df: Floats
    leaders: Ints  # a row for each group
    group: Ints  # of each row
    weights: Floats | None = None  # [group, block], where there is a `power`

    @cached_property
    def behind(self) -> Floats:
        """How much worse each run's score is than its leader's."""
        least = self.scores[self.leaders][self.group]
        return np.where(self.scores == least, 0.0, self.scores - least)

    def led_by(self, leaders: Ints) -> "GapsToBest":
        """Return the gaps to other leaders."""
        if leaders is self.leaders:
            return self
        other = replace(self, leaders=leaders)
        vars(other)["_of_few_runs"] = self._of_few_runs
        return other

    def influences(self, runs: Ints) -> Floats:
        """Return each block's influence on the scores of these runs, a row for each run."""
        return self._jackknife(runs) if self._of_few_runs is None else self._of_few_runs[runs]

    @cached_property
    def _of_few_runs(self) -> Floats | None:
        if self.power is None:
            return self.losses
        if len(self.losses) > MOST_KEPT:
            return None
        return np.concatenate([self._jackknife(chunk) for chunk in chunks(np.arange(len(self.losses)))])

    def _jackknife(self, runs: Ints) -> Floats:
        """As `jackknifed`, with each group's own weights."""
        assert self.power is not None and self.weights is not None
        weights = self.weights if len(self.weights) == 1 else self.weights[self.group[runs]]
        found, whole = self.losses[runs], weights.sum(axis=1, keepdims=True)
        total, share = found.sum(axis=1, keepdims=True), weights / whole
        np.maximum(np.subtract(total, found, out=found), 0, out=found)
        found /= whole - weights
        found **= self.power
        found -= (total / whole) ** self.power
        found *= share - 1
        found -= found.sum(axis=1, keepdims=True) * share
        return found

    @cached_property
    def _of_leaders(self) -> Floats:
        return self.influences(self.leaders)

    def differences(self, runs: Ints) -> Floats:
        """Return each block's influence on the gaps between these runs and their leaders, a row for each run."""
        found = self.influences(runs)
        found -= self._of_leaders if self.leaders.size == 1 else self._of_leaders[self.group[runs]]
        return found

    @cached_property
    def errors_of_leaders(self) -> tuple[Floats, Floats]:
        """The standard error of each leader's own score, and its degrees of freedom."""
        errors, df = self.blocks.standard_errors(self._of_leaders)
        return self._with_own(finite(errors), df, self.leaders)

    def errors_of_gaps(self, dependence: Dependence, runs: Ints) -> tuple[Floats, Floats]:
        """Return the standard errors of these runs' gaps to their leaders, and their degrees of freedom."""
        errors, df = np.hstack(
            [dependence.standard_errors(self.differences(at), self.group[at]) for at in chunks(runs)]
        )
        errors, df = self._with_own(errors, df, runs, leaders := self.leaders[self.group[runs]])
        return np.where(runs == leaders, 0.0, errors), np.fmax(df, 1)

    def errors_of_scores(self, dependence: Dependence, runs: Ints) -> tuple[Floats, Floats]:
        """Return the standard errors of these runs' own scores, and their degrees of freedom."""
        errors, df = np.hstack([dependence.standard_errors(self.influences(at), self.group[at]) for at in chunks(runs)])
        return self._with_own(errors, df, runs)

    def _with_own(self, errors: Floats, df: Floats, *runs: Ints) -> tuple[Floats, Floats]:
        if not self.own_errors.any():
            return errors, df
        variances, both = add_variances(
            [(errors**2, df), *((self.own_errors[at] ** 2, self.own_df[at]) for at in runs)]
        )
        has_any = np.bincount(self.group, self.own_errors != 0)[self.group[runs[0]]] > 0
        return np.where(has_any, np.sqrt(variances), errors), np.where(has_any, both, df)

    def loadings(self, dependence: Dependence, runs: Ints) -> Floats:
        """Rows whose inner products estimate the covariances of these runs' gaps."""
        rows = np.zeros((0, 0))
        # Filled in place, as there may be a million; and in order of row, as their losses may be in a file.
        for number, places in enumerate(chunks(np.argsort(runs, kind="stable"))):
            own = dependence.loadings(finite(self.differences(runs[places])), self.group[runs[places]])
            rows = rows if number else np.empty((runs.size, own.shape[1]))
            rows[places] = own
        return rows

    def capped(self, leaders: Ints, runs: Ints) -> Iterator[tuple[Ints, "GapsToBest"]]:
        """Yield, a chunk at a time, those of the runs that have spikes, and their gaps with the spikes capped.

        In those gaps the leaders are the last rows.
        """
        assert self.power is not None and self.weights is not None
        ceilings = ceiling_over(self.losses[leaders], self.weights / self.weights.sum(axis=1)[:, None], self.power)
        for chunk in chunks(runs):
            if (spiky := chunk[(self.losses[chunk] > ceilings[self.group[chunk]]).any(axis=1)]).size:
                rows = np.append(spiky, leaders)
                losses = np.minimum(self.losses[rows], ceilings[self.group[rows]])
                scores = self.scores[rows]
                scores[: spiky.size] *= (
                    losses[: spiky.size].sum(axis=1) / self.losses[spiky].sum(axis=1)
                ) ** self.power
                own: Any = {"own_errors": self.own_errors[rows], "own_df": self.own_df[rows], "group": self.group[rows]}
                yield (
                    spiky,
                    replace(self, scores=scores, losses=losses, leaders=np.arange(spiky.size, rows.size), **own),
                )


@np.errstate(all="ignore")
def with_seeds(errors: Floats, df: Floats, losses: Floats, between: Floats, members: Floats, ranked: Bools) -> Floats:
    """Return runs' own errors and their df, or where they are larger those that their seeds give them, √(τ² / m).

    One run's few members say little of τ², `between`, so it is pooled along the last axis. Bad runs vary more, so only
    the better half of the `ranked` count.
    """
    known = ranked & ~np.isnan(between)
    places = np.lexsort((np.nan_to_num(losses, nan=np.inf), ~known)).argsort()
    better = places < (known.sum(axis=-1, keepdims=True) + 1) // 2
    pooled_df = np.where(better, members - 1, 0).sum(axis=-1, keepdims=True)
    pooled = np.where(better, between * (members - 1), 0).sum(axis=-1, keepdims=True) / pooled_df
    of_seeds = np.sqrt(np.maximum(pooled, 0) / np.nan_to_num(members, nan=1))
    larger = of_seeds >= np.nan_to_num(errors)
    return np.array([np.where(larger, of_seeds, errors), np.where(larger, pooled_df, df)])


def ceiling_over(leader: Floats, share: Floats, power: float) -> Floats:
    """Return the most that each block's loss counts for once spikes are capped, from the leader's losses."""
    return leader + SPIKE ** (1 / power) * leader.sum(axis=-1, keepdims=True) * share


def finite(values: Floats) -> Floats:
    """Return the values with 0 in place of NaN and infinity."""
    return values if (is_finite := np.isfinite(values)).all() else np.where(is_finite, values, 0.0)


def chunks(rows: Ints) -> list[Ints]:
    """Cut the runs' rows into groups that are small enough to work on at once."""
    return [rows[start : start + RUNS_AT_ONCE] for start in range(0, rows.size, RUNS_AT_ONCE)]
