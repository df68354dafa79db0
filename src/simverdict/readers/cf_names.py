"""What the names and attributes of a variable say it is, by the CF conventions and by common use."""

import math
import re
from typing import Any

import numpy as np
import xarray as xr

from simverdict.data.categories import Meanings
from simverdict.data.field import LATITUDES, LONGITUDES, role_of
from simverdict.data.layout import Axis as Role
from simverdict.data.wording import bare
from simverdict.readers import cell_methods

_STANDARD_ROLES: dict[str, Role] = {
    **dict.fromkeys(("latitude", "grid_latitude", "projection_y_coordinate", "Y"), "row"),
    **dict.fromkeys(("longitude", "grid_longitude", "projection_x_coordinate", "X"), "column"),
    **dict.fromkeys(("time", "T"), "time"),
    "Z": "level",
}
_DEGREES = re.compile(r"degrees?[_ ]?(n|north|e|east)")
_PRESSURES = ("pa", "hpa", "kpa", "mb", "mbar", "millibar", "millibars", "bar", "dbar", "decibar", "decibars", "atm")
_VERTICAL_NAMES = {
    "depth": r"depth[tuvw]?|depthbelow\w+",
    "height": r"height|altitude|heightabove\w+",
    "pressure": r"plev\d*|pressure|pressurelevel|airpressure|isobaricinhpa|seawaterpressure",
    "model": r"modellevelnumber|(atmosphere|ocean)\w+coordinate\w*",
}
_MODEL_LEVEL = re.compile(r"(?i)(hybrid|sigma|s-coordinate)[ _](?!theta|t\b|0)")
_ANGLE = re.compile(r"_(from|to)_direction(_at_\w+)?$|^direction_of_|azimuth_angle$|^platform_(course|orientation)$")
_DIFFERENCE = re.compile(
    r"_anomaly|difference|change_|_depression|_lapse_|standard_error|: *(range|standard_deviation)"
)


def attribute(item: xr.Variable, name: str) -> str:
    """Return an attribute as text, even if xarray has moved it to the encoding, or an empty text."""
    return str(item.attrs.get(name, item.encoding.get(name, ""))).strip()


def role(name: str, item: xr.Variable) -> Role:
    """Return what a coordinate is, such as a time or a row, by its attributes or else its name."""
    unit = str(item.attrs.get("units", "")).lower()
    if found := _DEGREES.fullmatch(unit):
        return "row" if found[1][0] == "n" else "column"
    for key in ("standard_name", "axis"):
        if (stated := _STANDARD_ROLES.get(attribute(item, key))) is not None:
            return stated
    if item.dtype.kind in "Mm" or " since " in attribute(item, "units"):
        return "time"
    return role_of(name, numeric=item.dtype.kind in "fiu")


def in_degrees(name: str, item: xr.Variable) -> bool:
    """Return whether a coordinate is a true latitude or longitude."""
    standard = attribute(item, "standard_name")
    if standard.startswith(("grid_l", "projection_")):
        return False
    named = bare(name) in LATITUDES | LONGITUDES or standard in ("latitude", "longitude")
    return named or _DEGREES.fullmatch(attribute(item, "units").lower()) is not None


def vertical(name: str, item: xr.Variable) -> dict[str, Any]:
    """Return the `vertical` and `positive` of an axis, or nothing if it is not a vertical one."""
    standard, unit, positive = (attribute(item, key).lower() for key in ("standard_name", "units", "positive"))
    stated, named = (
        next((kind for kind, pattern in _VERTICAL_NAMES.items() if re.fullmatch(pattern, text)), None)
        for text in (standard.replace("_", ""), bare(name))
    )
    signed = (
        {"up": "height", "down": "depth"}.get(positive) if re.fullmatch(r"[ck]?m|\w*met(er|re)s?|ft", unit) else None
    )
    # Before CF, only its units or its description said that a level is the model's own.
    described = unit in ("sigma_level", "sigma") or _MODEL_LEVEL.match(attribute(item, "long_name"))
    stated = "model" if attribute(item, "formula_terms") or (described and not stated) else stated
    kind = stated or ("pressure" if unit in _PRESSURES else named or signed)
    if item.dtype.kind not in "fiu" or not (kind or positive):
        return {}
    implied = {"depth": "down", "height": "up"}.get(stated or "")
    return {"vertical": kind, "positive": positive if positive in ("up", "down") else implied}


def quantity(item: xr.Variable, times: set[str]) -> dict[str, Any]:
    """Return what a variable says of its values, as fields of `Field`. `times` are the names of its time."""
    standard, methods = attribute(item, "standard_name"), re.sub(r"\(.*?\)", "", attribute(item, "cell_methods"))
    scale = attribute(item, "units_metadata")
    turn = 2 * math.pi if attribute(item, "units").lower().startswith("rad") else 360.0
    return {
        "standard_name": standard or None,
        "difference": "difference" in scale
        or ("on_scale" not in scale and bool(_DIFFERENCE.search(standard + methods))),
        "circular": turn if _ANGLE.search(standard) else None,
        **cell_methods.in_time(methods, times),
        "meanings": _meanings(item),
    }


def _meanings(item: xr.Variable) -> Meanings:
    """Return each of the `flag_values` with its word of `flag_meanings`, or with no name if there are none."""
    stated, names = item.attrs.get("flag_values", ()), attribute(item, "flag_meanings").split()
    if "flag_masks" in item.attrs:  # its bits are flags, of which several may be set
        return ()
    codes = np.ravel(re.findall(r"-?\d+", stated) if isinstance(stated, str) else stated)
    if str(item.encoding.get("_Unsigned")).lower() == "true" and codes.dtype.kind == "i":
        codes = codes.astype(f"u{np.dtype(item.encoding.get('dtype', codes.dtype)).itemsize}")
    try:
        return tuple(zip(map(float, codes), names if len(names) == codes.size else [""] * codes.size, strict=True))
    except ValueError:
        return ()


def over_area(item: xr.Variable, plane: set[str]) -> tuple[str | None, str | None]:
    """Return what each value is of its cell, such as `mean` or `sum`, and the surface that it is of, such as `land`.

    `plane` holds the names of the variable's rows and columns.
    """
    for names, how, rest in reversed(cell_methods.entries(attribute(item, "cell_methods"))):
        if names & {"area", "latitude", "longitude", *plane}:
            # "where sea_ice over sea" is spread over the second surface.
            surfaces = re.match(r"\s*where\s+(\w+)(?:\s+over\s+(\w+))?", rest)
            return how, surfaces and (surfaces[2] or surfaces[1])
    return None, None


def identifier(dataset: xr.Dataset, dimension: str) -> str | None:
    """Return the variable that names the stations or members along a dimension, by its `cf_role` or its name."""
    along = {str(name): item for name, item in dataset.coords.variables.items() if item.dims == (dimension,)}
    texts = [name for name, item in along.items() if item.dtype.kind in "OSU" and role(name, item) != "time"]
    if stated := [name for name, item in along.items() if attribute(item, "cf_role").endswith("_id")]:
        return stated[0]
    if dimension in along and (role_of(dimension, numeric=True) != "place" or not is_count(along[dimension])):
        return dimension
    named = [name for name in along if name != dimension and role_of(name, numeric=True) == "place"]
    own = dimension if dimension in along else None
    return next((name for name in named + texts if len(set(along[name].values.tolist())) == along[name].size), own)


def is_count(item: xr.Variable) -> bool:
    """Return whether a coordinate merely numbers its positions, from 0 or 1."""
    if item.dtype.kind not in "fiu":
        return False
    values = item.values
    counts = values.size > 0 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(counts) and not {"cf_role", "units", "axis", "standard_name"} & set(item.attrs)


def plain_labels(values: np.ndarray) -> np.ndarray:
    """Return a coordinate's values as floats or trimmed text, with durations in seconds."""
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    if values.dtype == np.float32:  # 0.1 was meant, not 0.10000000149
        return values.astype(str).astype(np.float64)
    if values.dtype.kind in "fiub" and not (values.dtype.kind in "iu" and np.abs(values).max(initial=0) > 2**53):
        return values.astype(np.float64)
    texts = (item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in values.tolist())
    return np.array([text.strip("\0 ") for text in texts])
