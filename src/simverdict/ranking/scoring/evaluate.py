"""Transform, fit, diagnose and score runs against one target, a stack at a time."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Bools
from simverdict.data.leads import Lead
from simverdict.data.user_code import UserCodeError
from simverdict.measures.comparisons import VALUES_IN_A_STACK
from simverdict.prepare.runs import Fault
from simverdict.ranking.scoring.field_reader import ALL_FIELDS
from simverdict.ranking.scoring.gaps import ALL_GAPS, NO_GAPS, pack_gaps
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.reader import LinedUp
from simverdict.ranking.scoring.run import Run
from simverdict.ranking.scoring.scorer import Packed, Scorer, pack
from simverdict.ranking.scoring.streaming import GroupStream
from simverdict.ranking.scoring.stretches import Summer, sum_here
from simverdict.ranking.scoring.target import MOST_REMEMBERED, Group

MOST_IN_A_STACK, VALUES_HELD = 64, 40_000_000
FEW_RUNS = 16  # at one group, whose stack is then worth filling from others
Stacks = dict[tuple[int, int, bytes, Hashable], dict[int, Run]]  # by group, its position in its field, gaps and form


class Evaluation(NamedTuple):
    """One run against one observed field of a target. The lists have an entry for each group in it, or none at all."""

    part: str | None
    field: int = ALL_FIELDS
    reason: str | None = None  # why the run failed
    notes: Sequence[str] = ()
    units: str | None = None  # its own, where the observations state none
    parameters: str = ""  # that its file holds, as JSON
    footprint: Sequence[float] = ()  # a `Footprint`, where it took its own mean over area or time
    circular: float | None = None  # the period, if either side holds angles
    lead: float | None = None  # of a forecast
    lead_unit: str = ""
    size: int = 0  # of its values, where it is not lined up with the observed points
    gaps: Sequence[bytes | None] = ()  # the observed points that it lacks; None where it is not lined up
    impossible: Sequence[bytes] = ()  # the observed dates that its calendar lacks
    failures: Sequence[str] = ()  # why it failed at just that group
    members: Sequence[str] = ()  # as JSON: each member's name, and why it was set aside if it was
    by_member: Sequence[bytes] = ()  # the measures of each member that was not
    by_crps: Sequence[bytes] = ()  # see `Scored.by_crps`; only where that may take over from `auto`
    scores: Sequence[bytes] = ()  # a row of `Scores`; empty where it has too few of the points

    @property
    def at_lead(self) -> Lead | None:
        """The lead at which the run was evaluated, if it is a forecast."""
        return None if self.lead is None else Lead(self.lead, self.lead_unit)

    def relabelled(self, run: Run) -> "Evaluation":
        """Return the same numbers, for a run that has the same values."""
        facts = run.facts
        parameters = json.dumps(facts.parameters) if facts.parameters else ""
        stated = self._replace(units=facts.units, footprint=facts.footprint or (), circular=facts.circular)
        return stated._replace(part=facts.part, notes=facts.notes, parameters=parameters)


class Evaluator:
    """Scores runs on the points outside each group's `shared_gaps` or, while those are unknown, on their own."""

    def __init__(self, question: Question, shared_gaps: Sequence[bytes] | None = None) -> None:
        self.target, self._question, self._shared_gaps = question.target, question, shared_gaps
        self._latest: dict[int, tuple[bytes, Scorer | None]] = {}
        self._of_leads: dict[Lead, Evaluator] = {}

    def _at(self, lead: Lead | None) -> "Evaluator":
        """Return the evaluator for a lead. Until the leads that rank are known, each has a target of its own."""
        if lead is None or self.target.leads:
            return self
        if lead not in self._of_leads:
            if self.target.points > MOST_REMEMBERED:
                self._of_leads.clear()
            self._of_leads[lead] = Evaluator(self._question._replace(target=self.target.at_leads([lead])))
        return self._of_leads[lead]

    @property
    def runs_at_once(self) -> int:
        """How many runs to hold, so that each group's stack is worth making."""
        groups = self.target.groups
        to_fill = VALUES_IN_A_STACK * len(groups) // sum(group.observed.values.size for group in groups)
        return int(np.clip(min(to_fill, VALUES_HELD // self.target.points), 1, MOST_IN_A_STACK))

    def summed(self, lined_up: LinedUp, summer: Summer = sum_here) -> LinedUp:
        """Sum a streamed run over all its points, which needs its files open. Any other run is returned as it is."""
        field, run, lead = lined_up
        if isinstance(run, Fault) or run.facts.stream is None:
            return lined_up
        question, cuts = self._question, []
        for number in self.target.groups_of_field[field]:
            group, gaps = self.target.groups[number], self._shared_gaps[number] if self._shared_gaps else None
            stream = GroupStream(group, number, question.analysis, question.measures, question.open_input)
            cuts.append(stream.summed(run, gaps, lambda stretch: summer(stretch._replace(lead=lead))))
        fault = next((cut for cut in cuts if isinstance(cut, Fault)), None)
        return LinedUp(field, fault or replace(run, facts=replace(run.facts, stream=None), summed=cuts), lead)

    def screen(self, lined_up: LinedUp) -> Evaluation:
        """Find whether a run is usable and which points it lacks, without scoring it."""
        return _with_lead(self._screen(lined_up)[0], lined_up.lead)

    def evaluate(self, runs: Sequence[LinedUp]) -> list[Evaluation]:
        """Score each run at each group of its field."""
        by_lead, found = defaultdict[Lead | None, list[int]](list), dict[int, Evaluation]()
        for at, lined_up in enumerate(runs):
            by_lead[lined_up.lead].append(at)
        for lead, own in by_lead.items():
            try:
                scored = self._at(lead)._evaluate([runs[at] for at in own])
            except UserCodeError as error:
                raise UserCodeError(str(error), own[error.row]) from error.__cause__
            found |= {at: _with_lead(each, lead) for at, each in zip(own, scored, strict=True)}
        return [found[at] for at in range(len(runs))]

    def _evaluate(self, runs: Sequence[LinedUp]) -> list[Evaluation]:
        screened, alike = [], Stacks()
        for at, lined_up in enumerate(runs):
            evaluation, cuts = self._screen(lined_up)
            screened.append(evaluation)
            form = _form_of(lined_up.run) if isinstance(lined_up.run, Run) else None
            for position, (cut, own) in enumerate(zip(cuts, evaluation.gaps, strict=True)):
                if isinstance(cut, Run):
                    number = self.target.groups_of_field[lined_up.field][position]
                    gaps = (own or NO_GAPS) if self._shared_gaps is None else self._shared_gaps[number]
                    alike.setdefault((number, position, gaps, form), {})[at] = cut
        packed = [[Packed()] * len(each.gaps) for each in screened]
        for at, position, row in self._scored(alike):
            packed[at][position] = row
        return list(map(_with_scores, screened, packed))

    def _screen(self, lined_up: LinedUp) -> tuple[Evaluation, list[Run | Fault]]:
        """Return a run's evaluation without scores, and the run at each group."""
        field, run, _ = self.summed(lined_up)
        if isinstance(run, Fault):
            return Evaluation(run.part, field, run.reason), []
        groups = [self.target.groups[number] for number in self.target.groups_of_field[field]]
        cuts = list(run.summed) or [run.at(group, self._question.analysis.min_coverage) for group in groups]
        failures = [cut.reason if isinstance(cut, Fault) else "" for cut in cuts]
        if failures and all(failures):
            return Evaluation(run.part, field, failures[0]), []
        found = Evaluation(
            None,
            field,
            size=0 if run.facts.aligned else sum(each.values.size for each in run.members.values()),
            gaps=[_gaps_of(cut) for cut in cuts],
            impossible=_impossible(run, groups),
            failures=failures if any(failures) else (),
            members=() if run.is_plain else [json.dumps(at.reasons if isinstance(at, Run) else {}) for at in cuts],
        )
        return found.relabelled(run), cuts

    def _scored(self, alike: Stacks) -> Iterator[tuple[int, int, Packed]]:
        """Yield each run's number, its group's position and its scores there."""
        waiting = defaultdict[Hashable, list[_Waiting]](list)
        for (number, position, gaps, form), runs in sorted(alike.items(), key=lambda item: item[0][:3]):
            if (scorer := self._scorer(number, gaps)) is None:
                continue
            first = next(iter(runs.values()))
            height = scorer.comparison.height_for(next(iter(first.members.values())))
            spans_groups = scorer.form is not None and (len(runs) < FEW_RUNS or not first.is_plain)
            for at, run in runs.items():
                key = (scorer.form, form, len(run.members)) if spans_groups else None
                if _has_all(run, scorer.keep):
                    waiting[key].append(_Waiting(at, position, scorer, run))
                    if len(waiting[key]) >= (height // len(run.members) if spans_groups or run.is_plain else 1):
                        yield from _score(waiting.pop(key))
            yield from _score(waiting.pop(None, []))
            del scorer  # or it is still held while the next is made
        for rest in waiting.values():
            yield from _score(rest)

    def _scorer(self, number: int, gaps: bytes) -> Scorer | None:
        # Runs nearly always share their gaps, and keeping only the latest bounds the memory.
        if number not in self._latest or self._latest[number][0] != gaps:
            if self.target.leads[1:] and self.target.without_leads.points > MOST_REMEMBERED:
                self._latest.clear()
            self._latest.pop(number, None)
            group = self.target.groups[number]
            keep = group.point_set.keep(gaps)
            observations = group.observations(keep)
            scorer = None if observations is None else Scorer(group, observations, keep, self._question.measures)
            self._latest[number] = gaps, scorer
        return self._latest[number][1]


class _Waiting(NamedTuple):
    at: int
    position: int
    scorer: Scorer
    run: Run


def _score(stack: Sequence[_Waiting]) -> list[tuple[int, int, Packed]]:
    if not stack:
        return []
    try:
        rows = pack([(each.scorer, each.run) for each in stack])
    except UserCodeError as error:
        raise UserCodeError(str(error), stack[min(error.row, len(stack) - 1)].at) from error.__cause__
    return [(each.at, each.position, row) for each, row in zip(stack, rows, strict=True)]


def _with_lead(evaluation: Evaluation, lead: Lead | None) -> Evaluation:
    return evaluation._replace(lead=lead.value, lead_unit=lead.unit) if lead else evaluation


def _gaps_of(cut: Run | Fault) -> bytes | None:
    if isinstance(cut, Fault):
        return ALL_GAPS
    if cut.streamed_gaps:
        return cut.streamed_gaps[0]
    if not cut.facts.aligned:
        return None
    return NO_GAPS if cut.lacking is None else pack_gaps(cut.lacking)


def _impossible(run: Run, groups: Sequence[Group]) -> list[bytes]:
    """Return, for each group, the observed dates that a run's calendar lacks; nothing if there are none at all."""
    if run.summed:
        return [cut.streamed_gaps[1] for cut in run.summed if isinstance(cut, Run) and cut.streamed_gaps]
    lacked = run.facts.impossible
    return [] if lacked is None else [pack_gaps(lacked[group.points]) for group in groups]


def _has_all(run: Run, keep: Bools | None) -> bool:
    return run.lacking is None or (keep is not None and not (run.lacking & keep).any())


def _with_scores(evaluation: Evaluation, rows: list[Packed]) -> Evaluation:
    evaluation = evaluation._replace(scores=[row.scores for row in rows])
    if not evaluation.members:
        return evaluation
    return evaluation._replace(by_member=[row.by_member for row in rows], by_crps=[row.by_crps for row in rows])


def _form_of(run: Run) -> Hashable:
    """Return what runs must have in common to be stacked."""
    _, layout, weights, bounds, _ = next(iter(run.members.values()))
    regular = layout is None or (layout.cells is None and layout.xy is None and weights is None)
    if not regular or run.facts.stream or run.summed or not (run.is_plain or layout is None):
        return id(run)
    return layout, bounds and bounds.level, run.is_plain
