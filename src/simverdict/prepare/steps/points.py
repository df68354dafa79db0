"""The steps that settle which points count, and how much. A run that is paired has the observed points and weights."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from simverdict.data import geometry
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Coordinates
from simverdict.data.selection import Selection, cropped
from simverdict.errors import InputError
from simverdict.prepare.axes import only
from simverdict.prepare.observed import PreparedObservations, naming
from simverdict.prepare.operation import Apply, Operation, arranging, chained, pointwise
from simverdict.prepare.pairing import align, interpolate, paired
from simverdict.prepare.pairing.matching import check_slices, check_steps
from simverdict.prepare.quantity import angles
from simverdict.prepare.settings import Preparation
from simverdict.prepare.space import grids
from simverdict.prepare.space.footprint import extent_of
from simverdict.prepare.steps.step import FieldStep, NotPaired, Side, Step
from simverdict.readers.key_names import refuse_unread_times


def _point_by_point(side: Side, target: PreparedObservations) -> bool:
    """Return whether each value is to meet an observed one: in the comparison, or in a reduction over both."""
    return not side.own_points and (target.compare == "paired" or side.reducing is not None)


def position(side: Side) -> Step | None:
    """Give a run the observed coordinates where it has none, or where `align: position` sets its own aside."""
    if not (target := side.target):
        return None
    coords, stored, placed = side.coords, target.stored, None
    if side.preparation.compare == "auto" and coords.axis("time") and coords.keyed:
        refuse_unread_times(stored.unused)
    if _point_by_point(side, target):
        try:
            if side.preparation.align == "coordinates":
                check_slices(stored, coords)
            placed = align.by_position(coords, stored, side.preparation)
        except InputError:
            if target.compare == "paired":
                raise
    own_points = placed is None
    if own_points and coords.space and stored.space:  # so that both sides cover the same cells, if they can
        with suppress(InputError):
            placed = align.by_position(coords, stored, side.preparation)
            own_points = side.reducing is not None
    unsure = coords.spatial and stored.spatial and coords.placed != stored.placed and not coords.tabular
    coords, notes = placed or (coords, ())
    field = replace(side.field, coords=coords)
    return side.then(field=field, notes=notes, own_points=own_points, unsure=unsure, time=coords.axis("time"))


def extent(side: Side) -> Step | None:
    """Note how far a run's maps reach, so that the distribution of a part is not ranked beside those of the whole."""
    target, preparation = side.target, side.preparation
    if not target or target.compare == "paired" or side.reducing or side.footprint or not side.coords.has_maps:
        return None
    if preparation.regrid or preparation.align == "position":
        return None
    plane, observed, cells = replace(side.coords, axes=side.coords.space, cells=None), None, 0
    if target.coords.has_maps:
        with suppress(InputError):
            _, marks, spread = _observed_cells(target.coords, plane)
            observed, cells = spread.apply(marks) == 0, marks.size
    return side.then(footprint=extent_of(plane, observed, cells))


def _observed_cells(observed: Coordinates, coords: Coordinates) -> tuple[Coordinates, Floats, Operation]:
    """Return the observed map, zeros in its cells that have values, and the operation that puts those on `coords`."""
    plane = replace(observed, axes=observed.space, cells=None)
    spread = align.pair(coords, plane, Preparation(compare="distribution"), broadcast=True).operation
    marks = np.full(plane.size, np.nan)
    marks[observed.flat_cells() % plane.size] = 0
    return plane, marks, spread


def _at_valid_times(side: Side, target: PreparedObservations) -> bool:
    """Return whether this is one lead of a forecast, which says nothing of the observations at other times."""
    ours, theirs = target.coords.axis("time"), side.coords.axis("time")
    return bool(ours and ours.step and theirs and theirs.at_one_lead and not side.reducing)


def pair(side: Side) -> Step | None:
    """Take a run's values at the observed points, after `interpolate` and `regrid` have put it there."""
    if not (target := side.target):
        return None
    if target.compare != "paired" and _at_valid_times(side, target):
        try:
            return _paired(side, target)
        except InputError as error:
            raise InputError(f"A forecast's distribution is compared at its valid times. {error}") from None
    if target.compare != "paired" and not side.reducing and align.samples(side.coords, side.preparation):
        # The distribution of a whole map is not that at the observed places.
        if grids.is_track(target.coords):
            return _paired(side, target)
        if grids.stations(target.coords) and (sampled := align.in_space(target.coords, side.coords, side.preparation)):
            return side.then(angles.averaging(sampled.operation, side.circular), notes=sampled.notes)
    if not side.own_points:
        try:
            return _paired(side, target)
        except InputError:
            if target.compare == "paired":
                raise
    ours, theirs = target.coords.axis("time"), side.coords.axis("time")
    if not side.reducing and ours and theirs and {ours.step, theirs.step} & {"month", "quarter", "year"}:
        check_steps(ours, theirs)
    return None


def _paired(side: Side, target: PreparedObservations) -> Step:
    coords, preparation, fault = side.coords, side.preparation, NotPaired if side.reducing else InputError
    operation, notes = interpolate.pair(target.coords, coords, preparation)
    if target.baseline:
        operation = paired.on_common_baseline(operation, *target.baseline, target.stored, preparation)
    if preparation.interpolate or preparation.regrid:
        operation = angles.averaging(operation, side.circular)
    if _point_by_point(side, target):
        if side.unsure and preparation.align == "coordinates":
            operation = paired.refusing_upside_down(operation, target.values, fault)
        if side.circular:
            operation = chained(operation, angles.beside(target.coords, target.values, side.circular))

    def if_empty(emptied_before: bool) -> InputError:
        partly = f": no {preparation.period_noun} is wholly covered" if emptied_before and preparation.aggregate else ""
        return fault(f"It has no value at any observed point{partly}.")

    impossible = paired.impossible_dates(target.coords, coords) if target.values.size else None  # none if streamed
    return side.then(replace(operation, if_empty=if_empty), notes=notes, aligned=True, impossible=impossible)


def order(side: Side) -> Step | None:
    """Bring the values into one order, whichever way the file stores its axes."""
    operation = None if side.aligned else arranging(side.coords)
    return side.then(operation) if operation else None


def mask(side: Side) -> Step | None:
    """Leave out the cells that the `mask` does. A run that is not paired loses those that the observations lack."""
    if side.mask_layer:
        with naming(side.mask_layer.name):
            return side.then(_keeping(side.coords, side.mask_layer.layer.at(side.coords, side.preparation) != 0))
    if not side.target or side.aligned or side.reducing:
        return None
    observed = side.target.coords
    if not (side.coords.space and observed.has_maps):
        return None
    try:
        plane, marks, spread = _observed_cells(observed, side.coords)
    except InputError:
        note = "It is on another grid, so all its cells count, wherever the observations are missing or masked."
        return side.then(notes=(note,))

    def on(selection: Selection) -> Apply:
        used = spread.uses(selection)
        keep = spread.between(used, selection)(cropped(marks, plane, used)) == 0
        return lambda values: np.where(keep, values, np.nan)

    return side.then(pointwise(side.coords, on))


def _keeping(coords: Coordinates, keep: Bools) -> Operation:
    def on(selection: Selection) -> Apply:
        return lambda values: np.where(cropped(keep, coords, selection), values, np.nan)

    return pointwise(coords, on, loss="masked")


def missing(side: Side) -> FieldStep | None:
    """Leave out the points that have no value."""

    def apply(side: Side) -> Side:
        return side.holding(*only(~np.isnan(side.field.values), side.coords, side.field.values))

    return None if side.aligned else FieldStep(apply)


def weights(side: Side) -> Step | FieldStep | None:
    """Weight each point by the `weights` or by its area, and leave out those whose weight is zero."""
    if side.aligned or (side.target and side.reducing):
        return None
    coords, notes, sizes = side.coords, tuple[str, ...](), None
    if side.target:
        sizes = _weights_of_run(coords, side.target, side.preparation) if coords.size else None
        if not coords.size or (sizes is not None and not sizes.any()):
            raise InputError("None of its values is left after `period`, `aggregate` and the observed mask or weights.")
    elif side.weight_layer and coords.size:
        with naming(side.weight_layer.name):
            sizes = side.weight_layer.layer.at(coords, side.preparation)
    elif side.preparation.weights == "auto" and (sizes := geometry.cell_areas(coords)) is not None:
        notes = ("Cells are weighted by their area.",)
    if sizes is None or (keep := sizes > 0).all():
        return side.then(notes=notes, weights=sizes)
    return FieldStep(
        lambda side: side.holding(*only(keep, coords, side.field.values), weights=sizes[keep]), "without weight"
    )


def _weights_of_run(coords: Coordinates, target: PreparedObservations, preparation: Preparation) -> Floats | None:
    """A weighted distribution is not the unweighted one, so weights apply to both sides or the run is set aside."""
    if layer := target.weight_layer:
        try:
            if not (coords.keyed and layer.field.coords.keyed):
                raise InputError("Without a key or coordinates on both sides, nothing says which weight is whose.")
            return layer.at(coords, preparation)
        except InputError as error:
            raise InputError(
                f"The `weights` apply to the observations, but cannot be put on its points. The weights: {error}"
            ) from None
    areas = None if preparation.weights == "none" else geometry.cell_areas(coords)
    if areas is None and target.weights is not None and not coords.located:
        raise InputError(
            "The observed cells are weighted by their area, but it has no coordinates from which to find its own. "
            "Give it coordinates, or set `weights: none`."
        )
    return areas
