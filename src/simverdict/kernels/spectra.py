"""The compiled steps from block sums to a standard error. A row's digits do not depend on the other rows."""

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.compiled import compiled, compiled_in_any_order

TINY = 1e-300
WIDTH = 64  # columns in a tile
Four = tuple[float, float, float, float]


def tiles_of(matrix: Floats) -> Floats:
    """Return a matrix as `multiply` reads it: `[tile, row × column]`, filled up with zeros."""
    padded = np.pad(matrix, ((0, -len(matrix) % 4), (0, -matrix.shape[1] % WIDTH)))
    return np.ascontiguousarray(padded.reshape(len(padded), -1, WIDTH).swapaxes(0, 1)).reshape(-1, len(padded) * WIDTH)


@compiled
def _four(rows: Floats, row: int, first: int) -> Four:
    own, last = rows[min(row, len(rows) - 1)], rows.shape[1] - 1
    return own[first], own[min(first + 1, last)], own[min(first + 2, last)], own[min(first + 3, last)]


@compiled
def _dot(a: Four, b: Four) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])


@compiled
def multiply(rows: Floats, tiles: Floats, room: Floats, found: Floats) -> None:
    """Fill `found` with the rows times a matrix. `room` is for four rows of a tile."""
    for i in range(0, len(rows), 4):
        for tile in range(len(tiles)):
            for j in range(4 * WIDTH):
                room[j] = 0.0
            for k in range(0, rows.shape[1], 4):
                a, b = _four(rows, i, k), _four(rows, i + 1, k)
                c, d, own = _four(rows, i + 2, k), _four(rows, i + 3, k), tiles[tile, k * WIDTH :]
                for j in range(WIDTH):
                    column = own[j], own[WIDTH + j], own[2 * WIDTH + j], own[3 * WIDTH + j]
                    room[j] += _dot(a, column)
                    room[WIDTH + j] += _dot(b, column)
                    room[2 * WIDTH + j] += _dot(c, column)
                    room[3 * WIDTH + j] += _dot(d, column)
            for row in range(min(4, len(rows) - i)):
                totals, place = room[row * WIDTH :], found[i + row, tile * WIDTH : (tile + 1) * WIDTH]
                for j in range(place.size):
                    place[j] = totals[j]


@compiled
def square_relative(sums: Floats, projections: Floats, sizes: Floats) -> None:
    """Fill `sizes` with each row's largest |sum|, and square its projections over that, which cannot overflow."""
    for row in range(len(sums)):
        own, largest = sums[row], 0
        for at in range(own.size):  # as integers, which are compared many at a time, and put NaN last
            largest = max(largest, int(np.float64(abs(own[at])).view(np.int64)))
        sizes[row] = np.int64(largest).view(np.float64)
        found, scale = projections[row], 1 / (sizes[row] + TINY)
        for at in range(found.size):
            found[at] = (found[at] * scale) ** 2


@compiled
def weigh_shapes(logs: Floats, all_offsets: Floats, factor: float, found: Floats) -> None:
    """Fill `found` with the offsets + `factor` × the later half of each row of `logs`, less the row's greatest.

    There is one row of offsets for all, or one for each.
    """
    for row in range(len(found)):
        offsets = all_offsets[min(row, len(all_offsets) - 1)]
        own, weights, most = logs[row, offsets.size :], found[row], -np.inf
        for at in range(offsets.size):
            weights[at] = offsets[at] + factor * own[at]
        for at in range(offsets.size):
            most = max(most, weights[at])
        for at in range(offsets.size):  # the floor keeps exp from its slow path for underflow
            weights[at] = -200.0 if weights[at] - most < -200.0 else weights[at] - most


@compiled_in_any_order
def mix(logs: Floats, weights: Floats, biases: Floats, variances: Floats, found: Floats) -> None:
    """Fill `found[:, row]` with the mean and variance of a mixture whose parts have means `logs` + `biases`."""
    for row in range(len(weights)):
        own, weight, total, moment, spread = logs[row], weights[row], 0.0, 0.0, 0.0
        for at in range(weight.size):
            total, moment = total + weight[at], moment + weight[at] * (own[at] + biases[at])
        mean = moment / total
        for at in range(weight.size):
            spread += weight[at] * ((own[at] + biases[at] - mean) ** 2 + variances[at])
        found[0, row], found[1, row] = mean, spread / total
