"""Where the sites are: as `site_coordinates` says, or else as the observations do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.site_names import SiteNames
from simverdict.data.wording import listing
from simverdict.errors import StudyError
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.readers.site_table import read_coordinates
from simverdict.readers.source import located


@dataclass(frozen=True)
class SitePlaces:
    """The coordinates of one target's sites, and the names of those without any."""

    target: int
    columns: Ints  # among the rankings that count
    xy: Floats
    geographic: bool
    unplaced: list[str]
    mesh_lines: Floats | None = None  # of the best run, if it was sampled from a mesh


def locate_sites(rankings: Sequence[Ranking], best: str) -> list[SitePlaces]:
    """Return the places of the sites, for each target of which any site has coordinates."""
    found = []
    for target in dict.fromkeys(each.target for each in rankings if each.group.site):
        one_lead = {each.group.site: at for at, each in enumerate(rankings) if each.target == target}
        own = {at: rankings[at].group for at in one_lead.values()}
        first = rankings[min(own)]
        xy = {at: group.xy for at, group in own.items() if group.xy and np.isfinite(group.xy).all()}
        geographic = first.observed.lattice.geographic or first.observed.stored.geographic
        if path := first.analysis.site_coordinates:
            table, in_degrees = read_coordinates(located(path, first.analysis.locate))
            names = SiteNames(table)
            if given := {at: table[name] for at, group in own.items() if (name := names.find(group.site))}:
                xy, geographic = given, in_degrees
        if xy:
            unplaced = [group.site for at, group in own.items() if at not in xy]
            run = first.run(best) if first.analysis.regrid else None
            lines = run.facts.mesh_lines if run else None
            found.append(
                SitePlaces(target, np.array(list(xy)), np.array(list(xy.values())), geographic, unplaced, lines)
            )
    sites = [each.group.site for each in rankings if each.group.site and each.analysis.site_coordinates]
    if sites and not found:
        raise StudyError(f"`site_coordinates`: no row of the table names a site. The sites are {listing(sites, 5)}.")
    return found
