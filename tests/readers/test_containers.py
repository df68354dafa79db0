"""One field gives the same values from NetCDF, its groups, HDF5, Zarr and `.npz`."""

import json

import h5py
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Transformer
from studies import TRUTH, noisy, run_rules, series_study, write_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def field(study):
    coordinates = {"time": xr.date_range("2020", periods=4), "lat": [50.0, 51, 52], "lon": [0.0, 1, 2, 3, 4]}
    data = xr.DataArray(np.random.default_rng(0).normal(280, 5, (4, 3, 5)).round(2), coordinates, name="tas")
    data[1, 1, 1] = np.nan
    study.observe(study.netcdf(data.assign_attrs(units="K")))
    return data.assign_attrs(units="K")


def as_zarr(study, data, version=3, **options):
    data.to_zarr(path := study.path("zarr"), zarr_format=version, **options)
    return path


@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_store_is_read_as_its_netcdf_file_is(study, field, version):
    celsius = (field - 273.15).assign_attrs(units="degC").sortby("lat", ascending=False).transpose("lon", ...)
    packing = {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -32768, "chunks": (2, 2, 2)}
    for encoding in ({}, {"tas": packing}):
        assert_allclose(study.run(as_zarr(study, celsius, version, encoding=encoding)).values, study.observed.values)
    members = xr.concat([field, field + 1], "member").assign_coords(member=["a", "b"])
    first, second = study.runs(as_zarr(study, members, version), by="member")
    assert_allclose([first.values, second.values - 1], [study.observed.values] * 2)


@pytest.mark.parametrize("version", [2, 3])
def test_a_damaged_chunk_sets_a_store_aside(study, field, version):
    path = as_zarr(study, field, version)
    chunk = path / "tas" / ("0.0.0" if version == 2 else "c/0/0/0")
    chunk.write_bytes(chunk.read_bytes()[:40])
    assert "cannot be read as Zarr" in study.fault(path)


def test_pickles_are_never_loaded(study, field):
    path = as_zarr(study, field, 2)
    described = path / "lat/.zarray"
    described.write_text(
        json.dumps(
            json.loads(described.read_text())
            | {"dtype": "|O", "fill_value": None, "filters": [{"id": "vlen-utf8"}, {"id": "pickle"}]}
        )
    )
    assert "pickled" in study.fault(path)
    np.savez(path := study.path("npz"), tas=np.array([{}, {}]))
    assert "pickled" in study.fault(path)


@pytest.mark.parametrize("kind", ["nc", "zarr"])
def test_a_variable_is_found_in_its_group_with_the_coordinates_above_it(study, field, kind):
    def saved(**groups):
        root = (field + 9).rename("other").sortby("lat", ascending=False).to_dataset()
        nested = {name: data.sortby("lat", ascending=False).to_dataset() for name, data in groups.items()}
        tree, path = xr.DataTree.from_dict({"/": root, **nested}), study.path(kind)
        tree.to_netcdf(path) if kind == "nc" else tree.to_zarr(path)
        return path

    expected = study.observed.values
    assert_allclose(study.run(saved(**{"air/near": field + 2})).values, expected + 2)
    path = saved(old=field + 1, new=field)
    assert "could mean any of" in study.fault(path)
    assert_allclose(study.run(path, variable="/old/tas").values, expected + 1)
    assert_allclose(study.run(path, variable="other").values, expected + 9)
    assert "`old/tas`" in study.fault(path, variable="older/tas")


def test_arrays_without_dimensions(study):
    values = np.arange(6.0).reshape(2, 3)
    np.save(path := study.path("npy"), values)
    study.observe(path, compare="paired")
    with h5py.File(path := study.path("h5"), "w") as file:
        file["results/depth"] = values
    assert_array_equal(study.run(path).values, values.ravel())
    zarr.save(path := study.path("zarr"), values)
    assert_array_equal(study.run(path).values, values.ravel())
    for save, kind in ((np.savez_compressed, "npz"), (zarr.save, "zarr")):
        save(path := study.path(kind), depth=values, speed=values + 1)
        assert "Set `variable`" in study.fault(path)
        assert_array_equal(study.run(path, variable="speed").values, values.ravel() + 1)
        assert "no array `flow`" in study.fault(path, variable="flow")


def test_an_npz_array_lies_on_the_lists_beside_it(study, field):
    flipped = field.sortby("lat", ascending=False).transpose("lon", "time", "lat")
    np.savez(path := study.path("npz"), h=flipped, seed=3, **flipped.coords)
    assert_allclose(study.run(path).values, study.observed.values)
    path.write_bytes(path.read_bytes()[:-30])
    assert "cut short" in study.fault(path)


def test_npz_lists_of_one_length_are_a_table(study):
    study.observe("date,flow\n2020-01-01,1\n2020-01-02,2\n2020-01-03,4\n")
    days = np.datetime64("2020-01-04") - np.arange(4)
    np.savez(path := study.path("npz"), time=days, a=[9, 4, 2, 1], b=[9, 5, 3, 2])
    assert [run.values.tolist() for run in study.runs(path, columns="*")] == [[1, 2, 4], [2, 3, 5]]
    assert study.run(path, variable="b").values.tolist() == [2, 3, 5]
    assert "Set `variable`" in study.fault(path)


def test_crs_places_a_file_that_states_none(study, field):
    to_degrees = Transformer.from_crs(32631, 4326, always_xy=True)
    x, y = np.linspace(200e3, 700e3, 11), np.linspace(5450e3, 5850e3, 9)
    longitudes, latitudes = to_degrees.transform(*np.meshgrid(x, y))
    run = study.netcdf(xr.DataArray(latitudes + longitudes, {"y": y, "x": x}, name="z"))
    observed = (field.lat + field.lon).sel(lon=slice(1, 4)).rename("z")
    study.observe(study.netcdf(observed), regrid="linear")
    assert_allclose(study.run(run, crs="EPSG:32631").values, study.observed.values, atol=0.01)
    assert "is in degrees, but its y reaches" in study.fault(run, crs=4326)
    assert "is not in degrees" in study.fault(study.netcdf(observed), crs="EPSG:32631")
    assert "no effect without x and y" in study.fault("year,z\n2001,1\n2002,2\n", crs="EPSG:4326")
    with pytest.raises(ValueError, match="not a coordinate reference system"):
        study.runs(run, crs="Paris")


def test_crs_gives_a_bare_grid_the_weights_of_its_latitudes(study):
    grid = "ncols 2\nnrows 2\nxllcenter 0\nyllcenter 0\ncellsize 60\n1 2\n3 4\n"
    weights = study.observe(grid, crs="EPSG:4326").weights
    assert_allclose(weights / weights.max(), [0.5, 0.5, 1, 1])


def test_a_store_is_one_run_that_is_scored_again_when_any_of_its_files_changes(tmp_path):
    series_study(tmp_path, errors=[1])
    for error, version in ((2, 2), (3, 3)):
        noisy(error).to_xarray().to_zarr(tmp_path / f"runs/deep/run_{error}.zarr", zarr_format=version)
    path = write_study(tmp_path, simulations="runs/**/*")
    results = run_rules(path)
    expected = [np.sqrt(((noisy(error) - TRUTH) ** 2).mean()) for error in (1, 2, 3)]
    assert_allclose(results.ranking.rmse, expected, rtol=1e-4)
    assert results.ranking.index.tolist() == ["run_1", "deep/run_2", "deep/run_3"]
    zarr.open_array(tmp_path / "runs/deep/run_3.zarr/flow")[:] = TRUTH.to_numpy() + 0.5
    zarr.open_array(tmp_path / "runs/deep/run_2.zarr/flow").attrs["add_offset"] = 100
    results = run_rules(path)
    assert results.counts == (2, 1)
    assert results.ranking.rmse["deep/run_3"] == pytest.approx(0.5, abs=1e-4)
    assert results.ranking.rmse["deep/run_2"] == pytest.approx(100, abs=1)
