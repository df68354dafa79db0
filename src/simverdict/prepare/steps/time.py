"""The steps along time."""

from dataclasses import replace
from typing import Any

import numpy as np

from simverdict.data.field import Axis
from simverdict.errors import InputError
from simverdict.prepare.axes import only
from simverdict.prepare.quantity import angles
from simverdict.prepare.steps.step import FieldStep, Side, Step
from simverdict.prepare.time import coverage, periods
from simverdict.prepare.time.aggregate import by_period
from simverdict.prepare.time.like_observed import LikeObserved
from simverdict.prepare.time.merging import Merging
from simverdict.prepare.time.methods import Method


def intervals(side: Side) -> Step | None:
    """Make a run the statistic that the observations are, over the intervals that they cover, or refuse it."""
    ours, theirs = side.observed.coords.axis("time"), side.coords.axis("time")
    if side.target and ours and theirs and theirs.skipped_step:
        _refuse_mixing_starts(side, ours, theirs.skipped_step)
    if not (side.target and ours and theirs and ours.step and theirs.step):
        return None
    like = LikeObserved(side.observed, side.field, side.preparation, ours, theirs)
    if not (found := like.mergings()):
        return None
    if side.target.comparison == "classes":
        raise InputError("Its codes cover other times than the observed ones, and codes cannot be averaged.")
    note = f"Its {Method(like.statistic)} over the observed intervals were taken."
    return _merged(side, found, note, field=replace(side.field, statistic=like.statistic))


def _refuse_mixing_starts(side: Side, observed: Axis, step: float) -> None:
    """At one lead, a daily forecast that starts once a week has only one value a week, which is no weekly mean."""
    period = side.preparation.calendar_period
    spans = coverage.intervals(observed) if observed.step and side.observed.statistic != "point" else None
    joining = {
        "`interpolate`": side.preparation.interpolate,
        "`aggregate`": period and period.length > 1.5 * step,
        "making the observed intervals": spans and np.median(spans[1] - spans[0]) > 1.5 * step,
    }
    if cause := next((name for name, applies in joining.items() if applies), None):
        raise InputError(
            f"Its forecasts start less often than they have values, so {cause} would join values of different "
            "forecasts at each lead, and miss those between. Save them at the observed time step."
        )


def aggregate(side: Side) -> Step:
    """Take the `statistic` of each period of the calendar that is wholly covered."""
    if side.preparation.months:
        periods.check_months(side.coords)
    return _merged(side, by_period(side.coords, side.preparation, side.observed.coords.axis("time")))


def _merged(side: Side, found: list[Merging], *notes: str, **changes: Any) -> Step:
    merges = any(each.operation.sizes for each in found)
    operations = [angles.averaging(each, side.circular) if each.sizes else each for each, _ in found]
    notes += tuple(note for each in found for note in each.notes)
    return side.then(*operations, notes=notes, aggregated=side.aggregated or merges, **changes)


def anomaly(side: Side) -> Step | None:
    """Subtract from each series its own mean over the baseline, by calendar month if it is finer than years."""
    if not side.preparation.anomaly:
        return None
    by_month = periods.is_by_month(side.coords, side.observed.coords, side.preparation)
    return side.then(periods.anomalies(side.coords, side.preparation.anomaly, side.preparation.months, by_month))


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
