"""Two rivals in one regression: does either hold information that the other lacks?"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from simverdict.data.arrays import Floats
from simverdict.regression.line import ROUNDING, Lines, least_squares, unexplained
from simverdict.regression.observations import Observations

# Rivals that differ by less than this share of their error are one run, saved twice with different rounding.
COLLINEAR = 1e-4
# A rival whose gain drifts slowly leaves the blocks about one degree of freedom, at which no t is large enough.
FEWEST_BLOCK_DF = 4
ADDS_NOTHING = (0.0, 1.0, math.nan, 1.0)


@dataclass(frozen=True)
class Comparison:
    """The tests of two rival runs against each other, as a row of comparisons.csv. `p_a` tests that `a` is enough."""

    f_a: float
    p_a: float
    f_b: float
    p_b: float
    cox_z_a: float
    cox_z_b: float
    robust_p_a: float
    robust_p_b: float
    verdict: str  # the runs that the robust p-values do not reject: `a`, `b`, `both` or `neither`


def compare_rivals(observations: Observations, a: Floats, b: Floats, *, confidence: float) -> Comparison:
    """Test each run's own regression against the regression on both (Mizon and Richard 1986), beside Cox's test."""
    first, second = (least_squares(observations.transformed, run, observations.weights) for run in (a, b))
    f_a, p_a, cox_a, robust_a = _is_enough(observations, first, second)
    f_b, p_b, cox_b, robust_b = _is_enough(observations, second, first)
    verdict = ("both", "a", "b", "neither")[2 * (robust_a < 1 - confidence) + (robust_b < 1 - confidence)]
    return Comparison(f_a, p_a, f_b, p_b, cox_a, cox_b, robust_a, robust_b, verdict)


def _is_enough(observations: Observations, own: Lines, rival: Lines) -> tuple[float, float, float, float]:
    """Test whether the rival adds anything to a run's line: return F, its p-value, Cox's z and the robust p-value."""
    if not (own.residual_squares and rival.spread):
        return ADDS_NOTHING
    # What the rival has that this run lacks, as a share of the rival's variance.
    news = least_squares(rival.each_point(lambda piece: piece.position), own.predictor, observations.weights)
    new_share = news.residual_squares / own.size
    error_share = min(each.residual_squares for each in (own, rival)) / (own.residual_squares + own.rise**2 * own.size)
    rounding = ROUNDING * sum(max(map(abs, each.span)) / each.spread for each in (own, rival) if each.spread)
    if new_share <= max(COLLINEAR**2 * error_share, rounding**2):
        return ADDS_NOTHING
    df = own.df - 1
    if df < 1:
        return math.nan, math.nan, math.nan, math.nan
    both = least_squares(own.residuals, news.residuals, observations.weights)
    cox_z = _cox_z(own, rival, new_share, news.rise**2)
    if both.residual_squares <= own.size * (ROUNDING * abs(own.level) + rounding * abs(own.rise)) ** 2:
        return math.inf, 0.0, cox_z, 0.0
    f = both.rise**2 * own.size * df / both.residual_squares
    return f, float(special.fdtrc(1, df, f)), cox_z, _robust_p(observations, own, both, df)


def _cox_z(own: Lines, rival: Lines, new_share: float, shared: float) -> float:
    """Return Cox's z in Pesaran's (1974) form for two regressions; `shared` is the runs' squared correlation."""
    variance, missed = own.residual_squares / own.size, own.rise**2 * new_share
    expected = variance + missed
    se = math.sqrt(variance / expected * missed / expected * shared * own.size)
    if not (se and rival.residual_squares):
        return -math.inf if se else math.nan
    return own.size / 2 * math.log(rival.residual_squares / own.size / expected) / se


def _robust_p(observations: Observations, own: Lines, both: Lines, df: int) -> float:
    """Return the p-value of the rival's coefficient, against its sandwich error from block sums."""
    pulls = np.zeros(observations.blocks.count)
    for at in observations.blocks.pieces:
        piece = both.piece(at.points)
        mean_share = (1 if at.weights is None else at.weights) / own.size
        leverage = own.piece(at.points).leverage + piece.leverage - mean_share
        pulls += at.sums(piece.position * piece.residuals / unexplained(leverage))
    se, blocks_df = observations.blocks.standard_error(observations.blocks.centred(pulls))
    blocks_df = max(blocks_df, min(FEWEST_BLOCK_DF, observations.blocks.count - 1))
    t = abs(both.rise) * own.size / se if se else math.inf
    return float(2 * special.stdtr(min(blocks_df, df, both.carrying_points), -t))
