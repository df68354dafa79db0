"""The parameter values that may be suggested. A point is a row with a value for each varied parameter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.stats import qmc

from simverdict.data.arrays import Floats, Ints
from simverdict.data.numbers import digits_across
from simverdict.ranking.calibration.parameter_axes import Axis, number_sets

MOST_EVENED = 200  # points of a first design; more are even enough as they fall
MOST_LISTED = 300_000  # points; a smaller space is listed whole, so that its last untried points are found


@dataclass(frozen=True, eq=False)
class Space:
    """The varied parameters, and the limits within which values of each may be suggested."""

    axes: list[Axis]
    limits: Floats  # [parameter, lower and upper]

    @cached_property
    def tried(self) -> Floats:
        """The point of each run: a row for each run, and a column for each parameter."""
        return np.column_stack([axis.values for axis in self.axes])

    def features(self, points: Floats) -> Floats:
        """Return the points as the emulator takes them, a row for each.

        A number becomes its position along the sweep, or the middle if absent. Text becomes a column for each value.
        """
        columns = [
            np.nan_to_num(axis.to_unit(values), nan=0.5)
            if axis.labels is None
            else (values[:, None] == np.arange(len(axis.labels))) / math.sqrt(2)
            for axis, values in zip(self.axes, points.T, strict=True)
        ]
        return np.column_stack(columns)

    @cached_property
    def first_features(self) -> Ints:
        """Where each parameter's columns start among the features."""
        return np.cumsum([0, *(len(axis.labels or [0]) for axis in self.axes[:-1])])

    def first_design(self, count: int, random: Generator) -> Floats:
        """Return an evenly spread Latin hypercube of `count` points, less any that whole numbers make the same."""
        evening = "random-cd" if len(self.axes) > 1 and 2 < count <= MOST_EVENED else None
        design = qmc.LatinHypercube(len(self.axes), optimization=evening, seed=random).random(count)
        columns = []
        for axis, (low, high), shares in zip(self.axes, self.limits, design.T, strict=True):
            ends = np.array([low - 0.499, high + 0.499] if axis.whole else [low, high])  # each whole number's share
            columns.append(axis.from_unit(np.interp(shares, (0, 1), axis.to_unit(ends))))
        return self.untried(np.column_stack(columns))

    def anywhere(self, count: int, random: Generator) -> Floats:
        """Draw up to `count` random points from the whole space, evenly on each parameter's own scale."""
        if (
            all(axis.whole for axis in self.axes)
            and math.prod((np.ptp(self.limits, axis=1) + 1).tolist()) <= MOST_LISTED
        ):
            grid = np.meshgrid(*(np.arange(low, high + 1) for low, high in self.limits))
            return random.permutation(self.untried(np.column_stack([each.ravel() for each in grid])))[:count]
        columns = [
            random.integers(low, high + 1, count).astype(float)
            if axis.whole and not axis.logarithmic
            else axis.from_unit(np.interp(random.random(count), (0, 1), axis.to_unit(np.array([low, high]))))
            for axis, (low, high) in zip(self.axes, self.limits, strict=True)
        ]
        return self.allowed(np.column_stack(columns))

    def near(self, centres: Floats, count: int, random: Generator) -> Floats:
        """Draw `count` random points about the `centres`, at a hundredth to a third of the sweep from them."""
        points = centres[random.integers(len(centres), size=count)]
        reach = 10 ** random.uniform(-2, -0.5, count)
        for axis, limits, values in zip(self.axes, self.limits, points.T, strict=True):
            if axis.labels is None:
                moved = np.nan_to_num(axis.to_unit(values), nan=0.5) + reach * random.normal(size=count)
                values[:] = axis.from_unit(np.clip(moved, *axis.to_unit(limits)))
            else:
                changed = ~(values <= limits[1]) | (random.random(count) < reach)
                values[changed] = random.choice(int(limits[1]) + 1, changed.sum())
        return self.allowed(points)

    def untried(self, points: Floats, chosen: Sequence[Floats] = ()) -> Floats:
        """Return the points rounded to a few digits, without repeats or any that has been run or `chosen` already."""
        points = self.allowed(self._rounded(points))
        sets = number_sets(np.vstack([self._tried_rounded, self._rounded(np.vstack([*chosen, points]))]))
        first = np.unique(sets, return_index=True)[1] - len(self.tried) - len(chosen)
        return points[first[first >= 0]]

    @cached_property
    def _tried_rounded(self) -> Floats:
        return self._rounded(self.tried)

    def _rounded(self, points: Floats) -> Floats:
        points = points.copy()
        for axis, values in zip(self.axes, points.T, strict=True):
            if not axis.whole:
                digits = digits_across(axis.limits.tolist()) + int(math.log10(max(axis.levels.size / 100, 1)))
                values[:] = [float(f"{value:.{digits}g}") for value in values.tolist()]
        return points

    def allowed(self, points: Floats) -> Floats:
        """Return the nearest points that are inside the limits, and whole where they must be."""
        return np.clip(np.where([axis.whole for axis in self.axes], np.rint(points), points), *self.limits.T)
