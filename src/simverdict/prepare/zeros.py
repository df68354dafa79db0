"""Long stretches of exact zeros, which is how the unwritten part of a file may read."""

import numpy as np

from simverdict.data.arrays import Floats

_FEWEST, _SHARE, _TIMES_OBSERVED = 30, 0.02, 10


def odd_zeros(values: Floats, observed: Floats) -> str | None:
    """Return words on a run's longest stretch of zeros, if the observations have nothing like it."""
    least = _least(values)
    if not _may_have_stretch(values):
        return None
    length = _longest(values)
    if length < least or length < _TIMES_OBSERVED * _longest(observed):
        return None
    return f"{length:,} exact zeros in a row, unlike the observations. Check that its file was written to the end."


def zeros_note(values: Floats, observed: Floats) -> tuple[str, ...]:
    """Return a note on the longest stretch of zeros of a run, or of each member, if the observations have none such."""
    rows = values.reshape(-1, values.shape[-1]) if _may_have_stretch(values) else ()
    return tuple([f"It has {zeros}" for row in rows if (zeros := odd_zeros(row, observed))])


def _least(values: Floats) -> int:
    return max(_FEWEST, int(_SHARE * values.shape[-1]))


def _may_have_stretch(values: Floats) -> bool:
    """Such a stretch holds two of these in a row, so most runs need no pass over all their values."""
    some = values[..., :: _least(values) // 2]
    return bool(np.count_nonzero(some) < some.size and ((some[..., 1:] == 0) & (some[..., :-1] == 0)).any())


def _longest(values: Floats) -> int:
    edges = np.flatnonzero(np.diff(values == 0, prepend=False, append=False))
    return int((edges[1::2] - edges[::2]).max(initial=0))
