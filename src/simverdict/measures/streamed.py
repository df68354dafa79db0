"""The exact sums of a run that was streamed, put in the place of those of its sample."""

from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.sums import (
    Sums,
    deviation,
    observed_deviation,
    observed_squared_deviation,
    product,
    squared_deviation,
    weight,
)
from simverdict.uncertainty.blocks import Blocks


class StreamedSums(NamedTuple):
    """One run's sums over all the points that a sample stands for, by tile, `weight` among them."""

    sums: Sums
    points: int
    run_origin: float
    observed_origin: float

    def on(self, blocks: Blocks) -> tuple[Sums, Floats, Floats]:
        """Return the sums about the exact means, scaled to a sample's blocks; and the run's and the observed mean.

        Means stay exact, and so does each block's influence on them.
        """
        sums, weights = Sums(self.sums), self.sums[weight]
        x, y = sums[deviation], sums[observed_deviation]
        dx, dy = x.sum() / weights.sum(), y.sum() / weights.sum()
        sums[squared_deviation] = sums[squared_deviation] - dx * (2 * x - dx * weights)
        sums[observed_squared_deviation] = sums[observed_squared_deviation] - dy * (2 * y - dy * weights)
        sums[product] = sums[product] - dx * y - dy * x + dx * dy * weights
        sums[deviation], sums[observed_deviation] = x - dx * weights, y - dy * weights
        scaled, scale = Sums(), blocks.weight.sum() / weights.sum()
        for statistic, own in sums.items():
            mean = own.sum() / weights.sum()
            scaled[statistic] = mean * blocks.weight + scale * blocks.centred((own - mean * weights)[:, blocks.tiles])
        return scaled, np.array([self.run_origin + dx]), np.array([self.observed_origin + dy])
