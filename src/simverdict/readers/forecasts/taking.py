"""Taking some slots of a forecast's values, as a field along one time axis."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints, sorted_distinct
from simverdict.data.copies import replaced
from simverdict.data.field import Axis, Coordinates, Forecast, Lazy, LazyField, Part, Scope, shared
from simverdict.data.selection import Selection, everything, shape_of, spanning
from simverdict.data.slots import Slots
from simverdict.errors import InputError
from simverdict.readers.forecasts.slots import ValidTimes
from simverdict.readers.missing import Repeats
from simverdict.readers.source import Source

MOST_RANGES_KEPT = 512  # of times, such as one for each lead


def forecast_part(values: Part, slots: Slots, source: Source) -> Part:
    """Return a forecast as a part. Loaded as any other, it is one series of all its leads at their valid times.

    The time axis of `values` is labelled by the numbers of the `slots`.
    """

    def series() -> LazyField:
        field = values.open()
        axis, codes = ValidTimes(slots, source, None).of(slot_numbers(field))
        taken = Taking(np.arange(codes.size), axis, codes, source.duplicates).of(field)
        if not (axis.size == 1 and axis.step and (coords := taken.header.coords).axes[1:]):
            return taken
        others = tuple(each for each in coords.axes if each.role != "time")  # a single map is at its date
        return LazyField(replace(taken.whole, coords=replace(coords, axes=others, fixed=(*coords.fixed, axis))))

    stated = bool(source.issued or source.lead or not source.valid)
    return replace(values, load=Lazy(series), forecast=Forecast(slots.starts, stated, slots, values))


def slot_numbers(field: LazyField) -> Ints:
    """Return the numbers of the slots that a forecast's values have."""
    coords = field.header.coords
    return coords.axes[coords.position("time")].coordinates.astype(np.int64)


@lru_cache(maxsize=8)
def slot_axis(size: int) -> Axis:
    """Return the axis of the slots with the first so many numbers."""
    return Axis("slot", "time", size, np.arange(size, dtype=np.float64))


class _Piece(NamedTuple):
    """Some slots, as a box of the dimensions that they lie along and their places in it."""

    box: Selection
    places: tuple[int | slice | Ints, ...]

    @classmethod
    def of(cls, slots: Ints, shape: Sequence[int]) -> "_Piece":
        """Find the slots in a lattice. Those at even steps along one dimension are a slice, and need no copy."""
        where = np.unravel_index(slots, shape)
        box = tuple(map(spanning, where))
        index = tuple(each - along.start for each, along in zip(where, box, strict=True))
        varying = [at for at, each in enumerate(index) if each.any()]
        if len(varying) != 1 or (steps := np.diff(index[varying[0]]))[0] < 1 or (steps != steps[0]).any():
            return cls(box, index)
        return cls(box, tuple(slice(None, None, steps[0]) if at in varying else 0 for at in range(len(shape))))


class Taking:
    """Takes the `chosen` positions of a field's time axis, and puts them at `codes` on a new `axis`.

    If the field's `dimensions` are named, they take the place of its time axis, and `chosen` counts through them.
    """

    def __init__(
        self, chosen: Ints, axis: Axis, codes: Ints, duplicates: str | None = None, dimensions: Sequence[str] = ()
    ) -> None:
        order = np.argsort(codes, kind="stable")
        self._chosen, self._codes, self._axis = chosen[order], codes[order], axis
        self._duplicates, self._dimensions = duplicates, dimensions
        self._results: dict[Coordinates, Coordinates] = {}  # the latest: members and runs mostly have the same
        self._may_conflict = duplicates is None and bool((np.diff(self._codes) == 0).any())
        self._known: dict[Hashable, tuple[list[_Piece], Repeats]] = {}

    def of(self, field: LazyField, *, on_demand: bool = False) -> LazyField:
        """Return the slots of one field. They are taken `on_demand` if it is read so."""
        before = field.header.coords
        if before.cells is not None:
            return self._of_listed(field)
        names = [axis.name for axis in before.axes]
        along = [names.index(name) for name in self._dimensions] or [before.position("time")]
        position = 0 if field.header.members else min(along)  # first saves a copy, but messages give the file's order
        if before not in self._results:
            axes = [axis for at, axis in enumerate(before.axes) if at not in along]
            axes.insert(position, self._axis)
            self._results = {before: shared(replace(before, axes=tuple(axes)))}
        header = replaced(field.header, coords=self._results[before])
        fetch = partial(self._fetch, field, along, position)
        if not field.is_held:
            takes_all = self._chosen.size == math.prod(before.shape[at] for at in along)
            return LazyField(header, fetch, hold=(lambda: self.of(field.held(), on_demand=True)) if takes_all else None)
        # Members are left where they lie until the steps move them, unless some that those skip might be at fault.
        if on_demand or (header.members and not self._may_conflict):

            def view(selection: Selection) -> Floats:
                return self._cube(field, along, position, selection, Scope(selection, 0))[0]

            return LazyField(replaced(header, values=np.empty(0)), fetch, view=view)
        whole = everything(header.coords)
        return LazyField(replace(header, values=fetch(whole, Scope(whole, 0))[0]))

    def _fetch(
        self, field: LazyField, along: list[int], position: int, selection: Selection, scope: Scope
    ) -> tuple[Floats, tuple[str, ...]]:
        cube, notes = self._cube(field, along, position, selection, scope)
        return cube.ravel() if cube.flags.writeable else cube.flatten(), notes

    def _cube(
        self, field: LazyField, along: list[int], position: int, selection: Selection, scope: Scope
    ) -> tuple[Floats, tuple[str, ...]]:
        shape, notes, times = field.header.coords.shape, list[str](), selection[position]

        def within(of: Selection, box: Selection) -> Selection:
            others = iter((*of[:position], *of[position + 1 :]))
            return tuple([box[along.index(at)] if at in along else next(others) for at in range(len(shape))])

        def read(piece: _Piece) -> Floats:
            own = within(selection, piece.box)
            if field.fetch and not field.view:
                values, said = field.fetch(own, scope._replace(used=within(scope.used, piece.box)))
                cube = values.reshape(shape_of(own))
                notes.extend(said)
            else:
                cube = field.cube(own)
            return cube.transpose(*along, *[at for at in range(len(shape)) if at not in along])[piece.places]

        pieces, repeats = self._pieces(times, tuple([shape[at] for at in along]), field.fetch is not None)
        taken = np.concatenate(list(map(read, pieces))) if pieces[1:] else read(pieces[0])
        merged = self._merged(taken, repeats, range(times.start, times.stop))
        return np.moveaxis(merged, 0, position) if position else merged, tuple(dict.fromkeys(notes))

    def _pieces(self, times: slice, shape: tuple[int, ...], compact: bool) -> tuple[list[_Piece], Repeats]:
        """Return where the slots of a range of times lie, and which of them share a time."""
        if (key := (times.start, times.stop, shape, compact)) not in self._known:
            if len(self._known) >= MOST_RANGES_KEPT:
                self._known.clear()
            rows = slice(*np.searchsorted(self._codes, [times.start, times.stop]))
            pieces = _compact(self._chosen[rows], shape) if compact else [self._chosen[rows]]
            self._known[key] = [_Piece.of(slots, shape) for slots in pieces], Repeats.of(self._codes[rows])
        return self._known[key]

    def _of_listed(self, field: LazyField) -> LazyField:
        """Take the slots of a table that leaves points out."""
        before = field.header.coords
        position, where = before.position("time"), list(np.unravel_index(before.flat_cells(), before.shape))
        code_of = np.full(before.shape[position], -1)
        code_of[self._chosen] = self._codes
        where[position] = code_of[where[position]]
        kept, coords = where[position] >= 0, replace(before.with_axis(position, self._axis), cells=None)
        cells = np.asarray(np.ravel_multi_index([each[kept] for each in where], coords.shape))
        held = sorted_distinct(cells)
        coords = coords if held.size == coords.size else replace(coords, cells=held)
        times = np.unravel_index(held, coords.shape)[position]
        values = self._merged(field.header.values[kept], Repeats.of(cells), times)
        return LazyField(replace(field.header, coords=shared(coords), values=values))

    def _merged(self, values: Floats, repeats: Repeats, times: Ints | range) -> Floats:
        if self._duplicates is None and (conflict := repeats.conflict(values)):
            raise InputError(
                f"It has different values ({conflict[1]:.10g} and {conflict[2]:.10g}) that are valid at "
                f"{self._axis.spell(int(times[conflict[0]]))}. Keep one with `where`, name the `member` that tells "
                "them apart, or set `duplicates`."
            )
        return repeats.merge(values, self._duplicates, self._axis.spell)


def in_order(positions: Ints, dimensions: Sequence[str]) -> Taking:
    """Return the taking that makes numbered slots of some positions in these dimensions. Files mostly share it."""
    return _in_order(positions.astype(np.int64).tobytes(), tuple(dimensions))


@lru_cache(maxsize=2)
def _in_order(positions: bytes, dimensions: tuple[str, ...]) -> Taking:
    chosen = np.frombuffer(positions, np.int64)
    return Taking(chosen, slot_axis(chosen.size), np.arange(chosen.size), dimensions=dimensions)


def _compact(slots: Ints, shape: Sequence[int]) -> list[Ints]:
    """Halve some positions in a lattice until each piece fills half of its box, so that little else is read."""
    if math.prod(int(np.ptp(each)) + 1 for each in np.unravel_index(slots, shape)) <= 2 * slots.size:
        return [slots]
    return [piece for half in np.array_split(slots, 2) for piece in _compact(half, shape)]
