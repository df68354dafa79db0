"""A stochastic epidemic model, with six seeds for each pair of parameters, against a made-up survey."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats

DATES = pd.date_range("2015-01-01", "2024-12-31", name="date")
PEOPLE, SEEDS, DAYS_IMMUNE = 20_000, 6, 60
REPRODUCTION_NUMBERS, DAYS_INFECTIOUS = (1.4, 1.5, 1.6, 1.7, 1.9), (5, 6, 7)

STUDY = """\
# Which parameters of a stochastic epidemic model fit a survey of how many people are infected? The data are made up.
observed: {path: survey.csv, variable: infected, uncertainty: sd}
simulations: runs/*.csv

# A row for each file. Files that differ only in `seed` are the members of one run.
parameters: parameters.csv
"""


def write_epidemic(folder: Path) -> None:
    """Write the epidemic example into a folder: its survey, runs, parameters and study file."""
    rng = np.random.default_rng(2)
    truth = pd.Series(infected(1.6, 6, rng), DATES)[::7]
    sd = rng.uniform(30, 70, truth.size)  # some weeks' samples are larger
    pd.DataFrame({"infected": rng.normal(truth, sd).clip(0), "sd": sd}, truth.index).round().to_csv(
        folder / "survey.csv"
    )
    sweep = pd.DataFrame(product(REPRODUCTION_NUMBERS, DAYS_INFECTIOUS, range(SEEDS)), columns=["R0", "days", "seed"])
    sweep.index = pd.Index([f"sim_{number:03}" for number in range(len(sweep))], name="run")
    sweep.to_csv(folder / "parameters.csv")
    (folder / "runs").mkdir()
    for name, reproduction, days, _ in sweep.itertuples():
        pd.Series(infected(reproduction, days, rng), DATES, name="infected")[::7].to_csv(
            folder / "runs" / f"{name}.csv"
        )
    (folder / "study.yaml").write_text(STUDY, encoding="utf-8")


def infected(reproduction: float, days: float, rng: np.random.Generator) -> Floats:
    """Simulate one epidemic, and return the number of people who are ill on each day.

    Each day, chance decides how many fall ill, recover, or lose their immunity. Winter helps the disease.
    """
    susceptible, ill, counts = round(PEOPLE / reproduction), 500, np.empty(DATES.size)
    for day in range(DATES.size):
        rate = reproduction / days * (1 + 0.1 * np.cos(2 * np.pi * day / 365.25))
        new, waned = (
            rng.binomial(susceptible, rate * (ill + 1) / PEOPLE),
            rng.binomial(PEOPLE - susceptible - ill, 1 / DAYS_IMMUNE),
        )
        susceptible, ill = susceptible - new + waned, ill + new - rng.binomial(ill, 1 / days)
        counts[day] = ill
    return counts
