"""Evaluating a batch. The work is done in a child process, so a file that crashes its reader costs only itself."""

import os
import shutil
import signal
import struct
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path

from simverdict.cache.batching import Manifest
from simverdict.cache.evaluation import SEVERAL, BatchEvaluator
from simverdict.cache.isolation import FORK, SharedText, ending_of, start_child
from simverdict.cache.shards import ShardWriter
from simverdict.cache.store import Entry, Store
from simverdict.data import user_code
from simverdict.errors import StudyError, lost_to_memory
from simverdict.readers import stalls
from simverdict.storage import replacing

NO_FILE = -1
SLOT = struct.Struct("<q")


def evaluate_batch(manifest_path: Path, *, last_attempt: bool, mem_mb: int) -> None:
    """Write the shard and the index of a manifest's batch. A run whose process is killed is left for a later round."""
    store, batch, manifest = Store(manifest_path.parent), manifest_path.stem, Manifest.read(manifest_path)
    with (
        closing(_InHand(store.in_hand(batch))) as in_hand,
        replacing(store.shard(batch), wait=False) as scratch,
        closing(ShardWriter(scratch)) as shard,
    ):
        worker = _Worker(store, batch, manifest, in_hand, mem_mb)
        worker.skip_what_killed_earlier_attempts(last_attempt)
        while len(worker.entries) < len(worker.tasks):
            worker.run_child(shard)
    store.write_index(batch, [worker.entries[slot] for slot in range(len(worker.tasks))])
    store.progress(batch).unlink(missing_ok=True)
    shutil.rmtree(store.sums(batch), ignore_errors=True)


class _InHand:
    """A file with the slot that each child is working on. A scheduler may kill the whole job, and this outlives it."""

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        size = os.fstat(self._file).st_size
        self._offset = size - size % SLOT.size
        self.earlier = {slot for (slot,) in SLOT.iter_unpack(os.pread(self._file, self._offset, 0))} - {NO_FILE}

    def put(self, slot: int) -> None:
        os.pwrite(self._file, SLOT.pack(slot), self._offset)

    def get(self) -> int:
        return SLOT.unpack(os.pread(self._file, SLOT.size, self._offset))[0]

    def keep(self) -> None:
        """Leave the slot for later attempts: Slurm fails a job in which any process ran out of memory."""
        self._offset += SLOT.size

    def close(self) -> None:
        os.close(self._file)


class _Worker:
    def __init__(self, store: Store, batch: str, manifest: Manifest, in_hand: _InHand, mem_mb: int) -> None:
        self.store, self.batch, self.manifest, self.tasks = store, batch, manifest, manifest.tasks
        self.entries: dict[int, Entry] = {}
        self._in_hand, self._mem_mb, self._in_stacks = in_hand, mem_mb, SEVERAL not in in_hand.earlier
        self._part, self._function = SharedText(), SharedText()

    def skip_what_killed_earlier_attempts(self, last_attempt: bool) -> None:
        """The last attempt must not be killed too, so after any that was, it leaves everything to a later round."""
        if self.manifest.killed_at_mb:
            if last_attempt:
                self.entries = {slot: self._lost(slot) for slot in range(len(self.tasks))}
            return
        self.entries = {slot: self._undone(slot, self._mem_mb) for slot in self._in_hand.earlier - {SEVERAL}}
        if self.entries and last_attempt:
            self.entries = {slot: self._undone(slot, 0) for slot in range(len(self.tasks))} | self.entries

    def run_child(self, shard: ShardWriter) -> None:
        """Evaluate the remaining files, until they are done or one ends the child."""
        self._in_hand.put(NO_FILE)
        self._function.set("")
        receiver, sender = FORK.Pipe(duplex=False)
        child = FORK.Process(target=self._evaluate, args=(receiver, sender), daemon=True)
        child.start()
        sender.close()
        try:
            with receiver:
                self._collect(receiver, shard)
            child.join()
            if len(self.entries) < len(self.tasks):
                self._blame(self._in_hand.get(), child.exitcode or 0)
        except Exception:
            child.kill()
            child.join()
            self._in_hand.put(NO_FILE)
            raise
        self._in_hand.put(NO_FILE)

    def _evaluate(self, receiver: Connection, sender: Connection) -> None:
        def working_on(slot: int, part: str | None) -> None:
            self._in_hand.put(slot)
            self._part.set(part or "")

        start_child(receiver)
        stalls.watch()
        user_code.watch(self._function.set, self.manifest.study.function_timeout)
        remaining = [slot for slot in range(len(self.tasks)) if slot not in self.entries]
        try:
            evaluator = BatchEvaluator(self.store, self.batch, self.manifest, working_on, self._in_stacks)
            for group in evaluator.groups(remaining):
                sender.send(group)
        except MemoryError:
            signal.raise_signal(signal.SIGKILL)
        except (StudyError, ImportError) as error:
            sender.send(error)

    def _collect(self, receiver: Connection, shard: ShardWriter) -> None:
        needed = self._mem_mb if self.manifest.killed_at_mb and self.manifest.cluster else 0
        while True:
            try:
                group = receiver.recv()
            except (EOFError, OSError):
                return
            if isinstance(group, Exception):
                raise group
            for row in group.rows:
                shard.add(row)
            for slot, entry in group.entries.items():
                self.entries[slot] = entry._replace(needed_mb=needed) if needed else entry

    def _blame(self, slot: int, exit_code: int) -> None:
        ending, killed, alone = ending_of(exit_code), exit_code == -signal.SIGKILL, self.manifest.killed_at_mb
        if killed and (slot == NO_FILE or slot in self.entries or (alone and self.manifest.cluster)):
            raise MemoryError("A reader was killed.")  # the job fails, so that it is run again with more
        if killed:
            self._in_hand.keep()
        if slot == SEVERAL:  # one at a time, to find the run at fault
            self._in_stacks = False
        elif killed:
            self.entries[slot] = self._lost(slot) if alone else self._undone(slot, self._mem_mb)
        elif function := self._function.get():
            run = f" The run was {self.tasks[slot].spec.name_of(self._part.get() or None)}." if slot >= 0 else ""
            raise StudyError(f"{user_code.ended_by(function, exit_code, ending)}{run}")
        elif slot == NO_FILE or slot in self.entries:
            raise RuntimeError(f"Between two files, the evaluation {ending}.")
        else:
            self.entries[slot] = self._failed(slot, f"Its reader {ending}.")

    def _failed(self, slot: int, error: str) -> Entry:
        return Entry(self.tasks[slot].spec.files[0], self.tasks[slot].key, transient_error=error)

    def _undone(self, slot: int, killed_at_mb: int) -> Entry:
        return self._failed(slot, "Its job was killed.")._replace(is_undone=True, killed_at_mb=killed_at_mb)

    def _lost(self, slot: int) -> Entry:
        return self._failed(slot, lost_to_memory(self.tasks[slot].spec.files))
