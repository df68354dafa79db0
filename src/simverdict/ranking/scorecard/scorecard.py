"""From evaluated runs to the results. `simverdict.rank` and the workflow both make these calls, in this order:

`Evaluator.evaluate` on each run's own points; `share_points`; `Evaluator.evaluate` on the shared points for the runs
that `needs_rescoring`; `make_scorecard`.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from simverdict.errors import StudyError, TooLittleData
from simverdict.measures.registry import Measure
from simverdict.prepare.runs import PreparedRun
from simverdict.ranking.calibration.parameters import join_parameters, own_parameters
from simverdict.ranking.calibration.sweeps import Sweep, sweeps_of
from simverdict.ranking.scorecard.gone_wrong import without_leaders_gone_wrong
from simverdict.ranking.scorecard.held_out import HeldOut, hold_out
from simverdict.ranking.scorecard.members import RunMembers, rank_by_members
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking, as_table
from simverdict.ranking.scorecard.rivals import Outcome, against_references
from simverdict.ranking.scorecard.score_table import ScoreTable
from simverdict.ranking.scorecard.shared_points import RunStatus, SharedPoints, find_shared_points, nothing_to_rank
from simverdict.ranking.scorecard.tables import diagnostics_of, failed_checks
from simverdict.ranking.scoring.evaluate import Evaluation
from simverdict.ranking.scoring.gaps import ALL_GAPS
from simverdict.ranking.scoring.target import SitePeriod, Target
from simverdict.ranking.scoring.target_reader import ALL_FIELDS
from simverdict.study.analysis import Analysis
from simverdict.study.periods import ranking_period_of

# By target, and then by site and period: its shared points, or why it has no ranking.
Shared = list[list[SharedPoints | str]]


class Question(NamedTuple):
    """A target, with all that the study says of it."""

    name: str
    target: Target
    analysis: Analysis
    measures: dict[str, Measure]


class EvaluatedRun(NamedTuple):
    name: str
    is_reference: bool
    target: int
    origin: int  # which spec or object it came from
    evaluation: Evaluation


class LeftOut(NamedTuple):
    target: str
    site: str
    period: str
    reason: str


@dataclass(frozen=True, eq=False)
class Scorecard:
    questions: Sequence[Question]
    rankings: list[Ranking]  # of every target, site and period
    overall: Overall  # of the period that ranks
    other_periods: list[Overall]  # among the runs that `overall` ranks
    left_out: list[LeftOut]
    table: pd.DataFrame  # ranking.csv
    diagnostics: pd.DataFrame  # of `ranking_period`
    parameters: list[str]  # their columns in `table`
    sweeps: list[Sweep]
    held_out: HeldOut
    against_references: dict[str, Outcome]

    @property
    def ranking_period(self) -> list[Ranking]:
        """The rankings of the period that ranks, whether they count or not."""
        return _in_period(self.rankings, self.overall.period)


def _ranking_period(questions: Sequence[Question]) -> str:
    return ranking_period_of([each.target.scored_periods for each in questions], [each.analysis for each in questions])


def share_points(questions: Sequence[Question], runs: Sequence[EvaluatedRun]) -> Shared:
    period, shared = _ranking_period(questions), []
    ranking = [site for each in questions for site in each.target.sites if site.period in (period, "")]
    for question, by_site in zip(questions, _statuses(questions, runs), strict=True):
        usable = [[run.name for run in statuses if run.is_usable and not run.is_reference] for statuses in by_site]
        live, found = len({name for names in usable for name in names}), list[SharedPoints | str]()
        for site, statuses, names in zip(question.target.sites, by_site, usable, strict=True):
            counts = site.period in (period, "") and 2 * len(names) >= live
            try:
                found.append(
                    find_shared_points(statuses, site.observed, question.analysis.min_coverage, must_rank_most=counts)
                )
            except StudyError as error:
                if not isinstance(error, TooLittleData) or ranking == [site]:
                    raise StudyError(f"{_where(question, site)}{error}") from None
                found.append(" ".join(str(error).split()))
        tried = [
            (site, at) for site, at in zip(question.target.sites, found, strict=True) if site.period in (period, "")
        ]
        if all(isinstance(at, str) for _, at in tried):
            cause = tried[0][1] if live else nothing_to_rank(by_site[0])
            raise StudyError(f"{_where(question, tried[0][0])}{cause}")
        shared.append(found)
    return shared


def _where(question: Question, site: SitePeriod) -> str:
    where = ", ".join(filter(None, (question.name, site.name, site.period)))
    return where and f"For {where}: "


def gaps_of(shared: Shared) -> list[list[bytes]]:
    """What an `Evaluator` needs of the shared points. Where there are none, nothing is scored."""
    return [[ALL_GAPS if isinstance(points, str) else points.gaps for points in sites] for sites in shared]


def needs_rescoring(run: EvaluatedRun, questions: Sequence[Question], shared: Shared) -> bool:
    """Whether any of a run's scores on its own points is not the one on the shared points."""
    if run.evaluation.reason is not None:
        return False
    sites = (shared[run.target][site] for site in questions[run.target].target.sites_of_field[run.evaluation.field])
    return any(
        isinstance(points, SharedPoints) and (gaps or b"") != points.gaps and run.name not in points.incomplete
        for gaps, points in zip(run.evaluation.gaps, sites, strict=True)
    )


def make_scorecard(
    questions: Sequence[Question],
    runs: Sequence[EvaluatedRun],
    shared: Shared,
    parameters: Sequence[pd.DataFrame],
    read_again: Callable[[Ranking, str], PreparedRun | None],
) -> Scorecard:
    """`parameters` are tables with the runs' names as their index."""
    rankings, left_out = [], []
    for number, ((name, target, analysis, measures), by_site) in enumerate(
        zip(questions, _statuses(questions, runs), strict=True)
    ):
        left_out += [LeftOut(name, *each) for each in target.left_out]
        members = _members(questions[number], [run for run in runs if run.target == number])
        for at, (site, statuses, points) in enumerate(zip(target.sites, by_site, shared[number], strict=True)):
            if isinstance(points, str):
                left_out.append(LeftOut(name, site.name, site.period, points))
            else:
                table = ScoreTable.of(statuses, points, list(measures))
                rankings.append(Ranking(analysis, number, name, site, measures, points, table, members[at], read_again))
    period = _ranking_period(questions)
    combine = next((each.analysis.combine for each in questions if each.analysis.combine != "pooled"), "auto")
    ranked = Overall.of(period, combine, _in_period(rankings, period)).status == "ranked"
    by_target = groupby(rankings, lambda each: each.target)
    rankings = [each for _, own in by_target for each in rank_by_members(list(own), ranked)]
    overall = Overall.of(period, combine, _in_period(rankings, period))
    _refuse_mostly_incomplete(overall)
    overall, rankings = without_leaders_gone_wrong(overall, rankings)
    periods = dict.fromkeys(each for question in questions for each in question.target.scored_periods)
    others = [
        Overall.of(each, combine, _in_period(rankings, each), overall.status == "ranked")
        for each in periods
        if each not in ("", period) and any(ranking.site.period == each for ranking in rankings)
    ]
    held_out = hold_out(overall)
    for each, at_site in zip(overall.rankings, held_out.sites, strict=True):
        each.withhold(overall.ranked[0], at_site.mean_within, at_site.spread_within)
    references = against_references(overall)
    diagnostics = diagnostics_of(_in_period(rankings, period))
    labels = {"simulation": overall.run_names, "status": overall.status, "reason": overall.reasons}
    failed = np.where(np.isnan(overall.columns["n"]), "", failed_checks(diagnostics, overall.run_names))
    ranking = as_table(labels | overall.columns | {"failed_checks": failed}).iloc[overall.order].reset_index(drop=True)
    held = {run.name: json.loads(run.evaluation.parameters) for run in runs if run.evaluation.parameters}
    joined = join_parameters(ranking, [*own_parameters(held), *parameters])
    names = list(joined.columns[ranking.shape[1] :])
    sweeps = sweeps_of(joined, names, overall.run_names[overall.order[0]])
    return Scorecard(
        questions, rankings, overall, others, left_out, joined, diagnostics, names, sweeps, held_out, references
    )


def _members(question: Question, runs: Sequence[EvaluatedRun]) -> list[dict[str, RunMembers]]:
    """At each site and period, those of each run that has any."""
    found: list[dict[str, RunMembers]] = [{} for _ in question.target.sites]
    for run in (run for run in runs if run.evaluation.members and not run.evaluation.reason):
        for at, site in enumerate(question.target.sites_of_field[run.evaluation.field]):
            found[site][run.name] = RunMembers.of(run.evaluation, at, len(question.measures))
    return found


def _in_period(rankings: Sequence[Ranking], period: str) -> list[Ranking]:
    return [each for each in rankings if each.site.period in (period, "")]


def _refuse_mostly_incomplete(overall: Overall) -> None:
    incomplete, ranked = np.flatnonzero(overall.status == "incomplete"), np.count_nonzero(overall.status == "ranked")
    runs = [row for row in incomplete.tolist() if not overall.rankings[0].runs.is_reference[row]]
    if overall.is_combined and len(runs) > ranked:
        raise StudyError(
            f"{len(runs):,} of {len(runs) + ranked:,} runs lack a site or target, so a ranking would leave out more "
            f"than half. The first is {overall.run_names[runs[0]]}: {overall.reasons[runs[0]]} A `min_coverage` "
            "under 1 ranks runs on the sites that they share."
        )


def _statuses(questions: Sequence[Question], runs: Sequence[EvaluatedRun]) -> Iterator[list[list[RunStatus]]]:
    """For each target, and each of its sites and periods, every run of the study in order of name."""
    roles: dict[str, bool] = {}
    for run in sorted(runs, key=lambda run: run.name):
        if roles.setdefault(run.name, run.is_reference) != run.is_reference:
            raise StudyError(f"{run.name} is the name of a simulation and of a reference. Rename one.")
    rows = {name: row for row, name in enumerate(roles)}
    absent = [RunStatus(name, role, None, ALL_GAPS, (), 0, None, b"", b"") for name, role in roles.items()]
    for number, question in enumerate(questions):
        statuses = [list(absent) for _ in question.target.sites]
        for name, is_reference, _, _, found in (run for run in runs if run.target == number):
            sites = range(len(statuses)) if found.field == ALL_FIELDS else question.target.sites_of_field[found.field]
            for at, site in enumerate(sites):
                gaps, scores = None if found.reason else found.gaps[at], found.scores[at] if found.scores else b""
                own = found.notes, found.size, found.units, found.impossible[at] if found.impossible else b""
                statuses[site][rows[name]] = RunStatus(name, is_reference, found.reason, gaps, *own, scores)
        yield statuses
