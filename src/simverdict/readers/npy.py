"""Arrays with no labels: `.npy` files, and what a notebook hands over."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from simverdict.data import limits
from simverdict.data.field import Field, Hints, Part, bare_coordinates
from simverdict.errors import InputError
from simverdict.readers.columns import TableReader
from simverdict.readers.missing import without_codes
from simverdict.readers.source import Source
from simverdict.readers.tables import Table, build, check_width


class ArrayReader(TableReader):
    """The reader of one array, which is a table only where its columns have names."""

    def __init__(self, array: np.ndarray) -> None:
        super().__init__(partial(_as_table, array))
        self.array = array

    def __call__(self, source: Source, hints: Hints) -> Iterator[Part]:
        """Return the array as one run, or as the runs of a table."""
        if self.array.dtype.names or source.names or source.columns or source.site_columns or source.rows:
            return super().__call__(source, hints)
        if source.by or source.where:
            raise InputError(
                f"It is an array with no names, to which `{'by' if source.by else 'where'}` does not apply."
            )
        return iter([Part(None, "value", partial(array_field, self.array, source, "a NumPy array"))])


def _as_table(array: np.ndarray, source: Source) -> Table:
    if array.dtype.names and array.ndim == 1 and all(array[name].ndim == 1 for name in array.dtype.names):
        names, columns = array.dtype.names, [array[name] for name in array.dtype.names]
    elif array.ndim in (1, 2) and not array.dtype.names:
        check_width(array.size // max(1, len(array)))
        names, columns = None, list(array.reshape(len(array), -1).T)
    else:
        raise InputError(f"It is an array of shape {array.shape}, where a table is needed.")
    return table_of(names, columns, "a NumPy array", source)


def table_of(names: Sequence[str] | None, columns: list[np.ndarray], origin: str, source: Source) -> Table:
    """Make a table of arrays of numbers, text or dates."""
    for column in columns:
        if column.ndim != 1:
            raise InputError(f"It is an array of shape {column.shape}, where a table is needed.")
        if column.dtype.kind not in "fiubUSM":
            raise InputError(f"Its values are of type {column.dtype}, not real numbers.")
    native = [c.astype(str if c.dtype.kind in "SM" else c.dtype.newbyteorder("=")) for c in columns]
    return build(names, [pa.array(column) for column in native], origin, source)


def array_field(array: np.ndarray, source: Source, origin: str) -> Field:
    """Make a field with no coordinates of an array, which is changed in place unless it is read-only."""
    limits.check_values(array.shape)
    shape = tuple(size for size in array.shape if size != 1) or (1,)
    values, notes = without_codes(array, source, "value" if len(shape) == 1 else "cell")
    return Field(bare_coordinates(shape), values, "value", origin, source.units, notes)


def own_copy(data: Any) -> np.ndarray:
    """Return a list or array as numbers that may be changed, with NaN for None and for what is masked."""
    try:
        array = data if isinstance(data, np.ndarray) else np.ma.asarray(data)
        limits.check_values(array.shape)
        if array.dtype.kind not in "fiubO" or not array.ndim:
            raise TypeError(f"its type is {array.dtype.name if array.ndim else type(data).__name__}")
        return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"It is not an array of numbers: {error}.") from None
