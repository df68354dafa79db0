"""`simverdict clean`: dropping what no live simulation uses from the cache."""

import uuid
from contextlib import closing
from pathlib import Path

from simverdict.cache.build import SHARED_POINTS, builds_of_others, remove_own_entries
from simverdict.cache.lookup import KnownDigests, Lookup, UsedByCode
from simverdict.cache.pruning import places_used
from simverdict.cache.store import Entry, Store
from simverdict.cache.targets import StoredTarget, digests_of_named_inputs, keys_of, replicates_of, stored_target
from simverdict.storage import read_json, replacing
from simverdict.study.ranking import RankingStudy
from simverdict.study.runs import list_runs
from simverdict.study.simulations import has_results

FOLDERS = ("targets", "batches", "chains", "builds")


def size_of(cache: Path) -> int:
    """Return the bytes that a cache's entries take."""
    return sum(path.stat().st_size for name in FOLDERS for path in (cache / name).rglob("*") if path.is_file())


def clean_everything(cache: Path) -> None:
    """Remove all entries from a cache."""
    for name in FOLDERS:
        remove_own_entries(cache / name)


def clean(study: RankingStudy) -> None:
    """Remove the cache entries that neither this study as it stands, nor another in its cache, uses."""
    if study.simulate and not has_results(study):
        return
    cache, digests, store = study.cache_folder, KnownDigests(study.cache_folder), Store.of(study.cache_folder)
    inputs = digests_of_named_inputs(study, digests)
    found = [stored_target(each, inputs) for each in study.by_target.values()]
    # A target that was never prepared has no key, and so no entry.
    targets = [each or StoredTarget("", "", 0, "", [], [], "", {}) for each in found]
    specs = list_runs(study, [target.sites for target in targets], replicates_of(study, inputs, store=False))
    indexes = store.finished()
    places, _ = Lookup(indexes, UsedByCode(study, digests)).find(
        study.folder, specs, keys_of(study, targets, specs), digests
    )
    entries = [indexes[place.batch][place.slot] for place in places if place]
    contents, second = {entry.digest for entry in entries}, _keys_of_second_round(cache)
    live, used = {(entry.digest, entry.key) for entry in entries}, UsedByCode(study, digests)
    others = [build for build in builds_of_others(cache, study.results_folder) if "targets" in build.plan]
    theirs = {place.batch for build in others for place in places_used(build)}
    kept = set(theirs)
    for batch, held in indexes.items():
        slots = {
            slot: entry
            for slot, entry in enumerate(held)
            if (entry.digest, entry.key) in live or (entry.key in second and entry.digest in contents)
            if not used.changed(entry.used)
        }
        if slots and batch not in theirs:
            kept.add(batch if len(slots) == len(held) else _copy_of_slots(store, batch, slots))
    targets += [StoredTarget(*each) for build in others for each in build.plan["targets"]]
    remove_own_entries(cache / "targets", keep={target.name for target in targets})
    remove_own_entries(cache / "batches", keep={store.folder.name, *(build.plan["store"] for build in others)})
    remove_own_entries(store.folder, keep=kept)


def _keys_of_second_round(cache: Path) -> set[str]:
    """Of the latest run's shared points, if it got as far as finding them."""
    try:
        return {key for path in cache.glob(f"builds/*/{SHARED_POINTS}") for key in read_json(path)["keys"]}
    except ValueError:
        return set()


def _copy_of_slots(store: Store, batch: str, entries: dict[int, Entry]) -> str:
    from simverdict.cache.shards import ShardWriter, read_rows

    copy, renumbered = uuid.uuid4().hex, {slot: number for number, slot in enumerate(entries)}
    with replacing(store.shard(copy)) as scratch, closing(ShardWriter(scratch)) as shard:
        for row in read_rows(store.shard(batch)):
            if row.slot in entries:
                shard.add(row._replace(slot=renumbered[row.slot]))
    store.write_index(copy, list(entries.values()))
    return copy
