"""Files of forecasts as an input for each lead, in which every value stands at its valid time."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from simverdict.data.arrays import Ints, sorted_distinct
from simverdict.data.field import Axis, Field, Forecast, Hints, Lazy, LazyField, Part, shared
from simverdict.data.leads import Lead, common_unit
from simverdict.data.slots import Slots
from simverdict.data.wording import quote
from simverdict.errors import InputError, StudyError
from simverdict.prepare.join import joined_parts
from simverdict.prepare.settings import Preparation
from simverdict.readers.forecasts.slots import ValidTimes, joined_slots, slots_of_axis, start_in_path
from simverdict.readers.forecasts.taking import Taking, slot_numbers
from simverdict.readers.formats import Input
from simverdict.readers.source import Source

HELD = 1 / 32  # values for each byte of `memory`: a quarter of it


class Forecasts:
    """Hands out the leads of some files one at a time. Each is known once a file that has it has been read."""

    def __init__(self, preparation: Preparation) -> None:
        self.preparation, self.room = preparation, int(HELD * preparation.memory_bytes)
        self.found: list[Lead | None] = []  # None stands for runs that turn out to be plain series
        self.at = 0

    def __iter__(self) -> Iterator[None]:
        """Move to each lead in turn."""
        while self.at < max(len(self.found), 1):
            yield
            self.at += 1

    @property
    def lead(self) -> Lead | None:
        """The lead that the inputs now hold."""
        return self.found[self.at] if self.found else None

    def add(self, leads: Sequence[Lead | None]) -> None:
        """Note the leads that are new, in whatever unit."""
        known = {_in_unit_of(leads[0], each) for each in self.found}
        self.found += [each for each in leads if each not in known]

    def input_of(self, files: Sequence[Input], issued: Sequence[str]) -> Input:
        """Return the files of one series as one input. `issued` is each file's start, where its path says."""
        return _AtLead(self, files, issued, {})


@dataclass(frozen=True, eq=False)
class _AtLead(AbstractContextManager):
    forecasts: Forecasts
    files: Sequence[Input]
    issued: Sequence[str]
    read: dict[tuple[str, Hints], "_Joined"]
    label: str = ""

    def __exit__(self, *error: Any) -> None:
        """The files are closed by whoever opened them."""

    def parts(self, source: Source, hints: Hints) -> Iterator[Part]:
        """Yield each run or member that has the present lead."""
        if (key := (source.model_dump_json(), hints)) not in self.read:
            starts: list[int | None] = [start_in_path(each, source) for each in self.issued]
            starts = starts or [None] * len(self.files)
            parts = [_parts_of(file, source, hints, start) for file, start in zip(self.files, starts, strict=True)]
            joined = self.read[key] = _Joined(parts, source, hints, self.forecasts)
            self.forecasts.add(joined.leads)
        return self.read[key].at(self.forecasts.lead)


def _parts_of(file: Input, source: Source, hints: Hints, start: int | None) -> list[Part]:
    parts = list(file.parts(source, replace(hints, issued=start)))
    if start is None:
        return parts
    return [
        replace(each, forecast=replace(each.forecast or Forecast(np.array([start])), stated=True)) for each in parts
    ]


def may_have_leads(files: Sequence[Sequence[Part]], source: Source) -> bool:
    """Tell whether some files' parts are forecasts from more than one start."""
    forecasts = [part.forecast for parts in files for part in parts[:1] if part.forecast]
    if not forecasts or (source.valid and not (source.issued or source.lead or any(at.stated for at in forecasts))):
        return False
    return any((each.starts != forecasts[0].starts[0]).any() for each in forecasts)


class _Joined:
    """The runs or members that one source takes from some files, each with all its slots."""

    def __init__(self, files: list[list[Part]], source: Source, hints: Hints, forecasts: Forecasts) -> None:
        self._files, self._source, self._hints, self._forecasts = files, source, hints, forecasts
        self._opened: dict[str | None, LazyField | InputError] = {}

    @cached_property
    def _numbered(self) -> tuple[Slots, list[Part]]:
        """The slots of all the files, and each run with their numbers as its times."""
        firsts: dict[Slots, int] = {}
        files, total = [], 0
        for parts in self._files:
            files.append(own := list[Part]())
            of_axes: dict[Axis, Slots] = {}
            for part in parts:
                slots, values = _slots_and_values(part, of_axes)
                if slots not in firsts:
                    firsts[slots], total = total, total + slots.leads.size
                own.append(values.with_facts(partial(_numbered_from, firsts[slots])) if firsts[slots] else values)
        runs = files[0] if len(files) == 1 else list(joined_parts(files, self._source))
        return joined_slots(list(firsts)), runs

    @cached_property
    def leads(self) -> list[Lead | None]:
        """The leads, from the shortest; or just None, if the files are one series."""
        # One run of a file of forecasts is a forecast too, even if it has a single start.
        follows = any(self._forecasts.found) and all(part.forecast for parts in self._files for part in parts)
        if not any(self._files) or not (follows or may_have_leads(self._files, self._source)):
            return [None]
        slots = self._numbered[0]
        stated = any(part.forecast and part.forecast.stated for parts in self._files for part in parts)
        overlap = sorted_distinct(slots.valid.written).size < slots.leads.size
        if not (follows or (slots.leads.any() and (stated or overlap))):  # analyses, or a simulation that was restarted
            return [None]
        return [Lead(value, slots.unit) for value in sorted_distinct(slots.leads).tolist()]

    def at(self, lead: Lead | None) -> Iterator[Part]:
        """Yield the runs that have a lead, each as a field at its valid times."""
        if (lead := _in_unit_of(self.leads[0], lead)) not in self.leads:
            return
        if lead is None:
            plain = [[replace(part, forecast=None) for part in parts] for parts in self._files]
            yield from plain[0] if len(plain) == 1 else joined_parts(plain, self._source)
            return
        for part in self._numbered[1]:
            if isinstance(field := self._open(part), InputError):
                yield replace(part, load=partial(_raise, field))
            elif taking := self._takings.of(lead, slot_numbers(field)):
                yield replace(part, load=Lazy(partial(self._take, part, taking)))

    def _open(self, part: Part) -> LazyField | InputError:
        if part.name not in self._opened:
            try:
                self._opened[part.name] = part.open()
            except InputError as error:
                self._opened[part.name] = error
        return self._opened[part.name]

    def _take(self, part: Part, taking: Taking) -> LazyField:
        """Take one lead. While there is room all the leads are read at once, which is much quicker."""
        field = self._opened[part.name]
        if isinstance(field, InputError):
            raise field
        if field.is_held:
            return taking.of(field)
        size = field.header.coords.size
        # To put the slots in order may take a copy, which matters once all the members are read together.
        needed = size * (2 if field.header.members and not field.hold else 1)
        if needed <= self._forecasts.room:
            try:
                field = self._opened[part.name] = field.held()
            except InputError as error:  # it would be the same at each lead
                self._opened[part.name] = error
                raise
            self._forecasts.room -= size
        return taking.of(field)

    @cached_property
    def _takings(self) -> "_Takings":
        key = shared(self._numbered[0]), self._source.model_dump_json(), self._hints.step
        if not (kept := _kept_takings(key)):
            kept.append(_Takings(key[0], self._source, self._hints))
        return kept[0]


class _Takings:
    """How to take each lead from values that have some slots. Most forecasts of a study have the same slots."""

    def __init__(self, slots: Slots, source: Source, hints: Hints) -> None:
        self._slots, self._duplicates = slots, source.duplicates
        self._valid_times = ValidTimes(slots, source, hints.step)
        self._known: dict[tuple[Lead, bytes], Taking | None] = {}

    def of(self, lead: Lead, numbers: Ints) -> Taking | None:
        """Return the taking of a lead from the slots with these numbers; None if none of them has it."""
        if (key := (lead, numbers.tobytes())) not in self._known:
            self._known[key] = self._new(lead, numbers)
        return self._known[key]

    def _new(self, lead: Lead, numbers: Ints) -> Taking | None:
        if not (chosen := np.flatnonzero(self._slots.leads[numbers] == lead.value)).size:
            return None
        axis, codes = self._valid_times.of(numbers[chosen])
        axis = replace(axis, at_one_lead=True, skipped_step=self._skipped_step(axis))
        return Taking(chosen, axis, codes, self._duplicates)

    def _skipped_step(self, axis: Axis) -> float:
        """Return the step of the forecasts, if one lead has its values further apart; and else 0."""
        if self._slots.valid.bounds is not None or axis.size < 2:
            return 0
        own, of_all = (np.median(np.diff(each.coordinates)) for each in (axis, self._valid_times.of_all[0]))
        return float(of_all) if own > 1.5 * of_all else 0


@lru_cache(maxsize=2)
def _kept_takings(key: Hashable) -> list[_Takings]:
    return []


def _in_unit_of(other: Lead | None, lead: Lead | None) -> Lead | None:
    return lead.to(other.unit) if lead and other and common_unit([lead.unit, other.unit]) else lead


def _raise(error: InputError) -> Field:
    raise error


def _slots_and_values(part: Part, of_axes: dict[Axis, Slots]) -> tuple[Slots, Part]:
    """Return a part's slots, and the part with their numbers as its times."""
    if (forecast := part.forecast) is None:
        raise InputError("Some of its files are forecasts, but others do not say when they started.")
    if forecast.slots and forecast.values:
        return forecast.slots, replace(part, load=forecast.values.load, forecast=None)
    field = part.open()
    coords = field.header.coords
    if coords.axis("time") is None and (date := next((axis for axis in coords.fixed if axis.step), None)):
        whole, others = field.whole, coords.axes if coords.keyed else ()
        coords = replace(coords, axes=(date, *others), fixed=tuple(at for at in coords.fixed if at is not date))
        field = LazyField(replace(whole, coords=coords))
    if (axis := coords.axis("time")) is None or not axis.step:
        raise StudyError(
            f"It holds {coords.describe()}, so nothing says when each value is valid. Give it dates, or name its `lead`"
            f"{f', such as {quote(axis.name)}' if axis and axis.numeric else ''}."
        )
    if axis not in of_axes:
        # A few dates of a table may pass over a 29 February without being of another calendar.
        guessed = coords.tabular and axis.calendar == "noleap"
        of_axes[axis] = slots_of_axis(int(forecast.starts[0]), replace(axis, calendar="standard") if guessed else axis)
    numbered = Axis("slot", "time", axis.size, np.arange(axis.size, dtype=np.float64))
    header = replace(field.header, coords=shared(coords.with_axis(coords.position("time"), numbered)))
    values = LazyField(header, field.fetch)
    return of_axes[axis], replace(part, load=Lazy(lambda: values), forecast=None)


def _numbered_from(first: int, field: Field) -> Field:
    position = field.coords.position("time")
    axis = field.coords.axes[position]
    return replace(field, coords=field.coords.with_axis(position, replace(axis, labels=axis.coordinates + first)))
