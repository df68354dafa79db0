"""A function's arguments as a study, so that one settings model checks them and a study file alike."""

import os
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from simverdict.data.wording import listing
from simverdict.errors import StudyError, unreadable
from simverdict.ranking.scoring.question import InMemory
from simverdict.readers.objects import InputObject, pick_variable, variables_of
from simverdict.study.messages import validated
from simverdict.study.ranking import ErrorBars, RankingStudy

OF_FILES = ("kind", "results", "cache", "batch_size", "key")
OF_RUNS = ("member", "interval", "issued", "lead", "valid", "step")
_PLAIN = str | dict | bool | None


class NotebookStudy(NamedTuple):
    """The checked settings, in which names such as `<observed>` stand for objects, and each target's objects."""

    study: RankingStudy
    objects: dict[str, InMemory]
    has_variables: bool  # whether there are several, so that each run must hold them by name


def study_of(observed: Any, settings: Mapping[str, Any]) -> NotebookStudy:
    """Check a function's settings as those of a study file."""
    shared = _plain_paths(settings)
    bars = shared.get("uncertainty")
    variables = [name for name in variables_of(observed) if not (isinstance(bars, str) and name == bars)]
    targets = shared.pop("targets", None)
    if targets is None:
        targets = {name: {} for name in variables or [""]}
    content, objects = _without_objects(shared), {}
    if isinstance(targets, Mapping):  # anything else is left for the settings model to refuse
        targets = {str(name): _plain_paths(own or {}) for name, own in targets.items()}
        for name, own in targets.items():
            if isinstance(own, Mapping):
                sources, objects[name] = _sources(name, observed, variables, shared | dict(own))
                targets[name] = _without_objects(own) | sources
    content |= targets[""] if list(objects) == [""] else {"targets": targets}
    study = validated(RankingStudy, content)
    for name, target in study.by_target.items():
        for path, setting in target.inputs_by_setting().items():
            if not is_object_name(path.name):
                require_file(setting, path)
        extra = target.observed.uncertainty
        extras = (extra.variable,) if isinstance(extra, ErrorBars) else ()
        source = InputObject(
            observed, hasattr(observed, "data_vars") and bool(variables), extras, paired=target.compare == "paired"
        )
        objects[name] = replace(objects[name], inputs={**objects[name].inputs, "<observed>": source})
    return NotebookStudy(study, objects, len(variables) > 1)


def is_object_name(path: str) -> bool:
    """Tell whether a setting's path only stands for an object."""
    return path in {f"<{key}>" for key in ("observed", "simulations", "mask", "weights", "periods")}


def require_file(setting: str, path: Path) -> None:
    """Stop if the file that a setting names is not there."""
    try:
        path.stat()
    except OSError as error:
        raise unreadable(setting, path, error) from None


def _plain_paths(settings: Any) -> Any:
    if not isinstance(settings, Mapping):
        return settings
    for key in settings:
        if key in (*OF_FILES, "observed", "simulations", "references", "parameters"):
            raise StudyError(f"`{key}` is a setting of a study file, and can have no effect on objects.")
    return {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in settings.items()}


def _without_objects(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with a name in the place of each object, and without the keys of sources."""
    plain = {key: value for key, value in settings.items() if key not in (*OF_RUNS, "uncertainty", "measures")}
    plain |= {key: f"<{key}>" for key in ("mask", "weights", "periods") if not isinstance(plain.get(key), _PLAIN)}
    if named := [each for each in _measures(settings) if not callable(each)]:
        plain["measures"] = named
    return plain


def _measures(settings: Mapping[str, Any]) -> list[Any]:
    given = settings.get("measures") or ()
    return list(given) if isinstance(given, list | tuple) else [given]


def _sources(
    name: str, observed: Any, variables: list[str], settings: Mapping[str, Any]
) -> tuple[dict[str, Any], InMemory]:
    """Return a target's sources as a study file would give them, and the objects that they stand for."""
    variable = settings.get("variable", name if variables[1:] else next(iter(variables), None))
    if variables and "variable" not in settings and name and name not in variables and variables[1:]:
        raise StudyError(f"The target `{name}` is none of the observed {listing(variables)}. Set its `variable`.")
    inputs = {f"<{key}>": InputObject(settings[key]) for key in ("mask", "weights") if _is_object(settings.get(key))}
    bars = settings.get("uncertainty")
    if variables and (held := variables_of(bars)) and "variable" not in held and len(variables) + len(held) > 2:
        bars = pick_variable(bars, str(variable), required=True) if str(variable) in held else None
    if _is_object(bars) and not isinstance(bars, Real):
        inputs["<uncertainty>"], bars = InputObject(bars, paired=True), "<uncertainty>"
    sources = {
        "observed": {"path": "<observed>", "uncertainty": bars},
        "simulations": {"path": "<simulations>"} | {key: settings[key] for key in OF_RUNS if key in settings},
        "variable": variable,
    }
    periods = settings["periods"] if _is_object(settings.get("periods")) else None
    return sources, InMemory(inputs, periods, _measures(settings))


def _is_object(value: Any) -> bool:
    return not isinstance(value, _PLAIN)
