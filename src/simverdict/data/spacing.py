"""The steps between rising times or positions, and which of them are gaps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from simverdict.data.arrays import Bools, Floats, Ints

_NEIGHBOURS = 5


def usual_steps(steps: Floats) -> Floats:
    """For each step, the median of the five before it or of the five after it, whichever is longer.

    Where most steps of a record are equal, only more than five others in a row can make it longer than that.
    """
    if steps.size <= _NEIGHBOURS or steps.min() == steps.max():
        return np.full(steps.size, np.quantile(steps, 0.5, method="lower") if steps.size else 0)
    medians = np.sort(sliding_window_view(np.pad(steps, _NEIGHBOURS, "reflect"), _NEIGHBOURS))[:, _NEIGHBOURS // 2]
    usual = np.maximum(medians[: steps.size], medians[_NEIGHBOURS + 1 :])
    commonest = np.quantile(steps, 0.5, method="lower")
    if 2 * np.count_nonzero(is_common := steps == commonest) <= steps.size:
        return usual
    # A few absent days that fall close together are no change of step.
    stretch = np.cumsum(is_common)
    is_brief = np.bincount(stretch, ~is_common)[stretch] <= _NEIGHBOURS
    return np.where(is_brief, np.minimum(usual, commonest), usual)


def longest_steps(steps: Floats, harmless: float) -> Floats:
    """How long each step could be without being a gap.

    An even record has slots, and one empty slot is a gap. Adaptive steps and samples taken by hand have none, so
    there a gap must stand out from its neighbours, and be longer than `harmless`.
    """
    usual = usual_steps(steps)
    if not steps.size:
        return usual
    slots = steps / usual
    if np.mean((np.abs(slots - np.round(slots)) < 0.05) & (slots > 0.5)) >= 0.9:
        return 1.5 * usual
    return np.maximum(3 * usual, harmless)


def gaps(points: Floats | Ints) -> Bools:
    """Return whether the step from each of these rising times or positions to the next is a gap."""
    steps = np.diff(points).astype(np.float64)
    return steps > longest_steps(steps, 10 * steps.sum() / max(steps.size, 1))
