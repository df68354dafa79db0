"""Working out each slot's start, lead and valid time from any two of them, and the time axis of some slots."""

import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Axis
from simverdict.data.leads import MONTHS, SECONDS, common_unit, in_unit
from simverdict.data.slots import Slots
from simverdict.data.wording import quote
from simverdict.errors import InputError, StudyError
from simverdict.readers.forecasts.names import unit_named
from simverdict.readers.source import Source
from simverdict.readers.time_axis import ParsedDates

_FURTHEST = 1e15  # milliseconds: 30,000 years
_LONG = ("month", "quarter", "year")


class When(NamedTuple):
    """The start or the valid time of each slot: dates, or else plain numbers in `units`."""

    name: str
    times: ParsedDates | Floats
    calendar: str = "standard"
    units: str | None = None

    def take(self, index: Ints) -> "When":
        """Return the times at these positions."""
        if not isinstance(own := self.times, ParsedDates):
            return self._replace(times=own[index])
        offsets, bounds = (None if each is None else each[index] for each in (own.offsets, own.bounds))
        return self._replace(times=replace(own, stamps=own.stamps[index], offsets=offsets, bounds=bounds))


class Ahead(NamedTuple):
    """The lead of each slot, in the units that its file states."""

    name: str
    values: Floats
    units: str | None
    bounds: Floats | None = None  # (size, 2): the leads between which a value is a total or a mean


def slots_from(start: When | None, lead: Ahead | None, valid: When | None, source: Source) -> Slots:
    """Return the slots of which two or three of the start, the lead and the valid time are given."""
    if lead and not np.isfinite(lead.values).all():
        raise InputError(f"Its lead {quote(lead.name)} has missing values.")
    given = [each for each in (start, valid) if each]
    unit = lead and (unit_named(lead.units) or (None if lead.units not in (None, "", "1") else source.step))
    if unit == "year" or any(isinstance(each.times, ParsedDates) for each in given):
        start, valid = (each and _as_dates(each) for each in (start, valid))
    elif start is None or not isinstance(start.times, ParsedDates):
        return _of_numbers(start, lead, valid, unit, source)
    slots = _of_dates(start, lead, valid, unit)
    return replace(slots, step_is_unit=bool(lead and unit and not unit_named(lead.units)))


def _as_dates(when: When) -> When:
    """Take whole numbers as years."""
    if isinstance(years := when.times, ParsedDates):
        return when
    if (years % 1).any() or np.abs(years).max() > 1e5 or unit_named(when.units) not in (None, "year"):
        raise StudyError(f"Its {quote(when.name)} holds neither dates nor whole years, so its leads cannot be placed.")
    return when._replace(times=ParsedDates(dates.stamp(years.astype(np.int64)), "year"))


def _of_numbers(start: When | None, lead: Ahead | None, valid: When | None, unit: str | None, source: Source) -> Slots:
    """Where times are plain numbers, leads are given in their unit."""
    known = start or valid
    assert known and not isinstance(known.times, ParsedDates)
    own = unit_named(known.units) or (source.step if source.start else None)
    if lead and unit and not (own and common_unit([unit, own])):
        raise StudyError(
            f"Its {quote(lead.name)} is in {unit}s, but its {quote(known.name)} holds plain numbers, so the two cannot "
            "be added. Write the starts as dates."
        )
    if lead is None:
        assert start and valid
        leads = np.asarray(valid.times) - np.asarray(start.times)
    else:
        leads = lead.values * (in_unit(unit, own) if unit and own else 1)
    starts = np.asarray(start.times) if start else known.times - leads
    times = np.asarray(valid.times) if valid else starts + leads
    return Slots(starts, leads.round(9), own or "", dates.Times(times.round(9)))


def _of_dates(start: When | None, lead: Ahead | None, valid: When | None, unit: str | None) -> Slots:
    known = valid or start
    assert known and isinstance(known.times, ParsedDates)
    parsed, calendar = known.times, known.calendar
    if start and valid:
        assert isinstance(start.times, ParsedDates)
        starts, (leads, found) = start.times.stamps, _between(start.times.stamps, parsed, calendar)
        if lead:
            leads, found = lead.values, unit or _unit_that_fits(lead, leads, found)
    else:
        assert lead
        leads, found = lead.values, unit or _unit_that_fits(lead, lead.values, None)
        starts = parsed.stamps if start else _later(parsed.stamps, -leads, found, calendar)
    if valid is None:
        assert lead
        bounds = None if lead.bounds is None else _later(starts[:, None], np.sort(lead.bounds), found, calendar)
        precision = dates.STEP_OF[found] if found in MONTHS else None
        parsed = ParsedDates(_later(starts, leads, found, calendar), precision, parsed.offsets, bounds, utc=parsed.utc)
    times = dates.Times(parsed.stamps, parsed.bounds, parsed.offsets)
    return Slots(starts, leads.round(9), found, times, calendar, parsed.precision, parsed.utc)


def _between(starts: Ints, valid: ParsedDates, calendar: str) -> tuple[Floats, str]:
    """Return the leads from the starts to the valid times, and their unit."""
    if valid.precision in _LONG:
        unit, begins = "year" if valid.precision == "year" else "month", valid.stamps
        if valid.bounds is not None:
            begins = dates.from_elapsed(dates.elapsed(valid.bounds, calendar).sum(axis=1) // 2, calendar)
        length = MONTHS[unit] * dates.MONTH
        return (begins // length - starts // length).astype(np.float64), unit
    apart = dates.elapsed(valid.stamps, calendar) - dates.elapsed(starts, calendar)
    return (apart / dates.HOUR, "hour") if (apart % dates.DAY).any() else (apart / dates.DAY, "day")


def _unit_that_fits(lead: Ahead, leads: Floats, unit: str | None) -> str:
    """Return the unit in which a lead without one gives the `leads` that its dates show."""
    for each in (SECONDS if unit in SECONDS else MONTHS) if unit else ():
        if unit and np.allclose(lead.values * in_unit(each, unit), leads):
            return each
    if lead.units not in (None, "", "1"):
        raise StudyError(f"Its lead {quote(lead.name)} is in {quote(str(lead.units))}, which is no unit of time.")
    raise StudyError(f"Its lead {quote(lead.name)} has no unit. Give its source a `step`, such as `step: day`.")


def _later(stamps: Ints, leads: Floats, unit: str, calendar: str) -> Ints:
    """Return the times so many units on. Half a month on is still in the same month."""
    if np.abs(leads).max() * (SECONDS.get(unit) or MONTHS[unit] * 3e6) * 1000 > _FURTHEST:
        raise InputError(f"Its leads reach {np.abs(leads).max():.3g} {unit}s, which is no forecast.")
    if unit in MONTHS:
        return stamps + np.floor(leads * MONTHS[unit] + 1e-6).astype(np.int64) * dates.MONTH
    return dates.later(stamps, np.round(leads * SECONDS[unit]).astype(np.int64) * 1000, calendar)


def slots_of_axis(start: int, axis: Axis) -> Slots:
    """Return the slots of one forecast whose file has an axis of valid times."""
    times = axis.times or dates.Times(axis.coordinates)
    stamps, bounds = times.written, times.bounds
    if axis.step == "instant" and times.offsets is not None:  # back on the file's clock
        stamps = dates.later(stamps, times.offsets, axis.calendar)
        bounds = None if bounds is None else dates.later(bounds, times.offsets[:, None], axis.calendar)
    is_long = axis.step in _LONG
    valid = ParsedDates(axis.coordinates if is_long else stamps, axis.step if is_long else None, times.offsets, bounds)
    starts = When("", ParsedDates(np.full(axis.size, start)))
    return _of_dates(starts, None, When(axis.name, replace(valid, utc=axis.zone == "utc"), axis.calendar), None)


def start_in_path(text: str, source: Source) -> int:
    """Return the start that `{issued}` stands for in a file's path."""
    import pyarrow as pa

    from simverdict.readers.text import date_text  # which is slow to import

    spelled = re.sub(r"(?<=\d)[_T](\d\d)[zZ]?$", r" \1:00", text)
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(?:(\d\d)| (\d\d):00)?", spelled):
        year, month, day, *hours = compact.groups("")
        spelled = f"{year}-{month}-{day} {''.join(hours) or '00'}:00"  # ISO 8601 is read far more quickly
    try:
        parsed = date_text.parse(pa.array([spelled]), lambda _: "", source.date_order)
    except InputError:
        raise StudyError(
            f"`{{issued}}` stands for {quote(text)}, which is no date such as 2020-01-31 or 2020013112."
        ) from None
    return int(parsed.stamps[0])


def joined_slots(pieces: list[Slots]) -> Slots:
    """Return the slots of several files, one after another."""
    if len(pieces) == 1:
        return pieces[0]
    unit, calendars = common_unit(each.unit for each in pieces), {each.calendar for each in pieces}
    calendars = calendars - {"standard"} if all(calendars) else calendars  # a table shows `noleap` only in a leap year

    def of_all(name: str) -> np.ndarray | None:
        own = [getattr(each.valid, name) for each in pieces]
        return None if any(each is None for each in own) else np.concatenate(own)

    forms = {(each.valid.bounds is None, each.valid.offsets is None) for each in pieces}
    if unit is None or len(calendars) > 1 or len(forms) > 1:
        raise InputError("Its files differ in their kind of lead, or in their calendar, time zone or time bounds.")
    precisions = {each.precision for each in pieces}
    return replace(
        pieces[0],
        starts=np.concatenate([each.starts for each in pieces]),
        leads=np.concatenate([each.leads * in_unit(each.unit, unit) for each in pieces]).round(9),
        unit=unit,
        valid=dates.Times(np.concatenate([each.valid.written for each in pieces]), of_all("bounds"), of_all("offsets")),
        calendar=min(calendars, default="standard"),
        precision=precisions.pop() if len(precisions) == 1 else None,
        utc=any(each.utc for each in pieces),
    )


class ValidTimes:
    """Makes the time axis of some slots. What a value stands for is judged from all the leads together."""

    def __init__(self, slots: Slots, source: Source, observed_step: dates.Step | None) -> None:
        self._slots, self._observed_step = slots, observed_step
        self._source = source.model_copy(update={"step": None}) if slots.step_is_unit else source

    def of(self, chosen: Ints) -> tuple[Axis, Ints]:
        """Return the axis of the distinct valid times of these slots, and where each slot lies on it."""
        slots = self._slots
        if slots.valid.bounds is not None:  # which may be longer at later leads
            own = slots.valid.select(chosen)
            assert own.bounds is not None
            parsed = ParsedDates(own.written, offsets=own.offsets, utc=slots.utc).between(own.bounds, slots.calendar)
            return parsed.on_axis("valid time", self._source, slots.calendar)
        axis, codes = self.of_all
        held, codes = np.unique(codes[chosen], return_inverse=True)
        return axis.select(held), codes

    @cached_property
    def of_all(self) -> tuple[Axis, Ints]:
        """The axis of all the valid times, and where each slot lies on it."""
        slots, times = self._slots, self._slots.valid
        if not slots.calendar:
            labels, codes = np.unique(times.written, return_inverse=True)
            return Axis("valid time", "time", labels.size, labels, units=slots.unit or None), codes
        step = slots.precision or (dates.STEP_OF[slots.unit] if slots.unit in MONTHS else None)
        if step is None and not self._source.step and np.ptp(slots.starts):
            # Starts a month apart do not make monthly values, nor do leads of 24 and 48 hours make daily ones.
            hourly = self._observed_step == "instant" and SECONDS[slots.unit] < SECONDS["day"]
            step = "instant" if hourly or np.ptp(times.written % dates.DAY) else "day"
        parsed = ParsedDates(times.written, step, times.offsets, utc=slots.utc)
        return parsed.on_axis("valid time", self._source, slots.calendar)
