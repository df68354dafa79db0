"""The weights that take a mesh's values to points."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.mesh import Mesh, cross
from simverdict.data.mesh_search import locate

_MOST_FACES_AT_A_NODE = 12
_NEWTON_STEPS = 12


def at_points(mesh: Mesh, points: Floats, *, linear: bool) -> sparse.csr_array:
    """Return a sparse matrix with a row of weights for each point, which is empty if it is outside the mesh.

    Values on faces are those of the face that holds the point, or `linear` between the centres around it. Values on
    nodes are those of the face's nearest corner, or `linear` between its corners.
    """
    face, moved = locate(mesh, points)
    inside = np.flatnonzero(face >= 0)
    if mesh.on_nodes:
        return _from_corners(mesh, face, moved, inside, linear=linear)
    holding = sparse.csr_array((np.ones(inside.size), (inside, face[inside])), (len(points), mesh.size))
    if not linear or (dual := _dual(mesh)) is None:
        return holding
    around, moved = locate(dual, points)
    # Between the outermost centres and the edge of the mesh, nothing is extrapolated.
    between = _from_corners(dual, around, moved, inside[around[inside] >= 0], linear=True)
    return between + sparse.diags_array((around < 0) * 1.0) @ holding


def face_means(mesh: Mesh) -> sparse.csr_array:
    """Return the matrix that takes values on nodes to the mean of each face's corners."""
    faces, slots = np.nonzero(mesh.faces >= 0)
    shape = len(mesh.faces), len(mesh.nodes)
    return sparse.csr_array((1 / np.bincount(faces)[faces], (faces, mesh.faces[faces, slots])), shape)


def _from_corners(mesh: Mesh, face: Ints, points: Floats, inside: Ints, *, linear: bool) -> sparse.csr_array:
    nodes = mesh.faces[face[inside]]
    spokes, counts = mesh.corners(face[inside]) - points[inside, None], (nodes >= 0).sum(axis=1)
    if mesh.degrees:
        spokes[..., 0] *= np.maximum(np.cos(np.deg2rad(points[inside, 1:])), 1e-6)
    weights = np.zeros(nodes.shape)
    if linear:
        for count in np.unique(counts):
            weights[counts == count, :count] = _interpolating(spokes[counts == count, :count])
    else:
        weights[np.arange(inside.size), np.vecdot(spokes, spokes).argmin(axis=1)] = 1
    to, slot = np.nonzero(np.abs(weights) > 1e-12)
    return sparse.csr_array((weights[to, slot], (inside[to], nodes[to, slot])), (len(points), len(mesh.nodes)))


def _interpolating(spokes: Floats) -> Floats:
    """Return the weight of each corner, from the vectors to them. Quadrilaterals are bilinear, as elements are."""
    weights = _mean_value(spokes)
    if spokes.shape[1] == 4:
        bilinear, settled = _bilinear(spokes)
        weights[settled] = bilinear[settled]
    return weights


@np.errstate(all="ignore")
def _mean_value(spokes: Floats) -> Floats:
    """Return mean value coordinates (Floater 2003), which in a triangle are the barycentric ones."""
    lengths, ahead = np.linalg.norm(spokes, axis=-1), np.roll(spokes, -1, axis=1)
    following = np.roll(lengths, -1, axis=1)
    sines, cosines = (each / (lengths * following) for each in (cross(spokes, ahead), np.vecdot(spokes, ahead)))
    tangents = np.where(cosines > 0, sines / (1 + cosines), (1 - cosines) / sines)  # of half the angle
    weights = (tangents + np.roll(tangents, 1, axis=1)) / lengths
    on_side = (np.abs(sines) < 1e-10) & (cosines < 0)
    along = on_side * following + np.roll(on_side * lengths, 1, axis=1)
    at_corner = lengths <= 1e-10 * lengths.max(axis=1, keepdims=True)
    for special, own in ((on_side, along), (at_corner, at_corner)):
        weights = np.where(special.any(axis=1, keepdims=True), own, weights)
    return weights / weights.sum(axis=1, keepdims=True)


@np.errstate(all="ignore")
def _bilinear(spokes: Floats) -> tuple[Floats, Bools]:
    """Return bilinear weights by Newton's method, and where it settled within the quadrilateral."""
    a, b, c, d = np.moveaxis(spokes, 1, 0)
    s, t, twist = np.full((len(a), 1), 0.5), np.full((len(a), 1), 0.5), a - b + c - d
    for _ in range(_NEWTON_STEPS):
        by_s, by_t = b - a + t * twist, d - a + s * twist
        off, turn = a + s * by_s + t * (d - a), cross(by_s, by_t)
        s, t = s - (cross(off, by_t) / turn)[:, None], t - (cross(by_s, off) / turn)[:, None]
    weights = np.hstack([(1 - s) * (1 - t), s * (1 - t), s * t, (1 - s) * t])
    missed = np.abs(np.einsum("ij,ijk->ik", weights, spokes)).max(axis=1)
    return weights, (weights > -1e-7).all(axis=1) & (missed <= 1e-9 * np.abs(spokes).max(axis=(1, 2)))


@lru_cache(maxsize=2)
def _dual(mesh: Mesh) -> Mesh | None:
    """Return the mesh whose nodes are the faces' centres, with a face around each inner node. None if there is none."""
    codes, counts = np.unique(mesh.sides()[0], return_counts=True)
    faces, slots = np.nonzero(mesh.faces >= 0)
    nodes = mesh.faces[faces, slots]
    touching = np.bincount(nodes, minlength=len(mesh.nodes))
    inner = (touching >= 3) & (touching <= _MOST_FACES_AT_A_NODE)
    inner[np.concatenate(np.divmod(codes[counts == 1], len(mesh.nodes)))] = False
    if not inner.any():
        return None
    faces, nodes = faces[inner[nodes]], nodes[inner[nodes]]
    x, y = (mesh.centres[faces] - mesh.unwrapped_nodes[nodes]).T
    order = np.lexsort((np.arctan2(y, (x + 180) % 360 - 180 if mesh.degrees else x), nodes))
    around = np.full((int(inner.sum()), touching[inner].max()), -1, np.int32)
    around[np.arange(around.shape[1]) < touching[inner, None]] = faces[order]
    return Mesh(mesh.centres, around, on_nodes=True, degrees=mesh.degrees)
