"""The results of a study: every ranking, and the table over them all."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from simverdict.data.scratch_arrays import Packed, ScratchArrays
from simverdict.errors import StudyError
from simverdict.ranking.calibration.calibrate import Calibration
from simverdict.ranking.calibration.parameters import join_parameters, own_parameters
from simverdict.ranking.calibration.sweeps import Sweep, sweeps_of
from simverdict.ranking.scorecard.absent import Expected, lost_runs, rows_not_read
from simverdict.ranking.scorecard.blend import Blend
from simverdict.ranking.scorecard.columns import columns_of, orders_of, stacks_of, ties_of
from simverdict.ranking.scorecard.evidence import find_tails
from simverdict.ranking.scorecard.gone_wrong import without_leaders_gone_wrong
from simverdict.ranking.scorecard.held_out import HeldOut, hold_out
from simverdict.ranking.scorecard.members import rank_by_members
from simverdict.ranking.scorecard.overall import Overall, choose_groups
from simverdict.ranking.scorecard.ranking import Ranking, as_table
from simverdict.ranking.scorecard.rivals import Outcome, against_references
from simverdict.ranking.scorecard.score_table import Column, StoredScores
from simverdict.ranking.scorecard.sharing import EvaluatedRun, Shared, ranking_period, statuses_of
from simverdict.ranking.scorecard.tables import judge_all
from simverdict.ranking.scorecard.turns import in_turns
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.run import Run
from simverdict.ranking.scoring.scorer import find_baselines
from simverdict.uncertainty.ties import Ties

MANY_ROWS = 5_000  # of runs at groups, beyond which their work is worth a child
ALWAYS_READ = 5  # of the leading runs, since the verdict asks whether they look misread
Result = TypeVar("Result")


class ScoreStore(Protocol):
    """What a scorecard needs of the store that holds a study's evaluations."""

    scratch: Path | None  # a folder for what is too large to hold

    def read_column(
        self, runs: Sequence[EvaluatedRun], column: Column
    ) -> Iterable[tuple[EvaluatedRun, Sequence[Packed]]]:
        """Yield these runs in any order, each with one of its evaluation's lists of numbers."""

    def read_again(self, ranking: Ranking, name: str) -> Run | None:
        """Return a run's values at a ranking's field; None if they are no longer those that were scored."""

    def read_ahead(self, ranking: Ranking, names: Sequence[str]) -> None:
        """Take a hint that these runs will be read again."""

    def aside(self, work: Callable[[], Result], is_long: bool) -> AbstractContextManager[Callable[[], Result]]:
        """Start some work, perhaps on another core. The block must ask once for its result."""


class LeftOut(NamedTuple):
    """A group that has no ranking, and why."""

    target: str
    site: str
    period: str
    reason: str


@dataclass(frozen=True, eq=False)
class Scorecard:
    """All that a study found, from which its tables, verdict and report are made."""

    questions: Sequence[Question]
    rankings: list[Ranking]  # of every target, site and period
    overall: Overall  # of the period that ranks
    other_periods: list[Overall]  # among the runs that `overall` ranks
    left_out: list[LeftOut]
    table: pd.DataFrame  # ranking.csv
    check_statuses: np.ndarray  # of `ranking_period`, in the order of diagnostics.csv: `[run at a group, check]`
    parameters: list[str]  # their columns in `table`
    sweeps: list[Sweep]
    held_out: HeldOut
    against_references: dict[str, Outcome]
    lost: dict[str, str]  # the runs that did not fit in memory, and the reason given for each
    calibration: Calibration | None = None  # where a numeric parameter varies
    blend: Blend | None = None

    @property
    def ranking_period(self) -> list[Ranking]:
        """The rankings of the period that ranks, whether they count or not."""
        return _in_period(self.rankings, self.overall.period)


def make_scorecard(
    questions: Sequence[Question],
    runs: Sequence[EvaluatedRun],
    shared: Shared,
    expected: Expected,
    store: ScoreStore,
) -> Scorecard:
    """Rank the runs, as scored on the shared points."""
    by_target, left_out, arrays = [], [], ScratchArrays(store.scratch)
    for number, (question, alike) in enumerate(zip(questions, statuses_of(questions, runs), strict=True)):
        name, target, analysis, measures = question.name, question.target, question.analysis, question.measures
        left_out += [LeftOut(name, *each) for each in target.left_out]
        stored = StoredScores(question, [run for run in runs if run.target == number], store.read_column)
        tables, own = stored.tables(alike, shared[number], arrays), {}
        for at, (group, points) in enumerate(zip(target.groups, shared[number], strict=True)):
            if isinstance(points, str):
                left_out.append(LeftOut(name, group.site_and_lead, group.period, points))
            else:
                own[at] = Ranking(analysis, number, name, group, measures, points, tables[at], store.read_again)
        by_target.append((own, stored))
    period = ranking_period(questions)
    combine = next((each.analysis.combine for each in questions if each.analysis.combine != "pooled"), "auto")
    ranked = choose_groups(_in_period([each for own, _ in by_target for each in own.values()], period))[1] == "ranked"
    rankings = [
        each for own, stored in by_target for each in rank_by_members(own, ranked, period, stored, store.scratch)
    ]
    overall = Overall.of(period, combine, _in_period(rankings, period))
    _refuse_mostly_incomplete(overall)
    overall, rankings = without_leaders_gone_wrong(overall, rankings)
    periods = dict.fromkeys(each for question in questions for each in question.target.scored_periods)
    others = [
        Overall.of(each, combine, _in_period(rankings, each), overall.status == "ranked")
        for each in periods
        if each not in ("", period) and any(ranking.group.period == each for ranking in rankings)
    ]
    stacks = stacks_of(rankings) if rankings[1:] else []  # the ties of a study's one group are those of `overall`
    for stack in stacks:
        _give(stack, "order", orders_of(stack))
    in_period, rows = _in_period(rankings, period), len(rankings) * ranked.size if stacks else 0
    find_tails(each.evidence for each in rankings)
    tasks: list[Callable[[], Any]] = [partial(judge_all, in_period), *(partial(ties_of, stack) for stack in stacks)]
    with in_turns(store.aside, tasks, rows > MANY_ROWS) as results:
        find_baselines(each.scorer for each in rankings)
        held_out, references = hold_out(overall), against_references(overall)
        for at_lead in overall.by_lead.values():
            _ = at_lead.standing
        store.read_ahead(overall.rankings[0], overall.names(overall.ranked[:ALWAYS_READ]))
        (check_statuses, failed), *ties = results()
        _give_columns(stacks, ties, arrays)
    if not stacks:
        _give_columns([rankings], [rankings[0].ties.as_stack()], arrays)
    for each, at_site in zip(overall.rankings, held_out.sites, strict=True):
        each.withhold(overall.ranked[0], at_site.mean_within, at_site.spread_within)
    labels = {"simulation": overall.run_names, "status": overall.status, "reason": overall.reasons}
    columns = {name: np.array(texts, dtype=object) for name, texts in labels.items()} | overall.columns
    columns["failed_checks"] = np.where(np.isnan(overall.columns["n"]), "", failed)
    ranking = as_table({name: values[overall.order] for name, values in columns.items()})
    held = {run.name: json.loads(run.evaluation.parameters) for run in runs if run.evaluation.parameters}
    not_read, parameters = rows_not_read(runs, expected)
    if len(not_read):
        texts = [name for name in ranking if pd.api.types.is_string_dtype(ranking[name]) and name not in not_read]
        ranking = pd.concat([ranking, not_read.assign(**dict.fromkeys(texts, ""))], ignore_index=True)
    joined = join_parameters(ranking, [*own_parameters(held), *parameters])
    names = list(joined.columns[ranking.shape[1] :])
    best, space = overall.run_names[overall.order[0]], questions[0].analysis.space
    sweeps = sweeps_of(joined.iloc[: overall.order.size], names, best, space)
    return Scorecard(
        questions,
        rankings,
        overall,
        others,
        left_out,
        joined,
        check_statuses,
        names,
        sweeps,
        held_out,
        references,
        lost_runs(runs),
    )


def _give_columns(stacks: Sequence[Sequence[Ranking]], ties: Sequence[Ties], arrays: ScratchArrays) -> None:
    for stack, own in zip(stacks, ties, strict=True):
        _give(stack, "columns", columns_of(stack, own, arrays))


def _give(rankings: Sequence[Ranking], name: str, values: Iterable[Any]) -> None:
    """Fill in a property that each ranking would otherwise work out by itself."""
    for each, value in zip(rankings, values, strict=True):
        vars(each)[name] = value


def _in_period(rankings: Sequence[Ranking], period: str) -> list[Ranking]:
    return [each for each in rankings if each.group.period in (period, "")]


def _refuse_mostly_incomplete(overall: Overall) -> None:
    incomplete, ranked = np.flatnonzero(overall.status == "incomplete"), np.count_nonzero(overall.status == "ranked")
    runs = [row for row in incomplete.tolist() if not overall.rankings[0].runs.roster.is_reference[row]]
    if overall.is_combined and len(runs) > ranked:
        raise StudyError(
            f"{len(runs):,} of {len(runs) + ranked:,} runs lack a site or target, so a ranking would leave out more "
            f"than half. The first is {overall.run_names[runs[0]]}: {overall.reasons[runs[0]]} A `min_coverage` "
            "under 1 ranks runs on the sites that they share."
        )
