"""A shard: the Parquet file with a row for each run and target of a batch."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from simverdict.ranking.scoring.evaluate import Evaluation

SCORES_PER_GROUP = 1000
SCHEMA = pa.schema(
    {"slot": pa.int32(), "content": pa.string(), "reused": pa.bool_()}
    | {"part": pa.string(), "field": pa.int32(), "reason": pa.string(), "notes": pa.list_(pa.string())}
    | {"units": pa.string(), "parameters": pa.string(), "footprint": pa.list_(pa.float64())}
    | {"circular": pa.float64(), "lead": pa.float64(), "lead_unit": pa.string(), "size": pa.int64()}
    | dict.fromkeys(("gaps", "impossible"), pa.list_(pa.binary()))
    | dict.fromkeys(("failures", "members"), pa.list_(pa.string()))
    | dict.fromkeys(("by_member", "by_crps", "scores"), pa.list_(pa.binary()))
)


class Row(NamedTuple):
    """One run's evaluation against one observed field, as a shard holds it."""

    slot: int  # the `RunSpec`'s position in the batch
    content: str | None  # a digest of the run's values, where its file holds many runs
    reused: bool
    evaluation: Evaluation


class ShardWriter:
    """Writes rows a group at a time, so that memory does not grow with the batch."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._writer = pq.ParquetWriter(
            self._file, SCHEMA, compression="none", use_dictionary=["members.list.element"], write_statistics=False
        )
        self._rows: list[tuple] = []

    def add(self, row: Row) -> None:
        """Append a row, and write the waiting rows once there are enough."""
        self._rows.append((*row[:-1], *row.evaluation))
        if len(self._rows) * max(len(row.evaluation.scores), 1) >= SCORES_PER_GROUP:
            self._flush()

    def close(self) -> None:
        """Write the last rows and close the file."""
        with self._file, self._writer:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._writer.write_table(pa.table(list(map(list, zip(*self._rows, strict=True))), schema=SCHEMA))
            self._rows.clear()


def read_rows(path: Path, *, scores: bool = True, groups: Sequence[int] = ()) -> Iterator[Row]:
    """Yield the rows of a shard or of some of its `groups`, with or without their scores."""
    latest: list[Any] = [None] * len(SCHEMA)
    with path.open("rb") as file, pq.ParquetFile(file, pre_buffer=False) as shard:
        for number in groups or range(shard.num_row_groups):
            group = shard.read_row_group(number, columns=SCHEMA.names[: None if scores else -3], use_threads=False)
            columns = [_values(column, last) for column, last in zip(group.columns, latest, strict=False)]
            latest = [values[-1] for values in columns]
            yield from map(Row, *columns[:3], map(Evaluation, *columns[3:]))


def _values(column: pa.ChunkedArray, last: Any) -> list[Any]:
    """Empty lists, and values that repeat the last row's, would take more memory than all the rest."""
    is_constant = column[1:].equals(column[:-1])
    values = (column[:1] if is_constant else column).to_pylist()
    for at, value in enumerate(values):
        values[at] = last = () if value == [] else last if value == last else value
    return values * len(column) if is_constant else values


def read_packed(path: Path, name: str, rows: Sequence[int]) -> Iterator[list[memoryview]]:
    """Yield, for each of some rows in rising order, the entries of a column of packed numbers."""
    with path.open("rb") as file, pq.ParquetFile(file, pre_buffer=False) as shard:
        firsts = [0, *accumulate(shard.metadata.row_group(at).num_rows for at in range(shard.num_row_groups))]
        for number, own in groupby(rows, lambda row: bisect_right(firsts, row) - 1):
            lists = shard.read_row_group(number, columns=[name], use_threads=False)[0]
            lists = lists.chunk(0) if lists.num_chunks == 1 else lists.combine_chunks()
            _, offsets, content = lists.values.buffers()
            starts, whole = lists.offsets.to_numpy().tolist(), memoryview(content or b"").cast("B")
            edges = memoryview(offsets).cast("i")[lists.values.offset :]
            entries = [whole[start:end] for start, end in pairwise(edges[: starts[-1] + 1])]
            for at in (row - firsts[number] for row in own):
                yield entries[starts[at] : starts[at + 1]]
