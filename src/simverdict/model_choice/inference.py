"""Geyer's test of two models inside their supermodel, from a pool of draws."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from simverdict.data.arrays import Floats
from simverdict.model_choice.maximise import Model, NormalLikelihood, Optimum
from simverdict.model_choice.pool import Pool

COMBINED, BOTH, NEITHER = "combined", "both", "neither"
# A statistic is not reproduced when it is this many SDs out, and also beyond all but this share of the draws.
MISFIT_SDS, MISFIT_TAIL = 3.5, 0.001
LEFTOVER_BINS = np.linspace(-6, 6, 37)


@dataclass(frozen=True)
class Question:
    """A choice to make: the observed statistics, two rival models with their supermodel, and the confidence."""

    statistics: tuple[str, ...]
    observed: Floats
    models: dict[str, Model]  # the two rivals, then their supermodel
    confidence: float

    @property
    def rivals(self) -> list[str]:
        """The names of the two models to choose between."""
        return [name for name in self.models if name != COMBINED]

    @property
    def tested(self) -> list[str]:
        """The rivals that are tested against the supermodel: both, or the smaller of a nested pair."""
        return [name for name in self.rivals if self.models[name].columns != self.models[COMBINED].columns]

    def rejects(self, p: float) -> bool:
        """Return whether a p-value rejects a model at the study's confidence."""
        return p < 1 - self.confidence


@dataclass(frozen=True)
class Fit:
    """A model's maximum likelihood parameters, with their statistical and Monte Carlo errors."""

    theta: Floats
    standard_errors: Floats  # zero where a parameter is held at zero
    mc_errors: Floats
    effective_draws: float
    on_edge: bool
    shortfall: float  # on the edge: about how much deviance is lost by stopping there


@dataclass(frozen=True)
class DevianceTest:
    """The likelihood ratio test of one model against the supermodel, with its Monte Carlo error."""

    deviance: float
    mc_se: float
    df: int
    held: int  # how many of the supermodel's parameters the fit has at zero: `df`, plus those at a bound
    one_sided: bool  # whether one of them can move only one way

    @property
    def p(self) -> float:
        """The test's p-value, which allows for parameters that lie at a bound."""
        return self.p_at(self.deviance)

    @property
    def p_chisq(self) -> float:
        """The p-value from a plain χ² on `df` degrees of freedom, which ignores any bound."""
        return _chi_squared_tail(self.df, self.deviance)

    def p_at(self, deviance: float) -> float:
        """Return the p-value that this test would have at another deviance.

        It is that of χ² on the held parameters; on a boundary, half that and half χ² on one fewer (Self and Liang
        1987).
        """
        return (_chi_squared_tail(self.held, deviance) + _chi_squared_tail(self.held - self.one_sided, deviance)) / 2


@dataclass(frozen=True)
class Leftover:
    """A statistic less its regression on those that a model fits, in SDs under that model."""

    observed: float
    beyond: float  # the share of the model's draws that are further out on that side
    shares: Floats  # of its draws, in each of LEFTOVER_BINS

    @property
    def is_misfit(self) -> bool:
        """Whether the observed value lies so far out that the model does not reproduce this statistic."""
        return abs(self.observed) > MISFIT_SDS and self.beyond < MISFIT_TAIL


def estimate(pool: Pool, question: Question, name: str, optimum: Optimum) -> Fit:
    """Return the fit at a maximum, with errors from the Fisher information and from the noise in the score."""
    theta, basis = optimum.theta, optimum.basis
    mean, covariance = pool.moments(theta)
    inverse = basis @ np.linalg.solve(basis.T @ covariance @ basis, basis.T)
    mc_errors = pool.sum_errors(pool.weights(theta)[:, None] * ((pool.draws - mean) @ inverse))
    shortfall = 0.0
    if optimum.on_edge:
        local = NormalLikelihood(question.observed, theta, mean, covariance)
        shortfall = 2 * local.maximise(replace(question.models[name], edge=None)).value
    errors = np.sqrt(inverse.diagonal())
    return Fit(theta + 0.0, errors, mc_errors, pool.effective_draws(theta), optimum.on_edge, shortfall)


def deviance_test(pool: Pool, question: Question, name: str, fits: dict[str, Fit]) -> DevianceTest:
    """Test the model `name` against the supermodel by twice the log of their likelihood ratio.

    Both fits are maxima of one likelihood, so their own Monte Carlo errors add nothing to first order.
    """
    own, combined = fits[name].theta, fits[COMBINED].theta
    gain = (combined - own) @ question.observed - (pool.log_constant(combined) - pool.log_constant(own))
    same = np.array_equal(own, combined)
    supermodel = question.models[COMBINED]
    held = [column for column in supermodel.columns if fits[name].standard_errors[column] == 0]
    return DevianceTest(
        deviance=0.0 if same else max(0.0, 2 * float(gain)),
        mc_se=0.0 if same else 2 * pool.log_ratio_error(combined, own),
        df=len(supermodel.columns) - len(question.models[name].columns),
        held=len(held),
        one_sided=supermodel.nonpositive in held,
    )


def choose(question: Question, tests: dict[str, DevianceTest]) -> str:
    """Return the name of the model that the tests leave standing, or `both` or `neither`.

    Of a nested pair, the smaller stands unless it is rejected.
    """
    standing = [name for name in question.rivals if name not in tests or not question.rejects(tests[name].p)]
    if len(standing) == 2:
        return BOTH if len(tests) == 2 else question.tested[0]
    return standing[0] if standing else NEITHER


def leftovers(pool: Pool, question: Question, fit: Fit) -> dict[str, Leftover]:
    """Return, for each statistic that a fit leaves unmatched, how far out the observed value lies.

    A fit matches its free statistics exactly, so each of the others is judged by what is left of it given those.
    """
    free = fit.standard_errors > 0
    weights, (mean, covariance) = pool.weights(fit.theta), pool.moments(fit.theta)
    found = {}
    for column in np.flatnonzero(~free):
        contrast = np.eye(len(free))[column]
        contrast[free] = -np.linalg.solve(covariance[np.ix_(free, free)], covariance[free, column])
        variance = contrast @ covariance @ contrast
        if variance > 1e-9 * covariance[column, column] and np.ptp(pool.draws[:, column]):
            drawn, observed = ((each - mean) @ contrast / np.sqrt(variance) for each in (pool.draws, question.observed))
            beyond = weights @ (np.sign(observed) * (drawn - observed) >= 0)
            shares = np.histogram(drawn, LEFTOVER_BINS, weights=weights)[0]
            found[question.statistics[column]] = Leftover(float(observed), float(beyond), shares)
    return found


def _chi_squared_tail(df: int, deviance: float) -> float:
    if deviance <= 0:
        return 1.0
    return float(chdtrc(df, deviance)) if df else 0.0
