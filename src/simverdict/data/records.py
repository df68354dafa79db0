"""Typed records of many runs at once."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Self, cast

import numpy as np

from simverdict.data.arrays import Floats, Ints


@cache
def _names_of(record: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(record))


@dataclass(frozen=True)
class Record:
    """A base for dataclasses whose fields are arrays with a number for each run, NaN where it is undefined."""

    @classmethod
    def names(cls) -> list[str]:
        """Return the names of the fields, in the order of the columns of `matrix`."""
        return list(_names_of(cast("type", cls)))

    @classmethod
    def of(cls, runs: int, **known: Floats | float) -> Self:
        """Return a record of so many runs, with the `known` fields filled in and NaN in the others."""
        names = cls.names()
        rows = dict(zip(names, np.full((len(names), runs), np.nan), strict=True))
        for name, value in known.items():
            rows[name][:] = value
        return cls(**rows)

    @classmethod
    def from_matrix(cls, matrix: Floats) -> Self:
        """Return the record held in a matrix with a row for each run and a column for each field."""
        return cls(*matrix.T)

    def matrix(self) -> Floats:
        """Return the record as a matrix with a row for each run and a column for each field."""
        return np.array([getattr(self, name) for name in self.names()]).T

    def __getitem__(self, runs: Ints | slice) -> Self:
        return type(self)(*(getattr(self, name)[runs] for name in self.names()))
