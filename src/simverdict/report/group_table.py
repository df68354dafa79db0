"""The table of one run's scores at every site, target and period, for each run that a reader can choose."""

from dataclasses import dataclass

import pandas as pd

from simverdict.data.numbers import count, number
from simverdict.report.cells import as_efficiency, as_texts, written_by
from simverdict.report.context import ReportContext, capitalised
from simverdict.report.listing import Column
from simverdict.report.plot_data.groups import GroupScores


@dataclass(frozen=True)
class GroupTable:
    """The table's title and columns, and its lines of text for each run, by the run's row in the ranking."""

    title: str
    columns: list[Column]
    lines: dict[int, list[list[str]]]


def group_table(context: ReportContext) -> GroupTable | None:
    """Return the table, or None for a study of one site, target and period."""
    if (groups := context.plot_data.by_group) is None:
        return None
    kind = context.plot_data.scores.kind if context.plot_data.scores else "site"
    by_run = {row: _columns(groups, at, kind) for at, row in enumerate(groups.rows)}
    lines = {
        row: [[each.text(line) for each in columns] for line in range(len(groups.labels))]
        for row, columns in by_run.items()
    }
    ways = [kind] * any(groups.labels) + ["period"] * any(groups.periods)
    return GroupTable(f"Scores by {' and '.join(ways)}", by_run[0], lines)


def _columns(groups: GroupScores, at: int, kind: str) -> list[Column]:
    """Return the columns for one run. What is the same in every line is said in a heading."""
    units = groups.units[0] if len(set(groups.units)) == 1 else None
    measure = groups.ranked_by[0] if len(set(groups.ranked_by)) == 1 else None
    columns = [
        *_words(capitalised(kind), groups.labels),
        *_words("Period", groups.periods),
        Column("Rank", "", written_by(groups.ranks[at], count)),
        Column("Out of", "", written_by(pd.Series(groups.ranked).to_numpy(), count)),
        *_words("Scored by", [] if measure else groups.ranked_by),
        Column(capitalised(measure or "Score"), "", written_by(groups.scores[at], number)),
    ]
    for facts, values in groups.measures:
        cells = as_efficiency(values[at]) if facts.perfect == 1 else written_by(values[at], number)
        columns.append(Column(capitalised(facts.label), "", cells, units if facts.units == "data" else facts.units))
        if facts.units == "data" and units is None:
            columns += _words("Units", groups.units)
    if any(map(any, groups.baseline)):
        columns.append(_text("Against the baseline", groups.baseline[at]))
    return columns


def _words(title: str, texts: list[str]) -> list[Column]:
    return [_text(title, texts)] if any(texts) else []


def _text(title: str, texts: list[str]) -> Column:
    return Column(title, "", as_texts(pd.Series([each or None for each in texts])), kind="text")
