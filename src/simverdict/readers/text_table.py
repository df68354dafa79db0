"""Text as a table."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from simverdict.data.copies import replaced
from simverdict.data.wording import count
from simverdict.readers.source import Source
from simverdict.readers.tables import Table, build
from simverdict.readers.text import cells, delimited
from simverdict.readers.text.empty_rows import empty_rows
from simverdict.readers.text.header import Header, find_header
from simverdict.readers.text.lines import COMMENT, SPACES, lines, split

_TOTAL = re.compile(r"\s*(?:grand )?totals?:?\s*", re.IGNORECASE).fullmatch
_DECIMAL_COMMA = re.compile(rb",(?<=\d,)\d")
_UNITS_LINE = re.compile(r"^\W*units?\s*[:=,;\t]\s*([^,;\t\r\n]+?)[\s,;]*$", re.IGNORECASE | re.MULTILINE)
_MARKS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", SPACES: "space"}


def text_table(source: Source, content: bytes, kind: str | None = None, separator: str | None = None) -> Table:
    """Parse UTF-8 text as a table. `kind` names the format in messages, and `separator` is given if it is known."""
    header = find_header(content, source.skip_rows, separator)
    columns = delimited.read_columns(content, header)
    notes: tuple[str, ...] = ()
    if len(columns) > 1 and _may_hold_total(content, header) and _ends_in_total(columns[0]):
        columns, notes = [column[:-1] for column in columns], ("Its last row, a total, was left out.",)
    if commented := _commented_rows(content, header):
        notes += (f"{count(commented, 'row')} that began with `#` passed over as comments.",)
    percent = (
        [i for i, column in enumerate(columns) if _all_percent(column)] if content.find(b"%", header.start) >= 0 else []
    )
    for i in percent:
        columns[i] = pc.utf8_rtrim(columns[i], "% \u00a0\u202f")
    kind = kind or (f"{_MARKS[header.separator]}-separated text" if header.width > 1 else "text with one value a line")
    titles = f" under {count(header.title_lines, 'title line')}" if header.title_lines else ""
    table = build(header.names, columns, f"{kind} with {'a' if header.names else 'no'} header{titles}", source)
    preamble = content[: header.start]
    stated = _UNITS_LINE.findall(preamble.decode()) if b"nit" in preamble.lower() else []
    units = dict.fromkeys(table.names, stated[0]) if len(stated) == 1 else {}
    units |= {name: unit for name, unit in zip(source.names or header.names or (), header.units, strict=False) if unit}
    units |= {(source.names or header.names or {i: f"column {i + 1}"})[i]: "%" for i in percent}
    decimal = None
    if header.separator == ";":
        decimal = "comma elsewhere" if _DECIMAL_COMMA.search(content, header.start) else "either"
    line_of, empty = partial(delimited.line_number, content, header), partial(empty_rows, content, header, table.rows)
    return replaced(table, units=units, decimal=decimal, line_of=line_of, notes=notes, empty_rows=empty)


def _may_hold_total(content: bytes, header: Header) -> bool:
    """Looking for one letter in all the rows is quicker than taking a cell from Arrow."""
    return content.find(b"l", header.start) >= 0 or content.find(b"L", header.start) >= 0


def _ends_in_total(first: pa.Array) -> bool:
    return bool(_TOTAL(first[-1].as_py())) and not any(map(_TOTAL, first[:-1].to_pylist()))


def _commented_rows(content: bytes, header: Header) -> int:
    """Comments below the header that are as wide as a row, and hold a number."""
    top = header.start if header.top is None else header.top
    if content.find(b"#", top) < 0:
        return 0
    rows = (split(line.lstrip(" #"), header.separator) for _, line in lines(content, top) if COMMENT.match(line))
    return sum(len(row) == header.width and any(map(cells.is_number, row)) for row in rows)


def _all_percent(column: pa.Array) -> bool:
    text = cells.as_text(column)
    marked = cells.matches(text, r"[-+−]?[\d.,]+(?:[eE][-+]?\d+)?[ \x{a0}\x{202f}]?%")
    return bool(marked.any() and (marked | cells.missing_cells(text)).all())
