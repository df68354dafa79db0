"""Measure how often the tie set keeps the truly best runs, and how often the equivalence tests pass.

Prints the tables of docs/methods/ties.md. For example: python scripts/calibrate_ties.py --draws 200 --only grid
"""

import argparse
import zlib
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from tie_cases import CASES, Draw, autoregressive, pairs_of, summary_of, ties_of_pairs, white

from simverdict.data.arrays import Bools, Floats
from simverdict.data.layout import Layout
from simverdict.measures.registry import built_in_measures
from simverdict.regression.observations import Observations
from simverdict.regression.transform import Transform
from simverdict.uncertainty.equivalence import SD_RATIO_LIMIT

CONFIDENCE = 0.95
MANY_RUNS = 100  # arch is too slow for more
DRAWS_PER_SEED = 10  # of the critical value
MARGIN = 0.2
EQUIVALENCE_DATA = {
    "1,000 independent": (white, 1000),
    "1,000 skewed": (lambda rng, shape: rng.exponential(size=shape) - 1, 1000),
    "1,000 AR(0.8)": (autoregressive(0.8), 1000),
    "10,000 AR(0.8)": (autoregressive(0.8), 10_000),
}


def draws_of(name: str, count: int) -> Iterator[Draw]:
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return (CASES[name].draw(rng) for _ in range(count))


def kept_by_ties(name: str, draws: int) -> tuple[Bools, Bools]:
    """Which runs the tie set keeps in each draw, and which lie within 2 of the lowest AIC."""
    measure, tied, within_2 = built_in_measures()[CASES[name].rank_by], [], []
    shown = measure if measure.on_fitted_scale else built_in_measures()["aic"]
    for draw, (target, runs) in enumerate(draws_of(name, draws)):
        pairs = pairs_of(target, runs, measure.ranks[0])
        tied.append(ties_of_pairs(pairs, measure, confidence=CONFIDENCE, seed=draw // DRAWS_PER_SEED).tied)
        aic = np.concatenate([shown.compute(pair) for pair in pairs])
        within_2.append(aic <= aic.min() + 2)
    judged = len(tied[0]) - getattr(CASES[name], "neither", 0)
    return np.array(tied)[:, :judged], np.array(within_2)[:, :judged]


def kept_by_mcs(name: str, draws: int) -> Bools:
    """Which runs arch's model confidence set keeps, with its default bootstrap, on the first of the same draws."""
    from arch.bootstrap import MCS

    kept = []
    for seed, (target, runs) in enumerate(draws_of(name, draws)):
        losses = np.abs(runs - target.values) ** (2 if CASES[name].rank_by == "rmse" else 1)
        mcs = MCS(
            (losses if target.weights is None else losses * target.weights).T, 1 - CONFIDENCE, reps=500, seed=seed
        )
        mcs.compute()
        kept.append(np.isin(np.arange(len(runs)), mcs.included))
    return np.array(kept)


def passing_equivalence(compare: str, data: str, *, shift: float = 0.0, ratio: float = 1.0, draws: int) -> Floats:
    """The shares of runs that pass the tests of the mean and of the spread, each side a fresh draw of the data."""
    rng, passed = np.random.default_rng(7), []
    noise, size = EQUIVALENCE_DATA[data]
    for _ in range(draws):
        observed, run = noise(rng, (2, size))
        target = Observations(observed, Layout.series(size), None, Transform())
        passed.append(summary_of(target, [shift + ratio * run], compare).equivalent(MARGIN, CONFIDENCE))
    return np.mean(passed, axis=(0, 2))


def _row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def _good_and_bad(kept: Bools, good: int) -> list[str]:
    return [f"{part.mean() * 100:.1f}" if part.size else "" for part in (kept[:, :good], kept[:, good:])]


def print_ties(names: Sequence[str], draws: int, mcs_draws: int) -> None:
    _row("Case", "Good kept", "Least-kept good", "Bad kept", "2 AIC: good", "2 AIC: bad", "MCS: good", "MCS: bad")
    _row("---", *["---:"] * 7)
    for name in names:
        case = CASES[name]
        few = case.good <= MANY_RUNS
        tied, within_2 = kept_by_ties(name, draws)
        good, bad = _good_and_bad(tied, case.good)
        least = f"{tied[:, : case.good].mean(axis=0).min() * 100:.1f}" if few else ""
        comparable = mcs_draws and few and case.rank_by in ("rmse", "mae")
        mcs = _good_and_bad(kept_by_mcs(name, mcs_draws), case.good) if comparable else ["", ""]
        _row(name, good, least, bad, *_good_and_bad(within_2, case.good), *mcs)


def print_equivalence(draws: int) -> None:
    _row("Data", "Mean on margin", "SD ratio 1.25", "SD ratio 0.8", "Same: mean", "Same: spread")
    _row("---", *["---:"] * 5)
    for compare in ("paired", "distribution"):
        for data in EQUIVALENCE_DATA:
            passing = partial(passing_equivalence, compare, data, draws=draws)
            on_margin = passing(shift=MARGIN)[0], passing(ratio=SD_RATIO_LIMIT)[1], passing(ratio=1 / SD_RATIO_LIMIT)[1]
            _row(f"{compare}, {data}", *(f"{share * 100:.1f}" for share in (*on_margin, *passing())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--draws", type=int, default=1000, help="of each case; the equivalence tests take twice as many"
    )
    parser.add_argument("--mcs-draws", type=int, default=50, help="how many of the draws arch also sees; 0 for none")
    parser.add_argument("--only", default="", help="text that a case's name must hold, or `ties` or `equivalence`")
    options = parser.parse_args()
    if names := [name for name in CASES if options.only in name or options.only == "ties"]:
        print_ties(names, options.draws, options.mcs_draws)
        print()
    if options.only in ("", "equivalence"):
        print_equivalence(2 * options.draws)


if __name__ == "__main__":
    main()
