"""The compiled loop that spells rows of numbers and texts as lines of CSV."""

import math

import numpy as np
from numpy.typing import NDArray

from simverdict.data.arrays import Floats, Ints
from simverdict.data.compiled import compiled

Bytes = NDArray[np.uint8]
DIGITS, WIDEST_NUMBER = 12, 19  # as in -1.23456789012e-100
LEAST_POWER, TINY, LIFT = -300, 1e-280, 100
POWERS = np.array([float(f"1e{power}") for power in range(LEAST_POWER, 310)])
FOUR_DIGITS = (np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10 + ord("0")).astype(np.uint8)
COMMA, NEWLINE, MINUS, PLUS, POINT, ZERO, EXPONENT = b",\n-+.0e"
INFINITY = tuple(b"inf")
Index = np.uint64  # which spares numba a test for negative positions


@compiled
def spell_lines(
    numbers: Floats,
    codes: NDArray[np.int32],
    firsts: Ints,
    columns: Ints,
    texts: Bytes,
    edges: Ints,
    first: int,
    last: int,
    out: Bytes,
) -> int:
    """Write the rows from `first` up to `last` into `out`, and return their length.

    Each of `columns` is a row of `numbers`, or the complement of a row of `codes`. A code, counted from its row's entry
    in `firsts`, stands for the `texts` from its edge to the next. Numbers are spelt as by "%.12g", but NaN is empty and
    zero has no sign. `out` must have room.
    """
    at = 0
    for row in range(first, last):
        for column in columns:
            if column < 0:
                code = firsts[Index(~column)] + codes[Index(~column), Index(row)]
                start, end = edges[Index(code)], edges[Index(code + 1)]
                for place in range(end - start):
                    out[Index(at + place)] = texts[Index(start + place)]
                at += end - start
            elif not math.isnan(numbers[Index(column), Index(row)]):
                at = _spell(numbers[Index(column), Index(row)], out, at)
            out[Index(at)] = COMMA
            at += 1
        out[Index(at - 1)] = NEWLINE
    return at


@compiled
def _spell(value: float, out: Bytes, at: int) -> int:
    """Write a number at a place, and return where it ends."""
    out[Index(at)] = MINUS
    at += value < 0
    if abs(value) < len(FOUR_DIGITS) and value == np.rint(value):
        return _put_few_digits(int(abs(value)), 1, out, at)
    if math.isinf(value):
        out[at], out[at + 1], out[at + 2] = INFINITY
        return at + 3
    digits, exponent = _decimal(abs(value))
    is_plain = -4 <= exponent < DIGITS
    before = exponent + 1 if is_plain else 1  # the digits before the point
    if before <= 0:
        for place in range(5):
            out[Index(at + place)] = ZERO
        out[Index(at + 1)] = POINT
        _put_digits(digits, out, at + 2 - before)
        at += 2 - before + DIGITS
    else:
        _put_digits(digits, out, at + 1)
        for place in range(before):
            out[Index(at + place)] = out[Index(at + place + 1)]
        out[Index(at + before)] = POINT
        at += DIGITS + 1
    while out[Index(at - 1)] == ZERO:
        at -= 1
    at -= out[Index(at - 1)] == POINT
    if is_plain:
        return at
    out[Index(at)], out[Index(at + 1)] = EXPONENT, MINUS if exponent < 0 else PLUS
    return _put_few_digits(abs(exponent), 2, out, at + 2)


@compiled
def _decimal(size: float) -> tuple[int, int]:
    """Return a positive number's twelve digits as a whole number, and the power of ten of the first."""
    of_two = int(np.float64(size).view(np.int64) >> 52) - 1023
    exponent, lifted = of_two * 78913 >> 18, 0  # times log10(2), which may be one too few
    if size < TINY:  # the factor would overflow
        size, lifted = size * 10.0**LIFT, LIFT
        exponent = math.floor(math.log10(size) - 0.5)
    exponent += size >= POWERS[Index(exponent + 1 - LEAST_POWER)]
    digits = int(np.rint(size * POWERS[Index(DIGITS - 1 - exponent - LEAST_POWER)]))
    return (digits, exponent - lifted) if digits < 10**DIGITS else (digits // 10, exponent + 1 - lifted)


@compiled
def _put_digits(digits: int, out: Bytes, at: int) -> None:
    left = Index(digits)
    for start in (8, 4, 0):
        four, left = left % Index(10_000), left // Index(10_000)
        for place in range(4):
            out[Index(at + start + place)] = FOUR_DIGITS[four, place]


@compiled
def _put_few_digits(whole: int, fewest: int, out: Bytes, at: int) -> int:
    length = max(1 + (whole >= 10) + (whole >= 100) + (whole >= 1000), fewest)
    for place in range(4):
        out[Index(at + place)] = FOUR_DIGITS[Index(whole), Index((place - length) % 4)]
    return at + length
