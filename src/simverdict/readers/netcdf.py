"""A Dataset, from a NetCDF file or from Python: choosing its variable, and handing out its members one at a time."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import xarray as xr

from simverdict.data.field import ALL_MEMBERS, COLUMN_NAMES, ROW_NAMES, TIME_NAMES, Hints, Lazy, LazyField, Part
from simverdict.data.wording import fold, listing, not_found, quote
from simverdict.errors import InputError
from simverdict.readers import cf_names, ragged, ugrid, validity
from simverdict.readers.forecasts.of_dataset import with_forecast
from simverdict.readers.labelled import Variable, dimension_labels
from simverdict.readers.selection import choose_labels
from simverdict.readers.source import Source

_REFERENCES = ("coordinates", "bounds", "climatology", "grid_mapping", "ancillary_variables", "cell_measures")
_IDENTIFIER = re.compile(r"(\w+_|station|site)?id", re.IGNORECASE)


def dataset_parts(dataset: xr.Dataset, source: Source, hints: Hints, *, borrowed: bool = False) -> list[Part]:
    """Return the runs that a source selects from a Dataset. `borrowed` says that its values are the user's own."""
    dataset = dataset.set_coords(list(_undeclared_coordinates(dataset, source)))
    guessed = not (source.variable or source.columns) and len(dataset.data_vars) > 1
    parts = []
    for name in _matching(dataset, source.columns) if source.columns else [_variable(dataset, source, hints)]:
        chosen = _where(_laid_out(dataset, name, source.duplicates), source)
        dimension, labels = _dimension(chosen, source.by, "by") if source.by else (None, [])
        if source.by and dimension not in chosen[name].dims:
            raise InputError(not_found("dimension", source.by, "by", [str(each) for each in chosen[name].dims]))
        origin = "an xarray object" if borrowed else f"NetCDF, variable {quote(name)}"
        alone = [(None, name if source.columns else None)]
        together = labels if hints.all_members and 1 < len(labels) == len(set(labels) - {""}) else []
        variable = Variable(
            chosen, name, origin, source, dimension, borrowed=borrowed, tracks=hints.tracks, members=together
        )
        members = enumerate([ALL_MEMBERS] if together else labels) if source.by else alone
        own = [Part(label, name, Lazy(partial(variable.open, i)), guessed) for i, label in members]
        parts += with_forecast(variable, own, hints)
    return parts


def open_xarray(data: Any, hints: Hints, by: str | None = None) -> LazyField:
    """Return the coordinates and facts of a DataArray, or of the variable of a Dataset that the hints name."""
    dataset, name = as_dataset(data)
    return dataset_parts(dataset, Source(path="-", variable=name, by=by), hints, borrowed=True)[0].open()


def as_dataset(data: Any, if_unnamed: str | None = None) -> tuple[xr.Dataset, str | None]:
    """Return an xarray object as a decoded Dataset, and the name of its variable if it is a DataArray."""
    name = None
    if isinstance(data, xr.DataArray):
        name = (if_unnamed or "value") if data.name is None or data.name in data.coords else str(data.name)
        data = data.to_dataset(name=name)
    if not isinstance(data, xr.Dataset):
        raise InputError(f"It is an xarray {type(data).__name__}. Pass a Dataset or a DataArray.")
    zoned = {
        name: item for name, item in data.coords.variables.items() if hasattr(item.dtype, "tz")
    }  # it fails on these
    dataset = xr.decode_cf(data.drop_vars(list(zoned)), decode_times=False, decode_timedelta=False).assign_coords(zoned)
    return dataset, name


def _laid_out(dataset: xr.Dataset, name: str, duplicates: str | None) -> xr.Dataset:
    """Return the dataset with a ragged variable and its quality flags on whole axes."""
    result = ragged.laid_out(dataset, name, duplicates)
    for flag in validity.quality_flags(dataset, name):
        if flag.name not in result.variables:
            flags = ragged.laid_out(dataset, flag.name, "last" if duplicates == "last" else "first")
            result = result.assign_coords({flag.name: flags.variables[flag.name]})
    return result


def _undeclared_coordinates(dataset: xr.Dataset, source: Source) -> Iterator[str]:
    """Yield the variables that are coordinates, bounds or station names, though not declared as such."""
    texts = [
        cf_names.attribute(item, key)
        for item in dataset.variables.values()
        for key in (*_REFERENCES, *ugrid.REFERENCES)
    ]
    referred = {word for text in (*texts, str(dataset.attrs.get("coordinates", ""))) for word in text.split()}
    for name in map(str, dataset.data_vars):
        item = dataset.variables[name]
        named = fold(name) in ROW_NAMES | COLUMN_NAMES | TIME_NAMES or name.endswith(("_bnds", "_bounds"))
        stated = bool({"cf_role", "axis", *ragged.LINKS} & set(item.attrs))
        stated |= cf_names.in_degrees(name, item) and any(part in fold(name) for part in ("lat", "lon"))
        stated |= item.ndim == 1 and (
            " since " in cf_names.attribute(item, "units") or _IDENTIFIER.fullmatch(name) is not None
        )
        stated |= cf_names.attribute(item, "standard_name") == "forecast_period"
        stated |= fold(name) in map(fold, filter(None, (source.issued, source.lead, source.valid)))
        describes = named or stated or name in referred or item.dtype.kind not in "fiub" or not item.ndim
        if describes and fold(name) != fold(source.variable or ""):
            yield name


def _dimension(dataset: xr.Dataset, name: str, setting: str) -> tuple[str, list[str]]:
    """The dimension that a name stands for, which may be that of a variable along it, and its labels."""
    for key in sorted({*dataset.variables, *dataset.dims}, key=lambda key: key != name):
        if fold(str(key)) == fold(name) and dataset[key].ndim == 1:
            dimension = str(dataset[key].dims[0])
            return dimension, dimension_labels(dataset, dimension, str(key))
    raise InputError(not_found("dimension", name, setting, [str(dimension) for dimension in dataset.dims]))


def _where(dataset: xr.Dataset, source: Source) -> xr.Dataset:
    for name, wanted in (source.where or {}).items():
        dimension, labels = _dimension(dataset, name, "where")
        if dimension not in dataset.variables:
            dataset = dataset if len(wanted) == 1 else dataset.assign_coords({dimension: labels})
        dataset = dataset.isel({dimension: choose_labels(name, labels, wanted).nonzero()[0]})
    return dataset


def _matching(dataset: xr.Dataset, patterns: list[str]) -> list[str]:
    names, chosen = [str(name) for name in dataset.data_vars], []
    for pattern in patterns:
        found = [name for name in names if name == pattern or fnmatchcase(name.casefold(), pattern.casefold())]
        if not found:
            raise InputError(not_found("variable", pattern, "columns", names))
        chosen += found
    return list(dict.fromkeys(chosen))


def _variable(dataset: xr.Dataset, source: Source, hints: Hints) -> str:
    names = [str(name) for name in dataset.data_vars]
    wanted = source.variable or (None if hints.taken else hints.variable)
    if wanted in names:
        return str(wanted)
    for attribute in (None, "standard_name", "long_name"):
        known = {name: str(dataset[name].attrs.get(attribute, "")) if attribute else name for name in names}
        found = [name for name in names if wanted and fold(known[name]) == fold(wanted)]
        if len(found) == 1:
            return found[0]
    if source.variable:
        raise InputError(not_found("variable", source.variable, "variable", names))
    names = [name for name in names if name != hints.taken] or names
    if not names:
        raise InputError("It has no variable of numbers in its root group.")
    # A variable over only some of another's dimensions, such as a cell's area, merely describes them.
    spans = {name: set(dataset[name].dims) for name in names}
    names = [name for name in names if not any(spans[name] < span and len(spans[name]) < 2 for span in spans.values())]
    if hints.spatial and len(names) > 1 and all(dataset[name].ndim == 1 for name in names):
        raise InputError(
            f"Each of its variables ({listing(names)}) is a flat list with no coordinates, so none can be laid on the "
            "observed grid. Save it with x and y dimensions, or set `variable` and `compare: distribution`."
        )
    if len(names) > 1:
        raise InputError(f"It has {len(names)} variables: {listing(names)}. Set `variable` to the one to compare.")
    return names[0]
