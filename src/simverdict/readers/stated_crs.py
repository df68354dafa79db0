"""The coordinate reference system that a source gives to a file that states none."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from simverdict.data import crs
from simverdict.data.field import Coordinates
from simverdict.data.wording import quote
from simverdict.errors import InputError


@lru_cache(maxsize=4)
def with_crs(coords: Coordinates, name: str) -> Coordinates:
    """Return the coordinates in a named system, unless they state their own."""
    if coords.crs and not crs.is_unknown(coords.crs):
        return coords
    on_mesh = coords.axis("mesh")
    if coords.located:
        y = coords.plane[0].coordinates
    elif coords.mesh is not None:
        y = coords.mesh[0]
    elif stations := [axis.places for axis in (*coords.axes, *coords.fixed) if axis.places is not None]:
        y = stations[0][:, 1]
    else:
        raise InputError(f"`crs` can have no effect without x and y, and it holds {coords.describe()}.")
    wkt = crs.named(name)
    degrees = crs.in_degrees(wkt)
    if degrees and np.nanmax(np.abs(y)) > 90.001:
        raise InputError(f"Its `crs`, {quote(name)}, is in degrees, but its y reaches {np.nanmax(np.abs(y)):,.7g}.")
    if coords.geographic and not (degrees or crs.is_rotated(wkt)):
        raise InputError(f"It has latitudes and longitudes, but its `crs`, {quote(name)}, is not in degrees.")
    if on_mesh and on_mesh.mesh and degrees:
        in_degrees = replace(on_mesh, mesh=replace(on_mesh.mesh, degrees=True).shared(), units=None)
        coords = coords.with_axis(coords.position("mesh"), in_degrees)
    return replace(coords, crs=wkt, geographic=degrees)
