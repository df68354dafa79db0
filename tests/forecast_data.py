"""Small forecasts, and their scores by lead as plain xarray gives them."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

STARTS, LEADS = pd.date_range("2020-02-10", periods=30, name="init"), np.array([1, 2, 4])


def weather(rng, size, memory=0.8):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=size))


def observations(days=40, sites=(), memory=0.8, seed=0):
    values = 10 + 3 * weather(np.random.default_rng(seed), (len(sites) or 1, days), memory)
    coords = {"site": list(sites) or [""], "date": pd.date_range("2020-02-06", periods=days)}
    observed = xr.DataArray(values.round(3), coords, name="t")
    return observed if sites else observed.squeeze("site", drop=True)


def at_valid_times(observed, starts=STARTS, leads=LEADS):
    """The observations that each start and lead is a forecast of."""
    valid = starts.values[:, None] + leads.astype("m8[D]")
    valid = xr.DataArray(valid, {"init": starts.values, "lead": ("lead", leads, {"units": "days"})}, ["init", "lead"])
    return observed.sel(date=valid).drop_vars("date")


def forecast(observed, error=1.0, members=0, starts=STARTS, leads=LEADS, seed=1):
    """A forecast whose errors have this SD, which may be one for each lead."""
    exact = at_valid_times(observed, starts, leads)
    exact = exact.expand_dims(member=np.arange(members)) if members else exact
    noise = exact.copy(data=np.random.default_rng(seed).normal(size=exact.shape))
    return (exact + noise * xr.DataArray(np.broadcast_to(error, leads.shape), dims="lead")).round(3).rename("t")


def by_lead(observed, run):
    """The RMSE, or of members the fair CRPS, at each lead and any site."""
    error = run - at_valid_times(observed, run.indexes["init"], run["lead"].values)
    if "member" not in run.dims:
        return np.sqrt((error**2).mean("init")).transpose(..., "lead").values.ravel()
    count = run.sizes["member"]
    spread = abs(run - run.rename(member="other")).sum(["member", "other"]) / (2 * count * (count - 1))
    return (abs(error).mean("member") - spread).mean("init").transpose(..., "lead").values.ravel()


def long_table(run):
    table = run.to_dataframe().reset_index()
    return table.assign(valid_date=table["init"] + pd.to_timedelta(table["lead"], "D"))
