"""Time and memory of reading and aligning runs, at the usual size and at ten times it.

    python scripts/benchmark_inputs.py [--large]

Each case is measured in a process of its own, after its libraries are imported. `--large` adds 25-million-cell grids.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio
import xarray as xr

from simverdict.prepare.observed_steps import prepare_observed, read_observed
from simverdict.prepare.reading import RunReader
from simverdict.prepare.runs import PreparedRun
from simverdict.prepare.settings import Preparation
from simverdict.readers.formats import InputFile
from simverdict.readers.source import Source

RNG = np.random.default_rng(0)
DAYS = 3000

Settings = dict[str, Any]
Sources = tuple[Settings, Settings]  # of the observations, and of the runs


def series(size: int) -> pd.DataFrame:
    dates = (np.datetime64("1900-01-01") + np.arange(size)).astype(str)
    return pd.DataFrame({"date": dates, "value": RNG.gamma(2, 10, size).round(4)})


def field(cells: int, *leading: int) -> np.ndarray:
    side = round(cells**0.5)
    return RNG.standard_normal((*leading, side, side), dtype=np.float32)


def text_table(folder: Path, rows: int, separator: str = ",") -> Sources:
    series(rows).to_csv(folder / "run.csv", sep=separator, index=False)
    return {"path": folder / "run.csv"}, {"path": folder / "run.csv"}


def spaced_table(folder: Path, rows: int) -> Sources:
    return text_table(folder, rows, " ")


def wide_table(folder: Path, runs: int) -> Sources:
    values = pd.DataFrame(RNG.gamma(2, 10, (DAYS, runs)).round(4)).add_prefix("run_")
    pd.concat([series(DAYS).date, values], axis=1).to_csv(folder / "wide.csv", index=False)
    return text_table(folder, DAYS)[0], {"path": folder / "wide.csv", "columns": "run_*"}


def long_table(folder: Path, runs: int) -> Sources:
    pd.concat([series(DAYS).assign(run=f"r{i}") for i in range(runs)]).to_csv(folder / "long.csv", index=False)
    return text_table(folder, DAYS)[0], {"path": folder / "long.csv", "by": "run"}


def geotiff(folder: Path, cells: int) -> Sources:
    values = field(cells)
    grid = {"height": len(values), "width": len(values), "transform": rasterio.Affine(10, 0, 0, 0, -10, 0)}
    with rasterio.open(
        folder / "run.tif", "w", count=1, dtype="float32", crs="EPSG:32613", nodata=-9999, **grid
    ) as out:
        out.write(values, 1)
    return {"path": folder / "run.tif"}, {"path": folder / "run.tif"}


def esri(folder: Path, cells: int) -> Sources:
    values = field(cells)
    header = f"ncols {len(values)}\nnrows {len(values)}\nxllcorner 0\nyllcorner 0\ncellsize 10"
    np.savetxt(folder / "run.asc", values, fmt="%.4f", header=header, comments="")
    return {"path": folder / "run.asc"}, {"path": folder / "run.asc"}


def ensemble(folder: Path, members: int, cells: int = 100_000) -> Sources:
    values = field(cells, members)
    centres = np.arange(values.shape[1]) * 10.0
    xr.DataArray(values, {"member": range(members), "y": centres, "x": centres}, name="z").to_netcdf(folder / "runs.nc")
    return {"path": folder / "runs.nc", "where": {"member": 0}}, {"path": folder / "runs.nc", "by": "member"}


def netcdf(folder: Path, cells: int) -> Sources:
    return ensemble(folder, 1, cells)


def read_csv(path: str) -> None:
    from pyarrow import csv

    csv.read_csv(path, csv.ReadOptions(use_threads=False))


def read_raster(path: str) -> None:
    with rasterio.open(path) as raster:
        raster.read(1)


CASES = [
    ("CSV", "rows", text_table, 3000, read_csv),
    ("Whitespace table", "rows", spaced_table, 3000, None),
    ("Wide CSV of 3,000 rows", "runs", wide_table, 200, read_csv),
    ("Long CSV, 3,000 rows a run", "runs", long_table, 100, read_csv),
    ("GeoTIFF", "cells", geotiff, 1_000_000, read_raster),
    ("ESRI ASCII", "cells", esri, 250_000, read_raster),
    ("NetCDF, 100,000 cells a member", "members", ensemble, 50, None),
]
LARGE = [("GeoTIFF", "cells", geotiff, 25_000_000, read_raster), ("NetCDF", "cells", netcdf, 25_000_000, None)]


def cpu_milliseconds(work: Callable[[], object]) -> float:
    """The median of at least three repeats, which a busy machine disturbs less than it does the mean."""
    times = []
    while len(times) < 3 or sum(times) < 0.5:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return np.median(times) * 1000


def resident_megabytes(name: str) -> float:
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(
    observed: Settings, runs: Settings, merely_read: Callable[[str], None] | None
) -> tuple[float, float | None, float]:
    observed, runs = (Source(**source) for source in (observed, runs))
    reader = RunReader(prepare_observed(read_observed(observed, Preparation()), observed, Preparation()), Preparation())

    def work() -> None:
        for run in reader.read(InputFile(Path(runs.path)), runs, holds_observed=False):
            assert isinstance(run, PreparedRun), run

    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark of this process's memory
    before = resident_megabytes("VmRSS")
    work()
    memory = resident_megabytes("VmHWM") - before
    return cpu_milliseconds(work), merely_read and cpu_milliseconds(lambda: merely_read(runs.path)), memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    cases = [(name, unit, write, size * times, read) for name, unit, write, size, read in CASES for times in (1, 10)]
    print("| Input | Size | Read and aligned (ms) | Library's read alone (ms) | Added memory (MB) |")
    print("|---|--:|--:|--:|--:|")
    for name, unit, write, size, read in cases + (LARGE if parser.parse_args().large else []):
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as folder, fresh:
            ours, plain, memory = fresh.submit(measure, *write(Path(folder), size), read).result()
        alone = f"{plain:,.2f}" if plain else ""
        print(f"| {name} | {size:,} {unit} | {ours:,.2f} | {alone} | {memory:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
