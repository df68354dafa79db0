"""Compiled merges of sorted samples, which give the distances between their distribution functions, F and G."""

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.compiled import compiled, compiled_in_any_order
from simverdict.data.stretches import Labels

CHUNK = 128  # steps of each of the four merges that run side by side
ROOM = CHUNK + 8
BEYOND = np.iinfo(np.int64).max  # the key of no value, after all others
Side = tuple[Floats, Floats]  # values in rising order, and the share of the weight in the first 0, 1, ... n, or nothing


def scratch() -> Ints:
    """Return room for each merge's observations, run's values, pooled values, and counts of observations taken."""
    return np.empty(16 * ROOM, np.int64)


@compiled
def _in_order(bits: int) -> int:
    """Turn a float's bits into an integer key that sorts as it does, or back. Integers are compared much sooner."""
    return bits ^ ((bits >> 63) & BEYOND)


@compiled
def _value(key: int) -> float:
    return np.int64(_in_order(key)).view(np.float64)


@compiled
def _observed_among(y: Floats, x: Floats, count: int) -> int:
    """Return how many of the `count` least pooled values are observations, which go first among equals."""
    low, high = max(count - x.size, 0), min(count, y.size)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if y[middle] <= x[count - middle - 1] else (low, middle)
    return low


@compiled
def _height(observed: Side, run: Side, before: tuple[int, int], more: tuple[int, int]) -> float:
    """Return G − F after some observations and values of the run, and a few `more` of each."""
    (y, f), (x, g), i, j = observed, run, before[0] + more[0], before[1] + more[1]
    if not (f.size or g.size):  # most processors convert only 32-bit integers many at a time
        of_y, of_x = float(before[0]) + float(np.int32(more[0])), float(before[1]) + float(np.int32(more[1]))
        return (of_x * y.size - of_y * x.size) * (1 / (x.size * y.size))
    return (g[np.uint64(j)] if g.size else j * (1 / x.size)) - (f[np.uint64(i)] if f.size else i * (1 / y.size))


@compiled
def _width(value: float, following: float) -> float:
    return following - value


@compiled
def _load(values: Floats, size: int, keys: Ints) -> None:
    held = min(values.size, size)
    for at in range(held):
        keys[at] = _in_order(np.float64(values[at]).view(np.int64))
    keys[held] = BEYOND


@compiled
def _step(room: Ints, lane: int, at: int, i: int) -> int:
    """Take the lesser of the next two values, after `at` steps that took `i` observations; and return the new `i`."""
    first = 4 * ROOM * lane
    of_y, of_x = room[np.uint64(first + i)], room[np.uint64(first + ROOM + at - i)]
    i += of_y <= of_x  # no branch, as the processor could not foresee it
    room[np.uint64(first + 2 * ROOM + at)], room[np.uint64(first + 3 * ROOM + at)] = min(of_y, of_x), i
    return i


@compiled_in_any_order
def _sums(observed: Side, run: Side, keys: Ints, counts: Ints, i: int, j: int) -> tuple[float, float, float]:
    """Return the three distances over consecutive pooled values, after `i` observations and `j` of the run's."""
    area, peak, square, following = 0.0, 0, 0.0, keys[1:]
    for at in range(following.size):
        width = _width(_value(keys[at]), _value(following[at]))
        height = abs(_height(observed, run, (i, j), (counts[at], at + 1 - counts[at])))
        area, square = area + width * height, square + width * height * height
        # Between equal values the two functions have not finished their step. Integers are compared many at a time.
        peak = max(peak, int(np.float64(height).view(np.int64)) if width > 0 else 0)
    return area, _value(peak), square


@compiled
def _distances(observed: Side, run: Side, room: Ints) -> tuple[float, float, float]:
    """Merge four stretches of the pooled values side by side: each step waits for the last, so four take no longer."""
    y, x = observed[0], run[0]
    steps, taken, among, area, peak, square = y.size + x.size - 1, 0, 0, 0.0, 0.0, 0.0
    for done in range(0, steps, 4 * CHUNK):
        size = min(CHUNK, (steps - done + 3) // 4)
        for lane in range(4):
            more = min(done + lane * size, steps) - taken
            taken, among = taken + more, among + _observed_among(y[among:], x[taken - among :], more)
            own = room[4 * ROOM * lane :]
            _load(y[among:], size + 1, own)
            _load(x[taken - among :], size + 1, own[ROOM:])
            own[ROOM - 2], own[ROOM - 1] = taken, among
        a = b = c = d = 0
        for at in range(size + 1):
            a, b, c, d = _step(room, 0, at, a), _step(room, 1, at, b), _step(room, 2, at, c), _step(room, 3, at, d)
        for lane in range(4):
            own = room[4 * ROOM * lane :]
            first, i = own[ROOM - 2], own[ROOM - 1]
            pooled = own[2 * ROOM : 2 * ROOM + min(size, steps - first) + 1]
            found = _sums(observed, run, pooled, own[3 * ROOM :], i, first - i)
            area, peak, square = area + found[0], max(peak, found[1]), square + found[2]
    return area, peak, square


@compiled
def merge_each(observed: Side, runs: Side, room: Ints, found: Floats) -> None:
    """Fill `found[:, run]` with ∫|G−F|, max |G−F| and ∫(G−F)². One observed sample may serve all runs."""
    for row in range(len(runs[0])):
        own, run = (observed[0][row if len(observed[0]) > 1 else 0], observed[1]), (runs[0][row], runs[1])
        found[0, row], found[1, row], found[2, row] = _distances(own, run, room)


@compiled
def add_integrals(observed: Side, run: Side, labels: tuple[Labels, Labels], sums: Floats) -> None:
    """Add to `sums[side, block]` ∫(G−F) up to each of a side's values, times that value's share of the weight."""
    y, x, i, j, integral, height = observed[0], run[0], 0, 0, 0.0, 0.0
    last = min(y[0], x[0])
    for _ in range(y.size + x.size):
        own, other = np.uint64(min(i, y.size - 1)), np.uint64(min(j, x.size - 1))
        side = int((i == y.size) | ((j < x.size) & (x[other] < y[own])))
        value, block = (x[other], labels[1][other]) if side else (y[own], labels[0][own])
        integral += (value - last) * height
        i, j = i + 1 - side, j + side
        following = _height(observed, run, (i, j), (0, 0))
        sums[np.uint64(side), block] += integral * abs(following - height)
        last, height = value, following


@compiled_in_any_order
def spread_each(samples: Side, found: Floats) -> None:
    """Fill `found` with each sample's ∫F(1−F), which is half the mean distance between its values."""
    stack, edges = samples
    for row in range(len(stack)):
        own, total, ends = stack[row], 0.0, edges[1:]
        middle, share = own[own.size // 2], 1 / own.size**2
        for at in range(own.size):
            lean = (2 * at + 1 - own.size) * share
            if edges.size:
                lean = (ends[at] - edges[at]) * (ends[at] + edges[at] - 1)
            total += _width(middle, own[at]) * lean
        found[row] = total
