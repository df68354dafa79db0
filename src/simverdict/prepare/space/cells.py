"""What a value stands for within its cell, and which cells repeat others."""

import numpy as np

from simverdict.data.arrays import Bools
from simverdict.data.field import Coordinates
from simverdict.data.geometry import in_space
from simverdict.errors import InputError

_STATISTICS = {"mean": "means", "sum": "totals", "maximum": "maxima", "minimum": "minima"}
_SAME_PLACE = 1e-6  # of the Earth's radius: what single precision can hold


def check_statistics(observed: Coordinates, run: Coordinates) -> None:
    """Refuse a run whose values are another statistic of their cells than the observed ones."""
    ours, theirs = (_STATISTICS.get(side.cell_statistic or "") for side in (observed, run))
    if ours and theirs and ours != theirs and observed.space and run.space:
        raise InputError(
            f"Its values are {theirs} over each cell (`area: {run.cell_statistic}`), and the observations are {ours} "
            f"(`area: {observed.cell_statistic}`). Set `align: position` to compare them all the same."
        )


def repeated_columns(coords: Coordinates) -> Bools | None:
    """Return which columns of a global grid only repeat others, as 360° does 0°. None if there are none."""
    if not coords.placed or coords.scattered or coords.plane[1].size < 4:
        return None
    repeated = np.zeros(coords.plane[1].size, dtype=bool)
    if coords.geographic and coords.located:
        longitudes = coords.plane[1].coordinates
        beyond = longitudes - longitudes.min() - 360
        if (np.abs(beyond) < 1e-4).any() and np.abs(coords.plane[0].coordinates).max() < 90.001:
            repeated = beyond > -1e-4
    elif coords.geographic and (mesh := coords.on_plane(coords.mesh)) is not None:
        first, second, last_but_one, last = (in_space(*mesh[..., at], degrees=True) for at in (0, 1, -2, -1))
        # Ocean models add a column at each end, which repeats the last true one at the other.
        repeated[0] = _coincide(first, last_but_one) and _coincide(second, last)
        repeated[-1] = repeated[0] or _coincide(first, last)
        repeated &= not _coincide(first, second)  # coordinates that are only a filler
    return repeated if repeated.any() else None


def _coincide(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.mean(np.linalg.norm(first - second, axis=-1) < _SAME_PLACE) > 0.9)
