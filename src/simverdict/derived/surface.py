"""A grid of elevations, with all its lengths in metres."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import xarray as xr

from simverdict.data import units
from simverdict.data.arrays import Floats
from simverdict.data.wording import quote
from simverdict.derived.axes import dimensions
from simverdict.errors import InputError

_EQUATORIAL_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3  # WGS 84
_SMALLEST_PLAIN_CELL = 0.1


@dataclass(frozen=True)
class Surface:
    """One grid of elevations, with the size of its cells."""

    z: Floats  # (rows, columns)
    dx: Floats  # (rows, 1): cells narrow towards the poles
    dy: Floats

    def beside(self, down: int, right: int) -> Floats:
        """Return for each cell the elevation of the neighbour so many rows and columns away, or NaN."""
        (rows, columns), padded = self.z.shape, np.pad(self.z, 1, constant_values=np.nan)
        return padded[1 + down : 1 + down + rows, 1 + right : 1 + right + columns]

    def distance(self, down: int, right: int) -> Floats:
        """Return for each cell the distance to the neighbour so many rows and columns away."""
        return np.hypot(down * self.dy, right * self.dx)


def on_each_surface(
    data: xr.DataArray, name: str, grid_units: str | None, function: Callable[[Surface], Floats], result_units: str
) -> xr.DataArray:
    """Applies `function` to the grid of each time and level."""
    dx, dy = cell_sizes(data, name, grid_units)
    data = data.transpose(..., *dimensions(data, "row", "column"))
    stated = data.attrs.get("units")
    if stated and not units.convertible(stated, "m"):
        raise InputError(f"`{name}` needs elevations, but its units are {quote(stated)}. Check `variable` and `units`.")
    grids = units.convert(data.values, stated, "m")[0].reshape(-1, *data.shape[-2:])
    results = np.stack([function(Surface(z, dx, dy)) for z in grids])
    return data.copy(data=results.reshape(data.shape)).assign_attrs(units=result_units)


def cell_sizes(data: xr.DataArray, name: str, grid_units: str | None) -> tuple[Floats, Floats]:
    """Return the width and the height of the cells in each row of a grid, in metres."""
    plane = [data[each] for each in dimensions(data, "row", "column")]
    if len(plane) < 2 or min(axis.size for axis in plane) < 3:
        raise InputError(f"`derive: {name}` needs a grid of at least three rows and columns, and it has none.")
    if any(axis.attrs.get("numbered") for axis in plane):
        raise InputError(f"`{name}` needs the size of its cells, but its rows and columns have no coordinates.")
    dy, dx = (_even_step(axis, name) for axis in plane)
    unit = grid_units or _grid_units(data, plane, name, max(dx, dy))
    if not unit.startswith("deg"):
        if not units.convertible(unit, "m"):
            raise InputError(f"`{name}`: its grid is in {quote(unit)}, not a length. Set the option `grid_units`.")
        dx, dy = units.convert(np.array([dx, dy]), unit, "m")[0]
        return np.full((plane[0].size, 1), dx), np.full((plane[0].size, 1), dy)
    if np.abs(plane[0]).max() > 90.001:
        raise InputError(f"`{name}`: its grid is said to be in degrees, but it reaches beyond the poles.")
    latitude = np.deg2rad(plane[0].values)[:, None]
    flattened = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    parallel = _EQUATORIAL_RADIUS / np.sqrt(flattened) * np.abs(np.cos(latitude))
    meridian = _EQUATORIAL_RADIUS * (1 - _ECCENTRICITY_SQUARED) / flattened**1.5
    return parallel * np.deg2rad(dx), meridian * np.deg2rad(dy)


def _even_step(axis: xr.DataArray, name: str) -> float:
    steps = np.abs(np.diff(axis.values))
    rounding = 2.4e-7 * np.abs(axis.values).max()  # of coordinates that were stored in single precision
    if np.ptp(steps) > min(0.02 * steps.mean() + rounding, 0.5 * steps.mean()):
        raise InputError(
            f"`{name}` needs an even grid, but the steps of its {quote(str(axis.name))} range from {steps.min():.4g} "
            f"to {steps.max():.4g}."
        )
    return float(steps.mean())


@lru_cache(maxsize=8)
def _units_of(wkt: str) -> str | None:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        system = CRS.from_user_input(wkt)
    except CRSError:
        return None
    return "degrees" if system.is_geographic else f"{system.axis_info[0].unit_conversion_factor!r} m"


def _grid_units(data: xr.DataArray, plane: list[xr.DataArray], name: str, step: float) -> str:
    """What the file states. A grid that states nothing is in metres, unless something speaks against it."""
    if data.attrs.get("geographic"):
        return "degrees"
    unit, elevation = plane[1].attrs.get("units"), data.attrs.get("units")
    if not unit and data.attrs.get("crs"):
        unit = _units_of(data.attrs["crs"])
    if unit:
        if not elevation and units.convertible(unit, "m") and 0.3 < units.convert(np.ones(1), unit, "m")[0][0] < 0.31:
            raise InputError(
                f"Its grid is in feet, and its elevations state no units, which `{name}` needs. "
                "Give it `units: ft` or `units: m`."
            )
        return str(unit)
    if elevation and units.convertible(elevation, "m") and units.differ(elevation, "m"):
        doubt, other = f"its elevations are in {elevation}", elevation
    elif step < _SMALLEST_PLAIN_CELL and np.abs(plane[0]).max() <= 90 and np.abs(plane[1]).max() <= 360:
        doubt, other = f"cells of {step:.3g} may be in degrees", "degrees"
    else:
        return "m"
    raise InputError(
        f"Its grid states no units, and {doubt}. Write `derive: {{{name}: {{grid_units: {other}}}}}`, or `m` there."
    )
