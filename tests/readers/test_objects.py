"""What `simverdict.rank` is handed goes the same way as a file."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from observations import observed_from_object, prepare_object

from simverdict.errors import StudyError
from simverdict.prepare.reading import RunReader
from simverdict.prepare.settings import Preparation

VALUES = [1.0, 2.0, 4.0, 8.0]


def convert(observed, run, **settings):
    preparation = Preparation(**settings)
    return prepare_object(RunReader(observed_from_object(observed, preparation), preparation), run)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.DataFrame, xr.DataArray])
def test_bare_lists_are_distributions_unless_paired(kind):
    assert not convert(kind(VALUES), kind(VALUES)).aligned
    assert_array_equal(convert(kind(VALUES), kind(VALUES[::-1]), compare="paired").values, VALUES[::-1])
    assert "paired by row" in convert(kind(VALUES), kind(VALUES[1:]), compare="paired").reason


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020", periods=4),
        pd.date_range("2020", periods=4, freq="h", tz="Asia/Kolkata"),
        pd.period_range("2020-01", periods=4, freq="M"),
        pd.timedelta_range(0, periods=4, freq="h"),
        pd.RangeIndex(1990, 1994, name="year"),
        pd.Index(list("abcd")),
        pd.Index([0.5, 1, 1.5, 2], name="depth"),
        pd.MultiIndex.from_product([["a", "b"], pd.date_range("2020", periods=2)]),
    ],
)
def test_a_meaningful_index_pairs(index):
    series = pd.Series(VALUES, index)
    assert_array_equal(convert(series, series.iloc[[3, 0, 1]]).values, [1, 2, np.nan, 8])


def test_row_numbers_pair_only_when_asked_and_then_by_number():
    series = pd.Series([*VALUES, np.nan], index=range(5)).iloc[[0, 4, 2, 1, 3]]
    assert not convert(series.dropna(), series).aligned
    assert_array_equal(convert(series.dropna(), pd.Series(range(5)), compare="paired").values, [0, 1, 2, 3])
    assert_array_equal(convert(pd.Series(range(5)), series, compare="paired").values, [*VALUES, np.nan])


@pytest.mark.parametrize("first", [1, 850, 1990, 7000])
def test_the_size_of_unnamed_whole_numbers_never_picks_the_comparison(first):
    series = pd.Series(VALUES, range(first, first + 4))
    with pytest.raises(StudyError, match="rename_axis"):
        convert(series, series)
    assert not convert(series, VALUES).aligned
    assert not convert(series, series, compare="distribution").aligned
    assert_array_equal(convert(series, series.iloc[:0:-1], compare="paired").values, [np.nan, 2, 4, 8])
    assert_array_equal(convert(series.rename_axis("year"), series[::-1]).values, VALUES)


def test_a_frame_has_a_site_in_each_column():
    frame = pd.DataFrame({"b": VALUES, "a": [5.0, 6, 7, 9]}, pd.date_range("2020", periods=4))
    assert_array_equal(convert(frame, frame[["a", "b"]][::-1]).values, [5, 6, 7, 9, *VALUES])
    assert_array_equal(convert(frame, frame.T.stack()).values, [5, 6, 7, 9, *VALUES])
    assert_array_equal(convert(frame, frame[["b"]]).values, [np.nan] * 4 + VALUES)
    assert "Pass one column" in convert(frame.a, frame).reason


def test_grids_pair_and_are_never_changed():
    grid = np.array([[1.0, 2, -9999], [4, 5, 6]])
    labelled = xr.DataArray(grid, {"y": [1.0, 0], "x": [0.0, 1, 2]}, attrs={"units": "m"})
    assert_array_equal(convert(grid, np.ma.masked_equal(grid, 4)).values, [1, 2, np.nan, 5, 6])
    assert_allclose(convert(labelled, labelled[::-1].T.assign_attrs(units="km")).values, [1e3, 2e3, 4e3, 5e3, 6e3])
    assert_array_equal(grid, [[1, 2, -9999], [4, 5, 6]])
    observed = observed_from_object(labelled, Preparation(), mask=grid != 1, weights=labelled.clip(min=1))
    assert_allclose(observed.weights, np.array([2, 4, 5, 6]) / 4.25)


def test_xarray_and_pandas_dates_pair_with_each_other():
    series = pd.Series(VALUES, pd.date_range("2020", periods=4, freq="MS"))
    time = xr.date_range("2020", periods=4, freq="ME", calendar="360_day", use_cftime=True)
    assert_array_equal(convert(series, xr.DataArray(VALUES, {"time": time})[::-1]).values, VALUES)


@pytest.mark.parametrize("bad", [["a", "b"], [[1], [1, 2]], None, 3.0, [], [1j], pd.DataFrame({"a": [1], "b": [2]})])
def test_what_is_not_numbers_gets_a_message(bad):
    assert convert(VALUES, bad).reason.startswith("It")
    with pytest.raises(StudyError, match="The observations: It"):
        observed_from_object(bad, Preparation())
