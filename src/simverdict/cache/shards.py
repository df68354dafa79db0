"""A shard: the Parquet file with a row for each run and target of a batch."""

from collections.abc import Iterator, Sequence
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
            self._file, SCHEMA, compression="none", use_dictionary=False, write_statistics=False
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
    fields: list[Any] = [None] * len(SCHEMA)
    with path.open("rb") as file, pq.ParquetFile(file, pre_buffer=False) as shard:
        for number in groups or range(shard.num_row_groups):
            group = shard.read_row_group(number, columns=SCHEMA.names[: None if scores else -3], use_threads=False)
            for slot, content, reused, *found in zip(*(column.to_pylist() for column in group.columns), strict=True):
                # Empty lists, and those that repeat the last row's, would take more memory than all the rest.
                fields = [
                    () if new == [] else old if old == new else new for old, new in zip(fields, found, strict=False)
                ]
                yield Row(slot, content, reused, Evaluation(*fields))
