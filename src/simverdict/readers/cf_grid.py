"""Where the cells of a variable lie and how large they are: grid mappings, curvilinear coordinates and cell areas."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from simverdict.data import crs, geometry
from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates
from simverdict.readers import cf_names
from simverdict.readers.cf_names import attribute

_FRACTIONS = {"sftlf": "land_area_fraction", "landfrac": "land_area_fraction", "sftof": "sea_area_fraction"}
_DATUM_KEYS = {"horizontal_datum_name", "geographic_crs_name", "towgs84"}


def with_grid(coords: Coordinates, dataset: xr.Dataset, data: xr.DataArray, plane: list[str]) -> Coordinates:
    """Add a variable's CRS, mesh and cell areas to its coordinates. `plane` names its row and column dimensions."""
    mapping = _mapping(dataset, data.variable, coords)
    coords = replace(coords, crs=mapping, geographic=crs.in_degrees(mapping) if mapping else coords.geographic)
    rotated = any(attribute(dataset[name].variable, "standard_name").startswith("grid_l") for name in plane)
    mesh, degrees = _mesh(data, plane)
    areas = stated_areas(dataset, data.variable, plane)
    if coords.located and (mapping or coords.geographic or not degrees):
        mesh = None  # the labels place the cells
    if mesh is not None:
        areas = geometry.mesh_areas(mesh, degrees=degrees) if areas is None else areas
        coords = replace(coords, mesh=mesh, geographic=degrees and not coords.located)
    elif rotated and not mapping:
        coords = replace(coords, crs=crs.unknown("a rotated pole that is not stated"))
    if areas is None and coords.located and (coords.geographic or rotated):
        areas = _areas_by_bounds(dataset, coords, plane, always=rotated)
    statistic, surface = cf_names.over_area(data.variable, {*plane, *(axis.name for axis in coords.plane)})
    coords = replace(coords, cell_statistic=statistic)
    if statistic == "mean" and (shares := _shares_of(surface, dataset, plane)) is not None:
        whole = geometry.cell_areas(replace(coords, axes=coords.plane)) if areas is None else areas
        areas = shares if whole is None else shares * whole.reshape(shares.shape)
    elif statistic == "mean" and surface not in (
        None,
        "sea",
        "all_area_types",
    ):  # nearly all of a sea's cells are whole
        coords = replace(coords, unknown_share=surface)
    if mesh is None and areas is None:
        return coords
    for axis in coords.plane:
        coords = coords.with_axis(coords.position(axis.role), replace(axis, in_grid=np.arange(axis.size)))
    return replace(coords, areas=areas)


def _mapping(dataset: xr.Dataset, item: xr.Variable, coords: Coordinates) -> str | None:
    text = attribute(item, "grid_mapping") or "spatial_ref"
    # The long form names a mapping for each pair of coordinates: "crs: x y wgs84: lat lon".
    listed = {name: names.split() for name, names in re.findall(r"(\w+):((?:\s+\w+\b(?!:))+)", text)}
    name = next((name for name, names in listed.items() if coords.plane[0].name in names), text)
    if name not in dataset.variables or not coords.located:
        return None
    attributes = dataset.variables[name].attrs
    wkt, kind = system_of(attributes, coords.plane[1].units), attributes.get("grid_mapping_name", "")
    # A file that was regridded to latitudes often keeps the mapping of its old grid.
    return None if wkt and coords.geographic and "rotated" not in kind and not crs.in_degrees(wkt) else wkt


def system_of(attributes: dict[str, Any], unit: str | None) -> str | None:
    """Return the WKT of a grid mapping, unless it says no more than that x and y are degrees."""
    wkt = next((str(attributes[key]) for key in ("crs_wkt", "spatial_ref") if attributes.get(key)), None)
    kind = attributes.get("grid_mapping_name", "latitude_longitude")
    if wkt is None and (kind != "latitude_longitude" or _DATUM_KEYS & attributes.keys()):
        return crs.from_cf({**attributes, "grid_mapping_name": kind}, unit)
    return wkt


def _mesh(data: xr.DataArray, plane: list[str]) -> tuple[Floats | None, bool]:
    """y and x of each cell, and whether they are latitudes and longitudes."""
    found: dict[bool, dict[str, xr.Variable]] = {True: {}, False: {}}
    listed = attribute(data.variable, "coordinates").split()
    for name, item in sorted(data.coords.variables.items(), key=lambda entry: entry[0] in listed):
        role, others = cf_names.role(str(name), item), {dim: 0 for dim in item.dims if dim not in plane}
        if role in ("row", "column") and set(plane) <= set(item.dims):
            found[cf_names.in_degrees(str(name), item)][role] = item.isel(others).transpose(*plane)
    for degrees, sides in found.items():
        if len(sides) == 2:
            return np.stack([sides["row"].values, sides["column"].values]).astype(np.float64), degrees
    return None, False


def stated_areas(dataset: xr.Dataset, item: xr.Variable, plane: list[str]) -> Floats | None:
    """Return the areas that a variable's `cell_measures` name, along the dimensions of its maps."""
    found = re.search(r"area: *(\S+)", attribute(item, "cell_measures"))
    if not found or found[1] not in dataset.variables:
        return None
    areas = dataset.variables[found[1]].squeeze()
    return geometry.positive(areas.transpose(*plane).values) if set(areas.dims) == set(plane) else None


def _shares_of(surface: str | None, dataset: xr.Dataset, plane: list[str]) -> Floats | None:
    """Return the share of each cell that a surface such as `land` takes up, if the file has a map of it."""
    maps = {
        _FRACTIONS.get(
            str(name).lower(), attribute(item, "standard_name").replace("binary_mask", "area_fraction")
        ): item
        for name, item in dataset.variables.items()
        if {name for name, size in item.sizes.items() if size > 1} == set(plane)
    }
    opposite = {"land": "sea", "sea": "land"}.get(surface or "")
    for name in filter(None, (surface, opposite)):
        if (item := maps.get(f"{name}_area_fraction")) is not None:
            shares = np.nan_to_num(item.squeeze().transpose(*plane).values.astype(np.float64))
            shares /= 100 if attribute(item, "units") in ("%", "percent") or shares.max() > 1.001 else 1
            return np.clip(shares if name == surface else 1 - shares, 0, 1)
    return None


def _areas_by_bounds(dataset: xr.Dataset, coords: Coordinates, plane: list[str], *, always: bool) -> Floats | None:
    """An even grid is left to the cosine of its latitude, by which everyone weights it."""
    sides = []
    for name, axis in zip(plane, coords.plane, strict=True):
        edges = dataset.variables.get(attribute(dataset[name].variable, "bounds"))
        stated = edges is not None and edges.shape == (axis.size, 2)
        widths = np.abs(np.diff(edges.values.astype(np.float64))[:, 0]) if edges is not None and stated else np.ones(1)
        widths = np.minimum(widths, 360 - widths)
        uneven = widths.size > 3 and widths[1:-1].max() > 1.05 * widths[1:-1].min()
        sides.append(widths if uneven else geometry.widths(axis))
        always |= uneven
    cosines = np.cos(np.deg2rad(coords.plane[0].coordinates))
    return geometry.positive(np.outer(cosines * sides[0], sides[1])) if always else None
