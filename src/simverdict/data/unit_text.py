"""Units as people write them, respelled so that UDUNITS reads what they mean."""

import re
from functools import lru_cache
from typing import Any

from simverdict.data.wording import fold

# UDUNITS lacks these, or reads them as something else: C as coulombs, mb as millibarns, mph as milliphots.
_SPELLINGS = {
    "ft3/s": ("cfs", "cusec", "cusecs", "cubicfeetpersecond"),
    "m3/s": ("cms", "cumec", "cumecs", "cubicmeterspersecond", "cubicmetrespersecond"),
    "m": ("masl", "ma.s.l.", "mamsl"),
    "hPa": ("mb", "mbar"),
    "1": ("-", "fraction", "unitless", "dimensionless", "(0-1)", "0-1"),
    "1e-3": ("psu", "pss", "pss-78", "pss78", "‰", "permil", "permille"),
    "mile/h": ("mph",),
    "km/h": ("kph", "kmh", "kmph"),
    "m/s": ("mps",),
    "ft/s": ("fps",),
    "knot": ("kn", "kts"),
    "degree": ("deg", "degreestrue", "degtrue"),
    "US_survey_foot": (
        *("ussurveyfoot", "ussurveyfeet", "surveyfoot", "surveyfeet", "usfoot", "usfeet", "footus", "feetus"),
        *("ftus", "ft(us)", "usft", "us-ft"),
    ),
    "Mgal/day": ("mgd",),
    "%": ("pct",),
}
_ALIASES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_TEMPERATURE = re.compile(
    r"(?<![a-z])(?:[°º˚]|deg(?:rees?|\.)?)[ _]?(c(?:elsius|entigrade)?|f(?:ahrenheit)?|k(?:elvins?)?)\b", re.I
)
_SCALES = {"c": "degC", "f": "degF", "k": "K"}
_ZEROS = {"degC": ("K", 273.15), "degF": ("degR", 459.67)}
_BARE_SCALES = ("c", "f", "k", "oc", "celsius", "fahrenheit", "kelvin")
_TIMES = {
    "s": ("s", "sec", "second", "seconds"),
    "min": ("min", "minute", "minutes"),
    "h": ("h", "hr", "hour", "hours"),
    "day": ("d", "dy", "day", "days"),
    "week": ("wk", "week", "weeks"),
    "month": ("mo", "mon", "mth", "month", "months"),
    "year": ("a", "y", "yr", "year", "years", "annum"),
}
_TIME_OF = {spelling: name for name, spellings in _TIMES.items() for spelling in spellings}
_WORDS = {"ka": "kyr", "Ma": "Myr", "ky": "kyr", "My": "Myr", "decade": "(10 year)"}
_WORDS |= {"MCM": "1e6 m3", "BCM": "1e9 m3", "TAF": "1e3 acre_foot", "AF": "acre_foot", "kcfs": "1e3 ft3/s"}
_WORDS |= {"kaf": "1e3 acre_foot", "KAF": "1e3 acre_foot", "MAF": "1e6 acre_foot", "Mha": "1e6 ha"}
_WORDS |= {"cfs": "ft3/s", "mM": "mmol/L", "uM": "umol/L", "µM": "umol/L", "μM": "umol/L", "nM": "nmol/L"}
# In capitals these have no other meaning that anyone intends. `MG`, `ML` and `S` have, and go by what is beside them.
_IN_CAPITALS = ("m", "mm", "cm", "km", "ft", "in", "kg", "g", "ug", "ha", "Pa", "hPa", "kPa", "mol", "umol", "mmol")
_WORDS |= {word.upper(): word for word in (*_IN_CAPITALS, "ppm", "ppb", "cfs")} | {"CFS": "ft3/s", "MGAL": "Mgal"}
_WORDS |= {"Kg": "kg", "Km": "km"} | {f"{prefix}Wh": f"{prefix}W h" for prefix in ("", "k", "M", "G", "T")}
_WORDS |= {
    cased: _TIME_OF[word] for word in ("sec", "min", "hr", "day", "yr") for cased in (word.upper(), word.title())
}
_WORDS |= {cased: word for word in ("hour", "month", "year") for cased in (word.upper(), word.title())}
_MULTIPLES = {"thousandth": "1e-3", "hundredth": "1e-2", "tenth": "1e-1", "hundred": "1e2", "thousand": "1e3"}
_MULTIPLES |= {"million": "1e6", "mio": "1e6", "billion": "1e9"}
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹₂₃₄−·", "-0123456789234- ", "{}")
_NUMBER = r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
# `degC*10` is more often tenths than tens, and `106 m3` has lost its superscript. `MM3` may be millions.
_UNCLEAR_SCALE = re.compile(rf"[A-Za-z].*(?:[ (]x|[×*]) ?{_NUMBER}\)?$|^10[369] ?[A-Za-z]|^MM\^?3\b")
_ELEMENTS = "C|N|P|S|Si|Fe"
_SUBSTANCES = rf"CO2[- ]?eq?|CO2|CH4|N2O|NO[23x]|NH[34]|PO4|SO[24]|CaCO3|H2O|O[23]|DM|DW|[Cc]hl(?:-?a)?|{_ELEMENTS}"
_WEIGHED = re.compile(
    rf"(?<![A-Za-z])(?P<amount>[pnuµμmkMGTP]?(?:g|t|mol)|tonnes?|moles?)[ _-]?(?:of )?(?P<open>\()?"
    rf"(?:(?:{_SUBSTANCES})-(?=(?:{_ELEMENTS})\b))?(?P<name>{_SUBSTANCES}|carbon|nitrogen)(?(open)\))"
    r"(?:(?![\w^-])|(?P<joined>(?=m\^?-\d)))"
)
_WATER = re.compile(r"\s*(?:w\.e\.|(?<= )we\b|(?<= )(?:of )?water(?: equivalent)?)")
_PER_TIME = re.compile(r"(?:/\(?(?P<over>\d*\.?\d* ?[a-z]+)\)?(?=/|$)|[ .*](?P<power>[a-z]+)-1(?=[ .*/]|$))")


@lru_cache(maxsize=256)
def split_substance(text: str) -> tuple[str, str | None]:
    """Return units without what they weigh or count, and its name: `g/m2` and `C` for `gC/m2` or `g/m2 as C`.

    A substance that is not of the first factor is named with `per`, as in `C per N` for `gC/gN`.
    """
    text = text.translate(str.maketrans("₂₃₄", "234"))
    plain, _, stated = text.partition(" as ")
    names = [stated.strip()] if stated else []
    for found in _WEIGHED.finditer(plain):
        name = {"carbon": "C", "nitrogen": "N"}.get(found["name"], found["name"])
        name = re.sub("^CO2.+", "CO2e", re.sub("^[Cc]hl.*", "Chl", name))
        divides = names or re.search("/| per ", plain[: found.start()])
        names.append(f"per {name}" if divides else name)
    plain = _WEIGHED.sub(lambda found: found["amount"] + ("" if found["joined"] is None else " "), plain)
    return plain, " ".join(names) or None


def _with_plain_numbers(text: str) -> str:
    """Write each scale as a number: `10³`, `×1,000` and `thousands of` are all read as a thousand."""
    text = re.sub(r"(?<![\d.])10(?=[⁻⁰¹²³⁴-⁹])", "10^", text).translate(_SUPERSCRIPTS)
    text = re.sub(r"(?<![\d.])10(?:\^|\*\*)\(([-+]?\d+)\)", r"1e\1", text)
    text = re.sub(r"(?<![\d.])10(?:\^|\*\*)([-+]?\d+)", r"1e\1", text)
    text = re.sub(r"(?<=\d)[, ](?=000\b)", "", text)
    text = re.sub(r"^[x×*] ?(?=\d)", "", text)
    words = rf"(?i)^({'|'.join(_MULTIPLES)})s?\b\.?(?: of\b)?(?: an?\b)?"
    return re.sub(words, lambda found: _MULTIPLES[found[1].lower()], text)


def split_scale(text: str) -> tuple[str, str]:
    """Return the number by which units begin, or nothing, and the rest: `1e3` and `m3` for `10³ m³`."""
    text = _with_plain_numbers(text.strip())
    text = re.sub(r"^1/1(0+) (?=[^\W\d]|°)", lambda found: f"1e-{len(found[1])} ", text)
    if found := re.fullmatch(rf"((?>{_NUMBER}))(?: ?[x×*] | ?\*| )?((?:[^\W\d]|[°%]).*)", text):
        return found[1], found[2]
    if found := re.fullmatch(r"([^\d/][^/]*?) ?/ ?1(0+)", text):
        return f"1e-{len(found[2])}", found[1]
    return "", text


def has_unclear_scale(text: str) -> bool:
    """Return whether units hold a factor that may multiply either the unit or the values, as `degC*10` does."""
    return _UNCLEAR_SCALE.search(re.sub(r"(?<=[A-Za-z])\*\*", "", _with_plain_numbers(text))) is not None


@lru_cache(maxsize=256)
def respelled(text: str) -> str:
    """Return units in the spelling that UDUNITS reads as they are meant, without any substance."""
    text = split_substance(text)[0]
    scale, text = split_scale(_ALIASES.get(fold(text), text))
    return f"{scale} {_unscaled(text)}".lstrip()


def _unscaled(text: str) -> str:
    if fold(text) in _BARE_SCALES:
        return _SCALES[fold(text).removeprefix("o")[0]]
    text = _ALIASES.get(fold(text), text).replace(" per ", "/")
    text = re.sub(r"(?<=[A-Za-z])(?:\*\*|\^)", "", _WATER.sub("", text))
    text = re.sub(r"(?i)\b(?:cubic|cu\.?) ([a-z]+)", r"\g<1>3", text)
    text = re.sub(r"(?i)\b(?:square|sq\.?) ([a-z]+)", r"\g<1>2", text)
    text = re.sub(r"(?i)\bac(?:re)?[-. ]?f(?:ee|oo)?t\b", "acre_foot", text)
    text = re.sub(r"\b([MG])(m|km|ft)(?=[23]\b)", lambda found: f"1e{6 if found[1] == 'M' else 9} {found[2]}", text)
    text = re.sub(r"\bM[GL](?=/(?:L|KG|M3)\b)", lambda found: found[0].lower(), text)
    text = re.sub(r"(?<=/)[SHD]\b|\b[SHD](?=-\d)", lambda found: found[0].lower(), text)
    text = _TEMPERATURE.sub(lambda found: _SCALES[found[1][0].lower()], text)
    # Factors that run together, as in kgm-2s-1. A value per millisecond is far rarer than a speed.
    text = re.sub(r"(?<=[A-Za-z]\d)(?=[A-Za-z])|(?<=[A-Za-z]-\d)(?=[A-Za-z])", " ", text)
    text = re.sub(r"\b([µμumk]?g|[kM]?[WJ])(?=m-\d)", r"\1 ", text)
    text = re.sub(r"\b([cmk]?m)(?=(?:s|h|hr|d|day|a|yr)-\d)", r"\1 ", text)
    text = re.sub(r"[A-Za-zµμ_]+", lambda found: _WORDS.get(found[0]) or _TIME_OF.get(found[0], found[0]), text)
    if "(" in text.partition("/")[2].replace("(10 year)", ""):
        return text
    # All that follows a stroke divides: mm/3h and kg/m2 s.
    first, *divisors = (part.strip() for part in text.split("/"))
    return first + "".join(f"/({divisor})" for divisor in divisors)


@lru_cache(maxsize=256)
def parse(text: str) -> Any:
    """Return the `cf_units.Unit` that a text means, or None if it means none."""
    import cf_units

    if has_unclear_scale(text):
        return None
    spelled = respelled(text)
    scale, rest = split_scale(spelled)
    if scale and float(scale) and rest in _ZEROS:  # a product would lose the zero
        degree, zero = _ZEROS[rest]
        spelled = f"({scale} {degree}) @ {zero / float(scale)}"
    try:
        with cf_units.suppress_errors():
            unit = cf_units.Unit(spelled)
    except ValueError:
        return None
    return None if unit.is_unknown() or unit.is_no_unit() or unit.is_time_reference() else unit


@lru_cache(maxsize=256)
def as_rate(text: str) -> tuple[str, str] | None:
    """Split a rate into its amount and its unit of time, `mm/day` into `mm` and `day`. Return None for no rate."""
    spelled, substance = respelled(text), split_substance(text)[1]
    for found in _PER_TIME.finditer(spelled):
        time = found["over"] or found["power"]
        if time.lstrip("0123456789. ") in _TIMES:
            amount = spelled[: found.start()] + spelled[found.end() :]
            return f"{amount} as {substance}" if substance else amount, time
    return None
