"""Result tables as CSV that a spreadsheet opens without running anything."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from simverdict.data.arrays import Floats, Ints
from simverdict.storage import replacing, start_saving

ROWS_AT_A_TIME, BYTES_AT_A_TIME = 100_000, 1 << 20
FEW_CATEGORIES = 100  # rows for each, at which spelling those that no row has is quicker than finding them
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# A semicolon or tab splits the cell in some locales, and what follows it could start a formula.
NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')


def write_csv(path: Path, table: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """Write a table, or its parts, with 12 significant digits."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        for number, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
            if not number:
                file.write(",".join(_text_cell(str(name)) for name in part.columns).encode() + b"\n")
            for start in range(0, len(part), ROWS_AT_A_TIME):
                file.writelines(_lines(part.iloc[start : start + ROWS_AT_A_TIME]))
                start_saving(file)


def write_csv_and_parquet(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """Write the parts of a table to a CSV file, and to a Parquet file beside it."""

    def written() -> Iterator[pd.DataFrame]:
        writer = None
        for part in parts:
            table = pa.Table.from_pandas(part, writer and writer.schema, preserve_index=False, nthreads=1)
            # Looking for repeats among measured numbers takes most of the time, and finds none.
            labels = [each.name for each in table.schema if not pa.types.is_floating(each.type)]
            writer = writer or files.enter_context(pq.ParquetWriter(file, table.schema, use_dictionary=labels))
            writer.write_table(table)
            yield part

    with replacing(path.with_suffix(".parquet")) as scratch, scratch.open("wb") as file, ExitStack() as files:
        write_csv(path, written())


def _lines(table: pd.DataFrame) -> Iterator[memoryview]:
    """Yield a table's lines, many at a time. Each piece is overwritten by the next."""
    from simverdict.report.csv_lines import DIGITS, WIDEST_NUMBER, spell_lines

    numbers, codes, columns, texts, widest = list[Floats](), list[Ints](), [], list[bytes](), 0
    firsts = []  # of each column's texts
    for _, column in table.items():
        kind = column.dtype.kind
        if kind == "f" or (kind in "iu" and not (np.abs(column.to_numpy(float, na_value=0)) >= 10**DIGITS).any()):
            columns.append(len(numbers))
            numbers.append(column.to_numpy(float, na_value=np.nan) if kind != "f" else column.to_numpy(float))
            widest += WIDEST_NUMBER + 1
        else:
            own, distinct = _coded(column)
            cells = [b"", *(_text_cell(str(value)).encode() for value in distinct.tolist())]  # for a code of −1 too
            columns.append(~len(codes))
            codes.append(own)
            firsts.append(len(texts) + 1)
            texts += cells
            widest += max(map(len, cells)) + 1
    edges, at_once = np.cumsum([0, *map(len, texts)]), max(BYTES_AT_A_TIME // widest, 1)
    known = np.array(numbers, float, ndmin=2), np.array(codes, np.int32, ndmin=2), np.array(firsts, np.int64)
    order = np.array(columns)
    spelt, out = np.frombuffer(b"".join(texts), np.uint8), np.empty(at_once * widest, np.uint8)
    for start in range(0, len(table), at_once):
        end = min(start + at_once, len(table))
        yield out.data[: spell_lines(*known, order, spelt, edges, start, end, out)]


def _coded(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each cell's place among some distinct values, or −1 if it is empty."""
    cells = column.array
    if isinstance(cells, pd.Categorical) and FEW_CATEGORIES * len(cells.categories) <= len(cells):
        return cells.codes, cells.categories
    return pd.factorize(column)


def _text_cell(text: str) -> str:
    if FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
