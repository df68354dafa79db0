"""The rows of a text table as columns of text."""

import io
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from simverdict.data import limits
from simverdict.data.wording import count, quote
from simverdict.errors import InputError
from simverdict.readers.text import cells
from simverdict.readers.text.header import Header
from simverdict.readers.text.lines import SPACES, UNSPLIT, filled_lines, split
from simverdict.readers.text.loops import plain_loops

_BLOCK_BYTES, _SMALL_BYTES = 1 << 24, 1 << 18
_CHECKED_ROWS = 100_000
_checked: list[pa.Array] = []
_BLANKS = bytes.maketrans(b" \t", 2 * UNSPLIT.encode())


def read_columns(content: bytes, header: Header) -> list[pa.Array]:
    """Split the rows of data into columns of text. A file with comments, rulers or ragged rows is tidied first."""
    if header.start == len(content):
        raise InputError("It has a header but no rows of data.")
    if len(content) > limits.MAX_VALUES:
        limits.check_values((content.count(b"\n"), header.width))
    columns = _as_it_stands(content, header)
    if columns is None:
        tidy = io.BytesIO()
        tidy.writelines(f"{UNSPLIT.join(row) or ' '}\n".encode() for row in _rows(content, header))
        columns = _split(tidy.getbuffer(), UNSPLIT, header.width, quoted=False)
    if content[-1:] not in b"\r\n":
        cells.refuse_if_cut(columns[-1])
    return columns


def line_number(content: bytes, header: Header, row: int) -> int:
    """Return the line of the file on which a row of data begins, counting from 1."""
    starts = (start for start, _ in filled_lines(content, header.start))
    return _line_at(content, next(islice(starts, row, None), len(content)))


def _line_at(content: bytes, start: int) -> int:
    return (content.count(b"\n", 0, start) or content.count(b"\r", 0, start)) + 1


def _as_it_stands(content: bytes, header: Header) -> list[pa.Array] | None:
    start, separator = header.start, header.separator
    quoted = content.find(b'"', start) >= 0
    if content.find(b"#", start) >= 0 or (quoted and (separator == SPACES or content.find(b' "', start) >= 0)):
        return None
    body = memoryview(content)[start:]
    if separator == SPACES or (separator == UNSPLIT and content.find(b" ", start) >= 0 and not quoted):
        if b"\n" not in content:  # blocks end at line feeds
            return None
        separator = SPACES
    loops = None if quoted or len(body) > _BLOCK_BYTES else plain_loops(len(body))
    if not (columns := loops and loops.split(body, separator, header.width)):
        if separator == SPACES:
            body, separator = _single_spaced(content, start), UNSPLIT
        try:
            columns = _split(body, separator, header.width, quoted=quoted)
        except pa.ArrowInvalid:
            return None
    return None if _may_hold_filler(columns[0]) or (quoted and content.count(b'"', start) % 2) else columns


def _may_hold_filler(first: pa.Array) -> bool:
    """Whether any row could be a blank or a ruler. Runs tend to share a first column, which is checked once."""
    if first in _checked:
        return False
    filler = not pc.min(pc.binary_length(pc.ascii_rtrim(first, " \t-=_+:,;|\x1a"))).as_py()
    _checked[:] = [] if filler or len(first) > _CHECKED_ROWS else [first]
    return filler


def _single_spaced(content: bytes, start: int) -> memoryview:
    source, spaced = io.BytesIO(content), io.BytesIO()
    source.seek(start)
    while block := source.read(1 << 20) + source.readline():
        text = np.frombuffer(b"\n" + block.removesuffix(b"\n") + b"\n", np.uint8)
        blank = (text == ord(" ")) | (text == ord("\t"))
        # Keep a blank only just before a field, and then only if that is not the line's first.
        blank[:-1] &= text[1:] <= ord(" ")
        spaced.write(text[~blank].tobytes().translate(_BLANKS).replace(b"\n\x1f", b"\n")[1:])
    return spaced.getbuffer()


@lru_cache(maxsize=4)
def _options(separator: str, width: int, quoted: bool) -> tuple[csv.ReadOptions, csv.ParseOptions, csv.ConvertOptions]:
    names = [str(i) for i in range(width)]
    return (
        csv.ReadOptions(use_threads=False, column_names=names, block_size=max(_BLOCK_BYTES, 1000 * width)),
        csv.ParseOptions(delimiter=separator, quote_char='"' if quoted else False, newlines_in_values=quoted),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False, null_values=[]),
    )


def _split(body: memoryview, separator: str, width: int, *, quoted: bool) -> list[pa.Array]:
    if not quoted and len(body) < _SMALL_BYTES and (columns := _split_plain(body, separator, width)):
        return columns
    # `read_csv` starts a new thread at every call, which takes as long as reading 2,000 rows.
    table = csv.open_csv(pa.BufferReader(pa.py_buffer(body)), *_options(separator, width, quoted)).read_all()
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def _split_plain(body: memoryview, separator: str, width: int) -> list[pa.Array] | None:
    """Whole rows that end in a line feed, or None. Arrow's reader waits for a thread, which here costs the most."""
    text = np.frombuffer(body, np.uint8)
    line_ends = text == ord("\n")
    ends, rows = np.flatnonzero(line_ends | (text == ord(separator))), np.count_nonzero(line_ends)
    whole = rows and ends.size == rows * width and line_ends[-1] and line_ends[ends[width - 1 :: width]].all()
    if width == 1 or not whole or (text == ord("\r")).any():
        return None
    offsets = np.zeros(2 * ends.size, np.int32)  # of the fields and the marks between them, in turn
    offsets[1::2], offsets[2::2] = ends, ends[:-1] + 1
    pieces = pa.StringArray.from_buffers(offsets.size - 1, pa.py_buffer(offsets), pa.py_buffer(body))
    return [pc.array_take(pieces, places) for places in _places_of_fields(rows, width)]


@lru_cache(maxsize=4)
def _places_of_fields(rows: int, width: int) -> list[pa.Array]:
    return [pa.array(2 * (np.arange(rows) * width + column)) for column in range(width)]


def _rows(content: bytes, header: Header) -> Iterator[list[str]]:
    for start, line in filled_lines(content, header.start):
        row = split(line, header.separator)
        named = header.names or ("?",) * header.width
        if any(row[header.width :]) or any(named[len(row) :]) or UNSPLIT in line:
            cause = "The file may be cut short, or a field left out. " if len(row) < header.width else ""
            raise InputError(
                f"Line {_line_at(content, start):,} has {count(len(row), 'field')} where the other rows have "
                f"{header.width}: {quote(line.strip())}. {cause}If the table begins lower down, set `skip_rows`."
            )
        yield (row + [""] * header.width)[: header.width]
