"""Where the sites are: as `site_coordinates` says, or else as the observations do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.site_names import SiteNames
from simverdict.data.wording import listing, quote
from simverdict.errors import StudyError
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.study.periods import text_columns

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
        own = {at: each.group for at, each in enumerate(rankings) if each.target == target}
        first = rankings[min(own)]
        xy = {at: group.xy for at, group in own.items() if group.xy and np.isfinite(group.xy).all()}
        geographic = first.observed.lattice.geographic or first.observed.stored.geographic
        if path := first.analysis.site_coordinates:
            table, in_degrees = read_coordinates(first.analysis.locate(path))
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


def read_coordinates(path: Path) -> tuple[dict[str, list[float]], bool]:
    """Each site's x and y, and whether they are degrees. A row with neither is passed over."""
    columns = text_columns(path, "site_coordinates")
    pair = next((each for each in COLUMN_PAIRS if set(each) <= set(columns)), None)
    if pair is None or "site" not in columns:
        raise StudyError(
            "`site_coordinates`: the table needs the columns `site`, `x` and `y`, or `site`, `longitude` and "
            f"`latitude`. It has {listing(list(columns))}."
        )
    places, geographic = dict[str, list[float]](), pair != ("x", "y")
    for site, *cells in zip(columns["site"], *(columns[name] for name in pair), strict=True):
        if not any(cells):
            continue
        xy = [_number(cell, name, site) for cell, name in zip(cells, pair, strict=True)]
        if geographic and (abs(xy[0]) > 360 or abs(xy[1]) > 90):
            raise StudyError(
                f"`site_coordinates`: {quote(site)} is at longitude {cells[0]} and latitude {cells[1]}, which is off "
                "the globe. Swap the columns, or name them `x` and `y` if they are not degrees."
            )
        if places.setdefault(site, xy) != xy:
            raise StudyError(f"`site_coordinates`: {quote(site)} has two rows that differ.")
    return places, geographic


def _number(cell: str, column: str, site: str) -> float:
    try:
        value = float(cell)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        found = quote(cell) if cell else "empty"
        raise StudyError(f"`site_coordinates`: the `{column}` of {quote(site)} is {found}, not a number such as 51.5.")
    return value
