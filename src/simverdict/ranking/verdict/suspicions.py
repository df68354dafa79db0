"""Asking whether the leading runs look misread, which may stop the study."""

from dataclasses import replace

import numpy as np

from simverdict.data.field import MUCH_HIDDEN
from simverdict.data.wording import count
from simverdict.errors import StudyError
from simverdict.prepare.nodata import refuse_unjudged_extents
from simverdict.prepare.runs import PreparedRun
from simverdict.prepare.suspicions import suspect
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.scorecard import Scorecard

SITES_TRIED, RIVALS_TRIED = 12, 4  # of each target
MOST_VALUES_OF_RIVALS = 4_000_000


def suspicions(scorecard: Scorecard) -> list[str]:
    """Return the sentences that say that the leading runs look misread, or stop the study where they surely are."""
    overall, sentences = scorecard.overall, []
    leading = overall.names(overall.ranked[: RIVALS_TRIED + 1])  # each site's own would mean reading most runs again
    for target in dict.fromkeys(each.target for each in overall.rankings):
        own = [each for each in overall.rankings if each.target == target]
        tried = [own[at] for at in np.unique(np.linspace(0, len(own) - 1, SITES_TRIED).round().astype(int))]
        found = [(ranking, text) for ranking in tried for text in _at_site(ranking, leading, overall.is_combined)]
        for ranking, text in (each for each in found if each[0] is found[0][0]):
            others = len({each for each, _ in found}) - 1
            where = (
                f"For {ranking.label}{(' and elsewhere' if overall.by_lead else ' and other sites') * bool(others)}: "
                if overall.is_combined
                else ""
            )
            sentences.append(where + text)
    return sentences + _hidden_by_ranges(overall)


def _hidden_by_ranges(overall: Overall) -> list[str]:
    """Say so if a valid range hides much of the observations, and of any runs. The best placed run is named."""
    observed = [note for each in overall.rankings for note in each.observed.notes if MUCH_HIDDEN in note]
    sentences = [f"The file of the observations{note.removeprefix('It')}" for note in observed[:1]]
    notes: dict[str, str] = {}
    for each in dict.fromkeys(each.runs.roster for each in overall.rankings):
        for name, own in zip(each.names, each.notes, strict=True):
            if own and (note := next((note for note in own if MUCH_HIDDEN in note), None)):
                notes[name] = note
    if notes:
        name = next((name for name in overall.names(overall.ranked) if name in notes), min(notes))
        others = f" The same goes for {count(len(notes) - 1, 'other run')}." if len(notes) > 1 else ""
        sentences.append(f"{name}{notes[name].removeprefix('It')}{others}")
    return sentences


def _at_site(ranking: Ranking, leading: list[str], named: bool) -> list[str]:
    def at_site(name: str) -> PreparedRun | None:
        run = ranking.run(name)
        return None if run is None else replace(run.facts, values=run.values)

    best, *others = leading
    if (leader := at_site(best)) is None:
        return []
    rivals = {name: run for name in others if leader.values.size <= MOST_VALUES_OF_RIVALS and (run := at_site(name))}
    means = ranking.runs.scores.summary.mean[ranking.ranked]
    try:
        if extent := ranking.observed.doubted_extent:
            # A run whose own dry cells are nodata lacks observed points, and so may have been set aside.
            incomplete = np.flatnonzero(ranking.runs.status == "incomplete")[:RIVALS_TRIED]
            set_aside = {name: at_site(name) for name in ranking.names(incomplete)}
            runs = {best: leader} | rivals | set_aside
            refuse_unjudged_extents(extent, {name: run.extent for name, run in runs.items() if run and run.extent})
        return suspect(ranking.observed, ranking.analysis.preparation, leader, means, rivals)
    except StudyError as error:
        raise StudyError(f"For {ranking.label}: {error}" if named else str(error)) from None
