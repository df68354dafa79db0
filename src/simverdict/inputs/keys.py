"""The columns of a table that say where or when each row is, as a frame."""

import math
import unicodedata
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simverdict.errors import InputError
from simverdict.inputs import cells, date_text, dates
from simverdict.inputs.missing import Repeats
from simverdict.inputs.options import Source
from simverdict.inputs.sample import (
    COLUMN_NAMES,
    LATITUDES,
    LONGITUDES,
    ROW_NAMES,
    TIME_NAMES,
    Axis,
    Frame,
    Hints,
    canonical_order,
    role_of,
)
from simverdict.inputs.tables import Table
from simverdict.inputs.wording import bare, listing, quote
from simverdict.stats.arrays import Floats, Ints

_FIELDS = {
    **dict.fromkeys(("year", "years", "yr", "yyyy", "yy", "jahr", "année", "año"), "year"),
    **dict.fromkeys(("month", "mon", "mnth", "mo", "mm", "monat", "mois", "mes"), "month"),
    **dict.fromkeys(("day", "dy", "dd", "da", "tag", "jour", "día"), "day"),
    **dict.fromkeys(("doy", "dayofyear", "yday", "jday"), "doy"),
    **dict.fromkeys(("hour", "hr", "hh"), "hour"),
    "minute": "minute",
}
_DATE_NAMES = frozenset({"date", "dates", "datetime", "fecha", "yyyymmdd", "yyyymm"})
_MEMO_ENTRIES, _MEMO_BYTES = 8, 1 << 23
_memo: OrderedDict[Hashable, "Key"] = OrderedDict()


@dataclass(frozen=True, eq=False)
class Key:
    frame: Frame
    repeats: Repeats

    def spell(self, point: int) -> str:
        where = np.unravel_index(self.frame.flat_cells()[point], self.frame.shape)
        pairs = zip(self.frame.axes, where, strict=True)
        return "The key " + ", ".join(f"{axis.name} = {quote(axis.spell(int(i)))}" for axis, i in pairs)

    @cached_property
    def replicated(self) -> "Key":
        """The same rows, each its own point: the first with each key, the second with each key, and so on."""
        order, starts = self.repeats.order, self.repeats.starts
        assert order is not None and starts is not None
        sizes = np.diff(starts, append=order.size)
        codes = np.empty_like(order)
        turn = np.arange(order.size) - np.repeat(starts, sizes)
        codes[order] = turn * math.prod(self.frame.shape) + np.repeat(self.frame.flat_cells(), sizes)
        axes = (Axis("replicate", "place", int(sizes.max())), *self.frame.axes)
        return Key(replace(self.frame, axes=axes, cells=np.sort(codes)), Repeats.of(codes))


def key_columns(table: Table, source: Source, hints: Hints, values: set[str]) -> list[str]:
    """The key that the source gives, else that of the observations, else the columns that say when."""
    if source.key:
        return list(dict.fromkeys(table.require(name, "key") for name in source.key))
    free = [name for name in table.names if name not in values]
    if len(table.names) == 1:
        return []
    when = time_columns(table, free)
    shared = [name for name in map(table.find, hints.key) if name in free and name not in when]
    if hints.spatial and not any(bare(name) in ROW_NAMES for name in shared):
        shared += coordinate_columns(free)
    # The observations' `t` or `step` is this table's time, whatever other dates it has.
    return list(dict.fromkeys(shared if hints.key and len(shared) == len(hints.key) else shared + when))


def coordinate_columns(names: list[str]) -> list[str]:
    pair = [[name for name in names if bare(name) in known] for known in (COLUMN_NAMES, ROW_NAMES)]
    return [found[0] for found in pair] if all(pair) else []


def is_date_field(name: str) -> bool:
    return bare(name) in _FIELDS


def time_columns(table: Table, names: list[str]) -> list[str]:
    fields = {_FIELDS[bare(name)]: name for name in reversed(names) if is_date_field(name)}
    named = [name for name in names if bare(name) in TIME_NAMES | _DATE_NAMES and not is_date_field(name)]
    firsts = {name: _first_text(table, name) for name in names}
    dated = [name for name in names if date_text.is_date(firsts[name])]
    dated = [name for name in named if name in dated or bare(name) in _DATE_NAMES] or dated
    clocks = [name for name in names if date_text.is_clock(firsts[name])]
    if dated:
        hours = clocks or ([fields["hour"]] if "hour" in fields else [])
        return dated[:1] + ([] if ":" in firsts[dated[0]] else hours[:1])
    if "year" in fields and (len(fields) > 1 or not named):
        wanted = ("year", "month", "day") if "month" in fields else ("year", "doy" if "doy" in fields else "day")
        found = [fields[field] for field in wanted if field in fields]
        # Beside nothing but a year, `mm` is a depth of rain.
        if len(found) < len(table.names) or bare(found[-1]) != "mm":
            return found + [fields[field] for field in ("hour", "minute") if field in fields and len(found) > 1]
        return found[:-1]
    return named[:1] or [name for name in fields.values() if bare(name) in TIME_NAMES]


def _first_text(table: Table, name: str) -> str:
    column = table.column(name)
    first = column[0].as_py().strip() if column.type == pa.string() and column[0].is_valid else ""
    if cells.holds_numbers(column):
        return "0"
    return next(iter(table.sample(name)), "") if cells.is_missing(first) else first


def read_key(table: Table, names: list[str], source: Source, rows: Ints | None) -> Key:
    """Runs nearly always repeat each other's key, so the last few are remembered by their exact bytes."""
    columns = [cells.take(table.column(name), rows) for name in names]
    if sum(column.nbytes for column in columns) > _MEMO_BYTES:
        return _parse(table, names, source, rows)
    units = tuple(table.units.get(name) for name in names)
    label = (tuple(names), units, source.date_order, source.decimal or table.decimal, *map(_exact_bytes, columns))
    if label not in _memo:
        _memo[label] = _parse(table, names, source, rows)
        if len(_memo) > _MEMO_ENTRIES:
            _memo.popitem(last=False)
    return _memo[label]


def _exact_bytes(column: pa.Array) -> Hashable:
    if pa.types.is_dictionary(column.type) or pa.types.is_nested(column.type):
        column = cells.as_text(column)
    buffers = (None if buffer is None else buffer.to_pybytes() for buffer in column.buffers())
    return (column.type, column.offset, len(column), *buffers)


def _parse(table: Table, names: list[str], source: Source, rows: Ints | None) -> Key:
    columns = _KeyColumns(table, source, rows)
    read = columns.axes(names)
    axes, scattered = _with_plane([axis for axis, _ in read])
    codes = [positions for _, positions in read]
    for i, axis in enumerate(axes):
        if axis.role == "row":  # north first, as in a raster
            axes[i], codes[i] = axis.select(slice(None, None, -1)), axis.size - 1 - codes[i]
    order = canonical_order(axes, scattered=scattered)
    shape = [axes[i].size for i in order]
    if math.prod(shape) >= 2**62:
        raise InputError(f"The key {listing(names)} has too many combinations. Use fewer columns in `key`.")
    flat = np.ravel_multi_index([codes[i] for i in order], shape)
    repeats, occupied = Repeats.of(flat), np.unique(flat)
    plain = {bare(axis.name) for axis in axes if axis.role in ("row", "column")}
    frame = Frame(
        tuple(axes[i] for i in order),
        None if occupied.size == math.prod(shape) else occupied,
        tabular=True,
        scattered=scattered,
        in_order=repeats.order is None,
        geographic=bool(plain & LATITUDES and plain & LONGITUDES),
    )
    if frame.spatial and not scattered and _places(frame) < 0.2 * math.prod(axis.size for axis in frame.plane):
        return _as_scattered(frame, flat)
    return Key(frame, repeats)


def _places(frame: Frame) -> int:
    return np.unique(frame.flat_cells() % math.prod(frame.shape[-2:])).size


def _as_scattered(frame: Frame, flat: Ints) -> Key:
    """Points that fill little of their lattice are better thought of as scattered."""
    order = canonical_order(frame.axes, scattered=True)
    where = np.unravel_index(flat, frame.shape)
    flat = np.ravel_multi_index([where[i] for i in order], [frame.shape[i] for i in order])
    repeats = Repeats.of(flat)
    axes = tuple(frame.axes[i] for i in order)
    return Key(
        replace(frame, axes=axes, cells=np.unique(flat), scattered=True, in_order=repeats.order is None), repeats
    )


def _with_plane(axes: list[Axis]) -> tuple[list[Axis], bool]:
    """Settle the roles: one time at most, and x and y only as a pair. Also say whether they are uneven."""
    roles = [axis.role for axis in axes]
    paired = roles.count("row") == roles.count("column") == 1
    time = next((axis for axis in axes if axis.step), None) or next((a for a in axes if a.role == "time"), None)
    axes = [
        replace(axis, role="level")
        if (axis.role in ("row", "column") and not paired) or (axis.role == "time" and axis is not time)
        else axis
        for axis in axes
    ]
    gaps = [np.diff(axis.coordinates) for axis in axes if axis.role in ("row", "column")]
    return axes, any(gap.size == 0 or gap.max() > 1.05 * gap.min() for gap in gaps)


@dataclass(frozen=True)
class _KeyColumns:
    table: Table
    source: Source
    rows: Ints | None

    def axes(self, names: list[str]) -> list[tuple[Axis, Ints]]:
        texts = {name: self._text(name) for name in names}
        fields = {_FIELDS[bare(name)]: name for name in names if is_date_field(name)}
        dated = next((name for name in names if self._holds_dates(name, texts[name])), None)
        if dated:
            clock = next((name for name in names if date_text.is_clock(texts[name][0].as_py())), fields.get("hour"))
            used, written = [dated, clock], self._dates(dated, clock, texts)
        elif "year" in fields and (found := self._from_fields(fields, texts)):
            used, written = list(fields.values()), found
        else:
            return [self._plain(name, texts[name]) for name in names]
        others = [self._plain(name, texts[name]) for name in names if name not in used]
        return [written.on_axis(dated or (fields["year"] if len(fields) == 1 else "date")), *others]

    def _text(self, name: str) -> pa.Array:
        text = cells.as_text(cells.take(self.table.column(name), self.rows))
        if (empty := cells.matches(text, "|NaN|nan|NaT")).any():
            raise InputError(f"{self._locate(name)(int(empty.argmax()))} is empty, but it is part of the `key`.")
        return text

    def _locate(self, name: str) -> cells.Locate:
        return self.table.locator(name, self.rows)

    def _numbers(self, name: str) -> Floats:
        numbers = self.table.numbers(name, Source(path="-", decimal=self.source.decimal), self.rows)
        if not (finite := np.isfinite(numbers)).all():
            raise InputError(f"{self._locate(name)(int(finite.argmin()))} is missing, but it is part of the `key`.")
        return numbers

    @staticmethod
    def _holds_dates(name: str, text: pa.Array) -> bool:
        some = cells.take(text, np.arange(0, len(text), max(1, len(text) // 50))).to_pylist()
        if 2 * sum(date_text.is_date(item) is not None for item in some) >= len(some):
            return True
        # Under `time`, 2000 and 200001 may as well be seconds.
        shortest = 4 if bare(name) in _DATE_NAMES else 8 if bare(name) in TIME_NAMES else math.inf
        if all(len(item) >= shortest and date_text.is_compact_date(item) for item in some):
            return True
        return bare(name) in _DATE_NAMES and not any(cells.is_number(item) for item in some)

    def _dates(self, name: str, clock: str | None, texts: dict[str, pa.Array]) -> date_text.Written:
        text = texts[name]
        if clock:
            hours = pc.replace_substring_regex(texts[clock], r"^(\d\d?)$", r"\1:00")
            text = pc.binary_join_element_wise(text, hours, cells.from_texts([" "])[0])
        return date_text.parse(text, self._locate(name), self.source.date_order)

    def _from_fields(self, names: dict[str, str], texts: dict[str, pa.Array]) -> date_text.Written | None:
        fields = {field: self._field(name, texts[name]) for field, name in names.items()}
        year = fields["year"]
        if np.abs(year).max() > 1e7:
            return None
        if any((values % 1).any() for values in fields.values()):
            return _decimal_years(year) if len(fields) == 1 else None
        whole = {field: values.astype(np.int64) for field, values in fields.items()}
        if "month" not in whole and (day := whole.pop("doy", whole.get("day"))) is not None:
            start = dates.first_day(whole["year"] * 12, "standard")
            stamps = dates.from_datetime64((start + day - 1).astype("M8[D]"))
            wrong_year = stamps // dates.YEAR != whole["year"]
            whole |= {
                "month": np.where(wrong_year, 0, stamps // dates.MONTH % 12 + 1),
                "day": stamps // dates.DAY % 31 + 1,
            }
        stamps, impossible = date_text.assemble(whole)
        if impossible.any():
            row = int(impossible.argmax())
            spelled = ", ".join(f"{name} {texts[name][row].as_py()}" for name in names.values())
            raise InputError(f"{self._locate(names['year'])(row)} is not a possible date: {spelled}.")
        return date_text.Written(stamps, None if "day" in whole else "month" if "month" in whole else "year")

    def _field(self, name: str, text: pa.Array) -> Floats:
        spellings, codes = cells.distinct(text)
        if all(map(date_text.is_month_name, spellings)):
            return np.array([date_text.month_number(month) for month in spellings], dtype=np.float64)[codes]
        return self._numbers(name)

    def _plain(self, name: str, text: pa.Array) -> tuple[Axis, Ints]:
        spellings, codes = cells.distinct(text)
        timed = role_of(name, numeric=True) in ("time", "row", "column") and cells.is_number(spellings[0])
        # Beyond 15 digits, two identifiers could be one float.
        if timed or all(cells.is_number(item) and not (len(item) > 15 and item.isdecimal()) for item in spellings):
            labels, codes = np.unique(self._numbers(name), return_inverse=True)
            role = role_of(name, numeric=True)
            return Axis(name, role, labels.size, labels, units=self.table.units_of(name)), codes
        labels, ranks = np.unique(
            [unicodedata.normalize("NFC", " ".join(item.split())) for item in spellings], return_inverse=True
        )
        return Axis(name, "place", labels.size, labels), ranks[codes]


def _decimal_years(years: Floats) -> date_text.Written | None:
    """1850.5 stands for a year, and 1850.04 for a month, where that keeps them all apart."""
    gaps = np.diff(np.unique(years))
    if gaps.size and abs(gaps.min() - 1) < 0.01:
        return date_text.Written(np.floor(years).astype(np.int64) * dates.YEAR, "year")
    if gaps.size and 0.9 < 12 * gaps.min() < 1.1:
        return date_text.Written(np.floor(years * 12 + 0.1).astype(np.int64) * dates.MONTH, "month")
    return None
