"""Compiled loops that split plain rows and read plain decimals. They refuse all else, which is left to Arrow."""

from codecs import BOM_UTF8

import numpy as np
import pyarrow as pa
from numba import uint8, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from simverdict.data.arrays import Floats
from simverdict.data.compiled import compiled

_WORD = 8  # bytes, which are searched and copied together
_ONES, _LOW_BITS, _ABOVE_CONTROLS = (np.uint64(0x0101010101010101 * byte) for byte in (0x01, 0x7F, 0xE0))
_TAB, _LINE_FEED, _RETURN, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n\r -.0"
_MOST_DIGITS = 19  # that fit in 64 bits
_POWERS = np.array([float(10**power) for power in range(_MOST_DIGITS + 1)])


def split(body: memoryview, separator: str, width: int) -> list[pa.Array] | None:
    """Return the columns of rows without quotes, or None unless each has `width` fields. A space means any blanks."""
    if body[: len(BOM_UTF8)] == BOM_UTF8:  # which Arrow may drop
        return None
    text = b"".join((body, b"\n" * 2 * _WORD))  # so that the last line ends, and whole words can be read
    spans = np.empty((len(body) + 1, 2), np.uint32)
    words = np.frombuffer(text, np.uint64, len(text) // _WORD)
    if not (rows := _find_fields(text, words, ord(separator), width, spans)):
        return None
    data, offsets = np.empty(len(text), np.uint8), np.empty((width, rows + 1), np.int32)
    _gather(_word_at_each_byte(text), spans, _word_at_each_byte(data), offsets)
    whole = pa.StringArray.from_buffers(offsets.size - 1, pa.py_buffer(offsets), pa.py_buffer(data))
    return [whole.slice(column * (rows + 1), rows) for column in range(width)]


def decimals(column: pa.Array) -> Floats | None:
    """Return a column of text as numbers, or None unless all are as plain as -12.345."""
    nulls, offsets, data = column.buffers()
    if nulls is not None or data is None:
        return None
    values, starts = np.empty(len(column)), np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    data_bytes = np.frombuffer(data, np.uint8)
    starts.flags.writeable = data_bytes.flags.writeable = False  # or each kind of buffer is compiled for
    return values if _read_decimals(data_bytes, starts, values) else None


def _word_at_each_byte(text: bytes | np.ndarray) -> np.ndarray:
    return np.ndarray(len(text) - _WORD + 1, np.uint64, text, 0, (1,))


@compiled
def _zero_bytes(word: np.uint64) -> np.uint64:
    """Return a word with the top bit of each byte that is zero."""
    return ~(((word & _LOW_BITS) + _LOW_BITS) | word | _LOW_BITS)


@compiled
def _find_fields(text: bytes, words: np.ndarray, separator: int, width: int, spans: np.ndarray) -> int:
    """Note where each field starts and ends. Return the number of rows, or 0 if they are not plain."""
    blanks, separators = separator == _SPACE, _ONES * uint64(separator)
    fields, start, in_row, rows = uint64(0), uint64(0), 0, 0
    for number in range(words.size):
        marks = _zero_bytes(words[number] ^ separators) | _zero_bytes(words[number] & _ABOVE_CONTROLS)
        while marks:
            at = uint64(_WORD * number) + (trailing_zeros(marks) >> uint64(3))  # type: ignore[call-arg]
            marks &= marks - uint64(1)
            mark = text[at]
            ends_line = (mark == _LINE_FEED) | (mark == _RETURN)
            if not (ends_line | (mark == separator) | (blanks & (mark == _TAB))):
                return 0
            if at > start or not (blanks or (ends_line and not in_row)):
                spans[fields, 0], spans[fields, 1] = start, at
                fields, in_row = fields + uint64(1), in_row + 1
            if ends_line and in_row:
                if in_row != width:
                    return 0
                in_row, rows = 0, rows + 1
            start = at + uint64(1)
    return rows


@compiled
def _gather(text: np.ndarray, spans: np.ndarray, data: np.ndarray, offsets: np.ndarray) -> None:
    """Copy the fields column by column. What a word copies beyond one field is overwritten by the next."""
    width, rows, filled = offsets.shape[0], offsets.shape[1] - 1, uint64(0)
    for column in range(width):
        for row in range(rows):
            field = uint64(row * width + column)
            start, end = uint64(spans[field, 0]), uint64(spans[field, 1])
            offsets[column, row], at = filled, start
            while at < end:
                data[filled + at - start] = text[at]
                at += uint64(_WORD)
            filled += end - start
        offsets[column, rows] = filled


@compiled
def _read_decimals(text: np.ndarray, starts: np.ndarray, values: Floats) -> bool:
    """Fill in the values, if all are plain. Digits and power are both exact, so their quotient is rounded correctly."""
    for row in range(values.size):
        start, end = uint64(starts[row]), uint64(starts[row + 1])
        negative = start < end and text[start] == _MINUS
        start += uint64(negative)
        digits, point, at = uint64(0), end, start
        while at < end:
            digit = uint8(text[at] - _ZERO)
            if digit < 10:
                digits = digits * uint64(10) + uint64(digit)
            elif text[at] == _POINT and point == end:
                point = at
            else:
                return False
            at += uint64(1)
        has_point = uint64(point < end)
        if not uint64(0) < end - start - has_point <= uint64(_MOST_DIGITS) or digits > uint64(2**53):
            return False
        value = np.int64(digits) / _POWERS[end - point - has_point]
        values[row] = -value if negative else value
    return True
