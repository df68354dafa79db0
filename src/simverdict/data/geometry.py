"""From coordinates to what the statistics know of them: a layout, and the area of each cell."""

import math
from dataclasses import replace

import numpy as np

from simverdict.data import units
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Axis, Coordinates, canonical_order
from simverdict.data.layout import Layout
from simverdict.data.mesh import on_unit_sphere


def arranged(coords: Coordinates, values: Floats) -> tuple[Coordinates, Floats]:
    """Return points in the one order that does not depend on how a file stores them: rising labels, but north first."""
    if (found := arrangement(coords)) is None:
        return coords, values
    result, order, maps = found
    cube = values.reshape(coords.shape).transpose(order)
    for i, ranks in enumerate(maps):
        if (np.diff(ranks) != 1).any():
            cube = cube.take(ranks, axis=i)
    return result, np.ascontiguousarray(cube).reshape(-1)


def arrangement(coords: Coordinates) -> tuple[Coordinates, list[int], list[Ints]] | None:
    """Return the `arranged` coordinates, the order of the axes and that of each one's positions. None if it is kept."""
    if coords.tabular or not coords.keyed:
        return None
    order = canonical_order(coords.axes)
    axes, maps = [coords.axes[i] for i in order], []
    for i, axis in enumerate(axes):
        maps.append(np.arange(axis.size))
        if axis.labels is not None:
            maps[i] = np.argsort(axis.labels)[:: -1 if axis.role == "row" else 1]
            if (np.diff(maps[i]) != 1).any():
                axes[i] = axis.select(maps[i])
    return None if tuple(axes) == coords.axes else (replace(coords, axes=tuple(axes)), order, maps)


def place_axes(coords: Coordinates) -> int:
    """Return how many of the leading axes together name a place."""
    roles = ("place", "row", "column") if coords.scattered else ("place",)
    return sum(axis.role in roles for axis in coords.axes)


def layout_of(coords: Coordinates) -> Layout:
    """Return the layout that the statistics need, from arranged coordinates."""
    leading = place_axes(coords)
    if leading <= 1:
        roles = tuple(axis.role for axis in coords.axes)
        if on_mesh := coords.axis("mesh"):
            return Layout(roles, coords.shape, coords.cells, on_mesh.places, _links(on_mesh))
        return Layout(("time",) if roles == ("level",) else roles, coords.shape, coords.cells, coords.axes[0].xy)
    stride = math.prod(coords.shape[leading:])
    places, place = np.unique(coords.flat_cells() // stride, return_inverse=True)
    xy = None
    if coords.scattered:
        where = np.unravel_index(places, coords.shape[:leading])
        xy = np.column_stack([axis.coordinates[where[coords.position(axis.role)]] for axis in coords.plane[::-1]])
    cells = None if coords.size == places.size * stride else place * stride + coords.flat_cells() % stride
    rest = coords.axes[leading:]
    return Layout(("place", *(axis.role for axis in rest)), (places.size, *coords.shape[leading:]), cells, xy)


def _links(axis: Axis) -> Ints:
    """Return the pairs of neighbours among an axis's faces or nodes."""
    assert axis.mesh
    if axis.in_grid is None:
        return axis.mesh.links
    position = np.full(axis.mesh.size, -1)
    position[axis.in_grid] = np.arange(axis.size)
    links = position[axis.mesh.links]
    return links[:, (links >= 0).all(axis=0)]


def cell_areas(coords: Coordinates) -> Floats | None:
    """Return the relative area of each arranged point: as stated, of a mesh or curvilinear grid, or by latitude."""
    last = coords.axes[-1]
    areas = last.of_mesh(last.mesh.areas) if last.mesh else coords.on_plane(coords.areas)
    if areas is None:
        if not (coords.geographic and coords.located) or coords.scattered:
            return None
        row, column = coords.plane
        if np.abs(row.coordinates).max() > 90.001:
            return None
        areas = np.outer(np.maximum(np.cos(np.deg2rad(row.coordinates)), 1e-17) * widths(row), widths(column))
    if coords.cells is None:
        return np.broadcast_to(areas, coords.shape).flatten()
    return areas.reshape(-1)[coords.cells % areas.size]


def in_space(y: Floats, x: Floats, *, degrees: bool) -> Floats:
    """Return points in three dimensions, along a last axis. Degrees go on the unit sphere, where longitudes wrap."""
    if not degrees:
        return np.stack([x, y, np.zeros_like(x)], axis=-1)
    return on_unit_sphere(x, np.where(np.abs(y) < 90.001, y, np.nan))


def mesh_areas(mesh: Floats, *, degrees: bool) -> Floats | None:
    """Return each curvilinear cell's area, as the parallelogram of its steps to the next row and column."""
    points, steps = in_space(*mesh, degrees=degrees), []
    for axis in (0, 1):
        gaps = np.diff(points, axis=axis)
        back, ahead = (
            np.concatenate([gaps.take([0], axis), gaps], axis),
            np.concatenate([gaps, gaps.take([-1], axis)], axis),
        )
        short, long = (
            np.nan_to_num(np.linalg.norm(each, axis=-1, keepdims=True), nan=np.inf) for each in (back, ahead)
        )
        # A far longer step leads to a neighbour whose coordinates are only a filler, as they may be over land.
        steps.append(np.where(long > 3 * short, back, np.where(short > 3 * long, ahead, (back + ahead) / 2)))
    return positive(np.linalg.norm(np.cross(steps[0], steps[1]), axis=-1))


def positive(areas: Floats) -> Floats | None:
    """Return areas in which each unknown one counts as the smallest, or None if none is known."""
    known = np.isfinite(areas) & (areas > 0)
    return np.where(known, areas, areas[known].min()).astype(np.float64) if known.any() else None


def widths(axis: Axis) -> Floats:
    """Return the relative width of each cell along an axis.

    A Gaussian grid counts as even, as it does for everyone who weights by the cosine.
    """
    gaps = np.abs(np.diff(axis.coordinates))
    if gaps.size > 1 and axis.role == "column" and gaps.max() > 10 * np.median(gaps):
        gaps[gaps.argmax()] = np.median(gaps)  # a region that straddles the end of the longitudes
    if not gaps.size or gaps.max() <= 1.05 * gaps.min():
        return np.ones(axis.size)
    return (np.append(gaps, gaps[-1]) + np.append(gaps[0], gaps)) / 2


def averaging_one(weights: Floats | None) -> Floats | None:
    """Return weights scaled to a mean of 1, or None if they are all equal."""
    if weights is None or weights.min() == weights.max():
        return None
    return weights / weights.mean()


def in_units_of(ours: Axis, theirs: Axis) -> Floats:
    """Return the coordinates of the axis `theirs` in the units and the vertical direction of `ours`."""
    held = theirs.coordinates
    if ours.units and theirs.units and ours.units != theirs.units and units.convertible(theirs.units, ours.units):
        held = units.convert(held, theirs.units, ours.units)[0]
    # Pressure rises downwards, whatever a file says.
    opposed = {ours.positive, theirs.positive} == {"up", "down"} and not {ours.vertical, theirs.vertical} & {
        "pressure",
        "model",
    }
    return -held if opposed else held
