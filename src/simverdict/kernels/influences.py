"""The loop from a site's block sums of loss to each block's influence on the logarithm of their mean."""

import math

from simverdict.data.arrays import Floats
from simverdict.data.compiled import compiled, compiled_in_any_order

LEAST_LEFT = 1e-4  # of the loss, without a block
NEAR = 0.1  # up to which the series of atanh is exact to the last digit


@compiled_in_any_order
def _total(values: Floats) -> float:
    total = 0.0
    for at in range(values.size):
        total += values[at]
    return total


@compiled
def jackknife_logs(losses: Floats, share: Floats, factors: Floats, room: Floats) -> None:
    """Replace losses, `[run, block]`, by `jackknifed` of the log of their mean, times each run's factor.

    What is undefined becomes 0. `room` is as long as a row.
    """
    for run in range(len(losses)):
        own, total, far = losses[run], _total(losses[run]), 0
        for at in range(own.size):  # many at a time, unlike `math.log`
            left, rest = 1 - own[at] / total, 1 - share[at]
            left = LEAST_LEFT if left < LEAST_LEFT else left
            ratio, series = (left - rest) / (left + rest), 2 / 15
            for odd in (13, 11, 9, 7, 5, 3, 1):
                series = series * (ratio * ratio) + 2 / odd
            own[at], room[at] = left, -rest * ratio * series
            far += abs(ratio) > NEAR
        for at in range(own.size if far else 0):
            room[at] = (share[at] - 1) * math.log(own[at] / (1 - share[at]))
        total = _total(room)
        for at in range(own.size):
            found = (room[at] - total * share[at]) * factors[run]
            own[at] = found if abs(found) < math.inf else 0.0
