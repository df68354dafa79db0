"""What pairing a run with the observed points takes besides its values there: a baseline, its rows' way, its dates."""

from dataclasses import replace

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Coordinates
from simverdict.data.selection import Selection, cropped, everything
from simverdict.errors import InputError
from simverdict.prepare.operation import Apply, Operation, all_missing, of_whole_field
from simverdict.prepare.pairing import interpolate
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time import periods

_FLIP_POINTS = 20_000


def on_common_baseline(
    pairing: Operation, baseline: Coordinates, anomalies: Floats, stored: Coordinates, preparation: Preparation
) -> Operation:
    """Return the pairing with both baselines over the dates that both sides have, or a gap would pass for a bias."""
    at_baseline = interpolate.pair(baseline, pairing.given, preparation).operation
    means_of = periods.series_means(baseline, pairing.coords, periods.is_by_month(baseline, stored, preparation))

    def uses(wanted: Selection) -> Selection:
        both = [each.uses(everything(each.coords)) for each in (pairing, at_baseline)]
        return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(*both, strict=True))

    def between(used: Selection, wanted: Selection) -> Apply:
        take, take_baseline = pairing.apply_from(used), at_baseline.apply_from(used)
        return lambda values: cropped(
            take(values) - means_of(take_baseline(values) - anomalies), pairing.coords, wanted
        )

    return replace(pairing, uses=uses, between=between, needs="field")


def refusing_upside_down(pairing: Operation, observed: Floats, fault: type[InputError]) -> Operation:
    """Return the pairing that raises `fault` for a grid that fits the observations far better upside down."""
    coords = pairing.given

    def apply(values: Floats) -> Floats:
        taken = pairing.apply(values)
        flipped = pairing.apply(np.flip(values.reshape(coords.shape), coords.position("row")).reshape(-1))
        if not all_missing(taken) and _likeness(flipped, observed) > max(0.5, _likeness(taken, observed) + 0.1):
            raise fault(
                "Only one side has coordinates, and this run fits the observations far better upside down, so its "
                "rows may run the other way. Flip it, or set `align: position` to pair the rows as they are stored."
            )
        return taken

    return of_whole_field(coords, pairing.coords, apply)


def _likeness(values: Floats, observed: Floats) -> float:
    """Return the correlation with the observations, less the share of them that the run lacks."""
    some = slice(None, None, max(1, values.size // _FLIP_POINTS))
    present = ~np.isnan(values[some])
    run, observed = values[some][present], observed[some][present]
    varied = run.size > 2 and np.ptp(run) > 0 and np.ptp(observed) > 0
    return float(np.corrcoef(run, observed)[0, 1] - 1 + present.mean()) if varied else -1


def impossible_dates(observed: Coordinates, coords: Coordinates) -> Bools | None:
    """Return which observed points have dates that the run's calendar lacks, if any do."""
    ours, theirs = observed.axis("time"), coords.axis("time")
    if not (ours and theirs) or ours.calendar == theirs.calendar or ours.step not in ("instant", "day"):
        return None
    lacked = dates.lacked_by(theirs.calendar, ours.coordinates)
    return lacked[observed.along(observed.position("time"))] if lacked.any() else None
