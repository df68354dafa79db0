"""The ranking for notebooks: no files and no Snakemake."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from simverdict.errors import StudyError
from simverdict.ranking.calibration.parameters import read_parameters
from simverdict.ranking.notebook import scorecard_of_objects
from simverdict.ranking.notebook_study import require_file
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.scorecard.tables import scores_of
from simverdict.ranking.verdict.summary import summarise

if TYPE_CHECKING:
    from simverdict.report.in_memory import Report

NAME_COLUMNS = ("run", "name", "simulation", "id", "run_id", "member")
Runs: TypeAlias = Mapping[Any, Any] | pd.DataFrame
Parameters: TypeAlias = pd.DataFrame | str | os.PathLike[str] | None


def rank(
    observed: Any,
    simulations: Runs,
    *,
    references: Runs | None = None,
    parameters: Parameters = None,
    measures: Sequence[Callable[..., float] | str] = (),
    **settings: Any,
) -> pd.DataFrame:
    """Rank simulations by their closeness to the observations.

    Args:
        observed: An array, or a pandas or xarray object. Bare 1-D arrays are compared as distributions unless
            `compare="paired"`; bare 2-D arrays are grids; labelled objects are paired by their labels. Sites are the
            columns of a DataFrame, or a level or dimension of names beside the time. Several targets are a dict of
            such objects, or the variables of a Dataset.
        simulations: Names to objects like `observed`, or a DataFrame with a column for each run. A list of such
            objects is a run's members.
        references: Likewise: scored and shown, but not ranked.
        parameters: A row for each run, with its name as the index or the first column; or such a table's path.
        measures: Your own, each a function under `@simverdict.measure` or the text `FILE.py:FUNCTION`.
        **settings: The study file's analysis settings, such as `compare`, `rank_by`, `periods` and `targets`. `mask`,
            `weights` and `uncertainty` may be objects like `observed`, and `periods` a DataFrame. `member` names the
            dimension, level or column of the runs' members, and `interval` the two columns of their intervals.

    Returns:
        The columns of ranking.csv, best run first. Its `attrs` hold what summary.json does, the `verdict` too.

    Raises:
        StudyError: The data cannot be ranked with these settings.
    """
    scorecard = _scorecard(observed, simulations, references, parameters, settings | {"measures": measures})
    scorecard.table.attrs = summarise(scorecard)
    return scorecard.table


def score(
    observed: Any,
    simulations: Runs,
    *,
    references: Runs | None = None,
    parameters: Parameters = None,
    measures: Sequence[Callable[..., float] | str] = (),
    **settings: Any,
) -> pd.DataFrame:
    """Score every run at every target, site and period. The arguments are those of `rank`.

    Returns:
        The rows of scores.csv. Its `attrs` are those of `rank`.
    """
    scorecard = _scorecard(observed, simulations, references, parameters, settings | {"measures": measures})
    table = pd.concat(scores_of(scorecard.rankings), ignore_index=True)
    table.attrs = summarise(scorecard)
    return table


def report(
    observed: Any,
    simulations: Runs,
    *,
    references: Runs | None = None,
    parameters: Parameters = None,
    measures: Sequence[Callable[..., float] | str] = (),
    **settings: Any,
) -> "Report":
    """Rank the simulations, and make the report. The arguments are those of `rank`.

    Returns:
        An object that shows the page in a notebook. Its `save(path)` writes the page as one file.
    """
    from simverdict.report.in_memory import make_report  # `rank` and `score` need no matplotlib

    return make_report(_scorecard(observed, simulations, references, parameters, settings | {"measures": measures}))


def _scorecard(
    observed: Any, simulations: Runs, references: Runs | None, parameters: Parameters, settings: dict[str, Any]
) -> Scorecard:
    runs = _by_name(simulations, {} if references is None else references)
    return scorecard_of_objects(observed, runs, _parameter_table(parameters, list(runs)), settings)


def _by_name(simulations: Runs, references: Runs) -> dict[str, tuple[bool, Any]]:
    runs: dict[str, tuple[bool, Any]] = {}
    for is_reference, group in enumerate((simulations, references)):
        if not isinstance(group, Mapping | pd.DataFrame):
            raise StudyError(
                f"Runs need names: give a dict such as {{'a': x1, 'b': x2}}, not a {type(group).__name__}."
            )
        for name, data in group.items():
            if str(name) in runs:
                raise StudyError(f"Two runs are named {name}.")
            runs[str(name)] = bool(is_reference), data
    return {name: runs[name] for name in sorted(runs)}


def _parameter_table(parameters: pd.DataFrame | str | os.PathLike[str] | None, names: list[str]) -> pd.DataFrame | None:
    if isinstance(parameters, str | os.PathLike):
        require_file("parameters", path := Path(parameters).expanduser().absolute())
        return read_parameters(path)
    if parameters is None:
        return None
    if not isinstance(parameters, pd.DataFrame):
        raise StudyError(f"`parameters` must be a DataFrame or a path, not a {type(parameters).__name__}.")
    index, first = parameters.index, parameters.columns[0]
    in_index, in_column = (bool(set(map(str, labels)) & set(names)) for labels in (index, parameters[first]))
    # Rows that were sorted or filtered keep their numbers, so only the column's name tells a run 2 from 2 layers.
    numbered = index.name is None and pd.api.types.is_integer_dtype(index)
    if in_index and in_column and numbered and str(first).lower() not in NAME_COLUMNS:
        raise StudyError(
            f"Both the index of `parameters` and its column `{first}` hold names of runs. "
            "Give the right one to the index, with a name: `.set_index(...)` or `.rename_axis('run')`."
        )
    return parameters.set_index(first) if numbered and (in_column or not in_index) else parameters
