"""Evaluating a batch. The reading is done in a child process, so a file that crashes its reader costs only itself."""

import multiprocessing
import signal
import time
import traceback
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from simverdict.engine.basis import EVALUATING_CODE
from simverdict.engine.batching import tasks_of
from simverdict.engine.digests import code_digest
from simverdict.engine.evaluation import FileEvaluator
from simverdict.engine.shards import Row, ShardWriter
from simverdict.engine.shelf import Entry, Receipt, Shelf
from simverdict.errors import StudyError
from simverdict.storage import read_json, replacing

SECONDS_BETWEEN_MESSAGES = 0.5


class OutOfMemory(RuntimeError):
    """The job should fail, so that the scheduler runs it again with more memory."""


def evaluate_batch(manifest_path: Path, *, last_attempt: bool) -> None:
    shelf, batch, manifest = Shelf(manifest_path.parent), manifest_path.stem, read_json(manifest_path)
    if manifest["code"] != code_digest(*EVALUATING_CODE):
        raise StudyError("A job has another version of simverdict than the one that planned it. Run the study again.")
    with replacing(shelf.shard(batch)) as scratch, closing(ShardWriter(scratch)) as shard:
        collector = _Collector(shelf, batch, manifest, shard, retry=manifest["cluster"] and not last_attempt)
        while len(collector.entries) < len(manifest["tasks"]):
            collector.run_child()
    shelf.write_receipt(batch, Receipt(collector.entries, collector.fields))
    shelf.progress(batch).unlink(missing_ok=True)


class _Collector:
    def __init__(self, shelf: Shelf, batch: str, manifest: dict[str, Any], shard: ShardWriter, retry: bool) -> None:
        self.shelf, self.batch, self.manifest, self.shard, self.retry = shelf, batch, manifest, shard, retry
        self.entries: list[Entry] = []
        self.fields: list[str] = []
        self._reported = time.monotonic()

    def run_child(self) -> None:
        """Evaluate the remaining files, until they are done or one ends the child."""
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        arguments = (receiver, sender, self.shelf, self.manifest, len(self.entries))
        child = context.Process(target=_evaluate_files, args=arguments, daemon=True)
        child.start()
        sender.close()
        with receiver:
            started = self._collect(receiver)
        child.join()
        if len(self.entries) == len(self.manifest["tasks"]):
            return
        if not started:
            raise RuntimeError(f"The observations could not be loaded (exit code {child.exitcode}).")
        if child.exitcode in (-signal.SIGINT, -signal.SIGTERM):
            raise KeyboardInterrupt
        killed = child.exitcode == -signal.SIGKILL
        if killed and self.retry:
            raise OutOfMemory("A reader was killed, most likely for lack of memory.")
        file = tasks_of(self.manifest)[len(self.entries)].file
        cause = "was killed, most likely for lack of memory" if killed else f"crashed ({_ending(child.exitcode)})"
        self.entries.append(Entry(file.path, file.reading, setback=f"Its reader {cause}."))

    def _collect(self, receiver: Connection) -> bool:
        started = False
        while True:
            try:
                message = receiver.recv()
            except (EOFError, OSError):
                return started
            if isinstance(message, Exception):
                raise message
            started = True
            rows, entry, self.fields = message[0], message[1], message[2] or self.fields
            for row in rows:
                self.shard.add(row)
            if entry:
                self.entries.append(entry)
                self._report_progress()

    def _report_progress(self) -> None:
        if time.monotonic() - self._reported > SECONDS_BETWEEN_MESSAGES:
            self._reported = time.monotonic()
            self.shelf.progress(self.batch).write_text(str(len(self.entries)))


def _evaluate_files(
    receiver: Connection, sender: Connection, shelf: Shelf, manifest: dict[str, Any], first: int
) -> None:
    receiver.close()  # or this process would never learn that its parent is gone
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    evaluator = FileEvaluator(shelf, manifest)
    sender.send(([], None, None))
    fields_sent = False
    for slot, task in list(enumerate(tasks_of(manifest)))[first:]:
        rows: list[Row] = []

        def keep(row: Row, rows: list[Row] = rows) -> None:
            rows.append(row)
            if len(rows) == 100:
                sender.send((rows, None, None))
                rows.clear()

        try:
            entry = evaluator.evaluate(slot, task, keep)
        except StudyError as error:
            sender.send(StudyError(f"{task.file.path}: {error}"))
            return
        except ImportError as error:  # the installation is at fault, and every such file would be set aside
            sender.send(error)
            return
        except BrokenPipeError:
            return
        except MemoryError:
            signal.raise_signal(signal.SIGKILL)
        except Exception as error:
            traceback.print_exc()
            entry = Entry(task.file.path, task.file.reading, setback=f"Its reader crashed ({type(error).__name__}).")
        sender.send((rows, entry, None if fields_sent else evaluator.fields))
        fields_sent = bool(evaluator.fields)


def _ending(exit_code: int | None) -> str:
    return signal.Signals(-exit_code).name if exit_code and exit_code < 0 else f"exit code {exit_code}"
