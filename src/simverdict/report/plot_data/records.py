"""The values of the leading runs, for a reader to look through on the page."""

from dataclasses import dataclass, replace

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.report.plot_data.errors import ErrorFinder, Errors
from simverdict.report.plot_data.members import band_of
from simverdict.report.plot_data.scores import worst_first
from simverdict.report.plot_data.site import Rows
from simverdict.report.plot_data.stretches import Series, SeriesViewer
from simverdict.report.plot_data.targets import dates_of
from simverdict.report.plot_data.views import Chart, Viewer

MOST_VALUES, MOST_RECORDS = 400_000, 60  # on the page
LEADING, LEADING_OF_LARGE, LARGE = 10, 5, 200_000  # runs, and the points beyond which there are fewer
PIXELS, POOLED_SITES = 150, 5


@dataclass(frozen=True)
class Record:
    """A target at one site and in one period."""

    target: int
    site: str
    period: str
    lead: str  # of a forecast, in words
    span: str  # the dates compared, if any
    variable: str
    units: str | None
    rows: list[int]
    series: Series | None
    chart: Chart | None  # of the runs' errors
    errors: list[Errors]  # for each of `rows`
    events: list[list[int]]  # where in the series each of their worst errors is, or −1

    @property
    def size(self) -> int:
        """The number of values that this record adds to the page."""
        return sum(layer.size for view in (self.series, self.chart) if view for layer in view.layers.values())


def collect_records(scorecard: Scorecard, rows: Rows, shown: list[Ranking]) -> tuple[list[Record], int]:
    """Return the records that the page has room for, the `shown` sites first, and how many exist."""
    overall, records = scorecard.overall, list[Record]()
    points = sum(each.observations.values.size for each in scorecard.rankings)
    leading = min(rows.ranked, LEADING if points <= LARGE and not overall.is_combined else LEADING_OF_LARGE)
    leading = min(leading, int((rows.drawn < rows.ranked).sum())) if points > LARGE else leading
    wanted = sorted({*range(leading), *rows.period_leaders, *rows.drawn[rows.drawn >= rows.ranked].tolist()})
    rankings = _in_order(overall, scorecard.rankings, shown)
    for ranking in rankings:
        if len(records) >= MOST_RECORDS or sum(each.size for each in records) >= MOST_VALUES:
            break
        scored = np.isin(ranking.runs.status[rows.runs[wanted]], ("ranked", "reference"))
        names = {row: ranking.runs.names[rows.runs[row]] for row, has in zip(wanted, scored, strict=True) if has}
        records += _records(ranking, names)
    return records, len(rankings)


def _in_order(overall: Overall, rankings: list[Ranking], shown: list[Ranking]) -> list[Ranking]:
    """Return the paired rankings that score the best run, from its worst site on, each with its periods."""
    first = [*shown, *(overall.rankings[at] for at in worst_first(overall))]
    places = {place: at for at, place in enumerate(dict.fromkeys((each.target, each.group.site) for each in first))}
    own = [at for at in rankings if at.method.is_pointwise and at.runs.status[overall.ranked[0]] == "ranked"]
    return sorted(
        own, key=lambda at: (places.get((at.target, at.group.site), len(places)), at.group.period != overall.period)
    )


def _records(ranking: Ranking, names: dict[int, str]) -> list[Record]:
    """Return the record of a ranking, or one for each of its worst sites if they are pooled."""
    observed, viewer = ranking.observations.values, Viewer(ranking.observed, ranking.observations, PIXELS)
    finder, viewers = ErrorFinder(ranking), list[SeriesViewer]()
    rows, errors, maps, chart = list[int](), list[Errors](), dict[str, Floats](), None
    for row, name in names.items():
        if (whole := ranking.run(name)) is None:
            continue
        run = ranking.scorer.values_of(whole)
        error = run.values - observed
        if chart := viewer.chart({str(row): error}):
            maps |= chart.layers
        if not rows and (chart is None or "time" in ranking.observations.layout.axes):
            viewers = SeriesViewer.of(ranking, error, POOLED_SITES)
        band = band_of(ranking, whole) if viewers else None
        for each in viewers:
            each.add_run(row, run.values, band)
        rows.append(row)
        errors.append(finder.of(run.values, error))
        del whole, run, error, band  # before the next is read
    lead = ranking.group.lead.text if ranking.group.lead else ""
    facts = ranking.group.period, lead, dates_of([ranking]), ranking.observed.variable, ranking.observed.units, rows
    chart = chart and replace(chart, layers=maps)
    if not viewers:
        return [Record(ranking.target, ranking.group.site, *facts, None, chart, errors, [[] for _ in rows])] * bool(
            rows
        )
    records = []
    for each in viewers:
        events = [[each.binning.bin_of(point) for point in own.points] for own in errors]
        records.append(
            Record(ranking.target, each.place or ranking.group.site, *facts, each.series, chart, errors, events)
        )
    return records
