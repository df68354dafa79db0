"""Choosing the leads at which forecasts are ranked, once the runs have shown which they have."""

from collections import defaultdict
from collections.abc import Sequence

from simverdict.data.leads import Lead, common_unit, spell_leads
from simverdict.errors import StudyError
from simverdict.ranking.scorecard.sharing import EvaluatedRun
from simverdict.ranking.scoring.field_reader import ALL_FIELDS
from simverdict.ranking.scoring.question import Question


def at_shared_leads(
    questions: Sequence[Question], runs: list[EvaluatedRun]
) -> tuple[Sequence[Question], list[EvaluatedRun]]:
    """Return the questions with a group for each lead that ranks, and the runs' evaluations at those groups."""
    units = {run.evaluation.lead_unit: run.name for run in runs if run.evaluation.lead is not None}
    if units and common_unit(units) is None:
        said = " and ".join(f"those of {name} in {f'{unit}s' if unit else 'no unit'}" for unit, name in units.items())
        raise StudyError(f"The runs' leads cannot be compared, with {said}.")
    questions = [
        _at_leads(question, [run for run in runs if run.target == number], common_unit(units) or "")
        for number, question in enumerate(questions)
    ]
    if not units:
        return questions, runs
    placed = []
    for run in runs:
        target, found = questions[run.target].target, run.evaluation
        if found.field == ALL_FIELDS and (found.lead is None or not target.leads):
            placed.append(run)
            continue
        own = target.without_leads.fields_of(()) if found.field == ALL_FIELDS else [found.field]
        fields = [each for field in own for each in target.fields_at(field, found.at_lead)]
        placed += [run._replace(evaluation=found._replace(field=field)) for field in fields]
    # A run that has none of the leads is still a run.
    kept = {(run.target, run.name) for run in placed}
    for run in {(run.target, run.name): run for run in runs if (run.target, run.name) not in kept}.values():
        reason = run.evaluation.reason or "It has none of the leads that rank."
        placed.append(run._replace(evaluation=type(run.evaluation)(run.evaluation.part, ALL_FIELDS, reason)))
    return questions, placed


def _at_leads(question: Question, runs: Sequence[EvaluatedRun], unit: str) -> Question:
    held, usable = defaultdict[str, set[Lead]](set), defaultdict[str, set[Lead]](set)
    for run in runs:
        if not run.is_reference and (lead := run.evaluation.at_lead):
            held[run.name].add(lead.to(unit))  # even where it failed, or it would gain by failing
            if not run.evaluation.reason:
                usable[run.name].add(lead.to(unit))
    where, span = question.name and f"For {question.name}: ", question.analysis.leads
    if not held:
        if span and any(not run.evaluation.reason for run in runs):
            raise StudyError(
                f"{where}`leads` can have no effect: no run is a forecast from several starts. Name the `issued` and "
                "`lead` of its source."
            )
        if names := [run.name for run in runs if run.evaluation.lead is not None]:
            raise StudyError(f"{where}The reference {names[0]} is a forecast by lead, but no simulation is.")
        return question
    counted = {name: own for name, own in held.items() if name in (usable or held)}
    everything = sorted(set().union(*counted.values()))
    wanted = [lead for lead in everything if not span or span[0] <= lead.value <= span[1]]
    if not wanted:
        raise StudyError(f"{where}`leads` holds none of the runs' leads: {spell_leads(everything, everything)}.")
    scored = set().union(*usable.values()).intersection(wanted)
    empty, wanted = [lead for lead in wanted if scored and lead not in scored], sorted(scored or wanted)
    # Where the study says how far to go, a run that stops short is set aside and costs the others nothing.
    reaching = {name: own for name, own in counted.items() if not span or max(own) >= wanted[-1]}
    shared = sorted(set(wanted).intersection(*reaching.values()))
    if not shared:
        first, *others = sorted(reaching, key=lambda name: len(reaching[name]))
        other = min(others, key=lambda name: len(reaching[name] & reaching[first] & set(wanted)), default=first)
        has = (f"{name} has {spell_leads(sorted(reaching[name]), everything)}" for name in (first, other))
        raise StudyError(f"{where}The runs have no lead in common: {', and '.join(has)}.")
    lacking = tuple(sorted(name for name, own in reaching.items() if not own.issuperset(wanted)))
    plain = {run.name for run in runs if not (run.is_reference or run.evaluation.reason or run.name in held)}
    return question._replace(
        target=question.target.at_leads(shared),
        unshared_leads=(spell_leads(sorted({*wanted} - {*shared}), everything), lacking) if lacking else None,
        empty_leads=spell_leads(empty, everything) if empty else "",
        without_leads=tuple(sorted(plain)),
    )
