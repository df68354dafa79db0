"""Small meshes whose areas and centres are known by construction."""

import numpy as np
import xarray as xr


def rectangles(x, y):
    """Nodes and faces between these edges, row by row."""
    nodes = np.stack(np.meshgrid(np.asarray(x, float), np.asarray(y, float)), axis=-1).reshape(-1, 2)
    at = np.arange(len(nodes)).reshape(len(y), len(x))
    return nodes, np.stack([at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]], axis=-1).reshape(-1, 4)


def mixed(seed=0, size=7):
    """Skewed quadrilaterals and triangles of both turns in no order, which fill the square from 0 to 10."""
    rng, edges = np.random.default_rng(seed), np.linspace(0, 10, size + 1)
    nodes, quads = rectangles(edges, edges)
    inner = ((nodes > 0) & (nodes < 10)).all(axis=1)
    nodes[inner] += rng.uniform(-2, 2, (inner.sum(), 2)) / size
    cut = rng.uniform(size=len(quads)) < 0.5
    triangles = np.concatenate([quads[cut][:, [0, 1, 2]], quads[cut][:, [3, 2, 0]]])
    faces = np.concatenate([quads[~cut], np.pad(triangles, ((0, 0), (0, 1)), constant_values=-1)])
    return nodes, rng.permutation(faces)


def areas_and_centres(nodes, faces):
    """By the shoelace formula, one face at a time."""
    found = []
    for face in faces:
        here = nodes[face[face >= 0]]
        ahead = np.roll(here, -1, axis=0)
        twice = here[:, 0] * ahead[:, 1] - ahead[:, 0] * here[:, 1]
        found.append([abs(twice.sum()) / 2, *(twice @ (here + ahead) / (3 * twice.sum()))])
    return np.array(found)[:, 0], np.array(found)[:, 1:]


def ugrid(nodes, faces, values, *, on="face", time=None, degrees=False, start=0, **attributes):
    units = ("degrees_east", "degrees_north") if degrees else ("m", "m")
    topology = {"cf_role": "mesh_topology", "topology_dimension": 2, "node_coordinates": "node_x node_y"}
    corners = np.where(faces < 0, -999, faces + start).astype("int32")
    return xr.Dataset(
        {
            "mesh": ((), 0, topology | {"face_node_connectivity": "face_nodes", "face_dimension": "face"}),
            "node_x": ("node", nodes[:, 0], {"units": units[0]}),
            "node_y": ("node", nodes[:, 1], {"units": units[1]}),
            "face_nodes": (("face", "corner"), corners, {"start_index": start, "_FillValue": -999}),
            "level": ((on,) if time is None else ("time", on), values, {"mesh": "mesh", "location": on, **attributes}),
        },
        {} if time is None else {"time": time},
    )
