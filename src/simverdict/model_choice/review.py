"""Whether a set of chains can carry a verdict, and if not, where to draw next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.errors import StudyError
from simverdict.model_choice.chains import Chain, too_short
from simverdict.model_choice.inference import (
    BOTH,
    COMBINED,
    NEITHER,
    DevianceTest,
    Fit,
    Leftover,
    Question,
    choose,
    deviance_test,
    estimate,
    leftovers,
)
from simverdict.model_choice.maximise import MonteCarloLikelihood, NormalLikelihood, Optimum
from simverdict.model_choice.pool import Pool

# In effective draws: what must reach each fit, what must link two fits, and what a new chain should be worth.
MIN_AT_FIT, MIN_SHARED, WORTH_DRAWING = 100, 20, 250
BRIDGE_SDS = 2.0  # between neighbouring bridges
MAX_BRIDGES = 60
STEP_SHARE = 0.02  # of a chain's draws that still count after a step of two SDs
# A deviance within this many errors of its critical value needs more draws, until its error is this small.
DOUBT_ERRORS, FINE_ERROR = 3, 0.05
MAX_DISAGREEMENT = 6  # standard errors


@dataclass(frozen=True)
class Need:
    """A further chain that a verdict needs: where to draw it, how long, and why.

    `want` says why: all chains are too short, or `model` is not reached, not linked to the supermodel, or not decided.
    """

    want: Literal["length", "reach", "overlap", "precision"]
    model: str
    theta: Floats
    draws: int
    heading: Floats | None = None  # a rough guess at a fit that is more than a step away


@dataclass(frozen=True)
class Review:
    """What a set of chains shows: the fits and tests that they support, and the chains that are still needed."""

    question: Question
    pool: Pool
    needs: list[Need]
    fits: dict[str, Fit] = field(default_factory=dict)
    tests: dict[str, DevianceTest] = field(default_factory=dict)
    short: list[Chain] = field(default_factory=list)  # they carry no part of a verdict

    @property
    def by_tests(self) -> str:
        """The model that the deviance tests alone would choose, or `both` or `neither`."""
        return choose(self.question, self.tests)

    @cached_property
    def leftovers(self) -> dict[str, dict[str, Leftover]]:
        """How far the data lie from each fit in the statistics that it does not match, by model and statistic."""
        return {name: leftovers(self.pool, self.question, fit) for name, fit in self.fits.items()}

    def misfits(self, model: str) -> dict[str, float]:
        """The statistics that a model does not reproduce, each with the observed value's distance in SDs."""
        return {name: left.observed for name, left in self.leftovers[model].items() if left.is_misfit}

    @property
    def passed(self) -> list[str]:
        """The rival models that the deviance tests choose."""
        return [name for name in self.question.rivals if self.by_tests in (name, BOTH)]

    @property
    def standing(self) -> list[str]:
        """The models that pass the tests and also reproduce the data."""
        return [name for name in self.passed if not self.misfits(name)]

    @property
    def choice(self) -> str:
        """The name of the one model that passes the tests and reproduces the data, or `both` or `neither`."""
        return BOTH if len(self.standing) == 2 else self.standing[0] if self.standing else NEITHER

    @property
    def close_calls(self) -> list[str]:
        """The models whose test Monte Carlo error could turn."""
        return [name for name, test in self.tests.items() if _is_close(self.question, test)]


class Disagreement(StudyError):
    """A chain's draws are not what the other chains lead one to expect at its parameters."""


def review(chains: Sequence[Chain], question: Question) -> Review:
    """Fit and test the models on these chains, as far as they allow. It is a verdict only if it has no `needs`."""
    _check_independent(chains, question)
    left_out = too_short(chains)
    long, short = (
        [chain for chain, out in zip(chains, left_out, strict=True) if out == each] for each in (False, True)
    )
    reviewed = _review_long(Pool(long), question) if long else _ask_for_longer(Pool(short), question)
    return replace(reviewed, needs=[_lengthened(reviewed.pool, need, short) for need in reviewed.needs], short=short)


def _ask_for_longer(pool: Pool, question: Question) -> Review:
    """Return a review that asks for longer chains, at the places that the short ones roughly point to."""
    optima, needs = _find_optima(pool, question)
    if not needs:
        lines = ((name, theta) for name in question.tested for theta in _line(name, optima, BRIDGE_SDS))
        needs = [Need("length", name, theta, _length(pool.nearest(theta))) for name, theta in lines]
    return Review(question, pool, [replace(need, want="length") for need in _distinct(pool, needs)])


def _lengthened(pool: Pool, need: Need, short: list[Chain]) -> Need:
    """Return the need with enough draws for any short chain within an SD of it, since it will mix as slowly."""
    covariance = pool.nearest(need.theta).covariance
    near = (chain for chain in short if (step := chain.theta - need.theta) @ covariance @ step < 1)
    return replace(need, draws=max([need.draws, *map(_length, near)]))


def _review_long(pool: Pool, question: Question) -> Review:
    _check_agreement(pool, question)
    optima, needs = _find_optima(pool, question)
    if not needs:
        needs = [need for name in question.tested for need in _bridges(pool, name, optima)]
    if needs:
        return Review(question, pool, _distinct(pool, needs))
    fits = {name: estimate(pool, question, name, optimum) for name, optimum in optima.items()}
    tests = {name: deviance_test(pool, question, name, fits) for name in question.tested}
    for name, test in tests.items():
        if _is_close(question, test) and test.mc_se > FINE_ERROR:
            needs += _more_draws(pool, name, optima)
    return Review(question, pool, _distinct(pool, needs), fits, tests)


def _find_optima(pool: Pool, question: Question) -> tuple[dict[str, Optimum], list[Need]]:
    optima, needs = {}, []
    for name in (*question.tested, COMBINED):
        model = question.models[name]
        anchor, rough, guess = _best_guess(pool, question, name)
        optimum = MonteCarloLikelihood(pool.draws, pool.log_weights(anchor.theta), rough).maximise(model)
        reach = pool.effective_draws(optimum.theta) if optimum else 0
        if optimum and reach >= MIN_AT_FIT:
            optima[name] = optimum
            continue
        heading = optimum.theta if optimum and reach >= 3 else guess
        theta = heading if reach >= 3 else anchor.step_towards(heading, STEP_SHARE)
        needs.append(Need("reach", name, theta, _length(anchor), None if theta is heading else heading))
    if needs:
        return optima, needs
    # The supermodel holds each rival's fit, even one that lies beyond its own edge or beats its corner.
    values = {name: each.theta @ question.observed - pool.log_constant(each.theta) for name, each in optima.items()}
    best = max(question.tested, key=values.__getitem__)
    if values[best] > values[COMBINED] - 1e-7:
        optima[COMBINED] = optima[best]
    return {name: optima.get(name, optima[COMBINED]) for name in question.models}, []


def _best_guess(pool: Pool, question: Question, name: str) -> tuple[Chain, NormalLikelihood, Floats]:
    """Return the chain nearest to a model's fit, that chain's normal approximation, and the fit under it."""
    ridge = 1e-6 * np.diag(np.maximum(_typical_variances(pool.chains), 1e-100))
    guesses = []
    for chain in pool.chains:
        rough = NormalLikelihood(question.observed, chain.theta, chain.mean, chain.covariance + ridge)
        guess = rough.maximise(question.models[name]).theta
        step = guess - chain.theta
        guesses.append((step @ rough.covariance @ step, chain, rough, guess))
    return min(guesses, key=lambda each: each[0])[1:]


def _bridges(pool: Pool, name: str, optima: dict[str, Optimum]) -> list[Need]:
    """Return the chains needed to link a model's fit to the supermodel's, if they are not linked yet.

    They fill the gaps on the line between the two. If it has none, its chains are too short, and all of it is asked
    for.
    """
    if pool.are_linked(optima[name].theta, optima[COMBINED].theta, MIN_SHARED):
        return []
    for spacing in (BRIDGE_SDS, BRIDGE_SDS / 2, BRIDGE_SDS / 4):
        line = _line(name, optima, spacing)
        if gaps := [theta for theta in line[1:-1] if _is_gap(pool, theta, spacing / 2)]:
            return [Need("overlap", name, theta, _length(pool.nearest(theta))) for theta in gaps]
    line = _line(name, optima, BRIDGE_SDS)
    return [Need("overlap", name, theta, _length(pool.nearest(theta))) for theta in line]


def _is_gap(pool: Pool, theta: Floats, distance: float) -> bool:
    return pool.nearest(theta).distance_to(theta) > distance or pool.effective_draws(theta) < MIN_SHARED


def _more_draws(pool: Pool, name: str, optima: dict[str, Optimum]) -> list[Need]:
    """Return chains that bring the draws between a fit and the supermodel's to four times, halving the error."""
    line = _line(name, optima, BRIDGE_SDS)
    worth = max(pool.effective_draws(theta) for theta in line)
    return [Need("precision", name, theta, _length(pool.nearest(theta), 3 * worth)) for theta in line]


def _line(name: str, optima: dict[str, Optimum], spacing: float) -> list[Floats]:
    """Return evenly spaced θ from a model's fit to the supermodel's, about `spacing` SDs apart.

    The squared distance of the two in SDs is the step in θ times the step in the mean.
    """
    start, end = optima[name], optima[COMBINED]
    distance = math.sqrt(abs((end.theta - start.theta) @ (start.gradient - end.gradient)))
    steps = min(max(1, math.ceil(distance / spacing)), MAX_BRIDGES)
    return [(1 - share) * start.theta + share * end.theta for share in np.linspace(0, 1, steps + 1)]


def _length(like: Chain, worth: float = WORTH_DRAWING) -> int:
    return 1000 * math.ceil(worth * like.correlation_time / 1000)


def _distinct(pool: Pool, needs: list[Need]) -> list[Need]:
    """Drop each need that is within a fifth of an SD of an earlier one, since one chain serves both."""
    kept: list[Need] = []
    for need in needs:
        covariance = pool.nearest(need.theta).covariance
        if all((step := need.theta - other.theta) @ covariance @ step > 0.2**2 for other in kept):
            kept.append(need)
    return kept


def _is_close(question: Question, test: DevianceTest) -> bool:
    low, high = (test.p_at(test.deviance + side * DOUBT_ERRORS * test.mc_se) for side in (-1, 1))
    return question.rejects(low) != question.rejects(high)


def _typical_variances(chains: Sequence[Chain]) -> Floats:
    variances = np.array([chain.covariance.diagonal() for chain in chains])
    typical = np.median(variances, axis=0)
    return np.where(typical > 0, typical, variances.mean(axis=0))


def _check_independent(chains: Sequence[Chain], question: Question) -> None:
    """Raise StudyError if a statistic of the supermodel is constant, or a linear function of the others.

    The tests' degrees of freedom count those statistics.
    """
    columns = list(question.models[COMBINED].columns)
    names = np.array(question.statistics)[columns]
    spreads = np.max([np.ptp(chain.draws[:, columns], axis=0) for chain in chains], axis=0)
    if not spreads.all():
        raise StudyError(
            f"The statistic `{names[spreads.argmin()]}` never changes from one draw to the next, so its parameter "
            "cannot be estimated. Simulate where it varies, or take it out of `models`."
        )
    covariance = np.mean([chain.covariance for chain in chains], axis=0)[np.ix_(columns, columns)]
    scale = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    if values[0] < 1e-8:
        tied = ", ".join(f"`{name}`" for name in names[np.abs(vectors[:, 0]) > 1e-3])
        raise StudyError(
            f"In the draws, each of the statistics {tied} is a linear function of the rest, so their parameters "
            "cannot be told apart. Write `models` without one of them."
        )


def _check_agreement(pool: Pool, question: Question) -> None:
    errors = np.abs([pool.disagreement(index) for index in range(len(pool.chains))])
    index, column = np.unravel_index(errors.argmax(), errors.shape)
    if errors.max() > MAX_DISAGREEMENT:
        chain = pool.chains[index]
        raise Disagreement(
            f"The draws of `{chain.name}` do not agree with the others: their mean of `{question.statistics[column]}` "
            f"is {chain.mean[column]:.6g}, where the pooled draws give {pool.moments(chain.theta)[0][column]:.6g} for "
            f"those parameters ({errors.max():.0f} standard errors away)."
        )
