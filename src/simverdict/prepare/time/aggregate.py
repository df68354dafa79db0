"""`aggregate`: means, totals or extremes by the hours, days, weeks, months, seasons or years of the calendar."""

import calendar
from dataclasses import replace

import numpy as np

from simverdict.data import dates
from simverdict.data.field import Axis, Coordinates, Field
from simverdict.data.unit_text import as_rate
from simverdict.errors import InputError
from simverdict.prepare.axes import time_axis
from simverdict.prepare.calendar_period import CalendarPeriod
from simverdict.prepare.operation import pointwise
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time import bins, coverage
from simverdict.prepare.time.merging import Merging, length_text, merging

_WEEK = dates.LENGTH["week"]


def by_period(coords: Coordinates, preparation: Preparation, observed: Axis | None) -> list[Merging]:
    """Return the mergings that give one value for each period of `aggregate`: none if that is what there is."""
    period, statistic = preparation.calendar_period, preparation.statistic or "mean"
    if period is None:
        return []
    position, axis = time_axis(coords, "aggregate", dated=True)
    if observed and has_own_periods(observed, period):
        return []
    if relabelled := _already_by(axis, period, observed):
        unchanged = pointwise(coords, lambda _: lambda values: values)
        return (
            [] if relabelled is axis else [Merging(replace(unchanged, coords=coords.with_axis(position, relabelled)))]
        )
    _check_finer(axis, period, statistic)
    if observed and period.length <= dates.DAY:
        check_zones(observed, axis)
    months = preparation.months if period.length > dates.MONTH else None
    found = []
    if months and axis.step != "month":
        found.append(merging(coords, bins.by_calendar(axis, CalendarPeriod("month"), observed), statistic))
        coords = found[0].operation.coords
    return [
        *found,
        merging(coords, bins.by_calendar(coords.axes[position], period, observed), statistic, months=months),
    ]


def is_merged_by(observed: Axis, period: CalendarPeriod | None) -> bool:
    """Return whether `aggregate` merges the observed values, as it does unless they come one to a period."""
    if period is None or has_own_periods(observed, period):
        return False
    if coverage.stated_bounds(observed) is not None or period.name == "hour":
        return coverage.usual_length(observed) < 0.85 * period.length
    return observed.step != period.step and not (period.name == "week" and is_weekly(observed))


def settled(preparation: Preparation, observed: Field) -> Preparation:
    """Return the settings with the `statistic` that observed totals or extremes state, unless one is given."""
    if preparation.statistic or observed.statistic not in ("sum", "min", "max"):
        return preparation
    taken = _takes_observed_statistic(observed, preparation.calendar_period)
    return preparation.with_observed_statistic(observed.statistic) if taken else preparation


def _takes_observed_statistic(observed: Field, period: CalendarPeriod | None) -> bool:
    """Return whether the totals or extremes that observations state are also what is taken over each period.

    Totals are added, but the mean of daily maxima is what is usually meant by month. A total that is written as a
    rate stays one, unless a period is asked for.
    """
    axis = observed.coords.axis("time")
    if axis is None or not axis.step:
        return False
    if observed.statistic == "sum":
        return period is not None or not (observed.units and as_rate(observed.units))
    return period is not None and not is_merged_by(axis, period)


def has_own_periods(observed: Axis, period: CalendarPeriod) -> bool:
    """Return whether observed bounds give one value a period, but other ones than the calendar's.

    Weeks from Sunday do so under `aggregate: week`, and winters under `aggregate: year`. They are then kept.
    """
    bounds = coverage.stated_bounds(observed)
    if bounds is None:
        return False
    begins, ends = dates.elapsed(bounds, observed.calendar).T
    apart = np.median(np.diff(begins)) if begins.size > 1 else np.inf
    if apart < 0.85 * period.length or np.median(ends - begins) > 1.05 * period.length:
        return False
    opens, closes = bins.by_calendar(observed, period, None).spans
    at = np.minimum(np.searchsorted(opens, begins), opens.size - 1)
    return not (np.array_equal(opens[at], begins) and np.array_equal(closes[at], ends))


def _already_by(axis: Axis, period: CalendarPeriod, observed: Axis | None) -> Axis | None:
    """Return the axis with the labels of the periods, if its values are of those already."""
    if period.name == "week" and is_weekly(axis) and coverage.stated_bounds(axis) is None:
        return _as_weeks(axis)
    if axis.step != period.step or period.name == "hour":
        return None
    if axis.yearly_in and period.name == "year":
        raise InputError(once_a_year(axis, "It has"))
    if period.first_month == 1 and (axis.step != "day" or coverage.intervals(axis) is None):
        return axis
    if coverage.stated_bounds(axis) is not None:
        return None
    return _by_their_dates(axis, period, observed)


def _by_their_dates(axis: Axis, period: CalendarPeriod, observed: Axis | None) -> Axis:
    """Return seasons or water years without bounds as those that hold their dates, unless the dates suit others."""
    written = axis.times.written if axis.times else axis.coordinates
    month, day = int(dates.month_of(written[0])), int(written[0] % dates.MONTH // dates.DAY) + 1
    place = (month - period.first_month) % (period.length // dates.MONTH)
    if period.name == "season":
        fits = (day == 1, 13 <= day <= 16, day >= 27)[place]
    else:
        fits = place in (0, 11) or (month, day) == (1, 1)
    if not fits:
        raise InputError(
            f"Its values are dated as on {dates.spell(written[0], 'day')}, which is not where a {period.noun} starts "
            "or ends. Give that source its `bounds` or its `stamp`."
        )
    found = bins.by_calendar(axis, period, observed)
    return found.axis.select(np.searchsorted(found.spans[1], dates.elapsed(written, axis.calendar), side="right"))


def check_zones(ours: Axis, theirs: Axis) -> None:
    """Refuse times of day of which only one side states its offset from UTC."""
    if ours.step == theirs.step == "instant" and {ours.zone, theirs.zone} == {"shifted", "unknown"}:
        zoned, plain = ("The observations give their", "the simulations")
        if ours.zone == "unknown":
            zoned, plain = "It gives its", "`observed`"
        raise InputError(
            f"{zoned} times with an offset from UTC, and the other side with none, so they cannot be lined up. "
            f'Give {plain} a `timezone`, such as UTC, "-06:00" or America/Denver.'
        )


def once_a_year(axis: Axis, subject: str) -> str:
    """Return the message that asks what values stand for which are dated once a year, in an unusual month."""
    month = calendar.month_name[axis.yearly_in or 0]
    return (
        f"{subject} one value a year, dated in {month}. Give that source `step: year` if they are annual means, "
        f"`step: month` if they are means of {month}, or `step: day` if they are of that day. For water years, set "
        "`aggregate: water_year`."
    )


def step_adjective(axis: Axis) -> str:
    """Return how long an axis's values are, as a word such as `monthly` or `10-day`."""
    assert axis.step
    if axis.step in ("instant", "day") and coverage.intervals(axis):
        return length_text(coverage.usual_length(axis)).removesuffix("s").replace(" ", "-")
    return dates.ADJECTIVE[axis.step]


def shortest_period(*axes: Axis) -> str:
    """Return the finest `aggregate`, from days up, that the values of all these axes can give."""
    longest = max(
        coverage.usual_length(axis) if coverage.intervals(axis) else dates.LENGTH[axis.step or "day"] for axis in axes
    )
    steps: tuple[dates.Step, ...] = "day", "week", "month"
    return next((step for step in steps if longest <= dates.LENGTH[step]), "year")


def is_weekly(axis: Axis) -> bool:
    """Return whether daily dates come whole weeks apart, and some just one."""
    steps = np.diff(dates.elapsed(axis.coordinates, axis.calendar)) if axis.step == "day" else np.zeros(0)
    return bool(steps.size and steps.min() == _WEEK and not (steps % _WEEK).any())


def _as_weeks(axis: Axis) -> Axis:
    weekday = int(dates.elapsed(axis.coordinates[:1], "standard")[0] // dates.DAY + 3) % 7
    if weekday not in (calendar.MONDAY, calendar.SUNDAY):
        raise InputError(
            f"It has one value a week, dated on {calendar.day_name[weekday]}s, while `aggregate: week` is from Monday "
            "to Sunday. Give that source its `stamp`, or `step: week` to take each value for the week that holds "
            "its date."
        )
    return replace(axis, labels=dates.floor(axis.coordinates, "week"), step="week", times=None)


def _check_finer(axis: Axis, period: CalendarPeriod, statistic: str) -> None:
    assert axis.step
    length, is_interval = coverage.usual_length(axis), coverage.intervals(axis) is not None
    if dates.LENGTH[axis.step] > period.length:
        raise InputError(
            f"Its values are {dates.ADJECTIVE[axis.step]}, so they give no {statistic} by {period.noun}. "
            f"Set `aggregate: {shortest_period(axis)}`."
        )
    if length > period.length and (is_interval or period.name == "hour"):
        raise InputError(f"Each of its values covers {length_text(length)}. Set a longer `aggregate`.")
    if not is_interval and axis.step == "day" and statistic != "mean" and length > dates.DAY:
        raise InputError(
            f"It has a value every {length_text(length)}, so its {statistic} by {period.noun} is unknown. If each "
            "value covers all those days, give that source its `stamp`."
        )
