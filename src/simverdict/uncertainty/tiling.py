"""Which block each point falls in: stretches of time and tiles of space, holding about equal numbers of points."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.typing import NDArray

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.layout import Layout
from simverdict.data.stretches import Labels

MOST_BLOCKS = 256
# A direction with fewer positions, such as three stations, is not cut: every block holds all of them.
FEWEST_POSITIONS = 8
PATCHES_PER_SIDE = 192

Lattice = tuple[int, ...]


@dataclass(frozen=True)
class Tiling:
    """The block of each point, and the lattices in which those blocks lie."""

    labels: Labels  # each point's cell, in C order, in the product of the lattices
    lattices: tuple[Lattice, ...]  # one for each direction that is cut, such as time and space
    axes: tuple[tuple[int, ...], ...] = ((0,),)  # of the layout, for each of those directions

    def at(self, keep: Bools | None) -> "Tiling":
        """Return the same tiles for some of the points."""
        return self if keep is None else replace(self, labels=self.labels[keep])


def tile(layout: Layout, weights: Floats | None = None, most_stretches: int = MOST_BLOCKS) -> Tiling:
    """Cut a layout's points into at most 256 blocks, along at most two directions such as time and space.

    The tiles of a mesh have equal shares of the `weights`, as its faces may differ a thousandfold in area. A single
    series is cut into no more than `most_stretches`.
    """
    if len(layout.axes) == 1 and layout.xy is None:
        return _as_series(layout.size, most_stretches)
    counts = {axes: _counts(layout, axes) for axes in _directions(layout)}
    positions = {axes: int(np.count_nonzero(count)) for axes, count in counts.items()}
    usable = [axes for axes in counts if positions[axes] >= FEWEST_POSITIONS]
    # Levels of one column of air or soil move together, so they are cut only for want of anything else.
    chosen = ([axes for axes in usable if layout.axes[axes[0]] != "level"] or usable)[:2]
    if not chosen:
        return _as_series(layout.size)
    labels = np.zeros(layout.size, np.uint8)
    lattices: list[Lattice] = []
    for axes in sorted(chosen, key=positions.__getitem__):
        used = prod(prod(lattice) for lattice in lattices)
        allowed = MOST_BLOCKS // used if len(lattices) + 1 == len(chosen) else int(MOST_BLOCKS**0.5)
        kind = layout.axes[axes[0]]
        sizes = _masses(layout, weights) if kind == "mesh" and weights is not None else counts[axes]
        parts, lattice = _cut(sizes, layout.xy if kind in ("place", "mesh") else None, allowed)
        labels += _at_points(layout, axes, parts) * np.uint8(used)
        lattices.insert(0, lattice)
    return Tiling(labels, tuple(lattices), tuple(sorted(chosen, key=positions.__getitem__))[::-1])


def _as_series(size: int, most: int = MOST_BLOCKS) -> Tiling:
    count = min(size, most)
    lengths = np.diff(np.arange(count + 1) * size // count)
    return Tiling(np.repeat(np.arange(count).astype(np.uint8), lengths), ((count,),))


def _directions(layout: Layout) -> list[tuple[int, ...]]:
    """Return the layout's axes grouped into directions: row and column together, and each other one alone."""
    plane = tuple(index for index, axis in enumerate(layout.axes) if axis in ("row", "column"))
    others = [(index,) for index in range(len(layout.axes)) if index not in plane]
    return [plane, *others] if plane else [*others]


def _counts(layout: Layout, axes: tuple[int, ...]) -> NDArray:
    """How many points lie at each position of a direction."""
    shape = [layout.shape[axis] for axis in axes]
    if layout.cells is None:
        return np.broadcast_to(layout.size // prod(shape), shape)
    return np.bincount(_positions(layout, layout.cells, axes), minlength=prod(shape)).reshape(shape)


def _masses(layout: Layout, weights: Floats) -> Ints:
    """Return the weight at each face or node of a mesh, as a whole number that is zero only where it has no point."""
    size = layout.shape[-1]
    totals = (
        weights.reshape(-1, size).sum(axis=0)
        if layout.cells is None
        else np.bincount(layout.cells % size, weights, size)
    )
    return np.ceil(totals * (2**40 / totals.sum())).astype(np.int64)


def _at_points(layout: Layout, axes: tuple[int, ...], parts: Labels) -> Labels:
    if layout.cells is not None:
        return parts.ravel()[_positions(layout, layout.cells, axes)]
    spread = [size if axis in axes else 1 for axis, size in enumerate(layout.shape)]
    return np.broadcast_to(parts.reshape(spread), layout.shape).ravel()


def _positions(layout: Layout, cells: Ints, axes: tuple[int, ...]) -> Ints:
    """Each point's position in a direction. The whole lattice is never built: a ship's track leaves it nearly empty."""
    if len(axes) == len(layout.shape):
        return cells
    positions = cells // prod(layout.shape[axes[-1] + 1 :])
    positions %= prod(layout.shape[axis] for axis in axes)
    return positions


def _cut(counts: NDArray, xy: Floats | None, allowed: int) -> tuple[Labels, Lattice]:
    if counts.ndim == 2:
        return _cut_grid(counts, allowed)
    if xy is not None:
        return _cut_plane(xy, counts, allowed)
    parts = min(allowed, int(np.count_nonzero(counts)))
    return _equal_shares(counts, parts).astype(np.uint8), (parts,)


def _cut_grid(counts: NDArray, allowed: int) -> tuple[Labels, Lattice]:
    """Cut a grid by way of small patches, so that the work does not grow with its size."""
    patch_of, centres = [], []
    for axis in (1, 0):
        occupied = counts.any(axis=1 - axis)
        lines = np.flatnonzero(occupied)
        starts = lines[:: -(-lines.size // PATCHES_PER_SIDE)]
        patch_of.append(np.maximum(np.searchsorted(starts, np.arange(occupied.size), "right") - 1, 0))
        centres.append(starts.astype(float))
        counts = np.stack([part.sum(axis=axis) for part in np.split(counts, starts[1:], axis=axis)], axis=axis)
    xy = np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, 2)
    labels, lattice = _cut_plane(xy[:, ::-1], counts.ravel(), allowed)
    return labels.reshape(counts.shape)[np.ix_(patch_of[1], patch_of[0])], lattice


def _cut_plane(xy: Floats, counts: NDArray, allowed: int) -> tuple[Labels, Lattice]:
    """Cut into strips of equal count, and each strip into tiles: any outline becomes a full rectangle of blocks."""
    present = np.flatnonzero(counts)
    along, across = _long_and_short_axis(xy[present], counts[present])
    allowed = min(allowed, present.size)
    per_strip = max(1, int((allowed * across.std() / along.std()) ** 0.5 + 0.5)) if along.std() > 0 else 1
    strips = allowed // per_strip
    order = np.lexsort((across, along))
    strip_of = _equal_shares(counts[present[order]], strips)
    labels = np.zeros(counts.size, np.uint8)
    for strip, members in enumerate(np.split(order, np.searchsorted(strip_of, np.arange(1, strips)))):
        places = present[members[np.argsort(across[members], kind="stable")]]
        labels[places] = strip * per_strip + _equal_shares(counts[places], per_strip)
    return labels, (strips, per_strip)


def _long_and_short_axis(xy: Floats, counts: NDArray) -> tuple[Floats, Floats]:
    x, y = (xy - np.average(xy, axis=0, weights=counts)).T
    xx, yy, cross = float(x @ x), float(y @ y), float(x @ y)
    if cross**2 > xx * yy / 2:  # a valley or a transect that runs at a slant
        angle = np.arctan2(2 * cross, xx - yy) / 2
        return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return (x, y) if xx >= yy * (1 - 1e-9) else (y, x)


def _equal_shares(counts: NDArray, parts: int) -> Ints:
    twice_middle = 2 * np.cumsum(counts, dtype=np.int64) - counts
    return np.minimum(twice_middle * parts // max(2 * int(counts.sum()), 1), parts - 1)
