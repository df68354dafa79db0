"""A field in the observed units, where the conversion depends on what it holds or on its dates."""

import re
from dataclasses import replace

import numpy as np

from simverdict.data import dates, units
from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates, Field
from simverdict.data.unit_text import as_rate, parse
from simverdict.data.wording import fold
from simverdict.prepare.step import time_axis
from simverdict.prepare.time import coverage

_WATER = re.compile(r"precip|rain|snowfall|snow_amount|water|runoff|evapo|transpiration|moisture|melt|lwe_")
_NOT_WATER = re.compile(r"carbon|nitrogen|salt|snow_thickness|ice_thickness|_in_sea_water")


def in_observed_units(field: Field, observed: Field, *, totals: bool) -> Field:
    """For `totals`, a rate becomes the amount in its step, so that any steps add up to the same."""
    want, values = observed.units, field.values
    have = field.units or want
    if want is None or have is None or (have == want and not totals):
        notes = units.convert(values, have, want)[1]
        return replace(field, notes=field.notes + notes) if notes else field
    kind, rate, wanted_rate = _kind(field, observed), as_rate(have), as_rate(want)
    if totals:
        want = wanted_rate[0] if wanted_rate else want
        if rate:
            position, axis = time_axis(field.coords, "aggregate", dated=True)
            steps = coverage.durations(axis)[field.coords.along(position)] / 1000
            values, have = values * steps / _seconds(rate[1], field.coords, axis.calendar), rate[0]
    values, notes = units.convert(values, have, want, kind)
    if not totals and notes and not (rate and wanted_rate and rate[1] == wanted_rate[1]):
        # UDUNITS takes every month and year to be of average length.
        for sign, each, owner in ((-1, rate, field), (1, wanted_rate, observed)):
            if each and each[1] in ("month", "year"):
                calendar = time.calendar if (time := owner.coords.axis("time")) else "standard"
                values *= (_seconds(each[1], field.coords, calendar) / _average_seconds(each[1])) ** sign
    if totals and rate and field.units:
        notes = (f"Its rates in {field.units} were added up to {want}.",)
    return replace(field, values=values, units=want, notes=field.notes + notes)


def _kind(field: Field, observed: Field) -> units.Kind:
    sides = field, observed
    names = [side.standard_name for side in sides if side.standard_name]
    if any(side.difference for side in sides):
        return "difference"
    if any("salinity" in name for name in (*names, *(fold(side.variable) for side in sides))):
        return "salinity"
    if any(units.names_salinity(side.units) for side in sides):
        return "salinity"
    return "water" if all(_WATER.search(name) and not _NOT_WATER.search(name) for name in names) else "other"


def _average_seconds(time: str) -> float:
    return float(parse(time).convert(1.0, parse("s")))


def _seconds(time: str, coords: Coordinates, calendar: str) -> Floats | float:
    """The length of the month or year in which each value lies; of any other unit of time, its one length."""
    axis = coords.axis("time") or next((axis for axis in coords.fixed if axis.step), None)
    if axis is None or time not in ("month", "year"):
        return _average_seconds(time)
    if axis.step:
        stamps = axis.coordinates
    elif fold(axis.name) == "month" and np.isin(axis.coordinates, range(1, 13)).all():
        stamps, calendar = dates.stamp(1, axis.coordinates), "noleap"
    else:
        return _average_seconds(time)
    if time == "month" and axis.step not in ("quarter", "year"):
        lengths = dates.duration(stamps, "month", calendar) / 1000
    else:
        lengths = dates.duration(stamps, "year", calendar) / (12_000 if time == "month" else 1000)
    return np.asarray(lengths[coords.along(coords.axes.index(axis)) if axis in coords.axes else 0])


def in_observed_sense(field: Field, observed: Field) -> Field:
    """By their standard names, an upward flux is minus the downward one, and wind blows to where it is not from."""
    ours, theirs = ((each.standard_name or "").split("_") for each in (observed, field))
    differing = [{a, b} for a, b in zip(ours, theirs, strict=False) if a != b] if len(ours) == len(theirs) else []
    if differing == [{"upward", "downward"}]:
        values, how = -field.values, "Its sign is reversed"
    elif differing == [{"from", "to"}] and field.circular:
        values, how = (field.values + field.circular / 2) % field.circular, "It is turned half way round"
    else:
        return field
    note = f"{how}, as it is `{field.standard_name}` and the observations are `{observed.standard_name}`."
    return replace(field, values=values, standard_name=observed.standard_name, notes=(*field.notes, note))
