"""Sets of a group's points as packed bits, so that they stay small however many points there are."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simverdict.data.arrays import Bools, Ints
from simverdict.data.wording import count
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.sample import Bits
from simverdict.ranking.scoring.gaps import ALL_GAPS, NO_GAPS


def size_of(points: Bits) -> int:
    """Return how many points a set holds."""
    return int(np.bitwise_count(points).sum(dtype=np.int64))


@dataclass(frozen=True, eq=False)
class Points:
    """All the points of a group. Where the observations are streamed, those that it holds are only a sample."""

    observed: PreparedObservations
    times: slice  # of the streamed lattice's first axis

    @cached_property
    def all(self) -> Bits:
        """The set of all the group's points."""
        if self.observed.streamed is None:
            return np.packbits(np.ones(self.observed.values.size, bool))
        return self.observed.streamed.usable[self.times].reshape(-1)

    @cached_property
    def size(self) -> int:
        """How many points the group has."""
        if self.observed.streamed is None:
            return self.observed.values.size
        return sum(map(size_of, self.observed.streamed.usable[self.times]))

    def of(self, gaps: bytes) -> Bits:
        """Return the set that stored gaps stand for."""
        if gaps in (NO_GAPS, ALL_GAPS):
            return self.all if gaps else np.zeros(self.all.size, np.uint8)
        return np.frombuffer(zlib.decompress(gaps), np.uint8)

    def as_gaps(self, points: Bits) -> bytes:
        """Return a set in the form in which gaps are stored."""
        if not points.any():
            return NO_GAPS
        return ALL_GAPS if np.array_equal(points, self.all) else zlib.compress(points.tobytes(), 1)

    def held(self, points: Bits) -> Bools:
        """Tell, for each of the observed values that are held, whether it is in a set."""
        if self.observed.streamed is None:
            return np.unpackbits(points, count=self.observed.values.size).view(bool)
        return (points[self._sample // 8] >> (7 - self._sample % 8) & 1).astype(bool)

    def keep(self, gaps: bytes) -> Bools | None:
        """Tell which of the held values are outside the gaps; None if there are no gaps."""
        return ~self.held(self.of(gaps)) if gaps else None

    def streamed_ends(self, gaps: bytes) -> tuple[int, int]:
        """Return the first and last position on the streamed lattice's first axis with a point outside the gaps."""
        assert self.observed.streamed
        usable = self.observed.streamed.usable[self.times]
        lacked = self.of(gaps).reshape(usable.shape) if gaps else np.zeros(len(usable), np.uint8)
        orders = range(len(usable)), reversed(range(len(usable)))
        first, last = (next(at for at in order if (usable[at] & ~lacked[at]).any()) for order in orders)
        return self.times.start + first, self.times.start + last

    def describe(self, points: Bits) -> str:
        """Describe a set, as in "49 years (1901–1949)"."""
        if self.observed.streamed:
            return count(size_of(points), "point")
        return self.observed.describe_gap(self.held(points))

    @cached_property
    def _sample(self) -> Ints:
        """The bit of each held value."""
        record, coords = self.observed.streamed, self.observed.coords
        assert record
        where = [
            at[own] for at, own in zip(record.picks, np.unravel_index(coords.flat_cells(), coords.shape), strict=True)
        ]
        where[0] = where[0] - self.times.start
        *shape, row = record.usable[self.times].shape
        return np.asarray(np.ravel_multi_index(where, (*shape, 8 * row)))
