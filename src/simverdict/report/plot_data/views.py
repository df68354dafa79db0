"""Values at the shared points as a map or a series, thinned to what a figure can show."""

import math
from dataclasses import dataclass, replace

import numpy as np

from simverdict.data import dates, geometry
from simverdict.data.arrays import Floats, Ints, sorted_distinct
from simverdict.data.field import Axis
from simverdict.data.wording import split_units
from simverdict.prepare.observed import PreparedObservations
from simverdict.readers.site_table import GEOGRAPHIC
from simverdict.regression.observations import Observations
from simverdict.regression.sampling import even_sample
from simverdict.report.plot_data.binning import Binning
from simverdict.report.plot_data.members import Band
from simverdict.report.plot_data.meshes import pixels_of

Layers = dict[str, Floats]

MOST_PLACES = 4000
CLOSE_UP = 240  # points
YEARS_READ_AS_NUMBERS = 6


@dataclass(frozen=True)
class Chart:
    """A map. Its layers are images with their first row at the top, or else a value for each place in `xy`."""

    layers: Layers
    names: tuple[str, str]  # of x and y
    extent: tuple[float, float, float, float]  # left, right, bottom, top
    aspect: float  # the length of a unit of y over that of a unit of x
    xy: Floats | None
    averaged_over: list[str]
    thinned: bool  # a pixel is the mean of several cells, or the places are a sample
    mesh_lines: Floats | None = None  # (lines, 2, 2): drawn beneath the places

    def over_mesh(self, lines: Floats | None) -> "Chart":
        """Return a map of places with a run's mesh beneath them, and with some of it around them in view."""
        if lines is None or self.xy is None:
            return self
        low, high = self.xy.min(axis=0), self.xy.max(axis=0)
        if self.names == GEOGRAPHIC:
            lines = lines - np.round((lines[:, :1, :1] - (low[0] + high[0]) / 2) / 360) * [360, 0]
        ends, margin = lines.reshape(-1, 2), (high - low).max() or np.inf
        left, bottom = np.minimum(low, np.maximum(np.nanmin(ends, axis=0), low - margin))
        right, top = np.maximum(high, np.minimum(np.nanmax(ends, axis=0), high + margin))
        return replace(self, extent=(left, right, bottom, top), mesh_lines=lines)


@dataclass(frozen=True)
class Track:
    """Values along one axis. The last layer has its range within each bin in `extremes`, where there are bins."""

    layers: Layers
    name: str
    at: Floats
    ticks: dict[str, float]  # dates or names, where the numbers of `at` would not do
    ordered: bool  # whether a line from one value to the next means anything
    averaged_over: list[str]
    per_bin: int
    extremes: Floats | None = None
    place: str = ""  # the one that is shown, where several are pooled


@dataclass(frozen=True)
class Views:
    """The map, series and close-up of a run and the observations, where each applies."""

    chart: Chart | None
    track: Track | None
    close_up: Track | None  # of a long series, around its largest error
    band: str = ""  # what the tracks' layers `lower` and `upper` are. A layer `bar` is one SD of the observations.


class Viewer:
    """Turns values at the shared points into maps and series."""

    def __init__(
        self, observed: PreparedObservations, target: Observations, pixels: int = 320, bins: int = 600
    ) -> None:
        self._observed, self._target, self._pixels, self._bins = observed, target, pixels, bins
        self._layout = target.layout
        self._on_map: Binning | None = None
        self._coordinates = observed.lattice_coordinates()
        if observed.lattice.axes[0].path is not None:  # on an axis of time, each pass would be one upright line
            self._coordinates = (np.arange(self._layout.shape[0], dtype=np.float64), *self._coordinates[1:])

    def compare(self, run: Floats, band: Band | None) -> Views:
        """Return views of the observations, a run that is paired with them, and the run minus the observations."""
        layers = {"observed": self._target.values, "run": run, "error": run - self._target.values}
        chart = self.chart(layers)
        layers = ({"lower": band.lower, "upper": band.upper} if band else {}) | layers
        layers = ({} if self._target.uncertainty is None else {"bar": self._target.uncertainty}) | layers
        track = self.track(layers) if chart is None or "time" in self._layout.axes else None
        binned = track is not None and track.extremes is not None and track.ordered and len(self._layout.axes) == 1
        return Views(chart, track, self._close_up(layers) if binned else None, band.label if band else "")

    def chart(self, layers: Layers) -> Chart | None:
        """Return the layers as a map, or None if the points do not lie in a plane."""
        if self._layout.axes[-2:] == ("row", "column"):
            return self._grid(layers)
        if self._layout.axes[-1] == "mesh":
            return self._mesh(layers)
        path = self._observed.lattice.axes[0].path
        xy = self._layout.xy if path is None else path
        return self._places(layers, xy) if xy is not None and np.isfinite(xy).all() else None

    def track(self, layers: Layers) -> Track:
        """Return the layers as a series along time, or else along the first axis."""
        roles, last = self._layout.axes, list(layers.values())[-1]
        axis = roles.index("time") if "time" in roles else 0
        lookup, at, per_bin = self._bins_along(axis, self._bins)
        kept, place = self._worst_place(last) if axis and roles[0] == "place" else ({}, "")
        binning, others = (
            Binning(self._layout, self._target.weights, kept | {axis: lookup}),
            self._other_axes(axis, *kept),
        )
        extremes = binning.extremes(last) if per_bin > 1 and not others else None
        means = {name: binning.means(values).ravel() for name, values in layers.items()}
        name, ticks = self._label(axis), self._ticks(axis, np.flatnonzero(lookup >= 0)[[0, -1]])
        return Track(means, name, at, ticks, roles[axis] != "place", others, per_bin, extremes, place)

    def _label(self, axis: int) -> str:
        is_track = axis == 0 and self._observed.lattice.axes[0].path is not None
        return "points of the track, in order" if is_track else axis_label(self._observed, axis)

    def _worst_place(self, errors: Floats) -> tuple[dict[int, Ints], str]:
        """A lookup that keeps only that place, and its name. A mean over places would be the record of none."""
        places = np.arange(self._layout.shape[0])
        worst = int(np.nanargmax(Binning(self._layout, self._target.weights, {0: places}).means(errors**2)))
        return {0: np.where(places == worst, 0, -1)}, place_name(self._observed, worst)

    def _close_up(self, layers: Layers) -> Track:
        size = self._layout.size
        start = int(np.clip(np.abs(layers["error"]).argmax() - CLOSE_UP // 2, 0, max(size - CLOSE_UP, 0)))
        points = np.arange(start, min(start + CLOSE_UP, size))
        cells = points if self._layout.cells is None else self._layout.cells[points]
        breaks = np.flatnonzero(np.diff(cells) > 1) + 1
        near = {name: np.insert(values[points], breaks, np.nan) for name, values in layers.items()}
        at = self._coordinates[0][np.insert(cells, breaks, cells[breaks] - 1)]
        return Track(near, self._label(0), at, self._ticks(0, cells[[0, -1]]), True, [], 1)

    def _grid(self, layers: Layers) -> Chart:
        row, column = len(self._layout.axes) - 2, len(self._layout.axes) - 1
        (rows, y, tall), (columns, x, wide) = (self._bins_along(axis, self._pixels) for axis in (row, column))
        binning = self._on_map = self._on_map or Binning(
            self._layout, self._target.weights, {row: rows, column: columns}
        )
        (down, bottom, top), (across, left, right) = _evenly(y, self._pixels), _evenly(x, self._pixels)
        if self._observed.lattice.located:
            down = down[::-1]
        else:
            bottom, top = top, bottom
        images = {name: binning.means(values)[np.ix_(down, across)] for name, values in layers.items()}
        names = self._observed.axis_names
        return Chart(
            images,
            (names[column], names[row]),
            (left, right, bottom, top),
            self._aspect(bottom, top),
            None,
            self._other_axes(row, column),
            max(tall, wide) > 1,
        )

    def _mesh(self, layers: Layers) -> Chart:
        """Return an image in which each pixel has the value of the face, or the nearest node, at its middle."""
        last, size = len(self._layout.axes) - 1, self._layout.shape[-1]
        binning = self._on_map = self._on_map or Binning(self._layout, self._target.weights, {last: np.arange(size)})
        shown, extent = pixels_of(self._observed.lattice.axes[-1], 2 * self._pixels, whole=not self._observed.streamed)
        images = {name: np.append(binning.means(values), np.nan)[shown] for name, values in layers.items()}
        return Chart(images, self._names(), extent, self._aspect(*extent[2:]), None, self._other_axes(last), False)

    def _names(self) -> tuple[str, str]:
        coords = self._observed.lattice
        if coords.scattered:
            return coords.plane[1].name, coords.plane[0].name
        return GEOGRAPHIC if coords.geographic else ("x", "y")

    def _places(self, layers: Layers, places: Floats) -> Chart:
        size = self._layout.shape[0]
        chosen, lookup = np.arange(size)[even_sample(size, MOST_PLACES)], np.full(size, -1)
        lookup[chosen] = np.arange(chosen.size)
        binning, xy = Binning(self._layout, self._target.weights, {0: lookup}), places[chosen]
        (left, bottom), (right, top) = xy.min(axis=0), xy.max(axis=0)
        return Chart(
            {name: binning.means(values) for name, values in layers.items()},
            self._names(),
            (left, right, bottom, top),
            self._aspect(bottom, top),
            xy,
            self._other_axes(0),
            chosen.size < size,
        )

    def _aspect(self, bottom: float, top: float) -> float:
        latitude = min(abs(bottom + top) / 2, 80)
        return 1 / math.cos(math.radians(latitude)) if self._observed.lattice.geographic else 1.0

    def _other_axes(self, *kept: int) -> list[str]:
        names = self._observed.axis_names
        return [name for axis, name in enumerate(names) if axis not in kept and self._layout.shape[axis] > 1]

    def _bins_along(self, axis: int, most: int) -> tuple[Ints, Floats, int]:
        """The bin of each position, over the stretch that holds points; each bin's middle; and positions to a bin."""
        size, cells = self._layout.shape[axis], self._layout.cells
        first, last = 0, size - 1
        if cells is not None:
            positions = cells // math.prod(self._layout.shape[axis + 1 :]) % size
            first, last = int(positions.min()), int(positions.max())
        step = math.ceil((last - first + 1) / most)
        lookup = np.full(size, -1)
        lookup[first : last + 1] = np.arange(last - first + 1) // step
        starts, coordinates = np.arange(first, last + 1, step), self._coordinates[axis]
        return lookup, (coordinates[starts] + coordinates[np.minimum(starts + step - 1, last)]) / 2, step

    def _ticks(self, axis: int, ends: Ints) -> dict[str, float]:
        source = axis_of(self._observed, axis)
        if source is not None and source.path is not None:
            shown = np.unique(np.linspace(ends[0], ends[1], 7).round().astype(int)).tolist()
            return {source.spell(at)[:16]: float(at) for at in shown}
        if source is not None and source.step:
            return date_ticks(source, ends, np.ptp(self._coordinates[axis][ends]))
        if source is None or source.role != "place":
            return {}
        shown = np.unique(np.linspace(ends[0], ends[1], 60).round().astype(int)).tolist()
        return {source.spell(at): float(self._coordinates[axis][at]) for at in shown}


def axis_of(observed: PreparedObservations, axis: int) -> Axis | None:
    """Return the coordinates of an axis of the layout, or None where it stands for several."""
    return next((each for each in observed.lattice.axes if each.name == observed.axis_names[axis]), None)


def axis_label(observed: PreparedObservations, axis: int) -> str:
    """Return the name of an axis of the layout, with any units."""
    name, source = observed.axis_names[axis], axis_of(observed, axis)
    return f"{split_units(name)[0]} ({source.units})" if source and source.units and not source.step else name


def place_name(observed: PreparedObservations, place: int) -> str:
    """Return the name of the place at a position along the layout's first axis."""
    axes, size = observed.lattice.axes, observed.layout.shape[0]
    if geometry.place_axes(observed.lattice) <= 1:
        return axes[0].spell(place)
    cells = np.arange(observed.layout.size) if observed.layout.cells is None else observed.layout.cells
    point = int(np.searchsorted(cells, place * (math.prod(observed.layout.shape) // size)))
    where = np.unravel_index(
        point if observed.coords.cells is None else observed.coords.cells[point], observed.coords.shape
    )
    leading = axes[: geometry.place_axes(observed.lattice)]
    return ", ".join(f"{axis.name} {axis.spell(int(at))}" for axis, at in zip(leading, where, strict=False))


def date_ticks(axis: Axis, ends: Ints, years: float) -> dict[str, float]:
    """Name the starts of years, months or days between two positions; none if so many `years` read as numbers."""
    if years >= YEARS_READ_AS_NUMBERS:
        return {}
    stamps = axis.coordinates[ends[0] : ends[1] + 1]
    step: dates.Step
    for step in ("year", "month", "day", "instant"):
        starts = stamps if step == "instant" else sorted_distinct(dates.floor(stamps, step))
        starts = starts[starts >= stamps[0]]
        if starts.size >= 3 or step == axis.step:
            break
    starts = starts[:: starts.size // 100 + 1]
    places = dates.decimal_years(starts, axis.calendar).tolist()
    return {dates.spell(start, step): place for start, place in zip(starts, places, strict=True)}


def _evenly(centres: Floats, pixels: int) -> tuple[Ints, float, float]:
    """For each of evenly spaced, rising pixels, the nearest centre; and the two outer edges."""
    order = np.argsort(centres)
    rising = centres[order]
    steps = np.diff(rising) if rising.size > 1 else np.ones(1)
    low, high = float(rising[0] - steps[0] / 2), float(rising[-1] + steps[-1] / 2)
    if np.abs(rising - np.linspace(rising[0], rising[-1], rising.size)).max() <= (high - low) / pixels:
        return order, low, high
    middles = low + (np.arange(pixels) + 0.5) * (high - low) / pixels
    return order[np.searchsorted((rising[1:] + rising[:-1]) / 2, middles)], low, high
