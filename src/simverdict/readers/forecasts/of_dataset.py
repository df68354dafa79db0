"""The forecasts in a Dataset: which coordinates are the start, the lead and the valid time."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Forecast, Hints, Lazy, LazyField, Part
from simverdict.data.leads import SECONDS
from simverdict.data.slots import Slots
from simverdict.data.wording import bare, fold, not_found, quote
from simverdict.errors import InputError, StudyError
from simverdict.readers import cf_names, cf_time
from simverdict.readers.cf_names import attribute
from simverdict.readers.forecasts import names
from simverdict.readers.forecasts.slots import Ahead, When, slots_from
from simverdict.readers.forecasts.taking import forecast_part, in_order, slot_axis
from simverdict.readers.labelled import Variable
from simverdict.readers.time_axis import ParsedDates

_FRACTIONS = {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}  # in which xarray may save durations


def with_forecast(variable: Variable, parts: list[Part], hints: Hints) -> list[Part]:
    """Return the parts of a variable, one for each of its members, as forecasts if that is what they are."""
    found = _Coordinates(variable, hints)
    if not found.is_forecast():
        return parts
    if variable.by in found.dimensions:  # each has starts or leads of its own
        if variable.members:
            raise InputError("Its members differ in their starts or leads.")
        pieces = (variable.dataset.isel({str(variable.by): at}) for at in range(len(parts)))
        alone = [_variable_in(each, variable, None) for each in pieces]
        return [
            with_forecast(own, [replace(part, load=Lazy(lambda own=own: own.open(None)))], hints)[0]  # type: ignore[misc]
            for own, part in zip(alone, parts, strict=True)
        ]
    if (start := found.only_start()) is not None:
        return [replace(part, forecast=Forecast(np.array([start]), found.is_stated)) for part in parts]
    slots, kept = found.slots()
    plain, dimensions = _variable_in(found.without_times(), variable, variable.by), found.slot_names
    taking = in_order(kept, dimensions)

    def values(member: int | None) -> LazyField:
        field = plain.open(member)
        return taking.of(field) if dimensions else _in_one_slot(field)

    loads = (Lazy(lambda at=at: values(at if variable.by else None)) for at in range(len(parts)))  # type: ignore[misc]
    return [
        forecast_part(replace(part, load=at), slots, variable.source) for part, at in zip(parts, loads, strict=True)
    ]


def _variable_in(dataset: xr.Dataset, like: Variable, by: str | None) -> Variable:
    return Variable(dataset, like.name, like.origin, like.source, by, borrowed=like.borrowed, members=like.members)


def _in_one_slot(field: LazyField) -> LazyField:
    whole = field.whole
    others = whole.coords.axes if whole.coords.keyed else ()
    return LazyField(replace(whole, coords=replace(whole.coords, axes=(slot_axis(1), *others))))


@dataclass(frozen=True, eq=False)
class _Coordinates:
    """The coordinates of a variable that the source or the CF conventions give a part in a forecast."""

    variable: Variable
    hints: Hints

    @cached_property
    def _items(self) -> dict[str, xr.Variable]:
        dims = set(self.variable.data.dims)
        items = self.variable.dataset.variables.items()
        return {str(name): item for name, item in items if set(item.dims) <= dims and name != self.variable.name}

    def _named(self, setting: str) -> str | None:
        if (given := getattr(self.variable.source, setting)) is None:
            return None
        if found := [name for name in self._items if fold(name) == fold(given)]:
            return found[0]
        raise InputError(not_found("coordinate", given, setting, list(self._items)))

    def _standard(self, standard_name: str) -> str | None:
        stated = (name for name, item in self._items.items() if attribute(item, "standard_name") == standard_name)
        taken = {self._named(setting) for setting in ("issued", "lead", "valid")}
        return next((name for name in stated if name not in taken), None)

    @cached_property
    def start(self) -> str | None:
        return self._named("issued") or self._standard("forecast_reference_time")

    @cached_property
    def lead(self) -> str | None:
        return self._named("lead") or self._standard("forecast_period") or self._named_as_lead()

    def _named_as_lead(self) -> str | None:
        for name, item in self._items.items():
            units = "s" if item.dtype.kind == "m" else attribute(item, "units")
            is_coordinate = name in self.variable.data.coords and item.dtype.kind in "fium" and " since " not in units
            if bare(name) == "horizon" and not (self._has_start or names.unit_named(units)):
                continue  # of a soil
            if is_coordinate and names.is_lead_name(name, units) and bare(name) not in map(bare, self.hints.key):
                return name
        return None

    @cached_property
    def _times(self) -> list[str]:
        """The other coordinates that hold times."""
        others = {name: item for name, item in self._items.items() if name not in (self.start, self.lead)}
        dated = [
            name for name, item in others.items() if item.dtype.kind == "M" or " since " in attribute(item, "units")
        ]
        return dated or [name for name, item in others.items() if cf_names.role(name, item) == "time"]

    @cached_property
    def valid(self) -> str | None:
        if named := self._named("valid"):
            return named
        called = [name for name in self._times if bare(name) in names.VALID_TIMES]
        stated = [name for name in self._times if attribute(self._items[name], "standard_name") == "time"]
        if not self._has_start:  # many writers call any time `time`, and a lead's own dimension casts doubt on it
            return next(iter(called or (stated if self.lead and not self._varies(self.lead) else [])), None)
        needed = {each for name in (self.start, self.lead) if name for each in self._varies(name)}
        for name in called + stated + self._times:
            if name in self.variable.sizes or needed <= set(self._varies(name)):
                return name if name in called + stated or not self.lead or self._varies(name) else None
        return None

    @property
    def _has_start(self) -> bool:
        return self.start is not None or self.hints.issued is not None

    @property
    def is_stated(self) -> bool:
        """Whether the study says that these are forecasts."""
        return bool(self.variable.source.issued or self.variable.source.lead or self.hints.issued is not None)

    def _varies(self, name: str) -> list[str]:
        return [str(each) for each, size in self._items[name].sizes.items() if size > 1]

    @cached_property
    def dimensions(self) -> list[str]:
        """The dimensions along which the times vary, the lead's first."""
        given = filter(None, (self.lead, self.valid, self.start))
        return list(dict.fromkeys(each for name in given for each in self._varies(name)))

    @property
    def slot_names(self) -> list[str]:
        return [f"slot {at}" for at in range(len(self.dimensions))]

    def is_forecast(self) -> bool:
        """Tell whether the variable holds forecasts, and stop if it seems to but they cannot be placed."""
        if not (self.start or self.lead):
            self._refuse_bare_lead()
            return False
        if self.variable.source.valid and not (self.start or self.is_stated):
            return False
        if not (self._has_start or self.valid):
            others = [each for each in self.variable.sizes if each not in self._varies(str(self.lead))]
            times = self._times or [each for each in others if each != self.variable.source.by]
            is_dated = self._times or (self._varies(str(self.lead)) and others and bare(str(self.lead)) != "step")
            if self.is_stated or (self.hints.forecasts and is_dated and self._ahead().values.any()):
                raise names.unplaced(str(self.lead), times)
            return False
        if not (self.lead or self.valid):
            if self.is_stated:
                raise names.without_lead(str(self.start))
            self._refuse_bare_lead()
            return False
        if not self.is_stated and self.lead and self.start in self.variable.sizes and not self._ahead().values.any():
            return False  # analyses
        if self.is_stated or not self.valid or self.only_start() is not None:
            return True
        # A series along its valid times, such as a model's that was restarted, may note its starts beside them.
        valid, is_dimension = self._items[self.valid].values, self.valid in self.variable.data.dims
        is_series = self.dimensions == self._varies(self.valid) and np.unique(valid).size == valid.size
        return not (is_series and (is_dimension or not self.start) and len(self.dimensions) < 2)

    def _refuse_bare_lead(self) -> None:
        """Stop at a dimension of leads that has no values."""
        for name in self.variable.sizes:
            if (
                self.hints.forecasts
                and bare(name) in names.LEADS - {"horizon"}
                and bare(name) not in map(bare, self.hints.key)
            ):
                raise StudyError(f"Its dimension {quote(name)} has no coordinate of numbers, so its leads are unknown.")

    def only_start(self) -> int | None:
        """Return the one start of a forecast whose own time, or time axis, is the valid time; else None."""
        if not (self.start and self.valid) or self._varies(self.start) or self.variable.source.lead:
            return None
        if self.dimensions not in ([], [self.valid]):
            return None
        try:
            start = self._when(self.start)[0].times
        except InputError:
            return None
        return int(start.stamps[0]) if isinstance(start, ParsedDates) else None

    def slots(self) -> tuple[Slots, Ints]:
        """Return the slots, and where each lies among all those of the `dimensions`."""
        sizes = {name: self.variable.dataset.sizes[name] for name in self.dimensions}

        def spread(name: str, numbers: Ints) -> Ints:
            item = self._items[name]
            return xr.Variable(item.dims, numbers.reshape(item.shape)).squeeze().set_dims(sizes).values.reshape(-1)

        times = {name: self._when(name) for name in (self.start, self.valid) if name}
        places = {name: spread(name, numbers) for name, (_, numbers) in times.items()}
        kept = np.flatnonzero(
            np.all([np.zeros(np.prod([1, *sizes.values()])) == 0, *(at >= 0 for at in places.values())], 0)
        )
        start, valid = (times[name][0].take(places[name][kept]) if name else None for name in (self.start, self.valid))
        if start is None and self.hints.issued is not None:
            start = When("{issued}", ParsedDates(np.full(kept.size, self.hints.issued)))
        lead = None
        if self.lead:
            lead, at = self._ahead(), spread(self.lead, np.arange(self._items[self.lead].size))[kept]
            lead = lead._replace(values=lead.values[at], bounds=None if lead.bounds is None else lead.bounds[at])
        return slots_from(start, lead, valid, self.variable.source), kept

    def _when(self, name: str) -> tuple[When, Ints]:
        """Return a coordinate's times, and the position among them of each of its values; −1 if it covers no time."""
        item, numbers = self._items[name], np.arange(self._items[name].size)
        dataset, methods = self.variable.dataset, attribute(self.variable.data.variable, "cell_methods")
        if time := cf_time.read(dataset, name, methods):
            if time.kept is not None:
                numbers[:], numbers[time.kept] = -1, np.arange(time.kept.size)
            return When(name, time.parsed, time.calendar), numbers
        if item.dtype.kind not in "fiu" or not np.isfinite(item.values).all():
            raise InputError(f"Its {quote(name)} holds neither dates nor numbers.")
        return When(name, cf_names.plain_labels(item.values.reshape(-1)), units=attribute(item, "units")), numbers

    def _ahead(self) -> Ahead:
        assert self.lead
        item = self._items[self.lead]
        if item.dtype.kind not in "fium":
            raise InputError(f"Its lead {quote(self.lead)} does not hold numbers.")
        units, seconds = attribute(item, "units"), None
        if item.dtype.kind == "m" or units in _FRACTIONS:
            seconds = 1 if item.dtype.kind == "m" else _FRACTIONS[units]
            units = unit if (unit := names.unit_named(units)) in SECONDS else "hour"

        def numbers(of: xr.Variable) -> Floats:
            return cf_names.plain_labels(of.values.reshape(-1)) * (seconds / SECONDS[units] if seconds else 1)

        edges = self.variable.dataset.variables.get(attribute(item, "bounds"))
        if edges is None or edges.size != 2 * item.size:
            return Ahead(self.lead, numbers(item), units)
        return Ahead(self.lead, numbers(item), units, numbers(edges.transpose(*item.dims, ...)).reshape(-1, 2))

    def without_times(self) -> xr.Dataset:
        """Return the dataset with plain numbered dimensions in the place of those of the times."""
        dataset, name = self.variable.dataset, self.variable.name
        flags = attribute(dataset.variables[name], "ancillary_variables").split()
        timed = [each for each in (self.start, self.lead, self.valid) if each]
        along = [key for key in self._items if self._varies(key) and set(self._varies(key)) <= set(self.dimensions)]
        dataset = dataset.drop_vars({*timed, *along, *self._times} - {*flags}).copy()
        dataset = dataset.rename_dims(dict(zip(self.dimensions, self.slot_names, strict=True)))
        if methods := attribute(dataset.variables[name], "cell_methods"):
            of_time = "|".join(map(re.escape, timed + self.dimensions))
            dataset.variables[name].attrs["cell_methods"] = re.sub(rf"\b({of_time}):", "time:", methods)
        numbers = {each: xr.Variable(each, np.arange(dataset.sizes[each])) for each in self.slot_names}
        return dataset.assign_coords(xr.Coordinates(numbers, indexes={}))
