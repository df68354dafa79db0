"""The statistics that every paired run needs, summed in one compiled pass. Import it only for very many points."""

from collections.abc import Iterable

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.compiled import compiled, compiled_in_any_order
from simverdict.measures.errors import mae, rmse
from simverdict.measures.streamed import weight
from simverdict.measures.sums import MOMENTS, Slab, Statistic, Sums

FUSED = (weight, *rmse.statistics, *mae.statistics, *MOMENTS)


def sum_in_one_pass(slab: Slab, statistics: Iterable[Statistic]) -> Sums:
    """Return what `Sums.of` does for a slab of one run, several times as fast."""
    piece = slab.piece
    if piece.starts is None or piece.weights is not None:
        return Sums.of(slab, statistics)
    found = np.zeros((len(FUSED), 1, piece.count))
    weights = np.ones(piece.starts.size) if piece.stretch_weights is None else piece.stretch_weights
    x, y = (np.ascontiguousarray(side[0]) for side in (slab.run, slab.observed))
    _add(found, x, y, slab.run_origin[0], slab.observed_origin[0], piece.starts, piece.labels, weights)
    fused = dict(zip(FUSED, found, strict=True))
    return Sums({each: fused[each] if each in fused else piece.sums(each(slab)) for each in statistics})


@compiled_in_any_order
def _add(
    sums: Floats, run: Floats, observed: Floats, x0: float, y0: float, starts: Ints, blocks: Ints, weights: Floats
) -> None:
    """Add each stretch of one block and one weight to the sums of `FUSED`."""
    for number in range(starts.size):
        start, stop = starts[number], starts[number + 1] if number + 1 < starts.size else run.size
        ee = absolute = e = x = xx = y = yy = xy = 0.0
        for at in range(np.uint64(start), np.uint64(stop)):
            error, dx, dy = _differences(run[at], observed[at], x0, y0)
            ee, absolute, e = ee + error * error, absolute + abs(error), e + error
            x, xx, y, yy, xy = x + dx, xx + dx * dx, y + dy, yy + dy * dy, xy + dx * dy
        for row, total in enumerate((float(stop - start), ee, absolute, e, x, xx, y, yy, xy)):
            sums[row, 0, blocks[number]] += weights[number] * total


@compiled
def _differences(run: float, observed: float, x0: float, y0: float) -> tuple[float, float, float]:
    """Subtract exactly as written, since an offset would cost digits in any other order."""
    return run - observed, run - x0, observed - y0
