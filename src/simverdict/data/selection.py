"""Boxes of a lattice: a range of positions on each axis, and the values that lie in them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data.arrays import Ints

if TYPE_CHECKING:
    from simverdict.data.field import Coordinates

Selection = tuple[slice, ...]  # one for each axis, with its start and stop given, and never empty


def everything(coords: Coordinates) -> Selection:
    """Return the selection of all points."""
    return tuple(slice(0, axis.size) for axis in coords.axes)


def shape_of(selection: Selection) -> tuple[int, ...]:
    """Return how many positions a selection has on each axis."""
    return tuple(each.stop - each.start for each in selection)


def size_of(selection: Selection) -> int:
    """Return how many cells a selection spans."""
    return math.prod(shape_of(selection))


def with_range(selection: Selection, position: int, along: slice) -> Selection:
    """Return the selection with another range on one axis."""
    return (*selection[:position], along, *selection[position + 1 :])


def spanning(positions: Ints, otherwise: int = 0) -> slice:
    """Return the shortest range that holds all the positions, or that of `otherwise` if there are none."""
    if not positions.size:
        return slice(otherwise, otherwise + 1)
    return slice(int(positions.min()), int(positions.max()) + 1)


def relative_to(selection: Selection, outer: Selection) -> Selection:
    """Return a selection as counted from the corner of one that holds it."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(selection, outer, strict=True))


def points_in(coords: Coordinates, selection: Selection) -> Ints:
    """Return the rising positions, among the values on these coordinates, of those in the selection."""
    if coords.cells is None:
        return np.ravel_multi_index(np.ix_(*(np.arange(a.start, a.stop) for a in selection)), coords.shape).reshape(-1)
    stride = math.prod(coords.shape[1:])
    points = np.arange(*np.searchsorted(coords.cells, [selection[0].start * stride, selection[0].stop * stride]))
    for position, (along, size) in enumerate(zip(selection, coords.shape, strict=True)):
        if position and along != slice(0, size):
            at = coords.cells[points] // math.prod(coords.shape[position + 1 :]) % size
            points = points[(at >= along.start) & (at < along.stop)]
    return points


def window(coords: Coordinates, selection: Selection) -> Coordinates:
    """Return the coordinates of the points in a selection."""
    if selection == everything(coords):
        return coords
    axes = tuple(axis.select(along) for axis, along in zip(coords.axes, selection, strict=True))
    if coords.cells is None:
        return replace(coords, axes=axes)
    where = np.unravel_index(coords.cells[points_in(coords, selection)], coords.shape)
    shifted = [at - along.start for at, along in zip(where, selection, strict=True)]
    return replace(coords, axes=axes, cells=np.asarray(np.ravel_multi_index(shifted, shape_of(selection))))


def cropped(values: np.ndarray, coords: Coordinates, selection: Selection) -> np.ndarray:
    """Return those of the flat values on these coordinates that lie in the selection."""
    if selection == everything(coords):
        return values
    if coords.cells is None:
        return values.reshape(coords.shape)[selection].flatten()
    return values[points_in(coords, selection)]


def tiles(selection: Selection, most: int) -> Iterator[Selection]:
    """Yield selections of at most `most` cells that make up a selection, in the order in which it is stored."""
    if size_of(selection) <= most:
        yield selection
        return
    position = next(i for i, length in enumerate(shape_of(selection)) if length > 1)
    along, length = selection[position], max(1, most // size_of(selection[position + 1 :]))
    for start in range(along.start, along.stop, length):
        yield from tiles(with_range(selection, position, slice(start, min(start + length, along.stop))), most)
