"""Maps whose nodata may mean dry, and not unknown. Left out as gaps, such cells would hide a run's false alarms."""

from collections.abc import Mapping

import numpy as np

from simverdict.data import units
from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates, Field
from simverdict.errors import InputError, StudyError
from simverdict.prepare.pairing.layers import Layer
from simverdict.prepare.settings import Preparation

QUESTION = "Set `fill: 0` if nodata means dry, or none; or `fill: missing` if nothing is known of those cells."
NOTABLE = 0.1  # of the observed extent
FEW_DRY = 0.2  # of a map's values: rounding leaves some zeros at the edge of the water, even where dry is nodata


def _could_be_depths(field: Field) -> bool:
    """Tell whether a field is a map of lengths, or of values without units, whose source has no `fill`."""
    if field.fill_stated or not field.coords.has_maps:
        return False
    unit = field.threshold.units if field.threshold else field.units
    return unit in (None, "1") or units.convertible(unit, "m")


def _gaps_but_few_zeros(values: Floats) -> bool:
    gaps = np.count_nonzero(np.isnan(values))
    return bool(gaps and np.count_nonzero(values <= 0) < min(FEW_DRY * (values.size - gaps), gaps))


def refuse_dry_observations(field: Field, mask: Layer | None, preparation: Preparation) -> None:
    """Stop if an observed map of events has nodata and few zeros, among the cells that a mask lets count."""
    if not _could_be_depths(field):
        return
    values = field.values if mask is None else field.values[mask.at(field.coords, preparation) != 0]
    if _gaps_but_few_zeros(values):
        raise InputError(
            f"It has {np.isnan(values).sum():,} cells of nodata and few of zero, so nodata may mean dry. {QUESTION}"
        )


def refuse_dry_run(read: Field, values: Floats, observed: Coordinates) -> None:
    """Refuse a lined-up run of events that has few zeros, and a map with both values and nodata."""
    if not (_could_be_depths(read) and _gaps_but_few_zeros(values)):
        return
    lacking = np.isnan(values)
    times = observed.along(observed.position("time")) if observed.axis("time") else np.zeros(values.size, int)
    if np.intersect1d(times[lacking], times[~lacking]).size:  # or else it merely stopped early
        raise InputError(f"It has cells of nodata and few of zero, so nodata may mean dry. {QUESTION}")


def extent_if_in_doubt(field: Field) -> int | None:
    """Return how many cells of an observed map of amounts have one, if its nodata may mean none; else None."""
    if not (_could_be_depths(field) and _gaps_but_few_zeros(field.values)):
        return None
    held = field.values[~np.isnan(field.values)]
    return int(np.count_nonzero(held > 0)) if abs(held.min()) < held.std() else None


def refuse_unjudged_extents(observed: int, extents: Mapping[str, int]) -> None:
    """Stop if runs differ in how many cells are above zero, and one has many more than the observations."""
    if not extents:
        return
    widest, narrowest = (end(extents, key=extents.__getitem__) for end in (max, min))
    if min(extents[widest] - observed, extents[widest] - extents[narrowest]) > NOTABLE * observed:
        raise StudyError(
            f"The observations are above zero in {observed:,} cells and nodata in the rest, while {widest} is above "
            f"zero in {extents[widest]:,} and {narrowest} in {extents[narrowest]:,}. If nodata means dry, flooding "
            f"the wrong cells would cost a run nothing. {QUESTION}"
        )
