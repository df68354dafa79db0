"""The base class and the field types of all settings models."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _as_text(value: Any) -> Any:
    """Turn a number or a date back into text: YAML parses `1961` and `1961-01-01`, even as names and bounds."""
    return value if isinstance(value, str | bool | list | tuple | dict | None) else str(value)


def as_list(value: Any) -> Any:
    """Put a lone value in a list, and leave a list or a tuple as it is."""
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)]
Span = tuple[Text, Text]


class Options(BaseModel):
    """A frozen settings model that refuses unknown keys, infinity and NaN."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
