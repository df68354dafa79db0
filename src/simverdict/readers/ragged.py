"""The ragged, incomplete and gathered arrays of the CF conventions, laid out on whole axes."""

import math
from typing import Any

import numpy as np
import xarray as xr

from simverdict.data import limits
from simverdict.data.arrays import sorted_distinct
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers import cf_names
from simverdict.readers.cf_names import attribute
from simverdict.readers.missing import Repeats

LINKS = ("sample_dimension", "instance_dimension", "compress")


def laid_out(dataset: xr.Dataset, name: str, duplicates: str | None) -> xr.Dataset:
    """Return the dataset with a ragged variable laid out by station and time, and NaN where it has no value."""
    dataset = _with_stations(dataset, name)
    data = dataset.variables[name]
    places = {str(dimension): xr.Variable(dimension, np.arange(size)) for dimension, size in data.sizes.items()}
    children = _follow_links(dataset, places)
    elements = {each: key for each in places if (key := _element_coordinate(dataset, each, places, each in children))}
    if not (children or elements):
        return dataset
    limits.check_values(data.shape)
    flat = {each: at.set_dims(dict(data.sizes)).transpose(*data.dims).values.reshape(-1) for each, at in places.items()}

    def at_values(item: xr.Variable) -> np.ndarray:
        return np.asarray(item.values[tuple(np.minimum(flat[str(each)], item.sizes[each] - 1) for each in item.dims)])

    keys = {each: at_values(dataset.variables[key]) for each, key in elements.items()}
    used = np.ones(data.size, dtype=bool)
    for labels in keys.values():
        used &= ~xr.Variable("n", labels).isnull().values
    for each in places:
        used &= flat[each] < dataset.sizes[each]
    kept = [each for each in places if each not in children and each not in elements]
    codes = {each: flat[each][used] for each in kept}
    result = dataset.drop_dims([*{*children, *elements}])
    for each, key in elements.items():
        item = dataset.variables[key]
        labels, first, codes[key] = np.unique(keys[each][used], return_index=True, return_inverse=True)
        result = result.assign_coords({key: xr.Variable(key, labels, item.attrs, item.encoding)})
        if (edges := dataset.variables.get(bounds := attribute(item, "bounds"))) is not None:
            ends = [at_values(edges[..., end])[used][first] for end in (0, 1)]
            result = result.assign_coords({bounds: ((key, "ends"), np.column_stack(ends), edges.attrs)})
    shape = [result.sizes[each] for each in codes]
    limits.check_values(shape)
    cells = np.ravel_multi_index(list(codes.values()), shape)

    def spell(at: int) -> str:
        where = np.unravel_index(sorted_distinct(cells)[at], shape)
        return "The point " + ", ".join(
            f"{each} {result[each].values[i]}" for each, i in zip(codes, where, strict=True)
        )

    values = data.values.reshape(-1)[used]
    cube = np.full(math.prod(shape), np.nan, dtype=np.result_type(values, np.float32))
    cube[sorted_distinct(cells)] = Repeats.of(cells).merge(values.astype(cube.dtype), duplicates, spell)
    return result.assign({name: xr.Variable(list(codes), cube.reshape(shape), data.attrs, data.encoding)})


def _follow_links(dataset: xr.Dataset, places: dict[str, xr.Variable]) -> set[str]:
    """Adds to `places` where each value lies on the dimensions that its own belong to, and returns those that do."""
    children, waiting = set(), list(places)
    for child in waiting:
        for link, item in dataset.variables.items():
            for parent, index in _parents(dataset, str(link), item, child).items():
                if parent not in places:
                    # One past the end stands for space that was reserved and not used.
                    padded = np.append(index, dataset.sizes[parent])
                    places[parent] = places[child].copy(data=padded[places[child].values])
                    children.add(child)
                    waiting.append(parent)
    return children


def _parents(dataset: xr.Dataset, name: str, item: xr.Variable, child: str) -> dict[str, np.ndarray]:
    size, own = dataset.sizes[child], item.dims == (child,)
    if item.attrs.get("sample_dimension") == child:
        counts = np.nan_to_num(item.values).astype(np.int64)
        if counts.min() < 0 or counts.sum() > size:
            raise InputError(f"The counts in {quote(name)} do not fit the {size:,} values of {quote(child)}.")
        return {str(item.dims[0]): np.repeat(np.arange(counts.size + 1), [*counts, size - counts.sum()])}
    if own and (parents := str(item.attrs.get("instance_dimension") or item.attrs.get("compress", "")).split()):
        shape = [dataset.sizes.get(each, 0) for each in parents]
        index = np.nan_to_num(item.values).astype(np.int64)
        if index.min() < 0 or index.max() >= math.prod(shape):
            raise InputError(f"{quote(name)} points to positions that {quote(' '.join(parents))} does not have.")
        found = zip(parents, np.unravel_index(index, shape), shape, strict=True)
        return {each: np.where(item.isnull().values, end, at) for each, at, end in found}
    return {}


def _element_coordinate(dataset: xr.Dataset, dimension: str, places: dict[str, Any], ragged: bool) -> str | None:
    """The time or level of each value along a dimension that is only a list: it differs from station to station."""
    own = dataset.variables.get(dimension)
    if (own is not None and "compress" in own.attrs) or not (ragged or own is None or cf_names.is_count(own)):
        return None
    found = []
    for name, item in dataset.coords.variables.items():
        timed = cf_names.role(str(name), item) == "time"
        if dimension in item.dims and set(item.dims) <= set(places) and (timed or cf_names.vertical(str(name), item)):
            others = [str(each) for each in item.dims if each != dimension]
            if ragged if not others else _is_instance(dataset, others[0]) and not _is_instance(dataset, dimension):
                found.append((item.ndim, not timed, str(name)))
    if ragged and not found:
        raise InputError(
            f"It is a ragged array, but no time or level says what the values along {quote(dimension)} are."
        )
    return min(found)[2] if found else None


def _is_instance(dataset: xr.Dataset, dimension: str) -> bool:
    along = [(str(name), item) for name, item in dataset.coords.variables.items() if item.dims == (dimension,)]
    roles = {cf_names.role(name, item) for name, item in along}
    return {"row", "column"} <= roles or "place" in roles or any("cf_role" in item.attrs for _, item in along)


def _with_stations(dataset: xr.Dataset, name: str) -> xr.Dataset:
    """A list of points whose stations recur at several times, as an indexed ragged array."""
    dimensions = dataset.variables[name].dims
    if len(dimensions) != 1 or any(set(LINKS) & set(item.attrs) for item in dataset.variables.values()):
        return dataset
    along = {str(key): item for key, item in dataset.coords.variables.items() if item.dims == dimensions}
    roles = {key: cf_names.role(key, item) for key, item in along.items()}
    names = [key for key in along if "cf_role" in along[key].attrs] or [key for key in along if roles[key] == "place"]
    xy = [key for key in along if roles[key] in ("row", "column")]
    if not (names or len(xy) > 1) or "time" not in roles.values() or roles.get(str(dimensions[0])) == "time":
        return dataset
    codes = [np.unique(along[key].values, return_inverse=True)[1] for key in names[:1] or xy]
    _, first, index = np.unique(np.column_stack(codes), axis=0, return_index=True, return_inverse=True)
    if first.size == index.size:
        return dataset
    stations = {key: ("stations", along[key].values[first], along[key].attrs) for key in names[:1] + xy}
    link = (dimensions, index.reshape(-1), {"instance_dimension": "stations"})
    return dataset.drop_vars(list(stations)).assign_coords(stations | {"(index)": link})
