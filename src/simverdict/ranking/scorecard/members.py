"""Ranking runs that have members: which measure ranks, and how unsure their seeds make each score."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.errors import StudyError
from simverdict.measures.comparisons import COMPARISONS
from simverdict.measures.members import own_errors
from simverdict.measures.score import Score
from simverdict.ranking.scoring.evaluate import Evaluation

if TYPE_CHECKING:
    from simverdict.ranking.scorecard.ranking import Ranking

FEWEST_FOR_CRPS = COMPARISONS["paired"].fewest_members
CLOSE = 2  # times the least RMSE. An honest spread costs the members a factor of √2 at most.


class RunMembers(NamedTuple):
    """One run's members at one group."""

    reasons: dict[str, str]  # each member's name, and why it was set aside if it was
    measures: Floats  # [member that was not, measure]; none of a forecast
    by_crps: Floats

    @classmethod
    def of(cls, evaluation: Evaluation, at: int, measures: int) -> "RunMembers":
        """Unpack the members at one of an evaluation's groups."""
        by_member, by_crps = (np.frombuffer(each[at], "<f8") for each in (evaluation.by_member, evaluation.by_crps))
        return cls(_reasons(evaluation.members[at]), by_member.reshape(-1, measures), by_crps)


_reasons = lru_cache(maxsize=8)(json.loads)  # which are the same at most groups


def rank_by_members(rankings: Sequence["Ranking"], ranked: Bools, period: str) -> list["Ranking"]:
    """Return a target's rankings with the measure and the errors that suit the members of the `ranked` runs."""
    method = rankings[0].method
    if not any(each.members for each in rankings):
        if method.rank_by.needs == "members":
            raise StudyError(
                f"`rank_by: {method.rank_by.name}` needs runs with members. Put `{{member}}` in their paths, name the "
                "source's `member`, or list their seeds in `parameters`."
            )
        return list(rankings)
    deciding = [each for each in rankings if each.group.period in (period, "")]
    by_members = COMPARISONS[method.compare].members_measure
    if method.is_default and by_members and _suits_crps(deciding, np.flatnonzero(ranked)):
        rankings = [_by_crps(each, by_members) for each in rankings]
    for each in rankings:
        counted = ranked & (each.runs.status == "ranked")
        each.runs.scores.with_score(slice(None), own_errors(each.runs.scores, counted, each.method.rank_by.sign))
    return [replace(each) for each in rankings]  # with nothing remembered of the old scores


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
    close = rankings[0].names(rows)
    counts = [
        max((len(at.members[name].reasons) for at in rankings if name in at.members), default=1) for name in close
    ]
    return has_enough_for_crps(counts, rankings[0].method.compare)


def _by_crps(ranking: "Ranking", measure: str) -> "Ranking":
    method = replace(ranking.method, rank_by=ranking.measures[measure].facts())
    ranking, table, width = (
        replace(ranking, group=replace(ranking.group, method=method)),
        ranking.runs,
        len(Score.names()),
    )
    for row in table.having("ranked", "reference").tolist():
        rows, name = slice(row, row + 1), table.names[row]
        if own := ranking.members.get(name):
            table.scores.with_score(rows, Score.from_matrix(own.by_crps[None, :width]), own.by_crps[width + 1 :])
            table.scores.members.between[row] = own.by_crps[width]
        elif run := ranking.run(name):  # no CRPS is stored of a run without members
            found = ranking.scorer.score_under(run, measure, transformed=method.score_is_transformed)
            table.scores.with_score(rows, *found)
        else:
            table.scores.with_score(rows, Score.of(1, value=np.nan))
    return ranking
