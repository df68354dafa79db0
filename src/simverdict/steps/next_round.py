"""The checkpoint of a study with `simulate`, which scores the runs so far and chooses the next."""

import os
import re
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from simverdict.cache.build import BuildFolder, Machine, study_from
from simverdict.cache.isolation import isolated
from simverdict.cache.lock import in_turn
from simverdict.cache.resources import ATTEMPTS
from simverdict.cache.store import Store
from simverdict.errors import StudyError
from simverdict.ranking.calibration.suggestions.suggest import NothingLeft, suggest
from simverdict.ranking.scoring.question import read_question
from simverdict.ranking.verdict.summary import summarise
from simverdict.steps.evaluate import evaluate
from simverdict.steps.gather import scorecard_of
from simverdict.steps.ranking import batches_in, plan
from simverdict.steps.review import review_batches
from simverdict.steps.simulate import LOCKS, set_aside
from simverdict.storage import write_json
from simverdict.study.model import change_of_model, model_of, two_models
from simverdict.study.periods import ranking_period_of
from simverdict.study.ranking import RankingStudy
from simverdict.study.simulate import LOG, MODEL, PARAMETERS, RUN_NAME
from simverdict.study.simulations import (
    ParameterSet,
    any_run_has_worked,
    folder_of,
    has_results,
    read_sets,
    simulations_of,
    without_results,
    write_sets,
)


def next_round(listing: Path) -> None:
    """Write the simulations that are to be run next: those left undone, or a new round. None ends the search."""
    study: RankingStudy = study_from(BuildFolder(listing.parent).request)
    model, is_first = model_of(study), listing.name == "search1.json"
    if not read_sets(study):
        _check_observations(study)
    with in_turn(study.simulations_folder / LOCKS / "rounds"):
        # Read again, to fail here if this job is of a killed command, and another has begun while it waited.
        study = study_from((build := BuildFolder(listing.parent)).request)
        sets = _resumed(study, may_restart=is_first)
        if not (study.simulations_folder / MODEL).exists():
            write_json(study.simulations_folder / MODEL, model, indent=1)
        found: dict[str, Any] = {"batches": []}
        if all(each.has_ended for each in simulations_of(study, sets)):
            ranking = _ranking_so_far(study, build, found) if sets else None
            new, found["ended"] = _choose(study, sets, ranking)
            if new:
                write_sets(study, sets := [*sets, *new])
        # With this listing's name, so that a run whose folder is deleted during the search gets a new job.
        waiting = [f"{at.run}.{at.seed}.{listing.stem}" for at in simulations_of(study, sets) if not at.has_ended]
        write_json(listing, found | {"simulations": waiting, "runs": len(sets), "rounds": sets[-1].round})


def _check_observations(study: RankingStudy) -> None:
    """Find what is wrong with the observations before the model has cost anything."""
    periods = isolated(lambda: [each.target.scored_periods for each in study.for_each_target(read_question)], study)
    ranking_period_of(periods, list(study.by_target.values()))


def _resumed(study: RankingStudy, may_restart: bool) -> list[ParameterSet]:
    """Return the sets to go on from. While no run has worked, a new command may set them aside and start again."""
    can_rank, sets, change = has_results(study), read_sets(study), change_of_model(study)
    simulations = simulations_of(study, sets)
    have_ended = all(each.has_ended for each in simulations)
    if may_restart and not any_run_has_worked(simulations) and (change or have_ended):
        for each in sets:
            set_aside(study, study.simulations_folder / each.run)
        for name in (PARAMETERS, MODEL):
            set_aside(study, study.simulations_folder / name)
        return []
    if change:
        raise two_models(study, change)
    if have_ended and not can_rank:
        first = next(each for each in simulations if each.fault)
        which = "No run has its output" if any_run_has_worked(simulations) else "Every run of the first round failed"
        raise StudyError(
            f"{which}. {first.run}: {without_results(simulations)[first.run][1]}\n"
            f"See {study.label(folder_of(study, first.run, first.seed) / LOG)}. Mend the command, the model or "
            "`output`, and run the study again."
        )
    return sets


def _ranking_so_far(study: RankingStudy, build: BuildFolder, found: dict[str, Any]) -> pd.DataFrame:
    """Take a ranking's steps in this one job, since each would otherwise wait in the queue in every round.

    The scores stay in the cache. `found` is given the batches that were evaluated, and what gathering needs.
    """
    draft = build.draft
    shutil.rmtree(draft.folder, ignore_errors=True)
    draft.folder.mkdir()
    isolated(lambda: plan(study, Machine(1, cluster=False), draft), study)
    batches = batches_in(draft.folder / "plan.json")
    for number in count(1):
        for batch in batches:
            evaluate(Store.of(build.cache).manifest(batch.name))
        found["batches"] += batches
        review_batches(review := draft.folder / f"round{number}.json")
        if not (batches := batches_in(review)):
            break
    found["resources"] = draft.plan["resources"]
    scorecard = scorecard_of(draft)[0]
    if scorecard.lost and int(os.environ.get("SIMVERDICT_ATTEMPT", ATTEMPTS)) < ATTEMPTS:
        raise MemoryError
    shutil.rmtree(draft.folder)
    ranking = scorecard.table.copy()
    ranking.attrs = summarise(scorecard)
    return ranking


def _choose(
    study: RankingStudy, sets: Sequence[ParameterSet], ranking: pd.DataFrame | None
) -> tuple[list[ParameterSet], str | None]:
    """Return the next round's sets or, if there are none, why: `settled`, `spent` or `exhausted`."""
    simulate = study.simulating
    size = min(simulate.at_once, simulate.runs - len(sets))
    try:
        table = suggest(ranking, max(size, 1), space=study.space, seed=study.seed)
    except NothingLeft:
        return [], "exhausted"
    if table.attrs["settled"] and (simulate.stop_early or size < 1):
        return [], "settled"
    if size < 1:
        return [], "spent"
    # A folder whose row was deleted keeps its name.
    names = [*(each.run for each in sets), *(path.name for path in study.simulations_folder.iterdir())]
    last = max((int(name.removeprefix("run_")) for name in names if re.fullmatch(RUN_NAME, name)), default=0)
    number = max((each.round for each in sets), default=0) + 1
    rows = enumerate(table[list(study.space or ())].to_dict("records"), last + 1)
    return [ParameterSet(f"run_{at:04}", {str(k): _text(v) for k, v in row.items()}, number) for at, row in rows], None


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
