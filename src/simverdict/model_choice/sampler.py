"""Birth-death Metropolis-Hastings for the density exp(θ·(n, s, w, u)), compiled with numba.

Points are kept in linked lists, one per cell of a grid. A cell is at least two radii wide, so the neighbours of any
place lie in four cells and a step takes the same time however many points there are.
"""

import math
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.compiled import compiled
from simverdict.model_choice.patterns import Geometry, N, S, U, W, neighbour_counts

NONE = -1


class Explosion(Exception):
    """The chain left for patterns far denser than the one it started from, or would be sure to."""


class _Grid(NamedTuple):
    width: float
    height: float
    columns: int
    rows: int
    periodic: bool
    reach_squared: float
    saturation: float
    most_neighbours: int


class _State(NamedTuple):
    x: Floats
    y: Floats
    neighbours: Ints  # how many each point has
    first: Ints  # of each cell's list
    following: Ints
    slots: Ints  # the n living points, then the free slots
    found: Ints  # the neighbours from the last search
    totals: Floats  # n, s, w, u


class Sampler:
    """A chain that starts from `points`, and explodes on reaching about three times their number or crowding."""

    def __init__(self, points: Floats, geometry: Geometry, rng: np.random.Generator) -> None:
        self._origin, self._rng = geometry.origin, rng
        room = 3 * len(points) + 200
        width, height = geometry.sides
        side = max(2.001 * geometry.reach, math.sqrt(geometry.area / room))
        columns, rows = (int(np.clip(length / side, 1, room)) for length in (width, height))
        crowd = 3 * int(neighbour_counts(points, geometry).max()) + 30
        reach, cap = float(geometry.reach), float(geometry.saturation)
        self._grid = _Grid(width, height, columns, rows, geometry.periodic, reach**2, cap, crowd)
        counts, following, found = (np.zeros(room + 1, dtype=np.int64) for _ in range(3))
        first, slots = np.full(columns * rows, NONE, dtype=np.int64), np.arange(room, dtype=np.int64)
        self._state = _State(np.zeros(room), np.zeros(room), counts, first, following, slots, found, np.zeros(4))
        _fill(self._grid, self._state, np.ascontiguousarray(points - self._origin))

    @property
    def points(self) -> Floats:
        """The chain's current pattern, with a row of x and y for each point."""
        living = self._state.slots[: int(self._state.totals[N])]
        return np.column_stack([self._state.x[living], self._state.y[living]]) + self._origin

    def draw(self, theta: Floats, draws: int, spacing: int) -> Floats:
        """Go on for `draws` × `spacing` steps, and return the statistics after every `spacing`."""
        # Such a chain can look healthy for millions of steps.
        if theta[W] > 0 or (theta[W] == 0 and theta[S] > 0):
            raise Explosion("no process has θw > 0, or θw = 0 with θs > 0")
        statistics = np.empty((draws, 4))
        if not _run(self._grid, self._state, np.array(theta, dtype=float), self._rng, spacing, statistics):
            points, crowd = len(self._state.slots), self._grid.most_neighbours
            raise Explosion(f"it passed {points:,} points, or {crowd} neighbours of one point")
        return statistics

    def changes(self, places: int) -> tuple[Floats, Floats]:
        """Return what each point adds to the statistics, and what a new one would add at `places` random places."""
        n, state = int(self._state.totals[N]), self._state
        tried = self._rng.random((places, 2)) * (self._grid.width, self._grid.height)
        own = state.slots[:n]
        x, y = np.r_[state.x[own], tried[:, 0]], np.r_[state.y[own], tried[:, 1]]
        added = np.empty((n + places, 4))
        _changes(self._grid, state, x, y, np.r_[own, np.full(places, NONE)], added)
        return added[:n], added[n:]


@compiled
def _two_cells(position: float, length: float, cells: int, periodic: bool) -> tuple[int, int]:
    """Along one axis: the position's cell, and the nearer one beside it, if any."""
    scaled = position * (cells / length)
    own = min(int(scaled), cells - 1)
    other = own + 2 * int(scaled - own >= 0.5) - 1
    if other < 0 or other == cells:
        other = cells - 1 - own if periodic and cells > 1 else NONE
    return own, other


@compiled
def _cell(grid: _Grid, x: float, y: float) -> int:
    column = _two_cells(x, grid.width, grid.columns, False)[0]
    return _two_cells(y, grid.height, grid.rows, False)[0] * grid.columns + column


@compiled
def _are_close(grid: _Grid, dx: float, dy: float) -> bool:
    if grid.periodic:
        dx, dy = min(abs(dx), grid.width - abs(dx)), min(abs(dy), grid.height - abs(dy))
    return dx * dx + dy * dy <= grid.reach_squared


@compiled
def _search(grid: _Grid, state: _State, x: float, y: float, own: int) -> int:
    """Put the neighbours of a place, but for the point `own`, in `state.found`, and count them."""
    count = 0
    columns = _two_cells(x, grid.width, grid.columns, grid.periodic)
    for row in _two_cells(y, grid.height, grid.rows, grid.periodic):
        for column in columns:
            point = NONE if row == NONE or column == NONE else state.first[row * grid.columns + column]
            while point != NONE:
                # Written always and kept sometimes, since a branch here is mispredicted half the time.
                slot = np.uint64(point)
                state.found[np.uint64(count)] = point
                count += _are_close(grid, state.x[slot] - x, state.y[slot] - y) & (point != own)
                point = state.following[slot]
    return count


@compiled
def _triples(grid: _Grid, state: _State, count: int) -> int:
    """How many pairs of the neighbours just found are neighbours of each other."""
    triples = 0
    for later in range(1, count):
        one = np.uint64(state.found[later])
        for earlier in range(later):
            other = np.uint64(state.found[earlier])
            triples += _are_close(grid, state.x[one] - state.x[other], state.y[one] - state.y[other])
    return triples


@compiled
def _saturated(grid: _Grid, state: _State, count: int, present: bool) -> float:
    """What a point adds to u, through its own count and those of the neighbours just found."""
    added = min(grid.saturation, count)
    for index in range(count):
        without = state.neighbours[np.uint64(state.found[index])] - present
        added += min(1.0, max(0.0, grid.saturation - without))
    return added


@compiled
def _tally(state: _State, sign: int, count: int, triples: int, saturated: float) -> None:
    for index in range(count):
        state.neighbours[np.uint64(state.found[index])] += sign
    state.totals[N] += sign
    state.totals[S] += sign * count
    state.totals[W] += sign * triples
    state.totals[U] += sign * saturated


@compiled
def _link(grid: _Grid, state: _State, x: float, y: float, count: int) -> None:
    point, cell = state.slots[int(state.totals[N])], _cell(grid, x, y)
    state.x[point], state.y[point], state.neighbours[point] = x, y, count
    state.following[point], state.first[cell] = state.first[cell], point


@compiled
def _unlink(grid: _Grid, state: _State, place: int) -> None:
    point, last = state.slots[place], int(state.totals[N]) - 1
    state.slots[place], state.slots[last] = state.slots[last], point
    cell = _cell(grid, state.x[point], state.y[point])
    before = state.first[cell]
    if before == point:
        state.first[cell] = state.following[point]
        return
    while state.following[before] != point:
        before = state.following[before]
    state.following[before] = state.following[point]


@compiled
def _fill(grid: _Grid, state: _State, points: Floats) -> None:
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        count = _search(grid, state, x, y, NONE)
        _link(grid, state, x, y, count)
        _tally(state, 1, count, _triples(grid, state, count), _saturated(grid, state, count, False))


@compiled
def _changes(grid: _Grid, state: _State, x: Floats, y: Floats, own: Ints, added: Floats) -> None:
    for index in range(len(x)):
        count = _search(grid, state, x[index], y[index], own[index])
        added[index, N], added[index, S], added[index, W] = 1, count, _triples(grid, state, count)
        added[index, U] = _saturated(grid, state, count, own[index] != NONE)


@compiled
def _step(grid: _Grid, state: _State, theta: Floats, rng: np.random.Generator) -> bool:
    """Propose a birth or a death, each with probability ½. False if the chain has exploded."""
    n, choice = int(state.totals[N]), 2 * rng.random()
    birth, place, own = choice >= 1, int(choice * n), NONE
    if birth:
        x, y = (choice - 1) * grid.width, rng.random() * grid.height
    elif n:
        own = state.slots[place]
        x, y = state.x[own], state.y[own]
    else:
        return True
    count = _search(grid, state, x, y, own)
    saturated = _saturated(grid, state, count, not birth)
    triples = _triples(grid, state, count) if theta[W] else 0
    expected = (
        grid.width * grid.height * math.exp(theta[N] + theta[S] * count + theta[W] * triples + theta[U] * saturated)
    )
    chance = rng.random()
    if (chance * (n + 1) >= expected) if birth else (chance * expected >= n):
        return True
    if not birth:
        _unlink(grid, state, place)
    elif n < len(state.slots) and count <= grid.most_neighbours:
        _link(grid, state, x, y, count)
    else:
        return False
    _tally(state, 1 if birth else -1, count, triples if theta[W] else _triples(grid, state, count), saturated)
    return True


@compiled
def _run(grid: _Grid, state: _State, theta: Floats, rng: np.random.Generator, spacing: int, statistics: Floats) -> bool:
    for draw in range(len(statistics)):
        for _ in range(spacing):
            if not _step(grid, state, theta, rng):
                return False
        for column in range(4):
            statistics[draw, column] = state.totals[column]
    return True
