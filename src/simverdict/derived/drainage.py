"""Quantities that follow from where water flows."""

from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from pydantic import NonNegativeFloat, PositiveFloat

from simverdict.data.arrays import Floats
from simverdict.derived.registry import Quantity, derived
from simverdict.derived.surface import Surface, on_each_surface
from simverdict.errors import InputError, StudyError

_D8 = np.array([[32, 64, 128], [16, 0, 1], [8, 4, 2]], dtype=np.uint8)  # pyflwdir's code for each neighbour
_HILLSLOPE = -1.0  # unlike a missing value, this does not say that a run lacks the cell
_CHANNEL_CELLS = 100


class _Flow:
    """Each cell drains to the neighbour of steepest descent (O'Callaghan and Mark 1984), once pits are filled.

    Water leaves at the cells on the grid's edge, which add no area, and at a low point beside missing cells.
    """

    def __init__(self, surface: Surface) -> None:
        from scipy.ndimage import binary_erosion

        from simverdict.kernels.descent import descend

        pyflwdir = _library()
        # It fills in single precision. Levels that are compared in the same precision can form no loop.
        single = surface.z.astype(np.float32)
        level, codes = pyflwdir.dem.fill_depressions(np.ascontiguousarray(single, dtype=np.float64), nodata=np.nan)
        level = level.astype(np.float32)
        filled = np.where(level > single, level, surface.z)
        # Its own directions lead to the lowest neighbour, not the steepest. They are kept only across flats.
        self.slope, self._codes = np.zeros(filled.shape), codes
        self._distances = np.hstack([surface.distance(*offset) for offset in product((-1, 0, 1), repeat=2)])
        descend(np.ascontiguousarray(filled), level, self._distances.reshape(-1, 3, 3), _D8, codes, self.slope)
        edge = np.pad(np.zeros(np.subtract(filled.shape, 2), dtype=bool), 1, constant_values=True)
        codes[edge & ~np.isnan(filled)] = _D8[1, 1]
        missing = np.isnan(surface.z)
        self.inside = binary_erosion(~missing, np.ones((3, 3), bool)) if missing.any() else ~edge
        self.cell = np.where(edge, 0, surface.dx * surface.dy)
        self.network = pyflwdir.from_array(codes, ftype="d8", check_ftype=False)
        self.area: Floats = self.network.accuflux(self.cell)

    @property
    def length(self) -> Floats:
        """The distance from each cell to the one that it drains to."""
        neighbour = np.full(256, _D8.size // 2)  # any other code is the cell itself
        neighbour[_D8.ravel()] = np.arange(_D8.size)
        return np.take_along_axis(self._distances, neighbour[self._codes], axis=1)

    def inner(self, values: Floats) -> Floats:
        return np.where(self.inside, values, np.nan)

    def on_channels(self, values: Floats, min_area: float | None) -> Floats:
        least = _CHANNEL_CELLS * self.cell if min_area is None else min_area
        return self.inner(np.where(self.area >= least * (1 - 1e-9), values, _HILLSLOPE))


def _library() -> Any:
    try:
        import pyflwdir  # takes a second, so only where flow is routed
    except RuntimeError as error:
        raise StudyError(
            f"`derive`: pyflwdir, which routes flow, cannot be loaded: {error}. If it has nowhere to keep its compiled "
            "code, set the environment variable NUMBA_CACHE_DIR to a folder that you can write to."
        ) from None
    return pyflwdir


def _channel_values(data: xr.DataArray, min_area: float | None = None, **_: Any) -> xr.DataArray:
    """Two landscapes have their channels in different cells, so these values are a list with no coordinates."""
    if min_area is not None and not float(min_area):
        return data
    return xr.DataArray(data.values[_with_channels(data).values >= 0], dims="channel", attrs=data.attrs)


def _with_channels(data: xr.DataArray) -> xr.DataArray:
    if not (data.values >= 0).any():
        raise InputError("No cell drains enough to be a channel. Set a smaller `min_area`, in square metres.")
    return data


_CHANNELS = Quantity("channels", _channel_values, over="all")


@derived(spacing="grid")
def drainage_area(data: xr.DataArray, grid_units: str | None = None) -> xr.DataArray:
    """The area that drains through each cell, with its own."""

    def area(surface: Surface) -> Floats:
        flow = _Flow(surface)
        return flow.inner(flow.area)

    return on_each_surface(data, "drainage_area", grid_units, area, "m2")


@derived(spacing="grid", then=_CHANNELS)
def steepness(
    data: xr.DataArray,
    concavity: PositiveFloat = 0.45,
    min_area: NonNegativeFloat | None = None,
    grid_units: str | None = None,
) -> xr.DataArray:
    """The normalised steepness S·A^concavity of each channel cell, with S the slope to the next (Wobus et al. 2006).

    A channel drains at least `min_area` square metres, or 100 cells. With 0 every cell is one, and it gives a map.
    """

    def index(surface: Surface) -> Floats:
        flow = _Flow(surface)
        return flow.on_channels(flow.slope * np.maximum(flow.area, 0) ** concavity, min_area)

    return _with_channels(on_each_surface(data, "steepness", grid_units, index, f"m^{2 * concavity:g}"))


@derived(spacing="grid", then=_CHANNELS)
def chi(
    data: xr.DataArray,
    concavity: PositiveFloat = 0.45,
    min_area: NonNegativeFloat | None = None,
    reference_area: PositiveFloat = 1,
    grid_units: str | None = None,
) -> xr.DataArray:
    """The integral of (reference_area / A)^concavity from the outlet up to each channel cell (Perron and Royden 2013).

    It is taken by the trapezium rule. Channels are as for `steepness`.
    """

    def integral(surface: Surface) -> Floats:
        flow = _Flow(surface)
        integrand = (reference_area / np.where(flow.area > 0, flow.area, np.inf)) ** concavity
        steps = (integrand + flow.network.downstream(integrand)) / 2 * flow.length
        return flow.on_channels(flow.network.accuflux(steps, direction="down"), min_area)

    return _with_channels(on_each_surface(data, "chi", grid_units, integral, "m"))
