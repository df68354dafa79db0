"""Files that the user's own function reads, named as `reader: FILE.py:NAME`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from simverdict.data import user_code
from simverdict.data.field import Hints, Part
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers import stalls
from simverdict.readers.registry import Reader
from simverdict.readers.source import Source


class OwnReader:
    """What a source's `reader` makes of one file. It is called once, however many targets ask."""

    def __init__(self, path: Path, source: Source) -> None:
        assert source.reader
        self._path, self._name = path, source.reader.rpartition(":")[2]
        self._function = user_code.load_function(source.reader, "reader")
        self._has_own_folder = Path(source.path).parent != path.parent  # which a wildcard matched
        self._data: Any = None
        self.failure: str | None = None  # the code may be to blame and not the file, so it is never cached

    def __call__(self, source: Source, hints: Hints) -> Iterator[Part]:
        """Yield the runs that a source selects from the function's result."""
        if self.failure:
            raise InputError(self.failure)
        reader, origin = self._reader, f"the result of your reader {quote(self._name)}"
        for part in self._guard(lambda: list(reader(source, hints))):
            yield part.with_facts(partial(replace, origin=origin)).guarded(self._guard)

    def close(self) -> None:
        """Close any file that the function's result still reads from."""
        if hasattr(self._data, "dims"):
            self._data.close()

    @cached_property
    def _reader(self) -> Reader:
        self._data = self._guard(self._function, self._path)
        packages = {kind.__module__.partition(".")[0] for kind in type(self._data).__mro__}
        if "xarray" in packages:
            return partial(_labelled_parts, self._data)
        if "pandas" in packages and hasattr(self._data, "index"):
            from simverdict.readers.series import frame_reader

            return frame_reader(self._data)
        got = "nothing" if self._data is None else f"a value of type {quote(type(self._data).__name__)}"
        raise InputError(f"Your reader {quote(self._name)} returned {got}, and not an xarray or pandas object.")

    def _guard(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Do work that may run the user's code, as any read of a lazy result may."""
        with stalls.in_hand(self._path):
            try:
                with user_code.reading(self._function, self._path, has_own_folder=self._has_own_folder):
                    return work(*arguments)
            except user_code.ReaderFailed as error:
                self.failure = str(error)
                raise


def _labelled_parts(data: Any, source: Source, hints: Hints) -> list[Part]:
    from simverdict.readers.netcdf import as_dataset, dataset_parts

    for option in ("rows", "site_columns", "bounds"):
        if getattr(source, option):
            raise InputError(f"Its reader returns an xarray object, to which `{option}` does not apply.")
    dataset, name = as_dataset(data, source.variable)
    named = source.model_copy(update={"variable": source.variable or name})
    return dataset_parts(dataset, named, hints, borrowed=True)
