"""A streamed run's sums over one stretch of its points. Stretches add, so several jobs can share a long run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from simverdict.data.arrays import Floats
from simverdict.data.leads import Lead
from simverdict.prepare.sample import Bits


@dataclass(frozen=True)
class StretchSums:
    """What is kept of a run over some consecutive slabs."""

    sums: Floats  # [statistic, 1, block]
    points: int  # that were summed
    lacking: list[Bits | None]  # for each slab, the points that the run lacks, if any


class Stretch(NamedTuple):
    """Some consecutive slabs of one run at one group. How a group is cut depends on its observations alone."""

    run: str | None  # its part of the file
    group: int
    number: int
    values: int
    sum_up: Callable[[], StretchSums]
    lead: Lead | None = None  # of a forecast


# Returns a stretch's sums, from wherever they are to be had; None to leave the stretch out.
Summer = Callable[[Stretch], StretchSums | None]


def sum_here(stretch: Stretch) -> StretchSums:
    """Read a stretch and sum it."""
    return stretch.sum_up()
