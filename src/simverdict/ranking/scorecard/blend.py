"""A weighted mean of the leading runs, judged on blocks that chose neither the runs nor their weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.measures.pair import Pair
from simverdict.measures.score import score_by
from simverdict.ranking.calibration.error_sample import ErrorSample, ReadRuns
from simverdict.ranking.calibration.leading_errors import triangular
from simverdict.ranking.scorecard.combine import Combination, Rule
from simverdict.ranking.scorecard.evidence import Evidence
from simverdict.ranking.scorecard.held_out import FOLDS, folds_of, leaders_without_each_fold
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scoring.run import Run

VALUES_FITTED = 5_000_000  # runs times points; beyond that the weights are fitted to a sample of the points
BLEND, LEADER, MEAN, FOLD_LEADER = range(4)  # the series that are scored


@dataclass(frozen=True)
class Blend:
    """The weights of a blend, and how it fares on held-out data beside the best run and the plain mean."""

    weights: dict[str, float]  # fitted to all of the period that ranks; the best run first
    measure: str  # the label of the scores
    held_out_score: float
    best_held_out_score: float  # of the run that leads without each fold
    mean_held_out_score: float
    beats_best: bool  # whether the held-out blend beats the leader, which was picked on all the data, beyond chance
    periods: dict[str, dict[str, float]]  # in each other period: the scores of the `blend`, `best` and `mean`
    better: str  # `lower` or `higher`

    def summary(self) -> dict[str, Any]:
        """Return the entry of summary.json, in which a score that is undefined is None."""
        scores = {name: _finite(value) for name, value in vars(self).items() if name.endswith("_score")}
        periods = {name: {key: _finite(at) for key, at in each.items()} for name, each in self.periods.items()}
        return vars(self) | scores | {"periods": periods}


def blend_runs(overall: Overall, others: Sequence[Overall], count: int, read_runs: ReadRuns) -> Blend | None:
    """Blend the best `count` runs; None if the file of one has changed since it was scored."""
    folds = folds_of(overall.rankings)
    shortlists = [overall.ranked[:count], *leaders_without_each_fold(overall, folds, count)]
    rows = np.array(list(dict.fromkeys(np.concatenate(shortlists).tolist())))
    sample, names = ErrorSample(overall, VALUES_FITTED // rows.size), overall.names(rows)
    read, errors = sample.read(names, read_runs)
    if read != names:
        return None
    fold_of_point, place = sample.at_points(folds), {row: at for at, row in enumerate(rows.tolist())}
    weights = np.zeros((1 + FOLDS, 4, rows.size))  # [all the data and then without each fold, series, run]
    for fold, (own, shortlist) in enumerate(zip(weights, shortlists, strict=True), -1):
        chosen = [place[row] for row in shortlist.tolist()]
        own[BLEND, chosen] = _least_squares(errors[np.ix_(chosen, fold_of_point != fold)])
        own[LEADER, 0], own[MEAN, chosen], own[FOLD_LEADER, chosen[0]] = 1, 1 / len(chosen), 1
    del errors
    judged = _scored(overall, names, weights[1:], folds, read_runs)
    confidence, scores = overall.rankings[0].analysis.confidence, judged.scores
    two = judged.rule.over(judged.groups, np.array([BLEND, LEADER]))
    beats_best = bool(np.isfinite(two.scores).all() and not two.ties(confidence).tied[1])
    periods, final = {}, names[: shortlists[0].size]
    for other in others:
        blend, best, mean, _ = _scored(other, final, weights[:1, :, : len(final)], None, read_runs).scores.tolist()
        periods[other.period] = {"blend": blend, "best": best, "mean": mean}
    return Blend(
        {name: round(weight, 9) for name, weight in zip(final, weights[0, BLEND].tolist(), strict=False)},
        judged.rule.measure.label,
        float(scores[BLEND]),
        float(scores[FOLD_LEADER]),
        float(scores[MEAN]),
        beats_best,
        periods,
        f"{judged.rule.measure.best}er",
    )


def _least_squares(errors: Floats) -> Floats:
    """Return the weights, none negative and summing to one, that give the runs' errors the least sum of squares."""
    if not errors.any():
        return np.full(len(errors), 1 / len(errors))
    factor = triangular(errors).T
    factor /= np.linalg.norm(factor[:, 0]) or 1
    # The sum of squares scales with the weights, so asking only loosely for a sum of one changes no ratio of them.
    from scipy.optimize import nnls

    weights = nnls(np.vstack([factor, np.ones(len(errors))]), np.r_[np.zeros(len(factor)), 1], maxiter=10_000)[0]
    return weights / weights.sum()


@np.errstate(all="ignore")
def _scored(
    overall: Overall, names: list[str], weights: Floats, folds: Sequence[Ints] | None, read_runs: ReadRuns
) -> Combination:
    """Score weighted sums of runs, whose `weights` are `[fold, series, run]`. Runs are read one at a time."""
    rankings, place = overall.rankings, {name: at for at, name in enumerate(names)}
    series = [np.zeros((4, each.observations.values.size)) for each in rankings]
    found = np.zeros((len(rankings), len(names)), bool)
    for target in dict.fromkeys(each.target for each in rankings):
        for name, field, run in read_runs(target, names):
            for number, ranking in enumerate(rankings):
                if (ranking.target, ranking.group.field) != (target, field):
                    continue
                if isinstance(cut := run.at(ranking.group, ranking.analysis.min_coverage), Run):
                    fold = folds[number][ranking.observations.blocks.labels] if folds else [0]
                    shares = weights[:, :, place[name]].T[:, fold]
                    series[number] += np.where(shares > 0, shares * ranking.scorer.values_of(cut).values, 0)
                    found[number, place[name]] = True
    groups = []
    for ranking, values, was_found in zip(rankings, series, found, strict=True):
        method, has_members = ranking.method, bool(ranking.members)
        measure = ranking.measures[method.rank_by.name]
        if measure.needs or has_members:  # a blend is one series, and stands beside the means of the members
            measure = ranking.measures["rmse"]
        is_whole = np.isfinite(values).all(axis=1) & ~weights[:, :, ~was_found].any(axis=(0, 2))
        values[~is_whole] = ranking.observations.values
        pair, transformed = Pair.of_points(ranking.observations, values, method.variance), method.score_is_transformed
        score, influences = score_by(pair, measure, rank_transformed=transformed)
        score.value[~is_whole] = np.nan
        groups.append(Evidence(ranking, measure, transformed, score, np.full(4, values.shape[1]), influences))
    return Rule.of(overall.combine, groups, alone=not overall.is_combined).over(groups, np.arange(4))


def _finite(value: float) -> float | None:
    return float(f"{value:.12g}") if np.isfinite(value) else None
