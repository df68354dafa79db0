"""Each numeric parameter's estimate and interval, in its own units, from the errors of the leading runs."""

import math
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.ranking.calibration.error_emulator import ErrorEmulator
from simverdict.ranking.calibration.error_sample import ErrorSample
from simverdict.ranking.calibration.intervals import LeastSquares, Status
from simverdict.ranking.calibration.parameter_axes import Axis, own_name

TRADES_OFF = 0.8  # the correlation from which a pair is named
FEWEST_RUNS = 3


class Estimate(NamedTuple):
    """A row of estimates.csv."""

    parameter: str
    best: float | None  # the best run's value
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    status: Status = "too_few_runs"


class TradeOff(NamedTuple):
    """Two parameters whose estimates are so correlated that one makes up for the other."""

    first: str
    second: str
    correlation: float


@dataclass(frozen=True)
class Estimates:
    """What the errors show of the numeric parameters, with any text parameter as in the best run."""

    rows: list[Estimate]  # none for distributions
    trade_offs: list[TradeOff] = field(default_factory=list)  # the strongest first
    least: dict[str, float] = field(default_factory=dict)  # where along each range, from 0 to 1, the errors are least
    outlines: list[Floats] = field(default_factory=list)  # of the region that fits, for each of `trade_offs`

    @property
    def has_intervals(self) -> bool:
        """Whether the runs were enough for intervals."""
        return bool(self.rows) and self.rows[0].status != "too_few_runs"


def without_intervals(axes: list[Axis], best: int, sample: ErrorSample) -> Estimates:
    """Return the estimates of runs that are too few: only the values of the best run, which is at the row `best`."""
    return Estimates([Estimate(own_name(axis.name), _number(axis.values[best])) for axis in axes if sample.is_paired])


def estimate(axes: list[Axis], rows: Ints, errors: Floats, rotated: Floats, sample: ErrorSample) -> Estimates:
    """Estimate the parameters `axes` from the runs at `rows`, best first, with their errors as read and as rotated."""
    positions = np.column_stack([axis.to_unit(axis.values[rows]) for axis in axes])
    lacking = without_intervals(axes, rows[0], sample)
    if len(np.unique(positions, axis=0)) < FEWEST_RUNS or not np.ptp(rotated, axis=0).any():
        return lacking
    confidence = sample.overall.rankings[0].analysis.confidence
    emulator = ErrorEmulator.fit(positions, rotated)
    fit = LeastSquares(emulator, errors, sample.groups, sample.standard_errors, sample.effective_points, confidence)
    fit = fit.reweighted()
    least = {axis.name: float(position) for axis, position in zip(axes, fit.estimate, strict=True)}
    if not sample.is_paired or not fit.has_runs_enough:
        return Estimates(lacking.rows, [], least)
    found = [
        _in_units(axis, rows[0], fit.estimate[at], fit.intervals[:, at], fit.statuses[at])
        for at, axis in enumerate(axes)
    ]
    pairs = [pair for pair in combinations(range(len(axes)), 2) if abs(fit.correlations[pair]) >= TRADES_OFF]
    pairs.sort(key=lambda pair: -abs(fit.correlations[pair]))
    trade_offs = [
        TradeOff(found[a].parameter, found[b].parameter, round(float(fit.correlations[a, b]), 3)) for a, b in pairs
    ]
    return Estimates(found, trade_offs, least, [_outline(axes, fit, pair) for pair in pairs])


def _outline(axes: list[Axis], fit: LeastSquares, pair: tuple[int, int]) -> Floats:
    """Return the ellipse that spans two parameters' intervals, `[parameter, point]`, cut off at their limits."""
    angles, lag = np.linspace(0, 2 * np.pi, 200), np.arccos(np.clip(fit.correlations[pair], -1, 1))
    outline = []
    for at, wave in zip(pair, (np.cos(angles), np.cos(angles + lag)), strict=True):
        positions = np.interp(wave, (-1, 1), fit.intervals[:, at])
        outline.append(axes[at].from_unit(positions.clip(0, 1)))
    return np.array(outline)


def _in_units(axis: Axis, best: int, position: float, interval: Floats, status: Status) -> Estimate:
    reach = axis.reach if status == "constrained" else axis.limits
    if status == "unconstrained":
        interval = np.array([0.0, 1.0])
    value, lower, upper = axis.from_unit(np.clip([position, *interval], *axis.to_unit(reach))).tolist()
    if status == "at_limit":
        value = float(axis.limits[round(position)])
    if axis.stated and axis.stated.integer:
        value, lower, upper = round(value), math.floor(lower + 1e-9), math.ceil(upper - 1e-9)
    numbers = axis.values[best], np.nan if status == "unconstrained" else value, lower, upper
    best_value, estimated, low, high = map(_number, numbers)
    return Estimate(own_name(axis.name), best_value, estimated, low, high, status)


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(f"{value:.12g}")
