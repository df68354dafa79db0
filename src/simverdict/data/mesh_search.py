"""Finding the faces of a mesh that hold points or overlap polygons. Importing this loads numba."""

import os
from collections.abc import Iterator
from functools import lru_cache

import numba
import numpy as np
from numba_celltree import CellTree2d

from simverdict.data.arrays import Floats, Ints
from simverdict.data.mesh import Mesh, polygon_areas, unbroken

# Jobs are forked, and a fork of a process that has used GNU OpenMP is killed when it uses it too.
if "NUMBA_THREADING_LAYER" not in os.environ and numba.config.THREADING_LAYER == "default":  # type: ignore[attr-defined]
    numba.config.THREADING_LAYER = "forksafe"  # type: ignore[attr-defined]


class _Tree:
    """A search tree of a mesh's faces. With `equal_area`, a latitude is replaced by its sine."""

    def __init__(self, mesh: Mesh, equal_area: bool) -> None:
        nodes, faces = mesh.unwrapped_nodes, mesh.faces
        self.degrees, self._equal_area = mesh.degrees, equal_area
        if mesh.degrees and np.ptp(nodes[:, 0]) > 180:  # a face across the seam gets nodes of its own
            x = nodes[np.where(faces < 0, faces[:, :1], faces), 0]
            broken = np.flatnonzero(np.ptp(x, axis=1) > 180)
            corners, faces = mesh.corners(broken), faces.copy()
            own = len(nodes) + np.arange(corners[..., 0].size).reshape(corners.shape[:2])
            faces[broken] = np.where(faces[broken] < 0, -1, own)
            nodes = np.concatenate([nodes, corners.reshape(-1, 2)])
        self.west, self.east = nodes[:, 0].min(), nodes[:, 0].max()
        # Products of coordinates in the millions would lose the digits of a small face.
        self._origin = np.array([self.west, 0 if mesh.degrees else nodes[:, 1].min()])
        self.tree = CellTree2d(self.planar(nodes), faces, -1)

    def planar(self, points: Floats) -> Floats:
        """Return points as the tree holds them."""
        points = points - self._origin
        if self._equal_area:
            points[..., 1] = np.rad2deg(np.sin(np.deg2rad(np.clip(points[..., 1], -90, 90))))
        return points

    def turns(self, west: Floats, east: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Yield those of some spans of x that reach the mesh, and their shifts: for degrees, at each turn."""
        first = -360 * np.floor((east - self.west) / 360) if self.degrees else np.zeros(west.size)
        for shift in (first, first + 360) if self.degrees else (first,):
            if (near := np.flatnonzero(west + shift <= self.east + 1e-9 * (self.east - self.west))).size:
                yield near, np.outer(shift[near], [1, 0])


_tree = lru_cache(maxsize=3)(_Tree)


def locate(mesh: Mesh, points: Floats) -> tuple[Ints, Floats]:
    """Return the face that holds each point, or -1; and the points, with longitudes on the turn of those faces."""
    tree, faces, moved = _tree(mesh, False), np.full(len(points), -1), points.copy()
    x = np.where(np.isfinite(points).all(axis=1), points[:, 0], np.nan)
    for near, shift in tree.turns(x, x):
        found = tree.tree.locate_points(tree.planar(points[near] + shift))
        faces[near[found >= 0]] = found[found >= 0]
        moved[near[found >= 0]] += shift[found >= 0]
    return faces, moved


def overlaps(mesh: Mesh, corners: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """Return each overlap's polygon, face and area, and the area of each polygon, in the measure of `flat_areas`.

    `corners` has the shape (polygons, corners, 2), and a polygon with fewer corners repeats its first.
    """
    tree = _tree(mesh, mesh.degrees)
    corners = unbroken(corners) if mesh.degrees else corners
    sizes = np.nan_to_num(polygon_areas(tree.planar(corners)))
    x = np.where(sizes[:, None] > 0, corners[..., 0], np.nan)
    found = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    for near, shift in tree.turns(x.min(axis=1), x.max(axis=1)):
        points = tree.planar(corners[near] + shift[:, None])
        polygons = np.arange(points[..., 0].size).reshape(points.shape[:2])
        polygons[:, 1:][(points[:, 1:] == points[:, :1]).all(axis=-1) & (np.arange(1, points.shape[1]) > 2)] = -1
        which, faces, areas = tree.tree.intersect_faces(points.reshape(-1, 2), polygons, -1)
        found.append((near[which], faces, areas))
    which, faces, areas = map(np.concatenate, zip(*found, strict=True))
    return which, faces, areas, sizes


def flat_areas(mesh: Mesh) -> Floats:
    """Return the area of each face in the plane in which overlaps are found, which keeps areas on the globe."""
    return polygon_areas(_tree(mesh, mesh.degrees).planar(mesh.corners()))
