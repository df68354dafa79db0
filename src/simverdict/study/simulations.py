"""The simulations that a study with `simulate` has asked for, and how each has ended."""

import csv
import glob
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from simverdict.data.wording import listed
from simverdict.errors import StudyError
from simverdict.storage import read_json, write_text
from simverdict.study.model import OTHER_SEEDS, change_of_model, two_models
from simverdict.study.ranking import RankingStudy
from simverdict.study.simulate import MODEL, OUTCOME, PARAMETERS, RUN_NAME
from simverdict.study.space import ROUND, value_key
from simverdict.study.wildcards import Pattern


class ParameterSet(NamedTuple):
    """A row of parameters.csv."""

    run: str
    values: dict[str, str]
    round: int


class Simulation(NamedTuple):
    """One call of the command: a parameter set, with one of its seeds."""

    run: str
    seed: int
    has_ended: bool
    fault: str | None = None  # why it failed
    has_worked: bool = False  # now or when it ended, since `output` may be misspelt later


def read_sets(study: RankingStudy) -> list[ParameterSet]:
    """Return every parameter set that has been chosen, in order. Stops if the folder holds something else."""
    folder, names = study.simulations_folder, list(study.space or ())
    label, again = study.label(folder), f"rename {study.label(folder)}/ to start again"
    if not (folder / PARAMETERS).is_file():
        if folder.is_file() or any(path.name != MODEL for path in folder.glob("[!.]*")):
            raise StudyError(
                f"{folder} is not empty, and has no {PARAMETERS} from simverdict. Rename it, or name another folder "
                "as `simulate.folder`."
            )
        return []
    try:
        with (folder / PARAMETERS).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = filter(None, csv.reader(file))
        cells = [dict(zip(header, row, strict=True)) for row in rows]
        theirs = [name for name in header if name not in ("run", ROUND)]
        sets = [ParameterSet(row["run"], {name: row[name] for name in theirs}, int(row[ROUND])) for row in cells]
        if len({each.run for each in sets if re.fullmatch(RUN_NAME, each.run)}) < len(sets):
            raise ValueError
    except (ValueError, KeyError, csv.Error):
        raise StudyError(f"{label}/{PARAMETERS} is not as simverdict writes it. Restore it, or {again}.") from None
    if set(theirs) != set(names):
        raise StudyError(
            f"The runs in {label}/ have the parameters {listed(theirs, 12)}, and `space` has {listed(names, 12)}. "
            f"Undo the change, or {again}."
        )
    return sets


def write_sets(study: RankingStudy, sets: Sequence[ParameterSet]) -> None:
    """Write parameters.csv, whole or not at all."""
    names, text = list(study.space or ()), io.StringIO()
    rows = ([each.run, *(each.values[name] for name in names), each.round] for each in sets)
    csv.writer(text, lineterminator="\n").writerows([["run", *names, ROUND], *rows])
    write_text(study.simulations_folder / PARAMETERS, text.getvalue())


def folder_of(study: RankingStudy, run: str, seed: int) -> Path:
    """Return the folder in which a simulation's command runs."""
    folder = study.simulations_folder / run
    return folder / f"seed_{seed}" if study.simulating.has_members else folder


def simulations_of(study: RankingStudy, sets: Sequence[ParameterSet]) -> list[Simulation]:
    """Return the state of each simulation of these parameter sets."""
    outputs = study.outputs
    return [_state(study, each, seed, outputs) for each in sets for seed in study.simulating.members]


def lacking_output(folder: Path, outputs: Sequence[str]) -> str | None:
    """Return the first of the outputs that a simulation's folder lacks, or has only as an empty file."""
    for output in outputs:
        paths = (folder / name for name in glob.iglob(Pattern(output).glob, root_dir=folder, recursive=True))  # noqa: PTH207
        if not any(path.exists() and (path.is_dir() or path.stat().st_size) for path in paths):
            return output
    return None


def without_results(simulations: Sequence[Simulation]) -> dict[str, tuple[str, str]]:
    """Return the status and the reason of each run that must not be read. One failed seed fails its run."""
    waiting = {each.run: ("incomplete", "It has not been simulated yet.") for each in simulations if not each.has_ended}
    failed = {each.run: ("failed", each.fault) for each in reversed(simulations) if each.fault}
    return dict(sorted((waiting | failed).items()))


def runs_to_read(simulations: Sequence[Simulation]) -> set[str]:
    """Return the runs whose simulations have all ended well."""
    return {each.run for each in simulations} - without_results(simulations).keys()


def has_results(study: RankingStudy) -> bool:
    """Return whether any run can be read. Stop if the model has changed since a run worked."""
    change, simulations = change_of_model(study), simulations_of(study, read_sets(study))
    if change == OTHER_SEEDS or (change and any_run_has_worked(simulations)):  # other seeds are in other folders
        raise two_models(study, change)
    return bool(runs_to_read(simulations))


def any_run_has_worked(simulations: Sequence[Simulation]) -> bool:
    """Return whether some run has an output, or once had, and no seed that failed."""
    failed = {each.run for each in simulations if each.has_ended and not each.has_worked}
    return any(each.has_worked and each.run not in failed for each in simulations)


def _state(study: RankingStudy, chosen: ParameterSet, seed: int, outputs: Sequence[str]) -> Simulation:
    folder = folder_of(study, chosen.run, seed)
    try:
        outcome = read_json(folder / OUTCOME)
        differ = [name for name, at in chosen.values.items() if value_key(at) != value_key(outcome["values"][name])]
        fault, ending, had_output = outcome["fault"], outcome["end_of_log"], outcome["had_output"]
    except (FileNotFoundError, NotADirectoryError):
        return Simulation(chosen.run, seed, False)
    except (ValueError, TypeError, KeyError):
        raise StudyError(f"{folder / OUTCOME} is damaged. Delete it, and that run is simulated again.") from None
    if differ:
        raise StudyError(
            f"{chosen.run} was simulated with {differ[0]} = {outcome['values'][differ[0]]}, but {PARAMETERS} now has "
            f"{chosen.values[differ[0]]}. Restore that file."
        )
    had_output = had_output and not fault
    if not fault and (lacking := lacking_output(folder, outputs)):
        fault = f"left no {lacking}"
    if fault:
        subject = f"With seed {seed}, its" if study.simulating.has_members else "Its"
        fault = f"{subject} command {fault}. " + (f"The log ends: {ending}" if ending else "The log is empty.")
    return Simulation(chosen.run, seed, True, fault, had_output or not fault)
