"""The lines of a text table, one at a time."""

import csv
import re
from collections.abc import Iterator

from simverdict.data.wording import quote
from simverdict.errors import InputError

SPACES = " "
_MAX_EMPTY_LINES = 2_000_000  # more than a spreadsheet pads a table with
UNSPLIT = "\x1f"  # the separator of a table with one column

# A line break inside a quoted field does not end the line.
_QUOTED = rb'(?<![^,;|\t\r\n])"(?:[^"]{1,32767}+(?=")|"")*+"(?= *(?:[,;|\t\r\n]|\Z))'
_LINE = re.compile(rb'((?:[^"\r\n]++|' + _QUOTED + rb'|")*+)(?:\r\n|\r|\n|\Z)')
COMMENT = re.compile(r'\s*"?#(?!N/A|DIV/0|VALUE!|NUM!|REF!|NAME\?|NULL!)')
# Blank rows, rulers, the USGS's row of formats and Excel's line that names the separator.
_NO_CONTENT = (
    r'[\s,;|\x1a]*|""(?:[,;\t]"")+|(?=[-=_+:\s,;|]++\Z)(?=.*[-=_]{3})(?s:.+)|\d++[sdn](?:\t\d+[sdn])+\s*|sep=.'
)
_is_unfilled = re.compile(rf"{COMMENT.pattern}|(?:{_NO_CONTENT})\Z").match


def lines(content: bytes, start: int = 0) -> Iterator[tuple[int, str]]:
    """Yield each line of a text, with the byte at which it starts."""
    return ((found.start(), found[1].decode()) for found in _LINE.finditer(content, start))


def filled_lines(content: bytes, start: int) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, a comment or a ruler, with the byte at which it starts."""
    empty = 0
    for found in _LINE.finditer(content, start):
        if not _is_unfilled(line := found[1].decode()):
            yield found.start(), line
        elif (empty := empty + 1) > _MAX_EMPTY_LINES:
            raise InputError(f"It has more than {_MAX_EMPTY_LINES:,} blank lines and comments, which is the limit.")


def split(line: str, separator: str) -> list[str]:
    """Return the trimmed fields of a line."""
    if '"' not in line:
        return line.split() if separator == SPACES else [cell.strip() for cell in line.split(separator)]
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([" ".join(line.splitlines())], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError(f"The line {quote(line)} has a quote that is never closed.") from None
    return [cell.strip() for cell in cells]
