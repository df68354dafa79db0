"""How much area or time a run's own mean or distribution covers, where the observations do not say what counts."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simverdict.data import dates, geometry, units
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Coordinates, Field
from simverdict.prepare.time import coverage

# The share by which one run's area may fall short of another's. Coasts differ from one grid to the next.
ON_ONE_GRID, ON_TWO_GRIDS, WITH_TWO_COASTS = 0.01, 0.1, 0.25
CELLS, STERADIANS, SQUARE_METRES, UNSTATED, OBSERVED_CELLS = range(5)
IN_TIME = 0.03  # calendars differ by half of this


class Footprint(NamedTuple):
    """The area of the cells that have values in a run's average map, and the time that its average series covers."""

    area: float = 0
    cells: float = 0  # of its whole grid, by which grids are told apart
    unit: float = CELLS  # of `area`
    has_gaps: float = 0
    duration: float = 0
    start: float = 0  # the month of its first date, or its first time if times are numbers
    of_distribution: float = 0  # whether it is the extent of a run's maps, whose values are compared as a distribution

    def falls_short_of(self, other: "Footprint") -> bool:
        """Tell whether this area is surely less than the other."""
        if (self.cells, self.unit) == (other.cells, other.unit):
            return self.area < (1 - ON_ONE_GRID) * other.area
        allowed = WITH_TWO_COASTS if self.has_gaps and other.has_gaps else ON_TWO_GRIDS
        return self.unit == other.unit != CELLS and self.area < (1 - allowed) * other.area


def footprint_of(coords: Coordinates, counted: Bools) -> Footprint | None:
    """Return the footprint of the `counted` points of arranged coordinates, if they are a whole lattice of maps."""
    if not coords.has_maps or coords.cells is not None:
        return None
    maps = counted.reshape(-1, math.prod(axis.size for axis in coords.space))
    if not (held := np.count_nonzero(maps.any(axis=1))):
        return None
    shares, areas, unit = maps.sum(axis=0) / held, _on_globe(coords), STERADIANS
    if areas is None:
        areas, unit = _on_plane(coords)
    area = shares.sum() if areas is None else shares @ areas.reshape(-1)
    return _kept(Footprint(float(area), float(shares.size), float(unit), float(shares.min() < 1)))


def extent_of(plane: Coordinates, observed: Bools | None, observed_cells: int) -> Footprint | None:
    """Return the extent of a map. `observed` marks its cells with observations, if it lies on their grid or mesh."""
    if observed is not None:
        found: Footprint | None = Footprint(float(np.count_nonzero(observed)), float(observed_cells), OBSERVED_CELLS)
    else:
        found = footprint_of(geometry.arranged(plane, np.zeros(plane.size))[0], np.ones(plane.size, dtype=bool))
    return found and _kept(found._replace(area=found.area * (1 - plane.holes), of_distribution=1.0))


def with_times(footprint: Footprint | None, field: Field) -> Footprint | None:
    """Return a footprint with the time for which a whole lattice has values, on average over the series with any."""
    coords, axis = field.coords, field.coords.axis("time")
    if axis is None or not (axis.step or (axis.numeric and axis.size > 1)):
        return footprint
    present = np.moveaxis(~np.isnan(field.values).reshape(coords.shape), coords.position("time"), 0)
    present, first = present.reshape(axis.size, -1), axis.coordinates.min()
    lengths = coverage.durations(axis) if axis.step else np.abs(np.gradient(axis.coordinates))
    duration = float(lengths @ present.sum(axis=1).astype(float)) / np.count_nonzero(present.any(axis=0))
    start = first // dates.MONTH if axis.step else first
    return _kept((footprint or Footprint())._replace(duration=duration, start=float(start)))


@lru_cache(maxsize=8)
def _kept(footprint: Footprint) -> Footprint:
    """Return one object for equal footprints, since plans are kept by identity."""
    return footprint


def _on_globe(coords: Coordinates) -> Floats | None:
    from simverdict.prepare.space.regrid import lattice_areas

    if on_mesh := coords.axes[-1].mesh:
        return coords.axes[-1].of_mesh(on_mesh.areas) if on_mesh.degrees and on_mesh.stated_areas is None else None
    if min(coords.shape[-2:]) < 2:
        return None
    if coords.geographic and coords.located:
        return np.deg2rad(lattice_areas(*coords.plane, degrees=True))
    mesh = coords.on_plane(coords.mesh)
    return (
        geometry.mesh_areas(mesh, degrees=True) if mesh is not None and (coords.geographic or coords.located) else None
    )


def _on_plane(coords: Coordinates) -> tuple[Floats | None, int]:
    """Return the areas of a mesh or a projected grid, and their unit. A grid of no stated place may have any size."""
    from simverdict.prepare.space.regrid import lattice_areas

    last = coords.axes[-1]
    if last.mesh:
        areas = last.of_mesh(last.mesh.areas)
    elif coords.crs and coords.located and min(coords.shape[-2:]) > 1:
        areas = lattice_areas(*coords.plane, degrees=False)
    else:
        return None, CELLS
    if (last.mesh and last.mesh.stated_areas is not None) or not (last.units and units.convertible(last.units, "m")):
        return areas, UNSTATED
    return areas * units.convert(np.ones(1), last.units, "m")[0][0] ** 2, SQUARE_METRES
