"""The scale that fits are made on: chosen from the observations alone, and applied unchanged to every run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simverdict.data.arrays import Floats, weighted_mean
from simverdict.errors import StudyError
from simverdict.uncertainty.blocks import POINTS_PER_PIECE

SKEW_THAT_MATTERS = 1.0
POWER_RANGE = (-3.0, 3.0)
POINTS_TO_FIT_POWER = 100_000


@dataclass(frozen=True)
class Transform:
    """A strictly rising function of all real numbers, so that no value is dropped or clipped.

    `sqrt`, `log` and `boxcox` continue along their tangent below `floor`, the smallest positive observed value.
    `boxcox` acts on value / `scale` and `yeojohnson` on (value − `centre`) / `scale`, so units do not matter.
    """

    name: str = "none"
    floor: float = 0.0
    power: float = 1.0
    centre: float = 0.0
    scale: float = 1.0

    def apply(self, values: Floats) -> Floats:
        """Return the transformed values; under `none`, that is the array that was given."""
        return values if self.name == "none" else _in_pieces(self._apply, values)

    def log_slope(self, values: Floats) -> Floats:
        """Return the log of the transform's derivative at each value. Its sum is the log Jacobian."""
        return np.zeros(values.shape) if self.name == "none" else _in_pieces(self._log_slope, values)

    def _apply(self, values: Floats) -> Floats:
        if self.name == "yeojohnson":
            standard = (values - self.centre) / self.scale
            is_above = standard >= 0
            result = _power_of_log(np.log1p(np.abs(standard)), np.where(is_above, self.power, 2 - self.power))
            return np.where(is_above, result, -result)
        result = np.maximum(values, self.floor)
        if self.name == "sqrt":
            np.sqrt(result, out=result)
        elif self.name == "log":
            np.log(result, out=result)
        else:
            result = _power_of_log(np.log(result / self.scale), self.power)
        below = values < self.floor
        if below.any():
            slope = np.exp(self._log_slope(np.atleast_1d(self.floor)))
            np.add(result, (values - self.floor) * slope, out=result, where=below)
        return result

    def _log_slope(self, values: Floats) -> Floats:
        if self.name == "yeojohnson":
            standard = (values - self.centre) / self.scale
            return (self.power - 1) * np.sign(standard) * np.log1p(np.abs(standard)) - np.log(self.scale)
        logs = np.log(np.maximum(values, self.floor) / self.scale)
        if self.name == "sqrt":
            return -0.5 * logs - np.log(2)
        return -logs if self.name == "log" else (self.power - 1) * logs - np.log(self.scale)


@dataclass(frozen=True)
class RowTransforms(Transform):
    """Transforms of one name, for a stack of samples that each have their own."""

    rows: tuple[Transform, ...] = ()

    def apply(self, values: Floats) -> Floats:
        """Return each row of the values under its own transform."""
        return values if self.name == "none" else self._by_row(Transform._apply, values)

    def log_slope(self, values: Floats) -> Floats:
        """Return the log of each row's own derivative at its values."""
        return np.zeros(values.shape) if self.name == "none" else self._by_row(Transform._log_slope, values)

    @cached_property
    def _numbers(self) -> Floats:
        return np.array([(each.floor, each.power, each.centre, each.scale) for each in self.rows]).T.copy()

    def _by_row(self, function: Callable[[Transform, Floats], Floats], values: Floats) -> Floats:
        assert len(values) == len(self.rows)
        found, height = np.empty(values.shape), max(POINTS_PER_PIECE // values[0].size, 1)
        for own in (slice(start, start + height) for start in range(0, len(values), height)):
            columns = self._numbers[:, own].reshape(4, -1, *[1] * (values.ndim - 1))
            found[own] = function(Transform(self.name, *columns), values[own])
        return found


def for_rows(transforms: Sequence[Transform]) -> Transform:
    """Return the transform of a stack whose rows have these, which must be of one name."""
    first = transforms[0]
    return first if all(each == first for each in transforms) else RowTransforms(first.name, rows=tuple(transforms))


def choose_transform(
    observed: Floats, weights: Floats | None = None, name: str = "auto", *, true_zero: bool = True
) -> Transform:
    """Fit the named transform, or under `auto` the one that leaves least skew where |skewness| exceeds 1."""
    if name != "auto":
        return _fit(name, observed, weights)
    skew = abs(skewness(observed, weights))
    if skew <= SKEW_THAT_MATTERS:
        return Transform()
    for names in (("sqrt", "log") if true_zero and observed.min() >= 0 else (), ("yeojohnson",)):
        candidates = [_fit(each, observed, weights) for each in names]
        left = [abs(skewness(candidate.apply(observed), weights)) for candidate in candidates]
        # Two-valued data keep their skew under any transform, but for rounding.
        if left and min(left) < skew * (1 - 1e-9):
            return candidates[int(np.argmin(left))]
    return Transform()


def skewness(values: Floats, weights: Floats | None = None) -> float:
    """Return the weighted third central moment of the values, over the cube of their SD."""
    centred = values - weighted_mean(values, weights)
    powers = centred * centred
    variance = weighted_mean(powers, weights)
    powers *= centred
    return weighted_mean(powers, weights) / variance**1.5


def _in_pieces(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    """Apply an elementwise function one piece at a time, so that the temporaries of a large grid stay small."""
    if values.size <= POINTS_PER_PIECE:
        return function(values)
    flat, result = values.ravel(), np.empty(values.size)
    for start in range(0, values.size, POINTS_PER_PIECE):
        result[start : start + POINTS_PER_PIECE] = function(flat[start : start + POINTS_PER_PIECE])
    return result.reshape(values.shape)


def _power_of_log(logs: Floats, power: Floats | float) -> Floats:
    if np.all(power):
        return np.expm1(power * logs) / power
    return np.where(power == 0, logs, np.expm1(power * logs) / np.where(power == 0, 1, power))


def _fit(name: str, observed: Floats, weights: Floats | None) -> Transform:
    if name == "none":
        return Transform()
    if name == "yeojohnson":
        centre = weighted_mean(observed, weights)
        scale = weighted_mean((observed - centre) ** 2, weights) ** 0.5
        return _fit_power(Transform(name, centre=centre, scale=scale), observed, weights)
    positive = observed[observed > 0]
    if not positive.size:
        raise StudyError(f"`transform: {name}` needs positive observations, and none is. Use `yeojohnson` or `none`.")
    transform = Transform(name, floor=float(positive.min()))
    if name != "boxcox":
        return transform
    return _fit_power(replace(transform, scale=float(np.exp(np.log(positive).mean()))), observed, weights)


def _fit_power(transform: Transform, observed: Floats, weights: Floats | None) -> Transform:
    """Return the transform with the power that maximises the normal likelihood of the observations.

    The method is that of Box and Cox (1964), and of Yeo and Johnson (2000).
    """
    from scipy.optimize import minimize_scalar

    if observed.size > POINTS_TO_FIT_POWER:
        ranks = np.linspace(0, observed.size - 1, POINTS_TO_FIT_POWER).astype(np.int64)
        chosen = np.argsort(observed)[ranks]
        observed, weights = observed[chosen], None if weights is None else weights[chosen] / weights[chosen].mean()

    def deviance(power: float) -> float:
        candidate = replace(transform, power=power)
        values = candidate.apply(observed)
        variance = weighted_mean((values - weighted_mean(values, weights)) ** 2, weights)
        return float(np.log(variance)) - 2 * weighted_mean(candidate.log_slope(observed), weights)

    best = minimize_scalar(deviance, bounds=POWER_RANGE, method="bounded", options={"xatol": 1e-8})
    return replace(transform, power=round(float(best.x), 4))
