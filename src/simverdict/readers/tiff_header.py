"""A TIFF's tags, which show when GDAL can be spared some work. GDAL still judges every file."""

import os
import struct
from typing import BinaryIO, NamedTuple

import numpy as np

_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _COLOURS, _FILL_ORDER, _BANDS, _PREDICTOR = 256, 257, 258, 259, 262, 266, 277, 317
_STRIP_STARTS, _STRIP_ROWS, _STRIP_BYTES, _WRITTEN_AT, _TILE_STARTS, _TILE_BYTES = 273, 278, 279, 306, 324, 325
_OF_ONE_FILE = (_STRIP_STARTS, _STRIP_BYTES, _TILE_STARTS, _TILE_BYTES, _WRITTEN_AT)
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}
_GREY_OR_PALETTE = 0, 1, 3
_UNSIGNED = {3: "<u2", 4: "<u4", 16: "<u8"}
# By a file's first bytes: where the first directory's place is, the count of its tags, and one tag.
_LAYOUTS = {b"II*\0": ("<4xI", "<H", "<HHI4s"), b"II+\0": ("<8xQ", "<Q", "<HHQ8s")}
_MOST_TAGS, _MOST_TAG_BYTES = 100, 1 << 20
_PIECE_BYTES = 1 << 20


class TiffHeader(NamedTuple):
    """The type and bytes of each tag, by its number."""

    tags: dict[int, tuple[int, bytes]]

    @property
    def description(self) -> tuple[tuple[int, tuple[int, bytes]], ...]:
        """All that it says, but for where the values lie and when they were written."""
        return tuple(item for item in self.tags.items() if item[0] not in _OF_ONE_FILE)

    def array_start(self, shape: tuple[int, int], kind: np.dtype) -> int | None:
        """Return the byte at which the only band starts, if it is stored just as an array of this shape and type."""
        wanted = dict.fromkeys((_COMPRESSION, _FILL_ORDER, _BANDS, _PREDICTOR), 1)
        wanted |= {_HEIGHT: shape[0], _WIDTH: shape[1], _BITS: 8 * kind.itemsize}
        if _TILE_STARTS in self.tags or any(self._number(tag, 1) != value for tag, value in wanted.items()):
            return None
        starts, rows = self._numbers(_STRIP_STARTS), min(self._number(_STRIP_ROWS, shape[0]), shape[0])
        if rows < 1 or self._number(_COLOURS, 1) not in _GREY_OR_PALETTE or not starts.size or starts[0] <= 0:
            return None
        edges = np.append(np.arange(0, shape[0], rows), shape[0]) * shape[1] * kind.itemsize
        whole = np.array_equal(self._numbers(_STRIP_BYTES), np.diff(edges))
        return int(starts[0]) if whole and np.array_equal(starts - starts[0], edges[:-1]) else None

    def _number(self, tag: int, default: int) -> int:
        if tag not in self.tags:
            return default
        kind, content = self.tags[tag]
        return int.from_bytes(content, "little") if kind in _UNSIGNED and len(content) == _TYPE_BYTES[kind] else -1

    def _numbers(self, tag: int) -> np.ndarray:
        kind, content = self.tags.get(tag, (0, b""))
        return np.frombuffer(content, _UNSIGNED[kind]).astype(np.int64) if kind in _UNSIGNED else np.zeros(0, np.int64)


def read_header(file: BinaryIO) -> TiffHeader | None:
    """Return the tags of a little-endian TIFF with one image, or None if there is anything unusual about them."""

    def read(size: int, start: int) -> bytes:
        if size > _MOST_TAG_BYTES or len(content := os.pread(file.fileno(), size, start)) < size:
            raise ValueError
        return content

    try:
        first, count, tag = map(struct.Struct, _LAYOUTS[read(4, 0)])
        (start,) = first.unpack(read(first.size, 0))
        (length,) = count.unpack(read(count.size, start))
        tags, end = {}, start + count.size + length * tag.size
        if length > _MOST_TAGS or any(read(first.size // 2, end)):  # the place of a further image
            return None
        for number, kind, items, inline in tag.iter_unpack(read(length * tag.size, start + count.size)):
            size = items * _TYPE_BYTES[kind]
            tags[number] = kind, inline[:size] if size <= len(inline) else read(size, int.from_bytes(inline, "little"))
    except (KeyError, ValueError, OverflowError, OSError):
        return None
    return TiffHeader(tags) if len(tags) == length else None


def read_rows(file: BinaryIO, start: int, shape: tuple[int, ...], kind: np.dtype, widen: bool) -> np.ndarray | None:
    """Return the values from a byte on, as float64 if `widen` is set; None if the file ends too soon."""
    values = np.empty(shape, np.float64 if widen else kind)
    step = max(_PIECE_BYTES // values[0].nbytes, 1) if widen else shape[0]
    file.seek(start)
    for top in range(0, shape[0], step):
        rows = values[top : top + step]
        stored = np.empty(rows.shape, kind) if widen else rows
        if file.readinto(stored) != stored.nbytes:  # type: ignore[attr-defined]
            return None
        if widen:
            rows[:] = stored
    return values
