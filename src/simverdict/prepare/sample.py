"""What is kept of observations that are streamed: their lattice, a sample of it, and which points count."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.field import Coordinates
from simverdict.data.selection import Selection, everything, shape_of, tiles, with_range
from simverdict.prepare.pairing.layers import Layer

SAMPLE_POINTS, SAMPLE_TIMES, SAMPLE_LEVELS = 1 << 20, 64, 8
Bits = NDArray[np.uint8]  # a mask, packed eight points to a byte
Read = Callable[[Selection], Floats]  # the flat, prepared values of a selection of the lattice


@dataclass(frozen=True, eq=False)
class Streamed:
    """The lattice that a sample of observations stands for."""

    coords: Coordinates  # of all the prepared points, with those that are missing
    picks: list[Ints]  # the sample's positions on each axis
    slab_values: int
    stored_usable: Bits  # see `usable`; only the first position of the first axis, if all are alike
    checksums: Ints  # of each of the `slabs`, to tell whether the file is still the one that was prepared
    mask: Layer | None = None
    weights: Layer | None = None

    @property
    def usable(self) -> Bits:
        """Which points count, packed along the last axis."""
        return np.broadcast_to(self.stored_usable, (self.coords.shape[0], *self.stored_usable.shape[1:]))

    @cached_property
    def layers_last(self) -> bool:
        """Whether the first axis is time, and the mask and weights do not change along it."""
        layers = filter(None, (self.mask, self.weights))
        return self.coords.axes[0].role == "time" and not any(each.field.coords.axis("time") for each in layers)

    @property
    def sample_coords(self) -> Coordinates:
        """The coordinates of the sample, which is a lattice too."""
        axes = zip(self.coords.axes, self.picks, strict=True)
        return replace(self.coords, axes=tuple(axis.select(picked) for axis, picked in axes))

    def slabs(self) -> Iterator[Selection]:
        """Yield the selections in which the lattice is read, in the order of its points. Rows are never cut."""
        return tiles(everything(self.coords), max(self.slab_values, self.coords.shape[-1]))

    def take_sample(self, values: np.ndarray, slab: Selection, sample: np.ndarray) -> None:
        """Copy those of a slab's values that belong to the sample into their places in it."""
        spans = [slice(*np.searchsorted(at, [on.start, on.stop])) for at, on in zip(self.picks, slab, strict=True)]
        local = [at[span] - on.start for at, span, on in zip(self.picks, spans, slab, strict=True)]
        sample[tuple(spans)] = values.reshape(shape_of(slab))[np.ix_(*local)]

    @cached_property
    def nearest_picks(self) -> list[Ints]:
        """For each position on each axis, the nearest of the sample's."""
        found = []
        for axis, picks in zip(self.coords.axes, self.picks, strict=True):
            if axis.mesh:
                from scipy.spatial import KDTree

                places = axis.of_mesh(axis.mesh.centres)
                found.append(KDTree(places[picks]).query(places)[1])
            else:
                found.append(np.searchsorted((picks[1:] + picks[:-1]) / 2, np.arange(axis.size)))
        return found

    def read_sample(self, read: Read) -> Floats:
        """Return a run's values on the sample's lattice, reading only the times or rows that hold any."""
        sample = np.full([each.size for each in self.picks], np.nan)
        for slab in self.slabs():
            first = self.picks[0][(self.picks[0] >= slab[0].start) & (self.picks[0] < slab[0].stop)].tolist()
            parts = [with_range(slab, 0, slice(at, at + 1)) for at in first]
            for part in (
                [slab] if len(self.picks) == len(self.coords.space) or 2 * len(first) > shape_of(slab)[0] else parts
            ):
                self.take_sample(read(part), part, sample)
        return sample.reshape(-1)


def pick_sample(coords: Coordinates, inside: Bools | None) -> list[Ints]:
    """Return the positions of a sample on each axis: rows and columns evenly, and one time from each of some stretches.

    Times are drawn, so as not to keep step with a daily or yearly cycle. Rows and columns keep within those
    that have a cell `inside` the mask. The faces of a mesh are drawn as times are, from those inside.
    """
    rng, picks, shape = np.random.default_rng(0), [], [axis.size for axis in coords.space]

    def drawn(size: int, most: int) -> Ints:
        edges = np.arange(min(most, size) + 1) * size // min(most, size)
        return rng.integers(edges[:-1], edges[1:])

    lines = [np.arange(size) for size in shape]
    if inside is not None and inside.any():
        lines = [np.flatnonzero(inside.reshape(shape).any(axis=axis)) for axis in ((1, 0) if coords.spatial else [()])]
    in_map = math.prod(each.size for each in lines)
    for axis in coords.axes[: -len(shape)]:
        picks.append(
            drawn(axis.size, max(SAMPLE_TIMES if axis.role == "time" else SAMPLE_LEVELS, SAMPLE_POINTS // in_map))
        )
    cells = max(SAMPLE_POINTS // math.prod(each.size for each in picks), 1)
    if not coords.spatial:
        return [*picks, lines[0][drawn(in_map, cells)]]
    stride = math.ceil(math.sqrt(in_map / cells))
    return [*picks, *(each[min(stride, each.size) // 2 :: stride] for each in lines)]
