"""The empty rows of a text table, which are missing values where only its position says what a row is."""

import re

import numpy as np

from simverdict.data.arrays import Ints
from simverdict.errors import InputError
from simverdict.readers.text.header import Header
from simverdict.readers.text.lines import SPACES, filled_lines, lines, split


def empty_rows(content: bytes, header: Header, rows: int, dated_by_position: bool) -> Ints:
    """Return, for each empty row between the first row of data and the last, how many rows of data lie above it.

    In a table of several columns, an empty row has its separators, and a line with nothing on it is only a space.
    """
    if header.width > 1 and header.separator == SPACES:
        return np.empty(0, np.int64)
    if dated_by_position and _follows_an_empty_row(content, header):
        raise InputError(
            "An empty row stands just above its first value, so `start` may be the date of either. Write NA there if "
            "it is a gap, and otherwise delete it."
        )
    breaks = np.count_nonzero(np.frombuffer(content, np.uint8)[header.start :] == ord("\n")) or content.count(
        b"\r", header.start
    )
    if breaks + (content[-1:] not in b"\r\n") == rows:
        return np.empty(0, np.int64)
    body = _single_breaks(content[header.start :])
    filled = {start for start, _ in filled_lines(body, 0)}
    above, found = 0, []
    for start, line in lines(body):
        if start in filled:
            above += 1
        elif above == rows:
            break
        elif above and _is_empty_row(line, header):
            found.append(above)
    if rows > 2 and found == list(range(1, rows)):
        if dated_by_position:
            raise InputError(
                "Every second row is empty, which may be its spacing or its gaps. With `start`, write NA in the empty "
                "rows if they are gaps, and otherwise delete them."
            )
        found = []
    return np.array(found, np.int64)


def _single_breaks(text: bytes) -> bytes:
    """Python's csv module on Windows doubles the carriage return."""
    return text.replace(b"\r\r\n", b"\n")


def _is_empty_row(line: str, header: Header) -> bool:
    fields = split(line, header.separator) or [""]
    return len(fields) == header.width and all(re.fullmatch("-*", field) for field in fields)


def _follows_an_empty_row(content: bytes, header: Header) -> bool:
    above = _single_breaks(content[: header.start]).decode().splitlines()
    return bool(above) and "-" not in above[-1] and _is_empty_row(above[-1], header)
