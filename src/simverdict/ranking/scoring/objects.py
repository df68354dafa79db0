"""What a notebook's objects hold: targets, members and intervals."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from simverdict.data.wording import listing
from simverdict.errors import InputError
from simverdict.prepare.runs import Fault
from simverdict.ranking.scoring.spec_reader import SpecReader, with_interval
from simverdict.ranking.scoring.target_reader import ALL_FIELDS, LinedUp
from simverdict.study.ranking import Interval


class Members(dict[str, Any]):
    """A run's members by name, each an object like the observations."""


def lined_up_object(
    reader: SpecReader, data: Any, choose: Callable[[Any], Any], member: str | None, interval: Interval | None
) -> list[LinedUp]:
    """`choose` takes the target's own object from one that may hold several."""

    def one(data: Any) -> list[LinedUp]:
        try:
            if interval is None:
                return reader.convert(choose(data))
            values, *ends = _without_ends(data, interval)
            lower, upper = (dict(reader.convert(end)) for end in ends)
            return [
                LinedUp(field, with_interval(run, lower.get(field, run), upper.get(field, run), interval.level))
                for field, run in reader.convert(choose(values))
            ]
        except InputError as error:
            return [LinedUp(ALL_FIELDS, Fault(None, str(error)))]

    axes = len(reader.target.fields[0].stored.axes)
    members = _members_of(data, member, axes)
    if members is None and interval is None and isinstance(data, Mapping):  # each target may have its own
        with suppress(InputError):
            if members := _members_of(choose(data), member, axes):
                choose = _as_it_is
    if members is None:
        return one(data)
    return list(reader.gathered(None, [(label, each) for label, own in members.items() for each in one(own)]))


def _as_it_is(data: Any) -> Any:
    return data


def _members_of(data: Any, member: str | None, axes: int) -> Members | None:
    """A list of lists or of rows is still a list or a grid."""
    if isinstance(data, Members):
        return data
    if isinstance(data, list | tuple) and data:
        labelled = hasattr(data[0], "attrs") or isinstance(data[0], Mapping)
        if labelled or (isinstance(data[0], np.ndarray) and data[0].ndim == axes):
            return Members({str(number): each for number, each in enumerate(data)})
    if member is None:
        return None
    if member in getattr(data, "dims", ()):
        return Members({str(label): data.isel({member: at}, drop=True) for at, label in enumerate(data[member].values)})
    if isinstance(data, pd.DataFrame) and data.columns.name == member:
        return Members({str(label): column.rename(None) for label, column in data.items()})
    if isinstance(data, pd.Series | pd.DataFrame) and member in data.index.names and data.index.nlevels > 1:
        return Members({str(label): rows.droplevel(member) for label, rows in data.groupby(level=member)})
    if isinstance(data, pd.DataFrame) and member in data.columns:
        return Members({str(label): rows.drop(columns=member) for label, rows in data.groupby(member)})
    return None


def _without_ends(data: Any, interval: Interval) -> list[Any]:
    """The run's values, and the two ends of its interval."""
    ends = [interval.lower, interval.upper]
    names = list(data.columns) if isinstance(data, pd.DataFrame) else variables_of(data)
    if lacking := [name for name in ends if name not in names]:
        raise InputError(f"It has no {listing(lacking)}, which `interval` names. Give a DataFrame, Dataset or dict.")
    rest = [name for name in names if name not in ends]
    values = data[rest[0]] if len(rest) == 1 else {name: data[name] for name in rest}
    return [values, *(data[name] for name in ends)]


def variables_of(data: Any) -> list[Any]:
    """The quantities in a dict or a Dataset. Bounds, grid mappings and the like are none."""
    if not hasattr(data, "data_vars"):
        return list(data) if isinstance(data, Mapping) else []
    roles = ("bounds", "climatology", "grid_mapping", "cell_measures", "ancillary_variables")
    stated = [str((each.attrs | each.encoding).get(role, "")) for each in data.variables.values() for role in roles]
    helpers = {word for text in stated for word in text.split()}
    return [
        name
        for name, each in data.data_vars.items()
        if name not in helpers and each.ndim and each.dtype.kind in "fiu" and "cf_role" not in each.attrs
    ]


def picked(data: Any, variable: Any, *, several: bool = False) -> Any:
    variables = variables_of(data)
    if not variables and several:
        raise InputError("There are several targets, so it must be a dict or a Dataset with an entry for each.")
    if not variables or (len(variables) == 1 and not several and hasattr(data, "data_vars")):
        return data
    if variable not in variables:
        raise InputError(f"It has no `{variable}`, only {listing(list(map(str, variables)))}.")
    return data.drop_vars(set(variables) - {variable}) if hasattr(data, "data_vars") else data[variable]
