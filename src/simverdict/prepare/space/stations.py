"""Stations that bear the same name on both sides, but stand in different places."""

import numpy as np

from simverdict.data.arrays import Ints
from simverdict.data.field import Axis
from simverdict.data.geometry import in_space
from simverdict.data.wording import count, quote
from simverdict.errors import InputError

FARTHEST_KM = 100  # a model may give a station the centre of its cell
_EARTH_KM = 6371


def without_namesakes(ours: Axis, theirs: Axis, positions: Ints, *, degrees: bool) -> tuple[Ints, list[str]]:
    """Return each observed station's position in the run, with -1 where that is another station, and a note.

    It is another if it is over `FARTHEST_KM` away, or stands just where another observed station does. A run in which
    half or more are others is refused.
    """
    if ours.xy is None or theirs.xy is None:
        return positions, []
    matched = np.flatnonzero(positions >= 0)
    observed, run = (in_space(xy[:, 1], xy[:, 0], degrees=degrees) for xy in (ours.xy, theirs.xy[positions[matched]]))
    apart = np.linalg.norm(observed[matched] - run, axis=1)
    if not (apart > 0).any() or not (np.isfinite(observed).all() and np.isfinite(run).all()):
        return positions, []
    from scipy.spatial import KDTree

    elsewhere = KDTree(observed).query(run)[0] < apart / 100
    if degrees:
        apart = 2 * _EARTH_KM * np.arcsin(np.minimum(apart / 2, 1))
        elsewhere = (elsewhere & (apart > 1)) | (apart > FARTHEST_KM)
    if not elsewhere.any():
        return positions, []
    first = int(elsewhere.argmax())
    where = f"{apart[first]:,.0f} km from the observed one" if degrees else "where another observed station is"
    finding = (
        f"By their coordinates, {count(int(elsewhere.sum()), 'station')} of its {matched.size:,} cannot be the "
        f"observed of the same name: its {quote(ours.spell(matched[first]))} is {where}."
    )
    way_out = "Set `align: position` to pair them by name all the same."
    if 2 * elsewhere.sum() >= matched.size:
        raise InputError(f"{finding} {way_out}")
    kept = positions.copy()
    kept[matched[elsewhere]] = -1
    return kept, [f"{finding} Such stations count as lacking. {way_out}"]
