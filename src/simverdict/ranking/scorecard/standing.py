"""Runs' places and gaps, from their scores. Runs lie along the last axis, of one group or of a stack of them."""

import numpy as np

from simverdict.data.arrays import Floats, Ints, count_below
from simverdict.measures.registry import MeasureFacts
from simverdict.ranking.scorecard.score_table import STATUSES
from simverdict.uncertainty.ties import Ties, UntiedBy

DIGITS = 12


@np.errstate(all="ignore")
def as_losses(scores: Floats, measure: MeasureFacts | int) -> Floats:
    """Turn scores so that less is better and undefined is worst, to the 12 digits that the tables show."""
    places = DIGITS - 1 - np.floor(np.log10(np.abs(scores)))
    factor = 10 ** np.abs(places)  # which is exact for all usual sizes
    rounded = np.where(places > 0, np.rint(scores * factor) / factor, np.rint(scores / factor) * factor)
    for at in np.flatnonzero((factor > 1e22) & np.isfinite(places)).tolist():
        rounded.flat[at] = float(f"{scores.flat[at]:.{DIGITS}g}")
    losses = np.where(np.isfinite(places), rounded, scores)
    return np.where(np.isnan(losses), np.inf, losses * (measure if isinstance(measure, int) else measure.sign))


def best_first(losses: Floats, status: np.ndarray) -> Ints:
    """Return the rows in order of status, and then of loss."""
    kinds = sum(number * (status == name) for number, name in enumerate(STATUSES))
    return np.lexsort((losses, np.broadcast_to(kinds, losses.shape)))


def standing(scores: Floats, sign: int, status: np.ndarray, ties: Ties) -> dict[str, Floats]:
    """Return the columns from `rank` to `tied`, the gaps' intervals, and `untied_by` as the numbers of `UntiedBy`."""
    ranked = (..., status == "ranked")
    losses = as_losses(scores[ranked], sign)
    rank, gap_se, tied = np.full((3, *scores.shape), np.nan)
    rank[ranked] = count_below(losses) + 1
    gap = excess(scores, np.take_along_axis(scores[ranked], losses.argmin(axis=-1, keepdims=True), -1)) * sign + 0.0
    gap[ranked], gap_se[ranked], tied[ranked] = ties.gap, ties.gap_se, ties.tied | (rank[ranked] == 1)
    untied_by = np.zeros(scores.shape)
    untied_by[ranked] = np.where(tied[ranked], UntiedBy.NONE, ties.untied_by)
    with np.errstate(invalid="ignore"):
        reach = np.asarray(ties.critical)[..., None] * gap_se
        interval = {"gap_lower": gap - reach, "gap_upper": gap + reach}
    return {
        "rank": rank,
        "score": scores,
        "gap": gap,
        "gap_se": gap_se,
        "tied": tied,
        "untied_by": untied_by,
        **interval,
    }


def excess(values: Floats, least: Floats) -> Floats:
    """Return how far each value is above `least`."""
    # A perfect run's AIC is minus infinity, and its distance from itself is still zero.
    return np.subtract(values, least, out=np.zeros(values.shape), where=values != least)
