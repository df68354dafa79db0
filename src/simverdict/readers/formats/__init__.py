"""Any file or object as the runs that it holds.

Each module here declares a format. The planner imports them all, so each imports its libraries inside its function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, cached_property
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


class InputFile(ExitStack):
    """A file that is opened once, however many targets ask for its values. Load its parts before closing it."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.label = path, str(path)
        self._loaders: dict[tuple[str, Hints, str], Any] = {}
        self._own: dict[str, OwnReader] = {}
        self._only: tuple[tuple[object, object], Callable[[str], bool]] | None = None

    def keep_to(self, source: Source, is_wanted: Callable[[str], bool]) -> None:
        """Pass over the runs that are not wanted, by the names that this source's `by` or `columns` gives them."""
        self._only = (source.by, source.columns), is_wanted

    def __exit__(self, *error: Any) -> None:
        self._loaders.clear()
        while self._own:
            self._own.popitem()[1].close()
        vars(self).pop("_reader", None)
        super().__exit__(None, None, None)

    @cached_property
    def format(self) -> Format:
        """The file's format, as its first bytes show it."""
        return files.format_of(self.path)

    @cached_property
    def _reader(self) -> Reader:
        return self.enter_context(self.format.open(self.path))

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
        for option in ("columns", "by", "where", "rows", "site_columns", "bounds"):
            if getattr(source, option) and option not in self.format.options:
                raise InputError(f"It is {self.format.label}, to which `{option}` does not apply.")
        return self._reader

    def parts(self, source: Source, hints: Hints) -> Iterator[Part]:
        """Yield each run that the source selects, yet to be loaded."""
        from simverdict.data.field import Lazy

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
            if part.name is None:  # a file of many runs may not fit in memory
                key = source.model_dump_json(), replace(hints, variable=None), part.variable
                part = replace(part, load=self._loaders.setdefault(key, Lazy(cache(part.open))))
            yield part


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
