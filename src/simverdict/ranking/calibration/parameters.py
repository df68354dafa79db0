"""The parameter table: read, and joined to the ranking."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from simverdict.errors import InputError, StudyError
from simverdict.ranking.calibration.parameter_files import read_parameter_files
from simverdict.readers.small_tables import numbers_in, small_table
from simverdict.readers.source import TableSource, located
from simverdict.study.ranking import RankingStudy
from simverdict.study.row_names import runs_of_rows
from simverdict.study.simulations import read_sets
from simverdict.study.space import ROUND


def parameters_of(study: RankingStudy) -> pd.DataFrame:
    """Return a study's `parameters`, indexed by run name, from its table or from each run's file."""
    if study.simulate:  # as text, so that a value such as `NA` or `none` is not taken for a gap
        return own_parameters({each.run: each.values | {ROUND: each.round} for each in read_sets(study)})[0]
    files = study.parameter_files
    if study.parameters and "" in files:
        return read_parameters(located(study.parameters, study.locate))
    return read_parameter_files(files)


def read_parameters(given: Path | TableSource) -> pd.DataFrame:
    """Read a parameter table, indexed by the run names in its first column."""
    with small_table(given, "parameters") as (table, source):
        if len(table.names) < 2:
            raise InputError("It needs a column of run names, and then a column for each parameter.")
        columns = {
            name: numbers_in(table, name, source) if table.is_numeric(name, source.missing or ()) else table.text(name)
            for name in table.names[1:]
        }
        return pd.DataFrame(columns, index=table.text(table.names[0]))


def match_parameters(names: Sequence[str], parameters: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that name one of the runs, or its file, with run names as their index."""
    labels = [str(label).strip() for label in parameters.index]
    runs = runs_of_rows(labels, names)
    matched = parameters.set_axis([runs.get(label, label) for label in labels]).loc[[label in runs for label in labels]]
    if matched.empty:
        raise StudyError(
            "No row of the parameter table names a run. Its first column must hold names such as "
            f"{', '.join(names[:3])}, but holds {', '.join(labels[:3]) or 'nothing'}."
        )
    matched = matched[~(matched.index.duplicated() & _repeats_a_row(matched))]
    if matched.index.has_duplicates:
        repeated = matched.index[matched.index.duplicated()][0]
        raise StudyError(f"The parameter table has rows for {repeated} that differ. Give each run one row.")
    return matched


def own_parameters(held: Mapping[str, Mapping[str, float | str]]) -> list[pd.DataFrame]:
    """The parameters that runs' paths or files hold, as a table if there are any. Numbers become numbers."""
    table = pd.DataFrame.from_dict(dict(held), orient="index")
    for name, values in table.items():
        with suppress(ValueError):
            numbers = pd.to_numeric(values).astype(float)
            table[name] = numbers if numbers.nunique() == values.nunique() else values  # versions 1.1 and 1.10
    return [table] if held else []


def join_parameters(ranking: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the ranking with a column for each parameter of the tables, matched by run name."""
    names, columns = ranking["simulation"].tolist(), dict[str, pd.Series]()
    for table in tables:
        for name, values in match_parameters(names, table).reindex(names).set_axis(ranking.index).items():
            # Manning's n and a hillside's slope are parameters too.
            label = f"parameter_{name}" if name in ranking.columns else str(name)
            columns[label] = columns[label].fillna(values) if label in columns else values
    return pd.concat([ranking, pd.DataFrame(columns, index=ranking.index)], axis=1)


def _repeats_a_row(table: pd.DataFrame) -> np.ndarray:
    return table.reset_index(allow_duplicates=True).duplicated().to_numpy()
