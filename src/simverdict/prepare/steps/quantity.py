"""The steps that make both sides the same quantity."""

from dataclasses import replace

import numpy as np

from simverdict.data.field import shared
from simverdict.data.units import convert
from simverdict.errors import InputError
from simverdict.prepare.pairing.matching import check_meaning
from simverdict.prepare.quantity import angles, conversion
from simverdict.prepare.steps.step import FieldStep, Side, Step


def meaning(side: Side) -> Step:
    """Check that a run's values stand for what the observed ones do, and settle whether they are angles."""
    field, observed, circular = side.field, side.observed, side.observed.circular
    if side.target and side.preparation.align == "coordinates":
        check_meaning(observed, field, side.preparation.aggregate)
    if side.target and field.circular and not circular:
        if side.target.aggregated:
            raise InputError(
                "It holds angles, but the observations were averaged as if they did not. Give them `circular`."
            )
        circular = float(convert(np.array([field.circular]), field.units, side.target.units)[0][0])
    if field.circular:
        angles.check_settings(side.preparation)
    return side.then(circular=circular)


def sense(side: Side) -> Step:
    """Reverse a flux or a direction whose standard name is the opposite of the observed one."""
    field, operations = conversion.to_observed_sense(side.field, side.observed)
    return side.then(*operations, field=field)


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
