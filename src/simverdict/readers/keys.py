"""A table's key as coordinates, and the order in which its rows fill it."""

import math
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from simverdict.data.arrays import Ints, sorted_distinct
from simverdict.data.field import LATITUDES, LONGITUDES, Axis, Coordinates, canonical_order
from simverdict.data.site_names import in_one_case
from simverdict.data.wording import bare, listing, quote
from simverdict.errors import InputError
from simverdict.readers.key_axes import KeyColumns
from simverdict.readers.missing import Repeats
from simverdict.readers.source import Source
from simverdict.readers.tables import Table
from simverdict.readers.text import cells
from simverdict.readers.zones import zone_column

_MEMO_BYTES = 1 << 23
_memo: deque[tuple[object, list[pa.Array], "Key"]] = deque(maxlen=8)


@dataclass(frozen=True, eq=False)
class Key:
    """The coordinates that a table's key gives, and the order in which its rows fill them."""

    coords: Coordinates
    repeats: Repeats

    def spell(self, point: int) -> str:
        """Name the key of one point, for a message."""
        where = np.unravel_index(self.coords.flat_cells()[point], self.coords.shape)
        pairs = zip(self.coords.axes, where, strict=True)
        return "The key " + ", ".join(f"{axis.name} = {quote(axis.spell(int(i)))}" for axis, i in pairs)

    @cached_property
    def replicated(self) -> "Key":
        """The key with each repeat as a point of its own, along a new first axis."""
        order, starts = self.repeats.order, self.repeats.starts
        assert order is not None and starts is not None
        sizes = np.diff(starts, append=order.size)
        codes = np.empty_like(order)
        turn = np.arange(order.size) - np.repeat(starts, sizes)
        codes[order] = turn * math.prod(self.coords.shape) + np.repeat(self.coords.flat_cells(), sizes)
        axes = (Axis("replicate", "place", int(sizes.max())), *self.coords.axes)
        return Key(replace(self.coords, axes=axes, cells=np.sort(codes)), Repeats.of(codes))


def read_key(table: Table, names: list[str], source: Source, rows: Ints | None) -> Key:
    """Read the key of some rows from the named columns. The last few are remembered, as runs tend to share one."""
    columns = [cells.take(table.column(name), rows) for name in (*names, zone_column(table)) if name]
    dating = source.date_order, source.step, source.stamp, source.timezone, source.bounds
    options = names, [table.units.get(name) for name in names], dating, source.decimal, table.decimal
    for known, known_columns, key in tuple(_memo):
        if known == options and known_columns == columns:
            return key
    key = _key_of(KeyColumns(table, source, rows).axes(names))
    if sum(column.nbytes for column in columns) <= _MEMO_BYTES:
        _memo.appendleft((options, columns, key))
    return key


def _key_of(read: list[tuple[Axis, Ints]]) -> Key:
    """The key of some axes, each with the place of every row on it."""
    axes, scattered = _with_plane([axis for axis, _ in read])
    codes = [positions for _, positions in read]
    for i, axis in enumerate(axes):
        if axis.role == "place" and not axis.numeric:
            others = [codes[j] for j, other in enumerate(axes) if j != i and other.role not in ("row", "column")]
            if (merged := in_one_case(axis.coordinates.tolist(), codes[i], others)) is not codes[i]:
                kept, codes[i] = np.unique(merged, return_inverse=True)
                axes[i] = axis.select(kept)
    for i, axis in enumerate(axes):
        if axis.role == "row":  # north first, as in a raster
            axes[i], codes[i] = axis.select(slice(None, None, -1)), axis.size - 1 - codes[i]
    if math.prod(axis.size for axis in axes) >= 2**62:
        raise InputError(
            f"The key {listing([a.name for a in axes])} has too many combinations. Use fewer columns in `key`."
        )
    plane = [i for i, axis in enumerate(axes) if axis.role in ("row", "column")]
    if plane and not scattered:  # points that fill little of their lattice are scattered too
        y, x = plane
        scattered = sorted_distinct(codes[y] * axes[x].size + codes[x]).size < 0.2 * axes[y].size * axes[x].size
    order = canonical_order(axes, scattered=scattered)
    shape = [axes[i].size for i in order]
    flat = np.ravel_multi_index([codes[i] for i in order], shape)
    repeats, occupied = Repeats.of(flat), sorted_distinct(flat)
    plain = {bare(axes[i].name) for i in plane}
    coords = Coordinates(
        tuple(axes[i] for i in order),
        None if occupied.size == math.prod(shape) else occupied,
        tabular=True,
        scattered=scattered,
        in_order=repeats.order is None,
        geographic=bool(plain & LATITUDES and plain & LONGITUDES),
    )
    return Key(coords, repeats)


def _with_plane(axes: list[Axis]) -> tuple[list[Axis], bool]:
    """Settle the roles: one time at most, and x and y only as a pair. Also say whether they are uneven."""
    roles = [axis.role for axis in axes]
    paired = roles.count("row") == roles.count("column") == 1
    time = next((axis for axis in axes if axis.step), None) or next((a for a in axes if a.role == "time"), None)
    axes = [
        replace(axis, role="level")
        if (axis.role in ("row", "column") and not paired) or (axis.role == "time" and axis is not time)
        else axis
        for axis in axes
    ]
    gaps = [np.diff(axis.coordinates) for axis in axes if axis.role in ("row", "column")]
    return axes, any(gap.size == 0 or gap.max() > 1.05 * gap.min() for gap in gaps)
