"""What each kind of study does for the commands and the workflow. A module is imported only when it is needed."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from simverdict.cache.build import BuildFolder, Machine, study_from
from simverdict.cache.isolation import isolated
from simverdict.study.base import Study

Action = Literal["current", "plan", "unprepared", "run_files", "progress", "check", "clean"]
RANKING = {"check": "steps.check", "clean": "steps.clean"}


def action_for(study: Study, name: Action) -> Callable[..., Any]:
    """Return one of these functions for the study's kind. The caller of `plan` and `clean` holds the lock.

    current(study): the published build if nothing has changed since, else None. Reads no data, and writes nothing.
    plan(study, machine, build=None): `build`, planned afresh. Without one, the current build or else a new one.
    unprepared(study): the numbers of the targets that the cache lacks.
    run_files(study): the paths of the simulations' files, as they are now.
    progress(build): what the jobs are doing, how much of it is done, and of how much.
    check(study): lines that say how each input would be read. Writes nothing.
    clean(study): drop from the cache what the study as it stands does not use.
    """
    module = RANKING.get(name, "steps.ranking") if study.kind == "ranking" else "model_choice.steps.planner"
    return getattr(import_module(f"simverdict.{module}"), name)


def plan_requested(plan: Path) -> None:
    """Plan the study that a build's request holds. This is the step of the checkpoint `plan`."""
    build = BuildFolder(plan.parent)
    study, machine = study_from(build.request), Machine(*build.request["machine"])
    isolated(lambda: action_for(study, "plan")(study, machine, build), study)
