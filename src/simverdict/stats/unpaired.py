"""Scores of a run whose distribution is compared with that of the observations."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simverdict.stats.arrays import Floats, Ints, Record
from simverdict.stats.blocks import Blocks, add_variances
from simverdict.stats.distances import Distances, Ordered, distances, rising_order
from simverdict.stats.layout import Layout
from simverdict.stats.summary import Moments, Scale, Score, errors_of_mean_and_log_sd, finished, scales_of
from simverdict.stats.target import Target

MOST_QUANTILE_PAIRS = 1_000_000


@dataclass(frozen=True)
class _Influence:
    """Each block's influence on a score. Both the observations and the run are samples."""

    observed: Floats
    run: Floats


@np.errstate(all="ignore")  # a measure that is undefined for this run comes out as NaN
def score_distribution(
    target: Target,
    run: Floats,
    run_transformed: Floats,
    *,
    layout: Layout,
    weights: Floats | None,
    rank_by: str,
    rank_transformed: bool,
) -> Score:
    """Every measure of one run, with the influences on the one that ranks it. `layout` and `weights` are the run's."""
    scales = scales_of(target)
    blocks = _blocks_of_run(target, layout, weights)
    order = rising_order(run)
    record: Record = {"n": run.size}
    scores = []
    for scale, values in zip(dict.fromkeys(scales), (run, run_transformed), strict=False):
        ranks = scale is scales[rank_transformed]
        moments, ordered = Moments.of(values, weights, blocks), Ordered.of(values, weights, order)
        aic = _normal_aic(scale, moments) - (2 * target.log_jacobian if scale is scales[1] else 0)
        if ranks and rank_by == "cramer":
            found, influence = _distances_with_influence(scale, ordered, scales[0].order, order, blocks)
        elif scale is scales[0] or rank_by == "cramer":
            found = distances(scale.ordered, ordered)
        if ranks and rank_by == "aic":
            influence = _aic_influence(scale, moments, blocks)
        scores.append(aic if rank_by == "aic" else found.cramer)
        record["score" if ranks else "transformed_score"] = scores[-1]
        if scale is scales[0]:
            record |= scale.distance_fields(found) | _level_and_spread(scale, moments, blocks)
            record["row_correlation"] = _row_correlation(scale, run, moments)
            quantiles = ordered.quantiles()
        if scale is scales[1]:
            record |= _quantile_line(scale.ordered, ordered) | {"aic": aic}
    record["run_se"], record["run_df"] = blocks.standard_error(influence.run)
    return Score(finished(record), influence.observed, quantiles)


def _blocks_of_run(target: Target, layout: Layout, weights: Floats | None) -> Blocks:
    if layout is target.layout and weights is target.weights:
        return target.blocks
    if weights is None and layout.cells is None and layout.xy is None:
        return _plain_blocks(layout)
    return Blocks(layout, weights)


@lru_cache(maxsize=2)
def _plain_blocks(layout: Layout) -> Blocks:
    return Blocks(layout, None)


def _distances_with_influence(
    scale: Scale, run: Ordered, observed_order: Ints, run_order: Ints, run_blocks: Blocks
) -> tuple[Distances, _Influence]:
    """A value's influence on ∫(G−F)² is twice ∫(G−F) up to that value, negative for the run's own."""
    integrals = np.empty(observed_order.size), np.empty(run_order.size)
    found = distances(scale.ordered, run, integrals)
    observed = _mean_influence(integrals[0], observed_order, scale.target.blocks)
    return found, _Influence(2 * observed, -2 * _mean_influence(integrals[1], run_order, run_blocks))


def _mean_influence(in_order: Floats, order: Ints, blocks: Blocks) -> Floats:
    in_place = np.empty_like(in_order)
    in_place[order] = in_order
    return blocks.centred(blocks.sums(in_place)) / order.size


def _normal_aic(scale: Scale, run: Moments) -> float:
    """The AIC of the observations under a normal with the run's mean and SD, which count as two parameters."""
    observed = scale.moments
    squares = observed.sum_of_squares + observed.size * np.square(observed.mean - run.mean)
    return float(observed.size * np.log(2 * np.pi * run.sd**2) + squares / run.sd**2 + 4)


def _aic_influence(scale: Scale, run: Moments, run_blocks: Blocks) -> _Influence:
    observed, variance = scale.moments, run.sd**2
    offset = np.float64(observed.mean - run.mean)
    by_mean = -2 * observed.size * offset / variance
    by_log_sd = 2 * (observed.size - (observed.sum_of_squares + observed.size * offset**2) / variance)
    return _Influence(
        scale.target.blocks.centred(observed.squares + 2 * offset * observed.deviations) / variance,
        by_mean * run.deviations / run.size + by_log_sd * run.influence_on_log_sd(run_blocks),
    )


def _level_and_spread(scale: Scale, run: Moments, run_blocks: Blocks) -> Record:
    observed = scale.moments
    sides = scale.errors_of_mean_and_log_sd, errors_of_mean_and_log_sd(run, run_blocks)
    variances, df = add_variances([(errors**2, df) for errors, df in sides])
    return {
        "mean": run.mean,
        "sd": float(run.sd),
        "bias": run.mean - observed.mean + run.deviations.sum() / run.size - observed.deviations.sum() / observed.size,
        "bias_se": variances[0] ** 0.5,
        "bias_df": df[0],
        "log_sd_ratio": np.log(run.sd / observed.sd),
        "log_sd_ratio_se": variances[1] ** 0.5,
        "log_sd_ratio_df": df[1],
        "effective_points": min(observed.size, (observed.sd / sides[0][0][0]) ** 2),
    }


def _row_correlation(scale: Scale, run: Floats, moments: Moments) -> float:
    if run.size != scale.values.size:
        return np.nan
    cross = squares = np.float64(0)
    for piece in scale.target.blocks.pieces:
        deviations = run[piece.points] - moments.mean
        cross += piece.sums(deviations * (scale.values[piece.points] - scale.moments.mean)).sum()
        squares += piece.sums(deviations * deviations).sum()
    return float(np.clip(cross / np.sqrt(squares) / np.sqrt(scale.moments.sum_of_squares), -1, 1))


def _quantile_line(observed: Ordered, run: Ordered) -> Record:
    """Observed quantiles regressed on the run's, with as many pairs as the smaller sample has values."""
    pairs = min(observed.values.size, run.values.size, MOST_QUANTILE_PAIRS)
    levels = (np.arange(pairs) + 0.5) / pairs
    x, y = run.mid_quantiles(levels), observed.mid_quantiles(levels)
    if x[0] == x[-1]:
        return dict.fromkeys(("intercept", "slope", "r2"), np.nan)
    dx, dy = x - x.mean(), y - y.mean()
    slope = (dx @ dy) / (dx @ dx)
    return {"intercept": y.mean() - slope * x.mean(), "slope": slope, "r2": min(slope * (dx @ dy) / (dy @ dy), 1.0)}
