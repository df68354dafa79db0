"""Compiled sums over the members at each point, among them their fair CRPS.

Two members share the lesser of their absolute errors if they err on the same side, and otherwise nothing. The fair CRPS
is the mean of that over all pairs. In this form nothing cancels, so a member that blew up leaves no rounding error.
"""

from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints, StoredRows
from simverdict.data.compiled import compiled
from simverdict.data.lanes import (
    LANES,
    Lanes,
    add_product,
    everywhere,
    lane,
    load,
    load_up_to,
    room_for,
    store,
    store_up_to,
    total,
    with_bits,
)

MOST_PAIRED = 150  # members, beyond which sorting them is quicker than going through their pairs
# What the room holds of each member at four points. `UNDER` is what a rank shares of the errors below zero.
ERROR, SHARED, UNDER, RANKED, SHARED_SUM, MEMBER = range(0, 6 * LANES, LANES)
Four = tuple[Lanes, Lanes, Lanes, Lanes]  # of so many members


class Points(NamedTuple):
    """Consecutive points of a record, cut where one of its parts ends."""

    first: int  # among all the record's points
    ends: Ints  # of each stretch, counted from `first`
    parts: Ints  # of each stretch
    weights: Floats


class ForecastSums(NamedTuple):
    """What is kept of forecasts' members."""

    by_point: Floats  # what `describe` finds, and one draw from each forecast, `[5, run, point]`
    losses: Floats  # the sums of the shared, absolute and squared errors, `[3, run, member, part]`
    moments: Floats  # the sums of e, xy, x and x², for errors e and deviations x and y, `[4, run, member]`
    origins: Floats  # of those deviations: each member's first value, `[run, member]`


def scratch(members: int) -> Floats:
    """Return room for so many members. Those that fill up the last four have no error, and so share none."""
    return room_for((members + 3) * MEMBER)


@compiled
def _four(room: Floats, at: int) -> Four:
    return load(room, at), load(room, at + MEMBER), load(room, at + 2 * MEMBER), load(room, at + 3 * MEMBER)


@compiled
def _common(one: Lanes, other: Lanes) -> Lanes:
    """Return the error that two members share, with its sign."""
    return min(max(other, min(one, everywhere(0.0))), max(one, everywhere(0.0)))


@compiled
def _share_by_pairs(room: Floats, count: int) -> None:
    """Sum what each member shares with the others, four members at a time."""
    # Some processors add and compare in one unit, and multiply in another. The compiler cannot tell that this is 1.
    one = everywhere(count / count)
    for first in range(0, count * MEMBER, 4 * MEMBER):
        a, b, c, d = _four(room, first + ERROR)
        ab, ac, ad = _common(a, b), _common(a, c), _common(a, d)
        bc, bd, cd = _common(b, c), _common(b, d), _common(c, d)
        sums = ab + ac + ad, ab + bc + bd, ac + bc + cd, ad + bd + cd
        for earlier in range(0, first, MEMBER):
            other = load(room, earlier + ERROR)
            w, x, y, z = _common(other, a), _common(other, b), _common(other, c), _common(other, d)
            shared = add_product(load(room, earlier + SHARED), add_product(w, x, one), one)
            store(room, earlier + SHARED, add_product(shared, add_product(y, z, one), one))
            sums = (
                add_product(sums[0], w, one),
                add_product(sums[1], x, one),
                add_product(sums[2], y, one),
                add_product(sums[3], z, one),
            )
        for at in range(4):
            store(room, first + at * MEMBER + SHARED, sums[at])


@compiled
def _sort(room: Floats, count: int, power: int) -> None:
    """Sort the errors by Batcher's merge exchange, whose comparisons do not depend on the values."""
    step = power // 2
    while step:
        span, side, distance = power // 2, 0, step
        while distance:
            row = side
            while row < count - distance:
                low, high = row * MEMBER + RANKED, (row + distance) * MEMBER + RANKED
                a, b = load(room, low), load(room, high)
                store(room, low, min(a, b))
                store(room, high, max(b, a))
                row = ((row | step) + 1) & ~step | side
            span, side, distance = span // 2, step, span - step
        step //= 2


@compiled
def _share_by_rank(room: Floats, count: int) -> None:
    """Sum what each member shares with the others: all the error of those nearer to zero, and its own with the rest."""
    power = 1
    while power < count:
        power *= 2
    for member in range(count):  # each error carries its member's number in its last bits
        store(room, member * MEMBER + RANKED, with_bits(load(room, member * MEMBER + ERROR), power - 1, member))
    _sort(room, count, power)
    below = above = zero = everywhere(0.0)
    for rank in range(count - 1, -1, -1):
        error = min(with_bits(load(room, rank * MEMBER + RANKED), power - 1, 0), zero)
        store(room, rank * MEMBER + UNDER, add_product(below, error, everywhere(rank)))
        below = below + error
    for rank in range(count):
        own = load(room, rank * MEMBER + RANKED)
        error = max(with_bits(own, power - 1, 0), zero)
        shared = add_product(above, error, everywhere(count - 1 - rank)) - load(room, rank * MEMBER + UNDER)
        above = above + error
        for at in range(LANES):
            member = int(np.float64(lane(own, at)).view(np.int64)) & (power - 1)
            room[np.uint64(member * MEMBER + SHARED + at)] = lane(shared, at)


@compiled
def _describe_four(
    members: StoredRows, first: int, count: int, at: int, left: int, y: Lanes, weight: Lanes, room: Floats
) -> Four:
    """Return the mean, variance, mean |error| and CRPS of some members at four points.

    What each shares is left in the room, and added to its sum there with the points' `weight`.
    """
    values = sizes = distances = squares = paired = everywhere(0.0)
    origin, number = load_up_to(members.memory, members.starts[first] + at, left), everywhere(count)
    for member in range(count):
        x = load_up_to(members.memory, members.starts[np.uint64(first + member)] + at, left)
        store(room, member * MEMBER + ERROR, x - y)
        values, sizes = values + x, sizes + abs(x - y)
        # Distances from one of the members lose no digits, and are zero where they agree.
        distances, squares = distances + (x - origin), add_product(squares, x - origin, x - origin)
    if count <= MOST_PAIRED:
        _share_by_pairs(room, count)
    else:
        _share_by_rank(room, count)
    for member in range(0, count, 4):
        a, b, c, d = _four(room, member * MEMBER + SHARED)
        paired = paired + ((abs(a) + abs(b)) + (abs(c) + abs(d)))
        for place, own in enumerate((a, b, c, d)):
            to = (member + place) * MEMBER + SHARED_SUM
            store(room, to, add_product(load(room, to), abs(own), weight))
    offset, error = distances / number, sizes / number
    crps = paired / everywhere(max(count * (count - 1), 1)) + everywhere(count == 1) * error  # which passes NaN on
    return values / number, squares / number - offset * offset, error, crps


@compiled
def describe(members: StoredRows, observed: Floats, room: Floats, found: Floats, shared: Floats) -> None:
    """Fill `found[:, run, point]` with the members' mean, their variance, their mean |error| and their fair CRPS.

    `members` has the rows of one run after another's. `shared[run, member, point]` becomes the error that each shares.
    """
    runs, count, size = shared.shape
    for run in range(runs):
        ys = observed[run if len(observed) > 1 else 0]
        for at in range(0, size, LANES):
            left, y = size - at, load_up_to(ys, at, size - at)
            four = _describe_four(members, run * count, count, at, left, y, everywhere(0.0), room)
            for which in range(4):
                store_up_to(found[which, run], at, left, four[which])
            for member in range(count):
                store_up_to(shared[run, member], at, left, abs(load(room, member * MEMBER + SHARED)))


@compiled
def _member_sums(xs: Floats, ys: Floats, weights: Floats, origins: tuple[float, float]) -> tuple[float, ...]:
    """Return one member's sums of |e| and e², and then its moments."""
    size = e2 = e1 = xy = x1 = x2 = everywhere(0.0)
    for at in range(0, ys.size, LANES):
        left = ys.size - at
        x, y, weight = load_up_to(xs, at, left), load_up_to(ys, at, left), load_up_to(weights, at, left)
        e, x, y = x - y, x - everywhere(origins[0]), y - everywhere(origins[1])
        of_e, of_x = weight * e, weight * x
        size, e2, e1 = size + abs(of_e), add_product(e2, of_e, e), e1 + of_e
        xy, x1, x2 = add_product(xy, of_x, y), x1 + of_x, add_product(x2, of_x, x)
    return total(size), total(e2), total(e1), total(xy), total(x1), total(x2)


@compiled
def add_forecasts(
    members: StoredRows,
    observed: Floats,
    means: Floats,
    points: Points,
    runs: tuple[int, int],
    room: Floats,
    sums: ForecastSums,
) -> None:
    """Add some points of some `runs` to the sums. The observations and their `means` are those of all the runs."""
    count = sums.origins.shape[1]
    for run in range(runs[0], runs[1]):
        own, first, start = run if len(observed) > 1 else 0, (run - runs[0]) * count, 0
        ys = observed[own, points.first :]
        for stretch in range(points.ends.size):
            stop, part = points.ends[stretch], points.parts[stretch]
            for member in range(count):
                xs, origin = members.memory[members.starts[first + member] + start :], sums.origins[run, member]
                found = _member_sums(xs, ys[start:stop], points.weights[start:stop], (origin, means[own]))
                for which in range(2):
                    sums.losses[1 + which, run, member, part] += found[which]
                for which in range(4):
                    sums.moments[which, run, member] += found[2 + which]
            for at in range(start, stop, LANES):
                left = stop - at
                y, weight = load_up_to(ys, at, left), load_up_to(points.weights, at, left)
                four = _describe_four(members, first, count, at, left, y, weight, room)
                for which in range(4):
                    store_up_to(sums.by_point[which, run], points.first + at, left, four[which])
            for member in range(count):
                sums.losses[0, run, member, part] += total(load(room, member * MEMBER + SHARED_SUM))
                store(room, member * MEMBER + SHARED_SUM, everywhere(0.0))
            start = stop
        draws, member = sums.by_point[4, run, points.first :], points.first % count
        for at in range(start):
            draws[at] = members.memory[np.uint64(members.starts[np.uint64(first + member)] + at)]
            member = member + 1 if member + 1 < count else 0


@compiled
def lasting_variances(losses: Floats, slopes: Floats, share: Floats, means: Floats, found: Floats) -> None:
    """Fill `found[run]` with the variance of the members' totals, less what chance in the parts would give it.

    A member's sum in a part is `losses[run, member, part]` × `slopes[run]`. `means` is room for one member's.
    """
    runs, count, parts = losses.shape
    for run in range(runs):
        between, within = 0.0, 0.0
        for part in range(parts):
            means[part] = 0.0
        for member in range(count):
            for part in range(parts):
                means[part] += losses[run, member, part]
        for part in range(parts):
            means[part] /= count
        for member in range(count):
            own = 0.0
            for part in range(parts):
                own += losses[run, member, part] - means[part]
            for part in range(parts):
                within += ((losses[run, member, part] - means[part] - own * share[part]) * slopes[run]) ** 2
            between += (own * slopes[run]) ** 2
        # Like the blocks', the parts' error is on the high side, by 1 / df of the variance. Else chance alone would
        # give half of all groups some error from seeds, and those errors add up over the groups.
        found[run] = (between - within * (parts / (parts - 1)) ** 2) / (count - 1)
