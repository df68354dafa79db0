"""The units of work in a study of a point pattern. A task holds all that decides its result, its seed included."""

from dataclasses import dataclass

from simverdict.data.arrays import Floats
from simverdict.model_choice.chains import Chain
from simverdict.model_choice.inference import COMBINED
from simverdict.model_choice.maximise import Model
from simverdict.model_choice.patterns import MODELS, Geometry

DRAWS = 10_000


@dataclass(frozen=True)
class Task:
    """One chain to draw, starting from the observed points: at `theta`, or else at the fit of the model `columns`."""

    name: str
    points: Floats
    geometry: Geometry
    seed: tuple[int, ...]
    columns: tuple[int, ...] = ()
    theta: Floats | None = None
    draws: int = DRAWS

    @property
    def spacing(self) -> int:
        """The sampler's steps between draws. A pattern renews itself in a number proportional to its size."""
        return max(100, 200 * round(len(self.points) / 400))


@dataclass(frozen=True)
class Sample:
    """The result of a task: its chain, three of its patterns, and the model if it was fitted."""

    chain: Chain
    patterns: list[Floats]  # three, spread along the chain
    model: Model | None  # of a fit, with the edge that its chains proved to need


def model_columns(models: tuple[str, ...]) -> dict[str, tuple[int, ...]]:
    """Return the columns of the statistics that each rival model uses, and those of their supermodel."""
    columns = {name: MODELS[name] for name in models}
    return columns | {COMBINED: tuple(sorted({column for name in models for column in MODELS[name]}))}


def fit_tasks(points: Floats, geometry: Geometry, models: tuple[str, ...], seed: int) -> list[Task]:
    """Return a task that fits each distinct model: the rivals and their supermodel.

    The larger of a nested pair is the supermodel itself.
    """
    names = {columns: name for name, columns in reversed(model_columns(models).items())}
    return [Task(names[columns], points, geometry, (seed, 0, *columns), columns) for columns in sorted(names)]
