"""Runs, read and lined up with the observations."""

import dataclasses
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simverdict.data import geometry, limits
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Axis, Coordinates, Field, LazyField, Part
from simverdict.data.layout import Layout
from simverdict.errors import InputError
from simverdict.prepare import categories, nodata
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.pairing.paired import impossible_dates
from simverdict.prepare.sample import Read
from simverdict.prepare.settings import Preparation
from simverdict.prepare.space.footprint import Footprint
from simverdict.prepare.space.mesh_lines import mesh_lines
from simverdict.prepare.steps.order import STEPS
from simverdict.prepare.steps.planner import NeedsWhole, Planner
from simverdict.prepare.steps.step import NotPaired, Side
from simverdict.prepare.time.aggregate import settled
from simverdict.prepare.zeros import zeros_note


class RunStream(NamedTuple):
    """All of a run's values on the lattice of streamed observations, for as long as its files are open."""

    read: Read
    impossible: Bools | None  # the observed times that its calendar does not have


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
    statistic: str | None = None  # that its file states
    aggregated: bool = False  # whether any of its values were merged in time
    parameters: dict[str, float | str] = dataclasses.field(default_factory=dict)  # where its file holds them
    stream: RunStream | None = None  # where `values` are only those at a sample
    extent: int | None = None  # how many of all its cells are above zero, where the observations have a doubted one
    reversed: bool = False  # its sign, to meet the observed sense
    circular: float | None = None  # the period, if either side holds angles
    footprint: Footprint | None = None  # of its own mean over area or time, where the observations are one already
    mesh_lines: Floats | None = None  # (lines, 2, 2): of the mesh that it was sampled from, for drawing
    members: tuple[str, ...] = ()  # their labels, if `values` is `[member, point]`, and then perhaps float32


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
        self.observed, self.preparation = observed, settled(preparation, observed.as_read)
        self._side = Side(observed.as_read, self.preparation, observed.as_read, target=observed)  # but for its field
        remembered = 4 if observed.values.size < 10**6 else 1
        self._planner = Planner(STEPS, slab_values or limits.slab_values(preparation.memory_bytes), remembered)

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
        side = self._side.with_field(source.header)
        side, stream = self._sampled(side, source) if self.observed.streamed else (self._whole(side, source), None)
        return self._finished(name, source, side, stream)

    def _as_compared(self, read: Field, values: Floats) -> Floats:
        """Return values that have been through the steps as numbers, events or classes."""
        observed = self.observed
        if observed.comparison == "events":
            nodata.refuse_dry_run(read, values, observed.coords)
        return categories.run_as(observed, self.preparation, read, values)

    def _odd_zeros(self, values: Floats) -> tuple[str, ...]:
        return () if self.observed.categories else zeros_note(values, self.observed.values)

    def _finished(
        self, name: str | None, source: LazyField, side: Side, stream: RunStream | None = None
    ) -> PreparedRun:
        read, observed, field = source.header, self.observed, side.field
        values = self._as_compared(read, field.values)
        may_be_wider = observed.doubted_extent and read.coords.size == observed.stored.size
        own_units, time = (read.units, read.coords.axis("time")) if observed.unreduced else (field.units, side.time)
        own_units = None if observed.as_read.units else own_units
        if observed.categories:
            own_units = categories.units_to_agree(observed.categories, read, own_units)
        return PreparedRun(
            part=name,
            values=values,
            aligned=side.aligned,
            layout=None if side.aligned else geometry.layout_of(field.coords),
            weights=geometry.averaging_one(side.weights),
            notes=tuple(dict.fromkeys(field.notes + self._odd_zeros(values))),
            units=own_units,
            impossible=side.impossible,
            read_units=read.units,
            time=time,
            statistic=read.statistic,
            aggregated=side.aggregated,
            stream=stream,
            extent=int(np.count_nonzero(source.whole.values > 0)) if may_be_wider else None,
            reversed=side.reversed,
            circular=side.circular,
            footprint=side.footprint,
            mesh_lines=mesh_lines(observed.stored, read.coords) if side.aligned and self.preparation.regrid else None,
        )

    def _whole(self, side: Side, source: LazyField) -> Side:
        observed = self.observed
        try:
            return self._planner.through(side, source)
        except NotPaired:
            if observed.unreduced is None or observed.unreduced.points.compare == "paired":
                raise
            return self._planner.through(replace(side, own_points=True), source)

    def _sampled(self, side: Side, source: LazyField) -> tuple[Side, RunStream]:
        """Plan a run onto the whole lattice of streamed observations, and read it at their sample."""
        record = self.observed.streamed
        assert record
        try:
            stream = self._planner.stream(replace(side, target=self._lattice), source)
            if stream.side.circular:
                raise NeedsWhole
        except NeedsWhole:
            raise InputError(
                "It can be lined up only as a whole, and the observations are larger than `memory`. Give it "
                "coordinates like theirs, or raise `memory`."
            ) from None
        values, impossible = record.read_sample(stream.read)[self.observed.coords.flat_cells()], None
        side = stream.side
        if (ours := record.coords.axis("time")) and side.time:
            impossible = impossible_dates(Coordinates((ours,)), Coordinates((side.time,)))
        return side.holding(self.observed.coords, values), RunStream(stream.read, impossible)

    @cached_property
    def _lattice(self) -> PreparedObservations:
        """The streamed observations at all their points, without values."""
        assert self.observed.streamed
        coords = self.observed.streamed.coords
        return replace(self.observed, values=np.zeros(0), layout=geometry.layout_of(coords), lattice=coords)
