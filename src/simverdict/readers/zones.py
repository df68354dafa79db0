"""The time zones that a table states: in a column such as the USGS's `tz_cd`, or in the header of its times."""

import re
from dataclasses import replace

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Ints
from simverdict.data.wording import bare, quote
from simverdict.errors import InputError
from simverdict.readers.source import Source, zone_named
from simverdict.readers.tables import Table
from simverdict.readers.text import cells, date_text
from simverdict.readers.time_axis import ParsedDates

_NAMES = frozenset({"tzcd", "tz", "timezone", "utcoffset", "gmtoffset"})
_HOURS = {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "HDT": -9}
_HOURS |= {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3}
_USGS_HOURS = _HOURS | {"AST": -4, "ADT": -3, "CST": -6, "CDT": -5, "PST": -8}  # these mean other zones elsewhere
_IN_HEADER = re.compile(
    rf"(?<![A-Za-z])(?:(?i:utc|gmt) ?(?P<offset>[-+−]\d[\d:.]*)?|(?P<name>{'|'.join(_USGS_HOURS)}))[\s)\]]*$"
)


def zone_column(table: Table) -> str | None:
    """Return the name of the column that gives each row's time zone, or None."""
    return next((name for name in table.names if bare(name) in _NAMES), None)


def with_zones(written: ParsedDates, table: Table, source: Source, rows: Ints | None) -> ParsedDates:
    """Give times of day the offsets that their rows state. `timezone` stands in for a zone not understood."""
    name = zone_column(table)
    if name is None or written.offsets is not None or not np.ptp(written.stamps % dates.DAY):
        return written
    zones, codes = cells.distinct(cells.as_text(cells.take(table.column(name), rows)))
    if all(map(cells.is_missing, zones)):
        return written
    offsets = np.zeros(codes.size, dtype=np.int64)
    for code, zone in enumerate(zones):
        here = codes == code
        found = _offsets(zone, written.stamps[here], _USGS_HOURS if bare(name) == "tzcd" else _HOURS)
        if found is None and source.timezone:
            return written
        if found is None:
            raise InputError(
                f"{table.locator(name, rows)(int(here.argmax()))} holds {quote(zone)}, which names no one time zone. "
                'Set `timezone`, such as "-06:00" or America/Chicago.'
            )
        offsets[here] = found
    return replace(written, offsets=offsets)


def with_zone_of_header(written: ParsedDates, header: str, source: Source) -> ParsedDates:
    """Give times the zone that their header states, as `time (UTC)`, `GMT-07:00` and `time_EST` do."""
    found = _IN_HEADER.search(header)
    if not found or written.offsets is not None:
        return written
    if not (zone := found["offset"] or found["name"]):
        return replace(written, utc=True)
    if source.timezone or not np.ptp(written.stamps % dates.DAY):
        return written
    if (offsets := _offsets(zone.replace("−", "-"), written.stamps, _HOURS)) is None:
        raise InputError(
            f"Its header {quote(header.strip())} names no one time zone. "
            'Set `timezone`, such as "-06:00" or America/Chicago.'
        )
    return replace(written, offsets=np.zeros_like(written.stamps) + offsets)


def _offsets(zone: str, stamps: Ints, hours: dict[str, int]) -> Ints | int | None:
    if zone.upper() in hours:
        return hours[zone.upper()] * 3_600_000
    if date_text.is_offset(zone):
        return date_text.offset_of(zone)
    try:
        if "/" not in zone:
            number = float(zone.removeprefix("UTC").removeprefix("GMT"))
            return round(number * 3_600_000) if abs(number) <= 14 else None
        zone_named(zone)
    except ValueError:
        return None
    axis, codes = ParsedDates(stamps).on_axis("", Source(path="-", timezone=zone))
    assert axis.times and axis.times.offsets is not None
    return axis.times.offsets[codes]
