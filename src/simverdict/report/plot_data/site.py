"""A close look at the leading runs at one target and site, or at the whole of a study that has only one."""

from dataclasses import dataclass, replace

from simverdict.data.arrays import Floats, Ints
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.tables import diagnostics_of_runs
from simverdict.ranking.scoring.method import Method
from simverdict.ranking.scoring.run import Run
from simverdict.ranking.scoring.scorer import RunValues
from simverdict.regression.supermodel import Comparison
from simverdict.report.plot_data.categories import CategoryData, look_at_categories
from simverdict.report.plot_data.diagnostics import Check, Diagnostics, checks_of, diagnose_leader
from simverdict.report.plot_data.members import band_of, ranks_among_members
from simverdict.report.plot_data.shapes import Density, Shapes, density_of, shapes_of
from simverdict.report.plot_data.targets import when
from simverdict.report.plot_data.views import Viewer, Views


@dataclass(frozen=True)
class Rows:
    """Which rows of the overall ranking are named, drawn and diagnosed."""

    runs: Ints  # for each ranked run, and then each reference, its place among a `Ranking`'s runs
    ranked: int
    named: Ints  # those that figures list by name
    drawn: Ints  # those whose values are read again
    diagnosed: int  # how many get a panel
    period_leaders: list[int]  # of the periods that do not rank


@dataclass(frozen=True)
class SiteData:
    """All that the figures show of one target at one site."""

    label: str  # its target and site
    why: str  # it was chosen: "worst", "typical", or nothing where there was no choice
    target: int
    name: str
    period: str
    when: str  # its period and dates
    method: Method
    variable: str
    units: str | None
    margin: float
    observed_mean: float
    observed_sd: float
    measures: dict[str, Floats]  # mean, sd, bias_se, correlation, and the spread and error_of_mean of members
    rank_histogram: Floats | None  # of the best run
    rivals: list[tuple[int, Comparison]]  # the row of each, and its tests against the best run
    shapes: Shapes | None  # of numbers
    densities: list[Density]
    views: Views | None  # of the observations and the best run
    checks: list[Check]  # of the best run
    leaders: list[Diagnostics]
    unread: list[str]  # runs whose files changed before they could be drawn
    categories: CategoryData | None  # of events and classes


def look_at_site(ranking: Ranking, why: str, rows: Rows) -> SiteData:
    """Read the leading runs again, and work out what the figures show of them in one ranking, but for the rivals."""
    own = diagnostics_of_runs(ranking, rows.runs[: max(rows.diagnosed, 1)])
    drawn = dict(zip(rows.drawn.tolist(), ranking.names(rows.runs[rows.drawn]), strict=True))
    categories = None if ranking.method.is_numeric else look_at_categories(ranking, drawn)
    shapes = None if categories else shapes_of(ranking, rows.runs, rows.ranked, rows.named, rows.drawn)
    views, histogram, densities, leaders, unread = None, None, [], [], categories.unread if categories else []
    for row, name in drawn.items() if shapes else ():
        assert shapes
        if (whole := ranking.run(name)) is None:
            unread.append(name)
            continue
        run = ranking.scorer.values_of(whole)
        densities.append(density_of(row, run.values, run.weights, ranking.method.transform, shapes.limits))
        if row == 0:
            views, histogram = _views(ranking, whole, run), ranks_among_members(ranking, whole)
        if row < rows.diagnosed and ranking.method.is_pointwise:
            leaders.append(diagnose_leader(ranking, row, run.values, checks_of(own, name)))
        del run, whole  # before the next is read
    summary, (mean, sd) = ranking.runs.scores.summary, ranking.mean_and_sd
    return SiteData(
        label=ranking.label,
        why=why,
        target=ranking.target,
        name=ranking.group.site,
        period=ranking.group.period,
        when=when([ranking], ranking.group.period),
        method=ranking.method,
        variable=ranking.observed.variable,
        units=ranking.observed.units,
        margin=ranking.margin,
        observed_mean=mean,
        observed_sd=sd,
        measures={name: getattr(summary, name)[rows.runs] for name in ("mean", "sd", "bias_se", "correlation")}
        | {name: getattr(ranking.runs.scores.members, name)[rows.runs] for name in ("spread", "error_of_mean")},
        rank_histogram=histogram,
        rivals=[],
        shapes=shapes,
        densities=densities,
        views=views,
        checks=checks_of(own, ranking.runs.names[rows.runs[0]]),
        leaders=leaders,
        unread=unread,
        categories=categories,
    )


def _views(ranking: Ranking, whole: Run, best: RunValues) -> Views | None:
    """A run that is compared as a distribution is shown only as a map, and only if it covers the same ground."""
    layout = ranking.observations.layout
    viewer = Viewer(ranking.observed, ranking.observations)
    if ranking.method.is_pointwise:
        views = viewer.compare(best.values, band_of(ranking, whole))
        return replace(views, chart=views.chart and views.chart.over_mesh(whole.facts.mesh_lines))
    chart = (
        viewer.chart({"observed": ranking.observations.values, "run": best.values}) if best.layout is layout else None
    )
    return Views(chart, None, None) if chart else None
