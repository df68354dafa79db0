"""Which runs could be the best: each that truly is stays in the set with probability `confidence`."""

from dataclasses import dataclass

import numpy as np

from simverdict.stats.arrays import Bools, Columns, Floats, Ints
from simverdict.stats.blocks import Blocks, add_variances
from simverdict.stats.critical import critical_values
from simverdict.stats.gaps import Dependence
from simverdict.stats.score import HIGHER_IS_BETTER
from simverdict.stats.summary import jackknifed

FEWEST_BLOCKS = 4
LOSS_POWERS = {"rmse": 0.5, "mae": 1.0}  # these scores are a power of a mean loss
RUNS_AT_ONCE = 1024
MOST_POOLED = 64
MOST_CONTENDERS = 2000
NEAR = 50  # standard errors of the leader's own score
SPIKE = 25  # times a typical block's loss
CLEARLY_BEATEN = 0.001


@dataclass(frozen=True)
class Ties:
    gap: Floats  # behind the leader, in the score's units
    gap_se: Floats
    tied: Bools
    effective_points: float
    independent_blocks: int
    enough: bool  # False where there are too few independent blocks to tell, and all but hopeless runs are kept
    critical: float  # a run whose gap exceeds this many `gap_se` is not tied


@dataclass(frozen=True)
class _Field:
    """All runs, seen from the leader."""

    columns: Columns
    losses: Floats
    blocks: Blocks
    rank_by: str
    leader: int

    def influences(self, losses: Floats) -> Floats:
        if self.rank_by not in LOSS_POWERS:
            return losses
        power, weight = LOSS_POWERS[self.rank_by], self.blocks.weight
        total = losses.sum(axis=-1, keepdims=True)
        without = np.maximum(total - losses, 0) / (weight.sum() - weight)
        return jackknifed(without**power - (total / weight.sum()) ** power, self.blocks)

    def differences(self, losses: Floats) -> Floats:
        return self.influences(losses) - self.influences(self.losses[self.leader])

    def own_errors(self, runs: Ints | slice) -> Floats:
        """The error from a run being a sample itself, which only distributions have."""
        return np.nan_to_num(self.columns["run_se"][runs])

    def standard_errors(self, dependence: Dependence) -> tuple[Floats, Floats]:
        chunks = np.split(self.losses, range(RUNS_AT_ONCE, len(self.losses), RUNS_AT_ONCE))
        errors, df = np.hstack([dependence.standard_errors(self.differences(chunk)) for chunk in chunks])
        own, own_df = self.own_errors(slice(None)), np.nan_to_num(self.columns["run_df"], nan=1.0)
        if not own.any():
            return errors, df
        variances, df = add_variances([(errors**2, df), (own**2, own_df), (own[self.leader] ** 2, own_df[self.leader])])
        return np.sqrt(variances), df


@np.errstate(all="ignore")  # undefined and infinite scores are dealt with by what they propagate to
def find_ties(columns: Columns, losses: Floats, blocks: Blocks, *, rank_by: str, confidence: float, seed: int) -> Ties:
    """Test every run's gap to the leader. docs/ties.md gives the method and its calibration."""
    scores = -columns["score"] if rank_by in HIGHER_IS_BETTER else columns["score"]
    if np.isnan(scores).all():
        return Ties(scores, scores, np.zeros(scores.size, bool), np.nan, blocks.count, True, np.nan)
    order = np.argsort(scores, kind="stable")
    field = _Field(columns, losses, blocks, rank_by, int(order[0]))
    gap = np.where(scores == scores[field.leader], 0.0, scores - scores[field.leader])
    near = _near_the_top(field, gap, order)
    dependence = Dependence.learn(_successive_differences(field, near), blocks)
    errors, df = field.standard_errors(dependence)
    errors[gap == 0] = np.nan_to_num(errors[gap == 0])
    errors[field.leader] = 0
    ratios = np.fmax(gap / errors, _ratios_without_spikes(field, dependence, gap < 8 * errors))
    hopeless = _hopeless(field, order, confidence) | np.isinf(gap)

    from scipy.special import stdtr

    close = near[~(stdtr(df[near], -ratios[near]) < CLEARLY_BEATEN / near.size) & ~hopeless[near]]
    close = _spread_over(close, MOST_CONTENDERS)
    typical_df = np.median(df[near[1:]]) if near.size > 1 else df[field.leader]
    loadings = dependence.loadings(np.nan_to_num(field.differences(losses[close])))
    criticals = critical_values(
        loadings,
        field.own_errors(close),
        np.nan_to_num(np.append(df, typical_df), nan=1),
        confidence=confidence,
        seed=seed,
    )
    independent = round(dependence.independent_blocks)
    enough = independent >= FEWEST_BLOCKS
    beaten = hopeless | (enough & (ratios > criticals[:-1]))
    return Ties(
        gap=gap,
        gap_se=np.where(np.isfinite(gap), errors * criticals[:-1] / criticals[-1], np.nan),
        tied=(gap <= _rounding(field)) | (~beaten & ~np.isnan(gap)),
        effective_points=float(np.fmax(columns["effective_points"][field.leader], independent)),
        independent_blocks=independent,
        enough=enough,
        critical=float(criticals[-1]),
    )


def _rounding(field: _Field) -> float:
    return float(np.nan_to_num(1e-11 * abs(field.columns["score"][field.leader]), posinf=0))


def _near_the_top(field: _Field, gap: Floats, order: Ints) -> Ints:
    """The runs, best first, that have a say in the test of the others. A wild run has none."""
    error, _ = field.blocks.standard_error(field.influences(field.losses[field.leader]))
    reach = NEAR * np.hypot(np.nan_to_num(error), field.own_errors(order[:1])[0])
    return order[gap[order] <= reach]


def _spread_over(runs: Ints, most: int) -> Ints:
    return runs if runs.size <= most else runs[np.linspace(0, runs.size - 1, most).round().astype(np.int64)]


def _successive_differences(field: _Field, near: Ints) -> Floats:
    influences = np.nan_to_num(field.influences(field.losses[_spread_over(near, MOST_POOLED)]))
    return np.diff(influences, axis=0) if len(influences) > 1 else influences


def _ratios_without_spikes(field: _Field, dependence: Dependence, doubtful: Bools) -> Floats:
    """Gaps over their errors once a run is forgiven the excess of its very worst blocks.

    One spike inflates the error as much as the gap, and would hide that a run is also worse everywhere else.
    """
    ratios = np.full(doubtful.size, np.nan)
    if field.rank_by not in LOSS_POWERS:
        return ratios
    weight, leader = field.blocks.weight, field.losses[field.leader]
    runs = np.flatnonzero(doubtful)
    for chunk in np.split(runs, range(RUNS_AT_ONCE, runs.size, RUNS_AT_ONCE)):
        losses = field.losses[chunk]
        typical = np.maximum(np.median(losses / weight, axis=1), leader.sum() / weight.sum())
        capped = np.minimum(losses, leader + SPIKE * typical[:, None] * weight)
        spiky = (capped < losses).any(axis=1)
        scores = (capped[spiky].sum(axis=1) / weight.sum()) ** LOSS_POWERS[field.rank_by]
        errors, _ = dependence.standard_errors(field.differences(capped[spiky]))
        ratios[chunk[spiky]] = (scores - field.columns["score"][field.leader]) / errors
    return ratios


def _hopeless(field: _Field, order: Ints, confidence: float) -> Bools:
    """Runs whose errors are so many times the leader's that a single independent value would tell them apart.

    Of equally good runs with one normal error each, a run that is k places behind the leader has more than r k times
    its error with a chance of about 1 / r.
    """
    if field.rank_by not in (*LOSS_POWERS, "kge"):
        return np.zeros(order.size, bool)
    scores = field.columns["score"]
    errors = np.maximum(1 - scores, 1e-15) if field.rank_by == "kge" else scores
    places_behind = np.searchsorted(errors[order], errors)
    return errors > errors[field.leader] * np.maximum(places_behind, 1) * 10 / (1 - confidence)
