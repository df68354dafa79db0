"""Measure how often the best of many runs is said to have its mean within the margin, and how much its score flatters.

Prints the table of docs/methods/verdict.md. For example: python scripts/calibrate_luck.py --draws 200
"""

import argparse
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from simverdict.data.arrays import Floats
from simverdict.measures.comparisons import Member
from simverdict.measures.pair import Pair
from simverdict.measures.score import Scores, score_by
from simverdict.measures.summary import summarise
from simverdict.prepare.runs import PreparedRun
from simverdict.ranking.notebook import scorecard_of_objects
from simverdict.ranking.scorecard.held_out import hold_out
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scoring.run import PLAIN, Run

POINTS, PERSISTENCE, SPIN_UP, ERROR, MARGIN = 135, 0.6, 30, 0.5, 0.2
# The runs take these biases in turn. All are in observed SDs.
BIASES = {"0.25": (0.25,), "+0.25 or −0.25": (0.25, -0.25), "0": (0.0,)}


class Draw(NamedTuple):
    own_test: float  # whether the leader passes on the data that picked it
    verdict: float
    score: float
    held_out_score: float


def errors(rng: np.random.Generator, runs: int) -> Floats:
    noise = rng.standard_normal((runs, POINTS + SPIN_UP))
    return ERROR * lfilter([np.sqrt(1 - PERSISTENCE**2)], [1, -PERSISTENCE], noise)[:, SPIN_UP:]


def study(runs: int) -> Overall:
    """Each draw puts its own runs in the place of these."""
    rng = np.random.default_rng(0)
    values = errors(rng, 1)[0]
    observed = pd.Series(values / values.std(ddof=1), pd.RangeIndex(1880, 1880 + POINTS, name="year"))
    data = {f"{number:05}": (False, observed + each) for number, each in enumerate(errors(rng, runs))}
    return scorecard_of_objects(observed, data, None, {"margin": MARGIN, "transform": "none"}).overall


def judge(overall: Overall, runs: Floats) -> Draw:
    """By the product's kernels and its test, but with the runs in one stack, and no fits, checks or ties."""
    (old,) = overall.rankings
    scores = Scores(old.runs.scores.matrix.copy(), old.runs.scores.names)
    scores.with_score(slice(None), *score_by(Pair.of_points(old.observations, runs), old.measures["rmse"]))

    def read_again(_: Ranking, name: str) -> Run:
        return Run(PreparedRun(None, np.zeros(0), aligned=True), {PLAIN: Member(runs[int(name)])}, {})

    ranking = replace(old, runs=replace(old.runs, scores=scores), read_again=read_again)
    vars(ranking).update(observations=old.observations, placed=old.placed, baseline=old.baseline)
    overall = replace(overall, rankings=[ranking])
    leader, held_out = overall.ranked[:1], hold_out(overall)
    own = summarise(Pair.of_points(old.observations, runs[leader])).equivalent(MARGIN, old.analysis.confidence)[0][0]
    return Draw(own, own and held_out.sites[0].mean_within, overall.scores[leader[0]], held_out.score)


def means(overall: Overall, biases: tuple[float, ...], draws: int) -> Draw:
    runs = len(overall.run_names)
    rng, centres = np.random.default_rng(runs), overall.rankings[0].observations.values + np.resize(biases, (runs, 1))
    return Draw(*np.mean([judge(overall, centres + errors(rng, runs)) for _ in range(draws)], axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--runs", type=int, nargs="+", default=[1, 20, 1000])
    arguments = parser.parse_args()
    print("| Bias | Runs | Within, by its own test | Within, by the verdict | True RMSE | `score` | `held_out_score` |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    studies = {runs: study(runs) for runs in arguments.runs}
    for label, biases in BIASES.items():
        for runs in (runs for runs in studies if runs >= len(biases)):
            found = means(studies[runs], biases, arguments.draws)
            print(
                f"| {label} | {runs:,} | {found.own_test:.1%} | {found.verdict:.1%} | {np.hypot(ERROR, biases[0]):.2f} "
                f"| {found.score:.2f} | {found.held_out_score:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
