"""Runs, reduced over the observed points where they can be, and over their own where not."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data import geometry
from simverdict.data.field import Coordinates, Field
from simverdict.data.options import Span
from simverdict.data.wording import count
from simverdict.errors import InputError
from simverdict.prepare.chain import Chain, measured, settled
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.pairing import align
from simverdict.prepare.pairing.matching import is_climatology
from simverdict.prepare.quantity import reductions
from simverdict.prepare.quantity.conversion import in_observed_units
from simverdict.prepare.quantity.derive import Derivation, check_time_steps
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time import periods

if TYPE_CHECKING:
    from simverdict.prepare.runs import PreparedRun, RunPreparer


class Reducer:
    def __init__(
        self,
        observed: PreparedObservations,
        preparation: Preparation,
        reader: Callable[[PreparedObservations, Preparation], "RunPreparer"],
    ) -> None:
        assert observed.unreduced
        self.as_read, self.unreduced, self.points = observed.as_read, observed.unreduced, observed.unreduced.points
        self.preparation = settled(preparation, self.as_read)
        self._taken = reductions.already_taken(self.as_read.coords, preparation)
        self._todo = reductions.to_take(self.as_read.coords, preparation)
        self._before = reductions.settings_after(self._taken, self.preparation)
        self._to_points = reader(replace(self.points, compare="paired"), self._before)
        result = replace(observed, as_read=self.unreduced.result, unreduced=None)
        self._to_result = reader(result, reductions.settings_for_result(preparation))

    def run(self, name: str | None, read: Field) -> "PreparedRun":
        field = self._like_the_observed(read) if self._taken else read
        if not self._todo and self.points.compare == "paired":
            run = self._to_points.lined_up(name, field)
        else:
            run = self._to_result.lined_up(name, self._reduced(field))
        left_in = None if self.as_read.units else read.units
        notes = tuple(dict.fromkeys(run.notes))
        return replace(run, notes=notes, units=left_in, read_units=read.units, time=read.coords.axis("time"))

    def _like_the_observed(self, field: Field) -> Field:
        """Takes the reductions that the observations came with."""
        preparation = self.preparation
        field = in_observed_units(field, self.as_read, totals=preparation.statistic == "sum")
        for each in self._taken:
            name, over = each.quantity.name, each.quantity.over
            has_form = each.quantity.has_form(field.coords)
            if over == "time" and not _is_reduced(each, field.coords):
                if not (has_form and preparation.period is None and not _states_its_years(self.as_read.coords)):
                    span = preparation.period or reductions.span_of(self.as_read.coords, name)
                    field = self._in_time(field, preparation, span, name)
            elif over == "year" and not has_form:
                field = self._in_time(field, preparation.model_copy(update={"period": None}), None, None)
            elif over == "area" and not has_form:
                field = _noting(
                    self._in_mask(field),
                    "Its `area_mean` is over all its cells that count: the observations do not say which they cover.",
                )
            field = self._apply(field, [each])
            preparation = reductions.settings_after([each], preparation)
        return field

    def _reduced(self, field: Field) -> Field:
        has = [each for each in self._todo if _is_reduced(each, field.coords)]
        if not has and self.points.stored.keyed:
            try:
                run = self._to_points.lined_up(None, field)
            except InputError:
                if self.points.compare == "paired":
                    raise
            else:
                return self._on_observed_points(run)
        return self._on_own_points(field, has)

    def _on_observed_points(self, run: "PreparedRun") -> Field:
        points, values, notes = self.points, run.values, run.notes
        coords, over = points.coords, {each.quantity.over: each.quantity.name for each in self._todo}
        if run.impossible is not None:
            values = reductions.with_dates_carried(coords, values, run.impossible)
            notes += ("Each date that its calendar lacks was given the value before it.",)
        if (lacking := np.isnan(values)).any():
            lacks = f"It lacks {points.describe_gap(lacking)} of the observations"
            if "area" in over:
                values = reductions.with_cells_filled(coords, values, points.values, points.weights)
                if np.isnan(values).all():
                    raise InputError(
                        f"{lacks}, over {reductions.LACKING_CELLS:.0%} of their area, so its `area_mean` would be of "
                        "another region. Set a `mask` of the cells that all have."
                    )
                if (filled := lacking & ~np.isnan(values)).any():
                    notes += (
                        f"The error of its `area_mean` leaves out {count(int(filled.sum()), 'value')} that it lacks.",
                    )
            # Paired years can be left out of both sides later. A distribution of fewer years is another one.
            whole = over.get("time") or (points.compare == "distribution" and over.get("year"))
            if whole and coords.axis("time"):
                values = reductions.only_whole_series(coords, values)
                if np.isnan(values).all():
                    span = points.period_without(lacking)
                    advice = f" Set `period: [{span[0]}, {span[1]}]` to leave those out for all runs." if span else ""
                    raise InputError(f"{lacks}, so its `{whole}` would be of other times.{advice}")
        coords, values = reductions.whole_lattice(coords, values)
        return self._apply(replace(points.as_read, coords=coords, values=values, units=points.units, notes=notes))

    def _on_own_points(self, field: Field, has: list[Derivation]) -> Field:
        points, preparation = self.points, reductions.settings_after(has, self._before)
        if field.coords.spatial and points.stored.spatial:
            with suppress(InputError):
                field = replace(field, coords=align.by_position(field.coords, points.stored, preparation)[0])
        field = measured(field, preparation, points.as_read)
        span, name, times = None, None, points.coords.axis("time")
        in_time = [each for each in self._todo if each.quantity.over == "time"]
        if has and in_time and all(each.quantity.over == "area" for each in has) and times and times.labels is not None:
            held = points.coords.along(points.coords.position("time"))
            span, name = (times.spell(held.min()), times.spell(held.max())), in_time[0].quantity.name
        field = self._in_mask(self._in_time(field, preparation, span, name))
        for each in self._todo:
            if each.quantity.spacing == "time" and not _is_reduced(each, field.coords) and not has:
                check_time_steps(each.quantity.name, points.coords.axis("time"), field.coords.axis("time"))
        if has:
            note = f"It already has the form of `{has[0].quantity.name}`, and may cover other points than the observed."
            field = _noting(field, note)
        elif self._todo and field.coords.keyed:
            field = _noting(
                field, "It cannot be lined up with the observations, so it was reduced over its own points."
            )
        return self._apply(field)

    def _in_time(self, field: Field, preparation: Preparation, span: Span | None, name: str | None) -> Field:
        """After `aggregate`, `anomaly`, `period` and `months`. For the reduction `name`, it must cover the `span`."""
        coords, values = geometry.arranged(field.coords, field.values)
        if span and name:
            reductions.check_covers(coords, span, preparation.months, name)
            preparation = preparation.model_copy(update={"period": span})
        elif name:
            times = coords.axis("time")
            extent = f", {times.extent()}" if times else ""
            field = _noting(
                field, f"Its `{name}` is over all its times{extent}. Set `period` to those of the observed."
            )
        chain = Chain.along_time(coords, preparation, self.as_read.coords.axis("time"))
        coords, values = chain.own_points(chain.apply(values), preparation)
        if span and values.size and (axis := coords.axis("time")):
            values = reductions.only_whole_series(
                coords, values, int(periods.in_months(axis, preparation.months).sum())
            )
        if np.isnan(values).all():
            raise InputError("It has missing values in every series within the times that count.")
        coords, values = reductions.whole_lattice(coords, values)
        return replace(field, coords=coords, values=values)

    def _in_mask(self, field: Field) -> Field:
        mask = self.unreduced.mask
        coords, values = geometry.arranged(field.coords, field.values)
        if mask is None or not reductions.has_places(coords):
            return field
        try:
            keep = mask.at(coords, self.preparation) != 0
        except InputError as error:
            raise InputError(f"The `mask` cannot be put on its cells. The mask: {error}") from None
        return replace(field, coords=coords, values=np.where(keep, values, np.nan))

    def _apply(self, field: Field, todo: list[Derivation] | None = None) -> Field:
        coords, values = geometry.arranged(field.coords, field.values)
        weigh = partial(reductions.weights_at, layer=self.unreduced.weights, preparation=self.preparation)
        field = replace(field, coords=coords, values=values)
        return reductions.reduce(field, self._todo if todo is None else todo, weigh, self.preparation.months)


def _is_reduced(derivation: Derivation, coords: Coordinates) -> bool:
    """A run that stopped after one step or one year has the form of a mean or a climatology, but is none."""
    axis = coords.axis("time")
    short = derivation.quantity.over == "time" and axis is not None and axis.step and not is_climatology(axis)
    return derivation.quantity.has_form(coords) and not short


def _states_its_years(coords: Coordinates) -> bool:
    return any(is_climatology(axis) for axis in (*coords.axes, *coords.fixed))


def _noting(field: Field, note: str) -> Field:
    return replace(field, notes=(*field.notes, note))
