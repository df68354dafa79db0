"""The tables that settings name, such as those of periods, parameters and site coordinates."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from simverdict.data import dates
from simverdict.data.arrays import Floats
from simverdict.errors import InputError, StudyError
from simverdict.readers.key_names import MIDNIGHT
from simverdict.readers.source import Source, TableSource
from simverdict.readers.tables import PLAIN, Table, build, read_table
from simverdict.readers.text import cells, date_text

_PLAIN_DATE = re.compile(r"-?\d{4,7}-\d\d?(?:-\d\d?)?")


@contextmanager
def small_table(given: Any, setting: str) -> Iterator[tuple[Table, Source]]:
    """Yield the table of a path, a `TableSource` or a DataFrame, and its source. Errors within name the setting."""
    given = TableSource(path=str(given)) if isinstance(given, str | Path) else given
    in_file = isinstance(given, TableSource)
    try:
        if in_file:
            source = Source(**given.model_dump(exclude_none=True))
            yield read_table(Path(source.path), source), source
        else:
            yield _of_frame(given), PLAIN
    except InputError as error:
        raise StudyError(f"`{setting}`{f', {given.path}' if in_file else ''}: {error}") from None


def _of_frame(frame: Any) -> Table:
    import pandas as pd

    from simverdict.readers.typed_columns import from_index

    frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    columns = [from_index(pd.Index(column)) for _, column in frame.items()]
    return build([str(name) for name in frame.columns], columns, "a DataFrame", PLAIN)


def numbers_in(table: Table, name: str, source: Source) -> Floats:
    """Return a column as numbers, with NaN for gaps and for the source's `missing`. No other code is looked for."""
    values = table.numbers(name, source)
    codes = [float(code) for code in source.missing or () if re.fullmatch(r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?", code)]
    return np.where(np.isin(values, codes), np.nan, values)


def iso_dates(table: Table, names: list[str], source: Source) -> list[list[str]]:
    """Return columns of dates in any spelling as years, months, days or times of ISO 8601. Numbers stay as they are.

    All the columns together show whether the day or the month comes first.
    """
    texts = [text for name in names for text in table.text(name)]
    # A spreadsheet's day is stored as its midnight, but a last day counts whole.
    if all(re.search(MIDNIGHT, text) or not date_text.has_clock(text) for text in texts):
        texts = [re.sub(MIDNIGHT, "", text) for text in texts]
    kinds = [_kind(text) for text in texts]
    header = " ".join(f"{name} {table.units.get(name, '')}" for name in names)
    for steps in (("month",), ("day", "instant")):
        if not (rows := [row for row, kind in enumerate(kinds) if kind in steps]):
            continue

        def locate(index: int, rows: list[int] = rows) -> str:
            column, row = divmod(rows[index], table.rows)
            return table.locator(names[column])(row)

        parsed = date_text.parse(pa.array([texts[row] for row in rows]), locate, source.date_order, header)
        stamps = parsed.stamps if parsed.offsets is None else dates.later(parsed.stamps, -parsed.offsets, "standard")
        for row, stamp in zip(rows, stamps, strict=True):
            texts[row] = dates.spell(stamp, kinds[row] or "day")
    return [list(column) for column in np.array(texts, dtype=object).reshape(len(names), -1)]


def _kind(text: str) -> dates.Step | None:
    """What a date stands for, or None if it needs no respelling."""
    if _PLAIN_DATE.fullmatch(text) or (
        cells.is_number(text) and not (len(text) >= 8 and date_text.is_compact_date(text))
    ):
        return None
    if date_text.has_clock(text) or (text.isdecimal() and len(text) > 8):
        return "instant"
    return "month" if date_text.is_month(text) else "day"
