"""Parquet tables: a file, or a folder of parts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from simverdict.data import limits
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.folders import parts_of
from simverdict.readers.formats.text import TABLE_OPTIONS
from simverdict.readers.registry import Reader, file_format

if TYPE_CHECKING:
    import pyarrow as pa


@file_format(
    label="a Parquet table",
    signature=rb"PAR1\x15",
    options=TABLE_OPTIONS,
    libraries=("pyarrow", "pandas"),
    extensions=("parquet", "pq"),
)
def parquet(path: Path) -> Iterator[Reader]:
    """Yield the reader of a Parquet file, or of a folder of them."""
    from simverdict.readers.columns import TableReader
    from simverdict.readers.tables import build

    stored = _read_folder(path) if path.is_dir() else _read_file(path)
    columns = [column.combine_chunks() for column in stored.columns]
    units = {field.name: field.metadata[b"units"].decode() for field in stored.schema if field.metadata}
    yield TableReader(
        lambda source: replace(build(stored.column_names, columns, "a Parquet table", source), units=units)
    )


def _read_folder(folder: Path) -> pa.Table:
    """A folder named `site=A` stands for a column."""
    import pyarrow as pa

    tables, values = [], 0
    for path in parts_of(folder):
        try:
            table = _read_file(path, values)
        except InputError as error:
            raise InputError(f"Its part {quote(path.relative_to(folder).as_posix())}: {error}") from None
        values += table.num_rows * table.num_columns
        for name, equals, label in (part.partition("=") for part in path.relative_to(folder).parts[:-1]):
            if equals and unquote(name) not in table.column_names:
                text = "" if label == "__HIVE_DEFAULT_PARTITION__" else unquote(label)
                table = table.append_column(unquote(name), pa.repeat(text, table.num_rows))
        tables.append(table)
    if len({frozenset(table.column_names) for table in tables}) != 1:
        raise InputError("It is a folder, which must hold the parts of one Parquet table, all with the same columns.")
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"Its parts give a column different types ({error}).") from None


def _read_file(path: Path, already: int = 0) -> pa.Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from simverdict.readers.tables import check_width
    from simverdict.readers.typed_columns import from_arrow

    with path.open("rb") as file, files.library_faults(path, "Parquet"):
        reader = ParquetFile(file, pre_buffer=False)  # which would start threads in a process that may fork
        check_width(reader.metadata.num_columns)
        limits.check_values((already + reader.metadata.num_rows * reader.metadata.num_columns,))
        stored = reader.read(use_threads=False)
        fields, columns = [], []
        # pandas keeps an evenly spaced index, such as one of years, in the metadata alone.
        for index in (stored.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index.get("name"):
                labels = range(index["start"], index["stop"], index["step"])
                if len(labels) == stored.num_rows:
                    fields.append(pa.field(str(index["name"]), pa.int64()))
                    columns.append(pa.array(labels, pa.int64()))
        for field, column in zip(stored.schema, stored.columns, strict=True):
            columns.append(from_arrow(field, column.combine_chunks()))
            units = {"units": "s"} if pa.types.is_duration(field.type) else None
            fields.append(pa.field(field.name, columns[-1].type, metadata=units))
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))
