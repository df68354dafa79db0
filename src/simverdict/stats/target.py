"""The observations that runs are measured against, with all that can be worked out before a run is seen."""

from dataclasses import dataclass
from functools import cached_property

from simverdict.stats.arrays import Floats, weighted_sum
from simverdict.stats.blocks import Blocks
from simverdict.stats.layout import Layout
from simverdict.stats.transform import Transform


@dataclass(frozen=True, eq=False)
class Target:
    values: Floats  # finite, in the layout's order
    layout: Layout
    weights: Floats | None  # positive and averaging 1; None when equal
    transform: Transform

    @cached_property
    def transformed(self) -> Floats:
        return self.transform.apply(self.values)

    @cached_property
    def log_jacobian(self) -> float:
        return weighted_sum(self.transform.log_slope(self.values), self.weights)

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks(self.layout, self.weights)
