"""All the runs at one site and period side by side, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.scratch_arrays import ScratchArrays
from simverdict.measures.score import Scores
from simverdict.ranking.scorecard.shared_points import RunStatus, SharedPoints

STATUSES = ("ranked", "reference", "incomplete", "failed")
ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class ScoreTable:
    """A row for each run, in order of name. The numbers of a run that was set aside are NaN."""

    names: list[str]
    status: np.ndarray  # one of STATUSES
    reasons: list[str]
    notes: list[Sequence[str]]
    scores: Scores
    present: Bools  # whether it has any usable value here
    is_reference: Bools

    @classmethod
    def of(
        cls, runs: Sequence[RunStatus], shared: SharedPoints, measures: Sequence[str], arrays: ScratchArrays
    ) -> "ScoreTable":
        """Unpack the runs, whose scores must be those on the shared points unless they are set aside."""
        status = np.array([_status(run, shared) for run in runs])
        scored = np.isin(status, STATUSES[:2])
        width = _numbers(runs[int(scored.argmax())]).size

        def rows_from(start: int) -> Floats:
            own = scored[start : start + ROWS_AT_ONCE]
            rows = np.full((own.size, width), np.nan)
            for row in np.flatnonzero(own).tolist():
                rows[row] = _numbers(runs[start + row])
            return rows

        matrix = arrays.matrix(len(runs), width, map(rows_from, range(0, len(runs), ROWS_AT_ONCE)))
        reasons = [run.reason or shared.incomplete.get(run.name, "") for run in runs]
        names, notes = [run.name for run in runs], [run.notes for run in runs]
        present, is_reference = np.array([(run.is_usable, run.is_reference) for run in runs]).T
        return cls(names, status, reasons, notes, Scores(matrix, measures), present, is_reference)

    @cached_property
    def name_index(self) -> pd.Index:
        """The names, as the categories of a table's column."""
        return pd.Index(self.names)

    def having(self, *statuses: str) -> Ints:
        """Return the rows of the runs with any of these statuses."""
        return np.flatnonzero(np.isin(self.status, statuses))


def _numbers(run: RunStatus) -> Floats:
    return np.frombuffer(run.scores[run.position], "<f8")


def _status(run: RunStatus, shared: SharedPoints) -> str:
    if run.reason is not None:
        return "failed"
    if run.name in shared.incomplete:
        return "incomplete"
    return "reference" if run.is_reference else "ranked"
