"""Which times make up each day, week, month or year, how much each counts, and whether they fill it."""

from dataclasses import dataclass

import numpy as np

from simverdict.data import dates, spacing
from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.field import Axis


@dataclass(frozen=True, eq=False)
class Shares:
    """The times of one series, grouped by the period that they count in."""

    periods: Ints  # of each group
    starts: Ints  # where each group begins in `times`
    times: Ints  # positions on the axis. A value that straddles two periods comes twice.
    weights: Floats
    whole: Bools  # of each group


def period_edges(axis: Axis, step: dates.Step, clock: Axis | None) -> tuple[Ints, Ints]:
    """Return the labels of all periods that an axis reaches, and their edges in the axis's elapsed time.

    Times of day are kept in UTC, while days begin at midnight on the `clock`. Days and years begin when the
    clock's own do, if it is of those.
    """
    stamps = axis.coordinates if axis.times is None or axis.times.bounds is None else axis.times.bounds
    margin = max(dates.LENGTH[step], dates.LENGTH[axis.step or step])
    first, last = dates.floor(np.array([stamps.min() - margin, stamps.max() + 3 * margin]), step)
    if step in ("month", "year"):
        labels = np.arange(first, last + 1, dates.LENGTH[step])
    else:
        calendar = "standard" if step == "week" else axis.calendar
        first, last = dates.elapsed(np.array([first, last + 2 * dates.LENGTH["week"]]), calendar)
        labels = dates.from_elapsed(np.arange(first, last + 1, dates.LENGTH[step]), calendar)
    shift = (phase(clock) or 0) if clock and clock.step == step else 0
    edges = dates.elapsed(labels + shift * (step == "year"), axis.calendar) + shift * (step == "day")
    if axis.step == "instant" and axis.zone != "unknown" and clock and clock.times and clock.times.offsets is not None:
        offsets = clock.times.offsets
        wall = dates.later(clock.coordinates, offsets * (clock.step == "instant"), clock.calendar)
        edges = edges - offsets[np.maximum(np.searchsorted(wall, labels, side="right") - 1, 0)]
    return labels, edges


def phase(axis: Axis) -> int | None:
    """Return how long after its label each day, month or year begins by its bounds, as a water year does, or None.

    Bounds that cover less, such as the first and the last sample, say nothing of it.
    """
    if (
        axis.step not in ("day", "month", "year")
        or not axis.times
        or axis.times.bounds is None
        or axis.times.climatology
    ):
        return None
    begins, ends = dates.elapsed(axis.times.bounds, axis.calendar).T
    own = [dates.elapsed(at, axis.calendar) for at in (axis.coordinates, dates.following(axis.coordinates, axis.step))]
    if abs(np.median((ends - begins) / (own[1] - own[0])) - 1) > 0.02:
        return None
    shifts = axis.times.bounds[:, 0] - axis.coordinates if axis.step == "year" else begins - own[0]
    return int(np.sort(shifts)[shifts.size // 2])


def intervals(axis: Axis) -> tuple[Ints, Ints] | None:
    """Return when each value begins and ends, in elapsed time. Samples, which are merely dated, give None."""
    assert axis.step
    if axis.times and axis.times.bounds is not None and not axis.times.climatology:
        begins, ends = dates.elapsed(axis.times.bounds, axis.calendar).T
        if axis.step in ("instant", "quarter") or (axis.step == "day" and np.median(ends - begins) > 1.5 * dates.DAY):
            return begins, ends
    if axis.step in ("instant", "day"):
        return None
    stamps = axis.coordinates - axis.coordinates % dates.LENGTH[axis.step] * (axis.step == "quarter")
    return dates.elapsed(stamps, axis.calendar), dates.elapsed(dates.following(stamps, axis.step), axis.calendar)


def durations(axis: Axis) -> Floats:
    """Return how long each value lasts, in milliseconds. A sample lasts until halfway to each neighbour."""
    if spans := intervals(axis):
        return (spans[1] - spans[0]).astype(np.float64)
    times = dates.elapsed(axis.coordinates, axis.calendar)
    steps = np.diff(times).astype(np.float64)
    if not steps.size or (axis.step == "day" and steps.min() == dates.DAY):
        return np.full(axis.size, float(dates.DAY))
    steps = np.where(spacing.gaps(times), spacing.usual_steps(steps), steps)
    return (np.append(steps[0], steps) + np.append(steps, steps[-1])) / 2


def shares(axis: Axis, edges: Ints, statistic: str) -> Shares:
    """Return which times of an axis count in each period between the edges, and with what weight."""
    spans, times = intervals(axis), dates.elapsed(axis.coordinates, axis.calendar)
    if spans is None and axis.step == "day" and statistic != "mean":
        spans = times, times + dates.DAY  # samples give a mean, but a total or an extreme needs every day
    return _of_intervals(*spans, edges, statistic) if spans else _of_samples(times, edges, statistic)


def _of_intervals(begins: Ints, ends: Ints, edges: Ints, statistic: str) -> Shares:
    first = np.searchsorted(edges, begins, side="right") - 1
    reached = np.maximum(np.searchsorted(edges, ends) - first, 1)
    times = np.repeat(np.arange(begins.size), reached)
    period = first[times] + np.arange(times.size) - np.repeat(np.cumsum(reached) - reached, reached)
    order = np.argsort(period, kind="stable")
    times, period = times[order], period[order]
    inside = np.minimum(ends[times], edges[period + 1]) - np.maximum(begins[times], edges[period])
    lengths = np.maximum(ends - begins, 1)
    starts = np.flatnonzero(np.diff(period, prepend=-1))
    whole = np.add.reduceat(inside, starts) >= np.diff(edges)[period[starts]] - np.median(lengths) / 100
    weights = inside / (lengths[times] if statistic == "sum" else lengths.max())
    return Shares(period[starts], starts, times, weights, whole)


def _of_samples(times: Ints, edges: Ints, statistic: str) -> Shares:
    period = np.searchsorted(edges, times, side="right") - 1
    starts = np.flatnonzero(np.diff(period, prepend=-1))
    lasts = np.append(starts[1:], times.size) - 1
    periods, weights = period[starts], np.ones(times.size)
    if times.size < 2:
        return Shares(periods, starts, np.arange(times.size), weights, np.zeros(1, dtype=bool))
    steps = np.diff(times).astype(np.float64)
    usual, longest = spacing.usual_steps(steps), spacing.longest_steps(steps, float(np.diff(edges)[periods[0]]) / 4)
    within = np.append(period[1:] == period[:-1], False)
    inner = np.where(within, np.append(steps, 0), np.nan)
    uneven = np.fmax.reduceat(inner, starts) > 1.05 * np.fmin.reduceat(inner, starts)

    gap = steps > longest
    reach = np.where(uneven, 3, 1)
    opened = ~np.append(True, gap)[starts] | (
        times[starts] - edges[periods] < reach * np.append(usual, usual[-1])[starts]
    )
    closed = ~np.append(gap, True)[lasts] | (
        edges[periods + 1] - times[lasts] <= reach * np.append(usual[0], usual)[lasts]
    )
    whole = opened & closed & ~np.logical_or.reduceat(np.append(gap, False) & within, starts)
    if statistic == "mean" and uneven.any():
        uneven |= uneven.mean() >= 0.5  # the even days of an adaptive run are samples of a curve too
        upper = np.where(within, times + np.nan_to_num(inner) / 2, edges[period + 1])
        lower = np.where(np.roll(within, 1), np.roll(upper, 1), edges[period])
        weights = np.where(np.repeat(uneven, lasts + 1 - starts), upper - lower, 1)
    return Shares(periods, starts, np.arange(times.size), weights, whole)
