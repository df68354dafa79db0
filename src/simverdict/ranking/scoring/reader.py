"""Reading a spec's runs, each with all its members and their intervals."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.field import ALL_MEMBERS
from simverdict.data.leads import Lead, spell_leads
from simverdict.data.wording import bare
from simverdict.errors import InputError, StudyError
from simverdict.measures.sums import Bounds
from simverdict.prepare.reading import BoundSource, HasLeads
from simverdict.prepare.runs import Fault, PreparedRun
from simverdict.ranking.scoring.field_reader import ALL_FIELDS, FieldReader
from simverdict.ranking.scoring.run import PLAIN, ReadMember, Run, blow_up, make_run
from simverdict.ranking.scoring.target import Target
from simverdict.readers.formats import Input
from simverdict.study.analysis import Analysis
from simverdict.study.ranking import RunSource
from simverdict.study.runs import RunSpec

if TYPE_CHECKING:
    from simverdict.prepare.forecasts import Forecasts

_ABSENT = ReadMember(Fault(None, "It has no value here."))


class LinedUp(NamedTuple):
    """One run against one observed field, or why it cannot be used."""

    field: int  # of the target; `ALL_FIELDS` for a fault that concerns them all
    run: Run | Fault
    lead: Lead | None = None


class _Found(NamedTuple):
    label: str
    field: int
    member: ReadMember


class SpecReader(FieldReader):
    """Reads whole runs for a target, from files or from a notebook's objects."""

    def __init__(self, target: Target, analysis: Analysis) -> None:
        super().__init__(target.without_leads, analysis.preparation)
        self.whole_target = target  # whose fields are numbered by lead too, once the leads are known
        self._largest = [float(max(-field.values.min(), field.values.max())) for field in self.target.fields]

    def runs(
        self, files: Sequence[Input], spec: RunSpec, source: RunSource, is_wanted: Callable[[int], bool] | None = None
    ) -> Iterator[LinedUp]:
        """Yield each run that the files hold, for each field that it bears on, as soon as it has all its members.

        Forecasts come one lead at a time, and a lead of which no field `is_wanted` may be passed over.
        """

        def counts(lead: Lead | None) -> bool:
            fields = (at for field in range(len(self.target.fields)) for at in self.whole_target.fields_at(field, lead))
            return any(is_wanted is None or is_wanted(field) for field in fields)

        for field, run, lead in self._at_each_lead(files, spec, source, counts):
            for number in [field] if field == ALL_FIELDS else self.whole_target.fields_at(field, lead):
                yield LinedUp(number, run, lead)
            del run  # or it is still held while the next is read

    def description(self, files: Sequence[Input], spec: RunSpec, source: RunSource) -> str:
        """Say how the files of a spec's first member are read, in a sentence or two."""
        if not spec.issued:
            with suppress(HasLeads):
                labels = spec.members or [PLAIN] * len(files)
                of_one = [file for file, label in zip(files, labels, strict=True) if label == labels[0]]
                return self.describe(of_one, spec.sites, source, spec.holds_observed)
        forecasts, inputs, spec = self._forecasts(files, spec)
        text = self.describe(inputs[:1], spec.sites[:1], source, spec.holds_observed)
        leads = [lead for lead in forecasts.found if lead]
        return f"Forecasts at leads of {spell_leads(leads, leads)}. At the first: {text}" if leads else text

    def _at_each_lead(
        self, files: Sequence[Input], spec: RunSpec, source: RunSource, counts: Callable[[Lead | None], bool]
    ) -> Iterator[LinedUp]:
        if not spec.issued:
            with suppress(HasLeads):  # which comes before any run
                yield from self._runs(files, spec, source)
                return
        forecasts, inputs, spec = self._forecasts(files, spec)
        for _ in forecasts:
            # Of a file of many runs, each shows its own leads only as it is read.
            is_needed = not forecasts.found or spec.holds_many or counts(forecasts.lead)
            for found in self._runs(inputs, spec, source) if is_needed else ():
                yield found._replace(lead=forecasts.lead)
                del found

    def _forecasts(self, files: Sequence[Input], spec: RunSpec) -> tuple["Forecasts", list[Input], RunSpec]:
        """Make one input of the files of each member and site, and return those with a spec that fits them."""
        from simverdict.prepare.forecasts import Forecasts

        forecasts, series = Forecasts(self._preparation), defaultdict[tuple[str, str], list[int]](list)
        for at in range(len(files)):
            series[spec.members[at] if spec.members else "", spec.sites[at] if spec.sites else ""].append(at)
        inputs = [
            forecasts.input_of([files[at] for at in own], [spec.issued[at] for at in own] if spec.issued else ())
            for own in series.values()
        ]
        members, sites = zip(*series, strict=True)
        return forecasts, inputs, spec._replace(members=spec.members and members, sites=spec.sites and sites)

    def _runs(self, files: Sequence[Input], spec: RunSpec, source: RunSource) -> Iterator[LinedUp]:
        if not (spec.members or spec.replicates or source.member or source.interval):  # nothing to wait for
            for field, run in self.read(files, spec.sites, source, spec.holds_observed):
                yield LinedUp(field, make_run(run.part, {PLAIN: ReadMember(run)}, self._largest[field]))
                del run  # or it is still held while the next is read
            return
        waiting: dict[str | None, list[_Found]] = defaultdict(list)
        labels = spec.members or [PLAIN] * len(files)
        for label in dict.fromkeys(labels):
            own = [at for at, each in enumerate(labels) if each == label]
            chosen = [files[at] for at in own], [spec.sites[at] for at in own] if spec.sites else []
            for part, found in self._members_in(*chosen, source, spec):
                if spec.members or (spec.replicates and not source.member):
                    waiting[part] += [at._replace(label="/".join(filter(None, (label, at.label)))) for at in found]
                else:  # a file of many runs may not fit in memory
                    yield from self._gathered(part, found)
                del found  # or it is still held while the next is read
        # A file that cannot be read at all is a failed member of every run that its fellows hold.
        unread = waiting.pop(None, []) if len(waiting) > 1 else []
        for part, found in waiting.items():
            yield from self._gathered(part, found + unread)

    def _gathered(self, part: str | None, found: Sequence[_Found]) -> Iterator[LinedUp]:
        by_field: dict[int, dict[str, ReadMember]] = defaultdict(dict)
        for label, field, member in found:
            by_field[field][label] = member
        common = dict.fromkeys((each.label for each in found), _ABSENT) | by_field.pop(ALL_FIELDS, {})
        for field, own in (by_field or {ALL_FIELDS: {}}).items():
            yield LinedUp(field, make_run(part, common | own, self._largest[field]))

    def _members_in(
        self, files: Sequence[Input], sites: Sequence[str], source: RunSource, spec: RunSpec
    ) -> Iterator[tuple[str | None, list[_Found]]]:
        """Yield each run's part, with the members that these files hold of it."""
        if not source.member:
            for each in self._with_bounds(files, sites, source, spec.holds_observed):
                run = (spec.replicates or {}).get(each.label)
                yield (run, [each]) if run else (each.member.prepared.part, [each._replace(label=PLAIN)])
                del each
            return
        try:
            parts = self.names_in(files, sites, source, spec.holds_observed) if spec.holds_many else [None]
        except InputError as error:
            yield None, [_Found(PLAIN, ALL_FIELDS, ReadMember(Fault(None, str(error))))]
            return
        for part in (part for part in parts if part is None or source.by or bare(part) != bare(source.member)):
            chosen: dict[str, object] = {"variable": part} if source.columns else {}
            if source.by:
                chosen = {"where": (source.where or {}) | {source.by: [part]}}
            own = source.model_copy(update=chosen | {"by": source.member, "columns": None})
            is_simple = not (spec.members or spec.holds_observed or source.interval)
            found = self._together(files, sites, own) if is_simple else None
            if found is None:
                found = list(self._with_bounds(files, sites, own, spec.holds_observed))
            if found:
                yield part, list(map(_in_terms_of_member, found))
            del found

    def _together(self, files: Sequence[Input], sites: Sequence[str], source: RunSource) -> list[_Found] | None:
        """Return the members, as one array if their format allows; None if any must be judged by itself."""
        try:
            read = list(self.read(files, sites, source, False, together=True))
        except StudyError:
            return None
        names = {run.part for _, run in read}
        if None in names or (ALL_MEMBERS in names and len(names) > 1):
            return None
        for field, run in read if ALL_MEMBERS in names else ():
            if isinstance(run, Fault) or blow_up(run.values, self._largest[field]):
                return None
        return [_Found(run.part or "", field, ReadMember(run)) for field, run in read]

    def _with_bounds(
        self, files: Sequence[Input], sites: Sequence[str], source: RunSource, holds_observed: bool
    ) -> Iterator[_Found]:
        """Yield each set of values, labelled by its part, with the interval that the source names."""
        interval, ends = source.interval, []
        for name in (interval.lower, interval.upper) if interval else ():
            read = self.read(files, sites, BoundSource.of(source, name), False)
            ends.append({(field, end.part): end for field, end in read})
        for field, run in self.read(files, sites, source, holds_observed):
            member = ReadMember(run)
            if interval and isinstance(run, PreparedRun):
                lower, upper = (each.get((field, run.part)) or _first_fault(each) for each in ends)
                member = _with_interval(run, lower, upper, interval.level, self.target.fields[field].as_read.circular)
            yield _Found(run.part or "", field, member)
            del run, member


def _in_terms_of_member(found: _Found) -> _Found:
    """Name `member` in a fault, since the reader was given it as `by`."""
    if not isinstance(fault := found.member.prepared, Fault):
        return found
    return found._replace(member=ReadMember(Fault(fault.part, fault.reason.replace("`by`", "`member`"))))


def _first_fault(ends: dict[tuple[int, str | None], PreparedRun | Fault]) -> Fault:
    return next((each for each in ends.values() if isinstance(each, Fault)), Fault(None, "It has no bounds here."))


def _with_interval(
    run: PreparedRun, lower: PreparedRun | Fault, upper: PreparedRun | Fault, level: float, period: float | None
) -> ReadMember:
    """Give a run its interval. One whose interval is unusable is still scored by its values."""
    low, high = (each.values if isinstance(each, PreparedRun) else run.values * np.nan for each in (lower, upper))
    if run.reversed:
        low, high = high, low
    if period:
        low, high = _around(run.values, low, high, period)
    note = None
    if fault := next((each for each in (lower, upper) if isinstance(each, Fault)), None):
        note = f"Its interval cannot be scored. {fault.reason.replace('`variable`', '`interval`')}"
    elif run.aggregated:
        low = high = run.values * np.nan
        note = "Its interval cannot be scored: that of a mean or a total does not follow from those of its parts."
    elif not (low <= high)[~np.isnan(run.values)].all():
        note = "Its interval is missing or upside down at some points, so it has no score there."
    return ReadMember(replace(run, notes=(*run.notes, note)) if note else run, Bounds(low, high, level))


def _around(angles: Floats, low: Floats, high: Floats, period: float) -> tuple[Floats, Floats]:
    """Return the arc from `low` on to `high`, turned so that its middle is within half a turn of the angles."""
    width = (high - low) % period
    low = low - period * np.round((low + width / 2 - angles) / period)
    return low, low + width
