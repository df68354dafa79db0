"""`derive`: which quantities are taken when, and those that are taken of each side as it was read."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simverdict.data import dates, geometry
from simverdict.data.arrays import Floats
from simverdict.data.field import Axis, Coordinates, Field, spacing
from simverdict.data.geometry import in_units_of
from simverdict.derived.own import own_quantity
from simverdict.derived.registry import Quantity, quantity
from simverdict.derived.surface import cell_sizes
from simverdict.errors import InputError
from simverdict.prepare.pairing import align
from simverdict.prepare.quantity.data_arrays import from_data_array, to_data_array
from simverdict.prepare.settings import Preparation

_SAME_SPACING = 0.05


class Derivation(NamedTuple):
    """One entry of `derive`: a quantity with its options."""

    quantity: Quantity
    options: dict[str, Any]
    is_own: bool = False

    def of(self, field: Field, weights: Floats | None = None, months: list[int] | None = None) -> Field:
        """Return the quantity of a field. `weights` are of its points, and `months` are those that count."""
        coords, values = geometry.arranged(field.coords, field.values)
        field = replace(field, coords=coords, values=values)
        data = to_data_array(field, weights, months)
        result = from_data_array(
            self.quantity(data.reset_coords(drop=True) if self.is_own else data, self.options), field
        )
        if self.quantity.over == "time":  # it no longer stands for one date
            fixed = tuple(axis for axis in result.coords.fixed if not axis.step)
            result = replace(result, coords=replace(result.coords, fixed=fixed))
        return result


def derivations(preparation: Preparation) -> tuple[list[Derivation], list[Derivation]]:
    """Return the entries of `derive` before the first reduction, and the rest, which come after lining up."""
    found = []
    for name, options in preparation.derivations:
        is_own = name in preparation.own_derivations
        found.append(Derivation(own_quantity(name) if is_own else quantity(name), options, is_own))
        if then := found[-1].quantity.then:
            found.append(Derivation(then, options))
    first = next((i for i, each in enumerate(found) if each.quantity.over), len(found))
    return found[:first], found[first:]


def reduces_time(preparation: Preparation) -> bool:
    """Return whether `derive` leaves no dates, or only years, so that each period must be prepared by itself."""
    return any(each.quantity.over in ("time", "year") for each in derivations(preparation)[1])


def pools_sites(preparation: Preparation) -> bool:
    """Return whether `derive` leaves no series for each site, so that all sites must be compared as one field."""
    return any(each.quantity.over == "area" or each.quantity.one_value for each in derivations(preparation)[1])


def comes_early(preparation: Preparation) -> bool:
    """Return whether `derive` does anything to a side's values before the sides are lined up."""
    early, late = derivations(preparation)
    return bool(early) or any(each.quantity.spacing == "grid" for each in late)


def derive(field: Field, preparation: Preparation, observed: Field) -> Field:
    """Return a field after the entries of `derive` that precede any reduction. `observed` is as it was read."""
    early, late = derivations(preparation)
    is_run = field.coords is not observed.coords
    field = replace(field, units=field.units or observed.units)
    on_grid = next((each for each in early + late if each.quantity.spacing == "grid"), None)
    if on_grid and is_run and field.coords.located and observed.coords.located:
        field = _at_observed_resolution(field, on_grid, preparation, observed)
    for each in early:
        if each.quantity.spacing == "time" and is_run:
            check_time_steps(each.quantity.name, observed.coords.axis("time"), field.coords.axis("time"))
        field = each.of(field)
    return field


def check_time_steps(name: str, ours: Axis | None, theirs: Axis | None) -> None:
    """Refuse a run whose times are spaced otherwise than the observed, for a quantity that depends on that."""
    if (
        ours is None
        or theirs is None
        or ours.labels is None
        or theirs.labels is None
        or min(ours.size, theirs.size) < 2
    ):
        return
    if not math.isclose(spacing(ours.labels), spacing(in_units_of(ours, theirs)), rel_tol=_SAME_SPACING):
        raise InputError(
            f"`{name}` depends on the spacing of the times, and its own are {_apart(theirs)}, while the observed ones "
            f"are {_apart(ours)}."
        )


def _apart(axis: Axis) -> str:
    if not axis.step:
        return f"{spacing(axis.coordinates):.4g}{f' {axis.units}' if axis.units else ''} apart"
    hours = 24 * spacing(dates.elapsed(axis.coordinates, axis.calendar) / dates.DAY)
    return f"{hours:.4g} h apart" if hours < 48 else f"{hours / 24:.4g} days apart"


def _at_observed_resolution(field: Field, derivation: Derivation, preparation: Preparation, observed: Field) -> Field:
    """Return elevations on cells of the observed size, since coarser cells give gentler slopes in any model."""
    coords, name = _located_like(field.coords, observed.coords), derivation.quantity.name
    field = _beside_observed(replace(field, coords=coords), observed.coords)
    coords = field.coords
    (our_width, our_height), (width, height) = (_cell(side, derivation) for side in (observed, field))
    ratios = np.array([width / our_width, height / our_height])
    if coords.geographic and observed.coords.geographic:  # cells of one grid are narrower in another region
        ratios[0] = spacing(coords.plane[1].coordinates) / spacing(observed.coords.plane[1].coordinates)
    coarser, finer = ratios.max() > 1 + _SAME_SPACING, ratios.min() < 1 - _SAME_SPACING
    if coarser or (finer and not preparation.regrid):
        advice = "Coarsen the observations to match." if coarser else "Set `regrid: average` to coarsen it to match."
        raise InputError(
            f"`{name}` depends on the size of the cells, and its own are {width:.4g} × {height:.4g} m, while the "
            f"observed ones are {our_width:.4g} × {our_height:.4g} m. {advice}"
        )
    if not preparation.regrid:
        return field
    others = tuple(axis for axis in coords.axes if axis not in coords.plane)
    target = replace(observed.coords, axes=(*others, *observed.coords.plane), cells=None)
    pairing = align.pair(target, coords, preparation)
    return replace(
        field, coords=target, values=pairing.operation.apply(field.values), notes=field.notes + pairing.notes
    )


def _beside_observed(field: Field, observed: Coordinates) -> Field:
    """Return a field whose longitudes run on through the observed region, so that no seam is an edge in it."""
    coords = field.coords
    if not (coords.geographic and observed.geographic) or coords.scattered:
        return field
    ours, theirs = observed.plane[1].coordinates, coords.plane[1]
    turns = np.floor((theirs.coordinates - (ours.min() + ours.max()) / 2) / 360 + 0.5)
    labels = theirs.coordinates - 360 * turns
    if not np.ptp(turns) or np.unique(labels).size < labels.size:
        return field
    turned = coords.with_axis(coords.position("column"), replace(theirs, labels=labels))
    coords, values = geometry.arranged(turned, field.values)
    return replace(field, coords=coords, values=values)


def _located_like(coords: Coordinates, observed: Coordinates) -> Coordinates:
    """Return a grid's coordinates with the observed CRS and units, if it states none."""
    if coords.crs or coords.geographic or coords.plane[1].units:
        return coords
    for ours, theirs in zip(observed.plane, coords.plane, strict=True):
        coords = coords.with_axis(coords.position(theirs.role), replace(theirs, units=ours.units))
    return replace(coords, crs=observed.crs, geographic=observed.geographic)


def _cell(field: Field, derivation: Derivation) -> tuple[float, float]:
    coords = replace(field.coords, axes=field.coords.plane, cells=None)
    coords, values = geometry.arranged(coords, np.zeros(coords.size))
    data = to_data_array(replace(field, coords=coords, values=values))
    widths, heights = cell_sizes(data, derivation.quantity.name, derivation.options.get("grid_units"))
    return float(np.median(widths)), float(np.median(heights))
