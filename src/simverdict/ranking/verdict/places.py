"""How sentences name the groups of a study."""

from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking


def kind_of(rankings: list[Ranking]) -> str:
    """Return what the rankings are of, in the singular: a site, a target or a comparison."""
    if len({each.target for each in rankings}) == 1:
        return "site" if rankings[0].group.site else "target"
    return "comparison" if any(each.group.site for each in rankings) else "target"


def place_of(ranking: Ranking, overall: Overall) -> str:
    """Return a phrase such as "at Wye" or "for flow", which says where a ranking is."""
    if kind_of(overall.rankings) == "site":
        return f"at {ranking.group.site}"
    return f"for {ranking.label}"
