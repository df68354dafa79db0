"""Measure how often the tie set over many sites or targets keeps equally good runs, and worse ones.

Prints the table of docs/methods/sites.md. For example:
python scripts/calibrate_sites.py --draws 200 --only "12 sites"
"""

import argparse
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from simverdict.data.arrays import Bools, Floats
from simverdict.measures.pair import Pair
from simverdict.measures.score import score_by
from simverdict.ranking.notebook import scorecard_of_objects
from simverdict.ranking.scorecard.ranking import Ranking

GOOD, BAD, WORSE = 5, 3, 1.5
DRAWS_AT_ONCE = 10  # their runs are scored as one stack
SIZES = np.tile([1.0] * GOOD + [WORSE] * BAD, DRAWS_AT_ONCE)
DATES = pd.date_range("2001-01-01", periods=730, name="date")
PERSISTENCE, SPIN_UP = 0.6, 20


def autoregressive(noise: Floats) -> Floats:
    return lfilter([np.sqrt(1 - PERSISTENCE**2)], [1, -PERSISTENCE], noise)[..., SPIN_UP:]


@dataclass(frozen=True)
class Sites:
    """Sites whose sizes span 300-fold. Unequal records are a fifth to all of the 730 days, anywhere within them."""

    count: int
    correlation: float
    unequal: bool
    rank_by: str = "rmse"
    spike: float = 0.0  # in error SDs, on one day at one site, in each bad run

    def observed(self, rng: np.random.Generator) -> pd.Series:
        season = np.sin(np.arange(DATES.size) / 58 + rng.uniform(0, 6, (self.count, 1)))
        values = self.scales * (5 + season + autoregressive(rng.standard_normal((self.count, DATES.size + SPIN_UP))))
        for row in values if self.unequal else ():
            length = rng.integers(DATES.size // 5, DATES.size + 1)
            start = rng.integers(DATES.size - length + 1)
            row[:start] = row[start + length :] = np.nan
        index = pd.MultiIndex.from_product(
            [[f"s{site:03}" for site in range(self.count)], DATES], names=["site", "date"]
        )
        return pd.Series(values.ravel(), index, name="flow").dropna()

    @property
    def scales(self) -> Floats:
        return np.geomspace(1, 300, self.count)[:, None]

    def errors(self, rng: np.random.Generator, rankings: list[Ranking]) -> Iterator[Floats]:
        shared = self.correlation**0.5 * rng.standard_normal((SIZES.size, DATES.size + SPIN_UP), np.float32)
        for site, (ranking, scale) in enumerate(zip(rankings, self.scales, strict=True)):
            start, length = DATES.get_loc(ranking.describe_point(0)), ranking.observed.values.size + SPIN_UP
            own = (1 - self.correlation) ** 0.5 * rng.standard_normal((SIZES.size, length), np.float32)
            errors = autoregressive(own + shared[:, start : start + length])
            errors[SIZES > 1, length // 2] += self.spike * (site == 0)
            yield 0.6 * scale * SIZES[:, None] * errors


@dataclass(frozen=True)
class SeriesAndGrid:
    """A series of 730 days with AR(0.6) errors, and a 60 × 60 grid, 300 times as large, with errors smoothed over 2."""

    rank_by: str = "rmse"

    def observed(self, rng: np.random.Generator) -> dict[str, object]:
        series = pd.Series(5 + autoregressive(rng.standard_normal(DATES.size + SPIN_UP)), DATES)
        return {"series": series, "grid": 300 * self._smooth(rng, 1)[0].reshape(60, 60)}

    def errors(self, rng: np.random.Generator, rankings: list[Ranking]) -> Iterator[Floats]:
        yield 0.6 * SIZES[:, None] * autoregressive(rng.standard_normal((SIZES.size, DATES.size + SPIN_UP)))
        yield 180 * SIZES[:, None] * self._smooth(rng, SIZES.size)

    @staticmethod
    def _smooth(rng: np.random.Generator, count: int) -> Floats:
        fields = gaussian_filter(rng.standard_normal((count, 76, 76)), (0, 2, 2))[:, 8:-8, 8:-8]
        return fields.reshape(count, -1) * 4 * np.sqrt(np.pi)


CASES: dict[str, Sites | SeriesAndGrid] = {
    f"{count} sites, correlation {correlation}, {'unequal' if unequal else 'equal'} records": Sites(
        count, correlation, unequal
    )
    for count, correlation, unequal in product((3, 12, 100), (0, 0.8), (False, True))
}
CASES["A series and a grid"] = SeriesAndGrid()
CASES["12 sites, correlation 0.8, equal records, a spike in each bad run"] = Sites(12, 0.8, False, spike=1000)
CASES |= {
    f"Median {measure.upper()} of 12 sites, correlation {correlation}, unequal records": Sites(
        12, correlation, True, measure
    )
    for measure, correlation in product(("nse", "kge"), (0, 0.8))
}


def rescored(ranking: Ranking, errors: Floats, seed: int) -> Ranking:
    """The ranking with new runs. Only what the ties need is worked out, which takes a tenth of the time."""
    pair = Pair.of_points(ranking.observations, ranking.observations.values + errors)
    scores = ranking.runs.scores[np.zeros(len(errors), int)]
    scores.with_score(np.s_[:], *score_by(pair, ranking.measures[ranking.method.rank_by.name]))
    analysis = ranking.analysis.model_copy(update={"seed": seed})
    again = replace(ranking, analysis=analysis, runs=replace(ranking.runs, scores=scores))
    vars(again).update({name: getattr(ranking, name) for name in ("observations", "plain_spread", "placed")})
    return again


def kept_by_ties(name: str, draws: int, draws_per_record: int = 100) -> Bools:
    """Which runs the tie set keeps in each draw of the errors. The observations are drawn anew less often."""
    case, rng, kept = CASES[name], np.random.default_rng(zlib.crc32(name.encode())), []
    for first in range(0, draws, DRAWS_AT_ONCE):
        if first % draws_per_record == 0:
            observed = case.observed(rng)
            overall = scorecard_of_objects(
                observed, {"run": (False, observed)}, None, {"rank_by": case.rank_by}
            ).overall
        rankings = [
            rescored(*each, first) for each in zip(overall.rankings, case.errors(rng, overall.rankings), strict=True)
        ]
        for rows in np.arange(SIZES.size).reshape(DRAWS_AT_ONCE, -1):
            kept.append(overall.rule.over([each.evidence for each in rankings], rows).ties(0.95).tied)
    return np.array(kept[:draws])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--only", default="", help="text that a case's name must hold")
    options = parser.parse_args()
    print("| Case | Good kept | Least-kept good | Bad kept |\n|---|--:|--:|--:|")
    for case_name in (each for each in CASES if options.only in each):
        shares = 100 * kept_by_ties(case_name, options.draws).mean(axis=0)
        print(
            f"| {case_name} | {shares[:GOOD].mean():.1f} | {shares[:GOOD].min():.1f} | {shares[GOOD:].mean():.1f} |",
            flush=True,
        )
