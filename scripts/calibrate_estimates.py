"""How often the parameters' intervals and the band hold the truth, and how often a blend is falsely said to be better.

python scripts/calibrate_estimates.py hypercube [--trials 500] [--runs 200] [--noise 0.3] [--errors ar]
python scripts/calibrate_estimates.py search [--trials 500] [--runs 60]
python scripts/calibrate_estimates.py sites [--trials 500]
python scripts/calibrate_estimates.py blend [--trials 500]

The model has five parameters and one that it ignores. It is fitted to two years of daily flow, and two more are held
out. Each trial has its own true parameters, and AR(0.9) noise whose SD is `--noise` times that of the flow. With
`--errors uneven` the noise grows with the flow.
"""

import argparse
from collections import Counter
from functools import partial
from multiprocessing import Pool
from typing import Any

import numpy as np
import pandas as pd
from calibrate_suggest import ranking_with_errors
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.special import stdtrit
from toy_models import MODELS, Model, stores

import simverdict
from simverdict.data.arrays import Floats
from simverdict.data.layout import Layout
from simverdict.ranking.calibration.calibrate import USUAL_RUNS
from simverdict.ranking.calibration.error_sample import FLOOR
from simverdict.uncertainty.blocks import Blocks

MODEL, FITTED = MODELS["stores"], 730
DATES = pd.date_range("2001-01-01", periods=2 * FITTED)
PERIODS = {"fitted": ["2001", "2002"], "held_out": ["2003", "2004"]}
ACTIVE = Model(lambda *values: stores(*values)[:FITTED], dict(list(MODEL.ranges.items())[:5]), MODEL.logarithmic)


def correlated(random: Generator, *shape: int) -> Floats:
    """AR(0.9) noise with an SD of 1."""
    return lfilter([0.19**0.5], [1, -0.9], random.normal(size=(*shape[:-1], shape[-1] + 100)))[..., 100:]


def searched(observed: Floats, runs: int, trial: int) -> pd.DataFrame:
    sets = simverdict.suggest(None, 20, space=MODEL.space, seed=trial)
    while len(sets) < runs:
        ranking = ranking_with_errors(sets, (MODEL.run(sets) - observed)[:, :FITTED])
        sets = pd.concat([sets, simverdict.suggest(ranking, 10, space=MODEL.space)], ignore_index=True)
    return sets


def widths_by_the_model(observed: Floats, truth: Floats) -> Floats:
    """The widths of the same intervals, in the unit box, with the model itself in the place of the emulator."""
    position, errors, slopes = ACTIVE.fit(observed[:FITTED], truth[:5])
    blocks = Blocks(Layout.series(FITTED), None)
    sd, df = blocks.standard_errors(blocks.centred(blocks.sums(np.linalg.pinv(slopes) * errors)))
    half = stdtrit(df, 0.975) * sd
    return np.minimum(position + half, 1) - np.maximum(position - half, 0)


def trial_of(options: argparse.Namespace, trial: int) -> list[dict[str, Any]]:
    random = np.random.default_rng([trial, 27])
    position = random.uniform(0.15, 0.85, len(MODEL.ranges))
    truth = MODEL.at(position[None])
    flow = MODEL.run(truth)[0]
    sd = flow.std() * (np.sqrt(0.1 + 0.9 * flow**2 / np.mean(flow**2)) if options.errors == "uneven" else 1)
    observed = flow + options.noise * sd * correlated(random, flow.size)
    sets = searched(observed, options.runs, trial) if options.what == "search" else MODEL.sweep(options.runs, random)
    runs = MODEL.run(sets)
    leading = np.argsort(np.square(runs - observed)[:, :FITTED].sum(axis=1))[:USUAL_RUNS]  # no other run has a say
    found = simverdict.rank(
        pd.Series(observed, DATES),
        pd.DataFrame(runs[leading].T, DATES, leading),
        parameters=sets.iloc[leading].rename_axis("run"),
        space=MODEL.space,
        periods=PERIODS,
        transform="none",
    ).attrs
    rows = []
    for row, width in zip(found["estimates"], [*widths_by_the_model(observed, position), np.nan], strict=True):
        name, ends = row["parameter"], np.array([[row["lower"], row["upper"]], MODEL.ranges[row["parameter"]]], float)
        own, whole = np.ptp(np.log(ends) if name in MODEL.logarithmic else ends, axis=1)
        covers = ends[0, 0] <= truth[name][0] <= ends[0, 1]
        rows.append(row | {"covers": covers, "width": own / whole / width, "band": found["band_coverage"]["held_out"]})
    return rows


def report_intervals(options: argparse.Namespace, trials: range) -> None:
    with Pool(options.processes) as pool:
        table = pd.DataFrame([row for rows in pool.imap(partial(trial_of, options), trials) for row in rows])
    inert, active = table[table["parameter"] == "inert"], table[table["parameter"] != "inert"]
    given = active[active["status"].isin(["constrained", "at_limit"])]
    covers = given.groupby("parameter")["covers"].mean()
    print(f"{options.what}, {options.runs} runs, noise {options.noise} ({options.errors}), {len(trials)} trials")
    print(f"  statuses {dict(Counter(active['status']))}; an interval is given for {len(given) / len(active):.1%}")
    print(f"  covers {given['covers'].mean():.1%} ({covers.min():.1%} to {covers.max():.1%} by parameter)")
    print(f"  width over the model's own: median {given['width'].median():.2f}, mean {given['width'].mean():.2f}")
    print(f"  the inert parameter is constrained in {(inert['status'] == 'constrained').mean():.1%}")
    print(f"  the band holds {table['band'].mean():.1%} of the held-out period", flush=True)


def report_sites(trials: range) -> None:
    """Six sites share half of their noise, and each has its own true values. The truth is their best compromise."""
    terms, covered = np.array([np.sin(np.arange(FITTED) / 9), np.linspace(-1, 1, FITTED)]), []
    for trial in trials:
        random = np.random.default_rng([trial, 6])
        exact, sd = random.normal([2, 1], 0.4, (6, 2)) @ terms, random.uniform(0.4, 0.8, (6, 1))
        observed = exact + sd * (correlated(random, FITTED) + correlated(random, 6, FITTED)) / 2**0.5
        floors = (sd**2 + FLOOR**2 * (exact.var(axis=1, keepdims=True) + sd**2))[:, 0]
        truth = minimize(_log_errors, [2, 1], (terms, exact, floors)).x
        sets = pd.DataFrame(random.uniform([0, -1], [4, 3], (15, 2)), columns=["a", "b"]).rename_axis("run")
        runs = {name: _at_sites(np.tile(values @ terms, (6, 1))) for name, values in sets.iterrows()}
        found = simverdict.rank(_at_sites(observed), runs, parameters=sets, transform="none").attrs["estimates"]
        covered += [row["lower"] <= at <= row["upper"] for row, at in zip(found, truth, strict=True) if row["estimate"]]
    print(f"six sites: intervals for {len(covered) / 2 / len(trials):.1%}, and covers {np.mean(covered):.1%}")


def _log_errors(values: Floats, terms: Floats, exact: Floats, floors: Floats) -> float:
    return np.log(np.mean((values @ terms - exact) ** 2, axis=1) + floors).sum()


def _at_sites(values: Floats) -> pd.DataFrame:
    return pd.DataFrame(values.T, DATES[:FITTED], list("ABCDEF"))


def blend_study(case: str, random: Generator) -> tuple[Floats, Floats]:
    """Observations and eight runs. Only with independent errors can a blend be better than the best run."""
    truth, noise, own = 3 * correlated(random, 365), correlated(random, 365), correlated(random, 8, 365)
    if case == "one run is the truth":
        own *= np.linspace(0, 1, 8)[:, None]
    elif case == "one run is the truth, the others near it":
        own *= np.linspace(0, 0.2, 8)[:, None]
    elif case == "all share one error, in different sizes":
        own = own[0] * np.linspace(0.3, 1, 8)[:, None]
    else:
        own *= 1.5
    return truth + noise, truth + own


def report_blend(trials: range) -> None:
    print("| Runs | The blend is said to beat the best run |\n|---|---|")
    for case in (
        "one run is the truth",
        "one run is the truth, the others near it",
        "all share one error, in different sizes",
        "independent errors, so a blend is better",
    ):
        claims = []
        for trial in trials:
            observed, runs = blend_study(case, np.random.default_rng([trial, 5]))
            found = simverdict.rank(observed, dict(enumerate(runs)), compare="paired", transform="none", blend=5)
            claims.append(found.attrs["blend"]["beats_best"])
        print(f"| {case} | {np.mean(claims):.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["hypercube", "search", "sites", "blend"])
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first trial")
    parser.add_argument("--runs", type=int)
    parser.add_argument("--noise", type=float, default=0.3)
    parser.add_argument("--errors", choices=["ar", "uneven"], default="ar")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    options.runs = options.runs or (60 if options.what == "search" else 200)
    trials = range(options.first, options.first + options.trials)
    if options.what == "blend":
        report_blend(trials)
    elif options.what == "sites":
        report_sites(trials)
    else:
        report_intervals(options, trials)


if __name__ == "__main__":
    main()
