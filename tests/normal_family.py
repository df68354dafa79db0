"""Linear regression with unknown variance: an exponential family whose deviances are known exactly."""

import numpy as np
from scipy.signal import lfilter

STATISTICS = ("one", "a", "b", "square")
MODELS = {"first": (0, 1, 3), "second": (0, 2, 3), "combined": (0, 1, 2, 3)}
SIZE = 40
DESIGN = np.column_stack([np.ones(SIZE), np.linspace(-1, 1, SIZE), np.linspace(-1, 1, SIZE) + np.sin(np.arange(SIZE))])


def data(a, b, seed=0):
    return DESIGN @ (1, a, b) + np.random.default_rng(seed).standard_normal(SIZE)


def statistics(y):
    return np.concatenate([y @ DESIGN, (y**2).sum(axis=-1, keepdims=True)], axis=-1)


def exact_fit(y, model):
    """The canonical parameters at the maximum, and the residual variance."""
    columns = list(MODELS[model][:-1])
    slopes = np.linalg.lstsq(DESIGN[:, columns], y)[0]
    variance = np.mean((y - DESIGN[:, columns] @ slopes) ** 2)
    theta = np.array([0, 0, 0, -0.5 / variance])
    theta[columns] = slopes / variance
    return theta, variance


def exact_deviance(y, model):
    return SIZE * np.log(exact_fit(y, model)[1] / exact_fit(y, "combined")[1])


def draws(theta, count, rng, rho=0.0):
    assert theta[3] < 0, "not a distribution"
    variance, start = -0.5 / theta[3], rho * rng.standard_normal((1, SIZE))
    noise = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal((count, SIZE)), axis=0, zi=start)[0]
    return statistics(DESIGN @ theta[:3] * variance + np.sqrt(variance) * noise)
