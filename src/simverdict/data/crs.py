"""Coordinate reference systems, as WKT. pyproj is imported only where two are written differently."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from simverdict.data import units
from simverdict.data.arrays import Floats
from simverdict.errors import InputError

DEGREES = "EPSG:4326"
Transform = Callable[[Floats, Floats], tuple[Floats, Floats]]


def in_degrees(wkt: str) -> bool:
    """Return whether a system's coordinates are true latitudes and longitudes."""
    wrappers = r'((COMPD_CS|COMPOUNDCRS)\["[^"]*",\s*)?(BOUNDCRS\[\s*SOURCECRS\[\s*)?'
    return bool(re.match(rf"(?i)\s*{wrappers}GEOGCR?S", wkt)) and not is_rotated(wkt)


def is_rotated(wkt: str) -> bool:
    """Return whether a system has a rotated pole."""
    return bool(re.search("ob_tran|[Pp]ole rotation", wkt))


def unknown(name: str) -> str:
    """Return the WKT of a system that is the same only as one of the same name."""
    return f'LOCAL_CS["{name}",UNIT["metre",1]]'


def is_unknown(wkt: str) -> bool:
    """Return whether a system has only a name, and so cannot be transformed."""
    return wkt.startswith(("LOCAL_CS", 'GEOGCS["unknown"]'))


@lru_cache(maxsize=8)
def named(name: str) -> str:
    """Return the WKT of a system that is given as a code such as `EPSG:4326`, a PROJ string or WKT."""
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    # PROJ would take any other word for the nearest name that it knows.
    if re.fullmatch(r"(?s)\w+:+\w+(\+\d+)?|\d+|.*(proj=|\[).*", name.strip()):
        with suppress(CRSError):
            return CRS.from_user_input(name.strip()).to_wkt()
    raise ValueError(f"`{name[:60]}` is not a coordinate reference system. Write it as EPSG:4326, or as WKT.")


def from_cf(attributes: Mapping[str, Any], unit: str | None) -> str:
    """Return the WKT of a CF grid mapping. `unit` is that of x and y, and so of the false easting and northing."""
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    origin = {key: attributes[key] * _metres(unit) for key in ("false_easting", "false_northing") if key in attributes}
    name = str(attributes["grid_mapping_name"])
    try:
        return re.sub(r'"\w+"', f'"{name}"', CRS.from_cf({**attributes, **origin}).to_wkt(), count=1)
    except (CRSError, KeyError, TypeError, ValueError):
        return unknown(re.sub(r'["\[\]]', "", f"{name}, with {sorted(map(str, attributes.items()))}"))


@lru_cache(maxsize=32)
def transform(source: str, source_unit: str | None, target: str, target_unit: str | None) -> Transform | None:
    """Return a function from x and y in one system to those in another, or None if either cannot be read."""
    from pyproj import CRS, Transformer, network
    from pyproj.exceptions import CRSError, ProjError

    network.set_network_enabled(False)
    try:
        systems = [CRS.from_user_input(text).to_2d() for text in (source, target)]
    except CRSError:
        return None
    before, after = (
        _metres(unit) / system.axis_info[0].unit_conversion_factor if unit and system.is_projected else 1.0
        for system, unit in zip(systems, (source_unit, target_unit), strict=True)
    )
    try:
        transformer = Transformer.from_crs(systems[0], systems[1], always_xy=True)
    except ProjError:
        names = " and ".join(system.name.partition(", with")[0] for system in systems)
        raise InputError(f"Nothing says how to go between its CRS and the observed one ({names}).") from None

    keeps_turn = in_degrees(source) and in_degrees(target)

    def moved(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        east, north = (
            np.where(np.isfinite(side), side / after, np.nan) for side in transformer.transform(x * before, y * before)
        )
        if keeps_turn:  # PROJ gives longitudes within ±180
            east += 360 * np.round((x - east) / 360)
        return east, north

    return moved


def _metres(unit: str | None) -> float:
    return float(units.convert(np.ones(1), unit, "m")[0][0]) if unit and units.convertible(unit, "m") else 1.0
