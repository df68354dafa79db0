"""A table in any format, as named columns."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simverdict.data import limits
from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.field import role_of
from simverdict.data.site_names import without_case
from simverdict.data.wording import bare, count, fold, listing, not_found, quote, split_units
from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.selection import choose_labels
from simverdict.readers.source import Source
from simverdict.readers.text import cells, date_text

_INDEX_NAME = re.compile(r"|Unnamed: \d+(?:\.\d+)?|__index_level_\d+__|\.\.\.1")
_SAMPLED_ROWS = 200
_NOT_TEXT = "?"
PLAIN = Source(path="-")


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of text or numbers, with what their file says about them."""

    names: list[str]
    columns: list[pa.Array] = field(repr=False)
    origin: str
    headed: bool = True
    unnamed: frozenset[str] = frozenset()  # columns whose header was empty, as that of an index is
    units: dict[str, str] = field(default_factory=dict)  # from a row or a comment; not checked to be units
    decimal: str | None = None
    line_of: Callable[[int], int] | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    # Given whether `start` dates the rows: the number of rows above each empty one that was passed over.
    empty_rows: Callable[[bool], Ints] | None = field(default=None, repr=False)

    @property
    def rows(self) -> int:
        """The number of rows of data."""
        return len(self.columns[0])

    @cached_property
    def _positions(self) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, name in enumerate(self.names):
            positions[name] = -1 if name in positions else position
        return positions

    @cached_property
    def folded_names(self) -> dict[str, str]:
        """The columns' names, by the same without case or spaces."""
        return {fold(name): name for name in self.names}

    def column(self, name: str) -> pa.Array:
        """Return the cells of the one column that has a name."""
        position = self._positions[name if name in self._positions else self.require(name, "columns")]
        if position < 0:
            raise InputError(f"It has more than one column named {quote(name)}. Rename them, or give `names`.")
        return self.columns[position]

    def at(self, rows: Ints | None) -> "Table":
        """Return the table of some rows, or of all."""
        if rows is None:
            return self
        line_of = self.line_of or (lambda row: row + 1)
        kept = [column.take(rows) for column in self.columns]
        return replace(self, columns=kept, line_of=lambda row: line_of(int(rows[row])))

    def find(self, name: str) -> str | None:
        """Return the column that a name means, whatever its case, spaces and units, or None."""
        if name in self._positions:
            return name
        for simplify in (fold, bare):
            found = [other for other in self._positions if simplify(other) == fold(name)]
            if len(found) > 1:
                raise InputError(f"{quote(name)} could mean any of the columns {listing(found)}. Spell it in full.")
            if found:
                return found[0]
        return None

    def require(self, name: str, setting: str) -> str:
        """Return the column that a setting names, or raise. Where there is no header, a number is a position."""
        found = self.find(name) or (None if self.headed else self.find(f"column {name}"))
        if found is None:
            advice = "" if self.headed else " It has no header: give its columns `names`."
            raise InputError(not_found("column", name, setting, self.names) + advice)
        return found

    def sample(self, name: str, size: int = _SAMPLED_ROWS) -> list[str]:
        """Return about `size` texts from all over a column, without the missing ones."""
        column = self.column(name)
        if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
            return [_NOT_TEXT]
        spread = cells.take(column, np.arange(0, len(column), max(1, len(column) // size)))
        found = [text for text in cells.as_text(spread).to_pylist() if not cells.is_missing(text)]
        if found or len(spread) == len(column):
            return found
        text = cells.as_text(column)
        return cells.take(text, np.flatnonzero(~cells.missing_cells(text))[:size]).to_pylist()

    def is_numeric(self, name: str, codes: Sequence[str] = ()) -> bool:
        """Whether most of a column is numbers. One stray word makes a faulty column of numbers, not one of text."""
        if cells.are_plain_numbers(self.column(name)):
            return True
        texts = [text for text in self.sample(name) if text not in codes]
        return 2 * sum(cells.is_number(text) is not None for text in texts) >= len(texts)

    def holds_a_number(self, name: str) -> bool:
        """Return whether a column is empty, holds a number, even one such as <0.1, or is of numbers with flags."""
        if cells.are_plain_numbers(self.column(name)):
            return True
        some = self.sample(name, 20)
        if not some or any(map(cells.is_number, some)):
            return True
        flagged = [text for text in some if cells.is_flagged_number(text) and not date_text.is_date(text)]
        if 2 * len(flagged) > len(some) and len(set(flagged)) > 1 and not is_label_name(name):
            return True
        return some != [_NOT_TEXT] and bool(cells.number_cells(cells.as_text(self.column(name))).any())

    def matching(self, patterns: Sequence[str], setting: str, free: Callable[[list[str]], list[str]]) -> list[str]:
        """The columns that names or patterns mean. A pattern takes only the `free` ones, and `*` no labels."""
        chosen: dict[str, None] = {}
        for pattern in patterns:
            if not is_pattern(pattern) or self.find(pattern):
                found = [self.require(pattern, setting)]
            else:
                fits = re.compile(fnmatch.translate(pattern.strip().casefold())).match
                found = free([name for name in self.names if fits(name.casefold())])
                found = [name for name in found if pattern != "*" or self.holds_a_number(name)]
            if not found:
                raise InputError(not_found("column of numbers like", pattern, setting, self.names))
            chosen |= dict.fromkeys(found)
        return list(chosen)

    def numbers(self, name: str, source: Source = PLAIN, rows: Ints | None = None) -> Floats:
        """Return a column as numbers, with NaN for gaps, by the source's `decimal` and `missing`."""
        column = self.column(name)
        if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
            raise InputError(f"Column {quote(name)} holds {column.type}, not numbers.")
        decimal = source.decimal or self.decimal
        locate = self.locator(name, rows)
        return cells.to_numbers(cells.take(column, rows), locate, decimal=decimal, codes=source.missing or ())

    def text(self, name: str) -> list[str]:
        """Return a column as trimmed text, which is empty where a cell is."""
        return cells.as_text(self.column(name)).to_pylist()

    def units_of(self, name: str) -> str | None:
        """Return what the header says that may be a column's units."""
        return split_units(name)[1] or self.units.get(name)

    def locator(self, name: str, rows: Ints | None = None) -> cells.Locate:
        """Return a function that words the place of a cell, from its index among `rows`."""

        def locate(index: int) -> str:
            row = index if rows is None else int(rows[index])
            line = self.line_of(row) if self.line_of else row + 1
            return f"Row {row + 1:,}{'' if line == row + 1 else f' (line {line:,})'} of column {quote(name)}"

        return locate

    def counts_rows(self, name: str) -> bool:
        """Whether a column is 1 to n, or 0 to n − 1."""
        text = cells.as_text(self.column(name))
        if not cells.matches(text, r"0|[1-9]\d{0,9}").all():
            return False
        numbers = self.numbers(name)
        return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def is_label_name(name: str) -> bool:
    """Return whether a column is named as one of sites, codes or flags, which may hold digits and are no values."""
    return role_of(name, numeric=True) == "place" or bare(name).endswith(("flag", "cd", "qc", "quality"))


def check_width(columns: int) -> None:
    """Refuse a table with more columns than the limit."""
    if columns > limits.MAX_COLUMNS:
        raise InputError(f"It has more than {limits.MAX_COLUMNS:,} columns, which is the limit.")


def is_pattern(name: str) -> bool:
    """Return whether a name holds a wildcard."""
    return any(mark in name for mark in "*?[")


def chosen_rows(table: Table, source: Source) -> Ints | None:
    """Return the rows that the source's `where` keeps, or None for all."""
    if not source.where:
        return None
    keep = np.ones(table.rows, dtype=bool)
    for name, wanted in source.where.items():
        labels, codes = cells.distinct(cells.as_text(table.column(table.require(name, "where"))))
        chosen = choose_labels(name, labels, wanted)
        _refuse_stray_case(name, labels, chosen, np.bincount(codes))
        keep &= chosen[codes]
    if not keep.any():
        raise InputError("No row meets all the conditions of `where`.")
    return np.flatnonzero(keep)


def _refuse_stray_case(name: str, labels: list[str], chosen: Bools, sizes: Ints) -> None:
    """Refuse to drop a few rows whose label is a chosen one in another case. Many such rows are another label."""
    kept = {without_case(labels[at]): at for at in np.flatnonzero(chosen)}
    for at in np.flatnonzero(~chosen):
        if (like := kept.get(without_case(labels[at]))) is not None and 4 * sizes[at] < sizes[like]:
            raise InputError(
                f"`where` keeps {quote(labels[like])} in {quote(name)}, which also holds {quote(labels[at])} in "
                f"{count(int(sizes[at]), 'row')}. Spell them alike if they are the same, or else rename one."
            )


def read_table(path: Path, source: Source = PLAIN) -> Table:
    """Read the rows that a source keeps of a table in any format, without any index that R or pandas wrote."""
    with files.format_of(path).open(path) as reader:
        if not hasattr(reader, "table"):
            raise InputError("It is a raster or NetCDF file, where a table is needed.")
        table: Table = reader.table(source)
    first = table.names[0]
    if len(table.names) > 1 and first in table.unnamed and table.counts_rows(first):
        table = replace(table, names=table.names[1:], columns=table.columns[1:])
    return table.at(chosen_rows(table, source))


def build(names: Sequence[str] | None, columns: list[pa.Array], origin: str, source: Source) -> Table:
    """Make a table of columns, under the source's `names` or else their own, less those with no name or content."""
    if not columns or not len(columns[0]):
        raise InputError("It has no rows of data.")
    if source.names and len(source.names) != len(columns):
        raise InputError(
            f"`names` gives {count(len(source.names), 'name')}, but it has {count(len(columns), 'column')}."
        )
    headed = bool(source.names or names)
    labels, nameless = _labels(tuple(source.names or names or [""] * len(columns)))
    if not nameless:
        return Table(list(labels), columns, origin, headed)
    unnamed = frozenset(labels[i] for i in nameless if headed)
    # A separator at the end of each line makes a column of nothing.
    kept = [i for i, column in enumerate(columns) if i not in nameless or not _is_blank(column)] or [0]
    return Table([labels[i] for i in kept], [columns[i] for i in kept], origin, headed, unnamed)


@lru_cache(maxsize=4)
def _labels(names: tuple[str, ...]) -> tuple[tuple[str, ...], frozenset[int]]:
    """Return each column's name, and the positions of those that had none."""
    given = [name.strip() for name in names]
    given = _with_own_units(given) if len(set(given)) < len(given) else given
    nameless = frozenset(i for i, name in enumerate(given) if _INDEX_NAME.fullmatch(name))
    return tuple(f"column {i + 1}" if i in nameless else name for i, name in enumerate(given)), nameless


def _with_own_units(names: list[str]) -> list[str]:
    """Of several columns named `unit`, each is that of the column before it."""
    return [f"{names[i - 1]} {name}" if i and fold(name) in ("unit", "units") else name for i, name in enumerate(names)]


def _is_blank(column: pa.Array) -> bool:
    return column.type == pa.string() and not pc.max(pc.binary_length(column)).as_py()
