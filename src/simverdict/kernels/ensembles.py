"""A compiled sort of the members at each point, which gives their fair CRPS in O(m log² m).

Two members share the lesser of their absolute errors if they err on the same side, and otherwise nothing. The fair CRPS
is the mean of that over all pairs. In this form nothing cancels, so a member that blew up leaves no rounding error.
"""

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.compiled import compiled, compiled_in_any_order
from simverdict.data.stretches import Labels

WIDTH = 64  # points that are sorted side by side
# The rows of the room that come before those of the members' errors.
MEAN, ERROR, TOTAL, SQUARES, PAIRED, MIDDLE, BELOW, SHARED, FIRST = range(0, 9 * WIDTH, WIDTH)


def scratch(members: int) -> Floats:
    """Return room for running sums at some points, and for the errors and shared errors of so many members."""
    return np.zeros(FIRST + 3 * members * WIDTH)


@compiled
def _bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@compiled
def _with_last_bits(value: float, mask: int, bits: int) -> float:
    return np.int64(_bits(value) & ~mask | bits).view(np.float64)


@compiled
def _sort(errors: Floats, count: int, power: int) -> None:
    """Sort the rows at every point by Batcher's merge exchange, whose comparisons do not depend on the values."""
    step = power // 2
    while step:
        span, side, distance = power // 2, 0, step
        while distance:
            for row in range(count - distance):
                if row & step == side:
                    low, high = errors[row * WIDTH :], errors[(row + distance) * WIDTH :]
                    for at in range(WIDTH):
                        low[at], high[at] = min(low[at], high[at]), max(low[at], high[at])
            span, side, distance = span // 2, step, span - step
        step //= 2


@compiled
def _sum_sorted(room: Floats, count: int, mask: int) -> None:
    """Sum the sorted errors. Distances from the middle one lose no digits, and are zero where members agree."""
    middle = room[FIRST + count // 2 * WIDTH :]
    for at in range(WIDTH):
        room[MIDDLE + at] = _with_last_bits(middle[at], mask, 0)
    for rank in range(count):
        own = room[FIRST + rank * WIDTH :]
        for at in range(WIDTH):
            error = _with_last_bits(own[at], mask, 0)
            distance = error - room[MIDDLE + at]
            room[TOTAL + at] += distance
            room[SQUARES + at] += distance * distance
            room[PAIRED + at] += max(error, 0.0) * (count - 1 - rank) - min(error, 0.0) * rank


@compiled
def _unsort_shared(room: Floats, count: int, mask: int) -> None:
    """Work out how much more each member shares than the lowest does, and put that in its own row, after the errors."""
    by_member = room[FIRST + count * WIDTH :]
    for at in range(WIDTH):
        room[BELOW + at] = _with_last_bits(room[FIRST + at], mask, 0)
    for rank in range(count):
        own = room[FIRST + rank * WIDTH :]
        for at in range(WIDTH):
            error, below = _with_last_bits(own[at], mask, 0), room[BELOW + at]
            gained, lost = max(error, 0.0) - max(below, 0.0), min(error, 0.0) - min(below, 0.0)
            room[SHARED + at] += gained * (count - 1 - rank) - lost * (rank - 1)
            room[BELOW + at] = error
        for at in range(WIDTH):
            by_member[np.uint64((_bits(own[at]) & mask) * WIDTH + at)] = room[SHARED + at]


@compiled_in_any_order
def _add_by_place(by_member: Floats, places: Labels, weights: Floats, sums: Floats) -> None:
    first = 0
    for last in range(places.size):
        if last + 1 == places.size or places[last + 1] != places[last]:
            for member in range(len(sums)):
                own, total = by_member[member * WIDTH :], 0.0
                for at in range(np.uint64(first), np.uint64(last + 1)):
                    total += own[at] * (weights[at] if weights.size else 1.0)
                sums[member, places[last]] += total
            first = last + 1


@compiled
def describe(
    members: Floats, observed: Floats, places: Labels, weights: Floats, room: Floats, found: Floats, shared: Floats
) -> None:
    """Fill `found[:, run, point]` with the members' mean, their variance, their mean |error| and their fair CRPS.

    `members` has the rows of one run after another's. `shared[run, member, place]` gains `Ensemble.shared`,
    times the `weights`. Without `places`, each point is a place of its own.
    """
    runs, power = len(shared), 1
    count = len(members) // runs
    while power < count:
        power *= 2
    mask, pairs = power - 1, max(count * (count - 1), 1)  # each error carries its member's number in its last bits
    for run in range(runs):
        for start in range(0, members.shape[1], WIDTH):
            y = observed[run if len(observed) > 1 else 0, start : start + WIDTH]
            for at in range(FIRST):
                room[at] = 0.0
            for member in range(count):
                x, own = members[run * count + member, start : start + WIDTH], room[FIRST + member * WIDTH :]
                for at in range(y.size):
                    room[MEAN + at] += x[at]
                    room[ERROR + at] += abs(x[at] - y[at])
                    own[at] = _with_last_bits(x[at] - y[at], mask, member)
            _sort(room[FIRST:], count, power)
            _sum_sorted(room, count, mask)
            mean, variance = found[0, run, start:], found[1, run, start:]
            error, crps = found[2, run, start:], found[3, run, start:]
            for at in range(y.size):
                mean[at], error[at] = room[MEAN + at] / count, room[ERROR + at] / count
                variance[at] = room[SQUARES + at] / count - (room[TOTAL + at] / count) ** 2
                crps[at] = 2 * room[PAIRED + at] / pairs + (count == 1) * error[at]  # which also passes NaN on
            _unsort_shared(room, count, mask)
            by_member = room[FIRST + count * WIDTH :]
            _add_by_place(by_member, places[start : start + WIDTH], weights[start:], shared[run])
            for member in range(0 if places.size else count):
                own, sums = by_member[member * WIDTH :], shared[run, member, start:]
                for at in range(y.size):
                    sums[at] += own[at]
