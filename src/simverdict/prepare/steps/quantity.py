"""The steps that make both sides the same quantity."""

from dataclasses import replace

import numpy as np

from simverdict.data.field import shared
from simverdict.data.units import convert
from simverdict.errors import InputError
from simverdict.prepare.quantity import angles, conversion
from simverdict.prepare.steps.step import FieldStep, Side, Step
from simverdict.prepare.time import methods


def meaning(side: Side) -> Step:
    """Settle whether the values are angles, and which statistic they are once their units are converted."""
    field, circular = side.field, side.observed.circular
    if side.target and field.circular and not circular:
        if side.target.aggregated:
            raise InputError(
                "It holds angles, but the observations were averaged as if they did not. Give them `circular`."
            )
        circular = float(convert(np.array([field.circular]), field.units, side.target.units)[0][0])
    if field.circular:
        angles.check_settings(side.preparation)
    statistic = methods.as_converted(field, totals=side.preparation.statistic == "sum")
    return side.then(circular=circular, field=replace(field, statistic=statistic))


def sense(side: Side) -> Step:
    """Reverse a flux or a direction whose standard name is the opposite of the observed one."""
    field, operations = conversion.to_observed_sense(side.field, side.observed)
    return side.then(
        *operations, field=field, reversed=side.reversed or conversion.is_reversed(side.field, side.observed)
    )


def units(side: Side) -> Step:
    """Convert to the observed units, and under `statistic: sum` from rates to amounts."""
    totals = side.preparation.statistic == "sum"
    field, operations = conversion.to_observed_units(side.field, side.observed, totals=totals)
    return side.then(*operations, field=field)


def derive(side: Side) -> Step | FieldStep | None:
    """Take the quantities of `derive` that come before the first reduction."""
    if not side.preparation.derive:
        return None
    from simverdict.prepare.quantity import derive as deriving  # needs xarray, which is slow to import

    if not deriving.comes_early(side.preparation):
        return side.then(field=replace(side.field, units=side.field.units or side.observed.units))

    def apply(side: Side) -> Side:
        field = deriving.derive(side.field, side.preparation, side.observed)
        return replace(side, field=replace(field, coords=shared(field.coords)) if side.target else field)

    return FieldStep(apply, "without a derived value")


def unwrap(side: Side) -> FieldStep | None:
    """Write angles about the observed mean direction, so that no mean, spread or distribution depends on their zero."""
    period = side.circular
    if not period or side.aligned or (side.target and not side.observed.circular):
        return None

    def apply(side: Side) -> Side:
        values = side.field.values
        if side.target:
            centre = angles.mean_direction(side.target.values, period)
            # That of the observations may have been rounded to the other side of zero.
            centre = angles.nearest_turn(centre, float(side.target.values.mean()), period)
            return side.holding(side.coords, angles.nearest_turn(values, centre, period))
        groups = angles.places(side.coords) if side.preparation.pairs(side.coords) else None
        return side.holding(side.coords, angles.unwrapped(values, period, groups))

    return FieldStep(apply)
