"""Finding the runs that an input holds, and handing each to the steps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np

from simverdict.data import units
from simverdict.data.field import Field, Hints, Part
from simverdict.data.wording import count, fold, listing, quote
from simverdict.errors import InputError, StudyError
from simverdict.prepare.join import run_parts
from simverdict.prepare.observed import describe
from simverdict.prepare.runs import Fault, PreparedRun, RunPreparer
from simverdict.readers.formats import Input
from simverdict.readers.selection import label_key
from simverdict.readers.source import Source

Files = Input | Sequence[Input]  # several are the pieces of the same runs, along time
_COPY_TOLERANCE = 1e-3  # of the observed range: a copy may be rounded


class HasLeads(Exception):
    """The files may hold forecasts from several starts, which are read one lead at a time."""


class BoundSource(Source):
    """One end of an interval: another variable of the same source, which shares what is stated of its values."""

    of_variable: str | None = None

    @classmethod
    def of(cls, source: Source, variable: str) -> "BoundSource":
        """Return the source of the bound in `variable`."""
        keys = {name: getattr(source, name) for name in Source.model_fields}
        return cls.model_construct(None, **keys | {"variable": variable, "of_variable": source.variable})

    def of_values(self) -> Source:
        """Return the source of the values that it bounds."""
        keys = {name: getattr(self, name) for name in Source.model_fields}
        return Source.model_construct(None, **keys | {"variable": self.of_variable})


class RunReader(RunPreparer):
    """Finds the runs in an input by the observed key and variable, and prepares them."""

    def read(self, file: Files, source: Source, *, holds_observed: bool) -> Iterator[PreparedRun | Fault]:
        """Yield each run in a file, which is read once. `holds_observed` says that the observations are in it too."""
        try:
            for part in self.parts(file, source, holds_observed):
                if holds_observed and self.preparation.compare == "auto" and not self.observed.stored.keyed:
                    raise StudyError(
                        "The observations and the runs are in one table that has no key, so its rows may or may not "
                        "belong together. Set `compare: paired` if each row is one point, or `compare: distribution`."
                    )
                run = self.prepare(part)
                if part.parameters and isinstance(run, PreparedRun):
                    run = replace(run, parameters=part.parameters)
                if holds_observed and self._is_observed(part, source) is None and self._is_copy(run, tolerance=0):
                    continue
                yield _copied(part) if part.guessed and self._is_copy(run, _COPY_TOLERANCE) else run
        except InputError as error:
            yield Fault(None, str(error))

    def parts(self, file: Files, source: Source, holds_observed: bool) -> Iterator[Part]:
        """Yield the runs in a file, yet to be loaded and lined up. A fault of the whole file raises `InputError`."""
        if isinstance(source, BoundSource):
            of_values = source.of_values()
            values = {part.name: part for part in self.parts(file, of_values, holds_observed)}
            for part in self.parts(file, of_values.model_copy(update={"variable": source.variable}), False):
                yield Part(part.name, part.variable, partial(_as_bound, part, values.get(part.name, part)))
            return
        hints = self._hints
        # Where `by` or `where` tells runs from observations, they share a column. Otherwise they cannot.
        if holds_observed and not (source.by or source.where) and source.sheet == self.observed.sheet:
            hints = replace(hints, taken=self.observed.variable)

        def parts_of(each: Input) -> Iterator[Part]:
            parts = iter(each.parts(source, hints))
            return (part for part in parts if not self._is_observed(part, source)) if holds_observed else parts

        files = file if isinstance(file, Sequence) else [file]
        yield from run_parts(_unless_forecasts([parts_of(each) for each in files], source, hints), source)

    @cached_property
    def _hints(self) -> Hints:
        return self.observed.hints()

    def describe(self, file: Files, source: Source, *, holds_observed: bool = False) -> str:
        """Say how a file is read, in a sentence or two."""
        names, text = [], ""
        try:
            for part in self.parts(file, source, holds_observed):
                text = text or _described(part)
                names += [] if part.name is None else [part.name]
        except InputError as error:
            return str(error)
        return f"{count(len(names), 'run')}: {listing(names, 5)}. The first: {text}" if names else text

    def _is_observed(self, part: Part, source: Source) -> bool | None:
        """Tell whether a part is the observations; None where only its values can tell, as it is chosen otherwise."""
        if part.variable != self.observed.variable or fold(source.sheet or "") != fold(self.observed.sheet or ""):
            return False
        chosen = (source.where or {}) | ({source.by: [str(part.name)]} if source.by else {})
        theirs = {fold(name): set(map(label_key, labels)) for name, labels in chosen.items()}
        ours = {fold(name): set(map(label_key, labels)) for name, labels in self.observed.where.items()}
        if not all(theirs[name] <= ours[name] for name in ours.keys() & theirs.keys()):
            return False
        return ours.keys() <= theirs.keys() or None

    def _is_copy(self, run: PreparedRun | Fault, tolerance: float) -> bool:
        """Tell whether a run is the observations, which many models write out again beside their own result."""
        values = self.observed.values
        if isinstance(run, Fault) or run.values.size != values.size:
            return False
        most = tolerance * self._observed_range
        if abs(run.values.flat[0] - values[0]) > most:  # as for nearly every run
            return False
        return bool(np.nanmax(np.abs(run.values - values)) <= most)

    @cached_property
    def _observed_range(self) -> float:
        return float(np.ptp(self.observed.values))


def _unless_forecasts(files: list[Iterator[Part]], source: Source, hints: Hints) -> Sequence[Iterable[Part]]:
    """Return each file's parts, or raise `HasLeads` if they may be forecasts by lead."""
    firsts = [list(islice(parts, 1)) for parts in files]
    if hints.forecasts and any(part.forecast for parts in firsts for part in parts):
        from simverdict.prepare.forecasts import may_have_leads

        if may_have_leads(firsts, source):
            raise HasLeads
    return list(map(chain, firsts, files))


def _as_bound(bound: Part, values: Part) -> Field:
    """Load a bound as the quantity that its values are, and in their units."""
    own, field = bound.load(), values.load()
    numbers = own.values
    if own.units and field.units and own.units != field.units:
        numbers = units.convert(numbers.copy(), own.units, field.units, "difference" if field.difference else "other")[
            0
        ]
    return replace(field, coords=own.coords, values=numbers, units=field.units or own.units, notes=(), repeated=0)


def _copied(part: Part) -> Fault:
    return Fault(
        part.name,
        f"Its {quote(part.variable)} is a copy of the observations, and it holds other numbers too. "
        "Set `variable` of the simulations to the one to compare.",
    )


def _described(part: Part) -> str:
    try:
        return describe(part.open().header)
    except InputError as error:
        return str(error)
