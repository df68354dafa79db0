"""Grids whose lines do not run with the observed ones, against a closed form."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import transform as transform_points

POLE = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 40,
    "grid_north_pole_longitude": -170,
}


def truth(lat, lon):
    lat, lon = np.deg2rad(lat), np.deg2rad(lon)
    return 30 * np.cos(lat) * np.sin(lon) + 10 * np.sin(lat)


def regular(lat, lon):
    data = xr.Dataset(coords={"lat": lat, "lon": lon})
    return data.assign(t=truth(data.lat, data.lon).transpose("lat", "lon"))


def rotated(form, rlat=np.arange(-15.0, 15), rlon=np.arange(-20.0, 20)):  # noqa: B008
    """The rotated origin is at 50° N, 10° E."""
    a, b, tilt = *np.deg2rad(np.meshgrid(rlat, rlon, indexing="ij")), np.deg2rad(50)
    x, y, z = np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)
    lat = np.rad2deg(np.arcsin(x * np.sin(tilt) + z * np.cos(tilt)))
    lon = np.rad2deg(np.arctan2(y, x * np.cos(tilt) - z * np.sin(tilt))) + 10
    plane = ("rlat", "rlon")
    axes = {
        "rlat": ("rlat", rlat, {"standard_name": "grid_latitude"}),
        "rlon": rlon % 360 if form == "mapping" else rlon,
    }
    data = xr.Dataset({"t": (plane, truth(lat, lon))}, axes)
    if form == "mapping":
        return data.assign(t=data.t.assign_attrs(grid_mapping="pole"), pole=((), 0, POLE))
    data = data if form == "nothing" else data.assign_coords(lat=(plane, lat), lon=(plane, lon % 360))
    if form == "mesh":
        data = data.drop_vars(plane).rename(rlat="j", rlon="i")
        return data.assign_coords(j=("j", range(rlat.size), {"units": "1"}), i=range(rlon.size))
    return data


@pytest.mark.parametrize("form", ["mapping", "mesh", "labels and mesh"])
@pytest.mark.parametrize(("method", "within"), [("linear", 0.003), ("average", 0.1), ("nearest", 0.4)])
def test_from_and_onto_a_rotated_grid(study, form, method, within):
    observed = study.observe(study.netcdf(regular(np.arange(42.0, 60, 2), np.arange(-8.0, 30, 2))), regrid=method)
    assert_allclose(study.run(study.netcdf(rotated(form).transpose())).values, observed.values, atol=within)
    observed = study.observe(study.netcdf(rotated(form)), regrid=method)
    run = study.netcdf(regular(np.arange(20.0, 80, 0.5), np.arange(0.0, 360, 0.5)))
    assert_allclose(study.run(run).values, observed.values, atol=within)
    cosines = np.cos(np.deg2rad(np.arange(-15.0, 15))).repeat(40)
    assert_allclose(np.sort(observed.weights), np.sort(cosines / cosines.mean()), rtol=2e-3)


def test_a_rotated_grid_is_not_taken_for_a_true_one_nor_extrapolated(study):
    globe = study.netcdf(regular(np.arange(-88.0, 90, 4), np.arange(-178.0, 180, 4)))
    observed = study.observe(globe, regrid="linear")
    runs = [study.run(study.netcdf(rotated(form))).values for form in ("mapping", "mesh")]
    assert_array_equal(*np.isnan(runs))
    assert np.nanmax(np.abs(runs[1] - observed.values)) < 0.5
    assert "Nothing says how" in study.fault(study.netcdf(rotated("nothing")))
    study.observe(study.netcdf(rotated("mesh")))
    assert study.run(study.netcdf(rotated("mapping"))).notes == ()
    assert "`regrid`" in study.fault(study.netcdf(rotated("mesh", rlon=np.arange(-19.0, 21))))


def test_a_curvilinear_globe_has_no_seam(study):
    observed = study.observe(study.netcdf(regular(np.arange(-90.0, 91, 5), np.arange(0.0, 360, 5))), regrid="linear")
    run = study.run(study.netcdf(rotated("mesh", np.arange(-89.0, 90, 2), np.arange(0.0, 360, 2))))
    # The two poles of the rotation lie beyond its outer rows.
    assert (np.abs(run.values - observed.values) < 0.02).sum() == observed.values.size - 2


def test_stations_in_any_form_sample_a_projected_grid_in_kilometres(study):
    y, x = np.arange(-2500.0, 2500, 50), np.arange(500.0, 5500, 50)
    lon, lat = transform_points("EPSG:3031", "EPSG:4326", *(1000 * side.ravel() for side in np.meshgrid(x - 3000, y)))
    mapping = {
        "grid_mapping_name": "polar_stereographic",
        "standard_parallel": -71.0,
        "latitude_of_projection_origin": -90.0,
        "straight_vertical_longitude_from_pole": 0.0,
        "false_easting": 3000.0,
        "false_northing": 0.0,
    }
    values = ("y", "x"), truth(lat, lon).reshape(100, 100), {"grid_mapping": "crs: x y"}
    axes = {"y": ("y", y, {"units": "km"}), "x": ("x", x, {"units": "km"})}
    grid = xr.Dataset({"t": values, "crs": ((), 0, mapping)}, axes)
    growth = xr.DataArray([0.0, 1, 2], {"time": xr.date_range("2000", periods=3)})
    run = study.netcdf(grid.assign(t=(grid.t + growth).assign_attrs(values[2])))
    places = {"station": list("cab"), "lat": ("station", [-75.0, -80, -72]), "lon": ("station", [200.0, 10, -60])}
    stations = xr.Dataset(coords=places)
    stations["t"] = truth(stations.lat, stations.lon) + growth
    table = stations.to_dataframe().to_csv()
    forms = (study.netcdf(stations), None), (study.netcdf(stations.isel(station=0)), None)
    for form, key in (*forms, (table, ["station", "lon", "lat", "time"]), (table, ["lon", "lat", "time"])):
        observed = study.observe(form, key=key, regrid="linear")
        assert_allclose(study.run(run).values, observed.values, atol=0.002)
    study.observe(forms[0][0])
    assert "`regrid`" in study.fault(run)
    study.observe(table, key=["station", "time"], variable="t")
    assert "set `regrid`, and give their x and y" in study.fault(run)
    observed = study.observe(table, key=["station", "time"], regrid="linear")
    assert_allclose(study.run(run).values, observed.values, atol=0.002)


def test_stated_areas_follow_their_cells(study):
    data = regular(np.arange(3.0), np.arange(4.0))
    data["size"] = data.t + 1
    data.t.attrs["cell_measures"] = "area: size"
    observed = study.observe(study.netcdf(data.transpose()))
    assert_allclose(observed.weights, (observed.values + 1) / (observed.values + 1).mean())
