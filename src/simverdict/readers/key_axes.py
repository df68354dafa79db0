"""The columns of a key as axes: dates, numbers or names."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Axis, role_of
from simverdict.data.wording import bare, quote
from simverdict.errors import InputError
from simverdict.readers.bound_columns import as_bounds
from simverdict.readers.key_names import (
    DATE_NAMES,
    FIELDS,
    MIDNIGHT,
    bound_columns,
    clock_bounds,
    is_date_field,
)
from simverdict.readers.source import Source
from simverdict.readers.tables import Table
from simverdict.readers.text import cells, date_text
from simverdict.readers.time_axis import ParsedDates
from simverdict.readers.zones import with_zone_of_header, with_zones

_WATER_YEARS = frozenset({"wateryear", "wy", "hydrologicalyear"})
_NOT_AS_A_NUMBER = re.compile(r"\d+\.\d*[1-9]0+|\d+[EeDd]\d+")


class EmptyKeyError(InputError):
    """A row has no key."""


@dataclass(frozen=True)
class KeyColumns:
    """Reads the key's columns, in some rows of a table."""

    table: Table
    source: Source
    rows: Ints | None

    def axes(self, names: list[str]) -> list[tuple[Axis, Ints]]:
        """Return the axes that the named columns make, each with the place of every row on it."""
        texts = {name: self._text(name) for name in names}
        fields = {FIELDS[bare(name)]: name for name in names if is_date_field(name)}
        dated = next((name for name in names if self._holds_dates(name, texts[name])), None)
        used: list[str | None]
        calendar = None
        if pair := bound_columns(self.table, names, self.source):
            clocks = clock_bounds(self.table, names)
            dated, used = pair[0], [*pair, *clocks]
            written, calendar = self._intervals(pair, clocks, texts)
        elif dated:
            clock = next((name for name in names if date_text.is_clock(texts[name][0].as_py())), fields.get("hour"))
            used, written = [dated, clock], self._dates(dated, clock, texts)
        elif "year" in fields and (found := self._from_fields(fields, texts)):
            used, written = list(fields.values()), found
        else:
            return [self._water_years(name, texts[name]) or self._plain(name, texts[name]) for name in names]
        others = [self._plain(name, texts[name]) for name in names if name not in used]
        written = with_zones(written, self.table, self.source, self.rows)
        for name in filter(None, used):
            written = with_zone_of_header(written, f"{name} {self.table.units.get(name, '')}", self.source)
        label = dated or (fields["year"] if len(fields) == 1 else "date")
        return [written.on_axis(label, self.source, calendar), *others]

    def _text(self, name: str) -> pa.Array:
        text = cells.as_text(cells.take(self.table.column(name), self.rows))
        if (empty := cells.matches(text, "|NaN|nan|NaT")).any():
            raise EmptyKeyError(f"{self._locate(name)(int(empty.argmax()))} is empty, but it is part of the `key`.")
        return text

    def _locate(self, name: str) -> cells.Locate:
        return self.table.locator(name, self.rows)

    def _numbers(self, name: str) -> Floats:
        numbers = self.table.numbers(name, Source(path="-", decimal=self.source.decimal), self.rows)
        if not (finite := np.isfinite(numbers)).all():
            raise EmptyKeyError(f"{self._locate(name)(int(finite.argmin()))} is missing, but it is part of the `key`.")
        return numbers

    @staticmethod
    def _holds_dates(name: str, text: pa.Array) -> bool:
        some = cells.take(text, np.arange(0, len(text), max(1, len(text) // 50))).to_pylist()
        if 2 * sum(date_text.is_date(item) is not None for item in some) >= len(some):
            return True
        # Under `time`, 2000 and 200001 may as well be seconds.
        shortest = 4 if bare(name) in DATE_NAMES else 8 if "time" in bare(name) or "date" in bare(name) else math.inf
        shortest = 6 if bare(name) == "timestamp" else shortest  # FLUXNET's months
        if all(len(item) >= shortest and date_text.is_compact_date(item) for item in some):
            return True
        return bare(name) in DATE_NAMES and not any(cells.is_number(item) for item in some)

    def _dates(self, name: str, clock: str | None, texts: dict[str, pa.Array]) -> ParsedDates:
        text = _with_clock(texts[name], texts[clock]) if clock else texts[name]
        header = f"{name} {self.table.units.get(name, '')}"
        return date_text.parse(text, self._locate(name), self.source.date_order, header)

    def _water_years(self, name: str, text: pa.Array) -> tuple[Axis, Ints] | None:
        """Read years that are named as water years. As if dated in September, `aggregate: year` refuses them."""
        if bare(name) not in _WATER_YEARS or not cells.matches(text, r"[12]\d{3}").all():
            return None
        axis, codes = ParsedDates(dates.stamp(self._numbers(name).astype(np.int64)), "year").on_axis(name, self.source)
        return replace(axis, yearly_in=None if self.source.step else 9), codes

    def _intervals(self, pair: list[str], clocks: list[str], texts: dict[str, pa.Array]) -> tuple[ParsedDates, str]:
        """Read a start, an end and their calendar. They are parsed as one, for one order of day and month."""
        first, last = pair
        size, header = len(texts[first]), f"{first} {self.table.units.get(first, '')}"

        def locate(row: int) -> str:
            return self._locate(first if row < size else last)(row % size)

        written = [_with_clock(texts[name], texts[clocks[i]]) if clocks else texts[name] for i, name in enumerate(pair)]
        both = date_text.parse(pa.concat_arrays(written), locate, self.source.date_order, header)
        offsets = (None, None) if both.offsets is None else np.split(both.offsets, 2)
        starts, ends = (
            ParsedDates(at, both.precision, own) for at, own in zip(np.split(both.stamps, 2), offsets, strict=True)
        )
        calendar = dates.infer_calendar(both.stamps)
        if calendar == "noleap" and (np.diff(dates.elapsed(both.stamps, calendar).reshape(2, -1).T) > dates.DAY).any():
            calendar = "standard"  # longer intervals skip most dates, and 29 February with them
        if first == last:  # an end that is not after its start is on the next day
            ends = replace(ends, stamps=dates.later(ends.stamps, dates.DAY * (ends.stamps <= starts.stamps), calendar))
        bounds = as_bounds(starts, ends, calendar, with_clock=bool(date_text.has_clock(written[1][0].as_py())))
        if (backwards := bounds[:, 1] <= bounds[:, 0]).any():
            raise InputError(f"{self._locate(last)(int(backwards.argmax()))} is not after its start in {quote(first)}.")
        return starts.between(bounds, calendar), calendar

    def _from_fields(self, names: dict[str, str], texts: dict[str, pa.Array]) -> ParsedDates | None:
        fields = {field: self._field(name, texts[name]) for field, name in names.items()}
        year = fields["year"]
        if np.abs(year).max() > 1e7:
            return None
        if any((values % 1).any() for values in fields.values()):
            return _decimal_years(year) if len(fields) == 1 else None
        whole = {field: values.astype(np.int64) for field, values in fields.items()}
        month, day = whole.get("month", 1), whole.get("day", whole.get("doy", 1))
        minute = whole.get("minute", np.zeros_like(whole["year"]))
        clock = (whole.get("hour", 0) * 60 + minute) * 60_000
        if "month" in whole:
            days = dates.stamp(whole["year"], month, day)
            wrong = (days // dates.MONTH != whole["year"] * 12 + month - 1) | (days // dates.YEAR != year)
        else:
            days = dates.from_datetime64((dates.first_day(whole["year"] * 12, "standard") + day - 1).astype("M8[D]"))
            wrong = days // dates.YEAR != year
        if (wrong := wrong | date_text.impossible(days, clock) | (minute > 59)).any():
            row = int(wrong.argmax())
            spelled = ", ".join(f"{name} {texts[name][row].as_py()}" for name in names.values())
            raise InputError(f"{self._locate(names['year'])(row)} is not a possible date: {spelled}.")
        precision: dates.Step | None = (
            None if whole.keys() & {"day", "doy"} else "month" if "month" in whole else "year"
        )
        return date_text.at_clock(days, clock, precision)

    def _field(self, name: str, text: pa.Array) -> Floats:
        spellings, codes = cells.distinct(text)
        return np.array(months)[codes] if (months := _months_or_clocks(spellings)) else self._numbers(name)

    def _plain(self, name: str, text: pa.Array) -> tuple[Axis, Ints]:
        spellings, codes = cells.distinct(text)
        if ordinals := _months_or_clocks(spellings):
            labels, ranks = np.unique(ordinals, return_inverse=True)
            return Axis(name, "time", labels.size, labels, units="h" if ":" in spellings[0] else None), ranks[codes]
        timed = role_of(name, numeric=True) in ("time", "row", "column") and cells.is_number(spellings[0])
        # Beyond 15 digits, two identifiers could be one float. So could the gauges 12.7 and 12.70.
        numbers = all(cells.is_number(item) and not (len(item) > 15 and item.isdecimal()) for item in spellings)
        named = role_of(name, numeric=True) == "place" and any(map(_NOT_AS_A_NUMBER.fullmatch, spellings))
        if timed or (numbers and not named):
            labels, codes = np.unique(self._numbers(name), return_inverse=True)
            role = role_of(name, numeric=True)
            return Axis(name, role, labels.size, labels, units=self.table.units_of(name)), codes
        labels, ranks = np.unique(
            [unicodedata.normalize("NFC", " ".join(item.split())) for item in spellings], return_inverse=True
        )
        return Axis(name, "place", labels.size, labels), ranks[codes]


def _with_clock(days: pa.Array, clocks: pa.Array) -> pa.Array:
    hours = pc.replace_substring_regex(clocks, r"^(\d\d?)(?:\.0)?$", r"\1:00")
    return pc.binary_join_element_wise(pc.replace_substring_regex(days, MIDNIGHT, ""), hours, " ")


def _months_or_clocks(spellings: list[str]) -> list[float] | None:
    """The months of a climatology, or the hours of a day, as numbers: as text they would sort by the alphabet."""
    if all(map(date_text.is_month_name, spellings)):
        return [date_text.MONTHS.index(month[:3].lower()) + 1.0 for month in spellings]
    if all(re.fullmatch(r"\d+(:\d\d){1,2}", item) for item in spellings):
        return [sum(int(part) / 60**i for i, part in enumerate(item.split(":"))) for item in spellings]
    return None


def _decimal_years(years: Floats) -> ParsedDates | None:
    """1850.5 stands for a year, and 1850.04 for a month, where that keeps them all apart."""
    gaps = np.diff(np.unique(years))
    if gaps.size and abs(gaps.min() - 1) < 0.01:
        return ParsedDates(np.floor(years).astype(np.int64) * dates.YEAR, "year")
    if gaps.size and 0.9 < 12 * gaps.min() < 1.1:
        return ParsedDates(np.floor(years * 12 + 0.1).astype(np.int64) * dates.MONTH, "month")
    return None
