"""The ranking of one site and period, with its ties and equivalence tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from simverdict.data.arrays import Bools, Floats, Ints, weighted_mean
from simverdict.measures.registry import Measure, MeasureFacts
from simverdict.measures.score import Score
from simverdict.measures.ties import ties_under
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.runs import PreparedRun
from simverdict.ranking.scorecard.baseline import Baseline, hardest_baseline
from simverdict.ranking.scorecard.members import RunMembers
from simverdict.ranking.scorecard.placing import place_blocks
from simverdict.ranking.scorecard.score_table import STATUSES, ScoreTable
from simverdict.ranking.scorecard.shared_points import SharedPoints
from simverdict.ranking.scoring.gaps import unpack_gaps
from simverdict.ranking.scoring.method import Method
from simverdict.ranking.scoring.scorer import RunValues, Scorer
from simverdict.ranking.scoring.target import SitePeriod
from simverdict.regression.observations import Observations
from simverdict.study.analysis import Analysis
from simverdict.uncertainty.joined import Placed
from simverdict.uncertainty.ties import Ties, UntiedBy

DEFAULT_MARGIN = 0.2  # observed SDs
MARGIN_OF_MEAN = 0.1
# Programs may count on the places of these columns. Any other follows them.
FIRST_COLUMNS = (
    *("rank", "simulation", "status", "reason", "score", "gap", "gap_se", "tied", "n", "bias", "rmse", "mae", "nse"),
    *("kge", "wasserstein", "ks", "aic", "delta_aic", "within_2_aic", "intercept", "slope", "r2", "regression_aic"),
    *("regression_bic", "mean_equivalent", "spread_equivalent", "failed_checks", "beats_baseline"),
)
TYPES = dict.fromkeys(("rank", "n", "wins", "members"), "Int64") | dict.fromkeys(
    (
        "tied",
        "within_2_aic",
        "mean_equivalent",
        "spread_equivalent",
        "beats_baseline",
        "mean_differs",
        "spread_differs",
    ),
    "boolean",
)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Arrays over runs are in the order of `runs`, and `order` gives their rows from the best down."""

    analysis: Analysis
    target: int  # its position in the study
    target_name: str
    site: SitePeriod
    measures: dict[str, Measure]
    shared: SharedPoints
    runs: ScoreTable
    members: dict[str, RunMembers]  # of each run that has any
    read_again: Callable[["Ranking", str], PreparedRun | None]  # None if its file has changed since it was scored

    @property
    def observed(self) -> PreparedObservations:
        return self.site.observed

    @property
    def method(self) -> Method:
        return self.site.method

    @cached_property
    def keep(self) -> Bools | None:
        """Which of the observed points are shared; None if all."""
        return ~unpack_gaps(self.shared.gaps, self.observed.values.size) if self.shared.gaps else None

    @cached_property
    def observations(self) -> Observations:
        observations = self.site.observations(self.keep)
        assert observations is not None
        return observations

    @property
    def label(self) -> str:
        """Its target and site, as far as it has them."""
        return " at ".join(filter(None, (self.target_name, self.site.name)))

    @cached_property
    def placed(self) -> list[Placed]:
        return place_blocks(self.observed, self.observations.layout, self.observations.blocks)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.site, self.observations, self.keep, self.measures)

    def values_of(self, name: str) -> RunValues | None:
        run = self.read_again(self, name)
        return None if run is None else self.scorer.values_of(run)

    def describe_point(self, point: int) -> str:
        """The date or place of one of the shared points."""
        return self.observed.describe_point(point if self.keep is None else int(np.flatnonzero(self.keep)[point]))

    @cached_property
    def mean_and_sd(self) -> tuple[float, float]:
        """Of the observations."""
        values, weights = self.observations.values, self.observations.weights
        mean = float(weighted_mean(values, weights))
        return mean, float(weighted_mean((values - mean) ** 2, weights) * values.size / (values.size - 1)) ** 0.5

    @cached_property
    def observed_spread(self) -> float:
        """The observed SD on the scale of the score, with no correction for the number of points."""
        return self._spread(self.method.score_is_transformed)

    def _spread(self, transformed: bool) -> float:
        observations = self.observations
        values = observations.transformed if transformed else observations.values
        return (
            float(weighted_mean((values - weighted_mean(values, observations.weights)) ** 2, observations.weights))
            ** 0.5
        )

    @property
    def margin(self) -> float:
        mean, sd = self.mean_and_sd
        usual = min(DEFAULT_MARGIN * sd, MARGIN_OF_MEAN * mean if self.method.true_zero and mean > 0 else np.inf)
        return self.analysis.margin or float(np.fmax(usual, self.observations.error_variance**0.5))

    @property
    def meaningless(self) -> tuple[str, ...]:
        """The measures whose columns are left empty."""
        return () if self.method.true_zero else ("pbias",)

    @cached_property
    def baseline(self) -> Baseline:
        """Only pairs have one."""
        coords = self.observed.coords if self.keep is None else self.observed.coords.subset(self.keep)
        return hardest_baseline(self.observations.values, self.observations.weights, coords)

    @property
    def baseline_name(self) -> str:
        return self.baseline.name if self.method.compare == "paired" else ""

    @cached_property
    def skill(self) -> Floats:
        """The share of the baseline's squared error that a run, or the mean of its members, does away with."""
        scores = self.runs.scores
        if self.method.compare != "paired":
            return np.full(len(self.runs.names), np.nan)
        errors = np.where(np.isnan(scores.members.error_of_mean), scores.measures["rmse"], scores.members.error_of_mean)
        return 1 - np.square(errors) / self.baseline.squared_error

    @cached_property
    def losses(self) -> Floats:
        return as_losses(self.runs.scores.score.value, self.method.rank_by)

    @cached_property
    def order(self) -> Ints:
        return best_first(self.losses, self.runs.status)

    @cached_property
    def ranked(self) -> Ints:
        return self.order[: self.runs.having("ranked").size]

    @cached_property
    def scored(self) -> Ints:
        """The ranked runs, and then the references."""
        return self.order[: self.runs.having("ranked", "reference").size]

    def names(self, rows: Ints) -> list[str]:
        return [self.runs.names[row] for row in rows.tolist()]

    @cached_property
    def ties(self) -> Ties:
        """Of the ranked runs, in order of name."""
        return self.ties_among(self.runs.having("ranked"))

    def ties_among(self, rows: Ints) -> Ties:
        scores, measure = self.runs.scores, self.measures[self.method.rank_by.name]
        if np.isnan(scores.score.value[rows]).all():
            undefined = np.full(rows.size, np.nan)
            return Ties(undefined, undefined, np.full(rows.size, UntiedBy.UNDEFINED), 0, True, np.nan)
        evidence = scores.score[rows], scores.influences[rows], self.analysis.confidence
        return self.ties_under(measure, rows, *evidence, transformed=self.method.score_is_transformed)

    def ties_under(
        self, measure: Measure, rows: Ints, score: Score, influences: Floats, confidence: float, *, transformed: bool
    ) -> Ties:
        evidence = score, self.runs.scores.summary.n[rows], influences, self.observations.blocks
        spread = self.observed_spread if transformed == self.method.score_is_transformed else self._spread(transformed)
        return ties_under(measure, *evidence, confidence=confidence, seed=self.analysis.seed, observed_sd=spread)

    @property
    def effective_points(self) -> float:
        return float(np.fmax(self.runs.scores.summary.effective_points[self.order[0]], self.ties.independent_blocks))

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """The numbers of the result tables. Truth is 1 or 0, and NaN where it does not apply."""
        scores, rank_by, confidence = self.runs.scores, self.method.rank_by, self.analysis.confidence
        summary, fit, ranked = scores.summary, scores.fit, self.runs.status == "ranked"
        aic = scores.measures[rank_by.name if rank_by.on_fitted_scale else "aic"]
        delta_aic = excess(aic, np.fmin.reduce(aic[ranked]))
        mean, spread = summary.equivalent(self.margin, confidence)
        tests = {"mean_equivalent": mean, "spread_equivalent": spread}
        tests["mean_differs"], tests["spread_differs"] = summary.different(self.margin, confidence)
        return {
            **standing(scores.score.value, rank_by.sign, self.runs.status, self.ties),
            **{"n": summary.n, "delta_aic": delta_aic},
            "within_2_aic": np.where(ranked & ~np.isnan(delta_aic), delta_aic <= 2, np.nan),
            **{"intercept": fit.intercept, "slope": fit.slope, "r2": fit.r2, "regression_bic": fit.regression_bic},
            **{name: np.where(np.isnan(summary.n), np.nan, passed) for name, passed in tests.items()},
            "beats_baseline": np.where(np.isnan(self.skill), np.nan, self.skill > 1e-9),
            "skill": self.skill,
            **scores.measures,
            **{name: np.full(ranked.size, np.nan) for name in self.meaningless},
            "members": np.where(np.isnan(summary.n), np.nan, np.nan_to_num(scores.members.count, nan=1)),
            "spread_ratio": scores.members.spread
            / np.where(scores.members.error_of_mean > 0, scores.members.error_of_mean, np.nan),
        }

    def withhold(self, row: int, mean_within: bool, spread_within: bool) -> None:
        """Let a run keep the tests that it passed only if it passed these too."""
        self.columns["mean_equivalent"][row] *= mean_within
        self.columns["spread_equivalent"][row] *= spread_within

    @cached_property
    def table(self) -> pd.DataFrame:
        """Best first."""
        labels = {"simulation": self.runs.names, "status": self.runs.status, "reason": self.runs.reasons}
        return as_table(labels | self.columns).iloc[self.order].reset_index(drop=True)


def as_losses(scores: Floats, measure: MeasureFacts | int) -> Floats:
    """Scores turned so that less is better and undefined is worst, to the 12 digits that the tables show."""
    losses = np.array([float(f"{score:.12g}") for score in scores.tolist()])
    return np.where(np.isnan(losses), np.inf, losses * (measure if isinstance(measure, int) else measure.sign))


def best_first(losses: Floats, status: np.ndarray) -> Ints:
    return np.lexsort((losses, (status[:, None] == np.array(STATUSES)).argmax(axis=1)))


def standing(scores: Floats, sign: int, status: np.ndarray, ties: Ties) -> dict[str, Floats]:
    """The columns from `rank` to `tied`, and `untied_by` as the numbers of `UntiedBy`."""
    ranked = status == "ranked"
    losses = as_losses(scores[ranked], sign)
    rank, gap_se, tied = np.full((3, scores.size), np.nan)
    rank[ranked] = np.searchsorted(np.sort(losses), losses) + 1
    gap = excess(scores, scores[ranked][losses.argmin()]) * sign + 0.0
    gap[ranked], gap_se[ranked], tied[ranked] = ties.gap, ties.gap_se, ties.tied | (rank[ranked] == 1)
    untied_by = np.zeros(scores.size)
    untied_by[ranked] = np.where(tied[ranked], UntiedBy.NONE, ties.untied_by)
    return {"rank": rank, "score": scores, "gap": gap, "gap_se": gap_se, "tied": tied, "untied_by": untied_by}


def excess(values: Floats, least: float) -> Floats:
    # A perfect run's AIC is minus infinity, and its distance from itself is still zero.
    return np.subtract(values, least, out=np.zeros(values.shape), where=values != least)


def as_table(columns: dict) -> pd.DataFrame:
    words = np.array([rule.word for rule in UntiedBy], dtype=object)
    columns = columns | {"untied_by": words[columns["untied_by"].astype(int)]}
    names = [name for name in FIRST_COLUMNS if name in columns] + [
        name for name in columns if name not in FIRST_COLUMNS
    ]
    return pd.DataFrame({name: columns[name] for name in names}).astype(
        {name: TYPES[name] for name in names if name in TYPES}
    )
