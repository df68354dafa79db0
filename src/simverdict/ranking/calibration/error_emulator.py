"""A Gaussian process that predicts all of a run's errors from its parameters.

Every point shares one kernel, so a prediction is a weighted sum of the errors of the runs that were fitted.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # which loads its slow parts only when they are used
from numpy.random import Generator

from simverdict.data.arrays import Floats

LENGTH_PER_ROOT_DIMENSION, LENGTH_LOG_SD = 0.5, 0.7  # a log-normal prior on the length scales
OUTPUTS = 2  # the points are far from independent, and count as this many against that prior
LEAST_NOISE = 1e-10  # of the kernel's variance
TINY = 1e-300


@dataclass(frozen=True, eq=False)
class ErrorEmulator:
    """Predicts errors from positions in the unit box: a constant mean, a Gaussian kernel, a length per parameter."""

    positions: Floats  # [run, parameter], the best run first
    errors: Floats  # [run, point], or any rotation of the points
    lengths: Floats
    noise: Floats  # of each run, over the kernel's variance

    @classmethod
    def fit(cls, positions: Floats, errors: Floats) -> "ErrorEmulator":
        """Choose the most probable length scales and noise.

        Part of the noise grows with how unlike the best run a run is, so that dreadful runs need not be matched.
        """
        count, size = positions.shape
        changes = errors - errors[0]
        products = changes @ changes.T
        products /= np.median(np.diag(products)[1:]) or products.max() or 1
        kinds_of_noise = np.array([np.ones(count), np.minimum(np.diag(products), 1e4) ** 2])
        apart = np.square(positions[:, None] - positions)
        usual = np.log(LENGTH_PER_ROOT_DIMENSION * np.sqrt(size))

        def improbability(logs: Floats) -> tuple[float, Floats]:
            rates, noises = np.exp(-2 * logs[:size]), np.exp(logs[size:, None]) * kinds_of_noise
            kernel = np.exp(-apart @ rates / 2)
            precision, _, log_determinant = _inverted(kernel + np.diag(noises.sum(axis=0)))
            misfit = np.vdot(precision, products) + TINY
            slope = OUTPUTS / 2 * (precision - (count - 1) / misfit * precision @ products @ precision)
            gradient = np.r_[np.tensordot(slope * kernel, apart) * rates, noises @ np.diag(slope)]
            unusual = (logs[:size] - usual) / LENGTH_LOG_SD
            gradient[:size] += unusual / LENGTH_LOG_SD
            return OUTPUTS / 2 * ((count - 1) * np.log(misfit) + log_determinant) + unusual @ unusual / 2, gradient

        bounds = [(np.log(0.02), np.log(100))] * size + [(np.log(LEAST_NOISE), 0)] * 2
        start = np.r_[np.full(size, usual), np.log([1e-5, 1e-4])]
        logs = scipy.optimize.minimize(
            improbability, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-4}
        ).x
        return cls(positions, errors, np.exp(logs[:size]), np.exp(logs[size:]) @ kinds_of_noise)

    def weights(self, position: Floats) -> tuple[Floats, Floats]:
        """Return each run's weight in the prediction at one position, and its derivatives, `[parameter, run]`."""
        precision, of_mean = self._inverse
        near, slopes = self._kernel_and_slopes(position)
        return of_mean + near @ precision, slopes @ precision

    def predict(self, positions: Floats) -> Floats:
        """Return the predicted errors, a row for each position."""
        return self._mean + self._kernel(positions) @ self._coefficients

    def doubt(self, positions: Floats) -> Floats:
        """Return the expected sum of squares by which the prediction at each position is wrong."""
        near = self._kernel(positions)
        solved = scipy.linalg.cho_solve(self._factor, near.T).T
        return self._variance * np.maximum(1 - np.vecdot(near, solved), 0)

    @cached_property
    def left_out(self) -> Floats:
        """Weights of the runs' errors that give, in each row, what is missed of one run when it is left out."""
        precision = self._inverse[0]
        return precision / np.diag(precision)[:, None]

    def least(self, start: Floats, limits: Floats, *, caution: float = 0, pull: float = 0) -> Floats:
        """Return the position, downhill from `start`, with the least predicted sum of squares.

        `limits` are `[lower and upper, parameter]`, and fix a parameter where they are equal. `caution` times the
        doubt is added to the sum, and `pull` times the squared distance from the best run.
        """
        free, start = limits[0] < limits[1], np.clip(start, *limits)
        if not free.any():
            return start
        pulling, scale = np.sqrt(pull) * np.eye(start.size), np.linalg.norm(self.errors[0]) or 1.0

        def placed(values: Floats) -> Floats:
            position = start.copy()
            position[free] = values
            return position

        def terms(values: Floats) -> Floats:
            position = placed(values)
            doubt = np.sqrt(caution * self.doubt(position[None])) if caution else np.zeros(0)
            return np.r_[self.predict(position[None])[0], pulling @ (position - self.positions[0]), doubt] / scale

        def slopes(values: Floats) -> Floats:
            near, of_kernel = self._kernel_and_slopes(placed(values))
            rows = [(of_kernel @ self._coefficients).T, pulling]
            if caution:
                solved = scipy.linalg.cho_solve(self._factor, near)
                share = max(1 - near @ solved, LEAST_NOISE)
                rows.append(-np.sqrt(caution * self._variance / share) * (of_kernel @ solved)[None])
            return np.vstack(rows)[:, free] / scale

        # The solver sizes its first step by the start's distance from zero, so zero is moved away from the box.
        low, high = limits[:, free] + 1
        found = scipy.optimize.least_squares(
            lambda moved: terms(moved - 1),
            np.clip(start[free] + 1, low + 1e-6, high - 1e-6),
            lambda moved: slopes(moved - 1),
            bounds=(low, high),
            ftol=1e-6,
            max_nfev=30,
        )
        return placed(found.x - 1)

    def supposing(self, positions: Floats, random: Generator) -> "ErrorEmulator":
        """Return the emulator after further runs whose errors are drawn at `random` about the predicted ones."""
        errors = self.predict(positions)
        near, among = self._kernel(positions), self._kernel(positions, positions)
        variances, directions = np.linalg.eigh(among - near @ scipy.linalg.cho_solve(self._factor, near.T))
        # The runs' whitened errors vary from point to point as the emulator's own errors do.
        patterns = scipy.linalg.solve_triangular(self._factor[0], self.errors - self._mean, trans="T")
        draws = random.normal(size=(len(positions), len(patterns))) / np.sqrt(len(patterns) - 1)
        errors += directions * np.sqrt(np.maximum(variances, 0)) @ draws @ patterns
        noise = np.r_[self.noise, np.full(len(positions), self.noise[0] + LEAST_NOISE)]
        return ErrorEmulator(
            np.vstack([self.positions, positions]), np.vstack([self.errors, errors]), self.lengths, noise
        )

    def _kernel(self, positions: Floats, others: Floats | None = None) -> Floats:
        others = self.positions if others is None else others
        return np.exp(-scipy.spatial.distance.cdist(positions / self.lengths, others / self.lengths, "sqeuclidean") / 2)

    def _kernel_and_slopes(self, position: Floats) -> tuple[Floats, Floats]:
        near = self._kernel(position[None])[0]
        return near, ((self.positions - position) / self.lengths**2).T * near

    @cached_property
    def _covariance(self) -> Floats:
        return self._kernel(self.positions) + np.diag(self.noise)

    @cached_property
    def _factor(self) -> tuple[Floats, bool]:
        return scipy.linalg.cho_factor(self._covariance)

    @cached_property
    def _inverse(self) -> tuple[Floats, Floats]:
        return _inverted(self._covariance)[:2]

    @cached_property
    def _mean(self) -> Floats:
        return self._inverse[1] @ self.errors

    @cached_property
    def _coefficients(self) -> Floats:
        return scipy.linalg.cho_solve(self._factor, self.errors - self._mean)

    @cached_property
    def _variance(self) -> float:
        return max(float(np.vdot(self._coefficients, self.errors - self._mean)), 0) / (len(self.errors) - 1)


def _inverted(covariance: Floats) -> tuple[Floats, Floats, float]:
    """Return the precision once a constant mean is estimated, the runs' weights in that mean, and a log determinant."""
    factor = scipy.linalg.cho_factor(covariance)
    inverse = scipy.linalg.cho_solve(factor, np.eye(len(covariance)))
    sums = inverse.sum(axis=0)
    log_determinant = 2 * np.log(np.diag(factor[0])).sum() + np.log(sums.sum())
    return inverse - np.outer(sums, sums) / sums.sum(), sums / sums.sum(), float(log_determinant)
