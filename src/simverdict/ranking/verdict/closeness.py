"""Whether the leader is any good: against the baseline, and in its mean and spread."""

from collections import Counter
from functools import partial
from typing import Literal

import numpy as np

from simverdict.data.numbers import number, with_units
from simverdict.data.wording import count, listed, ordinal
from simverdict.ranking.scorecard.columns import NO_SKILL
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.rivals import Outcome
from simverdict.ranking.verdict import categories, leads
from simverdict.ranking.verdict.places import kind_of, place_of, preposition, share_of
from simverdict.ranking.verdict.unsure import is_beyond_error_bars

Tone = Literal["good", "mixed", "bad", "plain"]
BASELINES = {"mean": "mean", "local mean": "mean of each place", "seasonal cycle": "seasonal cycle"}
MOMENTS = ("mean", "spread")
NEGLIGIBLE = 1e-4  # of the margin


def baseline_in_words(name: str, *, of_events: bool = False) -> str:
    """Return a baseline as the object of a sentence, such as "the observed mean"."""
    if of_events and name in categories.FREQUENCIES:
        return categories.FREQUENCIES[name]
    return f"the observed {BASELINES[name]}" if name in BASELINES else name


def _briefly(name: str) -> str:
    return f"the {BASELINES[name]}" if name in BASELINES else name


def _outcome(ranking: Ranking, row: int, moment: str) -> Literal["within", "outside", "undecided"]:
    if ranking.columns[f"{moment}_equivalent"][row]:
        return "within"
    return "outside" if ranking.columns[f"{moment}_differs"][row] else "undecided"


def grade(overall: Overall, references: dict[str, Outcome]) -> tuple[str, Tone]:
    """Say in a few words whether the leader is any good, and give the tone of that answer."""
    best, rankings = int(overall.ranked[0]), overall.rankings
    judged = [each for each in rankings if each.baseline_name]
    off = [name for name in MOMENTS if overall.columns[f"{name}_differs"][best] == 1]
    open_ = [name for name in MOMENTS if not overall.columns[f"{name}_equivalent"][best]]
    outcome = overall.baseline_outcome(best)
    fails = outcome == "no better"
    if not fails and set(references.values()) - {"beaten"}:
        ahead = "ahead" in references.values()
        return ("No better than a reference", "bad") if ahead else ("Not clearly better than a reference", "mixed")
    if judged and len(overall.by_lead) > 1:
        if until := leads.skilful_until(overall):
            return f"Skilful up to {until.text}", "good" if until == max(overall.by_lead) and not off else "mixed"
        if any(each.baseline_outcome(best) == "better" for each in overall.by_lead.values()):
            return "Skilful at some leads, but not the first", "mixed"
        return "Not shown to be skilful at any lead", "bad" if fails else "mixed"
    if overall.is_combined and judged:
        beaten = sum(each.columns["beats_baseline"][best] == 1 for each in judged)
        tone: Tone = "bad" if fails else "good" if beaten == len(judged) and not off else "mixed"
        return f"Clearly beats the baseline in {beaten:,} of {len(judged):,}", tone
    if overall.is_combined:
        matched = sum(all(_outcome(each, best, name) == "within" for name in MOMENTS) for each in rankings)
        return f"Mean and spread match in {matched:,} of {len(rankings):,}", "mixed" if open_ else "good"
    if not rankings[0].method.is_numeric:
        return categories.grade(rankings[0], best), "bad" if fails else "mixed" if outcome == "undecided" else "plain"
    if fails:
        return f"No better than {_briefly(rankings[0].baseline_name)}", "bad"
    if outcome == "undecided":
        return f"Not clearly better than {_briefly(rankings[0].baseline_name)}", "mixed"
    if not off and rankings[0].observations.uncertainty is not None and is_beyond_error_bars(rankings[0], best):
        return "In part: beyond the error bars", "mixed"
    if off:
        wrong = f"its {' and '.join(off)} {'are' if off[1:] else 'is'} off"
        return (f"In part: {wrong}", "mixed") if judged else (f"No: {wrong}", "bad")
    if open_:
        return f"{'In part' if judged else 'Perhaps'}: {' and '.join(open_)} undecided", "mixed"
    return "Yes: in its skill, mean and spread" if judged else "Its mean and spread match", "good"


def describe(overall: Overall) -> str:
    """Say whether the leader is any good: with its figures at one group, or with tallies over several."""
    if overall.is_combined:
        return _tallies(overall)
    ranking = overall.rankings[0]
    return _figures(overall) if ranking.method.is_numeric else categories.figures(ranking, int(overall.ranked[0]))


def _figures(overall: Overall) -> str:
    ranking, best = overall.rankings[0], int(overall.ranked[0])
    summary, units = ranking.runs.scores.summary[overall.ranked[:1]], ranking.observed.units
    bias, percent = float(summary.bias[0]), ranking.columns["pbias"][best]
    share = f" ({number(abs(percent), 2)}%)" if np.isfinite(percent) else ""
    its = "Its weighted" if ranking.observations.has_unequal_uncertainty else "Its"
    mean = f"{its} mean is {with_units(abs(bias), units)}{share} too {'high' if bias > 0 else 'low'}"
    if abs(bias) < NEGLIGIBLE * ranking.margin:
        mean = f"{its} mean is the observed one"
    facts = mean, f"{its} SD is {number(float(np.exp(summary.log_sd_ratio[0])))} times the observed"
    limits = f"the margin of {with_units(ranking.margin, units)}", "0.8 to 1.25"
    unchecked = summary.equivalent(ranking.margin, ranking.analysis.confidence)
    sentences = [_against_baseline(ranking, best)] if ranking.baseline_name else []
    for name, fact, limit, passed in zip(MOMENTS, facts, limits, unchecked, strict=True):
        if (outcome := _outcome(ranking, best, name)) != "undecided":
            sentences.append(f"{fact}, which is {outcome} {limit}.")
        elif passed[0]:
            sentences.append(f"{fact}, which allowing for a winner's luck could be within or outside {limit}.")
        else:
            sentences.append(f"{fact}, which could be within or outside {limit}.")
    return " ".join(sentences)


def _against_baseline(ranking: Ranking, best: int) -> str:
    skill, nse, name = ranking.skill[best], ranking.columns["nse"][best], ranking.baseline_name
    if ranking.columns["members"][best] > 1:
        subject, figures = "the mean of its members", f"skill {number(skill)}"
    else:
        subject, figures = "it", f"skill {number(skill)}, " * (name != "mean") + f"NSE {number(nse)}"
    against = f"better than {baseline_in_words(name)}{' alone' * (name in BASELINES)}" + f" ({figures})" * bool(
        skill < 0.9995
    )
    if (outcome := ranking.baseline_outcome(best)) == "better":
        return f"{subject.capitalize()} does {against}."
    if outcome == "undecided":
        return f"Allowing for luck, it is undecided whether {subject} does {against}."
    return (
        f"It is not close: {subject} does no {against}." if nse <= 0 else f"{subject.capitalize()} does no {against}."
    )


def targets_not_close(overall: Overall) -> list[str]:
    """Name the targets for which the leader is not even ahead of the baseline at half or more of the sites.

    Of a forecast, that must be so at every lead.
    """
    beats: dict[tuple[str, object], list[bool]] = {}
    for each in (each for each in overall.rankings if each.baseline_name):
        is_ahead = each.baseline_outcome(overall.ranked[0]) != "no better"
        beats.setdefault((each.target_name, each.group.lead), []).append(is_ahead)
    close = {name for (name, _), own in beats.items() if 2 * sum(own) > len(own)}
    return [name for name in dict.fromkeys(name for name, _ in beats) if name not in close]


def _where_beaten(overall: Overall, which: str = "") -> str:
    """Count the groups at which the leader is shown to beat the baseline, and those at which that is undecided."""
    outcomes = [each.baseline_outcome(overall.ranked[0]) for each in overall.rankings if each.baseline_name]
    open_ = outcomes.count("undecided")
    beaten = share_of(overall.rankings, outcomes.count("better"), len(outcomes))
    return f"{beaten}{which}" + f" (undecided {preposition(overall.rankings)} {open_:,})" * bool(open_)


def worst_group(overall: Overall, row: int) -> int:
    """Return the number of the group at which a run scores worst."""
    return int(np.nan_to_num(overall.measure.sign * overall.terms[row], nan=np.inf).argmax())


def at_its_worst(overall: Overall, row: int, subject: str = "It", *, briefly: bool = False) -> str:
    """Say at which of several groups a run scores worst, and what is wrong with it there."""
    worst = worst_group(overall, row)
    ranking = overall.rankings[worst]
    label = "relative error" if overall.rule.relative else ranking.method.rank_by.label
    facts, (rank, nse) = [], (ranking.columns[name][row] for name in ("rank", "nse"))
    if rank > 1 and ranking.ranked.size == overall.ranked.size:
        facts.append(f"{ordinal(int(rank))} of {ranking.ranked.size:,}")
    elif rank > 1 and not briefly:  # runs that lack another site still count at this one
        facts.append(f"{ordinal(int(rank))} of the {ranking.ranked.size:,} scored there")
    if nse <= 0 and label != "NSE":
        facts.append(f"NSE {number(nse, 2)}")
    if ranking.method.is_numeric and _outcome(ranking, row, "mean") != "within":
        facts.append(f"on average {_too_high(ranking, row)}")
    if not (briefly and facts):
        facts.insert(0, f"{label} {number(overall.terms[row][worst])}")
    return f"{subject} is worst {place_of(ranking, overall)} ({'; '.join(facts)})."


def _too_high(ranking: Ranking, row: int) -> str:
    bias = ranking.runs.scores.summary.bias[row]
    return f"{with_units(abs(bias), ranking.observed.units)} too {'high' if bias > 0 else 'low'}"


def in_brief(overall: Overall) -> list[str]:
    """Say whether the leader is any good in a sentence or two, of which the first can stand alone."""
    best, ranking = int(overall.ranked[0]), overall.rankings[0]
    if overall.is_combined and (skill := leads.skill(overall, briefly=True)):
        return [skill]
    if overall.is_combined:
        matched = sum(all(_outcome(each, best, name) == "within" for name in MOMENTS) for each in overall.rankings)
        shown = f"Its mean and spread are shown to match {share_of(overall.rankings, matched, len(overall.rankings))}."
        worst = [at_its_worst(overall, best, briefly=True)] if overall.rankings[1:] else []
        return [f"It beats the baseline {_where_beaten(overall)}." if overall.baselines else shown, *worst]
    if not ranking.method.is_numeric:
        return [categories.against_baseline(ranking, best)]
    outcomes = [_outcome(ranking, best, name) for name in MOMENTS]
    ratio = number(float(np.exp(ranking.runs.scores.summary.log_sd_ratio[best])), 2)
    faults = f"mean is {_too_high(ranking, best)}", f"SD is {ratio} times the observed"
    off = [fault for fault, outcome in zip(faults, outcomes, strict=True) if outcome == "outside"]
    wrong = [f"Its {', and its '.join(off)}."] if off else []
    if ranking.baseline_name:
        return [_against_baseline(ranking, best), *wrong]
    if open_ := [name for name, outcome in zip(MOMENTS, outcomes, strict=True) if outcome == "undecided"]:
        return wrong or [f"Whether it matches the observed {' and '.join(open_)} is undecided."]
    return wrong or ["It matches the observed mean and spread."]


def _tallies(overall: Overall) -> str:
    best, rankings, kind = int(overall.ranked[0]), overall.rankings, kind_of(overall.rankings)
    at, several = preposition(rankings), len(overall.run_names) > 1
    judged = [each for each in rankings if each.baseline_name]

    share = partial(share_of, rankings)
    wins = sum(each.columns["rank"][best] == 1 for each in rankings)
    facts = [f"is first {share(wins, len(rankings))}"] if several and kind != "lead" else []
    by_lead = leads.skill(overall)
    if judged and not (by_lead and kind == "lead"):
        of_events = not any(each.method.is_numeric for each in judged)
        first, *others = (baseline_in_words(each, of_events=of_events) for each in overall.baselines)
        names = " or ".join([first, *(each.removeprefix("the observed ") for each in others)])
        which = " compared point by point" * (len(judged) < len(rankings))
        facts.append(f"beats the baseline{'' if by_lead else f', {names},'} {_where_beaten(overall, which)}")
    far = targets_not_close(overall)
    sentences = [f"It is not close{f' for {listed(far, 3)}' if far[0] else ''}."] if far else []
    sentences += [by_lead] if by_lead else []
    sentences += [f"It {', and '.join(facts)}."] if facts else []
    if len(overall.places) > 1:
        sentences.append(at_its_worst(overall, best))
    hopeless = [each for each in judged if not (each.skill[each.ranked] > NO_SKILL).any()]
    if hopeless and several and kind == "lead":
        at_leads = leads.at_leads(overall, [each.group.lead for each in hopeless if each.group.lead])
        sentences.append(f"No run beats the baseline {at_leads}.")
    elif hopeless and several:
        places = [each.group.site if kind == "site" else each.label for each in hopeless]
        sentences.append(f"No run beats the baseline {'at' if kind == 'site' else 'for'} {listed(places, 3)}.")

    if len({each.target for each in rankings}) == 1 and rankings[0].method.compare == "events":
        sentences.append(categories.of_events(rankings, best))
    if not (numeric := [each for each in rankings if each.method.is_numeric]):
        return " ".join(sentences)

    def tally(moment: str, within: str, outside: str) -> str:
        totals = Counter(_outcome(each, best, moment) for each in numeric)
        words = {"within": within, "outside": outside, "undecided": "undecided"}
        if len(totals) == 1:
            return f"{words[next(iter(totals))]} {share(len(numeric), len(rankings))}"
        sizes = {name: count(total, "lead") if kind == "lead" else f"{total:,}" for name, total in totals.items()}
        return listed([f"{words[name]} {at} {sizes[name]}" for name in words if name in sizes])

    mean, spread = (
        tally("mean", "within the margin", "off"),
        tally("spread", "within 0.8 to 1.25 times the observed", "off"),
    )
    return " ".join([*sentences, f"Its mean is {mean}; its SD is {spread}."])
