"""The sentences of a verdict on one series, field or sample."""

from collections import defaultdict

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.numbers import with_units
from simverdict.data.wording import listed
from simverdict.ranking.scorecard.ranking import Ranking, as_losses
from simverdict.ranking.scorecard.rivals import leader_under
from simverdict.ranking.scoring.method import SCALE_NAMES
from simverdict.ranking.verdict.caution import Caution

TRACKING_CORRELATION = 0.5
TRACKING_Z = 4
SMALL_RUN = 5  # times fewer values than the median run
POINTS_WORTH_A_WORD = 0.05  # as a share of the candidates
FAR_OFF = 3  # observed SDs
SCALES_FROM_ZERO = ("sqrt", "log", "boxcox")


def cautions(ranking: Ranking) -> list[Caution | None]:
    return [
        _common_offset(ranking) or _other_comparison(ranking),
        _unsuited_measure(ranking),
        _small_leader(ranking),
        _points_most_lack(ranking),
        _lost_points(ranking),
    ]


def closest(ranking: Ranking) -> str:
    method, ranked = ranking.method, ranking.table.iloc[: ranking.ranked.size]
    best = ranked.iloc[0]
    score = with_units(best["score"], ranking.observed.units if method.score_has_units else None)
    scale = f" on the {SCALE_NAMES[method.transform.name]} scale" if method.score_is_transformed else ""
    points, during = ranking.observations.values.size, ranking.site.period and f" in {ranking.site.period}"
    how = f"paired on {points:,} points" if method.compare == "paired" else f"as distributions, {points:,} observations"
    scale += ", weighted by the error bars" * ranking.observations.has_unequal_uncertainty
    measure = f"({method.rank_by.label} {score}{scale}; {how}{during})"
    if len(ranked) == 1:
        return f"{best['simulation']} is the only run ranked {measure}."
    if method.rank_by.rescales:
        return f"{best['simulation']} predicts the observations best of {len(ranked):,} runs, once rescaled {measure}."
    return f"{best['simulation']} is the closest of {len(ranked):,} runs to the observations {measure}."


def robustness(ranking: Ranking) -> tuple[str, str]:
    """The other measures and scales under which no run is clearly better, and those under which one is."""
    method, scores = ranking.method, ranking.runs.scores
    views: dict[str, tuple[str, Floats, bool]] = {}
    for name, measure in sorted(ranking.measures.items(), key=lambda item: (item[1].power or 9, not item[1].units)):
        ranks = name == method.rank_by.name
        other_scale = method.score_is_transformed and not measure.on_fitted_scale
        speaks = measure.second_opinion and (method.true_zero or not measure.of_ratios)
        if speaks and method.compare in measure.ranks and (other_scale or not ranks):
            own_scale = " in the data's own units" if ranks else ""
            views[f"under {measure.label}{own_scale}"] = name, scores.measures[name], measure.on_fitted_scale
    if method.true_zero and method.transform.name != "none" and not method.score_is_transformed:
        scale = f"on the {SCALE_NAMES[method.transform.name]} scale"
        views[scale] = method.rank_by.name, scores.score.on_other_scale, True
    better: dict[int | None, list[str]] = defaultdict(list)
    for view, (name, values, transformed) in views.items():
        if ranking.ranked.size > 1 and not np.isnan(values[ranking.ranked]).all():
            better[leader_under(ranking, name, values, transformed=transformed)].append(view)
    held = better.pop(int(ranking.ranked[0]), None)
    lost = [
        f"{ranking.runs.names[row]} is clearly better {_views(at, 'and')}"
        for row, at in better.items()
        if row is not None
    ]
    return (
        f"No run is clearly better {_views(held, 'or')}." if held else "",
        f"Its lead depends on the measure: {'; '.join(lost)}." if lost else "",
    )


def _views(views: list[str], last: str) -> str:
    """As in "under MAE or KGE, or on the log scale"."""
    measures = [each.removeprefix("under ") for each in views if each.startswith("under ")]
    under = ["under " + f" {last} ".join(listed(measures).rsplit(" and ", 1))] if measures else []
    return f"{',' * (len(measures) > 1)} {last} ".join([*under, *views[len(measures) :]])


def _common_offset(ranking: Ranking) -> Caution | None:
    bias = ranking.columns["bias"][ranking.ranked]
    if np.abs(bias).min() < FAR_OFF * ranking.mean_and_sd[1] or bias.min() < 0 < bias.max():
        return None
    return Caution(
        f"Every run is at least {with_units(np.abs(bias).min(), ranking.observed.units)} too "
        f"{'high' if bias[0] > 0 else 'low'} on average.",
        "Check that both sides have the same `units` and the same zero (a datum, or an `anomaly` baseline).",
    )


def _other_comparison(ranking: Ranking) -> Caution | None:
    rows = ranking.ranked
    if ranking.method.compare == "paired":
        # A run that has the seasons right is in phase, however it fares against their cycle.
        if (ranking.columns["nse"][rows] > 0).any() or ranking.columns["beats_baseline"][rows].any():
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
    needed = max(TRACKING_CORRELATION, np.tanh(TRACKING_Z / max(ranking.observations.values.size - 3, 1) ** 0.5))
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
    if sizes[0] * SMALL_RUN > np.median(sizes):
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
    lost = ranking.shared.candidates - ranking.observations.values.size
    names = listed(sorted(costs, key=lambda name: -costs[name]))
    return Caution(f"Gaps in {names} cost every run {lost:,} of the points.")


AT_ANY_SITE = (_common_offset, _unsuited_measure, _small_leader, _points_most_lack, _lost_points)
