"""What makes values events or classes, and not numbers."""

from dataclasses import dataclass
from typing import Literal

from simverdict.data.arrays import Floats

Meanings = tuple[tuple[float, str], ...]  # codes, each with the name of its class


@dataclass(frozen=True)
class Threshold:
    """The rule for which values are events."""

    kind: Literal["above", "below", "above_quantile"]
    value: float
    units: str | None = None  # of the values to which it applies


@dataclass(frozen=True, eq=False)
class Categories:
    """How the prepared observations became events or classes, and so how a run becomes the same."""

    kind: Literal["events", "classes"]
    definition: str = ""  # of an event, as in "a value above 0.1 m"
    shared: Threshold | None = None  # that applies to both sides
    limits: Floats | float = 0.0  # its value: one for all, or one for each point of the field
    neighbourhood: int | None = None  # the width of the windows of FSS; None where there is no grid to hold one
    meanings: Meanings = ()  # that the observations state
    one_for_runs: bool = False  # all runs' sources have the same threshold, so their units must agree

    def name_of(self, code: float) -> str:
        """Return the stated meaning of a class, or else its code as text."""
        return dict(self.meanings).get(code) or f"{code:.15g}"
