"""The steps of preparation, in the order in which the observations and the runs go through them."""

from simverdict.prepare.steps import points, quantity, reductions, space, time
from simverdict.prepare.steps.step import PlanStep

# A step that does not apply to a side plans nothing. The result of a reduction goes through the list once more.
STEPS: list[PlanStep] = [
    quantity.meaning,
    space.cell,
    space.level,
    reductions.observed_form,
    reductions.own_form,
    points.position,
    quantity.sense,
    quantity.units,
    time.intervals,
    quantity.derive,
    reductions.span,
    time.aggregate,
    time.anomaly,
    points.extent,
    points.pair,
    points.order,
    space.meridian,
    time.baseline,
    time.period,
    time.months,
    points.mask,
    points.missing,
    points.weights,
    quantity.unwrap,
    reductions.reduce,
]
