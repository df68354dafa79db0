"""The runs that a ranking lacks, because they have no output, are not done, or did not fit in memory."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from simverdict.errors import LOST_TO_MEMORY
from simverdict.ranking.calibration.parameters import match_parameters
from simverdict.ranking.scorecard.sharing import EvaluatedRun
from simverdict.study.replicates import Replicates
from simverdict.study.row_names import runs_of_rows

NO_OUTPUT = "It has parameters, but no output was found."


class Expected(NamedTuple):
    """What a study knows of its runs besides their output."""

    parameters: Sequence[pd.DataFrame]  # tables with the runs' names as their index
    replicates: Replicates
    unfinished: Mapping[str, Sequence[str]]  # the status and reason of each run that is not done, or whose model failed


def rows_not_read(runs: Sequence[EvaluatedRun], expected: Expected) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """Return the name, status and reason of each run that was not read, and the parameter tables that cover them."""
    names = list(dict.fromkeys([*(run.name for run in runs), *expected.unfinished]))
    missing, tables = dict[str, None](), []
    for table in expected.parameters:
        match_parameters(names, table)  # which stops if no row names a run
        table = table.set_axis([str(label).strip() for label in table.index])
        matched = runs_of_rows(table.index, names)
        lacking = dict.fromkeys(label for label in table.index if label and label not in matched)
        table = table[~(table.index.duplicated() & table.index.isin(lacking))]
        members = {label: run for label, run in _lacking_members(runs, expected).items() if run in table.index}
        tables.append(
            pd.concat([table, table.loc[list(members.values())].set_axis(list(members))]) if members else table
        )
        missing |= lacking | dict.fromkeys(members)
    rows = [(name, status, reason) for name, (status, reason) in expected.unfinished.items()]
    rows += [(name, "missing", NO_OUTPUT) for name in sorted(missing)]
    return pd.DataFrame(rows, columns=["simulation", "status", "reason"]), tables


def lost_runs(runs: Sequence[EvaluatedRun]) -> dict[str, str]:
    """Return the reason for each simulation that could not be evaluated for lack of memory."""
    reasons = ((run.name, run.evaluation.reason or "") for run in runs if not run.is_reference)
    return dict(sorted((name, reason) for name, reason in reasons if reason.startswith(LOST_TO_MEMORY)))


def _lacking_members(runs: Sequence[EvaluatedRun], expected: Expected) -> Replicates:
    """The rows that are seeds of a scored run, and that are not among its members."""
    if not expected.replicates:
        return {}
    scored = {run.name for run in runs if run.evaluation.members}
    labels = {label for run in runs for held in set(run.evaluation.members) for label in json.loads(held)}
    labels |= {label.rpartition("/")[0] for label in labels}
    matched = runs_of_rows(expected.replicates, labels)
    return {label: run for label, run in expected.replicates.items() if run in scored and label not in matched}
