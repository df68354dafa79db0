"""The ranking of one group, with its ties and equivalence tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from simverdict.data.arrays import Bools, Floats, Ints, weighted_mean
from simverdict.data.scratch_arrays import ScratchArrays
from simverdict.measures.registry import Measure, MeasureFacts
from simverdict.measures.summary import error_of_log_ratio
from simverdict.prepare.observed import PreparedObservations
from simverdict.ranking.scorecard.columns import NO_SKILL, Columns, columns_of, orders_of
from simverdict.ranking.scorecard.evidence import Evidence
from simverdict.ranking.scorecard.persistent_events import Beyond, beyond_persistence
from simverdict.ranking.scorecard.placing import place_blocks
from simverdict.ranking.scorecard.score_table import ScoreTable
from simverdict.ranking.scorecard.shared_points import SharedPoints
from simverdict.ranking.scoring.baseline import Baseline
from simverdict.ranking.scoring.method import Method
from simverdict.ranking.scoring.run import Run
from simverdict.ranking.scoring.scorer import RunValues, Scorer
from simverdict.ranking.scoring.target import Group
from simverdict.regression.observations import Observations
from simverdict.study.ranking import TargetSettings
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
OF_OBSERVATIONS = ("keep", "observations", "_mean_and_variance")
BaselineOutcome = Literal["better", "undecided", "no better"]
INTERVAL = ("gap_lower", "gap_upper")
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
    """The runs at one group of a target, in order, with their ties and tests.

    Arrays over runs are in the order of `runs`, and `order` gives their rows from the best down.
    """

    analysis: TargetSettings
    target: int  # its position in the study
    target_name: str
    group: Group
    measures: dict[str, Measure]
    shared: SharedPoints
    runs: ScoreTable
    read_again: Callable[["Ranking", str], Run | None]  # None if its file has changed since it was scored

    @property
    def observed(self) -> PreparedObservations:
        """The group's observations, at all its points."""
        return self.group.observed

    @property
    def method(self) -> Method:
        """How runs are measured here."""
        return self.group.method

    @property
    def members(self) -> dict[str, dict[str, str]]:
        """Of each run that has members, their names and why any were set aside."""
        return self.runs.roster.members

    def ranked_by(self, measure: MeasureFacts) -> "Ranking":
        """Return the ranking under another measure, whose scores `runs` must be given."""
        other = replace(self, group=replace(self.group, method=replace(self.method, rank_by=measure)))
        vars(other).update({name: vars(self)[name] for name in OF_OBSERVATIONS if name in vars(self)})
        return other

    @cached_property
    def keep(self) -> Bools | None:
        """Which of the observed points are shared; None if all are."""
        return self.group.point_set.keep(self.shared.gaps)

    @cached_property
    def observations(self) -> Observations:
        """The observations at the shared points."""
        observations = self.group.observations(self.keep)
        assert observations is not None
        return observations

    @cached_property
    def place(self) -> str:
        """The target and site, as far as the study has them."""
        return " at ".join(filter(None, (self.target_name, self.group.site)))

    @cached_property
    def label(self) -> str:
        """The target, site and lead, as far as the study has them."""
        if lead := self.group.lead:
            return f"{self.place}, {lead.text} ahead" if self.place else f"{lead.text} ahead"
        return self.place

    @cached_property
    def placed(self) -> list[Placed]:
        """Where the blocks lie in time and space."""
        return place_blocks(self.observed, self.observations.layout, self.observations.blocks)

    @cached_property
    def scorer(self) -> Scorer:
        """What scores a run on the shared points."""
        return Scorer(self.group, self.observations, self.keep, self.measures)

    def run(self, name: str) -> Run | None:
        """Read a run again, and return it at this group; None if its file has changed, or it failed here."""
        whole = self.read_again(self, name)
        cut = whole and whole.at(self.group, self.analysis.min_coverage)
        return cut if isinstance(cut, Run) else None

    def values_of(self, name: str) -> RunValues | None:
        """Read a run again, and return the values that stand for it on the shared points."""
        run = self.run(name)
        return None if run is None else self.scorer.values_of(run)

    def describe_point(self, point: int) -> str:
        """Return the date or place of one of the shared points."""
        return self.observed.describe_point(point if self.keep is None else int(np.flatnonzero(self.keep)[point]))

    @cached_property
    def _mean_and_variance(self) -> tuple[float, float]:
        return _mean_and_variance(self.observations.values, self.observations.weights)

    @property
    def mean_and_sd(self) -> tuple[float, float]:
        """The weighted mean and SD of the observations."""
        (mean, variance), size = self._mean_and_variance, self.observations.size
        return mean, (variance * size / (size - 1)) ** 0.5

    @cached_property
    def _beyond_sample(self) -> float:
        """The SD of all the shared observations over that of those that are held, which may be a sample."""
        if not self.observed.streamed:
            return 1.0
        summary = self.runs.scores.summary
        exact = np.fmax.reduce(summary.sd / np.exp(summary.log_sd_ratio))  # alike for every run that varies
        return float(np.nan_to_num(exact / self.mean_and_sd[1], nan=1))

    @cached_property
    def plain_spread(self) -> float:
        """The observed SD in the data's units, with no correction for the number of points."""
        return self._mean_and_variance[1] ** 0.5 * self._beyond_sample

    @cached_property
    def transformed_spread(self) -> float:
        """The observed SD on the scale of the fits, with no correction for the number of points."""
        return _mean_and_variance(self.observations.transformed, self.observations.weights)[1] ** 0.5

    @cached_property
    def margin(self) -> float:
        """The bias that is too small to matter, in the data's units."""
        mean, sd = self.mean_and_sd
        usual = min(DEFAULT_MARGIN * sd, MARGIN_OF_MEAN * mean if self.method.true_zero and mean > 0 else np.inf)
        return self.analysis.margin or float(np.fmax(usual, self.observations.error_variance**0.5))

    @property
    def meaningless(self) -> tuple[str, ...]:
        """The measures whose columns are left empty."""
        if self.shared.circular:
            return "pbias", "kge", "kge_beta", "intercept"
        return () if self.method.true_zero else ("pbias",)

    @cached_property
    def baseline(self) -> Baseline | None:
        """The forecast that needs no model, and that a run must beat. Distributions have none."""
        if self.is_against_chance:  # a run's own values, shuffled
            return Baseline("persistence" if self._beyond_persistence else "chance", np.nan)
        if not (self.method.is_pointwise or self.method.rank_by.name == "brier"):
            return None
        found, period = self.scorer.baseline, self.shared.circular
        if found is None or period != self.observed.as_read.circular:  # only the runs may say that these are angles
            found = self.scorer.baseline_of(period)
        return found._replace(squared_error=found.squared_error * self._beyond_sample**2)

    @property
    def is_against_chance(self) -> bool:
        """Whether runs are ranked by how often their events or classes agree with the observed ones."""
        return not self.method.is_numeric and self.method.rank_by.name != "brier"

    @cached_property
    def _beyond_persistence(self) -> Beyond | None:
        return beyond_persistence(self.scorer, self.runs.scores) if self.group.lead else None

    @cached_property
    def baseline_name(self) -> str:
        """The name of the baseline; empty if there is none."""
        return self.baseline.name if self.baseline else ""

    @cached_property
    def skill(self) -> Floats:
        """The share of the baseline's squared error that a run, or the mean of its members, does away with."""
        scores = self.runs.scores
        if self.is_against_chance:
            return self._beyond_persistence.skill if self._beyond_persistence else scores.summary.kappa
        if self.baseline and not self.method.is_numeric:
            return 1 - scores.measures["brier"] / self.baseline.squared_error
        errors = np.where(np.isnan(scores.members.error_of_mean), scores.measures["rmse"], scores.members.error_of_mean)
        return 1 - np.square(errors) / (self.baseline.squared_error if self.baseline else np.nan)

    def gains_over_baseline(self) -> list[tuple[Floats, Floats, Floats]]:
        """Return how far each run is ahead of each baseline that it must beat, with its standard error and df."""
        scores = self.runs.scores
        summary, lead = scores.summary, -np.log1p(-np.minimum(self.skill, 1))
        errors, df = summary.log_error_ratio_se, summary.log_error_ratio_df
        if self.baseline and self.baseline.sums is None:
            lead, errors, df = summary.kappa, summary.kappa_se, summary.kappa_df
        elif self.baseline and self.baseline.sums is not None and not self.method.is_numeric:
            blocks = self.observations.blocks  # of the Brier score, influences are kept and not sums of its loss
            losses = scores.influences + scores.score.value[:, None] * blocks.share
            errors, df = error_of_log_ratio(losses, self.baseline.sums, blocks)
        beyond = self._beyond_persistence if self.is_against_chance else None
        return [(lead, errors, df), *([beyond] if beyond else [])]

    def baseline_outcome(self, row: int) -> BaselineOutcome:
        """Return whether a run is shown to beat the baseline, is ahead of it by what may be luck, or is not ahead."""
        if self.columns["beats_baseline"][row] == 1:
            return "better"
        return "undecided" if self.skill[row] > NO_SKILL else "no better"

    @cached_property
    def order(self) -> Ints:
        """The rows of all runs: the ranked ones from the best down, and then the others."""
        return orders_of([self])[0]

    @cached_property
    def ranked(self) -> Ints:
        """The rows of the ranked runs, best first."""
        return self.order[: self.runs.roster.ranked.size]

    @cached_property
    def scored(self) -> Ints:
        """The rows of the ranked runs, and then of the references."""
        return self.order[: len(self.runs.roster.scored)]

    def names(self, rows: Ints) -> list[str]:
        """Return the names of the runs at these rows."""
        return [self.runs.names[row] for row in rows.tolist()]

    @cached_property
    def evidence(self) -> Evidence:
        """Every run's score and sums under the measure that ranks."""
        scores, measure = self.runs.scores, self.measures[self.method.rank_by.name]
        transformed = self.method.score_is_transformed
        return Evidence(self, measure, transformed, scores.score, scores.summary.n, scores.influences)

    @property
    def ties(self) -> Ties:
        """The ties among the ranked runs, in order of name."""
        return self.evidence.ties(self.runs.roster.ranked, self.analysis.confidence)

    @property
    def effective_points(self) -> float:
        """How many independent points the shared ones are worth."""
        return float(np.fmax(self.runs.scores.summary.effective_points[self.order[0]], self.columns.independent_blocks))

    @cached_property
    def columns(self) -> Columns:
        """The numbers of the result tables. `columns_of` is far quicker for many rankings."""
        return columns_of([self], self.ties.as_stack(), ScratchArrays())[0]

    def withhold(self, row: int, mean_within: bool, spread_within: bool) -> None:
        """Let a run keep the tests that it passed only if it passed these too."""
        if not (mean_within and spread_within):
            self.columns["mean_equivalent"][row] *= mean_within
            self.columns["spread_equivalent"][row] *= spread_within


def _mean_and_variance(values: Floats, weights: Floats | None) -> tuple[float, float]:
    mean = float(weighted_mean(values, weights))
    return mean, float(weighted_mean((values - mean) ** 2, weights))


def as_table(columns: dict) -> pd.DataFrame:
    """Return the columns, which are not copied, as a table in their promised order and types."""
    columns = columns | {"untied_by": words_at([rule.word for rule in UntiedBy], columns["untied_by"].astype(int))}
    names = [name for name in FIRST_COLUMNS if name in columns] + [
        name for name in sorted(columns, key=lambda name: name in INTERVAL) if name not in FIRST_COLUMNS
    ]
    return pd.DataFrame({name: _typed(columns[name], TYPES.get(name)) for name in names}, copy=False)


def words_at(words: Sequence[str], places: Ints) -> Any:
    """Return the words at some places as a table's column, without looking at each."""
    return pd.Index(words).array.take(places)


def _typed(values: Any, kind: str | None) -> Any:
    if kind == "Int64":
        return pd.arrays.IntegerArray(np.nan_to_num(values).astype(np.int64), np.isnan(values))
    return pd.arrays.BooleanArray(values == 1, np.isnan(values)) if kind else values
