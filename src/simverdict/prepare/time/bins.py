"""The intervals over which values are merged: those of a calendar, or those that the observations state."""

from dataclasses import dataclass, replace

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Ints
from simverdict.data.field import Axis
from simverdict.prepare.calendar_period import CalendarPeriod
from simverdict.prepare.time import coverage
from simverdict.prepare.time.coverage import Spans


@dataclass(frozen=True, eq=False)
class Bins:
    """Intervals of time, as the values of one axis are to be merged over them."""

    name: str  # of one of them, for messages
    axis: Axis  # of the result, with a label for each
    spans: Spans  # in the calendar and on the clock of the values
    exact: bool = False  # whether it matters at what hour a day of the values begins


def by_calendar(axis: Axis, period: CalendarPeriod, observed: Axis | None) -> Bins:
    """Return all the hours, days, weeks, months, seasons or years that an axis reaches.

    They begin by the `observed` clock if that has a zone, and else by the axis's own.
    """
    labels, edges = _calendar_edges(axis, period)
    times = None
    if period.name == "hour" or period.first_month != 1:
        times = dates.Times(labels, edges)
    begins, ends = dates.elapsed(edges, axis.calendar).T
    clock = _clock(axis, observed)
    if axis.step == "instant" and axis.zone != "unknown" and clock:
        if period.name == "hour":  # its labels stay in UTC
            offsets = _offsets(clock, labels)
            begins, ends = begins - offsets % dates.HOUR, ends - offsets % dates.HOUR
            edges = dates.from_elapsed(np.column_stack([begins, ends]), axis.calendar)
            labels, times = edges[:, 0], dates.Times(edges[:, 0], edges, offsets)
        else:
            begins, ends = begins - _offsets(clock, edges[:, 0]), ends - _offsets(clock, edges[:, 1])
    result = replace(axis, size=labels.size, labels=labels, step=period.step, times=times, yearly_in=None)
    return Bins(period.noun, result, (begins, ends))


def _calendar_edges(axis: Axis, period: CalendarPeriod) -> tuple[Ints, Ints]:
    """Return the label of each period in reach of an axis, and the stamps at which it begins and ends."""
    stamps = axis.coordinates if axis.times is None or axis.times.bounds is None else axis.times.bounds
    margin = max(period.length, dates.LENGTH[axis.step or "day"], dates.DAY)
    reach = np.array([stamps.min() - 2 * margin, stamps.max() + 3 * margin])
    if period.length >= dates.MONTH:
        first, last = dates.floor(reach, "year")
        edges = np.arange(first - dates.YEAR, last + dates.YEAR, period.length) + (period.first_month - 1) * dates.MONTH
        edges = np.append(edges, edges[-1] + period.length)
        # A year has the number of its January.
        labels = dates.floor(edges[1:] - 1, "year") if period.step == "year" else edges[:-1]
    else:
        calendar = "standard" if period.step == "week" else axis.calendar
        first, last = dates.elapsed(dates.floor(reach, "week" if period.step == "week" else "day"), calendar)
        edges = dates.from_elapsed(np.arange(first, last + 14 * dates.DAY, period.length), calendar)
        labels = edges[:-1]
    return labels, np.column_stack([edges[:-1], edges[1:]])


def of_observed(axis: Axis, observed: Axis) -> Bins:
    """Return the intervals of the observed values, by their bounds or else by their step, for a run's axis.

    Whole days, months and years go on beyond the observed record, and are those of the run's calendar.
    """
    assert observed.step
    if is_regular(observed):
        return _like(axis, observed, observed.step)
    bounds = coverage.stated_bounds(observed)
    if bounds is None:
        spans = coverage.intervals(observed)
        assert spans
        bounds = dates.from_elapsed(np.column_stack(spans), observed.calendar)
    times = dates.elapsed(bounds, axis.calendar)
    # Times of day are kept in UTC, and dates on the local clock.
    if axis.step == "instant" != observed.step and axis.zone != "unknown" and (clock := _clock(axis, observed)):
        times = times - _offsets(clock, bounds)
    elif observed.step == "instant" != axis.step and observed.zone != "unknown" and (clock := _clock(observed, axis)):
        times = times + _offsets(clock, bounds)
    return Bins("interval", replace(observed, calendar=axis.calendar), (times[:, 0], times[:, 1]), exact=True)


def _like(axis: Axis, observed: Axis, step: dates.Step) -> Bins:
    """Return days, weeks, months or years that begin when the observed ones do."""
    bins, shift = by_calendar(axis, CalendarPeriod(step), observed), coverage.phase(observed) or 0
    if not shift:
        return bins
    begins, ends = bins.spans
    if step == "year":
        edges = bins.axis.coordinates, bins.axis.coordinates + dates.YEAR
        moved = [dates.elapsed(at + shift, axis.calendar) - dates.elapsed(at, axis.calendar) for at in edges]
        return replace(bins, spans=(begins + moved[0], ends + moved[1]))
    return replace(bins, spans=(begins + shift, ends + shift))


def is_regular(axis: Axis) -> bool:
    """Return whether all values are of whole days, weeks, months or years that begin alike, or state no other."""
    if axis.step in (None, "instant", "quarter"):
        return False
    bounds = coverage.stated_bounds(axis)
    if bounds is None:
        return True
    assert axis.step
    shift = 0 if axis.step in ("week", "month") else coverage.phase(axis) or 0
    edges = np.column_stack([axis.coordinates, dates.following(axis.coordinates, axis.step)])
    if axis.step == "year":
        edges, shift = edges + shift, 0
    return np.array_equal(dates.elapsed(bounds, axis.calendar), dates.elapsed(edges, axis.calendar) + shift)


def _clock(axis: Axis, other: Axis | None) -> Axis | None:
    """Return the axis whose zone says when days begin: the `other` if it has one, or has times of day."""
    zoned = other is not None and other.times is not None and other.times.offsets is not None
    clock = other if other and (zoned or other.step == "instant") else axis
    return clock if clock.times and clock.times.offsets is not None else None


def _offsets(clock: Axis, stamps: Ints) -> Ints:
    """Return the offset from UTC that an axis with a zone has at each of some local times."""
    assert clock.times
    assert clock.times.offsets is not None
    offsets, local = clock.times.offsets, clock.coordinates
    if clock.step == "instant":
        local = dates.later(local, offsets, clock.calendar)
    return offsets[np.maximum(np.searchsorted(local, stamps, side="right") - 1, 0)]
