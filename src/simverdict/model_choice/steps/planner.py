"""Planning a choice between two models. Light to import: a study with nothing new needs no numpy."""

from pathlib import Path
from types import ModuleType

from simverdict.cache.build import (
    BuildFolder,
    Machine,
    builds_of_others,
    current_build,
    identify,
    open_build,
    remove_own_entries,
)
from simverdict.cache.digests import file_digest
from simverdict.errors import StudyError
from simverdict.model_choice.steps.plan import CHAINS, QUESTION, Choice, Input, rounds
from simverdict.storage import save_record
from simverdict.study.choice import LikelihoodStudy
from simverdict.study.discover import LeftOut, find_files, for_results, refuse_if_result

MAX_DRAW_FILES = 500


def current(study: Choice) -> BuildFolder | None:
    """Return the published build if nothing has changed since."""
    inputs = list_inputs(study, left_out := LeftOut())
    return current_build(study, identify(study, inputs, for_results(study, left_out)))


def unprepared(study: Choice) -> list[int]:
    """Return no targets, since the plan of a choice reads its observations itself."""
    return []


def run_files(study: Choice) -> list[str]:
    """Return the paths of the files of draws, if the study has any."""
    return list(map(str, _draw_files(study, None).values())) if isinstance(study, LikelihoodStudy) else []


def plan(study: Choice, machine: Machine, build: BuildFolder | None = None) -> BuildFolder:
    """Read the inputs and plan the first round of `build`. Without one, return the current build, or else a new one."""
    if build:
        build.start_afresh()
    inputs = list_inputs(study, left_out := LeftOut())
    left_out = for_results(study, left_out)
    identity = identify(study, inputs, left_out)
    if not build and (published := current_build(study, identity)):
        return published
    question, first = steps_for(study).prepare(study, inputs)
    build = open_build(study, build, identity, inputs=inputs, first_round=first, left_out=left_out)
    save_record(build.folder / QUESTION, question)
    return build


def check(study: Choice) -> list[str]:
    """Return lines that say how each input of a model choice would be read."""
    return list(steps_for(study).describe(study, list_inputs(study)))


def clean(study: Choice) -> None:
    """Remove the chains that neither this study nor another in its cache uses."""
    entries = set(steps_for(study).live_entries(study, list_inputs(study)))
    for other in builds_of_others(study.cache_folder, study.results_folder):
        if "first_round" in other.plan:
            entries.update(*(each.entries for each in rounds(other)))
    remove_own_entries(study.cache_folder / CHAINS, keep={entry.partition(".")[0] for entry in entries})


def progress(build: BuildFolder) -> tuple[str, int, int]:
    """Return what a build's jobs are doing, how many chains of the round are done, and of how many."""
    if not (build.folder / "plan.json").exists():
        return "Reading the inputs", 0, 0
    planned = rounds(build)
    if build.plan["study"]["kind"] == "likelihood":
        return "Pooling the draws", 0, 0
    if not planned[-1].entries:
        return "Drawing the report", 0, 0
    done = sum((build.cache / CHAINS / entry).exists() for entry in planned[-1].entries)
    if done == len(planned[-1].entries):
        return "Pooling the chains", 0, 0
    return "Fitting the models" if len(planned) == 1 else "Drawing more chains", done, len(planned[-1].entries)


def steps_for(study: Choice) -> ModuleType:
    """Return the module with the steps of the study's kind of choice."""
    if isinstance(study, LikelihoodStudy):
        from simverdict.model_choice.steps import draws

        return draws
    from simverdict.model_choice.steps import points

    return points


def list_inputs(study: Choice, left_out: LeftOut | None = None) -> list[Input]:
    """The observations; then, if there are any, the parameters and the files of draws."""
    for path in study.named_inputs():
        refuse_if_result(study, path)
    files = dict(zip(("observed", "parameters"), study.named_inputs(), strict=False))
    draws = _draw_files(study, left_out) if isinstance(study, LikelihoodStudy) else {}
    return [_input(study, name, path) for name, path in (*files.items(), *draws.items())]


def _draw_files(study: LikelihoodStudy, left_out: LeftOut | None) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for pattern in study.run_globs():
        matches = find_files(study, pattern, left_out=left_out)
        if not matches:
            raise StudyError(f"`simulations`: no file matches `{pattern}` in {study.folder}.")
        for match in matches:
            if files.setdefault(match.name, Path(match.path)) != Path(match.path):
                raise StudyError(f"{files[match.name]} and {match.path} would both be `{match.name}`. Rename one.")
    if len(files) > MAX_DRAW_FILES:
        raise StudyError(
            f"`simulations` matches {len(files):,} files of draws, and the limit is {MAX_DRAW_FILES}. Keep those near "
            "the fits and between them."
        )
    return dict(sorted(files.items()))


def _input(study: Choice, name: str, path: Path) -> Input:
    spelled = str(path.relative_to(study.folder) if path.is_relative_to(study.folder) else path)
    try:
        return Input(name, spelled, file_digest(path))
    except OSError as error:
        raise StudyError(f"`{name}`: {path} cannot be read: {error.strerror}.") from None
