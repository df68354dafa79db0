"""Sums over blocks that are compact in space and time, and standard errors from them that allow for dependence."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data.arrays import Floats, Ints, given, part
from simverdict.data.layout import Layout
from simverdict.data.stretches import Labels, Stretches
from simverdict.uncertainty.spectrum import TINY, Spectrum, spectrum_of
from simverdict.uncertainty.tiling import Tiling, tile

if TYPE_CHECKING:
    from simverdict.kernels.spectra import Tiles

POINTS_PER_PIECE = 65_536  # a few arrays of this length stay in the processor's cache


@dataclass(frozen=True)
class Piece:
    """Consecutive points, so that large runs are summed without temporaries of their full size."""

    points: slice
    stretches: Stretches
    weights: Floats | None  # of each point
    count: int  # of the blocks

    @classmethod
    def of(cls, span: slice, labels: Labels, weights: Floats | None, count: int) -> "Piece":
        """Return a span of the points that have these blocks and weights."""
        return cls(span, Stretches.of(span.start or 0, labels[span], part(weights, span)), part(weights, span), count)

    @cached_property
    def weight(self) -> Floats:
        """The weight of its points in each block."""
        return self.stretches.weight_by_block(self.count)

    def sums(self, values: Floats) -> Floats:
        """Return the weighted sum in each block, along the last axis, of values at this piece's points."""
        from simverdict.kernels.passes import add_by_block

        sums = np.zeros((*values.shape[:-1], self.count))
        add_by_block(given(values, 2), self.stretches, sums.reshape(-1, self.count))
        return sums


@dataclass(frozen=True)
class Direction:
    """One way in which blocks can be far apart, such as time or space, with the cosines along it."""

    spectrum: Spectrum
    cosines: Floats  # (blocks, J), constant across any other direction

    @cached_property
    def tiles(self) -> "Tiles":
        """The cosines, as the compiled loops read them."""
        from simverdict.kernels.spectra import tiles_of

        return tiles_of(self.cosines)


class Blocks:
    """A layout's points cut into at most 256 compact blocks, whose sums give standard errors.

    Where both time and space are cut, the variance of a total is the sum of an estimate along each. That holds when
    a place's error lasts for ever and when a moment's error is felt everywhere, and is twice too large under neither.
    """

    def __init__(self, layout: Layout, weights: Floats | None, tiling: Tiling | None = None) -> None:
        tiling = tiling or tile(layout, weights)
        spans = [slice(start, start + POINTS_PER_PIECE) for start in range(0, layout.size, POINTS_PER_PIECE)]
        occupied = np.zeros(prod(map(prod, tiling.lattices)), bool)
        for span in spans:
            occupied[tiling.labels[span]] = True
        self._lattices, self.axes = tiling.lattices, tiling.axes
        self.tiles = np.flatnonzero(occupied)  # the label that the tiling gives each block
        self.count: int = self.tiles.size
        self.labels: Labels = tiling.labels
        if not occupied.all():
            self.labels = (np.cumsum(occupied) - 1).astype(np.uint8)[tiling.labels]
        self.pieces = [Piece.of(span, self.labels, weights, self.count) for span in spans]
        self.weight: Floats = sum((piece.weight for piece in self.pieces), np.zeros(self.count))

    @property
    def positions(self) -> tuple[Ints, ...]:
        """For each direction, the flat index of each block in that direction's lattice."""
        return np.unravel_index(self.tiles, [prod(lattice) for lattice in self._lattices])

    @cached_property
    def form(self) -> Hashable:
        """What blocks have in common whose `directions`, and so whose standard errors, are the same."""
        return tuple(self._lattices), self.tiles.tobytes()

    @cached_property
    def directions(self) -> list[Direction]:
        """The directions in which the points were cut, each with its cosines at these blocks."""
        spectra = [spectrum_of(lattice) for lattice in self._lattices]
        return [Direction(each, each.cosines[cell]) for each, cell in zip(spectra, self.positions, strict=True)]

    def sums(self, values: Floats) -> Floats:
        """Return the weighted sum of the values in each block, along the last axis."""
        first, *rest = self.pieces
        total = first.sums(values[..., first.points])
        for piece in rest:
            total += piece.sums(values[..., piece.points])
        return total

    def centred(self, sums: Floats) -> Floats:
        """Return block sums (the last axis) as they would be had the values' mean been subtracted first."""
        from simverdict.kernels.passes import centre_each

        assert sums.shape[-1] == self.count
        centre_each(rows := given(sums, 2), self.share, found := np.empty(rows.shape))
        return found.reshape(sums.shape)

    @cached_property
    def share(self) -> Floats:
        """Each block's share of the total weight."""
        return self.weight / self.weight.sum()

    def standard_error(self, sums: Floats) -> tuple[float, float]:
        """Return the standard error of a total and its degrees of freedom, from block sums of centred values."""
        errors, df = self.standard_errors(sums[None])
        return float(errors[0]), float(df[0])

    def standard_errors(self, sums: Floats) -> tuple[Floats, Floats]:
        """Return the standard error of each row's total and its degrees of freedom, from centred block sums.

        Blocks lie along the last axis. No row's digits depend on the other rows.
        """
        if self.count < 2:
            return np.full(sums.shape[:-1], np.nan), np.ones(sums.shape[:-1])
        return errors_along(self.directions, sums, [each.spectrum.log_prior for each in self.directions])


def errors_along(
    directions: list[Direction], sums: Floats, log_priors: list[Floats], group: Ints | None = None
) -> tuple[Floats, Floats]:
    """Return the standard error of each row's total and its df, under a prior on the shapes in each direction.

    Given each row's `group`, there is a prior for each of those.
    """
    parts = [at.spectrum.variances(sums, at.tiles, own, group) for at, own in zip(directions, log_priors, strict=True)]
    variances, df = add_variances([part[:2] for part in parts])
    return np.sqrt(variances) * parts[0][2], df


def jackknifed(without: Floats, blocks: Blocks) -> Floats:
    """Return each block's centred influence, from a statistic's change when that block (the last axis) is left out.

    For a mean this is the usual influence. For a ratio it is larger where one block, such as a flood, holds most of
    both terms, which a derivative would miss.
    """
    return blocks.centred(without * (blocks.share - 1))


def unit_rows(sums: Floats) -> tuple[Floats, Floats]:
    """Return each row divided by its largest size, so that squares neither overflow nor vanish; and those sizes."""
    sizes = np.abs(sums).max(axis=-1)
    return sums / (sizes[..., None] + TINY), sizes


def add_variances(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The sum of independent variance estimates, each with degrees of freedom, and Satterthwaite's for the sum."""
    if len(parts) == 1:
        return parts[0]
    total = sum((variance for variance, _ in parts[1:]), parts[0][0])
    doubts = [np.square((variance + TINY) / (total + len(parts) * TINY)) / df for variance, df in parts]
    return total, 1 / sum(doubts[1:], doubts[0])
