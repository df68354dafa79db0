"""How soon suggestions find the best run, beside other searches, and how often an inert parameter is said to matter.

python scripts/calibrate_suggest.py search [--methods simverdict scores dfols dds optuna] [--models hymod]
python scripts/calibrate_suggest.py valleys [--methods simverdict scores]
python scripts/calibrate_suggest.py inert [--trials 1000]
python scripts/calibrate_suggest.py large

Each trial has its own true parameters and observations, but for HYMOD, which has a real gauge. The peers need
`pip install DFO-LS optuna`.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.stats import norm
from toy_models import MODELS, Model, hymod

import simverdict
from simverdict.data.arrays import Floats
from simverdict.ranking.calibration.calibrate import USUAL_RUNS
from simverdict.ranking.calibration.leading_errors import LeadingErrors
from simverdict.ranking.calibration.sweeps import sweeps_of

AT_ONCE = 5
NEAR = 1.01  # times the least RMSE


def ranking_of(sets: pd.DataFrame, scores: Floats) -> pd.DataFrame:
    """The part of a ranking that suggestions and sweeps read. A run whose score is NaN failed."""
    table = sets.reset_index(drop=True).assign(score=scores, status=np.where(np.isnan(scores), "failed", "ranked"))
    table["simulation"], table["rank"] = [f"run_{at}" for at in table.index], table["score"].rank(method="min")
    table = table.assign(tied=table["rank"] == 1).sort_values("rank", ignore_index=True)
    table.attrs = {"rank_by": "rmse", "better": "lower", "parameter_columns": list(sets.columns)}
    return table


def ranking_with_errors(sets: pd.DataFrame, errors: Floats) -> pd.DataFrame:
    """The same, with the leading runs' errors as `simverdict.rank` keeps them, but without its fits and checks."""
    table = ranking_of(sets, np.sqrt(np.mean(errors**2, axis=1)))
    names = table["simulation"][table["status"] == "ranked"][:USUAL_RUNS].tolist()
    leading = errors[[int(name.removeprefix("run_")) for name in names]]
    found = LeadingErrors.of(names, leading / np.linalg.norm(leading[0]), True, 0.5 / errors.shape[1])
    table.attrs["leading_errors"] = found.packed()
    return table


def search(model: Model, trial: int) -> tuple[float, float]:
    """By scores alone: the best of 40 runs and three rounds of 10 suggestions, and the best of 210 runs."""
    random = np.random.default_rng([trial, len(model.ranges)])
    score, sets = model.scorer(random), model.sweep(40, random)
    for _ in range(3):
        sets = pd.concat([sets, simverdict.suggest(ranking_of(sets, score(sets)))])
    return score(sets).min(), score(model.sweep(210, random)).min()


class Finished(Exception):
    """A search has come near enough to the least RMSE, or has spent its runs."""


class Problem:
    """One trial's observations. It counts the runs that a search makes, and stops the search when it is done."""

    def __init__(self, model: Model, trial: int, most_runs: int) -> None:
        self.model, self.trial, self.most_runs, self.size = model, trial, most_runs, len(model.ranges)
        self.random = np.random.default_rng([trial, self.size])
        truth, self.observed = model.observe(self.random)
        self.runs, self.is_solved = 0, False
        self.least = _least_rmse(model, truth, self.observed)

    def run(self, sets: pd.DataFrame) -> Floats:
        errors = self.model.run(sets) - self.observed
        self.runs += len(sets)
        self.is_solved = np.sqrt(np.mean(errors**2, axis=1)).min() <= NEAR * self.least
        if self.is_solved or self.runs >= self.most_runs:
            raise Finished
        return errors

    def errors_at(self, position: Floats) -> Floats:
        return self.run(self.model.at(position[None]))[0]

    def runs_needed(self, method: Callable[["Problem"], None]) -> float:
        with suppress(Finished):
            method(self)
        return self.runs if self.is_solved else np.inf


def _least_rmse(model: Model, truth: Floats, observed: Floats) -> float:
    starts = np.random.default_rng(0).random((3, truth.size)) if model.simulate is hymod else [truth]
    return min(np.sqrt(np.mean(model.fit(observed, start)[1] ** 2)) for start in starts)


def by_simverdict(problem: Problem) -> None:
    sets = simverdict.suggest(None, AT_ONCE, space=problem.model.space, seed=problem.trial)
    errors = problem.run(sets)
    while True:
        new = simverdict.suggest(ranking_with_errors(sets, errors), AT_ONCE, space=problem.model.space)
        sets, errors = pd.concat([sets, new]), np.vstack([errors, problem.run(new)])


def by_scores(problem: Problem) -> None:
    """What version 0.2.0 can do too: a hypercube of ten, and then suggestions from the scores within its range."""
    sets = problem.model.sweep(2 * AT_ONCE, problem.random)
    errors = problem.run(sets)
    while True:
        new = simverdict.suggest(ranking_of(sets, np.sqrt(np.mean(errors**2, axis=1))), AT_ONCE)
        sets, errors = pd.concat([sets, new]), np.vstack([errors, problem.run(new)])


def by_dfols(problem: Problem) -> None:
    """From a random start, and from another whenever it stops short."""
    import dfols

    box = np.zeros(problem.size), np.ones(problem.size)
    while True:
        dfols.solve(problem.errors_at, problem.random.random(problem.size), bounds=box, rhoend=1e-4)


def by_dds(problem: Problem) -> None:
    """Dynamically dimensioned search (Tolson and Shoemaker 2007): steps of 0.2 in ever fewer parameters."""
    random = problem.random
    starts = random.random((5, problem.size))
    least, best = min((float(np.square(problem.errors_at(each)).sum()), tuple(each)) for each in starts)
    while True:
        moves = random.random(problem.size) < 1 - np.log(problem.runs - 4) / np.log(problem.most_runs)
        moves[random.integers(problem.size)] |= not moves.any()
        position = np.clip(1 - np.abs(1 - np.abs(best + moves * random.normal(0, 0.2, problem.size))), 0, 1)
        least, best = min((least, best), (float(np.square(problem.errors_at(position)).sum()), tuple(position)))


def by_optuna(problem: Problem) -> None:
    """Its default sampler, TPE."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=problem.trial))
    while True:
        trial = study.ask()
        position = np.array([trial.suggest_float(name, 0, 1) for name in problem.model.ranges])
        study.tell(trial, float(np.square(problem.errors_at(position)).sum()))


METHODS = {"simverdict": by_simverdict, "scores": by_scores, "dfols": by_dfols, "dds": by_dds, "optuna": by_optuna}


def report_search(models: list[str], methods: list[str], trials: range, most_runs: int) -> None:
    print("| Model | Method | Solved | Median runs | Median rounds |\n|---|---|---|---|---|")
    for name, method in product(models, methods):
        runs = np.array([Problem(MODELS[name], trial, most_runs).runs_needed(METHODS[method]) for trial in trials])
        rounds = np.median(runs) / (AT_ONCE if method in ("simverdict", "scores") else 1)
        solved = f"{np.isfinite(runs).sum()} of {runs.size}"
        print(f"| {name} | {method} | {solved} | {np.median(runs):g} | {rounds:g} |", flush=True)


def report_valleys(method: str, trials: range) -> None:
    """Count the trials that come within three times the least RMSE, which only the deepest valley allows."""
    found = []
    for trial in trials:
        problem = Problem(MODELS["tide"], trial, 60)
        problem.least *= 3
        found.append(problem.runs_needed(METHODS[method]))
    print(f"{method}: in the deepest valley within 30 runs, {np.sum(np.array(found) <= 30)} of {len(found)};", end=" ")
    print(f"within 60, {np.isfinite(found).sum()}")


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
    parser.add_argument("what", choices=["search", "valleys", "inert", "large"])
    parser.add_argument("--trials", type=int)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first trial")
    parser.add_argument(
        "--models", nargs="+", choices=list(MODELS), default=["pumping", "epidemic", "catchment", "hymod"]
    )
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=["simverdict"])
    parser.add_argument("--runs", type=int, default=300, help="the most that a search may make")
    options = parser.parse_args()
    count = options.trials or {"search": 20, "valleys": 60}.get(options.what, 1000)
    trials = range(options.first, options.first + count)
    if options.what == "search":
        report_search(options.models, options.methods, trials, options.runs)
    elif options.what == "valleys":
        for method in options.methods:
            report_valleys(method, trials)
    elif options.what == "inert":
        report_inert(trials)
    else:
        report_large()


if __name__ == "__main__":
    main()
