"""The keys of a source that only tables have."""

from typing import Literal, Self

from pydantic import Field, model_validator

from simverdict.data.options import Options, Text, Texts


class Parsing(Options):
    """How a file's text or cells are made into a table."""

    names: Texts | None = Field(default=None, description="Column names of a table that has no header.")
    sheet: Text | None = Field(default=None, description="Worksheet of an xlsx file.")
    skip_rows: int | None = Field(default=None, ge=0, description="Lines to pass over before a table's header.")
    date_order: Literal["dmy", "mdy"] | None = Field(default=None, description="How to read dates such as 01/02/2020.")
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark of numbers such as 1,234."
    )


class TableOptions(Parsing):
    """How a table is parsed, and what its rows and columns are."""

    site_columns: Texts | None = Field(
        default=None, description="Wide table: names or patterns of the columns that are each a site."
    )
    bounds: Texts | None = Field(
        default=None,
        description="Two columns: the first and last day, or the start and end time, that each value covers.",
    )
    rows: Texts | None = Field(
        default=None, description="Each row is a run: names or patterns of the columns that hold its values."
    )
    parameters: Texts | None = Field(
        default=None, description="With `rows`: names or patterns of the columns that are the runs' parameters."
    )

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        given = [f"`{key}`" for key in ("columns", "site_columns", "rows") if getattr(self, key, None)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each say what the table's columns are. Keep one.")
        if self.bounds is not None and (len(self.bounds) != 2 or self.bounds[0] == self.bounds[1]):
            raise ValueError("`bounds` names two columns, as in `[start, end]`.")
        if self.bounds and (self.rows or getattr(self, "stamp", None)):
            raise ValueError("`bounds` gives each row its interval, so it does not go with `rows` or `stamp`.")
        if self.parameters and not self.rows:
            raise ValueError("`parameters` in a source names columns beside `rows`, which is not set.")
        return self
