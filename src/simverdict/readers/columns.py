"""Which rows and columns of a table are runs."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from simverdict.data import units
from simverdict.data.arrays import Ints
from simverdict.data.field import Hints, Part
from simverdict.data.site_names import loose_name
from simverdict.data.wording import bare, listing, quote, split_units
from simverdict.errors import InputError
from simverdict.readers.forecasts.of_table import forecast_parts, is_forecast
from simverdict.readers.key_names import (
    holds_compact_dates,
    is_index,
    key_columns,
    refuse_ignored_key,
    unused_keys,
)
from simverdict.readers.place_columns import split_key
from simverdict.readers.row_runs import row_parts
from simverdict.readers.source import Source
from simverdict.readers.table_rows import TableRows
from simverdict.readers.tables import Table, chosen_rows, is_label_name, is_pattern
from simverdict.readers.text import cells
from simverdict.readers.zones import zone_column


class TableReader:
    """A file's table, parsed once for all the sources that parse it alike."""

    def __init__(self, parse: Callable[[Source], Table]) -> None:
        self._parse = parse
        self._tables: dict[object, Table] = {}

    def table(self, source: Source) -> Table:
        """Return the table as the source's `sheet`, `skip_rows` and `names` make it."""
        options = source.sheet, source.skip_rows, *(source.names or ())
        if options not in self._tables:
            self._tables[options] = self._parse(source)
        return self._tables[options]

    def __call__(self, source: Source, hints: Hints) -> Iterator[Part]:
        """Yield the runs that a source selects from the table."""
        table = self.table(source)
        named = [name for name in (*(source.key or hints.key), source.by, source.variable) if name]
        if table.line_of and source.skip_rows is None and not (source.names or all(map(table.find, named))):
            # The header is then what seemed the first row: its other names are numbers, or a title is as wide.
            first = {bare(column[0].as_py()) for column in table.columns}
            if any(bare(name) in first and not cells.is_number(name) for name in named):
                table = self.table(source.model_copy(update={"skip_rows": table.line_of(0) - 1}))
        return table_parts(table, source, hints)


def table_parts(table: Table, source: Source, hints: Hints) -> Iterator[Part]:
    """Yield the runs that a source selects from a table, yet to be loaded."""
    if is_forecast(table, source, hints):
        yield from forecast_parts(table, source, hints, table_parts)
        return
    rows = chosen_rows(table, source)
    if source.valid and not source.key:
        hints = replace(hints, key=(*hints.key, table.require(source.valid, "valid")))
    if source.rows:
        yield from row_parts(table, source, hints, rows)
        return
    by = table.require(source.by, "by") if source.by else None
    sites = _observed_sites(table, source, hints)
    named = list(sites.values()) or _named_columns(table, source)
    key = key_columns(table, source, hints, {*named, *([by] if by else [])}, rows)
    key, places = split_key(table, key, {*named, *([by] if by else [])}, source, hints, rows)
    spent = {*key, *places, by, *(table.require(name, "where") for name in source.where or ())}
    free = partial(_free, table, spent=spent | {zone_column(table)})
    groups = list(_groups(table, by, rows)) if by else [(None, rows)]
    if source.site_columns or sites:
        sites = sites or _labelled(table.matching(source.site_columns or (), "site_columns", free))
        if "*" in (source.site_columns or ()):
            table = _noting_text(table, [name for name in free(table.names) if name not in sites.values()])
        variable = source.variable or "value"
        for label, group in groups:
            yield Part(label, variable, partial(TableRows(table, source, hints, key, group).sites, variable, sites))
        return
    if source.columns:
        names, guessed = table.matching(source.columns, "columns", free), False
    else:
        variable, guessed = (named[0], False) if named else _only_variable(table, source, hints, free(table.names))
        names = [variable]
    unused: tuple[tuple[str, int], ...] = ()
    if not (key or hints.variable or hints.replicates or hints.by_row):
        unused = unused_keys(table, [name for name in table.names if name not in {*spent, *names}], rows)
    for label, group in groups:
        if hints.unused and not hints.taken:
            refuse_ignored_key(table, hints, {*named, *(() if source.columns else names)}, group)
        reader = TableRows(table, source, hints, key, group, unused, places)
        for name in names:
            yield Part(name if source.columns else label, name, partial(reader.field, name), guessed)


def _noting_text(table: Table, passed_over: list[str]) -> Table:
    if not passed_over:
        return table
    return replace(table, notes=(*table.notes, f"Not taken as sites, as they hold no numbers: {listing(passed_over)}."))


def _observed_sites(table: Table, source: Source, hints: Hints) -> dict[str, str]:
    """The columns that are named as the observed sites are, unless the source names its values."""
    if not hints.sites or source.columns or source.site_columns or (source.variable and table.find(source.variable)):
        return {}
    exact, loose = set(hints.sites), {loose_name(site): site for site in hints.sites}
    found = [
        (name, label) for name in table.names if (label := _site_label(name)) in exact or loose_name(label) in loose
    ]
    return _labelled(
        [name for name, _ in found], [label if label in exact else loose[loose_name(label)] for _, label in found]
    )


def _site_label(name: str) -> str:
    """Without its units, though `Thames (Kingston)` keeps its brackets."""
    stem, unit = split_units(name)
    return unicodedata.normalize("NFC", " ".join((stem if units.guessed(unit) else name).split()))


def _labelled(names: list[str], labels: list[str] | None = None) -> dict[str, str]:
    columns: dict[str, str] = {}
    for name, label in zip(names, labels or map(_site_label, names), strict=True):
        if columns.setdefault(label, name) != name:
            raise InputError(f"Its columns {listing([columns[label], name])} are the same site. Set `site_columns`.")
    return columns


def _groups(table: Table, by: str, rows: Ints | None) -> Iterator[tuple[str | None, Ints | None]]:
    labels, codes = cells.distinct(cells.as_text(cells.take(table.column(by), rows)))
    if "" in labels:
        row = int(np.argmax(codes == labels.index("")))
        raise InputError(f"{table.locator(by, rows)(row)} is empty, so `by` cannot tell which run it belongs to.")
    order = np.argsort(codes, kind="stable")
    groups = np.split(order if rows is None else rows[order], np.cumsum(np.bincount(codes))[:-1])
    return zip(labels, groups, strict=True)


def _named_columns(table: Table, source: Source) -> list[str]:
    """The value columns that the source names outright."""
    if patterns := source.columns or source.site_columns:
        setting = "columns" if source.columns else "site_columns"
        names = (table.find(name) if is_pattern(name) else table.require(name, setting) for name in patterns)
        return [name for name in names if name]
    if source.variable is None:
        return []
    # A `variable` meant for the other side cannot name a column in a file that has no names.
    if not table.headed and not source.variable.removeprefix("column").strip().isdecimal():
        return []
    return [table.require(source.variable, "variable")]


def _free(table: Table, names: list[str], spent: set[str | None]) -> list[str]:
    """Without the key, an index, and the year or month that often stands beside a date."""
    names = [name for name in names if name not in spent]
    if len(names) < 2:
        return names
    dated = {"year", "month", "day", "doy", "hour"} if spent - {None} else set()
    kept = (name for name in names if not (is_index(table, name) or bare(name) in dated))
    return [name for name in kept if not holds_compact_dates(table, name)] or names


def _only_variable(table: Table, source: Source, hints: Hints, free: list[str]) -> tuple[str, bool]:
    """The column that must be meant, and whether only the observations' name for it says so."""
    if len(free) > 1:
        free = [name for name in free if name != hints.taken]
        if hints.variable and table.headed and (same := table.find(hints.variable)) in free:
            return str(same), any(name != same and table.is_numeric(name, source.missing or ()) for name in free)
        # A faulty column of numbers counts, or another would stand in for it. Flags and names may hold a digit.
        numeric = [
            name for name in free if table.is_numeric(name, source.missing or ()) or _partly_numbers(table, name)
        ]
        free = [name for name in numeric if any(table.text(name))] or numeric if len(numeric) > 1 else numeric
    if len(free) == 1:
        return free[0], False
    if not free:
        raise InputError(f"It has no column of numbers to compare, among {listing(table.names)}. Set `variable`.")
    advice = "" if table.headed else " It has no header, so give `names` too, or the column's number."
    words = ((name, text) for name in free[:12] for text in table.sample(name) if not cells.is_number(text))
    if stray := next(words, None):
        advice += f" Column {quote(stray[0])} also holds text, such as {quote(stray[1])}."
    raise InputError(
        f"It has {len(free):,} columns of numbers: {listing(free)}. Set `variable` to the one to compare (and `key` to "
        f"any that identify a point), `columns` if each is a run, or `site_columns` if each is a site.{advice}"
    )


def _partly_numbers(table: Table, name: str) -> bool:
    return not is_label_name(name) and table.holds_a_number(name)
