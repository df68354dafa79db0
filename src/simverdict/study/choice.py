"""The settings of a study that chooses between two models by simulation."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from simverdict.data.options import Text, Texts, as_list
from simverdict.study.base import Study
from simverdict.study.messages import did_you_mean

POINT_MODELS = ("poisson", "strauss", "saturation", "triplets")
RESERVED_NAMES = ("combined", "both", "neither")
# Squared distances must neither overflow nor vanish.
SMALLEST_LENGTH, LARGEST_LENGTH = 1e-100, 1e100


class ChoiceStudy(Study):
    """The settings that both kinds of model choice have."""

    confidence: float = Field(
        0.95, ge=0.5, le=0.999, description="A model is rejected when p is below 1 less this: 0.5 to 0.999."
    )


class PointPatternStudy(ChoiceStudy):
    """The settings of a choice between two point processes."""

    kind: Literal["point_pattern"] = Field("point_pattern", description="Two point processes, sampled by simverdict.")
    observed: Text = Field(min_length=1, description="A table with a row per point, and columns `x` and `y`.")
    window: tuple[float, float, float, float] = Field(description="The surveyed area: `[xmin, xmax, ymin, ymax]`.")
    boundary: Literal["free", "periodic"] = Field(
        "free", description="`free`: nothing lies outside the window. `periodic`: its opposite sides are joined."
    )
    radius: PositiveFloat = Field(description="Points this close are neighbours. In the units of the coordinates.")
    saturation: PositiveFloat = Field(4.5, description="The most neighbours of one point that count towards u.")
    models: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = Field(
        ("saturation", "triplets"), description="Two of `poisson`, `strauss`, `saturation` and `triplets`."
    )

    @field_validator("window", mode="before")
    @classmethod
    def _four_bounds(cls, window: Any) -> Any:
        if not isinstance(window, list | tuple) or len(window) != 4:
            raise ValueError("Give four numbers in square brackets: [xmin, xmax, ymin, ymax].")
        return window

    @field_validator("window")
    @classmethod
    def _has_an_inside(cls, window: tuple[float, ...]) -> tuple[float, ...]:
        for axis, low, high in zip("xy", window[::2], window[1::2], strict=True):
            if low >= high:
                raise ValueError(
                    f"{axis}min is {low:.10g}, which is not below {axis}max, {high:.10g}. The order is "
                    "[xmin, xmax, ymin, ymax]."
                )
            if not SMALLEST_LENGTH < high - low < LARGEST_LENGTH:
                raise ValueError(f"Its side of {high - low:g} is not between {SMALLEST_LENGTH} and {LARGEST_LENGTH}.")
        return window

    @field_validator("models")
    @classmethod
    def _two_known_models(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        models, known = tuple(name.lower() for name in models), ", ".join(POINT_MODELS)
        for name in models:
            if name not in POINT_MODELS:
                raise ValueError(f"There is no model `{name}`; choose from {known}.{did_you_mean(name, POINT_MODELS)}")
        if len(models) != 2 or models[0] == models[1]:
            raise ValueError(f"It gives [{', '.join(models)}], but needs two different models from {known}.")
        return models

    @model_validator(mode="after")
    def _radius_fits_the_window(self) -> Self:
        sides = self.window[1] - self.window[0], self.window[3] - self.window[2]
        if self.boundary == "periodic" and self.radius >= min(sides) / 2:
            raise ValueError(
                f"`radius` is {self.radius:g}, but must be under {min(sides) / 2:g}, half the shorter side of a "
                "periodic window: two points could be neighbours both ways round."
            )
        if self.radius >= math.hypot(*sides):
            raise ValueError(f"`radius` is {self.radius:g}, which spans the window. Give it in the window's units.")
        return self

    def named_inputs(self) -> list[Path]:
        """Return the input files that are not simulations."""
        return [self.locate(self.observed)]


class LikelihoodStudy(ChoiceStudy):
    """The settings of a choice between two exponential families, from the user's own draws."""

    kind: Literal["likelihood"] = Field("likelihood", description="Two exponential families, from your own draws.")
    observed: Text = Field(min_length=1, description="A table of one row: the data's canonical statistics.")
    simulations: Texts = Field(
        description="A glob, or a list of them. A file per parameter value: a row per draw, a column per statistic."
    )
    parameters: Text = Field(
        min_length=1,
        description="A table with a row per file: its name, then a canonical parameter per statistic, each in a "
        "column named after its statistic.",
    )
    models: dict[Text, Texts] = Field(
        description="Two models, each with its statistics: `{first: [t1, t2], second: [t1, t3]}`. A model holds the "
        "parameters of all other statistics at zero."
    )

    @field_validator("models", mode="before")
    @classmethod
    def _two_named_models(cls, models: Any) -> Any:
        if not isinstance(models, dict) or len(models) != 2:
            raise ValueError("Name two models, each with its statistics: {first: [t1, t2], second: [t1, t3]}.")
        for name in models:
            if not str(name).strip() or str(name).lower() in RESERVED_NAMES:
                raise ValueError(f"A model cannot be named `{name}`, which means something else in the results.")
        return models

    def named_inputs(self) -> list[Path]:
        """Return the input files that are not simulations."""
        return [self.locate(self.observed), self.locate(self.parameters)]

    def run_globs(self) -> list[str]:
        """Return the patterns that find the files of draws."""
        return [self.expand(pattern) for pattern in self.simulations]
