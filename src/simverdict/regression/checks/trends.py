"""Whether the residuals' mean bends, or their spread changes, along the fitted line.

`by_blocks` is false where weights are equal and a run's residuals show no dependence, so each point counts for itself.
"""

import numpy as np

from simverdict.data.arrays import Floats, PerRun, column, given, inverse
from simverdict.regression.line import SLIGHT_LEVERAGE, Lines, Piece
from simverdict.regression.sampling import effective_count, quantiles, ranks_of
from simverdict.uncertainty.blocks import Blocks

ALIASED = 1e-10  # share of a power's squares left by the lower powers, below which it adds nothing

Found = dict[str, PerRun]  # some fields of a CheckRecord


def only(defined: PerRun, found: Found) -> Found:
    """Return the statistics with NaN for each run that is not `defined`."""
    return found if defined.all() else {name: np.where(defined, values, np.nan) for name, values in found.items()}


def bend_and_spread(
    lines: Lines, moments: Floats, powers: Floats, blocks: Blocks, by_blocks: PerRun, rising: Floats | None
) -> Found:
    """Return the statistics of the checks of linearity and of equal variance, in one pass over the points.

    `powers` are the first four sums of `add_residual_powers`, and `moments` the rest: six for the bend, then three for
    the spread.
    """
    from simverdict.kernels.passes import add_trends, scratch

    basis, slopes, terms = _bends(moments[:6] / lines.total)
    bend = basis[0] * slopes[0] + basis[1] * slopes[1]
    levered = (sum(_cubic(each, lines.ends) ** 2 for each in basis) > SLIGHT_LEVERAGE * column(lines.total)).any(axis=1)
    cubics = np.array([bend, *(basis * np.sqrt(levered / lines.total))])
    sample, shares = lines.sample, np.array([1 / 3, 1 / 2, 2 / 3, 1])
    if rising is None:
        first, middle, last = quantiles(sample.position, sample.importance, shares[:3]).T
        top = sample.position.max(axis=-1)
    else:
        first, middle, last, top = lines.standardised(rising[:, ranks_of(shares, lines.size)]).T
    reach = np.where(last > first, last - first, 1.0)
    limits = given([middle - reach, middle + reach, levered, 1 / lines.residual_squares], 2)
    # Squared residuals are too heavy-tailed for a sandwich error to have power, so tamer measures are related.
    sums, squares, room = np.zeros((4, terms.size, blocks.count)), np.zeros(terms.size), scratch()
    for piece in blocks.pieces:
        add_trends(lines.for_passes, cubics, limits, piece.stretches, room, sums, squares)
    share = np.minimum(lines.total * (slopes[0] ** 2 + slopes[1] ** 2) / lines.residual_squares, 1)
    robust_df, trend = np.full(terms.size, np.inf), np.full((2, terms.size), np.nan)
    if by_blocks.any():
        rows = slice(None) if by_blocks.all() else by_blocks
        se, robust_df[rows] = blocks.standard_errors(
            blocks.centred(sums[0, rows]) / column(lines.residual_squares[rows])
        )
        squares[rows], trend[:, rows] = se**2, _trend_in_size(blocks, lines.size, sums[1:, rows])
    linearity = _reset(lines, terms, share, squares, robust_df)
    # Repeated values stay together, which may leave only two groups.
    cuts = np.minimum([first, last], np.nextafter(top, -np.inf))
    spread = _thirds(sample, cuts)
    spread |= {"equal_variance_robust_f": trend[0], "equal_variance_robust_df": np.minimum(trend[1], lines.df)}
    # Koenker's Breusch-Pagan. The position is standardised under weights that differ from these by the precision.
    (second, centre), variance = moments[7:] / lines.size, powers[3] * lines.size / powers[1] ** 2 - 1
    spread["equal_variance_bp"] = lines.size * (moments[6] / powers[1] - centre) ** 2 / variance / (second - centre**2)
    return only(terms > 0, linearity) | only(variance >= ALIASED, spread)


def _reset(lines: Lines, terms: PerRun, share: PerRun, variance: PerRun, robust_df: PerRun) -> Found:
    """Ramsey's RESET with powers 2 and 3, and the same bend's `share` of the squares against its sandwich variance."""
    return {
        "linearity_f": _ratio(share * (lines.df - terms), (1 - share) * terms),
        "linearity_terms": terms,
        "linearity_df": lines.df - terms,
        "linearity_share": share,
        "linearity_robust_f": _ratio(share**2, variance * terms),
        "linearity_robust_df": np.minimum(robust_df, lines.df - terms),
    }


def _ratio(top: PerRun, bottom: PerRun) -> PerRun:
    return np.where(bottom > 0, top / bottom, np.where(top != 0, np.inf, 0.0))


def _cubic(coefficients: Floats, at: Floats) -> Floats:
    """Evaluate each run's cubic polynomial at the positions `at`. Its coefficients start with the highest power."""
    cube, square, linear, constant = coefficients[..., None]
    values = at * cube
    for coefficient in (square, linear):
        values += coefficient
        values *= at
    values += constant
    return values


def _bends(moments: Floats) -> tuple[Floats, Floats, PerRun]:
    """Orthonormal polynomials for the square and cube, the residuals' slope on each, and how many add anything."""
    third, fourth, fifth, sixth, with_square, with_cube = moments
    # Gram-Schmidt on the moments: the position has mean 0 and variance 1, and the residuals are orthogonal to both.
    square_left, one = fourth - third**2 - 1, np.ones(third.shape)
    shared = (fifth - third * fourth - third) * inverse(square_left)
    cube_left = sixth - fourth**2 - third**2 - shared**2 * square_left
    adds = np.logical_and.accumulate([square_left > ALIASED * fourth, cube_left > ALIASED * sixth])
    scales = np.sqrt(inverse(adds * np.array([square_left, cube_left])))
    basis = np.array([[0 * one, one, -third, -one], [one, -shared, shared * third - fourth, shared - third]])
    return basis * scales[:, None], scales * [with_square, with_cube - shared * with_square], adds.sum(axis=0)


def _trend_in_size(blocks: Blocks, size: int, sums: Floats) -> tuple[PerRun, PerRun]:
    """Return a robust F and its df for the covariance of the clipped position and √|residual|, from blocks."""
    position, sizes, products = sums
    mean_position, mean_size, mean_product = sums.sum(axis=-1, keepdims=True) / size
    se, df = blocks.standard_errors(blocks.centred(products - mean_size * position - mean_position * sizes))
    trend = size * (mean_product - mean_position * mean_size)[:, 0]
    return _ratio(trend**2, se**2), df


def _thirds(sample: Piece, cuts: Floats) -> Found:
    """The residuals' SD in thirds of the run's values, and Levene's F of their distances from the line."""
    from simverdict.kernels.shares import sum_thirds

    rows = np.empty((len(cuts[0]), 9))
    sum_thirds(given(sample.position, 2), given(sample.evened, 2), given(sample.importance), given(cuts, 2), rows)
    sums = rows.T.reshape(3, 3, -1).copy()
    (weights, totals, own_squares), (weight, total, all_squares) = sums.transpose(1, 0, 2), sums.sum(axis=0)
    groups, explained = sum(weights > 0), sum(totals**2 * inverse(weights))
    count, variances = effective_count(sample.importance, sample.position.shape[-1]), own_squares / weights
    between, within = np.maximum(explained - total**2 / weight, 0), all_squares - explained
    found = {
        "equal_variance_ratio": np.sqrt(_ratio(variances[::2].max(axis=0), variances[::2].min(axis=0))),
        "equal_variance_widest": np.sqrt(_ratio(np.fmax.reduce(variances), np.fmin.reduce(variances))),
        "equal_variance_levene": _ratio(between * np.maximum(count - groups, 0), within * (groups - 1)),
        "equal_variance_levene_groups": groups,
        "equal_variance_levene_points": count,
    }
    return only(groups >= 2, found)
