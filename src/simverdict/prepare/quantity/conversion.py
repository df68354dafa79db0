"""A field in the observed units, where the conversion depends on what it holds or on its dates."""

import re
from dataclasses import replace

import numpy as np

from simverdict.data import dates, units
from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates, Field
from simverdict.data.selection import Selection, shape_of, window
from simverdict.data.unit_text import as_rate, parse
from simverdict.data.wording import fold
from simverdict.prepare.axes import time_axis
from simverdict.prepare.operation import Apply, Operation, chained, pointwise
from simverdict.prepare.time import coverage

_WATER = re.compile(r"precip|rain|snowfall|snow_amount|water|runoff|evapo|transpiration|moisture|melt|lwe_")
_NOT_WATER = re.compile(r"carbon|nitrogen|salt|snow_thickness|ice_thickness|_in_sea_water")


def in_observed_units(field: Field, observed: Field, *, totals: bool) -> Field:
    """Return a field that is in memory in the observed units."""
    field, operations = to_observed_units(field, observed, totals=totals)
    return replace(field, values=chained(*operations).apply(field.values)) if operations else field


def to_observed_units(field: Field, observed: Field, *, totals: bool) -> tuple[Field, list[Operation]]:
    """Return a field's facts in the observed units, and the operations that convert its values.

    For `totals`, a rate becomes the amount in its step, so that any steps add up to the same.
    """
    want, coords = observed.units, field.coords
    have = field.units or want
    if want is None or have is None or (have == want and not totals):
        return replace(field, notes=field.notes + units.convert(np.zeros(1), have, want)[1]), []
    kind, rate, wanted_rate = _kind(field, observed), _as_rate(have, want), _as_rate(want, have)
    if wanted_rate and not (rate or totals) and (lengths := _lengths_of_totals(field)) is not None:
        return _as_rates(field, observed, want, wanted_rate, lengths)
    operations = []
    if totals:
        want = wanted_rate[0] if wanted_rate else want
        if rate:
            axis = time_axis(coords, "aggregate", dated=True)[1]
            steps = coverage.durations(axis) / 1000
            operations.append(_scaling(coords, steps / _seconds(rate[1], coords, axis.calendar)))
            have = rate[0]
    if notes := units.convert(np.zeros(1), have, want, kind)[1]:
        operations.append(pointwise(coords, lambda _: lambda values: units.convert(values, have, want, kind)[0]))
    if not totals and notes and not (rate and wanted_rate and rate[1] == wanted_rate[1]):
        # UDUNITS takes every month and year to be of average length.
        for sign, each, owner in ((-1, rate, field), (1, wanted_rate, observed)):
            if each and each[1] in ("month", "year"):
                calendar = time.calendar if (time := owner.coords.axis("time")) else "standard"
                ratio = _seconds(each[1], coords, calendar) / _average_seconds(each[1])
                operations.append(_scaling(coords, ratio**sign))
    if totals and rate and field.units:
        notes = (f"Its rates in {field.units} were added up to {want}.",)
    statistic = "sum" if totals and rate and field.statistic == "mean" and not field.of_daily else field.statistic
    return replace(field, units=want, statistic=statistic, notes=field.notes + notes), operations


def _as_rate(text: str, other: str) -> tuple[str, str] | None:
    """Return a rate's amount and time. A power is a rate too, if the other side is in its energy."""
    energy, is_power = re.subn(r"^([kMG]?)W(?=[ /.m]|$)(?! ?h)", r"\1J", text)
    return (energy, "s") if is_power and units.convertible(energy, other) else as_rate(text)


def _lengths_of_totals(field: Field) -> Floats | None:
    """Return the seconds that each value covers, if the file states that they are totals over known intervals."""
    axis = field.coords.axis("time")
    if field.statistic != "sum" or field.of_daily or not (axis and axis.step):
        return None
    spans = coverage.exact_intervals(axis)
    return None if spans is None else (spans[1] - spans[0]) / 1000


def _as_rates(
    field: Field, observed: Field, want: str, rate: tuple[str, str], lengths: Floats
) -> tuple[Field, list[Operation]]:
    """Return totals as their mean rates, given the observed units as an amount and a time."""
    amounts, operations = to_observed_units(field, replace(observed, units=rate[0]), totals=False)
    calendar = time.calendar if (time := observed.coords.axis("time")) else "standard"
    per_time = _scaling(field.coords, _seconds(rate[1], field.coords, calendar) / lengths)
    note = f"Its totals in {field.units} were divided by their time, to {want}."
    return replace(amounts, units=want, statistic="mean", notes=(*field.notes, note)), [*operations, per_time]


def _scaling(coords: Coordinates, factors: Floats | float) -> Operation:
    """Return the operation that multiplies by one factor, or by one for each time."""

    def on(selection: Selection) -> Apply:
        if not np.ndim(factors):
            return lambda values: values * factors
        position = coords.position("time")
        own = np.asarray(factors)[selection[position]]
        if coords.cells is not None:
            of_each = own[window(coords, selection).along(position)]
            return lambda values: values * of_each
        spread = own.reshape(-1, *[1] * (len(selection) - position - 1))
        return lambda values: (values.reshape(shape_of(selection)) * spread).reshape(-1)

    return pointwise(coords, on)


def meaning_of_name(variable: str) -> str:
    """Return the part of a variable's name that bears on its conversion, so that other names share one plan."""
    return "salinity" if "salinity" in fold(variable) else ""


def _kind(field: Field, observed: Field) -> units.Kind:
    sides = field, observed
    names = [side.standard_name for side in sides if side.standard_name]
    if any(side.difference for side in sides):
        return "difference"
    if any("salinity" in name for name in (*names, *(meaning_of_name(side.variable) for side in sides))):
        return "salinity"
    if any(units.names_salinity(side.units) for side in sides):
        return "salinity"
    return "water" if all(_WATER.search(name) and not _NOT_WATER.search(name) for name in names) else "other"


def _average_seconds(time: str) -> float:
    return float(parse(time).convert(1.0, parse("s")))


def _seconds(time: str, coords: Coordinates, calendar: str) -> Floats | float:
    """Return the length of the month or year in which each time lies; of any other unit of time, its one length."""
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
    return np.asarray(lengths if axis in coords.axes else lengths[0])


def to_observed_sense(field: Field, observed: Field) -> tuple[Field, list[Operation]]:
    """Return a field's facts in the observed sense, and the operations that bring its values there.

    By their standard names, an upward flux is minus the downward one, and wind blows to where it is not from.
    """
    if is_reversed(field, observed):
        operation, how = _scaling(field.coords, -1), "Its sign is reversed"
    elif _differing_words(field, observed) == [{"from", "to"}] and (period := field.circular):
        operation = pointwise(field.coords, lambda _: lambda values: (values + period / 2) % period)
        how = "It is turned half way round"
    else:
        return field, []
    note = f"{how}, as it is `{field.standard_name}` and the observations are `{observed.standard_name}`."
    return replace(field, standard_name=observed.standard_name, notes=(*field.notes, note)), [operation]


def is_reversed(field: Field, observed: Field) -> bool:
    """Return whether a field's standard name says that its sign is the opposite of the observed one."""
    return _differing_words(field, observed) == [{"upward", "downward"}]


def _differing_words(field: Field, observed: Field) -> list[set[str]]:
    ours, theirs = ((each.standard_name or "").split("_") for each in (observed, field))
    return [{a, b} for a, b in zip(ours, theirs, strict=True) if a != b] if len(ours) == len(theirs) else []
