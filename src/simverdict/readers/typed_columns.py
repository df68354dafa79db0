"""Columns that have a type of their own, in Parquet or pandas, as the text or numbers that a table holds."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa


def from_index(level: pd.Index) -> pa.Array:
    """Return a pandas index as a column of numbers or text, with durations in seconds."""
    if isinstance(level, pd.TimedeltaIndex):
        return pa.array(level.total_seconds().to_numpy())
    if isinstance(level, pd.PeriodIndex) and level.freqstr[0] not in "YM":
        level = level.to_timestamp()
    if isinstance(level, pd.PeriodIndex) and level.freqstr[0] == "Y":
        return pa.array(["" if year < 0 else f"{year:04d}-01-01" for year in level.year])
    if level.dtype.kind in "fiu":
        return pa.array(level.to_numpy(dtype=np.float64, na_value=np.nan) if level.hasnans else level.to_numpy())
    return pa.array(level.astype(str).to_numpy(dtype=object, na_value=""), pa.string())


def from_arrow(field: pa.Field, column: pa.Array) -> pa.Array:
    """Return a Parquet column as the numbers, text or dates that a table holds."""
    # Arrow knows the type of a period only once pandas has registered it.
    facts = field.metadata or {}
    if getattr(column.type, "extension_name", None) == "pandas.period":
        return _periods(column.storage, column.type.freq)
    if facts.get(b"ARROW:extension:name") == b"pandas.period":
        return _periods(column, json.loads(facts[b"ARROW:extension:metadata"])["freq"])
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if pa.types.is_dictionary(column.type):
        column = from_arrow(field, column.dictionary).take(column.indices)
    kind = column.type
    if pa.types.is_duration(kind):
        return from_index(pd.TimedeltaIndex(column.to_pandas()))
    if pa.types.is_timestamp(kind):
        with suppress(pa.ArrowInvalid):  # with no decimals of a second, its text is read ten times as fast
            return column.cast(pa.timestamp("s", kind.tz))
    if kind in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        try:
            return column.cast(pa.string())  # older writers do not mark text as such
        except pa.ArrowInvalid:
            return column.cast(pa.binary())
    return column.cast(pa.float32()) if kind == pa.float16() else column


def _periods(ordinals: pa.Array, frequency: str) -> pa.Array:
    return from_index(pd.PeriodIndex.from_ordinals(np.asarray(ordinals.fill_null(pd.NaT.value)), freq=frequency))
