"""How many standard errors a truly best run can trail by, given that the leader was picked for being ahead."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtr, stdtrit

from simverdict.data.arrays import Floats, Ints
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
    """The most standard errors by which a tied run may trail each group's leader, for any degrees of freedom."""

    deficits: Floats  # [group, bin]: the shares of the simulated ones; all zero where there are only two contenders
    confidence: float

    @classmethod
    def simulate(
        cls, loadings: Floats, own_errors: Floats, counts: Ints, *, confidence: float, seed: int
    ) -> "CriticalValues":
        """Return the critical values at `confidence`, by simulating contenders that are all equally good.

        A contender's score errs by its row of `loadings` times noise that all share, plus its `own_errors` times
        noise of its own. The groups' rows follow one another, and `counts` says how many each has.
        """
        deficits, ends = np.zeros((counts.size, DEFICIT_BINS)), np.cumsum(counts)
        for group in np.flatnonzero(counts > 2).tolist():
            own = slice(ends[group] - counts[group], ends[group])
            deficits[group] = _deficits(loadings[own], own_errors[own], seed)
        return cls(deficits, confidence)

    def at(self, df: Floats, group: Ints) -> Floats:
        """Return the critical value for each of these degrees of freedom, by interpolation."""
        grid, df = 1 / DF_GRID, np.minimum(np.maximum(df, DF_GRID[0]), DF_GRID[-1])
        upper = DF_GRID[1:-1].searchsorted(df) + 1
        before, after = self._logs[group, upper - 1], self._logs[group, upper]
        return np.exp(before + (after - before) * (1 / df - grid[upper - 1]) / (grid[upper] - grid[upper - 1]))

    @cached_property
    def _logs(self) -> Floats:
        """The logarithms of the values, `[group, DF_GRID]`."""
        logs = _logs_of_two(self.confidence)[None].repeat(len(self.deficits), axis=0)
        if (simulated := self.deficits.any(axis=1)).any():
            logs[simulated] = np.maximum(logs[simulated], _log_quantiles(self.deficits[simulated], self.confidence))
        return logs


@lru_cache(maxsize=4)
def _logs_of_two(confidence: float) -> Floats:
    """Return the logarithms of the critical values for just two contenders, which are Student's."""
    return np.log(np.maximum(stdtrit(DF_GRID, confidence), 1e-9))


@lru_cache(maxsize=4)
def _normals(seed: int, stream: int, columns: int) -> NDArray[np.float32]:
    """Return standard normal numbers with a row for each draw. A study's sites have one seed, and so share them."""
    return np.random.default_rng([seed, stream]).standard_normal((DRAWS, columns), np.float32)


def _deficits(loadings: Floats, own_errors: Floats, seed: int) -> Floats:
    """The histogram of simulated gaps to the leader, in true standard errors, of the half that fare worst."""
    from simverdict.kernels.deficits import count_deficits, trail_leaders

    (count, width), unit = loadings.shape, max(loadings.max(), -loadings.min(), own_errors.max(), TINY)
    rows = np.divide(loadings, unit, out=np.empty(loadings.shape, np.float32))  # without a copy in double precision
    own = (own_errors / unit).astype(np.float32)
    probes = _probes(count)
    draws = min(max(MOST_SCORES // count, FEWEST_DRAWS), DRAWS)
    at_once, shared = max(1, SCORES_AT_ONCE // count), _normals(seed, 0, width)[:draws]
    leaders, gaps = np.empty(draws, np.int64), np.empty((draws, probes.size), np.float32)
    for start in range(0, draws, at_once):
        scores = shared[start : start + at_once] @ rows.T
        if own.any() and count <= width:
            scores += own * _normals(seed, 1, width)[:, :count]
        elif own.any():
            scores += own * np.random.default_rng([seed, 2, start]).standard_normal(scores.shape, np.float32)
        trail_leaders(scores, probes, leaders[start:], gaps[start:])
    led = np.bincount(leaders, minlength=count) > 0
    apart = rows[led, None] - rows[probes]
    errors = np.sqrt(np.vecdot(apart, apart) + own[led, None] ** 2 + own[probes] ** 2)
    scales = np.divide(1, errors, out=np.zeros_like(errors), where=errors > ALIKE * errors.max())
    counts, squares = np.zeros((probes.size, DEFICIT_BINS), np.int64), np.zeros(probes.size)
    count_deficits(gaps, (np.cumsum(led) - 1)[leaders], scales, np.float32(DEFICIT_STEP), counts, squares)
    worst = counts[np.argsort(squares, kind="stable")[probes.size // 2 :]].sum(axis=0)
    return worst / worst.sum()


@lru_cache(maxsize=256)
def _probes(count: int) -> Ints:
    return np.linspace(0, count - 1, min(count, MOST_PROBES)).round().astype(np.int64)


@cache
def _chances_of_exceeding() -> Floats:
    """Return, by `[df, value, bin]`, the chance that the bin's middle deficit over √(χ²/df) exceeds the value."""
    df, middles = DF_GRID[:, None, None], (np.arange(DEFICIT_BINS) + 0.5) * DEFICIT_STEP
    return chdtr(df, df * np.square(middles / np.exp(LOG_VALUES[:, None]))).clip(1e-100)


def _log_quantiles(deficits: Floats, confidence: float) -> Floats:
    """For each group and each of DF_GRID, the log of the quantile of a deficit over an independent √(χ²/df)."""
    chances = (deficits @ _chances_of_exceeding().reshape(-1, DEFICIT_BINS).T).reshape(-1, LOG_VALUES.size)
    upper = (chances[:, 1:-1] >= 1 - confidence).sum(axis=1) + 1  # the chances fall
    before, after = (np.log(chances[np.arange(upper.size), at]) for at in (upper - 1, upper))
    with np.errstate(all="ignore"):
        share = np.fmin(np.fmax((np.log1p(-confidence) - before) / (after - before), 0), 1)
    share = np.where(before == after, before >= np.log1p(-confidence), share)
    return (LOG_VALUES[upper - 1] + share * (LOG_VALUES[upper] - LOG_VALUES[upper - 1])).reshape(len(deficits), -1)
