"""Lining a run's values up with the observed points."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simverdict.data.arrays import Ints, sorted_distinct
from simverdict.data.field import Axis, Coordinates, spacing
from simverdict.data.geometry import in_units_of
from simverdict.data.wording import bare, count, quote
from simverdict.errors import InputError
from simverdict.prepare.operation import Operation, chained, take_along_axes, take_points
from simverdict.prepare.pairing.matching import match_axes, match_labels
from simverdict.prepare.settings import Preparation
from simverdict.prepare.space import grids
from simverdict.prepare.space.stations import without_namesakes

if TYPE_CHECKING:
    from simverdict.prepare.space.tracks import Between


class Pairing(NamedTuple):
    """How every run on the same coordinates is put on the observed points, and what to say of it."""

    operation: Operation  # gives NaN where the run has no value
    notes: tuple[str, ...] = ()

    def then(self, following: "Pairing") -> "Pairing":
        """Return the pairing that goes on with another."""
        return Pairing(chained(self.operation, following.operation), (*self.notes, *following.notes))


def by_position(
    coords: Coordinates, stored: Coordinates, preparation: Preparation
) -> tuple[Coordinates, tuple[str, ...]]:
    """Return a run's coordinates with the observed labels where its own are absent or ignored, and any note."""
    if not (coords.keyed and stored.keyed):
        return _by_row(coords, stored, preparation), ()
    ours, theirs = stored.axis("mesh"), coords.axis("mesh")
    if ours and theirs and preparation.align == "position":
        if ours.size != theirs.size:
            raise InputError(f"It is {theirs.describe()}, and cannot be paired by position with {ours.describe()}.")
        return replace(
            coords.with_axis(coords.position("mesh"), ours), crs=stored.crs, geographic=stored.geographic
        ), ()
    if not (coords.spatial and stored.spatial) or coords.scattered or stored.scattered:
        return coords, ()
    both_located = coords.located and stored.located
    placed = coords.placed and stored.placed and preparation.align == "coordinates"
    if placed and (both_located or not grids.same_cells(stored, coords)):
        return coords, ()
    if [axis.size for axis in coords.plane] != [axis.size for axis in stored.plane]:
        raise InputError(
            f"It is {coords.describe_grid()}, and the observations are {stored.describe_grid()}. Grids that are paired "
            "by position must have one shape. Give both coordinates and set `regrid`, or set `compare: distribution`."
        )
    unsure = coords.placed != stored.placed
    for ours, theirs in zip(stored.plane, coords.plane, strict=True):
        opposed = both_located and _falls(ours) != _falls(theirs)
        coords = coords.with_axis(coords.position(theirs.role), ours.select(slice(None, None, -1)) if opposed else ours)
    notes = ("Paired by row and column as stored, since only one side has coordinates.",) if unsure else ()
    return replace(coords, crs=stored.crs, geographic=stored.geographic, mesh=stored.mesh, areas=stored.areas), notes


def _falls(axis: Axis) -> bool:
    return bool(axis.coordinates[0] > axis.coordinates[-1])


def _by_row(coords: Coordinates, stored: Coordinates, preparation: Preparation) -> Coordinates:
    if coords.keyed and len(coords.axes) > 1:
        raise InputError(
            f"It holds {coords.describe()}, but the observations are a list with no key. "
            "Give them a `key`, or set `compare: distribution`."
        )
    if stored.keyed and (preparation.compare != "paired" or len(stored.axes) > 1 or not stored.in_order):
        by_row = ", `compare: paired` to pair by row" if len(stored.axes) == 1 and stored.in_order else ""
        raise InputError(
            f"It is a flat list of {count(coords.size, 'value')} with no key or coordinates, but the observations hold "
            f"{stored.describe()}. Set `key` to the columns that identify its points{by_row}, or "
            "`compare: distribution`."
        )
    if coords.size != stored.size:
        raise InputError(
            f"It has {count(coords.size, 'row')} and the observations have {stored.size:,}, so they cannot be paired "
            "by row. Give both a `key`, or set `compare: distribution`."
        )
    return stored


def pair(target: Coordinates, coords: Coordinates, preparation: Preparation, *, broadcast: bool = False) -> Pairing:
    """Return how values on `coords` are put on the `target`. With `broadcast` they may lack axes, as a mask does."""
    if samples(coords, preparation) and grids.is_track(target):
        return along_track(target, coords, preparation, {}, broadcast=broadcast)
    if first := in_space(target, coords, preparation):
        return first.then(pair(target, first.operation.coords, preparation, broadcast=broadcast))
    if pairing := _stations_as_points(target, coords, preparation, broadcast=broadcast):
        return pairing
    partners = match_axes(target, coords, broadcast=broadcast)
    curvilinear = target.placed and coords.placed and not (target.located and coords.located)
    if curvilinear and not (target.plane == coords.plane or grids.same_cells(target, coords)):
        return _regridded(target, coords, preparation, broadcast=broadcast)
    circular = target.geographic or coords.geographic
    maps = [
        None
        if j is None
        else match_labels(
            ours, coords.axes[j], circular=circular and (ours.role in ("column", "place") or ours.path is not None)
        )
        for ours, j in zip(target.axes, partners, strict=True)
    ]
    if target.located and coords.located and not _same_grid(target, coords, maps, preparation):
        return _regridded(target, coords, preparation, broadcast=broadcast)
    notes: list[str] = []
    by_place = preparation.align == "coordinates" and target.geographic == coords.geographic
    for i, (ours, j, positions) in enumerate(zip(target.axes, partners, maps, strict=True)):
        if j is not None and positions is not None:
            if by_place and ours is not coords.axes[j]:
                maps[i], said = without_namesakes(ours, coords.axes[j], positions, degrees=circular)
                notes += said
            notes += _remarks(ours, coords.axes[j], positions, tabular=coords.tabular or target.tabular)
    dense = coords.cells is None and math.prod(target.shape) <= 4 * target.size
    return Pairing(
        (take_along_axes if dense else _by_index)(coords, target, partners, maps), tuple(dict.fromkeys(notes))
    )


def samples(coords: Coordinates, preparation: Preparation) -> bool:
    """Return whether `regrid` is set, and a run has maps whose value can be found at any point."""
    located = coords.placed or coords.axis("mesh")
    return bool(preparation.regrid and located and coords.has_maps and not coords.axis("place"))


def in_space(target: Coordinates, coords: Coordinates, preparation: Preparation) -> Pairing | None:
    """Return how a run's maps are put on the observed stations, or from or on a mesh. None if that is not needed.

    This comes before any other pairing, which then has far fewer values to move.
    """
    ours, theirs = target.axis("mesh"), coords.axis("mesh")
    if ours and theirs and ours is not theirs and (positions := grids.same_mesh(target, coords)) is not None:
        moved = replace(coords.with_axis(position := coords.position("mesh"), ours), cells=None)
        maps = [positions if i == position else np.arange(axis.size) for i, axis in enumerate(coords.axes)]
        partners = list(range(len(maps)))
        return Pairing(
            take_along_axes(coords, moved, partners, maps)
            if coords.cells is None
            else _by_index(coords, moved, [*partners], [*maps])
        )
    placed = [side.placed or side.axis("mesh") for side in (target, coords)]
    if (all(placed) and ours is not theirs) or (grids.stations(target) and samples(coords, preparation)):
        return _regridding(target, coords, preparation)
    return None


def along_track(
    target: Coordinates,
    coords: Coordinates,
    preparation: Preparation,
    interpolated: Mapping[int, "Between"],
    *,
    broadcast: bool = False,
) -> Pairing:
    """Return how a run's maps are sampled along a track. `interpolated` is by the position of the run's axis."""
    from simverdict.prepare.space import tracks

    ours = [i for i, axis in enumerate(target.axes) if axis.role in ("time", "level")]
    theirs = [j for j, axis in enumerate(coords.axes) if axis not in coords.space]
    sides = [
        Coordinates(tuple(side.axes[at] for at in kept), tabular=True)
        for side, kept in ((target, ours), (coords, theirs))
    ]
    others, notes = {}, []
    for i, at in zip(ours, match_axes(*sides, broadcast=broadcast), strict=True):
        if at is not None and (between := interpolated.get(j := theirs[at])) is None:
            positions = match_labels(target.axes[i], coords.axes[j])
            notes += _remarks(target.axes[i], coords.axes[j], positions, tabular=True)
            between = positions, positions, np.where(positions < 0, np.nan, 0)
        if at is not None and between is not None:
            others[j] = i, between
    operation, outside = tracks.along_track(target, coords, str(preparation.regrid), others)
    return Pairing(operation, (_regridded_from(coords, preparation), *outside, *notes))


def _stations_as_points(
    target: Coordinates, coords: Coordinates, preparation: Preparation, *, broadcast: bool
) -> Pairing | None:
    """Return the pairing by coordinates, if one side has stations and the other has only x and y."""
    if grids.stations(target) and coords.placed and not coords.axis("place"):
        points, where = grids.as_points(target)
        pairing = pair(points, coords, preparation, broadcast=broadcast)
        return Pairing(chained(pairing.operation, take_points(points, target, where)), pairing.notes)
    if grids.stations(coords) and target.spatial and target.tabular and not target.axis("place"):
        points, where = grids.as_points(coords)
        if points.size < coords.size:
            raise InputError("Two of its stations have the same coordinates, and the observations name no stations.")
        pairing, order = pair(target, points, preparation, broadcast=broadcast), np.argsort(where)
        return Pairing(chained(take_points(coords, points, order), pairing.operation), pairing.notes)
    return None


def _same_grid(target: Coordinates, coords: Coordinates, maps: list[Ints | None], preparation: Preparation) -> bool:
    """Return whether the run's cells are the observed ones wherever it reaches. A distribution needs them all."""
    if grids.other_system(target, coords):
        return False
    for ours, theirs in zip(target.plane, coords.plane, strict=True):
        positions = maps[target.position(ours.role)]
        assert positions is not None
        found = positions >= 0
        # A grid of the same size that is shifted is more likely misplaced than a part.
        in_part = preparation.compare != "distribution" and not target.tabular and ours.size != theirs.size > 1
        if not (found.any() if coords.tabular or in_part else found.all()):
            return False
        whole = not (target.tabular or coords.tabular) and min(ours.size, theirs.size) > 1
        if whole and not math.isclose(spacing(ours.coordinates), spacing(in_units_of(ours, theirs)), rel_tol=0.05):
            return False
    first, second = target.on_plane(target.mesh), coords.on_plane(coords.mesh)
    if first is None or second is None:
        return True
    rows, columns = (np.asarray(maps[target.position(role)]) for role in ("row", "column"))
    first, second = first[:, rows >= 0][..., columns >= 0], second[:, rows[rows >= 0]][..., columns[columns >= 0]]
    return grids.coincide(first, second, degrees=True)


def _regridded(target: Coordinates, coords: Coordinates, preparation: Preparation, *, broadcast: bool) -> Pairing:
    first = _regridding(target, coords, preparation)
    return first.then(pair(target, first.operation.coords, preparation, broadcast=broadcast))


def _regridding(target: Coordinates, coords: Coordinates, preparation: Preparation) -> Pairing:
    if preparation.regrid is None or coords.scattered:
        kind = "mesh" if target.axis("mesh") else "grid"
        same = ", `align: position` if the cells are the same," * (target.spatial == coords.spatial)
        regrid = "" if coords.scattered else f"`regrid` to interpolate it{same} or "
        raise InputError(
            f"It is not on the observed {kind}{_shift(target, coords)}: it has {coords.describe_grid()}, and the "
            f"observations have {target.describe_grid()}. Set {regrid}`compare: distribution`."
        )
    from simverdict.prepare.space.regrid import regridder

    move, notes = regridder(target, coords, preparation.regrid)
    return Pairing(move, (_regridded_from(coords, preparation), *notes))


def _regridded_from(coords: Coordinates, preparation: Preparation) -> str:
    return f"Regridded ({preparation.regrid}) from {coords.describe_grid()}."


def _shift(target: Coordinates, coords: Coordinates) -> str:
    if not (target.located and coords.located):
        return ""
    if grids.other_system(target, coords):
        return ", as its CRS differs"
    shifts = []
    for ours, theirs in zip(target.plane, coords.plane, strict=True):
        if ours.size < 2 or ours.size != theirs.size:
            return ""
        apart = (np.sort(theirs.coordinates) - np.sort(ours.coordinates)) / spacing(ours.coordinates)
        shifts += [abs(apart.min()), abs(apart.max())]
    halves = np.round(2 * np.array(shifts), 1)
    return ", but half a cell off, as when corners are taken for centres" if set(halves) - {0} == {1} else ""


def _remarks(ours: Axis, theirs: Axis, positions: Ints, *, tabular: bool) -> list[str]:
    found = positions[positions >= 0]
    if not found.size:
        raise InputError(
            f"It has no {'date' if ours.step else quote(ours.name)} in common with the observations: its own run from "
            f"{theirs.extent()}, and the observed ones from {ours.extent()}."
        )
    if ours.role == "mesh":
        return []
    if ours.role in ("row", "column"):
        if tabular:
            return []
        flipped = ours.role == "row" and ours.labels is not None and found[0] > found[-1]
        notes = ["Its rows run south to north, and were paired by their coordinates."] if flipped else []
        notes += ["It covers only part of the observed grid."] * (found.size < ours.size)
        return notes + (["Its grid is larger, and was cut to the observed one."] if theirs.size > found.size else [])
    noun = "date" if ours.step else f"{quote(theirs.name)} value"
    surplus = theirs.size - sorted_distinct(found).size
    notes = [f"Left out: {count(surplus, noun)} that the observations lack."] if surplus else []
    if bare(ours.name) != bare(theirs.name) and not ours.role == theirs.role == "time":
        notes.append(f"Its {quote(theirs.name)} was paired with the observed {quote(ours.name)}.")
    return notes


def _by_index(
    coords: Coordinates, target: Coordinates, partners: list[int | None], maps: list[Ints | None]
) -> Operation:
    index, lacking = np.zeros(target.size, dtype=np.int64), np.zeros(target.size, dtype=bool)
    for i, (j, positions) in enumerate(zip(partners, maps, strict=True)):
        if j is not None and positions is not None:
            found = positions[target.along(i)]
            lacking |= found < 0
            index += found * math.prod(coords.shape[j + 1 :])
    if coords.cells is not None:
        listed = np.minimum(np.searchsorted(coords.cells, index), coords.size - 1)
        lacking |= coords.cells[listed] != index
        index = listed
    index[lacking] = 0
    return take_points(coords, target, index, lacking)
