"""The messages of a GRIB file as a Dataset, with each value at the time for which it is valid."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import cfgrib
import numpy as np
import pandas as pd
import xarray as xr
from cfgrib.xarray_plugin import CfGribBackend

from simverdict.data import dates, limits
from simverdict.data.field import Forecast, Hints, Part
from simverdict.data.wording import fold, listing, not_found, number_text, quote
from simverdict.errors import InputError
from simverdict.readers.groups import relabelled
from simverdict.readers.netcdf import dataset_parts
from simverdict.readers.selection import choose_labels, named_variable
from simverdict.readers.source import Source

_QUANTITY = ["paramId", "typeOfLevel", "stepType"]
_POINT = ["valid_time", "number", "level:float", "directionNumber", "frequencyNumber"]
_KEYS = [*_QUANTITY, *_POINT, "cfVarName", "time", "step", "md5GridSection", "gridType", "numberOfPoints"]
_KEYS += ["startStep:int", "endStep:int", "stepUnits:int", "verifyingMonth", "forecastMonth"]
_METHODS = {"accum": "sum", "avg": "mean", "max": "maximum", "min": "minimum"}
_SECONDS = {0: 60, 1: 3600, 2: 86_400, 10: 10_800, 11: 21_600, 12: 43_200, 13: 1}  # by the WMO's code for the unit


class GribReader:
    """Lists a file's messages once, and opens those that a source selects."""

    def __init__(self, path: Path) -> None:
        self.path = str(path.absolute())
        stream = cfgrib.FileStream(self.path, errors="raise")
        described = (cfgrib.messages.ComputedKeysAdapter(each, cfgrib.COMPUTED_KEYS) for _, each in stream.items())
        self.messages = pd.DataFrame([[each.get(key) for key in _KEYS] for each in described], columns=_KEYS)
        # A name takes the kinds of its level and of its step before it, where the file has several.
        names = self.messages["cfVarName"]
        by_name = self.messages.groupby("cfVarName")
        for key in ("stepType", "typeOfLevel"):
            names = names.where(by_name[key].transform("nunique") == 1, self.messages[key] + "/" + names)
        self.messages["name"] = names

    def __call__(self, source: Source, hints: Hints) -> list[Part]:
        """Return the runs of the variable that a source selects."""
        names = list(self.messages["name"].unique())
        name = _variable(names, source, hints)
        chosen = self.messages[self.messages["name"] == name]
        filters: dict[str, Any] = {key: chosen[key].tolist()[0] for key in _QUANTITY}
        where = dict(source.where or {})
        for given in [each for each in where if fold(each) in ("time", "step")]:
            key = fold(given)
            chosen = chosen[choose_labels(given, _labels(chosen, key), where.pop(given))]
            filters[key] = chosen[key].unique().tolist()
        ahead = _dimensions_of_forecasts(chosen)
        _check(chosen, name, source, ahead)
        dataset = xr.open_dataset(
            self.path,
            engine=CfGribBackend,
            indexpath="",
            errors="raise",
            filter_by_keys=filters,
            ignore_keys=["dataType"],  # an ensemble's control is one of its members
            time_dims=ahead or ["valid_time"],
            squeeze=False,
            cache=False,
            decode_times=False,
            decode_timedelta=False,
        )
        (own,) = map(str, dataset.data_vars)
        if dataset[own].attrs.get("standard_name") == "unknown":
            del dataset[own].attrs["standard_name"]
        stated = dict.fromkeys(("issued", "lead", "valid"))  # by every message
        rest = source.model_copy(update={"variable": own, "where": where or None} | stated)
        if ahead:
            parts = dataset_parts(_as_forecasts(dataset, own, chosen, ahead), rest, hints)
        else:
            parts = dataset_parts(_with_intervals(dataset, own, chosen), rest, replace(hints, issued=None))
            if chosen["time"].nunique() == 1:
                start = dates.from_datetime64(chosen["time"].to_numpy()[:1].astype("M8[s]"))
                parts = [replace(part, forecast=Forecast(start, stated=True)) for part in parts]
        parts = relabelled(parts, "GRIB", name)
        return [replace(part, guessed=len(names) > 1 and not source.variable) for part in parts]


def _variable(names: list[str], source: Source, hints: Hints) -> str:
    if found := named_variable(names, source, hints):
        return found
    if source.variable:
        raise InputError(not_found("variable", source.variable, "variable", names))
    if len(names) > 1:
        raise InputError(f"It has {len(names):,} variables: {listing(names)}. Set `variable` to the one to compare.")
    return names[0]


def _labels(messages: pd.DataFrame, key: str) -> list[str]:
    """Each message's start as a date, or its step in hours."""
    if key == "step":
        return [number_text(hours) for hours in messages["step"]]
    return pd.to_datetime(messages["time"], unit="s").dt.strftime("%Y-%m-%d %H:%M").tolist()


def _dimensions_of_forecasts(messages: pd.DataFrame) -> list[str]:
    """Return the keys of the start and the lead, unless the messages are analyses or have one start."""
    if messages["time"].nunique() == 1 or not messages["step"].any():
        return []
    return ["verifying_time", "forecastMonth"] if messages["verifyingMonth"].notna().all() else ["time", "step"]


def _check(messages: pd.DataFrame, name: str, source: Source, ahead: list[str]) -> None:
    """cfgrib would lay all messages on the first one's grid, and keep only the first of those for one point."""
    limits.check_values([messages["numberOfPoints"].max()])
    if messages["md5GridSection"].nunique() > 1:
        raise InputError(f"Its messages of {quote(name)} are on different grids. Save each grid in a file of its own.")
    if messages["gridType"].iloc[0] == "sh":
        raise InputError(f"It holds {quote(name)} as spherical harmonics. Put it on a grid, as `cdo sp2gp` does.")
    if messages.duplicated([*_POINT, *ahead[1:]]).any() and source.duplicates != "first":
        raise InputError(
            f"Several of its messages of {quote(name)} are of the same time, lead, level and member. If they only "
            "repeat each other, set `duplicates: first`."
        )


def _as_forecasts(dataset: xr.Dataset, name: str, messages: pd.DataFrame, ahead: list[str]) -> xr.Dataset:
    """Return a dataset with the start, or a season's month, and the lead as the CF conventions give them."""
    dataset = dataset.drop_vars("valid_time", errors="ignore")
    if ahead[1] == "forecastMonth":  # whose first is the month of the nominal start
        months = dataset["verifying_time"].to_numpy().astype("M8[s]").astype("M8[M]").astype(np.int64)
        stated = {"standard_name": "time", "units": "months since 1970-01-01"}
        leads = dataset["forecastMonth"].to_numpy() - 1
        return dataset.assign_coords(
            verifying_time=("verifying_time", months, stated),
            forecastMonth=("forecastMonth", leads, {"standard_name": "forecast_period", "units": "months"}),
        )
    if method := _METHODS.get(messages["stepType"].iloc[0]):
        steps = messages.drop_duplicates("step").set_index("step").loc[dataset["step"].values]
        ends = steps.index.to_numpy() * 3600
        dataset[name].attrs["cell_methods"] = f"time: {method}"
        dataset["step"].attrs["bounds"] = "step_bounds"
        bounds = np.column_stack([_begins(steps, ends, name), ends]) / 3600
        dataset = dataset.assign_coords(step_bounds=(("step", "ends"), bounds))
    return dataset


def _begins(messages: pd.DataFrame, ends: np.ndarray, name: str) -> np.ndarray:
    """Return, in seconds as their rising `ends` are, when some totals, means or extremes begin."""
    if not messages["stepUnits:int"].isin(_SECONDS).all():
        raise InputError(f"The steps of {quote(name)} are in months or years, which are not read.")
    lengths = (messages["endStep:int"] - messages["startStep:int"]) * messages["stepUnits:int"].map(_SECONDS)
    begins = ends - lengths.to_numpy()
    if (begins[1:] < ends[:-1]).any():
        raise InputError(
            f"The values of {quote(name)} cover times that overlap, as totals since the start of a forecast do. "
            "Keep one `step` with `where`, or save each step's own value."
        )
    return begins


def _with_intervals(dataset: xr.Dataset, name: str, messages: pd.DataFrame) -> xr.Dataset:
    """A total, mean or extreme is stamped at its end, so it gets the bounds and the cell method that CF gives it."""
    times = messages.drop_duplicates("valid_time").set_index("valid_time").loc[dataset["valid_time"].values]
    ends, method = times.index.to_numpy(), _METHODS.get(times["stepType"].iloc[0])
    if times["verifyingMonth"].notna().all():  # a seasonal forecast's month
        months = pd.to_datetime(times["verifyingMonth"].astype(str), format="%Y%m").to_numpy().astype("M8[M]")
        begins, ends = ((months + later).astype("M8[s]").astype(np.int64) for later in (0, 1))
    elif method:
        begins = _begins(times, ends, name)
        dataset[name].attrs["cell_methods"] = f"valid_time: {method}"
    else:
        return dataset
    dataset["valid_time"].attrs["bounds"] = "valid_time_bounds"
    return dataset.assign_coords(valid_time_bounds=(("valid_time", "ends"), np.column_stack([begins, ends])))
