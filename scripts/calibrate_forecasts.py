"""How often the ties keep equally good forecasts that overlap, and how often the verdict claims too much of them.

Usage: python scripts/calibrate_forecasts.py [DRAWS [CASE ...]]
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator
from scipy.signal import lfilter

import simverdict

RUNS, LEADS, MEMORY = 5, np.arange(1, 11), 0.8


def wandering(rng: Generator, *shape: int) -> np.ndarray:
    """Series with unit variance along the last axis, each value of which remembers the one before."""
    return lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], rng.normal(size=(*shape[:-1], shape[-1] + 30)))[..., 30:]


def errors(rng: Generator, starts: np.ndarray, of_day: float, count: int) -> np.ndarray:
    """Unit errors, `[count, start, lead]`, that add up along each forecast. A share is that of the valid day."""
    own = rng.normal(size=(count, starts.size, LEADS.size)).cumsum(axis=-1) / np.sqrt(LEADS)
    shared = wandering(rng, count, starts[-1] + LEADS[-1] + 1)[:, starts[:, None] + LEADS]
    return np.sqrt(1 - of_day) * own + np.sqrt(of_day) * shared


def forecasts(
    rng: Generator,
    starts: int = 365,
    every: int = 1,
    of_day: float = 0.5,
    members: int = 0,
    skill: bool = True,
    scale: Callable[[np.ndarray], np.ndarray] = np.positive,
) -> pd.DataFrame:
    """Equally good runs whose errors grow with the lead, and one with 1.2 times those.

    Without `skill`, every run has just the error of the true mean, at every lead. All values are put on a `scale`.
    """
    days = np.arange(starts) * every
    dates, truth = pd.date_range("2020", periods=days[-1] + LEADS[-1] + 1), wandering(rng, days[-1] + LEADS[-1] + 1)
    coords, runs = {"start": dates[days], "lead": ("lead", LEADS, {"units": "days"})}, {}
    for name, size in ({f"equal_{number}": 1 for number in range(RUNS)} | {"worse": 1.2}).items():
        centre, *spread = errors(rng, days, of_day, 1 + members) * size * (0.25 * np.sqrt(LEADS) if skill else 1)
        values = truth[days[:, None] + LEADS] + centre + (np.array(spread) if members else np.zeros((1, 1, 1)))
        run = xr.DataArray(scale(values), coords, ["member", *coords])
        runs[name] = run if members else run.squeeze("member")
    observed = pd.Series(scale(truth), dates)
    return simverdict.rank(observed, runs, issued="start", **{"member": "member"} if members else {})


CASES = {
    "daily": forecasts,
    "of_start": partial(forecasts, of_day=0),
    "of_day": partial(forecasts, of_day=1),
    "short": partial(forecasts, starts=60),
    "weekly": partial(forecasts, starts=52, every=7),
    "members": partial(forecasts, starts=180, members=5),
    "skewed": partial(forecasts, scale=np.exp),
    "no_skill": partial(forecasts, skill=False),
}


def calibrate(case: str, draws: int) -> list[float]:
    """The share of equal runs tied, its error, and those of worse runs tied, changes of order and claims of skill."""
    found = []
    for seed in range(draws):
        ranking = CASES[case](np.random.default_rng(seed)).set_index("simulation")
        tied, changes = ranking.tied.astype(float), "order changes" in ranking.attrs["verdict"]
        found.append((tied.drop("worse").mean(), tied["worse"], changes, ranking.attrs["skilful_until"] is not None))
    kept, *others = np.mean(found, axis=0)
    return [kept, np.std([each[0] for each in found]) / np.sqrt(draws), *others]


if __name__ == "__main__":
    print("case        equal runs tied  worse run tied  order changes  skilful")
    for case in sys.argv[2:] or CASES:
        kept, error, worse, changes, skilful = calibrate(case, int(sys.argv[1]) if sys.argv[1:] else 200)
        print(f"{case:11} {kept:8.1%} ± {error:.1%} {worse:15.1%} {changes:14.1%} {skilful:8.1%}", flush=True)
