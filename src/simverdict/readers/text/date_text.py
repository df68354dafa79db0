"""Dates as they are written in tables."""

import re
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simverdict.data import dates
from simverdict.data.arrays import Bools, Ints
from simverdict.readers.text import cells
from simverdict.readers.time_axis import ParsedDates

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?i:(?:{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?)\.?"
_ZONE = r"Z|UTC|GMT|[+-][01]\d(?::?[0-5]\d)?"
_CLOCK = rf"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>(?i:[ap]m))? ?(?P<zone>{_ZONE})?"
_TIME = rf"(?:(?:[T_]|,? +){_CLOCK})?"
_DAY = (
    rf"\d{{4}}[-/. ]?{_NAME}[-/ ]\d\d?|\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d\d:\d\d:\d{{4}}"
    rf"|\d\d?\.?[-/ ]?{_NAME}[-/ ,]*\d\d(?:\d\d)?|{_NAME}[-/ ]\d\d?(?:st|nd|rd|th)?[-/ ,]+\d{{4}}"
)
_MONTH = rf"\d{{4}}[-/M]\d\d?|\d\d?[-/]\d{{4}}|{_NAME}[-/ ,]*\d{{4}}|\d{{4}}[-/ ]{_NAME}"
_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%Y %m", "%m %Y", "%b %Y", "%Y %b", "%Y")
_ORDERS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y"}
_ORDER_IN_HEADER = {"dmy": r"(?i)(?:dd?|tt|jj)\W?mm?\W?(?:yy|jj|aa)", "mdy": r"(?i)mm?\W?dd?\W?yy"}

is_date = re.compile(rf"(?:{_DAY}){_TIME}|{_MONTH}").fullmatch
is_month = re.compile(_MONTH).fullmatch
is_clock = re.compile(_CLOCK).fullmatch
has_clock = re.compile(r"(?<![\d:])\d\d?:\d\d(?!:\d{4})").search
is_offset = re.compile(_ZONE).fullmatch
is_month_name = re.compile(_NAME).fullmatch
# These are also numbers, and so are dates only in a column that is said to hold dates.
is_compact_date = re.compile(r"[012]\d{3}(?:(?:0[1-9]|1[012])(?:[0-3]\d(?:[T_ ]?[012]\d[\d:]{0,6}Z?)?)?)?").fullmatch


def parse(text: pa.Array, locate: cells.Locate, order: str | None = None, header: str = "") -> ParsedDates:
    """Read trimmed text as dates, in any mixture of spellings.

    Where day and month cannot be told apart, `order` says which comes first, or else a `header` such as `dd/mm/yyyy`.
    """
    with suppress(pa.ArrowInvalid):  # nearly always they are plain ISO 8601
        return ParsedDates(dates.from_datetime64(np.asarray(text.cast(pa.timestamp("ms")))))
    refuse = partial(cells.refuse, text, locate)
    spaced = pc.replace_substring_regex(text, r"^(\d{8})[T_ ]?(\d\d):?(\d\d)?:?(\d\d)?(Z?)$", r"\1 \2:\3:\4\5")
    spaced = pc.replace_substring_regex(pc.replace_substring(spaced, "::", ":00:"), ":(Z?)$", r"\1")
    found = pc.extract_regex(spaced, rf"^(?P<day>{_DAY}|{_MONTH}|\d{{4}}(?:\d\d){{0,2}}){_TIME}$")
    refuse(np.asarray(found.is_null()), "which is not a date. Write it as 2020-01-31")
    spellings, codes = cells.distinct(found.field("day"))
    words = pd.Series(spellings).str.replace(r"^(\d{4})(\d\d)(\d\d)?$", r"\1 \2 \3", regex=True)
    words = words.str.replace(r"(?i)([a-z]{3})[a-z]*|st|nd|rd|th|[-/.,:M]", r" \1 ", regex=True)
    words = words.str.replace(" +", " ", regex=True).str.strip()
    refuse(~words.str.contains(r"\d{4}").to_numpy()[codes], "whose year has only two digits. Write it as 2020-01-31")
    sizes = words.str.count(" ").to_numpy()[codes]
    refuse(sizes < sizes.max(), f"which gives no {'day' if sizes.max() == 2 else 'month'}, while other rows do")
    by_order = {name: _days(words, layout) for name, layout in _ORDERS.items() if order in (None, name)}
    spelled = [days for name, days in by_order.items() if re.search(_ORDER_IN_HEADER[name], header)]
    readings = [days for days in spelled if (days >= 0).all()] or list(by_order.values())
    days = min(readings, key=lambda stamps: np.count_nonzero(stamps < 0))[codes]
    clock, offsets = _clock(found)
    refuse((days < 0) | impossible(days, clock), "which is not a possible date")
    if all((stamps >= 0).all() for stamps in readings):
        doubt = "in which day and month cannot be told apart. Set `date_order` to `dmy` or `mdy`"
        refuse((readings[0] != readings[-1])[codes], doubt)
    zoned = ~np.isnan(offsets)
    refuse(~zoned & zoned.any(), "which gives no time zone, while other rows do")
    precisions: tuple[dates.Step | None, ...] = ("year", "month", None)
    return at_clock(days, clock, precisions[sizes[0]], offsets.astype(np.int64) if zoned.any() else None)


def _days(words: pd.Series, numeric: str) -> Ints:
    """Stamps, or −1. pandas knows no 30 February, which a model's calendar may have: that is read as the 28th."""
    stamps = np.full(len(words), -1)
    for day in (28, 29, 30):
        for layout in (_FORMATS[0], numeric, *_FORMATS[1:]):
            if not (rows := np.flatnonzero(stamps < 0)).size:
                return stamps
            texts = words.iloc[rows] if day == 28 else words.iloc[rows].str.replace(rf"\b{day}\b", "28", regex=True)
            times = pd.to_datetime(texts, format=layout, errors="coerce").to_numpy()
            stamps[rows[~np.isnat(times)]] = dates.from_datetime64(times[~np.isnat(times)]) + (day - 28) * dates.DAY
    return stamps


def _clock(found: pa.StructArray) -> tuple[Ints, np.ndarray]:
    """Milliseconds into the day, or −1, and offsets from UTC, or NaN."""
    hour, minute, second = (
        np.asarray(pc.utf8_lpad(found.field(name), 1, "0").cast(pa.float64())) for name in ("hour", "minute", "second")
    )
    half = np.asarray(pc.index_in(pc.utf8_lower(found.field("half")), pa.array(["am", "pm"])).fill_null(-1))
    clock = ((np.where(half < 0, hour, hour % 12 + 12 * half) * 60 + minute) * 60 + second) * 1000
    zones, codes = cells.distinct(found.field("zone"))
    offsets = [offset_of(zone) if zone else np.nan for zone in zones]
    return np.where(minute > 59, -1, clock.round()).astype(np.int64), np.array(offsets)[codes]


def offset_of(zone: str) -> int:
    """Return how many milliseconds a zone such as `+05:30` is ahead of UTC."""
    return round(-pd.Timestamp(f"1970-01-01 00:00 {zone}").timestamp() * 1000)


def impossible(days: Ints, clock: Ints) -> Bools:
    """Return which rows have a day that their calendar lacks, or a time outside 00:00 to 24:00."""
    return (days % dates.MONTH >= _month_length(days)) | (clock < 0) | (clock > dates.DAY)


def at_clock(days: Ints, clock: Ints, precision: dates.Step | None, offsets: Ints | None = None) -> ParsedDates:
    """Join days and times of day. Times that run to 24:00, and have no 00:00, mark the end of each step."""
    last = days % dates.MONTH + clock == _month_length(days)
    stamps = np.where(last, dates.floor(days, "month") + dates.MONTH, days + clock)
    return ParsedDates(
        stamps, precision, offsets, stamp="end" if clock.min() > 0 and clock.max() == dates.DAY else None
    )


def _month_length(days: Ints) -> Ints:
    months, calendar = days // dates.MONTH, dates.infer_calendar(days)
    return (dates.first_day(months + 1, calendar) - dates.first_day(months, calendar)) * dates.DAY
