"""Consecutive points as stretches that each lie in one block, which is how compiled passes sum them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simverdict.data.arrays import Floats, given

# Points whose terms are held at once. `kernels/passes.py` compiles this in, so change that file along with this one.
CHUNK = 512
Labels = NDArray[np.uint8]


class Stretches(NamedTuple):
    """The blocks and weights of some consecutive points. No stretch crosses from one chunk into the next."""

    first: int  # of the points, among all those of the group
    ends: NDArray[np.uint32]  # of each stretch, counted from `first`
    blocks: Labels
    factors: Floats  # each stretch's weight, where it has just one; else empty
    weights: Floats  # each point's, where they differ within stretches; else empty

    @classmethod
    def of(cls, first: int, labels: Labels, weights: Floats | None) -> "Stretches":
        """Return the stretches of points that have these blocks and weights."""
        is_last, factors = np.append(labels[1:] != labels[:-1], True), None
        is_last[CHUNK - 1 :: CHUNK] = True
        if weights is not None:
            # Cells of one latitude have one weight, which can then be applied to their sum.
            by_weight = is_last | np.append(weights[1:] != weights[:-1], True)
            if np.count_nonzero(by_weight) <= labels.size / 8:
                is_last, factors, weights = by_weight, weights[by_weight], None
        ends = (np.flatnonzero(is_last) + 1).astype(np.uint32)
        return cls(first, ends, labels[is_last].astype(np.uint8), given(factors), given(weights))

    def weight_by_block(self, count: int) -> Floats:
        """Return the weight of the points in each of so many blocks."""
        starts = np.append(0, self.ends[:-1])
        own = np.add.reduceat(self.weights, starts) if self.weights.size else self.ends - starts
        return np.bincount(self.blocks, own * self.factors if self.factors.size else own, count).astype(float)
