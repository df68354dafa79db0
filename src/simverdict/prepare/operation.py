"""Arithmetic that is planned from coordinates alone, and can be applied to all values or to a selection of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from simverdict.data import geometry
from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.field import Coordinates
from simverdict.data.selection import (
    Selection,
    cropped,
    everything,
    points_in,
    relative_to,
    shape_of,
    spanning,
    window,
)
from simverdict.errors import InputError

Apply = Callable[[Floats], Floats]  # from flat values to flat values; never changes its argument
Needs = Literal["nothing", "series", "field"]


@dataclass(frozen=True, slots=True)
class Move:
    """An `Apply` that only moves values, and so can take all of a run's members at once, in any precision."""

    of_stack: Apply  # from `[member, ...]`, laid out in any way, to `[member, point]`

    def __call__(self, values: Floats) -> Floats:
        """Move one set of flat values."""
        return self.of_stack(values[None])[0]


def only_moves(apply: Apply) -> bool:
    """Tell whether an operation's function does no arithmetic, and so loses nothing in single precision."""
    return isinstance(apply, Move) or apply is np.ascontiguousarray


def to_each_member(apply: Apply, stack: Floats) -> Floats:
    """Apply an operation's function to `[member, ...]`, and return `[member, point]`."""
    if isinstance(apply, Move):
        return apply.of_stack(stack)
    if apply is np.ascontiguousarray:
        return np.ascontiguousarray(stack).reshape(len(stack), -1)
    return np.array([apply(np.ascontiguousarray(each, np.float64).reshape(-1)) for each in stack])


@dataclass(frozen=True, eq=False)
class Operation:
    """A map from the values on one set of coordinates to those on another."""

    given: Coordinates
    coords: Coordinates  # of its result
    # The selection of the given values from which a selection of the result is computed.
    uses: Callable[[Selection], Selection]
    # The function from `used` to `wanted`, where `used` is `uses(wanted)` or both are everything.
    between: Callable[[Selection, Selection], Apply]
    needs: Needs = "nothing"  # what it cannot take in slabs
    loss: str = ""  # what the account of the observations calls the values that it leaves out
    sizes: Callable[[], Ints] | None = None  # where it merges values: how many each result takes in
    # The fault of a result without any value, given whether an earlier operation left none.
    if_empty: Callable[[bool], InputError] | None = None

    @cached_property
    def apply(self) -> Apply:
        """The function from all the given values to the whole result."""
        return self.between(everything(self.given), everything(self.coords))

    def apply_from(self, held: Selection) -> Apply:
        """Return the function to the whole result from a selection that includes all that it uses."""
        if held == everything(self.given):
            return self.apply
        used, coords = self.uses(everything(self.coords)), window(self.given, held)
        apply = self.between(used, everything(self.coords))
        return lambda values: apply(cropped(values, coords, relative_to(used, held)))

    def wrapped(self, wrap: Callable[[Apply, Floats], Floats]) -> "Operation":
        """Return the operation that calls `wrap` with this one's function and the values."""

        def between(used: Selection, wanted: Selection) -> Apply:
            apply = self.between(used, wanted)
            return lambda values: wrap(apply, values)

        return replace(self, between=between)


def of_whole_field(given: Coordinates, coords: Coordinates, apply: Apply, **facts: Any) -> Operation:
    """Return an operation that takes all the given values at once."""

    def between(used: Selection, wanted: Selection) -> Apply:
        return lambda values: cropped(apply(values), coords, wanted)

    return Operation(given, coords, lambda wanted: everything(given), between, "field", **facts)


def pointwise(coords: Coordinates, on: Callable[[Selection], Apply], **facts: Any) -> Operation:
    """Return an operation that changes each value by itself. `on` gives its function for a selection."""
    return Operation(coords, coords, lambda wanted: wanted, lambda used, wanted: on(wanted), **facts)


def selections(operations: Sequence[Operation], wanted: Selection) -> list[Selection]:
    """Return what each of a series of operations uses to give a selection of the last result, and then that one."""
    found = [wanted]
    for operation in reversed(operations):
        found.insert(0, operation.uses(found[0]))
    return found


def functions(operations: Sequence[Operation], selected: Sequence[Selection]) -> list[Apply]:
    """Return the function of each of a series of operations, from one of their `selections` to the next."""
    return [operation.between(*selected[i : i + 2]) for i, operation in enumerate(operations)]


def most_needed(operations: Sequence[Operation]) -> Needs:
    """Return the most that any of the operations must have whole."""
    order: list[Needs] = ["nothing", "series", "field"]
    return order[max((order.index(operation.needs) for operation in operations), default=0)]


def chained(*operations: Operation) -> Operation:
    """Return the operation that applies several, one after the other."""
    if len(operations) == 1:
        return operations[0]
    given, coords = operations[0].given, operations[-1].coords

    def between(used: Selection, wanted: Selection) -> Apply:
        if (used, wanted) == (everything(given), everything(coords)):
            parts = [operation.apply for operation in operations]
        else:
            parts = functions(operations, selections(operations, wanted))

        def apply(values: Floats) -> Floats:
            for part in parts:
                values = part(values)
            return values

        return apply

    return Operation(given, coords, lambda wanted: selections(operations, wanted)[0], between, most_needed(operations))


def take_points(
    given: Coordinates, coords: Coordinates, index: Ints, lacking: Bools | None = None, loss: str = ""
) -> Operation:
    """Return the operation that takes the given value at `index` for each point, or NaN where it is `lacking`."""
    absent = np.zeros(index.size, dtype=bool) if lacking is None else lacking

    def on_axes(positions: Ints) -> tuple[Ints, ...]:
        return np.unravel_index(positions if given.cells is None else given.cells[positions], given.shape)

    def uses(wanted: Selection) -> Selection:
        points = points_in(coords, wanted)
        taken = index[points[~absent[points]]]
        return tuple(map(spanning, on_axes(taken if taken.size else index[[absent.argmin()]])))

    def between(used: Selection, wanted: Selection) -> Apply:
        positions, gaps = cropped(index, coords, wanted), cropped(absent, coords, wanted)
        if used != everything(given) and given.cells is None:
            shifted = [at - along.start for at, along in zip(on_axes(positions), used, strict=True)]
            positions = np.asarray(np.ravel_multi_index(shifted, shape_of(used), mode="clip"))
        elif used != everything(given):
            positions = np.where(gaps, 0, np.searchsorted(points_in(given, used), positions))

        def take(stack: Floats) -> Floats:
            taken = stack.reshape(len(stack), -1).take(positions, axis=1)
            np.copyto(taken, np.nan, where=gaps)
            return taken

        return Move(take)

    return Operation(given, coords, uses, between, loss=loss)


def take_along_axes(
    given: Coordinates, coords: Coordinates, partners: Sequence[int | None], maps: Sequence[Ints | None], loss: str = ""
) -> Operation:
    """Return the operation that takes values axis by axis, which on the same grid copies nothing.

    Each axis of the result has its partner among the given axes, and a map of its positions to those there, or to -1.
    The values are repeated along an axis that has neither. `given` is a whole lattice.
    """
    order = [j for j in partners if j is not None]
    order += [j for j in range(len(given.axes)) if j not in order]

    def uses(wanted: Selection) -> Selection:
        used = list(everything(given))
        for j, positions, along in zip(partners, maps, wanted, strict=True):
            if j is not None and positions is not None:
                used[j] = spanning(positions[along][positions[along] >= 0], max(0, int(positions.max())))
        return tuple(used)

    def between(used: Selection, wanted: Selection) -> Apply:
        stored, wanted_shape = shape_of(used), shape_of(wanted)
        cells = None if coords.cells is None else window(coords, wanted).cells
        shape = [1 if j is None else stored[j] for j in partners]
        cut, gathers, covered = [slice(None)] * len(partners), [], dict[int, slice]()
        for i, (j, positions) in enumerate(zip(partners, maps, strict=True)):
            if j is not None and positions is not None:
                local = np.maximum(positions[wanted[i]] - used[j].start, -1)
                inside = spanning(np.flatnonzero(local >= 0))
                if piece := _as_slice(local[inside]):
                    cut[i] = piece
                    covered |= {} if inside == slice(0, local.size) else {i: inside}
                else:
                    gathers.append((i, local))
        in_order = order == sorted(order) and all(piece.step != -1 for piece in cut)
        if in_order and not (gathers or covered) and cells is None and tuple(shape) == wanted_shape:
            return np.ascontiguousarray  # the values lie as they are wanted
        held = None
        if cells is not None:
            held = np.zeros(wanted_shape, dtype=bool)
            held.reshape(-1)[cells] = True

        turn = [0, *(j + 1 for j in order)]

        def take(stack: Floats) -> Floats:
            count = len(stack)
            cube = stack.reshape(count, *stored).transpose(turn).reshape(count, *shape)[:, *cut]
            for axis, local in gathers:
                cube = cube.take(local, axis=axis + 1)
                np.moveaxis(cube, axis + 1, 0)[local < 0] = np.nan
            if covered:
                cube = _padded(cube, covered, wanted_shape)
            elif cube.shape[1:] != wanted_shape:
                cube = np.broadcast_to(cube, (count, *wanted_shape))
            if held is not None:
                return np.array([each[held] for each in cube]) if count > 1 else cube[0][held][None]
            # A view of a small part would keep the whole run in memory.
            is_all = bool(covered) or cube.size == stack.size
            return np.array(cube, order="C", copy=None if is_all else True).reshape(count, -1)

        return Move(take)

    return Operation(given, coords, uses, between, loss=loss)


def _padded(stack: Floats, covered: dict[int, slice], shape: tuple[int, ...]) -> Floats:
    """Return a stack of lattices of this shape, with NaN outside the range that is `covered` on some of its axes."""
    padded = np.empty((len(stack), *shape), stack.dtype)
    padded[:, *(covered.get(axis, slice(None)) for axis in range(len(shape)))] = stack
    for axis, inside in covered.items():
        along = padded.swapaxes(0, axis + 1)
        along[: inside.start] = along[inside.stop :] = np.nan
    return padded


def _as_slice(positions: Ints) -> slice | None:
    step = 1 if positions[-1] >= positions[0] else -1
    if positions.min() < 0 or (np.diff(positions) != step).any():
        return None
    stop = int(positions[-1]) + step
    return slice(int(positions[0]), None if stop < 0 else stop, step)


def arranging(coords: Coordinates) -> Operation | None:
    """Return the operation that brings values into the order of `geometry.arranged`, unless they are in it."""
    if (found := geometry.arrangement(coords)) is None:
        return None
    return take_along_axes(coords, *found)


def all_missing(values: Floats) -> bool:
    """Return whether there is no value but NaN, which for most arrays takes no pass over them."""
    if values.size and not (math.isnan(values[0]) and math.isnan(values[int(values.size * 0.618)])):
        return False
    return bool(np.isnan(values).all())
