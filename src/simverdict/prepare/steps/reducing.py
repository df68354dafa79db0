"""Reducing both sides over the same points where that can be done, and saying so where it cannot."""

from dataclasses import replace
from functools import partial

import numpy as np

from simverdict.data import geometry
from simverdict.data.field import Coordinates, Field, shared
from simverdict.data.options import Span
from simverdict.data.wording import count
from simverdict.errors import InputError
from simverdict.prepare.observed import PreparedObservations, Unreduced
from simverdict.prepare.pairing.matching import is_climatology
from simverdict.prepare.quantity import reductions
from simverdict.prepare.quantity.conversion import in_observed_units
from simverdict.prepare.quantity.derive import Derivation, check_time_steps
from simverdict.prepare.settings import Preparation
from simverdict.prepare.space.footprint import Footprint, footprint_of, with_times
from simverdict.prepare.steps import points, space, time
from simverdict.prepare.steps.account import Account
from simverdict.prepare.steps.planner import Planner
from simverdict.prepare.steps.step import FieldStep, NamedLayer, Reducing, Side, Step
from simverdict.prepare.steps.target import as_target
from simverdict.prepare.time import periods
from simverdict.prepare.zeros import zeros_note

_IN_TIME = [time.aggregate, time.anomaly, points.order, time.period, time.months, points.missing]


def like_the_observed(side: Side) -> FieldStep | None:
    """Return the step that takes the reductions whose form the observations have as they are read, if any."""
    taken = reductions.already_taken(side.observed.coords, side.preparation)
    if not taken:
        return None
    left = reductions.settings_after(taken, side.preparation)

    def of_observations(side: Side) -> Side:
        given = reductions.reduce(side.field, taken, lambda coords: None, None)
        mask, weights = (_fitting(layer, given.coords) for layer in (side.mask_layer, side.weight_layer))
        return Side(
            given, left, given, account=Account(given, left), mask_layer=mask, weight_layer=weights, stored=side.stored
        )

    def of_a_run(side: Side) -> Side:
        assert side.target
        assert side.target.unreduced
        observed = side.target.unreduced.points.as_read
        field, footprint = _taken(side, taken, side.target.unreduced)
        if field.statistic == "point":  # it is a mean of snapshots now
            field = replace(field, statistic=None)
        field = replace(field, coords=shared(field.coords))
        return replace(side, field=field, preparation=left, observed=observed, footprint=footprint)

    return FieldStep(of_a_run if side.target else of_observations)


def still_to_come(side: Side) -> Step | None:
    """Return the step that notes the reductions to come. A run's target becomes the observations before them."""
    target = side.target
    if target is None:
        assert side.stored
        todo = reductions.to_take(side.stored, side.preparation)
        reduced = todo or reductions.already_taken(side.stored, side.preparation)
        return side.then(reducing=Reducing(todo, [], None)) if reduced else None
    if target.unreduced is None:
        return None
    todo, before = reductions.to_take(target.stored, side.preparation), target.unreduced.points
    if not todo and before.compare == "paired":
        return side.then(target=before)
    has = [each for each in todo if _is_reduced(each, side.coords)]
    return side.then(
        target=before,
        reducing=Reducing(todo, has, target),
        preparation=reductions.settings_after(has, side.preparation),
        own_points=side.own_points or bool(has) or not before.stored.keyed,
    )


def over_observed_times(side: Side) -> Step | None:
    """Return the step that makes the observed times the `period` of a run that is an area mean already."""
    assert side.reducing
    assert side.target
    coords, times = side.target.coords, side.target.coords.axis("time")
    in_time = [each.quantity.name for each in side.reducing.todo if each.quantity.over == "time"]
    if not in_time or any(each.quantity.over != "area" for each in side.reducing.has):
        return None
    if times is None or times.labels is None:
        return None
    held = coords.along(coords.position("time"))
    return _over(side, (times.spell(held.min()), times.spell(held.max())), in_time[0])


def _over(side: Side, span: Span, name: str) -> Step:
    """Return the step that makes the span the `period` of a run, which must cover it for the reduction `name`."""
    reductions.check_covers(side.coords, span, side.preparation.months, name)
    return side.then(preparation=side.preparation.model_copy(update={"period": span}), whole_series=True)


def of_observed(side: Side) -> FieldStep:
    """Return the step that reduces the observations, and keeps them as they were just before."""

    def apply(side: Side) -> Side:
        assert side.reducing
        before, todo, preparation = as_target(side), side.reducing.todo, side.preparation
        layer = side.weight_layer.layer if side.weight_layer else None
        weigh = partial(reductions.weights_at, layer=reductions.of_places(layer), preparation=preparation)
        coords, values = reductions.whole_lattice(before.coords, before.values)
        result = replace(
            side.observed, coords=coords, values=values, units=before.units, notes=(), repeated=0, flagged=0
        )
        result = reductions.reduce(result, todo, weigh, preparation.months)
        reductions.check_enough(result, todo)
        left, weights = reductions.settings_for_result(preparation), _fitting(side.weight_layer, result.coords)
        return Side(result, left, result, account=Account(result, left), weight_layer=weights, unreduced=before)

    return FieldStep(apply, again=True)


def of_run(side: Side) -> FieldStep:
    """Return the step that reduces a run, whose target is then the reduced observations."""
    assert side.reducing
    assert side.target
    reducing, before, result = side.reducing, side.target, side.reducing.result
    assert result
    assert result.unreduced
    unreduced, left = result.unreduced, reductions.settings_for_result(side.preparation)
    target = replace(result, as_read=unreduced.result, unreduced=None)

    def apply(side: Side) -> Side:
        if side.aligned:
            field = _on_observed_points(side, before, reducing.todo)
        else:
            field = _on_own_points(_in_mask(_in_full(side), unreduced, side.preparation), before, reducing)
        field = _reduced(field, reducing.todo, unreduced, side.preparation)
        field = replace(field, coords=shared(field.coords))
        return Side(field, left, unreduced.result, target=target, reversed=side.reversed, footprint=side.footprint)

    return FieldStep(apply, again=True)


def _fitting(named: NamedLayer | None, coords: Coordinates) -> NamedLayer | None:
    """Return a mask or weights, unless they are of cells or stations that the coordinates no longer have."""
    spent = named and reductions.of_places(named.layer) and not reductions.has_places(coords)
    return None if spent else named


def _taken(side: Side, taken: list[Derivation], unreduced: Unreduced) -> tuple[Field, Footprint | None]:
    """Return a run after the reductions that the observations came with, and the footprint of those means."""
    preparation, observed, footprint = side.preparation, side.observed, None
    field = in_observed_units(side.field, observed, totals=preparation.statistic == "sum")
    for each in taken:
        name, over = each.quantity.name, each.quantity.over
        has_form = each.quantity.has_form(field.coords)
        if over == "time" and not _is_reduced(each, field.coords):
            if not (has_form and preparation.period is None and not _states_its_years(observed.coords)):
                if span := preparation.period or reductions.span_of(observed.coords, name):
                    field = _in_time(_over(Side(field, preparation, observed), span, name).after)
                else:
                    times = field.coords.axis("time")
                    extent = f", {times.extent()}" if times else ""
                    note = f"Its `{name}` is over all its times{extent}. Set `period` to those of the observed."
                    field = _in_time(Side(_noting(field, note), preparation, observed))
                    if times and not is_climatology(times):
                        footprint = with_times(footprint, field)
        elif over == "year" and not has_form:
            field = _in_time(Side(field, preparation.model_copy(update={"period": None}), observed))
        elif over == "area" and not has_form:
            reductions.check_is_mean(observed.coords)
            if once := space.without_repeated_columns(field.coords):
                field = replace(field, values=once.apply(field.values))
            field = _noting(
                _in_mask(field, unreduced, preparation),
                "Its `area_mean` is over all its cells that count: the observations do not say which they cover.",
            )
            if (surface := field.coords.unknown_share) and preparation.weights == "auto":
                raise InputError(
                    f"Its values are means `where {surface}`, but it has no map of `{surface}_area_fraction` to weight "
                    "its `area_mean` by. Set `weights` to a file of the area of that surface in each cell."
                )
            if of_area := _footprint(field, unreduced, preparation):
                footprint = (
                    of_area._replace(duration=footprint.duration, start=footprint.start) if footprint else of_area
                )
        field = _reduced(field, [each], unreduced, side.preparation)
        preparation = reductions.settings_after([each], preparation)
    return field, footprint


def _footprint(field: Field, unreduced: Unreduced, preparation: Preparation) -> Footprint | None:
    coords, values = geometry.arranged(field.coords, field.values)
    counted = ~np.isnan(values)
    if unreduced.weights:
        counted &= unreduced.weights.at(coords, preparation) > 0
    return footprint_of(coords, counted)


def _in_time(side: Side) -> Field:
    return _in_full(Planner(_IN_TIME).through(side))


def _in_full(side: Side) -> Field:
    """Return a run's own points on their whole lattice, less the series that must be whole and are not."""
    coords, values = side.coords, side.field.values
    if side.whole_series and values.size and (axis := coords.axis("time")):
        needed = int(periods.in_months(axis, side.preparation.months).sum())
        values = reductions.only_whole_series(coords, values, needed)
    if np.isnan(values).all():
        raise InputError("It has missing values in every series within the times that count.")
    coords, values = reductions.whole_lattice(coords, values)
    return replace(side.field, coords=coords, values=values)


def _on_observed_points(side: Side, observed: PreparedObservations, todo: list[Derivation]) -> Field:
    """Return a paired run with its gaps filled or widened, so that its reduction covers what the observed one does."""
    coords, values = observed.coords, side.field.values
    notes = side.field.notes + zeros_note(values, observed.values)
    over = {each.quantity.over: each.quantity.name for each in todo}
    if side.impossible is not None:
        values = reductions.with_dates_carried(coords, values, side.impossible)
        notes += ("Each date that its calendar lacks was given the value before it.",)
    if (lacking := np.isnan(values)).any():
        lacks = f"It lacks {observed.describe_gap(lacking)} of the observations"
        if "area" in over:
            values = reductions.with_cells_filled(coords, values, observed.values, observed.weights)
            if np.isnan(values).all():
                raise InputError(
                    f"{lacks}, over {reductions.LACKING_CELLS:.0%} of their area, so its `area_mean` would be of "
                    "another region. Set a `mask` of the cells that all have."
                )
            if filled := int((lacking & ~np.isnan(values)).sum()):
                notes += (f"The error of its `area_mean` leaves out {count(filled, 'value')} that it lacks.",)
        # Paired years can be left out of both sides later. A distribution of fewer years is another one.
        whole = over.get("time") or (observed.compare == "distribution" and over.get("year"))
        if whole and coords.axis("time"):
            values = reductions.only_whole_series(coords, values)
            if np.isnan(values).all():
                span = observed.period_without(lacking)
                advice = f" Set `period: [{span[0]}, {span[1]}]` to leave those out for all runs." if span else ""
                raise InputError(f"{lacks}, so its `{whole}` would be of other times.{advice}")
    coords, values = reductions.whole_lattice(coords, values)
    return replace(observed.as_read, coords=coords, values=values, units=observed.units, notes=notes)


def _on_own_points(field: Field, observed: PreparedObservations, reducing: Reducing) -> Field:
    """Return a run that is not paired with a note that says so, once its time steps are found fit to reduce."""
    if reducing.has:
        name = reducing.has[0].quantity.name
        return _noting(field, f"It already has the form of `{name}`, and may cover other points than the observed.")
    for each in reducing.todo:
        if each.quantity.spacing == "time" and not _is_reduced(each, field.coords):
            check_time_steps(each.quantity.name, observed.coords.axis("time"), field.coords.axis("time"))
    if reducing.todo and field.coords.keyed:
        return _noting(field, "It cannot be lined up with the observations, so it was reduced over its own points.")
    return field


def _in_mask(field: Field, unreduced: Unreduced, preparation: Preparation) -> Field:
    if unreduced.mask is None or not reductions.has_places(field.coords):
        return field
    coords, values = geometry.arranged(field.coords, field.values)
    try:
        keep = unreduced.mask.at(coords, preparation) != 0
    except InputError as error:
        raise InputError(f"The `mask` cannot be put on its cells. The mask: {error}") from None
    return replace(field, coords=coords, values=np.where(keep, values, np.nan))


def _reduced(field: Field, todo: list[Derivation], unreduced: Unreduced, preparation: Preparation) -> Field:
    coords, values = geometry.arranged(field.coords, field.values)
    weigh = partial(reductions.weights_at, layer=unreduced.weights, preparation=preparation)
    return reductions.reduce(replace(field, coords=coords, values=values), todo, weigh, preparation.months)


def _is_reduced(derivation: Derivation, coords: Coordinates) -> bool:
    """A run that stopped after one step or one year has the form of a mean or a climatology, but is none."""
    axis = coords.axis("time")
    short = derivation.quantity.over == "time" and axis is not None and axis.step and not is_climatology(axis)
    return derivation.quantity.has_form(coords) and not short


def _states_its_years(coords: Coordinates) -> bool:
    return any(is_climatology(axis) for axis in (*coords.axes, *coords.fixed))


def _noting(field: Field, note: str) -> Field:
    return replace(field, notes=(*field.notes, note))
