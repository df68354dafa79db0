"""The names and units by which a forecast's lead and valid time are known."""

import re

from simverdict.data.wording import bare, quote
from simverdict.errors import StudyError

LEADS = frozenset(
    {"lead", "leads", "leadtime", "leadtimes", "forecastperiod", "predictiontimedelta", "horizon", "forecasthorizon"}
    | {"forecasthour", "forecastday", "forecaststep", "fhr", "fhour", "fcsthr", "fcsthour"}
    | {f"lead{unit}{ending}" for unit in ("hour", "day", "week", "month", "year") for ending in ("", "s")}
)
VALID_TIMES = frozenset({"validtime", "validdate", "valid", "verifyingtime", "targetenddate", "targetdate"})
_UNITS = {
    "second": "s|secs?|seconds?",
    "minute": "mins?|minutes?",
    "hour": "h|hrs?|hours?",
    "day": "d|days?",
    "week": "wks?|weeks?",
    "month": "(calendar_)?months?",
    "year": "a|yrs?|(calendar_)?years?",
}


def unit_named(text: str | None) -> str | None:
    """Return the unit of time that a text such as `hrs` means, or None."""
    word = (text or "").strip().lower()
    return next((unit for unit, spellings in _UNITS.items() if re.fullmatch(spellings, word)), None)


def is_lead_name(name: str, units: str | None) -> bool:
    """Tell whether a name is that of a lead. A `step` is one only if it is in a unit of time."""
    return bare(name) in LEADS or (bare(name) == "step" and unit_named(units) is not None)


def unplaced(lead: str, times: list[str]) -> StudyError:
    """Return the error for a file that has a lead, but does not say which of its `times` is the start."""
    time = times[0] if times else "NAME"
    return StudyError(
        f"It has {quote(lead)}, which looks like the lead of a forecast, but nothing says when each forecast started. "
        f"If {quote(time)} is the start, give its source `issued: {time}` and `lead: {lead}`. If that is the time for "
        f"which a value is valid, give it `valid: {time}`, and `lead: {lead}` too if it is a forecast."
    )


def without_lead(start: str) -> StudyError:
    """Return the error for a forecast of which only the start is known."""
    return StudyError(
        f"Its forecasts start at {quote(start)}, but nothing says when each value is valid. Name its `lead`, or the "
        "times at which it is `valid`."
    )
