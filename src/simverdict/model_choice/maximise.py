"""Models as parts of the parameter space, and maximising a log likelihood over one."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import minimize

from simverdict.data.arrays import Floats

# The 90% point of χ²₁. A fit on a model's edge goes to its corner unless that costs more deviance than this.
CORNER_DEVIANCE = 2.706
MAX_ITERATIONS = 40


@dataclass(frozen=True)
class Model:
    """A model as a part of the parameter space: those in `columns` are free, within at most two linear bounds.

    All other parameters are zero.
    """

    columns: tuple[int, ...]
    nonpositive: int | None = None  # the column whose parameter cannot exceed zero
    edge: tuple[float, ...] | None = None  # edge · θ ≤ 0, which keeps θ away from where chains explode

    def walls(self, size: int) -> Floats:
        """Return the model's bounds as rows w, each meaning w · θ ≤ 0, for `size` parameters in all."""
        walls = [] if self.nonpositive is None else [np.eye(size)[self.nonpositive]]
        return np.reshape([*walls, self.edge] if self.edge else walls, (-1, size))


class Optimum(NamedTuple):
    """A maximum of a log likelihood: its place, the directions that are free there, its value and gradient."""

    theta: Floats
    basis: Floats  # its columns span the directions in which θ is free
    value: float
    gradient: Floats
    on_edge: bool = False


@dataclass(frozen=True)
class NormalLikelihood:
    """The log likelihood if the statistics were normal, with this mean and covariance at `theta`."""

    observed: Floats
    theta: Floats
    mean: Floats
    covariance: Floats

    def within(self, basis: Floats) -> Optimum:
        """Return the maximum over the subspace that the columns of `basis` span."""
        score = self.observed - self.mean
        target = basis.T @ (score + self.covariance @ self.theta)
        theta = basis @ np.linalg.solve(basis.T @ self.covariance @ basis, target)
        step = theta - self.theta
        value = float(step @ score - step @ self.covariance @ step / 2)
        return Optimum(theta, basis, value, score - self.covariance @ step)

    def maximise(self, model: Model) -> Optimum:
        """Return the maximum over a model's parameters, within its bounds."""
        optimum = _maximise(self.within, model, len(self.theta))
        assert optimum is not None
        return optimum


@dataclass(frozen=True)
class MonteCarloLikelihood:
    """The log likelihood as estimated from weighted draws t_i of the statistics.

    It is θ·observed − log Σ_i exp(θ·t_i + offset_i), where `log_weights` are those exponents at `rough.theta`.
    """

    draws: Floats
    log_weights: Floats
    rough: NormalLikelihood  # gives the starting point and the scale

    def maximise(self, model: Model) -> Optimum | None:
        """Return the maximum over a model's parameters, or None if the draws do not surround the observations."""
        return _maximise(self.within, model, self.draws.shape[1])

    def within(self, basis: Floats) -> Optimum | None:
        """Return the maximum over the subspace that the columns of `basis` span, or None if there is none."""
        centred, start = self.draws - self.rough.observed, self.rough.within(basis).theta
        whitening = basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ self.rough.covariance @ basis)).T
        scores, offsets = whitening.T @ centred.T, self.log_weights + centred @ (start - self.rough.theta)

        def loss(step: Floats) -> tuple[float, Floats]:
            value, weights = _normalised(offsets + step @ scores)
            return value, scores @ weights

        def curvature(step: Floats) -> Floats:
            weights = _normalised(offsets + step @ scores)[1]
            deviations = scores - (scores @ weights)[:, None]
            return (deviations * weights) @ deviations.T

        limits = {"gtol": 1e-9, "maxiter": MAX_ITERATIONS, "max_trust_radius": 50}
        step = np.zeros(basis.shape[1])
        if step.size:
            step = minimize(loss, step, jac=True, hess=curvature, method="trust-exact", options=limits).x
        value, weights = _normalised(offsets + step @ scores)
        # Where the observations lie on the rim of the draws the gradient vanishes at infinity, and the curvature too.
        if (np.abs(scores @ weights) > 1e-6).any() or (np.linalg.eigvalsh(curvature(step)) < 1e-5).any():
            return None
        return Optimum(start + whitening @ step, basis, -value, -(weights @ centred))


def _normalised(exponents: Floats) -> tuple[float, Floats]:
    largest = exponents.max()
    weights = np.exp(np.maximum(exponents - largest, -200))
    return float(largest + np.log(weights.sum())), weights / weights.sum()


def _maximise(within: Callable[[Floats], Optimum | None], model: Model, size: int) -> Optimum | None:
    """Try the model's inside, its walls and their corner, for the point that meets the Kuhn-Tucker conditions."""
    walls = model.walls(size)
    for touched in (list(each) for count in range(len(walls) + 1) for each in combinations(range(len(walls)), count)):
        optimum = within(_basis(model, walls[touched]))
        if optimum is None or (np.delete(walls, touched, axis=0) @ optimum.theta > 0).any():
            continue
        columns = list(model.columns)
        pressure = np.linalg.lstsq(walls[touched][:, columns].T, optimum.gradient[columns])[0]
        if (pressure < -1e-6).any():
            continue
        if touched != [1]:
            return optimum
        corner = within(_basis(model, walls))
        near = corner is not None and 2 * (optimum.value - corner.value) < CORNER_DEVIANCE
        return corner if near else optimum._replace(on_edge=True)
    return None


def _basis(model: Model, touched: Floats) -> Floats:
    """Return columns that span the directions in which θ is free on the walls `touched`.

    They are built so that a parameter held at zero is exactly zero.
    """
    axes, bound = np.eye(touched.shape[1]), np.abs(touched).sum(axis=0) > 0
    free = axes.take([column for column in model.columns if not bound[column]], axis=1)
    return np.hstack([free, axes[:, bound] @ null_space(touched[:, bound])]) if bound.any() else free
