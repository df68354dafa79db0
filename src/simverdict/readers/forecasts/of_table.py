"""The forecasts in a long table, which has a row for each start, lead and sample."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import TIME_NAMES, Hints, Part
from simverdict.data.site_names import in_one_case
from simverdict.data.wording import bare, quote
from simverdict.errors import InputError, StudyError
from simverdict.readers.forecasts import names
from simverdict.readers.forecasts.slots import Ahead, When, slots_from
from simverdict.readers.forecasts.taking import forecast_part
from simverdict.readers.key_names import DATE_NAMES, holds_compact_dates, is_date_field, key_columns
from simverdict.readers.source import Source
from simverdict.readers.tables import Table, chosen_rows
from simverdict.readers.text import cells, date_text
from simverdict.readers.time_axis import ParsedDates
from simverdict.readers.zones import with_zone_of_header, with_zones, zone_column

SLOT = "time"  # the name of the column that numbers the slots
PartsOf = Callable[[Table, Source, Hints], Iterable[Part]]


def forecast_parts(table: Table, source: Source, hints: Hints, parts_of: PartsOf) -> Iterator[Part]:
    """Yield the forecasts that a source selects. `parts_of` reads the table once it has slots in place of dates."""
    if source.rows or source.bounds:
        raise InputError("`rows` and `bounds` do not go with the `issued` and `lead` of a forecast.")
    found = _Columns(table.at(chosen_rows(table, source)), source, hints)
    is_of_members = source.by and source.by == getattr(source, "member", None)
    if is_of_members:
        _refuse_quantiles(found.table)
    given = [each for each in (found.start, found.lead, found.valid) if each]
    first, numbers = _distinct_rows([_codes(found.table, each) for each in given])
    start, valid = (found.when(name, first) if name else None for name in (found.start, found.valid))
    if start is None and hints.issued is not None:
        start = When("{issued}", ParsedDates(np.full(first.size, hints.issued)))
    slots = slots_from(start, found.ahead(first), valid, source)
    spent = {*given, *found.dated, zone_column(table)}
    narrowed = {table.require(name, "where") for name in source.where or ()}
    spent |= {
        name for name in narrowed if not _codes(found.table, name).any() and bare(name) not in map(bare, hints.key)
    }
    spent -= {table.find(name) for name in (source.by, source.variable) if name}
    kept = [name for name in table.names if name not in spent and name != SLOT]
    plain = replace(
        found.table, names=[SLOT, *kept], columns=[pa.array(numbers), *map(found.table.column, kept)], empty_rows=None
    )
    key = source.key and [SLOT, *(name for name in source.key if plain.find(name) not in (None, SLOT))]
    own = source.model_copy(update={"key": key} | dict.fromkeys(("where", "issued", "lead", "valid", "step", "stamp")))
    hints = replace(hints, forecasts=False, issued=None, replicates=False, by_row=False)
    if is_of_members:
        plain = _with_numbered_samples(plain, own, hints)
    for part in parts_of(plain, own, hints):
        yield forecast_part(part, slots, source)


def is_forecast(table: Table, source: Source, hints: Hints) -> bool:
    """Tell whether a table holds forecasts with a column of starts or leads. Stop if it has leads but no starts."""
    if source.issued or source.lead:
        return True
    if not hints.forecasts or (source.valid and hints.issued is None):
        return False
    if hints.issued is not None:
        return _Columns(table, source, hints).lead is not None
    if source.rows or not any(names.is_lead_name(name, "s") for name in table.names):
        return False
    found = _Columns(table, source, hints)
    if (lead := found.named_as_lead()) and found.dated and not found.called_valid:
        try:
            leads, times = table.numbers(lead), _codes(table, found.dated[0])
        except InputError:
            return False
        # The metal and a soil's horizon have such names too.
        if leads.any() and not (leads % 1 > 0).any() and (not np.ptp(leads) or 2 * times.max() < table.rows):
            raise names.unplaced(lead, found.dated)
    return False


@dataclass(frozen=True, eq=False)
class _Columns:
    """The columns of a table that say when each forecast started and when it is valid."""

    table: Table
    source: Source
    hints: Hints

    def _named(self, setting: str) -> str | None:
        given = getattr(self.source, setting)
        return given and self.table.require(given, setting)

    @cached_property
    def start(self) -> str | None:
        return self._named("issued")

    @cached_property
    def lead(self) -> str | None:
        has_start = self.start or self.hints.issued is not None
        return self._named("lead") or (self.named_as_lead() if has_start else None)

    def named_as_lead(self) -> str | None:
        """Return the column that is named as a lead, and that is neither the values nor a part of the observed key."""
        taken = {bare(name) for name in (self.source.variable, self.hints.variable, *self.hints.key) if name}
        for name in self.table.names:
            if names.is_lead_name(name, self.table.units_of(name)) and bare(name) not in taken:
                return name if self.table.is_numeric(name) else None
        return None

    @cached_property
    def dated(self) -> list[str]:
        """The other columns that hold times."""

        def holds_times(name: str) -> bool:
            if bare(name) in TIME_NAMES | DATE_NAMES or is_date_field(name) or holds_compact_dates(self.table, name):
                return True
            return any(date_text.is_date(text) for text in self.table.sample(name, 3))

        taken = self.start, self.lead, self.source.variable
        return [name for name in self.table.names if name not in taken and holds_times(name)]

    @cached_property
    def called_valid(self) -> list[str]:
        return [name for name in self.dated if bare(name) in names.VALID_TIMES]

    @cached_property
    def valid(self) -> str | None:
        if apart := [name for name in self.dated if bare(name) in ("hour", "hr", "hh") or self._is_clock(name)]:
            raise InputError(f"It has the time of day apart, in {quote(apart[0])}. A forecast needs it with its date.")
        if named := self._named("valid") or next(iter(self.called_valid), None):
            return named
        if self.lead and (self.start or self.hints.issued is not None):
            return None
        if self.lead:
            raise names.unplaced(self.lead, self.dated)
        if len(self.dated) != 1:
            raise names.without_lead(self.start or "{issued}")
        return self.dated[0]

    def _is_clock(self, name: str) -> bool:
        return any(date_text.is_clock(text) for text in self.table.sample(name, 3))

    def when(self, name: str, rows: Ints) -> When:
        """Return the dates or numbers in some rows of a column."""
        table, text = self.table, cells.as_text(cells.take(self.table.column(name), rows))
        cells.refuse(text, table.locator(name, rows), cells.missing_cells(text), "so its forecast has no time")
        some = table.sample(name, 20)
        if all(cells.is_number(at) and not (len(at) >= 6 and date_text.is_compact_date(at)) for at in some):
            return When(name, table.numbers(name, Source(path="-"), rows), units=table.units_of(name))
        header = f"{name} {table.units.get(name, '')}"
        parsed = date_text.parse(text, table.locator(name, rows), self.source.date_order, header)
        parsed = with_zone_of_header(with_zones(parsed, table, self.source, rows), header, self.source)
        return When(name, parsed, "360_day" if dates.infer_calendar(parsed.stamps) == "360_day" else "standard")

    def ahead(self, rows: Ints) -> Ahead | None:
        """Return the leads in some rows."""
        if (name := self.lead) is None:
            return None
        if self.table.is_numeric(name):
            plain = Source(path="-", decimal=self.source.decimal)
            leads = self.table.numbers(name, plain, rows)
            if self.table.units.get(name) == "s" and not (leads % 3600).any():  # as pandas and Parquet hold durations
                return Ahead(name, leads / 3600, "hour")
            return Ahead(name, leads, self.table.units_of(name))
        return Ahead(name, _hours(name, cells.as_text(cells.take(self.table.column(name), rows)).to_pylist()), "hour")


def _hours(name: str, texts: list[str]) -> Floats:
    """Read durations such as `36h` or `1 days 12:00:00`."""
    import pandas as pd

    try:
        return np.asarray(pd.to_timedelta(texts).total_seconds()) / 3600
    except ValueError:
        raise StudyError(f"Its lead {quote(name)} holds text such as {quote(texts[0])}. Write it as numbers.") from None


def _codes(table: Table, name: str) -> Ints:
    """Return a number for each row, which is the same where the column's cells are."""
    column = table.column(name)
    column = cells.as_text(column) if column.type == pa.string() else column
    return np.asarray(column.dictionary_encode(null_encoding="encode").indices, dtype=np.int64)


def _distinct_rows(columns: list[Ints]) -> tuple[Ints, Ints]:
    """Return the first row of each combination of codes, and the number of each row's combination."""
    first, numbers = np.zeros(1, np.int64), np.zeros(columns[0].size, np.int64)
    for codes in columns:
        _, first, numbers = np.unique(numbers * (codes.max() + 1) + codes, return_index=True, return_inverse=True)
    return first, numbers


def _refuse_quantiles(table: Table) -> None:
    name = table.find("output_type")
    if name and (other := sorted({*cells.distinct(cells.as_text(table.column(name)))[0]} - {"sample"})):
        raise InputError(
            f"Its rows of the {quote(name)} {quote(other[0])} are no samples, so they cannot be members. Keep the "
            f"samples with `where: {{{name}: sample}}`."
        )


def _with_numbered_samples(table: Table, source: Source, hints: Hints) -> Table:
    """Number the samples from 1 at each point, since a hub's identifiers differ between places and starts."""
    by = table.require(str(source.by), "by")
    values = [name for name in (table.find(source.variable or ""),) if name]
    key = key_columns(table, source, hints, {by, *values}, None)
    labels, samples = cells.distinct(cells.as_text(table.column(by)))
    if "" in labels:  # which the reader refuses
        return table
    order = np.argsort(sorted(range(len(labels)), key=lambda at: (len(labels[at]), labels[at])))
    in_key = {name: _codes(table, name) for name in key}
    for name in key:
        if table.column(name).type == pa.string():
            others = [samples, *(in_key[other] for other in key if other != name)]
            in_key[name] = in_one_case(*cells.distinct(cells.as_text(table.column(name))), others)
    first_of_point, points = _distinct_rows(list(in_key.values()))
    _, numbers = _distinct_rows([points, order[samples]])
    lowest = np.full(first_of_point.size, numbers.size)
    np.minimum.at(lowest, points, numbers)
    for name in table.names:
        if name not in (*key, by, *values) and not table.is_numeric(name) and not _names_the_sample(table, name, by):
            codes = _codes(table, name)
            if (codes != codes[first_of_point][points]).any():
                raise InputError(
                    f"Its samples of one time and place differ in {quote(name)}. Keep one value of that with `where`, "
                    "or add it to the `key`."
                )
    numbered = pa.array(numbers - lowest[points] + 1)
    return replace(table, columns=[numbered if name == by else table.column(name) for name in table.names])


def _names_the_sample(table: Table, name: str, by: str) -> bool:
    """Tell whether a column only repeats what `by` says."""
    own, theirs = _codes(table, name), _codes(table, by)
    return bool(np.array_equal(own, theirs))
