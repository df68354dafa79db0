"""Blocks that sites and targets have in common.

Sites share their weather, so their influences are added up on common stretches of time before any variance is taken.
Maps are added up on common tiles. What has nothing in common with the rest adds its variance.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.layout import Layout
from simverdict.uncertainty.blocks import Blocks, add_variances
from simverdict.uncertainty.dependence import Dependence
from simverdict.uncertainty.tiling import MOST_BLOCKS


class Placed(NamedTuple):
    """Where one site's blocks lie in one direction."""

    kind: str  # blocks of one kind can lie together: dates, places, depths
    centres: Floats  # [block], or [block, 2] for places
    mass: Floats  # each block's share of the site


class JoinedBlocks(Blocks):
    """The blocks that several sites have in common, one kind after another.

    Of the methods of `Blocks`, only those for standard errors apply.
    """

    def __init__(self, sites: Sequence[Sequence[Placed]], weights: Floats) -> None:
        kinds: dict[str, list[tuple[int, Placed]]] = defaultdict(list)
        for site, directions in enumerate(sites):
            for placed in directions:
                kinds[placed.kind].append((site, placed._replace(mass=placed.mass * weights[site])))
        self.parts: list[tuple[slice, Blocks]] = []
        self.count = 0
        self._homes: list[list[Ints]] = [[] for _ in sites]
        for members in kinds.values():
            blocks, homes = _common([placed for _, placed in members])
            for (site, _), home in zip(members, homes, strict=True):
                self._homes[site].append(home + self.count)
            self.parts.append((slice(self.count, self.count + blocks.count), blocks))
            self.count += blocks.count

    def add(self, total: Floats, site: int, influences: Floats) -> None:
        """Add a site's influences, `[run, its block]`, in place to `total`, `[run, common block]`."""
        for home in self._homes[site]:
            cells = home + self.count * np.arange(len(total))[:, None]
            np.add.at(total.reshape(-1), cells.ravel(), influences.ravel())

    def standard_errors(self, sums: Floats) -> tuple[Floats, Floats]:
        """Return the standard error of each row's total and its degrees of freedom, adding the kinds' variances."""
        return _together([blocks.standard_errors(sums[..., part]) for part, blocks in self.parts])


def _common(members: list[Placed]) -> tuple[Blocks, list[Ints]]:
    distinct, which = np.unique(np.concatenate([each.centres for each in members]), axis=0, return_inverse=True)
    if distinct.ndim == 2:
        blocks = Blocks(Layout(("place",), (len(distinct),), None, distinct), None)
        labels = blocks.labels.astype(np.int64)
    else:
        labels = np.arange(distinct.size)
        if distinct.size > MOST_BLOCKS:
            mass = np.bincount(which, np.concatenate([each.mass for each in members]))
            shares = (np.cumsum(mass) - mass / 2) / mass.sum()
            labels = np.unique((shares * MOST_BLOCKS).astype(np.int64), return_inverse=True)[1]
        blocks = Blocks(Layout.series(int(labels[-1]) + 1), None)
    return blocks, np.split(labels[which.ravel()], np.cumsum([len(each.centres) for each in members])[:-1])


def _together(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    variances, df = add_variances([(np.nan_to_num(errors) ** 2, df) for errors, df in parts])
    return np.sqrt(variances), df


@dataclass(frozen=True)
class JoinedDependence:
    """The dependence within each kind of common block. The kinds are independent of each other."""

    parts: list[tuple[slice, Dependence]]

    @property
    def independent_blocks(self) -> list[float]:
        """How many independent blocks all kinds are worth together, as a list of one number."""
        return [sum(min(each.independent_blocks) for _, each in self.parts)]

    @property
    def enough(self) -> bool:
        """Whether any kind has enough independent blocks for the shape of its dependence to be trusted."""
        return any(each.enough for _, each in self.parts)

    def standard_errors(self, differences: Floats) -> tuple[Floats, Floats]:
        """Return the standard error of each row's total and its degrees of freedom, adding the kinds' variances."""
        return _together([each.standard_errors(differences[:, part]) for part, each in self.parts])

    def loadings(self, differences: Floats) -> Floats:
        """Return rows whose inner products estimate the covariances of the totals of these block influences."""
        return np.hstack([each.loadings(differences[:, part]) for part, each in self.parts])


AnyDependence = Dependence | JoinedDependence


def learn_dependence(differences: Floats, blocks: Blocks) -> AnyDependence:
    """Estimate the dependence between blocks, plain or joined, from their influences on gaps between runs."""
    if not isinstance(blocks, JoinedBlocks):
        return Dependence.learn(differences, blocks)
    parts = [(part, Dependence.learn(differences[:, part], each)) for part, each in blocks.parts if each.count > 1]
    return JoinedDependence(parts) if parts[1:] else parts[0][1]
