"""How far ahead a forecast looks, in units that may differ between runs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from simverdict.data.wording import listed, number_text

SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
MONTHS = {"month": 1, "year": 12}


class Lead(NamedTuple):
    """The time from a forecast's start to the time for which it is valid."""

    value: float
    unit: str  # a key of `SECONDS` or `MONTHS`; empty where the times are plain numbers

    def to(self, unit: str) -> "Lead":
        """Return the lead in another unit, which `common_unit` gave."""
        return Lead(round(self.value * in_unit(self.unit, unit), 9), unit)

    @property
    def number(self) -> float:
        """The value, as a whole number if it is one."""
        return int(self.value) if float(self.value).is_integer() else self.value

    @property
    def text(self) -> str:
        """The lead with its unit, as in "3 days"."""
        return spell_leads([self])


def in_unit(unit: str, wanted: str) -> float:
    """Return how many of the `wanted` unit make one `unit`."""
    lengths = SECONDS | MONTHS | {"": 1}
    return lengths[unit] / lengths[wanted]


def common_unit(units: Iterable[str]) -> str | None:
    """Return the unit in which to give leads of these units: theirs, or else hours or months. None if there is none."""
    distinct = set(units)
    if len(distinct) == 1:
        return distinct.pop()
    return "hour" if distinct <= SECONDS.keys() else "month" if distinct <= MONTHS.keys() else None


def spell_leads(leads: Sequence[Lead], among: Sequence[Lead] = ()) -> str:
    """Write rising leads of one unit, as in "1 and 4 to 9 days". Those that follow each other `among` make a range."""
    places, stretches = {lead: at for at, lead in enumerate(among)}, list[list[Lead]]()
    for lead in leads:
        if stretches and lead in places and places.get(stretches[-1][-1]) == places[lead] - 1:
            stretches[-1].append(lead)
        else:
            stretches.append([lead])
    texts: list[str] = []
    for own in stretches:
        numbers = [number_text(each.value) for each in own]
        texts += [f"{numbers[0]} to {numbers[-1]}"] if own[2:] else numbers
    unit = leads[0].unit
    return listed(texts, len(texts)) + (unit and f" {unit}{'s' * (texts != ['1'])}")
