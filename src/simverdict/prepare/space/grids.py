"""Where the cells and stations of two sides lie with respect to each other."""

from dataclasses import replace

import numpy as np

from simverdict.data import crs
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Axis, Coordinates, spacing
from simverdict.data.geometry import in_space, in_units_of
from simverdict.errors import InputError


def planes(target: Coordinates, coords: Coordinates) -> tuple[Coordinates, Coordinates]:
    """Return the coordinates of both sides' rows and columns alone.

    One with both labels and a mesh goes by the mesh, if the other's place on Earth is known.
    """

    def plane(side: Coordinates, other: Coordinates) -> Coordinates:
        side = replace(side, axes=side.plane, cells=None)
        if side.located and side.mesh is not None and (other.geographic or other.crs or other.mesh is not None):
            return replace(side, axes=tuple(replace(axis, labels=None) for axis in side.axes), geographic=True)
        return side

    return plane(target, coords), plane(coords, target)


def is_angular(coords: Coordinates) -> bool:
    """Return whether a grid's coordinates are degrees, of a true or a rotated pole."""
    return coords.geographic or (coords.crs is not None and crs.is_rotated(coords.crs))


def centres(plane: Coordinates) -> Floats:
    """Return the y and the x of each cell of a grid, as an array of shape (2, rows, columns)."""
    if plane.located:
        return np.stack(np.meshgrid(*(axis.coordinates for axis in plane.plane), indexing="ij"))
    mesh = plane.on_plane(plane.mesh)
    assert mesh is not None
    return mesh


def transform(start: Coordinates, end: Coordinates) -> crs.Transform | None:
    """Return the function from one grid's x and y to the other's, or None where the numbers stay as they are.

    A grid with no CRS, or one that cannot be read, has the other's.
    """
    first, second = (side.crs or (crs.DEGREES if side.geographic else None) for side in (start, end))
    units = [side.plane[1].units if side.located else None for side in (start, end)]
    if not (first and second) or (first == second and units[0] == units[1]):
        return None
    if start.geographic and end.geographic and not (_states_datum(start) and _states_datum(end)):
        return None
    return crs.transform(first, units[0], second, units[1])


def _states_datum(coords: Coordinates) -> bool:
    return coords.crs is not None and crs.in_degrees(coords.crs) and not crs.is_unknown(coords.crs)


def other_system(target: Coordinates, coords: Coordinates) -> bool:
    """Return whether equal labels mean different places on two grids. A CRS is the same if no point moves."""
    if target.geographic != coords.geographic and (target.mesh is not None or coords.mesh is not None):
        return True
    try:
        move = transform(target, coords)
    except InputError:
        return True
    if move is None:
        return False
    ends = [axis.select(np.array([0, axis.size // 2, -1])) for axis in target.plane]
    expected = [in_units_of(theirs, ours) for ours, theirs in zip(ends, coords.plane, strict=True)]
    cell = min((spacing(axis.coordinates) for axis in coords.plane if axis.size > 1), default=1e-3)
    return not np.allclose(move(ends[1].coordinates, ends[0].coordinates), expected[::-1], rtol=0, atol=cell / 100)


def same_cells(target: Coordinates, coords: Coordinates) -> bool:
    """Return whether two grids, of which one is curvilinear, have the same cells in the same order."""
    ours, theirs = planes(target, coords)
    if ours.shape != theirs.shape or ours.tabular or theirs.tabular:
        return False
    y, x = centres(ours)
    x, y = move(x, y) if (move := transform(ours, theirs)) else (x, y)
    return coincide(np.stack([y, x]), centres(theirs), degrees=is_angular(theirs))


def coincide(first: Floats, second: Floats, *, degrees: bool) -> bool:
    """Return whether two sets of centres agree to a hundredth of a cell, or to what single precision can hold."""
    one, other = (in_space(*mesh, degrees=degrees) for mesh in (first, second))
    apart, steps = (np.linalg.norm(gaps, axis=-1) for gaps in (one - other, np.diff(other, axis=1)))
    cell = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    return bool(np.isfinite(apart).any() and not (apart > max(cell / 100, 5e-7 * degrees)).any())


def stations(coords: Coordinates) -> Axis | None:
    """Return the axis of stations that have coordinates, if the points are such and no grid."""
    return None if coords.spatial else next((a for a in (*coords.axes, *coords.fixed) if a.xy is not None), None)


def as_points(coords: Coordinates) -> tuple[Coordinates, Ints]:
    """Return stations' coordinates as a table keyed by x and y would have them, and where each value is in it."""
    station = stations(coords)
    assert station is not None
    assert station.xy is not None
    others = [i for i, axis in enumerate(coords.axes) if axis is not station]
    which = coords.along(coords.axes.index(station)) if station in coords.axes else np.zeros(coords.size, dtype=int)
    (x, column), (y, row) = (np.unique(side, return_inverse=True) for side in station.xy.T)
    names = ("latitude", "longitude") if coords.geographic else ("y", "x")
    axes = (Axis(names[0], "row", y.size, y), Axis(names[1], "column", x.size, x), *(coords.axes[i] for i in others))
    flat = np.ravel_multi_index([row[which], column[which], *map(coords.along, others)], [axis.size for axis in axes])
    cells, where = np.unique(flat, return_inverse=True)
    return replace(coords, axes=axes, cells=cells, tabular=True, scattered=True), where
