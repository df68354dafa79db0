"""Forecasts of events or classes against persistence, under the measure that ranks them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.comparisons import Member
from simverdict.measures.score import Scores
from simverdict.ranking.scoring.scorer import Scorer


class Beyond(NamedTuple):
    """How far each run is ahead of persistence."""

    skill: Floats  # the share of the way from its score to a perfect one
    error: Floats
    df: Floats


@np.errstate(all="ignore")
def beyond_persistence(scorer: Scorer, scores: Scores) -> Beyond | None:
    """Compare the runs with persistence; None where that is no better than chance, or has no score.

    Where a point has no earlier observation, persistence is taken to be right.
    """
    measure, blocks = scorer.group.method.rank_by, scorer.observations.blocks
    if (last := scorer.persistence) is None or measure.own or measure.best != "high":  # built in, 1 is perfect
        return None
    comparison = replace(scorer.comparison, rank_by=scorer.measures[measure.name])
    own = comparison.of_stack([Member(np.where(np.isnan(last), scorer.observations.values, last))])
    if not (own.summary.kappa[0] > 0 and abs(room := 1 - own.score.value[0]) > 0):
        return None
    skill = (scores.score.value - own.score.value) / room
    gaps = np.nan_to_num(scores.influences - own.influences) / room
    return Beyond(skill, *blocks.standard_errors(gaps))
