"""Tests of the leader against the references, and against the runs that lead under other measures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.errors import StudyError
from simverdict.measures.score import Score
from simverdict.ranking.scorecard.columns import MOST_CONTENDERS
from simverdict.ranking.scorecard.combine import Rule
from simverdict.ranking.scorecard.evidence import Evidence
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.standing import as_losses

Outcome = Literal["beaten", "tied", "ahead"]


def against_references(overall: Overall) -> dict[str, Outcome]:
    """Test the leader against each reference, which is beaten where, were it a run, it would not be tied."""
    references, gaps = overall.order[overall.status[overall.order] == "reference"], overall.standing["gap"]
    behind = references[gaps[references] > 0]
    found: dict[int, Outcome] = dict.fromkeys(references[gaps[references] <= 0].tolist(), "ahead")
    if behind.size:
        contenders = overall.ranked[overall.standing["tied"][overall.ranked] == 1][:MOST_CONTENDERS]
        tied = overall.ties_among(np.append(contenders, behind)).tied[contenders.size :]
        found |= {row: "tied" if stays else "beaten" for row, stays in zip(behind.tolist(), tied, strict=True)}
    return {overall.run_names[row]: outcome for row, outcome in found.items()}


class View(NamedTuple):
    """Another measure or scale by which the runs of one group could be ranked."""

    measure: str
    transformed: bool
    values: Floats  # of all the runs


def leader_under(overall: Overall, views: Sequence[View | None]) -> int | None:
    """Return the row of the run that leads under other measures or scales, one view for each group.

    That is our leader's row if it is tied with that run there. A group without a view keeps its own score. None if the
    views give no one score, or a run cannot be read again. Any run that is ahead of the leader could have been the one,
    so the risk is shared among them.
    """
    groups = [_under(ranking, view) for ranking, view in zip(overall.rankings, views, strict=True)]
    try:
        rule, rows = Rule.of(overall.combine, groups, alone=overall.rule.alone), overall.ranked
    except StudyError:
        return None
    if np.isnan(scores := rule.over(groups, rows).scores).all():
        return None
    losses = as_losses(scores, rule.measure)
    ahead, pair = np.count_nonzero(losses < losses[0]), rows[[0, int(losses.argmin())]]
    if not ahead:
        return int(rows[0])
    of_pair = []
    for group, view in zip(groups, views, strict=True):
        if (found := _of_pair(group, pair, read_again=view is not None)) is None:
            return None
        of_pair.append(found)
    confidence = 1 - (1 - overall.rankings[0].analysis.confidence) / ahead
    return int(pair[0] if rule.over(of_pair, np.arange(2)).ties(confidence).tied[0] else pair[1])


def _under(ranking: Ranking, view: View | None) -> Evidence:
    """Return a group's scores under a view. Their influences are not stored, and must not be used."""
    if view is None:
        return ranking.evidence
    score = replace(ranking.evidence.score, value=view.values)
    return replace(ranking.evidence, measure=ranking.measures[view.measure], transformed=view.transformed, score=score)


def _of_pair(group: Evidence, pair: Ints, *, read_again: bool) -> Evidence | None:
    ranking, score, influences = group.ranking, group.score[pair], group.influences[pair]
    if read_again:
        runs = [run for name in ranking.names(pair) if (run := ranking.run(name))]
        if len(runs) < 2:
            return None
        found = [ranking.scorer.score_under(run, group.measure.name, transformed=group.transformed) for run in runs]
        score = replace(Score.from_matrix(np.vstack([each.matrix() for each, _ in found])), value=score.value)
        influences = np.vstack([each for _, each in found])
    return replace(group, score=score, counts=group.counts[pair], influences=influences)
