"""The rows of a file's last version, so that a table with one new column costs one evaluation."""

import pyarrow.parquet as pq

from simverdict.cache.shards import read_rows
from simverdict.cache.store import Place, Store
from simverdict.ranking.scoring.evaluate import Evaluation

GROUPS_KEPT, MOST_READS_OF_A_GROUP = 32, 4


class EarlierRows:
    """Finds a run's earlier evaluation by the digest of its values. A million rows are too many to hold."""

    def __init__(self, store: Store, place: Place) -> None:
        self._path, self._slot = store.shard(place.batch), place.slot
        self._group_of: dict[str, int] = {}
        self._kept: dict[int, dict[str | None, Evaluation]] = {}
        self._reads: list[int] = []
        if not store.read_index(place.batch):
            return
        with self._path.open("rb") as file, pq.ParquetFile(file, pre_buffer=False) as shard:
            self._reads = [0] * shard.num_row_groups
            for number in range(shard.num_row_groups):
                group = shard.read_row_group(number, columns=["slot", "content", "reason"], use_threads=False)
                for slot, content, reason in zip(*(column.to_pylist() for column in group.columns), strict=True):
                    if slot == place.slot and content and not reason:
                        self._group_of[content] = number

    def find(self, content: str) -> Evaluation | None:
        """Return the evaluation of the run that had these values, unless scoring it again is quicker."""
        if (number := self._group_of.get(content)) is None:
            return None
        if number not in self._kept:
            self._reads[number] += 1
            if self._reads[number] > MOST_READS_OF_A_GROUP:  # the runs have been shuffled
                return None
            if len(self._kept) >= GROUPS_KEPT:
                del self._kept[next(iter(self._kept))]
            rows = read_rows(self._path, groups=[number])
            self._kept[number] = {
                row.content: row.evaluation for row in rows if row.slot == self._slot and not row.evaluation.reason
            }
        return self._kept[number][content]
