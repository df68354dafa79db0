"""What a file states by the CF conventions is used, from a file and from a Dataset alike."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from observations import prepare_object

import simverdict
from simverdict.data.field import Hints
from simverdict.errors import InputError
from simverdict.readers.formats import file_parts, object_field
from simverdict.readers.source import Source

NAMES, FLOWS = ["Aare", "Inn", "Rhein"], np.array([[1.0, 2, 3, 4], [5, np.nan, 7, np.nan], [9, 10, 11, np.nan]])
DAYS, ID = {"units": "days since 2020-01-01"}, {"cf_role": "timeseries_id"}
PLACES = {"lat": ("station", [46.0, 47.5, 50.0]), "lon": ("station", [-7.0, 10.5, 8.0])}


def read(path, **options):
    return next(part.load() for part in file_parts(path, Source(path="-", **options), Hints()))


def spelled(field):
    axis = field.coords.axis("time")
    return [axis.spell(i) for i in range(axis.size)]


def series(times, bounds=None, methods="", **attributes):
    data = xr.Dataset({"q": ("time", np.arange(len(times)) + 1.0, {"cell_methods": methods})})
    if bounds is not None:
        data["edges"] = ("time", "nv"), bounds
        attributes.setdefault("bounds", "edges")
    return data.assign_coords(time=("time", times, attributes))


@pytest.mark.parametrize(
    ("units", "times", "expected"),
    [
        ("hours since 2020-01-01 06", [0, 1], "2020-01-01 06:00:00"),
        ("hours since 2020-01-01 00:00:00 -6:00", [0, 1], "2020-01-01 06:00:00"),
        ("Minutes since 2020-1-1T12:00:00+0530", [0, 1], "2020-01-01 06:30:00"),
        ("seconds since 1992-10-8 15:15:42.5 -6:00", [0.5, 3600.5], "1992-10-08 21:15:43"),
        ("hours since 2020-01-01 00:00:00 0:00", [6, 7], "2020-01-01 06:00:00"),
        ("hours since 1-1-1 00:00:0.0", [17067072, 17067096], "1948-01-01"),  # NCEP's first day
        ("days since 2020-01-01 00:00:00 +01:00", [0, 1], "2020-01-01"),
        ("days since 2000-01-01", np.float32([7305 + 2 / 24, 7305 + 3 / 24]), "2020-01-01 02:00:00"),
        ("days since 2001-01", [0, 31, 59], "2001-01"),
        ("day as %Y%m%d.%f", [20010115.25, 20010115.5], "2001-01-15 06:00:00"),
        ("month as %Y%m.%f", [200112.5, 200201.5], "2001-12"),
    ],
)
def test_units_of_time(study, units, times, expected):
    assert spelled(read(study.netcdf(series(times, units=units))))[0] == expected


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_bounds_place_each_value_in_a_file_and_in_a_dataset(study, calendar):
    def both(freq, start="2001-01-01", size=3, every=1, order=1, **options):
        edges = xr.date_range(start, periods=size * every + 1, freq=freq, calendar=calendar)
        bounds = np.column_stack([edges[:-1], edges[1:]])[::every]
        data = series(bounds[::order, 1], bounds[::order, ::order], **options)
        path = study.netcdf(data, encoding={"time": {"units": "hours since 2000-01-01 00:00 +01:00", "dtype": "f8"}})
        with xr.open_dataset(path, decode_coords="all") as opened:
            assert spelled(object_field(opened, Hints(), paired=True)) == spelled(read(path))
        return spelled(object_field(data, Hints(), paired=True))

    assert both("MS") == both("MS", order=-1) == ["2001-01", "2001-02", "2001-03"]
    assert both("MS", methods="time: point") == ["2001-02", "2001-03", "2001-04"]
    assert both("QS-DEC", "2000-12-01", every=4) == ["2000-12", "2001-12", "2002-12"]
    assert both("6h")[0] == "2001-01-01 00:00:00"
    assert both("YS") == ["2001", "2002", "2003"]


def test_times_with_a_zone_and_times_beside_a_dimension(study):
    local = xr.DataArray([1.0, 2], {"time": pd.date_range("2020", periods=2, freq="h", tz="Europe/Paris")}, ["time"])
    assert spelled(object_field(local, Hints(), paired=True))[0] == "2019-12-31 23:00:00"
    texts = np.array([b"2020-01-01_00:00:00", b"2020-01-01_06:00:00"])
    wrf = xr.Dataset({"t": ("Time", [1.0, 2]), "Times": ("Time", texts)})
    forecast = xr.Dataset({"t": ("step", [1.0, 2])}, {"step": [24, 30], "valid_time": ("step", [0, 0.25], DAYS)})
    assert {spelled(read(study.netcdf(data)))[1] for data in (wrf, forecast)} == {"2020-01-01 06:00:00"}
    members = xr.Dataset({"t": (("member", "time"), np.eye(2))}, {"member": [0, 1], "began": ("member", [0, 1], DAYS)})
    assert read(study.netcdf(members.assign_coords(time=("time", [5, 6], DAYS)))).coords.axis("time").name == "time"


def test_a_record_that_covers_no_time_is_left_out(study):
    field = read(study.netcdf(series([0.0, 1, 2], [[0.0, 0], [0, 1], [1, 2]], **DAYS)))
    assert (spelled(field), field.values.tolist()) == (["2020-01-01", "2020-01-02"], [2, 3])


def test_one_step_goes_by_its_bounds(study):
    def mapped(time, bounds=None):
        data = series([time], bounds and [bounds], **DAYS)
        return study.netcdf(data.assign(q=data.q * xr.DataArray([[1.0, 2], [3, 5]], {"y": [1, 0], "x": [0, 1]})))

    study.observe(mapped(15))
    assert study.run(mapped(31, [0, 31])).aligned
    assert "2019-12" in study.fault(mapped(0, [-31, 0]))
    study.observe(mapped(15.5, [15, 16]))
    assert all("at `time`" in study.fault(mapped(15.5, bounds)) for bounds in ([0, 31], [14, 15]))


def test_bounds_that_are_named_and_lacking(study):
    data = series([31, 60, 91], [[0, 31], [31, 60], [60, 91]], **DAYS)
    observed = pd.Series([1.2, 2.2, 3.2], pd.date_range("2020-01", periods=3, freq="MS"))
    table = simverdict.rank(observed, {"whole": xr.decode_cf(data), "bare": xr.decode_cf(data).q})
    assert table.rmse[0] == pytest.approx(0.2)
    assert "names the bounds `edges`" in table.reason[1]
    with pytest.raises(InputError, match="`stamp`"):
        read(path := study.netcdf(data.drop_vars("edges")))
    assert spelled(read(path, stamp="end"))[0] == "2020-01"


def test_a_climatology_keeps_its_span(study):
    data = series([1841.0, 1872], [[0.0, 3319], [31, 3347]], **DAYS, climatology="edges")
    times = read(study.netcdf(data)).coords.axes[0].times
    assert times.climatology
    assert (times.bounds // (372 * 86_400_000)).tolist() == [[2020, 2029]] * 2


@pytest.mark.parametrize(
    ("attributes", "facts"),
    [
        ({"cell_methods": "area: mean where land time: sum (interval: 1 hr)"}, {"statistic": "sum"}),
        ({"cell_methods": "time: maximum within years time: mean over years"}, {"statistic": "max"}),
        ({"cell_methods": "time: lat: lon: mean"}, {"statistic": "mean", "difference": False}),
        ({"cell_methods": "time: range"}, {"statistic": "range", "difference": True}),
        ({"standard_name": "air_temperature_anomaly"}, {"difference": True, "circular": None}),
        ({"units_metadata": "temperature: difference"}, {"difference": True}),
        ({"standard_name": "sea_surface_wave_from_direction", "units": "radian"}, {"circular": 2 * np.pi}),
    ],
)
def test_facts_of_the_quantity(study, attributes, facts):
    data = series([0, 1], **DAYS)
    field = read(study.netcdf(data.assign(q=data.q.assign_attrs(attributes))))
    assert {name: getattr(field, name) for name in facts} == facts


def test_levels_go_by_their_kind_and_sign(study):
    def profile(name, levels, **attributes):
        return study.netcdf(xr.Dataset({"t": (name, [3.0, 2, 1])}, {name: (name, levels, attributes)}))

    def at(name, level, **attributes):
        return study.netcdf(series([0, 1, 2], **DAYS).assign_coords({name: ((), level, attributes)}))

    study.observe(profile("olevel", [0.0, 5, 10], positive="down", units="m"))
    assert study.run(profile("z", [-1000.0, -500, 0], positive="up", units="cm")).values.tolist() == [1, 2, 3]
    study.observe(at("p", 850.0, units="hPa"))
    assert study.run(at("lev", 85_000.0, units="Pa")).aligned
    assert "50000" in study.fault(at("lev", 50_000.0, units="Pa"))
    study.observe(at("height", 2.0, units="m"))
    assert study.run(at("height", 1.5, units="m")).aligned
    assert "100" in study.fault(at("z", 100.0, standard_name="height", units="m"))


def station_forms():
    station, day = np.nonzero(~np.isnan(FLOWS))
    names, flows, mixed = {"name": ("station", NAMES, ID)}, FLOWS[station, day], np.argsort(day, kind="stable")
    whole = xr.Dataset({"q": (("station", "time"), FLOWS), **names}, {"time": ("time", range(4), DAYS), **PLACES})
    yield whole
    yield whole.isel(station=[2, 0, 1]).transpose().assign_coords(station=range(3), land=("station", list("xyz")))
    counts = ("station", [4, 2, 3], {"sample_dimension": "obs"})
    spare = {"q": ("obs", [*flows, np.nan]), "time": ("obs", [*day, np.nan], DAYS)}
    yield xr.Dataset({**spare, "n": counts, **names, **PLACES})
    listed = {"q": ("obs", flows[mixed]), "time": ("obs", day[mixed], DAYS)}
    yield xr.Dataset({**listed, "i": ("obs", station[mixed], {"instance_dimension": "station"}), **names, **PLACES})
    each = {name: ("obs", np.take(values, station[mixed])) for name, (_, values) in PLACES.items()}
    yield xr.Dataset({**listed, "name": ("obs", np.take(NAMES, station[mixed]), ID), **each})
    order = np.argsort(np.isnan(FLOWS), axis=1, kind="stable")
    packed = np.take_along_axis(FLOWS, order, axis=1)
    times = ("station", "obs"), np.where(np.isnan(packed), np.nan, order), DAYS
    yield xr.Dataset({"q": (("station", "obs"), packed), "time": times, **names, **PLACES})


@pytest.mark.parametrize("form", range(6))
def test_every_form_of_station_file(study, form):
    forms = list(station_forms())
    data, expected = forms[form], FLOWS[~np.isnan(FLOWS)]
    table = xr.decode_cf(forms[0]).to_dataframe().dropna().reset_index().drop(columns="station")
    for key in (["name", "time"], ["lon", "lat", "time"], ["name", "lon", "lat", "time"]):
        observed = study.observe(table[[*key, "q"]].to_csv(index=False), key=key)
        assert_array_equal(study.run(study.netcdf(data, format="NETCDF3_CLASSIC")).values, observed.values)
    assert_array_equal(study.observe(path := study.netcdf(data)).values, expected)
    assert_array_equal(prepare_object(study.reader, xr.load_dataset(path)).values, expected)
    assert_array_equal(study.run(table.drop(columns="name").to_csv(index=False), key=key[1:]).values, expected)
    assert study.observe(path, where={"name": "Rhein"}).values.tolist() == [9, 10, 11]


def test_stations_without_names_go_by_their_coordinates_and_never_by_position(study):
    whole = next(station_forms()).drop_vars("name").assign_coords(station=range(3))
    observed = study.observe(study.netcdf(whole))
    turned = whole.isel(station=[2, 0, 1]).assign_coords(station=range(3))
    assert_array_equal(study.run(study.netcdf(turned.assign_coords(lon=turned.lon % 360))).values, observed.values)
    assert "Nothing says which" in study.fault(study.netcdf(turned.drop_vars(["lat", "lon", "station"])))


def test_profiles_at_stations_and_gathered_cells(study):
    profiles = xr.Dataset(
        {
            "t": ("obs", [1.0, 2, 3, 4, 5]),
            "size": ("profile", [2, 1, 2], {"sample_dimension": "obs"}),
            "at": ("profile", [0, 1, 0], {"instance_dimension": "station"}),
            "name": ("station", ["a", "b"], ID),
        },
        {"depth": ("obs", [0.0, 5, 5, 0, 5]), "time": ("profile", [0, 0, 1], DAYS)},
    )
    observed = study.observe(study.netcdf(profiles))
    assert (observed.layout.axes, observed.values.tolist()) == (("place", "time", "level"), [1, 2, 4, 5, 3])
    land = ("land", [1, 2, 3], {"compress": "lat lon"})
    gathered = xr.Dataset({"t": ("land", [1.0, 2, 4])}, {"land": land, "lat": [10.0, 0], "lon": [0.0, 5, 10]})
    assert_array_equal(read(study.netcdf(gathered)).values, [np.nan, 1, 2, 4, np.nan, np.nan])
