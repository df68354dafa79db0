"""Measure how often the verdict's statements on baselines, ties and spread are made, where the truth is known.

Each draw is a whole study through `simverdict.rank`. Prints the table of docs/methods/verdict.md. For example:
python scripts/calibrate_verdict.py --draws 100
"""

import argparse
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from tie_cases import autoregressive

import simverdict

DAYS = pd.date_range("2001-01-01", periods=365, name="date")
Trial = Callable[[Generator], bool]


def noise(rng: Generator, count: int) -> np.ndarray:
    return autoregressive(0.9)(rng, (count, DAYS.size))


def ranked(observed: np.ndarray, runs: np.ndarray, **settings: str) -> pd.DataFrame:
    series = {f"run_{number}": pd.Series(values, DAYS) for number, values in enumerate(runs)}
    return simverdict.rank(pd.Series(observed, DAYS), series, **settings).set_index("simulation")


def beats_baseline(rng: Generator, slope: float, nse: float) -> bool:
    (x,), scatter = noise(rng, 1), np.sqrt(1 - nse - (1 - slope) ** 2)
    return bool(ranked(x, slope * x + scatter * noise(rng, 20)).beats_baseline.iloc[0])


def second_untied(rng: Generator, sigma: float, times: float, *, steady: bool) -> bool:
    """The first run errs in proportion to the flow. So does the second, unless its error is `steady`."""
    x, first, second = noise(rng, 3)
    y = np.exp(sigma * x)
    runs = y + 0.3 * np.array([y * first, times * (np.exp(sigma**2) if steady else y) * second])
    return not ranked(y, runs).tied["run_1"]


def spread_differs(rng: Generator, sigma: float, times: float) -> bool:
    observed, run = np.exp(sigma * noise(rng, 2)) if sigma else noise(rng, 2)
    return bool(ranked(observed, times * run[None], compare="distribution").spread_differs.iloc[0])


def says(words: str, observed: pd.Series | pd.DataFrame, runs: list, **settings: object) -> bool:
    return bool(re.search(words, simverdict.rank(observed, dict(enumerate(runs)), **settings).attrs["verdict"]))


def equal_runs(rng: Generator, count: int) -> tuple[pd.Series, list[pd.Series]]:
    observed = pd.Series(20 + 3 * noise(rng, 1)[0], DAYS)
    return observed, [observed + errors for errors in noise(rng, count)]


def other_measure(rng: Generator) -> bool:
    return says("depends on the measure", *equal_runs(rng, 20))


def beats_reference(rng: Generator) -> bool:
    observed, (reference, *runs) = equal_runs(rng, 21)
    return says("It is clearly better than the reference", observed, runs, references={"old": reference})


def other_period(rng: Generator) -> bool:
    periods = {"first": ["2001-01-01", "2001-06-30"], "second": ["2001-07-01", "2001-12-31"]}
    return says("clearly behind", *equal_runs(rng, 20), periods=periods)


def hangs_on_a_site(rng: Generator) -> bool:
    observed, runs = zip(*(equal_runs(rng, 10) for _ in range(3)), strict=True)
    tables = [pd.concat(sites, axis=1, keys=["a", "b", "c"]) for sites in (observed, *zip(*runs, strict=True))]
    return says("hangs on", tables[0], tables[1:])


def beyond_error_bars(rng: Generator) -> bool:
    return says("not within observational error", *equal_runs(rng, 1), uncertainty=1)


def dishonest_spread(rng: Generator) -> bool:
    signal, (observed, *members) = equal_runs(rng, 6)
    return says("too alike|scatter more", observed, [members, [signal + 5] * 5])


FALSE: dict[str, Trial] = {
    "Beats the baseline: the best of 20 runs with NSE −0.1": partial(beats_baseline, slope=0.5, nse=-0.1),
    "Beats the baseline: the best of 20 runs with NSE 0": partial(beats_baseline, slope=0.5, nse=0),
    "Not tied: an equal run with steady errors, σ = 1": partial(second_untied, sigma=1, times=1, steady=True),
    "Not tied: an equal run with steady errors, σ = 1.5": partial(second_untied, sigma=1.5, times=1, steady=True),
    "The spread differs: a perfect model, σ = 1.5": partial(spread_differs, sigma=1.5, times=1),
    "Clearly better than a reference: the best of 20 runs, all as good as it": beats_reference,
    "Its lead depends on the measure: 20 equal runs": other_measure,
    "Clearly behind in another period: 20 equal runs": other_period,
    "Its lead hangs on a site: 10 equal runs at 3 sites": hangs_on_a_site,
    "Not within observational error: errors of just the stated size": beyond_error_bars,
    "Members too alike, or too scattered: five that are drawn like the observations": dishonest_spread,
}
TRUE: dict[str, Trial] = {
    "Beats the baseline: the best of 20 runs with NSE 0.9": partial(beats_baseline, slope=1, nse=0.9),
    "Not tied: twice the error, of the same kind, σ = 1": partial(second_untied, sigma=1, times=2, steady=False),
    "Not tied: twice the error, but steady, σ = 1": partial(second_untied, sigma=1, times=2, steady=True),
    "The spread differs: twice the SD, normal values": partial(spread_differs, sigma=0, times=2),
}


def rate(trial: Trial, draws: int, seed: int = 2027) -> float:
    rng = np.random.default_rng(seed)
    return float(np.mean([trial(rng) for _ in range(draws)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--only", default="", help="a pattern that a statement must match")
    options = parser.parse_args()
    print("| Statement, and of what | It is | Made in |\n|---|---|--:|")
    for truth, trials in (("false", FALSE), ("true", TRUE)):
        for name, trial in trials.items():
            if re.search(options.only, name):
                print(f"| {name} | {truth} | {rate(trial, options.draws):.1%} |", flush=True)


if __name__ == "__main__":
    main()
