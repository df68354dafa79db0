"""A worksheet as tab-separated text, so that its header is found as any other table's is."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from simverdict.data import limits
from simverdict.data.wording import fold, listing, not_found, quote
from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.formats.text import TABLE_OPTIONS
from simverdict.readers.registry import Reader, file_format

_PROBED_ROWS = 1000
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # the parts of a number format that are only decoration
# The built-in formats of dates and times in East Asian and Thai workbooks, which openpyxl takes for plain numbers.
_LOCAL_DATES = frozenset({*range(27, 37), *range(50, 59), *range(71, 82)})
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


@file_format(
    label="a workbook",
    signature=rb"PK\x03\x04",
    options=(*TABLE_OPTIONS, "sheet", "skip_rows"),
    libraries=("openpyxl",),
    extensions=("xlsx", "xlsm"),
)
def xlsx(path: Path) -> Iterator[Reader]:
    """Yield the reader of a workbook's sheets."""
    from simverdict.readers.columns import TableReader
    from simverdict.readers.text_table import text_table

    yield TableReader(lambda source: text_table(source, *_read_sheet(path, source.sheet), "\t"))


def _read_sheet(path: Path, wanted: str | None) -> tuple[bytes, str]:
    """The sheet's rows, and its name. A formula gives the value that was saved with it, and is never worked out."""
    import openpyxl

    with path.open("rb") as file, files.library_faults(path, "an xlsx workbook"):
        archive = zipfile.ZipFile(file)
        _check_archive(archive)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # many writers state them wrongly
        sheet = _choose(book.worksheets, wanted)
        text, rows, width = io.StringIO(), [], 0
        for row in sheet.iter_rows():
            rows.append([_shown(cell, book.epoch) for cell in row])
            width = max(width, len(row))
            limits.check_cells(max(width, 1) * len(rows))
        while rows and not any(rows[-1]):
            rows.pop()
        for row in rows:
            row += [""] * (width - len(row))
        # openpyxl gives merged cells only when it holds a whole workbook in memory.
        _fill_merged(rows, _MERGED.findall(archive.read(sheet._worksheet_path)))
        csv.writer(text, delimiter="\t").writerows(row if any(row) or width > 1 else () for row in rows)
        return text.getvalue().encode(), f"sheet {quote(sheet.title)} of an xlsx workbook"


def _fill_merged(rows: list[list[str]], ranges: list[bytes]) -> None:
    """Give a merged cell's value to each row of data that it spans. Titles and headers stay in their first cell."""
    from openpyxl.utils import range_boundaries

    spanned = 0
    for each in ranges:
        left, top, right, bottom = range_boundaries(each.decode())
        block = rows[top - 1 : bottom]
        if not block or left > len(block[0]):
            continue
        value, right = block[0][left - 1], min(right, len(block[0]))
        spanned += len(block) * (right - left + 1)
        limits.check_cells(spanned)
        for row in block:
            if any(map(_begins_with_digit, row[: left - 1] + row[right:])):
                width = right - left + 1 if _begins_with_digit(value) else 1
                row[left - 1 : left - 1 + width] = [value] * width
            elif len(row) == 1 and _begins_with_digit(value):
                row[0] = value


def _begins_with_digit(text: str) -> bool:
    return text.lstrip("+-.")[:1].isdigit()


def _check_archive(archive: zipfile.ZipFile) -> None:
    if not any(name.startswith("xl/") for name in archive.namelist()):
        raise InputError(
            "It is a zip archive (such as .ods), but not an xlsx workbook or an .npz file. Save it as CSV."
        )
    limits.check_bytes(sum(member.file_size for member in archive.infolist()), limits.MAX_WORKBOOK_BYTES)


def _choose(sheets: list[Any], wanted: str | None) -> Any:
    if wanted is not None:
        numbered = sheets[int(wanted) - 1 : int(wanted)] if wanted.isdecimal() and int(wanted) else []
        found = [sheet for sheet in sheets if fold(sheet.title) == fold(wanted)] or numbered
        if not found:
            raise InputError(not_found("sheet", wanted, "sheet", [sheet.title for sheet in sheets]))
        return found[0]
    filled = [sheet for sheet in sheets if _holds_numbers(sheet)] if len(sheets) > 1 else sheets
    if len(filled) != 1:
        names = [sheet.title for sheet in filled or sheets]
        raise InputError(f"It has several sheets: {listing(names)}. Set `sheet` to the one to read.")
    return filled[0]


def _holds_numbers(sheet: Any) -> bool:
    rows = islice(sheet.iter_rows(values_only=True), _PROBED_ROWS)
    return any(_begins_with_digit(_spelled(value)) for row in rows for value in row)


def _shown(cell: Any, epoch: datetime.datetime) -> str:
    """What a cell means by its format: 0.45 shown as 45% is 45 percent, and a whole day shown as a time is 24:00."""
    value = cell.value
    if type(value) in (int, float) and (style := cell.style_array.numFmtId):  # most numbers have no format
        if style in _LOCAL_DATES and 0 <= value < 2_958_466:
            from openpyxl.utils.datetime import from_excel

            return _spelled(from_excel(value, epoch))
        if "%" in cell.number_format and "%" in _LITERAL.sub("", cell.number_format):
            return f"{value * 100:.15g}%"
    if (
        isinstance(value, datetime.datetime)
        and value.year <= 1900
        and not re.search("(?i)[dy]", _LITERAL.sub("", cell.number_format))
    ):
        value -= datetime.datetime(1899, 12, 31)
    return _spelled(value)


def _spelled(value: Any) -> str:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    # A time is stored as a fraction of a day, which may fall just short of its second.
    if isinstance(value, datetime.timedelta):
        minutes, rest = divmod(round(value.total_seconds() * 100), 6000)
        return f"{minutes // 60:02d}:{minutes % 60:02d}:{rest / 100:05.2f}".removesuffix(".00")
    if isinstance(value, datetime.datetime):
        if not value.microsecond:
            return value.isoformat(" ")
        rounded = value + datetime.timedelta(milliseconds=2)
        return (rounded.replace(microsecond=0) if rounded.microsecond <= 4000 else value).isoformat(" ")
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else repr(value)
    return "" if value is None else " ".join(str(value).split())
