"""Dates in any calendar, as integers.

A stamp counts milliseconds in a calendar whose months all have 31 days. So every real calendar's dates fit, equal
dates have equal stamps, and the month or year of a stamp is one division away.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints, sorted_distinct

Step = Literal["instant", "day", "week", "month", "quarter", "year"]

HOUR = 3_600_000
DAY = 24 * HOUR
MONTH = 31 * DAY
YEAR = 12 * MONTH
LENGTH: dict[Step, int] = {
    "instant": 1,
    "day": DAY,
    "week": 7 * DAY,
    "month": MONTH,
    "quarter": 3 * MONTH,
    "year": YEAR,
}
# The values of a source's `step`: how long those are that never vary, and what each makes of a date.
DURATION = {"second": 1000, "minute": 60_000, "hour": HOUR, "day": DAY, "week": 7 * DAY}
STEP_OF: dict[str, Step] = {"second": "instant", "minute": "instant", "hour": "instant"}
STEP_OF |= {step: step for step in LENGTH}
ADJECTIVE: dict[Step, str] = {
    "instant": "sub-daily",
    "day": "daily",
    "week": "weekly",
    "month": "monthly",
    "quarter": "quarterly",
    "year": "annual",
}

# Annual means are stamped at either end of the year or, as on 1 July, at its middle.
_MIDDLE_DAYS = (5 * 31 + 29, 6 * 31, 6 * 31 + 1)
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_EPOCH_MONTH = 1970 * 12


@dataclass(frozen=True, eq=False)
class Times:
    """What is known of each date of an axis beyond its label. Times of day are in UTC where their zone is known."""

    written: Ints  # the stamp, before it was made a day, month or year
    bounds: Ints | None = None  # (size, 2): the interval that the value covers
    offsets: Ints | None = None  # of the file's clock from UTC
    climatology: bool = False  # each value stands for that time in many years

    def select(self, index: Ints | slice) -> "Times":
        """Return what is known of the dates at these positions."""
        bounds, offsets = (None if each is None else each[index] for each in (self.bounds, self.offsets))
        return Times(self.written[index], bounds, offsets, self.climatology)


def stamp(year: Any, month: Any = 1, day: Any = 1, milliseconds: Any = 0) -> Ints:
    """Return the stamps of dates that are given by their year, month, day and time of day."""
    return np.asarray(year * YEAR + (month - 1) * MONTH + (day - 1) * DAY + milliseconds, dtype=np.int64)


def from_datetime64(times: np.ndarray) -> Ints:
    """Return the stamps of numpy's dates and times."""
    months = times.astype("M8[M]")
    return (months.astype(np.int64) + _EPOCH_MONTH) * MONTH + (times.astype("M8[ms]") - months).astype(np.int64)


def first_day(months: Ints, calendar: str) -> Ints:
    """Return the number of the day on which each month, counted from year 0, begins."""
    year, month = np.divmod(months, 12)
    if calendar == "360_day":
        return months * 30
    if calendar == "noleap":
        return year * 365 + _DAYS_BEFORE[month]
    if calendar == "all_leap":
        return year * 366 + _DAYS_BEFORE[month] + (month > 1)
    if calendar == "julian":
        return year * 365 + (year + 3) // 4 + _DAYS_BEFORE[month] + ((month > 1) & (year % 4 == 0))
    return np.asarray(months - _EPOCH_MONTH).astype("M8[M]").astype("M8[D]").astype(np.int64)


def elapsed(stamps: Ints, calendar: str) -> Ints:
    """Return the true milliseconds from a fixed origin to each stamp.

    A day that the calendar lacks falls on the end of its month.
    """
    months, within = np.divmod(stamps, MONTH)
    return np.minimum(first_day(months, calendar) * DAY + within, first_day(months + 1, calendar) * DAY)


def from_elapsed(times: Ints, calendar: str) -> Ints:
    """Return the stamps of times that are given in true milliseconds from the origin of `elapsed`."""
    if calendar == "standard":
        return from_datetime64(times.astype("M8[ms]"))
    # At most a month off, which the next line mends.
    months = (times // DAY * 4800 // first_day(np.array(4800), calendar)).astype(np.int64)
    months += (first_day(months + 1, calendar) * DAY <= times).astype(int) - (first_day(months, calendar) * DAY > times)
    return months * MONTH + times - first_day(months, calendar) * DAY


def later(stamps: Ints, milliseconds: Any, calendar: str) -> Ints:
    """Return the stamps that come so many true milliseconds after the given ones."""
    return from_elapsed(elapsed(stamps, calendar) + milliseconds, calendar)


def following(stamps: Ints, step: Step) -> Ints:
    """Return where the steps end that begin at these stamps. Weeks are those of the standard calendar."""
    return later(stamps, LENGTH[step], "standard") if step == "week" else stamps + LENGTH[step]


def duration(stamps: Ints, step: Step, calendar: str) -> Ints:
    """Return the true length in milliseconds of the step that holds each stamp."""
    begins = floor(stamps, step)
    return elapsed(following(begins, step), calendar) - elapsed(begins, calendar)


def lacked_by(calendar: str, stamps: Ints) -> Bools:
    """Return which of the stamps are dates that a calendar does not have."""
    return stamps % MONTH >= duration(stamps, "month", calendar)


def month_of(stamps: Ints) -> Ints:
    """Return the calendar month of each stamp, from 1 to 12."""
    return stamps // MONTH % 12 + 1


def floor(stamps: Ints, step: Step) -> Ints:
    """Return the start of the day, week, month or year that holds each stamp."""
    if step == "week":
        days = elapsed(stamps, "standard") // DAY
        return from_elapsed((days - (days + 3) % 7) * DAY, "standard")  # day 0 is a Thursday
    # Seasons need not begin in January, so a quarter keeps the month that it was stamped with.
    return stamps - stamps % LENGTH["month" if step == "quarter" else step]


def told_apart(starts: Ints) -> Ints:
    """Return rising stamps with each repeat a millisecond on, as labels for intervals that start together."""
    return starts + np.arange(starts.size) - np.searchsorted(starts, starts)


def infer_step(stamps: Ints) -> Step:
    """Return the step that each value stands for, judged from the spacing of the dates and their place in the month."""
    distinct = sorted_distinct(stamps)
    months, within = np.divmod(distinct, MONTH)
    day, clock = np.divmod(within, DAY)
    gaps = np.diff(months)
    same_place = np.ptp(day) == 0 or day.min() >= 27 or (day.min() >= 13 and day.max() <= 16)
    if gaps.size and gaps.min() > 0:
        mid_year = np.isin(distinct % YEAR // DAY, _MIDDLE_DAYS).all()
        if mid_year or (same_place and not (gaps % 12).any()):
            return "year"
        if same_place and gaps.size > 2 and not (gaps % 3).any():
            return "quarter"
        if same_place and (gaps.size > 1 or gaps[0] == 1):
            return "month"
    return "day" if np.ptp(clock) == 0 else "instant"


def unusual_month(stamps: Ints) -> int | None:
    """Return the month of dates that come once a year, unless annual means are usually stamped like that."""
    month = int(stamps[0] % YEAR // MONTH) + 1
    return None if month in (1, 12) or np.isin(stamps % YEAR // DAY, _MIDDLE_DAYS).all() else month


def infer_calendar(stamps: Ints) -> str:
    """Return the calendar that dates are in, judged from the days that they have and skip."""
    days = sorted_distinct(stamps // DAY)
    year, day_of_year = np.divmod(days, 12 * 31)
    if (day_of_year == 31 + 29).any() and not (days % 31 == 30).any():
        return "360_day"
    leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    skips = leap[:-1] & (day_of_year[:-1] == 31 + 27) & (np.diff(days) == 4)
    return "noleap" if skips.any() and not (day_of_year == 31 + 28).any() else "standard"


def decimal_years(stamps: Ints, calendar: str) -> Floats:
    """Return each stamp as its year and the share of that year that has passed."""
    return _decimal_years(np.asarray(stamps, np.int64).tobytes(), calendar).reshape(np.shape(stamps)).copy()


@lru_cache(maxsize=2)  # the sites of one file share their dates
def _decimal_years(packed: bytes, calendar: str) -> Floats:
    stamps = np.frombuffer(packed, np.int64)
    start, end = (elapsed(floor(stamps, "year") + later, calendar) for later in (0, YEAR))
    return np.asarray(stamps // YEAR + (elapsed(stamps, calendar) - start) / (end - start), dtype=np.float64)


def spell(value: int, step: Step) -> str:
    """Return a stamp as ISO text, to the precision of its step."""
    year, rest = divmod(int(value), YEAR)
    month, rest = divmod(rest, MONTH)
    day, clock = divmod(rest, DAY)
    parts = [f"{year:04d}", f"-{month + 1:02d}", f"-{day + 1:02d}"]
    if step != "instant":
        return "".join(parts[: {"year": 1, "quarter": 2, "month": 2, "week": 3, "day": 3}[step]])
    seconds, fraction = divmod(clock, 1000)
    time = f" {seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"
    return "".join(parts) + time + (f".{fraction:03d}" if fraction else "")
