"""Ranking runs that have members: which measure ranks, and how unsure their seeds make each score."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simverdict.data.arrays import Bools, Floats
from simverdict.errors import StudyError
from simverdict.measures.members import own_errors
from simverdict.measures.score import Score
from simverdict.ranking.scoring.evaluate import Evaluation

if TYPE_CHECKING:
    from simverdict.ranking.scorecard.ranking import Ranking

FEWEST_FOR_CRPS = 3


class RunMembers(NamedTuple):
    """One run's, at one site and period."""

    reasons: dict[str, str]  # each member's name, and why it was set aside if it was
    measures: Floats  # [member that was not, measure]
    by_crps: Floats

    @classmethod
    def of(cls, evaluation: Evaluation, at: int, measures: int) -> "RunMembers":
        by_member, by_crps = (np.frombuffer(each[at], "<f8") for each in (evaluation.by_member, evaluation.by_crps))
        return cls(json.loads(evaluation.members), by_member.reshape(-1, measures), by_crps)


def rank_by_members(rankings: Sequence["Ranking"], ranked: Bools) -> list["Ranking"]:
    """One target's rankings, with the measure and the errors that suit the members of the runs that are `ranked`."""
    method = rankings[0].method
    if not any(each.members for each in rankings):
        if method.rank_by.needs == "members":
            raise StudyError(
                f"`rank_by: {method.rank_by.name}` needs runs with members. Put `{{member}}` in their paths, name the "
                "source's `member`, or list their seeds in `parameters`."
            )
        return list(rankings)
    if method.is_default and method.compare == "paired" and all(_suits_crps(each, ranked) for each in rankings):
        rankings = [_by_crps(each) for each in rankings]
    for each in rankings:
        counted = ranked & (each.runs.status == "ranked")
        each.runs.scores.with_score(slice(None), own_errors(each.runs.scores, counted, each.method.rank_by.sign))
    return [replace(each) for each in rankings]  # with nothing remembered of the old scores


def _suits_crps(ranking: "Ranking", ranked: Bools) -> bool:
    """Members that failed count, or a failure could change the measure in their run's favour."""
    names = ranking.names(np.flatnonzero(ranked & (ranking.runs.status == "ranked")))
    return all(name in ranking.members and len(ranking.members[name].reasons) >= FEWEST_FOR_CRPS for name in names)


def _by_crps(ranking: "Ranking") -> "Ranking":
    method = replace(ranking.method, rank_by=ranking.measures["crps"].facts())
    ranking, table, width = (
        replace(ranking, site=replace(ranking.site, method=method)),
        ranking.runs,
        len(Score.names()),
    )
    for row in table.having("ranked", "reference").tolist():
        rows, name = slice(row, row + 1), table.names[row]
        if own := ranking.members.get(name):
            table.scores.with_score(rows, Score.from_matrix(own.by_crps[None, :width]), own.by_crps[width + 1 :])
            table.scores.members.between[row] = own.by_crps[width]
        elif run := ranking.read_again(ranking, name):  # no CRPS is stored of a run without members
            found = ranking.scorer.score_under(run, "crps", transformed=method.score_is_transformed)
            table.scores.with_score(rows, *found)
        else:
            table.scores.with_score(rows, Score.of(1, value=np.nan))
    return ranking
