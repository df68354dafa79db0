"""The ties under a measure. Which rules apply follows from its facts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.registry import Measure
from simverdict.measures.score import Score
from simverdict.uncertainty.blocks import Blocks
from simverdict.uncertainty.gaps import GapsToBest, finite
from simverdict.uncertainty.sizes import Sizes, SquaredDistances
from simverdict.uncertainty.tail import Tail, shrunk
from simverdict.uncertainty.ties import Ties, find_ties

ROUNDING = 1e-11


def ties_under(
    measure: Measure,
    score: Score,
    counts: Floats,
    influences: Floats,
    blocks: Blocks,
    *,
    confidence: float,
    seed: int,
    observed_sd: float,
    tail: Tail | None = None,
) -> Ties:
    """Find the runs that cannot be told from the best, with gaps and their errors in the measure's own units.

    At least one score must be defined. `observed_sd` and the observed `tail` are on the scale of the score.
    """
    observed = np.array([observed_sd]), [tail]
    return stacked_ties(
        measure, score, counts, influences, [blocks], *observed, confidence=confidence, seed=seed
    ).only()


@np.errstate(all="ignore")
def stacked_ties(
    measure: Measure,
    score: Score,
    counts: Floats,
    influences: Floats,
    blocks: Sequence[Blocks],
    observed_sd: Floats,
    tails: Sequence[Tail | None],
    *,
    confidence: float,
    seed: int,
) -> Ties:
    """Do as `ties_under` at each of some groups, whose blocks have one `form` and whose runs follow one another."""
    losses, weights = (measure.sign * score.value).reshape(len(blocks), -1), np.array([each.weight for each in blocks])
    firsts, group = np.fmin(losses, np.inf).argmin(axis=1), np.arange(len(blocks)).repeat(losses.shape[1])
    leaders, errors = firsts + losses.shape[1] * np.arange(len(blocks)), measure.errors(score.value, counts)
    if measure.as_error and measure.power:
        mean_losses = influences.sum(axis=1) / weights.sum(axis=1)[group]
        influences = influences * np.where(mean_losses > 0, errors ** (1 / measure.power) / mean_losses, 1)[:, None]
    own_errors, own_df = finite(score.own_error), np.fmax(score.own_df, 1)
    if measure.as_error and own_errors.any():
        own_errors = own_errors * slope_of_errors(measure, score.value, counts)
    gaps = GapsToBest(errors, influences, blocks[0], measure.power, own_errors, own_df, leaders, group, weights)
    as_scored = gaps
    if any(tails) and measure.power:
        at_each = zip(tails, np.split(influences, len(blocks)), firsts.tolist(), strict=True)
        allowances = [tail.allowance(own, first) if tail else np.zeros(len(own)) for tail, own, first in at_each]
        gaps = shrunk(gaps, np.exp(-measure.power * np.concatenate(allowances)))
    sizes = (
        SquaredDistances(gaps, observed_sd) if measure.degree == 2 else Sizes(gaps) if measure.proportional else None
    )
    # A fitted line moves with every point, so its blocks cannot be capped one by one.
    cap = gaps.capped if measure.power and not measure.rescales else None
    ties = find_ties(gaps, sizes, cap, confidence=confidence, seed=seed).of_gaps(as_scored.behind)
    least = losses.reshape(-1)[leaders, None]
    gap = np.where(losses == least, 0.0, losses - least)
    return replace(
        ties,
        gap=gap,
        gap_se=ties.gap_se * np.where(ties.gap > 0, gap / ties.gap, 1) if measure.as_error else ties.gap_se,
        untied_by=np.where(gap <= finite(ROUNDING * np.abs(least)), 0, ties.untied_by),
    )


def slope_of_errors(measure: Measure, scores: Floats, counts: Floats) -> Floats:
    """Return how fast `measure.errors` grows as a score worsens; 0 where that is undefined."""
    step = 1e-6 * np.abs(scores - (measure.perfect or 0))
    before, after = np.split(measure.errors(np.append(scores, scores + measure.sign * step), np.tile(counts, 2)), 2)
    return finite((after - before) / step)
