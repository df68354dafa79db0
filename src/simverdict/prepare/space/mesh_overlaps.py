"""The weights of an `average` where either side is a mesh: by the areas in which cells overlap."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates
from simverdict.data.geometry import in_space
from simverdict.data.mesh import Mesh
from simverdict.data.mesh_search import flat_areas, overlaps
from simverdict.prepare.space import grids
from simverdict.prepare.space.mesh_weights import face_means

_CELLS_AT_ONCE = 1 << 17


def by_overlap(ours: Coordinates, theirs: Coordinates) -> tuple[Any, tuple[Floats, Floats]]:
    """Return the share of each observed cell that each of the run's covers, and the areas of both in one measure.

    Both are the coordinates of one map.
    """
    if mesh := theirs.axes[0].mesh:
        shared, new = _shared_areas(mesh, ours, theirs)
        shared, own = shared @ face_means(mesh) if mesh.on_nodes else shared, flat_areas(mesh)
        if (chosen := theirs.axes[0].in_grid) is not None:
            shared, own = shared[:, chosen], own if mesh.on_nodes else own[chosen]
    else:
        mesh = ours.axes[0].mesh
        assert mesh
        shared, own = _shared_areas(mesh, theirs, ours)
        shared, new = ours.axes[0].of_mesh(shared.T.tocsr()), ours.axes[0].of_mesh(flat_areas(mesh))
    shares = sparse.diags_array(1 / np.where(new > 0, new, np.inf)) @ shared
    return shares.tocsr(), (new.reshape(ours.shape), own if theirs.axes[0].mesh else own.reshape(theirs.shape))


def _shared_areas(mesh: Mesh, cells: Coordinates, of_mesh: Coordinates) -> tuple[Any, Floats]:
    """Return the area that each of some cells shares with each face of a mesh, and the area of each cell."""
    move, matrices, sizes = grids.mover(cells, of_mesh), [], []
    for corners in _corners(cells):
        which, faces, areas, own = overlaps(mesh, np.stack(move(corners[..., 0], corners[..., 1]), axis=-1))
        # Cells that only touch overlap by a rounding error.
        real = areas > 1e-12 * own[which]
        matrices.append(sparse.csr_array((areas[real], (which[real], faces[real])), (len(corners), len(mesh.faces))))
        sizes.append(own)
    return sparse.vstack(matrices, "csr"), np.concatenate(sizes)


def _corners(cells: Coordinates) -> Iterator[Floats]:
    """Yield the corners of a map's cells in their order, some at a time."""
    first = cells.axes[0]
    between = None if first.mesh or cells.located else _between_centres(cells)
    for start in range(0, cells.size, _CELLS_AT_ONCE):
        some = np.arange(start, min(start + _CELLS_AT_ONCE, cells.size))
        if first.mesh:
            yield first.mesh.corners(some if first.in_grid is None else first.in_grid[some])
            continue
        at, steps = np.divmod(some[:, None], cells.shape[1]), (np.array([0, 0, 1, 1]), np.array([0, 1, 1, 0]))
        if between is not None:
            yield between[at[0] + steps[0], at[1] + steps[1]]
            continue
        y, x = (
            axis.coordinates[i] + np.where(step, halves[1][i], -halves[0][i])
            for axis, halves, i, step in zip(cells.axes, map(grids.half_widths, cells.axes), at, steps, strict=True)
        )
        yield np.stack([x, y], axis=-1)


def _between_centres(plane: Coordinates) -> Floats:
    """Return x and y of the corners of a curvilinear grid, each amid four centres."""
    points = in_space(*grids.centres(plane), degrees=plane.geographic)
    points = np.pad(points, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
    x, y, z = np.moveaxis(points[1:, 1:] + points[1:, :-1] + points[:-1, 1:] + points[:-1, :-1], -1, 0) / 4
    if plane.geographic:
        x, y = np.rad2deg([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return np.stack([x, y], axis=-1)
