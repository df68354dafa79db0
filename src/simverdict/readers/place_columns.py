"""A table's columns of x and y, which say where each site stands or where a track is at each time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import LATITUDES, LONGITUDES, Axis, Coordinates, Hints, shared
from simverdict.data.wording import bare
from simverdict.errors import InputError
from simverdict.readers import keys
from simverdict.readers.key_names import coordinate_columns
from simverdict.readers.source import Source
from simverdict.readers.tables import Table


def split_key(
    table: Table, key: list[str], values: set[str], source: Source, hints: Hints, rows: Ints | None
) -> tuple[list[str], list[str]]:
    """Return a table's key, and the columns of x and y that stand beside it, if places are asked for.

    Those of a track are taken out of the key, since its times alone tell its points apart.
    """
    if not (hints.placed and key):
        return key, []
    if pair := coordinate_columns(key):
        rest = [name for name in key if name not in pair]
        with suppress(InputError):  # reading the whole key will say what is wrong
            if hints.tracks and rest and _is_series(keys.read_key(table, rest, source, rows)):
                return rest, pair
        return key, []
    free = [name for name in table.names if name not in {*key, *values}]
    in_degrees = [name for name in free if bare(name) in LATITUDES | LONGITUDES]
    pair = coordinate_columns(in_degrees) or coordinate_columns(free)
    return key, pair if values or len(free) > 2 else []


def _is_series(key: keys.Key) -> bool:
    return [axis.role for axis in key.coords.axes] == ["time"] and key.repeats.starts is None


def with_places(coords: Coordinates, xy: Floats, names: Sequence[str], hints: Hints) -> Coordinates:
    """Return coordinates with the place of each site or time, from that of each point, if there is just one."""
    degrees = bare(names[0]) in LONGITUDES
    roles = [axis.role for axis in coords.axes]
    if roles.count("place") > 1:
        return coords
    position = roles.index("place") if "place" in roles else None
    site = np.zeros(coords.size, np.int64) if position is None else coords.along(position)
    low, high = np.full((2, site.max() + 1, 2), np.nan)
    np.fmin.at(low, site, xy)
    np.fmax.at(high, site, xy)
    if np.array_equal(low, high):
        if position is None:
            placed = replace(coords, fixed=(*coords.fixed, Axis("station", "place", 1, xy=low)))
        else:
            placed = coords.with_axis(position, replace(coords.axes[position], xy=low))
    elif hints.tracks and roles == ["time"] and not np.isnan(xy).all():
        placed = coords.with_axis(0, replace(coords.axes[0], path=xy))
    else:
        return coords
    if degrees and (farthest := np.nanmax(np.abs(xy[:, 1]))) > 90.001:
        raise InputError(
            f"Its latitudes reach {farthest:,.7g}, which is off the globe. Swap the columns, or name them `x` and `y`."
        )
    return shared(replace(placed, geographic=degrees))
