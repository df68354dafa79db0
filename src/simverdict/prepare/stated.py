"""What a source states of its values that their file cannot, and that holds for every format."""

from dataclasses import replace
from functools import lru_cache, partial
from operator import attrgetter

import numpy as np

from simverdict.data import dates, units
from simverdict.data.arrays import Floats
from simverdict.data.field import Axis, Coordinates, Field, Lazy, LazyField, Part, Scope
from simverdict.data.selection import Selection
from simverdict.data.wording import number_text, quote
from simverdict.errors import InputError
from simverdict.prepare.time.periods import date_bound
from simverdict.readers.source import Source
from simverdict.readers.stated_crs import with_crs
from simverdict.readers.time_axis import ParsedDates

_DATING = ("start", "step", "stamp", "timezone")
_STATED = (*_DATING, "crs", "threshold", "fill", "circular")  # all that `as_stated` acts on
_stated = attrgetter(*_STATED)


def with_stated(part: Part, source: Source) -> Part:
    """Return a part, still unread, with what its source states of it."""
    is_silent = _stated(source).count(None) == len(_STATED)
    return part if is_silent else part.with_facts(partial(as_stated, source=source))


def as_stated(field: Field, source: Source) -> Field:
    """Return a field with what its source states of it, such as its first date."""
    coords = field.coords
    if source.start:
        coords = _dated(coords, Source(path="-", **{key: getattr(source, key) for key in _DATING}))
    elif source.issued or source.lead:  # `step` may be the unit of its leads
        pass
    elif (key := next((key for key in _DATING if getattr(source, key)), None)) and not _has_dates(coords):
        raise InputError(
            f"`{key}` can have no effect without dates, and it holds {coords.describe()}. "
            "Name its dates in `key`, or give it a `start`."
        )
    if source.crs:
        coords = with_crs(coords, source.crs)
    if source.threshold:
        field = replace(field, threshold=source.threshold.rule(field.units), units=None)
    if source.fill is not None:
        field = replace(field, fill_stated=True)
    if coords is field.coords and not source.circular:
        return field
    return replace(field, coords=coords, circular=source.circular or field.circular)


def with_fill(part: Part, source: Source) -> Part:
    """Return a part, still unread, with the number that its source's `fill` gives in the place of missing values."""
    if not isinstance(fill := source.fill, float):
        return part

    def filled(values: Floats) -> Floats:
        return np.where(np.isnan(values), np.float64(fill), values)

    def opened() -> LazyField:
        lazy = part.open()

        def fetch(selection: Selection, scope: Scope) -> tuple[Floats, tuple[str, ...]]:
            values, notes = (lazy.fetch or lazy.read)(selection, scope)
            return filled(values), notes

        notes = (*lazy.header.notes, f"Missing values were taken as {number_text(fill)}.")
        header = replace(lazy.header, values=filled(lazy.header.values), notes=notes)
        return LazyField(header, fetch if lazy.fetch else None, lazy.chunk)

    return replace(part, load=Lazy(opened))


def _has_dates(coords: Coordinates) -> bool:
    return any(axis.step for axis in (*coords.axes, *coords.fixed))


@lru_cache(maxsize=4)
def _dated(coords: Coordinates, source: Source) -> Coordinates:
    """Values without times follow one another by `step`. Times that are numbers count from `start`."""
    axis = coords.axis("time") or (coords.axes[0] if len(coords.axes) == 1 and coords.axes[0].numeric else None)
    if axis is None or _has_dates(coords):
        raise InputError(f"`start` dates a list of values or times that are numbers, but it holds {coords.describe()}.")
    assert source.start
    start = np.array([date_bound(source.start, "start")[0]])
    if dates.lacked_by("standard", start)[0]:
        raise InputError(f"Its `start`, {quote(source.start)}, is not a possible date.")
    if source.step in ("month", "year"):
        if (axis.coordinates % 1).any():
            raise InputError(f"Its {axis.describe()} are not whole {source.step}s, which differ in length.")
        parsed = ParsedDates(start + axis.coordinates.astype(np.int64) * dates.LENGTH[source.step])
    else:
        parsed = ParsedDates(dates.later(start, _milliseconds(axis, source.step), "standard"))
        if source.timezone:  # time runs on evenly, whatever the clocks do after the start
            at_start = ParsedDates(start).on_axis("", source)[0].times
            assert at_start and at_start.offsets is not None
            parsed = replace(parsed, offsets=np.repeat(at_start.offsets, axis.size))
    # Times in days may be six hours or a month apart, so there `step` is only their unit.
    stands_for_step = axis.labels is None or source.step in ("month", "year")
    source = source if stands_for_step else source.model_copy(update={"step": None})
    dated, codes = parsed.on_axis("date" if axis.labels is None else axis.name, source, "standard")
    if not np.array_equal(codes, np.arange(axis.size)):
        raise InputError(f"Its {axis.describe()} do not give rising dates from its `start`.")
    return coords.with_axis(coords.axes.index(axis), dated)


def _milliseconds(axis: Axis, step: str | None) -> np.ndarray:
    if step:
        times = axis.coordinates * dates.DURATION[step]
    elif axis.units and units.convertible(axis.units, "s"):
        times = units.convert(axis.coordinates, axis.units, "s")[0] * 1000
    else:
        raise InputError("`start` needs `step`: the time from one value to the next, or the unit of its times.")
    if np.abs(times).max() > 1e17:
        raise InputError(f"Its {axis.describe()} reach more than a million years from its `start`.")
    # 0.041667 days are meant to be an hour.
    grain = 1000 if np.diff(times).min(initial=np.inf) >= 59_000 else 1
    return np.round(times / grain).astype(np.int64) * grain
