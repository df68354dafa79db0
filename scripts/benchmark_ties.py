"""Time the scoring of one run and the tie set of many, each in a process of its own so that its memory is known."""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from simverdict.data.layout import Layout
from simverdict.measures.comparisons import VALUES_IN_A_STACK
from simverdict.measures.pair import Pair
from simverdict.measures.registry import built_in_measures
from simverdict.measures.score import Score, Scores, score_runs
from simverdict.measures.ties import ties_under
from simverdict.regression.observations import Observations
from simverdict.regression.transform import Transform


def _cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    """The least of several timings, the others having been disturbed."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _layout(shape: tuple[int, ...]) -> Layout:
    return Layout(("time",) if len(shape) == 1 else ("row", "column"), shape)


def time_score(shape: tuple[int, ...], rank_by: str, weighted: bool, transform: str) -> float:
    rng, layout = np.random.default_rng(0), _layout(shape)
    weights = np.linspace(0.5, 1.5, layout.size) if weighted else None
    target = Observations(rng.normal(20, 2, layout.size), layout, weights, Transform(transform, floor=1.0))
    run = target.values + rng.standard_normal(layout.size)
    measures, runs = built_in_measures(), np.tile(run, (max(VALUES_IN_A_STACK // run.size, 1), 1))

    def score() -> Scores:
        pair = Pair.of_samples(target, runs, layout, weights) if rank_by == "cramer" else Pair.of_points(target, runs)
        return score_runs(pair, list(measures.values()), measures[rank_by], rank_transformed=False, layout=None)

    return _cpu_seconds(score, max(2, min(1000, 10_000_000 // runs.size))) / len(runs)


def time_ties(shape: tuple[int, ...], runs: int) -> float:
    """Equally good runs, the slowest case: none can be dismissed early."""
    layout = _layout(shape)
    blocks = Observations(np.zeros(layout.size), layout, None, Transform()).blocks
    losses = np.random.default_rng(0).chisquare(blocks.weight, (runs, blocks.count))
    score, rmse = Score.of(runs, value=np.sqrt(losses.sum(axis=1) / layout.size)), built_in_measures()["rmse"]
    return _cpu_seconds(
        lambda: ties_under(rmse, score, np.ones(runs), losses, blocks, confidence=0.95, seed=0, observed_sd=1),
        5 if runs < 1000 else 2,
    )


def _with_peak_memory(task: Callable[..., float], *arguments: object) -> tuple[float, float]:
    return task(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


TASKS = {
    "Score 3,000 paired points": (time_score, (3000,), "rmse", False, "none"),
    "Score 3,000 values as a distribution": (time_score, (3000,), "cramer", False, "none"),
    "Score a 1000 × 1000 grid": (time_score, (1000, 1000), "rmse", False, "none"),
    "The same, weighted": (time_score, (1000, 1000), "rmse", True, "none"),
    "Score a 5000 × 5000 grid": (time_score, (5000, 5000), "rmse", False, "none"),
    "The same, weighted and with a transform": (time_score, (5000, 5000), "rmse", True, "log"),
    "The same, as a distribution": (time_score, (5000, 5000), "cramer", True, "log"),
    "Ties of 40 series": (time_ties, (3000,), 40),
    "Ties of 100,000 series": (time_ties, (3000,), 100_000),
    "Ties of 100,000 grids": (time_ties, (64, 64), 100_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="text that a task's name must hold")
    only = parser.parse_args().only
    print("| Task | CPU ms | Peak GB |\n|---|---:|---:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in (name for name in TASKS if only in name):
            seconds, gigabytes = pool.submit(_with_peak_memory, *TASKS[name]).result()
            print(f"| {name} | {float(f'{seconds * 1e3:.2g}'):,g} | {gigabytes:.2f} |", flush=True)


if __name__ == "__main__":
    main()
