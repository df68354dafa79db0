"""Whether zero means none of a quantity. Only then do ratios to its mean, and its logarithm, mean anything."""

from collections.abc import Sequence

from simverdict.data import units
from simverdict.data.unit_text import parse
from simverdict.prepare.observed import PreparedObservations
from simverdict.study.analysis import Analysis


def has_true_zero(groups: Sequence[PreparedObservations], analysis: Analysis) -> bool:
    """Tell whether zero means none of a target's quantity. Most of its groups decide for all."""
    if analysis.true_zero != "auto":
        return analysis.true_zero
    return not analysis.anomaly and 2 * sum(map(_shows_true_zero, groups)) > len(groups)


def _shows_true_zero(observed: PreparedObservations) -> bool:
    least, stated = observed.values.min(), observed.units
    if least < 0 or observed.as_read.circular or (stated and units.convertible(stated, "K")):
        return False
    if stated and parse(stated) is not None and not units.convertible(stated, "m"):
        return True
    # A length may be an amount, such as snow, or a level above any datum.
    return bool(least < observed.values.std())
