"""Ranking a notebook's objects, with a store that evaluates them on the spot."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simverdict.data.user_code import UserCodeError
from simverdict.errors import InputError, StudyError
from simverdict.ranking.notebook_study import study_of
from simverdict.ranking.scorecard.absent import Expected
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.scorecard.sharing import EvaluatedRun, Shared, gaps_of
from simverdict.ranking.scoring.evaluate import Evaluator
from simverdict.ranking.scoring.question import Question, read_question
from simverdict.ranking.scoring.reader import LinedUp, SpecReader
from simverdict.ranking.scoring.run import Run
from simverdict.ranking.sequence import rank_runs
from simverdict.readers.forecast_objects import may_be_forecast
from simverdict.readers.objects import InputObject, holds_members, pick_variable, require_variable
from simverdict.study.replicates import Replicates, group_replicates
from simverdict.study.runs import RunSpec, as_members

MOST_KEPT = 12  # runs that are kept lined up, since each group asks for the leading ones


def scorecard_of_objects(
    observed: Any, data: dict[str, tuple[bool, Any]], parameters: pd.DataFrame | None, settings: Mapping[str, Any]
) -> Scorecard:
    """Rank objects. `data` holds, by name, whether each run is a reference, and its object."""
    study, objects, has_variables = study_of(observed, settings)
    if variable := settings.get("variable"):
        require_variable([observed, *(each for _, each in data.values())], str(variable))
    questions = study.for_each_target(lambda name, each: read_question(name, each, objects[name]))
    replicates: Replicates = {}
    if parameters is not None:
        replicates, parameters = group_replicates(parameters, study.replicates)
    store = _ObjectStore(questions, data, replicates, has_variables)
    return rank_runs(questions, store, Expected([] if parameters is None else [parameters], replicates, {}))


class _ObjectStore:
    shared: Shared | None = None
    scratch: Path | None = None

    def __init__(
        self, questions: list[Question], data: dict[str, tuple[bool, Any]], replicates: Replicates, has_variables: bool
    ) -> None:
        self._questions, self._readers = questions, [SpecReader(each.target, each.analysis) for each in questions]
        self._inputs: dict[str, InputObject] = {}  # by the names that stand for files in the specs
        specs = [
            self._spec(name, target, *run, has_variables)
            for target in range(len(questions))
            for name, run in data.items()
        ]
        self._specs = {(spec.target, spec.name): spec for spec in as_members(specs, replicates)}
        self._latest: dict[tuple[int, str], list[LinedUp]] = {}

    def on_own_points(self) -> list[EvaluatedRun]:
        return list(self._evaluate(sorted(self._specs), None))

    def settle(self, questions: Sequence[Question], runs: Sequence[EvaluatedRun]) -> None:
        if any(each.target.leads for each in questions):
            self._questions, self._readers = list(questions), [SpecReader(at.target, at.analysis) for at in questions]

    def on_shared_points(self, runs: Sequence[EvaluatedRun], shared: Shared) -> list[EvaluatedRun]:
        again = self._evaluate(sorted({(run.target, run.name) for run in runs}), gaps_of(shared))
        found = {(run.target, run.name, run.evaluation.field): run for run in again}
        return [found[run.target, run.name, run.evaluation.field] for run in runs]

    def read_column(self, runs: Sequence[EvaluatedRun], column: str) -> list[tuple[EvaluatedRun, Sequence[bytes]]]:
        return [(run, getattr(run.evaluation, column)) for run in runs]

    def read_again(self, ranking: Ranking, name: str) -> Run | None:
        if (key := (ranking.target, name)) not in self._latest:
            if len(self._latest) > MOST_KEPT:
                self._latest.clear()
            self._latest[key] = list(self._read(self._specs[key]))
        run = next((each.run for each in self._latest[key] if each.field == ranking.group.field), None)
        return run if isinstance(run, Run) else None

    def read_ahead(self, ranking: Ranking, names: Sequence[str]) -> None:
        pass

    def aside(self, work: Callable[[], Any], is_long: bool) -> nullcontext[Callable[[], Any]]:
        return nullcontext(work)

    def read_runs(self, target: int, names: Sequence[str]) -> Iterator[tuple[str, int, Run]]:
        for name in names:
            for field, run, _ in self._latest.get((target, name)) or self._read(self._specs[target, name]):
                if isinstance(run, Run):
                    yield name, field, run

    def _spec(self, name: str, target: int, is_reference: bool, data: Any, has_variables: bool) -> RunSpec:
        """Describe a run as the planner describes files. A list is to an object what `{member}` is to a path."""
        study, axes = self._questions[target].analysis, len(self._questions[target].target.fields[0].stored.axes)
        interval = study.simulations[0].interval
        if isinstance(data, Mapping) and not interval:  # each target may have its own members
            with suppress(InputError):  # or it is the run's fault when it is read
                data, has_variables = pick_variable(data, study.variable, required=has_variables), False
        is_list = _is_list_of_members(data, axes)
        extras = (interval.lower, interval.upper) if interval else ()
        files = []
        for each in data if is_list else [data]:
            files.append(str(len(self._inputs)))
            self._inputs[files[-1]] = InputObject(each, has_variables, extras)
        members = [str(number) for number in range(len(files))] if is_list else ()
        return RunSpec(name, files, target, 0, is_reference, False, False, False, False, members=members)

    def _read(self, spec: RunSpec) -> Iterator[LinedUp]:
        study, inputs = self._questions[spec.target].analysis, [self._inputs[name] for name in spec.files]
        source = study.completed(study.simulations[0])
        # `member` is said of the simulations: a list or a reference may do without it.
        if source.member and (spec.members or spec.is_reference) and not holds_members(inputs[0].data, source.member):
            source = source.model_copy(update={"member": None})
        if spec.is_reference and not may_be_forecast(inputs[0].data, source):
            source = source.model_copy(update=dict.fromkeys(("issued", "lead", "valid", "step")))
        return self._readers[spec.target].runs(inputs, spec, source)

    def _evaluate(self, keys: list[tuple[int, str]], gaps: list[list[bytes]] | None) -> Iterator[EvaluatedRun]:
        for target, question in enumerate(self._questions):
            evaluator = Evaluator(question, gaps[target] if gaps else None)
            specs, together = [self._specs[key] for key in keys if key[0] == target], evaluator.runs_at_once
            for start in range(0, len(specs), together):
                waiting = [(spec, each) for spec in specs[start : start + together] for each in self._read(spec)]
                try:
                    found = evaluator.evaluate([each for _, each in waiting])
                except UserCodeError as error:
                    raise StudyError(f"{error} The run was {waiting[error.row][0].name}.") from error.__cause__
                for (spec, _), each in zip(waiting, found, strict=True):
                    yield EvaluatedRun(spec.name, spec.is_reference, target, 0, each)


def _is_list_of_members(data: Any, axes: int) -> bool:
    """Tell a list of objects like the observations from a list of numbers or of rows, which is one object."""
    if not isinstance(data, list | tuple) or not data:
        return False
    labelled = hasattr(data[0], "attrs") or isinstance(data[0], Mapping)
    return labelled or (isinstance(data[0], np.ndarray) and data[0].ndim == axes)
