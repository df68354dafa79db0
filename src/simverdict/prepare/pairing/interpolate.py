"""`interpolate`: a run at the observed times, or at the observed positions along an axis."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from simverdict.data import dates, limits, spacing
from simverdict.data.arrays import Bools, Floats, Ints, sorted_distinct
from simverdict.data.field import Axis, Coordinates
from simverdict.data.geometry import in_units_of
from simverdict.data.selection import Selection, shape_of, spanning, with_range
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.prepare.axes import each_series, is_ordered
from simverdict.prepare.operation import Apply, Operation, chained, of_whole_field
from simverdict.prepare.pairing import align
from simverdict.prepare.pairing.matching import check_steps, counterparts, is_climatology, match_labels
from simverdict.prepare.settings import Preparation
from simverdict.prepare.space import grids
from simverdict.prepare.time import coverage
from simverdict.prepare.time.aggregate import check_zones


def pair(target: Coordinates, coords: Coordinates, preparation: Preparation) -> align.Pairing:
    """Return how a run is put on the observed points, by way of `interpolate` if that is set."""
    on_track = align.samples(coords, preparation) and grids.is_track(target)
    if not on_track and (first := align.in_space(target, coords, preparation)):
        return first.then(pair(target, first.operation.coords, preparation))
    moves, notes, moved, between = list[Operation](), [], coords, {}
    linear = preparation.interpolate == "linear"
    for i, j in enumerate(counterparts(target, coords)):
        if j is None or not _differ_in_points(ours := target.axes[i], theirs := coords.axes[j]):
            continue
        if preparation.interpolate:
            _check_steps(ours, theirs)
            if on_track:
                lower, upper, share, spanned = _around(ours, theirs)
                between[j] = lower, upper, np.where(spanned, share if linear else np.round(share), np.nan)
            else:
                moves.append(_onto(ours, moved, j, linear=linear))
                moved = moves[-1].coords
            notes.append(f"Interpolated ({preparation.interpolate}) along {quote(theirs.name)}.")
        else:
            _refuse_between(ours if target.cells is None else ours.select(sorted_distinct(target.along(i))), theirs)
    pairing = (
        align.along_track(target, coords, preparation, between) if on_track else align.pair(target, moved, preparation)
    )
    return align.Pairing(chained(*moves, pairing.operation), (*notes, *pairing.notes))


def _differ_in_points(ours: Axis, theirs: Axis) -> bool:
    alike = is_ordered(ours) and is_ordered(theirs) and bool(ours.step) == bool(theirs.step) and theirs.size > 1
    if not alike or is_climatology(ours) or is_climatology(theirs):
        return False
    return ours.step != theirs.step or not np.array_equal(ours.coordinates, in_units_of(ours, theirs))


def _refuse_between(ours: Axis, theirs: Axis) -> None:
    """Refuse a run whose points mostly fall between the observed ones: those that match by accident rank nothing."""
    unmatched = match_labels(ours, theirs) < 0
    if theirs.at_one_lead and 2 * np.count_nonzero(~unmatched) >= _within(ours, theirs):
        return
    if not unmatched.any():
        return
    wanted, held = _positions(ours, theirs)
    between = int((unmatched & _neighbours(wanted, np.sort(held))[2]).sum())
    if between > (matched := int((~unmatched).sum())):
        stamps = " If the two sides stamp the same steps differently, give each its `stamp`." * bool(ours.step)
        raise InputError(
            f"{between:,} of the observed {'dates' if ours.step else f'values of {quote(ours.name)}'} fall between its "
            f"own, and only {matched:,} on them. Set `interpolate` to `linear` or `nearest`.{stamps}"
        )


def _within(ours: Axis, theirs: Axis) -> int:
    """Count a run's points at which the observations go on, and so should have a value."""
    wanted, held = _positions(ours, theirs)
    return int(np.count_nonzero(_neighbours(held, np.sort(wanted))[2]))


def _positions(ours: Axis, theirs: Axis) -> tuple[Floats, Floats]:
    """Return the coordinates of both axes on one scale."""
    if not ours.step:
        return ours.coordinates, in_units_of(ours, theirs)
    # Days, months and years of the same kind are told apart by their labels, however each side stamps them.
    by_label = ours.step == theirs.step != "instant"
    wanted, held = (
        dates.elapsed(axis.coordinates if by_label else _moments(axis), theirs.calendar).astype(np.float64)
        for axis in (ours, theirs)
    )
    return wanted, held


def _moments(axis: Axis) -> Ints:
    """Return the moment at which each value stands: the middle of its interval, or else its stamp."""
    spans = coverage.intervals(axis)
    if spans is None and axis.times and axis.times.bounds is not None:
        spans = tuple(dates.elapsed(axis.times.bounds, axis.calendar).T)
    if spans:
        return dates.from_elapsed((spans[0] + spans[1]) // 2, axis.calendar)
    if axis.times is None:
        return axis.coordinates
    if axis.step == "day" and axis.times.offsets is not None:
        return dates.later(axis.times.written, -axis.times.offsets, axis.calendar)
    return axis.times.written


def _neighbours(wanted: Floats, held: Floats) -> tuple[Ints, Floats, Bools]:
    """The point at or below each wanted one, the share of the way to the next, and whether the run spans it."""
    if held.size < 2:
        return np.zeros(wanted.size, dtype=np.int64), np.zeros(wanted.size), wanted == held[0]
    lower = np.clip(np.searchsorted(held, wanted, side="right") - 1, 0, held.size - 2)
    share = (wanted - held[lower]) / np.diff(held)[lower]
    # A point that is the run's own but for rounding needs no neighbour.
    own = (np.abs(share) < 1e-6) | (np.abs(share - 1) < 1e-6)
    spanned = own | ((share > 0) & (share < 1) & ~spacing.gaps(held)[lower])
    return lower + (own & (share > 0.5)), np.where(own, 0, share), spanned


def _check_steps(ours: Axis, theirs: Axis) -> None:
    check_zones(ours, theirs)
    # A day's or month's value may be a mean, which no single moment of a finer run stands for.
    if ours.step and np.median(coverage.durations(theirs)) < 0.9 * dates.LENGTH[ours.step]:
        check_steps(ours, theirs)


def _around(ours: Axis, theirs: Axis) -> tuple[Ints, Ints, Floats, Bools]:
    """Return the run's positions before and after each observed one, the second's share, and whether it is spanned."""
    wanted, held = _positions(ours, theirs)
    order = np.argsort(held)
    lower, share, spanned = _neighbours(wanted, held[order])
    if ours.step:
        spanned &= ~dates.lacked_by(theirs.calendar, ours.coordinates)
    return order[lower], order[np.minimum(lower + (share != 0), held.size - 1)], share, spanned


def _onto(ours: Axis, coords: Coordinates, position: int, *, linear: bool) -> Operation:
    theirs, moved, neighbours = coords.axes[position], coords.with_axis(position, ours), partial(_around, ours)
    if coords.cells is None:
        along = position
        lower, upper, share, spanned = neighbours(theirs)
        share = np.where(spanned, share, np.nan)
    else:
        limits.check_values([coords.size // theirs.size, ours.size])
        along, pieces = 0, []
        stride = math.prod(coords.shape[position + 1 :])
        for members, (lower, upper, share, spanned) in each_series(coords, position, neighbours):
            before, after = divmod(int(coords.cells[members[0]]), stride)
            cells = (before // theirs.size * ours.size + np.flatnonzero(spanned)) * stride + after
            pieces.append((cells, members[lower[spanned]], members[upper[spanned]], share[spanned]))
        cells, lower, upper, share = map(np.concatenate, zip(*pieces, strict=True))
        if not cells.size:
            raise InputError(f"Its {theirs.describe()} spans none of the observed {ours.describe()}.")
        order = np.argsort(cells)
        moved, lower, upper, share = replace(moved, cells=cells[order]), lower[order], upper[order], share[order]
    share = share if linear else np.round(share)

    def uses(wanted: Selection) -> Selection:
        spanned = np.flatnonzero(~np.isnan(share[wanted[along]])) + wanted[along].start
        otherwise = int(lower[np.isnan(share).argmin()])
        return with_range(wanted, along, spanning(np.append(lower[spanned], upper[spanned]), otherwise))

    def between(used: Selection, wanted: Selection) -> Apply:
        limits.check_values(shape_of(wanted))
        below, above = (ends[wanted[along]] - used[along].start for ends in (lower, upper))
        part = share[wanted[along]].reshape(-1, *[1] * (len(used) - along - 1))

        def move(values: Floats) -> Floats:
            cube = values.reshape(shape_of(used))
            # A point that is not spanned becomes missing, whatever it is clipped to.
            moved = cube.take(below, along, mode="clip") * (1 - part) + cube.take(above, along, mode="clip") * part
            return np.asarray(moved).reshape(-1)

        return move

    if coords.cells is None:
        return Operation(coords, moved, uses, between)
    return of_whole_field(coords, moved, between((slice(0, coords.size),), (slice(0, moved.size),)))
