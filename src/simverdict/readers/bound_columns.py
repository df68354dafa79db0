"""The two columns of a table that say from when to when each row's values hold."""

import re
from functools import lru_cache

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Ints
from simverdict.data.wording import bare
from simverdict.readers.time_axis import ParsedDates

_LAST = ("end", "stop", "finish")
_ENDS = {"start": _LAST, "begin": _LAST, "from": ("to", "until"), "first": ("last",), "on": ("off",)}


def named_pairs(names: list[str]) -> list[tuple[str, str]]:
    """Return the columns whose names differ only as a start and an end do, such as `week_start` and `week_end`.

    An `end_date` that has no such partner goes with `date`.
    """
    return list(_pairs_among(tuple(names)))


@lru_cache(maxsize=16)
def _pairs_among(names: tuple[str, ...]) -> list[tuple[str, str]]:
    by_bare = {bare(name): name for name in names}
    found = []
    for plain, name in by_bare.items():
        for word in re.findall("|".join(_ENDS), plain):
            partners = (by_bare.get(plain.replace(word, end)) for end in _ENDS[word])
            found += [(name, partner) for partner in partners if partner]
    ended = {last for _, last in found}
    for plain, name in by_bare.items():
        partners = (by_bare.get(text) for end in _LAST for text in (end + plain, plain + end))
        found += [(name, partner) for partner in partners if partner and partner not in ended]
    return found


def as_bounds(first: ParsedDates, last: ParsedDates, calendar: str, *, with_clock: bool) -> Ints:
    """Return each row's interval. A last day, month or year is a part of it, and an end time is not.

    Where the rows show otherwise, by each one's end being the next one's start or the day before it, that holds.
    """
    begins, ends = first.stamps, last.stamps
    if first.offsets is not None and last.offsets is not None:
        ends = dates.later(ends, first.offsets - last.offsets, calendar)
    as_written = np.column_stack([begins, ends])
    if (as_written % dates.DAY).any():
        return as_written
    after = dates.following(ends, last.precision) if last.precision else dates.later(ends, dates.DAY, calendar)
    inclusive = np.column_stack([begins, after])
    if (begins == ends).any() or _follow_on(inclusive):
        return inclusive
    return as_written if with_clock or _follow_on(as_written) else inclusive


def _follow_on(bounds: Ints) -> bool:
    """Return whether most intervals start where the one before ends, in the order of the rows or that of time."""
    orders = bounds, np.unique(bounds, axis=0)
    return any(2 * np.count_nonzero(each[1:, 0] == each[:-1, 1]) > len(each) - 1 for each in orders)
