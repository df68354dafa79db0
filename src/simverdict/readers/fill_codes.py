"""Numbers that stand for a gap: those that are declared, and those that only all the values together can show."""

import math
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from simverdict.data import limits
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Fetch, Scope
from simverdict.data.selection import Selection, tiles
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
_FREE_OF_CODES = max(_SMALL), min(code for code in (*USUAL_CODES, *_RARER) if code > 0)
_NEIGHBOURS = 20


Ends = tuple[float, float]  # the lowest and the highest value
Slabs = Callable[[], Iterable[np.ndarray]]  # each call goes through the same values, which it may change
Dropped = dict[float, int]  # each undeclared code that marks gaps, and how often it occurs


@dataclass(frozen=True)
class FillCodes:
    """The rule for the codes in one variable. `real` holds numbers that look like codes, but are known to be values."""

    source: Source
    noun: str
    declared: Iterable[float] = ()
    real: Container[float] = ()

    def clean(self, raw: np.ndarray) -> tuple[Floats, tuple[str, ...]]:
        """Return all of a variable's values, flat and with NaN for every code, and a note on each undeclared one."""
        values, ends = self._without_declared(raw)
        if _FREE_OF_CODES[0] < ends[0] <= ends[1] < _FREE_OF_CODES[1]:
            return values.astype(np.float64, copy=False), ()
        dropped = self._judge(lambda: [values], ends)
        return _without(values, dropped).astype(np.float64, copy=False), self._notes(dropped)

    def fetching(self, read: Callable[[Selection], np.ndarray], whole: Selection) -> Fetch:
        """Return the function that gives clean values of a selection, from one that reads raw ones.

        If the scope holds a number that may be a code, all of the variable is read to judge it. So the answer does not
        depend on how the scope is cut.
        """
        judged: dict[str, Dropped] = {}

        def judge(scope: Scope) -> Dropped:
            def slabs_of(selection: Selection) -> Slabs:
                return lambda: (self._without_declared(read(tile))[0] for tile in tiles(selection, scope.slab_values))

            used, everything = slabs_of(scope.used), slabs_of(whole)
            if not self._in_doubt(used, _ends(used)):
                return {}
            return self._judge(everything, _ends(everything))

        def fetch(selection: Selection, scope: Scope) -> tuple[Floats, tuple[str, ...]]:
            if selection == whole:
                return self.clean(read(whole))
            values, ends = self._without_declared(read(selection))
            dropped: Dropped = {}
            if self._in_doubt(lambda: [values], ends):
                if (key := repr(scope.used)) not in judged:
                    judged[key] = judge(scope)
                dropped = judged[key]
            values = _without(values, dropped)
            return values if scope.as_stored else values.astype(np.float64, copy=False), self._notes(dropped)

        return fetch

    def of_members(self, raw: np.ndarray, position: int) -> Floats:
        """Return the flat values of members that lie along one axis, in single precision if they are stored so.

        Each member's codes are judged from its own values, so it is a fault if any may have one that is undeclared.
        """
        values = self._without_declared(raw)[0] if len([*self.declared]) or self.source.missing else _as_floats(raw)
        low, high = (_along(each, values.reshape(raw.shape), position) for each in (np.fmin, np.fmax))
        rarer = any(map(self._rarer, zip(low.tolist(), high.tolist(), strict=True)))
        if rarer or self._in_doubt(lambda: [values], _range(np.append(low, high))):
            raise InputError("A member may hold a code for a gap.")
        return values

    def _without_declared(self, raw: np.ndarray) -> tuple[np.ndarray, Ends]:
        values = _as_floats(raw)
        ends = _range(values)
        for code in (*self.declared, *_numbers(self.source.missing or ())):
            if _within(code, *ends):
                values[_equal(values, code)] = np.nan
                ends = _range(values)
        return values, ends

    def _usual(self, slabs: Slabs, ends: Ends) -> dict[float, int]:
        """Return how often each of the usual codes occurs, if it does."""
        if not (ends[0] < -99 or ends[1] > 1e19):
            return {}
        codes = [code for code in USUAL_CODES if _within(code, *ends) and code not in self.real]
        sizes = _counts(slabs, _equal, codes)
        return {code: size for code, size in zip(codes, sizes, strict=True) if size}

    def _rarer(self, ends: Ends) -> list[float]:
        """Return the codes that are doubted only as the lowest or the highest value."""
        if "none" in (self.source.missing or ()):
            return []
        codes = [_RARER[end] for end in ends if end in _RARER and end not in self.real]
        return [*codes, _SMALL[ends[0]]] if ends[0] in _SMALL else codes

    def _in_doubt(self, slabs: Slabs, ends: Ends) -> bool:
        return any(map(math.isinf, ends)) or bool(self._rarer(ends) or self._usual(slabs, ends))

    def _judge(self, slabs: Slabs, ends: Ends) -> Dropped:
        """Return the codes that mark gaps beyond doubt. Infinity, or a number that may mark one, is a fault."""
        if any(map(math.isinf, ends)):
            infinite = sum(int(np.isinf(values).sum()) for values in slabs())
            raise InputError(
                f"It holds {count(infinite, 'infinite value')}. If infinity marks a gap, set `missing: [inf, -inf]`."
            )
        usual = self._usual(slabs, ends)
        dropped = _apart(slabs, usual)

        def left() -> Iterator[np.ndarray]:
            return (_without(values, dropped) for values in slabs())

        kept = [] if "none" in (self.source.missing or ()) else [code for code in usual if code not in dropped]
        for code in (*kept, *self._rarer(_ends(left) if dropped else ends)):
            if _is_small_code(left, code) if code in _SMALL else _stands_out(left, code, usual=code in kept):
                spelled, size = f"{code:.10g}", _counts(left, _equal, [code])[0]
                raise InputError(
                    f"It holds {spelled} in {count(size, self.noun)}, which is a common code for a gap and is unlike "
                    f"the values around it. Set `missing: {spelled}` if it marks gaps (in Python, make it NaN), or "
                    "`missing: none` if it is a value."
                )
        return dropped

    def _notes(self, dropped: Dropped) -> tuple[str, ...]:
        notes = []
        for code, size in dropped.items():
            spelled = (f"{code:.6g}" if abs(code) > 1e15 else number_text(code)).replace("-", "−")
            notes.append(f"{spelled} was taken as missing ({count(size, self.noun)}).")
        return tuple(notes)


def _as_floats(raw: np.ndarray) -> np.ndarray:
    if raw.dtype.kind not in "fiub":
        raise InputError(f"Its values are of type {raw.dtype.name}, not real numbers.")
    if not raw.size:
        raise InputError("It holds no values.")
    # Single precision is searched before it is widened, which halves the work.
    kind = np.float32 if raw.dtype == np.float32 else np.float64
    return np.array(raw, kind, order="C", copy=None if raw.flags.writeable else True).reshape(-1)


def _along(extreme: np.ufunc, cube: np.ndarray, position: int) -> np.ndarray:
    """Return the extreme at each position of one axis. The outermost axes go first, as numpy is quickest with those."""
    for _ in range(position):
        cube = extreme.reduce(cube, axis=0)
    return extreme.reduce(cube.reshape(len(cube), -1), axis=1)


def _without(values: np.ndarray, codes: Iterable[float]) -> np.ndarray:
    for code in codes:
        values[_equal(values, code)] = np.nan
    return values


def _ends(slabs: Slabs) -> Ends:
    return _range(np.ravel([_range(values) for values in slabs()]))


def _counts(slabs: Slabs, test: Callable[[np.ndarray, float], Bools], codes: list[float]) -> list[int]:
    """Return for each code how many values pass the test, in one pass."""
    if not codes:
        return []
    sizes = np.sum([[np.count_nonzero(test(values, code)) for code in codes] for values in slabs()], axis=0)
    return [int(size) for size in sizes]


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


def _near(values: np.ndarray, code: float) -> Bools:
    with np.errstate(over="ignore"):
        return (values >= code - abs(code) / 2) & (values <= code + abs(code) / 2)


def _apart(slabs: Slabs, usual: dict[float, int]) -> Dropped:
    """Return the usual codes that have nothing but other such codes within half their size."""
    dropped = {}
    for code, near in zip(usual, _counts(slabs, _near, list(usual)), strict=True):
        if near <= sum(size for other, size in usual.items() if abs(other - code) <= abs(code) / 2):
            dropped[code] = usual[code]
    return dropped


def _others(slabs: Slabs, code: float) -> Iterator[np.ndarray]:
    return (values[~_equal(values, code) & ~np.isnan(values)] for values in slabs())


def _nearest(pieces: Iterable[np.ndarray], code: float) -> tuple[Floats, Floats]:
    """Return the distinct values that are nearest to a code, nearest first, and how often each occurs."""
    nearest: Floats = np.zeros(0)
    sizes: np.ndarray = np.zeros(0)
    for values in pieces:
        distinct, counts = np.unique(values, return_counts=True)
        at = np.searchsorted(distinct, code)
        around = slice(max(0, at - _NEIGHBOURS), at + _NEIGHBOURS)
        nearest, which = np.unique(np.append(nearest, distinct[around]), return_inverse=True)
        sizes = np.bincount(which, np.append(sizes, counts[around]))
        order = np.argsort(np.abs(nearest - code), kind="stable")[:_NEIGHBOURS]
        nearest, sizes = nearest[order], sizes[order]
    return nearest, sizes


def _stands_out(slabs: Slabs, code: float, *, usual: bool) -> bool:
    """Whether a code is far beyond the other values, far commoner than those nearest to it, or alone in being round."""

    def near() -> Iterator[np.ndarray]:
        return (values[_near(values, code)] for values in _others(slabs, code))

    sizes = _nearest(near(), code)[1]
    if not sizes.size:
        return any(values.size for values in _others(slabs, code))
    if _counts(slabs, _equal, [code])[0] > 3 * sizes.max():
        return True
    if not usual:
        return False
    low, high = _ends(lambda: (values for values in _others(slabs, code) if values.size))
    if max(low - code, code - high) > abs(code) / 10:
        return True
    return bool(code % 1 == 0 and sizes.sum() >= _NEIGHBOURS and all((values % 1).all() for values in near()))


def _is_small_code(slabs: Slabs, code: float) -> bool:
    """Such a lowest value is ordinary, unless it is the only negative one, or is much commoner than those above it."""
    lowest, sizes = _nearest(_others(slabs, code), code)
    if sizes.sum() < _NEIGHBOURS or lowest.size < 5:
        return False
    coded = _counts(slabs, _equal, [code])[0]
    if lowest[0] < 0:
        return code != -1 and bool(coded > 3 * sizes.max())
    if lowest[0] - code <= 1 and not any((values % 1).any() for values in _others(slabs, code)):
        return False  # it is merely the next whole number
    return coded > 1 or bool(lowest[0] - code > reduce(_distinct, _others(slabs, code), lowest).std())


def _distinct(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    limits.check_values([known.size])
    return np.union1d(known, values)
