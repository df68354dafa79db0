"""What a reader should know of the data at any group, and what the study's author might do about it."""

from typing import NamedTuple

import numpy as np

from simverdict.data.numbers import with_units
from simverdict.data.wording import listed
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.standing import as_losses
from simverdict.ranking.scoring.method import SCALE_NAMES
from simverdict.ranking.verdict.places import place_of

TRACKING_CORRELATION = 0.5
TRACKING_Z = 4
SMALL_RUN = 5  # times fewer values than the median run
POINTS_WORTH_A_WORD = 0.05  # as a share of the candidates
FAR_OFF = 3  # observed SDs
SCALES_FROM_ZERO = ("sqrt", "log", "boxcox")


class Caution(NamedTuple):
    """What a reader should know, kept apart from what the study's author might do about it."""

    finding: str
    advice: str = ""  # a sentence that stands alone
    brief: str = ""  # for the headline, where the finding's first sentence would be too long


def cautions(overall: Overall) -> list[Caution]:
    """Give each kind of caution once: plainly if it holds everywhere, and otherwise for the first group that has it."""
    found = []
    for kind in (_common_offset, _other_comparison, _unsuited_measure, _small_leader, _points_most_lack, _lost_points):
        hits = [(each, caution) for each in overall.rankings if (caution := kind(each))]
        if kind is _other_comparison:  # it is a setting of a whole target, which one poor site does not put in doubt
            spared = {each.target for each in set(overall.rankings) - {each for each, _ in hits}}
            hits = [(each, caution) for each, caution in hits if each.target not in spared]
        if not hits:
            continue
        ranking, (finding, advice, _) = hits[0]
        if len(hits) < len(overall.rankings) + len(overall.lacked) or len({caution for _, caution in hits}) > 1:
            others, where = f" (and {len(hits) - 1:,} more)" if hits[1:] else "", place_of(ranking, overall)
            finding = f"{where[0].upper()}{where[1:]}{others}: {finding}"
        found.append(Caution(finding, advice))
    return found


def _common_offset(ranking: Ranking) -> Caution | None:
    bias, far = ranking.columns["bias"][ranking.ranked], FAR_OFF * ranking.mean_and_sd[1]
    if not ranking.method.is_numeric or abs(bias[0]) < far:
        return None
    if np.abs(bias).min() < far or bias.min() < 0 < bias.max():
        return None
    return Caution(
        f"Every run is at least {with_units(np.abs(bias).min(), ranking.observed.units)} too "
        f"{'high' if bias[0] > 0 else 'low'} on average.",
        "Check that both sides have the same `units` and the same zero (a datum, or an `anomaly` baseline).",
    )


def _other_comparison(ranking: Ranking) -> Caution | None:
    rows = ranking.ranked
    if _common_offset(ranking) or not ranking.method.is_numeric:
        return None
    if ranking.method.is_pointwise:
        # A run that has the seasons right is in phase, however it fares against their cycle.
        if (ranking.columns["nse"][rows] > 0).any() or (ranking.skill[rows] > 0).any():
            return None
        closest = ranking.runs.names[rows[as_losses(ranking.columns["cramer"][rows], 1).argmin()]]
        other = f" The closest distribution is {closest}'s." * (closest != ranking.runs.names[rows[0]])
        return Caution(
            f"No run beats the observed mean point by point.{other}",
            "Pairing punishes a stochastic model for being in the wrong phase or place, so if yours is one, use "
            "`compare: distribution`.",
        )
    correlation = ranking.runs.scores.summary.correlation[rows]
    correlation = correlation[np.isfinite(correlation)]
    needed = max(TRACKING_CORRELATION, np.tanh(TRACKING_Z / max(ranking.shared.size - 3, 1) ** 0.5))
    typical = max(correlation[0], np.median(correlation)) if correlation.size else 0
    if typical <= needed:
        return None
    return Caution(
        f"Runs track the observations row by row (correlation {typical:.2f}), which a comparison of distributions "
        "ignores.",
        "If the rows of runs and observations are the same times or places, use `compare: paired`.",
    )


def _unsuited_measure(ranking: Ranking) -> Caution | None:
    method = ranking.method
    if method.rank_by.rescales:
        return Caution("Regression AIC forgives any bias or wrong scale, so this need not be the closest run.")
    of_ratios = method.score_is_transformed and method.transform.name in SCALES_FROM_ZERO
    if method.true_zero or not (of_ratios or method.rank_by.of_ratios):
        return None
    what = f"The {SCALE_NAMES[method.transform.name]} scale" if of_ratios else method.rank_by.label
    other = "Drop `transform`" if of_ratios else "Use `rank_by: rmse`"
    return Caution(
        f"{what} needs a true zero, and these data show none: measured from another zero, another run could lead.",
        f"{other}, or set `true_zero: true` if zero means none of this quantity.",
    )


def _small_leader(ranking: Ranking) -> Caution | None:
    sizes = ranking.columns["n"][ranking.ranked]
    if sizes[0] * SMALL_RUN > sizes.max() or sizes[0] * SMALL_RUN > np.median(sizes):
        return None
    return Caution(
        f"The best run has {sizes[0]:,.0f} values where the median run has {np.median(sizes):,.0f}, "
        "so its score owes more to luck than theirs."
    )


def _points_most_lack(ranking: Ranking) -> Caution | None:
    for name, extra in ranking.shared.fullest.items():
        if extra > POINTS_WORTH_A_WORD * ranking.shared.candidates:
            return Caution(
                f"Most runs lack {extra:,} observed points that {name} has, so no run was judged on them.",
                f"Check that the runs with fewer points than {name} did not stop early.",
            )
    return None


def _lost_points(ranking: Ranking) -> Caution | None:
    costs = ranking.shared.costs
    if not costs:
        return None
    lost = ranking.shared.candidates - ranking.shared.size
    names = listed(sorted(costs, key=lambda name: -costs[name]))
    return Caution(f"Gaps in {names} cost every run {lost:,} of the points.")
