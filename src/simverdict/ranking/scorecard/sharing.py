"""Finding the shared points of every group of a study, from the runs as they were first evaluated."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simverdict.errors import StudyError, TooLittleData
from simverdict.ranking.scorecard.shared_points import RunStatus, SharedPoints, find_shared_points, nothing_to_rank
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


def ranking_period(questions: Sequence[Question]) -> str:
    """Return the name of the period that ranks; empty if the study has no periods."""
    return ranking_period_of([each.target.scored_periods for each in questions], [each.analysis for each in questions])


def share_points(questions: Sequence[Question], runs: Sequence[EvaluatedRun]) -> Shared:
    """Choose the shared points of every group, or stop where a ranking would mislead."""
    period, shared = ranking_period(questions), []
    ranking = [group for each in questions for group in each.target.groups if group.period in (period, "")]
    for question, by_group in zip(questions, statuses_of(questions, runs), strict=True):
        live, found = len({name for statuses in by_group for name in _usable(statuses)}), list[SharedPoints | str]()
        for group, statuses in zip(question.target.groups, by_group, strict=True):
            counts = group.period in (period, "") and 2 * len(_usable(statuses)) >= live
            try:
                points, coverage, plain = group.point_set, question.analysis.min_coverage, question.without_leads
                found.append(find_shared_points(statuses, points, coverage, must_rank_most=counts, without_say=plain))
            except StudyError as error:
                if not isinstance(error, TooLittleData) or ranking == [group]:
                    raise StudyError(f"{_where(question, group)}{error}") from None
                found.append(" ".join(str(error).split()))
        tried = [
            (group, at) for group, at in zip(question.target.groups, found, strict=True) if group.period in (period, "")
        ]
        if all(isinstance(at, str) for _, at in tried):
            cause = tried[0][1] if live else nothing_to_rank(by_group[0])
            raise StudyError(f"{_where(question, tried[0][0])}{cause}")
        shared.append(found)
    return shared


def _usable(runs: Sequence[RunStatus]) -> list[str]:
    return [run.name for run in runs if run.is_usable and not run.is_reference]


def _where(question: Question, group: Group) -> str:
    where = ", ".join(filter(None, (question.name, group.label)))
    return where and f"For {where}: "


def gaps_of(shared: Shared) -> list[list[bytes]]:
    """Return what an `Evaluator` needs of the shared points. Where there are none, nothing is scored."""
    return [[ALL_GAPS if isinstance(points, str) else points.gaps for points in groups] for groups in shared]


def needs_rescoring(run: EvaluatedRun, questions: Sequence[Question], shared: Shared) -> bool:
    """Tell whether any of a run's scores on its own points is not the one on the shared points."""
    if run.evaluation.reason is not None:
        return False
    target = questions[run.target].target
    groups = (shared[run.target][group] for group in target.groups_of_field[run.evaluation.field])
    lacks_lead = bool(target.leads) and run.evaluation.lead is None  # so that it has not met persistence
    return any(
        isinstance(points, SharedPoints)
        and (gaps or b"") not in (None if lacks_lead else points.gaps, ALL_GAPS)
        and run.name not in points.incomplete
        for gaps, points in zip(run.evaluation.gaps, groups, strict=True)
    )


def statuses_of(questions: Sequence[Question], runs: Sequence[EvaluatedRun]) -> Iterator["_Statuses"]:
    """Yield, for each target and each of its groups, every run of the study in order of name."""
    roles: dict[str, bool] = {}
    for run in sorted(runs, key=lambda run: run.name):
        if roles.setdefault(run.name, run.is_reference) != run.is_reference:
            raise StudyError(f"{run.name} is the name of a simulation and of a reference. Rename one.")
    for number, question in enumerate(questions):
        yield _Statuses(question.target, [run for run in runs if run.target == number], roles)


class _Statuses:
    """The runs at each group of a target. A group's are worked out when asked for, as all of them may not fit."""

    def __init__(self, target: Target, runs: Sequence[EvaluatedRun], roles: dict[str, bool]) -> None:
        self._roles, self._by_field = roles, defaultdict[int, list[EvaluatedRun]](list)
        for run in runs:
            for field in range(len(target.fields)) if run.evaluation.field == ALL_FIELDS else [run.evaluation.field]:
                self._by_field[field].append(run)
        self._places = {
            group: (field, at)
            for field in range(len(target.fields))
            for at, group in enumerate(target.groups_of_field[field])
        }

    def __iter__(self) -> Iterator[list[RunStatus]]:
        return map(self.__getitem__, range(len(self._places)))

    def __getitem__(self, group: int) -> list[RunStatus]:
        (field, at), known = self._places[group], {}
        for name, is_reference, _, _, found in self._by_field[field]:
            reason = found.reason or (found.failures[at] if found.failures else None) or None
            gaps = None if reason else found.gaps[at]
            own = found.notes, found.size, found.units, found.impossible[at] if found.impossible else b""
            known[name] = RunStatus(
                name, is_reference, reason, gaps, *own, found.scores, at, found.footprint, found.circular
            )
        return [
            known.get(name) or RunStatus(name, role, None, ALL_GAPS, (), 0, None, b"", (), 0)
            for name, role in self._roles.items()
        ]
