"""Array types, and arithmetic along the last axis of a series or of a stack of them."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Where = slice | Ints
PerRun = Any  # a number for one series, and an array for a stack of them


# Having freed so large a block, glibc keeps the pages of smaller ones: a third off the time that a stack takes.
np.empty(2**21)


def weighted_sum(values: Floats, weights: Floats | None) -> PerRun:
    """Return the weighted sum along the last axis; `None` means weights of 1."""
    return values.sum(axis=-1) if weights is None else np.vecdot(values, weights)


def weighted_mean(values: Floats, weights: Floats | None) -> PerRun:
    """The mean along the last axis, under weights that average 1; `None` means equal weights."""
    return weighted_sum(values, weights) / values.shape[-1]


def given(values: Any, axes: int = 1, kind: type = np.float64) -> Floats:
    """Return values in the one form that compiled loops read, so that each is compiled once. None becomes empty."""
    found: Floats = np.ascontiguousarray(() if values is None else values, kind)
    found = found.reshape(-1) if axes == 1 else found.reshape(math.prod(found.shape[:-1]), found.shape[-1])
    found.flags.writeable = False
    return found


class StoredRows(NamedTuple):
    """Rows wherever they lie in memory, and in single precision if they have that."""

    memory: Floats
    starts: Ints  # of each row


def as_stored(stack: Floats) -> StoredRows:
    """Return the rows of a stack for a compiled loop, if possible without a copy, which would take as long as it."""
    size, kind = stack.itemsize, np.float32 if stack.dtype == np.float32 else np.float64
    if stack.dtype != kind or stack.strides[-1] != size or any(step < 0 or step % size for step in stack.strides):
        stack = np.ascontiguousarray(stack, kind)
    starts = _starts(stack.shape[:-1], tuple(step // stack.itemsize for step in stack.strides[:-1]))
    if stack.flags.c_contiguous:
        return StoredRows(given(stack, kind=kind), starts)
    return StoredRows(as_strided(stack, (starts[-1] + stack.shape[-1],), (size,), writeable=False), starts)


@lru_cache(maxsize=16)
def _starts(shape: tuple[int, ...], steps: tuple[int, ...]) -> Ints:
    return given(np.tensordot(steps, np.indices(shape), 1), kind=np.int64)  # type: ignore[return-value]


def pick(values: Floats, where: Where) -> Floats:
    """Return the values at a slice or an array of positions along the last axis."""
    # Indexing a stack by an array would lay it out by column, and so change the order of its sums.
    return values[..., where] if isinstance(where, slice) else values.take(where, axis=-1)


def part(values: Floats | None, where: Where) -> Floats | None:
    """Return the values at `where` along the last axis, or None if there are no values, as with equal weights."""
    return None if values is None else pick(values, where)


def times(values: Floats, factor: Floats | None) -> Floats:
    """Return the values times `factor`, or the same array if `factor` is None."""
    return values if factor is None else values * factor


def column(values: PerRun) -> PerRun:
    """Add a last axis of length 1, so that a number for each run broadcasts over that run's points."""
    return np.asarray(values)[..., None]


def inverse(values: PerRun) -> PerRun:
    """Return 1 / value for positive values, and 0 for all others."""
    return 1 / np.where(values > 0, values, np.inf)


def sorted_distinct(values: NDArray[Any]) -> NDArray[Any]:
    """Return the distinct values in rising order. `np.unique` hashes integers, which takes up to 100 times as long."""
    rising = np.sort(values, axis=None)
    return np.concatenate([rising[:1], rising[1:][rising[1:] != rising[:-1]]])


def count_below(values: Floats) -> Ints:
    """Return for each value how many of those along the last axis are less."""
    order, found = np.argsort(values), np.empty(values.shape, np.int64)
    rising, firsts = np.take_along_axis(values, order, -1), np.zeros(values.shape, np.int64)
    firsts[..., 1:] = np.where(rising[..., 1:] == rising[..., :-1], 0, np.arange(1, values.shape[-1]))
    np.put_along_axis(found, order, np.maximum.accumulate(firsts, axis=-1), -1)
    return found


def row_medians(values: Floats) -> Floats:
    """Return the median of each row's defined values."""
    ordered, counts, rows = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1), np.arange(len(values))
    with np.errstate(invalid="ignore"):
        return (ordered[rows, np.maximum(counts - 1, 0) // 2] + ordered[rows, counts // 2]) / 2


def add_up(pieces: Iterable[list[PerRun]]) -> Floats:
    """Add lists of terms, one list for each piece of the points, and return each term's total."""
    return sum(map(np.array, pieces), np.zeros(()))


@contextmanager
def stack_arithmetic() -> Iterator[None]:
    """Set numpy up for work on a stack of runs: no warnings where a run's result is undefined, and small buffers."""
    with np.errstate(all="ignore"):
        np.setbufsize(512)  # or numpy copies a column out to the stack's shape; errstate restores it
        yield
