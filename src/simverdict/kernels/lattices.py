"""Compiled passes over a large lattice: a copy into another order, and the ends of the values along an axis."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from simverdict.data.arrays import Floats, Ints
from simverdict.data.compiled import compiled
from simverdict.data.lanes import LANES, intrinsic, load, store

SIDE = 8  # of the squares that are turned in the processor's registers
BAND = 128  # columns that are turned together, so that what they are copied to stays in the cache


@intrinsic
def _turn_square(_: Any, source: Any, start: Any, step: Any, target: Any, to: Any, target_step: Any) -> Any:
    """Copy the rows of a square to its columns elsewhere. Nothing here checks an index."""

    def code(context: Any, builder: Any, _: Any, given: Any) -> None:
        row, picks = ir.VectorType(context.get_data_type(source.dtype), SIDE), ir.VectorType(cgutils.int32_t, SIDE)

        def addresses(kind: Any, array: Any, start: Any, step: Any) -> list[Any]:
            first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
            each = (builder.gep(first, [builder.mul(step, step.type(at))]) for at in range(SIDE))
            return [builder.bitcast(at, row.as_pointer()) for at in each]

        rows = [builder.load(at, align=1) for at in addresses(source, *given[:3])]
        for bit in (1, 2, 4):  # swap this bit of the row's number with that of the column's
            upper = picks([SIDE + at - bit if at & bit else at for at in range(SIDE)])
            lower = picks([SIDE + at if at & bit else at + bit for at in range(SIDE)])
            rows = [
                builder.shuffle_vector(rows[at & ~bit], rows[at | bit], lower if at & bit else upper)
                for at in range(SIDE)
            ]
        for values, at in zip(rows, addresses(target, *given[3:]), strict=True):
            builder.store(values, at, align=1)

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), code


@compiled
def turn(source: Floats, target: Floats, starts: Ints, steps: tuple[int, int], shape: tuple[int, int]) -> None:
    """Copy the rows of some planes to the columns of others. Their `shape` is at least `SIDE` each way.

    The arrays hold only their first values. From there count the `starts[array, plane]` and each one's step to a row.
    """
    rows, columns = shape
    for plane in range(starts.shape[1]):
        for band in range(0, columns, BAND):
            for top in range(0, rows, SIDE):
                for left in range(band, min(band + BAND, columns), SIDE):
                    row, column = min(top, rows - SIDE), min(left, columns - SIDE)  # the last squares overlap
                    start, to = starts[0, plane] + row * steps[0] + column, starts[1, plane] + column * steps[1] + row
                    _turn_square(source, start, steps[0], target, to, steps[1])


@compiled
def widen_ends(values: Floats, length: int, lows: Floats, highs: Floats) -> None:
    """Take stretches of `length` values, at least `LANES`, into each row of the ends in turn. NaN is passed over."""
    for first in range(0, values.size, len(lows) * length):
        for row in range(len(lows)):
            start, low, high = first + row * length, load(lows, row * LANES), load(highs, row * LANES)
            for at in range(start, start + length - LANES, LANES):
                low, high = min(low, load(values, at)), max(high, load(values, at))
            last = load(values, start + length - LANES)
            store(lows, row * LANES, min(low, last))
            store(highs, row * LANES, max(high, last))
