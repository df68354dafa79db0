"""Finding the runs that an input holds, and handing each to the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simverdict.data.field import Lazy, Part
from simverdict.data.wording import count, fold, listing, quote
from simverdict.errors import InputError, StudyError
from simverdict.prepare.join import run_parts
from simverdict.prepare.observed import describe
from simverdict.prepare.runs import Fault, PreparedRun, RunPreparer
from simverdict.readers import formats
from simverdict.readers.formats import InputFile
from simverdict.readers.selection import label_key
from simverdict.readers.source import Source

Files = InputFile | Sequence[InputFile]  # several are the pieces of the same runs, along time
_COPY_TOLERANCE = 1e-3  # of the observed range: a copy may be rounded


class RunReader(RunPreparer):
    def convert(self, data: Any) -> PreparedRun | Fault:
        paired = self.observed.compare == "paired"
        return self.prepare(
            Part(None, "", Lazy(partial(formats.open_object, data, self.observed.hints(), paired=paired)))
        )

    def read(self, file: Files, source: Source, *, holds_observed: bool) -> Iterator[PreparedRun | Fault]:
        """Each run in a file, which is read once. `holds_observed` says that the observations are in it too."""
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
        """The runs in a file, yet to be loaded and lined up. A fault of the whole file raises `InputError`."""
        hints = self.observed.hints()
        # Where `by` or `where` tells runs from observations, they share a column. Otherwise they cannot.
        if holds_observed and not (source.by or source.where) and source.sheet == self.observed.sheet:
            hints = replace(hints, taken=self.observed.variable)

        def parts_of(each: InputFile) -> Iterator[Part]:
            return (
                part for part in each.parts(source, hints) if not (holds_observed and self._is_observed(part, source))
            )

        files = file if isinstance(file, Sequence) else [file]
        yield from run_parts([parts_of(each) for each in files], source)

    def describe(self, file: Files, source: Source, *, holds_observed: bool = False) -> str:
        """How a file is read, in a sentence or two."""
        names, text = [], ""
        try:
            for part in self.parts(file, source, holds_observed):
                text = text or _described(part)
                names += [] if part.name is None else [part.name]
        except InputError as error:
            return str(error)
        return f"{count(len(names), 'run')}: {listing(names, 5)}. The first: {text}" if names else text

    def _is_observed(self, part: Part, source: Source) -> bool | None:
        """None where the two sides choose their rows by different columns, so that only the values can tell."""
        if part.variable != self.observed.variable or fold(source.sheet or "") != fold(self.observed.sheet or ""):
            return False
        chosen = (source.where or {}) | ({source.by: [str(part.name)]} if source.by else {})
        theirs = {fold(name): set(map(label_key, labels)) for name, labels in chosen.items()}
        ours = {fold(name): set(map(label_key, labels)) for name, labels in self.observed.where.items()}
        if not all(theirs[name] <= ours[name] for name in ours.keys() & theirs.keys()):
            return False
        return ours.keys() <= theirs.keys() or None

    def _is_copy(self, run: PreparedRun | Fault, tolerance: float) -> bool:
        """Many models write the observations out again, beside their own result."""
        values = self.observed.values
        if isinstance(run, Fault) or run.values.size != values.size:
            return False
        return bool(np.nanmax(np.abs(run.values - values)) <= tolerance * np.ptp(values))


def _copied(part: Part) -> Fault:
    return Fault(
        part.name,
        f"Its {quote(part.variable)} is a copy of the observations, and it holds other numbers too. "
        "Set `variable` of the simulations to the one to compare.",
    )


def _described(part: Part) -> str:
    try:
        return describe(part.load())
    except InputError as error:
        return str(error)
