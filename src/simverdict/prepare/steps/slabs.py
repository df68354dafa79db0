"""Reading only what a series of operations uses, and taking a large source through them slab by slab."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

import numpy as np

from simverdict.data import limits
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Coordinates, LazyField, Scope
from simverdict.data.selection import (
    Selection,
    everything,
    points_in,
    relative_to,
    shape_of,
    size_of,
    tiles,
    with_range,
)
from simverdict.errors import InputError
from simverdict.prepare.operation import (
    Apply,
    Operation,
    all_missing,
    functions,
    only_moves,
    selections,
    to_each_member,
)

Watcher = Callable[[Operation, Floats], None]


@dataclass(frozen=True)
class _Slab:
    used: Selection  # of the source
    functions: list[Apply]
    where: Selection | Ints  # in the result


class Slabs:
    """Applies a series of operations to sources, of which it holds about `slab_values` values at a time if it can."""

    def __init__(self, operations: Sequence[Operation], slab_values: int) -> None:
        self._operations, self._slab_values = operations, slab_values
        self._leading = list(takewhile(lambda operation: operation.needs == "nothing", operations))
        self._by_chunk: dict[int, list[_Slab]] = {}

    def prepared(
        self, source: LazyField, watch: Watcher | None, *, refuse_empty: bool
    ) -> tuple[Floats, tuple[str, ...]]:
        """Return the result of all operations, and the reader's notes. `watch` is shown each operation's result."""
        coords, operations = source.header.coords, self._operations
        in_part = source.fetch is not None and bool(operations)
        present = [False] * (len(operations) + 1)  # whether the source and each result hold any value
        if in_part and self._is_cut:
            values, notes = self._in_slabs(source, present)
            done, rest = len(self._leading), self._functions_after_slabs
        elif in_part:
            values, notes = source.read(self._selections[0], Scope(self._selections[0], self._slab_values))
            done, rest, present[0] = 0, self._functions, not all_missing(values)
        else:
            values, notes = source.read()
            done, rest, present[0] = 0, [each.apply for each in operations], not all_missing(values)
        if refuse_empty and not present[0] and (not in_part or self._selections[0] == everything(coords)):
            raise InputError(f"All {coords.size:,} of its values are missing.")
        for at, apply in enumerate(rest, done):
            values = apply(values)
            present[at + 1] = not all_missing(values)
            if watch:
                watch(operations[at], values)
        for at, operation in enumerate(operations):
            if operation.if_empty and not present[at + 1]:
                raise operation.if_empty(present[0] and not present[at])
        return values, notes

    def of_members(self, source: LazyField, most: int) -> Floats:
        """Return the result for each member of a source that has them all, as `[member, point]`.

        It is a fault if one has no value left, or if they use or give more than `most` values.
        """
        position, count = source.header.coords.position("member"), len(source.header.members)
        used = (*self._selections[0][:position], slice(0, count), *self._selections[0][position:])
        if max(size_of(used), count * self._operations[-1].coords.size) > most:
            raise InputError("Its members are too large to be held at once.")
        stack = np.moveaxis(source.cube(used), position, 0)
        for apply in self._functions:
            stack = to_each_member(apply, stack)
        if any(map(all_missing, stack)):
            raise InputError("A member has no values.")
        return stack if stack.flags.writeable else stack.copy()  # a view would keep all the leads in memory

    @property
    def is_piecewise(self) -> bool:
        """Whether any part of the result can be computed from a part of the source."""
        return len(self._leading) == len(self._operations)

    def part(self, source: LazyField, wanted: Selection) -> tuple[Floats, tuple[str, ...]]:
        """Return one selection of the result and the reader's notes, reading only what that uses.

        Values in single precision stay so if the operations only move them.
        """
        selected = selections(self._operations, wanted)
        used = self._selections[0] if self._operations else everything(source.header.coords)
        values, notes = source.read(selected[0], Scope(used, self._slab_values, as_stored=True))
        for apply in functions(self._operations, selected):
            values = apply(values if only_moves(apply) else values.astype(np.float64, copy=False))
        return values, notes

    @cached_property
    def _selections(self) -> list[Selection]:
        return selections(self._operations, everything(self._operations[-1].coords))

    @cached_property
    def _functions(self) -> list[Apply]:
        limits.check_values(shape_of(self._selections[0]))
        return functions(self._operations, self._selections)

    @cached_property
    def _functions_after_slabs(self) -> list[Apply]:
        done = len(self._leading)
        return functions(self._operations[done:], self._selections[done:])

    @cached_property
    def _result_size(self) -> int:
        """How many values the slabs' results make up."""
        coords, wanted = self._leading[-1].coords, self._selections[len(self._leading)]
        return size_of(wanted) if coords.cells is None else points_in(coords, wanted).size

    @cached_property
    def _is_cut(self) -> bool:
        """Whether slabs save memory, which they do not if their results are as large as the source."""
        return bool(self._leading) and size_of(self._selections[0]) > max(self._slab_values, self._result_size)

    def _in_slabs(self, source: LazyField, present: list[bool]) -> tuple[Floats, tuple[str, ...]]:
        limits.check_values([self._result_size])
        if source.chunk not in self._by_chunk:
            self._by_chunk[source.chunk] = list(self._plan(source.chunk))
        slabs, scope = self._by_chunk[source.chunk], Scope(self._selections[0], self._slab_values)
        result, notes = np.full(self._result_size, np.nan), dict[str, None]()

        def read(selection: Selection) -> Floats:
            values, said = source.read(selection, scope)
            notes.update(dict.fromkeys(said))
            present[0] = present[0] or not all_missing(values)
            return values

        for slab in slabs:
            values = read(slab.used)
            for at, apply in enumerate(slab.functions, 1):
                values = apply(values)
                present[at] = present[at] or not all_missing(values)
            if isinstance(slab.where, tuple):
                cube = result.reshape(shape_of(self._selections[len(self._leading)]))
                cube[slab.where] = values.reshape(shape_of(slab.where))
            else:
                result[slab.where] = values
        # A fault between the slabs would be found if the run were not cut, so it must be found here too.
        for selection in _passed_over(scope, [slab.used for slab in slabs], _time_position(source.header.coords)):
            read(selection)
        return result, tuple(notes)

    def _plan(self, chunk: int) -> Iterator[_Slab]:
        """Yield slabs that begin where the file's chunks do, or at the nearest edge of what is merged."""
        given, coords = self._leading[0].given, self._leading[-1].coords
        used, wanted = self._selections[0], self._selections[len(self._leading)]
        position = _time_position(coords)
        theirs, ours = used[_time_position(given)], wanted[position]
        times = theirs.stop - theirs.start
        length = max(1, self._slab_values * times // size_of(used) // chunk) * chunk
        starts = np.arange(theirs.start // length + 1, -(-theirs.stop // length)) * length - theirs.start
        edges = ours.start + np.round(starts * (ours.stop - ours.start) / times).astype(np.int64)
        points = None if coords.cells is None else points_in(coords, wanted)
        for start, stop in pairwise(sorted({ours.start, *edges.tolist(), ours.stop})):
            for piece in self._small_enough(with_range(wanted, position, slice(start, stop)), chunk):
                selected = selections(self._leading, piece)
                where = relative_to(piece, wanted) if points is None else points.searchsorted(points_in(coords, piece))
                limits.check_values(shape_of(selected[0]))
                yield _Slab(selected[0], functions(self._leading, selected), where)

    def _small_enough(self, wanted: Selection, chunk: int) -> Iterator[Selection]:
        """Halve a selection of the result until it uses no more than a slab, or halving no longer helps."""
        given, coords = self._leading[0].given, self._leading[-1].coords
        if coords.cells is not None and not points_in(coords, wanted).size:
            return
        used = selections(self._leading, wanted)[0]
        if size_of(used) > self._slab_values:
            time = _time_position(coords)
            others = [position for position in range(len(wanted)) if position != time]
            in_one_chunk = shape_of(used)[_time_position(given)] <= chunk
            for position in [*others, time] if in_one_chunk else [time, *others]:
                start, stop = wanted[position].start, wanted[position].stop
                if stop - start < 2:
                    continue
                ends = pairwise((start, (start + stop) // 2, stop))
                halves = [with_range(wanted, position, slice(*each)) for each in ends]
                if min(size_of(selections(self._leading, half)[0]) for half in halves) < size_of(used):
                    for half in halves:
                        yield from self._small_enough(half, chunk)
                    return
        yield wanted


def _time_position(coords: Coordinates) -> int:
    """Return the axis along which slabs follow one another: time, or else the first."""
    return coords.position("time") if coords.axis("time") else 0


def _passed_over(scope: Scope, read: list[Selection], position: int) -> Iterator[Selection]:
    """Yield slabs of the times in the scope that no selection has read in full."""
    first = scope.used[position].start
    unread = np.ones(shape_of(scope.used)[position], dtype=bool)
    for selection in read:
        if with_range(selection, position, scope.used[position]) == scope.used:
            unread[max(0, selection[position].start - first) : max(0, selection[position].stop - first)] = False
    edges = np.flatnonzero(np.diff(unread, prepend=False, append=False)) + first
    for start, stop in edges.reshape(-1, 2).tolist():
        yield from tiles(with_range(scope.used, position, slice(start, stop)), scope.slab_values)
