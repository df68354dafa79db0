"""Four numbers that a compiled loop holds in one register and works on at once, with the usual operators.

numba finds such loops by itself only where each pass stores its sums, and then tests at every entry whether the arrays
overlap. Nothing here checks an index. Kernels compile this file in: delete `kernels/__pycache__` after changing it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from simverdict.data.arrays import Floats
from simverdict.data.compiled import compiled

LANES = 4
Lanes = Any
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic  # whose first argument callers do not give
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def room_for(size: int) -> Floats:
    """Return so many zeros, placed so that no four of them lie across two lines of the processor's cache."""
    room = np.zeros(size + LANES)
    return room[-room.ctypes.data // room.itemsize % LANES :][:size]


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer())


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """Return four consecutive values, from a place counted along an array's memory."""

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        values = builder.load(_address(context, builder, array, *given), align=1)
        return builder.fpext(values, _VECTOR) if array.dtype == types.float32 else values

    return _LANES(array, types.intp), code


@intrinsic
def store(_: Any, array: Any, at: Any, values: Any) -> Any:
    """Put four values at a place in an array of double precision."""

    def code(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, array, *given[:2]), align=1)

    return (types.none(array, types.intp, _LANES), code) if array.dtype == types.float64 else None


@intrinsic
def lanes(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return four numbers side by side."""
    return _LANES(*[types.float64] * LANES), lambda _, builder, __, given: _side_by_side(builder, given)


def _side_by_side(builder: Any, numbers: Any) -> Any:
    values = ir.VectorType(numbers[0].type, LANES)(ir.Undefined)
    for at, number in enumerate(numbers):
        values = builder.insert_element(values, number, cgutils.int32_t(at))
    return values


@intrinsic
def lane(_: Any, values: Any, at: Any) -> Any:
    """Return the number in one lane."""
    return types.float64(_LANES, types.intp), lambda _, builder, __, given: builder.extract_element(*given)


def _call(builder: Any, name: str, *given: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(given))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), given)


@intrinsic
def add_product(_: Any, total: Any, one: Any, other: Any) -> Any:
    """Return `total + one * other`, in one step where the processor has one."""
    return _LANES(*[_LANES] * 3), lambda _, builder, __, given: _call(builder, "fmuladd", *given[1:], given[0])


@intrinsic
def with_bits(_: Any, values: Any, mask: Any, bits: Any) -> Any:
    """Return the values with other bits in the places of a mask."""

    def code(_: Any, builder: Any, __: Any, given: Any) -> Any:
        kept, added = (_side_by_side(builder, [each] * LANES) for each in (builder.not_(given[1]), given[2]))
        return builder.bitcast(builder.or_(builder.and_(builder.bitcast(given[0], kept.type), kept), added), _VECTOR)

    return _LANES(_LANES, types.int64, types.int64), code


@intrinsic
def sqrt(_: Any, values: Any) -> Any:
    """Return the square roots."""
    return _LANES(_LANES), lambda _, builder, __, given: _call(builder, "sqrt", *given)


@intrinsic
def _exponents(_: Any, values: Any) -> Any:
    """Return the bits of the exponents of positive numbers, as numbers."""

    def code(_: Any, builder: Any, __: Any, given: Any) -> Any:
        long, short = (ir.VectorType(ir.IntType(bits), LANES) for bits in (64, 32))
        return builder.sitofp(builder.trunc(builder.lshr(builder.bitcast(given[0], long), long(52)), short), _VECTOR)

    return _LANES(_LANES), code


def _if_less(builder: Any, one: Any, other: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", one, other), then, otherwise)


def _define(function: Callable[..., Any], code: Callable[..., Any]) -> None:
    def of_one(one: Any) -> Any:
        return _LANES if one == _LANES else None

    def of_two(one: Any, other: Any) -> Any:
        return _LANES if one == other == _LANES else None

    type_callable(function)(lambda _: of_one if function is abs else of_two)
    arguments = [_LANES] * (1 if function is abs else 2)
    lower_builtin(function, *arguments)(lambda _, builder, __, given: code(builder, *given))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(abs, lambda builder, one: _call(builder, "fabs", one))
_define(min, lambda builder, one, other: _if_less(builder, other, one, other, one))
_define(max, lambda builder, one, other: _if_less(builder, one, other, other, one))


@compiled
def everywhere(value: float) -> Lanes:
    """Return one number in every lane."""
    return lanes(value, value, value, value)


@compiled
def total(values: Lanes) -> float:
    """Return the sum of the lanes."""
    return (lane(values, 0) + lane(values, 2)) + (lane(values, 1) + lane(values, 3))


@compiled
def log(values: Lanes) -> Lanes:
    """Return the logarithms of finite, normal, positive numbers, by the series of atanh. `math.log` is for one."""
    fraction, middle = with_bits(values, 0x7FF << 52, 1023 << 52), everywhere(math.sqrt(2))  # from 1 to 2
    ratio, series = (fraction - middle) / (fraction + middle), everywhere(2 / 19)
    for odd in (17, 15, 13, 11, 9, 7, 5, 3, 1):
        series = add_product(everywhere(2 / odd), series, ratio * ratio)
    return add_product(ratio * series, _exponents(values) - everywhere(1022.5), everywhere(math.log(2)))


@compiled
def load_up_to(array: Any, at: int, count: int) -> Lanes:
    """Do as `load`, but with zeros after the first `count` values."""
    if count >= LANES:
        return load(array, at)
    return lanes(array[at], array[at + 1] if count > 1 else 0.0, array[at + 2] if count > 2 else 0.0, 0.0)


@compiled
def store_up_to(array: Any, at: int, count: int, values: Lanes) -> None:
    """Do as `store`, with only the first `count` values."""
    if count >= LANES:
        store(array, at, values)
    else:
        for place in range(count):
            array[at + place] = lane(values, place)
