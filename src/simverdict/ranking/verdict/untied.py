"""What a reader needs to be told where the tied runs are not simply the first few of the ranking."""

import numpy as np

from simverdict.data.wording import listed
from simverdict.ranking.scorecard.overall import Overall
from simverdict.uncertainty.ties import UntiedBy


def out_of_order(overall: Overall) -> str | None:
    """Explain it where a run is tied although one ahead of it is not."""
    rank, tied = (overall.standing[name][overall.ranked] for name in ("rank", "tied"))
    if tied.all():
        return None
    first = int(tied.argmin())
    behind = overall.names(overall.ranked[(tied == 1) & (rank > rank[first])])
    if not behind:
        return None
    verb, gap = ("is", "its gap is") if len(behind) == 1 else ("are", "their gaps are")
    return (
        f"{listed(behind, 3)} {verb} tied although {overall.run_names[overall.ranked[first]]}, which scores better, "
        f"is not: {gap} too uncertain to rule {'it' if len(behind) == 1 else 'them'} out."
    )


def noisy_leader(overall: Overall) -> str | None:
    """Explain it where the leader's score is so unsure that only another run could rule some out."""
    if overall.ties.steadier < 0 or not (overall.ties.untied_by == UntiedBy.RIVAL).any():
        return None
    steadier = overall.run_names[np.flatnonzero(overall.status == "ranked")[overall.ties.steadier]]
    return (
        f"The score of {overall.run_names[overall.ranked[0]]} owes much more to chance than that of {steadier}, so "
        f"its lead may be luck, and the other runs were also tested against {steadier}."
    )
