"""The leading runs' own scores at every site, target and period."""

import math
from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.registry import MeasureFacts
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.scoring.method import SCALE_NAMES
from simverdict.report.plot_data.site import Rows

MEASURES = ("bias", "nse", "kge", "coverage", "csi", "pod", "far", "accuracy", "kappa")
FEW_GROUPS, MOST_GROUPS = 40, 3000
LEADING, LEADING_OF_MANY = 20, 5  # runs


@dataclass(frozen=True)
class GroupScores:
    """Scores in groups, of which each is a target at a site in a period. Arrays are `[run, group]`."""

    rows: list[int]  # of the runs
    labels: list[str]
    periods: list[str]
    ranked_by: list[str]  # each group's measure, with any scale or units
    units: list[str]  # of its values
    ranked: list[int]  # how many runs each ranks
    ranks: Floats
    scores: Floats
    measures: list[tuple[MeasureFacts, Floats]]
    baseline: list[list[str]]  # how each run stands against it; empty where there is none
    worst_first: bool
    left_out: int  # for want of room


def group_scores(scorecard: Scorecard, rows: Rows) -> GroupScores | None:
    """Return the scores of the first runs, each period's leader and the references, if there are several groups."""
    if len(scorecard.rankings) == 1:
        return None
    many = len(scorecard.rankings) > FEW_GROUPS
    rankings = (_worst_first(scorecard.rankings, rows.runs[0]) if many else scorecard.rankings)[:MOST_GROUPS]
    leading = range(min(rows.ranked, LEADING_OF_MANY if many else LEADING))
    shown = sorted({*leading, *rows.period_leaders, *rows.drawn[rows.drawn >= rows.ranked].tolist()})
    runs, blank = rows.runs[shown], np.full(len(scorecard.overall.run_names), np.nan)

    def column(name: str) -> Floats:
        return np.array([each.columns.get(name, blank)[runs] for each in rankings]).T

    facts = {name: each.measures[name] for each in rankings for name in MEASURES if name in each.measures}
    repeated = [name for name in facts if all(each.method.rank_by.name == name for each in rankings)]
    measures = [(facts[name].facts(), column(name)) for name in MEASURES if name in facts and name not in repeated]
    return GroupScores(
        rows=shown,
        labels=[each.label for each in rankings],
        periods=[each.group.period for each in rankings],
        ranked_by=[_ranked_by(each) for each in rankings],
        units=[_units(each) for each in rankings],
        ranked=[each.ranked.size for each in rankings],
        ranks=column("rank"),
        scores=column("score"),
        measures=[(each, values) for each, values in measures if not np.isnan(values).all()],
        baseline=[
            ["" if math.isnan(at.skill[run]) else at.baseline_outcome(run) for at in rankings] for run in runs.tolist()
        ],
        worst_first=many,
        left_out=len(scorecard.rankings) - len(rankings),
    )


def _worst_first(rankings: list[Ranking], run: int) -> list[Ranking]:
    """Order the sites by a run's least skill in any period, and keep each site's periods together."""
    least: dict[str, float] = {}
    for each in rankings:
        least[each.label] = float(np.fmin(least.get(each.label, np.inf), each.skill[run]))
    places = {label: at for at, label in enumerate(sorted(least, key=least.__getitem__))}
    return sorted(rankings, key=lambda each: places[each.label])


def _units(ranking: Ranking) -> str:
    return "" if ranking.observed.units == "1" else ranking.observed.units or ""


def _ranked_by(ranking: Ranking) -> str:
    method = ranking.method
    scale = f"{SCALE_NAMES[method.transform.name]} scale" if method.score_is_transformed else ""
    detail = _units(ranking) if method.score_has_units else scale
    return f"{method.rank_by.label} ({detail})" if detail else method.rank_by.label
