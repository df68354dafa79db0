"""Compiled helpers for putting values in order: their span, and the steps before and after numpy's sort."""

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.compiled import compiled

FURTHEST_MOVE = 32


@compiled
def _flipped(bits: int) -> int:
    return bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)


@compiled
def _key(value: float) -> int:
    """Return an integer that rises as the value does. That of −0 is 0."""
    return _flipped(np.float64(value + 0.0).view(np.int64))


@compiled
def _value(key: int) -> float:
    return np.int64(_flipped(key)).view(np.float64)


@compiled
def make_keys(values: Floats, index_bits: int, keys: Ints) -> None:
    """Fill `keys` with integers that rise as the values do, but for their last bits, which hold each value's index."""
    for at in range(values.size):
        keys[at] = _key(values[at]) & ~index_bits | at


@compiled
def take_in_order(values: Floats, index_bits: int, keys: Ints, rising: Floats) -> bool:
    """Turn sorted keys into indices, and fill `rising` with their values. Tell whether those are now in order.

    Values that differ only in the bits given up come in order of index. Where they are few, they are moved into place.
    """
    for at in range(keys.size):
        keys[at] &= index_bits
        rising[at] = values[np.uint64(keys[at])]
    for at in range(1, keys.size):
        place = at
        while place and rising[np.uint64(place)] < rising[np.uint64(place - 1)]:
            if at - place == FURTHEST_MOVE:
                return False
            rising[place], rising[place - 1] = rising[place - 1], rising[place]
            keys[place], keys[place - 1] = keys[place - 1], keys[place]
            place -= 1
    return True


@compiled
def accumulate(weights: Floats, order: Ints, shares: Floats) -> None:
    """Fill `shares` with the share of the weight in the first 0, 1, ... n points of an order."""
    total, later = 0.0, shares[1:]
    for at in range(order.size):
        later[at] = weights[np.uint64(order[at])]
    for at in range(order.size):
        total += later[at]
        later[at] = total
    for at in range(order.size):
        later[at] /= total
    shares[0] = 0.0


@compiled
def narrow(values: Floats, singles: Floats) -> bool:
    """Fill `singles` with the values in single precision, and tell whether that has changed none."""
    changed = 0
    for at in range(values.size):
        single = np.float32(values[at])
        singles[at] = single
        changed += single != values[at]
    return not changed


@compiled
def span_each(stack: Floats, found: Floats) -> None:
    """Fill `found[row]` with each row's least and greatest value, leaving out NaN."""
    for row in range(len(stack)):
        own, least, greatest = stack[row], _key(np.inf), _key(-np.inf)
        for at in range(own.size):  # as integers, which are compared many at a time
            least = min(least, _key(np.inf if np.isnan(own[at]) else own[at]))
            greatest = max(greatest, _key(-np.inf if np.isnan(own[at]) else own[at]))
        found[row, 0], found[row, 1] = _value(least), _value(greatest)
