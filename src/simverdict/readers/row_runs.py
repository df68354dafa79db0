"""A table with a run in each row, as spotpy and PEST++ write them."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from simverdict.data import units
from simverdict.data.arrays import Ints
from simverdict.data.field import Coordinates, Field, Hints, Part
from simverdict.data.wording import bare, count, listing, quote, split_units
from simverdict.errors import InputError
from simverdict.readers import keys
from simverdict.readers.key_names import ask_for_key
from simverdict.readers.missing import without_codes
from simverdict.readers.source import Source
from simverdict.readers.tables import Table
from simverdict.readers.text import cells, date_text

_LABEL_NAMES = frozenset({"run", "name", "id", "index", "realname", "real", "realisation", "realization", "member"})
_LABEL_NAMES |= {"simulation", "sim", "model", "runid", "runname", "sample", "case", "scenario", "label"}
_NUMBER = re.compile(r"(?:(?<![^\s_(\[=])-)?\d+(?:\.\d+)?")


def row_parts(table: Table, source: Source, hints: Hints, rows: Ints | None) -> Iterator[Part]:
    """Yield a run for each of the chosen rows, with its name and its parameters."""
    spent = {table.require(name, "where") for name in source.where or ()}
    parameters = table.matching(source.parameters or (), "parameters", list)
    by = table.require(source.by, "by") if source.by else None
    spent |= {*parameters, *([by] if by else [])}
    if not by and _names_runs(table, table.names[0]):
        spent.add(table.names[0])
    names = table.matching(source.rows or (), "rows", lambda found: [name for name in found if name not in spent])
    before = (name for name in table.names[: table.names.index(names[0])] if name not in parameters)
    label = by or next((name for name in before if _names_runs(table, name)), None)
    chosen = range(table.rows) if rows is None else rows.tolist()
    labels = table.text(label) if label else [str(row) for row in range(table.rows)]
    for name, size in Counter(labels[row] for row in chosen).items():
        if size > 1 or not name:
            raise InputError(
                f"Column {quote(str(label))} names the runs, but holds {quote(name)} in {count(size, 'row')}."
            )
    typed = {name: table.numbers(name).tolist() if table.is_numeric(name) else table.text(name) for name in parameters}
    runs = _RowRuns(table, source, hints, _in_order(names, source) if source.start or hints.by_row else names)
    for row in chosen:
        own = {name: column[row] for name, column in typed.items()}
        yield Part(labels[row], runs.variable, partial(runs.field, row), parameters=own)


def _in_order(names: list[str], source: Source) -> list[str]:
    """Columns that are named alike but for a number go by that number: `sim_10` follows `sim_9`."""
    if len({_NUMBER.sub("0", name) for name in names}) > 1:
        return names
    numbers = np.array([[float(number) for number in _NUMBER.findall(name)] for name in names])
    varying = numbers[:, np.ptp(numbers, axis=0) > 0]
    # Several numbers may be a day and a month, whose order in the file is right unless it is the alphabet's.
    if not varying.size or (varying.shape[1] > 1 and names != sorted(names)):
        return names
    order = np.lexsort(varying.T[::-1])
    names, steps = [names[i] for i in order], np.diff(varying[order, 0])
    dated = all(date_text.is_compact_date(f"{number:.0f}") and number > 9999 for number in varying[:, 0])
    if source.start and varying.shape[1] == 1 and not dated and steps.max() > 1.5 * steps.min():
        at = int(steps.argmax())
        raise InputError(
            f"Its columns skip from {quote(names[at])} to {quote(names[at + 1])}, but `start` dates them one `step` "
            "after another. Add the columns that are lacking, with empty cells."
        )
    return names


def _names_runs(table: Table, name: str) -> bool:
    if bare(name) in _LABEL_NAMES or (name in table.unnamed and name == table.names[0]):
        return True
    labels = table.text(name)
    return len(set(labels)) == len(labels) and not table.is_numeric(name)


class _RowRuns:
    """The columns are laid end to end, so that a row is read as a column is, and its faults are its own."""

    def __init__(self, table: Table, source: Source, hints: Hints, names: list[str]) -> None:
        self.table, self.source, self.names = table, source, names
        self.variable = source.variable or "value"
        columns = [table.column(name) for name in names]
        kind = pa.float64() if all(map(cells.holds_numbers, columns)) else pa.string()
        self.cells = pa.concat_arrays([c if c.type == kind else c.cast(kind, safe=False) for c in columns])
        stated = {units.guessed(table.units_of(name)) for name in names}
        self.units = units.stated(stated.pop() if len(stated) == 1 else None, source.units)
        self.coords, self.key = Coordinates.keyless(len(names)), None
        if hints.unused and not source.start:
            raise ask_for_key(f"The observations have {listing([name for name, _ in hints.unused])}, which could say")
        if not (source.start or hints.by_row):
            name = hints.key[0] if len(hints.key) == 1 else "name"
            labels = names if self.units is None else [split_units(name)[0] for name in names]
            self.key = keys.read_key(Table([name], [pa.array(labels)], table.origin), [name], source, None)
            self.coords = self.key.coords

    def field(self, row: int) -> Field:
        table, source = self.table, self.source
        texts = self.cells.take(np.arange(len(self.names)) * table.rows + row)
        numbers = cells.to_numbers(
            texts,
            lambda i: table.locator(self.names[i])(row),
            decimal=source.decimal or table.decimal,
            codes=source.missing or (),
        )
        values, notes = without_codes(numbers, source, "value")
        if self.key:
            values = self.key.repeats.merge(values, source.duplicates, self.key.spell)
        origin = f"{table.origin}, a row of {count(len(self.names), 'column')}"
        return Field(self.coords, values, self.variable, origin, self.units, notes + table.notes)
