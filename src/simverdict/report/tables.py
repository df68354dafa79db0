"""Result tables as CSV that a spreadsheet opens without running anything."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from simverdict.storage import replacing

ROWS_AT_A_TIME = 5_000
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# A semicolon or tab splits the cell in some locales, and what follows it could start a formula.
NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')


def write_csv(path: Path, table: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """Write a table, or its parts, with 12 significant digits: four times as fast as `to_csv` with a `float_format`."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        for number, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
            if not number:
                file.write(",".join(_text_cell(str(name)) for name in part.columns) + "\n")
            for start in range(0, len(part), ROWS_AT_A_TIME):
                columns = [_cells(column) for _, column in part.iloc[start : start + ROWS_AT_A_TIME].items()]
                file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")


def write_csv_and_parquet(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """Write the parts of a table to a CSV file, and to a Parquet file beside it."""

    def written() -> Iterator[pd.DataFrame]:
        writer = None
        for part in parts:
            table = pa.Table.from_pandas(part, writer and writer.schema, preserve_index=False, nthreads=1)
            writer = writer or files.enter_context(pq.ParquetWriter(file, table.schema))
            writer.write_table(table)
            yield part

    with replacing(path.with_suffix(".parquet")) as scratch, scratch.open("wb") as file, ExitStack() as files:
        write_csv(path, written())


def _cells(column: pd.Series) -> list[str]:
    codes, distinct = pd.factorize(column)
    if pd.api.types.is_float_dtype(column):
        cells = list(map("%.12g".__mod__, (distinct + 0.0).tolist()))  # adding zero turns −0 into 0
    else:
        cells = [_text_cell(str(value)) for value in distinct.tolist()]
    return np.array([*cells, ""], dtype=object)[codes].tolist()


def _text_cell(text: str) -> str:
    if FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
