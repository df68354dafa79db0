"""Transform, fit, diagnose and score runs against one target, a stack at a time."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from simverdict.data.arrays import Bools
from simverdict.data.leads import Lead
from simverdict.data.user_code import UserCodeError
from simverdict.measures.comparisons import height_for
from simverdict.measures.registry import Measure
from simverdict.prepare.runs import Fault
from simverdict.ranking.scoring.field_reader import ALL_FIELDS
from simverdict.ranking.scoring.gaps import ALL_GAPS, NO_GAPS, pack_gaps
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.reader import LinedUp
from simverdict.ranking.scoring.run import MemberStack, Run
from simverdict.ranking.scoring.scorer import Scorer, may_be_stacked
from simverdict.ranking.scoring.stacks import AlikeGroups, Rows, alike_groups, pack
from simverdict.ranking.scoring.streaming import GroupStream
from simverdict.ranking.scoring.stretches import Summer, sum_here
from simverdict.ranking.scoring.target import MOST_REMEMBERED, Group

MOST_IN_A_STACK, VALUES_HELD = 64, 40_000_000
FEW_RUNS = 16  # at one group, whose stack is then worth filling from others
# Runs with their numbers: by field, the gaps at each group or one group and its gaps, form and count of members.
_Cohorts = defaultdict[tuple[int, tuple[Any, ...], Hashable, int], list[tuple[int, Run]]]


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


class _Screened(NamedTuple):
    evaluation: Evaluation  # without scores
    run: Run | None
    cuts: dict[int, Run | Fault]  # by position: the run at each group where it cannot be taken from its whole field


class Evaluator:
    """Scores runs on the points outside each group's `shared_gaps` or, while those are unknown, on their own."""

    def __init__(self, question: Question, shared_gaps: Sequence[bytes] | None = None) -> None:
        self.target, self._question, self._shared_gaps = question.target, question, shared_gaps
        self._measures = question.measures
        self._latest: dict[int, tuple[bytes, Scorer | None]] = {}
        self._groups: dict[int, list[Group]] = {}  # these three by field
        self._latest_gaps: dict[int, tuple[bytes, list[bytes]]] = {}
        self._latest_alike: dict[int, tuple[Sequence[bytes | None], list[AlikeGroups]]] = {}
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
        return max(min(self._to_fill, VALUES_HELD // self.target.points, MOST_IN_A_STACK), 1)

    def as_plain_runs(self, run: Run | Fault) -> int:
        """Return for how many of the `runs_at_once` a run counts, since its members help to fill the stacks."""
        return max(len(run.members) * self.runs_at_once // self._to_fill, 1) if isinstance(run, Run) else 1

    @cached_property
    def _to_fill(self) -> int:
        """How many sets of values fill the average stack of alike groups."""
        kinds = {_kind_of(group, self._measures) or group for group in self.target.groups}
        return height_for(sum(group.observed.values.size for group in self.target.groups) // len(kinds))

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
        screened, whole, cut = list(map(self._screen, runs)), _Cohorts(list), _Cohorts(list)
        for at, (evaluation, run, cuts) in enumerate(screened):
            if run is None:
                continue
            field, form, gaps = evaluation.field, _form_of(run), self._gaps_to_score_on(evaluation, run, cuts)
            for position, own in cuts.items():
                if isinstance(own, Run) and (scored := gaps[position]) is not None:
                    cut[field, (position, scored), form, len(own.members)].append((at, own))
                gaps[position] = None
            if len(cuts) < len(gaps):
                whole[field, tuple(gaps), form, len(run.members)].append((at, run))
        found = [[[b""] * len(each.gaps) for _ in range(3 if each.members else 1)] for each, _, _ in screened]
        for stack in chain(self._stacks(whole, is_cut=False), self._stacks(cut, is_cut=True)):
            places = [(at, position) for at, each in stack for position in each.groups.positions[each.rows]]
            try:
                packed = pack([each for _, each in stack])
            except UserCodeError as error:
                raise UserCodeError(str(error), places[min(error.row, len(places) - 1)][0]) from error.__cause__
            for kind, rows in enumerate(filter(None, packed)):
                for (at, position), row in zip(places, rows, strict=True):
                    found[at][kind][position] = row
            del stack  # or its scorers are still held while the next are made
        return [_with_scores(each.evaluation, *own) for each, own in zip(screened, found, strict=True)]

    def _screen(self, lined_up: LinedUp) -> _Screened:
        field, run, _ = self.summed(lined_up)
        if isinstance(run, Fault):
            return _Screened(Evaluation(run.part, field, run.reason), None, {})
        groups, failures = self._groups_of(field), list[str]()
        cuts = self._cuts(run, groups)
        if any(isinstance(cut, Fault) for cut in cuts.values()):
            failures = [cut.reason if isinstance(cut := cuts.get(at), Fault) else "" for at in range(len(groups))]
            if all(failures):
                return _Screened(Evaluation(run.part, field, failures[0]), None, {})
        gaps: list[bytes | None] = [None] * len(groups)
        gaps = self._own_gaps(run, field) if len(cuts) < len(groups) else gaps
        members = [] if run.is_plain else [json.dumps(run.reasons)] * len(groups)
        for position, cut in cuts.items():
            gaps[position] = _gaps_of(cut)
            if members:
                members[position] = json.dumps(cut.reasons if isinstance(cut, Run) else {})
        found = Evaluation(
            field=field,
            size=0 if run.facts.aligned else sum(each.values.size for each in run.members.values()),
            gaps=gaps,
            impossible=_impossible(run, groups),
            failures=failures or (),
            members=members or (),
            **_labels_of(run),
        )
        return _Screened(found, run, cuts)

    def _groups_of(self, field: int) -> list[Group]:
        if field not in self._groups:
            self._groups[field] = [self.target.groups[number] for number in self.target.groups_of_field[field]]
        return self._groups[field]

    def _cuts(self, run: Run, groups: Sequence[Group]) -> dict[int, Run | Fault]:
        """Return a run at each group where it is more than its rows of values, or where it loses members."""
        if run.summed:
            return dict(enumerate(run.summed))
        coverage = self._question.analysis.min_coverage
        if not run.is_only_values or not (run.is_plain or groups[1:] or isinstance(run.members, MemberStack)):
            return {position: run.at(group, coverage) for position, group in enumerate(groups)}
        if run.gaps is None or run.gaps[0] is run.gaps[1]:
            return {}
        differing = run.gaps[0] != run.gaps[1]
        cuts = {at: run.at(group, coverage) for at, group in enumerate(groups) if differing[group.points].any()}
        return {at: cut for at, cut in cuts.items() if isinstance(cut, Fault) or len(cut.members) < len(run.members)}

    def _own_gaps(self, run: Run, field: int) -> list[bytes | None]:
        """Return the points that any member lacks, at each group. Most runs lack those that the last did."""
        groups = self._groups_of(field)
        if run.gaps is None:
            return [NO_GAPS] * len(groups)
        key = np.packbits(run.gaps[0]).tobytes()
        if field not in self._latest_gaps or self._latest_gaps[field][0] != key:
            self._latest_gaps[field] = key, [pack_gaps(run.gaps[0][group.points]) for group in groups]
        return list(self._latest_gaps[field][1])

    def _gaps_to_score_on(self, found: Evaluation, run: Run, cuts: dict[int, Run | Fault]) -> list[bytes | None]:
        """Return the points that do not count at each group; None where the run lacks some that do."""
        if self._shared_gaps is None:
            return [each or NO_GAPS for each in found.gaps]
        gaps: list[bytes | None] = [self._shared_gaps[number] for number in self.target.groups_of_field[found.field]]
        for position, (group, own, shared) in enumerate(
            zip(self._groups_of(found.field), found.gaps, gaps, strict=True)
        ):
            if own and own != shared:
                cut = cuts.get(position) or run.at(group, self._question.analysis.min_coverage)
                if isinstance(cut, Fault) or not _has_all(cut, group.point_set.keep(shared or NO_GAPS)):
                    gaps[position] = None
        return gaps

    def _stacks(self, cohorts: _Cohorts, *, is_cut: bool) -> Iterator[list[tuple[int, Rows]]]:
        """Yield the stacks to score, in which each run has its number."""
        waiting, heights = defaultdict[Hashable, list[tuple[int, Rows]]](list), Counter[Hashable]()
        for (field, gaps, form, count), runs in sorted(cohorts.items(), key=lambda item: item[0][:2] if is_cut else 0):
            first = runs[0][1]
            own_size = next(iter(first.members.values())).values.size if is_cut else 0
            for groups in self._alone(field, *gaps) if is_cut else self._alike(field, gaps):
                scorer, size = groups.scorers[0], len(groups.scorers)
                height = height_for(count * max(scorer.observations.size, own_size))
                spans_groups = scorer.form is not None and (size > 1 or len(runs) < FEW_RUNS or not first.is_plain)
                key, height = (
                    (scorer.form if spans_groups else scorer, form, count),
                    (height if spans_groups or first.is_plain else 1),
                )
                pieces = [slice(start, min(start + height, size)) for start in range(0, size, height)]
                for (at, run), rows in product(runs, pieces):
                    waiting[key].append((at, Rows(groups, rows, run, is_cut)))
                    heights[key] += rows.stop - rows.start
                    # To join two that are nearly full would cost a copy, and what is known of their observations.
                    if heights[key] + rows.stop - rows.start > height:
                        del heights[key]
                        yield waiting.pop(key)
                if not spans_groups and heights.pop(key, 0):
                    yield waiting.pop(key)
                del groups, scorer, key  # or they are still held while the next are made
        yield from waiting.values()

    def _alike(self, field: int, gaps: Sequence[bytes | None]) -> list[AlikeGroups]:
        """Return the groups of a field that can be scored without these points, in stacks."""
        if field not in self._latest_alike or self._latest_alike[field][0] != gaps:
            self._latest_alike.pop(field, None)
            self._make_room()
            given = enumerate(zip(self.target.groups_of_field[field], gaps, strict=True))
            scorers = {at: self._scorer(number, own) for at, (number, own) in given if own is not None}
            self._latest_alike[field] = gaps, alike_groups({at: each for at, each in scorers.items() if each})
        return self._latest_alike[field][1]

    def _alone(self, field: int, position: int, gaps: bytes) -> list[AlikeGroups]:
        number = self.target.groups_of_field[field][position]
        if number not in self._latest:
            self._make_room()
        return [AlikeGroups([scorer], [position])] if (scorer := self._scorer(number, gaps)) else []

    def _make_room(self) -> None:
        if self.target.leads[1:] and self.target.without_leads.points > MOST_REMEMBERED:
            self._latest.clear()
            self._latest_alike.clear()

    def _scorer(self, number: int, gaps: bytes) -> Scorer | None:
        # Runs nearly always share their gaps, and keeping only the latest bounds the memory.
        if number not in self._latest or self._latest[number][0] != gaps:
            self._latest.pop(number, None)
            group = self.target.groups[number]
            keep = group.point_set.keep(gaps)
            observations = group.observations(keep)
            scorer = None if observations is None else Scorer(group, observations, keep, self._measures)
            self._latest[number] = gaps, scorer
        return self._latest[number][1]


def _labels_of(run: Run) -> dict[str, Any]:
    """Return the fields of an `Evaluation` that do not follow from a run's values."""
    facts = run.facts
    parameters = json.dumps(facts.parameters) if facts.parameters else ""
    stated = {"units": facts.units, "footprint": facts.footprint or (), "circular": facts.circular}
    return {"part": facts.part, "notes": facts.notes, "parameters": parameters, **stated}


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


def _with_scores(evaluation: Evaluation, scores: list[bytes], *of_members: list[bytes]) -> Evaluation:
    by_member, by_crps = of_members or ((), ())
    return evaluation._replace(scores=scores, by_member=by_member, by_crps=by_crps)


def _kind_of(group: Group, measures: dict[str, Measure]) -> Hashable:
    """Return what the groups that a run without gaps is stacked at have in common; None if there are no others."""
    observed = group.observed
    if observed.weights is not None or observed.uncertainty is not None or not may_be_stacked(group, measures):
        return None
    return observed.layout.key and (group.field, observed.layout.key, group.method.transform.name)


def _form_of(run: Run) -> Hashable:
    """Return what runs must have in common to be stacked."""
    if run.is_only_values:
        return run.is_plain
    _, layout, weights, bounds, _ = next(iter(run.members.values()))
    regular = layout is None or (layout.cells is None and layout.xy is None and weights is None)
    if not regular or run.facts.stream or run.summed or not (run.is_plain or layout is None):
        return id(run)
    return layout, bounds and bounds.level, run.is_plain
