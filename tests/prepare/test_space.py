"""Both sides are of the same places: the same area, datum, stations and levels."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pyproj import CRS, Transformer
from studies import run_rules, write_study

import simverdict
from simverdict.errors import StudyError

TIME = pd.date_range("2001-01-01", periods=6)
LAT, LON = np.arange(-75.0, 90, 30), np.arange(0.0, 360, 45)
RANDOM = np.random.default_rng(0)
GLOBE = xr.DataArray(RANDOM.normal(280, 9, (6, 6, 8)), {"time": TIME, "lat": LAT, "lon": LON}, name="q")
COSINE = np.cos(np.deg2rad(GLOBE.lat))
MEAN = GLOBE.weighted(COSINE).mean(["lat", "lon"])
WRAPPED = xr.concat([GLOBE, GLOBE.isel(lon=[0]).assign_coords(lon=[360.0])], "lon")


@pytest.mark.parametrize("weights", ["auto", "none"])
def test_a_repeated_longitude_counts_once(study, weights):
    expected = MEAN if weights == "auto" else GLOBE.mean(["lat", "lon"])
    observed = study.observe(study.netcdf(WRAPPED), derive="area_mean", weights=weights)
    assert_allclose(observed.values, expected)
    assert observed.account["repeated"] == 36
    study.observe(study.netcdf(expected), derive="area_mean", weights=weights)
    assert_allclose(study.run(study.netcdf(WRAPPED.transpose("lon", "time", "lat"))).values, expected)


def test_the_halo_of_an_ocean_grid_counts_once(study):
    lon, lat = np.meshgrid(LON, LAT)
    bent = xr.DataArray(
        GLOBE[0].values, {"lat": (("j", "i"), lat), "lon": (("j", "i"), lon + lat / 9)}, ("j", "i"), "q"
    )
    assert_allclose(study.observe(study.netcdf(bent.isel(i=[-1, *range(8), 0]))).values, bent.values.ravel())


def test_runs_whose_area_means_lack_cells_are_not_ranked():
    holed, coarse = GLOBE.where(GLOBE.lat < 70), GLOBE.coarsen(lon=2).mean()
    runs = {"holed": holed, "warm": GLOBE + 1, "coarse": coarse + 2, "tropics": GLOBE.sel(lat=slice(-20, 20))}
    table = simverdict.rank(MEAN, runs | {"cold": GLOBE - 3}, derive="area_mean").set_index("simulation")
    assert table.rmse.dropna().to_dict() == pytest.approx({"warm": 1, "coarse": 2, "cold": 3})
    assert "7% less area" in table.reason["holed"]  # (1 − sin 60°) / 2
    with pytest.raises(StudyError, match=r"same area.*`mask`"):
        simverdict.rank(MEAN, {"holed": holed, "warm": GLOBE + 1}, derive="area_mean")
    masked = simverdict.rank(MEAN, {"a": holed, "b": GLOBE}, derive="area_mean", mask=holed[0].notnull().astype(int))
    assert masked.rmse[0] == pytest.approx(masked.rmse[1])


@pytest.mark.parametrize("surface", ["land", "sea", "land over all_area_types"])
def test_a_mean_over_part_of_each_cell_is_weighted_by_that_part(study, surface):
    land = GLOBE[0].drop_vars("time").copy(data=np.clip(RANDOM.uniform(-20, 120, (6, 8)), 0, 100))
    share = {"land": land, "sea": 100 - land}.get(surface, 1)
    data = GLOBE.assign_attrs(cell_methods=f"area: mean where {surface} time: mean").to_dataset()
    data["sftlf"] = land.T.assign_attrs(standard_name="land_area_fraction", units="%")
    study.observe(study.netcdf(MEAN), derive="area_mean")
    assert_allclose(
        study.run(study.netcdf(data), variable="q").values, GLOBE.weighted(COSINE * share).mean(["lat", "lon"])
    )


def test_a_land_mean_without_a_land_fraction_asks_for_weights(study):
    run, land = study.netcdf(GLOBE.assign_attrs(cell_methods="area: mean where land")), GLOBE[0].drop_vars("time") ** 2
    study.observe(study.netcdf(MEAN), derive="area_mean")
    assert "Set `weights`" in study.fault(run)
    study.observe(study.netcdf(MEAN), derive="area_mean", weights=str(study.netcdf(land)))
    assert_allclose(study.run(run).values, GLOBE.weighted(land).mean(["lat", "lon"]))


@pytest.mark.parametrize("names", [("lat", "lon"), ("y", "x")])
@pytest.mark.parametrize("stated_by", ["observed", "run"])
def test_totals_are_added_onto_a_coarser_grid(study, names, stated_by):
    fine = GLOBE.where((GLOBE.lat != 15) | (GLOBE.lon != 90))
    coarse = fine.coarsen(lat=2, lon=2).sum()
    sides = {"observed": coarse, "run": fine}
    sides[stated_by] = sides[stated_by].assign_attrs(cell_methods="area: sum")
    observed, run = (study.netcdf(side.rename(lat=names[0], lon=names[1])) for side in sides.values())
    expected = study.observe(observed, regrid="average").values
    assert_allclose(study.run(run).values, expected)
    study.observe(observed, regrid="linear")
    assert "`regrid: average`" in study.fault(run)


def test_other_statistics_of_a_cell_are_refused(study):
    study.observe(study.netcdf(GLOBE.assign_attrs(cell_methods="lat: lon: mean")))
    assert "totals over each cell" in study.fault(study.netcdf(GLOBE.assign_attrs(cell_methods="area: sum")))
    study.observe(study.netcdf(MEAN.assign_attrs(cell_methods="area: sum")), derive="area_mean")
    assert "`area: sum`" in study.fault(study.netcdf(GLOBE))


def test_degrees_on_another_datum_are_moved(study):
    def surface(code, margin, turn=0):
        steps = np.arange(-margin, 8 + margin) * 0.002
        lon, lat = Transformer.from_crs(code, 4326, always_xy=True).transform(*np.meshgrid(steps - 100, steps + 40))
        data = xr.DataArray(1e4 * (lon + 100) + 3e3 * (lat - 40), {"lat": steps + 40, "lon": steps - 100 + turn})
        mapping = xr.DataArray(0, attrs={"crs_wkt": CRS(code).to_wkt()})
        return study.netcdf(xr.Dataset({"q": data.assign_attrs(grid_mapping="crs"), "crs": mapping}))

    observed = study.observe(surface(4326, 0, 360), regrid="linear")
    assert_allclose(study.run(surface(4267, 2)).values, observed.values, atol=0.01)  # unmoved, it is 4 off
    study.observe(surface(4326, 0, 360))
    assert "CRS differs" in study.fault(surface(4267, 0))
    assert_allclose(study.run(surface(4269, 0)).values, observed.values, atol=0.2)


def test_a_station_of_the_same_name_elsewhere_is_another(study):
    def stations(lon):
        places = {"lon": ("station", lon), "lat": ("station", [0.0] * 3)}
        return study.netcdf(
            xr.DataArray(GLOBE.values[0, :3, :6], {"station": list("abc"), "time": TIME}, name="q").assign_coords(
                places
            )
        )

    study.observe(stations([4, 4.2, 8]))
    assert not np.isnan(study.run(stations([4.15, 4.25, 8.3])).values).any()
    moved = study.run(stations([4, 4.2, 10]))
    assert np.isnan(moved.values).tolist() == [False] * 12 + [True] * 6
    assert "`c` is 222 km" in moved.notes[0]
    assert "22 km" in study.fault(swapped := stations([4.2, 4, 8]))
    study.observe(stations([4, 4.2, 8]), align="position")
    assert not np.isnan(study.run(swapped).values).any()


def column(levels, name="depth", **attributes):
    values = np.arange(6.0)[:, None] + np.abs(levels)
    return xr.DataArray(values, {"time": TIME, name: (name, levels, attributes)}, ("time", name), "q")


@pytest.mark.parametrize("settings", [{}, {"compare": "distribution"}])
def test_one_stated_depth_meets_that_level(study, settings):
    at_ten = study.netcdf(column([10.0], units="m", positive="down").squeeze())
    study.observe(at_ten, **settings)
    run = study.run(study.netcdf(column([0.0, -10, -50], "z", units="m", positive="up").T))
    assert_allclose(run.values, np.arange(6) + 10)
    between = study.netcdf(column([0.0, 5, 50], units="m", positive="down"))
    assert "`interpolate`" in study.fault(between)


def test_a_stated_depth_between_levels_is_interpolated(study):
    study.observe(study.netcdf(column([10.0], units="m", positive="down").squeeze()), interpolate="linear")
    assert_allclose(study.run(study.netcdf(column([0.0, 7, 18], units="m", positive="down"))).values, np.arange(6) + 10)


@pytest.mark.parametrize("settings", [{}, {"interpolate": "linear"}])
def test_sigma_levels_are_not_heights(study, settings):
    sigma = study.netcdf(column([-0.25, -0.5, -0.75], "z", formula_terms="sigma: z eta: eta depth: h"))
    study.observe(column([-0.3, -0.5], "z").to_series().to_csv(), key=["time", "z"], **settings)
    assert "`formula_terms`" in study.fault(sigma)
    assert "model levels" in study.fault(study.netcdf(column([-0.3, -0.5], "z", units="sigma_level", positive="up")))
    observed = study.observe(study.file(sigma.read_bytes(), "nc"), **settings)
    assert_allclose(study.run(sigma).values, observed.values)


def test_the_bounds_of_a_reversed_flux_swap():
    observed = MEAN.assign_attrs(standard_name="surface_upward_latent_heat_flux")
    flux = (-MEAN).assign_attrs(standard_name="surface_downward_latent_heat_flux")
    run = xr.Dataset({"q": flux, "low": -MEAN - 1, "high": -MEAN + 2})
    table = simverdict.rank(observed, {"a": run}, interval={"lower": "low", "upper": "high", "level": 0.9})
    assert table.loc[0, ["rmse", "coverage", "width"]].tolist() == pytest.approx([0, 1, 3])


def test_a_run_that_stopped_early_cannot_win_on_its_own_time_mean():
    days = pd.date_range("2020-01-01", periods=120)
    rising = GLOBE[0].drop_vars("time") + xr.DataArray(np.linspace(0, 3, 120), {"time": days})
    warm, early = rising + 0.75, rising.time < days[60]  # right on average, until it stops
    runs = {"short": warm.sel(time=early), "gaps": warm.where(early), "narrower": warm.where(early | (warm.lat > 0))}
    runs |= {"a": rising + 0.2, "b": rising + 0.3, "c": rising + 0.4}
    runs["control"] = (rising + 0.5).isel(time=slice(40, 80))  # of other dates, so of any length
    table = simverdict.rank(rising.mean("time"), runs, derive="time_mean").set_index("simulation")
    assert table.rmse.dropna().to_dict() == pytest.approx({"a": 0.2, "b": 0.3, "c": 0.4, "control": 0.5})
    assert "50% less time" in table.reason["short"]


def projected(x, bias=0.0):
    """A run in UTM whose mean between x of 0 and 1,200 m is 6, plus the day and the bias."""
    values = (np.arange(6)[:, None, None] + x / 100 + bias) * np.ones((2, 1))
    coords = {"time": TIME, "y": ("y", [50.0, 150], {"units": "m"}), "x": ("x", x, {"units": "m"})}
    coords["crs"] = ((), 0, CRS(32633).to_cf())
    return xr.DataArray(values, coords, ("time", "y", "x"), "q", {"grid_mapping": "crs"})


def test_the_areas_of_projected_grids_are_compared():
    fine, coarse = np.arange(50.0, 1200, 100), np.arange(100.0, 1200, 200)
    runs = {"fine": projected(fine, 0.4), "coarse": projected(coarse, 0.6), "part": projected(fine[:9], 1.5)}
    table = simverdict.rank(pd.Series(6.0 + np.arange(6), TIME), runs, derive="area_mean").set_index("simulation")
    assert table.rmse.dropna().to_dict() == pytest.approx({"fine": 0.4, "coarse": 0.6})
    assert "25% less area" in table.reason["part"]


@pytest.mark.parametrize(("lost", "share"), [({"00"}, "25%"), ({"01", "11"}, "50%")])
def test_a_run_that_lost_a_tile_has_no_distribution_of_the_whole(tmp_path, lost, share):
    GLOBE.to_netcdf(tmp_path / "observed.nc")
    later = GLOBE.assign_coords(time=TIME + pd.Timedelta("400D"))
    for name, bias in {"a": 4, "b": 6, "lost": 0}.items():
        (tmp_path / name).mkdir()
        for i, j in np.ndindex(2, 2):
            if name != "lost" or f"{i}{j}" not in lost:
                (later + bias)[:, 3 * i : 3 * i + 3, 4 * j : 4 * j + 4].to_netcdf(tmp_path / name / f"t{i}{j}.nc")
    table = run_rules(write_study(tmp_path, "compare: distribution", "observed.nc", '"{run}/t*.nc"')).ranking
    assert table.wasserstein.dropna().to_dict() == pytest.approx({"a": 4, "b": 6})
    assert f"{share} less area" in table.reason["lost"]
