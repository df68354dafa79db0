"""Missing-value codes, declared or not, and values that repeat a key."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.wording import count, number_text
from simverdict.errors import InputError
from simverdict.readers.source import Source

_FLOAT32_MAX = float(np.finfo(np.float32).max)
USUAL_CODES = (
    *(-99.9, -99.99, -999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0, -32767.0, -32768.0),
    *(-2147483647.0, -2147483648.0, 1e20, -1e20, 1e30, -1e30, 1e36, 9.96921e36, -9.96921e36),
    *(_FLOAT32_MAX, -_FLOAT32_MAX),
)
# These are also common as values, so one is only doubted, and only where it is the lowest or highest.
_RARER_CODES = frozenset(
    {-99, -888, -6999, -7777, -8888, -9998, -88888, -99999.9, -9999999, -9.99e8, -1e10, -9.99e33, -1e34, -1e38}
    | {999, 999.9, 999.99, 9999, 9999.9, 9999.99, 32767, 65535, 99999, 99999.9, 999999, 9999999, 2147483647}
    | {1e10, 1e15, 1e35, 1e37, 1e38, 1.70141e38}
)
_RARER = {stored: code for code in _RARER_CODES for stored in (float(np.float32(code)), code)}
_SMALL = {stored: code for code in (-1.0, -9.0, -9.9, -9.99, -9.999) for stored in (float(np.float32(code)), code)}
_NEIGHBOURS = 20


def without_codes(
    raw: np.ndarray, source: Source, noun: str, declared: Iterable[float] = (), real: Container[float] = ()
) -> tuple[Floats, tuple[str, ...]]:
    """Return flat float64 values with NaN for every missing-value code, and a note on each code that nobody declared.

    `real` holds numbers that are known to be values, though they look like codes. `raw` is changed in place where it
    can be written to.
    """
    if raw.dtype.kind not in "fiub":
        raise InputError(f"Its values are of type {raw.dtype.name}, not real numbers.")
    if not raw.size:
        raise InputError("It holds no values.")
    # Single precision is searched before it is widened, which halves the work.
    values = np.require(raw, np.float32 if raw.dtype == np.float32 else np.float64, ["C", "W", "E"]).reshape(-1)
    low, high = _range(values)
    for code in (*declared, *_numbers(source.missing or ())):
        if _within(code, low, high):
            values[_equal(values, code)] = np.nan
            low, high = _range(values)
    if np.isinf(low) or np.isinf(high):
        raise InputError(
            f"It holds {count(int(np.isinf(values).sum()), 'infinite value')}. "
            "If infinity marks a gap, set `missing: [inf, -inf]`."
        )
    suspects = [code for code in USUAL_CODES if _within(code, low, high)] if low < -99 or high > 1e19 else []
    suspects = [code for code in suspects if code not in real]
    notes, kept = _drop_undeclared(values, suspects, noun) if suspects else ((), [])
    if "none" not in (source.missing or ()):
        ends = _range(values) if notes else (low, high)
        small = _SMALL.get(ends[0])
        for code in (
            *kept,
            *(_RARER[end] for end in ends if end in _RARER and end not in real),
            *filter(None, [small]),
        ):
            if _is_small_code(values, code) if code == small else _stands_out(values, code, usual=code in kept):
                spelled = f"{code:.10g}"
                raise InputError(
                    f"It holds {spelled} in {count(int(_equal(values, code).sum()), noun)}, which is a common code for "
                    f"a gap and is unlike the values around it. Set `missing: {spelled}` if it marks gaps (in Python, "
                    "make it NaN), or `missing: none` if it is a value."
                )
    return values.astype(np.float64, copy=False), notes


def _range(values: np.ndarray) -> tuple[float, float]:
    return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))


def _within(code: float, low: float, high: float) -> bool:
    return low <= code <= high or low - 1e-5 * abs(low) <= code <= high + 1e-5 * abs(high)


def _numbers(codes: Iterable[str]) -> Iterable[float]:
    for code in codes:
        try:
            yield float(code.replace("−", "-"))
        except ValueError:
            continue  # text codes are dealt with where text is read


def _equal(values: np.ndarray, code: float) -> Bools:
    """Equal to the code, or to what single precision or a short format makes of it."""
    with np.errstate(over="ignore"):
        if 1e15 < abs(code) < np.inf:
            return (values >= code - 2e-6 * abs(code)) & (values <= code + 2e-6 * abs(code)) & np.isfinite(values)
        single = float(np.float32(code))
    if single == code or abs(code) > 1e6:
        return values == code
    return (np.abs(values - code) <= 1e-12 * abs(code)) | (values == single)  # −9999 × 0.01 is off in its last bit


def _drop_undeclared(values: np.ndarray, suspects: list[float], noun: str) -> tuple[tuple[str, ...], list[float]]:
    """A usual code is missing when no real value lies within half its size of it. The others are returned."""
    found = {code: size for code in suspects if (size := int(np.count_nonzero(_equal(values, code))))}
    notes = []
    for code, size in list(found.items()):
        low, high = code - abs(code) / 2, code + abs(code) / 2
        with np.errstate(over="ignore"):
            near = np.count_nonzero((values >= low) & (values <= high))
        if near <= sum(others for other, others in found.items() if low <= other <= high):
            values[_equal(values, code)] = np.nan
            del found[code]
            spelled = (f"{code:.6g}" if abs(code) > 1e15 else number_text(code)).replace("-", "−")
            notes.append(f"{spelled} was taken as missing ({count(size, noun)}).")
    return tuple(notes), list(found)


def _stands_out(values: np.ndarray, code: float, *, usual: bool) -> bool:
    """Whether a code is far beyond the other values, far commoner than those nearest to it, or alone in being round."""
    coded = _equal(values, code)
    others = values[~coded & ~np.isnan(values)]
    with np.errstate(over="ignore"):
        near = others[np.abs(others - code) <= abs(code) / 2]
    if not near.size:
        return others.size > 0
    distinct, sizes = np.unique(near, return_counts=True)
    nearest = np.argsort(np.abs(distinct - code))[:_NEIGHBOURS]
    if coded.sum() > 3 * sizes[nearest].max():
        return True
    beyond = max(others.min() - code, code - others.max()) > abs(code) / 10
    return usual and bool(beyond or (code % 1 == 0 and near.size >= _NEIGHBOURS and (near % 1).all()))


def _is_small_code(values: np.ndarray, code: float) -> bool:
    """Such a lowest value is ordinary, unless it is the only negative one, or is much commoner than those above it."""
    coded = _equal(values, code)
    others, sizes = np.unique(values[~coded & ~np.isnan(values)], return_counts=True)
    if sizes.sum() < _NEIGHBOURS or others.size < 5:
        return False
    if others[0] < 0:
        return code != -1 and bool(coded.sum() > 3 * sizes[:_NEIGHBOURS].max())
    next_whole_number = others[0] - code <= 1 and not (others % 1).any()
    return not next_whole_number and bool(coded.sum() > 1 or others[0] - code > others.std())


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
                totals = np.add.reduceat(np.where(present, values, 0), self.starts)
                return totals / np.add.reduceat(present, self.starts, dtype=np.int64)
        positions = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
        extreme, beyond = (np.maximum, -1) if rule == "last" else (np.minimum, len(values))
        chosen = extreme.reduceat(np.where(present, positions, beyond), self.starts)
        merged = np.take_along_axis(values, np.clip(chosen, 0, len(values) - 1), axis=0)
        return np.where(chosen == beyond, np.nan, merged)
