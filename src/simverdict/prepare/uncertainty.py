"""The observations' error bars, which weight their errors."""

from dataclasses import replace

import numpy as np

from simverdict.data import geometry, units
from simverdict.data.arrays import Floats, times
from simverdict.data.field import Coordinates, Field
from simverdict.data.unit_text import respelled
from simverdict.data.wording import count, quote
from simverdict.errors import InputError, StudyError, TooLittleData
from simverdict.prepare.observed import MIN_POINTS, PreparedObservations
from simverdict.prepare.runs import Fault, RunPreparer
from simverdict.prepare.settings import Preparation
from simverdict.prepare.sites import at_points


def as_absolute(given: float | str | Field, field: Field) -> float | Field:
    """Return an uncertainty in the units of the observed `field`, if it is a percentage of each value as read.

    Text such as `5%` is one. So is a column in percent, unless the values are in percent themselves.
    """
    if isinstance(given, str):
        percent: float | Floats = float(given.removesuffix("%"))
    elif isinstance(given, Field) and _in_percent(given) and not _in_percent(field):
        if not _same_points(given.coords, field.coords):
            raise StudyError("`uncertainty` is in percent, so it must have the same points as the observations.")
        percent = given.values
    else:
        return given
    return replace(field, values=np.abs(field.values) * percent / 100, units=None)


def _in_percent(field: Field) -> bool:
    return field.units is not None and respelled(field.units).lower() in ("%", "percent")


def _same_points(first: Coordinates, second: Coordinates) -> bool:
    if first.shape != second.shape or not np.array_equal(first.flat_cells(), second.flat_cells()):
        return False
    pairs = zip(first.axes, second.axes, strict=True)
    return all(a.role == b.role and np.array_equal(a.coordinates, b.coordinates) for a, b in pairs)


def with_uncertainty(
    observed: PreparedObservations, preparation: Preparation, given: float | Field, *, inverse: bool = False
) -> PreparedObservations:
    """Weight each point by 1 / SD². One whose SD is missing, or whose `inverse` SD is zero, is left out."""
    if observed.compare != "paired":
        raise StudyError("`uncertainty` weights the error at each point, so it needs paired data.")
    if not isinstance(given, Field):
        sds = np.full(observed.values.size, given)
        if preparation.aggregate and not preparation.derive:  # it is of each value as read, as a column would be
            column = replace(observed.as_read, values=np.full(observed.stored.size, given), units=None)
            if not np.allclose(totals := _at_points(observed, preparation, column, False), sds, atol=0):
                sds = totals
        if not np.ptp(sds):
            return replace(observed, uncertainty=sds)
    else:
        sds = _at_points(observed, preparation, given, inverse)
    if (sds <= 0).any():
        point = int(np.argmax(sds <= 0))
        raise StudyError(
            f"`uncertainty` is {1 / sds[point] if inverse else sds[point]:g} at {observed.describe_point(point)}, but "
            f"must be {'zero or more' if inverse else 'above zero'}. To leave such points out, list it under `missing`."
        )
    known, notes = np.flatnonzero(np.isfinite(sds)), [*observed.notes, "Errors are weighted by 1 / uncertainty²."]
    if known.size < MIN_POINTS:
        raise TooLittleData(f"`uncertainty`: only {count(known.size, 'observation')} have one.")
    if known.size < sds.size:
        account = {name: total for name, total in observed.account.items() if name != "usable"}
        account |= {"without uncertainty": sds.size - known.size, "usable": known.size}
        observed, sds = replace(at_points(observed, known), account=account), sds[known]
    weights = geometry.averaging_one(times(np.square(sds.min() / sds), observed.weights))
    return replace(observed, weights=weights, uncertainty=sds, notes=notes)


def _at_points(observed: PreparedObservations, preparation: Preparation, field: Field, inverse: bool) -> Floats:
    """Means over time get the mean SD, as errors that are not independent do."""
    if preparation.derive:
        raise StudyError("`derive` changes the quantity, so its `uncertainty` must be given as one number.")
    with np.errstate(divide="ignore"):
        values = 1 / np.where(field.values == 0, np.nan, field.values) if inverse else field.values
    if not inverse and field.units and observed.units and field.units != observed.units:
        try:
            values = values * np.diff(units.convert(np.array([0.0, 1.0]), field.units, observed.units)[0])
        except InputError:
            raise StudyError(
                f"`uncertainty` is in {quote(field.units)}, but must be one SD in the observed units."
            ) from None
    plain = replace(observed, baseline=None, as_read=replace(observed.as_read, circular=None))
    reader = RunPreparer(plain, preparation.model_copy(update={"anomaly": None, "interpolate": None}))
    coords = _with_observed_bounds(field.coords, observed.as_read.coords)
    lined_up = reader.line_up(None, replace(plain.as_read, coords=coords, values=values))
    if isinstance(lined_up, Fault):
        raise StudyError(f"`uncertainty`: {lined_up.reason}")
    return lined_up.values


def _with_observed_bounds(coords: Coordinates, observed: Coordinates) -> Coordinates:
    """An error bar at each observed stamp covers that value's interval, though a DataArray cannot hold bounds."""
    ours, theirs = observed.axis("time"), coords.axis("time")
    if not (ours and theirs and ours.times and theirs.times) or theirs.times.bounds is not None:
        return coords
    same = ours.times.bounds is not None and np.array_equal(ours.times.written, theirs.times.written)
    return coords.with_axis(coords.position("time"), ours) if same else coords
