"""Which columns of a table say where or when each row is."""

import re
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simverdict.data.arrays import Bools, Ints
from simverdict.data.field import COLUMN_NAMES, ROW_NAMES, TIME_NAMES, Hints, role_of
from simverdict.data.site_names import loose_name
from simverdict.data.wording import bare, fold, listing, quote, split_units
from simverdict.errors import InputError, StudyError
from simverdict.readers.bound_columns import named_pairs
from simverdict.readers.source import Source
from simverdict.readers.tables import Table
from simverdict.readers.text import cells, date_text

FIELDS = {
    **dict.fromkeys(("year", "years", "yr", "yyyy", "yy", "jahr", "année", "año"), "year"),
    **dict.fromkeys(("month", "mon", "mnth", "mo", "mm", "monat", "mois", "mes"), "month"),
    **dict.fromkeys(("day", "dy", "dd", "da", "tag", "jour", "día"), "day"),
    **dict.fromkeys(("doy", "dayofyear", "yday", "jday"), "doy"),
    **dict.fromkeys(("hour", "hr", "hh"), "hour"),
    "minute": "minute",
}
DATE_NAMES = frozenset({"date", "dates", "datetime", "fecha", "yyyymmdd", "yyyymm"})
MIDNIGHT = r"[ T]00:00(?::00(?:\.0+)?)?$"  # what a spreadsheet adds to a date
_POSITIONS = frozenset({"x", "y", "z", "r", "t", "depth", "distance", "position", "week", "step", "wavelength"})
_TIME_WORDS = re.compile("^(?:time|date)|stamp|datum|zeit|epoch|^(?:valid|utc|gmt)$")
_FEWEST_SORTED = 10  # fewer rows may be in order by chance
_COUNTER_NAMES = frozenset({"index", "idx", "id", "row", "x", "i", "n", "no", "#"})


def key_columns(table: Table, source: Source, hints: Hints, values: set[str], rows: Ints | None) -> list[str]:
    """Return the key that the source gives, else the observations', else the columns that say when or where.

    The columns that bound each row's time are a part of it.
    """
    pair = [table.require(name, "bounds") for name in source.bounds or ()]
    key = _key_columns(table, source, hints, values | set(pair[1:]), rows)
    if not pair and (source.stamp or len(table.names) < 3):
        return key
    free = [name for name in table.names if name not in values]
    clocks = clock_bounds(table, free)
    if not clocks and any(_holds_clocks(table, name) for name in key):
        if pair:
            raise InputError(
                "`bounds` needs the times of day in its own two columns, or in two such as `start_time` and `end_time`."
            )
        return key
    if not pair:
        pairs = [each for each in named_pairs(free) if all(_holds_dates(table, name) for name in each)]
        pairs = [each for each in pairs if _bounds_the_key(table, each, key)]
        dated = [name for name in key if _holds_dates(table, name)]
        if len(pairs) != 1 and not (clocks and len(dated) == 1):
            return key
        pair = list(pairs[0]) if len(pairs) == 1 else dated
    when = [name for name in key if _holds_dates(table, name) or _holds_clocks(table, name) or is_date_field(name)]
    return [*(name for name in key if name not in (*when, *pair)), *clocks, *pair]


def bound_columns(table: Table, key: list[str], source: Source) -> list[str]:
    """Return the columns of the first and the last date of each row's interval, if a key from `key_columns` has them.

    They are one and the same where a start and an end time stand beside a single date.
    """
    if source.bounds:
        return key[-2:]
    if source.stamp:
        return []
    if tuple(key[-2:]) in named_pairs(key) and all(_holds_dates(table, name) for name in key[-2:]):
        return key[-2:]
    return key[-1:] * 2 if clock_bounds(table, key) and _holds_dates(table, key[-1]) else []


def clock_bounds(table: Table, names: list[str]) -> list[str]:
    """Return the two columns of the times of day at which each row's interval starts and ends, or none."""
    pairs = [pair for pair in named_pairs(names) if all(_holds_clocks(table, name) for name in pair)]
    return list(pairs[0]) if len(pairs) == 1 else []


def _holds_clocks(table: Table, name: str) -> bool:
    return bool(date_text.is_clock(_first_text(table, name)))


def _holds_dates(table: Table, name: str) -> bool:
    if "year" in bare(name) and not is_date_field(name) and any(name in pair for pair in named_pairs(table.names)):
        return all(re.fullmatch(r"[12]\d{3}", text) for text in table.sample(name, 50))
    return bool(date_text.is_date(_first_text(table, name))) or holds_compact_dates(table, name)


def _bounds_the_key(table: Table, pair: tuple[str, str], key: list[str]) -> bool:
    """Return whether a start and an end are in the key, or have one interval for each of its dates."""
    if bare(pair[0]) in bare(pair[1]):  # beside a plain `date`, an end may be that of the whole record
        starts, ends = (len(cells.as_text(table.column(name)).unique()) for name in pair)
        return pair[0] in key and 2 * ends > starts
    if set(pair) & set(key) or not key:
        return True
    dated = [name for name in key if _holds_dates(table, name) or FIELDS.get(bare(name)) == "year"]
    if len(dated) != 1:
        return False
    when = [cells.as_text(table.column(name)) for name in key if name in dated or is_date_field(name)]
    starts = cells.as_text(table.column(pair[0]))
    together = [pc.binary_join_element_wise(*texts, " ") for texts in (when, [starts], [*when, starts])]
    return len({len(each.unique()) for each in together}) == 1


def _key_columns(table: Table, source: Source, hints: Hints, values: set[str], rows: Ints | None) -> list[str]:
    if source.key:
        return list(dict.fromkeys(table.require(name, "key") for name in source.key))
    free = [name for name in table.names if name not in values]
    if len(table.names) == 1:
        return []
    if hints.variable and table.names == [*hints.key, hints.variable] and values <= {hints.variable} and table.headed:
        return list(hints.key)  # most runs are laid out just as the observations are
    theirs = [table.find(name) or table.find(split_units(name)[0]) for name in hints.key]
    when = time_columns(table, free, theirs)
    shared = [name for name in theirs if name and name in free and name not in when]
    shared = [name for name in shared if not (when and (is_date_field(name) or _unnamed(table, name, hints)))]
    if hints.spatial and not any(bare(name) in ROW_NAMES for name in shared):
        shared += coordinate_columns(free)
    # The observations' `t` or `step` is this table's time, whatever other dates it has.
    if hints.key and len(shared) == len(hints.key):
        return list(dict.fromkeys(shared))
    if hints.sites and not shared:
        shared = _site_column(table, [name for name in free if name not in when], hints.sites)
    if not (when or hints.key or hints.by_row or hints.replicates):
        return _position_column(table, free, rows, valued=bool(values))
    return list(dict.fromkeys(shared + when))


def _unnamed(table: Table, name: str, hints: Hints) -> bool:
    """Two columns that have no name are not alike for that: one may be dates, and the other a row's number."""
    return (name in table.unnamed or not table.headed) and not (hints.sites and not table.counts_rows(name))


def _site_column(table: Table, names: list[str], sites: tuple[str, ...]) -> list[str]:
    """The column that holds the observed sites under another name: `station` for `site`."""
    known = set(map(loose_name, sites))
    names = [name for name in names if role_of(name, numeric=table.is_numeric(name)) == "place"]
    return [name for name in names if known.intersection(map(loose_name, table.sample(name)))][:1]


def _position_column(table: Table, names: list[str], rows: Ints | None, *, valued: bool) -> list[str]:
    """The one column that is named as a position, if it orders the rows. Values that are not named follow it."""
    found = [name for name in (names if valued else names[:1]) if bare(name) in _POSITIONS]
    if len(found) != 1 or not _orders(table, found[0], rows):
        return []
    counter = found[0] == "X" and table.counts_rows(found[0])  # R's name for its index
    followed = any(table.is_numeric(name) and table.sample(name) for name in names[1:])
    return found if not counter and (valued or (followed and not coordinate_columns(names))) else []


def _orders(table: Table, name: str, rows: Ints | None) -> bool:
    """Whether a column's numbers rise or fall from row to row."""
    try:
        numbers = table.numbers(name, rows=rows)
    except InputError:
        return False
    steps = np.diff(numbers[~np.isnan(numbers)])
    return steps.size > 1 and bool((steps > 0).all() or (steps < 0).all())


def is_index(table: Table, name: str) -> bool:
    """Return whether a column only numbers the rows, as the index that R or pandas writes does."""
    if name in table.unnamed:
        return name == table.names[0] or all(text.isdecimal() for text in table.sample(name))
    return name == table.names[0] and fold(name) in _COUNTER_NAMES and table.counts_rows(name)


def unused_keys(table: Table, names: list[str], rows: Ints | None) -> tuple[tuple[str, int], ...]:
    """Return each column that could be a key, with its checksum: coordinates, distinct labels and ordered numbers."""
    found, together = [], _ordering_together(table, names, rows)
    for name in names:
        if table.names.count(name) > 1 or not table.sample(name, 20):
            continue
        if is_index(table, name) and name != "x" and table.counts_rows(name):
            continue
        text = cells.as_text(cells.take(table.column(name), rows))
        labels = role_of(name, numeric=table.is_numeric(name)) == "place" and 2 * len(text.unique()) > len(text)
        if (
            labels
            or is_named_as_time(name)
            or bare(name) in _POSITIONS | ROW_NAMES | COLUMN_NAMES
            or name in together
            or _orders(table, name, rows)
        ):
            found.append((name, _checksum(text)))
    return tuple(found)


def _ordering_together(table: Table, names: list[str], rows: Ints | None) -> list[str]:
    """The first columns of numbers, if the rows are sorted by them as by a day and an hour, and none comes twice."""
    numeric = [name for name in names if table.names.count(name) == 1 and table.is_numeric(name)][:6]
    tied: Bools | bool = True
    for at, name in enumerate(numeric):
        try:
            steps = np.diff(table.numbers(name, rows=rows))
        except InputError:
            break
        if steps.size < _FEWEST_SORTED or (tied & ~(steps >= 0)).any():
            break
        if not (tied := tied & (steps == 0)).any():
            return numeric[: at + 1]
    return []


def _checksum(text: pa.Array) -> int:
    try:
        return zlib.crc32(np.asarray(text.cast(pa.float64())).astype(np.float32).tobytes())
    except pa.ArrowInvalid:
        return zlib.crc32("\n".join(text.to_pylist()).encode())


def refuse_ignored_key(table: Table, hints: Hints, values: set[str], rows: Ints | None) -> None:
    """Stop if both sides have a column that could be the key and is not used, unless their rows agree in it."""
    shared = []
    for name, checksum in hints.unused:
        ours = table.find(name) or table.find(split_units(name)[0])
        if ours is None or ours in values or (name.startswith("column ") and not unused_keys(table, [ours], rows)):
            continue
        if not (hints.by_row and checksum == _checksum(cells.as_text(cells.take(table.column(ours), rows)))):
            shared.append(name)
    if shared:
        raise ask_for_key(f"Both the observations and the runs have {listing(shared)}, which could say")
    if not hints.by_row and any(is_named_as_time(name) for name in table.names if name not in values):
        refuse_unread_times(tuple(each for each in hints.unused if is_named_as_time(each[0])))


def refuse_unread_times(unused: tuple[tuple[str, int], ...]) -> None:
    """Stop if a run has times, and observations without a key have an `unused` column that may hold theirs."""
    names = [
        name
        for name, _ in unused
        if is_named_as_time(name) or role_of(name, numeric=True) not in ("place", "row", "column")
    ]
    if names:
        raise ask_for_key(
            f"The runs have times, and none were recognised in the observations, where {listing(names)} could say"
        )


def ask_for_key(cause: str) -> StudyError:
    """Return the error that asks for `key`, which completes the sentence that `cause` begins."""
    return StudyError(
        f"{cause} which values belong together. Set `key` to the column or columns that do, or "
        "`compare: distribution` if the values are samples that have no order."
    )


def coordinate_columns(names: list[str]) -> list[str]:
    """Return the columns that are named as x and y, or none unless both are there."""
    pair = [[name for name in names if bare(name) in known] for known in (COLUMN_NAMES, ROW_NAMES)]
    return [found[0] for found in pair] if all(pair) else []


def is_named_as_time(name: str) -> bool:
    """Return whether a name suggests times, such as `timestamp`, whatever the form of its values."""
    return _TIME_WORDS.search(bare(name)) is not None


def is_date_field(name: str) -> bool:
    """Return whether a column is named as a part of a date, such as the year or the hour."""
    return bare(name) in FIELDS


def holds_compact_dates(table: Table, name: str) -> bool:
    """Return whether a column has `date` or `time` in its name, and holds dates such as 20200131 or 202001311230."""
    if "date" not in bare(name) and "time" not in bare(name):
        return False
    some = table.sample(name, 50)
    return bool(some) and all(len(text) >= 8 and date_text.is_compact_date(text) for text in some)


def time_columns(table: Table, names: list[str], preferred: list[str | None]) -> list[str]:
    """Return those of the columns that together say when each row is. `preferred` are the observations' own."""
    fields = {FIELDS[bare(name)]: name for name in reversed(names) if is_date_field(name)}
    named = [name for name in names if bare(name) in TIME_NAMES | DATE_NAMES and not is_date_field(name)]
    firsts = {name: _first_text(table, name) for name in names}
    dated = [name for name in names if date_text.is_date(firsts[name])]
    dated = dated or ([] if named or "year" in fields else [each for each in names if holds_compact_dates(table, each)])
    dated = [name for name in named if name in dated or bare(name) in DATE_NAMES] or dated
    clocks = [name for name in names if date_text.is_clock(firsts[name])]
    if dated:
        date = dated[0] if len(dated) == 1 else _only_date(table, dated, preferred)
        hours = clocks or ([fields["hour"]] if "hour" in fields else [])
        timed = date_text.has_clock(firsts[date]) and not (hours and _all_midnight(table, date, firsts[date]))
        return [date] + ([] if timed else hours[:1])
    if "year" in fields and (len(fields) > 1 or not named):
        wanted = ("year", "month", "day") if "month" in fields else ("year", "doy" if "doy" in fields else "day")
        found = [fields[field] for field in wanted if field in fields]
        # Beside nothing but a year, `mm` is a depth of rain.
        if len(found) < len(table.names) or bare(found[-1]) != "mm":
            return found + [fields[field] for field in ("hour", "minute") if field in fields and len(found) > 1]
        return found[:-1]
    return named[:1] or [name for name in fields.values() if bare(name) in TIME_NAMES]


def _only_date(table: Table, dated: list[str], preferred: list[str | None]) -> str:
    """Of several columns of dates: the observations' own, else the one that tells most rows apart."""
    dated = [name for name in dated if name in preferred] or dated
    ends = {last for _, last in named_pairs(dated)}  # an interval goes by its start
    dated = [name for name in dated if name not in ends]
    texts = {name: cells.as_text(table.column(name)) for name in dated}
    sizes = {name: len(text.unique()) for name, text in texts.items()}
    first, *others = [name for name in dated if 2 * sizes[name] > max(sizes.values())]
    if any(texts[name] != texts[first] for name in others):
        raise InputError(
            f"Any of its columns {listing([first, *others])} could date a row. Set `key` to one, as {quote(first)}; "
            "or `bounds` to two, if each value covers the time between them."
        )
    return first


def _all_midnight(table: Table, name: str, first: str) -> bool:
    return bool(
        re.search(MIDNIGHT, first)
        and pc.all(pc.match_substring_regex(cells.as_text(table.column(name)), MIDNIGHT)).as_py()
    )


def _first_text(table: Table, name: str) -> str:
    column = table.column(name)
    is_text = column.type == pa.string()
    if not is_text and cells.holds_numbers(column):
        return "0"
    first = (column[0].as_py() or "").strip() if is_text else ""
    return next(iter(table.sample(name)), "") if cells.is_missing(first) else first
