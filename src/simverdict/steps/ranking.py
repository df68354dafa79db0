"""Planning a ranking: which runs the cache already answers for, and batches for the rest."""

from pathlib import Path

from simverdict.cache.batching import Batch, Task, write_manifests
from simverdict.cache.build import (
    RUNS,
    SHARED_POINTS,
    BuildFolder,
    Machine,
    current_build,
    identify,
    open_build,
    remove_own_entries,
)
from simverdict.cache.lookup import KnownDigests, Lookup
from simverdict.cache.store import Store
from simverdict.cache.targets import digests_of_named_inputs, ensure_target, keys_of, replicates_of
from simverdict.storage import read_json, write_json
from simverdict.study.discover import LeftOut, for_results
from simverdict.study.periods import ranking_period_of
from simverdict.study.ranking import RankingStudy
from simverdict.study.replicates import group_replicates
from simverdict.study.runs import RunSpec, list_runs

PLOT_DATA = "plot_data.npz"


def plan(study: RankingStudy, machine: Machine) -> BuildFolder:
    digests, store = KnownDigests(study.cache_folder), Store.of(study.cache_folder)
    inputs = digests_of_named_inputs(study, digests)
    targets = study.for_each_target(lambda _, each: ensure_target(each, inputs))
    left_out: LeftOut = {}
    specs = list_runs(study, [target.sites for target in targets], replicates_of(study, inputs), left_out)
    left_out = for_results(study, left_out)
    keys = keys_of(study, targets, specs)
    lookup = Lookup(store.finished(set(keys)))
    places, sizes = lookup.find(study.folder, specs, keys, digests)
    digests.save()
    if all(places) and (build := current_build(study, identify(study, inputs, specs, places, left_out))):
        return build
    refuse_unusable_settings(study, [(target.compare, target.periods) for target in targets], specs)
    remove_own_entries(store.folder, keep={path.stem for path in store.folder.glob("*.index")})
    tasks = {
        number: Task(spec, keys[number], sizes[number], lookup.latest(spec, keys[number]))
        for number, spec in enumerate(specs)
        if places[number] is None
    }
    batches, new = write_manifests(study, machine, targets, inputs, tasks, None)
    places = [new.get(number, place) for number, place in enumerate(places)]
    identity = identify(study, inputs, specs, places, left_out)
    files = {"inputs": inputs, "left_out": left_out, "files_of_many": [at.files[0] for at in specs if at.holds_many]}
    build = open_build(study, identity, targets=targets, machine=machine, batches=batches, **files)
    write_json(build.folder / RUNS, [specs, places])
    return build


def refuse_unusable_settings(study: RankingStudy, targets: list[tuple[str, list[str]]], specs: list[RunSpec]) -> None:
    """Find before any job starts what gathering would find after them all. `targets` hold `compare` and periods."""
    ranking_period_of([periods for _, periods in targets], list(study.by_target.values()))
    for each in study.by_target.values():
        if each.site_coordinates:
            from simverdict.report.plot_data.site_coordinates import read_coordinates

            read_coordinates(each.locate(each.site_coordinates))
    if study.parameters:
        from simverdict.ranking.calibration.parameters import match_parameters, read_parameters

        parameters = group_replicates(read_parameters(study.locate(study.parameters)), study.replicates)[1]
        if not any(spec.holds_many for spec in specs):
            match_parameters([spec.name for spec in specs], parameters)


def batches_in(plan_or_shared_points: Path) -> list[Batch]:
    return [Batch(*batch) for batch in read_json(plan_or_shared_points)["batches"]]


def progress(build: BuildFolder) -> tuple[str, int, int]:
    if (build.folder / PLOT_DATA).exists():
        return "Drawing the report", 0, 0
    doing, batches = "Evaluating files", [Batch(*batch) for batch in build.plan["batches"]]
    if (build.folder / SHARED_POINTS).exists():
        doing, batches = "Scoring files on the shared points", batches_in(build.folder / SHARED_POINTS)
    store = Store.of(build.cache)
    done, total = sum(_tasks_done(store, batch) for batch in batches), sum(batch.tasks for batch in batches)
    return (doing, done, total) if done < total else ("Ranking", 0, 0)


def _tasks_done(store: Store, batch: Batch) -> int:
    try:
        return batch.tasks if store.index(batch.name).exists() else int(store.progress(batch.name).read_text())
    except (OSError, ValueError):
        return 0
