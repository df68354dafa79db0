"""Made-up studies in which the truly best runs are known, for calibrate_ties.py and the tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from simverdict.data.arrays import Floats
from simverdict.data.layout import Layout
from simverdict.measures.pair import Pair
from simverdict.measures.registry import Measure, built_in_measures
from simverdict.measures.score import Score, score_by
from simverdict.measures.summary import Summary, summarise
from simverdict.measures.ties import ties_under
from simverdict.regression.observations import Observations
from simverdict.regression.transform import Transform
from simverdict.uncertainty.tail import Tail
from simverdict.uncertainty.ties import Ties

Shape = tuple[int, ...]
Noise = Callable[[Generator, Shape], Floats]
Runs = Floats | list[Floats]
Draw = tuple[Observations, Runs]

SERIES = Layout.series(2048)
GRID = Layout(("row", "column"), (64, 64))
STACK = Layout(("time", "row", "column"), (24, 16, 16))
STATIONS = Layout(("place", "time"), (20, 200))


def white(rng: Generator, shape: Shape) -> Floats:
    return rng.standard_normal(shape)


def autoregressive(phi: float) -> Noise:
    def draw(rng: Generator, shape: Shape) -> Floats:
        shocks = rng.standard_normal(shape)
        shocks[..., 1:] *= np.sqrt(1 - phi**2)
        return lfilter([1], [1, -phi], shocks)

    return draw


def smooth(*sigmas: float) -> Noise:
    """Noise of variance 1 on the last axes, smoothed on a larger field so that its edges do not meet."""
    pads = [int(3 * sigma) for sigma in sigmas]
    spike = np.pad(np.ones([1] * len(pads)), [(pad, pad) for pad in pads])
    norm = np.linalg.norm(gaussian_filter(spike, sigmas, mode="constant", truncate=3))

    def draw(rng: Generator, shape: Shape) -> Floats:
        outer = len(shape) - len(pads)
        padded = [*shape[:outer], *(side + 2 * pad for side, pad in zip(shape[outer:], pads, strict=True))]
        field = gaussian_filter(rng.standard_normal(padded, np.float32), [0] * outer + list(sigmas), truncate=3)
        return field[(..., *(slice(pad, -pad or None) for pad in pads))] / norm

    return draw


def heavy_tailed(rng: Generator, shape: Shape) -> Floats:
    return rng.standard_t(3, shape)


def floods(rng: Generator, shape: Shape) -> Floats:
    """Errors in proportion to a flow that all runs share, so that a few events hold most of the loss."""
    return np.exp(1.2 * autoregressive(0.9)(rng, shape[1:])) * autoregressive(0.7)(rng, shape)


def partly_shared(rng: Generator, shape: Shape) -> Floats:
    return 2 * autoregressive(0.95)(rng, shape[1:]) + autoregressive(0.5)(rng, shape)


def slow_under_fast(rng: Generator, shape: Shape) -> Floats:
    return 0.7 * white(rng, shape) + 0.7 * autoregressive(0.99)(rng, shape)


def one_persistent(rng: Generator, shape: Shape) -> Floats:
    return np.vstack([autoregressive(0.9)(rng, (1, *shape[1:])), white(rng, (shape[0] - 1, *shape[1:]))])


def near_twins(rng: Generator, shape: Shape) -> Floats:
    """One run by itself, and the rest alike."""
    errors = 0.995 * white(rng, shape[1:]) + np.sqrt(1 - 0.995**2) * white(rng, shape)
    errors[-1] = white(rng, shape[1:])
    return errors


def lasting_pattern(rng: Generator, shape: Shape) -> Floats:
    return 0.7 * smooth(1, 1)(rng, (shape[0], 1, *shape[2:])) + 0.7 * smooth(1, 1, 1)(rng, shape)


def station_and_day(rng: Generator, shape: Shape) -> Floats:
    runs, stations, days = shape
    parts = white(rng, (runs, stations, 1)), autoregressive(0.6)(rng, (runs, 1, days)), white(rng, shape)
    return sum(parts) / np.sqrt(3)


def catchment() -> Layout:
    """A lobed outline over half of the grid."""
    y, x = np.indices(GRID.shape) - 31.5
    angle = np.arctan2(y, x)
    reach = np.hypot(x, y) / (1 + 0.2 * np.cos(2 * angle - 1.5) + 0.15 * np.cos(3 * angle) + 0.08 * np.sin(5 * angle))
    return GRID.subset((reach < np.median(reach)).ravel())


def scattered() -> Layout:
    """Places of which half crowd into a tenth of the area."""
    xy = np.random.default_rng(0).random((1000, 2))
    xy[::2] *= 0.32
    return Layout(("place",), (1000,), xy=xy)


@cache
def _scattered_factor() -> Floats:
    xy = scattered().xy
    return np.linalg.cholesky(np.exp(-np.linalg.norm(xy[:, None] - xy, axis=-1) / 0.04))


def correlated_places(rng: Generator, shape: Shape) -> Floats:
    return white(rng, shape) @ _scattered_factor().T


def pairs_of(target: Observations, runs: Runs, compare: str) -> list[Pair]:
    if compare == "paired":
        return [Pair.of_points(target, np.ascontiguousarray(runs, dtype=float))]
    return [
        Pair.of_samples(
            target, np.array(list(stack)), target.layout if size == target.values.size else Layout.series(size), None
        )
        for size, stack in groupby(runs, len)
    ]


def ties_among(target: Observations, runs: Runs, rank_by: str, *, confidence: float = 0.95, seed: int = 0) -> Ties:
    measure = built_in_measures()[rank_by]
    return ties_of_pairs(pairs_of(target, runs, measure.ranks[0]), measure, confidence=confidence, seed=seed)


def ties_of_pairs(pairs: list[Pair], measure: Measure, *, confidence: float, seed: int) -> Ties:
    target, counts = pairs[0].observations, np.array([pair.run.size for pair in pairs for _ in pair.run.values])
    scores, influences = zip(*(score_by(pair, measure) for pair in pairs), strict=True)
    score = Score.from_matrix(np.vstack([each.matrix() for each in scores]))
    evidence = score, counts, np.vstack(influences), target.blocks
    observed = {"observed_sd": float(target.values.std()), "tail": Tail.of(target.values, target.blocks)}
    return ties_under(measure, *evidence, confidence=confidence, seed=seed, **observed)


@np.errstate(all="ignore")
def summary_of(target: Observations, runs: Runs, compare: str) -> Summary:
    return Summary.from_matrix(np.vstack([summarise(pair).matrix() for pair in pairs_of(target, runs, compare)]))


@dataclass(frozen=True)
class Paired:
    """Runs are the observations plus noise: `good` of them as it comes, and `bad` with it multiplied by `worse`."""

    layout: Layout
    noise: Noise
    rank_by: str = "rmse"
    good: int = 5
    bad: int = 15
    worse: float = 2.0
    area_weights: bool = False

    def draw(self, rng: Generator) -> Draw:
        layout, weights = self.layout, None
        errors = self.noise(rng, (self.good + self.bad, *layout.shape)).reshape(self.good + self.bad, -1)
        errors = errors if layout.cells is None else errors[:, layout.cells]
        errors[self.good :] *= self.worse
        if self.area_weights:
            weights = np.repeat(np.cos(np.radians(np.linspace(-88, 88, layout.shape[0]))), layout.shape[1])
            weights /= weights.mean()
        observed = 20 + 4 * autoregressive(0.9)(rng, (layout.size,))
        return Observations(observed, layout, weights, Transform()), observed + errors


@dataclass(frozen=True)
class Samples:
    """Good runs have the observed distribution, or lie `shift` SDs to either side; bad ones have twice its SD."""

    sizes: tuple[int, ...] = (1000,) * 5
    observed_size: int = 1000
    noise: Noise = white
    shift: float = 0.0
    rank_by: str = "cramer"
    good: int = 5
    bad: int = 15

    def draw(self, rng: Generator) -> Draw:
        runs = [self.noise(rng, (size,)) + self.shift * (-1) ** index for index, size in enumerate(self.sizes)]
        runs += [2 * self.noise(rng, (1000,)) for _ in range(self.bad)]
        return Observations(
            self.noise(rng, (self.observed_size,)), Layout.series(self.observed_size), None, Transform()
        ), runs


@dataclass(frozen=True)
class DistributionsExample:
    rank_by: str = "cramer"
    good: int = 1

    def draw(self, rng: Generator) -> Draw:
        target = Observations(rng.normal(144, 5, 1000), Layout.series(1000), None, Transform())
        return target, [rng.normal(mean, 5, 1000) for mean in (140, 110, 120, 130, 150, 160)]


@dataclass(frozen=True)
class Fields:
    """Fresh draws of a smooth field on the observed grid: good ones `shift` SDs to either side, bad ones 1.5 off."""

    shift: float
    rank_by: str = "cramer"
    good: int = 5

    def draw(self, rng: Generator) -> Draw:
        observed, *runs = smooth(3, 3)(rng, (21, *GRID.shape)).reshape(21, -1)
        shifts = [(self.shift if index < self.good else 1.5) * (-1) ** index for index in range(len(runs))]
        return Observations(observed, GRID, None, Transform()), [
            x + shift for x, shift in zip(runs, shifts, strict=True)
        ]


@dataclass(frozen=True)
class WithNoisyRuns:
    """One run has the observed distribution, and the rest are 0.3 SD off: ten steady ones, and five noisy ones."""

    noise: Noise
    size: int  # of the noisy runs; all else has 5,000 values
    rank_by: str = "cramer"
    good: int = 1
    neither: int = 5  # the last runs, of which the data can say little

    def draw(self, rng: Generator) -> Draw:
        observed, right, *off = white(rng, (12, 5000))
        runs = [right, *(x + 0.3 for x in (*off, *self.noise(rng, (self.neither, self.size))))]
        return Observations(observed, Layout.series(5000), None, Transform()), runs


@dataclass(frozen=True)
class OneSlowSample:
    """Five runs have the observed distribution, and the first of them changes slowly. Bad ones have twice its SD."""

    rank_by: str = "cramer"
    good: int = 5

    def draw(self, rng: Generator) -> Draw:
        observed, *runs = np.vstack([white(rng, (1, 1000)), one_persistent(rng, (5, 1000)), 2 * white(rng, (5, 1000))])
        return Observations(observed, Layout.series(1000), None, Transform()), runs


UNEQUAL = (50, 200, 1000, 3000, 5000)
MAIN_CASES = {
    "independent": Paired(SERIES, white),
    "independent, 1.3 times the error": Paired(SERIES, white, worse=1.3),
    "AR(0.9)": Paired(SERIES, autoregressive(0.9)),
    "300 good runs, independent": Paired(SERIES, white, good=300),
    "300 good runs, AR(0.9)": Paired(SERIES, autoregressive(0.9), good=300),
    "smooth grid": Paired(GRID, smooth(3, 3)),
    "smooth grid, masked": Paired(catchment(), smooth(3, 3)),
    "distributions": Samples(),
    "distributions, unequal sizes": Samples(UNEQUAL),
    "distributions example": DistributionsExample(),
}
CASES = MAIN_CASES | {
    "two good runs, AR(0.9)": Paired(SERIES, autoregressive(0.9), good=2),
    "AR(0.99)": Paired(SERIES, autoregressive(0.99)),
    "slow noise under fast": Paired(SERIES, slow_under_fast),
    "one persistent run among white": Paired(SERIES, one_persistent),
    "30 near twins and one other": Paired(SERIES, near_twins, good=31, bad=0),
    "heavy tails": Paired(SERIES, heavy_tailed),
    "floods": Paired(SERIES, floods),
    "errors shared between runs": Paired(SERIES, partly_shared),
    "10 points": Paired(Layout.series(10), white),
    "30 points": Paired(Layout.series(30), white),
    "100 points, AR(0.7)": Paired(Layout.series(100), autoregressive(0.7)),
    "very smooth grid": Paired(GRID, smooth(8, 8)),
    "banded grid": Paired(GRID, smooth(1, 12)),
    "smooth grid, area weights": Paired(GRID, smooth(3, 3), area_weights=True),
    "clustered places": Paired(scattered(), correlated_places),
    "time × grid, lasting pattern": Paired(STACK, lasting_pattern),
    "stations × days": Paired(STATIONS, station_and_day),
    "mae, AR(0.9)": Paired(SERIES, autoregressive(0.9), "mae"),
    "kge, AR(0.9)": Paired(SERIES, autoregressive(0.9), "kge"),
    "regression_aic, AR(0.9)": Paired(SERIES, autoregressive(0.9), "regression_aic"),
    "regression_aic, floods": Paired(SERIES, floods, "regression_aic"),
    "distributions, all off by 0.3 SD": Samples(UNEQUAL, shift=0.3),
    "distributions, AR(0.8), all off": Samples(UNEQUAL, noise=autoregressive(0.8), shift=0.3),
    "aic, all off by 0.3 SD": Samples(UNEQUAL, shift=0.3, rank_by="aic"),
    "AR(0.999)": Paired(SERIES, autoregressive(0.999)),
    "very smooth series": Paired(Layout.series(200), smooth(30)),
    "distributions on a smooth grid": Fields(0.0),
    "distributions on a smooth grid, all off": Fields(0.5),
    "distributions, AR(0.8), unequal sizes": Samples(UNEQUAL, noise=autoregressive(0.8)),
    "distributions, AR(0.999)": Samples(noise=autoregressive(0.999)),
    "distributions, one persistent run among white": OneSlowSample(),
    "distributions, beside five runs of 30 values": WithNoisyRuns(white, 30),
    "distributions, beside five AR(0.99) runs": WithNoisyRuns(autoregressive(0.99), 5000),
    "kge, floods": Paired(SERIES, floods, "kge"),
}
