"""What suggestions need of a ranking, from `simverdict.rank` or from a results folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.errors import StudyError
from simverdict.ranking.calibration.leading_errors import LeadingErrors
from simverdict.ranking.calibration.parameter_axes import Axis, axes_of
from simverdict.storage import read_json
from simverdict.study.space import Limits, checked_space

NEEDED_COLUMNS = ("simulation", "rank", "status", "score", "tied")
Results: TypeAlias = pd.DataFrame | str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class RankedRuns:
    """The parameters, losses and ranks of the simulations that have parameters, those set aside included."""

    names: list[str]
    space: dict[str, Limits]  # as stated; their axes come first, in this order
    axes: list[Axis]
    losses: Floats  # lower is better; NaN for a run without a score
    ranks: Floats
    failed: Bools  # gave no score, unlike a run that is only awaited
    tied: Bools
    errors: LeadingErrors | None
    lacks_intervals: bool  # whether the runs were too few for those of the parameters

    @property
    def with_errors(self) -> tuple[Ints, Floats]:
        """The rows of the runs whose errors are known, best first, and those errors."""
        if self.errors is None:
            return np.zeros(0, np.int64), np.zeros((0, 0))
        rows = pd.Index(self.names).get_indexer(pd.Index(self.errors.runs))
        return rows[rows >= 0], self.errors.errors[rows >= 0]


def ranked_runs(ranking: Results | None, space: Mapping[str, Any] | None) -> RankedRuns:
    """Read the runs from a table of `simverdict.rank` or a results folder. Its own `space` serves if none is given."""
    table, summary = _table_and_summary(ranking)
    given = summary.get("space") if space is None else space
    stated = {} if given is None else checked_space(given)
    # The results of version 0.1.0 state neither their columns of parameters nor which way is better.
    names = list(summary.get("parameter_columns", summary.get("parameters", ())))
    better = summary.get("better", "higher" if summary.get("rank_by") in ("nse", "kge") else "lower")
    if ranking is None and not stated:
        raise StudyError("A first design needs a `space`, such as `{'cmax': [1, 500]}`.")
    if ranking is not None and not names:
        raise StudyError("These runs have no parameters. Give a table of them as `parameters`, and rank them again.")
    if absent := [name for name in (*NEEDED_COLUMNS, *names) if name not in table.columns]:
        raise StudyError(f"The ranking lacks its column `{absent[0]}`. Give the whole table.")
    table = table[(table["status"] != "reference") & table[names].notna().any(axis=1)].sort_values("simulation")
    scores = table["score"].to_numpy(dtype=float, na_value=np.nan)
    scored = (table["status"] == "ranked").to_numpy() & np.isfinite(scores)
    if not scored.any() and not stated:
        raise StudyError("No run has both a score and parameters, so there is nothing to go on.")
    return RankedRuns(
        table["simulation"].tolist(),
        stated,
        axes_of(table, names, stated),
        np.where(scored, -scores if better == "higher" else scores, np.nan),
        np.where(scored, table["rank"].to_numpy(dtype=float, na_value=np.nan), np.nan),
        (table["status"] != "missing").to_numpy() & ~scored,
        table["tied"].to_numpy(dtype=bool, na_value=False),
        LeadingErrors.unpacked(summary["leading_errors"]) if summary.get("leading_errors") else None,
        any(each["status"] == "too_few_runs" for each in summary.get("estimates") or ()),
    )


def _table_and_summary(ranking: Results | None) -> tuple[pd.DataFrame, dict[str, Any]]:
    if ranking is None:
        return pd.DataFrame(columns=NEEDED_COLUMNS), {}
    if isinstance(ranking, str | os.PathLike):
        return _read_results(Path(ranking))
    if isinstance(ranking, pd.DataFrame) and "rank_by" in ranking.attrs:
        return ranking.reset_index() if "simulation" in ranking.index.names else ranking, dict(ranking.attrs)
    raise StudyError("Give the table that `simverdict.rank` returned, with its `attrs`, or a results folder.")


def _read_results(folder: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    if folder.is_file():
        raise StudyError(f"{folder} is a file. Give the study's results folder.")
    if not (folder / "summary.json").is_file():
        raise StudyError(f"There are no results in {folder}. Make them first, with `simverdict run`.")
    try:
        summary = read_json(folder / "summary.json")
        if "rank_by" in summary:
            with (folder / "ranking.parquet").open("rb") as file:
                return pd.read_parquet(file), summary
    except (OSError, ValueError) as error:
        raise StudyError(f"The results in {folder} cannot be read ({error}). Run the study again.") from None
    raise StudyError(f"The results in {folder} are no ranking of runs, so there is nothing to suggest.")
