"""Compiled sums over the members at each point, among them their fair CRPS.

Two members share the lesser of their absolute errors if they err on the same side, and otherwise nothing. The fair CRPS
is the mean of that over all pairs. In this form nothing cancels, so a member that blew up leaves no rounding error.
"""

import numpy as np

from simverdict.data.arrays import Floats, StoredRows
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
from simverdict.data.stretches import Labels

MOST_PAIRED = 150  # members, beyond which sorting them is quicker than going through their pairs
# What the room holds of each member at four points. `UNDER` is what a rank shares of the errors below zero.
ERROR, SHARED, UNDER, RANKED, SUMS = range(0, 5 * LANES, LANES)
MEMBER = SUMS + 3 * LANES
Four = tuple[Lanes, Lanes, Lanes, Lanes]  # of so many members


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
def _describe_four(members: StoredRows, first: int, count: int, at: int, left: int, y: Lanes, room: Floats) -> Four:
    """Return the mean, variance, mean |error| and CRPS of some members at four points, and leave what each shares."""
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
    offset, error = distances / number, sizes / number
    crps = paired / everywhere(max(count * (count - 1), 1)) + everywhere(count == 1) * error  # which passes NaN on
    return values / number, squares / number - offset * offset, error, crps


@compiled
def _add_losses(room: Floats, count: int, weight: Lanes) -> None:
    for own in range(0, count * MEMBER, MEMBER):
        error, shared, at = load(room, own + ERROR), load(room, own + SHARED), own + SUMS
        store(room, at, add_product(load(room, at), abs(shared), weight))
        store(room, at + LANES, add_product(load(room, at + LANES), abs(error), weight))
        store(room, at + 2 * LANES, add_product(load(room, at + 2 * LANES), error * error, weight))


@compiled
def describe(
    members: StoredRows, observed: Floats, places: Labels, weights: Floats, room: Floats, found: Floats, own: Floats
) -> None:
    """Fill `found[:, run, point]` with the members' mean, their variance, their mean |error| and their fair CRPS.

    `members` has the rows of one run after another's. `own[run, member, point]` becomes the error that each shares.
    Given the points' `places`, `own[run, member, (loss, place)]` gains that, |error| and error², times the `weights`.
    """
    runs, count, size = len(own), own.shape[1], found.shape[2]
    for run in range(runs):
        start, ys = 0, observed[run if len(observed) > 1 else 0]
        while start < size:
            stop = start + 1 if places.size else size
            while stop < size and places[stop] == places[start]:
                stop += 1
            for at in range(start, stop, LANES):
                left = stop - at
                four = _describe_four(members, run * count, count, at, left, load_up_to(ys, at, left), room)
                for which in range(4):
                    store_up_to(found[which, run], at, left, four[which])
                if places.size:
                    _add_losses(room, count, load_up_to(weights, at, left) if weights.size else everywhere(1.0))
                for member in range(0 if places.size else count):
                    store_up_to(own[run, member], at, left, abs(load(room, member * MEMBER + SHARED)))
            for member in range(count if places.size else 0):
                for which in range(3):
                    sums = member * MEMBER + SUMS + which * LANES
                    own[run, member, np.uint64(which * (own.shape[2] // 3) + places[start])] += total(load(room, sums))
                    store(room, sums, everywhere(0.0))
            start = stop
