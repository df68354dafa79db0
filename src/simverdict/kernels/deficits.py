"""The loops over the simulated scores from which the ties' critical values come."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simverdict.data.arrays import Floats, Ints
from simverdict.data.compiled import compiled

Singles = NDArray[np.float32]


@compiled
def trail_leaders(scores: Singles, probes: Ints, leaders: Ints, gaps: Singles) -> None:
    """Find the least score of each draw, `[draw, run]`, and how far each of the `probes` is behind it."""
    for draw in range(scores.shape[0]):
        best, least = 0, scores[draw, 0]
        for run in range(1, scores.shape[1]):
            best = run if scores[draw, run] < least else best
            least = min(least, scores[draw, run])
        leaders[draw] = best
        for at in range(probes.size):
            gaps[draw, at] = scores[draw, np.uint64(probes[at])] - least


@compiled
def count_deficits(gaps: Singles, leaders: Ints, scales: Singles, step: Any, counts: Ints, squares: Floats) -> None:
    """Scale the gaps, `[draw, probe]`, by their leader's row, and add them to each probe's histogram and squares.

    The gaps are overwritten.
    """
    last = np.float32(counts.shape[1] - 1)
    for draw in range(gaps.shape[0]):
        own, scale = gaps[draw], scales[np.uint64(leaders[draw])]
        for at in range(own.size):  # many at a time, unlike the counting
            deficit = own[at] * scale[at]
            squares[at] += deficit * deficit
            place = deficit / step
            own[at] = place if place < last else last
    for draw in range(gaps.shape[0]):
        for at in range(gaps.shape[1]):
            counts[at, np.uint64(np.int32(gaps[draw, at]))] += 1
