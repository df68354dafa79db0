"""The sentences on forecasts: who is closest at which lead, and up to which lead the best is of any use."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simverdict.data.leads import Lead, spell_leads
from simverdict.data.wording import listed
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.verdict.cautions import Caution

RIVALS_NAMED = 3


def at_leads(overall: Overall, leads: Sequence[Lead]) -> str:
    """Return a phrase such as "at leads of 3 to 5 days"."""
    return f"at {'leads' if leads[1:] else 'a lead'} of {spell_leads(leads, list(overall.by_lead))}"


def skilful_until(overall: Overall) -> Lead | None:
    """Return the last lead up to which the best run is shown to beat the baseline at every one."""
    last = None
    for lead, at_lead in overall.by_lead.items():
        if at_lead.baseline_outcome(int(overall.ranked[0])) != "better":
            break
        last = lead
    return last


def baselines_of_forecasts(overall: Overall) -> str:
    """Name what forecasts were tested against."""
    rankings = [each for each in overall.rankings if each.group.lead and each.baseline_name]
    usual = ("chance" if each.is_against_chance else "climatology" for each in rankings)
    has_persistence = 2 * sum(each.scorer.persistence is not None for each in rankings) > len(rankings)
    return listed(["persistence"] * has_persistence + list(dict.fromkeys(usual)))


def skill(overall: Overall, *, briefly: bool = False) -> str:
    """Say at which leads the best run beats the baselines. Empty unless it is a forecast that has any."""
    outcomes = {lead: each.baseline_outcome(int(overall.ranked[0])) for lead, each in overall.by_lead.items()}
    if not any(outcomes.values()):
        return ""
    better, undecided, worse = (
        [lead for lead in outcomes if outcomes[lead] == each] for each in ("better", "undecided", "no better")
    )
    against, until = baselines_of_forecasts(overall), skilful_until(overall)
    if any(each.rankings[1:] for each in overall.by_lead.values()):
        targets = len({each.target for each in overall.rankings if each.group.lead})
        against += ", at most sites," if targets == 1 else ", in most comparisons,"
    if len(better) == len(outcomes):
        every = f"at every lead, up to {better[-1].text}" if better[1:] else at_leads(overall, better)
        return f"It beats {against} {every}."
    if until:
        again = [lead for lead in better if lead > until]
        text = f"It beats {against} up to a lead of {until.text}"
        text += f", and again at {spell_leads(again, list(outcomes))}." if again else "."
    elif better:
        clearly = " clearly" * (min(outcomes) in undecided)
        text = f"It beats {against} {at_leads(overall, better)}, but not{clearly} at {min(outcomes).text}."
    else:
        text = f"At no lead is it shown to beat {against.replace(' and ', ' as well as ').removesuffix(',')}."
    if briefly:
        return text
    text += f" That is undecided {at_leads(overall, undecided)}." if undecided else ""
    hardest: dict[str, list[Lead]] = {}
    for lead in worse:
        name = overall.by_lead[lead].baselines[0]
        hardest.setdefault(name if name in ("persistence", "chance") else "climatology", []).append(lead)
    failures = [f"than {name} {at_leads(overall, own)}" for name, own in hardest.items()]
    return text + (f" It does no better {', or '.join(failures)}." if failures else "")


def order_by_lead(overall: Overall) -> Caution | str:
    """Say whether the best run is the closest at every lead. It is a caution if another is clearly closer at any."""
    best, by_lead = int(overall.ranked[0]), overall.by_lead
    if len(by_lead) < 2 or overall.ranked.size < 2:
        return ""
    first = [lead for lead, each in by_lead.items() if each.standing["rank"][best] == 1]
    if len(first) == len(by_lead):
        return "It is first at every lead."
    rivals: dict[str, list[Lead]] = {}
    for lead, each in by_lead.items():
        if not each.standing["tied"][best] and not _is_tied_allowing_for(len(by_lead), each, best):
            rivals.setdefault(each.run_names[each.ranked[0]], []).append(lead)
    own = f"first {at_leads(overall, first)}" if first else "first at no single lead"
    if not rivals:
        return f"It is {own}, and no run is clearly closer at any lead."
    closer = [f"{name} is clearly closer {at_leads(overall, own)}" for name, own in rivals.items()]
    more = [f"so are {len(closer) - RIVALS_NAMED:,} more at other leads"] if closer[RIVALS_NAMED + 1 :] else []
    said = "; ".join(closer[:RIVALS_NAMED] + more if more else closer)
    return Caution(
        f"The order changes with the lead: it is {own}, but {said}.",
        "To rank on the leads that matter to you, set `leads: [first, last]`.",
        f"But {closer[0]}." if len(closer) == 1 else "Other runs are clearly closer at some leads.",
    )


def _is_tied_allowing_for(leads: int, at_lead: Overall, row: int) -> bool:
    """Any of the leads could have been the one at which a run is behind by chance, so the risk is shared among them."""
    rows, risk = np.flatnonzero(at_lead.status == "ranked"), 1 - at_lead.rankings[0].analysis.confidence
    return bool(at_lead.among(rows).ties(1 - risk / leads).tied[np.searchsorted(rows, row)])


def lacking_leads(scorecard: Scorecard) -> list[Caution]:
    """Name the leads that do not rank because some runs lack them, and the runs that have no lead at all."""
    found = []
    for question in scorecard.questions:
        where = question.name and f" for {question.name}"
        if question.unshared_leads:
            leads, names = question.unshared_leads
            lack = f"{listed(names, 3)} lack{'s' * (len(names) == 1)}"
            advice = "" if question.analysis.leads else "`leads: [first, last]` sets aside any run that stops short."
            found.append(Caution(f"No run was judged{where} at {leads}, which {lack} in whole or part.", advice))
        if question.empty_leads:
            found.append(Caution(f"No run has usable values{where} at {question.empty_leads}."))
        if names := question.without_leads:
            has = f"{listed(names, 3)} {'have' if names[1:] else 'has'} no lead"
            found.append(
                Caution(
                    f"{has}{where}, so the same values were scored at every lead.",
                    f"If {names[0]} is a forecast, name its `issued` and `lead`.",
                )
            )
    return found


def leads_summary(overall: Overall) -> dict[str, Any]:
    """Return the entries of summary.json that only a study of forecasts has."""
    if not overall.by_lead:
        return {}
    best, until = int(overall.ranked[0]), skilful_until(overall)
    return {
        "lead_unit": next(iter(overall.by_lead)).unit or None,
        "skilful_until": until and until.number,
        "leads": [
            {
                "lead": lead.number,
                "best": each.run_names[each.ranked[0]],
                "tied": each.names(each.ranked[each.standing["tied"][each.ranked] == 1]),
                "baseline": next(iter(each.baselines), None),
                "baseline_outcome": each.baseline_outcome(best),
            }
            for lead, each in overall.by_lead.items()
        ],
    }
