"""The whole verdict on ensemble forecasts at many stations, against `scores` giving just the fair CRPS by lead.

Usage: python scripts/benchmark_forecasts.py SCRATCH [MODELS [CASE ...]]. It needs the package `scores`.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

STARTS, LEADS, MEMBERS, STATIONS = pd.date_range("2023", periods=365), np.arange(1, 16), 20, 100
RUNS = "simulations: {path: runs/*.nc, issued: start, member: member}\nresults: results\n"
CASES = {
    "pooled": "observed: observed.nc\ncombine: pooled\n",
    "stations": "observed: observed.nc\n",
    "gaps": "observed: with_gaps.nc\n",  # each station lacks 2% of its days
    "events": "observed: observed.nc\nthreshold: {above: 1}\n",
}
BY_HAND = """
import glob, xarray as xr
from scores.probability import crps_for_ensemble
observed = xr.load_dataarray("observed.nc")
for path in sorted(glob.glob("runs/*.nc")):
    run = xr.load_dataarray(path, decode_timedelta=True)
    valid = observed.sel(time=run.start + run.lead)
    crps_for_ensemble(run, valid, "member", method="fair", preserve_dims=["lead"]).values
"""


def write_data(folder: Path, models: int) -> None:
    rng, stations = np.random.default_rng(0), [f"s{number:03}" for number in range(STATIONS)]
    times = pd.date_range(STARTS[0], periods=STARTS.size + LEADS.size)
    truth = rng.normal(size=(times.size, STATIONS)) + 2 * np.sin(np.arange(times.size) / 9)[:, None]
    (folder / "runs").mkdir(parents=True)
    observed = xr.DataArray(truth, {"time": times, "station": stations}, name="t")
    observed.to_netcdf(folder / "observed.nc")
    observed.where(np.random.default_rng(1).random(truth.shape) > 0.02).to_netcdf(folder / "with_gaps.nc")
    coords = {"start": STARTS, "lead": ("lead", LEADS, {"units": "days"}), "member": range(MEMBERS)}
    to_come = truth[np.arange(STARTS.size)[:, None] + LEADS][:, :, None]
    for number in range(models):
        errors = rng.standard_normal((STARTS.size, LEADS.size, MEMBERS + 1, STATIONS), np.float32)
        values = to_come + (errors[:, :, :1] + errors[:, :, 1:]) * (0.3 + 0.003 * number) * LEADS[:, None, None] ** 0.5
        run = xr.DataArray(values.astype(np.float32), coords | {"station": stations}, [*coords, "station"], "t")
        run.to_netcdf(folder / "runs" / f"model_{number:02}.nc")


def timed(label: str, folder: Path, *arguments: str) -> float:
    """Run Python in a folder, print its times and its largest process, and return how long it took."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed.")
    seconds, wall = used.ru_utime + used.ru_stime, time.perf_counter() - began
    print(
        f"{label:28} {seconds:7.1f} s of processor, {wall:7.1f} s in all, {used.ru_maxrss / 1000:5.0f} MB", flush=True
    )
    return wall


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    if not scratch.exists():
        write_data(scratch, int(sys.argv[2]) if sys.argv[2:] else 60)
    peer = timed("scores", scratch, "-c", BY_HAND)
    for case in sys.argv[3:] or CASES:
        shutil.rmtree(scratch / "results", ignore_errors=True)
        (scratch / "study.yaml").write_text(CASES[case] + RUNS, encoding="utf-8")
        ours = timed(f"simverdict, {case}", scratch, "-m", "simverdict", "run", "study.yaml", "--cores", "2")
        print(f"  {ours / peer:.2f} times as long as scores")
