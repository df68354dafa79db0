"""What suggestions need of a ranking, from `simverdict.rank` or from a results folder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats
from simverdict.errors import StudyError
from simverdict.ranking.calibration.parameter_axes import Axis
from simverdict.storage import read_json

NEEDED_COLUMNS = ("simulation", "rank", "status", "score")


@dataclass(frozen=True, eq=False)
class RankedRuns:
    """The parameters, losses and ranks of the simulations that have parameters, those set aside included."""

    axes: list[Axis]
    losses: Floats  # lower is better; NaN for a run without a score
    ranks: Floats


def ranked_runs(ranking: pd.DataFrame | str | os.PathLike[str]) -> RankedRuns:
    """Read the runs' parameters, losses and ranks from a table of `simverdict.rank` or from a results folder."""
    if isinstance(ranking, str | os.PathLike):
        table, summary = _read_results(Path(ranking))
    elif isinstance(ranking, pd.DataFrame) and "rank_by" in ranking.attrs:
        table, summary = ranking.reset_index() if "simulation" in ranking.index.names else ranking, dict(ranking.attrs)
    else:
        raise StudyError("Give the table that `simverdict.rank` returned, with its `attrs`, or a results folder.")
    # The results of version 0.1.0 state neither their columns of parameters nor which way is better.
    names = list(summary.get("parameter_columns", summary.get("parameters", ())))
    better = summary.get("better", "higher" if summary["rank_by"] in ("nse", "kge") else "lower")
    if not names:
        raise StudyError("These runs have no parameters. Give a table of them as `parameters`, and rank them again.")
    if absent := [name for name in (*NEEDED_COLUMNS, *names) if name not in table.columns]:
        raise StudyError(f"The ranking lacks its column `{absent[0]}`. Give the whole table.")
    table = table[~table["status"].isin(["reference", "missing"]) & table[names].notna().any(axis=1)].sort_values(
        "simulation"
    )
    scores = table["score"].to_numpy(dtype=float, na_value=np.nan)
    scored = (table["status"] == "ranked").to_numpy() & np.isfinite(scores)
    if not scored.any():
        raise StudyError("No run has both a score and parameters, so there is nothing to go on.")
    return RankedRuns(
        [axis for name in names if (axis := Axis.of(name, table[name])).levels.size],
        np.where(scored, -scores if better == "higher" else scores, np.nan),
        np.where(scored, table["rank"].to_numpy(dtype=float, na_value=np.nan), np.nan),
    )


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
