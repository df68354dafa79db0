"""How often the verdict's advice to extend or to refine a sweep is wrong.

python scripts/calibrate_advice.py [--trials 300] [--cases WORD ...]

A sweep covers the middle 60% of each range, and the true values lie anywhere in the middle 90%, so a third of them lie
beyond it. The advice is about where the best score lies, which for paired data is found with the model itself. "Extend"
is wrong if that is not beyond the end named, and "refine" if it is not between the two values.
"""

import argparse
import re
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from calibrate_estimates import correlated
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.stats import qmc
from toy_models import MODELS, Model, stores

import simverdict
from simverdict.data.arrays import Floats

LOWEST, HIGHEST = 0.2, 0.8
FLOW = MODELS["stores"]
ONE = Model(lambda drying: stores(drying, *np.outer([0.6, 0.5, 0.4, 0.03], drying**0))[:730], {"drying": (3, 40)}, ())
TWO = Model(
    lambda drying, runoff: stores(drying, runoff, *np.outer([0.5, 0.4, 0.03], drying**0))[:730],
    {name: FLOW.ranges[name] for name in ("drying", "runoff")},
    ("drying",),
)
# Only the ranges of these two are used: their runs are drawn by `heights`.
RELIEF = Model(np.negative, {"erosion": (1e-5, 1e-4)}, ("erosion",))
LANDSCAPE = Model(np.negative, {"erosion": (1e-5, 1e-4), "creep": (1e-3, 1e-2)}, ("erosion", "creep"))

Study = Callable[[Model, pd.DataFrame, pd.DataFrame, Generator], tuple[Any, dict[int, Any], dict[str, Any]]]


def flows(model: Model, truth: pd.DataFrame, sets: pd.DataFrame, random: Generator, rank_by: str = "rmse") -> Any:
    """Two years of flow, observed with AR(0.9) noise of 0.3 times its SD."""
    flow = model.run(truth)[0]
    observed = flow + 0.3 * flow.std() * correlated(random, flow.size)
    return observed, dict(enumerate(model.run(sets))), {"compare": "paired", "rank_by": rank_by}


def floods(model: Model, truth: pd.DataFrame, sets: pd.DataFrame, _: Generator) -> Any:
    """The fifth of the days with the highest flow, observed without error, so that the true values score best."""
    flow = model.run(truth)[0]
    return flow, dict(enumerate(model.run(sets))), {"compare": "paired", "threshold": {"above_quantile": 0.8}}


def best_values(model: Model, truth: Floats, observed: Floats, rank_by: str) -> pd.Series:
    """The values with the best score, by the model itself."""

    def loss(position: Floats) -> float:
        run = model.simulate(*model.values(position[None]).T)[:, 0]
        parts = np.array([np.corrcoef(run, observed)[0, 1], run.std() / observed.std(), run.mean() / observed.mean()])
        return np.square(parts - 1).sum() if rank_by == "kge" else np.square(run - observed).sum() / observed.var()

    return model.at(minimize(loss, truth, bounds=[(0, 1)] * truth.size).x[None]).iloc[0]


def heights(_: Model, truth: pd.DataFrame, sets: pd.DataFrame, random: Generator, seeds: int) -> Any:
    """Heights whose relief falls with erosion, and whose shape follows creep. Each seed moves the relief by 10%."""

    def drawn(erosion: float, creep: float = 3e-3) -> Floats:
        return 1e-3 / erosion * random.weibull(2 * (creep / 3e-3) ** 0.3, 500)

    runs = {at: [random.lognormal(0, 0.1) * drawn(**values) for _ in range(seeds)] for at, values in sets.iterrows()}
    runs = {at: members if seeds > 1 else members[0] for at, members in runs.items()}
    return drawn(**truth.iloc[0]), runs, {"compare": "distribution"}


def grid(*levels: int) -> Callable[[Generator], Floats]:
    return lambda _: np.array(list(product(*(np.linspace(0, 1, count) for count in levels))))


def hypercube(count: int) -> Callable[[Generator], Floats]:
    return lambda random: qmc.LatinHypercube(2, seed=random).random(count)


CASES: dict[str, tuple[Model, Callable[[Generator], Floats], Study]] = {
    "Paired, 3 values": (ONE, grid(3), flows),
    "Paired, 7 values": (ONE, grid(7), flows),
    "Paired, 3 × 3": (TWO, grid(3, 3), flows),
    "Paired, 5 × 5": (TWO, grid(5, 5), flows),
    "Paired, 20 at random": (TWO, hypercube(20), flows),
    "Paired, 5 × 5, by KGE": (TWO, grid(5, 5), partial(flows, rank_by="kge")),
    "Events, 7 values": (ONE, grid(7), floods),
    "Events, 5 × 5": (TWO, grid(5, 5), floods),
    "Distributions, 7 values": (RELIEF, grid(7), partial(heights, seeds=1)),
    "Distributions, 5 × 5": (LANDSCAPE, grid(5, 5), partial(heights, seeds=1)),
    "Distributions, 20 at random": (LANDSCAPE, hypercube(20), partial(heights, seeds=1)),
    "Distributions, 3 × 3, 6 seeds": (LANDSCAPE, grid(3, 3), partial(heights, seeds=6)),
}


def trial_of(case: str, trial: int) -> list[dict[str, Any]]:
    """Return, for each parameter, where its best value lies and what was advised."""
    (model, design, study), random = CASES[case], np.random.default_rng([trial, 28])
    truth = model.at(position := random.uniform(0.05, 0.95, (1, len(model.ranges))))
    sets = model.at(LOWEST + (HIGHEST - LOWEST) * design(random)).rename_axis("run")
    observed, runs, settings = study(model, truth, sets, random)
    settings |= {} if "threshold" in settings else {"transform": "none"}
    found = simverdict.rank(observed, runs, parameters=sets, **settings).attrs
    intervals, rows = {row["parameter"]: row for row in found.get("estimates", ())}, []
    best = best_values(model, position[0], observed, settings["rank_by"]) if "rank_by" in settings else truth.iloc[0]
    for name, value in best.items():
        side = "lower" if value < sets[name].min() else "upper" if value > sets[name].max() else None
        extend, row = found["parameters"][name]["extend"], intervals.get(name, {})
        between = re.search(rf"{name} between (\S+) and (\S+?)[,.]?(?: |$)", found["verdict"].replace("−", "-"))
        refine = between and float(between[1]) <= value <= float(between[2])
        interval = row["lower"] <= truth[name][0] <= row["upper"] if row.get("status") == "constrained" else None
        rows.append({"beyond": bool(side), "extend": extend and extend == side, "refine": refine, "interval": interval})
    return rows


def report(case: str, trials: range) -> None:
    table = pd.DataFrame([row for trial in trials for row in trial_of(case, trial)])
    said = [table[kind].dropna().astype(bool) for kind in ("extend", "refine", "interval")]
    cells = [f"{(~each).sum()} of {each.size}" for each in said]
    print(f"| {case} | {' | '.join(cells)} | {said[0].sum() / table['beyond'].sum():.0%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first trial")
    parser.add_argument("--cases", nargs="+", default=[""], help="words in the names of the cases to run")
    options = parser.parse_args()
    print("| Sweep | Extend: wrong | Refine: wrong | Interval: wrong | Best values beyond it that are told |")
    print("|---|--:|--:|--:|--:|")
    for case in CASES:
        if any(word in case for word in options.cases):
            report(case, range(options.first, options.first + options.trials))


if __name__ == "__main__":
    main()
