"""Two rivals in one regression: does either hold information that the other lacks?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from simverdict.data.arrays import Floats, inverse
from simverdict.regression.line import ROUNDING, Lines, least_squares, unexplained
from simverdict.regression.observations import Observations

# Rivals that differ by less than this share of their error are one run, saved twice with different rounding.
COLLINEAR = 1e-4
# A rival whose gain drifts slowly leaves the blocks about one degree of freedom, at which no t is large enough.
FEWEST_BLOCK_DF = 4
ADDS_NOTHING = (0.0, 1.0, np.nan, 1.0)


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
    return next(compare_stacks(observations, observations.transformed[None], a[None], [b[None]], confidence))[0]


def compare_stacks(
    like: Observations, observed: Floats, a: Floats, rivals: Iterable[Floats], confidence: float
) -> Iterator[list[Comparison]]:
    """Yield the tests of a run against each of some rivals, with a row for each sample of the form of `like`."""
    first = least_squares(observed, a, like.weights)
    for b in rivals:
        second = least_squares(observed, b, like.weights)
        of_a, of_b = _is_enough(like, first, second), _is_enough(like, second, first)
        verdicts = np.array(["both", "a", "b", "neither"])[2 * (of_a[3] < 1 - confidence) + (of_b[3] < 1 - confidence)]
        columns = *of_a[:2], *of_b[:2], of_a[2], of_b[2], of_a[3], of_b[3], verdicts
        del b, second  # before the next is read
        yield list(map(Comparison, *(each.tolist() for each in columns)))


@np.errstate(all="ignore")
def _is_enough(observations: Observations, own: Lines, rival: Lines) -> Floats:
    """Test whether the rival adds anything to a run's line: return F, its p-value, Cox's z and the robust p-value."""
    # What the rival has that this run lacks, as a share of the rival's variance.
    news = least_squares(rival.standardised(rival.predictor), own.predictor, observations.weights)
    new_share, least = news.residual_squares / own.size, np.minimum(own.residual_squares, rival.residual_squares)
    error_share = least / (own.residual_squares + own.rise**2 * own.size)
    rounding = ROUNDING * sum(np.abs(each.span).max(axis=-1) * inverse(each.spread) for each in (own, rival))
    adds_nothing = new_share <= np.maximum(COLLINEAR**2 * error_share, rounding**2)
    adds_nothing |= (own.residual_squares == 0) | (rival.spread == 0)
    both, df = least_squares(own.residuals, news.residuals, observations.weights), own.df - 1
    f, cox_z = both.rise**2 * own.size * df / both.residual_squares, _cox_z(own, rival, new_share, news.rise**2)
    found = np.array([f, special.fdtrc(1, df, f), cox_z, _robust_p(observations, own, both, df)])
    is_exact = both.residual_squares <= own.size * (ROUNDING * abs(own.level) + rounding * abs(own.rise)) ** 2
    found[np.ix_([0, 1, 3], is_exact)] = [[np.inf], [0], [0]]
    found[:, df < 1] = np.nan
    found.T[adds_nothing] = ADDS_NOTHING
    return found


def _cox_z(own: Lines, rival: Lines, new_share: Floats, shared: Floats) -> Floats:
    """Return Cox's z in Pesaran's (1974) form for two regressions; `shared` is the runs' squared correlation."""
    variance, missed = own.residual_squares / own.size, own.rise**2 * new_share
    expected = variance + missed
    se = np.sqrt(variance / expected * missed / expected * shared * own.size)
    return np.where(se == 0, np.nan, own.size / 2 * np.log(rival.residual_squares / own.size / expected) / se)


def _robust_p(observations: Observations, own: Lines, both: Lines, df: Floats) -> Floats:
    """Return the p-value of the rival's coefficient, against its sandwich error from block sums."""
    blocks = observations.blocks
    pulls = np.zeros((df.size, blocks.count))
    for at in blocks.pieces:
        piece = both.piece(at.points)
        mean_share = (1 if at.weights is None else at.weights) / own.size
        leverage = own.piece(at.points).leverage + piece.leverage - mean_share
        pulls += at.sums(piece.position * piece.residuals / unexplained(leverage))
    se, blocks_df = blocks.standard_errors(blocks.centred(pulls))
    blocks_df = np.maximum(blocks_df, min(FEWEST_BLOCK_DF, blocks.count - 1))
    t = np.where(se == 0, np.inf, abs(both.rise) * own.size / se)
    return 2 * special.stdtr(np.minimum(np.minimum(blocks_df, df), both.carrying_points), -t)
