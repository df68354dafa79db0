"""From the scores of a run's members to the run's own, with how much a change of seeds would move it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.measures.ensembles import shared_errors
from simverdict.measures.merge import FAR, Distances, distances
from simverdict.measures.ordered import Ordered
from simverdict.measures.pair import Pair
from simverdict.measures.registry import Measure
from simverdict.measures.score import Members, Score, Scores
from simverdict.measures.summary import Summary
from simverdict.regression.observations import Observations
from simverdict.uncertainty.blocks import Blocks
from simverdict.uncertainty.gaps import with_seeds

ROUNDING = 1e-12  # of a mean square
GRID = 512  # quantiles of each sample, at which distribution functions are compared for the jackknife

# From each member's sums of a loss, `[run, member, block]`, and the slope of each run's score in them, to τ²
Between = Callable[[Floats, Floats], Floats]


@np.errstate(all="ignore")
def of_paired_members(members: Scores, mean: Scores, pair: Pair, measures: list[Measure], rank_by: Measure) -> Scores:
    """Return the scores of paired runs, from those of their members, run after run, and of their means.

    Every measure is the members' average, which their number does not bias. The fit and the checks are of their
    `mean`, whose `pair`, on the scale that ranks, holds them.
    """
    runs, blocks = len(mean.matrix), pair.observed.blocks
    count = len(members.matrix) // runs
    columns = {
        at.name: mean.measures[at.name] if at.needs == "members" else average(at, members.measures[at.name], count)
        for at in measures
    }
    if rank_by.needs == "members":
        score, influences, between = mean.score, mean.influences, variance_of_crps(pair)
    else:
        value, other = (average(rank_by, each, count) for each in (members.score.value, members.score.on_other_scale))
        score, influences = Score.of(runs, value=value, on_other_scale=other), _mean(members.influences, count)
        between = _variance_of_average(rank_by, members, blocks, count)
    record = Members.of(
        runs,
        count=count,
        between=between,
        level=members.members.level[::count],
        spread=spread_of(columns["rmse"], mean.measures["rmse"], count, pair.observations),
        error_of_mean=mean.measures["rmse"],
    )
    quantiles = _mean(members.quantiles, count)
    of_skill = {name: getattr(mean.summary, name) for name in ("log_error_ratio_se", "log_error_ratio_df")}
    return Scores.of(
        score,
        replace(_summary(members.summary, count), **of_skill),
        mean.fit,
        mean.checks,
        record,
        columns,
        quantiles,
        influences,
    )


def spread_of(rmse: Floats, error_of_mean: Floats, count: int, observations: Observations) -> Floats:
    """Return what the error of the members' mean would be, were they and the truth drawn alike."""
    scatter = rmse**2 - error_of_mean**2
    scatter = np.where(scatter <= ROUNDING * rmse**2, 0, scatter)  # as where the members are all the same
    variance = scatter * ((count + 1) / (count - 1) if count > 1 else np.nan)
    # The observations err too, which the members cannot show.
    return np.sqrt(variance if observations.uncertainty is None else variance + observations.error_variance)


@np.errstate(all="ignore")
def of_averaged_members(members: Scores, count: int, blocks: Blocks, rank_by: Measure) -> Scores:
    """Return the scores of runs that have so many members each, as the plain average of those members' scores."""
    scores = Scores(_mean(members.matrix, count), members.names)
    scores.members.count[:], scores.members.between[:] = count, _variance_of_average(rank_by, members, blocks, count)
    return scores


@np.errstate(all="ignore")
def of_sampled_members(
    members: Scores, pooled: Scores, pairs: list[Pair], whole: Pair, rank_by: Measure, transformed: bool
) -> Scores:
    """Return the scores of a run's members as one distribution, with the fair Cramér distance."""
    count, score, columns = len(pairs), pooled.score, dict(pooled.measures)
    between = float(np.var(members.score.value, ddof=1)) if count > 1 else np.nan
    if count > 1:
        plain = _Samples.of(whole, pairs)
        columns["cramer"] = plain.fair_cramer
        if rank_by.name == "cramer":
            scales = plain, _Samples.of(whole.transformed, [each.transformed for each in pairs])
            ranking, other = scales[:: -1 if transformed else 1]
            elsewhere = np.where(np.isnan(score.on_other_scale), np.nan, other.fair_cramer)
            score = replace(score, value=ranking.fair_cramer, on_other_scale=elsewhere)
            between = _variance_of_cramer(ranking)
    scatter, record = _summary(members.summary, count), Members.of(1, count=count, between=between)
    errors = {
        name: np.fmax(getattr(pooled.summary, name), getattr(scatter, name)) for name in ("bias_se", "log_sd_ratio_se")
    }
    summary = replace(pooled.summary, **errors)
    return Scores.of(score, summary, pooled.fit, pooled.checks, record, columns, pooled.quantiles, pooled.influences)


@np.errstate(all="ignore")
def variance_of_crps(pair: Pair) -> Floats:
    """Return each run's τ², the variance that one member's seed gives the CRPS, by leaving each member out in turn."""
    between = partial(_between_losses, pair.observed.blocks)
    return variance_of_crps_terms(pair.sums(shared_errors)[0], pair.observed.size, between)


def variance_of_crps_terms(shared: Floats, points: int, between: Between) -> Floats:
    """Return `variance_of_crps`, from the sums of `shared_errors`, `[run, member, block]`."""
    if (count := shared.shape[1]) < 3:
        return np.full(len(shared), np.nan)
    # Jackknife pseudo-values, but for what all members have in common.
    return between(shared, np.full(len(shared), 2 / (count - 2) / points))


def own_errors(scores: Scores, ranked: np.ndarray, sign: int) -> Score:
    """Return each run's score with the error that its seeds give it."""
    score, members = scores.score, scores.members
    own = with_seeds(score.own_error, score.own_df, sign * score.value, members.between, members.count, ranked)
    return replace(score, own_error=own[0], own_df=own[1])


def rank_histogram(observed: Floats, members: list[Floats], weights: Floats | None) -> Floats:
    """Return the share of the observations with 0, 1, ... m members below them. Equal values share the places."""
    below, equal = (sum(test(each, observed).astype(np.int32) for each in members) for test in (np.less, np.equal))
    share, size = (1 if weights is None else weights) / (equal + 1) / observed.size, len(members) + 2
    return np.cumsum(np.bincount(below, share, size) - np.bincount(below + equal + 1, share, size))[:-1]


def _by_run(values: Floats, count: int) -> Floats:
    """Return the rows of runs that have `count` members each, as `[run, member, ...]`."""
    return np.ascontiguousarray(values).reshape(-1, count, *values.shape[1:])


def _mean(values: Floats, count: int) -> Floats:
    return _by_run(values, count).mean(axis=1)


def average(measure: Measure, values: Floats, count: int) -> Floats:
    """Average a measure over each run's members. A root of a mean loss is the root of their mean loss."""
    power = measure.power if measure.loss and measure.power else 1.0
    return _mean(values ** (1 / power), count) ** power


def _variance_of_average(measure: Measure, members: Scores, blocks: Blocks, count: int) -> Floats:
    values, influences = _by_run(members.score.value, count), _by_run(members.influences, count)
    if count < 2:
        return np.full(len(values), np.nan)
    if not measure.power:
        return _between_members(values, influences, blocks)
    if measure.perfect is None:
        return np.var(values, axis=1, ddof=1)
    scores = average(measure, members.score.value, count)
    return variance_of_losses(measure, scores, influences, partial(_between_losses, blocks))


def variance_of_losses(measure: Measure, scores: Floats, losses: Floats, between: Between) -> Floats:
    """Return τ² of scores that follow from a mean loss, given each member's sums of it, `[run, member, block]`."""
    if (count := losses.shape[1]) < 2:
        return np.full(len(scores), np.nan)
    mean, distance = losses.reshape(len(scores), -1).sum(axis=1) / count, np.abs(scores - (measure.perfect or 0))
    return between(losses, np.where(mean != 0, distance * (measure.power if measure.loss else 1) / mean, 0))


def _between_losses(blocks: Blocks, losses: Floats, slopes: Floats) -> Floats:
    influences = losses * slopes[:, None, None]
    return _between_members(influences.sum(axis=2), blocks.centred(influences), blocks)


def _between_members(values: Floats, influences: Floats, blocks: Blocks) -> Floats:
    """Each run's τ²: the variance of its members' values, less the part that lasts no longer than the blocks can see.

    That part is in a gap's variance already. The rest is what a seed does to a whole run. It may come out negative.
    """
    seen = np.nan_to_num(blocks.standard_errors(influences - influences.mean(axis=1, keepdims=True))[0])
    return np.var(values, axis=1, ddof=1) - np.square(seen).sum(axis=1) / (values.shape[1] - 1)


def _summary(members: Summary, count: int) -> Summary:
    """The average of each run's members, whose level and spread are also unsure for the scatter between them."""
    average = Summary.from_matrix(_mean(members.matrix(), count))
    errors: dict[str, Floats] = {}
    for name in ("bias", "log_sd_ratio") if count > 1 else ():
        own = _mean(getattr(members, f"{name}_se") ** 2, count)
        scatter = np.var(_by_run(getattr(members, name), count), axis=1, ddof=1) / count
        df = (own + scatter) ** 2 / (own**2 / getattr(average, f"{name}_df") + scatter**2 / (count - 1))
        errors |= {f"{name}_se": np.sqrt(own + scatter), f"{name}_df": np.nan_to_num(df, nan=1.0)}
    return replace(average, **errors)


class _Samples(NamedTuple):
    """The observations, and a run's members together and then one by one, with their distances from those."""

    observed: Ordered
    runs: list[Ordered]
    distances: list[Distances]

    @classmethod
    def of(cls, whole: Pair, pairs: list[Pair]) -> "_Samples":
        observed, runs = whole.observed.ordered[0], [each.run.ordered[0] for each in (whole, *pairs)]
        least, greatest = np.sort([each.values[0, [0, -1]] for each in runs[1:]], axis=0).T
        low, high = np.minimum(observed.values[:, 0], least[1]), np.maximum(observed.values[:, -1], greatest[-2])
        if greatest[-1] - least[0] <= FAR * (high - low):
            return cls(observed, runs, [each.distances for each in (whole, *pairs)])
        # What only one member reaches adds nothing to the fair distance, but its rounding could.
        runs = [each.clipped(low, high) for each in runs]
        return cls(observed, runs, [distances(observed, [each]) for each in runs])

    @property
    def fair_cramer(self) -> Floats:
        """The mean of ∫(Gᵢ − F)(Gⱼ − F) over pairs of different members, less the observed sampling excess."""
        together, *alone = (each.squares for each in self.distances)
        return (len(alone) * together - np.mean(alone)) / (len(alone) - 1)


def _variance_of_cramer(of_run: _Samples) -> float:
    """τ², by the jackknife: a member's pseudo-value follows from Σⱼ∫(Gᵢ − F)(Gⱼ − F) over the other members.

    But for a constant, that is half the mean distance between its own values, less the mean at them of one running
    integral that serves all members. So the work grows only as their number.
    """
    samples, count = [of_run.observed, *of_run.runs[1:]], len(of_run.runs) - 1
    if count == 2:  # too few for a jackknife
        return float(np.var([each.cramer for each in of_run.distances[1:]], ddof=1))
    edges = np.unique([each.quantiles(np.linspace(0, 1, GRID)) for each in samples])
    middles = (edges[1:] + edges[:-1]) / 2
    (observed_at, observed_shares), *members = (_on_grid(each, middles) for each in samples)
    places, shares = map(np.concatenate, zip(*members, strict=True))
    steps = np.bincount(places, shares, edges.size) - (count - 2) * np.bincount(
        observed_at, observed_shares, edges.size
    )
    areas, centre = (np.cumsum(steps)[:-1] - 1) * np.diff(edges), edges.size // 2
    # From the centre outwards, so that one wild value costs the others no digits.
    integral = np.concatenate([-np.cumsum(areas[:centre][::-1])[::-1], [0], np.cumsum(areas[centre:])])
    sums = [own @ ((edges[at] - edges[centre]) * (2 * np.cumsum(own) - own - 1) - integral[at]) for at, own in members]
    return float(np.var(2 * np.array(sums) / (count - 2), ddof=1))


def _on_grid(sample: Ordered, middles: Floats) -> tuple[Ints, Floats]:
    """Return the edges that are nearest to a sample's values, in rising order, and the share of its weight at each."""
    nearest = np.searchsorted(middles, sample.values[0], "right")
    starts = np.flatnonzero(np.diff(nearest, prepend=-1))
    return nearest[starts], np.diff(sample.share_of_first(np.append(starts, nearest.size)))
