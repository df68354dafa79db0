"""The compiled steps from block sums to a standard error. Each row has a lane, so no other changes its digits."""

import math
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints, given
from simverdict.data.compiled import compiled
from simverdict.data.lanes import (
    LANES,
    Lanes,
    add_product,
    everywhere,
    lanes,
    load,
    log,
    room_for,
    sqrt,
    store,
    store_up_to,
)

TINY = 1e-300
LEAST_LOG_WEIGHT = -200.0  # which keeps the weights from the slow path for underflow
WIDTH = 10  # columns in a tile, each of which has its sums in a register


class Tiles(NamedTuple):
    """A matrix as `_multiply` reads it."""

    values: Floats  # [tile, row × column], filled up with zeros
    depths: Ints  # the rows of each tile that come before the last zeros


class Shapes(NamedTuple):
    """What the shapes of a spectrum make of the squared projections."""

    gains: Tiles  # the weights that standardise for each shape, and then others
    columns: Ints  # of the weights that estimate each shape's variance
    factors: Floats  # which turn those columns' sums into means
    biases: Floats  # of the log of each estimate
    variances: Floats  # of that log
    cosines: int  # their number


def tiles_of(matrix: Floats) -> Tiles:
    """Cut a matrix into tiles."""
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % WIDTH)))
    tiles = padded.reshape(len(padded), -1, WIDTH).swapaxes(0, 1)
    depths = len(padded) - np.argmax(np.any(tiles[:, ::-1], axis=2), axis=1)
    return Tiles(given(tiles.reshape(len(tiles), -1), 2), depths)


def scratch(blocks: int, shapes: Shapes) -> Floats:
    """Return room for the sums, the projections and the shapes' estimates of four rows."""
    return room_for(3 * LANES * max(blocks, shapes.cosines + WIDTH, shapes.gains.depths.size * WIDTH)).reshape(3, -1)


@compiled
def _add_five(sums: tuple[Lanes, ...], values: Lanes, tile: Floats, at: int) -> tuple[Lanes, ...]:
    return (
        add_product(sums[0], values, everywhere(tile[np.uint64(at)])),
        add_product(sums[1], values, everywhere(tile[np.uint64(at + 1)])),
        add_product(sums[2], values, everywhere(tile[np.uint64(at + 2)])),
        add_product(sums[3], values, everywhere(tile[np.uint64(at + 3)])),
        add_product(sums[4], values, everywhere(tile[np.uint64(at + 4)])),
    )


@compiled
def _multiply(rows: Floats, tiles: Tiles, found: Floats) -> None:
    """Fill `found` with four rows times a matrix. Both hold one column after another."""
    for number in range(tiles.depths.size):
        zero, tile = everywhere(0.0), tiles.values[number]
        first = second = (zero, zero, zero, zero, zero)
        for at in range(tiles.depths[number]):
            values = load(rows, at * LANES)
            first, second = _add_five(first, values, tile, at * WIDTH), _add_five(second, values, tile, at * WIDTH + 5)
        for at in range(5):
            store(found, (number * WIDTH + at) * LANES, first[at])
            store(found, (number * WIDTH + 5 + at) * LANES, second[at])


@compiled
def _column(matrix: Floats, rows: tuple[int, ...], at: int) -> Lanes:
    return lanes(matrix[rows[0], at], matrix[rows[1], at], matrix[rows[2], at], matrix[rows[3], at])


@compiled
def _raise_to_half(values: Floats, count: int, power: int, found: Floats) -> None:
    """Fill `found` with so many columns of `values` to the power of `power` / 2, by squaring those again and again."""
    for at in range(0, count * LANES, LANES):
        store(found, at, sqrt(load(values, at)) if power & 1 else everywhere(1.0))
    while power > 1:
        power //= 2
        for at in range(0, count * LANES, LANES):
            own = load(values, at)
            store(found, at, load(found, at) * own if power & 1 else load(found, at))
            store(values, at, own * own)


@compiled
def _mix(estimates: Floats, weights: Floats, shapes: Shapes, logs: Floats) -> tuple[Lanes, Lanes]:
    """Return the mean and variance of the log of the variance, over the shapes."""
    total = moment = spread = everywhere(0.0)
    for shape in range(shapes.biases.size):
        weight, estimate = load(weights, shape * LANES), load(estimates, shapes.columns[shape] * LANES)
        estimate = add_product(everywhere(TINY), estimate, everywhere(shapes.factors[shape]))
        centre = log(estimate) + everywhere(shapes.biases[shape])
        store(logs, shape * LANES, centre)
        total, moment = total + weight, add_product(moment, weight, centre)
    mean = moment / total
    for shape in range(shapes.biases.size):
        apart = load(logs, shape * LANES) - mean
        own = add_product(everywhere(shapes.variances[shape]), apart, apart)
        spread = add_product(spread, load(weights, shape * LANES), own)
    return mean, spread / total


@compiled
def mix_shapes(
    sums: Floats, cosines: Tiles, shapes: Shapes, handicaps: Floats, group: Ints, room: Floats, found: Floats
) -> None:
    """Fill `found[:, row]` with the mean and variance of the log variance, and the largest |sum|, which is its unit.

    A shape's weight is its sum of standardised powers, times `handicaps[group, shape]`, to the power of −J / 2.
    """
    count, last, floor = shapes.biases.size, len(sums) - 1, math.exp(2 * LEAST_LOG_WEIGHT / shapes.cosines)
    own, powers, estimates = room[0], room[1], room[2]
    for row in range(0, len(sums), LANES):
        rows, size = (row, min(row + 1, last), min(row + 2, last), min(row + 3, last)), everywhere(0.0)
        for block in range(sums.shape[1]):
            column = _column(sums, rows, block)
            store(own, block * LANES, column)
            size = max(size, abs(column))
        _multiply(own, cosines, powers)
        scale = everywhere(1.0) / (size + everywhere(TINY))  # so that no square overflows
        for at in range(0, shapes.cosines * LANES, LANES):
            store(powers, at, (load(powers, at) * scale) * (load(powers, at) * scale))
        _multiply(powers, shapes.gains, estimates)
        groups = (group[rows[0]], group[rows[1]], group[rows[2]], group[rows[3]]) if group.size else (0, 0, 0, 0)
        misfits, least = powers, everywhere(np.inf)
        for shape in range(count):
            misfit = (load(estimates, shape * LANES) + everywhere(TINY)) * _column(handicaps, groups, shape)
            store(misfits, shape * LANES, misfit)
            least = min(least, misfit)
        for at in range(0, count * LANES, LANES):
            store(misfits, at, max(least / load(misfits, at), everywhere(floor)))
        _raise_to_half(misfits, count, shapes.cosines, own)
        mean, spread = _mix(estimates, own, shapes, powers)
        for which, values in enumerate((mean, spread, size)):
            store_up_to(found[which], row, len(sums) - row, values)
