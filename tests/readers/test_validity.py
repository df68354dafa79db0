"""Quality flags and valid ranges: what they leave out, and that it is said."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import simverdict
from simverdict.prepare.reading import RunReader

TIME = pd.date_range("2001-01-01", periods=40)
SERIES = xr.DataArray(np.arange(40.0) + 0.5, {"time": TIME}, name="q")
CODES = np.arange(40) % 4


def flagged(data, flags, **attributes):
    return xr.Dataset({"q": data.assign_attrs(ancillary_variables="qc"), "qc": flags.assign_attrs(attributes)})


@pytest.mark.parametrize(
    ("attributes", "bad"),
    [
        ({"flag_values": [0, 1, 2, 3], "flag_meanings": "good probably_good probably_bad bad_data"}, [2, 3]),
        ({"flag_values": "0, 1, 2, 3", "flag_meanings": "PASS NOT_EVALUATED SUSPECT FAIL"}, [3]),
        ({"flag_values": [0, 1, 2, 3], "flag_meanings": "GoodData BadData error_corrected spike_test_fails"}, [1, 3]),
        ({"flag_masks": [1, 2], "flag_meanings": "sensor_failure low_battery"}, [1, 3]),
        ({"flag_masks": [3, 3], "flag_values": [1, 2], "flag_meanings": "no_failure invalid"}, [2]),
    ],
)
def test_values_flagged_as_bad_are_left_out_and_counted(study, attributes, bad):
    observed = study.observe(study.netcdf(flagged(SERIES, SERIES.copy(data=CODES), **attributes)))
    assert_array_equal(observed.values, SERIES[~np.isin(CODES, bad)])
    assert observed.account == {"read": 40, "flagged as bad": 10 * len(bad), "usable": 40 - 10 * len(bad)}


def test_flags_follow_a_ragged_array(study):
    data = flagged(SERIES, SERIES.copy(data=CODES), flag_values=[0, 3], flag_meanings="good bad").swap_dims(time="obs")
    data["size"] = ("station", [15, 25], {"sample_dimension": "obs"})
    data["name"] = ("station", ["a", "b"], {"cf_role": "timeseries_id"})
    assert_array_equal(study.observe(study.netcdf(data)).values, SERIES[CODES != 3])


def test_slabs_change_neither_the_values_nor_the_notes(study):
    grid = SERIES * xr.DataArray(np.ones((3, 4)), {"y": [1.0, 2, 3], "x": [1.0, 2, 3, 4]})
    run = flagged(grid.assign_attrs(valid_max=30.0), SERIES.copy(data=CODES), flag_values=[3], flag_meanings="bad")
    path, found = study.netcdf(run), []
    study.observe(study.netcdf(grid.isel(x=[0, 2]).rename("q")), regrid="nearest")
    for slab_values in (20, 10_000):
        study.reader = RunReader(study.observed, study.preparation, slab_values)
        found.append(study.run(path))
        assert_array_equal(found[-1].values[::6], SERIES.where((CODES != 3) & (SERIES < 30)))
    assert found[0].notes == found[1].notes
    assert "hides 63 of its 360 values" in " ".join(found[0].notes)  # 7 days of 9 cells


@pytest.mark.parametrize("packing", [{}, {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -32768}])
def test_a_valid_range_counts_what_it_hides_but_no_code(study, packing):
    limits = np.int16([0, 60]) if packing else np.array([0.0, 30])
    data = SERIES.where(SERIES > 1).assign_attrs(valid_range=limits)
    notes = study.observe(study.netcdf(data, encoding={"q": packing})).notes
    assert "hides 10 of its 39 values" in notes[0]
    coded = SERIES.where(SERIES < 30, -9999).assign_attrs(valid_min=0.0)
    assert study.observe(study.netcdf(coded)).notes == []


def test_the_verdict_names_a_run_that_its_range_cut_short():
    runs = {"cut": SERIES.assign_attrs(valid_max=30.0), "high": SERIES + 1, "low": SERIES - 2}
    assert "cut has a valid range that hides 10 of its 40" in simverdict.rank(SERIES, runs).attrs["verdict"]
