"""The cache as the store that a ranking is handed."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import compress, groupby
from operator import attrgetter, not_
from pathlib import Path

from simverdict.cache.digests import digest_of
from simverdict.cache.evaluation import CHANGED
from simverdict.cache.isolation import meanwhile
from simverdict.cache.leaders import Leaders
from simverdict.cache.run_index import AGAIN, RunIndex
from simverdict.data.scratch_arrays import own_threads
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.scorecard import Result
from simverdict.ranking.scorecard.sharing import EvaluatedRun, Shared
from simverdict.ranking.scoring.evaluate import Evaluation
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.run import Run
from simverdict.study.ranking import RankingStudy


class CachedRuns:
    """The evaluations that the jobs of two rounds have stored. `new` holds the batches of this build."""

    def __init__(
        self,
        study: RankingStudy,
        questions: Sequence[Question],
        first: RunIndex,
        second: RunIndex,
        shared: Shared,
        new: Container[str],
        cores: int = 1,
    ) -> None:
        self.shared: Shared | None = shared
        self.scratch: Path | None = first.store.folder
        self.evaluated: set[str] = set()  # the runs that were evaluated for this build
        self.digests: dict[str, str] = {}  # of each run's files, or of its values where a file holds many runs
        self._study, self._questions, self._first, self._second, self._new = study, questions, first, second, new
        self._cores = cores
        self._has_faults = any(first.entry(number).transient_error for number in range(len(first.specs)))
        self._leaders, self._rescored = Leaders(study, questions, first, []), set[tuple[int, str, int]]()

    @property
    def is_provisional(self) -> bool:
        """Whether a passing fault touched any run, so that the results should be made again."""
        return self._has_faults or self._leaders.any_changed

    def on_own_points(self) -> list[EvaluatedRun]:
        """Return every run as the first round scored it."""
        runs = self._first.runs(self._questions)
        self._count(self._first, runs)
        for name, own in groupby(sorted(runs, key=attrgetter("name")), attrgetter("name")):
            self.digests[name] = digest_of(sorted(set(map(self._content_of, own))))
        self._first.contents.clear()
        return runs

    def _content_of(self, run: EvaluatedRun) -> str:
        return self._first.contents.get((run.origin, run.row)) or self._first.entry(run.origin).digest

    def settle(self, questions: Sequence[Question], runs: Sequence[EvaluatedRun]) -> None:
        """Take the questions and runs with the leads that rank."""
        self._questions, self._leaders = questions, Leaders(self._study, questions, self._first, runs)

    def on_shared_points(self, runs: Sequence[EvaluatedRun], shared: Shared) -> list[EvaluatedRun]:
        """Return these runs as the second round scored them. One whose file changed in between has failed."""
        again = {(run.origin, run.name, run.evaluation.field): run for run in self._second.runs(self._questions)}
        self._count(self._second, runs)
        found, self._rescored = [], {(run.origin, run.name, run.evaluation.field) for run in runs}
        for run in runs:
            entry = self._second.entry(run.origin)
            if entry.digest == self._first.entry(run.origin).digest:
                found.append(again[run.origin, run.name, run.evaluation.field])
            else:
                reason = f"{entry.transient_error or CHANGED} {AGAIN}"
                found.append(run._replace(evaluation=Evaluation(run.evaluation.part, run.evaluation.field, reason)))
                self._has_faults = True
        return found

    def read_column(self, runs: Sequence[EvaluatedRun], column: str) -> Iterator[tuple[EvaluatedRun, list[memoryview]]]:
        """Yield these runs in any order, each with one of its evaluation's lists of numbers."""
        again = [(run.origin, run.name, run.evaluation.field) in self._rescored for run in runs]
        yield from self._first.read_column(compress(runs, map(not_, again)), column)
        yield from self._second.read_column(compress(runs, again), column)

    def read_again(self, ranking: Ranking, name: str) -> Run | None:
        """Read a run's file again; None if it is no longer the one that was scored."""
        return self._leaders.read_again(ranking, name)

    def read_ahead(self, ranking: Ranking, names: Sequence[str]) -> None:
        """Read runs that will be asked for, as far as there is room to keep them."""
        self._leaders.read_ahead(ranking, names)

    def aside(self, work: Callable[[], Result], is_long: bool) -> AbstractContextManager[Callable[[], Result]]:
        """Start long work in a child, if there is a core for it. Other work is done when its result is asked for."""
        return self._in_child(work) if is_long and self._cores > 1 else nullcontext(work)

    @contextmanager
    def _in_child(self, work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
        def result() -> Result:
            found, any_changed = wait()
            self._leaders.any_changed |= any_changed
            return found

        with meanwhile(lambda: (work(), self._leaders.any_changed), own_threads()) as wait:
            yield result

    def read_runs(self, target: int, names: Sequence[str]) -> Iterator[tuple[str, int, Run]]:
        """Read many runs' files again, each once, and leave out those that have changed."""
        return self._leaders.read_runs(target, names)

    def _count(self, index: RunIndex, runs: Sequence[EvaluatedRun]) -> None:
        for run in runs:
            place = index.places[run.origin]
            if place and place.batch in self._new and (run.origin, run.evaluation.part) not in index.copied:
                self.evaluated.add(run.name)
