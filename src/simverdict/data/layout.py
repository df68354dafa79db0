"""Where each point lies, which is all that the statistics need to know of space and time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, TypeVar

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints

Axis = Literal["time", "row", "column", "level", "place", "mesh"]
Structure = TypeVar("Structure")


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

    def subset(self, keep: Bools) -> "Layout":
        """Return the layout of the points where `keep` holds."""
        if keep.all():
            return self
        return replace(self, cells=np.flatnonzero(keep) if self.cells is None else self.cells[keep])


def built_on(layout: Layout, weights: Floats | None, build: Callable[[Layout, Floats | None], Structure]) -> Structure:
    """Return the blocks or neighbours that `build` makes of a layout, and keep those that depend on its shape alone."""
    if weights is None and layout.cells is None and layout.xy is None:
        return _kept(layout, build)
    return build(layout, weights)


@lru_cache(maxsize=12)
def _kept(layout: Layout, build: Callable[[Layout, None], Any]) -> Any:
    return build(layout, None)
