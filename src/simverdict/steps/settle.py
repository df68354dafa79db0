"""The step between the two rounds: settle the shared points, and plan the runs that must be scored on them again."""

from pathlib import Path

from simverdict.engine.basis import Basis, load_basis
from simverdict.engine.digests import digest_of
from simverdict.engine.files import RunFile
from simverdict.engine.lookup import Index
from simverdict.engine.roster import Shelved, list_members
from simverdict.engine.shelf import Place, Shelf, as_places
from simverdict.engine.stage import Machine, Stage, remove_own_entries
from simverdict.ranking.ensemble import needs_rescoring
from simverdict.ranking.points import settle_points
from simverdict.steps.ranking import assign_batches
from simverdict.storage import read_json, write_json


def settle(folder: Path) -> None:
    stage = Stage(folder)
    study, basis = stage.study, Basis(*stage.plan["basis"])
    files, first = first_round(stage)
    members = list_members(study, files, first)
    observed, _ = load_basis(stage.cache, basis.name)
    settlement = settle_points([member.entrant for member in members], observed, study.min_coverage)

    shelf = second_shelf(stage.cache, basis, settlement.gaps)
    receipts = shelf.finished()
    index = Index(receipts)
    entries = {each.file: first.entry(each.file) for each in members if needs_rescoring(each.entrant, settlement)}
    places: list[Place | None] = [
        index.holding(file, entries[number].digest) if number in entries else None for number, file in enumerate(files)
    ]
    sizes = {number: entries[number].size for number in sorted(entries)}
    remove_own_entries(shelf.folder, keep=set(receipts))
    machine = Machine(*stage.plan["machine"])
    batches = assign_batches(study, machine, basis, shelf, index, files, places, sizes, settlement.gaps)
    content = settlement._asdict() | {"gaps": settlement.gaps.hex()}
    write_json(folder / "settled.json", {"settlement": content, "places": places, "batches": batches})


def first_round(stage: Stage) -> tuple[list[RunFile], Shelved]:
    files, places = read_json(stage.folder / "files.json")
    shelf = Shelf.of(stage.cache, Basis(*stage.plan["basis"]).shelf)
    return [RunFile(*file) for file in files], Shelved(shelf, as_places(places))


def second_shelf(cache: Path, basis: Basis, gaps: bytes) -> Shelf:
    return Shelf.of(cache, digest_of(basis.shelf, gaps.hex()))
