"""The numbers of the result tables, worked out for a stack of alike groups at a time."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.scratch_arrays import ScratchArrays
from simverdict.measures.score import Scores
from simverdict.ranking.scorecard.evidence import ties_at_each
from simverdict.ranking.scorecard.standing import as_losses, best_first, excess, standing
from simverdict.uncertainty.equivalence import is_outside
from simverdict.uncertainty.ties import Ties

if TYPE_CHECKING:
    from simverdict.ranking.scorecard.ranking import Ranking

ROWS_IN_A_STACK = 2048
NO_SKILL = 1e-9
MOST_CONTENDERS = 500  # beyond these, a winner's luck hardly grows


@dataclass(frozen=True, eq=False)
class Columns(Mapping[str, Floats]):
    """One group's numbers by name, each for all the runs. Truth is 1 or 0, and NaN where it does not apply."""

    places: dict[str, int]  # each name's row in the matrix
    matrix: Floats
    independent_blocks: int  # as the ties found

    def __getitem__(self, name: str) -> Floats:
        return self.matrix[self.places[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


def stacks_of(rankings: Sequence["Ranking"]) -> list[list["Ranking"]]:
    """Sort rankings into stacks whose columns can be worked out together."""
    alike = defaultdict[Hashable, list["Ranking"]](list)
    for each in rankings:
        alike[each.target, each.runs.roster.form, each.meaningless, each.observations.blocks.form].append(each)
    height = max(ROWS_IN_A_STACK // len(rankings[0].runs.names), 1)
    return [own[start : start + height] for own in alike.values() for start in range(0, len(own), height)]


def orders_of(stack: Sequence["Ranking"]) -> Ints:
    """Return at each group of a stack the rows of all runs: the ranked ones from the best down, and then the others."""
    scores = np.array([each.runs.scores.score.value for each in stack])
    return best_first(as_losses(scores, stack[0].method.rank_by), stack[0].runs.status)


def ties_of(stack: Sequence["Ranking"]) -> Ties:
    """Find the ties among the ranked runs at each group of a stack."""
    return ties_at_each([each.evidence for each in stack], stack[0].runs.roster.ranked, stack[0].analysis.confidence)


@np.errstate(all="ignore")
def columns_of(stack: Sequence["Ranking"], ties: Ties, arrays: ScratchArrays) -> list[Columns]:
    """Return the columns of each group of a stack that has these ties."""
    first, shape = stack[0], (len(stack), len(stack[0].runs.names))
    status, rank_by, confidence = first.runs.status, first.method.rank_by, first.analysis.confidence
    scores = first.runs.scores
    if stack[1:]:
        scores = Scores(np.concatenate([each.runs.without_blocks for each in stack]), scores.names)
    summary, fit, members, ranked = scores.summary, scores.fit, scores.members, status == "ranked"
    values, aic = scores.score.value, scores.measures[rank_by.name if rank_by.on_fitted_scale else "aic"].reshape(shape)
    delta_aic = excess(aic, np.fmin.reduce(aic[:, ranked], axis=1, keepdims=True))
    margins, skill = np.repeat([each.margin for each in stack], shape[1]), np.array([each.skill for each in stack])
    mean, spread = summary.equivalent(margins, confidence)
    tests = {"mean_equivalent": mean, "spread_equivalent": spread}
    tests["mean_differs"], tests["spread_differs"] = summary.different(margins, confidence)
    columns = {
        **standing(values.reshape(shape), rank_by.sign, status, ties),
        **{"n": summary.n, "delta_aic": delta_aic},
        "within_2_aic": np.where(ranked & ~np.isnan(delta_aic), delta_aic <= 2, np.nan),
        **{"intercept": fit.intercept, "slope": fit.slope, "r2": fit.r2, "regression_bic": fit.regression_bic},
        **{name: np.where(np.isnan(summary.mean), np.nan, passed) for name, passed in tests.items()},
        "beats_baseline": np.where(np.isnan(skill), np.nan, _beat_baselines(stack, ties)),
        "skill": skill,
        **scores.measures,
        **dict.fromkeys(first.meaningless, np.full(shape, np.nan)),
        "members": np.where(np.isnan(summary.n), np.nan, np.nan_to_num(members.count, nan=1)),
        "spread_ratio": members.spread / np.where(members.error_of_mean > 0, members.error_of_mean, np.nan),
    }
    matrix = np.stack([each.reshape(shape) for each in columns.values()], axis=1)
    matrix = arrays.keep(matrix.reshape(-1, shape[1]).T).T.reshape(matrix.shape)
    places = {name: at for at, name in enumerate(columns)}
    return [Columns(places, *own) for own in zip(matrix, ties.independent_blocks.tolist(), strict=True)]


def _beat_baselines(stack: Sequence["Ranking"], ties: Ties) -> Bools:
    """Tell whether the data show that each run does better than its group's baseline.

    Any run that is tied for the lead could have been picked, so the risk of a false claim is shared among them.
    """
    tests = [each.gains_over_baseline() for each in stack]
    gain, errors, df = np.array([test for own in tests for test in own]).swapaxes(0, 1)
    counts = [*map(len, tests)]
    risks = (1 - stack[0].analysis.confidence) / ties.tied.sum(axis=1).clip(1, MOST_CONTENDERS)
    passed = is_outside(NO_SKILL, np.maximum(gain, 0), errors, df, 1 - np.repeat(risks, counts)[:, None])
    return np.logical_and.reduceat(passed, np.cumsum([0, *counts[:-1]]))
