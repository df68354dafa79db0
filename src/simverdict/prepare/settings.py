"""The settings that say how both sides are prepared. Light to import: the planner uses it."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, PrivateAttr, field_validator

from simverdict.data import limits
from simverdict.data.options import Options, Span, Text, as_list
from simverdict.prepare.calendar_period import Aggregate, CalendarPeriod
from simverdict.readers.source import Source, ThresholdSetting

if TYPE_CHECKING:
    from simverdict.data.field import Coordinates

WaterYear = Annotated[dict[Literal["water_year"], Annotated[int, Field(ge=1, le=12)]], Field(min_length=1)]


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
        default=None, description="Put a run's grid or [mesh](meshes.md) onto the observed cells, stations or track."
    )
    interpolate: Literal["linear", "nearest"] | None = Field(
        default=None, description="Put runs onto the observed times, or the observed positions along a profile."
    )
    derive: Annotated[list[Text | dict[Text, dict[Text, Any]]], BeforeValidator(as_list)] | None = Field(
        default=None, description="Compare a quantity derived from both sides, such as `change`, or a list of them."
    )
    period: Span | None = Field(default=None, description="`[first, last]`, inclusive: years, months or dates.")
    months: Annotated[list[Annotated[int, Field(ge=1, le=12)]], BeforeValidator(as_list)] | None = Field(
        default=None, description="Calendar months to keep: `[12, 1, 2]`."
    )
    aggregate: Aggregate | WaterYear | None = Field(
        default=None,
        description="Compare by `hour`, `day`, `week` (from Monday), `month`, `season` (from December), `year` or "
        "`water_year` (from October, or as in `{water_year: 7}`). One that is only partly covered is missing. "
        "`observed` takes each observed value's own interval, and is the default where they state bounds.",
    )
    statistic: Literal["mean", "sum", "min", "max"] | None = Field(
        default=None,
        description="What `aggregate` takes. Unless given, what the observations state, or the mean weighted by time.",
    )
    anomaly: Span | None = Field(
        default=None,
        description="`[first, last]` of the baseline over which each series has its own mean subtracted, by calendar "
        "month if it is finer than years.",
    )
    mask: Text | None = Field(
        default=None, description="A raster of cells to keep: those that are neither zero nor missing."
    )
    weights: Text | Source = Field(
        default="auto",
        description="`auto` is cell area on geographic grids or as a file states it; `none`; or a file or source.",
    )

    def pairs(self, observed: "Coordinates") -> bool:
        """Return whether observations on these coordinates are compared point by point, and not as a distribution."""
        return self.compare == "paired" or (self.compare == "auto" and observed.keyed)

    _statistic_is_observed: bool = PrivateAttr(default=False)

    def with_observed_statistic(self, statistic: str) -> Self:
        """Return the settings with a `statistic` that the observations state, and that the user did not give."""
        settled = self.model_copy(update={"statistic": statistic})
        settled._statistic_is_observed = True
        return settled

    @property
    def given_statistic(self) -> str | None:
        """The `statistic`, if it is the user's own."""
        return None if self._statistic_is_observed else self.statistic

    @property
    def calendar_period(self) -> CalendarPeriod | None:
        """The period that `aggregate` names, unless it is unset or `observed`."""
        if self.aggregate is None or self.aggregate == "observed":
            return None
        return CalendarPeriod.named(self.aggregate, self.months)

    @property
    def period_noun(self) -> str:
        """What a message calls one of the intervals over which values are merged."""
        return self.calendar_period.noun if self.calendar_period else "observed interval"

    threshold: ThresholdSetting | None = Field(
        default=None,
        description="Compare [events](events.md): values `{above: 0.1}`, `{below: 0}` or `{above_quantile: 0.9}` of "
        "each site's observations, on both sides.",
    )
    classes: Literal["auto"] | bool = Field(
        default="auto",
        description="Whether values are the codes of [classes](events.md#classes). `auto` goes by CF's `flag_values`.",
    )
    neighbourhood: int | None = Field(default=None, ge=1, description="The width in cells for `fss`; 5 unless given.")
    memory: ByteSize | None = Field(
        default=None,
        description="What one process may use, such as `1GB`; 2 GB unless given. Larger observations are "
        "[streamed](methods/performance.md#runs-of-any-size).",
    )

    @field_validator("memory")
    @classmethod
    def _enough_to_start(cls, memory: int | None) -> int | None:
        if memory is not None and memory < limits.LEAST_MEMORY:
            raise ValueError(f"It must be at least {limits.LEAST_MEMORY // 10**6} MB. Give it a unit, as in `1GB`.")
        return memory

    @property
    def memory_bytes(self) -> int:
        """The `memory` that one process may use, as given or by default."""
        return int(self.memory or limits.MEMORY)

    @property
    def weights_source(self) -> Source | None:
        """The file that `weights` names, if it names one."""
        if isinstance(self.weights, str):
            return None if self.weights in ("auto", "none") else Source(path=self.weights)
        return self.weights

    @property
    def derivations(self) -> list[tuple[str, dict[str, Any]]]:
        """Each name of `derive`, with its options."""
        return [pair for item in self.derive or [] for pair in ({item: {}} if isinstance(item, str) else item).items()]

    @property
    def own_derivations(self) -> list[str]:
        """The entries of `derive` that are the user's functions, as `my.py:f`."""
        return [name for name, _ in self.derivations if ":" in name]
