"""Finding the time axis and the series among coordinates, and keeping some of their points."""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.field import Axis, Coordinates
from simverdict.errors import InputError

Result = TypeVar("Result")


class NothingLeft(InputError):
    """The values were read well, but a step leaves too few of them."""


def time_axis(coords: Coordinates, setting: str, *, dated: bool = False) -> tuple[int, Axis]:
    """Return the position of the time axis, and the axis. Without one, the `setting` that needs it is refused."""
    axis = coords.axis("time")
    if axis is None or axis.labels is None or (dated and not axis.step):
        raise InputError(f"`{setting}` needs dates, and it has none: it holds {coords.describe()}. Name them in `key`.")
    return coords.position("time"), axis


def is_ordered(axis: Axis) -> bool:
    """Return whether an axis has a way from one label to the next: in time, or along a profile."""
    return axis.role in ("time", "level") and bool(axis.step or axis.numeric)


def series_of(coords: Coordinates, position: int) -> Ints:
    """Return for each value a number for its series along an axis, which cutting that axis does not change."""
    stride = math.prod(coords.shape[position + 1 :])
    return coords.flat_cells() // (stride * coords.shape[position]) * stride + coords.flat_cells() % stride


def each_series(coords: Coordinates, position: int, work: Callable[[Axis], Result]) -> Iterator[tuple[Ints, Result]]:
    """Yield the values of each series along an axis, and what `work` makes of the points that it has there."""
    series, along = series_of(coords, position), coords.along(position)
    order = np.argsort(series, kind="stable")
    known: dict[bytes, Result] = {}
    for members in np.split(order, np.flatnonzero(np.diff(series[order])) + 1):
        if (key := along[members].tobytes()) not in known:
            known[key] = work(coords.axes[position].select(along[members]))
        yield members, known[key]


def only(keep: Bools, coords: Coordinates, values: Floats) -> tuple[Coordinates, Floats]:
    """Return the coordinates and the values of the points to keep."""
    return (coords, values) if keep.all() else (coords.subset(keep), values[keep])
