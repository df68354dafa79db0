"""Judging the leader on data that did not pick it. docs/methods/verdict.md gives the method and its calibration.

The best of many runs is partly the luckiest. So the blocks are cut into folds, and each fold is judged with the run
that leads on the others. The stored block sums tell which runs those are, and only they are read again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.measures.comparisons import Member
from simverdict.measures.errors import rmse
from simverdict.measures.pair import Pair
from simverdict.measures.sums import error
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.standing import as_losses
from simverdict.ranking.scoring.run import Run
from simverdict.uncertainty.equivalence import SD_RATIO_LIMIT, is_within_held_out
from simverdict.uncertainty.joined import among_distinct

FOLDS = 5


class AtSite(NamedTuple):
    """What the held-out data show at one group."""

    mean_within: bool
    spread_within: bool
    score: float = np.nan
    skill: float = np.nan


@dataclass(frozen=True)
class HeldOut:
    """The leader's score and tests on data that did not pick it."""

    score: float  # NaN where a distribution counts, or a run could not be read again
    sites: list[AtSite]  # for each ranking that counts


@np.errstate(all="ignore")
def hold_out(overall: Overall) -> HeldOut:
    """Judge each fold with the run that leads on the other folds."""
    rankings, best = overall.rankings, int(overall.ranked[0])
    if not overall.baselines:
        return HeldOut(np.nan, [_of_samples(each, overall) for each in rankings])
    folds = folds_of(rankings)
    leaders = leaders_without_each_fold(overall, folds, 1)[:, 0] if overall.ranked.size > 1 else np.full(FOLDS, best)
    sites = [
        _of_pairs(ranking, own, leaders, best) if ranking.baseline else _of_samples(ranking, overall)
        for ranking, own in zip(rankings, folds, strict=True)
    ]
    scores = [np.array([each.score]) for each in sites]
    return HeldOut(np.nan if np.isnan(scores).any() else float(overall.combination.of(scores)[0]), sites)


def folds_of(rankings: Sequence[Ranking]) -> list[Ints]:
    """Return each block's fold. Sites share their weather, so they are all cut at the same dates."""
    kinds: dict[str, dict[int, tuple[Floats, Floats]]] = defaultdict(dict)
    for number, ranking in enumerate(rankings):
        direction = next((at for at, each in enumerate(ranking.placed) if each.kind == "dates"), 0)
        kind, centres, mass = ranking.placed[direction]
        if centres.ndim == 2:  # tiles are numbered strip by strip
            position = ranking.observations.blocks.positions[direction]
            centres = (position + 0.5) / (position.max() + 1)
        kinds[kind][number] = centres, mass
    folds: dict[int, Ints] = {}
    for sites in kinds.values():
        middles, masses = zip(*sites.values(), strict=True)
        places, mass = among_distinct(middles)[1], np.concatenate(masses)
        shares = np.bincount(np.concatenate(places), mass) / mass.sum()
        fold = np.minimum((np.cumsum(shares) - shares / 2) * FOLDS, FOLDS - 1).astype(np.int64)
        folds |= {number: fold[own] for number, own in zip(sites, places, strict=True)}
    return [folds[number] for number in range(len(rankings))]


def leaders_without_each_fold(overall: Overall, folds: Sequence[Ints], count: int) -> Ints:
    """Return the rows of the `count` runs that lead without each fold, `[fold, place]`."""
    rows, leaders = overall.ranked, []
    scores = np.array([_scores_without(each, own) for each, own in zip(overall.rankings, folds, strict=True)])
    for fold in range(FOLDS):
        losses = as_losses(overall.combination.of(scores[:, fold, rows]), overall.measure)
        # Names break ties, since the overall order has seen the fold.
        leaders.append(rows[np.lexsort((rows, losses))[:count]])
    return np.array(leaders)


@np.errstate(all="ignore")
def _scores_without(ranking: Ranking, folds: Ints) -> Floats:
    """Return every run's score without each fold, `[fold, run]`: exact for a mean loss, and else to first order."""
    scores, kept = ranking.runs.scores, (folds != np.arange(FOLDS + 1)[:, None]).astype(float)  # the last keeps all
    values, shares = scores.score.value, kept[:-1] @ ranking.observations.blocks.share[:, None]
    sums = (scores.influences @ kept.T).T
    part, whole = sums[:-1] / shares, sums[-1]
    if _is_of_mean_loss(ranking):
        found = _rescaled(ranking, values, np.where(whole != 0, part / whole, 1))
    else:
        found = values + part - whole
    return found if shares.all() else np.where(shares > 0, found, np.nanmedian(values))  # or the site has no say


def _is_of_mean_loss(ranking: Ranking) -> bool:
    return bool(ranking.method.rank_by.power) and ranking.method.rank_by.perfect is not None


def _rescaled(ranking: Ranking, scores: Floats, ratios: Floats) -> Floats:
    """Return what the scores would be, were their mean losses so many times as large."""
    measure = ranking.measures[ranking.method.rank_by.name]
    perfect, power = measure.perfect or 0, measure.power if measure.loss and measure.power else 1
    return perfect + (scores - perfect) * ratios**power


def _of_samples(ranking: Ranking, overall: Overall) -> AtSite:
    """Test a distribution, which has no folds in common with the others', by sharing the risk among the tied runs."""
    confidence = 1 - (1 - ranking.analysis.confidence) / np.count_nonzero(overall.ties.tied)
    mean, spread = ranking.runs.scores.summary[overall.ranked[:1]].equivalent(ranking.margin, confidence)
    return AtSite(bool(mean[0]), bool(spread[0]))


def _of_pairs(ranking: Ranking, folds: Ints, leaders: Ints, best: int) -> AtSite:
    assert ranking.baseline
    scores, blocks = ranking.runs.scores, ranking.observations.blocks
    if (leaders[folds] == best).all():
        return AtSite(True, True, scores.score.value[best], ranking.skill[best])
    read = {row: ranking.run(ranking.runs.names[row]) for row in set(leaders.tolist())}
    runs = {row: run for row, run in read.items() if run is not None}
    if len(runs) < len(read):
        return AtSite(False, False)
    if not ranking.method.is_numeric:
        return AtSite(False, False, _score_of_joined(ranking, runs, leaders[folds]))
    of_run = {row: _block_parts(ranking, run) for row, run in runs.items()}
    bias, spread, squares = np.stack([of_run[row] for row in leaders.tolist()], axis=1)
    own, confidence = (folds, np.arange(blocks.count)), ranking.analysis.confidence
    if _is_of_mean_loss(ranking):
        losses = scores.influences[leaders]
        worst = losses.sum(axis=1).argmax()
        ratio = np.nan_to_num(losses[own].sum() / losses[worst].sum())
        score = float(_rescaled(ranking, scores.score.value[leaders[worst]], ratio))
    else:
        score = _score_of_joined(ranking, runs, leaders[folds])
    return AtSite(
        is_within_held_out(ranking.margin, bias, folds, blocks, confidence),
        is_within_held_out(np.log(SD_RATIO_LIMIT), spread, folds, blocks, confidence),
        score,
        1 - squares[own].sum() / ranking.baseline.squared_error,
    )


def _block_parts(ranking: Ranking, run: Run) -> Floats:
    """Return the blocks' parts of a run's bias, log ratio of SDs and mean squared error, `[3, block]`."""
    observations, spreads = ranking.observations, []
    for member in ranking.scorer.members_of(run):
        pair = Pair.of_points(observations, member.values[None])
        whole = np.log(pair.run.sd / pair.observed.sd) * observations.blocks.share
        spreads.append(whole + (pair.run.influences - pair.observed.influences)[1, 0])
    pair = Pair.of_points(observations, ranking.scorer.values_of(run).values[None])
    errors, squares = np.vstack(pair.sums(error, *rmse.statistics)) / pair.observed.size
    return np.array([errors, np.mean(spreads, axis=0), squares])


def _joined(ranking: Ranking, runs: dict[int, Run], row_of_block: Ints) -> list[Member]:
    """Return the members that take each block's values from the run named for that block."""
    rows, found = row_of_block[ranking.observations.blocks.labels], []
    is_own = [rows == row for row in runs]
    for members in zip(*map(ranking.scorer.members_of, runs.values()), strict=False):
        found.append(Member(joined := np.empty(rows.size)))
        for points, member in zip(is_own, members, strict=True):
            np.copyto(joined, member.values, where=points)
    return found


def _score_of_joined(ranking: Ranking, runs: dict[int, Run], row_of_block: Ints) -> float:
    """Return the score of the members that `_joined` makes: of all of them together, or else their mean score."""
    method, comparison, members = ranking.method, ranking.scorer.comparison, _joined(ranking, runs, row_of_block)
    measure, pairs = ranking.measures[method.rank_by.name], (comparison.pair([each]) for each in members)
    if measure.name == comparison.members_measure:
        return float(measure.compute(comparison.with_members([members]))[0])
    return float(np.mean([measure.compute(at.transformed if method.score_is_transformed else at) for at in pairs]))
