"""Arrays that live in a scratch file, so that a process holds only the part of them that it is working on."""

import errno
import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from simverdict.data.arrays import Floats

BYTES_HELD, BYTES_IN_A_FILE = 100_000_000, 1 << 28
SECONDS_BETWEEN_RELEASES = 0.02


class ScratchArrays:
    """Makes matrices: in memory at first, and beyond `BYTES_HELD` in files without a name, if it has a folder."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._held = folder, 0
        self._file: _File | None = None

    def matrix(self, rows: int, width: int, parts: Iterable[Floats]) -> Floats:
        """Return the matrix whose rows are those of the parts, in order."""
        self._held += (size := 8 * rows * width)
        if self._folder is None or self._held <= BYTES_HELD:
            matrix, start = np.empty((rows, width)), 0
            for part in parts:
                matrix[start : (start := start + len(part))] = part
            return matrix
        if self._file is None or self._file.room < size:
            self._file = _File(self._folder, max(size, BYTES_IN_A_FILE))
        return self._file.add(rows, width, parts)


class _File:
    def __init__(self, folder: Path, size: int) -> None:
        self._file, self.room = tempfile.TemporaryFile(dir=folder, buffering=0), size  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.truncate(size)
        self._map = mmap.mmap(self._file.fileno(), size)
        _RELEASER.watch(self._map)

    def add(self, rows: int, width: int, parts: Iterable[Floats]) -> Floats:
        """Store a matrix by column, so that reading one number of every run brings in no others."""
        offset, start = len(self._map) - self.room, 0
        self.room -= 8 * rows * width
        for part in parts:
            for number, column in enumerate(np.ascontiguousarray(part.T)):
                # Through the map, a full disk would end the process without a word.
                if os.pwrite(self._file.fileno(), column, offset + 8 * (number * rows + start)) < column.nbytes:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            start += len(part)
        return np.frombuffer(self._map, np.float64, rows * width, offset).reshape(width, rows).T


class _Releaser:
    """Keeps handing the pages of mapped files back to the system, which would count them against the process."""

    def __init__(self) -> None:
        self._maps = weakref.WeakSet[mmap.mmap]()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        # A fork is safe only without threads.
        os.register_at_fork(before=self._stop, after_in_parent=self._start, after_in_child=self._start)

    def watch(self, mapped: mmap.mmap) -> None:
        self._stop()
        self._maps.add(mapped)
        self._start()

    def _start(self) -> None:
        if self._maps:
            self._stopping.clear()
            self._thread = threading.Thread(target=self._release, daemon=True)
            self._thread.start()

    def _stop(self) -> None:
        if self._thread:
            self._stopping.set()
            self._thread.join()
            self._thread = None

    def _release(self) -> None:
        while self._maps and not self._stopping.wait(SECONDS_BETWEEN_RELEASES):
            for mapped in self._maps:
                with suppress(OSError):
                    mapped.madvise(mmap.MADV_DONTNEED)  # the values stay in the file


_RELEASER = _Releaser()
