"""Lining up what an input holds with the observed field that it belongs to, site by site or all at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from simverdict.data.field import Coordinates, Field, Lazy, Part
from simverdict.data.site_names import SiteNames
from simverdict.data.wording import listing
from simverdict.errors import InputError
from simverdict.prepare import sites as by_site
from simverdict.prepare.members import MemberReader
from simverdict.prepare.pairing import align
from simverdict.prepare.reading import RunReader
from simverdict.prepare.runs import Fault, PreparedRun
from simverdict.prepare.settings import Preparation
from simverdict.ranking.scoring.target import Target, within
from simverdict.readers.formats import Input
from simverdict.readers.source import Source

ALL_FIELDS = -1


class AtField(NamedTuple):
    """One set of values after the steps, or why it cannot be used."""

    field: int  # of the target; `ALL_FIELDS` for a fault that concerns them all
    run: PreparedRun | Fault


class FieldReader:
    """Reads single sets of values for a target, whose sites may be in one field or in one each."""

    def __init__(self, target: Target, preparation: Preparation) -> None:
        self.target, self._preparation = target, preparation
        fields = zip(target.fields, target.field_spans, strict=True)
        self._readers = [RunReader(field, within(preparation, span)) for field, span in fields]
        self._fields: dict[str, list[int]] = defaultdict(list)  # none for a site that was left out
        for number, name in enumerate(target.field_names):
            self._fields[name].append(number)
        self._names, self._is_whole = SiteNames(target.field_names), not target.field_names[0]

    def read(
        self, files: Sequence[Input], sites: Sequence[str], source: Source, holds_observed: bool, together: bool = False
    ) -> Iterator[AtField]:
        """Yield each run in the files, for each field. `sites` holds each file's site, where its path says.

        With `together`, the runs are members, and may come as one that is named `ALL_MEMBERS`.
        """
        try:
            if self._is_whole != bool(sites):
                for field in self._fields[sites[0] if sites else ""]:
                    reader = self._member_readers[field] if together else self._readers[field]
                    for run in reader.read(files, source, holds_observed=holds_observed):
                        yield AtField(field, run)
                        del run  # or it is still held while the next is read
            elif sites:
                yield from self._joined(files, sites, source, holds_observed)
            else:
                for part in self._reader_of_all_sites.parts(files, source, holds_observed):
                    yield from self._split(part)
        except InputError as error:
            yield AtField(ALL_FIELDS, Fault(None, str(error)))

    def describe(self, files: Sequence[Input], sites: Sequence[str], source: Source, holds_observed: bool) -> str:
        """Say how the files are read, in a sentence or two."""
        reader, files = self._reader_for(files, sites)
        return reader.describe(files, source, holds_observed=holds_observed)

    def names_in(
        self, files: Sequence[Input], sites: Sequence[str], source: Source, holds_observed: bool
    ) -> list[str | None]:
        """Return the names of the runs that these files hold, without loading any."""
        reader, files = self._reader_for(files, sites)
        return [part.name for part in reader.parts(files, source, holds_observed)]

    def _reader_for(self, files: Sequence[Input], sites: Sequence[str]) -> tuple[RunReader, Sequence[Input]]:
        if self._is_whole != bool(sites):
            return self._readers[next(iter(self._fields[sites[0] if sites else ""]), 0)], files
        return (self._reader_of_one_site, files[:1]) if sites else (self._reader_of_all_sites, files)

    def _split(self, part: Part) -> Iterator[AtField]:
        name = part.name
        try:
            lazy = part.open()
            if align.samples(lazy.header.coords, self._preparation):
                opened = replace(part, load=Lazy(lambda: lazy))
                yield from (AtField(number, reader.prepare(opened)) for number, reader in enumerate(self._readers))
                return
            field = lazy.whole
            if not by_site.has_sites(field.coords, declared=True):
                raise InputError(
                    f"It holds {field.coords.describe()}, but the observations are of several sites. Put `{{site}}` in "
                    "its path, set its `site_columns`, or give it a `key` such as `[station, date]`."
                    + " To sample its maps at the sites, set `regrid`."
                    * field.coords.has_maps
                )
            pieces = {self._names.find(site): piece for site, piece in by_site.split_by_site(field).items()}
            if not pieces.keys() - {None}:
                raise InputError(f"It has none of the observed sites, {listing(self.target.field_names, 5)}.")
        except InputError as error:
            yield AtField(ALL_FIELDS, Fault(name, str(error)))
            return
        for site, piece in pieces.items():
            for number in self._fields[site] if site else ():
                yield AtField(number, self._readers[number].line_up(name, piece))

    def _joined(
        self, files: Sequence[Input], sites: Sequence[str], source: Source, holds_observed: bool
    ) -> Iterator[AtField]:
        """Under `combine: pooled`, a run's files for each site are one field."""
        fields: dict[str | None, dict[str, Field]] = defaultdict(dict)
        for site in dict.fromkeys(sites):
            own = [file for file, at in zip(files, sites, strict=True) if at == site]
            for part in self._reader_of_one_site.parts(own, source, holds_observed):
                fields[part.name][site] = part.load()
        for name, of_sites in fields.items():
            joined = by_site.join_sites(of_sites)
            yield from (AtField(field, reader.line_up(name, joined)) for field, reader in enumerate(self._readers))

    @cached_property
    def _member_readers(self) -> list[RunReader]:
        return [MemberReader(each.observed, each.preparation) for each in self._readers]

    @cached_property
    def _reader_of_all_sites(self) -> RunReader:
        stored = self.target.fields[0].stored
        assert self.target.site_axis is not None
        return self._reader_like(replace(stored, axes=(self.target.site_axis, *stored.axes), cells=None))

    @cached_property
    def _reader_of_one_site(self) -> RunReader:
        stored = self.target.fields[0].stored
        return self._reader_like(
            replace(stored, axes=tuple(at for at in stored.axes if at.role != "place"), cells=None)
        )

    def _reader_like(self, coords: Coordinates) -> RunReader:
        """Return a reader that only finds a file's key and variable, as if the observations had these coordinates."""
        observed = self.target.fields[0]
        return RunReader(replace(observed, as_read=replace(observed.as_read, coords=coords)), self._preparation)
