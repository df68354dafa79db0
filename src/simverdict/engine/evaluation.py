"""From one file to its rows of a shard and its line of a receipt."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simverdict.engine.basis import load_basis
from simverdict.engine.batching import Task
from simverdict.engine.digests import content_digest, fingerprint
from simverdict.engine.lookup import absolute
from simverdict.engine.shards import NOTE_SEPARATOR, Row, as_bytes, read_rows
from simverdict.engine.shelf import Entry, Place, Shelf
from simverdict.inputs.options import Preparation, Source
from simverdict.inputs.runs import Fault, Run, RunReader
from simverdict.ranking.evaluate import Evaluator

CHANGED = "It changed while the study was running."


class FileEvaluator:
    def __init__(self, shelf: Shelf, manifest: dict[str, Any]) -> None:
        observed, method = load_basis(shelf.folder.parents[1], manifest["basis"])
        gaps = None if manifest["gaps"] is None else bytes.fromhex(manifest["gaps"])
        self.fields: list[str] = []
        self._shelf, self._folder = shelf, manifest["folder"]
        self._sources = [Source(path=".", **options) for options in manifest["sources"]]
        self._reader = RunReader(observed, Preparation(**manifest["preparation"]))
        self._evaluator = Evaluator(observed, method, gaps)

    def evaluate(self, slot: int, task: Task, keep: Callable[[Row], None]) -> Entry:
        file, path = task.file, absolute(self._folder, task.file.path)
        try:
            before = fingerprint(path)
            trusted = before.text if before.is_settled() else ""
            digest = content_digest(path)
            for row in self._rows(slot, task, path):
                keep(row)
            if fingerprint(path) != before or not (trusted or content_digest(path) == digest):
                return Entry(file.path, file.reading, setback=CHANGED)
        except BrokenPipeError:
            raise
        except OSError as error:
            return Entry(file.path, file.reading, setback=f"It could not be read: {error.strerror or 'I/O error'}.")
        return Entry(file.path, file.reading, digest, trusted, before.size, before.modified)

    def _rows(self, slot: int, task: Task, path: str) -> Iterator[Row]:
        earlier = self._earlier_rows(task.earlier) if task.earlier else {}
        source = self._sources[task.file.source]
        for run in self._reader.read(Path(path), source, holds_observed=task.file.holds_observed):
            content = _digest_of_values(run) if isinstance(run, Run) and run.part is not None else None
            if isinstance(run, Run) and content in earlier:
                notes = NOTE_SEPARATOR.join(run.notes)
                yield earlier[content]._replace(slot=slot, part=run.part, notes=notes, reused=True)
            else:
                yield self._row(slot, run, content)
            del run  # or two runs are held while the next is read

    def _row(self, slot: int, run: Run | Fault, content: str | None) -> Row:
        part, reason, notes, gaps, score = self._evaluator.evaluate(run)
        row = Row(slot, part, reason, NOTE_SEPARATOR.join(notes), gaps, content, False)
        if score is None:
            return row
        self.fields = self.fields or sorted(score.record)
        record = as_bytes([score.record[field] for field in self.fields])
        return row._replace(record=record, losses=as_bytes(score.losses), quantiles=as_bytes(score.quantiles))

    def _earlier_rows(self, place: Place) -> dict[str | None, Row]:
        """The rows of the file's last version, so that a table with one new column costs one evaluation."""
        receipt = self._shelf.read_receipt(place.batch)
        if receipt is None:
            return {}
        self.fields = self.fields or receipt.fields
        rows = read_rows(self._shelf.shard(place.batch), arrays=True, slots={place.slot})
        return {row.content: row for _, row in rows if row.content and row.reason is None}


def _digest_of_values(run: Run) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(run.values).data)
    if run.layout is not None:
        digest.update(repr((run.layout.axes, run.layout.shape)).encode())
        for array in (run.layout.cells, run.layout.xy, run.weights):
            digest.update(b"-" if array is None else array.tobytes())
    return digest.hexdigest()[:32]
