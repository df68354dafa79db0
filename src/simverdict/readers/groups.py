"""Files whose variables lie in nested groups, as those of NetCDF-4, HDF5 and Zarr may."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import xarray as xr

from simverdict.data.field import Hints, Part
from simverdict.data.wording import listing, quote
from simverdict.errors import InputError
from simverdict.readers.netcdf import dataset_parts
from simverdict.readers.selection import named_variable
from simverdict.readers.source import Source


def group_parts(groups: Mapping[str, xr.Dataset], source: Source, hints: Hints) -> list[Part]:
    """Return the runs of the variable that the source or the observations name, in whichever group holds it.

    `groups` are by their paths, of which the root's is `/`.
    """
    if len(groups) == 1 and "/" not in (source.variable or ""):
        return dataset_parts(groups["/"], source, hints)
    paths = [f"{group}/{name}".lstrip("/") for group, dataset in groups.items() for name in dataset.data_vars]
    nested = [path for path in paths if "/" in path]
    path = None if source.columns else named_variable(paths, source, hints)
    if path is None and paths == nested and len(paths) == 1 and not (source.variable or source.columns):
        path = paths[0]
    if path is None:
        try:
            return dataset_parts(groups["/"], source, hints)
        except InputError as error:
            if not nested:
                raise
            raise InputError(f"{error} Its groups hold {listing(nested)}, which `variable` can name.") from None
    group, _, name = path.rpartition("/")
    parts = dataset_parts(_with_inherited(groups, f"/{group}"), source.model_copy(update={"variable": name}), hints)
    return [replace(part, guessed=len(paths) > 1 and not source.variable) for part in relabelled(parts, "NetCDF", path)]


def relabelled(parts: Sequence[Part], kind: str, variable: str | None = None) -> list[Part]:
    """Return a Dataset's parts with their origin as the format `kind`, and under another variable's name if given."""

    def one(part: Part) -> Part:
        name = variable or part.variable
        origin = f"{kind}, variable {quote(name)}"
        return replace(part.with_facts(lambda field: replace(field, variable=name, origin=origin)), variable=name)

    return [one(part) for part in parts]


def _with_inherited(groups: Mapping[str, xr.Dataset], path: str) -> xr.Dataset:
    """A group with the variables of those above it, among which the CF conventions look for its coordinates."""
    own = groups[path]
    variables, sizes, coordinates = dict(own.variables), dict(own.sizes), set(own.coords)
    for parent in PurePosixPath(path).parents:
        above = groups[str(parent)]
        for name, item in above.variables.items():
            if name not in variables and all(sizes.get(each, size) == size for each, size in item.sizes.items()):
                variables[name] = item
                sizes.update(item.sizes)
                coordinates |= {name} & set(above.coords)
    coords = xr.Coordinates({name: item for name, item in variables.items() if name in coordinates}, indexes={})
    return xr.Dataset({name: item for name, item in variables.items() if name not in coordinates}, coords, own.attrs)
