"""A series point by point. Of a very long one, only the worst stretches are, and the rest become means."""

import math
from dataclasses import dataclass

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.report.plot_data.binning import Binning
from simverdict.report.plot_data.members import Band
from simverdict.report.plot_data.views import axis_label, axis_of, place_name

MOST_POINTS = 20_000
STRETCHES, STRETCH, MEANS = 30, 500, 5000
BREAK = 3.5  # times the usual step, beyond which a line is broken
PROFILE_POINTS = 300
REAL_CALENDARS = ("standard", "noleap")  # whose every date a browser knows


@dataclass(frozen=True)
class Series:
    """A record to plot, with the layers `observed`, any `bar` (one SD), and by row `3`, `3 lower`, `3 upper`."""

    layers: dict[str, Floats]
    bands: dict[str, str]  # what those ends are
    name: str
    at: Floats
    step: str | None  # of dates, and `at` is then in milliseconds since 1970
    in_years: bool  # `at` is in decimal years, for dates that a browser does not know
    labels: list[str]  # of the points, where those are names
    is_profile: bool  # a few measured points along an axis that is not time
    breaks: Ints  # the points that are not joined to the one before
    per_mean: int  # points to a mean, outside `whole`
    whole: Floats  # the ends of each stretch that is given point by point, where not all are
    averaged_over: list[str]


class SeriesViewer:
    """Builds one `Series`, to which runs are added one at a time."""

    @classmethod
    def of(cls, ranking: Ranking, errors: Floats, most: int) -> list["SeriesViewer"]:
        """Return one viewer or, where places are pooled, one for each of the `most` with the largest errors."""
        layout, weights = ranking.observations.layout, ranking.observations.weights
        if layout.axes[0] != "place" or "time" not in layout.axes:
            return [cls(ranking, errors, None)]
        losses = Binning(layout, weights, {0: np.arange(layout.shape[0])}).means(errors**2)
        return [cls(ranking, errors, int(at)) for at in np.argsort(-losses)[:most] if np.isfinite(losses[at])]

    def __init__(self, ranking: Ranking, errors: Floats, place: int | None) -> None:
        observed, layout, weights = ranking.observed, ranking.observations.layout, ranking.observations.weights
        axis = layout.axes.index("time") if "time" in layout.axes else 0
        kept = {} if place is None else {0: np.where(np.arange(layout.shape[0]) == place, 0, -1)}
        losses = Binning(layout, weights, kept | {axis: np.arange(layout.shape[axis])}).means(errors**2).ravel()
        held, source = np.flatnonzero(~np.isnan(losses)), axis_of(observed, axis)
        at, step = observed.lattice_coordinates()[axis][held].astype(float), None
        if source and source.step and source.step != "year" and source.calendar in REAL_CALENDARS:
            at, step = dates.elapsed(source.coordinates[held], "standard").astype(float), source.step
        bins, per_mean, stretches = _bins(losses[held])
        lookup = np.full(losses.size, -1)
        lookup[held] = bins
        steps, ordered = np.abs(np.diff(at)), layout.axes[axis] != "place"
        is_profile = ordered and not (source and source.step) and held.size <= PROFILE_POINTS
        apart = steps > BREAK * np.median(steps) if steps.size and not is_profile else np.zeros(steps.size, bool)
        self.binning = Binning(layout, weights, kept | {axis: lookup})
        self.place = "" if place is None else place_name(observed, place)
        self.series = Series(
            layers={},
            bands={},
            name=axis_label(observed, axis),
            at=np.bincount(bins, at) / np.bincount(bins),
            step=step,
            in_years=bool(source and source.step and not step),
            labels=[source.spell(each) for each in held.tolist()] if source and not ordered and per_mean == 1 else [],
            is_profile=is_profile,
            breaks=np.unique(bins[1:][apart | (not ordered)]),
            per_mean=per_mean,
            whole=at[stretches],
            averaged_over=[
                name for at, name in enumerate(observed.axis_names) if at not in (axis, *kept) and layout.shape[at] > 1
            ],
        )
        self._add("observed", ranking.observations.values)
        if ranking.observations.uncertainty is not None:
            self._add("bar", ranking.observations.uncertainty)

    def add_run(self, row: int, values: Floats, band: Band | None) -> None:
        """Add a run's values, and any band about them, to the series."""
        self._add(str(row), values)
        if band:
            self._add(f"{row} lower", band.lower)
            self._add(f"{row} upper", band.upper)
            self.series.bands[str(row)] = band.label

    def _add(self, name: str, values: Floats) -> None:
        self.series.layers[name] = self.binning.means(values).ravel()


def _bins(losses: Floats) -> tuple[Ints, int, Ints]:
    """Each point's bin; the points to a mean; and the first and last point of each stretch that has a bin for each."""
    points = np.arange(losses.size)
    if losses.size <= MOST_POINTS:
        return points, 1, np.empty((0, 2), np.int64)
    worst = np.sort(np.argsort(-np.bincount(points // STRETCH, losses))[:STRETCHES])
    whole, per_mean = np.isin(points // STRETCH, worst), math.ceil(losses.size / MEANS)
    starts = whole | np.roll(whole, 1) | (points % per_mean == 0)
    ends = np.minimum(STRETCH * worst[:, None] + [0, STRETCH - 1], losses.size - 1)
    return np.cumsum(starts) - 1, per_mean, ends
