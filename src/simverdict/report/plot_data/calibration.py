"""What the figures show of the parameters' estimates and of the band."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.ranking.calibration.band import Stretch
from simverdict.ranking.calibration.calibrate import Calibration
from simverdict.ranking.calibration.parameter_axes import own_name
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.report.plot_data.views import axis_label, axis_of, date_ticks, place_name

MOST_PERIODS, MOST_POINTS, MOST_PAIRS = 3, 366, 3


@dataclass(frozen=True)
class BandView:
    """The band at one site in one period: all of it, or the stretch about the highest observation."""

    period: str
    place: str  # where places are pooled
    coverage: float  # over the whole period
    is_whole: bool
    name: str  # of the axis
    ticks: dict[str, float]
    at: Floats
    observed: Floats
    best: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class CalibrationData:
    """The outlines of the pairs that trade off most, and the band at one of the sites that are looked at closely."""

    outlines: list[Floats]  # `[first and second, point]`, in the order of the summary's `trade_offs`
    logarithmic: list[str]  # the parameters whose scale is so
    site: int  # among those sites
    band: list[BandView]


def look_at_calibration(calibration: Calibration | None, shown: list[Ranking]) -> CalibrationData | None:
    """Return what the figures need of a calibration, with the band at the first of the `shown` sites that has one."""
    if calibration is None:
        return None
    band, views, site = calibration.band, list[BandView](), 0
    for at, ranking in enumerate(shown):
        if band and not views:
            stretches = band.stretches((ranking.target, ranking.group.site))
            site, views = at, [_view(each) for each in islice(stretches, MOST_PERIODS)]
    logarithmic = [own_name(axis.name) for axis in calibration.axes if axis.logarithmic and axis.levels[0] > 0]
    return CalibrationData(calibration.estimates.outlines[:MOST_PAIRS], logarithmic, site, views)


def _view(stretch: Stretch) -> BandView:
    ranking, best, lower, upper = stretch
    layout, observed = ranking.observations.layout, ranking.observations.values
    axis = layout.axes.index("time") if "time" in layout.axes else 0
    positions = np.unravel_index(np.arange(layout.size) if layout.cells is None else layout.cells, layout.shape)
    highest, on_line = int(observed.argmax()), np.ones(layout.size, bool)
    for other in set(range(len(positions))) - {axis}:
        on_line &= positions[other] == positions[other][highest]
    line = np.flatnonzero(on_line)
    start = int(np.clip(np.searchsorted(line, highest) - MOST_POINTS // 2, 0, max(line.size - MOST_POINTS, 0)))
    points = line[start : start + MOST_POINTS]
    along, source = positions[axis][points], axis_of(ranking.observed, axis)
    at = ranking.observed.lattice_coordinates()[axis][along].astype(float)
    return BandView(
        ranking.group.period,
        place_name(ranking.observed, int(positions[0][highest])) if layout.axes[0] == "place" else "",
        float(np.mean((lower <= observed) & (observed <= upper))),
        points.size == layout.size,
        axis_label(ranking.observed, axis),
        date_ticks(source, along[[0, -1]], np.ptp(at)) if source and source.step else {},
        at,
        *(each[points] for each in (observed, best, lower, upper)),
    )
