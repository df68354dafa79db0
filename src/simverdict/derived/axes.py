"""What the dimensions of a side are."""

import numpy as np
import xarray as xr

from simverdict.data.field import Axis
from simverdict.data.wording import bare
from simverdict.errors import InputError

PLACES = ("place", "row", "column", "mesh")


def dimensions(data: xr.DataArray, *roles: str) -> list[str]:
    """Return the names of an array's dimensions that have one of these roles."""
    return [str(name) for role in roles for name in data.dims if data[name].attrs.get("role") == role]


def holds_months(axis: Axis) -> bool:
    """Return whether an axis's labels are the numbers of calendar months."""
    return axis.numeric and bare(axis.name) == "month" and bool(np.isin(axis.coordinates, range(1, 13)).all())


def time_of(data: xr.DataArray, quantity: str, *, dated: bool = False) -> xr.DataArray:
    """Return an array's time coordinate. Without one, the `quantity` that needs it is refused."""
    found = dimensions(data, "time")
    if not found or (dated and not data[found[0]].attrs.get("step")):
        needed = "dates" if dated else "times"
        raise InputError(f"`derive: {quantity}` needs {needed}, and it has none. Name them in `key`.")
    return data[found[0]]
