"""Finding the shared points of every group of a study, from the runs as they were first evaluated."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import repeat
from operator import attrgetter
from typing import NamedTuple

from simverdict.errors import StudyError, TooLittleData
from simverdict.ranking.scorecard.shared_points import RunsAtGroup, RunStatus, SharedPoints, nothing_to_rank
from simverdict.ranking.scoring.evaluate import Evaluation
from simverdict.ranking.scoring.field_reader import ALL_FIELDS
from simverdict.ranking.scoring.gaps import ALL_GAPS
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.target import Group, Target
from simverdict.study.periods import ranking_period_of

# By target, and then by group: its shared points, or why it has no ranking.
Shared = list[list[SharedPoints | str]]


class EvaluatedRun(NamedTuple):
    """One run's evaluation against one observed field, with its name and its role in the study."""

    name: str
    is_reference: bool
    target: int
    origin: int  # which spec it came from
    evaluation: Evaluation
    row: int = -1  # in the shard that holds its numbers, where the evaluation lacks them


class AlikeGroups(NamedTuple):
    """Some groups of a target, at all of which each run has the same gaps, faults and members."""

    numbers: list[int]
    names: list[str]  # of every run of the study, in order
    runs: list[RunStatus]


def ranking_period(questions: Sequence[Question]) -> str:
    """Return the name of the period that ranks; empty if the study has no periods."""
    return ranking_period_of([each.target.scored_periods for each in questions], [each.analysis for each in questions])


def share_points(questions: Sequence[Question], runs: Sequence[EvaluatedRun]) -> Shared:
    """Choose the shared points of every group, or stop where a ranking would mislead."""
    period, shared = ranking_period(questions), []
    ranking = [group for each in questions for group in each.target.groups if group.period in (period, "")]
    for question, all_alike in zip(questions, statuses_of(questions, runs), strict=True):
        groups, found, errors = question.target.groups, dict[int, SharedPoints | str](), dict[int, StudyError]()
        live = len({name for alike in all_alike for name in _usable(alike.runs)})
        for alike in all_alike:
            has_most = 2 * len(_usable(alike.runs)) >= live
            own = RunsAtGroup(alike.runs, question.analysis.min_coverage, question.without_leads)
            for number in alike.numbers:
                counts = has_most and groups[number].period in (period, "")
                try:
                    found[number] = own.shared_points(groups[number].point_set, must_rank_most=counts)
                except StudyError as error:
                    if not isinstance(error, TooLittleData) or ranking == [groups[number]]:
                        errors[number] = error
                    found[number] = " ".join(str(error).split())
        if errors:
            raise StudyError(f"{_where(question, groups[min(errors)])}{errors[min(errors)]}")
        tried = [number for number, group in enumerate(groups) if group.period in (period, "")]
        if all(isinstance(found[number], str) for number in tried):
            cause = found[tried[0]] if live else nothing_to_rank(next(at.runs for at in all_alike if 0 in at.numbers))
            raise StudyError(f"{_where(question, groups[tried[0]])}{cause}")
        shared.append([found[number] for number in range(len(groups))])
    return shared


def _usable(runs: Sequence[RunStatus]) -> list[str]:
    return [run.name for run in runs if run.is_usable and not run.is_reference]


def _where(question: Question, group: Group) -> str:
    where = ", ".join(filter(None, (question.name, group.label)))
    return where and f"For {where}: "


def gaps_of(shared: Shared) -> list[list[bytes]]:
    """Return what an `Evaluator` needs of the shared points. Where there are none, nothing is scored."""
    return [[ALL_GAPS if isinstance(points, str) else points.gaps for points in groups] for groups in shared]


def to_rescore(runs: Sequence[EvaluatedRun], questions: Sequence[Question], shared: Shared) -> list[int]:
    """Return the positions of the runs that have a score on their own points which is not the one on those shared."""
    differing: dict[Hashable, list[SharedPoints]] = {}  # most runs have one and the same list of gaps

    def needs_it(run: EvaluatedRun) -> bool:
        target, found = questions[run.target].target, run.evaluation
        lacks_lead = bool(target.leads) and found.lead is None  # so that it has not met persistence
        if (key := (run.target, found.field, lacks_lead, id(found.gaps))) not in differing:
            groups = (shared[run.target][group] for group in target.groups_of_field[found.field])
            differing[key] = [
                points
                for gaps, points in zip(found.gaps, groups, strict=True)
                if isinstance(points, SharedPoints)
                and (gaps or b"") not in (None if lacks_lead else points.gaps, ALL_GAPS)
            ]
        return bool(differing[key]) and any(run.name not in points.incomplete for points in differing[key])

    return [at for at, run in enumerate(runs) if run.evaluation.reason is None and needs_it(run)]


def statuses_of(questions: Sequence[Question], runs: Sequence[EvaluatedRun]) -> Iterator["_Statuses"]:
    """Yield, for each target, its sets of alike groups."""
    roles: dict[str, bool] = {}
    for run in sorted(runs, key=attrgetter("name")):
        if roles.setdefault(run.name, run.is_reference) != run.is_reference:
            raise StudyError(f"{run.name} is the name of a simulation and of a reference. Rename one.")
    for number, question in enumerate(questions):
        yield _Statuses(question.target, [run for run in runs if run.target == number], roles)


class _Statuses:
    """A target's sets of alike groups. Their runs are worked out one set at a time, as all of them may not fit."""

    def __init__(self, target: Target, runs: Sequence[EvaluatedRun], roles: dict[str, bool]) -> None:
        self._target, self._roles, self._names = target, roles, list(roles)
        self._by_field = defaultdict[int, list[EvaluatedRun]](list)
        for run in runs:
            for field in range(len(target.fields)) if run.evaluation.field == ALL_FIELDS else [run.evaluation.field]:
                self._by_field[field].append(run)
        self._latest: tuple[int, int, list[RunStatus]] | None = None

    def __iter__(self) -> Iterator[AlikeGroups]:
        for field, groups in enumerate(self._target.groups_of_field):
            for positions in _alike_positions(self._by_field[field], len(groups)):
                if not self._latest or self._latest[:2] != (field, positions[0]):
                    self._latest = field, positions[0], self._at(field, positions[0])
                yield AlikeGroups([groups[at] for at in positions], self._names, self._latest[2])

    def _at(self, field: int, at: int) -> list[RunStatus]:
        known = {}
        for name, is_reference, _, _, found, _ in self._by_field[field]:
            reason = found.reason or (found.failures[at] if found.failures else None) or None
            gaps = None if reason else found.gaps[at]
            own = found.notes, found.size, found.units, found.impossible[at] if found.impossible else b""
            members = found.members[at] if found.members and not found.reason else ""
            known[name] = RunStatus(name, is_reference, reason, gaps, *own, members, found.footprint, found.circular)
        return [known.get(name) or RunStatus(name, role, None, ALL_GAPS) for name, role in self._roles.items()]


def _alike_positions(runs: Sequence[EvaluatedRun], groups: int) -> list[list[int]]:
    """Sort the positions of a field's groups by all that its runs' evaluations say of each."""
    found = defaultdict[Hashable, list[int]](list)
    said = map(
        attrgetter("evaluation.gaps", "evaluation.impossible", "evaluation.failures", "evaluation.members"), runs
    )
    lists = {id(each): each for own in said for each in own if each} if groups > 1 else {}
    for at, key in enumerate(zip(repeat(None, groups), *lists.values(), strict=True)):
        found[key].append(at)
    return list(found.values())
