"""Transform, fit, diagnose and score runs against one target, a stack at a time."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from simverdict.data.leads import Lead
from simverdict.data.user_code import UserCodeError
from simverdict.prepare.runs import Fault
from simverdict.ranking.scoring.field_reader import ALL_FIELDS
from simverdict.ranking.scoring.gaps import pack_gaps
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.reader import LinedUp
from simverdict.ranking.scoring.run import Run
from simverdict.ranking.scoring.screening import Screened, Screener
from simverdict.ranking.scoring.stacker import Stacker, Waiting
from simverdict.ranking.scoring.stacks import Packed, Rows, pack
from simverdict.ranking.scoring.streaming import GroupStream
from simverdict.ranking.scoring.stretches import Summer, sum_here
from simverdict.ranking.scoring.target import MOST_REMEMBERED, Group

MOST_IN_A_STACK, VALUES_HELD = 64, 40_000_000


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
        return self._replace(**_labels_of(run))


class Evaluator:
    """Scores runs on the points outside each group's `shared_gaps` or, while those are unknown, on their own."""

    def __init__(self, question: Question, shared_gaps: Sequence[bytes] | None = None) -> None:
        self.target, self._question, self._shared_gaps = question.target, question, shared_gaps
        self._measures = question.measures
        self._screener = Screener(self.target, question.analysis.min_coverage)
        self._stacker = Stacker(self.target, self._measures)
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

    @cached_property
    def runs_at_once(self) -> int:
        """How many plain runs to hold, so that each stack is worth making."""
        return max(min(self._stacker.to_fill, VALUES_HELD // self.target.points, MOST_IN_A_STACK), 1)

    def as_plain_runs(self, run: Run | Fault) -> int:
        """Return for how many of the `runs_at_once` a run counts, since its members help to fill the stacks."""
        in_a_stack = max(self._stacker.to_fill // (len(run.members) if isinstance(run, Run) else 1), 1)
        return -(-self.runs_at_once // in_a_stack)

    def summed(self, lined_up: LinedUp, summer: Summer = sum_here) -> LinedUp:
        """Sum a streamed run over all its points, which needs its files open. Any other run is returned as it is."""
        field, run, lead = lined_up
        if isinstance(run, Fault) or run.facts.stream is None:
            return lined_up
        question, cuts = self._question, []
        for number in self.target.groups_of_field[field]:
            group, gaps = self.target.groups[number], self._shared_gaps[number] if self._shared_gaps else None
            stream = GroupStream(group, number, question.analysis, self._measures, question.open_input)
            cuts.append(stream.summed(run, gaps, lambda stretch: summer(stretch._replace(lead=lead))))
        fault = next((cut for cut in cuts if isinstance(cut, Fault)), None)
        return LinedUp(field, fault or replace(run, facts=replace(run.facts, stream=None), summed=cuts), lead)

    def screen(self, lined_up: LinedUp) -> Evaluation:
        """Find whether a run is usable and which points it lacks, without scoring it."""
        return self._screen(lined_up)[0]

    def evaluate(self, runs: Sequence[LinedUp]) -> list[Evaluation]:
        """Score each run at each group of its field."""
        evaluations = dict[int, Evaluation]()
        for stack in self._stacks(runs, evaluations):
            places = [(each.number, position) for each in stack for position in each.positions]
            try:
                packed = pack(stack)
            except UserCodeError as error:
                raise UserCodeError(str(error), places[min(error.row, len(places) - 1)][0]) from error.__cause__
            for name, rows in zip(Packed._fields, filter(None, packed), strict=False):
                for (at, position), row in zip(places, rows, strict=True):
                    getattr(evaluations[at], name)[position] = row
            del stack  # or its scorers are still held while the next are made
        return [evaluations[at] for at in range(len(runs))]

    def _stacks(self, runs: Sequence[LinedUp], evaluations: dict[int, Evaluation]) -> Iterator[list[Rows]]:
        """Screen the runs a lead at a time, which gives their `evaluations`, and yield the stacks to score."""
        by_lead, waiting = defaultdict[Lead | None, list[int]](list), Waiting()
        for at, lined_up in enumerate(runs):
            by_lead[lined_up.lead].append(at)
        for lead, numbers in by_lead.items():
            own, usable = self._at(lead), []
            for at in numbers:
                evaluation, screened = own._screen(runs[at])
                evaluations[at] = _with_room_for_scores(evaluation)
                if screened:
                    usable.append((at, screened, own._screener.unscored(screened, own._shared_gaps)))
            yield from own._stacker.stacks(usable, waiting)
        yield from waiting.stacks.values()

    def _screen(self, lined_up: LinedUp) -> tuple[Evaluation, Screened | None]:
        """Return a run's evaluation without scores, and what it takes to score it if it is usable."""
        field, run, lead = self.summed(lined_up)
        at_lead: dict[str, Any] = {"lead": lead.value, "lead_unit": lead.unit} if lead else {}
        if isinstance(run, Fault):
            return Evaluation(run.part, field, run.reason, **at_lead), None
        screened, groups = self._screener.screen(run, field), self.target.groups_in[field]
        faults = {at: cut.reason for at, cut in screened.cuts.items() if isinstance(cut, Fault)}
        if faults and len(faults) == len(groups):
            return Evaluation(run.part, field, faults[0], **at_lead), None
        members = [] if run.is_plain else [json.dumps(run.reasons)] * len(groups)
        for position, cut in screened.cuts.items() if members else ():
            members[position] = json.dumps(cut.reasons if isinstance(cut, Run) else {})
        found = Evaluation(
            field=field,
            size=0 if run.facts.aligned else run.size,
            gaps=screened.gaps,
            impossible=_impossible(run, groups),
            failures=[faults.get(at, "") for at in range(len(groups))] if faults else (),
            members=members or (),
            **_labels_of(run),
            **at_lead,
        )
        return found, screened


def _labels_of(run: Run) -> dict[str, Any]:
    """Return the fields of an `Evaluation` that do not follow from a run's values."""
    facts = run.facts
    parameters = json.dumps(facts.parameters) if facts.parameters else ""
    stated = {"units": facts.units, "footprint": facts.footprint or (), "circular": facts.circular}
    return {"part": facts.part, "notes": facts.notes, "parameters": parameters, **stated}


def _impossible(run: Run, groups: Sequence[Group]) -> list[bytes]:
    """Return, for each group, the observed dates that a run's calendar lacks; nothing if there are none at all."""
    if run.summed:
        return [cut.streamed_gaps[1] for cut in run.summed if isinstance(cut, Run) and cut.streamed_gaps]
    lacked = run.facts.impossible
    return [] if lacked is None else [pack_gaps(lacked[group.points]) for group in groups]


def _with_room_for_scores(evaluation: Evaluation) -> Evaluation:
    """Return an evaluation with a list to fill for each kind of row that `Packed` holds of it."""
    scores, by_member, by_crps = ([b""] * len(evaluation.gaps) for _ in Packed._fields)
    if not evaluation.members:
        return evaluation._replace(scores=scores)
    return evaluation._replace(scores=scores, by_member=by_member, by_crps=by_crps)
