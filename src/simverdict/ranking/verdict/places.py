"""How sentences name the groups of a study."""

from simverdict.data.wording import count
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking


def kind_of(rankings: list[Ranking], *, leads: bool = True) -> str:
    """Return what the rankings are of, in the singular: a site, a target, a lead or a comparison."""
    if leads and len({each.group.lead for each in rankings} - {None}) > 1:
        return "lead" if len({each.place for each in rankings}) == 1 else "comparison"
    if len({each.target for each in rankings}) == 1:
        return "site" if rankings[0].group.site else "target"
    return "comparison" if any(each.group.site for each in rankings) else "target"


def preposition(rankings: list[Ranking]) -> str:
    """Return the word that goes before these groups: "at" sites, "for" targets, and "in" comparisons."""
    return {"site": "at", "lead": "at", "target": "for"}.get(kind_of(rankings), "in")


def share_of(rankings: list[Ranking], hits: int, of: int) -> str:
    """Return a phrase such as "at 3 of the 5 sites"."""
    kind = kind_of(rankings)
    whole = f"both {kind}s" if of == 2 else f"all {of:,} {kind}s" if of > 1 else f"the one {kind}"
    some = f"{f'{hits:,}' if hits else 'none'} of the {count(of, kind)}" if of > 1 else f"no {kind}"
    return f"{preposition(rankings)} {whole if hits == of else some}"


def place_of(ranking: Ranking, overall: Overall) -> str:
    """Return a phrase such as "at Wye" or "for flow", which says where a ranking is."""
    if kind_of(overall.rankings) == "site":
        return f"at {ranking.group.site}"
    if ranking.group.lead and not ranking.target_name:
        return f"at {ranking.label}" if ranking.place else f"at a lead of {ranking.group.lead.text}"
    return f"for {ranking.label}"
