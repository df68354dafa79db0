"""The one sequence of calls from evaluated runs to a scorecard, which serves the functions and the command."""

from collections.abc import Sequence
from typing import Protocol

from simverdict.ranking.scorecard.absent import Expected
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.scorecard import Scorecard, make_scorecard
from simverdict.ranking.scorecard.sharing import EvaluatedRun, Shared, needs_rescoring, share_points
from simverdict.ranking.scoring.question import Question
from simverdict.ranking.scoring.run import Run


class RunStore(Protocol):
    """Where a study's evaluations come from. A notebook's are made on the spot, and the workflow's are in its cache."""

    shared: Shared | None  # the shared points, where an earlier job has found them

    def on_own_points(self) -> list[EvaluatedRun]:
        """Return every run, scored on the points that it has."""

    def on_shared_points(self, runs: Sequence[EvaluatedRun], shared: Shared) -> list[EvaluatedRun]:
        """Return these runs in the same order, scored on the shared points."""

    def read_again(self, ranking: Ranking, name: str) -> Run | None:
        """Return a run's values at a ranking's field; None if they are no longer those that were scored."""


def rank_runs(questions: Sequence[Question], store: RunStore, expected: Expected) -> Scorecard:
    """Score all runs on the points that they share, and rank them."""
    runs = store.on_own_points()
    shared = store.shared or share_points(questions, runs)
    again = [at for at, run in enumerate(runs) if needs_rescoring(run, questions, shared)]
    for at, run in zip(again, store.on_shared_points([runs[at] for at in again], shared), strict=True):
        runs[at] = run
    return make_scorecard(questions, runs, shared, expected, store.read_again)
