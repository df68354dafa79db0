"""Missing-value codes, declared or not, and values that repeat a key."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.errors import InputError
from simverdict.readers.fill_codes import FillCodes
from simverdict.readers.source import Source


def without_codes(
    raw: np.ndarray, source: Source, noun: str, declared: Iterable[float] = (), real: Container[float] = ()
) -> tuple[Floats, tuple[str, ...]]:
    """Return flat float64 values with NaN for every missing-value code, and a note on each code that nobody declared.

    `real` holds numbers that are known to be values, though they look like codes. `raw` is changed in place where it
    can be written to.
    """
    return FillCodes(source, noun, declared, real).clean(raw)


@dataclass(frozen=True, eq=False)
class Repeats:
    """Brings values into the order of their keys, with one value for each key."""

    order: Ints | None  # None when they are in order already
    starts: Ints | None  # of each key among the ordered values; None when no key repeats

    @classmethod
    def of(cls, codes: Ints) -> "Repeats":
        """Find the order and the repeats of rows, from a whole number for each row's key."""
        if (codes[1:] > codes[:-1]).all():
            return cls(None, None)
        order = np.argsort(codes, kind="stable")
        starts = np.flatnonzero(np.diff(codes[order], prepend=codes.min() - 1))
        return cls(order, starts if starts.size < codes.size else None)

    def conflict(self, values: Floats) -> tuple[int, float, float] | None:
        """The first key that has two different values, and those values."""
        if self.starts is None:
            return None
        low, high = (extreme.reduceat(values[self.order], self.starts) for extreme in (np.fmin, np.fmax))
        differing = np.argwhere(low < high)
        return (int(differing[0, 0]), low[*differing[0]], high[*differing[0]]) if differing.size else None

    def merge(self, values: Floats, rule: str | None, spell: Callable[[int], str]) -> Floats:
        """Return one value for each key, along the first axis: the `mean`, `first` or `last` of those not missing.

        Without a rule, values that differ are an error, in which `spell` names the key.
        """
        if rule is None and (conflict := self.conflict(values)):
            key, low, high = conflict
            raise InputError(
                f"{spell(key)} appears more than once, with different values ({low:.10g} and {high:.10g}). "
                "Set `duplicates` to `mean`, `first` or `last`, or tell them apart with `key`, `by` or `where`."
            )
        values = values if self.order is None else values[self.order]
        if self.starts is None:
            return values
        present = ~np.isnan(values)
        if rule == "mean":
            with np.errstate(invalid="ignore"):
                totals = np.add.reduceat(np.where(present, values, 0), self.starts, dtype=np.float64)
                return totals / np.add.reduceat(present, self.starts, dtype=np.int64)
        positions = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
        extreme, beyond = (np.maximum, -1) if rule == "last" else (np.minimum, len(values))
        chosen = extreme.reduceat(np.where(present, positions, beyond), self.starts)
        merged = np.take_along_axis(values, np.clip(chosen, 0, len(values) - 1), axis=0)
        return np.where(chosen == beyond, np.nan, merged)
