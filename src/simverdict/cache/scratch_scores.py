"""Runs' rows of scores in a scratch file, so that gathering holds each in memory only once, in its group's table."""

import os
import tempfile
import weakref
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path


class ScratchScores:
    """A file without a name, which lasts as long as any of the rows that were put in it are in use."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._size = 0

    def put(self, rows: Sequence[bytes]) -> Sequence[bytes]:
        """Write one run's rows, and return a sequence that reads each back when it is asked for."""
        edges = array("q", accumulate(map(len, rows), initial=self._size))
        self._file.writelines(rows)
        self._size = edges[-1]
        return _Rows(self, edges)

    def read(self, start: int, end: int) -> bytes:
        """Return the bytes between two places in the file."""
        self._file.flush()
        return os.pread(self._file.fileno(), end - start, start)


@dataclass(frozen=True, slots=True)
class _Rows(Sequence[bytes]):
    file: ScratchScores
    edges: array

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, at: int) -> bytes:  # type: ignore[override]
        return self.file.read(self.edges[at], self.edges[at + 1])
