"""Passes over a lattice that are compiled if it is large and numba has started, and else left to numpy."""

import math
import sys
from functools import lru_cache

import numpy as np

from simverdict.data.arrays import Floats, Ints, given

FEWEST_VALUES, SHORTEST_AXIS = 1 << 18, 16
Sizes = tuple[int, ...]


def copy_into(target: Floats, source: Floats) -> None:
    """Copy values to a separate array of their shape, which is quick even if that holds its axes in another order."""
    is_fit = _is_worth_it(source) and (target.shape, target.dtype) == (source.shape, source.dtype)
    if not (is_fit and (planes := _planes(source.shape, source.itemsize, source.strides, target.strides))):
        target[...] = source
        return
    from simverdict.kernels.lattices import turn

    first: tuple[int | slice, ...] = (*[0] * (source.ndim - 1), slice(1))
    origin = source[first]
    origin.flags.writeable = False  # so that it is compiled for one type only
    turn(origin, target[first], *planes)


def ends_along(cube: Floats, position: int) -> tuple[Floats, Floats]:
    """Return the lowest and the highest value at each position of one axis; NaN where it has nothing else."""
    length = math.prod(cube.shape[position + 1 :])
    if length < SHORTEST_AXIS or not _is_worth_it(cube):
        return _along(np.fmin, cube, position), _along(np.fmax, cube, position)
    from simverdict.kernels.lattices import LANES, widen_ends

    lows, highs = (np.full((cube.shape[position], LANES), start) for start in (np.inf, -np.inf))
    widen_ends(given(cube, kind=cube.dtype.type), length, lows, highs)
    ends = np.array([lows.min(axis=1), highs.max(axis=1)], cube.dtype)
    ends[:, ends[0] > ends[1]] = np.nan
    return ends[0], ends[1]


def _is_worth_it(values: Floats) -> bool:
    return values.size >= FEWEST_VALUES and values.dtype in (np.float32, np.float64) and "numba" in sys.modules


@lru_cache(maxsize=16)
def _planes(shape: Sizes, item: int, source: Sizes, target: Sizes) -> tuple[Ints, Sizes, Sizes] | None:
    """Return what `turn` takes of two arrays with these strides; None if they are not laid out for it."""
    *others, last = range(len(shape))
    axis = next((at for at in others if source[at] == item and shape[at] >= SHORTEST_AXIS), None)
    if axis is None or target[last] != item or shape[last] < SHORTEST_AXIS or any(at % item for at in source + target):
        return None
    others.remove(axis)
    steps = np.array([source, target]) // item
    positions = np.indices([1, *(shape[at] for at in others)])[1:]
    starts = np.tensordot(steps[:, others], positions, 1).reshape(2, -1)
    return starts, (source[last] // item, target[axis] // item), (shape[last], shape[axis])


def _along(extreme: np.ufunc, cube: Floats, position: int) -> Floats:
    """Return the extreme at each position of one axis. The outermost axes go first, as numpy is quickest with those."""
    for _ in range(position):
        cube = extreme.reduce(cube, axis=0)
    return extreme.reduce(cube.reshape(len(cube), -1), axis=1)
