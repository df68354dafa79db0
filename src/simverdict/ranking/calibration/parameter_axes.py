"""How each parameter was swept: over which values, on which scale, and whether there is room beyond them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats

Side = Literal["lower", "upper"]

SEED_NAME = re.compile(r"(parameter_)?(random|rng)?[\W_]*(seed|member|replicate|reali[sz]ation)s?[\W_]*(id|no|number)?")
# In a random sweep the best run is seldom the very last, so the outer values of a dense one count as its edge.
EDGE_SHARE = 0.02
LOG_NEEDS_RATIO = 4
STEP_BEYOND = 0.25  # of the swept range, on its own scale


def is_seed(name: str) -> bool:
    """Return whether a parameter's name is that of a seed or a member, such as `random_seed` or `member_id`."""
    return bool(SEED_NAME.fullmatch(name.strip().lower()))


@dataclass(frozen=True, eq=False)
class Axis:
    """The values that one parameter takes over the runs. Text is held as each value's position in `labels`."""

    name: str
    values: Floats  # of each run; NaN where it has none
    labels: list[Any] | None = None

    @classmethod
    def of(cls, name: str, column: pd.Series) -> "Axis":
        """Return the axis for a column of parameters. Any column but one of numbers is taken as text."""
        if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
            values = column.to_numpy(dtype=float, na_value=np.nan)
            return cls(name, np.where(np.isfinite(values), values, np.nan))
        codes, labels = pd.factorize(column)
        return cls(name, np.where(codes < 0, np.nan, codes), labels.tolist())

    @cached_property
    def levels(self) -> Floats:
        """The distinct values that were tried, in rising order."""
        return np.unique(self.values[~np.isnan(self.values)])

    @cached_property
    def whole(self) -> bool:
        """Whether every value that was tried is a whole number, as the codes of text are."""
        return bool((self.levels == np.rint(self.levels)).all() and np.abs(self.levels).max() < 1e15)

    @cached_property
    def logarithmic(self) -> bool:
        """Whether the parameter was swept on a log scale, judged by the scale on which its gaps are more even.

        Unlike the density of the values, their gaps survive a refined sweep.
        """
        sizes = np.abs(self.levels[self.levels != 0])
        if self.labels is not None or self.levels[0] < 0 < self.levels[-1] or sizes.size < 2:
            return False
        if sizes.max() < LOG_NEEDS_RATIO * sizes.min():
            return False
        if self.levels.size == 2:
            return bool(sizes.max() >= 10 * sizes.min())
        return _gappiness(self._log(self.levels)) < _gappiness(self.levels)

    def to_unit(self, values: Floats) -> Floats:
        """Return the positions of values along the sweep, from 0 at its lowest value to 1 at its highest."""
        low, high = self._ends
        return ((self._log(values) if self.logarithmic else values) - low) / (high - low)

    def from_unit(self, positions: Floats) -> Floats:
        """Return the parameter's values at positions along the sweep, which runs from 0 to 1."""
        low, high = self._ends
        scaled = low + positions * (high - low)
        return self._sign * (np.exp(self._sign * scaled) - self._offset) if self.logarithmic else scaled

    def edge(self, value: float) -> Side | None:
        """Return the end of the sweep at which a value lies, or None if it lies inside or the parameter is text."""
        if self.labels is not None or self.levels.size < 2 or np.isnan(value):
            return None
        position = np.searchsorted(self.levels, value) / (self.levels.size - 1)
        return "lower" if position < EDGE_SHARE else "upper" if position > 1 - EDGE_SHARE else None

    def beyond(self, side: Side) -> float | None:
        """Return the value one step past this end of the sweep, or None if there is no room.

        It never reaches zero, and a switch of 0 or 1 has no room.
        """
        end, outward = (self.levels[0], -1) if side == "lower" else (self.levels[-1], 1)
        if end == 0 or np.array_equal(self.levels, [0, 1]):
            return None
        step = max(STEP_BEYOND, 1 / (self.levels.size - 1))
        limit = float(self.from_unit(np.array(-step if side == "lower" else 1 + step)))
        if end * outward < 0 and not self.logarithmic:
            if abs(end) < EDGE_SHARE * np.ptp(self.levels):  # a random sweep that starts from zero
                return None
            limit = np.sign(end) * max(np.sign(end) * limit, abs(end) / 2)
        if self.whole:
            limit = outward * np.ceil(outward * limit - 1e-9) or np.sign(end)
        return None if limit == end else float(limit)

    @cached_property
    def _ends(self) -> Floats:
        return self._log(self.levels[[0, -1]]) if self.logarithmic else self.levels[[0, -1]]

    @property
    def _sign(self) -> int:
        return 1 if self.levels[-1] > 0 else -1

    @cached_property
    def _offset(self) -> float:
        """The shift that gives a swept zero a place on the log scale, about a step below the other values."""
        return float(np.abs(self.levels[self.levels != 0]).min() / 5) if 0 in self.levels else 0.0

    def _log(self, values: Floats) -> Floats:
        return self._sign * np.log(np.abs(values) + self._offset)


def varied(axes: list[Axis]) -> list[Axis]:
    """The parameters that could bear on the score: no constants, seeds or labels."""
    changing = [axis for axis in axes if axis.levels.size > 1 and not is_seed(axis.name)]
    if all(axis.labels is None for axis in changing):
        return changing

    def is_label(axis: Axis) -> bool:
        """Return whether a parameter is text that differs for every parameter set, such as a folder's name."""
        return axis.labels is not None and axis.levels.size == np.unique(sets[~np.isnan(axis.values)]).size

    numbers_and_repeats = [axis for axis in changing if axis.labels is None or axis.levels.size < axis.values.size]
    sets = number_sets(np.column_stack([axis.values for axis in numbers_and_repeats or changing]))
    return [axis for axis in numbers_and_repeats if not is_label(axis)] or changing


def number_sets(values: Floats) -> np.ndarray:
    """A number for each row, the same for equal rows, counting from 0 in order of first appearance."""
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values + 0.0), index=False))[0]


def _gappiness(rising: Floats) -> float:
    return float(np.square(np.diff(rising) / np.ptp(rising)).sum())
