"""The variance of a total, from how much its block sums vary at the longest wavelengths.

Block sums are projected on the slowest cosines of their lattice. Without dependence each projection has the variance
of the total; with it they have less, the faster the cosine. The fall is matched against a family of correlation
shapes, and the variance is averaged over them by how well each fits. docs/methods/ties.md has the equations.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints, given

if TYPE_CHECKING:
    from simverdict.kernels.spectra import Shapes, Tiles

MOST_COSINES = 64
FEWEST_COSINES = 2
WEAKEST_TRUSTED = 0.2
SHORTEST_RANGE = 0.4  # in blocks
LONGEST_RANGE = 0.8  # as a share of the lattice's side
RANGE_STEP = 1.5
# The share of the total's variance that is correlated, the rest being white noise, and its prior weight.
CORRELATED_SHARES = {1 - 1e-8: 0.5, 0.95: 0.33, 0.6: 0.17}
PRIOR_OF_INDEPENDENCE = 0.3
TINY = 1e-300


@dataclass(frozen=True)
class Spectrum:
    """The cosines of a lattice, and what each correlation shape expects of the squared projections on them."""

    cosines: Floats  # (cells, J), each with mean square 1
    relative: Floats  # (J, shapes): the variance of each projection over that of the total
    log_prior: Floats  # (shapes,)
    log_independent: Floats  # (shapes,): log of the number of independent blocks that the lattice is worth

    @cached_property
    def trusted(self) -> Bools:
        """For each cosine and shape, whether the projection is strong enough to estimate the total's variance.

        Far weaker ones would make the estimate depend on the shape's exact tail.
        """
        strongest = np.sort(self.relative, axis=0)[-min(FEWEST_COSINES, len(self.relative))]
        return self.relative >= np.minimum(WEAKEST_TRUSTED, strongest)

    @cached_property
    def _for_kernel(self) -> "Shapes":
        from simverdict.kernels.spectra import Shapes, tiles_of

        df = self.trusted.sum(axis=0)
        # A shape that trusts all cosines needs no second column. The others are sorted, so that zeros are skipped.
        partly, columns = np.argsort(df, kind="stable")[: (df < len(self.relative)).sum()], np.arange(df.size)
        columns[partly] = df.size + np.arange(partly.size)
        gains = tiles_of(np.hstack([self._inverses, (self.trusted * self._inverses)[:, partly]]))
        moments = 1 / df, 2 * (df + 1) / df**2  # of the log of a χ² over its df: minus its mean, and its variance
        return Shapes(gains, columns, 1 / df, *moments, len(self.relative))

    @cached_property
    def _inverses(self) -> Floats:
        return 1 / self.relative

    @cached_property
    def _log_norms(self) -> Floats:
        return -self.log_relative.sum(axis=0) / 2

    @cached_property
    def log_relative(self) -> Floats:
        """The logarithm of `relative`."""
        return np.log(self.relative)

    def evidence(self, powers: Floats) -> Floats:
        """Return each shape's log likelihood, from rows of squared projections."""
        return self._log_norms - len(self.relative) / 2 * np.log(powers @ self._inverses + TINY)

    def variances(
        self, sums: Floats, cosines: "Tiles", log_priors: Floats, group: Ints | None
    ) -> tuple[Floats, Floats, Floats]:
        """Return the variance of each row's total over the square of its largest sum, its df, and that largest sum.

        The variance is averaged over the shapes by their posterior. It and the degrees of freedom are those of one
        scaled χ² whose log has the mixture's mean and variance. `log_priors` has a row for each `group`.
        """
        from simverdict.kernels.spectra import WIDTH, mix_shapes, scratch

        shapes, rows = self._for_kernel, given(sums, 2)
        assert cosines.values.shape[1] == WIDTH * rows.shape[1]
        handicaps = given(np.exp((self._log_norms + log_priors) * (-2 / shapes.cosines)), 2)
        room, found = scratch(rows.shape[1], shapes), np.empty((3, len(rows)))
        mix_shapes(rows, cosines, shapes, handicaps, given(group, kind=np.int64), room, found)
        mean, spread, sizes = found.reshape(3, *sums.shape[:-1])
        df = (1 + np.sqrt(1 + 2 * spread)) / spread
        return np.exp(mean - 1 / df), df, sizes


def normalised(log_weights: Floats) -> Floats:
    """Return weights that sum to 1 along the last axis, from their logarithms."""
    # The floor keeps exp from its slow path for underflow.
    weights = np.exp(np.maximum(log_weights - log_weights.max(axis=-1, keepdims=True), -200.0))
    return weights / weights.sum(axis=-1, keepdims=True)


@lru_cache(maxsize=512)
def spectrum_of(lattice: tuple[int, ...]) -> Spectrum:
    """Return the slowest cosines and the correlation shapes for a lattice of blocks with these sides."""
    sides = [side for side in lattice if side > 1]
    squared_frequency = reduce(np.add.outer, [(np.arange(side) / side) ** 2 for side in sides]).ravel()
    slowest = np.argsort(squared_frequency, kind="stable")[1 : MOST_COSINES + 1]
    shapes, prior = _shapes(sides)
    return Spectrum(
        cosines=np.kron(_cosines(sides[0]), _cosines(prod(sides[1:]))).astype(np.float64)[:, slowest],
        relative=np.ascontiguousarray(shapes[:, slowest].T),
        log_prior=np.log(prior),
        log_independent=np.log(shapes.sum(axis=1)),
    )


def _cosines(side: int) -> Floats:
    cosines = np.sqrt(2) * np.cos(np.pi / side * np.outer(np.arange(side) + 0.5, np.arange(side)))
    cosines[:, 0] = 1
    return cosines


def _shapes(sides: list[int]) -> tuple[Floats, Floats]:
    """Each shape's variance of every projection relative to that of the total, and each shape's prior weight."""
    correlated, weights = [], []
    for exponent in (1, 2):
        per_side = [_side_shapes(side, exponent) for side in sides]
        for steps in product(*(range(len(each)) for each in per_side)):
            if any(steps):
                correlated.append(reduce(np.multiply.outer, [a[i] for a, i in zip(per_side, steps, strict=True)]))
                weights.append(0.4 ** (max(steps) - min(steps)))  # like ranges in both directions are likelier
    flat = np.reshape(correlated, (len(weights), -1))
    prior = np.array(weights) / sum(weights) * (1 - PRIOR_OF_INDEPENDENCE)
    shapes = [np.ones((1, flat.shape[1])), *(1 - share + share * flat for share in CORRELATED_SHARES)]
    priors = [[PRIOR_OF_INDEPENDENCE], *(weight * prior for weight in CORRELATED_SHARES.values())]
    return np.concatenate(shapes), np.concatenate(priors)


def _side_shapes(side: int, exponent: int) -> Floats:
    """Relative variances along one side: first of white noise, then under correlation exp(−(lag/range)^exponent)."""
    steps = max(1, round(np.log(side * LONGEST_RANGE / SHORTEST_RANGE) / np.log(RANGE_STEP)) + 1)
    ranges = SHORTEST_RANGE * RANGE_STEP ** np.arange(steps) * exponent**0.5
    lags = np.arange(side)
    correlations = np.exp(-np.minimum((lags / ranges[:, None]) ** exponent, 200.0))
    transformed = np.fft.rfft(_cosines(side), 2 * side, axis=0)
    lagged_products = np.fft.irfft(np.abs(transformed) ** 2, axis=0)[:side]
    lagged_products[1:] *= 2
    variances = np.maximum(correlations @ lagged_products, 0)
    return np.vstack([np.ones(side), variances / variances[:, :1]])
