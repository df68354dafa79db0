"""Where values are, and how to read them. Light to import: the planner uses it."""

import re
from collections.abc import Callable
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, PositiveFloat, TypeAdapter, model_validator

from simverdict.data.options import Options, Text, Texts
from simverdict.readers.table_options import Parsing, TableOptions

if TYPE_CHECKING:
    from simverdict.data.categories import Threshold

Stamp = Literal["start", "middle", "end"]


def zone_named(name: str) -> tzinfo:
    """Return the time zone that a name or an offset from UTC means."""
    try:
        zone = datetime.strptime(name, "%z").tzinfo if re.match(r"[+-]|Z$", name) else ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        zone = None
    if zone is None:
        raise ValueError(f'`{name[:60]}` is not a time zone. Write it as UTC, "-06:00" or America/Denver.')
    return zone


def _zone(name: str) -> str:
    zone_named(name)
    return name


def _crs(name: str) -> str:
    from simverdict.data.crs import named

    named(name)
    return name


def _function(spec: str) -> str:
    if not re.fullmatch(r"(?s).+\.py:[^\W\d]\w*", spec):
        raise ValueError("It should name a Python file and a function in it, as in `my.py:read`.")
    return spec


class TableSource(Parsing):
    """Where a table of periods, parameters or site coordinates is, and how to read it."""

    path: Text = Field(min_length=1, description="The file, relative to the study file.")
    where: dict[Text, Texts] | None = Field(default=None, description="Rows to keep.")
    missing: Texts | None = Field(default=None, description="Extra missing-value codes, numbers or text.")


def _as_table_source(value: Any) -> Any:
    if isinstance(value, dict) and isinstance(value.get("path"), str | Path):
        return TableSource.model_validate(value)
    return value


def table_path(setting: str | TableSource) -> str:
    """Return the path in a setting that names a table, as the study gives it."""
    return setting if isinstance(setting, str) else setting.path


def located(setting: str | TableSource, locate: Callable[[str], Path]) -> TableSource:
    """Return a setting that names a table as a source, with the path at which `locate` finds the file."""
    keys = TableSource(path=setting) if isinstance(setting, str) else setting
    return keys.model_copy(update={"path": str(locate(keys.path))})


# For a setting that takes a table's path, or the path with keys.
TABLE_KEYS = BeforeValidator(_as_table_source)


class ThresholdSetting(Options):
    """Which values are events. Give one of the three."""

    above: float | None = None
    below: float | None = None
    above_quantile: float | None = Field(default=None, gt=0, lt=1)

    @model_validator(mode="before")
    @classmethod
    def _is_one_rule(cls, given: Any) -> Any:
        if not isinstance(given, dict) or sum(value is not None for value in given.values()) != 1:
            raise ValueError("Give one rule, such as `{above: 0.1}`, `{below: 0}` or `{above_quantile: 0.9}`.")
        return given

    def rule(self, units: str | None = None) -> "Threshold":
        """Return the setting as a rule for values in these units."""
        from simverdict.data.categories import Threshold  # which loads numpy

        ((kind, value),) = self.model_dump(exclude_none=True).items()
        return Threshold(kind, value, units)  # type: ignore[arg-type]


def _as_fill(value: Any) -> Any:
    try:
        return value if value in (None, "missing") else TypeAdapter(FiniteFloat).validate_python(value)
    except ValueError:
        raise ValueError("It must be the number that a missing value stands for, such as 0, or `missing`.") from None


Fill = Annotated[float | Literal["missing"] | None, BeforeValidator(_as_fill)]


class Source(TableOptions):
    """Where values are, and how to read them."""

    path: Text = Field(min_length=1, description="File or glob (`**` too), relative to the study file.")
    reader: Annotated[Text, AfterValidator(_function)] | None = Field(
        default=None,
        description="[Your own function](inputs.md#any-other-format) from a path to an xarray or pandas object: "
        "`my.py:read`.",
    )
    variable: Text | None = Field(
        default=None, description="Column, variable (also `group/name`), array or band, where several could be meant."
    )
    key: Texts | None = Field(default=None, description="Column or columns that identify a point: `date`, `[x, y]`.")
    columns: Texts | None = Field(
        default=None, description="Wide table: names or patterns of the columns that are each a run."
    )
    by: Text | None = Field(
        default=None, description="Long table or NetCDF: the column or dimension whose values are runs."
    )
    where: dict[Text, Texts] | None = Field(default=None, description="Rows or slices to keep: `{Source: GISTEMP}`.")
    missing: Texts | None = Field(default=None, description="Extra missing-value codes, numbers or text.")
    units: Text | None = Field(default=None, description="Units of the values. They override what the file states.")
    duplicates: Literal["mean", "first", "last"] | None = Field(
        default=None, description="Which value a repeated key gets."
    )
    step: Literal["second", "minute", "hour", "day", "week", "month", "year"] | None = Field(
        default=None,
        description="What each dated value stands for, if the spacing misleads. With `start`, the unit of time.",
    )
    start: Text | None = Field(
        default=None, description="For a file without dates: the date of its first value, or of its time zero."
    )
    stamp: Stamp | None = Field(
        default=None, description="Where in its step each time stamp stands, for files without time bounds."
    )
    issued: Text | None = Field(
        default=None, description="The dimension or column of the times at which [forecasts](forecasts.md) started."
    )
    lead: Text | None = Field(
        default=None, description="The dimension or column of a forecast's lead. Its unit is its own, or else `step`."
    )
    valid: Text | None = Field(
        default=None, description="The dimension or column of the times for which forecasts are valid."
    )
    timezone: Annotated[Text, AfterValidator(_zone)] | None = Field(
        default=None, description='Of times that state none: `UTC`, `"-06:00"` or `America/Denver`.'
    )
    crs: Annotated[Text, AfterValidator(_crs)] | None = Field(
        default=None, description="Coordinate reference system of a file that states none: `EPSG:4326`."
    )
    fill: Fill = Field(
        default=None,
        description="[What a missing value means](events.md#what-nodata-means): a number, such as `0` where dry cells "
        "are stored as nodata, or `missing`.",
    )
    threshold: ThresholdSetting | None = Field(
        default=None,
        description="Makes [events](events.md) of this side alone, in its own units. The other must be 1 or 0 already.",
    )
    circular: PositiveFloat | None = Field(
        default=None, description="The period of an angle, such as `360`. A CF direction is known by its standard name."
    )
