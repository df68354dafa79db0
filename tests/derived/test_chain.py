"""Derived quantities, and the chain that both sides share."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from simverdict.data.field import Hints
from simverdict.derived import registry
from simverdict.errors import StudyError
from simverdict.prepare.observed_steps import prepare_observed
from simverdict.prepare.quantity.data_arrays import from_data_array, to_data_array
from simverdict.prepare.reading import RunReader
from simverdict.prepare.settings import Preparation
from simverdict.readers.formats import object_field
from simverdict.readers.source import Source

DAYS = pd.Series(
    np.random.default_rng(0).normal(size=121), pd.date_range("2000-01-01", periods=121, name="date"), name="q"
)


def cube(calendar, units):
    time = xr.date_range("2000-01-01", periods=95, calendar=calendar, use_cftime=True)
    values = np.random.default_rng(1).normal(size=(95, 2, 3))
    data = xr.DataArray(values, {"time": time, "lat": [20.0, 10], "lon": [0.0, 1, 2]}, attrs={"units": units})
    return object_field(data, Hints(), paired=True)


def test_change_is_taken_before_aggregating_and_never_across_a_gap(study):
    assert_allclose(study.observe(DAYS.to_csv(), derive="change").values, DAYS.diff()[1:])
    gappy = DAYS.drop(DAYS.index[5])
    assert_allclose(study.run((gappy + 3).to_csv()).values, gappy.reindex(DAYS.index).diff()[1:])
    assert "depends on the spacing" in study.fault(DAYS[::7].to_csv())
    observed = study.observe(DAYS.to_csv(), derive=["change", "change"], aggregate="month")
    assert_allclose(observed.values, DAYS.diff().diff().resample("MS").mean()[1:])


def test_change_at_stations_with_their_own_dates(study):
    table = pd.concat({"a": DAYS[:20], "b": DAYS[10:40] * 2}, names=["station"])
    observed = study.observe(table.to_csv(), key=["station", "date"], derive="change")
    assert_allclose(observed.values, table.groupby("station").diff().dropna())
    assert_allclose(study.run(table.to_csv()).values, observed.values)


def test_a_new_quantity_is_one_function_with_options(study, monkeypatch):
    monkeypatch.setattr(registry, "_QUANTITIES", dict(registry._QUANTITIES))

    @registry.derived()
    def monthly_peak(data: xr.DataArray, factor: float = 1) -> xr.DataArray:
        return data.groupby("date.month").max() * factor

    observed = study.observe(DAYS.to_csv(), derive={"monthly_peak": {"factor": "2"}})
    assert_allclose(observed.values, 2 * DAYS.resample("MS").max())
    assert_allclose(study.run((DAYS + 1).to_csv()).values, observed.values + 2)
    for derive, cause in (({"monthly_peak": {"factr": 2}}, "no option `factr`"), ("chang", "are .*`change`")):
        with pytest.raises(StudyError, match=cause):
            study.observe(DAYS.to_csv(), derive=derive)


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "julian"])
def test_a_field_survives_the_way_through_xarray(calendar):
    field = cube(calendar, "K")
    data = to_data_array(field)
    assert data.time.dt.strftime("%F")[59] == {"noleap": "2000-03-01", "360_day": "2000-02-30"}.get(
        calendar, "2000-02-29"
    )
    back = from_data_array(data, field)
    assert (back.coords.describe(), back.units, back.coords.geographic) == (field.coords.describe(), "K", True)
    assert_array_equal(back.values, field.values)


@pytest.mark.parametrize(
    "settings", [{}, {"aggregate": "month"}, {"anomaly": ("2000-01", "2000-02")}, {"derive": "change"}]
)
def test_no_step_writes_to_a_field(settings):
    observed, run, preparation = cube("standard", "degC"), cube("standard", "K"), Preparation(**settings)
    observed.values.flags.writeable = run.values.flags.writeable = False
    prepared = prepare_observed(observed, Source(path="-"), preparation)
    offset = 0 if {"anomaly", "derive"} & settings.keys() else 273.15
    assert_allclose(RunReader(prepared, preparation).line_up("a", run).values, prepared.values - offset, atol=1e-10)
