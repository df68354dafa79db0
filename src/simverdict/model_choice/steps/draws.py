"""The steps of `kind: likelihood`: reading the user's draws, and saying where more are needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simverdict.cache.build import BuildFolder
from simverdict.cache.digests import code_digest, digest_of, library_versions
from simverdict.data.arrays import Floats
from simverdict.data.wording import count, listing, not_found, quote
from simverdict.errors import InputError, StudyError
from simverdict.model_choice.chains import Chain, too_short
from simverdict.model_choice.inference import COMBINED, Question
from simverdict.model_choice.maximise import Model
from simverdict.model_choice.review import Disagreement, Review, review
from simverdict.model_choice.steps.advice import where_to_simulate
from simverdict.model_choice.steps.files import cached, complete_numbers, table_of
from simverdict.model_choice.steps.plan import CHAINS, QUESTION, Input, Round, rounds
from simverdict.readers.tables import Table
from simverdict.storage import load_record, save_record
from simverdict.study.choice import LikelihoodStudy

MAX_STATISTICS = 20
MIN_DRAWS_IN_FILE, MAX_DRAWS, MAX_FILES_TIMES_DRAWS = 50, 2_000_000, 200_000_000
LARGEST_VALUE = 1e50
FILES_SHOWN = 20


@dataclass(frozen=True)
class DrawsQuestion:
    """The models to compare, and the parameters at which each file of draws was made."""

    question: Question
    thetas: dict[str, Floats]  # by the name of the file of draws


def prepare(study: LikelihoodStudy, inputs: list[Input]) -> tuple[DrawsQuestion, Round]:
    """Read the question, and put each file of draws in the cache."""
    asked = _read_question(study, inputs)
    entries, reused = [], 0
    for file, draws, was_cached in _all_draws(study, inputs[2:], asked.question.statistics):
        entries.append(_entry(file, asked.question.statistics))
        reused += was_cached
        if not was_cached:
            save_record(study.cache_folder / CHAINS / entries[-1], draws)
    return asked, Round(entries, reused)


def describe(study: LikelihoodStudy, inputs: list[Input]) -> Iterator[str]:
    """Yield the lines of `simverdict check` for a study of draws."""
    asked = _read_question(study, inputs)
    question = asked.question

    def shown(values: Floats) -> str:
        return ", ".join(f"{name} = {value:.7g}" for name, value in zip(question.statistics, values, strict=True))

    read = _all_draws(study, inputs[2:], question.statistics)
    chains = [Chain(file.name, asked.thetas[file.name], draws) for file, draws, _ in read]
    yield from (f"Observed: {inputs[0].path}", f"  {shown(question.observed)}", "Models:")
    for name, model in question.models.items():
        yield f"  {name}: {', '.join(question.statistics[column] for column in model.columns)}"
    yield f"Simulations: {count(sum(len(chain.draws) for chain in chains), 'draw')} in {count(len(chains), 'file')}"
    for chain, short in zip(chains[:FILES_SHOWN], too_short(chains), strict=False):
        worth = "too short to use" if short else f"worth {chain.effective_draws:,.0f} independent ones"
        yield f"  {chain.name}: {len(chain.draws):,} draws, {worth}"
        yield from (f"    parameters: {shown(chain.theta)}", f"    means: {shown(chain.mean)}")
    if len(chains) > FILES_SHOWN:
        yield f"  and {len(chains) - FILES_SHOWN:,} more"


def live_entries(study: LikelihoodStudy, inputs: list[Input]) -> list[str]:
    """Return the names of the cache entries that the study's files of draws use."""
    statistics = _read_question(study, inputs).question.statistics
    return [_entry(file, statistics) for file in inputs[2:]]


def review_draws(build: BuildFolder) -> Review:
    """A review that carries a verdict, or else a StudyError that says what to simulate."""
    asked: DrawsQuestion = load_record(build.folder / QUESTION)
    entries = zip(asked.thetas.items(), rounds(build)[0].entries, strict=True)
    chains = [Chain(name, theta, load_record(build.cache / CHAINS / entry)) for (name, theta), entry in entries]
    try:
        reviewed = review(chains, asked.question)
    except Disagreement as error:
        raise StudyError(
            f"{error} Check that {build.study.parameters} gives each file its own canonical parameters, for a density "
            "proportional to exp(Σ parameter × statistic), and that the draws of each file start after its burn-in."
        ) from None
    if reviewed.needs:
        raise StudyError(where_to_simulate(reviewed, build.study.parameters))
    return reviewed


def _read_question(study: LikelihoodStudy, inputs: list[Input]) -> DrawsQuestion:
    observed_file, parameter_file, *draw_files = inputs
    with table_of(study, parameter_file) as table:
        labels, statistics = _parameter_columns(table)
        models = _models(study, table, statistics)
        values = _bounded(complete_numbers(table, statistics))
        rows = _rows_of(draw_files, table.text(labels))
    with table_of(study, observed_file) as table:
        if table.rows != 1:
            raise InputError(f"It has {table.rows:,} rows, but `observed` is one row: the data's canonical statistics.")
        observed = _statistics_in(table, statistics)[0]
    thetas = {file.name: values[row] for file, row in zip(draw_files, rows, strict=True)}
    return DrawsQuestion(Question(statistics, observed, models, study.confidence), thetas)


def _parameter_columns(table: Table) -> tuple[str, tuple[str, ...]]:
    """The column of names, and those of numbers. Even a parameter that neither model has shaped the draws."""
    labels = table.find("name") or table.names[0]
    return labels, tuple(name for name in table.names if name != labels and table.is_numeric(name))


def _models(study: LikelihoodStudy, parameters: Table, names: tuple[str, ...]) -> dict[str, Model]:
    if len(names) > MAX_STATISTICS:
        raise InputError(f"It has parameters for {len(names):,} statistics, and the limit is {MAX_STATISTICS}.")
    columns = {}
    for model, statistics in study.models.items():
        for name in statistics:
            if parameters.find(name) not in names:
                raise InputError(
                    f"{not_found('parameter column', name, 'models', names)} The first column holds the files' names, "
                    "and each of the others holds numbers and is named after its statistic."
                )
        columns[model] = {names.index(parameters.require(name, "models")) for name in statistics}
    first, second = columns.values()
    if first == second:
        raise InputError("Both `models` use the same columns of it, so there is nothing to choose between.")
    return {name: Model(tuple(sorted(own))) for name, own in (columns | {COMBINED: first | second}).items()}


def _rows_of(files: list[Input], names: list[str]) -> list[int]:
    """Each file's row, which gives its name, its file name or its path. A row without a file is one still to come."""
    names, rows = [(name or "").strip() for name in names], []
    for file in files:
        spellings = {file.name, file.path, Path(file.path).name}
        found = [row for row, name in enumerate(names) if name in spellings]
        if len(found) != 1 or found[0] in rows:
            fault = f"{len(found)} rows" if len(found) > 1 else "no row"
            raise InputError(f"It has {fault} for {file.path}, named {quote(file.name)}. It names {listing(names)}.")
        rows += found
    return rows


def _statistics_in(table: Table, statistics: tuple[str, ...]) -> Floats:
    found = [table.require(name, "parameters") for name in statistics]
    return _bounded(complete_numbers(table, found))


def _bounded(values: Floats) -> Floats:
    if np.abs(values).max() > LARGEST_VALUE:
        raise InputError(f"It holds a value of size {np.abs(values).max():g}, and the limit is {LARGEST_VALUE:g}.")
    return values


def _all_draws(
    study: LikelihoodStudy, files: list[Input], statistics: tuple[str, ...]
) -> Iterator[tuple[Input, Floats, bool]]:
    """Each file, its draws, and whether they came from the cache."""
    total, seen = 0, dict[bytes, Input]()
    most = min(MAX_DRAWS, MAX_FILES_TIMES_DRAWS // len(files))
    for file in files:
        stored = cached(study.cache_folder / CHAINS / _entry(file, statistics))
        draws = _read_draws(study, file, statistics) if stored is None else stored
        total += len(draws)
        if total > most:
            raise StudyError(
                f"With {file.path} there are over {most:,} draws, the limit for {count(len(files), 'file')}. Keep "
                "every tenth draw, say, or leave out files that are far from the fits."
            )
        if (twin := seen.setdefault(draws.tobytes(), file)) != file and np.ptp(draws, axis=0).any():
            raise StudyError(f"{twin.path} and {file.path} hold the same draws, which would count twice. Remove one.")
        yield file, draws, stored is not None


def _read_draws(study: LikelihoodStudy, file: Input, statistics: tuple[str, ...]) -> Floats:
    with table_of(study, file) as table:
        if table.rows < MIN_DRAWS_IN_FILE:
            raise InputError(
                f"It has {count(table.rows, 'draw')}, but a file needs {MIN_DRAWS_IN_FILE} to show how much successive "
                "draws depend on each other."
            )
        return _statistics_in(table, statistics)


def _entry(file: Input, statistics: tuple[str, ...]) -> str:
    reading = code_digest("inputs", "steps"), library_versions()
    return f"{digest_of(file.sha256, statistics, reading)}.draws.npz"
