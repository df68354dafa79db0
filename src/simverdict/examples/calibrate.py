"""A small model of a river as a script, which simverdict runs and calibrates against a made-up gauge."""

from pathlib import Path

import numpy as np
import pandas as pd

from simverdict.examples import river

DATES = pd.date_range("2019-01-01", "2022-12-31", name="date")
TRUTH = {"capacity": 120, "quick": 0.35, "slow": 0.02}

STUDY = """\
# Which parameters of a model of a river fit its gauge? The data are made up, with capacity = 120, quick = 0.35 and
# slow = 0.02. Running this study runs the command below.
observed: gauge.csv
periods: {calibration: [2020-01-01, 2021-12-31], validation: [2022-01-01, 2022-12-31]}

space:
  capacity: [20, 400]
  quick: [0.1, 0.9]
  slow: {min: 0.002, max: 0.1, scale: log}

simulate:
  command: python3 {study}/river.py {study}/rain.csv {capacity} {quick} {slow} > flow.csv
  output: flow.csv
  runs: 60
  at_once: 10
"""


def write_calibrate(folder: Path) -> None:
    """Write the calibration example into a folder: its model, rain, gauge and study file."""
    rng = np.random.default_rng(4)
    rain = pd.Series(rng.exponential(9, DATES.size) * (rng.random(DATES.size) < 0.35), DATES, name="rain").round(1)
    rain.to_csv(folder / "rain.csv")
    flow = pd.Series(river.flows(rain.tolist(), **TRUTH), DATES, name="flow")
    errors = pd.Series(rng.normal(0, 0.25, DATES.size), DATES).ewm(alpha=0.4).mean()  # they last for some days
    (flow * (1 + errors))["2020":].rename("flow").round(3).to_csv(folder / "gauge.csv")
    (folder / "river.py").write_bytes(Path(river.__file__).read_bytes())
    (folder / "study.yaml").write_text(STUDY, encoding="utf-8")
