"""The settings that say how an input is read and prepared. Light to import: the planner uses it."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _as_text(value: Any) -> Any:
    """YAML turns `1961` and `1961-01-01` into a number and a date; as names and bounds they are text."""
    return value if isinstance(value, str | bool | list | tuple | dict | None) else str(value)


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)]
Span = tuple[Text, Text]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Source(Options):
    """Where values are, and how to read them."""

    path: Text = Field(min_length=1, description="File or glob (`**` too), relative to the study file.")
    variable: Text | None = Field(
        default=None, description="Column, NetCDF variable or band, where several could be meant."
    )
    key: Texts | None = Field(default=None, description="Column or columns that identify a point: `date`, `[x, y]`.")
    columns: Texts | None = Field(
        default=None, description="Wide table: names or patterns of the columns that are each a run."
    )
    by: Text | None = Field(
        default=None, description="Long table or NetCDF: the column or dimension whose values are runs."
    )
    where: dict[Text, Texts] | None = Field(default=None, description="Rows or slices to keep: `{Source: GISTEMP}`.")
    names: Texts | None = Field(default=None, description="Column names of a table that has no header.")
    sheet: Text | None = Field(default=None, description="Worksheet of an xlsx file.")
    missing: Texts | None = Field(default=None, description="Extra missing-value codes, numbers or text.")
    units: Text | None = Field(default=None, description="Units, where the file gives none.")
    duplicates: Literal["mean", "first"] | None = Field(default=None, description="What to do with a repeated key.")
    step: Literal["day", "month", "year"] | None = Field(
        default=None, description="What each dated value stands for, where the spacing of the dates would mislead."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(default=None, description="How to read dates such as 01/02/2020.")
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark of numbers such as 1,234."
    )


class Preparation(Options):
    """How both sides are prepared and lined up."""

    compare: Literal["auto", "paired", "distribution"] = Field(
        default="auto",
        description="`auto` pairs data that say where or when each value is (a grid, a `key`, a date, time or year "
        "column) and compares distributions otherwise. `paired` without a key pairs by row.",
    )
    align: Literal["coordinates", "position"] = Field(
        default="coordinates", description="`position` pairs grids by row and column."
    )
    regrid: Literal["nearest", "linear", "average"] | None = Field(
        default=None, description="Put runs on another grid onto the observed one."
    )
    period: Span | None = Field(default=None, description="`[first, last]`, inclusive: years, months or dates.")
    aggregate: Literal["day", "month", "year"] | None = Field(
        default=None, description="Compare means by day, month or year. One that is only partly covered is missing."
    )
    anomaly: Span | None = Field(
        default=None, description="`[first, last]` of the baseline over which each series has its own mean subtracted."
    )
    mask: Text | None = Field(
        default=None, description="A raster of cells to keep: those that are neither zero nor missing."
    )
    weights: Text = Field(
        default="auto",
        description="`auto` is cell area on latitude-longitude grids and equal elsewhere; `none`; or a file.",
    )
