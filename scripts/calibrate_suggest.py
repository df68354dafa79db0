"""Whether suggestions find good runs sooner than a larger sweep, and how often an inert parameter is said to matter.

python scripts/calibrate_suggest.py search [--trials 100] [--first 0] [--only MODEL]
python scripts/calibrate_suggest.py inert [--trials 1000]
python scripts/calibrate_suggest.py large

Each trial of `search` has its own true parameters, observations and Latin hypercubes.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import exp1
from scipy.stats import norm, qmc

import simverdict
from simverdict.data.arrays import Floats
from simverdict.ranking.calibration.sweeps import sweeps_of

DAYS = 200
_weather = np.random.default_rng(0)
RAIN = _weather.exponential(9, DAYS) * (_weather.random(DAYS) < 0.35)
TEMPERATURE = 5 - 11 * np.cos(np.arange(DAYS) * np.pi / 170) + _weather.normal(0, 3, DAYS)


def pumping_test(transmissivity: Floats, storativity: Floats) -> Floats:
    """Theis's drawdown, 30 m from a well."""
    days = np.geomspace(0.002, 2, 40)[:, None]
    return 500 / (4 * np.pi * transmissivity) * exp1(30**2 * storativity / (4 * transmissivity * days))


def epidemic(contact: Floats, incubation: Floats, illness: Floats, seeded: Floats) -> Floats:
    """The share of people who are infectious, in an SEIR model with daily steps."""
    susceptible, exposed, infectious, series = 1 - seeded, 0 * seeded, seeded, []
    for _ in range(DAYS):
        caught = susceptible * -np.expm1(-contact * infectious)
        fell_ill, recovered = exposed * -np.expm1(-1 / incubation), infectious * -np.expm1(-1 / illness)
        susceptible, exposed = susceptible - caught, exposed + caught - fell_ill
        series.append(infectious := infectious + fell_ill - recovered)
    return np.array(series)


def catchment(
    freezing: Floats, melt: Floats, capacity: Floats, shape: Floats,
    evaporation: Floats, percolation: Floats, quick: Floats, slow: Floats,
) -> Floats:  # fmt: skip
    """Daily flow from snow, soil and two stores, after HBV."""
    snow, soil, upper, lower, series = 0 * melt, capacity / 2, 0 * melt, 0 * melt + 20, []
    for rain, temperature in zip(RAIN, TEMPERATURE, strict=True):
        snowfall = rain * (temperature < freezing)
        melted = np.minimum(snow, melt * np.maximum(temperature - freezing, 0))
        water, snow = rain - snowfall + melted, snow + snowfall - melted
        runoff = water * np.minimum(soil / capacity, 1) ** shape
        soil = soil + water - runoff - evaporation * max(temperature, 0) * np.minimum(soil / capacity, 1)
        down = np.minimum(upper + runoff, percolation)
        upper, lower = upper + runoff - down, lower + down
        series.append(quick * upper + slow * lower)
        upper, lower = upper * (1 - quick), lower * (1 - slow)
    return np.array(series)


@dataclass(frozen=True)
class Model:
    simulate: Callable[..., Floats]
    ranges: dict[str, tuple[float, float]]
    logarithmic: tuple[str, ...]

    def at(self, positions: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {
                name: low * (high / low) ** each if name in self.logarithmic else low + (high - low) * each
                for (name, (low, high)), each in zip(self.ranges.items(), positions.T, strict=True)
            }
        )

    def sweep(self, count: int, random: Generator) -> pd.DataFrame:
        return self.at(qmc.LatinHypercube(len(self.ranges), seed=random).random(count))

    def scorer(self, random: Generator) -> Callable[[pd.DataFrame], Floats]:
        """RMSE against a run from inside the ranges, with errors of a tenth of its SD."""
        truth = self.simulate(*self.at(random.uniform(0.1, 0.9, (1, len(self.ranges)))).to_numpy().T)
        observed = truth + random.normal(0, 0.1 * truth.std(), truth.shape)
        return lambda sets: np.sqrt(np.mean((self.simulate(*sets[list(self.ranges)].to_numpy().T) - observed) ** 2, 0))


MODELS = {
    "pumping": Model(
        pumping_test, {"transmissivity": (10, 3000), "storativity": (1e-5, 1e-2)}, ("transmissivity", "storativity")
    ),
    "epidemic": Model(
        epidemic,
        {"contact": (0.25, 0.9), "incubation": (2, 8), "illness": (4, 12), "seeded": (1e-5, 1e-2)},
        ("seeded",),
    ),
    "catchment": Model(
        catchment,
        {"freezing": (-2, 2), "melt": (1, 6), "capacity": (50, 500), "shape": (1, 5)}
        | {"evaporation": (0.1, 0.4), "percolation": (0.2, 4), "quick": (0.05, 0.6), "slow": (0.002, 0.1)},
        ("capacity", "slow"),
    ),
}


def ranking_of(sets: pd.DataFrame, scores: Floats) -> pd.DataFrame:
    """The part of a ranking that suggestions and sweeps read. A run whose score is NaN failed."""
    table = sets.reset_index(drop=True).assign(score=scores, status=np.where(np.isnan(scores), "failed", "ranked"))
    table["simulation"], table["rank"] = [f"run_{at}" for at in table.index], table["score"].rank(method="min")
    table = table.assign(tied=table["rank"] == 1).sort_values("rank", ignore_index=True)
    table.attrs = {"rank_by": "rmse", "better": "lower", "parameter_columns": list(sets.columns)}
    return table


def search(model: Model, trial: int) -> tuple[float, float]:
    """The best scores of 40 runs and three rounds of 10 suggestions, and of 210 runs."""
    random = np.random.default_rng([trial, len(model.ranges)])
    score, sets = model.scorer(random), model.sweep(40, random)
    for _ in range(3):
        sets = pd.concat([sets, simverdict.suggest(ranking_of(sets, score(sets)))])
    return score(sets).min(), score(model.sweep(210, random)).min()


def report_search(names: list[str], trials: range) -> None:
    print("| Model | Parameters | At least as good | Median ratio of RMSE | CPU s a batch |\n|---|---|---|---|---|")
    for name in names:
        start = time.process_time()
        guided, swept = np.array([search(MODELS[name], trial) for trial in trials]).T
        cells = f"{(guided <= swept).sum()} of {len(trials)} | {np.median(guided / swept):.2f}"
        seconds = (time.process_time() - start) / 3 / len(trials)
        print(f"| {name} | {len(MODELS[name].ranges)} | {cells} | {seconds:.2f} |", flush=True)


def inert_sweep(design: str, count: int, random: Generator) -> tuple[pd.DataFrame, Floats]:
    """The pumping test, with a third parameter that it ignores."""
    model, positions = MODELS["pumping"], random.random((count, 3))
    if "grid" in design:
        steps = [np.linspace(0, 1, round(count ** (1 / 3)))] * 3
        positions = np.column_stack([each.ravel() for each in np.meshgrid(*steps)])
    elif design == "correlated":
        positions[:, 2] = norm.cdf(0.9 * norm.ppf(positions[:, 0]) + 0.19**0.5 * random.normal(size=count))
    elif design == "curved":
        positions[:, 2] = np.abs(positions[:, 0] - 0.5) + 0.2 * positions[:, 2]
    sets = model.at(positions[:, :2]).assign(inert=positions[:, 2])
    scores = model.scorer(random)(sets)
    return sets, scores * random.lognormal(0, 0.3 * ("noisy" in design), scores.size)


def report_inert(trials: range) -> None:
    print("| Sweep | Runs | Inert matters | Transmissivity matters | Either hardly matters |\n|---|---|---|---|---|")
    for design in ("random", "noisy random", "noisy grid", "correlated", "curved"):
        for count in (8, 27, 64, 216):
            found = []
            for trial in trials:
                table = ranking_of(*inert_sweep(design, count, np.random.default_rng([trial, count])))
                first, second, inert = sweeps_of(table, table.attrs["parameter_columns"], table["simulation"][0])
                found.append([inert.matters is True, first.matters is True, False in (first.matters, second.matters)])
            print(f"| {design} | {count} | {' | '.join(f'{share:.1%}' for share in np.mean(found, 0))} |", flush=True)


def report_large() -> None:
    model, random, suggest = MODELS["catchment"], np.random.default_rng(0), simverdict.suggest
    sets = model.sweep(100_000, random)
    table = ranking_of(sets, model.scorer(random)(sets))
    start = time.process_time()
    sweeps_of(table, list(sets), table["simulation"][0])
    middle = time.process_time()
    print(*suggest(table).attrs["notes"])
    print(
        f"CPU time from 100,000 runs: verdict {middle - start:.2f} s, suggestions {time.process_time() - middle:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["search", "inert", "large"])
    parser.add_argument("--trials", type=int)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first trial")
    parser.add_argument("--only", choices=list(MODELS))
    options = parser.parse_args()
    trials = range(options.first, options.first + (options.trials or (100 if options.what == "search" else 1000)))
    if options.what == "search":
        report_search([options.only] if options.only else list(MODELS), trials)
    elif options.what == "inert":
        report_inert(trials)
    else:
        report_large()


if __name__ == "__main__":
    main()
