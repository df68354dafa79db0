"""Means of a layout's points in bins along some of its axes, taken in pieces so that a large run needs no copies."""

import math

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.layout import Layout

POINTS_AT_ONCE = 1 << 18


class Binning:
    """The bin of each point of a layout, from which weighted means and extremes are taken."""

    def __init__(self, layout: Layout, weights: Floats | None, lookups: dict[int, Ints]) -> None:
        """`lookups` gives, for each axis that is kept, the bin of each position along it, or −1 to leave it out."""
        self._shape = tuple(int(lookup.max()) + 1 for lookup in lookups.values())
        self._size, self._weights = math.prod(self._shape), weights
        # An axis adds its bin times its stride to a label, or else so much that the point falls beyond all bins.
        labels = (
            np.zeros((1,) * len(layout.shape), np.int32) if layout.cells is None else np.zeros(layout.size, np.int32)
        )
        for number, (axis, lookup) in enumerate(lookups.items()):
            parts = np.where(lookup < 0, self._size, lookup * math.prod(self._shape[number + 1 :])).astype(np.int32)
            inner = layout.shape[axis + 1 :]
            if layout.cells is None:
                labels = labels + parts.reshape(-1, *(1 for _ in inner))
            else:
                for piece in _pieces(0, layout.size):
                    labels[piece] += parts[layout.cells[piece] // math.prod(inner) % lookup.size]
        labels = np.minimum(labels, self._size, out=labels)
        self._labels = np.broadcast_to(labels, layout.shape).reshape(-1) if layout.cells is None else labels
        inside = self._labels < self._size  # which may be one site of many
        self._pieces = _pieces(int(inside.argmax()), layout.size - int(inside[::-1].argmax()))
        self._mass = self._sums(np.broadcast_to(1.0, layout.size))

    def means(self, values: Floats) -> Floats:
        """Return the weighted mean of the values in each bin, or NaN where it holds no point."""
        empty = np.full(self._size, np.nan)
        return np.divide(self._sums(values), self._mass, out=empty, where=self._mass > 0).reshape(self._shape)

    def bin_of(self, point: int) -> int:
        """Return the bin of a point, or −1 if it is left out."""
        return int(self._labels[point]) if self._labels[point] < self._size else -1

    def extremes(self, values: Floats) -> Floats:
        """The least and the greatest value of each bin."""
        ends = np.array([[np.inf], [-np.inf]]).repeat(self._size + 1, axis=1)
        for piece in self._pieces:
            np.minimum.at(ends[0], self._labels[piece], values[piece])
            np.maximum.at(ends[1], self._labels[piece], values[piece])
        return np.where(self._mass > 0, ends[:, :-1], np.nan)

    def _sums(self, values: Floats) -> Floats:
        sums = np.zeros(self._size + 1)
        for piece in self._pieces:
            terms = values[piece] if self._weights is None else values[piece] * self._weights[piece]
            sums += np.bincount(self._labels[piece], terms, self._size + 1)
        return sums[:-1]


def _pieces(start: int, stop: int) -> list[slice]:
    return [slice(at, min(at + POINTS_AT_ONCE, stop)) for at in range(start, stop, POINTS_AT_ONCE)]
