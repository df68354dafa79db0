"""The sentences on events and classes."""

from collections.abc import Sequence

import numpy as np

from simverdict.data.numbers import count as whole
from simverdict.data.numbers import number
from simverdict.data.wording import count, listed
from simverdict.measures.classes import confusion, observed_classes
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.verdict.places import kind_of

FEWEST_BLOCKS = 20  # that hold an observed event, below which the ties are rough
# What each baseline of the Brier score forecasts.
FREQUENCIES = {
    "mean": "the observed frequency",
    "local mean": "the observed frequency at each place",
    "seasonal cycle": "the observed frequency in each calendar month",
    "persistence": "persistence",
}


def share_text(share: float) -> str:
    """Write a share as a whole percentage, with more digits where that would look like none or all."""
    percent = 100 * share
    if 0 < percent < 1:
        return f"{number(percent, 1)}%"
    return "over 99%" if 99.5 <= percent < 100 - 1e-9 else f"{percent:.0f}%"


def on_events(overall: Overall) -> str | None:
    """Say what an event is, for each target that has them."""
    definitions = {
        each.target_name: categories.definition
        for each in overall.rankings
        if (categories := each.observed.categories) and categories.definition
    }
    return " ".join(f"An event{name and f' of {name}'} is {words}." for name, words in definitions.items()) or None


def figures(ranking: Ranking, best: int) -> str:
    """Say what the leader gets right and wrong at one group, and whether that beats needing no model."""
    found = of_events([ranking], best) if ranking.method.compare == "events" else _of_classes(ranking, best)
    return f"{found} {against_baseline(ranking, best)}"


def of_events(rankings: Sequence[Ranking], best: int) -> str:
    """Give the leader's hits and false alarms, added up over some groups of one target."""
    hits, misses, false_alarms = (
        sum(each.columns[name][best] for each in rankings) for name in ("hits", "misses", "false_alarms")
    )
    subject = "its average member" if rankings[0].columns["members"][best] > 1 else "it"
    over = {"lead": "leads", "comparison": "sites and leads"}.get(kind_of(list(rankings)), "sites")
    subject = f"Over all {over}, {subject}" if rankings[1:] else subject.capitalize()
    is_weighted = any(each.observations.weights is not None for each in rankings)
    observed = "the observed events, by weight" if is_weighted else f"the {whole(hits + misses)} observed events"
    if not hits + false_alarms:
        return f"{subject} has no event at all, and so misses {observed}."
    own, ratio = hits + false_alarms, (hits + false_alarms) / (hits + misses)
    return (
        f"{subject} catches {share_text(hits / (hits + misses))} of {observed}, and {share_text(false_alarms / own)} "
        f"of its own are false alarms. It has {number(ratio)} times as many events as were observed."
    )


def _of_classes(ranking: Ranking, best: int) -> str:
    subject = "Its average member" if ranking.columns["members"][best] > 1 else "It"
    where = "of the points" if ranking.observations.weights is None else "of the points, by weight"
    text = f"{subject} has the right class at {share_text(ranking.columns['accuracy'][best])} {where}."
    table, categories = confusion_of(ranking, ranking.runs.names[best]), ranking.observed.categories
    if table is None or categories is None:
        return text
    names = [categories.name_of(code) for code in observed_classes(ranking.observations)[0].tolist()]
    right = table.diagonal()
    overlaps = right / (table.sum(axis=1) + table.sum(axis=0)[:-1] - right)
    if overlaps[worst := int(overlaps.argmin())] == 1:
        return text
    found, ratio = right[worst] / table[worst].sum(), table[:, worst].sum() / table[worst].sum()
    excess = f", but has {number(ratio, 2)} times as much" if ratio > 1.5 else ""
    named = f"{names[worst]} (IoU {number(overlaps[worst], 2)})"
    return f"{text} Its worst class is {named}, of which it finds {share_text(found)}{excess}."


def confusion_of(ranking: Ranking, name: str) -> np.ndarray | None:
    """Read a run again, and return the mean of its members' confusion matrices; None if its file has changed."""
    if (run := ranking.run(name)) is None:
        return None
    return np.mean([confusion(ranking.observations, each.values) for each in ranking.scorer.members_of(run)], axis=0)


def against_baseline(ranking: Ranking, best: int) -> str:
    """Say whether the leader at one group does better than chance, or than the observed frequency."""
    skill, kappa = ranking.skill[best], ranking.runs.scores.summary.kappa[best]
    if ranking.baseline_name != "chance":
        figure = f"({ranking.method.rank_by.label if ranking.is_against_chance else 'Brier'} skill {number(skill, 2)})"
        against = f"better than a forecast of {FREQUENCIES[ranking.baseline_name]} {figure}"
        if skill <= 0:
            return f"It does no {against}."
        if ranking.columns["beats_baseline"][best] == 1:
            return f"It does {against}."
        return f"The data do not show that it does {against}."
    figure = f"(kappa {number(kappa, 2)})"
    if ranking.columns["beats_baseline"][best] == 1:
        return f"It does clearly better than chance {figure}."
    if kappa > 1e-9:
        return f"The data do not show that it does better than chance {figure}."
    return f"It is not close: it does no better than chance {figure}."


def grade(ranking: Ranking, best: int) -> str:
    """Say in a few words how the leader at one group stands against the baseline."""
    baseline = ranking.baseline_name if ranking.baseline_name in ("chance", "persistence") else "the observed frequency"
    if ranking.columns["beats_baseline"][best] == 1:
        return f"Better than {baseline}"
    return f"{'Not clearly' if ranking.skill[best] > 1e-9 else 'No'} better than {baseline}"


def few_events(overall: Overall) -> str | None:
    """Say where the observed events lie in so few blocks that the ties are rough."""
    of_events = [each for each in overall.rankings if each.method.compare == "events"]
    if not of_events or overall.ranked.size == 1:
        return None
    blocks = sum(np.count_nonzero(each.observations.blocks.sums(each.observations.values)) for each in of_events)
    if blocks >= FEWEST_BLOCKS:
        return None
    return (
        f"The observed events lie in only {count(int(blocks), 'block')} of neighbouring points, so the order and the "
        "ties rest on little."
    )


def rare_classes(overall: Overall) -> str | None:
    """Name the classes that count as much as any other in the mean IoU, although they have hardly any points."""
    ranking = overall.rankings[0]
    categories, by_iou = ranking.observed.categories, ranking.method.rank_by.name == "iou"
    if overall.is_combined or not (by_iou and categories and categories.kind == "classes"):
        return None
    codes, places = observed_classes(ranking.observations)
    rare = [categories.name_of(code) for code in codes[np.bincount(places) < FEWEST_BLOCKS].tolist()]
    if not rare:
        return None
    return (
        f"Every class counts equally in the IoU, even those with under {FEWEST_BLOCKS} observed points: {listed(rare)}."
    )
