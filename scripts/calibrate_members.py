"""Measure how the ranking and the tie set treat runs whose seeds leave a lasting offset.

Prints the table of docs/methods/members.md. For example: python scripts/calibrate_members.py --draws 200
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from calibrate_sites import SPIN_UP, autoregressive

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.measures.members import own_errors, variance_of_crps
from simverdict.measures.pair import Pair
from simverdict.measures.score import Scores, score_by
from simverdict.ranking.notebook import scorecard_of_objects
from simverdict.ranking.scorecard.ranking import Ranking

GOOD, OFFSET = 5, 0.5
BIASES = np.array([0.0] * GOOD + [1.0] * 3)
COUNTS = {"3": [3] * 8, "10": [10] * 8, "3, 3, 5, 10, 10": [3, 3, 5, 10, 10, 3, 5, 10]}


def realisations(rng: np.random.Generator, days: int, count: int, bias: float, offset: float = OFFSET) -> Floats:
    weather = autoregressive(rng.standard_normal((count, days + SPIN_UP)))
    return 10 + 2 * np.sin(np.arange(days) / 20) + bias + weather + rng.normal(0, offset, (count, 1))


def rescored(ranking: Ranking, runs: list[Floats]) -> Ranking:
    """The ranking with new runs. Only what the ties need is worked out."""
    scores = Scores(ranking.runs.scores.matrix.copy(), ranking.runs.scores.names)
    for row, members in enumerate(runs):
        pair = replace(Pair.of_points(ranking.observations, members.mean(axis=0)[None]), members=[members])
        scores.with_score(slice(row, row + 1), *score_by(pair, ranking.measures["crps"]))
        scores.members.between[row], scores.members.count[row] = variance_of_crps(pair)[0], len(members)
    scores.with_score(slice(None), own_errors(scores, np.ones(len(runs), bool), 1))
    again = replace(ranking, runs=replace(ranking.runs, scores=scores))
    vars(again)["observations"] = ranking.observations
    return again


def kept_and_winners(counts: list[int], days: int, draws: int, draws_per_record: int = 2) -> tuple[Bools, Ints]:
    """Which runs the tie set keeps in each draw of the seeds, and which wins. Observations are drawn less often."""
    rng, kept, winners = np.random.default_rng(counts), [], []
    for draw in range(draws):
        if draw % draws_per_record == 0:
            observed = pd.Series(realisations(rng, days, 1, 0, 0)[0], pd.date_range("2001", periods=days, name="date"))
            runs = {f"run_{run}": (False, [observed] * 3) for run in range(len(counts))}
            ranking = scorecard_of_objects(observed, runs, None, {}).overall.rankings[0]
        again = rescored(ranking, [realisations(rng, days, *each) for each in zip(counts, BIASES, strict=True)])
        kept.append(again.ties.tied)
        winners.append(again.order[0])
    return np.array(kept), np.array(winners)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    print(
        "| Days | Members | Good kept | Least-kept good | Bad kept | Wins of each good run |\n|--:|---|--:|--:|--:|---|"
    )
    for days, (name, sizes) in product((365, 730, 3650), COUNTS.items()):
        tied, leaders = kept_and_winners(sizes, days, options.draws)
        shares = 100 * tied.mean(axis=0)
        wins = ", ".join(f"{100 * np.mean(leaders == run):.0f}" for run in range(GOOD))
        figures = (f"{share:.1f}" for share in (shares[:GOOD].mean(), shares[:GOOD].min(), shares[GOOD:].mean()))
        print(f"| {days:,} | {name} | {' | '.join(figures)} | {wins} |", flush=True)
