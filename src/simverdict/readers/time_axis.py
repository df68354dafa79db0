"""Dates as a file gives them, made into an axis: what each value stands for, and on which clock."""

from dataclasses import dataclass, replace

import numpy as np

from simverdict.data import dates, spacing
from simverdict.data.arrays import Ints
from simverdict.data.field import Axis
from simverdict.errors import InputError
from simverdict.readers.source import Source, Stamp, zone_named

_SHARE_BEFORE = {"start": 0, "middle": 0.5, "end": 1}
_DAYS: dict[dates.Step, tuple[float, float]] = {
    "instant": (0, 0.95),
    "day": (0.95, 1.05),
    "month": (27, 32),
    "quarter": (88, 93),
    "year": (359, 367),
}


@dataclass(frozen=True, eq=False)
class ParsedDates:
    """A column of dates, by the clock on the wall."""

    stamps: Ints
    precision: dates.Step | None = None  # where the file itself says what each value stands for
    offsets: Ints | None = None  # from UTC, where the file writes a zone
    bounds: Ints | None = None  # (size, 2)
    stamp: Stamp | None = None  # where the file shows it, as the hours 01:00 to 24:00 do
    utc: bool = False  # no zone is written, but UTC is the format's convention
    climatology: bool = False

    def between(self, bounds: Ints, calendar: str) -> "ParsedDates":
        """Return the dates with the interval that each covers, and the step that suits those.

        Intervals that no step of the calendar tells apart, such as four weeks, go by their first day or time.
        """
        distinct = np.unique(bounds, axis=0) if (np.diff(bounds[:, 0]) <= 0).any() else bounds
        days = np.median(np.diff(dates.elapsed(distinct, calendar))) / dates.DAY
        by_length = next((step for step, (low, high) in _DAYS.items() if low < days <= high), None)
        at_one_hour = not np.ptp(bounds % dates.DAY)
        steps: list[dates.Step] = [by_length or dates.infer_step(bounds[:, 0]), "day" if at_one_hour else "instant"]
        for step in steps:
            if np.unique(dates.floor(_placed(distinct, step, calendar), step)).size == len(distinct):
                return replace(self, bounds=bounds, precision=step)
        return replace(self, bounds=bounds, precision="instant")

    def on_axis(self, name: str, source: Source, calendar: str | None = None) -> tuple[Axis, Ints]:
        """Return the axis of the distinct dates, and where each row lies on it."""
        calendar = calendar or dates.infer_calendar(self.stamps)
        step = self._step(source)
        offsets = self.offsets
        if offsets is None and source.timezone:
            offsets = _offsets(self.stamps, source.timezone, strict=step == "instant")
        stamps, bounds = self.stamps, self.bounds
        # Midnight at +01:00 stands for its own day, so only times of day move to UTC.
        if step == "instant" and offsets is not None and offsets.any():
            stamps = dates.later(stamps, -offsets, calendar)
            bounds = None if bounds is None else dates.later(bounds, -offsets[:, None], calendar)
        stamp = source.stamp or self.stamp
        if bounds is None and stamp and self.precision not in ("month", "year"):
            bounds = _intervals(stamps, step, _SHARE_BEFORE[stamp], source.step, calendar)
        # The other side is likely to write the hours 01:00 to 24:00 as the same instants, and not to show it.
        as_written = self.climatology or (step == "instant" and self.stamp and not source.stamp)
        placed = stamps if bounds is None or as_written else _placed(bounds, step, calendar)
        if step == "instant" and self.bounds is not None and bounds is not None and not as_written:
            placed = _told_apart(bounds)
        labels, first, codes = np.unique(dates.floor(placed, step), return_index=True, return_inverse=True)
        times = dates.Times(stamps, bounds, offsets, self.climatology).select(first)
        axis = Axis(name, "time", labels.size, labels, step, calendar, times=times)
        if step == "year" and not (source.step or self.precision or bounds is not None):
            axis = replace(axis, yearly_in=dates.unusual_month(stamps))
        if step == "instant":
            axis = replace(axis, zone="shifted" if offsets is not None else "utc" if self.utc else "unknown")
        return axis, codes

    def _step(self, source: Source) -> dates.Step:
        stated = source.step and dates.STEP_OF[source.step]
        if stated and self.precision and dates.LENGTH[stated] < dates.LENGTH[self.precision]:
            raise InputError(f"Its `step` is {source.step}, but its dates are {dates.ADJECTIVE[self.precision]}.")
        return stated or self.precision or dates.infer_step(self.stamps)


def _offsets(stamps: Ints, zone: str, *, strict: bool) -> Ints:
    """Return each stamp's offset from UTC in a zone. The rows' order tells apart an hour that comes twice."""
    import pandas as pd

    wall = pd.DatetimeIndex(dates.elapsed(stamps, "standard").astype("M8[ms]"))
    skipped = "NaT" if strict else "shift_forward"
    try:
        local = wall.tz_localize(zone_named(zone), ambiguous="infer", nonexistent=skipped)
    except Exception:  # the class depends on the version of pandas
        local = wall.tz_localize(zone_named(zone), ambiguous=np.ones(wall.size, dtype=bool), nonexistent=skipped)
    if local.hasnans:
        raise InputError(
            f"It holds {dates.spell(stamps[local.isna().argmax()], 'instant')}, which the clocks of {zone} skipped. "
            'If its clock keeps no summer time, give `timezone` as an offset, such as "-07:00".'
        )
    return np.asarray((local.tz_localize(None) - local.tz_convert(None)).as_unit("ms").asi8, dtype=np.int64)


def _intervals(stamps: Ints, step: dates.Step, before: float, stated: str | None, calendar: str) -> Ints:
    """Return the interval that each value covers, given the share of its step that lies before its stamp."""
    if step in ("month", "quarter", "year"):
        # The last day of a month ends it just as the first of the next does.
        grain = dates.YEAR if step == "year" else dates.MONTH
        begins = stamps - round(before * dates.LENGTH[step]) + grain // 2
        begins = begins - begins % grain
        return np.column_stack([begins, begins + dates.LENGTH[step]])
    times, rows = np.unique(dates.elapsed(stamps, calendar), return_inverse=True)
    steps = np.diff(times).astype(np.float64)
    if stated or not steps.size or (step == "day" and steps.min() < 1.5 * dates.DAY):
        back = ahead = np.full(times.size, float(dates.DURATION[stated or "day"]))
    else:
        steps = np.where(spacing.gaps(times), spacing.usual_steps(steps), steps)
        back, ahead = np.append(steps[0], steps), np.append(steps, steps[-1])
    edges = np.column_stack([times - before * back, times + (1 - before) * ahead])
    return dates.from_elapsed(np.round(edges).astype(np.int64), calendar)[rows]


def _told_apart(bounds: Ints) -> Ints:
    """Return a label for each row's interval: its start, where samplers that start together each keep their own."""
    if (np.diff(bounds[:, 0]) > 0).all():
        return bounds[:, 0]
    distinct, rows = np.unique(bounds, axis=0, return_inverse=True)
    return dates.told_apart(distinct[:, 0])[rows.reshape(-1)]


def _placed(bounds: Ints, step: dates.Step, calendar: str) -> Ints:
    """Return the stamp that labels each interval: its middle for a day, week, month or year, and else its start."""
    begins, ends = dates.elapsed(bounds, calendar).T
    if step in ("instant", "quarter") or (step == "day" and np.median(ends - begins) > 1.5 * dates.DAY):
        return bounds[:, 0]
    return dates.from_elapsed((begins + ends) // 2, calendar)
