"""Which runs of a parameter table are members of one run: those whose other parameters are equal."""

from collections import Counter
from typing import TYPE_CHECKING

from simverdict.data.wording import fold, listing
from simverdict.errors import StudyError

if TYPE_CHECKING:
    import pandas as pd

WORDS = ("seed", "member", "replicate", "realisation", "realization")
Replicates = dict[str, str]  # a name in the table, to that of the run that it is a member of


def column_of_members(names: list[str], setting: str) -> str | None:
    """Return the column that tells members apart: by default `seed`, `member id` and the like, not `seed_rate`."""
    if setting in ("off", "False"):
        return None
    if setting != "auto":
        return next((name for name in names if fold(name) == fold(setting)), None)
    forms = {
        f"{before}{word}{after}"
        for word in WORDS
        for before in ("", "random", "rng", "ensemble")
        for after in ("", "s", "id", "no", "number", "index")
    }
    found = [
        name for name in names if {fold(name).replace("-", "").replace(".", ""), fold(name.rpartition(".")[2])} & forms
    ]
    if found[1:]:
        raise StudyError(
            f"Each of {listing(found)} could tell members apart. Name one in `replicates`, or set it `off`."
        )
    return next(iter(found), None)


def group_replicates(table: "pd.DataFrame", setting: str) -> tuple[Replicates, "pd.DataFrame"]:
    """Return the run that each row is a member of, and the table with a row for each run."""
    names = list(map(str, table.columns))
    column = column_of_members(names, setting)
    if column is None and setting not in ("auto", "off", "False"):
        raise StudyError(f"`replicates: {setting}` names no column of the parameter table, which has {listing(names)}.")
    if column is None:
        return {}, table
    others = table.set_axis(names, axis=1).drop(columns=column)
    varied = others.loc[:, others.nunique(dropna=False) > 1]
    shown = varied if varied.shape[1] else others
    runs = [
        ", ".join(f"{name}={_text(value)}" for name, value in zip(shown.columns, row, strict=True)) or "ensemble"
        for row in (shown.to_numpy(dtype=object).tolist())
    ]
    if max(Counter(runs).values(), default=0) < 2:
        _refuse_if_only_labels_differ(varied, table.iloc[:, names.index(column)], column)
        return {}, table
    grouped = others.set_axis(runs)
    return dict(zip((str(label).strip() for label in table.index), runs, strict=True)), grouped[
        ~grouped.index.duplicated()
    ]


def _refuse_if_only_labels_differ(varied: "pd.DataFrame", seeds: "pd.Series", column: str) -> None:
    """A column of file names or run times would keep seeds apart, and the luckiest would win."""
    own = varied.nunique(dropna=False) == len(varied)
    labels, rest = varied.loc[:, own], varied.loc[:, ~own]
    if rest.empty or not rest.duplicated(keep=False).all() or rest.assign(**{column: seeds}).duplicated().any():
        return
    if seeds.duplicated().any() or labels.select_dtypes("number").empty:
        raise StudyError(
            f"The rows of the parameter table look like seeds of the same runs, but for {listing(list(labels))}, which "
            "differs in every row. Remove that from the table to rank them as members, or set `replicates: off`."
        )


def _text(value: object) -> str:
    """The shortest that gives the number back, so that different values have different names."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
