"""The runs' scores by site, target and period. Arrays over runs are in the order of the overall ranking."""

from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.verdict.places import kind_of
from simverdict.regression.checks.judge import CHECKS, STATUSES
from simverdict.report.plot_data.site_coordinates import SitePlaces, locate_sites
from simverdict.report.plot_data.targets import when


@dataclass(frozen=True)
class SiteScores:
    """The runs' scores in columns, of which each is a target at a site."""

    kind: str  # what to call one
    labels: list[str]
    sites: list[str]
    targets: Ints
    label: str  # of a term
    relative: bool
    terms: Floats  # [run, column]: what the score averages
    over_leads: Floats  # [run, column]: the average of the terms at all the leads of its site
    first: Bools  # [run, column]
    beats_baseline: Bools  # [run, column]
    # The rest is only for the period that ranks.
    by_target: dict[str, Floats]  # the score over each target alone, where there are several; the heaviest first
    places: list[SitePlaces]
    checks: dict[str, list[int]]  # the number of columns in which the best run has each of STATUSES


@dataclass(frozen=True)
class PeriodScores:
    """The runs' scores in one period that does not rank."""

    name: str
    scores: Floats
    columns: int  # the sites and targets that count in it
    leader: int | None  # the row of the run that leads in it
    when: str  # its name and dates
    by_site: SiteScores | None  # where there are several


def site_scores(scorecard: Scorecard, overall: Overall, runs: Ints) -> SiteScores:
    """Return the scores of these runs at each site and target that counts in the period of `overall`."""
    rankings, ranks = overall.rankings, overall is scorecard.overall
    targets, combination = np.array([each.target for each in rankings]), overall.combination
    questions = sorted(enumerate(scorecard.questions), key=lambda each: -each[1].analysis.weight)
    return SiteScores(
        kind=kind_of(rankings),
        labels=[each.label for each in rankings],
        sites=[each.group.site for each in rankings],
        targets=targets,
        label="relative error" if overall.rule.relative else rankings[0].method.rank_by.label,
        relative=overall.rule.relative,
        terms=overall.terms[runs],
        over_leads=_over_leads(overall)[runs],
        first=np.column_stack([each.columns["rank"][runs] == 1 for each in rankings]),
        beats_baseline=np.column_stack([each.columns["beats_baseline"][runs] == 1 for each in rankings]),
        by_target={
            each.name: combination.average(combination.weights * (targets == at))[
                np.searchsorted(combination.rows, runs)
            ]
            for at, each in questions
            if len(questions) > 1 and ranks
        },
        places=locate_sites(rankings, overall.run_names[overall.ranked[0]]) if ranks else [],
        checks=_checks_of_best(scorecard) if ranks else {},
    )


def _over_leads(overall: Overall) -> Floats:
    terms, combination = overall.terms.copy(), overall.combination
    places = np.array([each.place for each in overall.rankings])
    for place in overall.places if overall.by_lead else ():
        own = places == place
        terms[np.ix_(combination.rows, own)] = combination.average(combination.weights * own)[:, None]
    return terms


def period_scores(scorecard: Scorecard, period: Overall, runs: Ints) -> PeriodScores:
    """Return the scores of these runs in one period, with NaN for those not scored there."""
    scored = np.isin(period.status[runs], ("ranked", "reference"))
    return PeriodScores(
        name=period.period,
        scores=np.where(scored, period.scores[runs], np.nan),
        columns=len(period.rankings),
        leader=leader_of(period, runs),
        when=when(period.rankings, period.period),
        by_site=site_scores(scorecard, period, runs) if period.is_combined and scored[0] else None,
    )


def leader_of(period: Overall, runs: Ints) -> int | None:
    """Return the position among `runs` of the run that leads in a period, or None if none has a score there."""
    first = period.ranked[:1][~np.isnan(period.scores[period.ranked[:1]])]
    return next(iter(np.flatnonzero(np.isin(runs, first)).tolist()), None)


def worst_first(overall: Overall) -> Ints:
    """Return the positions of the rankings that count, starting with the best run's worst."""
    if not overall.is_combined:
        return np.zeros(1, np.int64)
    return np.argsort(
        -np.nan_to_num(overall.measure.sign * overall.terms[overall.ranked[0]], nan=np.inf), kind="stable"
    )


def pareto_set(x: Floats, y: Floats) -> Ints:
    """The points that no other beats in one loss without being worse in the other, by rising `x`."""
    defined = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    points, inverse = np.unique(np.column_stack([x, y])[defined], axis=0, return_inverse=True)
    front = points[:, 1] < np.minimum.accumulate(np.append(np.inf, points[:, 1]))[:-1]
    members = defined[front[inverse]]
    return members[np.argsort(x[members], kind="stable")]


def _checks_of_best(scorecard: Scorecard) -> dict[str, list[int]]:
    counted, best, rows, start = set(scorecard.overall.rankings), scorecard.overall.ranked[0], [], 0
    for each in (each for each in scorecard.ranking_period if each.method.is_numeric):
        rows += [start + int((each.scored == best).argmax())] if each in counted else []
        start += each.scored.size
    codes = scorecard.check_statuses[rows]
    return {name: np.bincount(codes[:, at], minlength=len(STATUSES)).tolist() for at, name in enumerate(CHECKS)}
