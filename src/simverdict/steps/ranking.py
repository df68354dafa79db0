"""Planning a ranking: which runs the cache already answers for, and batches for the rest."""

from pathlib import Path

from simverdict.cache.batching import Batch, Task, resources_to_gather, write_manifests
from simverdict.cache.build import (
    RUNS,
    SHARED_POINTS,
    BuildFolder,
    Machine,
    current_build,
    identify,
    open_build,
    remove_own_entries,
    study_from,
)
from simverdict.cache.isolation import isolated
from simverdict.cache.lookup import KnownDigests, Lookup, UsedByCode
from simverdict.cache.store import Store
from simverdict.cache.targets import (
    StoredTarget,
    digests_of_named_inputs,
    ensure_target,
    keys_of,
    replicates_of,
    stored_target,
)
from simverdict.errors import StudyError
from simverdict.readers.source import located
from simverdict.storage import read_json, write_json
from simverdict.study.discover import LeftOut, for_results
from simverdict.study.periods import ranking_period_of
from simverdict.study.ranking import RankingStudy
from simverdict.study.replicates import group_replicates
from simverdict.study.runs import RunSpec, Unfinished, absolute, all_runs, list_runs
from simverdict.study.simulate import MODEL
from simverdict.study.simulations import has_results

PLOT_DATA = "plot_data.npz"


class _Survey:
    """A study's files as they are now, and where the cache holds the results of each."""

    def __init__(
        self,
        study: RankingStudy,
        targets: list[StoredTarget],
        inputs: dict[str, str],
        digests: KnownDigests,
        store: bool,
    ) -> None:
        self.study, self.inputs = study, inputs
        left_out: LeftOut = {}
        self.unfinished: Unfinished = {}
        replicates = replicates_of(study, inputs, store=store)
        self.specs = list_runs(study, [target.sites for target in targets], replicates, left_out, self.unfinished)
        self.left_out = for_results(study, left_out)
        self.keys = keys_of(study, targets, self.specs)
        self.lookup = Lookup(Store.of(study.cache_folder).finished(set(self.keys)), UsedByCode(study, digests))
        self.places, self.sizes = self.lookup.find(study.folder, self.specs, self.keys, digests)
        self._used = [target.used for target in targets]

    def identity(self) -> str:
        return identify(self.study, self.inputs, self._used, self.specs, self.places, self.left_out, self.unfinished)

    def current(self) -> BuildFolder | None:
        return current_build(self.study, self.identity()) if all(self.places) else None


def current(study: RankingStudy) -> BuildFolder | None:
    """Return the published build if nothing has changed since. Reads no data, and writes nothing."""
    if study.simulate and not (has_results(study) and (study.simulations_folder / MODEL).exists()):
        return None
    digests = KnownDigests(study.cache_folder)
    inputs = digests_of_named_inputs(study, digests)
    targets = [stored for each in study.by_target.values() if (stored := stored_target(each, inputs))]
    if len(targets) < len(study.by_target):
        run_files(study)  # so that a pattern which matches nothing is refused before any job is queued
        return None
    return _Survey(study, targets, inputs, digests, store=False).current()


def unprepared(study: RankingStudy) -> list[int]:
    """Return the numbers of the targets whose prepared observations the cache lacks."""
    if study.simulate:  # `next_round` prepares them
        return []
    try:
        inputs = digests_of_named_inputs(study, KnownDigests(study.cache_folder))
    except StudyError:  # a rule may yet make the file
        return list(range(len(study.by_target)))
    return [number for number, each in enumerate(study.by_target.values()) if not stored_target(each, inputs)]


def run_files(study: RankingStudy) -> list[str]:
    """Return the paths of the files of all runs and references, finished or not."""
    return list(dict.fromkeys(path for spec in all_runs(study) for path in absolute(study.folder, spec.files)))


def prepare_target(mark: Path) -> None:
    """Put a target's prepared observations in the cache. `mark` is the rule's output, and holds the target's number."""
    study: RankingStudy = study_from(BuildFolder(mark.parent).request)
    wanted = list(study.by_target)[int(mark.stem.removeprefix("target"))]
    inputs = digests_of_named_inputs(study, KnownDigests(study.cache_folder))
    isolated(lambda: study.for_each_target(lambda name, each: name == wanted and ensure_target(each, inputs)), study)
    mark.touch()


def plan(study: RankingStudy, machine: Machine, build: BuildFolder | None = None) -> BuildFolder:
    """Write batches for the runs that the cache lacks, and the plan of `build`. Without one, return the current build
    if nothing has changed, and else a new one. A target that no job has prepared is prepared here."""
    if build:
        build.start_afresh()
    digests, store = KnownDigests(study.cache_folder), Store.of(study.cache_folder)
    inputs = digests_of_named_inputs(study, digests)
    targets = study.for_each_target(lambda _, each: ensure_target(each, inputs))
    survey = _Survey(study, targets, inputs, digests, store=True)
    specs, keys = survey.specs, survey.keys
    digests.save()
    if not build and (published := survey.current()):
        return published
    refuse_unusable_settings(study, [(target.compare, target.periods) for target in targets], specs)
    remove_own_entries(store.folder, keep={path.stem for path in store.folder.glob("*.index")})
    tasks = {
        number: Task(spec, keys[number], survey.sizes[number], survey.lookup.latest(spec, keys[number]))
        for number, spec in enumerate(specs)
        if survey.places[number] is None
    }
    batches, new = write_manifests(study, machine, targets, inputs, tasks, None)
    survey.places = [new.get(number, place) for number, place in enumerate(survey.places)]
    build = open_build(
        study,
        build,
        survey.identity(),
        targets=targets,
        machine=machine,
        batches=batches,
        resources=resources_to_gather(specs, survey.sizes, targets),
        inputs=inputs,
        left_out=survey.left_out,
        unfinished=survey.unfinished,
        files_of_many=[spec.files[0] for spec in specs if spec.holds_many],
    )
    write_json(build.folder / RUNS, {"specs": specs, "places": survey.places})
    return build


def refuse_unusable_settings(study: RankingStudy, targets: list[tuple[str, list[str]]], specs: list[RunSpec]) -> None:
    """Find before any job starts what gathering would find after them all. `targets` hold `compare` and periods."""
    ranking_period_of([periods for _, periods in targets], list(study.by_target.values()))
    for each in study.by_target.values():
        if each.site_coordinates:
            from simverdict.readers.site_table import read_coordinates

            read_coordinates(located(each.site_coordinates, each.locate))
    if study.parameters:
        from simverdict.ranking.calibration.parameters import match_parameters, parameters_of

        parameters = group_replicates(parameters_of(study), study.replicates)[1]
        if not any(spec.holds_many for spec in specs):
            match_parameters([spec.name for spec in specs], parameters)


def batches_in(plan_or_review: Path) -> list[Batch]:
    """Return the batches of the round that a plan or a review has planned."""
    return [Batch(*batch) for batch in read_json(plan_or_review)["batches"]]


def simulations_in(search: Path) -> list[str]:
    """Return the names of the simulations that `next_round` has asked for."""
    return list(read_json(search)["simulations"])


def progress(build: BuildFolder) -> tuple[str, int, int]:
    """Return what a build's jobs are doing, how many values of the round are done, and of how many."""
    if not (build.folder / "plan.json").exists():
        return _progress_of_search(build) if build.searches() else ("Preparing the observations", 0, 0)
    if (build.folder / PLOT_DATA).exists():
        return "Drawing the report", 0, 0
    reviews, store = build.reviews(), Store.of(build.cache)
    batches = batches_in(reviews[-1]) if reviews else [Batch(*batch) for batch in build.plan["batches"]]
    doing = "Comparing the shared values" if (build.folder / SHARED_POINTS).exists() else "Comparing values"
    if any(batch.alone for batch in batches):
        doing = "Trying files again with more memory"
    done, total = sum(_values_done(store, batch) for batch in batches), sum(batch.values for batch in batches)
    return (doing, done, total) if done < total else ("Ranking", 0, 0)


def _progress_of_search(build: BuildFolder) -> tuple[str, int, int]:
    latest = read_json(build.searches()[-1])
    done = sum((build.folder / f"{name}.simulated").exists() for name in latest["simulations"])
    if done < len(latest["simulations"]):
        return f"Simulating round {latest['rounds']}", done, len(latest["simulations"])
    return f"Scoring round {latest['rounds']}", 0, 0


def _values_done(store: Store, batch: Batch) -> int:
    try:
        return batch.values if store.index(batch.name).exists() else int(store.progress(batch.name).read_text())
    except (OSError, ValueError):
        return 0
