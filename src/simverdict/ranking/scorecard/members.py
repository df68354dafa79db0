"""Ranking runs that have members: which measure ranks, and how unsure their seeds make each score."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.scratch_arrays import ScratchArrays
from simverdict.errors import StudyError
from simverdict.measures.comparisons import COMPARISONS
from simverdict.measures.score import Members, Score
from simverdict.ranking.scorecard.columns import ROWS_IN_A_STACK
from simverdict.ranking.scorecard.score_table import STATUSES, ScoreTable, StoredScores
from simverdict.uncertainty.gaps import with_seeds

if TYPE_CHECKING:
    from simverdict.ranking.scorecard.ranking import Ranking

FEWEST_FOR_CRPS = COMPARISONS["paired"].fewest_members
CLOSE = 2  # times the least RMSE. An honest spread costs the members a factor of √2 at most.


def rank_by_members(
    at_groups: dict[int, "Ranking"], ranked: Bools, period: str, stored: StoredScores, scratch: Path | None
) -> list["Ranking"]:
    """Return a target's rankings with the measure and the errors that suit the members of the `ranked` runs."""
    rankings = list(at_groups.values())
    method = rankings[0].method
    if not any(each.members for each in rankings):
        if method.rank_by.needs == "members":
            raise StudyError(
                f"`rank_by: {method.rank_by.name}` needs runs with members. Put `{{member}}` in their paths, name the "
                "source's `member`, or list their seeds in `parameters`."
            )
        return rankings
    deciding = [each for each in rankings if each.group.period in (period, "")]
    by_members = COMPARISONS[method.compare].members_measure
    if method.is_default and by_members and _suits_crps(deciding, np.flatnonzero(ranked)):
        rosters = {number: each.runs.roster for number, each in at_groups.items() if each.runs.roster.with_members}
        places = {number: (each.with_members, len(each.names)) for number, each in rosters.items()}
        for number, by_crps in stored.matrices("by_crps", places, ScratchArrays(scratch)):
            _put_crps(at_groups[number].runs, by_crps)
        facts = rankings[0].measures[by_members].facts()
        rankings = [each.ranked_by(facts) for each in rankings]
        for each in rankings:
            _score_plain_runs(each)
    height = max(ROWS_IN_A_STACK // ranked.size, 1)
    for start in range(0, len(rankings), height):
        _allow_for_seeds(
            [each.runs for each in rankings[start : start + height]], ranked, rankings[0].method.rank_by.sign
        )
    return rankings


def has_enough_for_crps(counts: Sequence[int], compare: str = "paired") -> bool:
    """Tell whether at least half of the runs, which have these numbers of members, have enough for the CRPS.

    That of events is the Brier score.
    """
    return 2 * sum(count >= COMPARISONS[compare].fewest_members for count in counts) >= max(len(counts), 1)


def _suits_crps(rankings: Sequence["Ranking"], rows: Ints) -> bool:
    """Let only the close runs decide, so that no hopeless one changes the measure for the others.

    Members that failed count, or a failure could change the measure in their run's favour.
    """
    if not rows.size:
        return False
    if rankings[0].method.is_numeric:
        errors = np.column_stack([each.runs.scores.measures["rmse"][rows] / each.plain_spread for each in rankings])
        sizes = np.nanmedian(errors, axis=1)
        rows = rows[sizes <= CLOSE * sizes.min()]
    close, rosters = rankings[0].names(rows), dict.fromkeys(each.runs.roster for each in rankings)
    counts = [max((len(at.members[name]) for at in rosters if name in at.members), default=1) for name in close]
    return has_enough_for_crps(counts, rankings[0].method.compare)


def _allow_for_seeds(tables: Sequence[ScoreTable], ranked: Bools, sign: int) -> None:
    counted = np.array([each.roster.kinds for each in tables]) == STATUSES.index("ranked")
    score = Score(*np.stack([each.scores.matrix_of(Score).T for each in tables], axis=1))
    members = Members(*np.stack([each.scores.matrix_of(Members).T for each in tables], axis=1))
    own = with_seeds(
        score.own_error, score.own_df, sign * score.value, members.between, members.count, ranked & counted
    )
    for each, errors, df in zip(tables, *own, strict=True):
        each.scores.score.own_error[:], each.scores.score.own_df[:] = errors, df


def _put_crps(table: ScoreTable, by_crps: Floats) -> None:
    width, own = len(Score.names()), list(table.roster.with_members.values())
    rows = slice(None) if len(own) == len(by_crps) else np.array(own)
    table.scores.with_score(rows, Score.from_matrix(by_crps[rows, :width]), by_crps[rows, width + 1 :])
    table.scores.members.between[rows] = by_crps[rows, width]


def _score_plain_runs(ranking: "Ranking") -> None:
    """No CRPS is stored of a run without members."""
    method, roster, scores = ranking.method, ranking.runs.roster, ranking.runs.scores
    for name, row in roster.scored.items() if len(roster.with_members) < len(roster.scored) else ():
        if name in roster.members:
            continue
        if run := ranking.run(name):
            found = ranking.scorer.score_under(run, method.rank_by.name, transformed=method.score_is_transformed)
            scores.with_score(slice(row, row + 1), *found)
        else:
            scores.with_score(slice(row, row + 1), Score.of(1, value=np.nan))
