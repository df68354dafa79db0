"""Both sides of a study as objects in memory."""

import numpy as np
import pandas as pd
import xarray as xr
from observations import observed_from_object, prepare_object

from simverdict.prepare.reading import RunReader
from simverdict.prepare.runs import Fault, PreparedRun
from simverdict.prepare.settings import Preparation


class Sides:
    def __init__(self, observed, derive, mask=None, weights=None, **settings):
        preparation = Preparation(derive=derive, **settings)
        self.observed = observed_from_object(observed, preparation, mask=mask, weights=weights)
        self.values, self.reader = self.observed.values, RunReader(self.observed, preparation)
        counts = list(self.observed.account.values())
        assert counts[0] == sum(counts[1:])

    def run(self, data):
        run = prepare_object(self.reader, data)
        assert isinstance(run, PreparedRun), run
        return run

    def fault(self, data):
        fault = prepare_object(self.reader, data)
        assert isinstance(fault, Fault), fault
        return fault.reason


def grid(z, dx=10.0, dy=None, **attrs):
    """North first, as the prepared values are."""
    rows, columns = np.shape(z)
    return xr.DataArray(z, {"y": (dy or dx) * np.arange(rows)[::-1], "x": dx * np.arange(columns)}, attrs=attrs)


def series(first, last, freq="D", seed=0):
    index = pd.date_range(first, last, freq=freq, name="date")
    return pd.Series(np.random.default_rng(seed).gamma(2, size=index.size), index, name="q")


def cube(first="2000-01-01", periods=72, freq="MS", seed=0, lat=(70.0, 40, 10, -20), calendar="standard"):
    time = xr.date_range(first, periods=periods, freq=freq, calendar=calendar)
    values = np.random.default_rng(seed).normal(280, 5, size=(periods, len(lat), 6))
    return xr.DataArray(values, {"time": time, "lat": list(lat), "lon": np.arange(6) * 30.0}, attrs={"units": "K"})


def present(values):
    values = np.ravel(values)
    return values[~np.isnan(values)]
