"""Reading the leading runs again, for the tests and figures that need their values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product, takewhile

from simverdict.cache.evaluation import CHANGED
from simverdict.cache.reading import OpenFiles
from simverdict.cache.run_index import RunIndex
from simverdict.data.scratch_arrays import ScratchArrays
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.sharing import EvaluatedRun
from simverdict.ranking.scorecard.tables import leading_names
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.reader import SpecReader
from simverdict.ranking.scoring.run import Run
from simverdict.study.ranking import RankingStudy

BYTES_KEPT = 400_000_000
# A run is asked for at each group. If its files serve more than a few, what does not fit is kept in a scratch file.
FEW_GROUPS, MOST_IN_FILES = 4, 16
Key = tuple[int, int, str]  # target, observed field and name


class Leaders:
    """The values of the leading runs, read again from their files and kept while there is room."""

    def __init__(
        self, study: RankingStudy, questions: Sequence[Question], index: RunIndex, runs: Sequence[EvaluatedRun]
    ) -> None:
        self.any_changed, self._bytes_kept, self._files_left = False, 0, MOST_IN_FILES
        self._studies, self._index = list(study.by_target.values()), index
        self._readers = [SpecReader(each.target, each.analysis) for each in questions]
        self._origins = {(run.target, run.evaluation.field, run.name): run.origin for run in runs}
        self._kept: dict[Key, Run] = {}
        self._latest: dict[Key, Run] = {}  # the leads of a forecast for which there was no room, as each is asked for

    def read_again(self, ranking: Ranking, name: str) -> Run | None:
        """Return a run's values at a ranking's field; None if its file is no longer the one that was scored."""
        key = ranking.target, ranking.group.field, name
        try:
            run = self._kept.get(key) or self._latest.get(key) or self._read(key, leading_names(ranking))
        except OSError:
            run = None
        self.any_changed |= run is None
        return run

    def read_ahead(self, ranking: Ranking, names: Sequence[str]) -> None:
        """Read runs that will be asked for, while there is room to keep them."""
        for name in takewhile(lambda _: self._bytes_kept < BYTES_KEPT, names):
            self.read_again(ranking, name)

    def read_runs(self, target: int, names: Sequence[str]) -> Iterator[tuple[str, int, Run]]:
        """Yield these runs at each observed field of a target. Each file is read once, and no run is kept."""
        by_origin = defaultdict[int, set[Key]](set)
        for name, field in product(names, range(len(self._readers[target].whole_target.fields))):
            if (key := (target, field, name)) in self._kept:
                yield name, field, self._kept[key]
            elif key in self._origins:
                by_origin[self._origins[key]].add(key)
        for origin, wanted in by_origin.items():
            try:
                for (_, field, name), run in self._runs_in(origin, wanted):
                    yield name, field, run
            except OSError:
                self.any_changed = True

    def _runs_in(self, origin: int, wanted: set[Key]) -> Iterator[tuple[Key, Run]]:
        """Yield runs of one set of files until none is `wanted`. It is an OSError if the files have changed."""
        spec = self._index.specs[origin]
        study, reader = self._studies[spec.target], self._readers[spec.target]
        with OpenFiles(study.folder, spec.files) as opened:
            if not opened.is_version(self._index.entry(origin)):
                raise OSError(CHANGED)
            source, names = study.completed(study.sources[spec.source]), {key[2] for key in wanted}
            for file in opened.files if (source.by or source.columns) and not spec.replicates else ():
                file.keep_to(source, lambda part: spec.name_of(part) in names)
            for field, run, _ in reader.runs(
                opened.files, spec, source, lambda at: any(at == each[1] for each in wanted)
            ):
                if (key := (spec.target, field, spec.name_of(run.part))) in wanted and isinstance(run, Run):
                    yield key, run
                wanted.discard(key)
                if not wanted:
                    break
            if not opened.is_unchanged():
                raise OSError(CHANGED)

    def _read(self, key: Key, leading: list[str]) -> Run | None:
        """A file of many runs or sites gives the other leading ones too, while there is room for them."""
        (target, _, name), origin = key, self._origins[key]
        spec, whole = self._index.specs[origin], self._readers[target].whole_target
        others = product([target], range(len(whole.fields)), {name, *leading} if spec.holds_many else [name])
        wanted, found = {each for each in others if self._origins.get(each) == origin}, dict[Key, Run]()
        groups = sum(len(whole.groups_of_field[field]) for _, field, own in wanted if own == name)
        if groups > FEW_GROUPS and self._files_left and self._keep_all(origin, wanted - self._kept.keys()):
            return self._kept.get(key)
        is_forecast, self._latest = bool(whole.leads), {}
        room = BYTES_KEPT // 2 if is_forecast else BYTES_KEPT
        for other, run in self._runs_in(origin, wanted):
            if other == key or room > 0:
                found[other], room = run, room - _bytes_of(run)
            if room <= 0:
                wanted &= {key} - found.keys()
        # The runs that were read first are the best, and are asked for most.
        if self._bytes_kept < BYTES_KEPT:
            self._kept |= found
            self._bytes_kept += sum(_bytes_of(run) for run in found.values())
        elif is_forecast and room > 0:
            self._latest = found
        return found.get(key)

    def _keep_all(self, origin: int, wanted: set[Key]) -> bool:
        """Read and keep the runs that are wanted of one set of files; or return False if the disk has no room."""
        found, held, scratch = dict[Key, Run](), self._bytes_kept, None
        for key, run in self._runs_in(origin, wanted):
            if held < BYTES_KEPT:
                found[key], held = run, held + _bytes_of(run)
                continue
            scratch = scratch or ScratchArrays(self._index.store.folder)  # a new one, as a fork must not share it
            try:
                found[key] = run.with_arrays(scratch.copy_in_file)
            except OSError:
                self._files_left = 0
                return False
        self._kept |= found
        self._bytes_kept, self._files_left = held, self._files_left - (scratch is not None)
        return True


def _bytes_of(run: Run) -> int:
    return sum(each.nbytes for each in run.arrays)
