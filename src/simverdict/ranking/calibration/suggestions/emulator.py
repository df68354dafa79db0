"""A Gaussian process that predicts the score from the parameters, and a forest that predicts failure."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from simverdict.data.arrays import Floats, Ints

FOLDS = 5
MOST_FITTED = 400  # parameter sets; the cost grows with their cube
MOST_FOR_FAILURES = 10_000
DREADFUL = 20  # times as far behind the best as the median run; worse runs count as no worse
TURNS = 2  # of the axes towards the valley
STEPS = 15  # of the search for the kernel's settings
# A log-normal prior keeps a few runs from settling on absurd length scales (Hvarfner and others, 2024).
LENGTH_PER_ROOT_DIMENSION, LENGTH_LOG_SD = 0.4, 0.7


def compressed(losses: Floats) -> Floats:
    """Return the losses on a scale where a few dreadful runs do not hide the differences between the good ones."""
    excess = losses - losses.min()
    if not excess.any():
        return excess
    excess = np.minimum(excess / np.median(excess[excess > 0]), DREADFUL)
    # The square rounds off the crease that an RMSE has along the floor of a valley.
    return np.log1p(excess * (excess + 0.5) / 1.5)


def rows_to_fit(losses: Floats, random: Generator) -> Ints:
    """Return the rows to fit an emulator to, best first: all, or if too many the best and a sample of the rest."""
    order = np.argsort(losses, kind="stable")
    best = MOST_FITTED // 3
    return np.concatenate([order[:best], random.permutation(order[best:])[: MOST_FITTED - best]])


@dataclass(frozen=True, eq=False)
class Emulator:
    """A Gaussian process that predicts the standardised loss of a parameter set, without the noise of a run."""

    process: GaussianProcessRegressor
    rotation: Floats
    centre: float
    scale: float

    @classmethod
    def fit(cls, features: Floats, losses: Floats, variances: Floats) -> "Emulator":
        """Fit an emulator to the losses of the parameter sets whose `features` are given.

        `variances` are those of the losses, as far as seeds show them. Further noise is estimated.

        Parameters that make up for one another leave a slanting valley, which a length scale for each cannot follow.
        So each fit finds the directions in which the loss changes most among the better runs, and the next has length
        scales along those (the "active subspace" of Constantine and others, 2014).
        """
        centre, scale = float(losses.mean()), float(losses.std()) or 1.0
        data = (losses - centre) / scale, variances / scale**2
        good, size = features[losses <= np.median(losses)], features.shape[1]
        nudged = (good[:, None] + 1e-3 * np.eye(size)).reshape(-1, size)
        process, rotation = _process(features, *data), np.eye(size)
        for _ in range(TURNS):
            slopes = process.predict(nudged @ rotation).reshape(good.shape) - process.predict(good @ rotation)[:, None]
            rotation = np.linalg.eigh(slopes.T @ slopes)[1]
            process = _process(features @ rotation, *data)
        return cls(process, rotation, centre, scale)

    @property
    def best_so_far(self) -> float:
        """The least predicted loss of any set that was run. The least actual loss would be partly luck."""
        return float(self.process.predict(self.process.X_train_).min())

    def mean(self, features: Floats) -> Floats:
        """Return the predicted standardised loss for each row of features."""
        return self.process.predict(features @ self.rotation)

    def covariance(self, features: Floats) -> tuple[Floats, Callable[[int], Floats]]:
        """Return the variance of each row's prediction, and a function that gives one row's covariances.

        The whole matrix would be too large.
        """
        kernel, points = self.process.kernel_.k1, features @ self.rotation
        known = solve_triangular(self.process.L_, kernel(self.process.X_train_, points), lower=True)
        variance = kernel.diag(points) - np.square(known).sum(axis=0)
        return variance, lambda at: kernel(points[[at]], points)[0] - known[:, at] @ known


def _process(features: Floats, losses: Floats, variances: Floats) -> GaussianProcessRegressor:
    lengths = np.full(features.shape[1], LENGTH_PER_ROOT_DIMENSION * np.sqrt(features.shape[1]))
    kernel = ConstantKernel(1, (1e-3, 1e3)) * Matern(lengths, (1e-2, 1e2), nu=2.5) + WhiteKernel(0.03, (1e-6, 10))
    process = GaussianProcessRegressor(kernel, alpha=variances + 1e-8, optimizer=_most_probable)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a model without noise is at a bound
        return process.fit(features, losses)


def _most_probable(objective: Callable[..., Any], start: Floats, bounds: Floats) -> tuple[Floats, float]:
    """Find the kernel's settings that are most probable under a prior on the length scales, as sklearn's optimizer.

    The settings are logarithms: of the amplitude, each length scale, and the noise.
    """
    precision = np.r_[0, np.full(start.size - 2, LENGTH_LOG_SD**-2), 0]

    def penalised(settings: Floats) -> tuple[float, Floats]:
        value, gradient = objective(settings)
        return value + precision @ (settings - start) ** 2 / 2, gradient + precision * (settings - start)

    found = minimize(
        penalised, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": STEPS, "ftol": 1e-3}
    )
    return found.x, found.fun


def cross_validated_skill(features: Floats, losses: Floats, variances: Floats, random: Generator) -> float:
    """The share of the losses' variance that is predicted by emulators fitted wholly without them."""
    folds, errors = random.permutation(losses.size) % FOLDS, np.empty(losses.size)
    for left_out in (folds == fold for fold in range(FOLDS)):
        emulator = Emulator.fit(features[~left_out], losses[~left_out], variances[~left_out])
        errors[left_out] = emulator.centre + emulator.scale * emulator.mean(features[left_out]) - losses[left_out]
    return float(1 - np.mean(errors**2) / losses.var())


def success_model(features: Floats, succeeded: np.ndarray, random: Generator) -> Callable[[Floats], Floats]:
    """Return a function that predicts, from its features, the chance that a run gives a score.

    It uses trees, which find a limit in one parameter whatever the others are.
    """
    if succeeded.all():
        return lambda points: np.ones(len(points))
    rows = random.permutation(succeeded.size)[:MOST_FOR_FAILURES]
    forest = ExtraTreesRegressor(40, random_state=int(random.integers(2**31)))
    return forest.fit(features[rows], succeeded[rows].astype(float)).predict
