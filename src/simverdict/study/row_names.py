"""Which run each row of a parameter table is about."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath

from simverdict.readers.sidecars import stem


def runs_of_rows(labels: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Return the run's name for each label that gives a run's name or its file.

    Case does not count, unless it tells two runs apart or the run has a row in its own spelling.
    """
    known, found, others = set(names), {}, []
    for label in labels:
        name = label if label in known else stem(PurePath(label).name)
        if name in known:
            found[label] = name
        else:
            others.append((label, name))
    if others:
        counts = Counter(name.casefold() for name in known)
        free = {name.casefold(): name for name in known - set(found.values()) if counts[name.casefold()] == 1}
        for label, name in others:
            if run := free.get(label.casefold()) or free.get(name.casefold()):
                found[label] = run
    return found
