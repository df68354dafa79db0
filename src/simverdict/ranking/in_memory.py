"""The path from objects to a scorecard. The workflow makes the same calls, with the cache between them."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from simverdict.data.field import Field, Hints
from simverdict.data.options import Span
from simverdict.data.user_code import UserCodeError
from simverdict.data.wording import listing
from simverdict.errors import InputError, StudyError
from simverdict.measures.user import measures_with
from simverdict.prepare.idle import refuse_idle_settings
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.observed_steps import prepare_observed
from simverdict.prepare.runs import Fault, PreparedRun
from simverdict.prepare.uncertainty import with_uncertainty
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.scorecard import (
    EvaluatedRun,
    Question,
    Scorecard,
    gaps_of,
    make_scorecard,
    needs_rescoring,
    share_points,
)
from simverdict.ranking.scoring.evaluate import Evaluator
from simverdict.ranking.scoring.method import require_pairs
from simverdict.ranking.scoring.objects import lined_up_object, picked, variables_of
from simverdict.ranking.scoring.spec_reader import SpecReader
from simverdict.ranking.scoring.target import make_target, within
from simverdict.ranking.scoring.target_reader import LinedUp
from simverdict.readers import formats
from simverdict.readers.objects import InputObject
from simverdict.readers.source import Source
from simverdict.study.analysis import Analysis, of_each_target
from simverdict.study.messages import validated
from simverdict.study.periods import Periods
from simverdict.study.ranking import Interval

MOST_KEPT = 12  # runs that are kept lined up, since each site asks for the leading ones


def scorecard_of_objects(
    observed: Any, data: dict[str, tuple[bool, Any]], parameters: Sequence[pd.DataFrame], settings: dict[str, Any]
) -> Scorecard:
    """`data` holds, in order of name, whether each run is a reference, and its object."""
    variables = variables_of(observed)
    targets = settings.pop("targets", None) or {name: {} for name in variables or [""]}
    questions, picks = [], []
    for name, own in targets.items():
        pick = {**settings, **(own or {})}.get("variable", name if variables[1:] else next(iter(variables), None))
        if variables and pick not in variables:
            raise StudyError(
                f"The target `{name}` is none of the observed {listing(list(map(str, variables)))}. Set its `variable`."
            )
        picks.append(pick)
        bars = settings.get("uncertainty")
        of_target = {"uncertainty": picked(bars, pick) if pick in variables_of(bars) else None}
        shared_settings = settings | of_target if variables and variables_of(bars) else settings
        questions.append(_question(str(name), picked(observed, pick), shared_settings, own or {}))
    readers = [SpecReader(each.target, each.analysis) for each in questions]

    def lined_up(target: int, name: str) -> list[LinedUp]:
        own = settings | dict(list(targets.values())[target] or {})
        interval = validated(Interval, own["interval"]) if own.get("interval") else None
        choose = partial(picked, variable=picks[target], several=len(variables) > 1)
        return lined_up_object(readers[target], data[name][1], choose, own.get("member"), interval)

    def evaluate(target: int, names: list[str], gaps: list[bytes] | None) -> Iterator[EvaluatedRun]:
        evaluator = Evaluator(questions[target].target, questions[target].measures, gaps)
        together = evaluator.runs_at_once
        for start in range(0, len(names), together):
            waiting = [(name, each) for name in names[start : start + together] for each in lined_up(target, name)]
            try:
                found = evaluator.evaluate([each for _, each in waiting])
            except UserCodeError as error:
                raise StudyError(f"{error} The run was {waiting[error.row][0]}.") from error.__cause__
            for (name, _), each in zip(waiting, found, strict=True):
                yield EvaluatedRun(name, data[name][0], target, 0, each)

    latest: dict[tuple[int, str], dict[int, PreparedRun | Fault]] = {}

    def read_again(ranking: Ranking, name: str) -> PreparedRun | None:
        if (ranking.target, name) not in latest:
            if len(latest) > MOST_KEPT:
                latest.clear()
            latest[ranking.target, name] = dict(lined_up(ranking.target, name))
        run = latest[ranking.target, name].get(ranking.site.field)
        return run if isinstance(run, PreparedRun) else None

    runs = [run for target in range(len(questions)) for run in evaluate(target, list(data), None)]
    shared = share_points(questions, runs)
    for target, gaps in enumerate(gaps_of(shared)):
        again = {run.name for run in runs if run.target == target and needs_rescoring(run, questions, shared)}
        runs = [run for run in runs if run.target != target or run.name not in again]
        runs += evaluate(target, sorted(again), gaps)
    return make_scorecard(questions, runs, shared, parameters, read_again)


def _question(name: str, observed: Any, shared: dict[str, Any], own: Mapping[str, Any]) -> Question:
    sides = [
        {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in at.items()}
        for at in (shared, own)
    ]
    objects = {key: value for key, value in (sides[0] | sides[1]).items() if _is_object(key, value)}
    plain = [{key: value for key, value in at.items() if not _is_object(key, value)} for at in sides]
    analysis = of_each_target(Analysis, plain[0], {name: plain[1]})[name]
    functions = objects.get("measures") or ()
    measures = measures_with([functions] if callable(functions) or isinstance(functions, str) else functions)
    periods = objects.get("periods", Path(analysis.periods) if isinstance(analysis.periods, str) else analysis.periods)

    def prepare(field: Field, site: str, span: Span | None) -> PreparedObservations:
        layers: dict[str, InputObject] = {
            key: InputObject(objects[key]) for key in ("mask", "weights") if key in objects
        }
        own = within(analysis.preparation, span).model_copy(update={key: key for key in layers})
        layers["-"] = InputObject(None)
        prepared, given = (
            prepare_observed(field, Source(path="-"), own, lambda at: layers.get(at.path) or formats.open_file(at)),
            objects.get("uncertainty"),
        )
        if given is None:
            return prepared
        if isinstance(given, Real) and not 0 < float(given) < math.inf:
            raise StudyError(f"`uncertainty` is {given}, but an SD must be above zero.")
        bars = float(given) if isinstance(given, Real) else formats.object_field(given, prepared.hints(), paired=True)
        return with_uncertainty(prepared, within(analysis.preparation, span), bars)

    try:
        hints = Hints(replicates=analysis.compare == "distribution" and not _has_labels_of_sites(observed))
        field = formats.object_field(observed, hints, paired=analysis.compare == "paired")
        refuse_idle_settings(field, analysis.preparation)
    except InputError as error:
        raise StudyError(f"The observations{name and f' of {name}'}: {error}") from None
    target = make_target({"": field}, prepare, analysis, measures, Periods(periods))
    if analysis.priors:
        require_pairs(target.compare, "prior")
    return Question(name, target, analysis, measures)


def _has_labels_of_sites(data: Any) -> bool:
    """A distribution needs no dates, but must keep its sites."""
    return getattr(getattr(data, "index", None), "nlevels", 1) > 1 or (
        isinstance(data, pd.DataFrame) and data.shape[1] > 1
    )


def _is_object(key: str, value: Any) -> bool:
    """Whether a setting's value is something that no study file could hold."""
    if key in ("mask", "weights", "periods"):
        return not isinstance(value, str | dict | bool | None)
    return key in ("measures", "variable", "uncertainty", "member", "interval")
