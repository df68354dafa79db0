"""A text table's separator, header and first row of data, by the rule that docs/reference/tables.md states."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, takewhile

from simverdict.data import limits
from simverdict.data.field import TIME_NAMES
from simverdict.data.wording import bare, quote, split_units
from simverdict.errors import InputError
from simverdict.readers.text.cells import is_missing, is_number, is_percent
from simverdict.readers.text.date_text import is_clock, is_date
from simverdict.readers.text.lines import COMMENT, SPACES, UNSPLIT, filled_lines, lines, split

_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_GLUED = re.compile(r"[-+\d.:/eE]+(?:[\s,;|]+[-+\d.:/eE]+)+")
_QUALIFIED = re.compile(r"[<>~≤≥]=?\s*[-+]?[\d.,]+|\([\d.,]+\)|\(?[-+]?\d*[.,]\d+\s*[A-Z*)]")  # <0.1, 2.5E
_UNIT = re.compile(
    r"[(\[].*[)\]]|\w{0,3}\s?[°%‰]\s?\w{0,3}|\S*[²³]\S*|[a-zµ]{1,4}\^?\d?(?:/[a-z]{1,5}\^?\d?)+|[a-z\d ]*[a-z]-[123]"
    r"|deg.*|y{2,4}.m.*|dd.m.*|[mckuµ]?m|ft|[hkm]?pa|[ck]|cfs|cms|kg|[km]?w|s|sec|min|pp[mbt]|met(?:er|re)s|feet|units?|-",
    re.IGNORECASE,
)
_DATE_FORMAT = re.compile(r"yy(?:yy)?\W?mm|dd\W?mm|mm\W?dd", re.IGNORECASE)
_has_digit = re.compile(r"\d").search
_HEAD_LINES, _HEAD_BYTES, _BODY_LINES = 300, 1 << 18, 20


@dataclass(frozen=True)
class Header:
    """How a text table is laid out, and what stands above its data."""

    separator: str
    width: int
    start: int  # byte at which the data begin
    names: tuple[str, ...] | None
    units: tuple[str, ...] = ()
    title_lines: int = 0
    top: int | None = None  # byte at which the header begins


def find_header(content: bytes, skip_rows: int | None = None, separator: str | None = None) -> Header:
    """Find the layout of a text table from its first lines, below any that `skip_rows` passes over."""
    filled = filled_lines(
        content, next(islice(lines(content), skip_rows, None), (len(content),))[0] if skip_rows else 0
    )
    head = list(islice(filled, 3))
    if not head:
        raise InputError(f"It is empty, but for blank lines and comments{', below `skip_rows`' if skip_rows else ''}.")
    if separator is None and len(head) == 3 and (plain := _plain_names(head[0][1])):
        mark, names = plain
        rows = [split(line, mark) for _, line in head[1:]]
        if all(len(row) == len(names) and all(map(_is_value, row)) for row in rows):
            return Header(mark, len(names), head[1][0], names, top=head[0][0])
    for start, line in islice(filled, _HEAD_LINES):
        head.append((start, line))
        if start - head[0][0] > _HEAD_BYTES and len(head) > 8:
            break
    separator = separator or _choose_separator([line for _, line in head])
    return _Head(content, head, separator).header(stated=skip_rows is not None)


def _is_value(cell: str) -> bool:
    return bool(is_number(cell) or is_date(cell) or is_clock(cell) or is_percent(cell))


def _fields(line: str, separator: str) -> list[str]:
    most = limits.MAX_COLUMNS
    if len(line) >= most and len(line.split(separator.strip(SPACES) or None, most)) > most:
        raise InputError(f"It has more than {most:,} columns, which is the limit.")
    return split(line, separator)


@lru_cache(maxsize=16)
def _plain_names(line: str) -> tuple[str, tuple[str, ...]] | None:
    """Nearly every file is a line of names and then lines of values, which needs no search."""
    separator = next((mark for mark in _SEPARATORS if mark in line), SPACES)
    names = tuple(_fields(line, separator))
    doubtful = any(_is_value(name) or is_missing(name) or _QUALIFIED.fullmatch(name) for name in names)
    return None if doubtful else (separator, names)


def _choose_separator(texts: list[str]) -> str:
    """The first that splits most of the last lines into values, or failing that into anything."""
    body = [line[:20_000] for line in filter(_has_digit, texts)] or texts
    body = body[len(body) // 3 :][-_BODY_LINES:]

    def into_values(cells: list[str]) -> bool:
        others = [cell for cell in cells if not _is_value(cell)]
        return len(others) < len(cells) and not any(map(_GLUED.fullmatch, others))

    def splits(mark: str, well: Callable[[list[str]], bool]) -> bool:
        return 2 * sum(len(cells := split(line, mark)) > 1 and well(cells) for line in body) > len(body)

    found = next((mark for well in (into_values, any) for mark in _SEPARATORS if splits(mark, well)), UNSPLIT)
    return UNSPLIT if found == "," and _is_one_number_a_line(texts) else found


def _is_one_number_a_line(texts: list[str]) -> bool:
    """Under a header without a comma, 1,5 is one number."""

    def is_named(line: str) -> bool:
        return not is_number(line.strip()) and not is_missing(line.strip())

    named = list(takewhile(is_named, texts))
    return 0 < len(named) < len(texts) and "," not in named[-1] and not any(map(is_named, texts[len(named) :]))


class _Head:
    """The first lines of a file. The last of them show how wide the table is, and which columns hold values."""

    def __init__(self, content: bytes, head: list[tuple[int, str]], separator: str) -> None:
        self.content, self.separator = content, separator
        self.starts = [*(start for start, _ in head), len(content)]
        self.rows = rows = [_fields(line, separator) for _, line in head]
        body = list(islice((row for row in reversed(rows) if any(map(_is_value, row))), _BODY_LINES)) or rows[::-1]
        self.width = Counter(map(len, body)).most_common(1)[0][0]
        self.body = [row for row in body if len(row) == self.width]
        columns = list(zip(*self.body[: max(1, 2 * len(self.body) // 3)], strict=True))
        self.used = max((i + 1 for i, column in enumerate(columns) if any(column)), default=self.width)
        self.valued = {
            i: kind
            for i, column in enumerate(columns)
            for kind in (is_number, is_date, is_clock, is_percent)
            if any(column) and 2 * sum(bool(kind(cell) or is_missing(cell)) for cell in column) >= len(column)
            if kind is is_number or any(map(kind, column))
        }

    def header(self, *, stated: bool) -> Header:
        first = next((i for i in range(len(self.rows)) if self._is_data(i)), 1)
        fitting = {i: names for i in reversed(range(first)) if (names := self._as_names(self.rows[i]))}
        if stated and (not _is_value(self.rows[0][0]) and (names := self._as_names(self.rows[0]))):
            at, fitting[0] = 0, names
        elif fitting:
            at = self._choose(fitting)
        else:
            return self._headless(first)
        below = at + 1
        while below < first and (
            self._is_units(row := self.rows[below]) or (self._keyed and not self._holds_values(row))
        ):
            below += 1
        beside = [row for row in self.rows[at + 1 : below] if len(row) >= self.used]
        beside += [row for row in self.rows[max(at - 1, 0) : at] if len(row) >= self.used and self._is_units(row)]
        units = tuple(cell.strip("()[]") for row in beside[:1] for cell in row)
        return Header(self.separator, self.width, self.starts[below], fitting[at], units, at, self.starts[at])

    def _choose(self, fitting: dict[int, tuple[str, ...]]) -> int:
        """The nearest line of names. Where there are several, the one that names a column of time."""
        worded = [i for i, names in fitting.items() if not self._is_units(names) and not self._holds_values(names)]
        timed = [i for i, names in fitting.items() if _names_time(self._held(names)) and not self._is_units(names)]
        at = ([i for i in timed if i in worded] or worded or timed or list(fitting))[0]
        # With no date or position to show it, a faulty row looks like names: keep it, so that it is reported.
        while not self._keyed and at - 1 in worded and not any(split_units(name)[1] for name in fitting[at]):
            if not all(re.fullmatch(r"[^ :]+(?: ?[(\[].*)?", name) for name in fitting[at - 1]):
                break
            at -= 1
        return at

    def _headless(self, first: int) -> Header:
        """A line just above the data that is a damaged row, or a header that does not fit, is no title."""
        while first and len(row := self.rows[first - 1]) == self.width > 1 and self._holds_values(row):
            first -= 1
        cells = [cell for cell in self.rows[first - 1] if cell] if first else []
        if cells and (all(map(_is_value, cells)) or (len(cells) > 1 and self.separator != SPACES)):
            raise InputError(
                f"The line {quote(self.separator.join(cells))} has {len(cells)} fields, but the rows below it have "
                f"{self.width}. Look for a missing name, or for decimal commas in a comma-separated file. If the line "
                "is a title, set `skip_rows`."
            )
        return Header(self.separator, self.width, self.starts[first], self._commented_names(first), title_lines=first)

    def _held(self, row: list[str] | tuple[str, ...]) -> list[str]:
        return [row[i] for i in self.valued if i < len(row) and row[i]]

    def _holds_values(self, row: list[str] | tuple[str, ...]) -> bool:
        return any(_is_value(cell) or _QUALIFIED.fullmatch(cell) for cell in self._held(row))

    def _is_units(self, row: list[str] | tuple[str, ...]) -> bool:
        held = self._held(row)
        return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in held) > len(held) and not self._holds_values(row)

    @property
    def _keyed(self) -> bool:
        """Whether each row has a date or begins with a number, so that a line of words cannot be one of them."""
        return self.width > 1 and (0 in self.valued or is_date in self.valued.values())

    def _is_data(self, index: int) -> bool:
        row, below = self.rows[index], self.rows[index + 1 : index + 4]
        if not self.valued or len(row) < self.used or any(row[self.width :]) or (not index and _numbers(row, below)):
            return False
        if self.width == 1 and is_missing(row[0]):  # above a header, it is a blank among titles
            return not below or _is_value(below[0][0]) or bool(is_missing(below[0][0]))
        held = all(kind(row[i]) or is_missing(row[i]) for i, kind in self.valued.items())
        return held and not set(row) <= {"", "-"} and bool(self._held(row))

    def _as_names(self, cells: list[str]) -> tuple[str, ...] | None:
        if self.separator == SPACES:
            cells = _rejoined(cells, self.width)
        while len(cells) > self.width and not cells[-1]:
            cells = cells[:-1]
        if len(cells) == self.width - 1 and self.used == self.width:
            cells = self._completed(cells)
        # A spreadsheet pads its title with separators.
        if not self.used <= len(cells) <= self.width or not any(cells[self.used > 1 :]) or set(cells) <= {"", "-"}:
            return None
        faulty = (
            _is_value(cells[0])
            or any(is_date(cells[i]) for i, kind in self.valued.items() if kind is is_date)
            or any(map(_QUALIFIED.fullmatch, cells))
        )
        if faulty and not (_names_time(cells[:1]) or _numbers(cells, self.body)):
            return None
        return (*cells, *[""] * (self.width - len(cells)))

    def _completed(self, names: list[str]) -> list[str]:
        """A header may be one name short: a space splits a date from its time, and R names no row names."""
        for i, kind in self.valued.items():
            if kind is is_date and self.valued.get(i + 1) is is_clock:
                return [*names[: i + 1], "clock", *names[i + 1 :]]
        labels = [row[0] for row in self.body]
        counted = all(map(str.isdecimal, labels)) and any(row[0] == "1" for row in self.rows)
        return ["", *names] if (counted or 0 not in self.valued) and len(set(labels)) == len(labels) else names

    def _commented_names(self, first: int) -> tuple[str, ...] | None:
        """numpy writes its header as a comment, just above the data."""
        above = self.content[: self.starts[first]].decode().rstrip().rpartition("\n")[2].rpartition("\r")[2]
        line = above.lstrip(" \t#")
        for separator in (self.separator, ",", SPACES) if COMMENT.match(above) else ():
            names = _rejoined(line.split(), self.width) if separator == SPACES else split(line, separator)
            if len(names) == self.width and all(names) and (self.width > 1 or " " not in line):
                titled = any(name.endswith(":") or _is_value(name) for name in names)
                return tuple(names) if not titled or self._heads_numbered_columns(names, separator) else None
        return None

    def _heads_numbered_columns(self, names: list[str], separator: str) -> bool:
        """Whether a comment that holds numbers is a header, and neither a title nor a row that was struck out."""
        first = names[0]
        if _names_time([first]) or _DATE_FORMAT.match(first):
            return True
        worded = not (_is_value(first) or is_missing(first) or first.endswith(":"))
        return worded and 0 in self.valued and self.width > 2 and separator == self.separator != SPACES


def _names_time(names: list[str]) -> bool:
    return any(bare(name) in TIME_NAMES for name in names)


def _numbers(row: list[str], below: list[list[str]]) -> bool:
    """Whether a line numbers the columns from 0, as pandas does, or stands over its index."""
    counted = [str(i) for i in range(len(row))]
    if len(row) < 2 or not below:
        return False
    if row[0] == "":
        return (
            row[1:] == counted[:-1]
            or [cells[0] for cells in below] == ["0", "1", "2"]
            or (any(row) and all(is_date(cells[0]) for cells in below))
        )
    return (row == counted or (row[1:] == counted[:-1] and not _is_value(row[0]) and len(row) > 2)) and all(
        "." in cell for cells in below for cell in cells[1:]
    )


def _rejoined(words: list[str], width: int) -> list[str]:
    """Undo what splitting a header at its spaces does to `Flow (m3/s)` and to a leading `%` or `Data:`."""
    names = words if len(words) == width else re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", " ".join(words))
    return names[1:] if len(names) == width + 1 and (names[0] in "%!" or names[0].endswith(":")) else names
