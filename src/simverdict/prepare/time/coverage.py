"""The interval that each value covers, which values make up a longer one, and whether they fill it."""

from dataclasses import dataclass

import numpy as np

from simverdict.data import dates, limits, spacing
from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.field import Axis

Spans = tuple[Ints, Ints]  # when each interval begins and ends, in elapsed time

# Some tools give a mean the first and the last of its samples as bounds, which then fall short by up to this.
_SHORT_BY: dict[dates.Step | None, int] = {"day": dates.HOUR, "month": dates.DAY, "year": dates.MONTH}


@dataclass(frozen=True, eq=False)
class Shares:
    """The times of one series, grouped by the period that they count in."""

    periods: Ints  # of each group
    starts: Ints  # where each group begins in `times`
    times: Ints  # positions on the axis. A value that straddles two periods comes twice.
    weights: Floats
    whole: Bools  # of each group
    split: Floats  # of each group: the longest value that straddles one of its ends, over the period's length


def stated_bounds(axis: Axis) -> Ints | None:
    """Return the stamps between which each value lies, if the file or its source states them."""
    if not axis.step or not axis.times or axis.times.bounds is None or axis.times.climatology:
        return None
    bounds = axis.times.bounds
    if axis.step not in _SHORT_BY:
        return bounds
    by_calendar = np.column_stack([axis.coordinates, dates.following(axis.coordinates, axis.step)])
    short = (dates.elapsed(bounds, axis.calendar) - dates.elapsed(by_calendar, axis.calendar)) * [1, -1]
    fills = (short >= 0).all(axis=1) & (short.sum(axis=1) <= _SHORT_BY[axis.step])
    return np.where(fills[:, None], by_calendar, bounds)


def phase(axis: Axis) -> int | None:
    """Return how long after its label each day, month or year begins by its bounds, as a water year does.

    Values without bounds give None, and so do those whose bounds are not a day, month or year apart.
    """
    bounds = stated_bounds(axis)
    if bounds is None or axis.step not in ("day", "month", "year"):
        return None
    begins, ends = dates.elapsed(bounds, axis.calendar).T
    own = [dates.elapsed(at, axis.calendar) for at in (axis.coordinates, dates.following(axis.coordinates, axis.step))]
    if abs(np.median((ends - begins) / (own[1] - own[0])) - 1) > 0.02:
        return None
    shifts = bounds[:, 0] - axis.coordinates if axis.step == "year" else begins - own[0]
    return int(np.sort(shifts)[shifts.size // 2])


def intervals(axis: Axis) -> Spans | None:
    """Return when each value begins and ends. Samples and single days, which are merely dated, give None."""
    assert axis.step
    if (bounds := stated_bounds(axis)) is not None:
        begins, ends = dates.elapsed(bounds, axis.calendar).T
        if axis.step != "day" or np.median(ends - begins) > 1.5 * dates.DAY:
            return begins, ends
    if axis.step in ("instant", "day"):
        return None
    stamps = axis.coordinates
    if axis.step == "quarter":
        stamps = stamps - stamps % dates.LENGTH["quarter"]
    return dates.elapsed(stamps, axis.calendar), dates.elapsed(dates.following(stamps, axis.step), axis.calendar)


def exact_intervals(axis: Axis) -> Spans | None:
    """Return when each value begins and ends, taking a daily record's days as intervals too. Samples give None."""
    if (bounds := stated_bounds(axis)) is not None:
        begins, ends = dates.elapsed(bounds, axis.calendar).T
        return begins, ends
    if axis.step == "day" and durations(axis).max() == dates.DAY:
        begins = dates.elapsed(axis.coordinates, axis.calendar)
        return begins, begins + dates.DAY
    return intervals(axis)


def durations(axis: Axis) -> Floats:
    """Return how long each value lasts, in milliseconds. A sample lasts until halfway to each neighbour."""
    if spans := intervals(axis):
        return (spans[1] - spans[0]).astype(np.float64)
    times = dates.elapsed(axis.coordinates, axis.calendar)
    steps = np.diff(times).astype(np.float64)
    if not steps.size or (axis.step == "day" and (steps.min() == dates.DAY or stated_bounds(axis) is not None)):
        return np.full(axis.size, float(dates.DAY))
    steps = np.where(spacing.gaps(times), spacing.usual_steps(steps), steps)
    return (np.append(steps[0], steps) + np.append(steps, steps[-1])) / 2


def usual_length(axis: Axis) -> float:
    """Return the median of the values' durations, in milliseconds."""
    return float(np.median(durations(axis)))


def shares(axis: Axis, periods: Spans, statistic: str, *, exact: bool = False) -> Shares:
    """Return which times of an axis count in each of the periods, and with what weight.

    Periods may overlap or leave gaps. Unless `exact`, a day goes by its date, whatever hour it begins at.
    """
    spans, times = exact_intervals(axis) if exact else intervals(axis), dates.elapsed(axis.coordinates, axis.calendar)
    if spans is None and axis.step == "day" and statistic != "mean":
        spans = times, times + dates.DAY  # samples give a mean, but a total or an extreme needs every day
    return _of_intervals(spans, periods, statistic) if spans else _of_samples(times, periods, statistic, exact=exact)


def _members(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Return the period and the position of each value, where each period takes those from `first` up to `stop`."""
    sizes = np.maximum(stop - first, 0)
    limits.check_values([int(sizes.sum())])
    period = np.repeat(np.arange(sizes.size), sizes)
    return period, np.arange(period.size) + np.repeat(first - (np.cumsum(sizes) - sizes), sizes)


def _of_intervals(spans: Spans, periods: Spans, statistic: str) -> Shares:
    (begins, ends), (opens, closes) = spans, periods
    first = np.searchsorted(np.maximum.accumulate(ends), opens, side="right")
    period, times = _members(first, np.searchsorted(begins, closes))
    inside = np.minimum(ends[times], closes[period]) - np.maximum(begins[times], opens[period])
    lengths, wanted = np.maximum(ends - begins, 1), closes - opens
    counts = inside > np.minimum(lengths[times], wanted[period]) / 200  # less is rounding in the bounds
    period, times, inside = period[counts], times[counts], inside[counts]
    starts = np.flatnonzero(np.diff(period, prepend=-1))
    own, wanted = lengths[times], wanted[period[starts]]
    surplus, slack = np.add.reduceat(inside, starts) - wanted, np.median(lengths) / 100
    whole = surplus >= -slack
    if statistic == "sum":  # values that overlap would count twice
        whole &= surplus <= slack
    split = np.maximum.reduceat(np.where(inside < 0.99 * own, own, 0), starts) / wanted
    weights = inside / (own if statistic == "sum" else lengths.max())
    return Shares(period[starts], starts, times, weights, whole, split)


def _of_samples(times: Ints, periods: Spans, statistic: str, *, exact: bool) -> Shares:
    period, members = _members(*(np.searchsorted(times, ends) for ends in periods))
    starts = np.flatnonzero(np.diff(period, prepend=-1))
    used, weights, unsplit = period[starts], np.ones(members.size), np.zeros(starts.size)
    if times.size < 2 or not members.size:
        return Shares(used, starts, members, weights, np.zeros(starts.size, dtype=bool), unsplit)
    opens, closes = (ends[used] for ends in periods)
    sizes = np.diff(starts, append=members.size)
    firsts, lasts = members[starts], members[starts + sizes - 1]
    steps = np.diff(times).astype(np.float64)
    usual, longest = spacing.usual_steps(steps), spacing.longest_steps(steps, float(np.median(closes - opens)) / 4)
    within = np.append(period[1:] == period[:-1], False)
    inner = np.where(within, np.append(steps, 0)[members], np.nan)
    uneven = np.fmax.reduceat(inner, starts) > 1.05 * np.fmin.reduceat(inner, starts)

    gap = steps > longest
    reach, ahead, behind = np.where(uneven, 3, 1), np.append(usual, usual[-1]), np.append(usual[0], usual)
    opened = ~np.append(True, gap)[firsts] | (times[firsts] - opens < reach * ahead[firsts])
    closed = ~np.append(gap, True)[lasts] | (closes - times[lasts] <= reach * behind[lasts])
    whole = opened & closed & ~np.logical_or.reduceat(np.append(gap, False)[members] & within, starts)
    if exact:  # a sample says little of an interval that is shorter than its step
        whole &= closes - opens >= 0.99 * ahead[firsts]
    if statistic == "mean" and (uneven & whole).any():
        # The even days of an adaptive run are samples of a curve too. Gaps do not make a record adaptive.
        uneven |= uneven[whole].mean() >= 0.5
        upper = np.where(within, times[members] + np.nan_to_num(inner) / 2, periods[1][period])
        lower = np.where(np.roll(within, 1), np.roll(upper, 1), periods[0][period])
        weights = np.where(np.repeat(uneven, sizes), upper - lower, 1)
    return Shares(used, starts, members, weights, whole, unsplit)
