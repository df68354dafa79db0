"""How close one run is to the observations."""

from simverdict.stats.arrays import Floats
from simverdict.stats.distances import QUANTILE_LEVELS, Ordered
from simverdict.stats.paired import score_paired
from simverdict.stats.summary import Score
from simverdict.stats.unpaired import score_distribution

__all__ = ["HIGHER_IS_BETTER", "QUANTILE_LEVELS", "Score", "quantiles_of", "score_distribution", "score_paired"]

HIGHER_IS_BETTER = {"kge"}


def quantiles_of(values: Floats, weights: Floats | None) -> Floats:
    """The quantiles at `QUANTILE_LEVELS`; under equal weights, those of R and numpy."""
    return Ordered.of(values, weights).quantiles()
