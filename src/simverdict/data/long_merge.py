"""The distances between two long, equally weighted samples, in one compiled pass."""

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.compiled import compiled

Place = tuple[int, int, float]  # how many of each sample are taken, and the last value taken
Sums = tuple[float, float, float]


def merge_distances(y: Floats, x: Floats) -> Sums:
    """Return ∫|G−F|, max |G−F| and ∫(G−F)² for the distribution functions of two samples in rising order."""
    middle = y.size // 2
    area, peak, square = _in_halves(y, x, (middle, int(np.searchsorted(x, y[middle])), y[middle]))
    scale = 1 / (y.size * x.size)
    return area * scale, peak * scale, square * scale**2


@compiled
def _step(y: Floats, x: Floats, place: Place, sums: Sums) -> tuple[Place, Sums]:
    (i, j, last), (area, peak, square) = place, sums
    of_y = y[np.uint64(i)] if i < y.size else np.inf
    of_x = x[np.uint64(j)] if j < x.size else np.inf
    takes_y, value = int(of_y <= of_x), min(of_y, of_x)  # no branch, as the processor could not foresee it
    height, width = abs(float(j * y.size - i * x.size)), value - last
    sums = area + width * height, max(peak, height * (width > 0)), square + width * height * height
    return (i + takes_y, j + 1 - takes_y, value), sums


@compiled
def _in_halves(y: Floats, x: Floats, high: Place) -> Sums:
    """Merge the samples below and above the place `high` side by side, and return the three unscaled sums.

    Each step waits for the one before, so two merges take no longer than one.
    """
    low, sums = (0, 0, min(y[0], x[0])), (0.0, 0.0, 0.0)
    below, above = high[0] + high[1] + 1, y.size + x.size - high[0] - high[1]
    for taken in range(max(below, above)):
        if taken < below:
            low, sums = _step(y, x, low, sums)
        if taken < above:
            high, sums = _step(y, x, high, sums)
    return sums


merge_distances(np.zeros(1), np.zeros(1))  # starts numba at import, once for all the forks of a job server
