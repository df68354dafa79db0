"""The steps of `kind: point_pattern`: reading the points, handing out chains, and reviewing each round of them."""

import hashlib
import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from simverdict.cache.build import BuildFolder
from simverdict.cache.digests import code_digest, digest_of, library_versions
from simverdict.data.wording import listing
from simverdict.errors import InputError, StudyError
from simverdict.model_choice.patterns import STATISTICS, Geometry, canonical_statistics, check_pattern
from simverdict.model_choice.schedule import PatternQuestion
from simverdict.model_choice.steps.files import cached, complete_numbers, table_of
from simverdict.model_choice.steps.plan import CHAINS, QUESTION, Input, Round, rounds
from simverdict.model_choice.tasks import Sample, Task, model_columns
from simverdict.storage import load_record, save_record, write_json
from simverdict.study.choice import PointPatternStudy

if TYPE_CHECKING:
    from simverdict.readers.tables import Table

LONG_SECONDS = 60
COORDINATES = (("x", "y"), ("easting", "northing"))


def prepare(study: PointPatternStudy, inputs: list[Input]) -> tuple[PatternQuestion, Round]:
    """Read the pattern, and leave a task for each first fit that the cache lacks."""
    question = read_pattern(study, inputs[0])
    first = _hand_out(study.cache_folder, question.first_round())
    if first.reused < len(first.entries) and question.cpu_seconds()[1] > LONG_SECONDS:
        print(_time_needed(question), file=sys.stderr, flush=True)
    return question, first


def describe(study: PointPatternStudy, inputs: list[Input]) -> Iterator[str]:
    """Yield the lines of `simverdict check` for a point pattern."""
    question = read_pattern(study, inputs[0])
    statistics = canonical_statistics(question.points, question.geometry)
    low, high = question.points.min(axis=0), question.points.max(axis=0)
    yield f"Observed: {inputs[0].path}"
    yield f"  {len(question.points):,} points: x {low[0]:.7g} to {high[0]:.7g}, y {low[1]:.7g} to {high[1]:.7g}"
    yield f"  Window: {', '.join(f'{bound:.10g}' for bound in study.window)}, with a {study.boundary} boundary"
    yield f"  Within {study.radius:g}, a point has {2 * statistics[1] / statistics[0]:.1f} neighbours on average."
    yield "  " + ", ".join(f"{name} = {value:.10g}" for name, value in zip(STATISTICS, statistics, strict=True))
    yield "Models:"
    for name, columns in model_columns(study.models).items():
        yield f"  {name}: {', '.join(STATISTICS[column] for column in columns)}"
    yield _time_needed(question)


def _time_needed(question: PatternQuestion) -> str:
    least, most = question.cpu_seconds()
    unit, size = ("minutes", 60) if most > 2 * 60 else ("seconds", 1)
    return (
        f"Sampling {len(question.points):,} points should take {math.ceil(least / size)} to {math.ceil(most / size)} "
        f"{unit} of CPU, shared among the cores: more the further a model is from the data, and longer still if the "
        "chains mix slowly."
    )


def live_entries(study: PointPatternStudy, inputs: list[Input]) -> list[str]:
    """Return the names of the study's chains, going through its rounds for as long as the cache has them."""
    question = read_pattern(study, inputs[0])
    entries: list[str] = []
    samples: list[list[Sample]] = []
    tasks = question.first_round()
    with suppress(StudyError):
        while tasks:
            entries += map(_entry, tasks)
            samples.append([_sample(study.cache_folder, _entry(task)) for task in tasks])
            tasks = question.next_round(samples)[1]
    return entries


def read_pattern(study: PointPatternStudy, file: Input) -> PatternQuestion:
    """Read and check the points, and return them with the models to compare."""
    geometry = Geometry(study.window, study.boundary == "periodic", study.radius, study.saturation)
    with table_of(study, file) as table:
        points = complete_numbers(table, _coordinates(table))
        check_pattern(points, geometry, study.models)
    # In order, so that the order of the rows changes no draw.
    return PatternQuestion(points[np.lexsort(points.T)], geometry, study.models, study.confidence, study.seed)


def review_round(plan: Path) -> None:
    """Pool the chains so far, and plan the next round."""
    build = BuildFolder(plan.parent)
    samples = samples_of(build)
    tasks = load_record(build.folder / QUESTION).next_round(samples)[1]
    write_json(build.folder / f"round{len(samples)}.json", _hand_out(build.cache, tasks))


def samples_of(build: BuildFolder) -> list[list[Sample]]:
    """Return the samples of each round of a build so far."""
    return [[_sample(build.cache, entry) for entry in each.entries] for each in rounds(build) if each.entries]


def _coordinates(table: "Table") -> list[str]:
    for pair in COORDINATES:
        if len(found := [column for name in pair if (column := table.find(name))]) == 2:
            return found
    if not table.headed and len(table.names) == 2:
        return table.names
    raise InputError(
        f"It needs columns `x` and `y`, in the same unit of length, but has {listing(table.names)}. Longitude and "
        "latitude must be projected first."
    )


def _entry(task: Task) -> str:
    points = hashlib.sha256(task.points.tobytes()).hexdigest()
    target = task.columns if task.theta is None else task.theta.tolist()
    decisive = task.name, points, astuple(task.geometry), task.seed, target, task.draws
    name = digest_of(decisive, code_digest("likelihood"), library_versions())
    return f"{name}.{'fit' if task.theta is None else 'chain'}.npz"


def _hand_out(cache: Path, tasks: list[Task]) -> Round:
    """Leave a task file for each entry that the cache lacks, or holds damaged."""
    entries = {cache / CHAINS / _entry(task): task for task in tasks}
    missing = [path for path in entries if cached(path) is None]
    for path in missing:
        path.unlink(missing_ok=True)
        save_record(path.with_suffix(".task"), entries[path])
    return Round([path.name for path in entries], len(entries) - len(missing))


def _sample(cache: Path, entry: str) -> Sample:
    sample = cached(cache / CHAINS / entry)
    if isinstance(sample, Sample):
        return sample
    raise StudyError(sample or "A chain in the cache was lost or damaged during the run. Run the study again.")
