"""Checking settings, with messages in the study file's own terms."""

import difflib
import typing
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from simverdict.errors import StudyError

Model = TypeVar("Model", bound=BaseModel)

UNSET = (None, "", "~", "null")
MAX_FAULTS_SHOWN = 5


def validated(model: type[Model], content: Mapping[str, Any]) -> Model:
    """Return the settings as a checked model, or stop with one message that names the fault."""
    given = {key: value for key, value in content.items() if not _left_at_default(model, key, value)}
    given |= {key: "none" for key in ("transform", "weights") if str(given.get(key)) in ("off", "False")}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    # A value without a `path` was never meant as a table's keys.
    faults = [fault for fault in faults if "TableSource" not in fault["loc"]]
    # A misspelt key also leaves the right one missing, and that is one fault.
    faults = [fault for fault in faults if fault["type"] == "extra_forbidden"] or faults
    sentences = dict.fromkeys(_sentence(model, fault) for fault in faults)
    raise StudyError(" ".join(list(sentences)[:MAX_FAULTS_SHOWN]))


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to a misspelt word, or nothing."""
    nearest = difflib.get_close_matches(word.strip().lower(), list(choices), n=1, cutoff=0.5)
    return f" Did you mean `{nearest[0]}`?" if nearest else ""


def _left_at_default(model: type[BaseModel], key: str, value: Any) -> bool:
    field = model.model_fields.get(key)
    if field is None or not isinstance(value, str | bool | None):
        return False
    return value in UNSET or (field.default is None and value in ("off", False))


def _sentence(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    names, known = _settings_along(model, fault["loc"])
    where = ".".join(names)
    if fault["type"] == "extra_forbidden":
        key = str(fault["loc"][-1])
        inside = f" in `{where}`" if where else ""
        return f"Unknown key `{key}`{inside}.{_advice_on_key(key, known, model, bool(names))}"
    if fault["type"] == "value_error":
        return (f"`{where}`: " if where else "") + str(fault["ctx"]["error"])
    if fault["type"] == "missing" and isinstance(fault["loc"][-1], str):
        return f"`{where}` is missing."
    return f"`{where}` is {_shown(fault['input'])}, but {_expectation(fault)}."


def _advice_on_key(key: str, known: list[str], model: type[BaseModel], nested: bool) -> str:
    if nested and key in model.model_fields:
        return " It belongs at the top level."
    if not nested and key in _settings_along(model, ("observed",))[1]:
        return " It belongs inside `observed` or `simulations`, beside `path`."
    return did_you_mean(key, known) or f" The keys are {', '.join(known)}."


def _expectation(fault: Mapping[str, Any]) -> str:
    if fault["loc"][0] == "batch_size":
        return "should be `auto` or a whole number above 0"
    if fault["type"] in ("missing", "tuple_type", "too_long"):
        return "should be a list of the right length in square brackets, as in [1961, 1990]"
    if fault["type"] == "model_type":
        return "should be one path, or keys with values"
    expectation = fault["msg"].removeprefix("Input ").split(", unable to parse")[0]
    return expectation[0].lower() + expectation[1:]


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"a list of {len(value)}"
    return "a set of keys" if isinstance(value, dict) else f"`{str(value)[:80]}`"


def _settings_along(model: type[BaseModel], location: Iterable[int | str]) -> tuple[list[str], list[str]]:
    """The names of the settings on the way to a fault, and the keys allowed at its end."""
    names: list[str] = []
    fields = model.model_fields
    for step in location:
        if isinstance(step, str) and step in fields:
            names.append(step)
            inner = _model_in(fields[step].annotation)
            fields = inner.model_fields if inner else {}
    return names, list(fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)
