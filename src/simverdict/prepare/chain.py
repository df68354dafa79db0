"""The steps that both sides go through: units, derive, aggregate and anomaly; then period, months and mask.

`measured` holds the steps that need a whole field. `Chain` holds those that follow from its coordinates alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simverdict.data import geometry
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Axis, Coordinates, Field
from simverdict.prepare.quantity import angles
from simverdict.prepare.quantity.conversion import in_observed_sense, in_observed_units
from simverdict.prepare.settings import Preparation
from simverdict.prepare.step import Step
from simverdict.prepare.time import periods
from simverdict.prepare.time.aggregate import aggregate

Watcher = Callable[[Step, Floats], None]


def settled(preparation: Preparation, observed: Field) -> Preparation:
    """Observations that say they are each month's totals or extremes are compared with those of the runs."""
    axis = observed.coords.axis("time")
    stated = observed.statistic in ("sum", "min", "max") and axis and axis.step and axis.step == preparation.aggregate
    if stated and not preparation.statistic:
        return preparation.model_copy(update={"statistic": observed.statistic})
    return preparation


def measured(field: Field, preparation: Preparation, observed: Field) -> Field:
    """The quantity to compare. `observed` is as it was read."""
    if field.circular:
        angles.check_settings(preparation)
    field = in_observed_units(in_observed_sense(field, observed), observed, totals=preparation.statistic == "sum")
    if preparation.derive:
        from simverdict.prepare.quantity.derive import derive  # needs xarray, which is slow to import

        field = derive(field, preparation, observed)
    return field


@dataclass(frozen=True)
class Chain:
    coords: Coordinates  # after its steps
    steps: tuple[Step, ...] = ()

    @classmethod
    def along_time(cls, coords: Coordinates, preparation: Preparation, observed: Axis | None) -> "Chain":
        """`observed` is the time of the observations as they were read."""
        if preparation.months:
            periods.check_months(coords)
        chain = cls(coords)
        for step in aggregate(coords, preparation, observed):
            chain = chain.then(step)
        if preparation.anomaly:
            chain = chain.then(periods.anomalies(chain.coords, preparation.anomaly, preparation.months))
        return chain

    def then(self, step: Step) -> "Chain":
        return Chain(step.coords, (*self.steps, step))

    @property
    def aggregated(self) -> bool:
        return any(step.sizes for step in self.steps)

    def apply(self, values: Floats, watch: Watcher | None = None, circular: float | None = None) -> Floats:
        for step in self.steps:
            values = angles.averaged(step.apply, values, circular if step.sizes else None)
            if watch:
                watch(step, values)
        return values

    def own_points(
        self, values: Floats, preparation: Preparation, watch: Watcher | None = None
    ) -> tuple[Coordinates, Floats]:
        """What counts of a result that is not paired with other points: its values in the period, in one order."""
        coords, values = geometry.arranged(self.coords, values)
        rest = Chain(coords)
        if preparation.period:
            rest = rest.then(periods.within(coords, preparation.period, wholly=self.aggregated))
        if preparation.months:
            rest = rest.then(periods.within_months(rest.coords, preparation.months))
        values = rest.apply(values, watch)
        return only(~np.isnan(values), rest.coords, values)


def only(keep: Bools, coords: Coordinates, values: Floats) -> tuple[Coordinates, Floats]:
    return (coords, values) if keep.all() else (coords.subset(keep), values[keep])
