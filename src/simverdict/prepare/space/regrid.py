"""Putting a run on the observed grid, or sampling it at the observed points."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from simverdict.data import limits
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Axis, Coordinates, spell_extent
from simverdict.data.geometry import in_space, in_units_of, mesh_areas
from simverdict.data.selection import Selection, everything, points_in, shape_of, size_of, spanning, window
from simverdict.data.wording import count, listing
from simverdict.errors import InputError
from simverdict.prepare.operation import Apply, Operation
from simverdict.prepare.space import grids

# A new cell takes its value from the run's cells that have one, if they carry at least this share of its weight.
MIN_SHARE = 0.5

_POINTS_AT_ONCE = 1 << 18
_MOST_SAMPLES = 64  # along each side of a cell

Sampler = Callable[[Floats, Floats], Any]  # from x and y to a sparse matrix, with a row of weights for each point


def regridder(target: Coordinates, coords: Coordinates, method: str) -> tuple[Operation, tuple[str, ...]]:
    """Return the operation that puts each of a run's maps on the target's cells, stations or points, and notes on it.

    Its weights are found once.
    """
    others = [i for i, axis in enumerate(coords.axes) if axis not in coords.space]
    order, station = [*others, *map(coords.axes.index, coords.space)], grids.stations(target)
    axes = (*(coords.axes[i] for i in others), *([station] if station else target.space))
    moved = Coordinates(axes, geographic=target.geographic, crs=target.crs, mesh=target.mesh)
    (ours, theirs), layers, stack = grids.planes(target, coords), len(others), moved.shape[: len(others)]
    weights: _ByAxes | _ByMatrix
    areas, notes = None, tuple[str, ...]()
    if station and station.xy is not None:
        weights = _ByMatrix(point_weights(target, coords, station.xy, method), Coordinates((station,)), theirs.shape)
        notes = outside_note(np.diff(weights.matrix.indptr) > 0, "station", station.spell)
    elif target.tabular and (target.scattered or min(ours.shape) == 1):
        places = np.unique(
            target.along(target.position("row")) * ours.shape[1] + target.along(target.position("column"))
        )
        limits.check_values([*stack, places.size])
        cells = np.arange(math.prod(stack))[:, None] * ours.size + places
        moved = replace(moved, cells=cells.reshape(-1), tabular=True)
        y, x = (axis.coordinates[at] for axis, at in zip(ours.axes, np.divmod(places, ours.shape[1]), strict=True))
        matrix = point_weights(target, coords, np.column_stack([x, y]), method)
        weights, notes = (
            _ByMatrix(matrix, replace(ours, cells=places), theirs.shape),
            outside_note(np.diff(matrix.indptr) > 0, "point"),
        )
    else:
        weights, areas = _onto_cells(ours, theirs, method)
    known: dict[str, Any] = {}  # the slabs of a run share their rows and columns

    def once(work: Callable[..., Any], *selected: Selection) -> Any:
        if (key := repr(selected)) not in known:
            known[key] = work(*selected)
        return known[key]

    def uses(wanted: Selection) -> Selection:
        in_order = (*wanted[:layers], *once(weights.uses, wanted[layers:]))
        return tuple(in_order[order.index(i)] for i in range(len(order)))

    def between(used: Selection, wanted: Selection) -> Apply:
        of_map = tuple(used[i] for i in order[layers:])
        size, pick, weigh = once(weights.between, of_map, wanted[layers:])
        limits.check_values([*shape_of(wanted[:layers]), size])
        limits.check_values(shape_of(used))
        move_layer, cells = ignoring_gaps(weigh), window(coords, used).cells
        if areas:
            move_layer = _adding(weigh, areas[0][wanted[layers:]], areas[1][of_map][pick])

        def move(values: Floats) -> Floats:
            if cells is not None:
                listed, values = values, np.full(size_of(used), np.nan)
                values[cells] = listed
            stack = values.reshape(shape_of(used)).transpose(order)
            result = np.empty((size_of(wanted[:layers]), size))
            for i, index in enumerate(np.ndindex(stack.shape[:layers])):
                result[i] = move_layer(stack[index][pick]).reshape(-1)
            return result.reshape(-1)

        return move

    return Operation(coords, moved, uses, between), notes


def point_weights(target: Coordinates, coords: Coordinates, xy: Floats, method: str) -> Any:
    """Return a sparse matrix with the weights of a run's cells for each point, whose x and y are as the target's.

    A point has no area, so its `average` is the value of the cell that holds it.
    """
    ours, theirs = grids.planes(target, coords)
    _check_usable(theirs, method, at_points=True)
    matrix = _sampler(ours, theirs, linear=method == "linear")(*xy.T)
    if not matrix.nnz:
        raise InputError(
            f"It has no value at any observed point: it is {coords.describe_grid()}, and they are at "
            f"{spell_extent(xy)}. If the two are in different systems, give each source its `crs`."
        )
    return matrix


def outside_note(inside: Bools, noun: str, spell: Callable[[int], str] | None = None) -> tuple[str, ...]:
    """Return a note on the observed stations or points that are outside a run's cells, if any are."""
    if inside.all():
        return ()
    names = f": {listing(list(map(spell, np.flatnonzero(~inside).tolist())), 5)}" if spell else ""
    return (f"Outside its cells, and so not compared: {count(int((~inside).sum()), noun)} of {inside.size:,}{names}.",)


def _onto_cells(ours: Coordinates, theirs: Coordinates, method: str) -> tuple[Any, tuple[Floats, Floats] | None]:
    """Return the weights from one map's cells to another's and, for totals, the areas of both."""
    meshes, totals = [side.axes[0].mesh for side in (ours, theirs)], theirs.cell_statistic == "sum"
    onto_nodes = bool(meshes[0] and meshes[0].on_nodes)
    _check_usable(theirs, method, at_points=onto_nodes or (totals and bool(meshes[1] and meshes[1].on_nodes)))
    if any(meshes) and method == "average" and not onto_nodes:
        from simverdict.prepare.space.mesh_overlaps import by_overlap

        matrix, areas = by_overlap(ours, theirs)
        return _ByMatrix(matrix, ours, theirs.shape), areas if totals else None
    weights: _ByAxes | _ByMatrix
    if ours.located and theirs.located and not grids.other_system(ours, theirs):
        weights = _ByAxes(*_axis_weights(ours, theirs, method))
    else:
        weights = _ByMatrix(
            _cell_weights(ours, theirs, "nearest" if onto_nodes and method == "average" else method), ours, theirs.shape
        )
    return weights, _areas(ours, theirs) if totals else None


@dataclass(frozen=True)
class _ByAxes:
    """Weights that are the product of those of the rows and those of the columns."""

    rows: Any
    columns: Any

    def uses(self, wanted: Selection) -> Selection:
        """Return the run's rows and columns that go into the wanted ones."""
        sides = zip((self.rows, self.columns), wanted, strict=True)
        return tuple(spanning(matrix[along].indices, _any_used(matrix)) for matrix, along in sides)

    def between(self, used: Selection, wanted: Selection) -> tuple[int, Any, Apply]:
        """Return the number of wanted cells, which of the used ones count, and the weighted sum of those."""
        rows, columns = self.rows[wanted[0], used[0]], self.columns[wanted[1], used[1]]
        return size_of(wanted), ..., lambda layer: (columns @ (rows @ layer).T).T


@dataclass(frozen=True)
class _ByMatrix:
    """Weights with a row for each point of a plane, and a column for each of the run's cells."""

    matrix: Any
    plane: Coordinates
    shape: tuple[int, ...]  # of the run's grid

    def _of(self, wanted: Selection) -> Any:
        return self.matrix if wanted == everything(self.plane) else self.matrix[points_in(self.plane, wanted)]

    def uses(self, wanted: Selection) -> Selection:
        """Return the run's rows and columns that go into the wanted points."""
        cells = self._of(wanted).indices
        return tuple(map(spanning, np.unravel_index(cells if cells.size else [_any_used(self.matrix)], self.shape)))

    def between(self, used: Selection, wanted: Selection) -> tuple[int, Any, Apply]:
        """Return the number of wanted points, which of the used cells count, and the weighted sum of those."""
        matrix = self._of(wanted)
        cells, columns = np.unique(matrix.indices, return_inverse=True)
        pick = tuple(at - along.start for at, along in zip(np.unravel_index(cells, self.shape), used, strict=True))
        matrix = sparse.csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], cells.size))
        return matrix.shape[0], pick, lambda picked: matrix @ picked


def _any_used(matrix: Any) -> int:
    return int(matrix.indices[0]) if matrix.nnz else 0


def ignoring_gaps(weigh: Apply) -> Apply:
    """Return the weighted mean of the values that are there, where they carry enough of the weight."""

    def move(layer: Floats) -> Floats:
        present = ~np.isnan(layer)
        share = weigh(present.astype(np.float64))
        share[share < MIN_SHARE - 1e-9] = np.nan
        return weigh(np.where(present, layer, 0)) / share

    return move


def _adding(weigh: Apply, new_areas: Floats, own_areas: Floats) -> Apply:
    """Return the function that shares a map's totals out among the new cells. A cell without a value adds nothing."""

    def move(layer: Floats) -> Floats:
        present = ~np.isnan(layer)
        totals = weigh(np.where(present, layer / own_areas, 0)).reshape(new_areas.shape) * new_areas
        totals[weigh(present.astype(np.float64)).reshape(totals.shape) < MIN_SHARE - 1e-9] = np.nan
        return totals

    return move


def _check_usable(plane: Coordinates, method: str, *, at_points: bool) -> None:
    """Refuse a single row, and values that depend on the size of their cell, but for totals that can be added."""
    statistic = plane.cell_statistic
    if min(plane.shape) < 2:
        raise InputError("Its grid has a single row or column, from which `regrid` cannot interpolate.")
    if statistic == "sum" and (at_points or method != "average"):
        advice = "Points have no area to add them over." if at_points else "Set `regrid: average` to add them up."
        raise InputError(f"The values are totals for each cell (`area: sum`), and cannot be interpolated. {advice}")
    if statistic in ("maximum", "minimum", "range", "standard_deviation", "variance") and not at_points:
        raise InputError(
            f"The values are `area: {statistic}`, which depends on the size of the cells, so they cannot be "
            "regridded. Supply both sides on the same grid."
        )


def _areas(ours: Coordinates, theirs: Coordinates) -> tuple[Floats, Floats]:
    """Return the areas of the observed cells and of the run's, in one measure."""
    degrees = grids.is_angular(theirs)
    if ours.located and theirs.located and not grids.other_system(ours, theirs):
        degrees |= grids.is_angular(ours)
        axes = [replace(b, labels=in_units_of(a, b)) for a, b in zip(ours.plane, theirs.plane, strict=True)]
        return lattice_areas(*ours.plane, degrees=degrees), lattice_areas(*axes, degrees=degrees)
    y, x = grids.centres(ours)
    if move := grids.transform(ours, theirs):
        x, y = move(x, y)
    new, own = (mesh_areas(mesh, degrees=degrees) for mesh in (np.stack([y, x]), grids.centres(theirs)))
    if new is None or own is None:
        raise InputError("The values are totals for each cell (`area: sum`), but the cells' areas cannot be found.")
    return new, own


def lattice_areas(row: Axis, column: Axis, *, degrees: bool) -> Floats:
    """Return each cell's height times its width. In degrees, the height is the difference of its edges' sines."""
    below, above = grids.half_widths(row)
    edges = np.array([row.coordinates - below, row.coordinates + above])
    if degrees:
        edges = np.sin(np.deg2rad(np.clip(edges, -90, 90)))
    return np.outer(edges[1] - edges[0], np.add(*grids.half_widths(column)))


def _sampler(ours: Coordinates, theirs: Coordinates, *, linear: bool) -> Sampler:
    """Return the function from points, in the observed coordinates, to their weights on the run's cells."""
    if mesh := theirs.axes[0].mesh:
        from simverdict.prepare.space.mesh_weights import at_points

        onto, chosen = grids.mover(ours, theirs), theirs.axes[0].in_grid

        def on_mesh(x: Floats, y: Floats) -> Any:
            matrix = at_points(mesh, np.column_stack(onto(x, y)), linear=linear)
            return matrix if chosen is None else matrix[:, chosen]

        return on_mesh
    move = grids.mover(ours, theirs) if ours.axes[0].mesh else grids.transform(ours, theirs)
    if not theirs.located:
        from simverdict.prepare.space.curvilinear import CurvilinearGrid

        grid = CurvilinearGrid(grids.centres(theirs), degrees=theirs.geographic)
        return lambda x, y: grid.weights(*(move(x, y) if move else (x, y)), linear=linear)

    transformed = grids.transform(ours, theirs) is not None

    def sample(x: Floats, y: Floats) -> Any:
        x, y = move(x, y) if move else (x, y)
        matrices = []
        for wanted, own, axis in zip((y, x), (ours.axes[0], ours.axes[-1]), theirs.axes, strict=True):
            around = axis.role == "column" and (grids.is_angular(theirs) or (ours.geographic and not transformed))
            wanted, held, source = _ordered(wanted, axis.coordinates if move else in_units_of(own, axis), around=around)
            to, of, weight = _neighbours(wanted, held, linear=linear)
            matrices.append(sparse.csr_array((weight, (to, source[of])), shape=(wanted.size, axis.size)))
        rows, columns = matrices
        # Each point has at most two rows and two columns, whose products are its weights.
        point = np.repeat(np.arange(x.size), np.diff(rows.indptr))
        spread = columns[point].tocoo()
        flat = rows.indices[spread.row].astype(np.int64) * columns.shape[1] + spread.col
        return sparse.csr_array((rows.data[spread.row] * spread.data, (point[spread.row], flat)), (x.size, theirs.size))

    return sample


def _cell_weights(ours: Coordinates, theirs: Coordinates, method: str) -> Any:
    """Return the weights between grids whose lines do not run alike. An `average` is of points all over a cell."""
    sample, side, centres = _sampler(ours, theirs, linear=method == "linear"), 1, grids.centres(ours).reshape(2, -1)
    spread = _spreader(ours) if method == "average" else lambda cells, side: centres[::-1, cells]

    def weights(cells: np.ndarray, side: int) -> Any:
        x, y = spread(cells, side)
        return sparse.kron(sparse.eye_array(cells.size), np.full((1, side**2), side**-2.0), "csr") @ sample(x, y)

    if method == "average":  # about four points to each of the run's cells
        some = np.unique(np.linspace(0, ours.size - 1, 50).astype(np.int64))
        side = int(np.clip(2 * math.sqrt(np.diff(weights(some, _MOST_SAMPLES).indptr).max()), 4, _MOST_SAMPLES))
    groups = np.array_split(np.arange(ours.size), -(-ours.size * side**2 // _POINTS_AT_ONCE))
    return sparse.vstack([weights(cells, side) for cells in groups], "csr")


def _spreader(plane: Coordinates) -> Callable[[np.ndarray, int], Any]:
    """Return the function that gives x and y of a square of points in each of the given cells."""
    degrees = plane.geographic and not plane.located
    halves = [grids.half_widths(axis) for axis in plane.axes]
    points = in_space(*grids.centres(plane), degrees=degrees)
    down, across = (np.gradient(points, axis=axis) for axis in (0, 1))

    def spread(cells: np.ndarray, side: int) -> Any:
        at = np.divmod(cells[:, None], plane.shape[1])
        shares = (np.indices((side, side)).reshape(2, -1) + 0.5) / side
        if plane.located:
            y, x = (
                axis.coordinates[i] - below[i] + share * (below[i] + above[i])
                for axis, (below, above), i, share in zip(plane.axes, halves, at, shares, strict=True)
            )
            return x.reshape(-1), y.reshape(-1)
        inside = points[at] + (shares[0, :, None] - 0.5) * down[at] + (shares[1, :, None] - 0.5) * across[at]
        x, y, z = inside.reshape(-1, 3).T
        return np.rad2deg([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]) if degrees else (x, y)

    return spread


def _axis_weights(target: Coordinates, coords: Coordinates, method: str) -> tuple[Any, Any]:
    """For rows and for columns, a sparse matrix from the run's to the observed ones."""
    degrees = grids.is_angular(target) or grids.is_angular(coords)
    matrices = []
    for ours, theirs in zip(target.plane, coords.plane, strict=True):
        around = degrees and ours.role == "column"
        wanted, held, source = _ordered(ours.coordinates, in_units_of(ours, theirs), around=around)
        if method == "average":
            to, of, weight = _overlaps(wanted, grids.half_widths(ours), held, sine=degrees and ours.role == "row")
        else:
            to, of, weight = _neighbours(wanted, held, linear=method == "linear")
        matrices.append(sparse.csr_array((weight, (to, source[of])), shape=(ours.size, theirs.size)))
    return matrices[0], matrices[1]


def _ordered(wanted: Floats, held: Floats, *, around: bool) -> tuple[Floats, Floats, np.ndarray]:
    source = np.argsort(held)
    return _around_the_globe(wanted, held[source], source) if around else (wanted, held[source], source)


def _around_the_globe(wanted: Floats, held: Floats, source: np.ndarray) -> tuple[Floats, Floats, np.ndarray]:
    """Start the run's longitudes after their widest gap, and join their ends if they span the globe."""
    gaps = np.diff(held, append=held[0] + 360)
    if gaps.max() < 1.5 * np.median(gaps):
        distinct = held < held[0] + 360 - 1e-6
        held, source = held[distinct], source[distinct]
        return (wanted - held[0]) % 360 + held[0], np.concatenate([held - 360, held, held + 360]), np.tile(source, 3)
    start = (int(gaps.argmax()) + 1) % held.size
    held = np.concatenate([held[start:], held[:start] + 360])
    west = held[0] - gaps.max() / 2
    return (wanted - west) % 360 + west, held, np.roll(source, -start)


def _edges(centres: Floats) -> Floats:
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])


def _neighbours(wanted: Floats, held: Floats, *, linear: bool) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Return each weight's wanted point, held point and size. Nothing is extrapolated beyond the outer cells."""
    edges = _edges(held)
    slack = 1e-6 * np.diff(held).min()
    to = np.flatnonzero((wanted >= edges[0] - slack) & (wanted <= edges[-1] + slack))
    position = np.interp(wanted[to], held, np.arange(held.size))
    if not linear:
        return to, np.floor(position + 0.5 + 1e-9).astype(np.int64), np.ones(to.size)
    lower = np.minimum(position.astype(np.int64), held.size - 2)
    return np.tile(to, 2), np.concatenate([lower, lower + 1]), np.concatenate([1 - position + lower, position - lower])


def _overlaps(
    wanted: Floats, halves: tuple[Floats, Floats], held: Floats, *, sine: bool
) -> tuple[np.ndarray, np.ndarray, Floats]:
    """The share of each observed cell that each of the run's covers. In latitude, area goes with the sine."""
    low, high, edges = wanted - halves[0], wanted + halves[1], _edges(held)
    if sine:
        low, high, edges = (np.sin(np.deg2rad(np.clip(side, -90, 90))) for side in (low, high, edges))
    first = np.maximum(np.searchsorted(edges, low, side="right") - 1, 0)
    sizes = np.maximum(np.minimum(np.searchsorted(edges, high), held.size) - first, 0)
    to = np.repeat(np.arange(wanted.size), sizes)
    of = first[to] + np.arange(to.size) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return to, of, (np.minimum(high[to], edges[of + 1]) - np.maximum(low[to], edges[of])) / (high - low)[to]
