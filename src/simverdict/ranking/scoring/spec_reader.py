"""Reading a spec's runs whole: with all their members, or with their intervals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from simverdict.data.wording import bare
from simverdict.errors import InputError
from simverdict.prepare.runs import Fault, PreparedRun
from simverdict.ranking.scoring.ensemble import RunWithInterval, as_plain, make_ensemble
from simverdict.ranking.scoring.target import Target
from simverdict.ranking.scoring.target_reader import ALL_FIELDS, LinedUp, TargetReader
from simverdict.readers.formats import InputFile
from simverdict.study.analysis import Analysis
from simverdict.study.ranking import RunSource
from simverdict.study.runs import RunSpec


class SpecReader(TargetReader):
    def __init__(self, target: Target, analysis: Analysis) -> None:
        super().__init__(target, analysis.preparation)
        self.min_coverage = analysis.min_coverage

    def runs(self, files: Sequence[InputFile], spec: RunSpec, source: RunSource) -> Iterator[LinedUp]:
        if not (spec.members or source.member or spec.replicates):
            return self._with_intervals(files, spec.sites, source, spec.holds_observed)
        return self._ensembles(files, spec, source)

    def gathered(self, part: str | None, members: Sequence[tuple[str, LinedUp]]) -> Iterator[LinedUp]:
        """A run's members, as one run for each field that any of them bears on."""
        by_field: dict[int, dict[str, PreparedRun | Fault]] = defaultdict(dict)
        for label, (field, run) in members:
            by_field[field][label] = run
        everywhere = by_field.pop(ALL_FIELDS, {})
        absent: dict[str, PreparedRun | Fault] = {label: Fault(None, "It has no value here.") for label, _ in members}
        for field, own in (by_field or {ALL_FIELDS: {}}).items():
            observed = self.target.fields[field]
            yield LinedUp(field, make_ensemble(part, absent | everywhere | own, observed, self.min_coverage))

    def _ensembles(self, files: Sequence[InputFile], spec: RunSpec, source: RunSource) -> Iterator[LinedUp]:
        waiting: dict[str | None, list[tuple[str, LinedUp]]] = defaultdict(list)
        labels = spec.members or [""] * len(files)
        for label in dict.fromkeys(labels):
            own = [at for at, each in enumerate(labels) if each == label]
            chosen = [files[at] for at in own], [spec.sites[at] for at in own] if spec.sites else []
            for part, members in self._members_in(*chosen, source, spec):
                found = [("/".join(filter(None, (label, inner))), each) for inner, each in members]
                if source.member and not spec.members:  # a file of many runs may not fit in memory
                    yield from self.gathered(part, found)
                else:
                    waiting[part] += found
        # A file that cannot be read at all is a failed member of every run that its fellows hold.
        unread = waiting.pop(None, []) if len(waiting) > 1 else []
        for part, members in waiting.items():
            yield from self.gathered(part, members + unread)

    def _members_in(
        self, files: Sequence[InputFile], sites: Sequence[str], source: RunSource, spec: RunSpec
    ) -> Iterator[tuple[str | None, list[tuple[str, LinedUp]]]]:
        """Each run's part, and the members that these files hold of it."""
        if not source.member:
            for each in self._with_intervals(files, sites, source, spec.holds_observed):
                run = (spec.replicates or {}).get(each.run.part or "")
                yield (run, [(each.run.part or "", each)]) if run else (each.run.part, [("", each)])
            return
        try:
            parts = self.names_in(files, sites, source, spec.holds_observed) if spec.holds_many else [None]
        except InputError as error:
            yield None, [("", LinedUp(ALL_FIELDS, Fault(None, str(error))))]
            return
        for part in (part for part in parts if part is None or source.by or bare(part) != bare(source.member)):
            chosen: dict[str, object] = {"variable": part} if source.columns else {}
            if source.by:
                chosen = {"where": (source.where or {}) | {source.by: [part]}}
            own = source.model_copy(update=chosen | {"by": source.member, "columns": None})
            yield (
                part,
                [(each.run.part or "", each) for each in self._with_intervals(files, sites, own, spec.holds_observed)],
            )

    def _with_intervals(
        self, files: Sequence[InputFile], sites: Sequence[str], source: RunSource, holds_observed: bool
    ) -> Iterator[LinedUp]:
        runs = self.read(files, sites, source, holds_observed)
        if not (interval := source.interval):
            yield from runs
            return
        ends = [
            {
                (field, run.part): run
                for field, run in self.read(files, sites, source.model_copy(update={"variable": name}), False)
            }
            for name in (interval.lower, interval.upper)
        ]
        for field, run in runs:
            found = [each.get((field, run.part)) or next(iter(each.values()), Fault(None, "")) for each in ends]
            yield LinedUp(field, with_interval(run, found[0], found[1], interval.level))


def with_interval(
    run: PreparedRun | Fault, lower: PreparedRun | Fault, upper: PreparedRun | Fault, level: float
) -> PreparedRun | Fault:
    """A run whose interval is unusable is still scored by its values."""
    if isinstance(run, Fault) or not run.aligned:
        return run
    ends = [
        each.values if isinstance(each, PreparedRun) and each.part == run.part else run.values * np.nan
        for each in (lower, upper)
    ]
    if fault := next((each for each in (lower, upper) if isinstance(each, Fault)), None):
        run = replace(run, notes=(*run.notes, f"Its interval cannot be scored. {fault.reason}"))
    elif not (ends[0] <= ends[1])[~np.isnan(run.values)].all():
        run = replace(
            run, notes=(*run.notes, "Its interval is missing or upside down at some points, so it has no score there.")
        )
    return RunWithInterval(**as_plain(run), lower=ends[0], upper=ends[1], level=level)
