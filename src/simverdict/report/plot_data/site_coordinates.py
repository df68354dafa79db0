"""Where the sites are: as `site_coordinates` says, or else as the observations do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.site_names import SiteNames
from simverdict.data.wording import listing, quote
from simverdict.errors import InputError, StudyError
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.readers.source import TableSource, located

GEOGRAPHIC = ("longitude", "latitude")
COLUMN_PAIRS = (GEOGRAPHIC, ("lon", "lat"), ("x", "y"))


@dataclass(frozen=True)
class SitePlaces:
    """The coordinates of one target's sites, and the names of those without any."""

    target: int
    columns: Ints  # among the rankings that count
    xy: Floats
    geographic: bool
    unplaced: list[str]


def locate_sites(rankings: Sequence[Ranking]) -> list[SitePlaces]:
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
            found.append(SitePlaces(target, np.array(list(xy)), np.array(list(xy.values())), geographic, unplaced))
    sites = [each.group.site for each in rankings if each.group.site and each.analysis.site_coordinates]
    if sites and not found:
        raise StudyError(f"`site_coordinates`: no row of the table names a site. The sites are {listing(sites, 5)}.")
    return found


def read_coordinates(given: Path | TableSource) -> tuple[dict[str, list[float]], bool]:
    """Return each site's x and y, and whether they are degrees. A row with neither is passed over."""
    from simverdict.readers.small_tables import numbers_in, small_table

    with small_table(given, "site_coordinates") as (table, source):
        pair = next((each for each in COLUMN_PAIRS if all(map(table.find, each))), None)
        if pair is None or not table.find("site"):
            raise InputError(
                "The table needs the columns `site`, `x` and `y`, or `site`, `longitude` and `latitude`. "
                f"It has {listing(table.names)}."
            )
        sites, *names = (table.require(name, "site_coordinates") for name in ("site", *pair))
        rows = zip(table.text(sites), *(numbers_in(table, name, source).tolist() for name in names), strict=True)
        places, geographic = dict[str, list[float]](), pair != ("x", "y")
        for site, *xy in rows:
            known = [math.isfinite(value) for value in xy]
            if not any(known):
                continue
            if not all(known):
                raise InputError(
                    f"It gives one coordinate, but the `{pair[known.index(False)]}` of {quote(site)} is empty."
                )
            if geographic and (abs(xy[0]) > 360 or abs(xy[1]) > 90):
                raise InputError(
                    f"{quote(site)} is at longitude {xy[0]:.10g} and latitude {xy[1]:.10g}, which is off the globe. "
                    "Swap the columns, or name them `x` and `y` if they are not degrees."
                )
            if places.setdefault(site, xy) != xy:
                raise InputError(f"{quote(site)} has two rows that differ.")
    return places, geographic
