"""The sentences on ties, periods, luck, references and what was left out."""

from collections.abc import Mapping

import numpy as np

from simverdict.data.numbers import with_units
from simverdict.data.wording import count, listed, ordinal
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.rivals import Outcome
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.verdict.cautions import Caution
from simverdict.ranking.verdict.closeness import at_its_worst, worst_group

LUCK_WORTH_A_WORD = 0.05  # of the leader's distance from a perfect score


def tied_names(overall: Overall) -> list[str]:
    """Name the runs that are tied for the lead, best first."""
    return overall.names(overall.ranked[overall.standing["tied"][overall.ranked] == 1])


def score_text(overall: Overall, score: float) -> str:
    """Spell a score, with its units if it has any."""
    ranking = overall.rankings[0]
    has_units = overall.measure.units == "data" and not ranking.method.score_is_transformed
    return with_units(score, ranking.observed.units if has_units else None)


def ties_in_brief(overall: Overall, *, named: bool) -> str:
    """Say which runs, or how many, cannot be told apart from the best."""
    if overall.ranked.size == 1:
        return ""
    others = tied_names(overall)[1:]
    if not overall.ties.enough:
        return f"The data are too few to tell close runs apart{f' ({len(others):,} tied)' * bool(others)}."
    if not others:
        return "No other run is tied with it."
    who = listed(others) if named and not others[3:] else count(len(others), "other run")
    return f"{who} cannot be told apart from it."


def ties(overall: Overall) -> str:
    """Say which runs cannot be told apart from the best."""
    if overall.ranked.size == 1:
        return ""
    others, level = tied_names(overall)[1:], f"{overall.rankings[0].analysis.confidence * 100:g}% confidence"
    here = " at these sites" if overall.is_combined and any(each.group.site for each in overall.rankings) else ""
    if not overall.ties.enough:
        kept = f", so {listed(others)} could as well be the best" if others else ""
        return f"The data are too few, or too strongly correlated, to tell close runs apart at {level}{kept}."
    if not others:
        return f"No other run is tied with it{here}{', ' if here else ' '}at {level}."
    return f"At {level}, {listed(others)} cannot be told apart from it{here}."


def in_other_period(overall: Overall, other: Overall) -> list[Caution | str]:
    """Say how the leader fares in another period, with a caution where it loses its lead or its skill there."""
    best, period = int(overall.ranked[0]), other.period
    if other.status[best] != "ranked":
        brief = f"It has no score in {period}."
        return [Caution(f"It could not be scored in {period}: {other.reasons[best]}", brief=brief)]
    if np.isnan(other.scores[best]):
        return [Caution(f"Its {other.measure.label} is undefined in {period}.")]
    there, here = (score_text(each, each.scores[best]) for each in (other, overall))
    score, place = f"{other.measure.label} {there}, against {here} in {overall.period}", other.standing["rank"][best]
    worse = _lost_skill(overall, other)
    if place == 1:
        return [
            f"It {'also leads' if other.ranked.size > 1 else 'is the only run ranked'} in {period} ({score}).",
            *worse,
        ]
    leader, stands = int(other.ranked[0]), f"{ordinal(int(place))} of {other.ranked.size:,}"
    behind = f"{other.run_names[leader]} ({score_text(other, other.scores[leader])})"
    text = f"It does not keep that lead in {period}: there it is {stands} ({score})"
    if other.standing["tied"][best]:
        brief = f"In {period} it is {stands}, but still tied for the lead."
        return [*worse, Caution(f"{text}, though it cannot be told apart from {behind}.", brief=brief)]
    brief = f"In {period} it is {stands}, and clearly behind {other.run_names[leader]}."
    return [Caution(f"{text}, and clearly behind {behind}.", brief=brief), *worse]


def _lost_skill(overall: Overall, other: Overall) -> list[Caution]:
    """Say where the leader is not ahead of the baseline in another period, unless that is no news."""
    best, found = int(overall.ranked[0]), []
    if other.baseline_outcome(best) == "no better" != overall.baseline_outcome(best):
        where = " at half or more of the sites or targets" * other.is_combined
        found.append(Caution(f"In {other.period} it does no better than the baseline{where}."))
    here, there = (
        {at.label for at in each.rankings if at.baseline_name and at.baseline_outcome(best) == "no better"}
        for each in (overall, other)
    )
    worst_here, worst_there = (each.rankings[worst_group(each, best)].label for each in (overall, other))
    if other.rankings[1:] and there and not (worst_here == worst_there and worst_here in here):
        text, brief = (at_its_worst(other, best, f"In {other.period} it", briefly=each) for each in (False, True))
        found.append(Caution(text, brief=brief))
    return found


def luck(scorecard: Scorecard) -> Caution | None:
    """Say so where the leader's score owes much to its being picked."""
    overall, held_out = scorecard.overall, scorecard.held_out
    best, measure = overall.ranked[0], overall.measure
    own = overall.scores[best]
    loses_skill = not overall.is_combined and held_out.sites[0].skill <= 0 < overall.rankings[0].skill[best]
    if not (
        loses_skill or measure.sign * (held_out.score - own) > LUCK_WORTH_A_WORD * abs(own - (measure.perfect or 0))
    ):
        return None
    score = f"{measure.label} {score_text(overall, held_out.score)}"
    return Caution(
        f"Being picked as the best flatters it: a leader picked on four fifths of the data has {score} on the "
        f"rest{', and does not beat the baseline' * bool(loses_skill)}.",
        brief=f"Its lead owes something to luck: expect {score}.",
    )


def on_references(overall: Overall, references: Mapping[str, Outcome]) -> str:
    """Say which references the leader beats, and which it does not."""
    closer = "predicts better, once rescaled," if overall.measure.rescales else "is closer"
    openings = {
        "ahead": f"No run {closer} than",
        "tied": "It is not clearly better than",
        "beaten": "It is clearly better than",
    }
    names = {outcome: [name for name in references if references[name] == outcome] for outcome in openings}
    return " ".join(
        f"{openings[outcome]} the reference{'s' * (len(own) > 1)} {listed(own, 3)}."
        for outcome, own in names.items()
        if own
    )


def undefined_measures(overall: Overall) -> list[str]:
    """Name the runs for which a user's measure returned NaN."""
    undefined: dict[str, set[int]] = {}
    for ranking in overall.rankings:
        for name in (name for name, measure in ranking.measures.items() if measure.own):
            rows = overall.ranked[np.isnan(ranking.runs.scores.measures[name][overall.ranked])]
            undefined.setdefault(name, set()).update(rows.tolist())
    return [
        f"Your measure {name} returned NaN for {listed(overall.names(np.array(sorted(rows))))}, "
        f"{'which counts as the worst score' if name == overall.measure.name else 'so the cell is empty'}."
        for name, rows in undefined.items()
        if rows
    ]


def missing_parameters(scorecard: Scorecard) -> str | None:
    """Name the ranked runs that the parameter table lacks."""
    ranked = scorecard.table.iloc[: scorecard.overall.ranked.size]
    names = ranked.loc[ranked[scorecard.parameters].isna().all(axis=1), "simulation"].tolist()
    return f"The parameter table has no values for {listed(names)}." if scorecard.parameters and names else None


def left_out(scorecard: Scorecard) -> list[Caution]:
    """Name the sites that do not count in the period that ranks."""
    overall = scorecard.overall
    unscored = [each for each in scorecard.left_out if each.period in ("", overall.period) and each.site]
    names = [" at ".join(filter(None, (each.target, each.site))) for each in unscored]
    cautions = []
    if names:
        reasons = {each.reason for each in unscored}
        why = (
            f": {listed(names, 3)}. {reasons.pop()}"
            if len(reasons) == 1
            else f": {listed(names, 3)}. The report says why."
        )
        noun = "record" if overall.by_lead else "site"
        cautions.append(Caution(f"{count(len(names), noun)} could not be scored{why}"))
    if overall.lacked:
        lacked = listed([each.label for each in overall.lacked], 3)
        finding = f"Too many runs lack {lacked}, so no run was judged there."
        cautions.append(Caution(finding, f"Check that the runs did not fail at {lacked}."))
    return cautions


def lost(scorecard: Scorecard) -> str:
    """Say which runs the ranking lacks because they did not fit in memory."""
    if not scorecard.lost:
        return ""
    names, reason = list(scorecard.lost), next(iter(scorecard.lost.values()))
    cause = reason[0].lower() + reason[1:]
    if not names[1:]:
        return f"The ranking lacks the run {names[0]}, through no fault of that run: {cause}"
    which = f"{count(len(names), 'run')} ({listed(names, 3)})"
    return f"The ranking lacks {which}, through no fault of theirs; for {names[0]}, {cause}"


def not_read(scorecard: Scorecard) -> list[str]:
    """Say which runs are not done yet, and which have parameters but no output."""
    rows, sentences = scorecard.table.iloc[scorecard.overall.order.size :], []
    for status, one, several in (
        ("incomplete", "is not done yet, and was not read", "are not done yet, and were not read"),
        ("failed", "could not be simulated", "could not be simulated"),
        ("missing", "has parameters but no output", "have parameters but no output"),
    ):
        if names := rows["simulation"][rows["status"] == status].tolist():
            sentences.append(f"{count(len(names), 'run')} {several if names[1:] else one} ({listed(names, 3)}).")
    return sentences


def set_aside(overall: Overall) -> str | None:
    """Count the runs that were not ranked, by their cause."""
    causes = {"incomplete": "as incomplete", "failed": "as unusable"}
    kinds = {status: total for status in causes if (total := int((overall.status == status).sum()))}
    if not kinds:
        return None
    total = sum(kinds.values())
    split = listed([f"{number:,} {causes[status]}" for status, number in kinds.items()])
    why = f": {split}" if len(kinds) > 1 else f" {causes[next(iter(kinds))]}"
    names = listed(overall.names(np.flatnonzero(np.isin(overall.status, list(causes)))))
    which = f" ({names})" * (total <= 3)
    return f"{total:,} {'run was' if total == 1 else 'runs were'} set aside{why}{which}."
