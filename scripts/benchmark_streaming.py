"""Large NetCDF runs under `memory: 1GB`, against five bare scores from xarray on dask.

    python scripts/benchmark_streaming.py SCRATCH [--days 365] [--cpu]

A day has 548,000 values, so a year has 200 million. SCRATCH needs 3.3 GB for each year. It needs dask.
"""

import argparse
import hashlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

RUNS, ROWS, COLUMNS = ("run_1", "run_2", "run_3"), 500, 1096
LATITUDES, LONGITUDES = np.linspace(62.375, -62.375, ROWS), np.arange(COLUMNS) * 0.25
GAUGE = 100, 200


def write_data(folder: Path, days: int) -> None:
    import netCDF4
    import pandas as pd

    if (folder / "study.yaml").exists():
        return
    (folder / "gauge").mkdir(parents=True, exist_ok=True)
    rng, variables, gauge = np.random.default_rng(0), [], []
    files = [netCDF4.Dataset(folder / f"{name}.nc", "w") for name in ("observed", *RUNS)]
    axes = {"time": (np.arange(days), "days since 2001-01-01"), "lat": (LATITUDES, "degrees_north")}
    for file in files:
        for name, (labels, units) in (axes | {"lon": (LONGITUDES, "degrees_east")}).items():
            file.createDimension(name, labels.size)
            file.createVariable(name, "f8", name)[:] = labels
            file[name].units = units
        variables.append(file.createVariable("tas", "f4", ("time", "lat", "lon"), fill_value=np.nan))
        variables[-1].units = "K"
    noise = rng.standard_normal(2 * ROWS * COLUMNS, np.float32)
    for day in range(days):
        parts = [noise[at : at + ROWS * COLUMNS].reshape(ROWS, COLUMNS) for at in rng.integers(ROWS * COLUMNS, size=4)]
        truth = 300 - np.abs(LATITUDES[:, None]) / 2 + np.sin(day / 58) * LATITUDES[:, None] / 6 + 2 * parts[0]
        for number, variable in enumerate(variables):
            variable[day] = truth + number * (0.1 + 0.7 * parts[number])
        gauge.append(truth[GAUGE])
    for file in files:
        file.close()
    place = {"lon": LONGITUDES[GAUGE[1]], "lat": LATITUDES[GAUGE[0]]}
    table = pd.DataFrame({"date": pd.date_range("2001", periods=days), **place, "tas (K)": gauge})
    table.to_csv(folder / "gauge" / "gauge.csv", index=False)
    (folder / "gauge" / "study.yaml").write_text(
        "observed: {path: gauge.csv, key: [date, lon, lat]}\nsimulations: ../run_*.nc\nregrid: linear\nmemory: 1GB\n"
    )
    (folder / "study.yaml").write_text("observed: observed.nc\nsimulations: run_*.nc\nmemory: 1GB\n")


def with_xarray(folder: Path) -> None:
    """RMSE, bias, MAE, the correlation and the ratio of SDs, all in one graph and unweighted."""
    import dask
    import xarray as xr

    observed, *runs = (xr.open_dataarray(folder / f"{name}.nc", chunks="auto") for name in ("observed", *RUNS))
    scores = [
        (
            np.sqrt(((run - observed) ** 2).mean()),
            (run - observed).mean(),
            abs(run - observed).mean(),
            xr.corr(run, observed),
            run.std() / observed.std(),
        )
        for run in runs
    ]
    dask.compute(scores, num_workers=2)


def with_numpy(folder: Path) -> None:
    """The area-weighted RMSE of each run, a day at a time."""
    import netCDF4

    observed, weights = netCDF4.Dataset(folder / "observed.nc")["tas"], np.cos(np.deg2rad(LATITUDES))
    found = {}
    for name in RUNS:
        run = netCDF4.Dataset(folder / f"{name}.nc")["tas"]
        rows = [np.square(np.asarray(run[day], float) - np.asarray(observed[day])).mean(1) for day in range(len(run))]
        found[name] = float(np.sqrt(np.average(np.mean(rows, axis=0), weights=weights)))
    (folder / "numpy.json").write_text(json.dumps(found))


def read_and_hash(folder: Path) -> None:
    for path in folder.glob("*.nc"):
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")


def compare(folder: Path, days: int, cpu: bool) -> Iterator[str]:
    import pandas as pd
    from benchmark import Bench

    bench = Bench(folder, 2, cpu=cpu)
    bench.measure(__file__, folder, "--only", "write_data", "--days", days)
    bench.measure(__file__, folder, "--only", "with_numpy")
    reading, theirs = (bench.measure(__file__, folder, "--only", each) for each in ("read_and_hash", "with_xarray"))
    ours, at_gauge = bench.simverdict(folder), bench.simverdict(folder / "gauge")
    rmse = pd.read_parquet(folder / "results" / "ranking.parquet").set_index("simulation")["rmse"]
    off = (rmse / pd.Series(json.loads((folder / "numpy.json").read_text())) - 1).abs().max()
    yield f"{len(RUNS)} runs of {days * ROWS * COLUMNS:,} values; reading and hashing them {reading.seconds:.1f} s"
    yield f"xarray on dask: {theirs.seconds:.1f} s; largest process {theirs.peak_mb:,.0f} MB"
    yield (
        f"simverdict: {ours.seconds:.1f} s, {theirs.seconds / ours.seconds:.2f} times as fast; largest process "
        f"{ours.peak_mb:,.0f} MB; RMSE within {off:.0e} of numpy's"
    )
    yield f"Against one gauge: {at_gauge.seconds:.1f} s; largest process {at_gauge.peak_mb:,.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--cpu", action="store_true", help="CPU time of all processes, for a busy machine")
    parser.add_argument("--only", help="one part, which is timed as a process of its own")
    options = parser.parse_args()
    if options.only:
        getattr(sys.modules[__name__], options.only)(options.scratch, *[options.days] * (options.only == "write_data"))
    else:
        (scratch := options.scratch.absolute() / f"{options.days}_days").mkdir(parents=True, exist_ok=True)
        print(*compare(scratch, options.days, options.cpu), sep="\n")
