"""The scores of forecasts, whose members are samples: too many to fit and summarise one by one, and not shown.

Measures that add up are exactly the members' average, as for any run. The others are taken of one draw from each
forecast, which is as long as a member and so has the same expected scores.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, as_stored, given, stack_arithmetic
from simverdict.measures.ensembles import crps, shared_errors
from simverdict.measures.members import average, spread_of, variance_of_crps_terms, variance_of_losses
from simverdict.measures.pair import Pair
from simverdict.measures.registry import Measure
from simverdict.measures.score import Members, Scores, score_by, score_runs
from simverdict.measures.summary import error_of_log_ratio
from simverdict.measures.sums import (
    COMMON,
    Means,
    Statistic,
    Sums,
    absolute_error,
    deviation,
    error,
    observed_deviation,
    observed_squared_deviation,
    product,
    squared_deviation,
    squared_error,
)
from simverdict.regression.observations import Observations, worked_out_once

if TYPE_CHECKING:
    from simverdict.kernels.ensembles import Points

LOSSES = shared_errors, absolute_error, squared_error  # in the order of `ForecastSums`
OWN_MOMENTS = error, product, deviation, squared_deviation  # likewise
PARTS = 8  # of the record: what a member does in all of them is put down to its seed


class Parts(NamedTuple):
    """A few long parts of the record, which stand in for its blocks and are taken to be independent."""

    pieces: list["Points"]
    share: Floats

    def between(self, losses: Floats, slopes: Floats) -> Floats:
        """Return each run's τ² by a two-way analysis of variance of its members' losses, `[run, member, part]`."""
        from simverdict.kernels.ensembles import lasting_variances

        found = np.empty(len(losses))
        lasting_variances(losses, given(slopes), self.share, np.empty(self.share.size), found)
        return found


class _Scale(NamedTuple):
    """The members of some runs, on the data's scale or on that of the fits."""

    together: Pair  # its values are the members' mean, and its sums the average of theirs
    of_mean: Floats  # the block sums of the squared error of that mean
    each: Sums  # the sums of `COMMON` over all the points, `[run, member]`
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
    totals = {statistic: sums / observations.size for statistic, sums in plain.each.items()}
    means = Means(totals, pair.observed.mean[:, None], observations.error_variance, observations.size)
    columns = dict.fromkeys((each.name for each in measures), np.full(runs, np.nan))
    for each in (each for each in measures if "paired" in each.compares and draw.has(each.needs)):
        if each.whole:
            columns[each.name] = each.compute(draw.transformed if each.on_fitted_scale else draw)
        else:
            columns[each.name] = average(each, each.finish(means).ravel(), count)
    columns |= found.measures
    between = of_crps = variance_of_crps_terms(ranking.losses[shared_errors], observations.size, parts.between)
    if (loss := _loss_of(rank_by)) and loss in ranking.losses:
        between = variance_of_losses(rank_by, found.score.value, ranking.losses[loss], parts.between)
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
    from simverdict.kernels.ensembles import Points

    size, count, pieces = observations.size, min(PARTS, observations.size), []
    labels = np.arange(size) * count // size
    weights = given(np.ones(size) if observations.weights is None else observations.weights)
    for at in (each.points for each in observations.blocks.pieces):
        parts, sizes = np.unique(labels[at], return_counts=True)
        pieces.append(Points(at.start, np.cumsum(sizes), parts, weights[at]))
    return Parts(pieces, np.bincount(labels, weights) / weights.sum())


def _on_scale(
    observations: Observations, members: Sequence[Floats], variance: str | None, plain: Pair | None
) -> _Scale:
    """Sum the members on the data's scale or, given their `plain` pair, on that of the fits."""
    from simverdict.kernels.ensembles import ForecastSums, add_forecasts, scratch

    runs, count, parts, last = sum(map(len, members)), members[0].shape[1], _parts(observations), 0
    by_point, losses = np.empty((5, runs, observations.size)), np.zeros((len(LOSSES), runs, count, parts.share.size))
    kept = ForecastSums(by_point, losses, np.zeros((len(OWN_MOMENTS), runs, count)), np.empty((runs, count)))
    pair = Pair.of_points(observations, by_point[0], variance) if plain is None else replace(plain).transformed
    observed, room = (given(pair.observed.values, 2), given(pair.observed.mean)), scratch(count)
    assert len(observed[0]) in (1, runs)  # the compiled loop checks no index
    for own in members:
        rows = slice(last, last := last + len(own))
        for points in parts.pieces:
            values = own[..., points.first : points.first + points.weights.size]
            if plain is not None:
                values = observations.transform_of(rows).apply(values.astype(np.float64, copy=False))
            if not points.first:
                kept.origins[rows] = values[..., 0]
            add_forecasts(as_stored(values), *observed, points, (rows.start, rows.stop), room, kept)
    mean = replace(pair, run=replace(pair.run, values=by_point[0], sort=None, exact=None), members=None)
    sums = Sums(zip(COMMON, mean.sums(*COMMON), strict=True))
    scatter, sums[absolute_error], sums[crps.statistics[0]] = pair.run.blocks.sums(by_point[1:4])
    of_mean = sums[squared_error]
    sums[squared_error], sums[squared_deviation] = of_mean + scatter, sums[squared_deviation] + scatter
    run = replace(pair.run, exact=(mean.run.mean, np.array([sums[deviation], sums[squared_deviation]])))
    together = replace(pair, run=run, members=list(chain(*members))).knowing(sums)
    each = Sums(zip((*LOSSES[1:], *OWN_MOMENTS), (*np.einsum("...p->...", losses[1:]), *kept.moments), strict=True))
    each |= {at: sums[at].sum(axis=1, keepdims=True) for at in (observed_deviation, observed_squared_deviation)}
    return _Scale(together, of_mean, each, Sums(zip(LOSSES, losses, strict=True)), by_point[4])
