"""The steps along time."""

from dataclasses import replace

import numpy as np

from simverdict.prepare.axes import only
from simverdict.prepare.quantity import angles
from simverdict.prepare.steps.step import FieldStep, Side, Step
from simverdict.prepare.time import periods
from simverdict.prepare.time.aggregate import by_period


def aggregate(side: Side) -> Step:
    """Take the `statistic` of each day, week, month or year that is wholly covered."""
    if side.preparation.months:
        periods.check_months(side.coords)
    found = by_period(side.coords, side.preparation, side.observed.coords.axis("time"))
    operations = [angles.averaging(each, side.circular) if each.sizes else each for each in found]
    return side.then(*operations, aggregated=any(each.sizes for each in found))


def anomaly(side: Side) -> Step | None:
    """Subtract from each series its own mean over the baseline."""
    if not side.preparation.anomaly:
        return None
    return side.then(periods.anomalies(side.coords, side.preparation.anomaly, side.preparation.months))


def baseline(side: Side) -> FieldStep | None:
    """Keep the observed anomalies of the baseline, so that a run's can be taken over the same dates."""
    if side.target or not side.preparation.anomaly:
        return None
    inside = periods.in_baseline(side.coords, side.preparation.anomaly, side.preparation.months)

    def apply(side: Side) -> Side:
        values = side.field.values
        return replace(side, baseline=only(inside & ~np.isnan(values), side.coords, values))

    return FieldStep(apply)


def period(side: Side) -> Step | None:
    """Keep the times in the `period`."""
    if side.aligned or not side.preparation.period:
        return None
    return side.then(periods.within(side.coords, side.preparation.period, wholly=side.aggregated))


def months(side: Side) -> Step | None:
    """Keep the times in the `months`."""
    if side.aligned or not side.preparation.months:
        return None
    return side.then(periods.within_months(side.coords, side.preparation.months))
