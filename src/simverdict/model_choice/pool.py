"""Chains at several parameter values as one importance sample, joined by reverse logistic regression (Geyer 1994).

The pooled draws come from the mixture Σ_j N_j exp(θ_j·t) / c(θ_j). Regressing each draw's chain on its statistics,
with the slopes known to be θ_j, estimates the log c(θ_j) as intercepts, and so the mixture's density.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow
from scipy.special import logsumexp, softmax

from simverdict.data.arrays import Floats
from simverdict.errors import StudyError
from simverdict.model_choice.chains import Chain, long_run_variance

MAX_NEWTON_STEPS = 100
TOLERANCE = 1e-11  # on each chain's predicted size, as a share of its real one
BLOCK = 20_000  # draws whose class probabilities are in memory at once


class _Regression(NamedTuple):
    """The regression at one value of the intercepts."""

    loss: float
    excess: Floats  # per chain: the draws that it is given, less those that it made
    overlap: Floats  # per pair of chains: Σ p_j p_k, the draws that could have come from either
    log_mixture: Floats


class Pool:
    """The draws of several chains as one sample, which can be reweighted to any parameter value θ."""

    def __init__(self, chains: Sequence[Chain]) -> None:
        self.chains = tuple(chains)
        self.sizes = np.array([len(chain.draws) for chain in chains])
        self.draws = np.concatenate([chain.draws for chain in chains])
        self.correlation_times = np.array([chain.correlation_time for chain in chains])
        self._thetas = np.array([chain.theta for chain in chains])
        # Centring keeps the exponents small, and scales each c(θ) by a known factor.
        self._centre = self.draws.mean(axis=0)
        self._centred = self.draws - self._centre
        self._intercepts, self._regression = self._regress()

    def log_constant(self, theta: Floats) -> float:
        """Return the log normalising constant log c(θ), up to a term that is the same for every θ."""
        return float(logsumexp(self.log_weights(theta)) + theta @ self._centre)

    def log_weights(self, theta: Floats) -> Floats:
        """Return the log of each pooled draw's importance weight at θ, not normalised."""
        return self._centred @ theta - self._regression.log_mixture

    def weights(self, theta: Floats) -> Floats:
        """Weights, summing to 1, under which the pooled draws are a sample at θ."""
        return softmax(self.log_weights(theta))

    def moments(self, theta: Floats) -> tuple[Floats, Floats]:
        """The mean and covariance of the statistics at θ."""
        weights = self.weights(theta)
        mean = weights @ self.draws
        centred = self.draws - mean
        return mean, (centred.T * weights) @ centred

    def effective_draws(self, theta: Floats) -> float:
        """How many independent draws at θ the pool is worth."""
        return float(1 / (self.weights(theta) ** 2 @ np.repeat(self.correlation_times, self.sizes)))

    def nearest(self, theta: Floats) -> Chain:
        """Return the chain whose draws would move by the fewest standard deviations if made at θ."""
        return min(self.chains, key=lambda chain: chain.distance_to(theta))

    def log_ratio_error(self, theta: Floats, other: Floats) -> float:
        """The Monte Carlo standard error of log c(θ) − log c(other)."""
        return float(self.sum_errors((self.weights(theta) - self.weights(other))[:, None])[0])

    def sum_errors(self, terms: Floats) -> Floats:
        """The standard error of the sum of each column: a term per draw, proportional to its weight, summing to 0.

        A draw acts on a sum through its own term and through the intercepts, on which all weights depend. The delta
        method adds the two, and each chain contributes the long-run variance of that series.
        """
        pull = sum(shares.T @ terms[rows] for rows, shares, _ in self._classify(self._intercepts))
        response = self._solve(self._regression, np.asarray(pull))
        influence = terms + np.concatenate([shares @ response for _, shares, _ in self._classify(self._intercepts)])
        parts = np.split(influence, np.cumsum(self.sizes)[:-1])
        return np.sqrt(sum(len(part) * long_run_variance(part) for part in parts))

    def are_linked(self, theta: Floats, other: Floats, shared: float) -> bool:
        """Whether overlapping chains lead from θ to `other`, with `shared` effective draws at the weakest cut.

        Across a gap the regression still gives a ratio, and its estimated error is as arbitrary as the ratio itself.
        """
        ends = np.column_stack([self.weights(theta), self.weights(other)])
        homes = sum(shares.T @ ends[rows] for rows, shares, _ in self._classify(self._intercepts))
        count, times = len(self.chains), self.correlation_times
        network = np.zeros((count + 2, count + 2))
        links = self._regression.overlap * (1 - np.eye(count))
        network[:count, :count] = links / (shared * np.add.outer(times, times) / 2)
        network[count, :count], network[:count, count + 1] = 2 * np.transpose(homes)
        unit = 1_000_000  # the flow is in whole numbers
        capacities = csr_array((network.clip(max=2) * unit).astype(np.int32))
        return bool(maximum_flow(capacities, count, count + 1).flow_value >= unit)

    def disagreement(self, index: int) -> Floats:
        """Per statistic: a chain's mean less the mean that the pool expects at its θ, in standard errors."""
        chain = self.chains[index]
        mean, covariance = self.moments(chain.theta)
        others_time = self._regression.overlap[index] @ self.correlation_times / self.sizes[index]
        variance = np.maximum(chain.covariance.diagonal(), covariance.diagonal())
        error = np.sqrt(variance * max(chain.correlation_time, others_time) / len(chain.draws))
        # A statistic that is constant here differs by rounding alone.
        return (chain.mean - mean) / (error + 1e-9 * np.abs(mean) + 1e-300)

    def _regress(self) -> tuple[Floats, _Regression]:
        """Newton's method, with steps halved until they help. The loss is convex."""
        intercepts = self._rough_intercepts()
        current = self._evaluate(intercepts)
        step = self._solve(current, current.excess)
        for _ in range(MAX_NEWTON_STEPS):
            misfit = np.abs(current.excess / self.sizes).max()
            if misfit < TOLERANCE:
                return intercepts, current
            trial = self._evaluate(intercepts + step)
            # Near the solution the loss changes by less than its rounding error.
            if trial.loss < current.loss or np.abs(trial.excess / self.sizes).max() < min(misfit / 2, 1e-4):
                intercepts, current, step = intercepts + step, trial, self._solve(trial, trial.excess)
            elif misfit < 1e-7:
                return intercepts, current
            else:
                step = step * min(0.5, 10 / np.abs(step).max())
        raise StudyError(
            "The draws cannot be pooled: reverse logistic regression does not converge. Check that each set of draws "
            "has its own canonical parameters, for a density proportional to exp(Σ parameter × statistic)."
        )

    def _rough_intercepts(self) -> Floats:
        """Integrate d log c = mean · dθ by the trapezium rule, along the tree that joins the closest chains."""
        means = np.array([chain.mean for chain in self.chains]) - self._centre
        steps = self._thetas[:, None] - self._thetas
        divergence = np.abs((steps * (means[:, None] - means)).sum(axis=2))
        intercepts, joined = np.zeros(len(means)), np.arange(len(means)) == 0
        while not joined.all():
            open_pairs = np.where(np.outer(~joined, joined), divergence, np.inf)
            new, old = np.unravel_index(open_pairs.argmin(), open_pairs.shape)
            intercepts[new] = intercepts[old] + steps[new, old] @ (means[new] + means[old]) / 2
            joined[new] = True
        return intercepts

    def _classify(self, intercepts: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Block by block: the rows, each draw's probability of being from each chain, and the log mixture density."""
        for start in range(0, len(self.draws), BLOCK):
            rows = slice(start, start + BLOCK)
            # A row per chain, as numpy reduces over a short last axis slowly.
            exponents = self._thetas @ self._centred[rows].T + (np.log(self.sizes) - intercepts)[:, None]
            largest = exponents.max(axis=0)
            # The floor keeps subnormal numbers, which are slow, out of the products.
            shares = np.exp(np.maximum(exponents - largest, -200))
            total = shares.sum(axis=0)
            yield rows, (shares / total).T, largest + np.log(total)

    def _evaluate(self, intercepts: Floats) -> _Regression:
        overlap, log_mixture = np.zeros((len(self.chains),) * 2), np.empty(len(self.draws))
        for rows, shares, log_density in self._classify(intercepts):
            overlap += shares.T @ shares
            log_mixture[rows] = log_density
        loss = float(log_mixture.sum() + self.sizes @ intercepts)
        return _Regression(loss, overlap.sum(axis=1) - self.sizes, overlap, log_mixture)

    def _solve(self, regression: _Regression, right: Floats) -> Floats:
        """The Hessian is the Laplacian of the overlaps; a trace of ridge fixes the constant that it leaves free."""
        laplacian = np.diag(regression.overlap.sum(axis=1) + 1e-11 * self.sizes) - regression.overlap
        return np.linalg.solve(laplacian, right)
