"""How each parameter was swept: over which values, on which scale, and whether there is room beyond them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats
from simverdict.data.wording import listing, quote
from simverdict.errors import StudyError
from simverdict.measures.registry import built_in_measures
from simverdict.measures.user import OTHER_COLUMNS
from simverdict.study.space import ROUND, Limits, value_key

Side = Literal["lower", "upper"]
SIDES: tuple[Side, Side] = ("lower", "upper")

SEED_NAME = re.compile(r"(parameter_)?(random|rng)?[\W_]*(seed|member|replicate|reali[sz]ation)s?[\W_]*(id|no|number)?")
# In a random sweep the best run is seldom the very last, so the outer values of a dense one count as its edge.
EDGE_SHARE = 0.02
LOG_NEEDS_RATIO = 4
STEP_BEYOND = 0.25  # of the swept range, on its own scale


def own_name(column: str) -> str:
    """Return a parameter's name as its user gave it, without the prefix that keeps it apart from a ranking's column."""
    name = column.removeprefix("parameter_")
    return name if name in OTHER_COLUMNS or name in built_in_measures() else column


def is_bookkeeping(name: str) -> bool:
    """Return whether a column names a run's seed, member or round, such as `random_seed`, and so is no parameter."""
    return name.strip().lower() == ROUND or bool(SEED_NAME.fullmatch(name.strip().lower()))


@dataclass(frozen=True, eq=False)
class Axis:
    """The values that one parameter takes over the runs. Text is held as each value's position in `labels`."""

    name: str
    values: Floats  # of each run; NaN where it has none
    labels: list[Any] | None = None
    stated: Limits | None = None  # in `space`, which then decides the scale and the ends

    @classmethod
    def of(cls, name: str, column: pd.Series) -> "Axis":
        """Return the axis for a column of parameters. Any column but one of numbers is taken as text."""
        if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
            values = column.to_numpy(dtype=float, na_value=np.nan)
            return cls(name, np.where(np.isfinite(values), values, np.nan))
        codes, labels = pd.factorize(column)
        return cls(name, np.where(codes < 0, np.nan, codes), labels.tolist())

    @classmethod
    def within(cls, name: str, column: pd.Series, stated: Limits) -> "Axis":
        """Return the axis for a column whose limits `space` states. Listed values come first among its labels."""
        if stated.values is not None:
            labels = {value_key(value): value for value in stated.values}
            labels |= {value_key(at): at for at in column.dropna().unique() if value_key(at) not in labels}
            codes = {key: code for code, key in enumerate(labels)}
            values = [np.nan if pd.isna(value) else codes[value_key(value)] for value in column.tolist()]
            return cls(name, np.array(values, float), list(labels.values()), stated)
        numbers = pd.to_numeric(column, errors="coerce")
        if (text := column[numbers.isna() & column.notna()]).size:
            raise StudyError(f"`space` gives {quote(name)} a range, but a run has {quote(str(text.iloc[0]))} for it.")
        return cls(name, cls.of(name, numbers.astype(float)).values, None, stated)

    @cached_property
    def limits(self) -> Floats:
        """The lowest and highest value that `space` allows or, without it, that was tried."""
        if self.stated is None:
            return self.levels[[0, -1]]
        listed = self.stated.values
        return np.array([0, len(listed) - 1] if listed else [self.stated.min, self.stated.max], float)

    @cached_property
    def reach(self) -> Floats:
        """The ends beyond which no interval goes: the limits of `space` or, without it, a step beyond the sweep."""
        if self.stated:
            return self.limits
        return np.array([self.beyond(side) or limit for side, limit in zip(SIDES, self.limits, strict=True)])

    @cached_property
    def levels(self) -> Floats:
        """The distinct values that were tried, in rising order."""
        return np.unique(self.values[~np.isnan(self.values)])

    @cached_property
    def whole(self) -> bool:
        """Whether `space` asks for whole numbers or, without it, all that were tried are, as codes of text are."""
        if self.stated:
            return self.stated.integer or self.labels is not None
        return bool((self.levels == np.rint(self.levels)).all() and np.abs(self.levels).max() < 1e15)

    @cached_property
    def logarithmic(self) -> bool:
        """Whether the parameter was swept on a log scale, judged by the scale on which its gaps are more even.

        Unlike the density of the values, their gaps survive a refined sweep.
        """
        if self.stated:
            return self.stated.scale == "log"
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
        if self.stated:
            limit = float(self.limits[int(side == "upper")])
            return limit if (limit - end) * outward > 0 else None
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
        return self._log(self.limits) if self.logarithmic else self.limits

    @property
    def _sign(self) -> int:
        return 1 if self.limits[-1] > 0 else -1

    @cached_property
    def _offset(self) -> float:
        """The shift that gives a swept zero a place on the log scale, about a step below the other values."""
        if self.stated or 0 not in self.levels:
            return 0.0
        return float(np.abs(self.levels[self.levels != 0]).min() / 5)

    def _log(self, values: Floats) -> Floats:
        sizes = np.abs(values) + self._offset
        if self.stated:  # a run outside the space may be at zero, or beyond it
            sizes = np.where(self._sign * values <= 0, np.abs(self.limits).min() / 1000, sizes)
        return self._sign * np.log(sizes)


def axes_of(table: pd.DataFrame, columns: Sequence[str], space: Mapping[str, Limits] | None) -> list[Axis]:
    """Return an axis for each of a ranking's `columns` of parameters that holds a value, with what `space` states."""
    stated = {}
    for name, limits in (space or {}).items():
        column = next((each for each in (name, f"parameter_{name}") if each in columns), None)
        if column is None and len(table):
            raise StudyError(
                f"`space` names {quote(name)}, but the runs' parameters are {listing(columns) or 'not given'}. "
                "Give the runs its values in `parameters`."
            )
        stated[column or name] = limits
    axes = [Axis.within(name, table.get(name, pd.Series()), limits) for name, limits in stated.items()]
    return axes + [axis for name in columns if name not in stated and (axis := Axis.of(name, table[name])).levels.size]


def varied(axes: list[Axis]) -> list[Axis]:
    """Return the parameters that could bear on the score: no constants, seeds or labels."""
    changing = [axis for axis in axes if axis.levels.size > 1 and not is_bookkeeping(axis.name)]
    if all(axis.labels is None for axis in changing):
        return changing

    def is_label(axis: Axis) -> bool:
        """Return whether a parameter is text that differs for every parameter set, such as a folder's name."""
        if axis.stated or axis.labels is None:
            return False
        return axis.levels.size == np.unique(sets[~np.isnan(axis.values)]).size

    numbers_and_repeats = [
        axis for axis in changing if axis.stated or axis.labels is None or axis.levels.size < axis.values.size
    ]
    sets = number_sets(np.column_stack([axis.values for axis in numbers_and_repeats or changing]))
    return [axis for axis in numbers_and_repeats if not is_label(axis)] or changing


def number_sets(values: Floats) -> np.ndarray:
    """Return a number for each row, the same for equal rows, counting from 0 in order of first appearance."""
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values + 0.0), index=False))[0]


def _gappiness(rising: Floats) -> float:
    return float(np.square(np.diff(rising) / np.ptp(rising)).sum())
