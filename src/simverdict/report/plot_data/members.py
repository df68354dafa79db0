"""What a run says of its own uncertainty: the scatter of its members, or its interval."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.numbers import percent
from simverdict.measures.members import rank_histogram
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scoring.run import Run


@dataclass(frozen=True)
class Band:
    """A lower and an upper value at each point, with words for what they span."""

    label: str
    lower: Floats
    upper: Floats


def band_of(ranking: Ranking, run: Run) -> Band | None:
    """Return a run's interval, or the range of its members, at the shared points."""
    first, *others = members = ranking.scorer.members_of(run)
    if not others:
        return first.bounds and Band(f"{percent(first.bounds.level)} interval", first.bounds.lower, first.bounds.upper)
    lower, upper = (reduce(end, (each.values for each in members)) for end in (np.minimum, np.maximum))
    return Band(f"Range of {len(members):,} members", lower, upper)


def ranks_among_members(ranking: Ranking, run: Run) -> Floats | None:
    """Return the rank histogram of the observations among a run's members, where there is one."""
    if len(run.members) < 2 or not ranking.method.is_pointwise:
        return None
    values = [each.values for each in ranking.scorer.members_of(run)]
    if (sds := ranking.observations.uncertainty) is not None:  # each member as the gauge would have measured it
        random = np.random.default_rng(0)
        values = [each + random.normal(0, sds) for each in values]
    return rank_histogram(ranking.observations.values, values, ranking.observations.weights)
