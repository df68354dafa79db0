"""Long stretches of exact zeros, which is how the unwritten part of a file may read."""

from itertools import pairwise

import numpy as np

from simverdict.data.arrays import Floats

_FEWEST, _SHARE, _TIMES_OBSERVED = 30, 0.02, 10


def odd_zeros(values: Floats, observed: Floats) -> str | None:
    """Return words on a run's longest stretch of zeros, if the observations have nothing like it."""
    least = max(_FEWEST, int(_SHARE * values.size))
    # Such a stretch holds two of these in a row, so most runs need no pass over all their values.
    some = values[:: least // 2].tolist()
    if 0.0 not in some or (0.0, 0.0) not in pairwise(some):
        return None
    length = _longest(values)
    if length < least or length < _TIMES_OBSERVED * _longest(observed):
        return None
    return f"{length:,} exact zeros in a row, unlike the observations. Check that its file was written to the end."


def zeros_note(values: Floats, observed: Floats) -> tuple[str, ...]:
    """Return a note on the run's longest stretch of zeros, if the observations have nothing like it."""
    zeros = odd_zeros(values, observed)
    return (f"It has {zeros}",) if zeros else ()


def _longest(values: Floats) -> int:
    edges = np.flatnonzero(np.diff(values == 0, prepend=False, append=False))
    return int((edges[1::2] - edges[::2]).max(initial=0))
