"""All that a study with numeric parameters learns from reading its leading runs again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats
from simverdict.ranking.calibration.band import Band
from simverdict.ranking.calibration.error_sample import FLOOR, SQUARED, ErrorSample, ReadRuns
from simverdict.ranking.calibration.estimates import Estimates, estimate, without_intervals
from simverdict.ranking.calibration.leading_errors import LeadingErrors
from simverdict.ranking.calibration.parameter_axes import Axis, own_name, varied

if TYPE_CHECKING:
    from simverdict.ranking.scorecard.overall import Overall
    from simverdict.ranking.scorecard.ranking import Ranking

MOST_PARAMETERS = 30
USUAL_RUNS, RUNS_PER_PARAMETER = 60, 4  # the second is the fewest for each parameter and one more
VALUES_READ, VALUES_PER_FIELD = 60_000_000, 10_000  # fewer runs are read beyond that; a site's file costs as many
MOST_POINTS = 50_000
FINEST, EXACT = 1e-3, 1e-3  # no finer gain counts: as a share of the sum of squares, and as errors over the observed SD


@dataclass(frozen=True)
class Calibration:
    """The estimates of the parameters, the band about the best run, and the errors that suggestions need."""

    axes: list[Axis]  # the numeric parameters that vary, over the rows of the ranking that are no references
    held: list[str]  # the text parameters that vary, which the estimates take as the best run has them
    estimates: Estimates
    band: Band | None
    errors: LeadingErrors | None
    confidence: float
    follows_the_score: bool  # whether the score is a size of error, so that it is best about where the errors are least


def calibrate(
    overall: "Overall", rankings: Sequence["Ranking"], runs: pd.DataFrame, axes: list[Axis], read_runs: ReadRuns
) -> Calibration | None:
    """Estimate the parameters; None if no number varies, or for events and classes, whose errors are not smooth.

    `runs` are the ranking's rows, with their values in `axes`.
    """
    changing, is_ranked = varied(axes), (runs["status"] == "ranked").to_numpy()
    numbers = [axis for axis in changing if axis.labels is None]
    texts = [axis for axis in changing if axis.labels is not None]
    if not numbers or not all(each.method.is_numeric for each in overall.rankings):
        return None
    sample, names = ErrorSample(overall, MOST_POINTS), runs["simulation"].to_numpy()
    band = Band.fit(names[0], overall.rankings, rankings) if sample.is_paired else None
    estimates, leading = without_intervals(numbers, 0, sample), None
    complete = np.flatnonzero(is_ranked & ~np.isnan([axis.values for axis in numbers]).any(axis=0))
    rows = complete[: _runs_to_read(overall, len(numbers))]
    if rows.size > 1 and len(numbers) <= MOST_PARAMETERS:
        read, errors = sample.read(names[rows].tolist(), read_runs)
        rows = rows[np.isin(names[rows], read)]
        if rows.size > 1:
            leading = LeadingErrors.of(read, errors, sample.is_the_score, _resolution(sample, errors[0]))
        if leading and rows[0] == 0:
            alike = np.ones(rows.size, bool)
            for axis in texts:
                alike &= np.nan_to_num(axis.values[rows], nan=-1) == np.nan_to_num(axis.values[0], nan=-1)
            estimates = estimate(numbers, rows[alike], errors[alike], leading.errors[alike], sample)
    held, confidence = [own_name(axis.name) for axis in texts], overall.rankings[0].analysis.confidence
    follows = all(each.method.rank_by.degree or each.method.rank_by.name in SQUARED for each in overall.rankings)
    return Calibration(numbers, held, estimates, band, leading, confidence, follows)


def _runs_to_read(overall: "Overall", parameters: int) -> int:
    paired = [each for each in overall.rankings if each.method.is_pointwise]
    fields = {(each.target, each.group.field) for each in paired}
    cost = sum(_points_read(each) for each in paired) + VALUES_PER_FIELD * len(fields)
    return max(min(USUAL_RUNS, VALUES_READ // max(cost, 1)), RUNS_PER_PARAMETER * (parameters + 1))


def _points_read(ranking: "Ranking") -> int:
    return ranking.observed.streamed.coords.size if ranking.observed.streamed else ranking.observed.values.size


def _resolution(sample: ErrorSample, best: Floats) -> float:
    """Return the fall in the sum of squares below which a run lies within a standard error of the least."""
    squares, points = float(best @ best), sample.effective_points
    return float(f"{squares * np.fmax(0.5 / points, FINEST) + (EXACT / FLOOR) ** 2 * (1 - squares) ** 2:.3g}")
