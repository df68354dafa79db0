"""An xarray variable as a field: what its dimensions are, by the CF conventions and by common use."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import xarray as xr

from simverdict.data import dates, limits, units
from simverdict.data.arrays import Floats, Ints, sorted_distinct
from simverdict.data.field import Axis, Coordinates, Field, LazyField, Scope, role_of, shared
from simverdict.data.layout import Axis as Role
from simverdict.data.selection import Selection, shape_of, size_of
from simverdict.data.wording import bare, number_text, quote
from simverdict.errors import InputError
from simverdict.readers import cf_names, cf_time, ugrid, validity
from simverdict.readers.cf_grid import with_grid
from simverdict.readers.cf_names import attribute, plain_labels
from simverdict.readers.fill_codes import FillCodes
from simverdict.readers.key_names import is_named_as_time
from simverdict.readers.missing import Repeats
from simverdict.readers.source import Source

_UNLABELLED_TIME = ("t", "nt", "record")
_STAND_FOR_TIME = ("times", "date", "step", "leadtime", "forecastperiod")


def dimension_labels(dataset: xr.Dataset, dimension: str, name: str) -> list[str]:
    """Return a coordinate's labels as text, for `by` and `where`. Positions count from 0, as in xarray."""
    if name not in dataset.variables:
        name = cf_names.identifier(dataset, dimension) or name
    if (time := cf_time.read(dataset, name)) is not None:
        axis, codes = time.parsed.on_axis(name, Source(path="-"), time.calendar)
        labels = np.full(dataset.sizes[dimension], "", dtype=object)
        labels[slice(None) if time.kept is None else time.kept] = [axis.spell(code) for code in codes]
        return list(labels)
    labels = plain_labels(dataset[name].values)
    return [number_text(label) for label in labels] if labels.dtype.kind == "f" else labels.tolist()


@dataclass(frozen=True, eq=False)
class _Dimension:
    name: str
    axis: Axis
    repeats: Repeats | None = None
    degrees: bool = False
    kept: Ints | None = None  # the records that count, where some do not


class Variable:
    """One variable, whose coordinates are worked out once for all its members."""

    def __init__(
        self,
        dataset: xr.Dataset,
        variable: str,
        origin: str,
        source: Source,
        by: str | None = None,
        *,
        borrowed: bool = False,
        tracks: bool = False,
        members: Sequence[str] = (),
    ) -> None:
        self.members = tuple(members)  # their labels, if they are to be opened as one field
        self.tracks = tracks  # whether points that each have a time and a place are one series
        self.source = source
        self.borrowed = borrowed  # the values are in the user's memory, and must be copied
        self.dataset, self.name, self.origin, self.by = dataset, variable, origin, by
        self.data = dataset[variable]
        self.sizes = {str(name): size for name, size in self.data.sizes.items() if name != by and size != 1}
        self._slab: tuple[tuple[int, Selection], np.ndarray] | None = None

    def open(self, member: int | None) -> LazyField:
        """Return one member's coordinates and facts. Its values are read on demand, unless some must be merged."""
        rule, flags, ends = self._for_all_members
        stored = tuple(slice(0, size) for size in self.sizes.values())
        is_as_stored = not any(each.repeats or each.kept is not None for each in self._dimensions)
        if self.members:
            if not (is_as_stored and size_of(stored) and self.coords.keyed):
                raise InputError("Its members must be read one by one.")
            return self._all_members()
        reads = partial(self._values, member), partial(self._flags, member)
        screen = validity.Screen(*reads, flags, ends, list(rule.declared))
        if stored and size_of(stored) and is_as_stored:
            return LazyField(self._header, screen.noting(rule.fetching(screen.read, stored)), self._chunk)
        limits.check_values(self.sizes.values())
        values, notes = rule.clean(screen.read(stored))
        merged = self._merged(values, self.source)
        field = self._header.with_values(merged, notes + screen.notes(Scope(stored, values.size)))
        return LazyField(replace(field, repeated=values.size - merged.size))

    def _all_members(self) -> LazyField:
        """Return the members as one field. It is a fault if any might have a note or a fault of its own."""
        (rule, flags, ends), header, axes = self._for_all_members, self._header, self.coords.axes
        position = list(self._sizes_with_members).index(str(self.by))
        axes = (*axes[:position], Axis(str(self.by), "member", len(self.members)), *axes[position:])
        screen = validity.Screen(partial(self._values, None), partial(self._flags, None), flags, ends, [*rule.declared])
        read = screen.noting(lambda selection, _: (rule.of_members(screen.read(selection), position), ()))

        def fetch(selection: Selection, scope: Scope) -> tuple[Floats, tuple[str, ...]]:
            values, notes = read(selection, scope)
            if notes:
                raise InputError(notes[0])
            return values, ()

        coords = shared(replace(self.coords, axes=axes))
        return LazyField(replace(header, coords=coords, members=self.members), fetch, self._chunk)

    @cached_property
    def _sizes_with_members(self) -> dict[str, int]:
        """The dimensions that a selection has."""
        return {str(name): size for name, size in self.data.sizes.items() if size != 1} if self.members else self.sizes

    @cached_property
    def _for_all_members(self) -> tuple[FillCodes, list[validity.QualityFlag], tuple[float, float] | None]:
        """The rule for codes, the quality flags and the valid range, once the sizes are known to be within limits."""
        # netCDF4 passes over a code or a range that is not of the variable's own type, and xarray over any range.
        codes = np.ravel(self.data.attrs.get("missing_value", [])) if self.data.dtype.kind == "f" else np.empty(0)
        noun = "cell" if len(self.sizes) > 1 else "value"
        rule = FillCodes(self.source, noun, codes if codes.dtype.kind in "fiu" else ())
        for item in self.data.coords.variables.values():  # a curvilinear grid is held whole
            limits.check_values(item.shape[-2:])
        if self.coords.spatial:  # and so are the weights of any grid's cells
            limits.check_values(axis.size for axis in self.coords.plane)
        return rule, validity.quality_flags(self.dataset, self.name), validity.valid_range(self.data)

    @cached_property
    def _header(self) -> Field:
        unit = units.stated(str(self.data.attrs.get("units", "")), self.source.units)
        times = {"time", *(name for each in self._dimensions if each.axis.step for name in (each.name, each.axis.name))}
        facts = cf_names.quantity(self.data.variable, times)
        return Field(self.coords, np.zeros(0), self.name, self.origin, unit, **facts)

    @cached_property
    def _chunk(self) -> int:
        """How many times are stored together, or positions of the first dimension if there is no time."""
        name = self._dimensions[self.coords.position("time") if self.coords.axis("time") else 0].name
        of_dask = self.data.variable.chunksizes.get(name)
        return int(max(of_dask) if of_dask else np.max(self.data.encoding.get("preferred_chunks", {}).get(name, 1)))

    @cached_property
    def _members_together(self) -> int:
        """How many are read at once: few enough for the processor's cache, if the file stores them one by one."""
        in_turn = self.data.dims[0] == self.by and not self.data.chunks
        in_turn &= self.data.encoding.get("preferred_chunks", {}).get(self.by, 1) == 1
        return max(1, limits.SLAB_VALUES // (8 if in_turn else 1) // max(1, math.prod(self.sizes.values())))

    def _values(self, member: int | None, selection: Selection) -> np.ndarray:
        """Return raw values that are ours to change. Small members are read several at a time, as each read costs."""
        variable, ranges = self.data.variable, dict(zip(self._sizes_with_members, selection, strict=True))
        if member is None:
            whole = shape_of(selection) == tuple(self._sizes_with_members.values())
            raw, copy = (
                (variable if whole else variable.isel(ranges)).values.reshape(shape_of(selection)),
                self.borrowed,
            )
        else:
            together = self._members_together
            first = member - member % together
            if self._slab is None or self._slab[0] != (first, selection):
                self._slab = None
                slab = variable.isel({self.by: slice(first, first + together), **ranges}).values
                self._slab = (first, selection), np.moveaxis(slab, variable.get_axis_num(self.by), 0)
            raw, copy = self._slab[1][member - first, ...], together > 1 or self.borrowed
            if together == 1:
                self._slab = None
        return self._written(raw.astype(raw.dtype.newbyteorder("="), order="C", copy=copy))

    def _written(self, raw: np.ndarray) -> np.ndarray:
        """Return raw values with NaN for those that were never written, which xarray does not mask."""
        encoding = self.data.encoding
        packed = np.dtype(encoding.get("dtype", raw.dtype))
        if not (self.borrowed and "source" in encoding and "_FillValue" not in encoding and packed.kind in "iu"):
            return raw
        from netCDF4 import default_fillvals

        scale, offset = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
        unwritten = np.abs(raw - (float(default_fillvals[packed.str[1:]]) * scale + offset)) < abs(scale) / 2
        return np.where(unwritten, np.nan, raw)

    def _flags(self, member: int | None, name: str, selection: Selection) -> np.ndarray:
        """Return an ancillary variable's flag for each value of a selection."""
        ranges = dict(zip(self._sizes_with_members, selection, strict=True))
        item = self.dataset.variables[name].isel({self.by: member, **ranges}, missing_dims="ignore")
        item = item.squeeze([each for each in item.dims if each not in ranges])
        return item.set_dims(dict(zip(ranges, shape_of(selection), strict=True))).values

    def _merged(self, values: Floats, source: Source) -> Floats:
        """Return the values in the order of time, and with one for each label."""
        cube = values.reshape(tuple(self.sizes.values()))
        for i, dimension in enumerate(self._dimensions):
            cube = cube if dimension.kept is None else cube.take(dimension.kept, axis=i)
            if dimension.repeats:

                def spell(at: int, axis: Axis = dimension.axis) -> str:
                    return f"The coordinate {axis.name} = {quote(axis.spell(at))}"

                cube = np.moveaxis(dimension.repeats.merge(np.moveaxis(cube, i, 0), source.duplicates, spell), 0, i)
        return cube.reshape(-1)

    @cached_property
    def coords(self) -> Coordinates:
        """The axes of one member, and what else is known of where its values lie."""
        axes = self._settled([dimension.axis for dimension in self._dimensions])
        fixed = tuple(self._fixed())
        if not axes:
            return Coordinates.keyless(1)
        by_role = {axis.role: dimension for dimension, axis in zip(self._dimensions, axes, strict=True)}
        if "mesh" in by_role and self._on_mesh:
            coords = Coordinates(tuple(axes), fixed=tuple(axis for axis in fixed if axis.xy is None))
            return shared(ugrid.with_mesh(coords, self.dataset, self.data.variable, self._on_mesh))
        if "row" not in by_role:
            placed = [(str(key), item) for key, item in self.data.coords.variables.items() if item.ndim < 2]
            degrees = any(cf_names.in_degrees(*each) for each in placed) and any(
                a.places is not None for a in (*axes, *fixed)
            )
            statistic = cf_names.over_area(self.data.variable, set())[0]
            coords = Coordinates(tuple(axes), geographic=degrees, fixed=fixed, cell_statistic=statistic)
            return shared(coords if coords.keyed else replace(coords, unused=self._unread_times()))
        plane = [by_role["row"], by_role["column"]]
        coords = Coordinates(tuple(axes), geographic=all(each.degrees for each in plane), fixed=fixed)
        # Labels that repeat have been merged, so that nothing stored by cell fits the axes any more.
        data = self.data.reset_coords(drop=True) if any(each.repeats for each in plane) else self.data
        return shared(with_grid(coords, self.dataset, data, [each.name for each in plane]))

    def _unread_times(self) -> tuple[tuple[str, int], ...]:
        """Return the variables along the same dimensions that are named as times, as `Coordinates.unused`."""
        beside = (str(key) for key, item in self.dataset.variables.items() if item.dims == self.data.dims)
        return tuple((name, 0) for name in beside if name != self.name and is_named_as_time(name))

    def _fixed(self) -> Iterator[Axis]:
        listed = attribute(self.data.variable, "coordinates").split()
        single = {
            str(key): item
            for key, item in self.data.coords.variables.items()
            if item.size == 1 and self.by not in item.dims
        }
        for name, item in single.items():
            # A file's scalars are not all of this variable: it may hold winds at 10 m and at 100 m.
            ours = item.ndim or name in listed or not listed
            facts = cf_names.vertical(name, item)
            if ours and (facts or (bare(name) in ("lev", "level") and item.dtype.kind in "fiu")):
                yield Axis(
                    name, "level", 1, plain_labels(item.values.reshape(1)), units=item.attrs.get("units"), **facts
                )
        if (xy := _stations(single)) is not None:
            yield Axis("station", "place", 1, xy=xy)
        if not any(dimension.axis.step for dimension in self._dimensions):
            with suppress(InputError):  # a stamp that cannot be read conflicts with nothing
                if found := self._time(single):
                    yield found[1].parsed.on_axis(found[0], self.source, found[1].calendar)[0]

    def _time(self, candidates: dict[str, xr.Variable]) -> tuple[str, cf_time.Time] | None:
        """Return the first candidate that holds dates. A forecast's start counts only where there is no other."""
        methods = attribute(self.data.variable, "cell_methods")
        for name in sorted(candidates, key=lambda name: "reference" in attribute(candidates[name], "standard_name")):
            if time := cf_time.read(self.dataset, name, methods):
                return name, time
        return None

    def _settled(self, axes: list[Axis]) -> list[Axis]:
        """Return the axes with one time at most, and rows only with columns. Two last that say nothing are a grid."""
        roles = [axis.role for axis in axes]
        if len(axes) > 1 and all(axis.labels is None and axis.role == "level" for axis in axes[-2:]):
            roles[-2:] = ["row", "column"] if not {"row", "column", "mesh"} & set(roles) else roles[-2:]
        paired = roles.count("row") == roles.count("column") == 1 and "mesh" not in roles
        time = next((i for i, axis in enumerate(axes) if axis.step), roles.index("time") if "time" in roles else None)
        for i, role in enumerate(roles):
            if (
                (role in ("row", "column") and not paired)
                or (role == "time" and i != time)
                or (role == "place" and "mesh" in roles)
            ):
                roles[i] = "level"
        return [replace(axis, role=role) for axis, role in zip(axes, roles, strict=True)]

    @cached_property
    def _dimensions(self) -> list[_Dimension]:
        return [self._dimension(name, size) for name, size in self.sizes.items()]

    def _dimension(self, name: str, size: int) -> _Dimension:
        on_mesh = self._on_mesh if self._on_mesh and self._on_mesh.dimension == name else None
        if on_mesh and on_mesh.has_faces:
            return _Dimension(name, Axis(on_mesh.part, "mesh", size))
        along = self._coordinates_along(name)
        if name in self._curvilinear:
            return self._mesh_dimension(name, size, along.get(name))
        label, stations = cf_names.identifier(self.dataset, name), _stations(along)
        identified = label is not None and "cf_role" in along[label].attrs
        if self.tracks and stations is not None and not identified and (track := self._track(name, along, stations)):
            return track
        if name in along and (found := self._time({name: along[name]})):
            return self._dated(name, *found)
        if stations is None and not identified:
            vague = label is None or cf_names.role(label, along[label]) == "time" or bare(label) in _STAND_FOR_TIME
            vague |= label is not None and cf_names.is_count(along[label]) and len(self.sizes) == 1
            if vague and (found := self._time(along)):
                return self._dated(name, *found)
            if label is None or cf_names.is_count(along[label]):
                meant = (key for key, item in along.items() if key != label and _is_coordinate(key, item))
                label = next((key for key in meant if label is None or cf_names.role(key, along[key]) != "time"), label)
        numbered = label is not None and cf_names.is_count(along[label])
        if on_mesh and (numbered or label is None):  # or a gauge's number would be taken for that of an edge
            label, numbered = None, False
            if stations is None:
                raise InputError(
                    f"Its values are on the {on_mesh.part}s of a mesh or network, which have no names or coordinates. "
                    "Only values on the faces or nodes of a two-dimensional mesh are read as a mesh."
                )
        if label is None:
            role = "time" if bare(name) in _UNLABELLED_TIME else role_of(name, numeric=True)
            times = None if stations is None else self._moments(along)
            return _Dimension(name, Axis(name, role if stations is None else "place", size, xy=stations, times=times))
        item = along[label]
        labels, role = (
            plain_labels(item.values),
            "place" if identified or stations is not None else cf_names.role(label, item),
        )
        if labels.dtype.kind == "f" and not np.isfinite(labels).all():
            raise InputError(f"Its coordinate {quote(label)} has missing values. The file may be unfinished.")
        degrees = cf_names.in_degrees(label, item)
        unit = "s" if item.dtype.kind == "m" else str(item.attrs.get("units", "")).partition(" since ")[0] or None
        facts = cf_names.vertical(label, item) if role == "level" else {}
        axis = Axis(label, role, size, labels, units=None if degrees else unit, xy=stations, numbered=numbered, **facts)
        if stations is not None:
            axis = replace(axis, times=self._moments(along))
        return _Dimension(name, *_distinct(axis), degrees)

    @cached_property
    def _on_mesh(self) -> ugrid.Location | None:
        return ugrid.location_of(self.dataset, self.name)

    def _track(self, name: str, along: dict[str, xr.Variable], xy: Floats) -> _Dimension | None:
        """Return a dimension along which both the time and the place vary as a series, if that is what it is."""
        if (name not in along or not self._time({name: along[name]})) and len(self.sizes) > 1:
            return None
        if not (found := self._time(along)):
            return None
        dated = self._dated(name, *found)
        xy = xy if dated.kept is None else xy[dated.kept]
        if dated.repeats and dated.repeats.conflict(xy):  # several places at one time
            return None
        return replace(
            dated, axis=replace(dated.axis, path=dated.repeats.merge(xy, "first", str) if dated.repeats else xy)
        )

    def _moments(self, along: dict[str, xr.Variable]) -> dates.Times | None:
        """Return when each of a list of points was taken, in UTC, unless the values have other dimensions."""
        if len(self.sizes) > 1 or not (found := self._time(along)) or found[1].kept is not None:
            return None
        parsed = found[1].parsed
        return dates.Times(
            dates.later(parsed.stamps, 0 if parsed.offsets is None else -parsed.offsets, found[1].calendar)
        )

    def _dated(self, dimension: str, name: str, time: cf_time.Time) -> _Dimension:
        axis, codes = time.parsed.on_axis(name, self.source, time.calendar)
        between = axis.step != "instant" and np.array_equal(sorted_distinct(time.parsed.stamps), axis.coordinates)
        if time.lost_bounds and not self.source.stamp and (self.borrowed or between):
            advice = (
                "Pass a Dataset that holds them, or delete the `bounds` attribute if each stamp is within its own step."
                if self.borrowed
                else "Save them with it, or set `stamp` to `start` or `end`."
            )
            raise InputError(
                f"Its {quote(name)} names the bounds {quote(time.lost_bounds)}, which it lacks, so a value may be of "
                f"the step before its stamp or of the one after. {advice}"
            )
        repeats = Repeats.of(codes)
        return _Dimension(dimension, axis, None if repeats.order is None else repeats, kept=time.kept)

    @cached_property
    def _curvilinear(self) -> dict[str, Role]:
        """The rows and columns of a grid whose x or y varies along both."""
        for key, item in self.data.coords.variables.items():
            if item.ndim > 1 and cf_names.role(str(key), item) in ("row", "column"):
                plane = [str(name) for name in item.dims if name in self.sizes][-2:]
                values = item.isel({name: 0 for name in item.dims if name not in plane}).values
                bent = len(plane) == 2 and not ((values == values[:1]).all() or (values == values[:, :1]).all())
                roles = [cf_names.role(name, self.dataset[name].variable) for name in plane]
                if bent and not {"time", "place"} & set(roles):
                    return dict(zip(plane[:: -1 if roles == ["column", "row"] else 1], ("row", "column"), strict=True))
        return {}

    def _mesh_dimension(self, name: str, size: int, item: xr.Variable | None) -> _Dimension:
        """Return a curvilinear dimension, labelled if it has an x or a y that runs one way and is no mere count."""
        role = self._curvilinear[name]
        axis = Axis(name, role, size)
        if item is not None and cf_names.role(name, item) == role:
            labels, unit = plain_labels(item.values), item.attrs.get("units")
            counts = cf_names.is_count(xr.Variable(name, labels)) and unit in (None, "1")
            if not counts and np.unique(np.sign(np.diff(labels))).size == 1:
                axis = replace(axis, labels=labels, units=unit)
        return _Dimension(name, axis)

    def _coordinates_along(self, name: str) -> dict[str, xr.Variable]:
        """One-dimensional coordinates, and two-dimensional ones that merely repeat such a one."""
        found, repeated = {}, {}
        for key, item in self.data.coords.variables.items():
            if name not in item.dims:
                continue
            item = item.squeeze() if item.ndim > 1 else item
            if item.ndim == 1:
                found[str(key)] = item
            elif item.ndim == 2 and not self._curvilinear and cf_names.role(str(key), item) in ("row", "column"):
                lines = item.transpose(name, ...).values
                if (lines == lines[:, :1]).all():
                    repeated[str(key)] = xr.Variable(name, lines[:, 0], item.attrs)
        return found | repeated


def _is_coordinate(name: str, item: xr.Variable) -> bool:
    return cf_names.role(name, item) in ("time", "row", "column") or bool(cf_names.vertical(name, item))


def _stations(along: dict[str, xr.Variable]) -> Floats | None:
    """x and y, where both vary along one dimension. Latitudes and longitudes come before any others."""
    ordered = sorted(along.items(), key=lambda entry: cf_names.in_degrees(*entry))
    by_role = {cf_names.role(key, item): item for key, item in ordered}
    if not {"row", "column"} <= by_role.keys():
        return None
    xy = np.column_stack([by_role[role].values.reshape(-1) for role in ("column", "row")]).astype(np.float64)
    return xy if np.isfinite(xy).all() else None


def _distinct(axis: Axis) -> tuple[Axis, Repeats | None]:
    """Return an axis without repeats, and sorted if it is time. Others are left for the pairing, which copies less."""
    codes: Ints
    _, first, codes = np.unique(axis.coordinates, return_index=True, return_inverse=True)
    repeats = Repeats.of(codes)
    if repeats.order is None or (repeats.starts is None and axis.role != "time"):
        return axis, None
    return axis.select(first), repeats
