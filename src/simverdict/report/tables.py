"""Result tables as CSV that a spreadsheet opens without running anything."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from simverdict.storage import replacing

ROWS_AT_A_TIME = 5_000
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# A semicolon or tab splits the cell in some locales, and what follows it could start a formula.
NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table with 12 significant digits, about four times as fast as `to_csv` with a `float_format`."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.write(",".join(_text_cell(str(name)) for name in table.columns) + "\n")
        for start in range(0, len(table), ROWS_AT_A_TIME):
            columns = [_cells(column) for _, column in table.iloc[start : start + ROWS_AT_A_TIME].items()]
            file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")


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
