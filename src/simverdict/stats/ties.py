"""Which runs could be the best: each that truly is stays in the set with probability `confidence`."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from simverdict.stats.arrays import Bools, Columns, Floats, Ints
from simverdict.stats.blocks import Blocks
from simverdict.stats.contest import Contest
from simverdict.stats.critical import CriticalValues
from simverdict.stats.gaps import Dependence
from simverdict.stats.score import HIGHER_IS_BETTER
from simverdict.stats.summary import LOSS_POWERS

FEWEST_BLOCKS = 8
FEWEST_INDEPENDENT = 4
MOST_POOLED = 64
NEAR = 50  # standard errors of the leader's own score
CLEARLY_BEATEN = 0.001  # the chance, over all runs, of leaving an equal of the leader out of the contenders
ROUNDING = 1e-11


@dataclass(frozen=True)
class Ties:
    gap: Floats  # behind the leader, in the score's units
    gap_se: Floats
    tied: Bools
    effective_points: float
    independent_blocks: int
    enough: bool  # False where there are too few independent blocks to tell, so only hopeless runs are left out
    critical: float  # a run whose gap exceeds this many `gap_se` is not tied


@np.errstate(all="ignore")  # NaN and infinite scores pass through, and fail every comparison
def find_ties(columns: Columns, losses: Floats, blocks: Blocks, *, rank_by: str, confidence: float, seed: int) -> Ties:
    """Test every run's gap to the leader. docs/ties.md gives the method and its calibration."""
    scores = -columns["score"] if rank_by in HIGHER_IS_BETTER else columns["score"]
    if np.isnan(scores).all():
        return Ties(scores, scores, np.zeros(scores.size, bool), np.nan, blocks.count, True, np.nan)
    best = np.nanmin(scores)
    gap = np.where(scores == best, 0.0, scores - best)
    contest = Contest.of(columns, losses, blocks, rank_by, gap)
    near = _near_the_top(contest)
    dependence = Dependence.learn(_successive_differences(contest, near), blocks)
    independent = round(min(dependence.independent_blocks))
    enough = independent >= FEWEST_INDEPENDENT and blocks.count >= FEWEST_BLOCKS
    errors, df = contest.standard_errors(dependence)
    df = np.nan_to_num(df, nan=1.0) if enough else np.ones_like(df)
    ratios = contest.gaps / errors

    contenders = near[~(stdtr(df[near], -ratios[near]) < CLEARLY_BEATEN / near.size)]
    loadings, own_errors = contest.loadings(dependence, contenders), contest.own_errors[contenders]
    criticals = CriticalValues.simulate(loadings, own_errors, confidence=confidence, seed=seed)
    critical = float(criticals.at(np.median(df[near[1:] if near.size > 1 else near])))
    beaten = ~np.isfinite(gap) | (ratios > criticals.at(df))
    if rank_by in (*LOSS_POWERS, "kge"):
        beaten |= _hopeless(contest, confidence)
    if rank_by in LOSS_POWERS and enough:
        capped_ratios, capped_df = contest.without_spikes(dependence, ~beaten)
        beaten |= capped_ratios > criticals.at(capped_df)

    # A gap with fewer degrees of freedom has its error widened, so that one critical value serves all.
    errors *= criticals.at(df) / critical
    if rank_by == "regression_aic":
        errors *= np.where(contest.gaps > 0, gap / contest.gaps, 2 * columns["n"])
    return Ties(
        gap=gap,
        gap_se=np.where(np.isfinite(gap), errors, np.nan),
        tied=~beaten | (gap <= np.nan_to_num(ROUNDING * abs(best), posinf=0)),
        effective_points=float(np.fmax(columns["effective_points"][contest.leader], independent)),
        independent_blocks=independent,
        enough=enough,
        critical=critical,
    )


def _near_the_top(contest: Contest) -> Ints:
    """The runs, best first, that have a say in the test of the others. A wild run has none."""
    near = contest.gaps <= NEAR * contest.error_of_leader()
    near[contest.leader] = True
    return np.flatnonzero(near)[np.argsort(contest.scores[near], kind="stable")]


def _successive_differences(contest: Contest, near: Ints) -> Floats:
    """Influences on the gaps between neighbours in the ranking, which unlike gaps to the leader share little."""
    pooled = near[:: -(-near.size // MOST_POOLED)]
    influences = np.nan_to_num(contest.influences(contest.losses[pooled]))
    return np.diff(influences, axis=0) if len(influences) > 1 else influences


def _hopeless(contest: Contest, confidence: float) -> Bools:
    """Runs whose errors are so many times the leader's that a single independent value would tell them apart.

    Of equally good runs with one normal error each, one that is k places behind the leader has more than r k times
    its error with a chance of about 1 / r. A tenth of the allowed chance of a mistake is spent on this.
    """
    errors = contest.scores
    places_behind = np.maximum(np.searchsorted(np.sort(errors), errors), 1)
    return errors > errors[contest.leader] * places_behind * 10 / (1 - confidence)
