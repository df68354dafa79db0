"""An unstructured mesh of polygons, with the centre, the area and the neighbours of each face or node."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.errors import InputError

MOST_CORNERS = 32  # of one face, which is the search tree's limit
_FACES_AT_ONCE = 1 << 17
_in_use: "WeakValueDictionary[int, Mesh]" = WeakValueDictionary()
_latest: deque["Mesh"] = deque(maxlen=1)  # kept in use for the next run


@dataclass(frozen=True, eq=False)
class Mesh:
    """Polygons that share their corners. A field has a value for each face, or else for each node."""

    nodes: Floats  # (nodes, 2): x and y
    faces: np.ndarray  # (faces, corners): the nodes around each face, and then -1 where it has fewer corners
    on_nodes: bool = False
    degrees: bool = False
    stated_areas: Floats | None = None  # of each value, where the file gives them

    @property
    def size(self) -> int:
        """The number of values in one map."""
        return len(self.nodes if self.on_nodes else self.faces)

    @property
    def noun(self) -> str:
        """What each value is of: `face` or `node`."""
        return "node" if self.on_nodes else "face"

    def shared(self) -> "Mesh":
        """Return the equal mesh that is in use, so that it is searched once, or else this one, checked."""
        mesh = next((known for known in list(_in_use.values()) if self.equals(known)), None)
        if mesh is None:
            self._check()
            mesh = _in_use[id(self)] = self
        _latest.append(mesh)
        return mesh

    def equals(self, other: "Mesh") -> bool:
        """Tell whether two meshes are the same in every number."""
        parts = [(mesh.on_nodes, mesh.degrees, mesh.nodes, mesh.faces, mesh.stated_areas) for mesh in (self, other)]
        return self is other or all(np.array_equal(*pair) for pair in zip(*parts, strict=True))

    def _check(self) -> None:
        faces = self.faces
        if not faces.size or faces.shape[1] < 3 or (faces[:, :3] < 0).any():
            raise InputError("Its mesh has faces with fewer than three corners. The file may be unfinished.")
        if faces.max() >= len(self.nodes) or faces.min() < -1 or ((faces[:, :-1] < 0) & (faces[:, 1:] >= 0)).any():
            raise InputError(
                f"The faces of its mesh name nodes that it lacks: it has {len(self.nodes):,}. Check the `start_index` "
                "and `_FillValue` of its connectivity."
            )
        if faces.shape[1] > MOST_CORNERS:
            raise InputError(f"Its mesh has a face with {faces.shape[1]:,} corners, and the limit is {MOST_CORNERS}.")
        if not np.isfinite(self.nodes).all():
            raise InputError("Some nodes of its mesh have no coordinates. The file may be unfinished.")
        if self.degrees and (farthest := np.abs(self.nodes[:, 1]).max()) > 90.001:
            raise InputError(f"Its mesh is said to be in degrees, but its latitudes reach {farthest:,.7g}.")
        if not self.face_areas.any():
            raise InputError("The faces of its mesh have no area.")

    @cached_property
    def unwrapped_nodes(self) -> Floats:
        """The nodes, with longitudes that run on across the date line if the mesh lies astride it."""
        if not self.degrees or np.ptp(self.nodes[:, 0]) <= 180:
            return self.nodes
        longitudes = np.unique(self.nodes[:, 0])
        gaps = np.diff(longitudes)
        if gaps.max() <= 2 * (longitudes[0] + 360 - longitudes[-1]) or gaps.max() < 30:
            return self.nodes
        return self.nodes + np.outer(self.nodes[:, 0] <= longitudes[gaps.argmax()], [360, 0])

    def corners(self, which: Ints | slice = slice(None)) -> Floats:
        """Return x and y of the corners of some faces. A face with fewer corners than others repeats its first."""
        faces = self.faces[which]
        corners = self.unwrapped_nodes[np.where(faces < 0, faces[:, :1], faces)]
        return unbroken(corners) if self.degrees else corners

    def _of_each_face(self, work: Callable[[Floats], Floats]) -> Floats:
        starts = range(0, len(self.faces), _FACES_AT_ONCE)
        return np.concatenate([work(self.corners(slice(start, start + _FACES_AT_ONCE))) for start in starts])

    @cached_property
    def face_areas(self) -> Floats:
        """The area of each face: in steradians for degrees, and otherwise in the square of the nodes' unit."""
        return self._of_each_face(_on_sphere if self.degrees else polygon_areas)

    @cached_property
    def areas(self) -> Floats:
        """The area that each value stands for. A face gives an equal share of its own to each corner."""
        if self.stated_areas is not None:
            return self.stated_areas
        if not self.on_nodes:
            return self.face_areas
        counts = (self.faces >= 0).sum(axis=1)
        shares = np.repeat(self.face_areas / counts, counts)
        return np.asarray(np.bincount(self.faces[self.faces >= 0], shares, len(self.nodes)), np.float64)

    @cached_property
    def centres(self) -> Floats:
        """The x and y of each value: of its node, or of the centroid of its face."""
        return self.unwrapped_nodes if self.on_nodes else self._of_each_face(_centroids)

    def sides(self) -> tuple[Ints, Ints]:
        """Return the sides of all faces as rising codes, `lower node × nodes + higher node`, and the face of each."""
        following = np.roll(self.faces, -1, axis=1)
        following = np.where(following < 0, self.faces[:, :1], following)
        real = (self.faces >= 0) & (self.faces != following)
        ends = self.faces[real].astype(np.int64), following[real]
        codes = np.minimum(*ends) * len(self.nodes) + np.maximum(*ends)
        order = np.argsort(codes, kind="stable")
        return codes[order], np.nonzero(real)[0][order]

    @cached_property
    def links(self) -> Ints:
        """The pairs of neighbours, as two rows: faces that share a side, or the nodes at the ends of one."""
        codes, faces = self.sides()
        again = codes[1:] == codes[:-1]
        if self.on_nodes:
            return np.array(np.divmod(codes[np.append(True, ~again)], len(self.nodes)))
        return np.array([faces[:-1][again], faces[1:][again]])


def unbroken(corners: Floats) -> Floats:
    """Return polygons in degrees, each with its longitudes within half a turn of its first."""
    turns = np.round((corners[..., 0] - corners[..., :1, 0]) / 360)
    return corners - turns[..., None] * [360, 0] if turns.any() else corners


def cross(first: Floats, second: Floats) -> Floats:
    """Return the cross product of vectors in the plane, which lie along the last axis."""
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def polygon_areas(corners: Floats) -> Floats:
    """Return the area in the plane of each polygon in an array of shape (polygons, corners, 2)."""
    spokes = corners - corners[:, :1]
    return np.abs(cross(spokes[:, 1:-1], spokes[:, 2:]).sum(axis=1)) / 2


def _centroids(corners: Floats) -> Floats:
    spokes = corners - corners[:, :1]
    sizes = cross(spokes[:, 1:-1], spokes[:, 2:])
    sizes[sizes.sum(axis=1) == 0] = 1
    moments = np.einsum("ij,ijk->ik", sizes, spokes[:, 1:-1] + spokes[:, 2:])
    return corners[:, 0] + moments / (3 * sizes.sum(axis=1, keepdims=True))


def on_unit_sphere(longitude: Floats, latitude: Floats) -> Floats:
    """Return points that are given in degrees in three dimensions, along a last axis."""
    longitude, latitude = np.deg2rad(longitude), np.deg2rad(latitude)
    return np.stack([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)], -1)


def _on_sphere(corners: Floats) -> Floats:
    """Return the solid angle of each polygon, as a fan of triangles (Van Oosterom and Strackee 1983)."""
    points = on_unit_sphere(corners[..., 0], corners[..., 1])
    a, b, c = points[:, :1], points[:, 1:-1], points[:, 2:]
    volumes = np.vecdot(a, np.cross(b - a, c - a))
    return 2 * np.abs(np.arctan2(volumes, 1 + np.vecdot(a, b) + np.vecdot(b, c) + np.vecdot(c, a)).sum(axis=1))


def joined_meshes(pieces: list[Mesh]) -> tuple[Mesh, list[Ints]]:
    """Return the mesh that pieces make up, and the position in it of each piece's values.

    Nodes at the same place are one node, and faces with the same nodes are one face.
    """
    places, node = np.unique(np.concatenate([piece.nodes for piece in pieces]) @ [1, 1j], return_inverse=True)
    own_nodes = np.split(node, np.cumsum([len(piece.nodes) for piece in pieces])[:-1])
    faces = stacked([np.where(each.faces < 0, -1, at[each.faces]) for each, at in zip(pieces, own_nodes, strict=True)])
    _, first, face = np.unique(np.sort(faces, axis=1), axis=0, return_index=True, return_inverse=True)
    positions = own_nodes if pieces[0].on_nodes else np.split(face, np.cumsum([each.size for each in pieces])[:-1])
    areas = None
    if not pieces[0].on_nodes and all(piece.stated_areas is not None for piece in pieces):
        areas = np.concatenate([piece.areas for piece in pieces])[first]
    nodes = np.column_stack([places.real, places.imag])
    return Mesh(nodes, faces[first], pieces[0].on_nodes, pieces[0].degrees, areas), positions


def stacked(blocks: list[np.ndarray]) -> np.ndarray:
    """Return blocks of faces as one array, with -1 after the corners of those that have fewer than others."""
    width = max(block.shape[1] for block in blocks)
    padded = [
        np.pad(block.astype(np.int32), ((0, 0), (0, width - block.shape[1])), constant_values=-1) for block in blocks
    ]
    return np.concatenate(padded)
