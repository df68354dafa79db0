"""A run that comes in several files, joined along time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from simverdict.data import dates, geometry, limits, units
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Axis, Coordinates, Field, Part
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.prepare.space import grids
from simverdict.prepare.stated import as_stated
from simverdict.readers.missing import Repeats
from simverdict.readers.source import Source
from simverdict.readers.time_axis import ParsedDates


def run_parts(files: Sequence[Iterable[Part]], source: Source) -> Iterator[Part]:
    """Yield each run that the parts of one or more files make up, with what its source states, and still unread."""
    for part in files[0] if len(files) == 1 else _joined_parts(files, source):
        yield part.with_facts(partial(as_stated, source=source))


def _joined_parts(files: Iterable[Iterable[Part]], source: Source) -> Iterator[Part]:
    """One part for each run that any of the files holds a piece of."""
    pieces: dict[str | None, list[Part]] = {}
    for parts in files:
        for part in parts:
            pieces.setdefault(part.name, []).append(part)
    for parts in pieces.values():
        yield replace(parts[0], load=partial(_load, parts, source))


def _load(parts: Sequence[Part], source: Source) -> Field:
    fields: list[Field] = []
    for number, part in enumerate(parts, 1):
        try:
            fields.append(_piece(part.load(), fields[0] if fields else None))
        except InputError as error:
            raise InputError(f"File {number:,} of its {len(parts):,}: {error}") from None
        limits.check_values([sum(field.values.size for field in fields)])
    return _join(fields, source)


def _piece(field: Field, first: Field | None) -> Field:
    """With a time axis even if it holds one date, and otherwise like the first piece."""
    coords = field.coords
    if coords.axis("time") is None and (date := next((axis for axis in coords.fixed if axis.step), None)):
        coords = replace(coords, axes=(date, *coords.axes), fixed=tuple(a for a in coords.fixed if a is not date))
    if (time := coords.axis("time")) is None or time.labels is None:
        raise InputError(f"It holds {coords.describe()}, with no times along which to join it to the others.")
    coords, values = geometry.arranged(coords, field.values)
    if first is None:
        return replace(field, coords=coords, values=values)
    if field.variable != first.variable or not _alike(first.coords, coords):
        raise InputError(
            f"It holds {quote(field.variable)} on {coords.describe()}, but the first holds {quote(first.variable)} on "
            f"{first.coords.describe()}. The files of a run may differ only in their times."
        )
    return replace(field, coords=coords, values=units.convert(values, field.units, first.units)[0])


def _alike(first: Coordinates, other: Coordinates) -> bool:
    def same(ours: Axis, theirs: Axis) -> bool:
        if (ours.role, ours.numeric, ours.units) != (theirs.role, theirs.numeric, theirs.units):
            return False
        if ours.role == "time" or (first.tabular and other.tabular):  # a table may leave out stations
            return True
        return np.array_equal(ours.coordinates, theirs.coordinates) and (
            ours.xy is None or bool(np.all(ours.xy == theirs.xy))
        )

    sides = [(*coords.axes, *coords.fixed) for coords in (first, other)]
    if len(sides[0]) != len(sides[1]) or not all(map(same, *sides)):
        return False
    if first.mesh is not None and other.mesh is not None:
        return grids.same_cells(first, other)
    return not (first.located and grids.other_system(first, other))


def _join(fields: list[Field], source: Source) -> Field:
    first = fields[0].coords
    unions = [_union(list(pieces), source) for pieces in zip(*(field.coords.axes for field in fields), strict=True)]
    axes, codes = tuple(axis for axis, _ in unions), [positions for _, positions in unions]
    coords, position = replace(first, axes=axes, cells=None, in_order=False), first.position("time")
    shape = [axis.size for axis in axes if axis.role != "time"]
    if all(field.coords.size == field.coords.shape[position] * math.prod(shape) for field in fields):
        cubes = [np.moveaxis(field.values.reshape(field.coords.shape), position, 0) for field in fields]
        merged = _merged(np.concatenate(cubes), np.concatenate(codes[position]), axes[position], source)
        values = np.moveaxis(merged, 0, position).reshape(-1)
    else:
        where = [
            np.concatenate([piece[field.coords.along(i)] for field, piece in zip(fields, pieces, strict=True)])
            for i, pieces in enumerate(codes)
        ]
        cells = np.ravel_multi_index(where, coords.shape)
        coords = replace(coords, cells=np.unique(cells))
        times = axes[position].select(coords.along(position))
        values = _merged(np.concatenate([field.values for field in fields]), cells, times, source)
    notes = tuple(dict.fromkeys(note for field in fields for note in field.notes))
    origin = f"{fields[0].origin}, joined from {len(fields):,} files"
    return replace(fields[0], coords=coords, values=values, notes=notes, origin=origin)


def _merged(values: Floats, codes: Ints, times: Axis, source: Source) -> Floats:
    repeats = Repeats.of(codes)
    if source.duplicates is None and (conflict := repeats.conflict(values)):
        raise InputError(
            f"Two of its files give different values at {times.spell(conflict[0])} ({conflict[1]:.10g} and "
            f"{conflict[2]:.10g}). If they are different runs, tell them apart in the pattern. If they are one run "
            "that was restarted, set `duplicates` to `first` or `mean`."
        )
    return repeats.merge(values, source.duplicates, times.spell)


def _union(axes: list[Axis], source: Source) -> tuple[Axis, list[Ints]]:
    """One axis for all pieces, and where each piece's labels lie on it."""
    if axes[0].step:
        axis, codes = _dates(axes, source)
    elif all(np.array_equal(axes[0].coordinates, axis.coordinates) for axis in axes):
        return axes[0], [np.arange(axes[0].size)] * len(axes)
    else:
        labels, codes = np.unique(np.concatenate([axis.coordinates for axis in axes]), return_inverse=True)
        axis = replace(axes[0], size=labels.size, labels=labels, xy=None)
        if axis.role == "row":
            axis, codes = axis.select(slice(None, None, -1)), labels.size - 1 - codes
    return axis, np.split(codes, np.cumsum([axis.size for axis in axes])[:-1])


def _dates(axes: list[Axis], source: Source) -> tuple[Axis, Ints]:
    """The step is judged afresh, since a file of one or two dates does not show it."""
    steps = {axis.step for axis in axes if axis.size > 2 or axis.step != "day"}
    calendars = {axis.calendar for axis in axes} - {"standard"}  # a table shows `noleap` only in a leap year
    times = [axis.times or dates.Times(axis.coordinates) for axis in axes]
    if len(steps) > 1 or len(calendars) > 1 or len({each.offsets is None for each in times}) > 1:
        shown = list(dict.fromkeys(axis.describe() for axis in axes))[:3]
        raise InputError(f"Its files differ in their time step, calendar or time zone: {'; '.join(shown)}.")
    calendar = min(calendars, default="standard")

    def on_the_wall(stamps: Ints, axis: Axis, each: dates.Times) -> Ints:
        moved = axis.step == "instant" and each.offsets is not None
        return dates.later(stamps.T, each.offsets, calendar).T if moved else stamps

    def of_all(name: str) -> Ints | None:
        pieces = [getattr(each, name) for each in times]
        if any(piece is None for piece in pieces):
            return None
        return np.concatenate(pieces if name == "offsets" else list(map(on_the_wall, pieces, axes, times)))

    written = of_all("written")
    assert written is not None
    precision = next(iter(steps - {"instant"}), None)
    bounds = None if source.stamp else of_all("bounds")
    if precision in ("month", "year") and source.stamp and times[0].bounds is not None:
        precision = None  # it was judged from the stamps, which `stamp` has yet to place
    utc = any(axis.zone == "utc" for axis in axes)
    parsed = ParsedDates(written, precision, of_all("offsets"), bounds, utc=utc, climatology=times[0].climatology)
    axis, codes = parsed.on_axis(axes[0].name, source, calendar)
    return replace(axis, yearly_in=axis.yearly_in or axes[0].yearly_in), codes
