"""Taking some slots of a forecast's values, as a field along one time axis."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from simverdict.data.arrays import Floats, Ints, sorted_distinct
from simverdict.data.field import Axis, Coordinates, Forecast, Lazy, LazyField, Part, Scope, shared
from simverdict.data.selection import Selection, everything, shape_of, spanning
from simverdict.data.slots import Slots
from simverdict.errors import InputError
from simverdict.readers.forecasts.slots import ValidTimes
from simverdict.readers.missing import Repeats
from simverdict.readers.source import Source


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
        header = replace(field.header, coords=self._results[before])
        fetch = partial(self._fetch, field, along, position)
        if field.fetch:
            takes_all = self._chosen.size == math.prod(before.shape[at] for at in along)
            return LazyField(header, fetch, hold=(lambda: self.of(field.held(), on_demand=True)) if takes_all else None)
        if on_demand:
            return LazyField(replace(header, values=np.empty(0)), fetch)
        whole = everything(header.coords)
        return LazyField(replace(header, values=fetch(whole, Scope(whole, 0))[0]))

    def _fetch(
        self, field: LazyField, along: list[int], position: int, selection: Selection, scope: Scope
    ) -> tuple[Floats, tuple[str, ...]]:
        shape, notes = field.header.coords.shape, list[str]()

        def box(of: Selection, where: Sequence[Ints]) -> Selection:
            others = iter((*of[:position], *of[position + 1 :]))
            return tuple(spanning(where[along.index(at)]) if at in along else next(others) for at in range(len(shape)))

        def read(slots: Ints) -> Floats:
            where = np.unravel_index(slots, [shape[at] for at in along])
            own = box(selection, where)
            if field.fetch is None:
                cube = field.header.values.reshape(shape)[own]
            else:
                values, said = field.fetch(own, scope._replace(used=box(scope.used, where)))
                cube = values.reshape(shape_of(own))
                notes.extend(said)
            cube = np.moveaxis(cube, along, range(len(along)))
            if field.fetch and cube.shape[0] == slots.size and len(along) == 1 and (np.diff(slots) > 0).all():
                return cube  # all that was read, which need not be copied
            return cube[tuple(each - own[at].start for each, at in zip(where, along, strict=True))]

        times = selection[position]
        rows = slice(*np.searchsorted(self._codes, [times.start, times.stop]))
        slots = self._chosen[rows]
        pieces = list(map(read, _compact(slots, [shape[at] for at in along]) if field.fetch else [slots]))
        taken = np.concatenate(pieces) if pieces[1:] else pieces[0]
        merged = self._merged(taken, self._codes[rows], np.arange(times.start, times.stop))
        return np.moveaxis(merged, 0, position).reshape(-1), tuple(dict.fromkeys(notes))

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
        values = self._merged(field.header.values[kept], cells, times)
        return LazyField(replace(field.header, coords=shared(coords), values=values))

    def _merged(self, values: Floats, keys: Ints, times: Ints) -> Floats:
        repeats = Repeats.of(keys)
        if self._duplicates is None and (conflict := repeats.conflict(values)):
            raise InputError(
                f"It has different values ({conflict[1]:.10g} and {conflict[2]:.10g}) that are valid at "
                f"{self._axis.spell(int(times[conflict[0]]))}. Keep one with `where`, name the `member` that tells "
                "them apart, or set `duplicates`."
            )
        return repeats.merge(values, self._duplicates, self._axis.spell)


def _compact(slots: Ints, shape: Sequence[int]) -> list[Ints]:
    """Halve some positions in a lattice until each piece fills half of its box, so that little else is read."""
    if math.prod(int(np.ptp(each)) + 1 for each in np.unravel_index(slots, shape)) <= 2 * slots.size:
        return [slots]
    return [piece for half in np.array_split(slots, 2) for piece in _compact(half, shape)]
