"""A run that comes in several files: those of the same places are joined along time, and the rest as tiles."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from simverdict.data import dates, limits, units
from simverdict.data.arrays import Floats, Ints, sorted_distinct
from simverdict.data.field import Axis, Coordinates, Field, Lazy, LazyField, Part, Scope, shared
from simverdict.data.selection import Selection, everything, shape_of, spanning, with_range
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.prepare.pieces import Piece, identity_of, in_file, varying_roles
from simverdict.prepare.space import grids
from simverdict.prepare.stated import with_fill, with_stated
from simverdict.prepare.tiles import mosaic
from simverdict.readers.missing import Repeats
from simverdict.readers.source import Source
from simverdict.readers.time_axis import ParsedDates


def run_parts(files: Sequence[Iterable[Part]], source: Source) -> Iterator[Part]:
    """Yield each run that the parts of one or more files make up, with what its source states, and still unread."""
    # Each file is filled by itself, so that a tile which was never written stays missing.
    filled = [(with_fill(part, source) for part in parts) for parts in files]
    for part in filled[0] if len(files) == 1 else joined_parts(filled, source):
        yield with_stated(part, source)


def joined_parts(files: Iterable[Iterable[Part]], source: Source) -> Iterator[Part]:
    """Yield one part for each run that any of the files holds a piece of."""
    pieces: dict[str | None, list[Part]] = {}
    for parts in files:
        for part in parts:
            pieces.setdefault(part.name, []).append(part)
    for parts in pieces.values():
        yield replace(parts[0], load=Lazy(partial(_open, parts, source)), forecast=None)


def _open(parts: Sequence[Part], source: Source) -> LazyField:
    opened, held = {}, 0
    for number, part in enumerate(parts, 1):
        with in_file(name := f"File {number:,} of its {len(parts):,}"):
            opened[name] = part.open()
        held += opened[name].header.values.size
        limits.check_values([held])
    varying = varying_roles([each.header.coords for each in opened.values()])
    pieces = [Piece.of(name, each, varying) for name, each in opened.items()]
    # A table may leave out stations, so tables are joined row by row.
    are_tables, by_place = any(piece.header.coords.tabular for piece in pieces), dict[object, list[Piece]]()
    for piece in pieces:
        axes = (axis for axis in piece.header.coords.axes if axis.role != "time" and not are_tables)
        fellows = by_place.setdefault(tuple(map(identity_of, axes)), [])
        fellows.append(piece)
        with in_file(piece.name):
            _check_alike(pieces[0].header, piece.header, _of_one_kind)
            _check_alike(fellows[0].header, piece.header, _of_the_same_places)
            if fellows[1:]:
                _check_has_times(piece.header.coords)
    if len(by_place) == 1:
        run = _join(pieces, source)
    else:
        tiles = [Piece.of("", _join(each, source)) if each[1:] else each[0] for each in by_place.values()]
        run = mosaic(tiles, source.duplicates, partial(_union, source=source))
    origin = f"{pieces[0].header.origin}, joined from {len(pieces):,} files"
    return replace(run, header=replace(run.header, origin=origin))


def _check_has_times(coords: Coordinates) -> None:
    time = coords.axis("time")
    is_map = coords.tabular and not coords.scattered and (coords.spatial or coords.axes[0].role == "place")
    if (time is None or time.labels is None) and not is_map:
        raise InputError(f"It holds {coords.describe()}, with no times along which to join it to the others.")


def _check_alike(first: Field, other: Field, alike: Callable[[Coordinates, Coordinates], bool]) -> None:
    if other is first:
        return
    if other.variable != first.variable or not alike(first.coords, other.coords):
        curvilinear = "" if other.coords.mesh is None else " Curvilinear tiles need an x and a y that have units."
        raise InputError(
            f"It holds {quote(other.variable)} on {other.coords.describe()}, but another holds {quote(first.variable)} "
            f"on {first.coords.describe()}. The files of a run may differ only in their times, or as tiles of one grid."
            + curvilinear
        )
    if other.members != first.members:
        raise InputError("Its members are not those of the first.")
    if other.meanings != first.meanings:
        raise InputError("Its `flag_values` or `flag_meanings` are not those of the first.")
    units.convert(np.zeros(1), other.units, first.units)


def _of_one_kind(first: Coordinates, other: Coordinates) -> bool:
    def kinds(coords: Coordinates) -> list[object]:
        facts = [(axis.role, axis.numeric, axis.units, axis.positive) for axis in (*coords.axes, *coords.fixed)]
        return [*facts, *(identity_of(axis) for axis in coords.fixed if axis.role != "time")]

    if kinds(first) != kinds(other):
        return False
    return (first.mesh is not None and other.mesh is not None) or not (
        first.located and grids.other_system(first, other)
    )


def _of_the_same_places(first: Coordinates, other: Coordinates) -> bool:
    axes = (pair for pair in zip(first.axes, other.axes, strict=True) if pair[0].role != "time")
    if first.tabular != other.tabular and any(identity_of(ours) != identity_of(theirs) for ours, theirs in axes):
        return False
    return first.mesh is None or other.mesh is None or grids.same_cells(first, other)


def _join(pieces: list[Piece], source: Source) -> LazyField:
    """Return the run that the pieces make up. Those that fill its lattice are read only as they are needed."""
    pieces = sorted(pieces, key=lambda piece: piece.times)
    first, stored = pieces[0].header, [piece.header.coords for piece in pieces]
    unions = [_union(list(axes), source) for axes in zip(*(coords.axes for coords in stored), strict=True)]
    axes, codes = tuple(axis for axis, _ in unions), [positions for _, positions in unions]
    coords = replace(first.coords, axes=axes, cells=None, in_order=False)
    position = coords.position("time") if coords.axis("time") else 0
    notes = tuple(dict.fromkeys(note for piece in pieces for note in piece.header.notes))
    header = replace(first, coords=coords, values=np.zeros(0), notes=notes)
    per_time = math.prod(axis.size for axis in axes if axis.role != "time")
    if coords.axis("time") and all(each.size == each.shape[position] * per_time for each in stored):
        header = replace(header, coords=shared(coords))
        return LazyField(header, partial(_fetch, header, pieces, codes[position], source), pieces[0].stored.chunk)
    where = [
        np.concatenate([piece[each.along(i)] for each, piece in zip(stored, positions, strict=True)])
        for i, positions in enumerate(codes)
    ]
    cells = np.ravel_multi_index(where, coords.shape)
    coords = replace(coords, cells=sorted_distinct(cells))
    read = [
        piece.read(whole, Scope(whole, limits.SLAB_VALUES), first.units)
        for piece, whole in zip(pieces, map(everything, stored), strict=True)
    ]
    times = axes[position].select(coords.along(position))
    coords = replace(coords, cells=None) if coords.size == math.prod(coords.shape) else coords
    values = _merged(np.concatenate([values for values, _ in read]), cells, times, source)
    notes = tuple(dict.fromkeys([*notes, *(note for _, said in read for note in said)]))
    return LazyField(replace(header, coords=coords, values=values, notes=notes))


def _fetch(
    header: Field, pieces: list[Piece], codes: list[Ints], source: Source, selection: Selection, scope: Scope
) -> tuple[Floats, tuple[str, ...]]:
    """Read a selection from the pieces that hold its times. `codes` are the positions of their times in the run."""
    position = header.coords.position("time")

    def own_times(times: Ints, of: Selection) -> Ints:
        return np.flatnonzero((times >= of[position].start) & (times < of[position].stop))

    cubes, found, notes = [], [], list[str]()
    for piece, times in zip(pieces, codes, strict=True):
        if not (inside := own_times(times, selection)).size:
            continue
        own = with_range(selection, position, spanning(inside))
        used = with_range(scope.used, position, spanning(own_times(times, scope.used), int(inside[0])))
        values, said = piece.read(own, scope._replace(used=used), header.units)
        cube = np.moveaxis(values.reshape(shape_of(own)), position, 0)
        cubes.append(cube if len(cube) == inside.size else cube[inside - inside[0]])
        found.append(times[inside])
        notes += said
    axis = header.coords.axes[position].select(selection[position])
    merged = _merged(np.concatenate(cubes), np.concatenate(found), axis, source)
    return np.moveaxis(merged, 0, position).reshape(-1), tuple(dict.fromkeys(notes))


def _merged(values: Floats, codes: Ints, times: Axis, source: Source) -> Floats:
    repeats = Repeats.of(codes)
    if source.duplicates is None and (conflict := repeats.conflict(values)):
        raise InputError(
            f"Two of its files give different values at {times.spell(conflict[0])} ({conflict[1]:.10g} and "
            f"{conflict[2]:.10g}). If they are different runs, tell them apart in the pattern. If they are one run "
            "that was restarted, set `duplicates` to `last`, `first` or `mean`."
        )
    return repeats.merge(values, source.duplicates, times.spell)


def _union(axes: list[Axis], source: Source) -> tuple[Axis, list[Ints]]:
    """Return one axis for all pieces, and where each piece's labels lie on it."""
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
    """Return the axis of all pieces' dates. Its step is judged afresh, as a file of one or two dates hides it."""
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
    if bounds is not None and not parsed.climatology:
        parsed = parsed.between(bounds, calendar)
    axis, codes = parsed.on_axis(axes[0].name, source, calendar)
    return replace(axis, yearly_in=axis.yearly_in or axes[0].yearly_in), codes
