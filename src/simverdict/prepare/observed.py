"""The observations as prepared, once for every job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from simverdict.data import dates, geometry
from simverdict.data.arrays import Bools, Floats, sorted_distinct
from simverdict.data.categories import Categories
from simverdict.data.field import Axis, Coordinates, Field, Hints
from simverdict.data.layout import Layout
from simverdict.data.options import Span
from simverdict.data.wording import count
from simverdict.errors import InputError, StudyError, TooLittleData
from simverdict.prepare.axes import NothingLeft, time_axis
from simverdict.prepare.pairing.layers import Layer
from simverdict.prepare.sample import Streamed
from simverdict.prepare.time import periods

MIN_POINTS = 3
_SHOWN_STRETCHES = 3


@dataclass(frozen=True, eq=False)
class Unreduced:
    """What it takes to reduce a run as `derive` reduced the observations."""

    points: "PreparedObservations"  # just before the reductions
    result: Field  # just after, without its values
    mask: Layer | None
    weights: Layer | None  # of cells or stations


@dataclass(frozen=True, eq=False)
class PreparedObservations:
    """The observed values after all steps, with their points, weights and account, and what runs must match."""

    values: Floats  # finite, in the layout's order
    layout: Layout
    weights: Floats | None  # positive and averaging 1; None when equal
    compare: Literal["paired", "distribution"]
    variable: str
    units: str | None
    description: str
    account: dict[str, int]  # "read", then what was left out and why, then "usable"
    notes: list[str]
    lattice: Coordinates  # its cells are left to the layout where they are the same, so as to be stored once
    as_read: Field  # without its values
    statistic: str  # that `aggregate` takes
    aggregated: bool  # whether `aggregate` merged any values
    step_stated: bool
    weight_layer: Layer | None  # the user's weights, where a run may need them at points of its own
    where: dict[str, list[str]]
    sheet: str | None
    baseline: tuple[Coordinates, Floats] | None  # under `anomaly`: the baseline's points, and the anomalies there
    unreduced: Unreduced | None = None
    streamed: Streamed | None = None  # where `values` are only a sample
    categories: Categories | None = None  # where `values` are 1 and 0 for events, or the codes of classes
    doubted_extent: int | None = None  # how many cells have a value, where the others may be dry and not unknown

    @property
    def comparison(self) -> str:
        """How runs are scored against these values: as `events` or `classes`, or else as `compare` says."""
        return self.categories.kind if self.categories else self.compare

    derived: tuple[str, ...] = ()  # the names of the quantities of `derive`

    @property
    def quantity(self) -> str:
        """The name of what is compared, as in "slope of z"."""
        return " of ".join([*reversed(self.derived), *filter(None, [self.variable])])

    uncertainty: Floats | None = None  # one SD of each value

    @property
    def stored(self) -> Coordinates:
        """The observed coordinates as the file has them, before any step."""
        return self.as_read.coords

    @cached_property
    def coords(self) -> Coordinates:
        """The coordinates of `values`."""
        return self.lattice if geometry.place_axes(self.lattice) > 1 else replace(self.lattice, cells=self.layout.cells)

    @property
    def _layout_axes(self) -> tuple[Axis, ...]:
        leading = geometry.place_axes(self.lattice)
        if leading <= 1:
            return self.lattice.axes
        name = ", ".join(axis.name for axis in self.lattice.axes[:leading])
        return (Axis(name, "place", self.layout.shape[0]), *self.lattice.axes[leading:])

    @property
    def axis_names(self) -> tuple[str, ...]:
        """The name of each axis of the layout."""
        return tuple(axis.name for axis in self._layout_axes)

    def lattice_coordinates(self) -> tuple[np.ndarray, ...]:
        """Return for each axis of the layout numbers to plot against. Dates are decimal years."""

        def numbers(axis: Axis) -> Floats:
            if axis.step:
                return dates.decimal_years(axis.coordinates, axis.calendar)
            return axis.coordinates if axis.numeric and axis.role != "place" else np.arange(1.0, axis.size + 1)

        return tuple(map(numbers, self._layout_axes))

    def describe_point(self, i: int) -> str:
        """Return the date and place of one point as text for a message."""
        coords = self.coords
        where = np.unravel_index(i if coords.cells is None else coords.cells[i], coords.shape)
        return ", ".join(
            axis.spell(int(at)) if axis.step else f"{axis.name} {axis.spell(int(at))}"
            for axis, at in zip(coords.axes, where, strict=True)
        )

    def describe_gap(self, lacking: Bools) -> str:
        """Return the points where `lacking` holds as text, as in "49 years (1901–1949)"."""
        coords, size = self.coords, int(lacking.sum())
        axis = coords.axes[0] if len(coords.axes) == 1 else coords.axis("time")
        noun = "cell" if coords.has_maps else "point" if coords.keyed else "row"
        if axis is None or not size:
            return count(size, noun)
        along = coords.along(coords.axes.index(axis))
        held, hit = sorted_distinct(along), sorted_distinct(along[lacking])
        breaks = (
            np.flatnonzero(np.diff(np.searchsorted(held, hit)) > 1)
            if axis.role not in ("place", "mesh")
            else np.arange(size - 1)
        )
        stretches = list(zip(hit[np.append(0, breaks + 1)], hit[np.append(breaks, -1)], strict=True))
        dash = "–" if axis.step == "year" or axis.labels is None else " to "
        shown = [dash.join(dict.fromkeys(map(axis.spell, ends))) for ends in stretches[:_SHOWN_STRETCHES]]
        listed = ", ".join(shown + ["…"] * (len(stretches) > _SHOWN_STRETCHES))
        unit = {"instant": "time", None: noun if len(coords.axes) == 1 else "time"}.get(axis.step, str(axis.step))
        if len(coords.axes) == 1:
            return f"{count(size, unit)} ({listed})"
        return f"{count(size, noun)} in {count(hit.size, unit)} ({listed})"

    def in_period(self, span: Span) -> Bools:
        """Return which points lie in `[first, last]`, by the rule of `period`."""
        with naming("The observations"):
            position, axis = time_axis(self.coords, "periods")
            return periods.in_span(axis, span, "periods", wholly=self.aggregated)[self.coords.along(position)]

    def period_without(self, lacking: Bools) -> tuple[str, str] | None:
        """Return the `period` that keeps most points and none of those where `lacking` holds."""
        axis = self.coords.axis("time")
        if axis is None or not axis.step:
            return None
        along = self.coords.along(self.coords.position("time"))
        held, sizes = np.unique(along, return_counts=True)
        clear = ~np.isin(held, along[lacking])
        stretch = np.cumsum(~clear)
        totals = np.bincount(stretch, sizes * clear)
        if totals.max() < MIN_POINTS:
            return None
        best = held[clear & (stretch == totals.argmax())]
        return axis.spell(best[0]), axis.spell(best[-1])

    def hints(self) -> Hints:
        """Return what the observations suggest for reading a run: its variable, key and sites."""
        hints = hints_from(self.stored, self.variable, paired=self.compare == "paired")
        time = self.stored.axis("time") or next((axis for axis in self.stored.fixed if axis.step), None)
        return replace(hints, forecasts=True, step=time.step) if time and time.labels is not None else hints


def hints_from(stored: Coordinates, variable: str | None, *, paired: bool) -> Hints:
    """Return the hints for reading a file that is to be lined up with these observed coordinates."""
    key = tuple(axis.name for axis in stored.axes if axis.labels is not None)
    places = [axis for axis in stored.axes if axis.role == "place" and axis.labels is not None]
    sites = tuple(map(places[0].spell, range(places[0].size))) if len(places) == 1 < len(stored.axes) else ()
    by_row = paired and not stored.keyed
    track = any(axis.path is not None for axis in stored.axes)
    placed = track or (stored.tabular and any(axis.xy is not None for axis in (*stored.axes, *stored.fixed)))
    return Hints(
        variable, None, key, stored.spatial, by_row, not paired, sites, stored.unused, placed=placed, tracks=track
    )


@contextmanager
def naming(what: str) -> Iterator[None]:
    """Turn a fault of an input into one that stops the study, and that begins with `what`."""
    try:
        yield
    except InputError as error:
        raise (TooLittleData if isinstance(error, NothingLeft) else StudyError)(f"{what}: {error}") from None


def describe(field: Field) -> str:
    """Return a sentence on how a field was read: its format, units and coordinates."""
    points = field.coords.describe()
    link = ", by" if points.startswith("`") else ":"  # a key's name straight after the column's would run into it
    return f"Read as {field.origin}{f', in {field.units}' if field.units else ''}{link} {points}."


def without_values(field: Field) -> Field:
    """Return a field's coordinates and stated facts alone."""
    return replace(field, values=np.zeros(0), origin="", notes=())
