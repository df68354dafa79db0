"""Where a site's blocks lie in time and space, so that they can be joined with other sites'."""

from collections.abc import Hashable
from functools import lru_cache

import numpy as np

from simverdict.data.field import Axis
from simverdict.data.layout import Layout
from simverdict.data.wording import bare
from simverdict.prepare.observed import PreparedObservations
from simverdict.uncertainty.blocks import Blocks
from simverdict.uncertainty.joined import Placed


def place_blocks(observed: PreparedObservations, layout: Layout, blocks: Blocks) -> list[Placed]:
    """Return the middle of each of a group's blocks, in each direction in which they are cut."""
    if layout.key is None or blocks.pieces[0].weights is not None:
        return _placed(observed, layout, blocks)
    if not (kept := _kept(blocks, layout.key, observed.lattice.axes)):
        kept += _placed(observed, layout, blocks)
    return kept


@lru_cache(maxsize=128)
def _kept(blocks: Blocks, points: Hashable, axes: tuple[Axis, ...]) -> list[Placed]:
    """Sites often have the very same axes and points. Others may have their blocks, but lie elsewhere."""
    return []


def _placed(observed: PreparedObservations, layout: Layout, blocks: Blocks) -> list[Placed]:
    cells = np.arange(layout.size) if layout.cells is None else layout.cells
    coordinates, found = observed.lattice_coordinates(), []
    for axes, position in zip(blocks.axes, blocks.positions, strict=True):
        along = [cells // int(np.prod(layout.shape[axis + 1 :])) % layout.shape[axis] for axis in axes]
        name = observed.axis_names[axes[0]]
        values, kind = [coordinates[axis][at] for axis, at in zip(axes, along, strict=True)][::-1], bare(name)
        if layout.axes[axes[0]] in ("place", "mesh") and layout.xy is not None and np.isfinite(layout.xy).all():
            values = list(layout.xy[along[0]].T)
        if len(values) == 2 or any(axis.step for axis in observed.lattice.axes if axis.name == name):
            kind = "places" if len(values) == 2 else "dates"
        totals = np.bincount(position, blocks.weight)[position]
        centres = np.column_stack([np.bincount(position, blocks.sums(each))[position] / totals for each in values])
        found.append(Placed(kind, centres if len(values) == 2 else centres[:, 0], blocks.share))
    return found
