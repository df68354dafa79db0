"""Some rows of a table, as values on the coordinates that their key gives."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from simverdict.data import units
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Axis, Coordinates, Field, Hints
from simverdict.data.wording import count, listing, quote
from simverdict.errors import InputError
from simverdict.readers import keys
from simverdict.readers.key_axes import EmptyKeyError
from simverdict.readers.missing import without_codes
from simverdict.readers.place_columns import with_places
from simverdict.readers.source import Source
from simverdict.readers.tables import Table
from simverdict.readers.text import cells
from simverdict.readers.unit_column import in_one_unit, may_have_unit_column, unit_column


@dataclass(frozen=True)
class TableRows:
    """The rows of a table that belong to one run, whose key is read once for all their columns."""

    table: Table
    source: Source
    hints: Hints
    key_names: list[str]
    rows: Ints | None
    unused: tuple[tuple[str, int], ...] = ()
    places: Sequence[str] = ()  # the columns of x and y, where they are not in the key

    def field(self, name: str) -> Field:
        """Return one column as a field."""
        values, notes = without_codes(self.table.numbers(name, self.source, self.rows), self.source, "value")
        values, unit, converted = self._with_units(name, values)
        return self._field(name, f"column {quote(name)}", values, unit, notes + converted)

    def sites(self, variable: str, columns: dict[str, str]) -> Field:
        """Return a field with an axis of sites, from the column that `columns` gives for each site."""
        labels = tuple(sorted(columns))
        names = [columns[label] for label in labels]
        stack = np.array([self.table.numbers(name, self.source, self.rows) for name in names])
        values, notes = without_codes(stack, self.source, "value")
        stack, stated = values.reshape(stack.shape), []
        for i, name in enumerate(names):
            stack[i], unit, converted = self._with_units(name, stack[i])
            stated.append(unit)
            notes += tuple(note for note in converted if note not in notes)
        for i, unit in enumerate(stated):
            if unit == stated[0]:
                continue
            if not (unit and stated[0] and units.convertible(unit, stated[0])):
                raise InputError(
                    f"Its sites {listing([names[0], names[i]])} do not state units of one kind. Name only the columns "
                    "of one quantity in `site_columns`, or set `units`."
                )
            stack[i] = units.convert(stack[i], unit, stated[0])[0]
        field = self._field(variable, f"a column for each of {count(len(names), 'site')}", stack.T, stated[0], notes)
        return replace(field, coords=_at_sites(field.coords, labels), values=field.values.T.reshape(-1))

    @cached_property
    def _may_have_unit_column(self) -> bool:
        return len(self.table.names) > 1 + len(self.key_names) and may_have_unit_column(self.table)

    def _with_units(self, name: str, values: Floats) -> tuple[Floats, str | None, tuple[str, ...]]:
        """A column's values in one unit, that unit, and notes. Its own header comes before a column of units."""
        in_header = units.guessed(self.table.units_of(name))
        if in_header in (None, "-") and self._may_have_unit_column:
            beside = unit_column(self.table, name, self.key_names)
            if beside and beside[0] != name:
                values, unit, notes = in_one_unit(values, *beside, self.rows, self.source.units)
                return values, unit or in_header, notes
        return values, units.stated(in_header, self.source.units), ()

    @cached_property
    def _empty_rows(self) -> Ints | None:
        if self.table.empty_rows is None or self.key_names or self.rows is not None:
            return None
        return self.table.empty_rows(bool(self.source.start))

    @cached_property
    def _key(self) -> tuple[keys.Key, Ints | None] | InputError:
        """With the rows that have a key, if not all do: a column may be shorter than those beside it."""
        try:
            with suppress(EmptyKeyError):
                return keys.read_key(self.table, self.key_names, self.source, self.rows), None
            texts = (cells.as_text(cells.take(self.table.column(name), self.rows)) for name in self.key_names)
            kept = np.flatnonzero(~np.all([cells.missing_cells(text) for text in texts], axis=0))
            rows = self.rows if not kept.size else kept if self.rows is None else self.rows[kept]
            return keys.read_key(self.table, self.key_names, self.source, rows), kept
        except InputError as error:
            return error

    def _field(self, variable: str, taken: str, values: Floats, unit: str | None, notes: tuple[str, ...]) -> Field:
        """`values` has the table's rows along its first axis."""
        source, size = self.source, values.size
        if not self.key_names or self.hints.by_row:
            if self._empty_rows is not None and self._empty_rows.size:
                values = np.insert(values, self._empty_rows, np.nan, axis=0)
                size = values.size
            coords = Coordinates.keyless(len(values))
            coords = replace(coords, unused=self.unused) if self.unused else coords
        elif isinstance(self._key, InputError):
            raise InputError(str(self._key))
        else:
            key, kept = self._key
            if kept is not None:
                notes += (f"{count(len(values) - kept.size, 'row')} with neither a key nor a value passed over.",)
                values = self._keyed_only(values, kept)
                size = values.size
            if self.hints.replicates and not (source.key or source.duplicates) and key.repeats.conflict(values):
                key = key.replicated
            coords, values = key.coords, key.repeats.merge(values, source.duplicates, key.spell)
            coords = self._placed(key, kept) if self.places else coords
        repeated = size - values.size
        notes += self.table.notes
        if repeated:
            notes += (f"{count(repeated * len(values) // values.size, 'row')} with a repeated key merged into others.",)
        where = "".join(f", where {quote(name)} is {listing(labels)}" for name, labels in (source.where or {}).items())
        return Field(coords, values, variable, f"{self.table.origin}, {taken}{where}", unit, notes, repeated)

    def _placed(self, key: keys.Key, kept: Ints | None) -> Coordinates:
        """Return a key's coordinates with the places that the columns of x and y give."""
        plain = Source(path="-", decimal=self.source.decimal, missing=self.source.missing)
        xy = np.column_stack(
            [without_codes(self.table.numbers(name, plain, self.rows), plain, "value")[0] for name in self.places]
        )
        xy = xy if kept is None else xy[kept]
        if key.repeats.conflict(xy):
            return key.coords
        return with_places(key.coords, key.repeats.merge(xy, "first", key.spell), self.places, self.hints)

    def _keyed_only(self, values: Floats, kept: Ints) -> Floats:
        stray = np.count_nonzero(~np.isnan(values).reshape(len(values), -1), axis=1)
        stray[kept] = 0
        if stray.any():
            place = self.table.locator(self.key_names[0], self.rows)(int(np.flatnonzero(stray)[0]))
            raise InputError(f"{place} is empty, but it is part of the `key`, and the row has a value.")
        return values[kept]


@lru_cache(maxsize=4)
def _at_sites(coords: Coordinates, labels: tuple[str, ...]) -> Coordinates:
    """Remembered, because runs that share their coordinates are lined up once."""
    starts = np.arange(len(labels))[:, None] * math.prod(coords.shape)
    site = Axis("site", "place", len(labels), np.array(labels))
    return replace(
        coords, axes=(site, *coords.axes), cells=None if coords.cells is None else (starts + coords.cells).ravel()
    )
