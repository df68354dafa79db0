"""A field's sites: taking them apart, and putting them together."""

import math
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

from simverdict.data import geometry, units
from simverdict.data.arrays import Floats, Ints, Where, sorted_distinct
from simverdict.data.field import Axis, Coordinates, Field
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.pairing.matching import check_steps


def has_sites(coords: Coordinates, *, declared: bool = False) -> bool:
    """Whether a label stands beside a time; or beside any axis, where the source `declared` its sites."""
    beside = len(coords.axes) > geometry.place_axes(coords) and (declared or coords.axis("time") is not None)
    return beside and coords.axis("place") is not None


def places_of(coords: Coordinates) -> dict[str, Floats | None]:
    """Return each site's name, with its x and y if it has them."""
    return {name: xy for name, (_, _, xy) in _sites_of(_sites_first(coords)).items()}


def split_by_site(field: Field) -> dict[str, Field]:
    """Return each site's own field."""
    coords = _sites_first(field.coords)
    values = field.values if coords is field.coords else geometry.arranged(field.coords, field.values)[1]
    return {
        name: replace(field, coords=own, values=values[points], repeated=0, flagged=0)
        for name, (points, own, _) in _sites_of(coords).items()
    }


def standing_at(field: Field, xy: Floats | None, whole: Coordinates) -> Field:
    """Return one site's field with its x and y, if it has them, in the system of the `whole` that it was a part of."""
    if xy is None:
        return field
    fixed = (*field.coords.fixed, Axis("station", "place", 1, xy=xy[None]))
    return replace(field, coords=replace(field.coords, fixed=fixed, geographic=whole.geographic, crs=whole.crs))


@lru_cache(maxsize=1)
def _sites_first(coords: Coordinates) -> Coordinates:
    found = None if coords.axes[0].role == "place" else geometry.arrangement(coords)
    return found[0] if found else coords


@lru_cache(maxsize=2)
def _sites_of(coords: Coordinates) -> dict[str, tuple[slice, Coordinates, Floats | None]]:
    """Sites with the same points get the same coordinates, so that they are lined up once."""
    leading = geometry.place_axes(coords)
    rest = replace(coords, axes=coords.axes[leading:], cells=None, scattered=False, geographic=False, crs=None)
    stride, places, sites = rest.size, coords.axes[:leading], {}
    held = (
        np.arange(math.prod(coords.shape[:leading]))
        if coords.cells is None
        else sorted_distinct(coords.cells // stride)
    )
    starts = held * stride if coords.cells is None else np.searchsorted(coords.cells, held * stride)
    for place, start, stop in zip(held.tolist(), starts.tolist(), [*starts[1:].tolist(), coords.size], strict=True):
        where = dict(zip(places, map(int, np.unravel_index(place, coords.shape[:leading])), strict=True))
        name = ", ".join(axis.spell(at) for axis, at in where.items() if axis.role == "place")
        if name in sites:
            raise InputError(f"The site {quote(name)} is at more than one place.")
        xy = None if places[0].xy is None else places[0].xy[where[places[0]]]
        if coords.scattered:
            xy = np.array([axis.coordinates[where[axis]] for axis in coords.plane[::-1]])
        own = (
            rest
            if coords.cells is None or stop - start == stride
            else _on_own_axis(rest, coords.cells[start:stop] % stride)
        )
        sites[name] = slice(start, stop), own, xy
    return sites


def _on_own_axis(coords: Coordinates, cells: Ints) -> Coordinates:
    """The coordinates of these cells, less the ends of a series that hold none."""
    if len(coords.axes) > 1:
        return replace(coords, cells=cells)
    first, last = int(cells[0]), int(cells[-1])
    trimmed = coords.with_axis(0, coords.axes[0].select(slice(first, last + 1)))
    return replace(trimmed, cells=None if cells.size == last - first + 1 else cells - first)


def names_of(observed: PreparedObservations) -> list[str]:
    """Return the names of the observed sites, in order."""
    return list(_sites_of(observed.coords))


def points_of(observed: PreparedObservations, name: str) -> slice:
    """Return which of the observed points belong to a site."""
    return _sites_of(observed.coords)[name][0]


def at_site(observed: PreparedObservations, name: str) -> PreparedObservations:
    """Return the observations of one site."""
    points, coords, _ = _sites_of(observed.coords)[name]
    return _with_points(observed, points, coords)


def at_points(observed: PreparedObservations, points: Ints) -> PreparedObservations:
    """Return the observations at some of their points, as a record of its own."""
    return _with_points(observed, points, _on_own_axis(observed.coords, observed.coords.flat_cells()[points]))


def _with_points(observed: PreparedObservations, points: Where, coords: Coordinates) -> PreparedObservations:
    return replace(
        observed,
        values=observed.values[points],
        layout=geometry.layout_of(coords),
        weights=None if observed.weights is None else geometry.averaging_one(observed.weights[points]),
        uncertainty=None if observed.uncertainty is None else observed.uncertainty[points],
        lattice=coords if geometry.place_axes(coords) > 1 else replace(coords, cells=None),
    )


def join_sites(fields: dict[str, Field]) -> Field:
    """The sites' series as one field, in the first one's units."""
    names = sorted(fields)
    first = fields[names[0]]
    axes = [fields[name].coords.axes[0] for name in names]
    for name, axis in zip(names, axes, strict=True):
        if len(fields[name].coords.axes) > 1 or axis.labels is None or bool(axis.step) != bool(axes[0].step):
            raise InputError(
                f"The sites' files can be joined only if each is a series with the same kind of key, but "
                f"{quote(name)} holds {fields[name].coords.describe()}."
            )
        if fields[name].meanings != first.meanings:
            raise InputError(
                f"The sites' files cannot be joined: the `flag_values` of {quote(name)} mean other classes."
            )
        check_steps(axes[0], axis)
    labels = reduce(np.union1d, (axis.coordinates for axis in axes))
    along = Axis(
        axes[0].name, axes[0].role, labels.size, labels, axes[0].step, axes[0].calendar, axes[0].zone, axes[0].units
    )
    values = np.full((len(names), labels.size), np.nan)
    for row, name, axis in zip(values, names, axes, strict=True):
        own = fields[name]
        positions = np.searchsorted(labels, axis.coordinates)[own.coords.flat_cells()]
        row[positions] = units.convert(own.values.copy(), own.units, first.units)[0]
    places = [axis.xy for name in names for axis in fields[name].coords.fixed if axis.xy is not None]
    placed = (
        len(places) == len(names) and len({(each.coords.geographic, each.coords.crs) for each in fields.values()}) == 1
    )
    site = Axis("site", "place", len(names), np.array(names), xy=np.concatenate(places) if placed else None)
    coords = Coordinates((site, along), tabular=True)
    coords = replace(coords, geographic=first.coords.geographic, crs=first.coords.crs) if placed else coords
    listed = ~np.isnan(values).ravel()
    repeated = sum(field.repeated for field in fields.values())
    return replace(first, coords=coords.subset(listed), values=values.ravel()[listed], repeated=repeated)
