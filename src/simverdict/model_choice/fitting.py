"""Carrying out a task: fitting a point process by iterated Monte Carlo likelihood, and drawing its chain."""

from dataclasses import replace

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.errors import StudyError
from simverdict.model_choice.chains import Chain
from simverdict.model_choice.maximise import Model, MonteCarloLikelihood, NormalLikelihood
from simverdict.model_choice.patterns import STATISTICS, N, S, W, canonical_statistics
from simverdict.model_choice.sampler import Explosion, Sampler
from simverdict.model_choice.tasks import Sample, Task

BURN_IN, TRIAL_DRAWS = 500, 1_500
MAX_ITERATIONS, MAX_EXPLOSIONS = 30, 6
# Shares of a trial chain's draws that still count: after the longest step, and after the last.
STEP_SHARE, SETTLED_SHARE = 0.1, 0.5
# The statistics are counts, and a short chain may see no change in a rare one.
RIDGE = 1e-3 * np.eye(4)
ADVICE = "The pattern may be more tightly clustered than this model can be. Try another `radius` or `saturation`."


def carry_out(task: Task) -> Sample:
    """Draw a task's chain, at its θ or at the fit of its model. A chain that explodes raises StudyError."""
    rng = np.random.default_rng(task.seed)
    if task.theta is None:
        return _fit(task, rng)
    try:
        return _sample(task, task.theta, task.draws, rng)
    except Explosion as explosion:
        raise _exploded(task, task.theta, explosion) from None


def _sample(task: Task, theta: Floats, draws: int, rng: np.random.Generator) -> Sample:
    sampler = Sampler(task.points, task.geometry, rng)
    sampler.draw(theta, BURN_IN, task.spacing)
    parts, patterns = [], []
    for part in np.array_split(np.arange(draws), 3):
        parts.append(sampler.draw(theta, len(part), task.spacing))
        patterns.append(sampler.points)
    return Sample(Chain(task.name, theta, np.concatenate(parts)), patterns, None)


def _fit(task: Task, rng: np.random.Generator) -> Sample:
    """Step from short chain to short chain until one is close to its own maximum, and draw the long one there."""
    observed = canonical_statistics(task.points, task.geometry)
    model = _model(task.columns, steepness=10 * (1 + 2 * observed[S] / observed[N]))
    safe = np.array([np.log(observed[N] / task.geometry.area), 0, 0, 0])
    if task.columns == (N,):
        return replace(_sample(task, safe, task.draws, rng), model=model)
    theta, settled, explosions = _pseudolikelihood_fit(task, model, rng, safe), False, 0
    for _ in range(MAX_ITERATIONS):
        try:
            sample = _sample(task, theta, task.draws if settled else TRIAL_DRAWS, rng)
        except Explosion as explosion:
            explosions += 1
            if explosions == MAX_EXPLOSIONS:
                raise _exploded(task, theta, explosion) from None
            model, theta, settled = _narrowed(model, theta), (theta + safe) / 2, False
            continue
        if settled:
            return replace(sample, model=model)
        safe = theta
        theta, settled = _next_step(sample.chain, observed, model)
    raise StudyError(
        f"The fit of the {task.name} model did not settle in {MAX_ITERATIONS} iterations, and may not exist. It had "
        f"got to {_shown(theta)}. {ADVICE}"
    )


def _next_step(chain: Chain, observed: Floats, model: Model) -> tuple[Floats, bool]:
    rough = NormalLikelihood(observed, chain.theta, chain.mean, chain.covariance + RIDGE)
    optimum = MonteCarloLikelihood(chain.draws, np.zeros(len(chain.draws)), rough).maximise(model)
    if optimum and chain.share_kept_at(optimum.theta) >= SETTLED_SHARE:
        return optimum.theta, True
    heading = (optimum or rough.maximise(model)).theta
    # No parameter moves by more than 1, for the draws say nothing of a statistic that they never saw change.
    longest = np.abs(heading - chain.theta).max()
    return chain.step_towards(
        heading if longest <= 1 else chain.theta + (heading - chain.theta) / longest, STEP_SHARE
    ), False


def _pseudolikelihood_fit(task: Task, model: Model, rng: np.random.Generator, poisson: Floats) -> Floats:
    """Return the maximum pseudolikelihood θ, a start that needs no chain; or `poisson` if there is none.

    With θn profiled out, the pseudolikelihood has the form of a Monte Carlo likelihood.
    """
    at_points, at_places = Sampler(task.points, task.geometry, rng).changes(max(4_000, 4 * len(task.points)))
    rough = NormalLikelihood(at_points.mean(axis=0), np.zeros(4), at_places.mean(axis=0), np.cov(at_places.T) + RIDGE)
    interactions = replace(model, columns=model.columns[1:])
    optimum = MonteCarloLikelihood(at_places, np.zeros(len(at_places)), rough).maximise(interactions)
    if optimum is None:
        return poisson
    return optimum.theta + poisson - np.eye(4)[N] * np.log(np.exp(at_places @ optimum.theta).mean())


def _model(columns: tuple[int, ...], steepness: float) -> Model:
    """Return the model of these statistics, with the bounds within which its process exists.

    With triples, pairs may attract only as far as triples repel: θw ≤ 0 and θs ≤ -steepness × θw.
    """
    if W in columns:
        return Model(columns, W, (0.0, 1.0, float(steepness), 0.0))
    return Model(columns, S if S in columns else None)


def _narrowed(model: Model, exploded: Floats) -> Model:
    """Move the edge in, if the parameters at which a chain exploded were near it."""
    if model.edge is None or exploded[S] <= 0 or exploded[S] < -exploded[W] * model.edge[W] / 2:
        return model
    return _model(model.columns, 0.7 * min(model.edge[W], -exploded[S] / exploded[W]))


def _exploded(task: Task, theta: Floats, explosion: Explosion) -> StudyError:
    return StudyError(f"The chain `{task.name}` exploded at {_shown(theta)}: {explosion}. {ADVICE}")


def _shown(theta: Floats) -> str:
    return ", ".join(f"θ{name} = {value:.4g}" for name, value in zip(STATISTICS, theta, strict=True) if value)
