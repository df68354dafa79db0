"""Tests of the leader against the references, and against the runs that lead under other measures."""

from dataclasses import replace
from typing import Literal

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.score import Score
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking, as_losses

Outcome = Literal["beaten", "tied", "ahead"]
MOST_CONTENDERS = 500  # beyond these, the critical value hardly grows


def against_references(overall: Overall) -> dict[str, Outcome]:
    """A reference is beaten where, were it a run, it would not be tied. That allows for the leader's luck."""
    references, gaps = overall.order[overall.status[overall.order] == "reference"], overall.standing["gap"]
    behind = references[gaps[references] > 0]
    found: dict[int, Outcome] = dict.fromkeys(references[gaps[references] <= 0].tolist(), "ahead")
    if behind.size:
        contenders = overall.ranked[overall.standing["tied"][overall.ranked] == 1][:MOST_CONTENDERS]
        tied = overall.ties_among(np.append(contenders, behind)).tied[contenders.size :]
        found |= {row: "tied" if stays else "beaten" for row, stays in zip(behind.tolist(), tied, strict=True)}
    return {overall.run_names[row]: outcome for row, outcome in found.items()}


def leader_under(ranking: Ranking, name: str, values: Floats, *, transformed: bool) -> int | None:
    """The row of the run that leads under another measure or scale, which is our leader's if that is tied
    with it there. None if either cannot be read again.

    `values` are all the runs' scores there. Any run that is ahead of the leader could have been the one, so the risk
    is shared among them.
    """
    measure, rows = ranking.measures[name], ranking.ranked
    losses = as_losses(values[rows], measure)
    ahead, pair = np.count_nonzero(losses < losses[0]), rows[[0, int(losses.argmin())]]
    if not ahead:
        return int(rows[0])
    runs = [run for each in ranking.names(pair) if (run := ranking.read_again(ranking, each))]
    if len(runs) < 2:
        return None
    scores, influences = zip(
        *(ranking.scorer.score_under(run, name, transformed=transformed) for run in runs), strict=True
    )
    score = replace(Score.from_matrix(np.vstack([each.matrix() for each in scores])), value=values[pair])
    confidence = 1 - (1 - ranking.analysis.confidence) / ahead
    ties = ranking.ties_under(measure, pair, score, np.vstack(influences), confidence, transformed=transformed)
    return int(pair[0] if ties.tied[0] else pair[1])
