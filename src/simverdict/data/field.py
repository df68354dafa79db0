"""The one form that every input takes: values on a lattice of labelled axes."""

import hashlib
import io
import math
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Literal, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from simverdict.data import dates, limits
from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.categories import Meanings, Threshold
from simverdict.data.copies import replaced
from simverdict.data.crs import in_degrees
from simverdict.data.layout import Axis as Role
from simverdict.data.mesh import Mesh
from simverdict.data.selection import Selection, cropped, everything, shape_of
from simverdict.data.slots import Slots
from simverdict.data.wording import bare, count, number_text, quote

MUCH_HIDDEN = "a valid range that hides"  # the verdict repeats a reader's note that has these words
ALL_MEMBERS = "\0"  # no file gives a run this name
LATITUDES = frozenset({"lat", "latitude", "lats", "navlat", "xlat"})
LONGITUDES = frozenset({"lon", "long", "longitude", "lons", "lng", "navlon", "xlong"})
ROW_NAMES = LATITUDES | {"y", "northing", "rlat", "yc", "ycoord"}
COLUMN_NAMES = LONGITUDES | {"x", "easting", "rlon", "xc", "xcoord"}
TIME_NAMES = frozenset(
    {"date", "dates", "datetime", "date/time", "timestamp", "time", "times", "fecha", "validtime"}
    | {"year", "years", "yr", "month", "day", "days", "doy", "hour", "hours"}
    | {f"time{unit}" for unit in ("s", "sec", "min", "h", "hr", "hours", "d", "days", "yr", "years", "step")}
)
_PLACE_ENDINGS = (
    *("id", "code", "name", "station", "stationno", "stn", "site", "siteno", "location", "loc", "plot", "region"),
    *("gauge", "gage", "well", "borehole", "piezometer", "sensor", "buoy", "node"),
    *("basin", "catchment", "watershed", "hru", "reach", "river"),
)


@dataclass(frozen=True, eq=False)
class Axis:
    """One dimension of a field: its role, its labels, and what is known of them."""

    name: str
    role: Role
    size: int
    labels: np.ndarray | None = None  # distinct floats, text, or stamps where `step` is set; None for mere positions
    step: dates.Step | None = None
    calendar: str = "standard"
    zone: Literal["unknown", "utc", "shifted"] = "unknown"  # `shifted`: written with an offset, and now in UTC
    units: str | None = None
    xy: Floats | None = None  # (size, 2), for stations that have coordinates
    yearly_in: int | None = None  # the month of once-a-year dates that need not stand for the whole year
    times: dates.Times | None = None
    vertical: Literal["depth", "height", "pressure", "model"] | None = None
    positive: Literal["up", "down"] | None = None  # the way in which a vertical coordinate grows
    at_one_lead: bool = False  # a time for each start of a forecast, which says nothing of the times between
    skipped_step: float = 0  # at one lead: the forecasts' own step in milliseconds, if their starts are further apart
    numbered: bool = False  # its labels only count the positions, and so identify nothing
    in_grid: Ints | None = None  # for rows and columns: where each lies in the `mesh` and the `areas`
    mesh: Mesh | None = None  # whose faces or nodes the positions are: all in order, unless `in_grid` says which
    path: Floats | None = None  # (size, 2), for the times of a track: x and y at each

    @property
    def numeric(self) -> bool:
        """Whether the labels are plain numbers, and not dates or text."""
        return self.labels is not None and self.labels.dtype.kind == "f"

    @property
    def coordinates(self) -> np.ndarray:
        """The axis's labels, or its positions where it has none."""
        return np.arange(self.size, dtype=np.float64) if self.labels is None else self.labels

    def select(self, index: Ints | slice) -> "Axis":
        """Return the axis of the positions in `index`, with all that is known of them."""
        labels = self.coordinates[index]
        xy = None if self.xy is None else self.xy[index]
        times = self.times and self.times.select(index)
        in_grid = None if self.in_grid is None else self.in_grid[index]
        if self.mesh and in_grid is None and not (isinstance(index, slice) and index == slice(0, self.size)):
            in_grid = np.arange(self.size)[index]
        kept, path = None if self.labels is None else labels, None if self.path is None else self.path[index]
        return replace(self, size=labels.size, labels=kept, xy=xy, times=times, in_grid=in_grid, path=path)

    def of_mesh(self, stored: Any) -> Any:
        """Return the rows that belong to this axis's positions, of an array with one for each value on its mesh."""
        return stored if self.in_grid is None else stored[self.in_grid]

    @property
    def places(self) -> Floats | None:
        """The x and y of each position, if it has them: of a station, of a point on a track, or of a face or node."""
        return self.of_mesh(self.mesh.centres) if self.mesh else self.path if self.xy is None else self.xy

    def spell(self, position: int) -> str:
        """Return the label at a position as text for a message."""
        if self.labels is None:
            xy = self.places
            return str(position + 1) if xy is None else "({:.7g}, {:.7g})".format(*xy[position])
        label = self.labels[position]
        if self.step:
            return dates.spell(label, self.step)
        return number_text(label) if self.numeric else str(label)

    def extent(self) -> str:
        """Return the lowest and the highest label as text, as in "1961 to 1990"."""
        order = np.argsort(self.coordinates)
        return f"{self.spell(order[0])} to {self.spell(order[-1])}"

    def describe(self) -> str:
        """Return the axis's name, size and extent as text for a message."""
        if self.mesh:
            return f"a mesh of {count(self.size, self.mesh.noun)} ({spell_extent(self.mesh.unwrapped_nodes)})"
        if self.labels is None:
            return f"{quote(self.name)} ({count(self.size, 'position')})"
        calendar = "" if self.calendar == "standard" else f", {self.calendar} calendar"
        track = "" if self.path is None else ", along a track"
        kind = f"{dates.ADJECTIVE[self.step]} date" if self.step else "value"
        return f"{quote(self.name)} ({count(self.size, kind)}, {self.extent()}{calendar}{track})"


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The axes of a field, which say where and when each value is.

    Runs with the same points share one object, and so one plan.
    """

    axes: tuple[Axis, ...]
    cells: Ints | None = None  # rising flat index of each value; None when every cell has one
    tabular: bool = False  # listed row by row, and so free to leave points out
    unused: tuple[tuple[str, int], ...] = ()  # with no key: the name and checksum of each column that could be one
    scattered: bool = False  # x and y do not form a grid
    in_order: bool = True  # the file's rows were already in this order, and none was repeated
    geographic: bool = False
    crs: str | None = None  # as WKT
    mesh: Floats | None = None  # (2, rows, columns): y and x of a curvilinear grid; degrees if the axes have labels
    fixed: tuple[Axis, ...] = ()  # the date, the level and the station, where there is only one
    areas: Floats | None = None  # (rows, columns), where they do not follow from the labels
    cell_statistic: str | None = None  # what each value is of its cell, as a CF cell method such as `mean` or `sum`
    unknown_share: str | None = None  # the surface, such as `land`, that its means are of, if the file has no map of it
    holes: float = 0  # the share of the grid's cells that none of its tiles holds

    @staticmethod
    @lru_cache(maxsize=8)
    def keyless(size: int) -> "Coordinates":
        """Return the coordinates of a plain list of so many values. Lists of one length share them, and so a plan."""
        return Coordinates((Axis("row", "time", size),))

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return tuple(axis.size for axis in self.axes)

    @property
    def size(self) -> int:
        """The number of points, which is less than the lattice has if `cells` lists them."""
        return math.prod(self.shape) if self.cells is None else self.cells.size

    @property
    def keyed(self) -> bool:
        """Whether anything but their order identifies the points."""
        first = self.axes[0]
        return len(self.axes) > 1 or first.labels is not None or first.xy is not None or first.mesh is not None

    @property
    def spatial(self) -> bool:
        """Whether two of the axes are rows and columns, or y and x."""
        return self.axis("row") is not None

    @property
    def located(self) -> bool:
        """Whether there are rows and columns, and both have coordinates as their labels."""
        return self.spatial and all(axis.labels is not None for axis in self.plane)

    @property
    def placed(self) -> bool:
        """Whether there is a grid whose cells have coordinates, by row and column or one by one."""
        return self.located or self.on_plane(self.mesh) is not None

    @property
    def space(self) -> tuple[Axis, ...]:
        """The axes of one map: that of a mesh, or the rows and the columns. Empty if there are neither."""
        return self.plane if self.spatial else tuple(axis for axis in self.axes if axis.mesh)

    @property
    def has_maps(self) -> bool:
        """Whether the values fill the cells of a grid or a mesh, and are not at stations or scattered points."""
        return bool(self.space) and not self.scattered

    def on_plane(self, stored: Floats | None) -> Floats | None:
        """Return the stored `mesh` or `areas` at the present rows and columns, in their order."""
        if stored is None or not self.spatial:
            return None
        rows, columns = (axis.in_grid for axis in self.plane)
        return None if rows is None or columns is None else stored[..., rows[:, None], columns]

    @property
    def plane(self) -> tuple[Axis, Axis]:
        """The axis of the rows and that of the columns."""
        return self.axes[self.position("row")], self.axes[self.position("column")]

    def axis(self, role: Role) -> Axis | None:
        """Return the first axis that has this role, if any does."""
        return next((axis for axis in self.axes if axis.role == role), None)

    def position(self, role: Role) -> int:
        """Return the position among the axes of the first that has this role."""
        return [axis.role for axis in self.axes].index(role)

    def with_axis(self, position: int, axis: Axis) -> "Coordinates":
        """Return the coordinates with another axis at this position."""
        return replace(self, axes=(*self.axes[:position], axis, *self.axes[position + 1 :]))

    def flat_cells(self) -> Ints:
        """Return the flat index of each point in the lattice."""
        if self.cells is not None:
            return self.cells
        limits.check_values(self.shape)
        return np.arange(self.size)

    def along(self, position: int) -> Ints:
        """Return each point's index on the axis at this position."""
        return self.flat_cells() // math.prod(self.shape[position + 1 :]) % self.shape[position]

    def subset(self, keep: Bools) -> "Coordinates":
        """Return the coordinates of the points where `keep` holds, on the same axes."""
        if keep.all():
            return self
        return replace(self, cells=np.flatnonzero(keep) if self.cells is None else self.cells[keep])

    def describe(self) -> str:
        """Return the axes, and any single date or level, as text for a message."""
        if not self.keyed:
            return f"{count(self.size, 'value')} with no key"
        gridded = self.spatial and not self.scattered
        others = [axis.describe() for axis in self.axes if not (gridded and axis.role in ("row", "column"))]
        fixed = "".join(f", at {quote(axis.name)} {axis.spell(0)}" for axis in self.fixed)
        return " × ".join(others + ([self.describe_grid()] if gridded else [])) + fixed

    def describe_grid(self) -> str:
        """Return the grid's shape, cell size, extent and CRS as text for a message."""
        if on_mesh := self.axis("mesh"):
            return on_mesh.describe()
        row, column = self.plane
        if self.scattered:
            return f"points with {column.name} {column.extent()} and {row.name} {row.extent()}"
        text = f"a grid of {row.size:,} rows × {column.size:,} columns"
        if not self.located:
            return text + (" with no coordinates" if self.mesh is None else " with curvilinear coordinates")
        sizes = dict.fromkeys(f"{spacing(axis.coordinates):.6g}" for axis in (column, row) if axis.size > 1)
        crs = f", CRS {quote(self.crs.split(chr(34))[1])}" if self.crs and '"' in self.crs else ""
        centres = f"centres at {column.name} {column.extent()} and {row.name} {row.extent()}"
        return f"{text} (cell size {' × '.join(sizes) or 'unknown'}, {centres}{crs})"


@dataclass(frozen=True, eq=False)
class Field:
    """The values of one variable, with their coordinates and the facts that their file states."""

    coords: Coordinates
    values: Floats  # flat, in the order of the coordinates; NaN where missing
    variable: str
    origin: str  # the format, and what was taken from it
    units: str | None = None
    notes: tuple[str, ...] = ()
    repeated: int = 0  # values that were merged into another with the same key
    standard_name: str | None = None  # of the CF conventions
    difference: bool = False  # of temperatures, and so converted with no offset
    circular: float | None = None  # the period of an angle, in its units
    statistic: str | None = None  # what each value is of its time step, such as mean, sum, min, max or point
    of_daily: str | None = None  # what was taken of each day before that, as in a mean of daily maxima
    meanings: Meanings = ()  # its CF `flag_values`, with their `flag_meanings`
    has_colour_table: bool = False
    threshold: Threshold | None = None  # of its source. Its `units` are then with this, so that none are converted.
    fill_stated: bool = False  # its source says what a missing value means
    flagged: int = 0  # values that are missing because their quality flag calls them bad
    members: tuple[str, ...] = ()  # if it holds all of a run's, on an axis of that role. Values may then be float32.

    def with_values(self, values: Floats, notes: tuple[str, ...]) -> "Field":
        """Return the field with all its values, and the reader's notes on them."""
        return replaced(self, values=values, notes=(*self.notes, *map(str, notes)), flagged=flagged_in(notes))


class FlaggedNote(str):
    """A reader's note on values that are flagged as bad, which also gives their number to the account."""

    size: int

    @classmethod
    def of(cls, text: str, size: int) -> "FlaggedNote":
        """Return the note with this text, on so many values."""
        note = cls(text)
        note.size = size
        return note


def flagged_in(notes: tuple[str, ...]) -> int:
    """Return how many values a reader's notes say were flagged as bad."""
    return sum(note.size for note in notes if isinstance(note, FlaggedNote))


class Scope(NamedTuple):
    """The selection that a series of reads covers, and how many values may be read at once."""

    used: Selection
    slab_values: int
    as_stored: bool = False  # whether values may be left in single precision, as members always may


Fetch = Callable[[Selection, Scope], tuple[Floats, tuple[str, ...]]]


@dataclass(frozen=True, eq=False)
class LazyField:
    """A field whose coordinates and stated facts are known, and whose values are read on demand."""

    header: Field  # holds the values too, if there is no `fetch`
    fetch: Fetch | None = None  # gives the values of a selection, and notes on them; for whole lattices only
    chunk: int = 1  # how many times the file stores together
    hold: "Callable[[], LazyField] | None" = None  # does as `held`, but leaves the values in the file's order
    view: Callable[[Selection], Floats] | None = None  # where the values are held in another order: as `cube`

    def held(self) -> "LazyField":
        """Read all the values, and return a field that needs its file no more."""
        return self.hold() if self.hold else LazyField(self.whole)

    def read(self, selection: Selection | None = None, scope: Scope | None = None) -> tuple[Floats, tuple[str, ...]]:
        """Return the flat values in a selection, or all, and the reader's notes on the values in the `scope`."""
        coords = self.header.coords
        if self.fetch is None:
            return cropped(self.header.values, coords, selection) if selection else self.header.values, ()
        if selection is None or selection == everything(coords):
            return self._everything
        limits.check_values(shape_of(selection))
        return self.fetch(selection, scope or Scope(selection, limits.SLAB_VALUES))

    @property
    def is_held(self) -> bool:
        """Whether all the values are in memory."""
        return self.fetch is None or self.view is not None

    def cube(self, selection: Selection) -> Floats:
        """Return a selection of a whole lattice in its shape, without notes. A view of held values is read-only."""
        if self.view:
            return self.view(selection)
        if self.fetch:
            return self.read(selection)[0].reshape(shape_of(selection))
        cube = self.header.values.reshape(self.header.coords.shape)[selection]
        cube.flags.writeable = False
        return cube

    @cached_property
    def _everything(self) -> tuple[Floats, tuple[str, ...]]:
        assert self.fetch
        limits.check_values(self.header.coords.shape)
        selection = everything(self.header.coords)
        return self.fetch(selection, Scope(selection, limits.SLAB_VALUES))

    @cached_property
    def whole(self) -> Field:
        """The field with all its values, which are read once."""
        if self.fetch is None:
            return self.header
        return self.header.with_values(*self._everything)


@dataclass(frozen=True)
class Lazy:
    """A part's `load` for a format that can also give the coordinates first, and then some of the values."""

    open: Callable[[], LazyField]

    def __call__(self) -> Field:
        """Read the whole field."""
        return self.open().whole


@dataclass(frozen=True, eq=False)
class Forecast:
    """What a file says of a run that it holds as forecasts."""

    starts: np.ndarray  # stamps or plain numbers
    stated: bool = False  # they surely are forecasts, and not one simulation that notes its restarts
    slots: Slots | None = None  # None where it has one start, and its own times are the valid times
    values: "Part | None" = None  # with the numbers of the slots as its times


@dataclass(frozen=True)
class Part:
    """One run of a file. It is loaded on demand, so that its faults are its own."""

    name: str | None
    variable: str
    load: Callable[[], Field]
    guessed: bool = False  # chosen among several only because the observations have the same name
    parameters: dict[str, float | str] = field(default_factory=dict)  # where its file holds them too
    forecast: Forecast | None = None  # `load` then gives one series of all its leads, at their valid times

    def open(self) -> LazyField:
        """Return the run's coordinates and facts. Its values are read too, unless `load` is `Lazy`."""
        return self.load.open() if isinstance(self.load, Lazy) else LazyField(self.load())

    def remembered(self) -> "Part":
        """Return the part, which is then opened only once."""
        opened: list[LazyField] = []

        def open_once() -> LazyField:
            if not opened:
                opened.append(self.open())
            return opened[0]

        return replaced(self, load=Lazy(open_once))

    def with_facts(self, change: Callable[[Field], Field]) -> "Part":
        """Return the part with other labels or facts. `change` keeps the shape, and must not look at the values."""

        def changed() -> LazyField:
            lazy = self.open()
            header = change(lazy.header)
            if header is lazy.header:
                return lazy
            return LazyField(header, lazy.read if lazy.fetch else None, lazy.chunk)

        return self._loading(changed, lambda values: values.with_facts(change))

    def guarded(self, guard: Callable[..., Any]) -> "Part":
        """Return the part with each access to its file made as `guard(function, *arguments)`."""

        def opened() -> LazyField:
            lazy: LazyField = guard(self.open)
            hold = lazy.hold and partial(guard, lazy.hold)
            return LazyField(lazy.header, partial(guard, lazy.fetch), lazy.chunk, hold) if lazy.fetch else lazy

        return self._loading(opened, lambda values: values.guarded(guard))

    def _loading(self, opener: Callable[[], LazyField], likewise: Callable[["Part"], "Part"]) -> "Part":
        if (forecast := self.forecast) and forecast.values:
            forecast = replace(forecast, values=likewise(forecast.values))
        return replaced(self, load=Lazy(opener), forecast=forecast)


@dataclass(frozen=True)
class Hints:
    """What the other side and the settings say about a file whose own source leaves a choice."""

    variable: str | None = None
    taken: str | None = None  # the observations' column, when they are in the same file
    key: tuple[str, ...] = ()
    spatial: bool = False  # columns named like x and y are a key
    by_row: bool = False  # no column is a key
    replicates: bool = False  # several values may share a date, as they may in a distribution
    sites: tuple[str, ...] = ()  # the observed ones
    unused: tuple[tuple[str, int], ...] = ()  # the observations' `Coordinates.unused`
    forecasts: bool = False  # the observations have times, at which a run's leads must be placed
    step: dates.Step | None = None  # of the observed dates
    issued: int | None = None  # the start that the file's path gives
    placed: bool = False  # runs are to be sampled at the points, so x and y beside the key are read too
    tracks: bool = False  # points that each have a time and a place of their own are read as one series
    all_members: bool = False  # `by` names members, which may come as one part that is named `ALL_MEMBERS`


Shared = TypeVar("Shared", Coordinates, Slots)
_in_use: WeakValueDictionary[bytes, Any] = WeakValueDictionary()


def shared(coords: Shared) -> Shared:
    """Return the equal coordinates or slots that are in use, or else these. Plans are kept by their identity."""
    pickler = pickle.Pickler(pickled := io.BytesIO())
    pickler.dispatch_table = {Mesh: lambda mesh: (int, (id(mesh),))}  # equal meshes are one object already
    pickler.dump(coords)
    return _in_use.setdefault(hashlib.sha256(pickled.getbuffer()).digest(), coords)


def spell_extent(xy: Floats) -> str:
    """Return the range of x and of y of some points as text for a message."""
    return "x {:.7g} to {:.7g} and y {:.7g} to {:.7g}".format(
        *(end(side) for side in xy.T for end in (np.nanmin, np.nanmax))
    )


def spacing(coordinates: Floats) -> float:
    """Return the median distance between neighbouring coordinates."""
    return float(np.median(np.diff(np.sort(coordinates))))


def role_of(name: str, *, numeric: bool) -> Role:
    """Return the role of an axis that holds no dates, going by its name."""
    plain = bare(name)
    if not numeric or plain.endswith(_PLACE_ENDINGS):
        return "place"
    if plain in ROW_NAMES:
        return "row"
    if plain in COLUMN_NAMES:
        return "column"
    return "time" if plain in TIME_NAMES else "level"


def canonical_order(axes: list[Axis] | tuple[Axis, ...], *, scattered: bool = False) -> list[int]:
    """Return the positions of the axes in the standard order: by role, and then by name."""
    roles = ("place", "row", "column", "time", "level") if scattered else ("place", "time", "level", "row", "column")
    return sorted(range(len(axes)), key=lambda i: (("member", *roles, "mesh").index(axes[i].role), bare(axes[i].name)))


def grid_coordinates(y: Floats, x: Floats, crs: str | None) -> Coordinates:
    """Return the coordinates of a raster from the y and x of its cells' centres."""
    geographic = crs is not None and in_degrees(crs)
    row, column = ("latitude", "longitude") if geographic else ("y", "x")
    return Coordinates((Axis(row, "row", y.size, y), Axis(column, "column", x.size, x)), crs=crs, geographic=geographic)


def bare_coordinates(shape: tuple[int, ...]) -> Coordinates:
    """Return the coordinates of an array without labels: a list, a grid, or grids through time and levels."""
    if len(shape) == 1:
        return Coordinates.keyless(shape[0])
    roles: list[Role] = ["time"] if len(shape) > 2 else []
    roles += ["level"] * (len(shape) - 3)
    roles += ["row", "column"]
    return Coordinates(tuple(Axis(role, role, size) for role, size in zip(roles, shape, strict=True)))
