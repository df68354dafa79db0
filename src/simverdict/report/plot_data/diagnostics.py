"""A close look at one leading run: its checks, its four fits and its diagnostic panel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats, Ints
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.regression.panel import Panel, panel_data
from simverdict.report.plot_data.views import Chart, Track, Viewer

CHECKS_FOR_CLASSICAL = ("independence", "equal_variance")
PIXELS, BINS = 150, 400


@dataclass(frozen=True)
class Check:
    """The outcome of one check of one run."""

    name: str
    status: str
    effect: float
    p_value: float
    adjusted_p: float  # allows for dependence, and decides the status
    advice: str


@dataclass(frozen=True)
class Diagnostics:
    """The checks, fits and residuals of one leading run."""

    row: int
    checks: list[Check]
    quoted: str  # the method whose intervals should be reported
    panel: Panel
    residuals: Chart | Track
    most_influential: str  # that point's date or place
    bars: Floats | None  # the two ends of the error bar at each of the panel's points


def checks_of(diagnostics: pd.DataFrame, name: str) -> list[Check]:
    """Return the checks of the run with this name, from a table of diagnostics."""
    rows = diagnostics[diagnostics["simulation"] == name]
    return [Check(*each) for each in rows[["check", "status", "effect", "p_value", "adjusted_p", "advice"]].to_numpy()]


def diagnose_leader(ranking: Ranking, row: int, values: Floats, checks: list[Check]) -> Diagnostics:
    """Fit the observations to one run's values, and return what its diagnostic panel shows."""
    analysis, observations = ranking.analysis, ranking.observations
    run = ranking.method.transform.apply(values)
    panel = panel_data(
        observations,
        run,
        variance=ranking.method.variance,
        confidence=analysis.confidence,
        prior=analysis.priors,
        seed=analysis.seed,
    )
    residuals = observations.transformed - panel.intercept
    residuals -= 0 if panel.constant else panel.slope * run
    if panel.exact:
        residuals[:] = 0
    viewer, layers = Viewer(ranking.observed, observations, PIXELS, BINS), {"residual": residuals}
    doubted = any(check.status == "fail" for check in checks if check.name in CHECKS_FOR_CLASSICAL)
    return Diagnostics(
        row=row,
        checks=checks,
        quoted="robust" if doubted else "least_squares",
        panel=panel,
        residuals=viewer.chart(layers) or viewer.track(layers),
        most_influential=ranking.describe_point(int(panel.points[panel.most_influential[0]])),
        bars=None if observations.uncertainty is None else _bars(ranking, observations.uncertainty, panel.points),
    )


def _bars(ranking: Ranking, uncertainty: Floats, points: Ints) -> Floats:
    values = ranking.observations.values[points]
    return np.array([ranking.method.transform.apply(values + way * uncertainty[points]) for way in (-1, 1)])
