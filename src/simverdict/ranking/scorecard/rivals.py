"""Tests of the leader against the references, and against the runs that lead under other measures."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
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
from simverdict.ranking.scoring.stacks import scores_under
from simverdict.uncertainty.blocks import POINTS_PER_PIECE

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
    viewed = [group for group, view in zip(groups, views, strict=True) if view]
    if (again := _scored_again(viewed, pair)) is None:
        return None
    of_pair = [_of_pair(group, pair, again.get(group)) for group in groups]
    confidence = 1 - (1 - overall.rankings[0].analysis.confidence) / ahead
    return int(pair[0] if rule.over(of_pair, np.arange(2)).ties(confidence).tied[0] else pair[1])


def _under(ranking: Ranking, view: View | None) -> Evidence:
    """Return a group's scores under a view. Their influences are not stored, and must not be used."""
    if view is None:
        return ranking.evidence
    score = replace(ranking.evidence.score, value=view.values)
    return replace(ranking.evidence, measure=ranking.measures[view.measure], transformed=view.transformed, score=score)


def _of_pair(group: Evidence, pair: Ints, again: tuple[Floats, Floats] | None) -> Evidence:
    score = group.score[pair]
    score = replace(Score.from_matrix(again[0]), value=score.value) if again else score
    return replace(
        group, score=score, counts=group.counts[pair], influences=again[1] if again else group.influences[pair]
    )


def _scored_again(groups: Sequence[Evidence], pair: Ints) -> dict[Evidence, tuple[Floats, Floats]] | None:
    """Return two runs' rows of `Score` and influences under each group's measure; None if either cannot be read."""
    alike, found = defaultdict[Hashable, list[Evidence]](list), dict[Evidence, tuple[Floats, Floats]]()
    for each in groups:
        ranking = each.ranking
        alike[
            ranking.scorer.form or each, ranking.target, ranking.group.lead, each.measure.name, each.transformed
        ].append(each)
    for own in alike.values():
        height = max(POINTS_PER_PIECE // own[0].ranking.observations.size, 1)
        for stack in (own[start : start + height] for start in range(0, len(own), height)):
            scorers, rows = [each.ranking.scorer for each in stack], []
            for name in stack[0].ranking.names(pair):
                runs = [run for each in stack if (run := each.ranking.run(name))]
                if len(runs) < len(stack):
                    return None
                rows.append(scores_under(scorers, runs, stack[0].measure.name, transformed=stack[0].transformed))
            scores, influences = (np.stack(parts, axis=1) for parts in zip(*rows, strict=True))
            found |= dict(zip(stack, zip(scores, influences, strict=True), strict=True))
    return found
