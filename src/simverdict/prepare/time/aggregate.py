"""`aggregate`: means, totals or extremes by day, week, month or year."""

import calendar
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints, sorted_distinct
from simverdict.data.field import Axis, Coordinates
from simverdict.data.selection import Selection, shape_of, spanning, with_range
from simverdict.errors import InputError
from simverdict.prepare.axes import NothingLeft, each_series, time_axis
from simverdict.prepare.operation import Apply, Operation, of_whole_field, pointwise
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time import coverage
from simverdict.prepare.time.coverage import Shares

_WEEK = dates.LENGTH["week"]
_REDUCERS = {"mean": np.add, "sum": np.add, "min": np.minimum, "max": np.maximum}


def by_period(coords: Coordinates, preparation: Preparation, observed: Axis | None) -> list[Operation]:
    """Return the operations that give one value for each period of `aggregate`: none if that is what there is.

    Days are those of the `observed` clock, if it has one.
    """
    step, statistic = preparation.aggregate, preparation.statistic or "mean"
    if step is None:
        return []
    position, axis = time_axis(coords, "aggregate", dated=True)
    if axis.step == step:
        if axis.yearly_in:
            raise InputError(once_a_year(axis, "It has"))
        return []
    if step == "week" and is_weekly(axis):
        unchanged = pointwise(coords, lambda _: lambda values: values)
        return [replace(unchanged, coords=coords.with_axis(position, _as_weeks(axis)))]
    _check_finer(axis, step, statistic)
    clock = axis
    if observed and (observed.step == "instant" or (observed.times and observed.times.offsets is not None)):
        clock = observed
        if step == "day":
            check_zones(observed, axis)
    elif observed and observed.step == step and coverage.phase(observed):
        clock = observed
    if step == "year" and preparation.months and axis.step != "month":
        monthly = _merging(coords, "month", statistic, clock, None)
        return [monthly, _merging(monthly.coords, step, statistic, clock, preparation.months)]
    return [_merging(coords, step, statistic, clock, preparation.months if step == "year" else None)]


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
        f"`step: month` if they are means of {month}, or `step: day` if they are of that day."
    )


def is_weekly(axis: Axis) -> bool:
    """Return whether daily dates come whole weeks apart, and some just one."""
    steps = np.diff(dates.elapsed(axis.coordinates, axis.calendar)) if axis.step == "day" else np.zeros(0)
    return bool(steps.size and steps.min() == _WEEK and not (steps % _WEEK).any())


def _as_weeks(axis: Axis) -> Axis:
    spans = coverage.intervals(axis)
    stamps = dates.from_elapsed((spans[0] + spans[1]) // 2, axis.calendar) if spans else axis.coordinates
    weekday = int(dates.elapsed(axis.coordinates[:1], "standard")[0] // dates.DAY + 3) % 7
    if not spans and weekday not in (calendar.MONDAY, calendar.SUNDAY):
        raise InputError(
            f"It has one value a week, dated on {calendar.day_name[weekday]}s, while `aggregate: week` is from Monday "
            "to Sunday. Give that source `step: week` to take each value for the week that holds its date."
        )
    return replace(axis, labels=dates.floor(stamps, "week"), step="week", times=None)


def _check_finer(axis: Axis, step: dates.Step, statistic: str) -> None:
    assert axis.step
    if dates.LENGTH[axis.step] > dates.LENGTH[step]:
        raise InputError(
            f"Its values are {dates.ADJECTIVE[axis.step]}, so they give no {statistic} by {step}. "
            f"Set `aggregate: {dates.aggregate_for(axis.step)}`."
        )
    length = float(np.median(coverage.durations(axis)))
    if coverage.intervals(axis):
        if length > dates.LENGTH[step]:
            raise InputError(f"Each of its values covers {length / dates.DAY:.3g} days. Set a longer `aggregate`.")
    elif axis.step == "day" and statistic != "mean" and length > dates.DAY:
        raise InputError(
            f"It has a value every {length / dates.DAY:.3g} days, so its {statistic} by {step} is unknown. If each "
            "value covers all those days, give that source its `stamp`."
        )


def _merging(
    coords: Coordinates, step: dates.Step, statistic: str, clock: Axis | None, months: list[int] | None
) -> Operation:
    position = coords.position("time")
    axis = coords.axes[position]
    labels, edges = coverage.period_edges(axis, step, clock)

    def shares_of(part: Axis) -> Shares:
        found = coverage.shares(part, edges, statistic)
        return _in_months(found, part, months) if months else found

    if coords.cells is None:
        shares = shares_of(axis)
        used, shape, along = shares.periods, coords.shape, position
    else:
        shares, series = _of_each_series(coords, shares_of)
        used, shape, along = sorted_distinct(shares.periods), (coords.size,), 0
    if not used.size:
        raise NothingLeft(f"Its times, {axis.extent()}, hold none of the `months`.")
    coarse = coords.with_axis(position, replace(axis, size=used.size, labels=labels[used], step=step, times=None))
    order: Ints | slice = slice(None)
    if coords.cells is not None:
        where = list(np.unravel_index(coords.cells[series], coords.shape))
        where[position] = np.searchsorted(used, shares.periods)
        cells = np.ravel_multi_index(where, coarse.shape)
        order = np.argsort(cells)
        coarse = replace(coarse, cells=cells[order])

    spread = [-1 if i == along else 1 for i in range(len(shape))]
    bounds = np.append(shares.starts, shares.times.size)
    weighted = statistic in ("mean", "sum") and (shares.weights != 1).any()
    totals = np.add.reduceat(shares.weights, shares.starts) if statistic == "mean" else 1
    divisors = np.where(shares.whole, totals, np.nan)

    def members(groups: slice) -> slice:
        return slice(bounds[groups.start], bounds[groups.stop])

    def uses(wanted: Selection) -> Selection:
        return with_range(wanted, along, spanning(shares.times[members(wanted[along])]))

    def between(held: Selection, wanted: Selection) -> Apply:
        groups, stored = wanted[along], shape_of(held)
        times, starts = shares.times[members(groups)] - held[along].start, shares.starts[groups] - bounds[groups.start]
        in_place = times.size == stored[along] and bool((np.diff(times) == 1).all())
        weights, divisor = shares.weights[members(groups)].reshape(spread), divisors[groups].reshape(spread)

        def reduce(values: Floats) -> Floats:
            cube = values.reshape(stored) if in_place else values.reshape(stored).take(times, axis=along)
            cube = _REDUCERS[statistic].reduceat(cube * weights if weighted else cube, starts, axis=along)
            return np.asarray(cube / divisor).reshape(-1)[order]

        return reduce

    def sizes() -> Ints:
        once = np.zeros(shares.times.size, dtype=np.int64)
        once[np.unique(shares.times, return_index=True)[1]] = 1
        counts = np.add.reduceat(once, shares.starts).reshape(spread)
        return np.broadcast_to(counts, coarse.shape if coords.cells is None else counts.shape).reshape(-1)[order]

    loss = f"in a partly covered {step}" + (" or outside the months" if months else "")
    if coords.cells is None:
        return Operation(coords, coarse, uses, between, loss=loss, sizes=sizes)
    of_list = between((slice(0, coords.size),), (slice(0, shares.starts.size),))
    return of_whole_field(coords, coarse, of_list, loss=loss, sizes=sizes)


def _in_months(shares: Shares, axis: Axis, months: list[int]) -> Shares:
    """Return the shares of years that are made of only these months."""
    kept = np.isin(dates.month_of(axis.coordinates[shares.times]), months)
    period = np.repeat(shares.periods, np.diff(shares.starts, append=kept.size))[kept]
    periods, starts, sizes = np.unique(period, return_index=True, return_counts=True)
    return Shares(periods, starts, shares.times[kept], shares.weights[kept], sizes == len(set(months)))


def _of_each_series(coords: Coordinates, shares_of: Callable[[Axis], Shares]) -> tuple[Shares, Ints]:
    """Where each station has its own dates: the shares of all their values, and one value of each group."""
    found = list(each_series(coords, coords.position("time"), shares_of))
    offsets = np.cumsum([0] + [each.times.size for _, each in found])
    joined = Shares(
        np.concatenate([each.periods for _, each in found]),
        np.concatenate([each.starts + offset for (_, each), offset in zip(found, offsets, strict=False)]),
        np.concatenate([members[each.times] for members, each in found]),
        np.concatenate([each.weights for _, each in found]),
        np.concatenate([each.whole for _, each in found]),
    )
    return joined, joined.times[joined.starts]
