"""The one sequence of calls from evaluated runs to a scorecard, which serves the functions and the command."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from simverdict.ranking.calibration.calibrate import calibrate
from simverdict.ranking.calibration.parameter_axes import axes_of
from simverdict.ranking.calibration.sweeps import with_advice
from simverdict.ranking.scorecard.absent import Expected
from simverdict.ranking.scorecard.blend import blend_runs
from simverdict.ranking.scorecard.leads import at_shared_leads
from simverdict.ranking.scorecard.scorecard import Scorecard, ScoreStore, make_scorecard
from simverdict.ranking.scorecard.sharing import EvaluatedRun, Shared, share_points, to_rescore
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.run import Run


class RunStore(ScoreStore, Protocol):
    """Where a study's evaluations come from. A notebook's are made on the spot, and the workflow's are in its cache."""

    shared: Shared | None  # the shared points, where an earlier job has found them

    def on_own_points(self) -> list[EvaluatedRun]:
        """Return every run, scored on the points that it has."""

    def settle(self, questions: Sequence[Question], runs: Sequence[EvaluatedRun]) -> None:
        """Take the questions and runs with the leads that rank. All later calls are about their fields."""

    def on_shared_points(self, runs: Sequence[EvaluatedRun], shared: Shared) -> list[EvaluatedRun]:
        """Return these runs in the same order, scored on the shared points."""

    def read_runs(self, target: int, names: Sequence[str]) -> Iterator[tuple[str, int, Run]]:
        """Yield these runs with their names, at each observed field of a target, in any order and keeping none."""


def rank_runs(questions: Sequence[Question], store: RunStore, expected: Expected) -> Scorecard:
    """Score all runs on the points that they share, and rank them."""
    questions, runs = at_shared_leads(questions, store.on_own_points())
    store.settle(questions, runs)
    shared = store.shared or share_points(questions, runs)
    again = to_rescore(runs, questions, shared)
    for at, run in zip(again, store.on_shared_points([runs[at] for at in again], shared), strict=True):
        runs[at] = run
    return _with_fits(make_scorecard(questions, runs, shared, expected, store), store)


def _with_fits(scorecard: Scorecard, store: RunStore) -> Scorecard:
    """Add what needs the errors of many leading runs: the parameters' estimates, and any blend."""
    overall, study = scorecard.overall, scorecard.questions[0].analysis
    if scorecard.parameters:
        runs = scorecard.table.iloc[: overall.order.size].query("status != 'reference'")
        axes = axes_of(runs, scorecard.parameters, study.space)
        calibration = calibrate(overall, scorecard.rankings, runs, axes, store.read_runs)
        scorecard = replace(scorecard, calibration=calibration, sweeps=with_advice(scorecard.sweeps, axes, calibration))
    if study.blend:
        scorecard = replace(scorecard, blend=blend_runs(overall, scorecard.other_periods, study.blend, store.read_runs))
    return scorecard
