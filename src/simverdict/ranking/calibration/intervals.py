"""Least-squares estimates of parameters, with intervals, from an emulator of the errors.

All positions are in the unit box. docs/methods/calibration.md gives the method, and how often it is right.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from simverdict.data.arrays import Floats, Ints
from simverdict.ranking.calibration.error_emulator import ErrorEmulator

Status = Literal["constrained", "unconstrained", "at_limit", "too_few_runs"]

STARTS = 5
WIDEST = 0.5  # half-width of a constrained parameter
FOLLOWS = 0.95  # a correlation with an unconstrained parameter that leaves this one unconstrained too
MOST_MISSED = 0.25  # the emulator's squared error over that of the run at the estimate
LEAST_LEFT = 0.25  # of the noise's variance, in the errors at the estimate
BEND = 1.05  # times the half-width, since the errors are not quite linear in the parameters across an interval
ON_EDGE = 1e-3
LEAST_SQUARES = 1e-12  # so that a perfect run leaves nothing singular
MOST_REWEIGHTINGS, REWEIGHTED = 30, 1e-4  # they end when the estimate moves by less than that


class Groups(NamedTuple):
    """The sites and targets among the points. A group's errors and its floor have squares that sum to its weight."""

    starts: Ints
    weights: Floats

    def sums(self, values: Floats) -> Floats:
        """Return the sum over each group's points, along the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def at_points(self, values: Floats, points: int) -> Floats:
        """Repeat each group's value, along the last axis, for each of its points."""
        return values.repeat(np.diff(self.starts, append=points), axis=-1)


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The fit of the parameters to the observations, by an emulator in the place of the model."""

    emulator: ErrorEmulator
    errors: Floats  # of the emulator's runs, `[run, point]`
    groups: Groups
    standard_errors: Callable[[Floats], tuple[Floats, Floats]]  # of each row's sum, and their degrees of freedom
    effective_points: float  # how many independent ones the points are worth
    confidence: float

    def reweighted(self) -> "LeastSquares":
        """Return the fit whose groups are weighted by their errors at the estimate, and not at the best run.

        Its estimate is then where the geometric mean of the groups' errors is least, as the combined score is.
        """
        groups, fit = self.groups, self
        if groups.weights.size == 1:
            return self
        floors, position = groups.weights - groups.sums(self.errors[0] ** 2), self.estimate
        for _ in range(MOST_REWEIGHTINGS):
            squares = groups.sums((self.emulator.weights(position)[0] @ self.errors) ** 2)
            errors = self.errors * groups.at_points(np.sqrt(groups.weights / (squares + floors)), self.errors.shape[1])
            sizes, directions = np.linalg.eigh(errors @ errors.T)
            emulator = replace(self.emulator, errors=directions * np.sqrt(np.maximum(sizes, 0)))
            fit, earlier = replace(self, emulator=emulator, errors=errors), position
            position = emulator.least(position, self._box, pull=fit._pull)
            if np.abs(position - earlier).max() < REWEIGHTED:
                break
        return fit

    @property
    def _box(self) -> Floats:
        return np.array([[0.0], [1.0]]).repeat(self.emulator.lengths.size, axis=1)

    @cached_property
    def minima(self) -> Floats:
        """The position downhill from each of the best runs, the lowest first."""
        emulator, box = self.emulator, self._box
        found = np.array([emulator.least(start, box, pull=self._pull) for start in emulator.positions[:STARTS]])
        sums = np.square(emulator.predict(found)).sum(axis=1)
        sums += self._pull * np.square(found - emulator.positions[0]).sum(axis=1)
        return found[np.argsort(sums, kind="stable")]

    @property
    def estimate(self) -> Floats:
        """The position with the least sum of squares."""
        return self.minima[0]

    @cached_property
    def correlations(self) -> Floats:
        """The correlations of the estimates, which are near ±1 where one parameter makes up for another."""
        sd = np.sqrt(np.diag(self._inverse))
        return self._inverse / np.outer(sd, sd)

    @cached_property
    def has_runs_enough(self) -> bool:
        """Whether the emulator's own error is small beside the doubt that the observations leave."""
        count, size = self.emulator.positions.shape
        if count < 2 * size + 2:
            return False
        missed = np.square(self._missed).sum(axis=1).mean() + self.emulator.doubt(self.estimate[None])[0]
        is_close = missed <= MOST_MISSED * (self._residuals @ self._residuals)
        return bool(is_close and (self._of_emulator <= self._of_data[0] ** 2 + self._of_prior).all())

    @cached_property
    def intervals(self) -> Floats:
        """The lower and upper ends, `[end, parameter]`, which may lie outside the box."""
        errors, df = self._of_data
        tail = (1 + self.confidence) / 2
        half = np.sqrt((stdtrit(df, tail) * errors) ** 2 + ndtri(tail) ** 2 * (self._of_prior + self._of_emulator))
        half *= BEND
        centres = [self.estimate, *(each for each in self.minima[1:] if self._is_tied(each, half))]
        return np.array([np.min(centres, axis=0) - half, np.max(centres, axis=0) + half])

    @cached_property
    def statuses(self) -> list[Status]:
        """What the data show of each parameter."""
        if not self.has_runs_enough:
            return ["too_few_runs"] * self.estimate.size
        is_wide = np.ptp(self.intervals, axis=0) / 2 > WIDEST
        is_free = is_wide | (np.abs(self.correlations[is_wide]) > FOLLOWS).any(axis=0)
        step, doubt = -self._gain @ self._residuals, np.sqrt(self._of_data[0] ** 2 + self._of_prior)
        is_held = np.where(step < 0, self.estimate < ON_EDGE, self.estimate > 1 - ON_EDGE) & (np.abs(step) > doubt)
        return [
            "unconstrained" if free else "at_limit" if held else "constrained"
            for free, held in zip(is_free, is_held, strict=True)
        ]

    @cached_property
    def _pull(self) -> float:
        """The best run's mean squared error: a weak prior that holds a parameter which the data do not."""
        return max(float(np.mean(self.errors[0] ** 2)), LEAST_SQUARES / self.errors.shape[1])

    @cached_property
    def _residuals(self) -> Floats:
        return self.emulator.weights(self.estimate)[0] @ self.errors

    @cached_property
    def _slopes(self) -> Floats:
        return self.emulator.weights(self.estimate)[1] @ self.errors

    @cached_property
    def _disagreement(self) -> Floats:
        """How each group's relative squared error changes with each parameter, halved: `[parameter, group]`.

        Groups that pull different ways leave the estimate less sure, since each gains weight as it is approached.
        """
        changes = self.groups.sums(self._slopes * self._residuals) / self.groups.weights
        return changes - (changes @ self.groups.weights)[:, None]

    @cached_property
    def _inverse(self) -> Floats:
        apart = self._disagreement
        sizes, directions = np.linalg.eigh(self._slopes @ self._slopes.T - 2 * (apart * self.groups.weights) @ apart.T)
        return directions / (np.maximum(sizes, 0) + self._pull) @ directions.T

    @cached_property
    def _gain(self) -> Floats:
        """How far each estimate moves with each observation, `[parameter, point]`."""
        return self._inverse @ self._slopes

    @cached_property
    def _through_weights(self) -> Floats:
        """Half of what is taken from the gain because an error also changes its group's weight."""
        return self.groups.at_points(self._inverse @ self._disagreement, self._residuals.size) * self._residuals

    @cached_property
    def _of_data(self) -> tuple[Floats, Floats]:
        """The standard errors and their degrees of freedom, allowing for the share of the noise that the fit took."""
        errors, df = self.standard_errors((self._gain - self._through_weights) * self._residuals)
        return errors / np.sqrt(max(1 - self.estimate.size / self.effective_points, LEAST_LEFT)), df

    @cached_property
    def _of_prior(self) -> Floats:
        """The variance that the pull leaves, were the truth anywhere within the box's width of the best run."""
        return np.square(self._pull * self._inverse).sum(axis=1) / 3

    @cached_property
    def _missed(self) -> Floats:
        """What the emulator misses of each of the runs nearest to the estimate, when it is fitted without that run."""
        emulator = self.emulator
        distances = np.linalg.norm((emulator.positions - self.estimate) / emulator.lengths, axis=1)
        return emulator.left_out[np.argsort(distances, kind="stable")[: self.estimate.size + 2]] @ self.errors

    @cached_property
    def _of_emulator(self) -> Floats:
        return np.square(self._missed @ (self._gain - 2 * self._through_weights).T).mean(axis=0)

    def _is_tied(self, other: Floats, half: Floats) -> bool:
        """Tell whether another minimum lies apart from the estimate, and fits no worse than chance allows."""
        if (np.abs(other - self.estimate) < half / 2).all():
            return False
        worse = (self.emulator.weights(other)[0] @ self.errors) ** 2 - self._residuals**2
        error, df = self.standard_errors(worse[None])
        return bool(worse.sum() <= stdtrit(df[0], self.confidence) * error[0])
