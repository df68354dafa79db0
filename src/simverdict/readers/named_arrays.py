"""Arrays that have names but whose dimensions have none, as in an `.npz` file."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from simverdict.data import limits
from simverdict.data.field import Hints, Part, role_of
from simverdict.data.wording import listing, not_found, quote
from simverdict.errors import InputError
from simverdict.readers.columns import TableReader
from simverdict.readers.npy import ArrayReader, table_of
from simverdict.readers.selection import named_variable
from simverdict.readers.source import Source
from simverdict.readers.tables import Table

_AXES = ("time", "row", "column")


@dataclass(frozen=True)
class NamedArrays:
    """A reader for which lists of one length are a table, and a larger array lies on those named time, y and x."""

    shapes: Mapping[str, tuple[int, ...]]
    load: Callable[[str], np.ndarray]
    kind: str

    def __call__(self, source: Source, hints: Hints) -> Iterable[Part]:
        """Return the runs of the array, or of the table, that a source selects."""
        name = self._chosen(source, hints)
        named = source.model_copy(update={"variable": name})
        if len(self.shapes[name]) == 1:
            columns = self._alike(name)
            return TableReader(partial(self._table, columns))(named if source.variable else source, hints)
        if axes := self._axes(name):
            import xarray as xr

            from simverdict.readers.groups import relabelled
            from simverdict.readers.netcdf import dataset_parts

            dataset = xr.Dataset({name: (axes, self._read(name))}, {axis: self._read(axis) for axis in axes})
            parts = relabelled(dataset_parts(dataset, named, hints, borrowed=True), self.kind)
        else:
            origin = f"{self.kind}, array {quote(name)}"
            unnamed = ArrayReader(self._read(name))(source.model_copy(update={"variable": None}), hints)
            parts = [each.with_facts(partial(replace, origin=origin, variable=name)) for each in unnamed]
        guessed = not source.variable and len(self._alike(name)) > 1
        return [replace(part, variable=name, guessed=guessed) for part in parts]

    def table(self, source: Source) -> Table:
        """Return the arrays as the columns of a table."""
        return self._table(self._alike(self._chosen(source, Hints())), source)

    def _table(self, names: list[str], source: Source) -> Table:
        limits.check_values((len(names), *self.shapes[names[0]]))
        return table_of(names, [self._read(name) for name in names], self.kind, source)

    def _read(self, name: str) -> np.ndarray:
        limits.check_values(self.shapes[name])
        return self.load(name)

    def _alike(self, name: str) -> list[str]:
        return [other for other, shape in self.shapes.items() if shape == self.shapes[name]]

    def _chosen(self, source: Source, hints: Hints) -> str:
        names = [name for name, shape in self.shapes.items() if shape]
        if found := named_variable(names, source, hints):
            return found
        if source.variable and not source.site_columns:
            raise InputError(not_found("array", source.variable, "variable", names))
        if not names:
            raise InputError("It holds no array of values.")
        largest = max(names, key=lambda name: len(self.shapes[name]))
        beside = self._alike(largest) if len(self.shapes[largest]) == 1 else [largest, *self._axes(largest)]
        if set(names) - set(beside):
            raise InputError(f"It has {len(names):,} arrays: {listing(names)}. Set `variable` to the one to compare.")
        return largest

    def _axes(self, name: str) -> list[str]:
        """The list that gives each dimension's coordinates, or none unless there is one for each."""
        roles = {each: role_of(each, numeric=True) for each, shape in self.shapes.items() if len(shape) == 1}
        unused = [each for role in _AXES for each in roles if roles[each] == role]
        axes = []
        for size in reversed(self.shapes[name]):
            fitting = [each for each in unused if self.shapes[each] == (size,)]
            if not fitting:
                return []
            axes.append(fitting[-1])
            unused.remove(fitting[-1])
        return axes[::-1]
