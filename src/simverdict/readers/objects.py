"""A notebook's object as an input: it gives its runs as a file does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from simverdict.data.field import ALL_MEMBERS, Hints, Lazy, LazyField, Part
from simverdict.data.wording import count, listing, not_found
from simverdict.errors import InputError, StudyError
from simverdict.readers.forecast_objects import may_be_forecast, object_parts
from simverdict.readers.formats import open_object
from simverdict.readers.source import Source


@dataclass(frozen=True, eq=False)
class InputObject(AbstractContextManager):
    """An array, a pandas or xarray object, or a dict of them by variable."""

    data: Any
    needs_variable: bool = False  # there are several targets, so a lone series cannot stand for all
    extras: Sequence[str] = ()  # the variables that hold no values, but the ends of an interval or error bars
    paired: bool | None = None  # whether row numbers say which row is which; as the hints say unless given
    label: str = ""  # an object has no path for messages to name

    def __exit__(self, *error: Any) -> None:
        """There is nothing to close."""

    def parts(self, source: Source, hints: Hints) -> Iterator[Part]:
        """Yield the source's `variable`, once for each label of its `by`."""
        if (forecast := self._forecast(source)) is not None:
            yield from object_parts(forecast, source, hints)
            return
        if source.by and hints.all_members and not self.needs_variable and _shares_coordinates(self.data, source.by):
            yield Part(ALL_MEMBERS, source.variable or "", Lazy(partial(_all_members, self.data, source.by, hints)))
            return
        for label, data in (_split(self.data, source.by) if source.by else {None: self.data}).items():
            yield Part(label, source.variable or "", Lazy(partial(self._field, data, source.variable, hints)))

    def _forecast(self, source: Source) -> Any:
        """Return the source's variable if it may hold forecasts, and else None."""
        held = self.data.values() if isinstance(self.data, dict) else [self.data]
        if not any(may_be_forecast(each, source) for each in held):
            return None
        if self.extras and isinstance(self.data, pd.DataFrame):
            return self.data.drop(columns=[each for each in self.extras if each != source.variable], errors="ignore")
        data = _values_or_extra(self.data, source.variable, self.extras) if self.extras else self.data
        if source.variable not in self.extras:
            data = pick_variable(data, source.variable, required=self.needs_variable)
        return data if may_be_forecast(data, source) else None

    def _field(self, data: Any, variable: str | None, hints: Hints) -> LazyField:
        if self.extras:
            data = _values_or_extra(data, variable, self.extras)
        if variable not in self.extras:
            data = pick_variable(data, variable, required=self.needs_variable)
        if _has_sites(data):  # a distribution needs no dates, but must keep its sites
            hints = replace(hints, replicates=False)
        return open_object(data, hints, paired=not hints.replicates if self.paired is None else self.paired)


def _shares_coordinates(data: Any, by: str) -> bool:
    """Tell whether an object is a DataArray of several members along `by`, which all have the same coordinates."""
    if type(data).__module__ != "xarray.core.dataarray" or data.sizes.get(by, 0) < 2:
        return False
    return all(item.ndim == 1 for item in data.coords.variables.values() if by in item.dims)


def _all_members(data: Any, by: str, hints: Hints) -> LazyField:
    from simverdict.readers.netcdf import open_xarray

    lazy, labels = open_xarray(data, hints, by), tuple(map(str, data[by].values))
    if not lazy.header.members:
        raise InputError("Its members' labels repeat.")
    return replace(lazy, header=replace(lazy.header, members=labels))


def variables_of(data: Any) -> dict[str, Any]:
    """The keys of the quantities in a dict or a Dataset, by their text. Bounds, grid mappings and the like are none."""
    if not hasattr(data, "data_vars"):
        return {str(name): name for name in data} if isinstance(data, Mapping) else {}
    roles = ("bounds", "climatology", "grid_mapping", "cell_measures", "ancillary_variables")
    stated = [str((each.attrs | each.encoding).get(role, "")) for each in data.variables.values() for role in roles]
    meshes = (each.attrs for each in data.variables.values() if each.attrs.get("cf_role") == "mesh_topology")
    stated += [
        str(text) for each in meshes for key, text in each.items() if key.endswith(("_coordinates", "_connectivity"))
    ]
    helpers = {word for text in stated for word in text.split()}
    return {
        str(name): name
        for name, each in data.data_vars.items()
        if name not in helpers and each.ndim and each.dtype.kind in "fiu" and "cf_role" not in each.attrs
    }


def pick_variable(data: Any, variable: str | None, *, required: bool = False) -> Any:
    """Take one variable from a dict or a Dataset. Unless it is `required`, an object of one quantity is kept."""
    variables = variables_of(data)
    if not variables and required:
        raise InputError("There are several targets, so it must be a dict or a Dataset with an entry for each.")
    if not variables or (len(variables) == 1 and not required and hasattr(data, "data_vars")):
        return data
    if variable is None and not required and hasattr(data, "data_vars"):
        return data  # the reader of Datasets chooses, or says why it cannot
    if variable is None:
        held = f"{count(len(variables), 'variable')}: {listing(list(variables))}"
        raise InputError(f"It has {held}. Set `variable` to the one to compare.")
    if variable not in variables:
        raise InputError(not_found("variable", variable, "variable", list(variables)))
    key = variables[variable]
    return data.drop_vars(set(variables.values()) - {key}) if hasattr(data, "data_vars") else data[key]


def require_variable(objects: Sequence[Any], variable: str) -> None:
    """Stop if `variable` chooses nothing: the first object, the observed one, has another name, and no run has it."""
    name = getattr(objects[0], "name", None)
    if isinstance(name, str) and name != variable and not any(variable in variables_of(at) for at in objects):
        raise StudyError(f"The observations: {not_found('variable', variable, 'variable', [name])}")


def holds_members(data: Any, member: str) -> bool:
    """Tell whether an object has a dimension, level or column of this name."""
    try:
        return bool(_split(data, member))
    except InputError:
        return False


def _split(data: Any, by: str) -> dict[Any, Any]:
    """Cut an object along the dimension, level or column `by`, which only `member` can name in Python."""
    if isinstance(data, Mapping) and not hasattr(data, "dims"):
        pieces = {name: _split(each, by) for name, each in data.items()}
        labels = dict.fromkeys(label for each in pieces.values() for label in each)
        return {label: {name: each[label] for name, each in pieces.items() if label in each} for label in labels}
    if by in getattr(data, "dims", ()):
        return {str(label): data.isel({by: at}, drop=True) for at, label in enumerate(data[by].values)}
    if not isinstance(data, pd.Series | pd.DataFrame):
        raise InputError(not_found("dimension", by, "by", list(map(str, getattr(data, "dims", ())))))
    if isinstance(data, pd.DataFrame) and data.columns.name == by:
        return {str(label): column.rename(None) for label, column in data.items()}
    if by in data.index.names and data.index.nlevels > 1:
        return {str(label): rows.droplevel(by) for label, rows in data.groupby(level=by)}
    columns = list(data.columns) if isinstance(data, pd.DataFrame) else [data.name]
    if isinstance(data, pd.DataFrame) and by in columns:
        return {str(label): rows.drop(columns=by) for label, rows in data.groupby(by)}
    names = [str(name) for name in (*data.index.names, *columns) if name is not None]
    raise InputError(not_found("column", by, "by", names))


def _values_or_extra(data: Any, variable: str | None, extras: Sequence[str]) -> Any:
    """Return one of the `extras` if `variable` names it, and otherwise all the rest."""
    keys = {str(name): name for name in data.columns} if isinstance(data, pd.DataFrame) else variables_of(data)
    if variable and variable in extras:
        if variable not in keys:
            raise InputError(
                not_found("column" if hasattr(data, "index") else "variable", variable, "variable", [*keys])
            )
        return pick_variable(data, variable) if hasattr(data, "data_vars") else data[keys[variable]]
    if hasattr(data, "data_vars"):
        return data.drop_vars([keys[name] for name in extras if name in keys])
    rest = {name: data[key] for name, key in keys.items() if name not in extras}
    return data if not keys else next(iter(rest.values())) if len(rest) == 1 else rest


def _has_sites(data: Any) -> bool:
    levels = getattr(getattr(data, "index", None), "nlevels", 1)
    return levels > 1 or (isinstance(data, pd.DataFrame) and data.shape[1] > 1)
