"""How often the ties keep equally good runs of events and classes, and how often noise is said to beat chance.

Usage: python scripts/calibrate_events.py [DRAWS [CASE ...]]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.ndimage import gaussian_filter
from scipy.special import ndtri

import simverdict

SHAPE, RUNS, ERROR = (64, 64), 5, 0.5


def smooth(rng: Generator, length: float) -> np.ndarray:
    """A field with unit variance, whose features are a few times `length` cells wide."""
    return gaussian_filter(rng.normal(size=SHAPE), length, mode="wrap") * 2 * np.sqrt(np.pi) * length


def near(rng: Generator, truth: np.ndarray, length: float, error: float = ERROR) -> np.ndarray:
    return (truth + error * smooth(rng, length)) / np.hypot(1, error)


def events(rng: Generator, share: float, length: float = 3, members: int = 0, **settings: str) -> pd.DataFrame:
    """Equally good runs, and one with twice their error."""
    truth = smooth(rng, length)
    errors = {f"equal_{number}": ERROR for number in range(RUNS)} | {"worse": 2 * ERROR}
    runs = {name: near(rng, truth, length, error) for name, error in errors.items()}
    if members:
        runs = {name: [near(rng, run, length) for _ in range(members)] for name, run in runs.items()}
    return simverdict.rank(truth, runs, threshold={"above": float(ndtri(1 - share))}, **settings)


def classes(rng: Generator) -> pd.DataFrame:
    truth, edges = smooth(rng, 3), ndtri([0.4, 0.7, 0.95])
    errors = {f"equal_{number}": ERROR for number in range(RUNS)} | {"worse": 2 * ERROR}
    runs = {name: np.digitize(near(rng, truth, 3, error), edges) for name, error in errors.items()}
    return simverdict.rank(np.digitize(truth, edges), runs, classes=True)


def noise(rng: Generator, share: float) -> pd.DataFrame:
    runs = {f"noise_{number}": smooth(rng, 3) for number in range(20)}
    return simverdict.rank(smooth(rng, 3), runs, threshold={"above": float(ndtri(1 - share))})


def level_with_frequency(rng: Generator) -> pd.DataFrame:
    """A run that is wrong at a quarter of the points, which is the Brier score of a frequency of one half."""
    truth = smooth(rng, 3)
    return simverdict.rank(truth, {"run": near(rng, truth, 3, 1)}, threshold={"above": 0}, rank_by="brier")


CASES = {
    "csi_30": partial(events, share=0.3),
    "csi_10": partial(events, share=0.1),
    "csi_2": partial(events, share=0.02),
    "csi_30_broad": partial(events, share=0.3, length=5),
    "csi_2_broad": partial(events, share=0.02, length=5),
    "fss_10": partial(events, share=0.1, rank_by="fss"),
    "brier_10": partial(events, share=0.1, members=5),
    "iou": classes,
    "noise_30": partial(noise, share=0.3),
    "brier_level": level_with_frequency,
    "noise_2": partial(noise, share=0.02),
}


def calibrate(case: str, draws: int) -> tuple[float, float, float, float, int]:
    """The shares of equal runs that are tied, of worse ones that are, and of leaders that beat the baseline."""
    kept, worse, beats = [], [], []
    for seed in range(draws):
        try:
            ranking = CASES[case](np.random.default_rng(seed)).set_index("simulation")
        except simverdict.StudyError as error:
            if "is an event" not in str(error):
                raise
            continue  # this field has no event
        tied = ranking.tied.astype(float)
        kept.append(tied.drop("worse", errors="ignore").mean())
        worse.append(tied.get("worse", np.nan))
        beats.append(ranking.attrs["beats_baseline"])
    return np.mean(kept), np.std(kept) / np.sqrt(len(kept)), np.mean(worse), np.mean(beats), len(kept)


if __name__ == "__main__":
    print("case          equal runs tied  worse run tied  leader beats baseline  draws")
    for case in sys.argv[2:] or CASES:
        kept, error, worse, beats, draws = calibrate(case, int(sys.argv[1]) if sys.argv[1:] else 400)
        print(f"{case:13} {kept:8.1%} ± {error:.1%} {worse:15.1%} {beats:22.1%} {draws:6}", flush=True)
