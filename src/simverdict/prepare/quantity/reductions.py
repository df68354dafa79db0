"""Reductions, such as a mean over time, which must cover the same points of both sides to be fair."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simverdict.data import dates, geometry
from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.field import Coordinates, Field
from simverdict.data.options import Span
from simverdict.derived.axes import PLACES
from simverdict.errors import InputError
from simverdict.prepare.axes import series_of, time_axis
from simverdict.prepare.pairing.layers import Layer
from simverdict.prepare.pairing.matching import is_climatology
from simverdict.prepare.quantity.data_arrays import dense
from simverdict.prepare.quantity.derive import Derivation, derivations
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time import coverage, periods

Weigher = Callable[[Coordinates], Floats | None]

LACKING_CELLS = 0.1  # of the area. Coasts differ from one model to the next.
_IN_TIME = ("period", "months", "aggregate", "statistic", "anomaly")


def already_taken(coords: Coordinates, preparation: Preparation) -> list[Derivation]:
    """Return the reductions of `derive` whose form a side on these coordinates has already."""
    return [each for each in derivations(preparation)[1] if each.quantity.has_form(coords)]


def to_take(coords: Coordinates, preparation: Preparation) -> list[Derivation]:
    """Return the reductions of `derive` whose form a side on these coordinates does not have yet."""
    return [each for each in derivations(preparation)[1] if not each.quantity.has_form(coords)]


def has_places(coords: Coordinates) -> bool:
    """Return whether any axis is of stations, rows or columns."""
    return any(axis.role in PLACES for axis in coords.axes)


def of_places(layer: Layer | None) -> Layer | None:
    """Return a mask or weights if they are of cells or stations, and not merely of times."""
    return layer if layer and has_places(layer.field.coords) else None


def check_enough(result: Field, todo: list[Derivation]) -> None:
    """Refuse reduced observations that are a single number."""
    if todo and result.values.size == 1:
        raise InputError(
            f"Its `{todo[-1].quantity.name}` is a single number, and runs are ranked on at least three: it needs "
            "several sites, cells or times to be left."
        )


def check_is_mean(observed: Coordinates) -> None:
    """Refuse to take a run's mean over area for observations that state that they are another statistic of it."""
    if observed.cell_statistic in ("sum", "maximum", "minimum"):
        raise InputError(
            f"The observations state `area: {observed.cell_statistic}`, which its `area_mean` would not be. "
            "Give `derive` a function of your own."
        )


def settings_after(taken: list[Derivation], preparation: Preparation) -> Preparation:
    """Return the settings that still apply to a side once these reductions are taken."""
    spent: set[str] = set()
    for each in taken:
        if each.quantity.over in ("time", "year"):
            if preparation.anomaly:
                raise InputError(f"It already has the form of `{each.quantity.name}`, so `anomaly` cannot come first.")
            spent |= {"aggregate", "statistic"} | ({"period"} if each.quantity.over == "time" else set())
            spent |= {"months"} if each.quantity.one_value or each.quantity.over == "year" else set()
    return preparation.model_copy(update=dict.fromkeys(spent))


def settings_for_result(preparation: Preparation) -> Preparation:
    """Return the settings by which the results of all reductions are lined up."""
    return preparation.model_copy(update=dict.fromkeys((*_IN_TIME, "derive", "interpolate")))


def reduce(field: Field, todo: list[Derivation], weigh: Weigher, months: list[int] | None) -> Field:
    """Return a field after these reductions. `weigh` gives the weights for those over an area."""
    for each in todo:
        field = each.of(field, weigh(field.coords) if each.quantity.over == "area" else None, months)
    return field


def weights_at(coords: Coordinates, layer: Layer | None, preparation: Preparation) -> Floats | None:
    """Return each point's weight in a mean over area: by the user's weights, or else by its area."""
    if layer:
        return layer.at(coords, preparation)
    return None if preparation.weights == "none" else geometry.cell_areas(coords)


def span_of(observed: Coordinates, name: str) -> Span | None:
    """Return the first and last day that reduced observations stand for, if they are dated."""
    axis = observed.axis("time") or next((axis for axis in observed.fixed if axis.step), None)
    if axis is None or not axis.step:
        return None
    bounds = axis.times.bounds if axis.times else None
    if bounds is None or (axis.size > 1 and not is_climatology(axis)):
        raise InputError(
            f"The observations are dated {axis.extent()}, which need not be the times that they stand for. "
            f"Set `period` to the times over which to take the runs' `{name}`."
        )
    last = dates.later(bounds.max(), -1, axis.calendar)
    return dates.spell(bounds.min(), "day"), dates.spell(int(last), "day")


def check_covers(coords: Coordinates, span: Span, months: list[int] | None, name: str) -> None:
    """Refuse a run that lacks some of the span over which the observed reduction `name` was taken."""
    axis = time_axis(coords, "period")[1]
    inside = periods.in_span(axis, span, "period") & periods.in_months(axis, months)
    if axis.step:
        edges = np.array([periods.date_bound(span[0], "period")[0], periods.date_bound(span[1], "period")[1]])
        first, last = dates.elapsed(edges, axis.calendar)
        lengths, needed = coverage.durations(axis), last - first
        if months:
            days = dates.from_elapsed(np.arange(first, last, dates.DAY), axis.calendar)
            needed = np.isin(dates.month_of(days), months).sum() * dates.DAY
    else:
        lengths, needed = np.gradient(axis.coordinates), float(span[1]) - float(span[0])
    # Samples may fall up to a step short of either end.
    exact = axis.step in ("month", "quarter", "year") or (axis.step == "day" and lengths.max() == dates.DAY)
    if lengths[inside].sum() + (0.5 if exact else 1) * lengths[inside].max(initial=0) < needed:
        raise InputError(
            f"The observed `{name}` is of {span[0]} to {span[1]}, but it lacks some of those times: its own run from "
            f"{axis.extent()}."
        )


def only_whole_series(coords: Coordinates, values: Floats, needed: int | None = None) -> Floats:
    """Return the values less each series that lacks one at any of its points, or has fewer than are `needed`."""
    series = _series(coords)
    short = np.bincount(series, ~np.isnan(values)) < (needed or np.bincount(series))
    return np.where(short[series], np.nan, values)


def with_dates_carried(coords: Coordinates, values: Floats, impossible: Bools) -> Floats:
    """Return the values with each date that the run's calendar lacks given the value before it."""
    series = _series(coords)
    order = np.argsort(series, kind="stable")
    source = order[np.maximum.accumulate(np.where(impossible[order], 0, np.arange(order.size)))]
    carried = np.empty_like(values)
    carried[order] = np.where(series[source] == series[order], values[source], np.nan)
    return carried


def with_cells_filled(coords: Coordinates, values: Floats, observed: Floats, weights: Floats | None) -> Floats:
    """Return a run whose gaps hold the observed value plus its mean error there, so that area means compare.

    A map that lacks too much of the area becomes missing.
    """
    where = np.unravel_index(coords.flat_cells(), coords.shape)
    kept = [i for i, axis in enumerate(coords.axes) if axis.role in ("time", "level")]
    maps = np.zeros(values.size, dtype=np.int64)
    if kept:
        maps = np.ravel_multi_index([where[i] for i in kept], [coords.shape[i] for i in kept])
    weights, present = np.ones(values.size) if weights is None else weights, ~np.isnan(values)
    shared = np.bincount(maps, weights * present)
    enough = (shared > 0) & (shared >= (1 - LACKING_CELLS) * np.bincount(maps, weights) * (1 - 1e-9))
    errors = np.bincount(maps, weights * np.where(present, values - observed, 0)) / np.where(enough, shared, np.nan)
    return np.where(present & enough[maps], values, observed + errors[maps])


def _series(coords: Coordinates) -> Ints:
    series = series_of(coords, coords.position("time"))
    return np.unique(series, return_inverse=True)[1] if series.max() > series.size else series


def whole_lattice(coords: Coordinates, values: Floats) -> tuple[Coordinates, Floats]:
    """Return coordinates and values with NaN at absent points, as from a reader. Only a table leaves points out."""
    if coords.cells is None or coords.tabular:
        return coords, values
    return replace(coords, cells=None), dense(coords, values, np.nan).reshape(-1)
