"""The step between the two rounds: find the shared points, and plan the runs that must be scored on them again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simverdict.cache.batching import Task, resources_to_gather, write_manifests
from simverdict.cache.build import RUNS, SHARED_POINTS, BuildFolder, Machine
from simverdict.cache.digests import digest_of
from simverdict.cache.lookup import KnownDigests, Lookup, UsedByCode
from simverdict.cache.run_index import RunIndex
from simverdict.cache.store import Store, as_places
from simverdict.cache.targets import StoredTarget, load_target
from simverdict.measures.user import measures_with
from simverdict.ranking.scorecard.leads import at_shared_leads
from simverdict.ranking.scorecard.shared_points import SharedPoints
from simverdict.ranking.scorecard.sharing import Shared, gaps_of, share_points, to_rescore
from simverdict.ranking.scoring.question import Question
from simverdict.steps import cores_of_job
from simverdict.storage import read_json, write_json
from simverdict.study.runs import RunSpec


def find_shared_points(plan: Path, store: Store | None = None) -> None:
    """Write down the points that a build's runs share, and batches for the runs that were scored on others."""
    build = BuildFolder(plan.parent)
    first = first_round(build, store)
    questions: Sequence[Question] = questions_of(build)
    questions, runs = at_shared_leads(questions, first.runs(questions))
    shared = share_points(questions, runs)
    gaps = [[each.hex() for each in sites] for sites in gaps_of(shared)]
    leads = [list(each.target.leads) for each in questions]
    of_gaps = list(map(digest_of, gaps, leads))
    entries = {runs[at].origin: first.entry(runs[at].origin) for at in to_rescore(runs, questions, shared)}
    keys = {number: digest_of(entries[number].key, of_gaps[first.specs[number].target]) for number in sorted(entries)}
    lookup = Lookup(first.store.finished(set(keys.values())), UsedByCode(build.study, KnownDigests(build.cache)))
    places = {number: lookup.holding(first.specs[number], key, entries[number].digest) for number, key in keys.items()}
    tasks = {
        number: Task(first.specs[number], key, entries[number].size, lookup.latest(first.specs[number], key))
        for number, key in keys.items()
        if places[number] is None
    }
    targets, machine = [StoredTarget(*each) for each in build.plan["targets"]], Machine(*build.plan["machine"])
    _, new = write_manifests(build.study, machine, targets, build.plan["inputs"], tasks, gaps, leads)
    content: dict[str, Any] = {
        "shared": [
            [at if isinstance(at, str) else at._asdict() | {"gaps": at.gaps.hex()} for at in sites] for sites in shared
        ],
        "places": [new.get(number) or places.get(number) for number in range(len(first.specs))],
        "keys": sorted(set(keys.values())),
    }
    if any(leads):
        sizes = [first.entry(number).size if place else 0 for number, place in enumerate(first.places)]
        content["resources"] = resources_to_gather(first.specs, sizes, targets, list(map(len, leads)))
    write_json(build.folder / SHARED_POINTS, content)


def questions_of(build: BuildFolder) -> list[Question]:
    """Load each target of a build, with its settings and measures."""
    return [
        Question(name, load_target(build.cache, StoredTarget(*stored).name), study, measures_with(study.own_measures))
        for (name, study), stored in zip(build.study.by_target.items(), build.plan["targets"], strict=True)
    ]


def first_round(build: BuildFolder, store: Store | None = None) -> RunIndex:
    """Return the index of a build's runs, as scored on their own points."""
    content = read_json(build.folder / RUNS)
    store, places = store or Store.of(build.cache), as_places(content["places"])
    store.check({place.batch for place in places if place}, cores_of_job())
    return RunIndex(store, [RunSpec(*spec) for spec in content["specs"]], places)


def second_round(build: BuildFolder, first: RunIndex) -> tuple[Shared, RunIndex]:
    """Return the shared points, and the index of the runs that were scored again on them."""
    content = read_json(build.folder / SHARED_POINTS)
    shared: Shared = [
        [at if isinstance(at, str) else SharedPoints(**at | {"gaps": bytes.fromhex(at["gaps"])}) for at in sites]
        for sites in content["shared"]
    ]
    return shared, RunIndex(first.store, first.specs, as_places(content["places"]))
