"""The setting `space`: the values that each parameter may take."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from simverdict.data.options import Options
from simverdict.data.wording import quote
from simverdict.errors import StudyError
from simverdict.study.messages import validated

ROUND = "round"  # the column of a parameter table that says in which round of a search a run was made
LARGEST_WHOLE = 1e15
FORMS = "Give `[min, max]`, `{min: 0.001, max: 0.1, scale: log}` or `{values: [upwind, central]}`."


def value_key(value: Any) -> float | str:
    """Return what a listed value has in common with its other spellings, such as `16` and `16.0`."""
    text = str(value).strip()
    with suppress(ValueError):
        return float(text) if text.lower() != "nan" else text
    return text.lower() if text.lower() in ("true", "false") else text


class Limits(Options):
    """One parameter's range and scale, or a list of its values."""

    min: float | None = Field(None, description="The lowest value.")
    max: float | None = Field(None, description="The highest value.")
    scale: Literal["linear", "log"] = Field("linear", description="`log` spreads values evenly over their logarithms.")
    integer: bool = Field(False, description="Whether only whole numbers are allowed.")
    values: list[str | bool | int | float] | None = Field(None, min_length=1, description="In place of a range.")

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.values is not None:
            if self.min is not None or self.max is not None or self.integer or self.scale != "linear":
                raise ValueError("`values` lists all that are allowed, so it takes no other key.")
            if len(set(map(value_key, self.values))) < len(self.values):
                raise ValueError("`values` holds the same value twice.")
        elif self.min is None or self.max is None:
            raise ValueError(f"It needs both `min` and `max`. {FORMS}")
        elif self.min >= self.max:
            raise ValueError(f"`min` must be below `max`. To fix it, give `{{values: [{self.min:g}]}}`.")
        elif self.scale == "log" and self.min <= 0 <= self.max:
            raise ValueError("A log scale cannot reach zero. Give a `min` above it.")
        elif self.integer and any(end % 1 or abs(end) >= LARGEST_WHOLE for end in (self.min, self.max)):
            raise ValueError("With `integer`, `min` and `max` must be whole numbers of at most 15 digits.")
        return self


def checked_space(space: Any) -> dict[str, Limits]:
    """Check the setting `space`, and return each parameter's limits by its name."""
    if not isinstance(space, Mapping) or not space:
        raise StudyError("`space` must give each parameter its limits, as in `{cmax: [1, 500]}`.")
    checked = {}
    for name, given in space.items():
        try:
            checked[str(name)] = _limits(str(name), given)
        except StudyError as error:
            raise StudyError(f"`space`, the parameter {quote(str(name))}: {error}") from None
    return checked


def _limits(name: str, given: Any) -> Limits:
    if name.lower() == ROUND:
        raise StudyError("That name is kept for the round of the search. Choose another.")
    if isinstance(given, Limits):
        return given
    if isinstance(given, Mapping):
        return validated(Limits, given)
    if isinstance(given, list | tuple) and len(given) == 2 and not any(isinstance(value_key(at), str) for at in given):
        return validated(Limits, {"min": given[0], "max": given[1]})
    raise StudyError(FORMS)


StatedSpace = Annotated[dict[str, Limits] | None, BeforeValidator(lambda at: at if at is None else checked_space(at))]
