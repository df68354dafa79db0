"""A bucket model of twelve made-up river basins, against gauged flow and soil moisture."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from simverdict.data.arrays import Floats

BASINS = ("Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Pine", "Rowan", "Willow")
DATES = pd.date_range("2010-01-01", "2017-12-31", name="date")
SPIN_UP = 365  # days
CAPACITIES, RECESSIONS = (60, 90, 130, 180, 260, 380), (2, 4, 8, 16)  # mm, and days

STUDY = """\
# Which parameters of a bucket model suit twelve basins? The data are made up.
parameters: parameters.csv
site_coordinates: gauges.csv
periods: {calibration: [2010, 2014], validation: [2015, 2017]}

targets:
  flow:
    observed: {path: observed/flow.csv, site_columns: "*", units: m3/s}
    simulations: {path: "runs/{run}/flow.csv", site_columns: "*", units: m3/s}
    weight: 2
  soil moisture:
    observed: {path: observed/soil.csv, key: [basin, date]}
    simulations: {path: "runs/{run}/soil.csv", site_columns: "*", units: mm}
    aggregate: month
"""


def write_basins(folder: Path) -> None:
    """Write the basins example into a folder: its observations, runs, parameters and study file."""
    rng, size = np.random.default_rng(4), len(BASINS)
    areas, rain = np.geomspace(30, 6000, size)[rng.permutation(size)], _rain(rng)  # km², and mm a day

    def tables(flow: Floats, soil: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
        return pd.DataFrame(flow * areas / 86.4, DATES, BASINS), pd.DataFrame(soil, DATES, BASINS)

    # The true basins differ from one another, and their true rain from the measured rain.
    truth = bucket(
        rain * rng.lognormal(0, 0.25, rain.shape), rng.lognormal(5, 0.2, size), rng.lognormal(1.7, 0.3, size)
    )
    flow, soil = tables(*truth)
    flow *= np.exp(0.06 * lfilter([1], [1, -0.8], rng.standard_normal(flow.shape), axis=0))
    flow["Rowan"] = 0.5 * flow["Rowan"].rolling(60, min_periods=1).mean()  # a dam, which the model knows nothing of
    flow.loc[:"2011-06", "Birch"] = np.nan
    soil = soil.iloc[:, ::3].resample("MS").mean()
    soil = (soil + rng.normal(0, 6, soil.shape)).rename_axis(columns="basin").stack().rename("soil moisture (mm)")
    (folder / "observed").mkdir()
    flow.to_csv(folder / "observed" / "flow.csv", float_format="%.4g")
    soil.to_csv(folder / "observed" / "soil.csv", float_format="%.1f")
    places = {"longitude": rng.uniform(-4, 0, size), "latitude": rng.uniform(51, 54, size)}
    pd.DataFrame(places, pd.Index(BASINS, name="site")).to_csv(folder / "gauges.csv", float_format="%.2f")

    sweep = pd.MultiIndex.from_product([CAPACITIES, RECESSIONS], names=["capacity", "recession"]).to_frame(index=False)
    sweep.index = pd.Index([f"run_{number:02}" for number in range(1, len(sweep) + 1)], name="run")
    sweep.to_csv(folder / "parameters.csv")
    for name, capacity, recession in sweep.itertuples():
        (folder / "runs" / name).mkdir(parents=True)
        flow, soil = tables(*bucket(rain, capacity, recession))
        flow.to_csv(folder / "runs" / name / "flow.csv", float_format="%.4g")
        soil.iloc[:, ::3].to_csv(folder / "runs" / name / "soil.csv", float_format="%.1f")
    (folder / "study.yaml").write_text(STUDY, encoding="utf-8")


def bucket(rain: Floats, capacity: Floats | float, recession: Floats | float) -> tuple[Floats, Floats]:
    """Return daily flow and soil moisture in mm after the spin-up, from rain with a column for each basin.

    The wetter the soil, the more rain runs off, through a linear reservoir.
    """
    soil, store = np.zeros((2, rain.shape[1]))
    flows, soils = np.empty((2, *rain.shape))
    for day, fallen in enumerate(rain):
        runoff = fallen * np.minimum(soil / capacity, 1) ** 2
        soil = soil + fallen - runoff - (2 - 1.6 * np.cos(2 * np.pi * day / 365.25)) * soil / capacity
        flows[day], soils[day] = (store + runoff) / recession, soil
        store = store + runoff - flows[day]
    return flows[SPIN_UP:], soils[SPIN_UP:]


def _rain(rng: np.random.Generator) -> Floats:
    """Draw daily rain in mm with a column for each basin. The basins share most of their weather."""
    shape = (SPIN_UP + DATES.size, len(BASINS))
    weather = lfilter(
        [0.87], [1, -0.5], 0.85 * rng.standard_normal((shape[0], 1)) + 0.53 * rng.standard_normal(shape), axis=0
    )
    return 7 * np.maximum(weather - 0.1, 0) ** 1.4
