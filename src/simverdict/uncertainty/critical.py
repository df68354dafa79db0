"""How many standard errors a truly best run can trail by, given that the leader was picked for being ahead."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtr, stdtrit

from simverdict.data.arrays import Floats
from simverdict.uncertainty.spectrum import TINY

DRAWS = 2000
FEWEST_DRAWS = 500
MOST_SCORES = 40_000_000  # with many contenders the best of a draw varies little, so fewer draws will do
SCORES_AT_ONCE = 4_000_000
MOST_PROBES = 16
ALIKE = 1e-5  # runs whose gap has this share of the largest error differ by rounding only
DF_GRID = np.array([1, 1.4, 2, 3, 4, 6, 9, 14, 24, 64, 256])
DEFICIT_STEP, DEFICIT_BINS = 0.1, 70
LOG_VALUES = np.concatenate([np.arange(-6, -1, 0.25), np.arange(-1, 2.5, 0.05), np.arange(2.5, 24, 0.5)])


@dataclass(frozen=True)
class CriticalValues:
    """The most standard errors by which a tied run may trail the leader, for a range of degrees of freedom."""

    on_grid: Floats  # at each of DF_GRID

    @classmethod
    def simulate(cls, loadings: Floats, own_errors: Floats, *, confidence: float, seed: int) -> "CriticalValues":
        """Return the critical values at `confidence`, by simulating contenders that are all equally good.

        A contender's score errs by its row of `loadings` times noise that all share, plus its `own_errors` times
        noise of its own.
        """
        of_two_runs = np.maximum(stdtrit(DF_GRID, confidence), 1e-9)
        if len(loadings) <= 2:
            return cls(of_two_runs)
        return cls(np.maximum(_studentised_quantiles(_deficits(loadings, own_errors, seed), confidence), of_two_runs))

    def at(self, df: Floats | np.float64) -> Floats:
        """Return the critical value for each of these degrees of freedom, by interpolation."""
        return np.exp(np.interp(1 / df, 1 / DF_GRID[::-1], np.log(self.on_grid[::-1])))


@lru_cache(maxsize=4)
def _normals(seed: int, stream: int, columns: int) -> NDArray[np.float32]:
    """Return standard normal numbers with a row for each draw. A study's sites have one seed, and so share them."""
    return np.random.default_rng([seed, stream]).standard_normal((DRAWS, columns), np.float32)


def _deficits(loadings: Floats, own_errors: Floats, seed: int) -> NDArray[np.float32]:
    """Simulated gaps to each draw's leader, in true standard errors, for the half of the runs that fare worst."""
    (count, width), unit = loadings.shape, max(loadings.max(), -loadings.min(), own_errors.max(), TINY)
    rows = np.divide(loadings, unit, out=np.empty(loadings.shape, np.float32))  # without a copy in double precision
    own = (own_errors / unit).astype(np.float32)
    probes = np.linspace(0, count - 1, min(count, MOST_PROBES)).round().astype(np.int64)
    draws = min(max(MOST_SCORES // count, FEWEST_DRAWS), DRAWS)
    at_once, shared, found = max(1, SCORES_AT_ONCE // count), _normals(seed, 0, width)[:draws], []
    for start in range(0, draws, at_once):
        scores = shared[start : start + at_once] @ rows.T
        if own.any() and count <= width:
            scores += own * _normals(seed, 1, width)[:, :count]
        elif own.any():
            scores += own * np.random.default_rng([seed, 2, start]).standard_normal(scores.shape, np.float32)
        best = scores.argmin(axis=1)
        found.append((best, scores.T[probes] - scores[np.arange(best.size), best]))
    leaders, gaps = (np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True))
    led = np.bincount(leaders, minlength=count) > 0
    apart = rows[led] - rows[probes, None]
    errors = np.sqrt(np.vecdot(apart, apart) + own[led] ** 2 + own[probes, None] ** 2)
    scales = np.divide(1, errors, out=np.zeros_like(errors), where=errors > ALIKE * errors.max())
    deficits = gaps * scales.take((np.cumsum(led) - 1)[leaders], axis=1)
    return deficits[np.argsort(np.vecdot(deficits, deficits), kind="stable")[probes.size // 2 :]].ravel()


@cache
def _chances_of_exceeding() -> Floats:
    """Return, by `[df, value, bin]`, the chance that the bin's middle deficit over √(χ²/df) exceeds the value."""
    df, middles = DF_GRID[:, None, None], (np.arange(DEFICIT_BINS) + 0.5) * DEFICIT_STEP
    return chdtr(df, df * np.square(middles / np.exp(LOG_VALUES[:, None]))).clip(1e-100)


def _studentised_quantiles(deficits: NDArray[np.float32], confidence: float) -> Floats:
    """For each of DF_GRID, the quantile of a deficit over an independent √(χ²/df)."""
    bins = np.fmin(deficits / DEFICIT_STEP, DEFICIT_BINS - 1).astype(np.int64)
    surprise = -np.log(_chances_of_exceeding() @ (np.bincount(bins, minlength=DEFICIT_BINS) / bins.size))
    level = -np.log1p(-confidence)
    return np.exp([np.interp(level, row, LOG_VALUES) for row in surprise])
