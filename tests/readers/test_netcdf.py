"""What netCDF4 masks is missing, and a file that is not whole is never read."""

import fcntl

import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from simverdict.data.field import Hints
from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.formats import file_parts
from simverdict.readers.source import Source


def read(path, **options):
    return next(part.load() for part in file_parts(path, Source(path="-", **options), Hints()))


def stored(path, kind, values, **attributes):
    """Five places, of which the last is never written."""
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_DATA") as file:
        file.mode = "an attribute like any other"
        item = file.createVariable("z", kind, [file.createDimension("n", 5)])
        item[:4] = values
        item.setncatts(attributes)
    return path


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("f4", {}),
        ("u2", {}),
        ("i2", {"scale_factor": 0.5, "add_offset": 285.0}),
        ("i2", {"scale_factor": 0.5, "valid_range": np.int16([2, 300])}),
        ("i2", {"_Unsigned": "true", "valid_range": np.int16([2, -6])}),
        ("f8", {"missing_value": [1.0, 400.0]}),
    ],
)
def test_values_are_those_of_netcdf4(tmp_path, kind, attributes):
    with netCDF4.Dataset(path := stored(tmp_path / "a.nc", kind, [1, 2, 200, 400], **attributes)) as file:
        expected = file["z"][:].astype(float).filled(np.nan)
    assert np.isnan(expected).any()
    assert_array_equal(read(path).values, expected)


def test_ranges_and_codes_of_another_type_than_the_values(tmp_path):
    ncep = {"scale_factor": 0.01, "add_offset": 300.0, "valid_range": np.float32([150, 400])}
    assert_allclose(
        read(stored(tmp_path / "a.nc", "i2", [-100, 0, 200, 20000], **ncep)).values[:4], [299, 300, 302, np.nan]
    )
    path = stored(tmp_path / "b.nc", "f4", [1, -7.7, 2, 50], missing_value=-7.7, valid_max=40.1)
    assert_array_equal(read(path).values, [1, np.nan, 2, np.nan, np.nan])


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize("unlimited", [[], ["x"]])
def test_a_classic_file_cut_anywhere_is_refused(tmp_path, kind, unlimited):
    data = xr.Dataset({"flag": ("x", np.int8([1, 2, 3])), "z": ("x", [1.0, 2, 4], {"units": "m"})})
    data.to_netcdf(path := tmp_path / "a.nc", format=kind, engine="netcdf4", unlimited_dims=unlimited)
    assert read(path, variable="z").values.tolist() == [1, 2, 4]
    whole = path.read_bytes()
    for size in range(len(whole) - 1, 4, -5):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut short"):
            read(path, variable="z")


def test_files_with_the_same_coordinates_share_them(tmp_path):
    coordinates = {"station": ["a", "b"], "time": xr.date_range("2000", periods=3)}
    for seed in range(3):
        data = xr.DataArray(np.full((2, 3), seed), coordinates, name="q").assign_coords(seed=seed)
        data[:: -1 if seed == 2 else 1].to_netcdf(tmp_path / f"{seed}.nc")
    first, second, third = (read(tmp_path / f"{seed}.nc").coords for seed in range(3))
    assert first is second
    assert first is not third


def test_a_file_that_was_written_in_part_without_fill_is_refused(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        shape = [file.createDimension("time", 10), file.createDimension("x", 5000)]
        file.createVariable("z", "f8", shape, fill_value=False, chunksizes=(1, 5000))[:6] = 1
    with pytest.raises(InputError, match="unfinished"):
        read(path)
    with netCDF4.Dataset(path, "a") as file:
        file["z"][6:] = 0
    assert read(path).values.mean() == 0.6


@pytest.mark.parametrize("options", [{"zlib": True}, {"fletcher32": True}, {}])
@pytest.mark.parametrize("written", [slice(0), slice(20), slice(10, None), slice(None, None, 20)])
def test_chunks_that_were_never_written_are_not_values(tmp_path, options, written):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        file.set_fill_off()
        shape = [file.createDimension("n", 35)]
        file.createVariable("whole", "f8", shape, chunksizes=[10], **options)[:] = np.arange(35)
        file.createVariable("z", "f8", shape, chunksizes=[10], fill_value=-1, **options)[written] = 1
        file.createVariable("contiguous", "f8", shape)
    for name in ("z", "contiguous"):
        with pytest.raises(InputError, match=f"unfinished: part of `{name}`"):
            read(path, variable=name)
    assert_array_equal(read(path, variable="whole").values, np.arange(35))


def test_records_that_a_variable_without_fill_values_never_reached_are_missing(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        file.set_fill_off()
        shape = [file.createDimension("n", None)]
        file.createVariable("n", "f8", shape)[:] = range(4)
        file.createVariable("z", "f8", shape, zlib=True)[:2] = [5, 6]
    assert_array_equal(read(path).values, [5, 6, np.nan, np.nan])


@pytest.mark.parametrize("rule", ["first", "last", "mean"])
def test_a_repeated_key_gets_the_value_that_pandas_gives_it(tmp_path, rule):
    rng = np.random.default_rng(1)
    values = np.where(rng.random(60) < 0.4, np.nan, rng.normal(size=60))
    data = xr.DataArray(values, {"depth": rng.integers(20, size=60)}, name="z")
    data.to_netcdf(tmp_path / "a.nc")
    data.to_series().to_csv(tmp_path / "a.csv")
    expected = data.to_series().groupby("depth").agg(rule)
    assert_allclose(read(tmp_path / "a.nc", duplicates=rule).values, expected)
    assert_allclose(read(tmp_path / "a.csv", duplicates=rule, key="depth").values, expected)


def test_faults_of_the_machine_are_not_taken_for_damage(tmp_path, monkeypatch):
    xr.Dataset({"z": ("x", [1.0, 2])}).to_netcdf(path := tmp_path / "a.nc")
    with path.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(BlockingIOError):
            read(path)
    assert read(path).values.tolist() == [1, 2]
    with pytest.raises(MemoryError), files.library_faults(path, "NetCDF"):
        raise RuntimeError("NetCDF: Memory allocation (malloc) failure")
    monkeypatch.setattr(files, "_SPARE_BYTES", 1 << 60)
    with pytest.raises(OSError, match="memory"), files.library_faults(path, "NetCDF"):
        raise RuntimeError("NetCDF: HDF error")
