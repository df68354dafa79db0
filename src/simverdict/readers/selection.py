"""The labels that `where` keeps, and the variable that a name means."""

from collections.abc import Sequence

import numpy as np

from simverdict.data.arrays import Bools
from simverdict.data.field import Hints
from simverdict.data.wording import fold, listing, quote
from simverdict.errors import InputError
from simverdict.readers.source import Source


def label_key(label: str) -> str | float:
    """Return a label without its case, or as a number if it is one, so that spellings of it compare equal."""
    try:
        return float(label) if label.strip()[-1:].isdigit() and "_" not in label else label.strip().casefold()
    except ValueError:
        return label.strip().casefold()


def choose_labels(name: str, labels: Sequence[str], wanted: Sequence[str]) -> Bools:
    """Mark the wanted labels. An exact match comes first, and a year or month stands for the dates within it."""
    exact = np.array(labels, dtype=object)
    loose = np.array([label_key(label) for label in labels], dtype=object)
    keep = np.zeros(len(labels), dtype=bool)
    for label in wanted:
        found = exact == label
        if not found.any():
            found = loose == label_key(label)
        if not found.any() and label[:4].isdecimal():
            found = np.array([other.startswith((f"{label}-", f"{label} ", f"{label}T")) for other in labels])
        if not found.any():
            raise InputError(f"`where` asks for {quote(label)} in {quote(name)}, which holds {listing(labels)}.")
        keep |= found
    return keep


def named_variable(paths: Sequence[str], source: Source, hints: Hints) -> str | None:
    """Return the one of some paths such as `group/name` that the source or else the observations name, or None.

    A whole path comes before a last part, and an exact spelling before another.
    """
    wanted = (source.variable or (None if hints.taken else hints.variable) or "").lstrip("/")
    for ending in (False, True):
        for simplify in (str, fold):
            found = [
                path for path in paths if simplify(path.rpartition("/")[2] if ending else path) == simplify(wanted)
            ]
            if len(found) > 1:
                raise InputError(f"{quote(wanted)} could mean any of {listing(found)}. Set `variable` to one of them.")
            if found:
                return found[0]
    return None
