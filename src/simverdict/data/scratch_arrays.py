"""Arrays that live in a scratch file, so that a process holds only the part of them that it is working on."""

import errno
import mmap
import os
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from simverdict.data.arrays import Floats

BYTES_HELD, BYTES_IN_A_FILE = 300_000_000, 1 << 28
BYTES_IN_A_BLOCK = 1 << 24
SECONDS_BETWEEN_RELEASES = 0.02
Packed = bytes | memoryview  # little-endian doubles


class ScratchArrays:
    """Makes matrices: in memory at first, and beyond `BYTES_HELD` in files without a name, if it has a folder."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._held = folder, 0
        self._file: _File | None = None
        self._waiting = weakref.WeakSet["_File"]()

    def rows(self, count: int, height: int, width: int) -> "Rows":
        """Return some matrices of one shape that are to be filled a row at a time, in any order."""
        if self._has_room(size := count * height * width):
            return _HeldRows(count, height, width)
        assert self._folder
        file = next((each for each in self._waiting if each.room >= 8 * size), None) or _File(self._folder, 8 * size)
        self._waiting.add(file)
        return _WaitingRows(self, file, count, height, width)

    def keep(self, matrix: Floats) -> Floats:
        """Return a matrix, or its copy in a file."""
        return matrix if self._has_room(matrix.size) else self.in_file(len(matrix), matrix.shape[1], [matrix])

    def in_file(self, height: int, width: int, parts: Iterable[Floats]) -> Floats:
        """Store the rows of the parts by column, so that reading one number of every run brings in no others."""
        file = self._file_with_room(8 * height * width)
        offset, start = file.reserve(8 * height * width), 0
        for part in parts:
            columns = np.ascontiguousarray(part.T)
            for number, column in enumerate([columns.reshape(-1)] if len(part) == height else columns):
                file.write(offset + 8 * (number * height + start), column.data.cast("B"))
            start += len(part)
        return np.frombuffer(file.mapped, np.float64, height * width, offset).reshape(width, height).T

    def copy_in_file(self, values: Floats) -> Floats:
        """Store an array as it is, in whichever precision."""
        file = self._file_with_room(size := 8 * -(-values.nbytes // 8))
        file.write(offset := file.reserve(size), np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
        return np.frombuffer(file.mapped, values.dtype, values.size, offset).reshape(values.shape)

    def _file_with_room(self, size: int) -> "_File":
        assert self._folder
        if self._file is None or self._file.room < size:
            self._file = _File(self._folder, size)
        return self._file

    def _has_room(self, numbers: int) -> bool:
        self._held += 8 * numbers
        return self._folder is None or self._held <= BYTES_HELD


class Rows(ABC):
    """Matrices that are being filled, all at the same rows. Rows that are given nothing are NaN."""

    _content: "memoryview | _File"

    def __init__(self, count: int, height: int, width: int) -> None:
        self._width, self._is_filled = width, bytearray(height)
        self._starts = [8 * height * width * number for number in range(count)]

    def put(self, row: int, entries: Sequence[Packed], chosen: Sequence[int]) -> None:
        """Fill one row of each matrix, or several from there on, with one of the `chosen` entries."""
        count, rest = divmod(size := len(entries[chosen[0]]), 8 * self._width)
        assert count and not rest and row + count <= len(self._is_filled)
        self._is_filled[row : row + count] = b"\1" * count
        content, offset = self._content, 8 * self._width * row
        for number, start in enumerate(self._starts):
            content[start + offset : start + offset + size] = entries[chosen[number]]

    @abstractmethod
    def matrices(self) -> list[Floats]:
        """Return the matrices, once they are filled."""

    def _finished(self, part: Floats, start: int) -> Floats:
        if 0 in (is_filled := self._is_filled[start : start + part.shape[-2]]):
            part[..., ~np.frombuffer(is_filled, bool), :] = np.nan
        return part


class _HeldRows(Rows):
    def __init__(self, count: int, height: int, width: int) -> None:
        super().__init__(count, height, width)
        self._stack = np.empty((count, height, width), "<f8")
        self._content = self._stack.reshape(-1).view(np.uint8).data

    def matrices(self) -> list[Floats]:
        return list(self._finished(self._stack, 0))


class _WaitingRows(Rows):
    """Rows that wait in a file until all are there, and can be stored by column."""

    def __init__(self, arrays: ScratchArrays, file: "_File", count: int, height: int, width: int) -> None:
        super().__init__(count, height, width)
        self._arrays, self._file, offset = arrays, file, file.reserve(8 * count * height * width)
        self._content, self._starts = file, [offset + start for start in self._starts]

    def matrices(self) -> list[Floats]:
        return [self._arrays.in_file(len(self._is_filled), self._width, self._parts(at)) for at in self._starts]

    def _parts(self, offset: int) -> Iterator[Floats]:
        height, at_once = len(self._is_filled), max(BYTES_IN_A_BLOCK // (8 * self._width), 1)
        for start in range(0, height, at_once):
            part = np.empty((min(at_once, height - start), self._width), "<f8")
            self._file.read_into(offset + 8 * self._width * start, part)
            yield self._finished(part, start).astype(np.float64, copy=False)


class _File:
    def __init__(self, folder: Path, least: int) -> None:
        self._size = self.room = max(least, BYTES_IN_A_FILE)
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.truncate(self._size)

    @cached_property
    def mapped(self) -> mmap.mmap:
        _RELEASER.watch(mapped := mmap.mmap(self._file.fileno(), self._size))
        return mapped

    def reserve(self, size: int) -> int:
        self.room -= size
        return self._size - self.room - size

    def write(self, offset: int, content: Packed) -> None:
        # Through the map, a full disk would end the process without a word.
        while (written := os.pwrite(self._file.fileno(), content, offset)) < len(content):
            content, offset = content[written:], offset + written

    def __setitem__(self, span: slice, content: Packed) -> None:
        assert len(content) == span.stop - span.start
        self.write(span.start, content)

    def read_into(self, offset: int, values: Floats) -> None:
        if os.preadv(self._file.fileno(), [values.data], offset) < values.nbytes:
            raise OSError(errno.EIO, os.strerror(errno.EIO))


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

    @property
    def is_running(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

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


def own_threads() -> int:
    """Return how many threads serve scratch files. They stop for a fork, and so leave it safe."""
    return int(_RELEASER.is_running)
