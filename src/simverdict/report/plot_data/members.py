"""What a run says of its own uncertainty: the scatter of its members, or its interval."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.numbers import percent
from simverdict.measures.members import rank_histogram
from simverdict.prepare.runs import PreparedRun
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scoring.ensemble import RunWithInterval, members_of


@dataclass(frozen=True)
class Band:
    label: str
    lower: Floats
    upper: Floats


def band_of(ranking: Ranking, run: PreparedRun) -> Band | None:
    """At the shared points, of a run that is paired with them."""
    at_points = ranking.scorer.at_points
    if isinstance(run, RunWithInterval):
        return Band(f"{percent(run.level)} interval", at_points(run.lower), at_points(run.upper))
    if len(members := members_of(run)) < 2:
        return None
    lower, upper = (reduce(end, (at_points(each.values) for each in members)) for end in (np.minimum, np.maximum))
    return Band(f"Range of {len(members):,} members", lower, upper)


def ranks_among_members(ranking: Ranking, run: PreparedRun) -> Floats | None:
    members = members_of(run)
    if len(members) < 2 or ranking.method.compare != "paired":
        return None
    values = [ranking.scorer.at_points(each.values) for each in members]
    return rank_histogram(ranking.observations.values, values, ranking.observations.weights)
