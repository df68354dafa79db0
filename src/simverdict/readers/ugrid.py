"""The UGRID conventions: which dimension of a variable runs over a mesh, and that mesh."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from simverdict.data import crs, limits
from simverdict.data.field import Coordinates
from simverdict.data.mesh import Mesh
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers import cf_grid, cf_names
from simverdict.readers.cf_names import attribute

# The attributes of a topology that name other variables.
REFERENCES = (
    *(f"{part}_coordinates" for part in ("node", "edge", "face")),
    *(f"{pair}_connectivity" for pair in ("face_node", "edge_node", "face_edge", "face_face", "edge_face")),
    "boundary_node_connectivity",
)


class Location(NamedTuple):
    """The dimension of a variable that runs over the parts of a mesh."""

    topology: str
    dimension: str
    part: str  # face, node, edge or volume
    has_faces: bool  # whether the values are on the faces or nodes of a mesh of polygons


def location_of(dataset: xr.Dataset, name: str) -> Location | None:
    """Return where on a mesh a variable is, if it is on one. One that names a mesh that is not there is refused."""
    item = dataset.variables[name]
    named, stated = attribute(item, "mesh"), attribute(item, "location").lower()
    topologies = [str(key) for key, each in dataset.variables.items() if each.attrs.get("cf_role") == "mesh_topology"]
    for topology in sorted(topologies, key=lambda key: key != named):
        flat = str(dataset.variables[topology].attrs.get("topology_dimension", "2")).strip("[]. ") == "2"
        for part, dimension in _dimensions(dataset, dataset.variables[topology]).items():
            if item.sizes.get(dimension, 0) > 1:
                return Location(topology, dimension, part, flat and part in ("face", "node"))
    # xugrid keeps these attributes on the values that it has sampled at points.
    sampled = f"{named}_index" in dataset.variables
    whole = any(stated in str(dimension).lower() and size > 1 for dimension, size in item.sizes.items())
    if named and stated and whole and not sampled:
        raise InputError(
            f"Its {quote(name)} is on the {stated}s of the mesh {quote(named)}, which it lacks, so nothing says where "
            "they are or how large. Save the mesh with it; in Python, pass the whole Dataset or an xugrid object."
        )
    return None


def _dimensions(dataset: xr.Dataset, topology: xr.Variable) -> dict[str, str]:
    """Return the dimension of each part of a mesh: as it is stated, or else the first of a variable that lists them."""
    found = {}
    for part in ("face", "node", "edge", "volume"):
        names = f"{attribute(topology, f'{part}_node_connectivity')} {attribute(topology, f'{part}_coordinates')}"
        listing = [dataset.variables[name].dims for name in names.split() if name in dataset.variables]
        if dimension := attribute(topology, f"{part}_dimension") or next((dims[0] for dims in listing if dims), ""):
            found[part] = str(dimension)
    return found


def with_mesh(coords: Coordinates, dataset: xr.Dataset, item: xr.Variable, location: Location) -> Coordinates:
    """Add a variable's mesh, with its CRS and any stated areas, to its coordinates."""
    topology = dataset.variables[location.topology]
    (x, y), degrees = _nodes(dataset, topology)
    unit = None if degrees else attribute(x, "units") or None
    system = _system(dataset, [item, x, topology], unit)
    degrees |= bool(system) and crs.in_degrees(str(system))
    mesh = Mesh(
        np.stack([x.values, y.values], axis=1, dtype=np.float64),
        _faces(dataset, topology),
        location.part == "node",
        degrees,
        cf_grid.stated_areas(dataset, item, [location.dimension]),
    ).shared()
    position = coords.position("mesh")
    if mesh.size != coords.shape[position]:
        raise InputError(
            f"It has {coords.shape[position]:,} values in a map, but its mesh has {mesh.size:,} {mesh.noun}s."
        )
    return replace(
        coords.with_axis(position, replace(coords.axes[position], mesh=mesh, units=None if degrees else unit)),
        geographic=degrees,
        crs=system if system and degrees == crs.in_degrees(system) else None,
        cell_statistic=cf_names.over_area(item, {location.dimension})[0],
    )


def _named(dataset: xr.Dataset, topology: xr.Variable, key: str) -> dict[str, xr.Variable]:
    names = attribute(topology, key).split()
    if not (found := {name: dataset.variables[name] for name in names if name in dataset.variables}):
        raise InputError(f"Its mesh lacks its `{key}`{f', {quote(names[0])}' if names else ''}. Save the whole mesh.")
    for item in found.values():
        limits.check_values(item.shape)
    return found


def _nodes(dataset: xr.Dataset, topology: xr.Variable) -> tuple[list[xr.Variable], bool]:
    """Return the x and y of the nodes, and whether they are degrees. They come in that order unless they say not."""
    pair = list(_named(dataset, topology, "node_coordinates").items())[:2]
    if len(pair) < 2 or any(item.ndim != 1 for _, item in pair):
        raise InputError("The `node_coordinates` of its mesh must name an x and a y, each with one value for a node.")
    if cf_names.role(*pair[0]) == "row" or cf_names.role(*pair[1]) == "column":
        pair.reverse()
    named = all(re.search(r"(^|_)(lon|lat)(gitude|itude)?$", name.lower()) for name, _ in pair)
    unstated = not any({"units", "standard_name"} & set(item.attrs) for _, item in pair)
    return [item for _, item in pair], all(cf_names.in_degrees(*each) for each in pair) or (named and unstated)


def _faces(dataset: xr.Dataset, topology: xr.Variable) -> np.ndarray:
    item = next(iter(_named(dataset, topology, "face_node_connectivity").values()))
    if item.ndim != 2 or item.dtype.kind not in "fiu":
        raise InputError("The `face_node_connectivity` of its mesh is not a table of the nodes of each face.")
    raw = item.values.T if attribute(topology, "face_dimension") == item.dims[1] else item.values
    start = int(float(attribute(item, "start_index").strip("[]") or 0))
    # What is no node's number fills the place of a corner: NaN, a number below the first, or the greatest of its type.
    real = (raw >= start) & (raw < np.iinfo(np.int32).max)
    if real.all():
        return np.subtract(raw, start, dtype=np.int32, casting="unsafe", order="C")
    return np.ascontiguousarray(
        np.where(real, raw - start, -1.0)[:, : real.any(axis=0).cumsum().argmax() + 1], np.int32
    )


def _system(dataset: xr.Dataset, items: list[xr.Variable], unit: str | None) -> str | None:
    """Return the WKT of the first grid mapping that any of the variables names."""
    names = (attribute(item, "grid_mapping").partition(":")[0] for item in items)
    if (mapping := next((dataset.variables[name] for name in names if name in dataset.variables), None)) is None:
        return None
    attributes = dict(mapping.attrs)
    # Delft3D gives only a code, which is 0 for a system that it does not know.
    if "epsg" in attributes and not {"crs_wkt", "spatial_ref"} & attributes.keys():
        try:
            return crs.named(f"EPSG:{attribute(mapping, 'epsg')}")
        except ValueError:
            return None
    return cf_grid.system_of(attributes, unit)
