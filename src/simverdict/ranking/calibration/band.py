"""A band about the best run's series, within which observations are expected to fall.

Its width comes from that run's errors in the period that ranks, so it holds the model's errors as well as the gauge's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats
from simverdict.data.field import Axis

if TYPE_CHECKING:
    from simverdict.ranking.scorecard.ranking import Ranking

STRETCH = 1.1  # errors in other periods are a little larger than those that the run was chosen for
LEAST_SHARE = 0.1  # of the mean error, so that no step has a band of no width
MOST_ROWS = 2_000_000  # of band.csv
COLUMNS = ("target", "site", "period", "observed", "best", "lower", "upper")


class Width(NamedTuple):
    """The band's ends at one site: `low` and `high` times a size of error that grows with the run's value."""

    least: float  # of the run's values
    base: float
    growth: float
    low: float
    high: float

    @classmethod
    def fit(cls, run: Floats, observed: Floats, confidence: float) -> "Width | None":
        """Fit the width to a run's errors; None if they are too few to have such quantiles, or are all zero."""
        errors, least = observed - run, float(run.min())
        usual = np.abs(errors).mean()
        if errors.size * (1 - confidence) < 2 - 1e-9 or usual == 0:
            return None
        span = float(np.ptp(run)) or 1.0
        from scipy.optimize import nnls

        base, growth = nnls(np.column_stack([np.ones(run.size), (run - least) / span]), np.abs(errors) / usual)[0]
        unit = cls(least, max(base, LEAST_SHARE) * usual, growth * usual / span, 1, 1)
        levels = [(1 - confidence) / 2, 0.5, (1 + confidence) / 2]
        low, middle, high = np.quantile(errors / unit._size(run), levels, method="weibull").tolist()
        return unit._replace(low=middle + STRETCH * (low - middle), high=middle + STRETCH * (high - middle))

    def around(self, run: Floats) -> tuple[Floats, Floats]:
        """Return the band's lower and upper ends at each of a run's values."""
        size = self._size(run)
        return run + self.low * size, run + self.high * size

    def _size(self, run: Floats) -> Floats:
        return self.base + self.growth * np.maximum(run - self.least, 0)


class Stretch(NamedTuple):
    """The band at one site in one period."""

    ranking: "Ranking"
    best: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Band:
    """The band at every site that has one, in every period."""

    run: str
    groups: list[tuple["Ranking", Width]]
    points: dict[str, int]  # by period
    inside: dict[str, int]

    @classmethod
    def fit(cls, run: str, fitted_on: Sequence["Ranking"], rankings: Sequence["Ranking"]) -> "Band | None":
        """Fit a width to each series of `fitted_on`, and count what it holds at that site in each of `rankings`."""
        widths = {}
        for ranking in filter(_is_series, fitted_on):
            if values := ranking.values_of(run):
                width = Width.fit(values.values, ranking.observations.values, ranking.analysis.confidence)
                widths[ranking.target, ranking.label] = width
        groups = [(each, width) for each in rankings if (width := widths.get((each.target, each.label)))]
        band = cls(run, groups, {}, {})
        for ranking, _, lower, upper in band.stretches():
            observed, period = ranking.observations.values, ranking.group.period
            band.points[period] = band.points.get(period, 0) + observed.size
            band.inside[period] = band.inside.get(period, 0) + int(((lower <= observed) & (observed <= upper)).sum())
        return band if band.points else None

    @property
    def coverage(self) -> dict[str, float]:
        """The share of the observations that lie inside the band, by period."""
        return {period: self.inside[period] / total for period, total in self.points.items()}

    def stretches(self, place: tuple[int, str] | None = None) -> Iterator[Stretch]:
        """Yield the band in each period that the run covers: at every site, or at one `place`, a target and site."""
        for ranking, width in self.groups:
            if place not in (None, (ranking.target, ranking.group.site)):
                continue
            values = ranking.values_of(self.run)
            if values and np.isfinite(values.values).all():
                lower, upper = width.around(values.values)
                if ranking.method.true_zero:
                    lower, upper = np.maximum(lower, 0), np.maximum(upper, 0)
                yield Stretch(ranking, values.values, lower, upper)

    def table(self) -> pd.DataFrame | None:
        """Return band.csv; None if it would have too many rows."""
        if sum(self.points.values()) > MOST_ROWS:
            return None
        parts, spelled = [], dict[Any, np.ndarray]()
        for ranking, best, lower, upper in self.stretches():
            coords = ranking.observed.coords if ranking.keep is None else ranking.observed.coords.subset(ranking.keep)
            columns: dict[str, Any] = {"target": ranking.target_name, "site": ranking.group.site}
            columns["period"] = ranking.group.period
            columns |= {"lead": ranking.group.lead.number} if ranking.group.lead else {}
            for position, axis in enumerate(coords.axes):
                is_taken = axis.name in COLUMNS and not (axis.name == "site" and not ranking.group.site)
                columns[f"key_{axis.name}" if is_taken else axis.name] = _labels(axis, spelled)[coords.along(position)]
            numbers = {"observed": ranking.observations.values, "best": best, "lower": lower, "upper": upper}
            parts.append(pd.DataFrame(columns | numbers))
        table = pd.concat(parts, ignore_index=True)
        return table[[*COLUMNS[:3], *(name for name in table.columns if name not in COLUMNS), *COLUMNS[3:]]]


def _is_series(ranking: "Ranking") -> bool:
    coords = ranking.observed.lattice
    has_one_line = len(coords.axes) == 1 and coords.axes[0].role != "place"
    return not (coords.spatial or ranking.observed.streamed) and (has_one_line or coords.axis("time") is not None)


def _labels(axis: Axis, spelled: dict[Any, np.ndarray]) -> np.ndarray:
    """Return an axis's labels for a table. Sites share their dates, so those are `spelled` once."""
    if axis.numeric and not axis.step:
        return axis.coordinates
    key = axis.step, axis.labels is None, axis.coordinates.tobytes()
    if key not in spelled:
        spelled[key] = np.array([axis.spell(at) for at in range(axis.size)], dtype=object)
    return spelled[key]
