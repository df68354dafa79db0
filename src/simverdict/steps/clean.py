"""`simverdict clean`: dropping what no live simulation uses from the cache."""

import uuid
from contextlib import closing
from pathlib import Path

from simverdict.engine.basis import Basis, basis_name, digests_of_named_inputs, stored_basis
from simverdict.engine.digests import digest_of
from simverdict.engine.files import list_run_files
from simverdict.engine.lookup import Index, KnownDigests
from simverdict.engine.shelf import Entry, Receipt, Shelf
from simverdict.engine.stage import remove_own_entries
from simverdict.storage import read_json, replacing
from simverdict.study.ranking import RankingStudy

FOLDERS = ("bases", "batches", "chains", "stages")


def size_of(cache: Path) -> int:
    return sum(path.stat().st_size for name in FOLDERS for path in (cache / name).rglob("*") if path.is_file())


def clean_everything(cache: Path) -> None:
    for name in FOLDERS:
        remove_own_entries(cache / name)


def clean_ranking(study: RankingStudy) -> None:
    cache, digests = study.cache_folder, KnownDigests(study.cache_folder)
    basis = stored_basis(cache, basis_name(study, digests_of_named_inputs(study, digests)))
    files = list_run_files(study)
    if basis is None:
        return clean_everything(cache)
    first = Shelf.of(cache, basis.shelf)
    receipts = first.finished()
    places, _ = Index(receipts).find(study.folder, files, digests)
    entries = [receipts[place.batch].entries[place.slot] for place in places if place]
    live = {(entry.digest, entry.reading) for entry in entries}
    shelves = {basis.shelf, *_second_shelves(cache, basis)}
    remove_own_entries(cache / "bases", keep={basis.name})
    remove_own_entries(cache / "batches", keep=shelves)
    for key in shelves:
        _compact(Shelf.of(cache, key), live)
    return None


def _second_shelves(cache: Path, basis: Basis) -> set[str]:
    """The shelf of the latest run's shared points, if it got as far as settling them."""
    try:
        return {
            digest_of(basis.shelf, read_json(path)["settlement"]["gaps"])
            for path in cache.glob("stages/*/settled.json")
        }
    except ValueError:
        return set()


def _compact(shelf: Shelf, live: set[tuple[str, str]]) -> None:
    kept = set()
    for batch, receipt in shelf.finished().items():
        slots = [slot for slot, entry in enumerate(receipt.entries) if (entry.digest, entry.reading) in live]
        if len(slots) == len(receipt.entries):
            kept.add(batch)
        elif slots:
            kept.add(_copy_of_slots(shelf, batch, {slot: receipt.entries[slot] for slot in slots}, receipt.fields))
    remove_own_entries(shelf.folder, keep=kept)


def _copy_of_slots(shelf: Shelf, batch: str, entries: dict[int, Entry], fields: list[str]) -> str:
    from simverdict.engine.shards import ShardWriter, read_rows

    copy, renumbered = uuid.uuid4().hex, {slot: number for number, slot in enumerate(entries)}
    with replacing(shelf.shard(copy)) as scratch, closing(ShardWriter(scratch)) as shard:
        for _, row in read_rows(shelf.shard(batch), arrays=True, slots=entries):
            shard.add(row._replace(slot=renumbered[row.slot]))
    shelf.write_receipt(copy, Receipt(list(entries.values()), fields))
    return copy
