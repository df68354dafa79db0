"""The settings that `simverdict.rank` shares with the study file."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, field_validator

from simverdict.data.options import Options, Span, Text, Texts
from simverdict.errors import StudyError
from simverdict.prepare.settings import Preparation
from simverdict.readers.source import TABLE_KEYS, TableSource
from simverdict.study.base import Seeded
from simverdict.study.messages import Model, validated
from simverdict.study.space import StatedSpace

Spans = Annotated[dict[Text, Span], Field(min_length=1)]


class Prior(Options):
    """Normal priors, each as `[mean, sd]`, on the scale of the fit."""

    intercept: tuple[float, PositiveFloat] | None = None
    slope: tuple[float, PositiveFloat] | None = None


class Analysis(Preparation, Seeded):
    """The settings that decide how runs are compared and ranked."""

    transform: Literal["auto", "none", "sqrt", "log", "boxcox", "yeojohnson"] = Field(
        "auto",
        description="`auto` transforms the fits where the observations are skewed, and leaves the ranking in the "
        "data's units. A named transform applies to both.",
    )
    rank_by: Text = Field(
        "auto",
        description="`auto` is `rmse` for pairs, `crps` if every run has three members, `cramer` for "
        "distributions, `csi` for events (`brier` with members) and `iou` for classes. Or "
        "any [measure](methods/measures.md#measures) that can rank, your own too.",
    )
    measures: Texts | None = Field(
        None, description="[Your own measures](methods/measures.md#your-own-measures), each as `FILE.py:FUNCTION`."
    )
    confidence: float = Field(0.95, ge=0.5, le=0.999, description="For ties, intervals and tests: 0.5 to 0.999.")
    margin: PositiveFloat | None = Field(
        None,
        description="The bias that is too small to matter, in the data's units. Unless given, 0.2 observed SD or, "
        "with a true zero, 10% of the observed mean if that is less.",
    )
    true_zero: Literal["auto"] | bool = Field(
        "auto",
        description="Whether zero means none, as for flow but not for a level. `auto` "
        "[follows from the data](methods/verdict.md#a-true-zero).",
    )
    min_coverage: float = Field(
        1.0, gt=0, le=1, description="The share of the candidate points that all ranked runs must have in common."
    )
    periods: Annotated[Spans | TableSource | Annotated[Text, Field(min_length=1)] | None, TABLE_KEYS] = Field(
        None,
        description="[Periods](scorecard.md#periods) that are scored apart: names to `[first, last]`, or a table of "
        "`site, period, first, last`.",
    )
    rank_on: Text | None = Field(None, description="The period that ranks; the first unless given.")
    leads: tuple[float, float] | None = Field(
        None,
        description="`[first, last]` of the [leads](forecasts.md) that rank, in their unit; all that the runs share "
        "unless given.",
    )
    combine: Literal["auto", "median", "mean", "pooled"] = Field(
        "auto",
        description="How sites and targets [become one score](methods/sites.md#one-score). `pooled` ignores sites.",
    )
    weight: PositiveFloat = Field(1.0, description="How much a target counts in the combined score.")
    replicates: Text = Field(
        "auto",
        description="The column of `parameters` that tells a run's [members](members.md) apart, or `off`. `auto` takes "
        "one named `seed`, `member`, `replicate` or `realisation`.",
    )
    site_coordinates: Annotated[TableSource | Text | None, TABLE_KEYS] = Field(
        None,
        description="[A table](reference/tables.md#tables-that-settings-name) of `site, x, y`, for maps and "
        "for `regrid`.",
    )
    space: StatedSpace = Field(
        None,
        description="[Each parameter's limits](suggest.md#the-space), for suggestions and intervals: `[min, max]`, "
        "`{min: 0.001, max: 0.1, scale: log}`, `{min: 1, max: 5, integer: true}` or `{values: [a, b]}`.",
    )
    blend: int | None = Field(
        None, ge=2, le=50, description="How many leading runs to [blend](calibration.md#blending)."
    )
    prior: Prior | None = Field(None, description="Normal priors: `{intercept: [mean, sd], slope: [mean, sd]}`.")
    variance: Literal["fitted"] | None = Field(None, description="`fitted` for weighted least squares.")
    validity: Text | None = Field(None, description="Your own sentence on why this variable answers your question.")

    @field_validator("measures")
    @classmethod
    def _name_functions(cls, specs: list[str] | None) -> list[str] | None:
        for spec in specs or ():
            if not re.fullmatch(r".+\.py:\w+", spec):
                raise ValueError(f"`{spec}` should name a Python file and a function in it, as in `my.py:peak_error`.")
        return specs

    @field_validator("leads")
    @classmethod
    def _rise(cls, leads: tuple[float, float] | None) -> tuple[float, float] | None:
        if leads and leads[0] > leads[1]:
            raise ValueError("The first lead must not be after the last.")
        return leads

    @property
    def preparation(self) -> Preparation:
        """The settings that decide how both sides are prepared."""
        return Preparation(**{name: getattr(self, name) for name in Preparation.model_fields})

    @property
    def priors(self) -> dict[str, tuple[float, float]] | None:
        """The mean and SD of each coefficient's prior, if the study gives any."""
        return (self.prior.model_dump(exclude_none=True) or None) if self.prior else None


# These hold for the whole study. A target may set any other.
STUDY_WIDE = (
    "kind",
    "results",
    "cache",
    "batch_size",
    "seed",
    "confidence",
    "parameters",
    "replicates",
    "space",
    "simulate",
    "blend",
    "rank_on",
    "targets",
)


def of_each_target(model: type[Model], shared: dict[str, Any], targets: Mapping[str, Any]) -> dict[str, Model]:
    """Each target's settings, with the `shared` ones as its defaults."""
    checked = {}
    for name, own in targets.items():
        try:
            if not isinstance(own, Mapping):
                raise StudyError("Give it keys with values, as in `{observed: gauges.csv, variable: q}`.")
            for key in own:
                if key in STUDY_WIDE or (key == "combine" and own[key] not in ("pooled", shared.get(key, "auto"))):
                    raise StudyError(f"`{key}` holds for the whole study, so it belongs at the top level.")
            checked[name] = validated(model, shared | dict(own))
        except StudyError as error:
            raise StudyError(f"The target `{name}`: {error}" if name else str(error)) from None
    return checked
