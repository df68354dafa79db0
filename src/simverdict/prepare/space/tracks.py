"""Sampling a run along a track, where each point has a place and a time of its own."""

import math
from collections.abc import Mapping
from itertools import product

import numpy as np

from simverdict.data import limits
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Coordinates
from simverdict.data.selection import Selection, points_in, shape_of, size_of, spanning, window
from simverdict.prepare.operation import Apply, Operation
from simverdict.prepare.space import regrid

# For each observed position on an axis: the run's two around it, and the second's share, or NaN if it is out of reach.
Between = tuple[Ints, Ints, Floats]


def along_track(
    target: Coordinates, coords: Coordinates, method: str, others: Mapping[int, tuple[int, Between]]
) -> tuple[Operation, tuple[str, ...]]:
    """Return the operation that gives a run's value at each point of a track, and notes on it.

    `others` has, by the position of each of the run's axes but those of its maps, the observed axis and its places on
    it. Only the maps around each point's own time are sampled there, so the work grows as the track does.
    """
    places, place = _places(target)
    matrix = regrid.point_weights(target, coords, places, method)
    in_map = [coords.axes.index(axis) for axis in coords.space]
    along = {j: (target.along(i), between) for j, (i, between) in others.items()}
    inside = np.diff(matrix.indptr)[place] > 0
    reached = np.all([inside, *(~np.isnan(between[2][at]) for at, between in along.values())], axis=0)

    def uses(wanted: Selection) -> Selection:
        points = points_in(target, wanted)
        points = points[reached[points]] if reached[points].any() else np.flatnonzero(reached)[:1]
        cells = np.unravel_index(matrix[np.unique(place[points])].indices, [coords.shape[j] for j in in_map])
        spans = dict(zip(in_map, map(spanning, cells), strict=True))
        for j, (at, (lower, upper, _)) in along.items():
            spans[j] = spanning(np.append(lower[at[points]], upper[at[points]]))
        return tuple(spans.get(j, slice(0, 1)) for j in range(len(coords.axes)))

    def between(used: Selection, wanted: Selection) -> Apply:
        limits.check_values(shape_of(used))
        every, listed = points_in(target, wanted), window(coords, used).cells
        points = every[found := reached[every]]
        strides = [math.prod(shape_of(used)[j + 1 :]) for j in range(len(used))]
        weights = matrix[place[points]].tocoo()
        cells = np.unravel_index(weights.col, [coords.shape[j] for j in in_map])
        in_a_map = sum((at - used[j].start) * strides[j] for j, at in zip(in_map, cells, strict=True))
        ends = []
        for j, (at, around) in along.items():
            lower, upper, share = (each[at[points]] for each in around)
            sides = [(lower, 1 - share), (upper, share)] if share.any() else [(lower, 1 - share)]
            # The map with no share is not looked at, as it may have a gap.
            ends.append(
                [
                    ((np.where(part > 0, end, np.where(share > 0, upper, lower)) - used[j].start) * strides[j], part)
                    for end, part in sides
                ]
            )
        weigh = regrid.ignoring_gaps(
            lambda values: np.asarray(np.bincount(weights.row, weights.data * values, points.size), np.float64)
        )

        def sample(values: Floats) -> Floats:
            if listed is not None:
                given, values = values, np.full(size_of(used), np.nan)
                values[listed] = given
            result = np.where(found, 0.0, np.nan)
            for corner in product(*ends):
                start = sum((offset for offset, _ in corner), np.zeros(points.size, np.int64))
                result[found] += weigh(values[start[weights.row] + in_a_map]) * math.prod(part for _, part in corner)
            return result

        return sample

    return Operation(coords, target, uses, between), regrid.outside_note(inside, "point")


def _places(target: Coordinates) -> tuple[Floats, Ints]:
    """Return x and y of the places on a track, and which of them each point is at."""
    time = target.position("time")
    if (path := target.axes[time].path) is not None:
        return path, target.along(time)
    row, column = target.plane
    flat = target.along(target.position("row")) * column.size + target.along(target.position("column"))
    places, place = np.unique(flat, return_inverse=True)
    return np.column_stack([column.coordinates[places % column.size], row.coordinates[places // column.size]]), place
