"""A field as an `xarray.DataArray`, and back."""

import math
from dataclasses import replace
from typing import Any

import cftime
import numpy as np
import xarray as xr

from simverdict.data import dates, limits
from simverdict.data.arrays import Floats
from simverdict.data.field import Axis, Coordinates, Field, Hints, canonical_order
from simverdict.data.wording import quote
from simverdict.derived.axes import PLACES, holds_months
from simverdict.errors import InputError, StudyError
from simverdict.prepare.time import coverage
from simverdict.readers.formats import object_field


def to_data_array(field: Field, weights: Floats | None = None, months: list[int] | None = None) -> xr.DataArray:
    """Return a field as a read-only array. Each dimension has its `role`: time, row, column, level or place.

    Along time it also has the coordinates `elapsed` (in years, for dates), `duration` (in days, for dates) and, for
    dates, `stamp` by the file's own clock. `weights` become the coordinate `weight`; `months` are those that count.
    """
    coords = field.coords
    names = [axis.name for axis in coords.axes]
    labels: dict[str, Any] = {axis.name: (axis.name, _labels(axis), _facts(axis, months)) for axis in coords.axes}
    if time := coords.axis("time"):
        labels = {name: (time.name, values) for name, values in _timing(time, coords).items()} | labels
    if weights is not None:
        labels = {"weight": (names, dense(coords, weights, 0))} | labels
    facts = {"units": field.units, "crs": coords.crs, "geographic": coords.geographic}
    return xr.DataArray(dense(coords, field.values, np.nan), labels, names, field.variable, facts)


def dense(coords: Coordinates, values: Floats, filler: float) -> Floats:
    """Return values as a read-only array of the lattice's shape, with `filler` where there is no point."""
    cube = values.view()
    if coords.cells is not None:
        if coords.scattered and math.prod(coords.shape) > limits.MAX_VALUES:
            raise InputError(
                f"Its {coords.size:,} values lie at too many different x and y for `derive`, which works on grids and "
                "on the series of sites. Leave that out for a track. If it is of fixed sites, name them in `key`."
            )
        limits.check_values(coords.shape)
        cube = np.full(math.prod(coords.shape), filler, dtype=np.float64)
        cube[coords.cells] = values
    cube.flags.writeable = False
    return cube.reshape(coords.shape)


def _facts(axis: Axis, months: list[int] | None) -> dict[str, Any]:
    facts: dict[str, Any] = {"role": axis.role, "units": axis.units, "numbered": axis.labels is None}
    if axis.step:
        facts |= {"step": axis.step, "calendar": axis.calendar, "months": months}
    return {name: fact for name, fact in facts.items() if fact}


def _labels(axis: Axis) -> np.ndarray:
    if not axis.step:
        return axis.coordinates
    times = dates.elapsed(axis.coordinates, axis.calendar) - dates.elapsed(dates.stamp(1970), axis.calendar)
    if axis.calendar == "standard":
        return times.astype("M8[ms]")
    return np.asarray(cftime.num2date(times, "milliseconds since 1970-01-01", axis.calendar))


def _timing(axis: Axis, coords: Coordinates) -> dict[str, np.ndarray]:
    labels = axis.coordinates
    if not axis.step:
        return {"elapsed": labels, "duration": _lengths(axis, coords)}
    by_month = axis.step in ("month", "quarter", "year")
    elapsed = labels / dates.YEAR if by_month else dates.decimal_years(labels, axis.calendar)
    if axis.step == "instant" and axis.times and axis.times.offsets is not None:
        labels = dates.later(labels, axis.times.offsets, axis.calendar)
    return {"elapsed": elapsed, "duration": coverage.durations(axis) / dates.DAY, "stamp": labels}


def _lengths(axis: Axis, coords: Coordinates) -> Floats:
    """Return how long each time lasts, on an axis of numbers."""
    if holds_months(axis):
        return dates.duration(dates.stamp(1, axis.coordinates), "month", "noleap") / dates.DAY
    if axis.size < 2 or (coords.cells is not None and len(coords.axes) > 1):  # each series may have its own times
        return np.ones(axis.size)
    return np.gradient(axis.coordinates)


def from_data_array(data: xr.DataArray, origin: Field) -> Field:
    """Return the field of an array that was derived from `origin`.

    An axis whose labels are among those of `origin` keeps all that is known of it. Any other is read afresh.
    """
    before = origin.coords
    known = {axis.name: axis for axis in before.axes}
    data = data.reset_coords(drop=True)
    if data.ndim < 2 and not data.indexes and not known.keys() & set(data.dims):
        coords = Coordinates.keyless(data.size)
    else:
        axes = []
        for name in data.dims:
            axis, order = _axis(data, str(name), known.get(str(name)))
            axes.append(axis)
            data = data if (np.diff(order) == 1).all() else data.isel({name: order})
        if sum(axis.role in ("row", "column") for axis in axes) == 1:  # as a zonal mean is: a profile
            axes = [replace(axis, role="level") if axis.role in ("row", "column") else axis for axis in axes]
        ranks = canonical_order(axes, scattered=before.scattered)
        data, ordered = data.transpose(*(data.dims[i] for i in ranks)), tuple(axes[i] for i in ranks)
        coords = _on_axes(before, ordered)
    values = np.asarray(data.values, dtype=np.float64).reshape(-1)
    values = np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values
    if coords.tabular and before.cells is not None and not np.isnan(values).all():
        coords, values = coords.subset(~np.isnan(values)), values[~np.isnan(values)]
    return replace(origin, coords=coords, values=values, units=data.attrs.get("units"))


def _on_axes(before: Coordinates, axes: tuple[Axis, ...]) -> Coordinates:
    """Return coordinates on new axes, keeping what is known of the cells only if they are the same cells."""
    places, earlier = ([axis for axis in each if axis.role in PLACES] for each in (axes, before.axes))
    if places and places == earlier:
        return replace(before, axes=axes, cells=None)
    coords = Coordinates(axes, tabular=before.tabular, in_order=before.in_order, fixed=before.fixed)
    return (
        replace(coords, scattered=before.scattered, geographic=before.geographic, crs=before.crs) if places else coords
    )


def _axis(data: xr.DataArray, name: str, known: Axis | None) -> tuple[Axis, np.ndarray]:
    """Return the axis of a dimension, and the order in which it takes the labels."""
    labels = data[name]
    if name not in data.indexes:
        if known is None or known.size != labels.size:
            raise StudyError(f"`derive`: the result has no coordinates along {quote(name)}, so it cannot be lined up.")
        return known, np.arange(known.size)
    if not labels.size or not labels.to_index().is_unique:
        raise StudyError(f"`derive`: the result's {quote(name)} has {'repeated' if labels.size else 'no'} labels.")
    order = np.argsort(labels.values)
    if labels.attrs.get("step") == "year" and labels.dtype.kind == "i":
        calendar = known.calendar if known else "standard"
        return Axis(name, "time", order.size, dates.stamp(labels.values[order]), "year", calendar), order
    if known is not None:
        found = xr.IndexVariable(name, _labels(known)).to_index().get_indexer(labels.to_index())
        # A year's maximum is labelled with one of its days, but does not stand for that day.
        if (found >= 0).all() and not (known.step and _is_coarser(known.select(np.sort(found)), known)):
            whole = found.size == known.size
            return known if whole else known.select(np.sort(found)), np.argsort(found)
    if labels.attrs.get("role") == "time" and labels.dtype.kind in "if":
        numbers = labels.values[order].astype(np.float64)
        return Axis(name, "time", order.size, numbers, units=labels.attrs.get("units")), order
    fresh = xr.DataArray(np.zeros(order.size), {name: labels.values[order]}, [name])
    return object_field(fresh, Hints(), paired=True).coords.axes[0], order


def _is_coarser(chosen: Axis, known: Axis) -> bool:
    assert known.step
    return chosen.size > 1 and dates.LENGTH[dates.infer_step(chosen.coordinates)] > dates.LENGTH[known.step]
