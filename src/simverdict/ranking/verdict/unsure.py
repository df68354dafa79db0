"""The sentences on members, error bars and intervals."""

import numpy as np
from scipy.special import chdtri

from simverdict.data.numbers import number
from simverdict.data.wording import count, listed
from simverdict.ranking.scorecard.members import FEWEST_FOR_CRPS
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.verdict.cautions import Caution

HONEST_SPREAD = 1.5  # times the error, either way
MOST_WITHIN = 2  # χ² per point, however few the points
FAR_LESS = 2  # times as many observations outside an interval as its level allows, and a twentieth more


def on_members(overall: Overall) -> str | None:
    """Say how many members the runs have, and what was scored."""
    counts = np.concatenate([each.runs.scores.members.count[overall.ranked] for each in overall.rankings])
    if not (counts > 1).any():
        return None
    fewest, most = int(np.nan_to_num(counts, nan=1).min()), int(np.nanmax(counts))
    sizes = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    text = f"Each run is scored on all its members ({sizes}), and the ties allow for the luck of their seeds."
    defaults = {each.method.rank_by.name for each in overall.rankings if each.method.is_default}
    if "rmse" in defaults and fewest < FEWEST_FOR_CRPS:
        text += (
            f" CRPS needs {FEWEST_FOR_CRPS} in at least half of the close runs, so the score is the root of their mean "
            "squared error."
        )
    if "csi" in defaults:
        text += " The Brier score needs 2 in at least half of the runs, so the score is their mean CSI."
    if "crps" in defaults and fewest == 1:
        text += " The CRPS of a run with one member is its MAE."
    return text


def unequal_members(overall: Overall) -> str | None:
    """Say so where the tied runs differ in their numbers of members."""
    counts = np.nan_to_num(overall.columns["members"][overall.standing["tied"] == 1], nan=1)
    if not counts.size or counts.min() == counts.max():
        return None
    sizes = f"{counts.min():,.0f} to {counts.max():,.0f}"
    return f"The tied runs have {sizes} members, and those with fewer come first more often by luck."


def on_spread_of_members(overall: Overall) -> list[Caution | str]:
    """Say how the leader's members scatter against its error, by the median over each target's sites.

    A spread that is too small or too large is a caution.
    """
    by_target: dict[str, list[float]] = {}
    for each in overall.rankings:
        if not np.isnan(ratio := each.columns["spread_ratio"][overall.ranked[0]]):
            by_target.setdefault(each.target_name, []).append(ratio)
    ratios = {name: float(np.median(own)) for name, own in by_target.items()}
    sentences: list[Caution | str] = []
    honest = [name for name in ratios if 1 / HONEST_SPREAD <= ratios[name] <= HONEST_SPREAD]
    for fault, names in (
        ("are too alike to show how wrong it is", [name for name in ratios if ratios[name] < 1 / HONEST_SPREAD]),
        ("scatter more than they need to", [name for name in ratios if ratios[name] > HONEST_SPREAD]),
        ("show about how wrong it is", honest),
    ):
        if names:
            ends = dict.fromkeys(number(end(ratios[name] for name in names), 2) for end in (min, max))
            where = f" for {listed(names, 3)}" if names[0] else ""
            found = f"The leader's members {fault}{where}"
            text = f"{found}: their spread is {' to '.join(ends)} times their mean's error."
            sentences.append(text if names is honest else Caution(text, brief=f"{found}."))
    return sentences


def lost_members(overall: Overall) -> str | None:
    """Count the members of ranked runs that were set aside in the period that ranks."""
    lost: dict[str, set[str]] = {}
    rosters = [at for at in dict.fromkeys(each.runs.roster for each in overall.rankings) if at.members]
    for name in overall.names(overall.ranked) if rosters else ():
        for own in (each.members[name] for each in rosters if name in each.members):
            lost.setdefault(name, set()).update(label for label, reason in own.items() if reason)
    lost, best = {name: labels for name, labels in lost.items() if labels}, overall.run_names[overall.ranked[0]]
    if not lost:
        return None
    total = sum(map(len, lost.values()))
    text = f"{count(total, 'member')} of {listed(list(lost), 3)} {'was' if total == 1 else 'were'} set aside."
    flattered = " If the leader's parameters made its own fail, its score flatters it."
    return text + flattered * (best in lost)


def on_error_bars(overall: Overall) -> str | None:
    """Say whether the leader is within the stated error of the observations."""
    best, barred = overall.ranked[0], [each for each in overall.rankings if each.observations.uncertainty is not None]
    if not barred:
        return None
    chi2 = float(np.median([each.columns["chi2"][best] for each in barred]))
    beyond = [each for each in barred if is_beyond_error_bars(each, best)]
    whose = "a typical member's" if overall.columns["members"][best] > 1 else "its"
    size = f"{whose} errors are {number(np.sqrt(chi2), 2)} times the uncertainty (χ² per point {number(chi2)})"
    undecided = [each for each in barred if each not in beyond and each.columns["chi2"][best] > MOST_WITHIN]
    if len(barred) > 1:
        within = f"{len(barred) - len(beyond) - len(undecided):,} of the {len(barred):,}"
        open_ = f", and undecided at {len(undecided):,}" * bool(undecided)
        return (
            f"It is within observational error at {within} sites and targets that have error bars{open_}; at the "
            f"median one, {size}."
        )
    where = f" for {barred[0].label}" * overall.is_combined
    if undecided:
        return f"There are too few independent points to tell if it is within observational error{where}: {size}."
    return f"It is {'not ' * bool(beyond)}within observational error{where}: {size}."


def is_beyond_error_bars(ranking: Ranking, row: int) -> bool:
    """Tell whether χ² is more than errors of the stated size would give, however well they are correlated here."""
    points = ranking.shared.size
    df = min(max(ranking.runs.scores.summary.effective_points[row], ranking.columns.independent_blocks, 1), points)
    return bool(ranking.columns["chi2"][row] * df > chdtri(df, 1 - ranking.analysis.confidence))


def on_sample(overall: Overall) -> str | None:
    """Say what rests on a sample, where the observations were too large to hold."""
    if not (sizes := [each.observations.values.size for each in overall.rankings if each.observed.streamed]):
        return None
    return (
        "The scores and ties are of all the points. The checks, the baseline, the distances between distributions and "
        f"the figures rest on a sample of {sum(sizes):,}."
    )


def unscored_intervals(overall: Overall) -> str | None:
    """Name the ranked runs whose interval has no score at some group."""
    rows = overall.ranked
    unscored = [
        ~np.isnan(each.runs.scores.members.level[rows]) & np.isnan(each.runs.scores.measures["width"][rows])
        for each in overall.rankings
    ]
    if not (names := overall.names(rows[np.any(unscored, axis=0)])):
        return None
    cost = ", which counts as the worst score" if overall.measure.needs == "interval" else ""
    return (
        f"The interval of {listed(names, 3)} has no score{cost}: at some points a bound is missing, or the lower bound "
        "is above the upper."
    )


def on_intervals(overall: Overall, others: list[Overall]) -> str | None:
    """Say where the leader's interval holds far fewer observations than it claims."""
    best = overall.ranked[0]
    for period in (overall, *others):
        banded = [each for each in period.rankings if not np.isnan(each.columns["coverage"][best])]
        held = np.array(
            [(each.columns["coverage"][best], each.runs.scores.members.level[best]) for each in banded]
        ).reshape(-1, 2)
        short = 1 - held[:, 0] > np.maximum(FAR_LESS * (1 - held[:, 1]), 1.05 - held[:, 1]).clip(max=1.25 - held[:, 1])
        if short.any():
            low, high = (f"{100 * share:.0f}" for share in (held[short, 0].min(), held[short, 0].max()))
            where = (
                f" at {listed([each.label for each, hit in zip(banded, short, strict=True) if hit], 3)}"
                * period.is_combined
            )
            during = period.period and f" in {period.period}"
            shares = low if low == high else f"{low} to {high}"
            return f'Its "{100 * held[0, 1]:g}%" interval holds only {shares}% of the observations{where}{during}.'
    return None
