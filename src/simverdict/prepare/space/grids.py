"""Where the cells and stations of two sides lie with respect to each other."""

from dataclasses import replace

import numpy as np

from simverdict.data import crs, units
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Axis, Coordinates, spacing
from simverdict.data.geometry import in_space, in_units_of
from simverdict.data.mesh import polygon_areas
from simverdict.errors import InputError


def planes(target: Coordinates, coords: Coordinates) -> tuple[Coordinates, Coordinates]:
    """Return the coordinates of one map of each side.

    A grid with both labels and curvilinear coordinates goes by those, if the other's place on Earth is known.
    """

    def plane(side: Coordinates, other: Coordinates) -> Coordinates:
        # Stations and tracks have no rows and columns, but their x and y are taken as a grid's are.
        side = replace(
            side, axes=side.space or (Axis("y", "row", 1, np.zeros(1)), Axis("x", "column", 1, np.zeros(1))), cells=None
        )
        if side.located and side.mesh is not None and (other.geographic or other.crs or other.mesh is not None):
            return replace(side, axes=tuple(replace(axis, labels=None) for axis in side.axes), geographic=True)
        return side

    return plane(target, coords), plane(coords, target)


def is_angular(coords: Coordinates) -> bool:
    """Return whether a grid's coordinates are degrees, of a true or a rotated pole."""
    return coords.geographic or (coords.crs is not None and crs.is_rotated(coords.crs))


def centres(plane: Coordinates) -> Floats:
    """Return the y and the x of each cell of a grid, as an array of shape (2, rows, columns), or of a mesh."""
    if plane.axes[0].mesh:
        return plane.axes[0].of_mesh(plane.axes[0].mesh.centres).T[::-1]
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
    of_x = [_unit(side) for side in (start, end)]
    if not (first and second) or (first == second and of_x[0] == of_x[1]):
        return None
    if start.geographic and end.geographic and not (_states_datum(start) and _states_datum(end)):
        return None
    return crs.transform(first, of_x[0], second, of_x[1])


def _unit(coords: Coordinates) -> str | None:
    return coords.space[-1].units if coords.located or coords.axis("mesh") else None


def mover(start: Coordinates, end: Coordinates) -> crs.Transform:
    """Return the function from one side's x and y to the other's: by their CRSs, or else by their units alone."""
    if move := transform(start, end):
        return move
    ours, theirs = _unit(start), _unit(end)
    for degrees, unit in ((start.geographic, theirs), (end.geographic, ours)):
        if degrees and unit and units.convertible(unit, "m"):
            raise InputError(
                f"One side is in degrees and the other in {unit}, and nothing says where on Earth that one is. "
                "Give its source a `crs`, such as `EPSG:32631`."
            )
    alike = ours and theirs and ours != theirs and units.convertible(ours, theirs)
    scale = float(units.convert(np.ones(1), ours, theirs)[0][0]) if alike else 1.0
    return lambda x, y: (x * scale, y * scale)


def is_track(coords: Coordinates) -> bool:
    """Return whether points have both times and places, and are neither maps nor the series of stations."""
    time = coords.axis("time")
    return time is not None and (time.path is not None or coords.scattered)


def same_mesh(target: Coordinates, coords: Coordinates) -> Ints | None:
    """Return the run's position of each observed face or node, if it has them all in whatever order. Else None."""
    ours, theirs = target.axis("mesh"), coords.axis("mesh")
    if not (ours and theirs and ours.mesh and theirs.mesh) or ours.mesh.on_nodes != theirs.mesh.on_nodes:
        return None
    move = mover(target, coords)
    if (
        theirs.in_grid is None
        and ours.mesh.equals(theirs.mesh)
        and np.allclose(move(*ours.mesh.nodes[:1].T), ours.mesh.nodes[:1].T, 1e-9)
    ):
        return ours.of_mesh(np.arange(theirs.size))
    from scipy.spatial import KDTree

    def points(xy: Floats) -> Floats:
        return in_space(xy[:, 1], xy[:, 0], degrees=coords.geographic)

    assert ours.places is not None and theirs.places is not None
    wanted, tree = points(np.column_stack(move(*ours.places.T))), KDTree(points(theirs.places))
    if not np.isfinite(wanted).all() or theirs.size < ours.size:
        return None
    (apart, following), (found, _) = (each.T for each in tree.query(wanted, k=2))
    # To a hundredth of the way to the next, or to what single precision can hold.
    if (apart > np.maximum(following / 100, np.minimum(2e-7 * np.abs(tree.data).max(), following / 4))).any():
        return None
    if not ours.mesh.on_nodes:  # a face that is cut in four has a part with its own centre
        corners = np.stack(move(*np.moveaxis(ours.mesh.corners(ours.of_mesh(np.arange(ours.mesh.size))), -1, 0)), -1)
        own = theirs.mesh.corners(theirs.of_mesh(np.arange(theirs.mesh.size))[found])
        if (np.abs(np.log(polygon_areas(corners).clip(1e-300) / polygon_areas(own).clip(1e-300))) > 0.4).any():
            return None
    # Nodes that stand in one place, as on the two sides of a crack, keep their order.
    in_order = ours.size == theirs.size and (np.linalg.norm(wanted - tree.data, axis=1) <= apart * (1 + 1e-9)).all()
    return np.arange(ours.size) if in_order else found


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


def half_widths(axis: Axis) -> tuple[Floats, Floats]:
    """Return the distances from each centre to its cell's lower and upper edge."""
    if axis.size < 2:
        raise InputError("The observed grid has a single row or column, so its cells have no size to `average` over.")
    order = np.argsort(axis.coordinates)
    gaps = np.diff(axis.coordinates[order])
    gaps[gaps > 10 * np.median(gaps)] = np.median(gaps)
    below, above = np.empty(axis.size), np.empty(axis.size)
    below[order], above[order] = np.append(gaps[0], gaps) / 2, np.append(gaps, gaps[-1]) / 2
    return below, above


def stations(coords: Coordinates) -> Axis | None:
    """Return the axis of stations that have coordinates, if the points are such and no grid."""
    return None if coords.space else next((a for a in (*coords.axes, *coords.fixed) if a.xy is not None), None)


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
