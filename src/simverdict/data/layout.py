"""Where each point lies, which is all that the statistics need to know of space and time."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeVar, cast

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints

Axis = Literal["time", "row", "column", "level", "place", "mesh", "member"]
Structure = TypeVar("Structure")
MOST_COMPARED = 65_536  # points, up to which layouts with gaps are told apart by their cells


@dataclass(frozen=True)
class Layout:
    """Points as cells of a lattice, in C order.

    A series, or a list in file order, is `("time",)`; a grid `("row", "column")`; scattered points or stations
    `("place",)`. They combine as `("time", "row", "column")`, `("place", "time")` and so on, with `level` for any
    further ordered axis. `row` and `column` always come last, and so does `mesh`, for a mesh's faces or nodes.
    """

    axes: tuple[Axis, ...]
    shape: tuple[int, ...]
    cells: Ints | None = None  # rising flat index of each point; None when every cell holds one
    xy: Floats | None = None  # (places, 2), where the places have coordinates
    links: Ints | None = None  # (2, pairs): the positions on a mesh that are neighbours

    @classmethod
    def series(cls, size: int) -> "Layout":
        """Return the layout of one series of so many points."""
        return cls(("time",), (size,))

    @property
    def size(self) -> int:
        """The number of points."""
        return int(math.prod(self.shape)) if self.cells is None else self.cells.size

    @cached_property
    def key(self) -> Hashable:
        """What equal layouts have in common; None where that would take too long to tell."""
        if self.xy is not None or self.links is not None or (self.cells is not None and self.size > MOST_COMPARED):
            return None
        return self.axes, self.shape, None if self.cells is None else self.cells.astype(np.int64).tobytes()

    @cached_property
    def trimmed(self) -> "Layout":
        """The same points without the times before the first and after the last, so that a shift in time is lost."""
        if self.cells is None or "time" not in self.axes:
            return self
        axis, places = self.axes.index("time"), list(np.unravel_index(self.cells, self.shape))
        places[axis] = places[axis] - places[axis].min()
        shape = (*self.shape[:axis], int(places[axis].max()) + 1, *self.shape[axis + 1 :])
        cells = None if self.size == math.prod(shape) else np.ravel_multi_index(places, shape)
        return replace(self, shape=shape, cells=cells)

    def subset(self, keep: Bools) -> "Layout":
        """Return the layout of the points where `keep` holds."""
        if keep.all():
            return self
        return replace(self, cells=np.flatnonzero(keep) if self.cells is None else self.cells[keep])


def built_on(layout: Layout, weights: Floats | None, build: Callable[[Layout, Floats | None], Structure]) -> Structure:
    """Return the blocks or neighbours that `build` makes of a layout, and keep those that others may share."""
    if weights is not None or layout.key is None:
        return build(layout, weights)
    kept = (_kept_small if layout.size <= MOST_COMPARED else _kept_large)(layout.key, build)
    if not kept:
        kept.append(build(layout, None))
    return cast("Structure", kept[0])


def _place_for(key: Hashable, build: Callable[[Layout, None], Any]) -> list[Any]:
    return []


_kept_small, _kept_large = lru_cache(maxsize=128)(_place_for), lru_cache(maxsize=12)(_place_for)
