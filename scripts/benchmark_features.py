"""The time that each feature takes, through `simverdict.rank` and through the command, on small and large inputs.

    python scripts/benchmark_features.py SCRATCH [WORD ...] [--sizes small large] [--routes function command] [--cpu]

Words choose the features whose names hold them. Every study has five runs. The function's time is the second call's,
which leaves out imports. The command's is that of a whole process, with its report. Formats concern only the command.
"""

import argparse
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio
import xarray as xr
import yaml
from benchmark import Bench
from scipy.ndimage import uniform_filter

import simverdict

RUNS, MEMBERS, SIZES = 5, 10, ("small", "large")
Change = Callable[[xr.DataArray], xr.DataArray]


def series(large: bool) -> dict[str, Any]:
    """Return the coordinates of ten years of days, or thirty of hours."""
    return {"time": pd.date_range("1991", "2021" if large else "2001", freq="h" if large else "D", inclusive="left")}


def sites(large: bool) -> dict[str, Any]:
    """Return the coordinates of ten years at 10 or 200 gauges."""
    return series(False) | {"station": [f"gauge_{number}" for number in range(200 if large else 10)]}


def grid(large: bool) -> dict[str, Any]:
    """Return the coordinates of a projected grid, with 100 or 1,000 cells a side."""
    places = 10.0 * np.arange(1000 if large else 100) + 5
    return {"y": places[::-1], "x": places}


def globe(large: bool) -> dict[str, Any]:
    """Return the coordinates of ten years of months, on a global grid of 20° or 2°."""
    step = 2.0 if large else 20.0
    places = {"lat": np.arange(-90 + step / 2, 90, step), "lon": np.arange(step / 2, 360, step)}
    return {"time": pd.date_range("1991", periods=120, freq="MS"), **places}


def with_members(run: xr.DataArray) -> xr.DataArray:
    """Return a run as members that differ by noise."""
    members = run.expand_dims(member=np.arange(MEMBERS))
    return members.copy(data=members.to_numpy() + np.random.default_rng(0).normal(size=members.shape))


def shifted(run: xr.DataArray) -> xr.DataArray:
    """Return a run on a grid that is moved by a third of a cell along its last axis."""
    places = run[run.dims[-1]]
    return run.assign_coords({places.name: places + float(places[1] - places[0]) / 3})


def with_gaps(run: xr.DataArray) -> xr.DataArray:
    """Return a run without its highest hundredth."""
    return run.where(run < run.quantile(0.99).item())


@dataclass(frozen=True)
class Feature:
    """A study that uses one feature."""

    name: str
    coordinates: Callable[[bool], dict[str, Any]]
    settings: dict[str, Any] = field(default_factory=dict)
    change: Change = xr.DataArray.copy  # of each run
    suffix: str = "nc"


DISTRIBUTION, MEMBER = {"compare": "distribution"}, {"member": "member"}
PERIODS = {"periods": {"early": [1991, 1995], "late": [1996, 2000]}}
TERRAIN = ("slope", "curvature", "relief", "hypsometry", "drainage_area", "steepness", "chi")
FEATURES = [
    *(Feature(f"plain {each.__name__}", each) for each in (series, sites, grid, globe)),
    *(Feature(f"distribution of {each.__name__}", each, DISTRIBUTION) for each in (series, sites, grid)),
    *(Feature(f"members of {each.__name__}", each, MEMBER, with_members) for each in (series, sites, grid)),
    Feature("members as distributions", series, MEMBER | DISTRIBUTION, with_members),
    *(Feature(f"periods of {each.__name__}", each, PERIODS) for each in (series, sites, globe)),
    Feature("gaps", grid, {"min_coverage": 0.9}, with_gaps),
    Feature("pooled sites", sites, {"combine": "pooled"}),
    Feature("aggregate by month", sites, {"aggregate": "month"}),
    Feature("aggregate by year", globe, {"aggregate": "year"}),
    Feature("anomaly", globe, {"anomaly": [1991, 1995]}),
    Feature("transform", grid, {"transform": "boxcox"}),
    Feature("fitted variance", series, {"variance": "fitted"}),
    *(Feature(f"regrid {how}", globe, {"regrid": how}, shifted) for how in ("nearest", "linear", "average")),
    *(Feature(f"derive {name}", grid, DISTRIBUTION | {"derive": name}) for name in TERRAIN),
    *(Feature(f"derive {name}", sites, {"derive": name}) for name in ("annual_max", "annual_min", "flow_duration")),
    Feature("derive change", series, {"derive": "change"}),
    *(
        Feature(f"derive {name}", globe, {"derive": name})
        for name in ("trend", "area_mean", "time_mean", "climatology")
    ),
    *(Feature(f"format {each}", series, suffix=each) for each in ("csv", "txt", "parquet", "xlsx")),
    *(Feature(f"format {each}", grid, suffix=each) for each in ("asc", "tif", "npy", "zarr")),
]


def make_data(feature: Feature, large: bool) -> tuple[xr.DataArray, dict[str, xr.DataArray]]:
    """Return seeded observations, and runs with smooth errors."""
    coordinates, random = feature.coordinates(large), np.random.default_rng(1)
    shape = [len(each) for each in coordinates.values()]

    def smooth(width: int) -> np.ndarray:
        values = uniform_filter(random.normal(size=shape), width)
        return values / values.std()

    observed = xr.DataArray(100 + 10 * smooth(9), coordinates, name="value")
    runs = {f"run_{at}": observed.copy(data=observed.to_numpy() + (2 + at) * smooth(3)) for at in range(RUNS)}
    return observed, {name: feature.change(run) for name, run in runs.items()}


def write(data: xr.DataArray, path: Path) -> None:
    """Write the data in the format that the path's suffix names."""
    match path.suffix:
        case ".nc":
            data.to_netcdf(path)
        case ".zarr":
            data.to_zarr(path, consolidated=False)
        case ".npy":
            np.save(path, data)
        case ".csv" | ".txt":
            separator = "," if path.suffix == ".csv" else " "
            data.to_series().to_csv(path, sep=separator, float_format="%.4f", date_format="%Y-%m-%dT%H:%M")
        case ".parquet":
            data.to_dataframe().to_parquet(path)
        case ".xlsx":
            data.to_series().to_excel(path)
        case _:
            rows, columns = data.shape
            corner = rasterio.Affine(10, 0, 0, 0, -10, 10 * rows)
            with rasterio.open(path, "w", None, columns, rows, 1, transform=corner, dtype="float32") as raster:
                raster.write(data.to_numpy(), 1)


def through_function(bench: Bench, feature: Feature, large: bool) -> float | None:
    """Return the seconds that `rank` takes, once its libraries are imported."""
    if feature.suffix != "nc":
        return None
    clock = time.process_time if bench.cpu else time.perf_counter
    simverdict.rank(*make_data(feature, False), **feature.settings)
    observed, runs = make_data(feature, large)
    start = clock()
    simverdict.rank(observed, runs, **feature.settings)
    return clock() - start


def through_command(bench: Bench, feature: Feature, large: bool) -> float | None:
    """Return the seconds that `simverdict run` takes on the same data as files."""
    (observed, runs), folder, settings = make_data(feature, large), bench.scratch / "feature", dict(feature.settings)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, data in (runs | {"observed": observed}).items():
        write(data, folder / f"{name}.{feature.suffix}")
    simulations = {"path": f"run_*.{feature.suffix}"} | (MEMBER if settings.pop("member", None) else {})
    study = {"observed": f"observed.{feature.suffix}", "simulations": simulations, **settings}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return bench.simverdict(folder).seconds


ROUTES = {"function": through_function, "command": through_command}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--cpu", action="store_true", help="CPU time of all processes, for a busy machine")
    options = parser.parse_args()
    chosen = Bench(options.scratch.absolute(), cpu=options.cpu)
    headings = [f"{what}, {size}" for size in options.sizes for what in ("values", *options.routes)]
    print("| Feature |", " | ".join(map(str.capitalize, headings)), "|\n|---|" + "--:|" * len(headings))
    for each in FEATURES:
        if any(word in each.name for word in options.words):
            cells = [each.name]
            for is_large in (size == "large" for size in options.sizes):
                cells.append(f"{np.prod([len(axis) for axis in each.coordinates(is_large).values()]):,}")
                times = (ROUTES[route](chosen, each, is_large) for route in options.routes)
                cells += ["" if seconds is None else f"{seconds:.2f} s" for seconds in times]
            print("|", " | ".join(cells), "|", flush=True)
