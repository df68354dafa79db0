"""The values that a CF variable itself disowns: those that its quality flags call bad, or outside its valid range."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr

from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import MUCH_HIDDEN, Fetch, FlaggedNote, Scope
from simverdict.data.selection import Selection, tiles
from simverdict.data.wording import count, listing, quote
from simverdict.errors import InputError
from simverdict.readers.cf_names import attribute
from simverdict.readers.fill_codes import USUAL_CODES

_MUCH = 0.01  # of the values
_BAD = re.compile(
    r"\b(bad|fail(s|ed|ure)?|invalid|erroneous|wrong|reject(ed)?|unusable|nonfunctional|malfunction(ed|ing)?|faulty"
    r"|corrupt(ed)?|missing value|missing data|no data|not (good|valid|usable)|do not use|out of range"
    r"|outside valid range)\b|^(missing|error)$"
)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_DENIED = re.compile(r"\b(no|not|non) (\w+ )?(bad|fail|invalid|missing|reject|out|malfunction|faulty|corrupt)")


class QualityFlag(NamedTuple):
    """An ancillary variable of flags, and the bits that it has where a value is bad."""

    name: str
    bad: list[tuple[int, int | None]]  # a mask, and what it leaves; None for anything but zero

    def calls_bad(self, flags: np.ndarray) -> Bools:
        """Return which of these flags have a meaning that is bad. A missing flag says nothing."""
        if flags.dtype.kind in "SU":  # digits stored as characters
            flags = np.where(np.char.isdigit(flags), flags.astype(str), "nan").astype(np.float64)
        codes, found = np.nan_to_num(flags).astype(np.int64), np.zeros(flags.shape, dtype=bool)
        for mask, value in self.bad:
            found |= (codes & mask) != 0 if value is None else (codes & mask) == value
        return found & ~np.isnan(flags)


def quality_flags(dataset: xr.Dataset, name: str) -> list[QualityFlag]:
    """Return those of a variable's `ancillary_variables` that have a flag which means that a value is bad."""
    data, found = dataset.variables[name], []
    for other in attribute(data, "ancillary_variables").split():
        item = dataset.variables.get(other)
        if item is None or item.dtype.kind not in "fiuSU" or not set(item.dims) <= set(data.dims):
            continue
        meanings = [_WORD_BREAK.sub(" ", word).lower().strip() for word in attribute(item, "flag_meanings").split()]
        bad = [at for at, meaning in enumerate(meanings) if _BAD.search(meaning) and not _DENIED.search(meaning)]
        if not bad:
            continue
        masks, values = (_whole_numbers(item.attrs.get(key, ())) for key in ("flag_masks", "flag_values"))
        if {len(masks), len(values)} - {0} != {len(meanings)}:
            raise InputError(
                f"Its flag {quote(other)} has {count(len(meanings), 'meaning')} and not as many `flag_values` or "
                "`flag_masks`, so nothing says which values are bad."
            )
        found.append(QualityFlag(other, [(masks[at] if masks else -1, values[at] if values else None) for at in bad]))
    return found


def _whole_numbers(stated: object) -> list[int]:
    listed = re.findall(r"-?\d+", stated) if isinstance(stated, str) else np.ravel(np.asarray(stated)).tolist()
    return [int(each) for each in listed]


def valid_range(data: xr.DataArray) -> tuple[float, float] | None:
    """Return the least and greatest valid value, unpacked. A range is of packed values if it has their type."""
    attributes, encoding = data.attrs, data.encoding
    packed = np.dtype(encoding.get("dtype", data.dtype))
    stated = np.ravel(attributes.get("valid_range", [])).tolist() or [None]
    ends = [attributes.get("valid_min", stated[0]), attributes.get("valid_max", stated[-1])]
    kinds = {np.asarray(end).dtype.kind for end in ends if end is not None}
    if not kinds or not kinds <= set("fiu") or data.dtype.kind not in "fiu":
        return None
    if "f" not in kinds and str(encoding.get("_Unsigned")).lower() == "true":
        ends = [end and int(end) % 256**packed.itemsize for end in ends]
    low, high = (limit if end is None else end for end, limit in zip(ends, (-np.inf, np.inf), strict=True))
    if not low < high:
        return None
    if "f" not in kinds and packed.kind in "iu":
        scale, offset = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
        low, high = sorted(((low - 0.5) * scale + offset, (high + 0.5) * scale + offset))
    return low, high


class Screen:
    """Reads raw values without those that are disowned, and says how many those were."""

    def __init__(
        self,
        read: Callable[[Selection], np.ndarray],
        read_flags: Callable[[str, Selection], np.ndarray],
        flags: list[QualityFlag],
        ends: tuple[float, float] | None,
        codes: list[float],
    ) -> None:
        self._read, self._read_flags, self._flags, self._ends = read, read_flags, flags, ends
        self._codes = [*codes, *USUAL_CODES]  # a range that hides these hides no value
        self._counts: dict[str, tuple[int, int, int]] = {}  # by selection: flagged, hidden, and all that have a value
        self._notes: dict[str, tuple[str, ...]] = {}

    def read(self, selection: Selection) -> np.ndarray:
        """Return the raw values of a selection, with NaN for each that is flagged or out of range."""
        raw = self._read(selection)
        if not (self._flags or self._ends) or raw.dtype.kind not in "fiu":
            self._counts[repr(selection)] = 0, 0, raw.size
            return raw
        bad, outside = np.zeros((2, *raw.shape), dtype=bool)
        for flag in self._flags:
            bad |= flag.calls_bad(self._read_flags(flag.name, selection)).reshape(raw.shape)
        if self._ends:
            outside = (raw < self._ends[0]) | (raw > self._ends[1])
        sizes = self._ordinary(raw[bad]), self._ordinary(raw[outside & ~bad]), int(np.count_nonzero(~np.isnan(raw)))
        self._counts[repr(selection)] = sizes
        return np.where(bad | outside, np.nan, raw)

    def _ordinary(self, values: np.ndarray) -> int:
        coded = np.isin(values.astype(np.float32), np.array(self._codes, dtype=np.float32))
        return int(np.count_nonzero(~(coded | np.isnan(values))))

    def noting(self, fetch: Fetch) -> Fetch:
        """Return a `fetch` that reads by `read`, with notes on all of its scope, however that is cut."""

        def noted(selection: Selection, scope: Scope) -> tuple[Floats, tuple[str, ...]]:
            values, notes = fetch(selection, scope)
            return values, notes + (self.notes(scope) if any(self._counts[repr(selection)][:2]) else ())

        return noted if self._flags or self._ends else fetch

    def notes(self, scope: Scope) -> tuple[str, ...]:
        """Return the notes on the values in a scope that are disowned. What has not been read yet is read now."""
        if (key := repr(scope.used)) not in self._notes:
            parts = [scope.used] if key in self._counts else list(tiles(scope.used, scope.slab_values))
            for part in parts:
                if repr(part) not in self._counts:
                    self.read(part)
            self._notes[key] = self._worded(*np.sum([self._counts[repr(part)] for part in parts], axis=0).tolist())
        return self._notes[key]

    def _worded(self, flagged: int, hidden: int, total: int) -> tuple[str, ...]:
        notes: list[str] = []
        if flagged:
            names = listing([flag.name for flag in self._flags])
            notes.append(FlaggedNote.of(f"Left out: {count(flagged, 'value')} flagged as bad in {names}.", flagged))
        if hidden >= max(_MUCH * total, 2):
            notes.append(
                f"It has {MUCH_HIDDEN} {hidden:,} of its {total:,} values, which look like ordinary numbers. If they "
                "are, correct its `valid_range`, `valid_min` or `valid_max`."
            )
        elif hidden:
            notes.append(f"Left out: {count(hidden, 'value')} outside its valid range.")
        return tuple(notes)
