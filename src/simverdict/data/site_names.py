"""Which observed site a name means."""

from collections import Counter
from collections.abc import Iterable

from simverdict.data.wording import fold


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
