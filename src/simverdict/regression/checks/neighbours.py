"""Which points of a layout lie next to each other, and how alike values are across those pairs."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simverdict.data.arrays import Bools, Floats, Ints, PerRun, column, pick, times
from simverdict.data.layout import Layout
from simverdict.regression.sampling import effective_count

DIRECTIONS = ("time", "space", "level")
LONGEST_LAG = 255
EMPTIEST_LATTICE = 3  # cells per point, up to which filling the lattice beats following indices
FEWEST_PAIRS = 0.25  # per point, below which gaps are stepped over
CURVE_BITS = 16
MOST_FURTHER_PAIRS = 20_000  # on a mesh, at each lag but the first


@dataclass(frozen=True)
class _Shift:
    """The pairs of neighbours along one axis of a lattice whose empty cells hold zero."""

    length: int
    stride: int

    def products(self, lattice: Floats, lag: int) -> PerRun:
        lines, step = lattice.reshape(*lattice.shape[:-1], -1, self.length * self.stride), lag * self.stride
        return np.vecdot(lines[..., :-step], lines[..., step:]).sum(axis=-1)


@dataclass(frozen=True)
class _Chain:
    """The pairs of neighbours that follow one another in an ordering of the points."""

    order: Ints
    room: NDArray[np.uint8]  # how many points follow each without a break

    @classmethod
    def along(cls, line: Ints, place: Ints, *, over_gaps: bool) -> "_Chain":
        order = np.lexsort((place, line))
        broken = np.diff(line[order]) != 0
        if not over_gaps:
            broken |= np.diff(place[order]) != 1
        ends = np.append(np.flatnonzero(broken), order.size - 1)
        room = np.repeat(ends, np.diff(ends, prepend=-1)) - np.arange(order.size)
        return cls(order, np.minimum(room, LONGEST_LAG).astype(np.uint8))

    def products(self, values: Floats, lag: int) -> PerRun:
        ordered = pick(values, self.order)
        return np.vecdot(ordered[..., :-lag] * (self.room[:-lag] >= lag), ordered[..., lag:])


@dataclass(frozen=True)
class _Sides:
    """The pairs of neighbours on a mesh, which is the last axis of a lattice whose empty cells hold zero."""

    links: Ints
    xy: Floats

    def products(self, lattice: Floats, lag: int) -> PerRun:
        maps = lattice.reshape(*lattice.shape[:-1], -1, len(self.xy))
        first, second = self.links if lag == 1 else self._further(lag)
        return np.vecdot(maps.take(first, axis=-1), maps.take(second, axis=-1)).sum(axis=-1)

    def _further(self, lag: int) -> tuple[Ints, Ints]:
        """Return some pairs that are `lag` times as far apart as neighbours are there."""
        first, second = self.links[:, :: -(-self.links.shape[1] // MOST_FURTHER_PAIRS)]
        steps = self.xy[second] - self.xy[first]
        off, found = self._tree.query(self.xy[first] + lag * steps)
        on_mesh = off < np.linalg.norm(steps, axis=1)
        return first[on_mesh], found[on_mesh]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.xy)


@dataclass(frozen=True)
class _Steps:
    """The pairs of neighbours in some series, which may each have gaps of their own. It knows only the first lag."""

    joined: Bools | None  # whether each point is the next one's neighbour, `[series, point]`; None if all are

    def products(self, values: Floats, lag: int) -> PerRun:
        assert lag == 1
        return np.vecdot(values[..., :-1] if self.joined is None else values[..., :-1] * self.joined, values[..., 1:])


Link = _Shift | _Chain | _Sides | _Steps


@dataclass(frozen=True)
class Direction:
    """The pairs of neighbouring points in time, in space or across levels."""

    name: str
    links: tuple[Link, ...]
    dimensions: int
    pairs: PerRun  # each counting as the geometric mean of its two weights
    variance: PerRun  # of the correlation, where values are independent
    over_gaps: bool


class Neighbours:
    """The pairs of neighbouring points in a layout: adjacent times, adjacent levels, and cells that share an edge.

    Scattered places follow one another along a Hilbert curve; places without coordinates have no neighbours. Where
    gaps leave few points adjacent, each point's neighbour is the next one present.
    """

    def __init__(self, layout: Layout, weights: Floats | None) -> None:
        self.layout, self.weights = layout, weights
        self._fills = math.prod(layout.shape) <= EMPTIEST_LATTICE * layout.size
        found = (self._direction(name, axes) for name, axes in _axes_by_direction(layout))
        self.directions = [direction for direction in found if direction.pairs]

    @property
    def is_series(self) -> bool:
        """Whether the points are one series in time, to which the Durbin-Watson statistic applies."""
        shape = self.layout.shape
        return [each.name for each in self.directions] == ["time"] and max(shape) == math.prod(shape)

    def weighted(self, values: Floats) -> Floats:
        """Return the values times the root of their weights, so that plain sums of products are weighted ones."""
        return times(values, self._roots)

    @cached_property
    def _roots(self) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights)

    @cached_property
    def effective_count(self) -> float:
        """How many equally weighted points the layout's are worth."""
        return effective_count(self.weights, self.layout.size)

    def correlations(self, weighted: Floats) -> list[PerRun]:
        """Moran's I of centred values in each direction, with binary neighbour weights."""
        lattice, mean_square = self._lattice(weighted), np.vecdot(weighted, weighted) / self.layout.size
        return [_products(each.links, weighted, lattice, 1) / (each.pairs * mean_square) for each in self.directions]

    def correlogram(self, weighted: Floats, direction: Direction, lags: Ints) -> tuple[Floats, Floats]:
        """Moran's I at each lag, NaN where no points are that far apart, and the number of pairs behind it."""
        ones = self.weighted(np.ones(weighted.size))
        products, pairs = (
            np.array([_products(direction.links, values, lattice, lag) for lag in lags.tolist()])
            for values, lattice in ((each, self._lattice(each)) for each in (weighted, ones))
        )
        return products / np.where(pairs > 0, pairs, np.nan) * (weighted.size / (weighted @ weighted)), pairs

    def durbin_watson(self, weighted: Floats, correlation: PerRun) -> PerRun:
        """Return the Durbin-Watson statistic of a series from its lag-1 correlation, allowing for its gaps."""
        (at_ends, ends), size = self._squares_at_ends(weighted), weighted.shape[-1]
        squares = 2 - at_ends / np.vecdot(weighted, weighted)
        return (squares - 2 * correlation * self.directions[0].pairs / size) * (size - 1) / (size - ends / 2)

    def _squares_at_ends(self, weighted: Floats) -> tuple[PerRun, PerRun]:
        """Return the sum of the squares at both ends of each unbroken stretch, and their number."""
        ends = pick(weighted, self._loose_ends)
        return np.vecdot(ends, ends), ends.shape[-1]

    @cached_property
    def _loose_ends(self) -> Ints:
        cells = self.layout.cells
        breaks = np.empty(0, np.int64)
        if cells is not None and not self.directions[0].over_gaps:
            breaks = np.flatnonzero(np.diff(cells) > 1)
        return np.concatenate([[0, self.layout.size - 1], breaks, breaks + 1])

    def _lattice(self, values: Floats) -> Floats:
        if self.layout.cells is None or not self._fills:
            return values
        lattice = np.zeros((*values.shape[:-1], math.prod(self.layout.shape)))
        for row in np.ndindex(values.shape[:-1]):  # faster than one assignment along the last axis
            lattice[row][self.layout.cells] = values[row]
        return lattice

    def _direction(self, name: str, axes: list[int]) -> Direction:
        layout, kind = self.layout, self.layout.axes[axes[0]]
        scattered = kind in ("place", "mesh")
        links: tuple[Link, ...] = () if scattered else tuple(self._adjacent(axis) for axis in axes)
        if kind == "mesh" and self._fills and layout.links is not None and layout.xy is not None:
            links = (_Sides(layout.links, layout.xy),)
        pairs = self._pairs(links, 0.5)
        over_gaps = pairs < FEWEST_PAIRS * self.layout.size
        if over_gaps:
            links = (self._next_present(axes),)
            pairs = self._pairs(links, 0.5)
        variance = (pairs if self.weights is None else self._pairs(links, 1)) / pairs**2 if pairs else math.nan
        return Direction(name, links, 2 if scattered else len(axes), pairs, variance, over_gaps)

    def _pairs(self, links: tuple[Link, ...], power: float) -> float:
        counts = times(np.ones(self.layout.size), self.weights)
        counts **= power
        return _products(links, counts, self._lattice(counts), 1)

    def _adjacent(self, axis: int) -> _Shift | _Chain:
        if self._fills:
            return _Shift(self.layout.shape[axis], math.prod(self.layout.shape[axis + 1 :]))
        line, (index,) = self._split([axis])
        return _Chain.along(line, index, over_gaps=False)

    def _next_present(self, axes: list[int]) -> _Chain:
        line, indices = self._split(axes)
        if self.layout.axes[axes[0]] in ("place", "mesh") and self.layout.xy is not None:
            place = _hilbert_index(self.layout.xy)[indices[0]]
        else:
            place = indices[0] if len(axes) == 1 else _hilbert_index(np.column_stack(indices).astype(np.float64))
        return _Chain.along(line, place, over_gaps=True)

    def _split(self, axes: list[int]) -> tuple[Ints, list[Ints]]:
        """Each point's cell with these axes set to 0, and its index along each of them."""
        shape = self.layout.shape
        line = np.arange(self.layout.size) if self.layout.cells is None else self.layout.cells
        indices = []
        for axis in axes:
            stride = math.prod(shape[axis + 1 :])
            indices.append(line // stride % shape[axis])
            line = line - indices[-1] * stride
        return line, indices


class SeriesNeighbours(Neighbours):
    """The neighbours in equally weighted series of one length, which may differ in their gaps. It has no correlogram.

    `adjacent` says whether each point's time is just before the next one's, `[series, point]`.
    """

    def __init__(self, adjacent: Bools) -> None:
        self.layout, self.weights = Layout.series(adjacent.shape[-1] + 1), None
        over_gaps = np.count_nonzero(adjacent, axis=-1) < FEWEST_PAIRS * self.layout.size
        joined = adjacent | column(over_gaps)
        pairs, self._broken = np.count_nonzero(joined, axis=-1), None if joined.all() else ~joined
        link = _Steps(None if self._broken is None else joined)
        self.directions = [Direction("time", (link,), 1, pairs, 1 / pairs, False)]

    def _squares_at_ends(self, weighted: Floats) -> tuple[PerRun, PerRun]:
        total = np.square(weighted[..., 0]) + np.square(weighted[..., -1])
        if self._broken is None:
            return total, 2
        for side in (weighted[..., :-1], weighted[..., 1:]):
            total += np.vecdot(side * self._broken, side)
        return total, 2 * (self.layout.size - self.directions[0].pairs)


def _products(links: tuple[Link, ...], values: Floats, lattice: Floats, lag: int) -> PerRun:
    return sum(link.products(values if isinstance(link, _Chain) else lattice, lag) for link in links)


def _axes_by_direction(layout: Layout) -> list[tuple[str, list[int]]]:
    long = [(axis, name) for axis, name in enumerate(layout.axes) if layout.shape[axis] > 1]
    found: list[tuple[str, list[int]]] = [(name, [axis]) for axis, name in long if name in ("time", "level")]
    if layout.xy is not None:
        found += [("space", [axis]) for axis, name in long if name == ("place" if layout.links is None else "mesh")]
    grid = [axis for axis, name in long if name in ("row", "column")]
    return [*found, ("space", grid)] if grid else found


def _hilbert_index(xy: Floats) -> Ints:
    """Each place's distance along a Hilbert curve over the square that holds them all."""
    offsets, last = xy - xy.min(axis=0), 2**CURVE_BITS - 1
    x, y = (offsets * (last / (offsets.max() or 1))).astype(np.int64).T
    index = np.zeros(len(xy), np.int64)
    for bit in reversed(range(CURVE_BITS)):
        right, up = x >> bit & 1, y >> bit & 1
        index = index << 2 | (3 * right ^ up)
        mirror = last * (right & ~up)
        x, y = np.where(up, x, y ^ mirror), np.where(up, y, x ^ mirror)
    return index
