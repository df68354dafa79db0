"""From a frame to what the statistics know of it: a layout, and the area of its cells."""

import math
from dataclasses import replace

import numpy as np

from simverdict.inputs.sample import Axis, Frame, canonical_order
from simverdict.stats.arrays import Floats
from simverdict.stats.layout import Layout


def arranged(frame: Frame, values: Floats) -> tuple[Frame, Floats]:
    """The one order that does not depend on how a file stores its axes: rising labels, but north first."""
    if frame.tabular or not frame.keyed:
        return frame, values
    order = canonical_order(frame.axes)
    axes, cube = [frame.axes[i] for i in order], values.reshape(frame.shape).transpose(order)
    for i, axis in enumerate(axes):
        if axis.labels is not None:
            ranks = np.argsort(axis.labels)[:: -1 if axis.role == "row" else 1]
            if (np.diff(ranks) != 1).any():
                axes[i], cube = axis.select(ranks), cube.take(ranks, axis=i)
    return replace(frame, axes=tuple(axes)), np.ascontiguousarray(cube).reshape(-1)


def place_axes(frame: Frame) -> int:
    """How many of the leading axes together name a place."""
    roles = ("place", "row", "column") if frame.scattered else ("place",)
    return sum(axis.role in roles for axis in frame.axes)


def layout_of(frame: Frame) -> Layout:
    """The layout of an arranged frame."""
    leading = place_axes(frame)
    if leading <= 1:
        roles = tuple(axis.role for axis in frame.axes)
        return Layout(("time",) if roles == ("level",) else roles, frame.shape, frame.cells, frame.axes[0].xy)
    stride = math.prod(frame.shape[leading:])
    places, place = np.unique(frame.flat_cells() // stride, return_inverse=True)
    xy = None
    if frame.scattered:
        where = np.unravel_index(places, frame.shape[:leading])
        xy = np.column_stack([axis.coordinates[where[frame.position(axis.role)]] for axis in frame.plane[::-1]])
    cells = None if frame.size == places.size * stride else place * stride + frame.flat_cells() % stride
    rest = frame.axes[leading:]
    return Layout(("place", *(axis.role for axis in rest)), (places.size, *frame.shape[leading:]), cells, xy)


def cell_areas(frame: Frame) -> Floats | None:
    """Relative areas of an arranged frame's points, on a latitude-longitude grid."""
    if not (frame.geographic and frame.located) or frame.scattered:
        return None
    row, column = frame.plane
    if np.abs(row.coordinates).max() > 90.001:
        return None
    cosines = np.maximum(np.cos(np.deg2rad(row.coordinates)), 1e-17)
    areas = np.outer(cosines * widths(row), widths(column))
    if frame.cells is None:
        return np.broadcast_to(areas, frame.shape).flatten()
    return areas.reshape(-1)[frame.cells % areas.size]


def widths(axis: Axis) -> Floats:
    """Relative widths of cells. A Gaussian grid counts as even, as it does for everyone who weights by the cosine."""
    gaps = np.abs(np.diff(axis.coordinates))
    if gaps.size > 1 and axis.role == "column" and gaps.max() > 10 * np.median(gaps):
        gaps[gaps.argmax()] = np.median(gaps)  # a region that straddles the end of the longitudes
    if not gaps.size or gaps.max() <= 1.05 * gaps.min():
        return np.ones(axis.size)
    return (np.append(gaps, gaps[-1]) + np.append(gaps[0], gaps)) / 2


def averaging_one(weights: Floats | None) -> Floats | None:
    if weights is None or weights.min() == weights.max():
        return None
    return weights / weights.mean()
