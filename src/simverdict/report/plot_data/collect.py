"""What the report shows beyond the result tables, worked out here so that the report computes no statistic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simverdict.data.arrays import Ints
from simverdict.measures.registry import MeasureFacts
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.scorecard.tables import REFERENCES_DRAWN, RIVALS, Rivals
from simverdict.ranking.verdict.closest import closest
from simverdict.report.plot_data.calibration import CalibrationData, look_at_calibration
from simverdict.report.plot_data.groups import GroupScores, group_scores
from simverdict.report.plot_data.leads import LeadScores, lead_scores
from simverdict.report.plot_data.records import Record, collect_records
from simverdict.report.plot_data.scores import (
    PeriodScores,
    SiteScores,
    leader_of,
    period_scores,
    site_scores,
    worst_first,
)
from simverdict.report.plot_data.site import Rows, SiteData, look_at_site
from simverdict.report.plot_data.targets import TargetData, describe_targets, when

ALL_NAMED, NAMED_OF_MANY = 40, 20
DENSITIES, PANELS, MOST_SITES = 8, 2, 3
MANY_POINTS = 4_000_000  # beyond which a run is slow to read again, so that only those with panels are


@dataclass(frozen=True)
class PlotData:
    """All that the figures show. A `row` is a position in the ranking; references follow the ranked runs."""

    measure: MeasureFacts  # that ranks
    leading: str  # the sentence of the headline that names the best run
    when: str  # the period that ranks, and its dates
    targets: list[TargetData]
    run_notes: dict[str, list[str]]  # each note on how runs were read, and those runs
    critical: float  # standard errors, in the test of ties
    facts: dict[str, MeasureFacts]
    parameters: list[str]  # their columns in the ranking
    scored: int
    named: Ints  # the rows that figures list by name
    rivals: int  # how many the best run was tested against
    statuses: np.ndarray  # (runs, checks), as positions in STATUSES; (runs × sites, checks) where there are several
    sites: list[SiteData]  # the only one, or a few of many
    by_group: GroupScores | None  # where there are several sites, targets or periods
    records: list[Record]
    records_left_out: int  # for want of room
    scores: SiteScores | None  # where there are several
    periods: list[PeriodScores]  # but for the one that ranks
    leads: LeadScores | None  # of forecasts
    calibration: CalibrationData | None

    @property
    def unread(self) -> list[str]:
        """The runs whose files changed before they could be drawn."""
        return list(dict.fromkeys(name for site in self.sites for name in site.unread))


def records_of(scorecard: Scorecard) -> tuple[list[Record], int]:
    """Return the records that the page has room for, and how many exist."""
    shown = [scorecard.overall.rankings[at] for at, _ in _sites_to_show(scorecard.overall)]
    return collect_records(scorecard, _rows(scorecard), shown)


def collect_plot_data(
    scorecard: Scorecard,
    wait_for_rivals: Callable[[], Sequence[Rivals]],
    wait_for_records: Callable[[], tuple[list[Record], int]],
) -> PlotData:
    """Work out all that the figures show. The rivals have an entry for each ranking that counts."""
    overall = scorecard.overall
    rows, shown, sites = _rows(scorecard), _sites_to_show(overall), []
    for at, why in shown:
        ranking = overall.rankings[at]
        just_the_best = overall.is_combined and ranking.method.is_pointwise
        own = replace(rows, drawn=rows.drawn[:1], diagnosed=1) if just_the_best else rows
        sites.append(look_at_site(ranking, why, own))
    records, all_records = wait_for_records()
    by_group, leads = group_scores(scorecard, rows), lead_scores(overall, rows.runs)
    scores = site_scores(scorecard, overall, rows.runs) if overall.is_combined else None
    rivals, best_first = wait_for_rivals(), overall.names(overall.ranked[: RIVALS + 1])
    for site, (at, _) in zip(sites, shown, strict=True):
        site.rivals.extend((best_first.index(name), tests) for name, tests in rivals[at].items())
    return PlotData(
        measure=overall.measure,
        leading=closest(overall, briefly=True),
        when=when(overall.rankings, overall.period),
        targets=describe_targets(scorecard),
        run_notes=_run_notes(overall),
        critical=overall.ties.critical,
        facts={name: each.facts() for site in overall.rankings[:1] for name, each in site.measures.items()},
        parameters=scorecard.parameters,
        scored=rows.runs.size,
        named=rows.named,
        rivals=max(map(len, rivals)),
        statuses=scorecard.check_statuses,
        sites=sites,
        by_group=by_group,
        records=records,
        records_left_out=max(all_records - len(records), 0),
        leads=leads,
        calibration=look_at_calibration(scorecard.calibration, [overall.rankings[at] for at, _ in shown]),
        scores=scores,
        periods=[period_scores(scorecard, each, rows.runs) for each in scorecard.other_periods],
    )


def _rows(scorecard: Scorecard) -> Rows:
    overall = scorecard.overall
    ranked, scored = overall.ranked.size, np.isin(overall.status, ("ranked", "reference")).sum()
    references = np.arange(ranked, min(scored, ranked + REFERENCES_DRAWN))
    named = np.append(np.arange(ranked if ranked <= ALL_NAMED else NAMED_OF_MANY), references)
    is_large = max(each.observations.values.size for each in overall.rankings) > MANY_POINTS
    drawn = np.append(np.arange(min(ranked, PANELS if is_large else DENSITIES)), references)
    runs = overall.order[:scored]
    leaders = [row for each in scorecard.other_periods if (row := leader_of(each, runs)) is not None]
    return Rows(runs, ranked, named, drawn, min(PANELS, ranked), leaders)


def _sites_to_show(overall: Overall) -> list[tuple[int, str]]:
    """Where the best run does worst in each target and, while there is room, where it does as it typically does."""
    by_target: dict[int, list[int]] = {}
    for at in worst_first(overall).tolist():
        by_target.setdefault(overall.rankings[at].target, []).append(at)
    worst = [(own[0], "worst" if own[1:] else "") for own in by_target.values()]
    typical = [(own[len(own) // 2], "typical" if own[2:] else "") for own in by_target.values() if own[1:]]
    return [*worst, *typical][:MOST_SITES]


def _run_notes(overall: Overall) -> dict[str, list[str]]:
    noted: dict[str, dict[str, None]] = {}
    for roster in dict.fromkeys(each.runs.roster for each in overall.rankings):
        for name, notes in zip(roster.names, roster.notes, strict=True):
            for note in notes:
                noted.setdefault(note, {})[name] = None
    return {note: list(names) for note, names in noted.items()}
