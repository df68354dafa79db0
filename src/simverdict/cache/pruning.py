"""Which batches a build uses, and dropping those that it has replaced."""

from contextlib import suppress
from pathlib import Path

from simverdict.cache.build import RUNS, SHARED_POINTS, BuildFolder, builds_of_others, remove_own_entries
from simverdict.cache.store import Place, Store, as_places
from simverdict.storage import read_json


def places_used(build: BuildFolder) -> list[Place]:
    """Return the places of a build's results at both scorings, as far as it got."""
    places = []
    with suppress(OSError, ValueError, TypeError):
        places += as_places(read_json(build.folder / RUNS)["places"])
        places += as_places(read_json(build.folder / SHARED_POINTS)["places"])
    return [place for place in places if place]


def drop_replaced_batches(build: BuildFolder) -> None:
    """Remove the batches of earlier versions of a file of many runs, each of which has rows for all its runs."""
    if not (tables := set(build.plan.get("files_of_many", ()))):
        return
    store, places = Store.of(build.cache), places_used(build)
    indexes, others = store.finished(), builds_of_others(build.cache, Path(build.plan["results"]))
    entries = [indexes[batch][slot] for batch, slot in places if batch in indexes]
    renewed = {(each.path, each.key) for each in entries if each.path in tables and not each.transient_error}
    kept = {place.batch for some in (places, *map(places_used, others)) for place in some}
    kept |= {batch for batch, held in indexes.items() if any((each.path, each.key) not in renewed for each in held)}
    remove_own_entries(store.folder, keep=kept)
