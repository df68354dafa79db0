"""Reading the leading runs again, for the tests and figures that need their values."""

from collections.abc import Sequence
from itertools import product

from simverdict.cache.reading import OpenFiles
from simverdict.cache.run_index import RunIndex
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.sharing import EvaluatedRun
from simverdict.ranking.scorecard.tables import leading_names
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.reader import SpecReader
from simverdict.ranking.scoring.run import Run
from simverdict.study.ranking import RankingStudy

BYTES_KEPT = 400_000_000
Key = tuple[int, int, str]  # target, observed field and name


class Leaders:
    def __init__(
        self, study: RankingStudy, questions: Sequence[Question], index: RunIndex, runs: Sequence[EvaluatedRun]
    ) -> None:
        self.any_changed, self._bytes_kept = False, 0
        self._studies, self._index = list(study.by_target.values()), index
        self._readers = [SpecReader(each.target, each.analysis) for each in questions]
        self._origins = {(run.target, run.evaluation.field, run.name): run.origin for run in runs}
        self._kept: dict[Key, Run] = {}

    def read_again(self, ranking: Ranking, name: str) -> Run | None:
        """None if the run's file is no longer the one that was scored."""
        key = ranking.target, ranking.group.field, name
        try:
            run = self._kept.get(key) or self._read(key, leading_names(ranking))
        except OSError:
            run = None
        self.any_changed |= run is None
        return run

    def _read(self, key: Key, leading: list[str]) -> Run | None:
        """A file of many runs or sites gives the other leading ones too, while there is room for them."""
        (target, _, name), origin = key, self._origins[key]
        spec, study, fields = self._index.specs[origin], self._studies[target], self._readers[target].target.fields
        others = product([target], range(len(fields)), {name, *leading} if spec.holds_many else [name])
        wanted, found = {each for each in others if self._origins.get(each) == origin}, dict[Key, Run]()
        with OpenFiles(study.folder, spec.files) as opened:
            if not opened.is_version(self._index.entry(origin)):
                return None
            room = BYTES_KEPT
            for field, run in opened.runs(spec, self._readers[target], study.completed(study.sources[spec.source])):
                other = target, field, spec.name_of(run.part)
                if isinstance(run, Run) and other in wanted and (other == key or room > 0):
                    found[other], room = run, room - _bytes_of(run)
                wanted.discard(other)
                if not wanted or (key not in wanted and room <= 0):
                    break
            if not opened.is_unchanged():
                return None
        # The runs that were read first are the best, and are asked for most.
        if self._bytes_kept < BYTES_KEPT:
            self._kept |= found
            self._bytes_kept += sum(_bytes_of(run) for run in found.values())
        return found.get(key)


def _bytes_of(run: Run) -> int:
    return sum(each.nbytes for each in run.arrays)
