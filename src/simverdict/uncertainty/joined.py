"""Blocks that sites and targets have in common.

Sites share their weather, so their influences are added up on common stretches of time before any variance is taken.
Maps are added up on common tiles. What has nothing in common with the rest adds its variance.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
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
                kinds[placed.kind].append((site, placed))
        self.parts: list[tuple[slice, Blocks]] = []
        self.count = 0
        self._homes: list[list[Ints]] = [[] for _ in sites]
        for members in kinds.values():
            blocks, labels, places = _common([placed for _, placed in members], weights[[site for site, _ in members]])
            homes = {key: labels[own] + self.count for key, own in {id(own): own for own in places}.items()}
            for (site, _), own in zip(members, places, strict=True):
                self._homes[site].append(homes[id(own)])
            self.parts.append((slice(self.count, self.count + blocks.count), blocks))
            self.count += blocks.count

    def total(self, runs: int, influences_at: Callable[[int], Floats]) -> Floats:
        """Add up all sites' influences, `[run, its block]`, which may be overwritten, on the common blocks."""
        total, alike = np.zeros((runs, self.count)), defaultdict[tuple[int, ...], list[int]](list)
        for site, homes in enumerate(self._homes):
            alike[tuple(map(id, homes))].append(site)
        for sites in alike.values():
            self.add(total, sites[0], reduce(iadd, map(influences_at, sites)))
        return total

    def add(self, total: Floats, site: int, influences: Floats) -> None:
        """Add a site's influences, `[run, its block]`, in place to `total`, `[run, common block]`."""
        for home in self._homes[site]:
            cells = home + self.count * np.arange(len(total))[:, None]
            np.add.at(total.reshape(-1), cells.ravel(), influences.ravel())

    def standard_errors(self, sums: Floats) -> tuple[Floats, Floats]:
        """Return the standard error of each row's total and its degrees of freedom, adding the kinds' variances."""
        return _together([blocks.standard_errors(sums[..., part]) for part, blocks in self.parts])


def among_distinct(centres: Sequence[Floats]) -> tuple[Floats, list[Ints]]:
    """Return the distinct centres in order, and the places among them of each site's. Sites may share one array."""
    arrays = {id(each): each for each in centres}
    joined = np.concatenate(list(arrays.values()))
    distinct, which = np.unique(joined, axis=0 if joined.ndim == 2 else None, return_inverse=True)
    places = dict(zip(arrays, np.split(which.ravel(), np.cumsum([*map(len, arrays.values())])[:-1]), strict=True))
    return distinct, [places[id(each)] for each in centres]


def _common(members: list[Placed], weights: Floats) -> tuple[Blocks, Ints, list[Ints]]:
    """Return the common blocks, the block of each distinct centre, and each site's places among those."""
    distinct, places = among_distinct([each.centres for each in members])
    if distinct.ndim == 2:
        blocks = Blocks(Layout(("place",), (len(distinct),), None, distinct), None)
        return blocks, blocks.labels.astype(np.int64), places
    labels = np.arange(distinct.size)
    if distinct.size > MOST_BLOCKS:
        masses = np.concatenate([each.mass for each in members]) * np.repeat(weights, [*map(len, places)])
        mass = np.bincount(np.concatenate(places), masses)
        shares = (np.cumsum(mass) - mass / 2) / mass.sum()
        labels = np.unique((shares * MOST_BLOCKS).astype(np.int64), return_inverse=True)[1]
    return Blocks(Layout.series(int(labels[-1]) + 1), None), labels, places


def _together(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    variances, df = add_variances([(np.nan_to_num(errors) ** 2, df) for errors, df in parts])
    return np.sqrt(variances), df


@dataclass(frozen=True)
class JoinedDependence:
    """The dependence within each kind of common block. The kinds are independent of each other."""

    parts: list[tuple[slice, Dependence]]

    @property
    def independent_blocks(self) -> Floats:
        """How many independent blocks all kinds are worth together, as if in one direction."""
        return np.sum([each.independent_blocks.min(axis=0, keepdims=True) for _, each in self.parts], axis=0)

    @property
    def enough(self) -> Bools:
        """Whether any kind has enough independent blocks for the shape of its dependence to be trusted."""
        return np.any([each.enough for _, each in self.parts], axis=0)

    def standard_errors(self, differences: Floats, group: Ints) -> tuple[Floats, Floats]:
        """Return the standard error of each row's total and its degrees of freedom, adding the kinds' variances."""
        return _together([each.standard_errors(differences[:, part], group) for part, each in self.parts])

    def loadings(self, differences: Floats, group: Ints) -> Floats:
        """Return rows whose inner products estimate the covariances of the totals of these block influences."""
        return np.hstack([each.loadings(differences[:, part], group) for part, each in self.parts])


AnyDependence = Dependence | JoinedDependence


def learn_dependence(differences: Floats, group: Ints, blocks: Blocks) -> AnyDependence:
    """Estimate the dependence between blocks, plain or joined, from their influences on gaps between runs."""
    if not isinstance(blocks, JoinedBlocks):
        return Dependence.learn(differences, group, blocks)
    parts = [(at, Dependence.learn(differences[:, at], group, each)) for at, each in blocks.parts if each.count > 1]
    return JoinedDependence(parts) if parts[1:] else parts[0][1]
