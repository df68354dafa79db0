"""Any file or object as the runs that it holds.

Each module here declares a format. The planner imports them all, so each imports its libraries inside its function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.registry import Format, Reader, all_formats

if TYPE_CHECKING:
    from simverdict.data.field import Field, Hints, LazyField, Part
    from simverdict.readers.own import OwnReader
    from simverdict.readers.source import Source


def libraries() -> tuple[str, ...]:
    """Return the names of the libraries that any format reads with."""
    return tuple(sorted({name for each in all_formats() for name in each.libraries}))


class Input(Protocol):
    """A file or a notebook's object, which hands out the runs that it holds."""

    @property
    def label(self) -> str:
        """How messages name it; empty for an object."""

    def parts(self, source: Source, hints: Hints) -> Iterator[Part]:
        """Yield each run that the source selects, yet to be loaded."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *error: Any) -> None: ...


class InputFile:
    """A file that is opened once, however many targets ask for its values. Load its parts before closing it."""

    def __init__(self, path: Path | str) -> None:
        self.label = str(path)
        self.content: bytes | None = None  # for whoever has read all of it already to set
        self._format: Format | None = None
        self._opened: tuple[AbstractContextManager[Reader], Reader] | None = None
        self._loaders: list[tuple[Source, Hints, Part]] = []
        self._own: dict[str, OwnReader] = {}
        self._only: tuple[tuple[object, object], Callable[[str], bool]] | None = None

    def keep_to(self, source: Source, is_wanted: Callable[[str], bool]) -> None:
        """Pass over the runs that are not wanted, by the names that this source's `by` or `columns` gives them."""
        self._only = (source.by, source.columns), is_wanted

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()

    def close(self) -> None:
        """Close the file, and let go of what was read from it."""
        self._loaders.clear()
        while self._own:
            self._own.popitem()[1].close()
        opened, self._opened, self.content = self._opened, None, None
        if opened:
            opened[0].__exit__(None, None, None)

    @cached_property
    def path(self) -> Path:
        """Where the file is."""
        return Path(self.label)

    @property
    def format(self) -> Format:
        """The file's format, as its first bytes show it."""
        self._format = self._format or files.format_of(self.path if self.content is None else self.content)
        return self._format

    def failure_of(self, source: Source) -> str | None:
        """Return how the source's own `reader` failed on this file, if it has."""
        return self._own[source.reader].failure if source.reader in self._own else None

    def _reader_for(self, source: Source) -> Reader:
        if source.reader:
            from simverdict.readers.own import OwnReader

            if source.reader not in self._own:
                self._own[source.reader] = OwnReader(self.path, source)
            return self._own[source.reader]
        # To ignore one of these would compare other values than were meant.
        found = self.format
        for option in ("columns", "by", "where", "rows", "site_columns", "bounds"):
            if option not in found.options and getattr(source, option):
                raise InputError(f"It is {found.label}, to which `{option}` does not apply.")
        if not self._opened:
            opening = found.open(self.content if found.takes_bytes and self.content else self.path)
            self._opened = opening, opening.__enter__()
        return self._opened[1]

    def parts(self, source: Source, hints: Hints) -> Iterator[Part]:
        """Yield each run that the source selects, yet to be loaded."""
        if source.by and source.columns:
            raise InputError(
                "Both `by` and `columns` are set. A file holds its runs in one way or the other: keep one."
            )
        for part in self._reader_for(source)(source, hints):
            if (
                part.name
                and self._only
                and self._only[0] == (source.by, source.columns)
                and not self._only[1](part.name)
            ):
                continue
            yield part if part.name is not None else self._read_once(part, source, hints)

    def _read_once(self, part: Part, source: Source, hints: Hints) -> Part:
        """Share a file's only run among those who read it alike. A file of many runs may not fit in memory."""
        for other_source, other_hints, other in self._loaders:
            alike = other.variable == part.variable and replace(other_hints, variable=hints.variable) == hints
            if alike and other_source.model_dump_json() == source.model_dump_json():
                return replace(part, load=other.load)
        self._loaders.append((source, hints, part := part.remembered()))
        return part


def open_file(source: Source) -> Input:
    """Open the file at a source's path."""
    return InputFile(Path(source.path))


def file_parts(path: Path, source: Source, hints: Hints) -> Iterator[Part]:
    """Yield the runs in a file. Load each before asking for the next, as the file closes after the last."""
    with InputFile(path) as file:
        yield from file.parts(source, hints)


def object_field(data: Any, hints: Hints, *, paired: bool) -> Field:
    """Read a list, an array, a pandas Series or one-column DataFrame, or an xarray object, without changing it."""
    return open_object(data, hints, paired=paired).whole


def open_object(data: Any, hints: Hints, *, paired: bool) -> LazyField:
    """Return an object's coordinates and facts. The values of an xarray object are read on demand."""
    from simverdict.data.field import LazyField
    from simverdict.readers import npy, source

    plain = source.Source(path="-")
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "xugrid" in packages:
        data, packages = _with_its_mesh(data), {"xarray"}
    if "xarray" in packages:
        from simverdict.readers.netcdf import open_xarray

        return open_xarray(data, hints)
    if "pandas" in packages and hasattr(data, "index"):
        from simverdict.readers.series import series_field

        return LazyField(series_field(data, plain, hints, paired=paired))
    return LazyField(npy.array_field(npy.own_copy(data), plain, "an array"))


def _with_its_mesh(data: Any) -> Any:
    """Return an xugrid object as a UGRID dataset."""
    is_unnamed = not hasattr(data, "data_vars") and data.name is None
    return (data.rename("value") if is_unnamed else data).ugrid.to_dataset()
