"""Seeded studies for the benchmark. Each function leaves its folder with exactly the runs asked for."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

DAYS = 3000


def write_series(folder: Path, count: int, days: int = DAYS) -> Path:
    return _write_study(folder, count, "csv", partial(_write_csv, days=days))


def write_grids(folder: Path, count: int, side: int) -> Path:
    return _write_study(folder, count, "tif", partial(_write_geotiff, side=side))


def _write_study(folder: Path, count: int, suffix: str, write: Callable[[Path, int], None]) -> Path:
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    wanted = {folder / "runs" / f"run_{number:06d}.{suffix}": number for number in range(1, count + 1)}
    for path in set((folder / "runs").iterdir()) - wanted.keys():
        path.unlink()
    wanted[folder / f"observed.{suffix}"] = 0
    missing = {path: number for path, number in wanted.items() if not path.exists()}
    # In other processes, as a child inherits its parent's peak memory and the benchmark would report that.
    with ProcessPoolExecutor() as pool:
        list(pool.map(write, missing, missing.values(), chunksize=1 + len(missing) // 50))
    (folder / "study.yaml").write_text(f"observed: observed.{suffix}\nsimulations: runs/*.{suffix}\n")
    return folder


def _write_csv(path: Path, number: int, days: int) -> None:
    from scipy.signal import lfilter

    def persistent(seed: int) -> np.ndarray:
        return lfilter([0.6], [1, -0.8], np.random.default_rng(seed).standard_normal(days))

    values = 50 + 10 * np.sin(np.arange(days) * 2 * np.pi / 365.25) + 4 * persistent(0)
    if number:
        bias, error = np.random.default_rng([number, 1]).uniform([-2, 1], [2, 5])
        values = values + bias + error * persistent(number)
    path.write_text(_csv_template(days) % tuple(values.tolist()))


@cache
def _csv_template(days: int) -> str:
    return "date,flow\n" + "".join(f"{day},%.4f\n" for day in np.datetime64("2000-01-01") + np.arange(days))


def _write_geotiff(path: Path, number: int, side: int) -> None:
    import rasterio
    from scipy.ndimage import uniform_filter

    def smooth(seed: int, width: int) -> np.ndarray:
        return uniform_filter(np.random.default_rng(seed).standard_normal((side, side), np.float32), width) * width

    values = 500 + 60 * smooth(0, 41)
    if number:
        bias, error = np.random.default_rng([number, 1]).uniform([-5, 5], [5, 25]).tolist()
        values = values + bias + error * smooth(number, 7)
    grid = {"crs": "EPSG:32617", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}
    with rasterio.open(path, "w", driver="GTiff", height=side, width=side, count=1, dtype="float32", **grid) as raster:
        raster.write(values, 1)


def write_members(folder: Path, count: int, members: int, side: int) -> Path:
    write_grids(folder, count * members, side)
    rows = (f"run_{number + 1:06d},{number // members + 1},{number % members}\n" for number in range(count * members))
    (folder / "sweep.csv").write_text("simulation,K,seed\n" + "".join(rows))
    (folder / "study.yaml").write_text("observed: observed.tif\nsimulations: runs/*.tif\nparameters: sweep.csv\n")
    return folder


def write_rows(folder: Path, count: int, days: int = 300) -> Path:
    """Write one NetCDF file with a row for each run."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_write_rows, folder, count, days).result()
    (folder / "study.yaml").write_text("observed: observed.nc\nsimulations: {path: runs.nc, by: run}\n")
    return folder


def _write_rows(folder: Path, count: int, days: int) -> None:
    import xarray as xr

    folder.mkdir(parents=True, exist_ok=True)
    rng, time = np.random.default_rng(0), np.datetime64("2000-01-01", "ns") + np.arange(days) * np.timedelta64(1, "D")
    observed = (50 + 10 * np.sin(np.arange(days) / 9) + 4 * rng.standard_normal(days)).astype(np.float32)
    runs = rng.standard_normal((count, days), np.float32)
    runs *= rng.uniform(1, 5, (count, 1))
    runs += rng.uniform(-2, 2, (count, 1))
    runs += observed
    xr.DataArray(observed, {"time": time}, name="flow").to_netcdf(folder / "observed.nc")
    xr.DataArray(runs, {"run": np.arange(count), "time": time}, name="flow").to_netcdf(folder / "runs.nc")


def write_sites(folder: Path, count: int, days: int = 3650) -> Path:
    return _write_study(folder, count, "nc", partial(_write_stations, days=days))


def _write_stations(path: Path, number: int, sites: int = 500, days: int = 3650) -> None:
    import xarray as xr
    from scipy.signal import lfilter

    def persistent(seed: int) -> np.ndarray:
        return lfilter([0.6], [1, -0.8], np.random.default_rng(seed).standard_normal((days, sites)), axis=0)

    values = 50 + 10 * np.sin(np.arange(days) * 2 * np.pi / 365.25)[:, None] + 4 * persistent(0)
    if number:
        bias, error = np.random.default_rng([number, 1]).uniform([-2, 1], [2, 5], (sites, 2)).T
        values = values + bias + error * persistent(number)
    flow = ("time", "station"), (values * np.geomspace(1, 300, sites)).astype(np.float32), {"units": "m3 s-1"}
    names = "station", [f"gauge_{site:03}" for site in range(sites)], {"cf_role": "timeseries_id"}
    time = np.datetime64("2000-01-01", "ns") + np.arange(days) * np.timedelta64(1, "D")
    xr.Dataset({"flow": flow}, {"time": time, "station": names}).to_netcdf(path)
