"""How much area a run's own mean covers, where the observations do not say which cells count."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simverdict.data import geometry
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Coordinates

# The share by which one run's area may fall short of another's. Coasts differ from one grid to the next.
ON_ONE_GRID, ON_TWO_GRIDS, WITH_TWO_COASTS = 0.01, 0.1, 0.25


class Footprint(NamedTuple):
    """The area of the cells that have values in a run's average map."""

    area: float
    cells: float  # of its whole grid, by which grids are told apart
    on_globe: float  # 1 if `area` is in steradians; 0 if it is a number of cells, or in a mesh's own unit
    has_gaps: float

    def falls_short_of(self, other: "Footprint") -> bool:
        """Tell whether this area is surely less than the other."""
        if (self.cells, self.on_globe) == (other.cells, other.on_globe):
            return self.area < (1 - ON_ONE_GRID) * other.area
        allowed = WITH_TWO_COASTS if self.has_gaps and other.has_gaps else ON_TWO_GRIDS
        return bool(self.on_globe and other.on_globe) and self.area < (1 - allowed) * other.area


def footprint_of(coords: Coordinates, counted: Bools) -> Footprint | None:
    """Return the footprint of the `counted` points of arranged coordinates, if they are a whole lattice of maps."""
    if not coords.has_maps or coords.cells is not None:
        return None
    maps = counted.reshape(-1, math.prod(axis.size for axis in coords.space))
    if not (held := np.count_nonzero(maps.any(axis=1))):
        return None
    shares, areas = maps.sum(axis=0) / held, _on_globe(coords)
    on_globe, last = areas is not None, coords.axes[-1]
    if last.mesh and not on_globe:
        areas = last.of_mesh(last.mesh.areas)
    area = shares.sum() if areas is None else shares @ areas.reshape(-1)
    return _kept(Footprint(float(area), float(shares.size), float(on_globe), float(shares.min() < 1)))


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
