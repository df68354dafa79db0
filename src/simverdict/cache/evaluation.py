"""From a manifest's files to rows of a shard and entries of a batch index."""

import hashlib
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple, cast

import numpy as np

from simverdict.cache.batching import Manifest
from simverdict.cache.earlier_rows import EarlierRows
from simverdict.cache.lookup import labelled
from simverdict.cache.progress import Progress
from simverdict.cache.reading import OpenFiles
from simverdict.cache.shards import Row
from simverdict.cache.shares import SharedSums
from simverdict.cache.store import Entry, Store
from simverdict.cache.targets import load_target
from simverdict.data.arrays import Floats
from simverdict.data.leads import Lead
from simverdict.data.user_code import UserCodeError, any_files_used, files_used
from simverdict.errors import StudyError
from simverdict.measures.user import measures_with
from simverdict.ranking.scoring.evaluate import VALUES_HELD, Evaluator
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.reader import LinedUp, SpecReader
from simverdict.ranking.scoring.run import PLAIN, Run
from simverdict.ranking.scoring.stretches import Stretch, StretchSums
from simverdict.study.runs import absolute

CHANGED = "It changed while the study was running."
MOST_ROWS_COPIED = 256  # before they are sent
SEVERAL = -2  # in place of a slot, while a stack of runs is scored
SAMPLED_POINTS = 280_000  # of forecasts with members, whose leads share a stack
LARGE = 100_000  # values
# Not the file's fault: the study, the installation or the machine is, and other files would meet it too.
NOT_THE_FILE = (StudyError, ImportError, MemoryError)


class Group(NamedTuple):
    """The rows and index entries that a child process sends its parent at one time."""

    rows: list[Row]
    entries: dict[int, Entry]  # of the specs that ended in this group, by slot


class BatchEvaluator:
    """The evaluation of a manifest's tasks. `working_on` is told each slot, and the run within it if known."""

    def __init__(
        self,
        store: Store,
        batch: str,
        manifest: Manifest,
        working_on: Callable[[int, str | None], None],
        in_stacks: bool = True,
    ) -> None:
        self._study = manifest.study
        self._store, self._tasks, self._working_on = store, manifest.tasks, working_on
        self._folder = str(manifest.study.folder)
        self._shared, self._is_share = SharedSums(store, batch, manifest), manifest.share is not None
        self._progress = Progress(store.progress(batch), [task.values for task in manifest.tasks])
        studies = list(manifest.study.by_target.values())
        self._sources = [[each.completed(source) for source in each.sources] for each in studies]
        self._readers, self._evaluators = {}, {}
        for number in {task.spec.target for task in manifest.tasks}:
            target, study = load_target(store.folder.parents[1], manifest.targets[number]), studies[number]
            if manifest.leads and manifest.leads[number]:
                target = target.at_leads([Lead(*each) for each in manifest.leads[number]])
            self._readers[number] = SpecReader(target, study)
            gaps = [bytes.fromhex(each) for each in manifest.gaps[number]] if manifest.gaps else None
            self._evaluators[number] = Evaluator(Question("", target, study, measures_with(study.own_measures)), gaps)
        self._at_once = {number: each.runs_at_once if in_stacks else 1 for number, each in self._evaluators.items()}
        self._waiting: list[tuple[int, str | None, LinedUp]] = []
        self._counts, self._values_waiting, self._enough_waiting = Counter[tuple[int, int, Lead | None]](), 0, False
        self._sampled_points = 0
        self._rows: list[Row] = []
        self._entries: dict[int, Entry] = {}
        self._errors: dict[int, str] = {}

    def groups(self, slots: Sequence[int]) -> Iterator[Group]:
        """Evaluate the slots, and yield the results in groups. A crash never leaves a finished spec half sent."""
        for slot in set(range(len(self._tasks))).difference(slots):
            self._progress.add(slot)
        for files, together in groupby(slots, key=lambda slot: self._tasks[slot].spec.files):
            with OpenFiles(self._folder, files) as opened:
                for slot in together:
                    spans_groups = False
                    for lead in self._read(slot, opened):
                        if (self._tasks[slot].spec.holds_many or lead) and self._is_full():
                            spans_groups = True
                            yield self._score_waiting()
                            self._working_on(slot, None)
                    if spans_groups:
                        yield self._score_waiting()
            if self._is_full():
                yield self._score_waiting()
        yield self._score_waiting()

    def _is_full(self) -> bool:
        """Runs wait until there are enough of them at one site to be worth stacking."""
        return self._enough_waiting or self._values_waiting >= VALUES_HELD or len(self._rows) >= MOST_ROWS_COPIED

    def _wait(self, slot: int, content: str | None, lined_up: LinedUp, size: int) -> None:
        target, (field, run, lead) = self._tasks[slot].spec.target, lined_up
        at_once = self._at_once[target]
        if size >= LARGE and at_once > 1 and isinstance(run, Run) and run.is_plain and run.values.size >= LARGE:
            lined_up = LinedUp(field, _in_less_memory(run), lead)
        self._waiting.append((slot, content, lined_up))
        self._counts[target, field, lead] += self._evaluators[target].as_plain_runs(run)
        is_enough = self._counts[target, field, lead] >= at_once
        if lead and isinstance(run, Run) and not run.is_plain:
            self._sampled_points += run.size // len(run.members)
            is_enough &= self._sampled_points >= SAMPLED_POINTS
        self._enough_waiting |= is_enough
        self._values_waiting += size

    def _take(self, slot: int, lined_up: LinedUp, earlier: EarlierRows | None) -> None:
        """Copy a run's row from the last version of its file, or else put it among those waiting."""
        (field, run, lead), content, size = lined_up, None, 0
        if isinstance(run, Run):
            size = sum([each.nbytes for each in run.arrays]) // 8  # single precision takes half the room
            if not run.summed:
                self._progress.add(slot, run.size)
                content = _digest_of_values(field, run, lead) if self._tasks[slot].spec.holds_many else None
            if content and earlier and (found := earlier.find(content)):
                self._rows.append(Row(slot, content, True, found.relabelled(run)))
                return
        self._wait(slot, content, lined_up, size)

    def _read(self, slot: int, opened: OpenFiles) -> Iterator[Lead | None]:
        """Put each of a spec's runs among those waiting, pausing after each to yield its lead."""
        self._working_on(slot, None)
        spec, key, _, place, _ = self._tasks[slot]
        earlier = EarlierRows(self._store, place) if place else None
        source, entry = self._sources[spec.target][spec.source], None
        try:
            before, trusted, digest = opened.version
            summed, sums_of = self._evaluators[spec.target].summed, partial(self._sums_of, slot, digest)
            for lined_up in opened.runs(spec, self._readers[spec.target], source):
                lined_up, lead = summed(lined_up, sums_of), lined_up.lead
                if not self._is_share:
                    self._take(slot, lined_up, earlier)
                    del lined_up  # or it is still held while the next is read
                    yield lead
            if self._is_share:
                self._errors[slot] = "Another job scores it."
            elif source.reader and (failure := next(filter(None, (at.failure_of(source) for at in opened.files)), "")):
                self._errors[slot] = failure
            elif opened.is_unchanged():
                entry = Entry(spec.files[0], key, digest, before.text if trusted else "", before.size, before.modified)
            else:
                self._errors[slot] = CHANGED
        except UserCodeError as error:
            raise StudyError(f"{error} The run was {spec.name}.") from None
        except StudyError as error:
            raise StudyError(f"{spec.files[0]}: {error}") from None
        except NOT_THE_FILE:
            raise
        except OSError as error:
            self._errors[slot] = f"It could not be read: {error.strerror or 'I/O error'}."
        except Exception as error:
            traceback.print_exc()
            self._errors[slot] = f"Its reader crashed ({type(error).__name__})."
        self._entries[slot] = entry or Entry(spec.files[0], key)
        self._progress.add(slot)

    def _sums_of(self, slot: int, content: str, stretch: Stretch) -> StretchSums | None:
        if not self._shared.is_own(slot, stretch):
            return None
        found = self._shared.sums(slot, content, stretch)
        self._progress.add(slot, stretch.values)
        return found

    def _score_waiting(self) -> Group:
        for target in self._evaluators:
            self._score(target, [each for each in self._waiting if self._tasks[each[0]].spec.target == target])
        entries = self._entries
        if any_files_used():
            entries = {slot: entry._replace(used=self._used_for(slot)) for slot, entry in entries.items()}
        for slot in entries.keys() & self._errors.keys():
            entries[slot] = Entry(entries[slot].path, entries[slot].key, transient_error=self._errors[slot])
        rows, self._waiting, self._rows, self._entries = self._rows, [], [], {}
        self._counts, self._values_waiting, self._enough_waiting = Counter(), 0, False
        self._sampled_points = 0
        return Group(rows, entries)

    def _used_for(self, slot: int) -> dict[str, str] | None:
        return labelled(self._study, files_used(absolute(self._folder, self._tasks[slot].spec.files))) or None

    def _score(self, target: int, waiting: list[tuple[int, str | None, LinedUp]]) -> None:
        if not waiting:
            return
        if waiting[1:] and self._at_once[target] == 1:
            for each in waiting:
                self._score(target, [each])
            return
        self._working_on(*((SEVERAL, None) if waiting[1:] else (waiting[0][0], waiting[0][2].run.part)))
        try:
            found = self._evaluators[target].evaluate([run for _, _, run in waiting])
            self._rows += [
                Row(slot, content, False, each) for (slot, content, _), each in zip(waiting, found, strict=True)
            ]
        except UserCodeError as error:
            slot, _, (_, run, _) = waiting[error.row]
            raise StudyError(f"{error} The run was {self._tasks[slot].spec.name_of(run.part)}.") from None
        except NOT_THE_FILE:
            raise
        except Exception as error:
            if waiting[1:]:  # one at a time, so that it costs only the run at fault
                for each in waiting:
                    self._score(target, [each])
                return
            traceback.print_exc()
            self._errors[waiting[0][0]] = (
                f"Scoring it crashed ({type(error).__name__}), which is a fault in simverdict."
            )


def _in_less_memory(run: Run) -> Run:
    """In single precision while it waits, if that loses nothing. Fresh memory is slower to get than to fill."""
    with np.errstate(over="ignore"):
        single = run.values.astype(np.float32)
    exact = ((single == run.values) | np.isnan(single)).all()
    member = run.members[PLAIN]._replace(values=cast("Floats", single))
    return replace(run, members={PLAIN: member}) if exact else run


def _digest_of_values(field: int, run: Run, lead: Lead | None) -> str:
    digest = hashlib.sha256(repr((field, lead, run.facts.impossible is None, run.reasons)).encode())
    for array in run.arrays:
        digest.update(np.ascontiguousarray(array).data)
    for member in run.members.values():
        if (layout := member.layout) is not None:
            digest.update(repr((layout.axes, layout.shape)).encode())
            for part in (layout.cells, layout.xy, member.weights):
                digest.update(b"-" if part is None else part.tobytes())
    return digest.hexdigest()[:32]
