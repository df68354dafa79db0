"""The compiled steps before and after a plain sort of keys, which together sort values with their weights."""

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.compiled import compiled

FURTHEST_MOVE = 32


@compiled
def make_keys(values: Floats, index_bits: int, keys: Ints) -> None:
    """Fill `keys` with integers that rise as the values do, but for their last bits, which hold each value's index."""
    for at in range(values.size):
        bits = np.float64(values[at] + 0.0).view(np.int64)  # in which −0 is 0
        keys[at] = (bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)) & ~index_bits | at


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
