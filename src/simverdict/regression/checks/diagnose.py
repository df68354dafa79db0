"""The statistics of the checks, from the points of a stack of runs. `judge` turns them into statuses and advice.

Every run goes through every formula, and what is undefined for it is blanked afterwards.
"""

import numpy as np

from simverdict.data.arrays import (
    Floats,
    PerRun,
    add_up,
    column,
    given,
    part,
    pick,
    stack_arithmetic,
    times,
    weighted_mean,
)
from simverdict.data.layout import Layout, built_on
from simverdict.regression.checks import trends
from simverdict.regression.checks.features import compare_features, features_of_fit, representativeness
from simverdict.regression.checks.neighbours import DIRECTIONS, Neighbours, SeriesNeighbours
from simverdict.regression.checks.record import FEWEST_POINTS, CheckRecord
from simverdict.regression.checks.trends import Found, only
from simverdict.regression.fit import Fits
from simverdict.regression.line import FULL_LEVERAGE, Lines, Piece, stretches, unexplained, varies
from simverdict.regression.observations import Observations, worked_out_once
from simverdict.regression.sampling import SAMPLE, even_sample, two_sided_p
from simverdict.uncertainty.blocks import Blocks

DEPENDENT_P = 0.05
SURE_Z = 4.0
MOST_FOR_SHAPIRO = 5000


@stack_arithmetic()
def diagnose_paired(observations: Observations, fits: Fits, rising: Floats | None = None) -> CheckRecord:
    """Return the statistics of every check, from the residuals of each run's fitted line.

    `rising` spares a sort: it holds the runs' values in order, where the checks take all of them, with equal weights.
    """
    lines, exact = fits.lines, fits.lines.residual_squares == 0
    known = representativeness(observations, lines.span)
    if lines.size >= FEWEST_POINTS:
        known |= only(~exact, _of_residuals(observations, fits, rising))
    return CheckRecord.of(exact.size, points=lines.size, constant=lines.spread == 0, exact=exact, **known)


@stack_arithmetic()
def diagnose_distribution(
    observations: Observations, runs_transformed: Floats, *, layout: Layout, weights: Floats | None
) -> CheckRecord:
    """Return the statistics of the checks that need no pairs, from the runs' own values on `layout`."""
    span = np.stack([runs_transformed.min(axis=-1), runs_transformed.max(axis=-1)], axis=-1)
    size, constant, known = layout.size, ~varies(*span.T), representativeness(observations, span)
    if size >= FEWEST_POINTS:
        if layout is observations.layout and weights is observations.weights:
            blocks, neighbours = observations.blocks, neighbours_of(observations)
        else:
            blocks, neighbours = built_on(layout, weights, Blocks), built_on(layout, weights, Neighbours)
        centred, found = _of_values(runs_transformed, np.abs(span).max(axis=-1), blocks, neighbours)
        sums = add_up(_power_sums(centred[:, at], part(weights, at)) for at in stretches(size))
        found |= _normality(centred, neighbours.effective_count, sums, ~constant)
        draws, drawn_weights = pick(runs_transformed, even_sample(size)), part(weights, even_sample(size))
        count = np.minimum(found["independence_effective_size"], draws.shape[-1])
        found |= compare_features(observations, draws, drawn_weights, _effective_size(observations), count)
        known |= only(~constant, found)
    return CheckRecord.of(constant.size, points=size, constant=constant, exact=0, **known)


@worked_out_once
def neighbours_of(observations: Observations) -> Neighbours:
    """Return which of the observed points lie next to each other."""
    if observations.is_plain_series:
        return SeriesNeighbours(observations.adjacent)
    return built_on(observations.arrangement, observations.weights, Neighbours)


def cooks_distances(piece: Piece, standard_squares: Floats) -> Floats:
    """Return each point's Cook's distance, times the number of coefficients.

    `standard_squares` are (evened residual / σ)². The distance is infinite at a point that alone sets the slope.
    """
    distances = np.square(unexplained(piece.leverage))
    np.divide(piece.leverage, distances, out=distances)
    distances *= times(standard_squares, piece.importance)
    distances[piece.leverage >= FULL_LEVERAGE] = np.inf
    return distances


def _of_residuals(observations: Observations, fits: Fits, rising: Floats | None) -> Found:
    from simverdict.kernels.passes import add_residual_powers, scratch

    lines = fits.lines
    totals, worst = np.zeros((lines.sigma.size, 13)), np.full((lines.sigma.size, 4), np.nan)
    add_residual_powers(lines.for_passes, given(1 / lines.sigma), scratch(), totals, worst)
    (cook, point, leverage, most), (sums, moments) = worst.T, np.split(totals.T.copy(), [4])
    found = {"influence_cook": cook / (lines.size - lines.df), "influence_point": point}
    found |= {"influence_leverage": leverage, "influence_max_leverage": most}
    evened = lines.residuals if lines.precision is None else lines.each_point(lambda piece: piece.evened)
    inflation = lines.total * (fits.record.robust_level_se / lines.sigma) ** 2
    found |= _dependence(evened, neighbours_of(observations), inflation, lines if lines.size <= SAMPLE else None)
    found |= _normality(evened, observations.effective_count, sums, lines.residual_squares > 0)
    del evened
    by_blocks = ~(found["independence_p"] >= DEPENDENT_P) | (observations.weights is not None)
    along = trends.bend_and_spread(lines, moments, sums, observations.blocks, by_blocks, rising)
    found |= features_of_fit(observations, lines, found["independence_effective_size"])
    return found | only(lines.spread > 0, along)


@worked_out_once
def _effective_size(observations: Observations) -> PerRun:
    values = observations.transformed
    if values.size < FEWEST_POINTS:
        return values.size
    _, found = _of_values(values[None], np.abs(values).max(), observations.blocks, neighbours_of(observations))
    return found["independence_effective_size"]


def _of_values(values: Floats, reach: PerRun, blocks: Blocks, neighbours: Neighbours) -> tuple[Floats, Found]:
    """The values centred, at a size whose powers cannot overflow, and their dependence."""
    centred = values * column(1 / reach)
    centred -= column(weighted_mean(centred, neighbours.weights))
    se, _ = blocks.standard_errors(blocks.sums(centred))
    inflation = se**2 / np.vecdot(times(centred, neighbours.weights), centred)
    return centred, _dependence(centred, neighbours, inflation, None)


def _dependence(values: Floats, neighbours: Neighbours, block_inflation: PerRun, lines: Lines | None) -> Found:
    """Return the statistics of the independence check, the effective size, and the inflation of the normality test.

    `block_inflation` is the mean's variance over that of as many independent values.
    """
    size, weighted = values.shape[-1], neighbours.weighted(values)
    points, correlations = neighbours.effective_count, neighbours.correlations(weighted)
    found = {"independence_p": np.full(len(values), np.nan)}
    if correlations:
        found = _independence(neighbours, weighted, correlations, lines)

    def inflation(power: int) -> PerRun:
        # Blocks are noisy, and a first-order autoregression overstates a smooth field's reach: take the smaller.
        factor = 1.0
        for correlation, direction in zip(correlations, neighbours.directions, strict=True):
            alike = np.clip(correlation, 0.0, 0.999) ** power
            factor *= ((1 + alike) / (1 - alike)) ** direction.dimensions
        return np.maximum(np.minimum(block_inflation * points / size, factor), 1.0)

    surely_dependent = (found["independence_p"] < DEPENDENT_P) & (block_inflation != 0)
    effective = np.where(surely_dependent, np.minimum(size / block_inflation, points), points / inflation(1))
    # Cubes of normal values are correlated as the cube of their correlation (Lobato and Velasco 2004).
    return found | {"independence_effective_size": np.maximum(effective, 1.0), "normality_inflation": inflation(3)}


def _independence(neighbours: Neighbours, weighted: Floats, correlations: list[PerRun], lines: Lines | None) -> Found:
    """The direction in which neighbours are most alike, and its two-sided p-value among the directions."""
    size, directions, alike = weighted.shape[-1], neighbours.directions, np.array(correlations)
    durbin_watson = neighbours.durbin_watson(weighted, alike[0]) if neighbours.is_series else np.nan
    df, own = size - 1, np.zeros(1)
    if lines:
        # Fitting takes the run's own pattern out of the residuals, which lowers their expected correlation.
        pattern = neighbours.weighted(lines.piece(slice(None)).position)
        fitted = np.array(neighbours.correlations(pattern))
        fitted = 1 - neighbours.durbin_watson(pattern, fitted[0]) / 2 if neighbours.is_series else fitted
        df, own = lines.df, np.where(lines.spread > 0, fitted, 0.0)
    excess = 1 - durbin_watson / 2 + own / df if neighbours.is_series else alike + (1 + own) / df
    variances = np.reshape([each.variance for each in directions], (len(directions), -1))
    deviates = np.abs(excess) / np.sqrt(variances * df / (size + 1))
    worst = np.where(deviates < SURE_Z, deviates, SURE_Z + np.abs(alike)).argmax(axis=0)
    rows = np.arange(worst.size)
    return {
        "independence_direction": np.take([DIRECTIONS.index(each.name) for each in directions], worst),
        "independence_correlation": alike[worst, rows],
        "independence_durbin_watson": durbin_watson,
        "independence_p": np.minimum(len(directions) * two_sided_p(deviates[worst, rows]), 1.0),
    }


def _power_sums(values: Floats, weights: Floats | None) -> list[PerRun]:
    squares = values * values
    one, two = times(values, weights), times(squares, weights)
    return [one.sum(axis=-1), np.vecdot(one, values), np.vecdot(two, values), np.vecdot(two, squares)]


def _normality(values: Floats, points: float, power_sums: Floats, defined: PerRun) -> Found:
    size = values.shape[-1]
    mean, second, third, fourth = power_sums / size
    variance = second - mean**2
    skewness = (third - mean * (3 * second - 2 * mean**2)) / variance**1.5
    kurtosis = (fourth - mean * (4 * third - mean * (6 * second - 3 * mean**2))) / variance**2 - 3
    jarque_bera = points / 6 * (skewness**2 + kurtosis**2 / 4)
    w, log_p = np.full(len(values), np.nan), -jarque_bera / 2
    if size <= MOST_FOR_SHAPIRO and defined.any():
        from simverdict.regression.checks.shapiro import shapiro_wilk  # needs scipy

        w[defined], log_p[defined] = shapiro_wilk(values if defined.all() else values[defined])
    found = {"w": w, "log_p": log_p, "jarque_bera": jarque_bera, "skewness": skewness, "kurtosis": kurtosis}
    return {f"normality_{name}": values for name, values in found.items()}
