"""A run whose files are of different places or levels, as each process of a model writes its own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Axis, Coordinates, Field, LazyField, Scope, shared
from simverdict.data.mesh import Mesh, joined_meshes
from simverdict.data.selection import Selection, shape_of, spanning
from simverdict.data.wording import number_text, quote
from simverdict.errors import InputError
from simverdict.prepare.pieces import Piece, identity_of

Union = tuple[Axis, list[Ints]]  # one axis for all pieces, and where each piece's labels lie on it
SAME_PLACE = 0.05  # of a cell: each process works out its own coordinates
SAME_VALUE = 1e-6
FAR, DEEPEST_HALO = 1e9, 8  # cells


@dataclass(frozen=True)
class _Tile:
    piece: Piece
    positions: list[Ints]  # on each axis of the run
    depths: list[Floats]  # along each axis: the cells between each position and an edge inside the run
    turn: int  # the rank of its first time


def mosaic(pieces: Sequence[Piece], duplicates: str | None, join_times: Callable[[list[Axis]], Union]) -> LazyField:
    """Return the run that tiles make up. They are read only as they are needed, and where they overlap count once."""
    first = pieces[0].header
    unions = [
        _union(list(axes), join_times, geographic=first.coords.geographic)
        for axes in zip(*(piece.header.coords.axes for piece in pieces), strict=True)
    ]
    starts, tiles = sorted({piece.times[0] for piece in pieces}), []
    for number, piece in enumerate(pieces):
        own = [positions[number] for _, positions in unions]
        depths = [_depths(axis, positions) for (axis, _), positions in zip(unions, own, strict=True) if duplicates]
        tiles.append(_Tile(piece, own, depths, starts.index(piece.times[0])))
    coords = _with_cells(replace(first.coords, axes=tuple(axis for axis, _ in unions), in_order=False), tiles)
    notes = [note for piece in pieces for note in piece.header.notes]
    if coords.spatial and (holes := _holes(coords, tiles)):
        cells = math.prod(axis.size for axis in coords.plane)
        coords = replace(coords, holes=holes / cells)
        notes.append(f"None of its tiles holds {holes:,} of the grid's {cells:,} cells, which are missing.")
    header = replace(first, coords=shared(coords), values=np.zeros(0), notes=tuple(dict.fromkeys(notes)))
    return LazyField(header, partial(_fetch, header, tiles, duplicates), pieces[0].stored.chunk)


def _union(axes: list[Axis], join_times: Callable[[list[Axis]], Union], *, geographic: bool) -> Union:
    first = axes[0]
    if len(set(map(identity_of, axes))) == 1:
        return first, [np.arange(first.size)] * len(axes)
    if first.role == "time":
        return join_times(axes)
    if first.mesh:
        mesh, positions = _whole_mesh(tuple(axis.mesh for axis in axes if axis.mesh))
        return replace(first, size=mesh.size, mesh=mesh), positions
    if any(axis.labels is None or (axis.numbered and axis.role == "place") for axis in axes):
        raise InputError(
            f"Its files differ along {quote(first.name)}, which has no coordinate or names that say where each belongs."
        )
    labels, ends = np.concatenate([axis.coordinates for axis in axes]), np.cumsum([axis.size for axis in axes])[:-1]
    if first.role in ("row", "column"):
        around = geographic and first.role == "column"
        axis, codes = _grid_lines(axes, labels, around=around)
        _check_lines(axis, np.split(codes, ends), around=around)
        return axis, np.split(codes, ends)
    distinct, found, codes = np.unique(labels, return_index=True, return_inverse=True)
    if first.role == "level" and first.numeric and any((np.diff(each) > 1).any() for each in np.split(codes, ends)):
        raise _not_tiles(first)
    places = [axis.xy for axis in axes if axis.xy is not None]
    xy = np.concatenate(places) if len(places) == len(axes) else None
    if xy is not None and not np.allclose(xy[found][codes], xy, rtol=SAME_VALUE, equal_nan=True):
        raise InputError(f"Its files give the same {quote(first.name)} to stations at different places.")
    axis = replace(first, size=distinct.size, labels=distinct, xy=None if xy is None else xy[found])
    return axis, np.split(codes, ends)


@lru_cache(maxsize=1)
def _whole_mesh(parts: tuple[Mesh, ...]) -> tuple[Mesh, list[Ints]]:
    """Return the mesh that partitions make up, and where each one's values lie on it."""
    from simverdict.data.mesh_search import locate

    mesh, positions = joined_meshes(list(parts))
    mesh = mesh.shared()
    found = locate(mesh, replace(mesh, on_nodes=False).centres)[0]
    if len({part.on_nodes for part in parts}) > 1 or np.mean((found >= 0) & (found != np.arange(found.size))) > 1e-3:
        raise InputError(
            "Its files are not partitions of one mesh: the faces of one cut across those of another. "
            "If they are different runs, tell them apart in the pattern."
        )
    return mesh, positions


def _grid_lines(axes: list[Axis], labels: Floats, *, around: bool) -> tuple[Axis, Ints]:
    """Return the distinct rows or columns among the labels of all tiles, and which of them each label is."""
    slack = SAME_PLACE * min((np.abs(np.diff(axis.coordinates)).min() for axis in axes if axis.size > 1), default=0)
    if around and np.ptp(labels) > 360 - slack:  # halos that reach round the globe
        west = (-180 if labels.min() < -90 else 0) - slack
        labels = labels - 360 * np.floor((labels - west) / 360)
    order = np.argsort(-labels if axes[0].role == "row" else labels, kind="stable")
    is_new = np.append(True, np.abs(np.diff(labels[order])) > slack)
    codes = (np.cumsum(is_new) - 1)[np.argsort(order)]
    lines = labels[order][is_new]
    numbered = all(axis.numbered for axis in axes)
    return replace(axes[0], size=lines.size, labels=lines, in_grid=None, numbered=numbered), codes


def _check_lines(axis: Axis, tiles: list[Ints], *, around: bool) -> None:
    """Refuse tiles that are not of one grid, or that leave out whole rows or columns, which regridding would bridge."""
    is_seam = np.ones(axis.size, dtype=bool)  # no tile holds both this line and the next
    for positions in tiles:
        is_followed = np.isin((positions + 1) % axis.size, positions)
        if (~is_followed).sum() > 1:
            raise _not_tiles(axis)
        is_seam[positions[is_followed]] = False
    gaps = np.abs(np.diff(axis.coordinates))
    beside = np.maximum(np.append(0, gaps[:-1]), np.append(gaps[1:], 0))
    wide = np.flatnonzero(is_seam[:-1] & (gaps > 1.5 * beside) & (beside > 0))
    if wide.size and around and 360 - gaps.sum() <= 1.5 * max(gaps[0], gaps[-1]) and gaps[wide].max() > 180:
        wide = np.delete(wide, gaps[wide].argmax())  # a region that straddles the end of the longitudes
    if wide.size:
        between = " and ".join(number_text(each) for each in sorted(axis.coordinates[wide[0] : wide[0] + 2]))
        raise InputError(f"A tile seems to be missing: none of its files has {quote(axis.name)} between {between}.")


def _not_tiles(axis: Axis) -> InputError:
    return InputError(
        f"Its files are not tiles of one grid: the {quote(axis.name)} of one lie between those of another. "
        "If they are different runs or variables, tell them apart in the pattern."
    )


def _depths(axis: Axis, positions: Ints) -> Floats:
    if axis.mesh and positions.size < axis.size:
        return _depths_on(axis.mesh, positions)
    if axis.role not in ("row", "column", "level") or positions.size == axis.size:
        return np.full(positions.size, FAR)
    beyond = np.flatnonzero(~np.isin(np.arange(axis.size), positions))
    after = np.searchsorted(beyond, positions)
    edges = np.concatenate([[-FAR], beyond, [FAR]])
    return np.minimum(positions - edges[after], edges[after + 1] - positions)


def _depths_on(mesh: Mesh, positions: Ints) -> Floats:
    """Return how many steps each position on a mesh is from one that the tile lacks, up to the depth of any halo."""
    depths, (first, second) = np.zeros(mesh.size), mesh.links
    depths[positions] = DEEPEST_HALO
    for step in range(1, DEEPEST_HALO):
        near = depths < step
        reached = np.append(first[near[second]], second[near[first]])
        depths[reached] = np.minimum(depths[reached], step)
    return depths[positions]


def _with_cells(coords: Coordinates, tiles: list[_Tile]) -> Coordinates:
    """Return the coordinates with the tiles' areas and curvilinear coordinates, where all of them have those."""
    if not coords.spatial:
        return coords
    plane, whole = [coords.position("row"), coords.position("column")], dict[str, Floats | None]()
    for name in ("mesh", "areas"):
        own = [each.on_plane(getattr(each, name)) for each in (tile.piece.header.coords for tile in tiles)]
        pieces = [piece for piece in own if piece is not None]
        whole[name] = None
        if len(pieces) == len(tiles):
            whole[name] = joined = np.full((*pieces[0].shape[:-2], *(axis.size for axis in coords.plane)), np.nan)
            for tile, piece in zip(tiles, pieces, strict=True):
                at: Any = (..., *np.ix_(*(tile.positions[i] for i in plane)))
                if name == "mesh" and (np.abs(joined[at] - piece) > 1e-5 * np.nanmax(np.abs(piece))).any():
                    raise InputError("Its files give different latitudes or longitudes to the same row and column.")
                joined[at] = piece
    areas = whole["areas"]
    for i in plane:
        kept = np.arange(coords.shape[i]) if areas is not None or whole["mesh"] is not None else None
        coords = coords.with_axis(i, replace(coords.axes[i], in_grid=kept))
    areas = None if areas is None else np.nan_to_num(areas, nan=np.nanmin(areas))
    return replace(coords, mesh=whole["mesh"], areas=areas)


def _holes(coords: Coordinates, tiles: list[_Tile]) -> int:
    """Return how many cells of a grid none of its tiles holds."""
    plane = [coords.position("row"), coords.position("column")]
    # Counted in the rectangles that the tiles' edges make, since the grid may not fit in memory.
    edges = [
        np.unique([0, coords.shape[i], *(at for tile in tiles for at in _edges(tile.positions[i]))]) for i in plane
    ]
    is_hole = np.ones([each.size - 1 for each in edges], dtype=bool)
    for tile in tiles:
        is_hole[np.ix_(*(np.isin(at[:-1], tile.positions[i]) for at, i in zip(edges, plane, strict=True)))] = False
    return int(np.outer(*map(np.diff, edges))[is_hole].sum())


def _edges(positions: Ints) -> Ints:
    return np.setxor1d(positions, positions + 1)


def _fetch(
    header: Field, tiles: list[_Tile], duplicates: str | None, selection: Selection, scope: Scope
) -> tuple[Floats, tuple[str, ...]]:
    cube, notes = np.full(shape_of(selection), np.nan), list[str]()
    # For each value: how many tiles gave one, for a mean; or else how good the claim was of the tile that gave it.
    claims = np.zeros(cube.shape if duplicates else ())
    for tile in tiles:
        inside = _inside(tile, selection)
        if not all(each.size for each in inside):
            continue
        own = tuple(map(spanning, inside))
        used = tuple(spanning(np.append(a, b)) for a, b in zip(_inside(tile, scope.used), inside, strict=True))
        values, said = tile.piece.read(own, scope._replace(used=used), header.units)
        notes += said
        values = values.reshape(shape_of(own))[_index([at - at[0] for at in inside])]
        where = [on[at] - along.start for on, at, along in zip(tile.positions, inside, selection, strict=True)]
        at = _index(where)
        earlier, present = cube[at], ~np.isnan(values)
        is_new = np.isnan(earlier)
        if duplicates == "mean":
            claims[at] += present
            values = np.where(is_new, values, earlier + (values - earlier) / np.maximum(claims[at], 1))
        elif duplicates:
            depth = reduce(np.minimum, np.ix_(*(on[each] for on, each in zip(tile.depths, inside, strict=True))))
            claim = depth + 2 * FAR * (tile.turn if duplicates == "last" else -tile.turn)
            present &= is_new | (claim > claims[at])
            claims[at] = np.where(present, claim, claims[at])
        elif not is_new.all():
            _check_agreement(
                header.coords, earlier, values, [a + b.start for a, b in zip(where, selection, strict=True)]
            )
            present &= is_new
        cube[at] = np.where(present, values, earlier)
    return cube.reshape(-1), tuple(dict.fromkeys(notes))


def _inside(tile: _Tile, selection: Selection) -> list[Ints]:
    """Return a tile's own positions, on each axis, that lie in a selection of the run."""
    return [np.flatnonzero((on >= at.start) & (on < at.stop)) for on, at in zip(tile.positions, selection, strict=True)]


def _index(positions: list[Ints]) -> tuple[Ints, ...] | Selection:
    """Return the index of a box, as slices if it can be, since those copy nothing."""
    return tuple(map(spanning, positions)) if all((np.diff(on) == 1).all() for on in positions) else np.ix_(*positions)


def _check_agreement(coords: Coordinates, earlier: Floats, values: Floats, positions: list[Ints]) -> None:
    differing = np.argwhere(np.abs(values - earlier) > SAME_VALUE * np.minimum(np.abs(values), np.abs(earlier)))
    if not differing.size:
        return
    at = differing[0]
    point = ", ".join(
        f"{axis.name} {axis.spell(on[i])}" for axis, on, i in zip(coords.axes, positions, at, strict=True)
    )
    raise InputError(
        f"Two of its tiles overlap, and give different values at {point} ({earlier[*at]:.10g} and {values[*at]:.10g}). "
        "If they are different runs, tell them apart in the pattern. If their halos are out of date, set "
        "`duplicates: last`, which takes each cell from the tile that it lies deepest in."
    )
