"""A run is ranked only on the points and sites that all share, but it must not win if it goes wrong at the others."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from simverdict.data.arrays import Bools, Floats
from simverdict.data.numbers import number
from simverdict.measures.comparisons import COMPARISONS
from simverdict.measures.score import Scores
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.score_table import Roster

# Points that most runs lack may simply be hard, and a run must not lose by attempting them.
WORSE_THAN_THE_MEAN = 2
WORSE_THAN_ELSEWHERE = 2
Table = TypeVar("Table", Overall, Roster)


def without_leaders_gone_wrong(overall: Overall, rankings: list[Ranking]) -> tuple[Overall, list[Ranking]]:
    """Set aside runs from the top down until one is sound. Only these are read again."""
    reasons = {}
    for row in overall.ranked[:-1].tolist():
        if not (reason := next(_at_lacked_sites(overall, row), None) or next(_at_lacked_points(overall, row), None)):
            break
        reasons[row] = reason
    if not reasons:
        return overall, rankings
    overall = _failing(overall, reasons)
    if overall.is_combined:
        return overall, rankings
    (old,) = overall.rankings
    matrix = old.runs.scores.matrix.copy()
    matrix[list(reasons)] = np.nan
    roster = _failing(old.runs.roster, reasons)
    vars(roster)["first_members"] = old.runs.roster.first_members
    new = replace(old, runs=replace(old.runs, roster=roster, scores=Scores(matrix, old.runs.scores.names)))
    return replace(overall, rankings=[new]), [new if each is old else each for each in rankings]


def _failing(table: Table, reasons: dict[int, str]) -> Table:
    status = np.where(np.isin(np.arange(table.status.size), list(reasons)), "failed", table.status)
    return replace(table, status=status, reasons=[reasons.get(row, old) for row, old in enumerate(table.reasons)])


def _at_lacked_points(overall: Overall, row: int) -> Iterator[str]:
    for ranking in (each for each in overall.rankings if each.method.is_numeric):
        if ranking.keep is None or not (ranking.shared.costs or any(ranking.shared.fullest.values())):
            continue
        run = ranking.run(overall.run_names[row])
        if run is None or not run.facts.aligned:
            continue
        observed, (mean, sd) = ranking.observed, ranking.mean_and_sd
        errors = run.values - observed.values
        held = ~np.isnan(errors)
        if not (beyond := held & ~ranking.keep).any():
            continue
        there, shared, whole = (_rms(errors, observed.weights, at) for at in (beyond, ranking.keep, held))
        of_mean = max(_rms(observed.values - mean, observed.weights, beyond), sd)
        if there > WORSE_THAN_THE_MEAN * of_mean and whole > WORSE_THAN_ELSEWHERE * shared:
            yield (
                f"It goes wrong at {observed.describe_gap(beyond)}{ranking.label and f' of {ranking.label}'} that "
                f"other runs lack: its RMSE is {number(there)} there, and {number(shared)} on the shared points. "
                f"A `{'period' if 'time' in observed.layout.axes else 'mask'}` that leaves them out would include it."
            )


def _rms(errors: Floats, weights: Floats | None, where: Bools) -> float:
    return float(np.sqrt(np.average(np.square(errors[where]), weights=None if weights is None else weights[where])))


def _at_lacked_sites(overall: Overall, row: int) -> Iterator[str]:
    worst = max(_error_in_sds(each, row) for each in overall.rankings) if overall.lacked else np.nan
    for ranking in overall.lacked:
        if (there := _error_in_sds(ranking, row)) > max(WORSE_THAN_THE_MEAN, WORSE_THAN_ELSEWHERE * worst):
            yield (
                f"It goes wrong at {ranking.label}, which other runs lack: its error is {number(there)} observed SDs "
                f"there, and at most {number(worst)} at the sites that count."
            )


def _error_in_sds(ranking: Ranking, row: int) -> float:
    """Return a run's error over the observed SD, or NaN where it has no score."""
    name = COMPARISONS[ranking.method.compare].error_measure
    return float(ranking.runs.scores.measures[name][row]) / ranking.mean_and_sd[1]
