"""Time coordinates of the CF conventions, and those that xarray has decoded already, as dates."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import cftime
import numpy as np
import xarray as xr

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints, sorted_distinct
from simverdict.data.wording import bare, quote
from simverdict.errors import InputError
from simverdict.readers.cf_names import attribute
from simverdict.readers.time_axis import ParsedDates

Decoded = TypeVar("Decoded")
_CALENDARS = {
    **dict.fromkeys(("standard", "gregorian", "proleptic_gregorian", "utc", "tai"), "standard"),
    **dict.fromkeys(("noleap", "no_leap", "365_day", "365_days", "365"), "noleap"),
    **dict.fromkeys(("all_leap", "366_day", "366_days", "366"), "all_leap"),
    **dict.fromkeys(("360_day", "360_days", "360"), "360_day"),
    "julian": "julian",
}
_SINCE = re.compile(
    r"(?P<unit>\w+)\s+since\s+(?P<year>-?\d+)(?:[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?)?"
    r"(?:[\s_t]+(?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:\.\d*)?))?)?)?"
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[-+]|(?<=\s))(?P<hours>\d\d??):?(?P<minutes>\d\d)?)?",
    re.IGNORECASE,
)
_ABSOLUTE = re.compile(r"(day|month|year) as %Y(%m)?(%d)?(\.%f)?")  # CDO's
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[_T ]\d\d(?::\d\d){0,2})?")  # as WRF writes its times
_CODER = xr.coders.CFDatetimeCoder(use_cftime=False, time_unit="ms")


@dataclass(frozen=True)
class Time:
    """The dates that a time coordinate holds, with their calendar."""

    parsed: ParsedDates
    calendar: str
    kept: Ints | None = None  # the records that `parsed` holds, where some cover no time
    lost_bounds: str | None = None  # named, but not there


def read(dataset: xr.Dataset, name: str, methods: str = "") -> Time | None:
    """Return the dates of a coordinate, or None if it holds something else. `methods` are `cell_methods`."""
    item = dataset.variables.get(name)
    if item is None or (time := _dates(name, item, item.attrs)) is None:
        return None
    named = [each for key in ("climatology", "bounds") if (each := attribute(item, key))]
    # Before CF, a climatology was marked by the year 0, which the real calendar lacks.
    year_zero = time.calendar == "standard" and not (time.parsed.stamps // dates.YEAR).any()
    climatology = _names_a_climatology(dataset, item, time) or "over years" in methods or year_zero
    time = replace(time, parsed=replace(time.parsed, climatology=climatology))
    edges = next((dataset.variables[each] for each in named if each in dataset.variables), None)
    if re.search(rf"\b(time|{re.escape(name)}): *point", methods) and not climatology:
        return time
    if edges is None or edges.size != 2 * item.size:
        return replace(time, lost_bounds=named[0] if named and not climatology else None)
    edges = edges.transpose(*item.dims, ..., missing_dims="ignore")
    if edges.isnull().all() or (bounds := _dates(name, edges, {**item.attrs, **edges.attrs}, item)) is None:
        return time
    return _bounded(time, np.sort(bounds.parsed.stamps.reshape(-1, 2)))


def _names_a_climatology(dataset: xr.Dataset, item: xr.Variable, time: Time) -> bool:
    """Return whether `climatology` names its bounds, even lost ones. Some files write their baseline's years there."""
    named = attribute(item, "climatology")
    if not named or named in dataset.variables:
        return bool(named)
    return attribute(item, "bounds") not in dataset.variables and bool(np.ptp(time.parsed.stamps) < dates.YEAR)


def _bounded(time: Time, bounds: Ints) -> Time:
    days = np.diff(dates.elapsed(bounds, time.calendar))[:, 0] / dates.DAY
    if not days.any():
        return time
    parsed = time.parsed
    if parsed.climatology:  # its bounds run from the start in the first year to the end in the last
        months = np.median(np.diff(bounds) % dates.YEAR) / dates.MONTH
        steps: dict[float, dates.Step] = {1: "month", 3: "quarter"}
        step = steps.get(round(months)) if abs(months - round(months)) < 0.15 else None
        if np.ptp(bounds[:, 0] % dates.DAY):  # the hours of a typical day
            step = "instant"
        # Seasons go by their first month, as other seasons do.
        stamps = dates.floor(parsed.stamps, "year") + bounds[:, 0] % dates.YEAR if step else parsed.stamps
        return replace(time, parsed=replace(parsed, stamps=stamps, bounds=bounds, precision=step))
    # Some models write their initial state as a mean over no time.
    kept = np.flatnonzero(days)
    offsets = None if parsed.offsets is None else parsed.offsets[kept]
    parsed = replace(parsed, stamps=parsed.stamps[kept], offsets=offsets).between(bounds[kept], time.calendar)
    return Time(parsed, time.calendar, None if days.all() else kept)


def _dates(name: str, item: xr.Variable, attributes: dict[Any, Any], owner: xr.Variable | None = None) -> Time | None:
    if getattr(item.dtype, "tz", None):
        local = item.to_index().tz_localize(None).to_numpy()
        offsets = (local - item.to_index().tz_convert(None).to_numpy()).astype("m8[ms]").astype(np.int64)
        return Time(ParsedDates(dates.from_datetime64(local), offsets=offsets), "standard")
    values, unit = item.values.reshape(-1), str(attributes.get("units", "")).strip()
    numeric = values.dtype.kind in "fiu"
    if values.dtype.kind in "OSU" and bare(name) in ("time", "times", "date") and isinstance(values[0], str | bytes):
        texts = np.char.strip(values.astype(str))
        values = np.char.replace(texts, "_", "T").astype("M8[s]") if all(map(_ISO.fullmatch, texts)) else values
    if numeric and bare(name) in ("year", "years") and " since " not in unit:
        return None if (values % 1).any() else Time(ParsedDates(dates.stamp(values.astype(int)), "year"), "standard")
    decoded = values.dtype.kind == "M" or (values.size and isinstance(values[0], cftime.datetime))
    if not (decoded or (numeric and re.search(r"(?i) since +-?\d| as %Y", unit))):
        return None
    if xr.Variable("t", values).isnull().any() or (numeric and np.abs(values).max() > 1e30):
        raise InputError(f"Its coordinate {quote(name)} has missing values. The file may be unfinished.")
    if "month_lengths" in attributes and str(attributes.get("calendar")).strip().lower() not in _CALENDARS:
        raise InputError(
            f"Its {quote(name)} defines a calendar of its own by `month_lengths`, whose dates cannot be lined up with "
            "others. Convert it to a calendar that CF names, such as `noleap`."
        )
    if decoded:
        return _once(_decoded, values, str((item if owner is None else owner).encoding.get("units", "")))
    calendar = str(attributes.get("calendar", attributes.get("calendar_type", "standard"))).strip().lower()
    try:
        return Time(_once(_from_numbers, values, unit, calendar), _CALENDARS[calendar])
    except (ValueError, KeyError, OverflowError):
        raise InputError(
            f"Its times, in {quote(unit)} of the calendar {quote(calendar)}, cannot be read as dates. Mend the `units` "
            f"or `calendar` attribute of {quote(name)}."
        ) from None


def _once(decode: Callable[..., Decoded], values: np.ndarray, *facts: str) -> Decoded:
    """Decode times, unless they were decoded just now: members and runs mostly have the same ones."""
    if values.dtype.kind == "O":
        return decode(values, *facts)
    decoded: Decoded = _of_bytes(decode, values.tobytes(), values.dtype, *facts)
    return decoded


@lru_cache(maxsize=2)  # the times and their bounds
def _of_bytes(decode: Callable[..., Any], content: bytes, dtype: np.dtype, *facts: str) -> Any:
    return decode(np.frombuffer(content, dtype), *facts)


def _decoded(values: np.ndarray, unit: str) -> Time:
    """Return decoded times on the file's clock again, from xarray's UTC, so that a day keeps its date."""
    calendar = "standard" if values.dtype.kind == "M" else _CALENDARS.get(values[0].calendar, "standard")
    times = dates.elapsed(dates.from_datetime64(values) if values.dtype.kind == "M" else _stamps(values), calendar)
    offset = _offset(found) if (found := _SINCE.fullmatch(unit.strip())) else None
    return Time(_on_clock(dates.from_elapsed(_rounded(times) + (offset or 0), calendar), offset), calendar)


def _from_numbers(values: np.ndarray, unit: str, calendar: str) -> ParsedDates:
    if found := _ABSOLUTE.fullmatch(unit):
        whole, fraction = np.divmod(values.astype(np.float64), 1)
        digits = whole.astype(np.int64) * {"day": 1, "month": 100, "year": 10_000}[found[1]]
        seconds = np.round(fraction * 86_400).astype(np.int64) * (found[1] == "day")
        months, days = np.maximum([digits // 100 % 100, digits % 100], 1)
        stamps = dates.stamp(digits // 10_000, months, days, seconds * 1000)
        return ParsedDates(stamps, None if found[1] == "day" else dates.STEP_OF[found[1]], utc=True)
    if not (found := _SINCE.fullmatch(unit)):
        raise ValueError(unit)
    year, month, day = (int(found[part] or 1) for part in ("year", "month", "day"))
    word = found["unit"].lower()
    if word.removesuffix("s") in ("month", "year", "calendar_month", "calendar_year", "common_year"):
        # To UDUNITS these have one fixed length, but their writers mean those of the calendar.
        months = np.floor(values * (12 if "year" in word else 1) + 0.1).astype(np.int64)
        stamps = dates.stamp(year, month + months)
        return ParsedDates(stamps, "year" if dates.infer_step(stamps) == "year" else "month")
    clock = sum(float(found[part] or 0) * dates.DURATION[part] for part in ("hour", "minute", "second"))
    after = _rounded(values.astype(np.float64) * _milliseconds(word) + clock)
    if values.dtype == np.float32:  # twenty years on, it holds a count of days only to the nearest 42 seconds
        blur = np.spacing(np.abs(values)) * _milliseconds(word)
        for grain in (60_000, 600_000, 3_600_000):
            nearest = np.round(after / grain).astype(np.int64) * grain
            after = nearest if (np.abs(nearest - after) <= blur / 2 + 500).all() and blur.max() > 1000 else after
    return _on_clock(_after(year, month, day, after, calendar), _offset(found))


def _after(year: int, month: int, day: int, milliseconds: Ints, calendar: str) -> Ints:
    if _CALENDARS[calendar] != "standard" or year < 1:
        return dates.later(dates.stamp(year, month, day), milliseconds, _CALENDARS[calendar])
    calendar = "standard" if calendar in ("utc", "tai") else calendar  # they differ by under a minute
    since = f"milliseconds since {year:04d}-{month:02d}-{day:02d}"
    with suppress(ValueError, OverflowError):  # the standard calendar is the Julian one before 1582, which numpy lacks
        times = _CODER.decode(xr.Variable("t", milliseconds, {"units": since, "calendar": calendar}))
        return dates.from_datetime64(times.values)
    return _stamps(cftime.num2date(milliseconds, since, calendar))


def _milliseconds(unit: str) -> float:
    if unit.removesuffix("s") in dates.DURATION:
        return dates.DURATION[unit.removesuffix("s")]
    import cf_units

    return float(cf_units.Unit({"hrs": "hr", "mins": "min", "secs": "s"}.get(unit, unit)).convert(1.0, "ms"))


def _offset(found: re.Match[str]) -> int | None:
    if not found["hours"]:
        return 0 if found["utc"] else None
    return (int(found["hours"]) * 60 + int(found["minutes"] or 0)) * (-60_000 if found["sign"] == "-" else 60_000)


def _on_clock(stamps: Ints, offset: int | None) -> ParsedDates:
    return ParsedDates(stamps, offsets=None if offset is None else np.full(stamps.size, offset), utc=True)


def _rounded(milliseconds: Floats | Ints) -> Ints:
    """Return times in whole seconds, unless they are closer than a minute: floats fall just short of theirs."""
    if np.abs(milliseconds).max() > 1e18:
        raise OverflowError
    apart = np.diff(sorted_distinct(milliseconds))
    grain = 1 if ((apart > 1) & (apart < 59_000)).any() or (apart.size and apart.max() <= 1) else 1000
    return np.round(milliseconds / grain).astype(np.int64) * grain


def _stamps(moments: Any) -> Ints:
    fields = [(t.year, t.month, t.day, (t.hour * 60 + t.minute) * 60 + t.second, t.microsecond) for t in moments]
    year, month, day, second, microsecond = np.array(fields, dtype=np.int64).T
    return dates.stamp(year, month, day, second * 1000 + microsecond // 1000)
