"""Lining a run's values up with the observed points."""

import math
from dataclasses import replace
from typing import NamedTuple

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


class Pairing(NamedTuple):
    """How every run on the same coordinates is put on the observed points, and what to say of it."""

    operation: Operation  # gives NaN where the run has no value
    notes: tuple[str, ...] = ()


def by_position(
    coords: Coordinates, stored: Coordinates, preparation: Preparation
) -> tuple[Coordinates, tuple[str, ...]]:
    """Return a run's coordinates with the observed labels where its own are absent or ignored, and any note."""
    if not (coords.keyed and stored.keyed):
        return _by_row(coords, stored, preparation), ()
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
        else match_labels(ours, coords.axes[j], circular=circular and ours.role in ("column", "place"))
        for ours, j in zip(target.axes, partners, strict=True)
    ]
    if target.located and coords.located and not _same_grid(target, coords, maps, preparation):
        return _regridded(target, coords, preparation, broadcast=broadcast)
    notes: list[str] = []
    by_place = preparation.align == "coordinates" and target.geographic == coords.geographic
    for i, (ours, j, positions) in enumerate(zip(target.axes, partners, maps, strict=True)):
        if j is not None and positions is not None:
            if by_place:
                maps[i], said = without_namesakes(ours, coords.axes[j], positions, degrees=circular)
                notes += said
            notes += _remarks(ours, coords.axes[j], positions, tabular=coords.tabular or target.tabular)
    dense = coords.cells is None and math.prod(target.shape) <= 4 * target.size
    return Pairing(
        (take_along_axes if dense else _by_index)(coords, target, partners, maps), tuple(dict.fromkeys(notes))
    )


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
    if preparation.regrid is None or coords.scattered:
        regrid = (
            "" if coords.scattered else "`regrid` to interpolate it, `align: position` if the cells are the same, or "
        )
        raise InputError(
            f"It is not on the observed grid{_shift(target, coords)}: it has {coords.describe_grid()}, and the "
            f"observations have {target.describe_grid()}. Set {regrid}`compare: distribution`."
        )
    from simverdict.prepare.space.regrid import regridder

    move = regridder(target, coords, preparation.regrid)
    pairing = pair(target, move.coords, preparation, broadcast=broadcast)
    note = f"Regridded ({preparation.regrid}) from {coords.describe_grid()}."
    return Pairing(chained(move, pairing.operation), (note, *pairing.notes))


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
