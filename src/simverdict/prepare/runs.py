"""Runs, read and lined up with the observations."""

import dataclasses
from dataclasses import dataclass, replace

from simverdict.data import geometry, limits
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Axis, Field, LazyField, Part
from simverdict.data.layout import Layout
from simverdict.errors import InputError
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.settings import Preparation
from simverdict.prepare.steps.order import STEPS
from simverdict.prepare.steps.planner import Planner
from simverdict.prepare.steps.step import NotPaired, Side
from simverdict.prepare.zeros import zeros_note


@dataclass(frozen=True, eq=False)
class PreparedRun:
    """A run's values after all steps, with what was noticed on the way."""

    part: str | None  # the column or `by` value; None when the file is one run
    values: Floats  # aligned: at the observed points, NaN where lacking. Otherwise its own finite values.
    aligned: bool
    layout: Layout | None = None
    weights: Floats | None = None
    notes: tuple[str, ...] = ()
    units: str | None = None  # its own, where the observations state none to convert them to
    impossible: Bools | None = None  # the observed points whose dates its calendar does not have
    read_units: str | None = None
    time: Axis | None = None  # as it was read
    parameters: dict[str, float | str] = dataclasses.field(default_factory=dict)  # where its file holds them


@dataclass(frozen=True)
class Fault:
    """The reason why a run, or a whole file, cannot be compared."""

    part: str | None  # None for the whole file
    reason: str


class RunPreparer:
    """Takes runs through the steps. Of a large one, about `slab_values` values are read at a time."""

    def __init__(
        self, observed: PreparedObservations, preparation: Preparation, slab_values: int | None = None
    ) -> None:
        self.observed, self.preparation = observed, preparation.settled(observed.as_read)
        remembered = 4 if observed.values.size < 10**6 else 1
        self._planner = Planner(STEPS, slab_values or limits.SLAB_VALUES, remembered)

    def prepare(self, part: Part) -> PreparedRun | Fault:
        """Read what the steps use of a part, and take it through them. A fault in it is returned, not raised."""
        try:
            return self._prepared(part.name, part.open())
        except InputError as error:
            return Fault(part.name, str(error))

    def line_up(self, name: str | None, field: Field) -> PreparedRun | Fault:
        """Prepare a field that is in memory. It is left as it is, and the result may be a view of its values."""
        return self.prepare(Part(name, field.variable, lambda: field))

    def _prepared(self, name: str | None, source: LazyField) -> PreparedRun:
        read, observed = source.header, self.observed
        side = Side(read, self.preparation, observed.as_read, target=observed)
        try:
            side = self._planner.through(side, source)
        except NotPaired:
            if observed.unreduced is None or observed.unreduced.points.compare == "paired":
                raise
            side = self._planner.through(replace(side, own_points=True), source)
        field = side.field
        own_units, time = (read.units, read.coords.axis("time")) if observed.unreduced else (field.units, side.time)
        return PreparedRun(
            part=name,
            values=field.values,
            aligned=side.aligned,
            layout=None if side.aligned else geometry.layout_of(field.coords),
            weights=geometry.averaging_one(side.weights),
            notes=tuple(dict.fromkeys(field.notes + zeros_note(field.values, observed.values))),
            units=None if observed.as_read.units else own_units,
            impossible=side.impossible,
            read_units=read.units,
            time=time,
        )
