"""All that is kept of a stack of runs at one group: a row of numbers for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simverdict.data.arrays import Floats, Ints, stack_arithmetic
from simverdict.data.layout import Layout
from simverdict.data.records import Record
from simverdict.measures.classes import kappa
from simverdict.measures.events import kappa_of_events
from simverdict.measures.ordered import QUANTILE_LEVELS
from simverdict.measures.pair import Pair
from simverdict.measures.registry import Measure
from simverdict.measures.summary import Summary, quantile_line, summarise
from simverdict.regression.checks.diagnose import diagnose_distribution, diagnose_paired
from simverdict.regression.checks.record import CheckRecord
from simverdict.regression.fit import FitRecord, fit_lines


@dataclass(frozen=True)
class Score(Record):
    """Each run's value under the measure that ranks, with the error that no block sees."""

    value: Floats
    on_other_scale: Floats  # where there is a transform
    own_error: Floats
    own_df: Floats


@dataclass(frozen=True)
class Members(Record):
    """How unsure each run says that it is, by its members or its interval."""

    count: Floats  # of the members that were scored
    between: Floats  # τ², the variance that one member's seed gives the score
    spread: Floats  # what the members' scatter and the observed uncertainty expect `error_of_mean` to be
    error_of_mean: Floats  # the RMSE of their mean
    level: Floats  # of its interval


RECORDS: tuple[type[Record], ...] = Score, Summary, FitRecord, CheckRecord, Members


@dataclass(frozen=True)
class Scores:
    """All the numbers of some runs at one group, as one matrix with typed views of its columns."""

    matrix: Floats  # [run, number], so that storing and stacking know nothing of the fields
    names: Sequence[str]  # of the measures

    @classmethod
    def of(
        cls,
        score: Score,
        summary: Summary,
        fit: FitRecord,
        checks: CheckRecord,
        members: Members,
        measures: dict[str, Floats],
        quantiles: Floats,
        influences: Floats,
    ) -> "Scores":
        """Put the records of the same runs side by side."""
        records = [each.matrix() for each in (score, summary, fit, checks, members)]
        return cls(
            np.hstack([*records, np.column_stack(list(measures.values())), quantiles, influences]), list(measures)
        )

    def with_score(self, rows: Ints | slice, score: Score, influences: Floats | None = None) -> None:
        """Put another score in the place of these runs' own."""
        self._parts[0][rows] = score.matrix()
        if influences is not None:
            self._parts[7][rows] = influences

    @cached_property
    def _parts(self) -> list[Floats]:
        widths = [len(each.names()) for each in RECORDS]
        return np.split(self.matrix, np.cumsum([*widths, len(self.names), QUANTILE_LEVELS.size]), axis=1)

    def matrix_of(self, record: type[Record]) -> Floats:
        """Return the columns that hold one of the records."""
        return self._parts[RECORDS.index(record)]

    @cached_property
    def score(self) -> Score:
        """The values under the measure that ranks."""
        return Score.from_matrix(self._parts[0])

    @cached_property
    def summary(self) -> Summary:
        """The levels and spreads against the observed ones."""
        return Summary.from_matrix(self._parts[1])

    @cached_property
    def fit(self) -> FitRecord:
        """The regressions of the observations on the runs."""
        return FitRecord.from_matrix(self._parts[2])

    @cached_property
    def checks(self) -> CheckRecord:
        """The numbers behind the checks of assumptions."""
        return CheckRecord.from_matrix(self._parts[3])

    @cached_property
    def members(self) -> Members:
        """What the runs' members and intervals say of their uncertainty."""
        return Members.from_matrix(self._parts[4])

    @cached_property
    def measures(self) -> dict[str, Floats]:
        """Every measure's values, by its name."""
        return dict(zip(self.names, self._parts[5].T, strict=True))

    @property
    def quantiles(self) -> Floats:
        """Each run's quantiles at `QUANTILE_LEVELS`."""
        return self._parts[6]

    @property
    def influences(self) -> Floats:
        """The block sums of the ranking measure's loss, or else the blocks' influences on it, `[run, block]`."""
        return self._parts[7]

    def __getitem__(self, runs: Ints | slice) -> "Scores":
        return Scores(self.matrix[runs], self.names)


@stack_arithmetic()  # a measure that is undefined for a run comes out as NaN
def score_runs(
    pair: Pair,
    measures: Sequence[Measure],
    rank_by: Measure,
    *,
    rank_transformed: bool,
    layout: Layout | None,
    baseline: Floats | None = None,
) -> Scores:
    """Fit, check and score a stack of runs. Without their `layout`, checks and robust errors are skipped."""
    runs, transformed = len(pair.run.values), pair.transformed
    compare, checks = "paired" if pair.paired else "distribution", CheckRecord.of(runs)
    applying = [each for each in measures if compare in each.compares and pair.has(each.needs)]
    if pair.paired:
        pair.sums(*(statistic for each in applying for statistic in each.statistics))
        fits = fit_lines(pair.observations, transformed.run.values, variance=pair.variance, robust=layout is not None)
        vars(pair)["fit"] = vars(transformed)["fit"] = fit = pair.exact_fit(fits.record)
        checks = diagnose_paired(pair.observations, fits, transformed.run.rising) if layout else checks
        del fits  # its residuals are as large as the runs
    else:
        fit = quantile_line(transformed)
        if layout:
            values, weights = transformed.run.values, pair.run.weights
            checks = diagnose_distribution(pair.observations, values, layout=layout, weights=weights)
    score, influences = score_by(pair, rank_by, rank_transformed=rank_transformed)
    columns = dict.fromkeys((each.name for each in measures), np.full(runs, np.nan))
    columns |= {each.name: each.compute(transformed if each.on_fitted_scale else pair) for each in applying}
    quantiles = np.vstack([part.quantiles() for part in pair.run.ordered])
    members = Members.of(runs, level=pair.bounds.level if pair.bounds else np.nan)
    return Scores.of(score, summarise(pair, baseline), fit, checks, members, columns, quantiles, influences)


@stack_arithmetic()
def score_categories(pair: Pair, kind: str, measures: Sequence[Measure], rank_by: Measure) -> Scores:
    """Score a stack of runs that are `events` or `classes`. All that is kept only of numbers is left undefined."""
    runs, applying = len(pair.run.values), [each for each in measures if kind in each.compares]
    pair.sums(*(statistic for each in applying for statistic in each.statistics))
    columns = {each.name: np.full(runs, np.nan) for each in measures} | {at.name: at.compute(pair) for at in applying}
    agreement, influence = kappa_of_events(pair) if kind == "events" else (kappa.compute(pair), kappa.influence(pair))
    errors, df = pair.observed.blocks.standard_errors(influence.blocks)
    summary = Summary.of(runs, n=pair.run.size, kappa=agreement, kappa_se=errors, kappa_df=df)
    score, influences = score_by(pair, rank_by)
    records = FitRecord.of(runs), CheckRecord.of(runs), Members.of(runs)
    return Scores.of(score, summary, *records, columns, np.full((runs, QUANTILE_LEVELS.size), np.nan), influences)


@np.errstate(all="ignore")
def score_by(pair: Pair, measure: Measure, *, rank_transformed: bool = False) -> tuple[Score, Floats]:
    """Return the runs' scores and influences under one measure."""
    ranking, other = (pair.transformed, pair) if rank_transformed else (pair, pair.transformed)
    if measure.needs == "interval" and not pair.bounds:
        return Score.of(len(pair.run.values)), np.full((len(pair.run.values), pair.observed.blocks.count), np.nan)
    influence = measure.influence(ranking)
    score = Score.of(
        len(pair.run.values),
        value=measure.compute(ranking),
        on_other_scale=measure.compute(other) if measure.follows_transform and other is not ranking else np.nan,
        own_error=influence.own_error,
        own_df=influence.own_df,
    )
    return score, influence.blocks
