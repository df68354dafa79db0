"""The periods of a study, which may differ from site to site."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from simverdict.data.options import Span
from simverdict.data.site_names import loose_name
from simverdict.data.wording import fold, listing, quote
from simverdict.errors import InputError, StudyError
from simverdict.study.analysis import Analysis
from simverdict.study.messages import did_you_mean

if TYPE_CHECKING:
    import pandas as pd

    from simverdict.readers.source import TableSource

COLUMNS = ("site", "period", "first", "last")


class Periods:
    """The first and last dates of each named period, for all sites or for each. A name's case does not count."""

    def __init__(self, given: "dict[str, Span] | Path | TableSource | pd.DataFrame | None") -> None:
        self._for_all = given if isinstance(given, dict) else {}
        self._by_site: dict[str, dict[str, Span]] = {}
        spellings: dict[str, str] = {}
        for site, name, first, last in [] if given is None or isinstance(given, dict) else _rows(given):
            period = spellings.setdefault(fold(name), name)
            if self._by_site.setdefault(site, {}).setdefault(period, (first, last)) != (first, last):
                raise StudyError(f"`periods`: {quote(site)} has two rows for {quote(period)}.")

        self.names = [*self._for_all, *spellings.values()]
        self._spellings: dict[str, list[str]] = {}
        for site in self._by_site:
            self._spellings.setdefault(loose_name(site), []).append(site)

    @property
    def are_by_site(self) -> bool:
        """Whether the periods come from a table that gives each site its own."""
        return bool(self._by_site)

    def at(self, site: str) -> dict[str, Span]:
        """Return a site's periods. `Avon` and `avon` are one site, unless the table gives them the same period."""
        rows = [row for name in self._spellings.get(loose_name(site), ()) for row in self._by_site[name].items()]
        if len(dict(rows)) == len(set(rows)):
            return dict(rows) or self._for_all
        if site not in self._by_site:
            raise StudyError(f"`periods`: {quote(site)} could be any of {listing(self._spellings[loose_name(site)])}.")
        return self._by_site[site]


def _rows(given: "Path | TableSource | pd.DataFrame") -> list[tuple[str, ...]]:
    from simverdict.readers.small_tables import iso_dates, small_table

    with small_table(given, "periods") as (table, source):
        if lacking := [name for name in COLUMNS if not table.find(name)]:
            raise InputError(f"The table needs the columns {listing(COLUMNS)}, and lacks {listing(lacking)}.")
        names = [table.require(name, "periods") for name in COLUMNS]
        for name in names:
            if "" in (texts := table.text(name)):
                raise InputError(f"{table.locator(name)(texts.index(''))} is empty.")
        return list(zip(*map(table.text, names[:2]), *iso_dates(table, names[2:], source), strict=True))


def ranking_period_of(periods_by_target: Sequence[Sequence[str]], analyses: Sequence[Analysis]) -> str:
    """Return the name of the period that ranks, given the periods in which each target has observations."""
    periods = list(dict.fromkeys(period for each in periods_by_target for period in each if period))
    analysis = analyses[0]  # `rank_on` is the same in all
    if any(each.periods is not None for each in analyses) and not periods:
        raise StudyError("`periods` needs dates, and the observations have none. Name them in `key`.")
    named = [each for each in periods if each == analysis.rank_on]
    named += [each for each in periods if fold(each) == fold(analysis.rank_on or "")]
    if analysis.rank_on and not named:
        choice = f"The periods are {', '.join(periods)}." if periods else "The study has no `periods`."
        raise StudyError(
            f"`rank_on: {analysis.rank_on}` names no period.{did_you_mean(analysis.rank_on, periods)} {choice}"
        )
    period = next(iter(named or periods), "")
    if any(period not in each and "" not in each for each in periods_by_target):
        raise StudyError(f"A target has `periods` of its own, but not `{period}`, which is the one that ranks.")
    return period
