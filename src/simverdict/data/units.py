"""Converting units as their field means them."""

import re
from functools import lru_cache
from typing import Any, Literal

from simverdict.data.arrays import Floats
from simverdict.data.unit_text import has_unclear_scale, parse, respelled, split_scale, split_substance
from simverdict.data.wording import fold, quote
from simverdict.errors import InputError

# What is known of the quantity. `water` stands for any that may be water, and `other` for one that is not.
Kind = Literal["difference", "salinity", "water", "other"]

_WATER_UNITS = (("kg m-2", "mm"), ("kg m-2 s-1", "mm/s"), ("kg/s", "L/s"))
_SALINITIES = ("1e-3", "0.001", "1", "ppt", "g/(kg)", "g kg-1")
_RATIOS = {"mass": r"\w?g", "moles": r"\w?mol", "volume": r"\w?m3|\w?[lL]"}
# Symbols with a second meaning, which is taken where the first does not convert to the other side's units.
_SECOND_MEANINGS = (
    (r"(?<![A-Za-z])(m?)Sv\b", r"\1sverdrup", "sverdrups"),
    (r"(?<![A-Za-z])([kM]?)[Gg]al\b", r"\1US_liquid_gallon", "US gallons"),
    (r"^gpm$", "m", "geopotential metres"),
    (r"^gpm$", "US_liquid_gallon/min", "US gallons"),
    (r"\bkt\b", "Gg", "kilotonnes"),
    (r"(?<=m) ?H2 ?O\b", "", "a depth of water"),
)
# Grams in a mole, and the element that a compound may be reported as, with its atoms in one molecule.
_MOLAR_MASSES = {"C": 12.011, "N": 14.007, "P": 30.974, "S": 32.06, "Si": 28.085, "Fe": 55.845, "O2": 31.998}
_MOLAR_MASSES |= {"CO2": 44.009, "CH4": 16.043, "N2O": 44.013, "NO2": 46.005, "NO3": 62.004, "NH3": 17.031}
_MOLAR_MASSES |= {"NH4": 18.039, "PO4": 94.97, "SO2": 64.058, "SO4": 96.056, "H2O": 18.015, "O3": 47.997}
_REPORTED_AS = {name: (name[0], 1) for name in ("CO2", "CH4", "NO2", "NO3", "NH3", "NH4", "PO4", "SO2", "SO4")}
_REPORTED_AS["N2O"] = ("N", 2)


def guessed(text: str | None) -> str | None:
    """Return text from a header or a cell if it states units, and None if it is a label.

    `m3/s`, `1000 m3` and `cells/mL` are units, though the last cannot be converted. `observed`, `2020` and the height
    `10 m` are labels.
    """
    if not text or text in ("a", "y") or fold(text) == "n/a":
        return None
    if text[0].isdigit() and not (_is_scaled(text) or re.match("1/[A-Za-z(]|1/10+ ?[A-Za-z°]", text)):
        return None
    divisor = re.search(r"\S/([\d ]*[A-Za-z][^/]*)$", text)
    is_quotient = divisor is not None and parse(f"m/{divisor[1]}") is not None
    return text if parse(text) is not None or is_quotient or has_unclear_scale(text) or text == "gpm" else None


def _is_scaled(text: str) -> bool:
    """Whether the number by which a text begins is a scale, and not a level, a duration or a dose."""
    if re.match(r"10(?:\^|\*\*|[⁻⁰¹²³⁴-⁹]|-\d+ (?!c?m$))|1[eE][-+]?\d++ ?\D", text):
        return True
    scale, rest = split_scale(text)
    if scale in ("103", "106", "109"):
        return respelled(rest).startswith("m3")
    if re.fullmatch(r"0\.0*1", scale):
        return respelled(rest) != "m"
    return bool(re.fullmatch("1(000)+", scale)) and not any(convertible(rest, each) for each in ("m", "Pa", "s"))


def stated(in_file: str | None, in_study: str | None) -> str | None:
    """Return the units that the study gives, or else those that the file does."""
    return in_study or (in_file or "").strip() or None


def names_salinity(text: str | None) -> bool:
    """Return whether units are those of practical salinity, such as `psu`."""
    return text is not None and fold(text).startswith(("psu", "pss"))


def convertible(have: str, want: str) -> bool:
    """Return whether two units measure the same kind of quantity."""
    have, want, _ = _as_meant(have, want)
    return _converts(parse(have), parse(want))


@lru_cache(maxsize=256)
def _as_meant(have: str, want: str) -> tuple[str, str, str]:
    """The two units, respelled if only a symbol's second meaning lets them convert, and words that say so."""
    if not _converts(parse(have), parse(want)):
        for symbol, spelling, meaning in _SECOND_MEANINGS:
            first, second = (re.sub(symbol, spelling, respelled(text)) for text in (have, want))
            if (first, second) != (respelled(have), respelled(want)) and _converts(parse(first), parse(second)):
                return first, second, f", as {meaning}"
    return have, want, ""


def _converts(source: Any, target: Any) -> bool:
    if source is None or target is None or not source.is_convertible(target):
        return False
    # UDUNITS would also turn a unit into its reciprocal, and takes an angle for a plain number.
    rises = source.convert(2.0, target) > source.convert(1.0, target)
    return bool(rises) and ("rad" in source.definition) == ("rad" in target.definition)


def differ(first: str, second: str) -> bool:
    """Return whether two spellings are known to be different units."""
    if first == second or None in (parse(first), parse(second)):
        return False
    substances = {split_substance(text)[1] for text in (first, second)} - {None}
    return len(substances) > 1 or parse(first) != parse(second)


def convert(values: Floats, have: str | None, want: str | None, kind: Kind = "other") -> tuple[Floats, tuple[str, ...]]:
    """Return values converted from one unit to another, and notes on what was done. `values` is not changed."""
    if have is None or have == want:
        return values, ()
    if want is None:
        return values, (f"Its values are in {have}. The observations state no `units`, so nothing was converted.",)
    if (conversion := _conversion(have, want, kind)) is None:
        return values, ()
    source, target, manner = conversion
    return source.convert(values, target), (f"Converted from {have} to {want}{manner}.",)


@lru_cache(maxsize=64)
def _conversion(have: str, want: str, kind: Kind) -> tuple[Any, Any, str] | None:
    """The two units for UDUNITS, and how they were understood. None where they are the same."""
    substances = split_substance(have)[1], split_substance(want)[1]
    if respelled(have) == respelled(want) and substances[0] == substances[1]:
        return None
    have_meant, want_meant, manner = _as_meant(have, want)
    for text, whose in ((have_meant, "Its"), (want_meant, "The observed")):
        if parse(text) is None:
            raise InputError(
                f"{whose} units, {quote(text)}, are not understood, so {quote(have)} cannot be converted to "
                f"{quote(want)}. Give that side `units` as UDUNITS spells them, such as `m3/s` or `degC`."
            )
    source, target = (
        parse("1e-3" if kind == "salinity" and respelled(text) in _SALINITIES else text)
        for text in (have_meant, want_meant)
    )
    if weighed := _by_molar_mass(have_meant, want_meant, *substances):
        return *weighed, ", by molar mass"
    doubt = _other_substance(have, want) or _other_substance(want, have)
    if kind != "salinity":
        doubt = doubt or _misreading(have_meant, want_meant) or _misreading(want_meant, have_meant)
    if doubt:
        raise InputError(f"Its units, {quote(have)}, are not converted to the observed {quote(want)}: {doubt}")
    if source == target:
        return None
    if _converts(source, target):
        if kind == "difference" and source.is_convertible("K"):
            return source / parse("s"), target / parse("s"), ", as a difference"  # a quotient has no offset
        return source, target, manner
    for mass, depth in _WATER_UNITS if kind == "water" and set(substances) <= {None, "H2O"} else ():
        for first, second in ((mass, depth), (depth, mass)):
            if _converts(source, parse(first)) and _converts(parse(second), target):
                return source / parse(first) * parse(second), target, ", as water of 1,000 kg/m³"
    per_time = parse("s")
    totals = _converts(source * per_time, target) or _converts(source, target * per_time)
    advice = (
        "If one side holds totals for each day or month, give it `units` that say so, such as `mm/day` or `mm/month`; "
        "for totals over observed bounds, set `statistic: sum`."
        if totals or {"kg", "mm"} <= set(re.findall("[a-z]+", f"{have} {want}"))
        else "Check that `variable` names the same quantity on both sides."
    )
    raise InputError(f"Its units, {quote(have)}, do not convert to the observed {quote(want)}. {advice}")


def _by_molar_mass(have: str, want: str, first: str | None, second: str | None) -> tuple[Any, Any] | None:
    """Both units in moles of one substance, where they are a mass and moles, or of a compound and its element."""
    if first not in _MOLAR_MASSES or second not in _MOLAR_MASSES:
        return None
    if first == second and _converts(parse(have), parse(want)):
        return None
    in_moles = []
    for text, own, other in ((have, first, second), (want, second, first)):
        element, atoms = _REPORTED_AS.get(own, (own, 1))
        unit = parse(text) * (atoms if element == other else 1)
        in_moles.append(unit if _counts_moles(text) else unit / parse(f"{_MOLAR_MASSES[own]} g/mol"))
    related = first == second or any(_REPORTED_AS.get(a, [a])[0] == b for a, b in ((first, second), (second, first)))
    return (in_moles[0], in_moles[1]) if related and _converts(*in_moles) else None


def _counts_moles(text: str) -> bool:
    return re.match(r"\w?mol|pp[mbt]v", split_scale(respelled(text))[1]) is not None


def _other_substance(first: str, second: str) -> str | None:
    """Why two units may not weigh the same thing. A flux of CO2 is as often given as the mass of its carbon."""
    ours, theirs = split_substance(first)[1], split_substance(second)[1]
    if ours and theirs and ours != theirs:
        return f"one is of {ours}, and the other of {theirs}. Convert one side yourself."
    if ours in _REPORTED_AS and theirs is None and not _counts_moles(first):
        return (
            f"one is a mass of {ours}, and the other may be of {ours} or of {_REPORTED_AS[ours][0]}. Give that side "
            f"`units` that say which, as `kg {ours}` does."
        )
    return None


def _misreading(first: str, second: str) -> str | None:
    """To UDUNITS every ratio is a plain number, and `ppt` is parts per trillion."""
    if not (parse(first).is_dimensionless() and parse(second).is_dimensionless()):
        return None
    if first == "ppt" and _ratio_of(second) != "moles":
        return "`ppt` may be parts per thousand or per trillion. Give that side `units: psu`, `g/kg` or `pptv`."
    kinds = _ratio_of(first), _ratio_of(second)
    by_mass = "ppm" in (first, second) and parse(first) == parse(second)  # as in soil and water, where it is mg/kg
    if None not in kinds and kinds[0] != kinds[1] and not by_mass:
        return f"one is a ratio of {kinds[0]}, and the other of {kinds[1]}. Convert one side yourself."
    return None


def _ratio_of(text: str) -> str | None:
    if re.fullmatch(r"pp[mb]v?|pptv", text):
        return "moles"
    for name, unit in _RATIOS.items():
        if re.fullmatch(rf"(?:{unit})(?:/\((?:{unit})\)| \w?m-3| (?:{unit})-1)", respelled(text)):
            return name
    return None
