"""Text tables, which any file that is of no other format is taken for."""

import gzip
import io
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from simverdict.data import limits
from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.registry import Reader, file_format

_BLOCK_BYTES = 1 << 20
_KEYS = ("variable", "key", "columns", "by", "where", "duplicates", "step", "names", "date_order", "decimal")
TABLE_OPTIONS = (*_KEYS, "site_columns", "bounds", "rows", "parameters")


@file_format(
    label="a text table",
    signature=None,
    options=(*TABLE_OPTIONS, "skip_rows"),
    libraries=("pyarrow", "pandas", "charset-normalizer"),
    text=True,
    takes_bytes=True,
    extensions=("csv", "tsv"),
)
def text(file: Path | bytes) -> Iterator[Reader]:
    """Yield the reader of a text table."""
    yield _parser()(lambda: _content(file))


@cache
def _parser() -> Callable[[Callable[[], bytes]], Reader]:
    """Import the libraries once, as even a repeated import costs each file a hundredth of its time."""
    from simverdict.readers.columns import TableReader
    from simverdict.readers.text.encoding import as_utf8
    from simverdict.readers.text_table import text_table

    return lambda read: TableReader(lambda source: text_table(source, as_utf8(read())))


def _content(file: Path | bytes) -> bytes:
    if isinstance(file, bytes) and not file.startswith(files.GZIP):
        limits.check_bytes(len(file), limits.MAX_TEXT_BYTES)
        return file
    with files.unpacked(file) as stream:
        size = _unpacked_size(stream) if isinstance(stream, gzip.GzipFile) else stream.seek(0, io.SEEK_END)
        limits.check_bytes(size, limits.MAX_TEXT_BYTES)
        stream.seek(0)
        return stream.read(size)


def _unpacked_size(stream: gzip.GzipFile) -> int:
    """Nothing is kept, so that what is past a limit is refused before it takes any memory."""
    size = lines = 0
    while size <= limits.MAX_TEXT_BYTES and (block := stream.read(_BLOCK_BYTES)):
        size, lines = size + len(block), lines + (block.count(b"\n") or block.count(b"\r"))
        if len(block) == _BLOCK_BYTES and len(block.translate(None, b" \t\r\n\0")) < _BLOCK_BYTES // 1000:
            raise InputError("It holds a megabyte of almost nothing but blank lines, which is past the limit.")
        if lines > limits.MAX_VALUES:
            raise InputError(f"It has more than {limits.MAX_VALUES:,} lines, which is the limit.")
    return size
