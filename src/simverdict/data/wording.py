"""Matching names loosely, and the small phrases that messages are made of."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_BRACKETED = re.compile(r"(.*?\S)\s*[(\[]([^\[\]]{1,40})[)\]]")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Return a name without its case, spaces and underscores, so that spellings of it compare equal."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


@lru_cache(maxsize=4096)
def split_units(name: str) -> tuple[str, str | None]:
    """Split a name such as `Flow (m3/s)` into `Flow` and `m3/s`. The units are None if it has no brackets."""
    found = _BRACKETED.fullmatch(name) if len(name) < 200 else None
    return (found[1], found[2].strip()) if found else (name, None)


@lru_cache(maxsize=1024)
def bare(name: str) -> str:
    """Return a name without its bracketed units, case, spaces and underscores."""
    return fold(split_units(name)[0])


def count(number: int, noun: str) -> str:
    """Write a number with its noun, such as `1 run` or `1,200 runs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quote(text: str) -> str:
    """Put a user's text in backticks for a message, cut to 60 characters and with unprintable ones as spaces."""
    shown = text[:60]
    if not shown.isprintable():
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
    return f"`{shown}{'…' if len(text) > 60 else ''}`"


def listing(names: Sequence[str], most: int = 12) -> str:
    """Write up to `most` names in backticks with commas between, and then how many more there are."""
    shown = ", ".join(quote(name) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def number_text(value: float) -> str:
    """Write a data value for a message: to 15 significant digits if it is whole, and otherwise to 10."""
    return f"{value:.15g}" if float(value).is_integer() else f"{value:.10g}"


def not_found(kind: str, name: str, setting: str, names: Sequence[str]) -> str:
    """Write the message that an input has no column or other `kind` called `name`, with the names that it has."""
    nearest = difflib.get_close_matches(name, names[:1000], n=1)
    suggestion = f" Did you mean {quote(nearest[0])}?" if nearest else ""
    return f"It has no {kind} {quote(name)}, which `{setting}` names. It has {listing(names) or 'none'}.{suggestion}"


def listed(names: Sequence[str], shown: int = 5) -> str:
    """Join one or more names as in a sentence, `a, b and c`. A long list ends after `shown` with how many more."""
    comma = "; " if any(re.search(r",(?!\d{3})", name) for name in names) else ", "  # but for that of 1,000
    if len(names) > shown + 1:
        names = [*names[:shown], f"{len(names) - shown:,} more"]
    return names[0] if len(names) == 1 else f"{comma.join(names[:-1])}{comma.strip(', ')} and {names[-1]}"


def ordinal(place: int) -> str:
    """Write a place in a ranking as `1st`, `2nd`, `3rd` and so on."""
    ending = "th" if 10 <= place % 100 <= 20 else {1: "st", 2: "nd", 3: "rd"}.get(place % 10, "th")
    return f"{place:,}{ending}"
