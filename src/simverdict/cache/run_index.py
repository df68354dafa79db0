"""The runs of a build, read back from the shards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import cast

from simverdict.cache.shards import read_packed, read_rows
from simverdict.cache.store import Entry, Place, Store
from simverdict.ranking.scorecard.sharing import EvaluatedRun
from simverdict.ranking.scoring.evaluate import Evaluation
from simverdict.ranking.scoring.question import Question
from simverdict.study.runs import RunSpec, refuse_repeated_names

AGAIN = "It will be tried again next time."


class RunIndex:
    """The results of some specs, each at its place in a store."""

    def __init__(self, store: Store, specs: Sequence[RunSpec], places: Sequence[Place | None]) -> None:
        self.store, self.specs, self.places = store, specs, places
        self.copied: set[tuple[int, str | None]] = set()  # spec and part, where the job found the values unchanged
        self.contents: dict[tuple[int, int], str] = {}  # by spec and row, in a file of many runs
        self._entries = {batch: store.entries(batch) for batch in {place.batch for place in places if place}}

    def entry(self, spec: int) -> Entry:
        """Return the index entry of the spec with this number."""
        place = self.places[spec]
        assert place is not None
        return self._entries[place.batch][place.slot]

    def runs(self, questions: Sequence[Question]) -> list[EvaluatedRun]:
        """Return every run's evaluations without their numbers. A spec with a transient error is one failed run."""
        return named_runs(self.specs, self._evaluations(questions))

    def read_column(self, runs: Iterable[EvaluatedRun], column: str) -> Iterator[tuple[EvaluatedRun, list[memoryview]]]:
        """Yield some of its runs, each with one of its evaluation's lists of numbers, in the order of the shards."""
        by_batch = defaultdict[str, list[EvaluatedRun]](list)
        for run in sorted(runs, key=attrgetter("row")):
            by_batch[cast("Place", self.places[run.origin]).batch].append(run)
        for batch, own in by_batch.items():
            yield from zip(own, read_packed(self.store.shard(batch), column, [run.row for run in own]), strict=True)

    def _evaluations(self, questions: Sequence[Question]) -> Iterator[tuple[int, Evaluation, int]]:
        """Yield each evaluation with the number of its spec and its row, a batch at a time."""
        specs_at = defaultdict[str, list[int]](list)
        for number, place in enumerate(self.places):
            if place and (error := self.entry(number).transient_error):
                spec = self.specs[number]
                fields = questions[spec.target].target.fields_of(spec.sites)
                yield from ((number, Evaluation(None, field, f"{error} {AGAIN}"), -1) for field in fields)
            elif place:
                specs_at[place.batch].append(number)
        for batch, numbers in specs_at.items():
            by_slot = defaultdict[int, list[int]](list)  # copies of a file share a slot
            for number in numbers:
                by_slot[cast("Place", self.places[number]).slot].append(number)
            for row, (slot, content, reused, found) in enumerate(read_rows(self.store.shard(batch), scores=False)):
                for number in by_slot.get(slot, ()):
                    if reused:
                        self.copied.add((number, found.part))
                    if content:
                        self.contents[number, row] = content
                    yield number, found, row


def named_runs(specs: Sequence[RunSpec], found: Iterable[tuple[int, Evaluation, int]]) -> list[EvaluatedRun]:
    """Name each evaluation's run, and drop what a pattern caught of a reference or of the observations.

    Each comes between the number of its spec and its row in a shard.
    """
    runs = [
        EvaluatedRun(specs[at].name_of(each.part), specs[at].is_reference, specs[at].target, at, each, row)
        for at, each, row in found
    ]
    runs.sort(key=attrgetter("origin"))
    references = {(specs[run.origin].files[0], run.name, run.target) for run in runs if run.is_reference}

    def is_run(run: EvaluatedRun, spec: RunSpec) -> bool:
        if spec.holds_observed and spec.by_wildcard and run.evaluation.part is None and run.evaluation.reason:
            return len(runs) == 1
        return run.is_reference or (spec.files[0], run.name, run.target) not in references

    kept = [run for run in runs if is_run(run, specs[run.origin])]
    refuse_repeated_names(
        (run.name, specs[run.origin], [run.evaluation.field, run.evaluation.lead, *specs[run.origin].sites[:1]])
        for run in kept
    )
    return kept
