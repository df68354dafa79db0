"""Made-up weather forecasts: five ensembles of temperature, started every day and run for two weeks."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

STARTS, LEADS, MEMBERS = pd.date_range("2023-01-01", periods=365, name="start"), np.arange(1, 15), 10
MEAN, SD, MEMORY = 12.0, 4.0, 0.8  # °C, and the correlation from one day to the next
# Each model's correlation with the weather at its start, the days in which that fades, its spread and its bias.
MODELS = {
    "global": (0.975, 9.0, 1.0, 0.0),
    "global_new": (0.977, 9.0, 1.0, 0.0),
    "regional": (0.999, 6.0, 1.0, 0.0),
    "overconfident": (0.975, 9.0, 0.4, 0.0),
    "warm": (0.975, 9.0, 1.0, 2.0),
}
STUDY = """\
# Which model forecasts the temperature best, and how far ahead is it of any use? The data are made up.
observed: station.csv
simulations:
  path: runs/*.nc # temperature(start, lead, member)
  issued: start
  lead: lead # in days, as the files say
  member: member
"""


def write_forecast(folder: Path) -> None:
    """Write the forecast example into a folder: its study file, the observations and a file for each model."""
    rng, days = np.random.default_rng(2), STARTS.size + LEADS.size
    weather = lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], rng.normal(size=days))
    dates = pd.date_range(STARTS[0], periods=days, name="date")
    pd.Series(MEAN + SD * weather, dates, name="temperature (degC)").round(2).to_csv(folder / "station.csv")
    to_come = weather[np.arange(STARTS.size)[:, None] + LEADS]
    (folder / "runs").mkdir()
    for name, (at_start, fading, spread, bias) in MODELS.items():
        known = at_start * np.exp(-((LEADS / fading) ** 3))
        unknown = np.sqrt(1 - known**2)
        # An error stays with its forecast from one lead to the next.
        errors = lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], rng.normal(size=(1 + MEMBERS, STARTS.size, 30)))
        errors = errors[..., -LEADS.size :]
        members = known * (known * to_come + unknown * errors[0]) + spread * unknown * errors[1:]
        coords = {"member": np.arange(MEMBERS), "start": STARTS, "lead": ("lead", LEADS, {"units": "days"})}
        values = (MEAN + bias + SD * members).astype(np.float32)
        run = xr.DataArray(values, coords, list(coords), "temperature", {"units": "degC"})
        run.transpose("start", "lead", "member").to_netcdf(folder / "runs" / f"{name}.nc")
    (folder / "study.yaml").write_text(STUDY, encoding="utf-8")
