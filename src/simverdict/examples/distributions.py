"""A demonstration of comparing distributions: six runs whose means differ."""

from pathlib import Path

import numpy as np

from simverdict.data.arrays import Floats

OBSERVED_MEAN, SD, SIZE = 144, 5, 1000
RUN_MEANS = range(110, 161, 10)

STUDY = """\
# A demonstration on made-up data: 1,000 elevations from a normal distribution with mean 144 and SD 5, against six
# runs with the same SD and means from 110 to 160. No column says where a value is, so distributions are compared.
observed: {path: observed.csv, units: m}
simulations: runs/*.csv

# J. Godlee's original recipe regresses the observations on each run, row by row, and takes the lowest AIC.
# These rows are not paired, so it names a run by chance. To try it, remove the # from these three lines:
# compare: paired
# transform: sqrt
# rank_by: regression_aic
"""


def draw(seed: int) -> tuple[Floats, dict[str, Floats]]:
    """Draw the example's observations, and its runs by name, from normal distributions."""
    random = np.random.default_rng(seed)
    observed = random.normal(OBSERVED_MEAN, SD, SIZE)
    return observed, {f"mean_{mean}": random.normal(mean, SD, SIZE) for mean in RUN_MEANS}


def write_distributions(folder: Path) -> None:
    """Write the distributions example into a folder: its observations, runs and study file."""
    observed, runs = draw(seed=1)
    (folder / "runs").mkdir()
    for name, values in {"observed": observed, **{f"runs/{name}": run for name, run in runs.items()}}.items():
        np.savetxt(folder / f"{name}.csv", values, fmt="%.3f", header="elevation", comments="")
    (folder / "study.yaml").write_text(STUDY, encoding="utf-8")
