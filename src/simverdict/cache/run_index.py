"""The runs of a build, read back from the shards."""

from collections import defaultdict
from collections.abc import Sequence

from simverdict.cache.scratch_scores import ScratchScores
from simverdict.cache.shards import Row, read_rows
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
        self.contents: dict[
            tuple[int, str | None, int, float | None], str
        ] = {}  # by spec, part, field and lead, in a file of many runs
        self._entries = {batch: store.entries(batch) for batch in {place.batch for place in places if place}}

    def entry(self, spec: int) -> Entry:
        """Return the index entry of the spec with this number."""
        place = self.places[spec]
        assert place is not None
        return self._entries[place.batch][place.slot]

    def runs(self, questions: Sequence[Question], *, scores: bool = True) -> list[EvaluatedRun]:
        """Return every run's evaluations. A spec with a transient error is one failed run."""
        rows: dict[Place, list[Row]] = defaultdict(list)
        wanted, found, scratch = set(self.places), [], ScratchScores(self.store.folder)
        for batch in self._entries:
            for row in read_rows(self.store.shard(batch), scores=scores):
                if (place := Place(batch, row.slot)) in wanted:
                    stored = scratch.put(row.evaluation.scores) if row.evaluation.scores else ()
                    rows[place].append(row._replace(evaluation=row.evaluation._replace(scores=stored)))
        for number, own in enumerate(self.places):
            if own and (error := self.entry(number).transient_error):
                spec = self.specs[number]
                fields = questions[spec.target].target.fields_of(spec.sites)
                found += [(number, Evaluation(None, field, f"{error} {AGAIN}")) for field in fields]
            elif own:
                found += [(number, row.evaluation) for row in rows[own]]
                self.copied |= {(number, row.evaluation.part) for row in rows[own] if row.reused}
                self.contents |= {
                    (number, row.evaluation.part, row.evaluation.field, row.evaluation.lead): row.content
                    for row in rows[own]
                    if row.content
                }
        return named_runs(self.specs, found)


def named_runs(specs: Sequence[RunSpec], found: Sequence[tuple[int, Evaluation]]) -> list[EvaluatedRun]:
    """Name each evaluation's run, and drop what a pattern caught of a reference or of the observations."""
    runs = [
        EvaluatedRun(specs[at].name_of(each.part), specs[at].is_reference, specs[at].target, at, each)
        for at, each in found
    ]
    references = {(specs[run.origin].files[0], run.name, run.target) for run in runs if run.is_reference}

    def is_run(run: EvaluatedRun, spec: RunSpec) -> bool:
        if spec.holds_observed and spec.by_wildcard and run.evaluation.part is None and run.evaluation.reason:
            return len(runs) == 1
        return run.is_reference or (spec.files[0], run.name, run.target) not in references

    kept = [run for run in runs if is_run(run, specs[run.origin])]
    refuse_repeated_names(
        [
            (run.name, specs[run.origin], [run.evaluation.field, run.evaluation.lead, *specs[run.origin].sites[:1]])
            for run in kept
        ]
    )
    return kept
