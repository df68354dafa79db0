"""`period`, `months` and `anomaly`: the settings that name parts of time."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Bools, Floats, Ints, sorted_distinct
from simverdict.data.field import Axis, Coordinates
from simverdict.data.options import Span
from simverdict.data.selection import Selection, cropped, relative_to, window, with_range
from simverdict.data.wording import bare, quote
from simverdict.errors import InputError, StudyError
from simverdict.prepare.axes import NothingLeft, series_of, time_axis
from simverdict.prepare.operation import Apply, Operation, of_whole_field, take_along_axes
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time import coverage

_BOUND = re.compile(
    r"(-?\d{1,7})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?(?:Z|\+00:00)?)?)?)?"
)
_BASELINE_STRETCHES, _BASELINE_SHARE = 10, 0.8


def date_bound(text: str, setting: str) -> tuple[int, int]:
    """Return the stamps at which a year, month, day or time, given as text, begins and ends."""
    found = _BOUND.fullmatch(text.strip())
    parts = [float(part) for part in found.groups() if part] if found else []
    if not parts or not all(1 <= part <= most for part, most in zip(parts[1:3], (12, 31), strict=False)):
        raise StudyError(f"`{setting}` holds {quote(text)}. Write a year, month or date: 1961, 1961-03 or 1961-03-31.")
    clock = sum(part * length for part, length in zip(parts[3:], (3_600_000, 60_000, 1000), strict=False))
    start = int(dates.stamp(*(int(part) for part in parts[:3]))) + round(clock)
    return start, start + (dates.YEAR, dates.MONTH, dates.DAY, 1, 1, 1)[len(parts) - 1]


def _on_one_scale(axis: Axis, span: Span, setting: str) -> tuple[np.ndarray, np.ndarray, float, float]:
    """When each step begins and ends, and when the span does. Ends are exclusive."""
    if axis.times and axis.times.climatology:
        raise InputError(f"It is a climatology, which has no years for `{setting}` to choose from.")
    if axis.step:
        edges = np.array([date_bound(span[0], setting)[0], date_bound(span[1], setting)[1]])
        first, last = dates.elapsed(edges, axis.calendar)
        begins = dates.elapsed(axis.coordinates, axis.calendar)
        step = "month" if axis.step == "quarter" else axis.step
        ends = dates.elapsed(dates.following(axis.coordinates, step), axis.calendar)
    else:
        try:
            first, last = float(span[0]), np.nextafter(float(span[1]), np.inf)
        except ValueError:
            raise InputError(f"`{setting}` holds dates, but its times are plain numbers: {axis.describe()}.") from None
        begins, ends = axis.coordinates, np.nextafter(axis.coordinates, np.inf)
    if first >= last:
        raise StudyError(f"`{setting}` runs from {span[0]} back to {span[1]}. Put the earlier one first.")
    return begins, ends, first, last


def in_span(axis: Axis, span: Span, setting: str, *, wholly: bool = False) -> Bools:
    """Return which steps of an axis touch a span; or lie `wholly` in it, as those made by `aggregate` must."""
    begins, ends, first, last = _on_one_scale(axis, span, setting)
    by_number = axis.step == "year" and all(end.strip().lstrip("-").isdecimal() for end in span)
    if wholly and not by_number and axis.step != "day" and (spans := coverage.intervals(axis)):
        begins, ends = spans  # a season or a water year begins before or ends after its label
    return np.asarray((begins >= first) & (ends <= last) if wholly else (ends > first) & (begins < last))


def in_months(axis: Axis, months: list[int] | None) -> Bools:
    """Return which steps of an axis lie in these months. A week goes by its Thursday. Seasons and years all do."""
    if not months or axis.step in ("quarter", "year"):
        return np.ones(axis.size, dtype=bool)
    if not axis.step:
        return np.isin(axis.coordinates, months)
    stamps = dates.later(axis.coordinates, 3 * dates.DAY, "standard") if axis.step == "week" else axis.coordinates
    if axis.step == "instant" and axis.times and axis.times.offsets is not None:
        stamps = dates.later(stamps, axis.times.offsets, axis.calendar)
    return np.isin(dates.month_of(stamps), months)


def check_months(coords: Coordinates) -> None:
    """Refuse `months` for values that have no month."""
    axis = coords.axis("time")
    if axis and axis.numeric and bare(axis.name) == "month" and np.isin(axis.coordinates, range(1, 13)).all():
        return
    if (step := time_axis(coords, "months", dated=True)[1].step) in ("quarter", "year"):
        raise InputError(f"Its values are {dates.ADJECTIVE[step]}, so `months` cannot choose among them.")


def within(coords: Coordinates, span: Span, *, wholly: bool) -> Operation:
    """Return the operation that cuts the time axis to the steps that touch a span, or that lie `wholly` in it."""
    position, axis = time_axis(coords, "period")
    if not (keep := in_span(axis, span, "period", wholly=wholly)).any():
        raise NothingLeft(f"Its times, {axis.extent()}, lie outside the `period`, {span[0]} to {span[1]}.")
    kept, loss = np.flatnonzero(keep), "outside the period"
    cut = coords.with_axis(position, axis.select(kept))
    if coords.cells is None:
        maps = [kept if i == position else np.arange(size) for i, size in enumerate(coords.shape)]
        return take_along_axes(coords, cut, range(len(maps)), maps, loss)
    where = np.array(np.unravel_index(coords.cells, coords.shape))
    inside = (where[position] >= kept[0]) & (where[position] <= kept[-1])
    where[position] -= kept[0]
    cut = replace(cut, cells=np.ravel_multi_index(tuple(where[:, inside]), cut.shape))
    return of_whole_field(coords, cut, lambda values: values[inside], loss=loss)


def within_months(coords: Coordinates, months: list[int]) -> Operation:
    """Return the operation that keeps the values of some calendar months.

    The other months stay on the axis, so that one winter's end is not next to the next's start.
    """
    position, axis = time_axis(coords, "months")
    if not (keep := in_months(axis, months)).any():
        raise NothingLeft(f"Its times, {axis.extent()}, hold none of the `months`.")
    kept = keep[coords.along(position)]
    return of_whole_field(coords, coords.subset(kept), lambda values: values[kept], loss="outside the months")


def in_baseline(coords: Coordinates, span: Span, months: list[int] | None) -> Bools:
    """Return which points lie in the baseline of `anomaly`, and in the months that count."""
    position, axis = time_axis(coords, "anomaly")
    return (in_span(axis, span, "anomaly") & in_months(axis, months))[coords.along(position)]


def is_by_month(coords: Coordinates, observed: Coordinates, preparation: Preparation) -> bool:
    """Return whether anomalies are from each calendar month's baseline, given the `observed` coordinates as read.

    They are if values come more often than yearly and the baseline has every month, unless the seasonal cycle is
    what `derive` compares.
    """
    axis, ours = coords.axis("time"), observed.axis("time")
    if not (preparation.anomaly and axis and axis.step) or axis.step == "year":
        return False
    if ours and ours.step and ours.size > 1 and np.median(np.diff(ours.coordinates)) > 10 * dates.MONTH:
        return False
    if "climatology" in dict(preparation.derivations):
        return False
    first, last = (date_bound(end, "anomaly") for end in preparation.anomaly)
    return last[1] - first[0] >= dates.YEAR


def _month_numbers(axis: Axis) -> Ints:
    """Return the month of each step, counted from year 0. A week goes by its Thursday."""
    stamps = dates.later(axis.coordinates, 3 * dates.DAY, "standard") if axis.step == "week" else axis.coordinates
    return stamps // dates.MONTH


def _groups(coords: Coordinates, by_month: bool) -> Ints:
    """Return for each value a number that those with the same baseline share: its series, and its calendar month."""
    position = coords.position("time")
    series = series_of(coords, position)
    return series * 12 + (_month_numbers(coords.axes[position]) % 12)[coords.along(position)] if by_month else series


def series_means(coords: Coordinates, at: Coordinates, by_month: bool) -> Callable[[Floats], Floats]:
    """Return the function from values on `coords` to the mean of their series, or of its month, at each of `at`."""
    labels, series = np.unique(_groups(coords, by_month), return_inverse=True)
    wanted = np.searchsorted(labels, _groups(at, by_month))

    def means_of(values: Floats) -> Floats:
        present = ~np.isnan(values)
        counts = np.bincount(series[present], minlength=labels.size)
        return (np.bincount(series[present], values[present], labels.size) / np.where(counts, counts, np.nan))[wanted]

    return means_of


def anomalies(coords: Coordinates, span: Span, months: list[int] | None, by_month: bool) -> Operation:
    """Return the operation that subtracts from each series its mean over the baseline, or `by_month`.

    A mean over other years than the rest use would pass for a bias. So the baseline is cut into ten stretches, and a
    series or month with values in fewer than eight of them becomes missing.
    """
    position, axis = time_axis(coords, "anomaly")
    _on_one_scale(axis, span, "anomaly")  # refuses a baseline that does not fit the axis, before any value is read

    def uses(wanted: Selection) -> Selection:
        return with_range(wanted, position, slice(0, axis.size))

    def between(used: Selection, wanted: Selection) -> Apply:
        held = window(coords, used)
        subtract = _subtracting(held, span, months, by_month)
        return lambda values: cropped(subtract(values), held, relative_to(wanted, used))

    return Operation(coords, coords, uses, between, "series", "without a baseline")


def _stretches(axis: Axis, span: Span, months: list[int] | None) -> tuple[Ints, Ints]:
    """Return the stretch of the baseline that each step lies in, and how many stretches could hold a value."""
    begins, ends, first, last = _on_one_scale(axis, span, "anomaly")
    gap = np.median(np.diff(begins)) if axis.size > 1 else np.inf
    size = possible = int(np.clip(round((last - first) / gap), 1, _BASELINE_STRETCHES))
    stretch = np.clip((((begins + ends) / 2 - first) / (last - first) * size).astype(np.int64), 0, size - 1)
    if months and axis.step not in (None, "year"):  # a stretch that holds none of the months can have no value
        days = np.arange(first, last, dates.DAY, dtype=np.int64)
        days = days[np.isin(dates.month_of(dates.from_elapsed(days, axis.calendar)), months)]
        if axis.step == "month":
            days = days[dates.from_elapsed(days, axis.calendar) // dates.DAY % 31 == 15]
        possible = max(sorted_distinct((days - first) * size // (last - first)).size, 1)
    return stretch, np.full(axis.size, possible)


def _stretches_by_month(axis: Axis, span: Span) -> tuple[Ints, Ints]:
    """Return for each step its stretch among the baseline's years that have its month, and how many there are."""
    first = date_bound(span[0], "anomaly")[0] // dates.MONTH
    last = (date_bound(span[1], "anomaly")[1] - 1) // dates.MONTH
    turn, month = np.divmod(_month_numbers(axis) - first, 12)
    years = (last - first - month) // 12 + 1
    possible = np.minimum(years, _BASELINE_STRETCHES)
    return np.clip(turn, 0, years - 1) * possible // years, possible


def _subtracting(coords: Coordinates, span: Span, months: list[int] | None, by_month: bool) -> Apply:
    position, axis = time_axis(coords, "anomaly")
    stretch, needed = _stretches_by_month(axis, span) if by_month else _stretches(axis, span, months)
    times, inside = coords.along(position), np.flatnonzero(in_baseline(coords, span, months))
    series = _groups(coords, by_month)
    if coords.cells is not None:
        series = np.unique(series, return_inverse=True)[1]
    size, stretches = int(series.max()) + 1, int(stretch.max()) + 1
    slots, possible = series[inside] * stretches + stretch[times[inside]], np.ones(size)
    possible[series[inside]] = needed[times[inside]]

    def subtract(values: Floats) -> Floats:
        baseline = values[inside]
        present = ~np.isnan(baseline)
        counts = np.bincount(slots[present], minlength=size * stretches).reshape(size, stretches)
        enough = (counts > 0).sum(axis=1) / possible >= _BASELINE_SHARE
        if not enough.any():
            each = " in some calendar month" if by_month else ""
            raise NothingLeft(
                f"It has values for too little of the `anomaly` baseline, {span[0]} to {span[1]}: "
                f"they must reach into {_BASELINE_SHARE:.0%} of its tenths{each}, "
                f"and its times run from {axis.extent()}."
            )
        totals = np.bincount(slots[present] // stretches, baseline[present], minlength=size)
        return values - (totals / np.where(enough, counts.sum(axis=1), np.nan))[series]

    return subtract
