"""Persistence: the forecast that what was last observed will stay as it is."""

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, sorted_distinct
from simverdict.data.field import Axis
from simverdict.data.leads import MONTHS, SECONDS, Lead
from simverdict.prepare.observed import PreparedObservations

STALE = 1.1  # usual steps before the start, beyond which an observation is no longer the latest news


def persistence(field: PreparedObservations, lead: Lead) -> Floats | None:
    """Return, for each observed point, the last value there when its forecast started; NaN where there is none.

    That is never the value itself, so at a lead of zero it is the one before. None if the points have no times.
    """
    coords = field.coords
    if (axis := coords.axis("time")) is None or axis.labels is None or axis.size < 2:
        return None
    position, cells = coords.position("time"), coords.flat_cells()
    own = coords.along(position)
    times, starts = _times_and_starts(axis, lead)
    held = sorted_distinct(own)
    if held.size < 2:
        return None
    step = np.median(np.diff(times[held]))
    latest = np.minimum(np.searchsorted(times, starts + 1e-6 * step, "right"), np.arange(axis.size)) - 1
    is_recent = (latest >= 0) & (np.minimum(starts, times - step) - times[latest] <= STALE * step)
    wanted = cells + (latest[own] - own) * int(np.prod(coords.shape[position + 1 :]))
    found = np.minimum(np.searchsorted(cells, wanted), cells.size - 1)
    return np.where(is_recent[own] & (cells[found] == wanted), field.values[found], np.nan)


def _times_and_starts(axis: Axis, lead: Lead) -> tuple[Floats, Floats]:
    """Return the observed times on an even scale, and when the forecast for each started."""
    labels = axis.coordinates
    if not axis.step:
        return labels, labels - lead.value
    times = dates.elapsed(labels, axis.calendar).astype(np.float64)
    if lead.unit in SECONDS:
        return times, times - lead.value * SECONDS[lead.unit] * 1000
    months = int(np.ceil(lead.value * MONTHS.get(lead.unit, 12)))  # plain numbers meet dates only as years
    return times, dates.elapsed(labels - months * dates.MONTH, axis.calendar).astype(np.float64)
