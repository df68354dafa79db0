"""The table of `site_coordinates`, and observations whose sites are placed by it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from simverdict.data.field import Axis, Field, Hints, Part
from simverdict.data.site_names import SiteNames
from simverdict.data.wording import listing, quote
from simverdict.errors import InputError
from simverdict.readers.formats import Input
from simverdict.readers.source import Source, TableSource

GEOGRAPHIC = ("longitude", "latitude")
COLUMN_PAIRS = (GEOGRAPHIC, ("lon", "lat"), ("x", "y"))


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


@dataclass(frozen=True)
class PlacedInput:
    """An input whose sites stand where the table says, whatever the input itself does."""

    given: Input
    places: dict[str, list[float]]
    geographic: bool
    site: str = ""  # of the whole input, where its path says

    @property
    def label(self) -> str:
        """How messages name the input."""
        return self.given.label

    def __enter__(self) -> Self:
        self.given.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self.given.__exit__(*error)

    def parts(self, source: Source, hints: Hints) -> Iterator[Part]:
        """Yield each of the input's parts, with the places of its sites."""
        return (part.with_facts(self._placed) for part in self.given.parts(source, hints))

    def _placed(self, field: Field) -> Field:
        coords, axis = field.coords, field.coords.axis("place")
        if coords.space or not (self.site or (axis and axis.labels is not None)):
            return field
        sites, names = list(map(axis.spell, range(axis.size))) if axis else [self.site], SiteNames(self.places)
        if unknown := [site for site in sites if not names.find(site)]:
            raise InputError(
                f"`site_coordinates` has no place for {listing(unknown, 5)}, so no run can be sampled there."
            )
        xy = np.array([self.places[str(names.find(site))] for site in sites])
        if axis:
            coords = coords.with_axis(coords.position("place"), replace(axis, xy=xy))
        else:
            others = (each for each in coords.fixed if each.xy is None)
            coords = replace(coords, fixed=(*others, Axis("station", "place", 1, xy=xy)))
        return replace(field, coords=replace(coords, geographic=self.geographic))
