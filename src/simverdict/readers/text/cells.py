"""Columns of text to numbers."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers.text.loops import plain_loops

Locate = Callable[[int], str]  # a row's number to words such as "Row 3 (line 5) of column `q`"

_MISSING = r"(?i:|na|n/a|#n/a|<na>|n\.a\.|[+-]?nan(?:\(ind\))?|nat|null|none|missing|no ?data|\*+|-+|–|—|\?|\.)"
_SPACERS = "'’ \u00a0\u202f\u2009"
_NUMBER = (
    rf"[+\-−–]?(?:\d+(?:[.,]\d*)?|[.,]\d+|\d{{1,3}}(?:[.,{_SPACERS}]\d{{3}})+(?:[.,]\d+)?)"
    r"(?:[eEdD][+\-−]?\d+)?|[+-]?\d*\.\d+[+-]\d{3}|[+-]?(?i:inf|infinity)"
)
_FULL_WIDTH = r"[+-:\x{ff0b}-\x{ff1a}]+"  # digits, signs and separators, of either width
_TEXT, _TO_FLOATS = pa.string(), pc.CastOptions.unsafe(pa.float64())
_ROWS_TO_JUDGE_A_CUT = 10
is_missing = re.compile(_MISSING).fullmatch
is_percent = re.compile(rf"(?:{_NUMBER})\s?%").fullmatch
# 30.19 e, 30.19*, (30.19) and E30.19, but not the label A1.
is_flagged_number = re.compile(rf"[(\[]?(?:{_NUMBER})\D{{1,12}}|[A-Za-z*]{{1,3}} ?-?\d*[.,]\d+").fullmatch
is_number = re.compile(_NUMBER, re.ASCII).fullmatch


def take(column: pa.Array, rows: Ints | None) -> pa.Array:
    """Return some rows of a column, or all of them for None."""
    return column if rows is None else column.take(rows)


def refuse_if_cut(column: pa.Array) -> None:
    """Refuse the last column of a text with no final line break, if its last number is far shorter than the rest."""
    lengths = pc.binary_length(column).to_numpy()
    last = column[-1].as_py().strip()
    if lengths.size >= _ROWS_TO_JUDGE_A_CUT and is_number(last) and lengths[-1] + 1 < lengths[:-1].min():
        raise InputError(
            f"It seems cut short: it ends in {quote(last)}, far shorter than every value before, with no line break. "
            "If it is whole, end its last line."
        )


def as_text(column: pa.Array) -> pa.Array:
    """Return a column as trimmed text, which is empty where a cell is null. Full-width numbers become plain ones."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    return pc.if_else(matches(text, _FULL_WIDTH), pc.utf8_normalize(text, "NFKC"), text)


def matches(text: pa.Array, pattern: str) -> Bools:
    """Return which cells match a pattern whole."""
    return np.asarray(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def missing_cells(text: pa.Array) -> Bools:
    """Return which cells are empty or a usual word for a gap, such as `NA`."""
    return matches(text, _MISSING)


def number_cells(text: pa.Array) -> Bools:
    """Return which cells are numbers, even ones such as <0.1."""
    return matches(text, rf"(?:[<>~≤≥]=?\s*)?(?:{_NUMBER})")


def holds_numbers(column: pa.Array) -> bool:
    """Return whether a column's type is one of numbers."""
    kind = column.type
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def are_plain_numbers(column: pa.Array) -> bool:
    """Return True if every cell is quickly seen to be a number, and otherwise False."""
    loops = plain_loops(0) if column.type == _TEXT else None
    return loops is not None and loops.decimals(column) is not None


def distinct(text: pa.Array) -> tuple[list[str], Ints]:
    """Return the different texts in order of appearance, and which of them each row holds."""
    encoded = text.dictionary_encode()
    return encoded.dictionary.to_pylist(), np.asarray(encoded.indices, dtype=np.int64)


def to_numbers(column: pa.Array, locate: Locate, *, decimal: str | None = None, codes: Sequence[str] = ()) -> Floats:
    """Return a column as numbers, with NaN for gaps and for the `codes`.

    `decimal` is `point` or `comma` where the user says so. Between semicolons it is `either`, or `comma elsewhere` if
    the file has commas between digits.
    """
    if (decimal in (None, "point") and column.type == _TEXT) or holds_numbers(column):
        try:
            return _floats(column)
        except pa.ArrowInvalid:
            pass
    elif (
        column.type == _TEXT
        and not (codes or column.null_count)
        and (plain := _beyond_doubt(column, decimal)) is not None
    ):
        return plain
    text = as_text(column)
    absent = matches(text, "|".join([_MISSING, *(f"(?i:{_literal(code)})" for code in codes)]))
    rows = np.flatnonzero(~absent)
    values = np.full(len(text), np.nan)
    values[rows] = _spelled_numbers(take(text, rows), lambda row: locate(int(rows[row])), decimal)
    return values


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text.strip())


def _floats(column: pa.Array) -> Floats:
    loops = plain_loops(8 * len(column)) if column.type == _TEXT else None
    values: Floats | None = loops.decimals(column) if loops else None
    if values is None:
        values = pc.call_function("cast", [column], _TO_FLOATS).to_numpy(zero_copy_only=False)
    return values


def _beyond_doubt(text: pa.Array, decimal: str | None) -> Floats | None:
    """Where the mark may be a comma, one look at most columns shows what `_decimal_mark` would find in a dozen."""
    if decimal != "either":
        return _floats(pc.replace_substring(text, ",", ".")) if matches(text, r"-?\d+(?:,\d+)?").all() else None
    return _floats(text) if matches(text, r"-?(?:\d+\.\d+|\d\d?|\d{4,})").all() else None


def _spelled_numbers(text: pa.Array, locate: Locate, decimal: str | None) -> Floats:
    if decimal in (None, "point"):
        with suppress(pa.ArrowInvalid):
            return _floats(text)
    elif (values := _beyond_doubt(text, decimal)) is not None:
        return values
    refuse(text, locate, ~matches(text, _NUMBER), "which is not a number. If it marks a gap, add it to `missing`")
    mark, grouping = (",", ".") if _decimal_mark(text, locate, decimal) == "comma" else (".", ",")
    wrong = matches(text, f".*[{grouping}].*") & ~matches(
        text, rf"\D?[1-9]\d{{0,2}}([{grouping}]\d{{3}})+([{mark}]\d*)?"
    )
    wrong |= matches(text, f".*[{mark}].*[{mark}].*")
    refuse(text, locate, wrong, f"but the column's decimal mark is `{mark}`. Write all its numbers in one way")
    for pattern, replacement in (
        (f"[{grouping}{_SPACERS}]", ""),
        (",", "."),
        ("[−–]", "-"),
        ("[dD]", "e"),
        (r"(\d)([+-]\d{3})$", r"\1e\2"),  # Fortran drops the letter to make room for a third digit
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return _floats(text)


def _decimal_mark(text: pa.Array, locate: Locate, stated: str | None) -> str:
    """The column's decimal mark. Only a number such as 1,234 leaves room for doubt."""
    if stated in ("point", "comma"):
        return stated
    doubtful = matches(text, r"\D?[1-9]\d{0,2}[.,]\d{3}")
    commas, points = matches(text, ".*,.*"), matches(text, r".*\..*")
    if (~doubtful & matches(text, r"[^,]*,[^.,]*|[^,]*\..*\.[^,]*")).any():
        return "comma"
    if (~doubtful & (commas | points)).any() or not doubtful.any():
        return "point"
    if stated and not points.any():
        return "comma"
    # Beside a plain 987, a 1.234 may well be a thousand.
    if stated == "either" and not matches(text, r"\D?\d{3}").any():
        return "point"
    refuse(text, locate, doubtful, "whose mark could be decimal or for thousands. Set `decimal` to `point` or `comma`")
    return "point"


def refuse(text: pa.Array, locate: Locate, wrong: Bools, reason: str) -> None:
    """Raise an error that gives the place and text of the first `wrong` cell, if there is one."""
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(f"{locate(row)} holds {quote(text[row].as_py())}, {reason}.")
