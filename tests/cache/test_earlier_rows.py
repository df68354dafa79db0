"""Rows of a file's last version are found a group at a time, in any order."""

from contextlib import closing

from simverdict.cache import earlier_rows, shards
from simverdict.cache.earlier_rows import EarlierRows
from simverdict.cache.shards import Row, ShardWriter
from simverdict.cache.store import Entry, Place, Store
from simverdict.ranking.scoring.evaluate import Evaluation


def test_a_row_is_found_by_its_content_until_its_group_has_been_read_too_often(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SCORES_PER_GROUP", 2)
    monkeypatch.setattr(earlier_rows, "GROUPS_KEPT", 1)
    store = Store(tmp_path)
    with closing(ShardWriter(store.shard("batch"))) as shard:
        for name in "abcde":
            shard.add(Row(0, name, False, Evaluation(name, 0, "It failed." if name == "e" else None)))
        shard.add(Row(1, "f", False, Evaluation("f", 0)))
    store.write_index("batch", [Entry("one.csv", "key"), Entry("two.csv", "key")])
    earlier = EarlierRows(store, Place("batch", 0))
    parts = [found and found.part for found in map(earlier.find, "efg" + "abcd" * 5)]
    assert parts == [None] * 3 + [*"abcd" * 4, None, None, "c", "d"]
