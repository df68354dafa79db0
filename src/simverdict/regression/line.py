"""Weighted least-squares lines, and their points a piece at a time, so that temporaries stay small.

Points lie along the last axis, of one series or of a stack. Sums run along that axis alone, and choices are made for
each run, so a run's digits do not depend on the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data.arrays import Floats, PerRun, Where, column, given, inverse, part, pick, times, weighted_sum
from simverdict.regression.sampling import even_sample
from simverdict.uncertainty.blocks import POINTS_PER_PIECE

if TYPE_CHECKING:
    from simverdict.kernels.passes import Fitted

ROUNDING = 32 * float(np.finfo(np.float64).eps)
SMALLEST_RANGE = 1e-290  # whose reciprocal is still finite
FULL_LEVERAGE = 1 - 1e-9
SLIGHT_LEVERAGE = 0.02  # not worth correcting a residual for


def stretches(size: int) -> list[slice]:
    """Return the slices that cut `size` points into pieces small enough for the processor's cache."""
    return [slice(start, start + POINTS_PER_PIECE) for start in range(0, size, POINTS_PER_PIECE)]


def unexplained(leverage: Floats) -> Floats:
    """Return 1 − leverage, kept above 0: the share of a point's error that stays in its residual."""
    return 1 - (leverage if leverage.max() < FULL_LEVERAGE else np.minimum(leverage, FULL_LEVERAGE))


def varies(low: PerRun, high: PerRun) -> PerRun:
    """Return whether values that range from `low` to `high` differ by more than rounding."""
    return high / 2 - low / 2 > np.maximum(8 * ROUNDING * np.maximum(-low, high), SMALLEST_RANGE)


@dataclass(eq=False)
class Piece:
    """The positions, residuals and weights of some of the points to which lines were fitted."""

    position: Floats  # the predictor, standardised
    residuals: Floats
    importance: Floats | None  # the observations' weights
    precision: Floats | None  # 1 / relative variance
    weights: Floats | None  # their product
    total: PerRun  # of the weights, over all points

    @cached_property
    def squares(self) -> Floats:
        """The square of the standardised predictor at each point."""
        return self.position * self.position

    @cached_property
    def leverage(self) -> Floats:
        """Each point's leverage: its entry on the diagonal of the weighted fit's hat matrix."""
        values = self.squares + 1
        values *= column(1 / self.total)
        return times(values, self.weights)

    @cached_property
    def evened(self) -> Floats:
        """The residuals, each divided by its relative SD so that all have one variance."""
        return self.residuals if self.precision is None else self.residuals * np.sqrt(self.precision)


@dataclass(frozen=True, eq=False)
class Lines:
    """A weighted least-squares line for each predictor of a stack, with its residuals.

    response = `level` + `rise` × position + residual, where position = (predictor − `centre`) / `spread`.
    """

    predictor: Floats
    importance: Floats | None
    precision: Floats | None
    total: PerRun
    span: Floats  # the predictor's least and greatest value
    centre: PerRun
    spread: PerRun  # 0 for a constant predictor, whose position is 0
    level: PerRun
    rise: PerRun
    residuals: Floats  # all 0 where they are no more than rounding
    residual_squares: PerRun
    carrying_points: PerRun  # how many the slope in effect rests on (Satterthwaite): few, where the tail is long

    @property
    def size(self) -> int:
        """The number of points to which each line was fitted."""
        return self.predictor.shape[-1]

    @cached_property
    def df(self) -> PerRun:
        """The residual degrees of freedom: the points less two, or less one for a constant predictor."""
        return self.size - 1 - (self.spread > 0)

    @cached_property
    def sigma(self) -> PerRun:
        """The residual standard error of each line."""
        return np.sqrt(self.residual_squares / self.df)

    @cached_property
    def ends(self) -> Floats:
        """The least and the greatest value of each standardised predictor, along the last axis."""
        return self.standardised(self.span)

    def standardised(self, values: Floats) -> Floats:
        """Return the positions of some values of each predictor."""
        # Scaling comes first: the distance between two values of a run that blew up can overflow.
        scale = inverse(self.spread)
        scaled = values * column(scale)
        scaled -= column(self.centre * scale)
        return scaled

    @cached_property
    def for_passes(self) -> "Fitted":
        """The lines and their points, as the compiled passes read them."""
        scale, points = inverse(self.spread), (self.predictor, self.residuals, self.importance, self.precision)
        return _for_passes(*points, scale, self.centre * scale, self.total)

    def piece(self, where: Where) -> Piece:
        """Return the positions, residuals and weights at the points that `where` selects."""
        is_all = isinstance(where, slice) and len(range(self.size)[where]) == self.size
        return self._whole if is_all and self.size <= POINTS_PER_PIECE else self._cut(where)

    @cached_property
    def sample(self) -> Piece:
        """The even sample of the points that some checks use."""
        return self.piece(even_sample(self.size))

    @cached_property
    def _whole(self) -> Piece:
        return self._cut(slice(None))

    def _cut(self, where: Where) -> Piece:
        importance, precision = part(self.importance, where), part(self.precision, where)
        position = self.standardised(pick(self.predictor, where))
        weights = _product(importance, precision)
        return Piece(position, pick(self.residuals, where), importance, precision, weights, self.total)

    def each_point(self, formula: Callable[[Piece], Floats]) -> Floats:
        """Return the value of `formula` at every point, worked out one piece at a time."""
        values = np.empty(self.predictor.shape)
        for where in stretches(self.size):
            values[..., where] = formula(self.piece(where))
        return values


def least_squares(
    response: Floats, predictor: Floats, importance: Floats | None, precision: Floats | None = None
) -> Lines:
    """Regress `response` on `predictor`. Sums are centred and scaled, so neither offset nor size costs digits."""
    from simverdict.kernels.passes import fit_each
    from simverdict.kernels.sorting import span_each

    total = float(predictor.shape[-1]) if precision is None else weighted_sum(precision, importance)
    span, residuals = np.empty((*predictor.shape[:-1], 2)), np.empty(predictor.shape)
    span_each(given(predictor, 2), span.reshape(-1, 2))
    reach = np.maximum(np.abs(span).max(axis=-1), SMALLEST_RANGE)
    unfitted = _for_passes(predictor, residuals, importance, precision, varies(*span.T) / reach, reach, total)
    found = np.empty((reach.size, 6))
    fit_each(unfitted, given(response, 2), given(reach), residuals.reshape(reach.size, -1), found)
    centre, spread, level, rise, left, fourth = found.T.copy().reshape(6, *reach.shape)
    exact = np.sqrt(left / total) <= ROUNDING * (abs(level) + abs(rise) * (reach * inverse(spread)))
    residuals[exact] = 0.0
    left, carrying = left * ~exact, np.where(fourth > 0, total**2 * inverse(fourth), np.inf)
    return Lines(predictor, importance, precision, total, span, centre, spread, level, rise, residuals, left, carrying)


def _for_passes(
    predictor: Floats,
    residuals: Floats,
    importance: Floats | None,
    precision: Floats | None,
    scale: PerRun,
    shift: PerRun,
    total: PerRun,
) -> "Fitted":
    from simverdict.kernels.passes import Fitted

    points = given(predictor, 2), given(residuals, 2), given(importance), given(precision, 2)
    return Fitted(*points, given(scale), given(shift), given(np.full(np.shape(scale), 1 / total)), FULL_LEVERAGE)


def _product(first: Floats | None, second: Floats | None) -> Floats | None:
    return second if first is None else times(first, second)
