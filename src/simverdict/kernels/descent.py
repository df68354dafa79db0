"""The compiled search for each cell's neighbour of steepest descent."""

from typing import Any

from simverdict.data.arrays import Floats
from simverdict.data.compiled import compiled


@compiled
def descend(filled: Floats, level: Any, distances: Floats, names: Any, codes: Any, slope: Floats) -> None:
    """Give each cell that has a neighbour at a lower `level` the code of the steepest, and the slope down to it.

    `names[down + 1, right + 1]` are the neighbours' codes, and `distances[row]` is laid out in the same way.
    """
    rows, columns = filled.shape
    for row in range(rows):
        for down in range(-1 if row else 0, 2 if row + 1 < rows else 1):
            for right in range(-1, 2):
                own, other = slice(max(-right, 0), columns - max(right, 0)), slice(max(right, 0), columns)
                z, beside, name = filled[row, own], filled[row + down, other], names[down + 1, right + 1]
                high, low, distance = level[row, own], level[row + down, other], distances[row, down + 1, right + 1]
                steepest, code = slope[row, own], codes[row, own]
                for at in range(z.size):
                    descent = (z[at] - beside[at]) / distance
                    steeper = (low[at] < high[at]) & (descent > steepest[at])
                    steepest[at], code[at] = descent if steeper else steepest[at], name if steeper else code[at]
