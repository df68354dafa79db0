"""Which observed site a name means."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from simverdict.data.wording import fold

if TYPE_CHECKING:
    from simverdict.data.arrays import Ints


class SiteNames:
    """Names to look up, in which case, spaces and leading zeros count only where they tell two apart."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = set(names)
        counts = Counter(map(loose_name, self._exact))
        self._loose = {loose_name(name): name for name in self._exact if counts[loose_name(name)] == 1}

    def find(self, name: str) -> str | None:
        """Return the known name that another spelling means, or None."""
        return name if name in self._exact else self._loose.get(loose_name(name))


def loose_name(name: str) -> str:
    """Return a site's name without its case, its spaces and the leading zeros that a spreadsheet strips."""
    return fold(name).lstrip("0")


def without_case(name: str) -> str:
    """Return a name in one case, and in letters of one width."""
    return unicodedata.normalize("NFKC", name).casefold()


def in_one_case(names: Sequence[str], codes: "Ints", others: Sequence["Ints"]) -> "Ints":
    """Return each row's position among `names`, where those that differ only in case take the commonest spelling.

    They stay apart if case alone tells two rows apart, whose codes in the `others` of the key are the same.
    """
    import numpy as np  # listing the runs needs none

    spellings: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        spellings.setdefault(without_case(name), []).append(at)
    for alike in (each for each in spellings.values() if len(each) > 1):
        rows = np.flatnonzero(np.isin(codes, alike))
        keys = np.unique(np.column_stack([each[rows] for each in (codes, *others)]), axis=0)
        if others and len(np.unique(keys[:, 1:], axis=0)) == len(keys):
            codes = codes.copy()
            codes[rows] = np.bincount(codes[rows]).argmax()
    return codes
