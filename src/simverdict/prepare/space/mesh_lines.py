"""The lines by which the report shows the mesh that a run was sampled from."""

from functools import lru_cache

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates
from simverdict.data.mesh import Mesh, unbroken
from simverdict.prepare.space import grids

MOST_LINES = 30_000  # beyond which they would merge into grey


def mesh_lines(observed: Coordinates, run: Coordinates) -> Floats | None:
    """Return the ends of the sides of a run's faces, in the x and y of observed stations or a track. Else None."""
    if run.axis("mesh") and (observed.scattered or grids.stations(observed) or grids.is_track(observed)):
        return _moved(observed, run)
    return None


@lru_cache(maxsize=2)
def _moved(observed: Coordinates, run: Coordinates) -> Floats:
    ours, theirs = grids.planes(observed, run)
    lines = _sides(theirs.axes[0].mesh)
    lines = np.stack(grids.mover(theirs, ours)(lines[..., 0], lines[..., 1]), axis=-1)
    return unbroken(lines) if ours.geographic else lines


@lru_cache(maxsize=1)
def _sides(mesh: Mesh) -> Floats:
    """Return all the sides of a small mesh, and those around the edge of a large one."""
    codes, faces = np.unique(mesh.sides()[0], return_counts=True)
    codes = codes if codes.size <= MOST_LINES else codes[faces == 1]
    codes = codes[:: max(1, codes.size // MOST_LINES)]
    return mesh.unwrapped_nodes[np.column_stack(np.divmod(codes, len(mesh.nodes)))]
