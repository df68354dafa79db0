"""The mean, total or extreme of the values in each of some intervals of time."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints, sorted_distinct
from simverdict.data.field import Axis, Coordinates
from simverdict.data.selection import Selection, shape_of, spanning, with_range
from simverdict.errors import InputError
from simverdict.prepare.axes import NothingLeft, each_series
from simverdict.prepare.operation import Apply, Operation, of_whole_field
from simverdict.prepare.time import coverage
from simverdict.prepare.time.bins import Bins
from simverdict.prepare.time.coverage import Shares

_REDUCERS = {"mean": np.add, "sum": np.add, "min": np.minimum, "max": np.maximum}
STATISTICS = tuple(_REDUCERS)


class Straddling(InputError):
    """Most intervals begin or end in the middle of a value that is too long to be shared."""


class Merging(NamedTuple):
    """The operation that gives one value for each interval, and what to say of it."""

    operation: Operation
    notes: tuple[str, ...] = ()


def length_text(milliseconds: float) -> str:
    """Return a length of time as text for a message, in hours or days."""
    size, unit = (milliseconds / dates.HOUR, "hour") if milliseconds < dates.DAY else (milliseconds / dates.DAY, "day")
    return f"{size:.3g} {unit}{'' if size == 1 else 's'}"


def merging(
    coords: Coordinates, bins: Bins, statistic: str, *, months: list[int] | None = None, most_split: float = np.inf
) -> Merging:
    """Return how the statistic is taken of each bin that the values reach. One that they do not fill is missing.

    With `months`, the values are monthly and only those count. A value that straddles an end of a bin is shared by
    time, if it is at most `most_split` of the bin's length. Otherwise the bin is missing, and most may not be.
    """
    position = coords.position("time")
    axis = coords.axes[position]

    def shares_of(part: Axis) -> Shares:
        found = coverage.shares(part, bins.spans, statistic, exact=bins.exact)
        return _in_months(found, part, bins, months) if months else found

    if coords.cells is None:
        shares = shares_of(axis)
        used, shape, along = shares.periods, coords.shape, position
    else:
        shares, series = _of_each_series(coords, shares_of)
        used, shape, along = sorted_distinct(shares.periods), (coords.size,), 0
    if not used.size:
        wanted = "hold none of the `months`" if months else f"reach no observed {bins.name}"
        raise NothingLeft(f"Its times, {axis.extent()}, {wanted}.")
    whole = shares.whole & (shares.split <= most_split)
    if 2 * whole.sum() < shares.whole.sum():
        raise Straddling(
            f"Its values, which cover {length_text(coverage.usual_length(axis))} each, straddle the ends of the "
            f"observed {bins.name}s, so its {statistic} over just those is unknown. Supply it at a finer step, set a "
            "longer `aggregate`, or set `interpolate: nearest` to share each value between them."
        )
    coarse = coords.with_axis(position, bins.axis.select(used))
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
    divisors = np.where(whole, totals, np.nan)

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

    loss = f"in a partly covered {bins.name}" + (" or outside the months" if months else "")
    notes = (f"Values that straddle two {bins.name}s were shared between them.",) if shares.split[whole].any() else ()
    if coords.cells is None:
        return Merging(Operation(coords, coarse, uses, between, loss=loss, sizes=sizes), notes)
    of_list = between((slice(0, coords.size),), (slice(0, shares.starts.size),))
    return Merging(of_whole_field(coords, coarse, of_list, loss=loss, sizes=sizes), notes)


def _in_months(shares: Shares, axis: Axis, bins: Bins, months: list[int]) -> Shares:
    """Return the shares of seasons or years that are made of only these months."""
    kept = np.isin(dates.month_of(axis.coordinates[shares.times]), months)
    period = np.repeat(shares.periods, np.diff(shares.starts, append=kept.size))[kept]
    periods, starts, sizes = np.unique(period, return_index=True, return_counts=True)
    first, stop = (dates.from_elapsed(ends[periods], axis.calendar) // dates.MONTH for ends in bins.spans)
    needed = sum((month - 1 - first) % 12 < stop - first for month in set(months))
    return Shares(periods, starts, shares.times[kept], shares.weights[kept], sizes == needed, np.zeros(starts.size))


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
        np.concatenate([each.split for _, each in found]),
    )
    return joined, joined.times[joined.starts]
