"""Whether the residuals' mean bends, or their spread changes, along the fitted line."""

import math

import numpy as np

from simverdict.stats.arrays import Floats, Record, weighted_sum
from simverdict.stats.blocks import Blocks
from simverdict.stats.line import Line, Piece, times
from simverdict.stats.sampling import even_sample, quantiles

ALIASED = 1e-10  # share of a power's squares left by the lower powers, below which it adds nothing


def linearity(blocks: Blocks, line: Line) -> Record:
    """Ramsey's RESET with powers 2 and 3, and the same bend against its error from block sums."""
    terms, gain, (constant, linear, square, cube) = _best_bend(line)
    if not terms:
        return {}

    def pull(piece: Piece) -> list[Floats]:
        bend = ((cube * piece.position + square) * piece.position + linear) * piece.position + constant
        return [times(bend * (piece.residuals - bend), piece.precision)]

    share, left_df = min(gain / line.residual_squares, 1.0), line.df - terms
    se, df = blocks.standard_error(line.block_sums(blocks, pull)[0] / line.residual_squares)
    return {
        "linearity_f": _ratio(share * left_df, (1 - share) * terms),
        "linearity_terms": float(terms),
        "linearity_share": share,
        "linearity_robust_f": _ratio(share**2 * left_df / line.size, se**2 * terms),
        "linearity_robust_df": float(min(df, left_df)),
    }


def equal_variance(blocks: Blocks, line: Line) -> Record:
    """Koenker's Breusch-Pagan statistic, the same trend against its error from block sums, and the thirds."""
    size, scale = line.size, line.size / line.residual_squares

    def excess(piece: Piece) -> Floats:
        return times(piece.residuals * piece.residuals, piece.precision) * scale - 1

    sums = np.zeros(4)
    for piece in line.pieces():
        values, position = excess(piece), times(piece.position, piece.importance)
        sums += (position.sum(), position @ piece.position, position @ values, times(values, piece.importance) @ values)
    centre, second, covariance, variance = (sums / size).tolist()
    if variance < ALIASED:
        return {}
    trend = covariance / (second - centre**2)

    def pull(piece: Piece) -> list[Floats]:
        position = piece.position - centre
        return [position * (excess(piece) - trend * position)]

    se, df = blocks.standard_error(line.block_sums(blocks, pull)[0])
    return {
        "equal_variance_bp": size * trend * covariance / variance,
        "equal_variance_robust_f": _ratio((covariance * size) ** 2 * line.df / size, se**2),
        "equal_variance_robust_df": float(min(df, line.df)),
    } | _thirds(line.piece(even_sample(size)))


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom > 0 else math.inf if top else 0.0


def _best_bend(line: Line) -> tuple[int, float, list[float]]:
    """How many powers add to the line, the squares that they explain, and their polynomial from the constant up."""
    sums = np.zeros(6)
    for piece in line.pieces():
        squares = piece.position * piece.position
        cubes = squares * piece.position
        two, three = times(squares, piece.weights), times(cubes, piece.weights)
        sums += (
            two @ piece.position,
            two @ squares,
            two @ cubes,
            three @ cubes,
            two @ piece.residuals,
            three @ piece.residuals,
        )
    third, fourth, fifth, sixth, with_square, with_cube = (sums / line.total).tolist()
    # Gram-Schmidt on the moments: the position has mean 0 and variance 1, and the residuals are orthogonal to both.
    square_left = fourth - third**2 - 1
    if square_left <= ALIASED * fourth:
        return 0, 0.0, [0.0] * 4
    shared = (fifth - third * fourth - third) / square_left
    cube_left = sixth - fourth**2 - third**2 - shared**2 * square_left
    terms = 2 if cube_left > ALIASED * sixth else 1
    cube = (with_cube - shared * with_square) / cube_left if terms == 2 else 0.0
    square = with_square / square_left - shared * cube
    gain = max(square * with_square + cube * with_cube, 0) * line.total
    return terms, gain, [-square - cube * third, -square * third - cube * fourth, square, cube]


def _thirds(sample: Piece) -> Record:
    """The residuals' SD in thirds of the run's values, and Levene's F of their distances from the line."""
    position, weights = sample.position, sample.importance
    first, second = quantiles(position, weights, np.array([1 / 3, 2 / 3]))
    # Repeated values stay together, which may leave only two groups.
    low = position < first if first == position.max() else position <= first
    high = position > second if second < position.max() else position == second
    sizes = np.abs(sample.evened())
    powers = np.stack([np.ones(sizes.size), sizes, sizes * sizes])
    totals = times(powers, weights) @ np.stack([low, ~(low | high), high], axis=1).astype(np.float64)
    groups = [group for group in totals.T.tolist() if group[0]]
    if len(groups) < 2:
        return {}
    weight, total, squares = totals.sum(axis=1).tolist()
    explained = sum(group[1] ** 2 / group[0] for group in groups)
    count = sizes.size if weights is None else weight**2 / weighted_sum(weights, weights)
    between, within = max(explained - total**2 / weight, 0), squares - explained
    variances = [group[2] / group[0] for group in groups]
    outer = (variances[0], variances[-1])
    return {
        "equal_variance_ratio": math.sqrt(_ratio(max(outer), min(outer))),
        "equal_variance_widest": math.sqrt(_ratio(max(variances), min(variances))),
        "equal_variance_levene": _ratio(between * max(count - len(groups), 0), within * (len(groups) - 1)),
        "equal_variance_levene_groups": float(len(groups)),
        "equal_variance_levene_points": float(count),
    }
