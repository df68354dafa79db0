"""A mesh as the pixels of an image."""

from functools import lru_cache

import numpy as np

from simverdict.data.arrays import Ints
from simverdict.data.field import Axis

Extent = tuple[float, float, float, float]  # left, right, bottom, top


@lru_cache(maxsize=2)
def pixels_of(axis: Axis, most: int, *, whole: bool) -> tuple[Ints, Extent]:
    """Return the position on a mesh's axis that each pixel shows, or -1, with north first; and the image's extent.

    Where the axis is not the `whole` mesh but a sample of it, each pixel shows the nearest position.
    """
    from scipy.spatial import KDTree

    from simverdict.data.mesh_search import locate

    mesh = axis.mesh
    assert mesh
    (left, bottom), (right, top) = mesh.unwrapped_nodes.min(axis=0), mesh.unwrapped_nodes.max(axis=0)
    spans = np.array([right - left, top - bottom])
    columns, rows = np.maximum(most * spans / spans.max(), most / 3).astype(int)
    x, y = np.meshgrid(
        left + (np.arange(columns) + 0.5) * spans[0] / columns, top - (np.arange(rows) + 0.5) * spans[1] / rows
    )
    points = np.column_stack([x.ravel(), y.ravel()])
    shown = locate(mesh, points)[0]
    inside = shown >= 0
    if mesh.on_nodes or not whole:
        shown[inside] = KDTree(axis.places).query(points[inside])[1]
    else:
        position = np.full(mesh.size, -1)
        position[axis.of_mesh(np.arange(mesh.size))] = np.arange(axis.size)
        shown[inside] = position[shown[inside]]
    return shown.reshape(rows, columns), (left, right, bottom, top)
