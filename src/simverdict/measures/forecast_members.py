"""The scores of forecasts, whose members are samples: too many to fit and summarise one by one, and not shown.

Measures that add up are exactly the members' average, as for any run. The others are taken of one draw from each
forecast, which is as long as a member and so has the same expected scores.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, stack_arithmetic
from simverdict.data.stretches import Labels
from simverdict.measures.ensembles import crps, shared_errors
from simverdict.measures.members import average, spread_of, variance_of_crps_terms, variance_of_losses
from simverdict.measures.pair import Pair
from simverdict.measures.registry import Measure
from simverdict.measures.score import Members, Scores, score_by, score_runs
from simverdict.measures.summary import error_of_log_ratio
from simverdict.measures.sums import (
    COMMON,
    Means,
    Slab,
    Statistic,
    Sums,
    absolute_error,
    describe_members,
    deviation,
    squared_deviation,
    squared_error,
)
from simverdict.regression.observations import Observations, worked_out_once
from simverdict.uncertainty.blocks import Piece

LOSSES = shared_errors, absolute_error, squared_error  # in the order of `describe_members`
PARTS = 8  # of the record: what a member does in all of them is put down to its seed


class Parts(NamedTuple):
    """A few long parts of the record, which stand in for its blocks and are taken to be independent."""

    labels: Labels
    pieces: list[Piece]  # in which all points are of one block
    share: Floats

    def centred(self, sums: Floats) -> Floats:
        """Return the parts' sums as they would be had the values' mean been subtracted first."""
        return sums - sums.sum(axis=-1, keepdims=True) * self.share

    def standard_errors(self, sums: Floats) -> tuple[Floats, Floats]:
        """Return the standard error of each row's total and its degrees of freedom, from centred sums.

        Like the blocks' it errs on the high side, by 1 / df of the variance. Else chance alone would give half of all
        groups some error from seeds, and those errors add up over the groups.
        """
        df = self.share.size - 1
        return np.sqrt(np.square(sums).sum(axis=-1)) * (1 + 1 / df), np.full(sums.shape[:-1], df)


class _Scale(NamedTuple):
    """The members of some runs, on the data's scale or on that of the fits."""

    together: Pair  # its values are the members' mean, and its sums the average of theirs
    of_mean: Floats  # the block sums of the squared error of that mean
    each: Floats  # the sums of `COMMON` over all the points, `[statistic, run, member]`
    losses: Sums  # the sums of `LOSSES`, `[run, member, part]`
    draw: Floats


def can_score(measures: Sequence[Measure], rank_by: Measure) -> bool:
    """Tell whether `score_forecasts` will do. Other measures need each member scored in full."""
    known = {*COMMON, *crps.statistics}
    needed = [each for each in measures if "paired" in each.compares and each.needs != "interval"]
    return _loss_of(rank_by) is not None and all(known.issuperset(at.statistics) and not at.own for at in needed)


def _loss_of(measure: Measure) -> Statistic | None:
    losses = (each for each in (squared_error, absolute_error, crps.loss) if each in measure.statistics)
    return next(losses, None) if measure.power else None


@stack_arithmetic()
def score_forecasts(
    observations: Observations,
    members: Sequence[Floats],
    measures: Sequence[Measure],
    rank_by: Measure,
    rank_transformed: bool,
    variance: str | None,
    baseline: Floats | None,
) -> tuple[Scores, Floats]:
    """Return the scores of runs that have as many members each, and their rows of `Scored.by_crps`.

    The `members` are arrays, `[run, member, point]`, which are read where they lie.
    """
    runs, count, parts = sum(map(len, members)), members[0].shape[1], _parts(observations)
    plain = ranking = _on_scale(observations, members, variance, None)
    if observations.transform.name != "none":
        other = _on_scale(observations, members, variance, plain.together)
        vars(plain.together)["_transformed"], ranking = other.together, other if rank_transformed else plain
    pair, draw = plain.together, Pair.of_points(observations, plain.draw, variance)
    found = score_runs(pair, [crps], rank_by, rank_transformed=rank_transformed, layout=observations.layout)
    totals = Sums(zip(COMMON, plain.each / observations.size, strict=True))
    means = Means(totals, pair.observed.mean[:, None], observations.error_variance, observations.size)
    columns = dict.fromkeys((each.name for each in measures), np.full(runs, np.nan))
    for each in (each for each in measures if "paired" in each.compares and draw.has(each.needs)):
        if each.whole:
            columns[each.name] = each.compute(draw.transformed if each.on_fitted_scale else draw)
        else:
            columns[each.name] = average(each, each.finish(means).ravel(), count)
    columns |= found.measures
    between = of_crps = variance_of_crps_terms(ranking.losses[shared_errors], observations.size, parts)
    if (loss := _loss_of(rank_by)) and loss in ranking.losses:
        between = variance_of_losses(rank_by, found.score.value, ranking.losses[loss], parts)
    error_of_mean = np.sqrt(plain.of_mean.sum(axis=1) / observations.size)
    spread = spread_of(columns["rmse"], error_of_mean, count, observations)
    record = Members.of(runs, count=count, between=between, spread=spread, error_of_mean=error_of_mean)
    summary = found.summary
    if baseline is not None:
        se, df = error_of_log_ratio(plain.of_mean, baseline, observations.blocks)
        summary = replace(summary, log_error_ratio_se=se, log_error_ratio_df=df)
    quantiles = np.vstack([part.quantiles() for part in draw.run.ordered])
    scores = Scores.of(found.score, summary, found.fit, found.checks, record, columns, quantiles, found.influences)
    score, influences = score_by(pair, crps, rank_transformed=rank_transformed)
    return scores, np.column_stack([score.matrix(), of_crps, influences])


@worked_out_once
def _parts(observations: Observations) -> Parts:
    size, count = observations.size, min(PARTS, observations.size)
    labels = (np.arange(size) * count // size).astype(np.uint8)
    spans, zeros = (each.points for each in observations.blocks.pieces), np.zeros_like(labels)
    weights = np.bincount(labels, observations.weights)
    return Parts(labels, [Piece.of(at, zeros, observations.weights, 1) for at in spans], weights / weights.sum())


def _on_scale(
    observations: Observations, members: Sequence[Floats], variance: str | None, plain: Pair | None
) -> _Scale:
    """Sum the members on the data's scale or, given their `plain` pair, on that of the fits."""
    runs, count, parts, last = sum(map(len, members)), members[0].shape[1], _parts(observations), 0
    by_point, draw = np.empty((4, runs, observations.size)), np.empty((runs, observations.size))
    pair = Pair.of_points(observations, by_point[0], variance) if plain is None else replace(plain).transformed
    each, losses = np.zeros((len(COMMON), runs, count)), np.zeros((runs, count, len(LOSSES), parts.share.size))
    for own in members:
        rows, origins = slice(last, last := last + len(own)), None
        observed = rows if len(pair.observed.values) > 1 else slice(None)
        for piece in parts.pieces:
            at, values = piece.points, own[..., piece.points]
            if plain is not None:
                values = observations.transform_of(rows).apply(values.astype(np.float64, copy=False))
            origins = values[..., 0].astype(np.float64) if origins is None else origins
            slab = Slab(piece, values, origins, pair.observed.values[observed, at], pair.observed.mean[observed])
            places = parts.labels[at], piece.weights
            by_point[:, rows, at] = describe_members(values, slab.observed, losses[rows], *places)
            each[:, rows] += np.reshape(list(Sums.of(slab, COMMON).values()), (len(COMMON), -1, count))
            for first in range(min(count, values.shape[2])):
                draw[rows, at][:, first::count] = values[:, (at.start + first) % count, first::count]
    mean = replace(pair, run=replace(pair.run, values=by_point[0], sort=None, exact=None), members=None)
    sums = Sums(zip(COMMON, mean.sums(*COMMON), strict=True))
    scatter, sums[absolute_error], sums[crps.statistics[0]] = pair.run.blocks.sums(by_point[1:])
    of_mean = sums[squared_error]
    sums[squared_error], sums[squared_deviation] = of_mean + scatter, sums[squared_deviation] + scatter
    run = replace(pair.run, exact=(mean.run.mean, np.array([sums[deviation], sums[squared_deviation]])))
    together = replace(pair, run=run, members=list(chain(*members))).knowing(sums)
    # The parts are put outermost in memory, since numpy is slow along a short last axis.
    by_part = np.moveaxis(losses.transpose(2, 3, 0, 1).copy(), 1, -1)
    return _Scale(together, of_mean, each, Sums(zip(LOSSES, by_part, strict=True)), draw)
