"""pandas objects, read as the table that they would be saved as."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simverdict.data.field import Field, Hints
from simverdict.data.wording import listing
from simverdict.errors import InputError, StudyError
from simverdict.readers import npy, tables
from simverdict.readers.columns import TableReader, table_parts
from simverdict.readers.source import Source
from simverdict.readers.typed_columns import from_index

_ODD_PERIODS = re.compile(r"\d|W|Q|[AY]-(?!DEC)")  # those whose first date does not show how long they are


def series_field(data: Any, source: Source, hints: Hints, *, paired: bool) -> Field:
    """Read a Series or DataFrame as a field, keyed by its index. Each of several columns is a site."""
    frame = data if isinstance(data, pd.DataFrame) else data.to_frame("value" if data.name is None else data.name)
    index, names = frame.index, [str(name).strip() or "value" for name in frame.columns]
    numbered = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
    wide = len(names) != 1 or (isinstance(data, pd.DataFrame) and index.nlevels == 1 and names[0] in hints.sites)
    if wide and (not names or (numbered and not hints.sites) or (hints.variable and not hints.sites)):
        raise InputError(
            f"It is a DataFrame with the columns {listing(names)}. Pass one column, with any key as its index, or "
            "`.to_numpy()` if it is a grid. Columns that are each a site need an index of times, on both sides."
        )
    own = not (numbered and index.sort_values().equals(pd.RangeIndex(len(index))))
    if own and hints.unused and not paired:
        raise StudyError(
            "The index of the observations is whole numbers with no name, which may be labels or left-over row "
            'numbers, and the runs have an index too. To pair by it, name it, as with `.rename_axis("year")`, or set '
            '`compare="paired"`. Set `compare="distribution"` if the values are samples that have no order.'
        )
    # Row numbers never imply pairing. Where pairing is asked for, they still say which row is which.
    in_order = numbered and not own and index.is_monotonic_increasing
    if numbered and not wide and (not paired or hints.by_row or (in_order and hints.key != ("index",))):
        field = npy.array_field(
            _values((frame.sort_index(kind="stable") if paired else frame).iloc[:, 0]), source, "a pandas Series"
        )
        unused = (("index", 0),) if own and not (hints.replicates or paired) else ()
        return replace(
            field, coords=replace(field.coords, unused=unused) if unused else field.coords, variable=names[0]
        )
    levels = _levels(index)
    key = [_level_name(level, i, len(levels), hints) for i, level in enumerate(levels)]
    labels = [f"{name} values" if name in key else name for name in names]
    columns = [*map(from_index, levels), *(pa.array(_values(column)) for _, column in frame.items())]
    table = tables.build([*key, *labels], columns, f"a pandas {'DataFrame' if wide else 'Series'}", source)
    taken = {"site_columns": table.names[len(key) :]} if wide else {"variable": table.names[-1]}
    keyed = source.model_copy(update={**taken, "key": None if hints.replicates else key})
    return next(table_parts(table, keyed, replace(hints, key=tuple(key), unused=()))).load()


def frame_reader(data: Any) -> TableReader:
    """Return the reader of a Series or DataFrame as a table. Its index is a column, unless it only numbers the rows."""
    is_frame, index = isinstance(data, pd.DataFrame), data.index
    numbered = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
    levels = [] if numbered else _levels(index)
    key = [_level_name(level, i, len(levels), Hints()) for i, level in enumerate(levels)]
    values = [pd.Index(column) for _, column in data.items()] if is_frame else [pd.Index(data)]
    columns = [from_index(each.astype("Float64") if each.dtype.kind == "b" else each) for each in (*levels, *values)]

    def table(source: Source) -> tables.Table:
        names = data.columns if is_frame else [(source.variable or "value") if data.name is None else data.name]
        built = tables.build([*key, *map(str, names)], columns, "a pandas object", source)
        durations = [str(each.name) for each in (*levels, *values) if isinstance(each, pd.TimedeltaIndex)]
        return replace(built, units=dict.fromkeys(durations, "s"))

    return TableReader(table)


def _levels(index: pd.Index) -> list[pd.Index]:
    """Return the levels of an index. One of intervals of time becomes two, named as a table's bounds are."""
    levels, ends = [], []
    for level in map(index.get_level_values, range(index.nlevels)):
        if isinstance(level, pd.PeriodIndex) and _ODD_PERIODS.match(level.freqstr):
            ends = [level.start_time, (level + 1).start_time]
        elif isinstance(level, pd.IntervalIndex) and isinstance(level.left, pd.DatetimeIndex):
            ends = [level.left, level.right]
        else:
            levels.append(level)
    if ends and all((each == each.normalize()).all() for each in ends):
        ends = [pd.Index(each.strftime("%Y-%m-%d")) for each in (ends[0], ends[1] - pd.DateOffset(days=1))]
    return levels + [each.rename(name) for each, name in zip(ends, ("start_date", "end_date"), strict=False)]


def _values(series: pd.Series) -> np.ndarray:
    if series.dtype.kind in "mMc":
        raise InputError(f"Its values are of type {series.dtype}, not real numbers.")
    try:
        return series.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"It is not a series of numbers: {error}.") from None


def _level_name(level: pd.Index, position: int, levels: int, hints: Hints) -> str:
    if level.name is not None:
        return str(level.name)
    if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex):
        return "date"
    if isinstance(level, pd.TimedeltaIndex):
        return "time (s)"
    if levels > 1:
        return f"level {position}"
    return hints.key[-1] if len(hints.key) == 1 + bool(hints.sites) else "index"
