"""Planning a ranking: which files the cache already answers for, and batches for the rest."""

from pathlib import Path

from simverdict.engine.basis import Basis, digests_of_named_inputs, ensure_basis
from simverdict.engine.batching import Batch, Task, write_manifests
from simverdict.engine.files import RunFile, holds_many, list_run_files, run_sources
from simverdict.engine.lookup import Index, KnownDigests
from simverdict.engine.shelf import Place, Shelf
from simverdict.engine.stage import Machine, Stage, current_stage, identify, open_stage, remove_own_entries
from simverdict.storage import read_json, write_json
from simverdict.study.ranking import RankingStudy


def plan(study: RankingStudy, machine: Machine) -> Stage:
    digests = KnownDigests(study.cache_folder)
    inputs = digests_of_named_inputs(study, digests)
    files = list_run_files(study)
    basis = ensure_basis(study, inputs)
    shelf = Shelf.of(study.cache_folder, basis.shelf)
    receipts = shelf.finished()
    index = Index(receipts)
    places, sizes = index.find(study.folder, files, digests)
    digests.save()
    if all(places) and (stage := current_stage(study, identify(study, inputs, files, places))):
        return stage
    refuse_unusable_settings(study, basis.compare, files)
    remove_own_entries(shelf.folder, keep=set(receipts))
    batches = assign_batches(study, machine, basis, shelf, index, files, places, dict(enumerate(sizes)))
    identity = identify(study, inputs, files, places)
    stage = open_stage(study, identity, basis=basis, machine=machine, inputs=inputs, batches=batches)
    write_json(stage.folder / "files.json", [files, places])
    return stage


def assign_batches(
    study: RankingStudy,
    machine: Machine,
    basis: Basis,
    shelf: Shelf,
    index: Index,
    files: list[RunFile],
    places: list[Place | None],
    wanted: dict[int, int],
    gaps: bytes | None = None,
) -> list[Batch]:
    """Give a place in a new batch to each of the `wanted` files (position to size) that has none."""
    sources = run_sources(study)
    tasks = {
        number: Task(
            files[number], size, index.latest(files[number]) if holds_many(sources[files[number].source]) else None
        )
        for number, size in wanted.items()
        if places[number] is None
    }
    batches, new_places = write_manifests(study, machine, basis, shelf, list(tasks.values()), gaps)
    for number, place in zip(tasks, new_places, strict=True):
        places[number] = place
    return batches


def refuse_unusable_settings(study: RankingStudy, compare: str, files: list[RunFile]) -> None:
    """Find before any job starts what gathering would find after them all."""
    if study.priors:
        from simverdict.ranking.method import require_pairs

        require_pairs(compare, "prior")
    if study.parameters:
        from simverdict.ranking.parameters import match_parameters, read_parameters

        parameters = read_parameters(study.locate(study.parameters))
        if not any(map(holds_many, run_sources(study))):
            match_parameters([file.name for file in files], parameters)


def first_batches(stage: Stage) -> list[Batch]:
    return [Batch(*batch) for batch in stage.plan["batches"]]


def second_batches(settled: Path) -> list[Batch]:
    return [Batch(*batch) for batch in read_json(settled)["batches"]]


def progress(stage: Stage) -> tuple[str, int, int]:
    settled = stage.folder / "settled.json"
    if (stage.folder / "findings.npz").exists():
        return "Drawing the report", 0, 0
    doing, batches = "Evaluating files", first_batches(stage)
    if settled.exists():
        doing, batches = "Scoring files on the shared points", second_batches(settled)
    done, total = sum(_files_done(stage, batch) for batch in batches), sum(batch.files for batch in batches)
    return (doing, done, total) if done < total else ("Ranking", 0, 0)


def check(study: RankingStudy) -> list[str]:
    from simverdict.steps.check import check_ranking

    return check_ranking(study)


def clean(study: RankingStudy) -> None:
    from simverdict.steps.clean import clean_ranking

    clean_ranking(study)


def _files_done(stage: Stage, batch: Batch) -> int:
    shelf = Shelf.of(stage.cache, batch.shelf)
    if shelf.receipt(batch.name).exists():
        return batch.files
    try:
        return int(shelf.progress(batch.name).read_text())
    except (OSError, ValueError):
        return 0
