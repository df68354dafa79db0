"""The ties under a measure. Which rules apply follows from its facts."""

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


@np.errstate(all="ignore")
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
    losses = measure.sign * score.value
    leader = int(np.nanargmin(losses))
    errors = measure.errors(score.value, counts)
    if measure.as_error and measure.power:
        mean_losses = influences.sum(axis=1) / blocks.weight.sum()
        influences = influences * np.where(mean_losses > 0, errors ** (1 / measure.power) / mean_losses, 1)[:, None]
    own_errors, own_df = finite(score.own_error), np.fmax(score.own_df, 1)
    if measure.as_error and own_errors.any():
        own_errors = own_errors * slope_of_errors(measure, score.value, counts)
    gaps = as_scored = GapsToBest(errors, influences, blocks, measure.power, own_errors, own_df, leader)
    if tail and measure.power:
        gaps = shrunk(gaps, np.exp(-measure.power * tail.allowance(influences, leader)))
    sizes = (
        SquaredDistances(gaps, observed_sd) if measure.degree == 2 else Sizes(gaps) if measure.proportional else None
    )
    # A fitted line moves with every point, so its blocks cannot be capped one by one.
    cap = gaps.capped if measure.power and not measure.rescales else None
    ties = find_ties(gaps, sizes, cap, confidence=confidence, seed=seed).of_gaps(as_scored.behind)
    gap = np.where(losses == losses[leader], 0.0, losses - losses[leader])
    return replace(
        ties,
        gap=gap,
        gap_se=ties.gap_se * np.where(ties.gap > 0, gap / ties.gap, 1) if measure.as_error else ties.gap_se,
        untied_by=np.where(gap <= finite(ROUNDING * np.abs(losses[leader])), 0, ties.untied_by),
    )


def slope_of_errors(measure: Measure, scores: Floats, counts: Floats) -> Floats:
    """Return how fast `measure.errors` grows as a score worsens; 0 where that is undefined."""
    step = 1e-6 * np.abs(scores - (measure.perfect or 0))
    before, after = np.split(measure.errors(np.append(scores, scores + measure.sign * step), np.tile(counts, 2)), 2)
    return finite((after - before) / step)
