"""The checkpoint after each round of batches, which plans the next."""

from collections import defaultdict
from pathlib import Path

from simverdict.cache.batching import Batch, due_for, split_manifest
from simverdict.cache.build import RUNS, SHARED_POINTS, BuildFolder
from simverdict.cache.store import Entry, Place, Store, as_places
from simverdict.steps import cores_of_job
from simverdict.steps.shared_points import find_shared_points
from simverdict.storage import read_json, write_json


def review_batches(review: Path) -> None:
    """Write the next round's batches: what a killed job left undone, or else runs to score on the shared points."""
    build = BuildFolder(review.parent)
    store = Store.of(build.cache)
    batches, most_mb = _plan_retries(build, store)
    if not batches and not (build.folder / SHARED_POINTS).exists():
        find_shared_points(build.folder / "plan.json", store)
        batches = _plan_retries(build, store)[0]
    shared = read_json(build.folder / SHARED_POINTS) if (build.folder / SHARED_POINTS).exists() else {}
    resources = shared.get("resources", build.plan["resources"])
    # The leaders are read again, so a run that needed a job of its own needs that room here too.
    write_json(review, {"batches": batches, "resources": resources | {"mem_mb": resources["mem_mb"] + most_mb}})


def _plan_retries(build: BuildFolder, store: Store) -> tuple[list[Batch], int]:
    """Return the batches that are yet to be evaluated, and the most memory that a run has needed by itself."""
    waiting, most_mb = [], 0
    for name in (RUNS, SHARED_POINTS):
        if not (path := build.folder / name).exists():
            continue
        content = read_json(path)
        places = as_places(content["places"])
        slots: dict[str, set[int]] = defaultdict(set)
        for place in filter(None, places):
            slots[place.batch].add(place.slot)
        store.check((batch for batch in slots if store.index(batch).exists()), cores_of_job())
        moved: dict[Place, Place] = {}
        for batch, used in slots.items():
            if not store.index(batch).exists():
                waiting += due_for(store, batch)
                continue
            entries: dict[int, Entry] = {at: each for at, each in enumerate(store.entries(batch)) if at in used}
            most_mb = max(most_mb, *(each.needed_mb for each in entries.values()))
            batches, new = split_manifest(store, batch, {at: each for at, each in entries.items() if each.is_undone})
            waiting += batches
            moved |= new
        if moved:
            write_json(path, content | {"places": [place and moved.get(place, place) for place in places]})
    return waiting, most_mb
