"""The result tables beside the ranking."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, fields
from itertools import groupby

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats, Ints
from simverdict.ranking.calibration.calibrate import Calibration
from simverdict.ranking.scorecard.blend import Blend
from simverdict.ranking.scorecard.ranking import Ranking, as_table
from simverdict.regression.checks.judge import CHECKS, STATUSES, judge
from simverdict.regression.checks.record import CheckRecord
from simverdict.regression.coefficients import coefficient_table
from simverdict.regression.fit import FitRecord
from simverdict.regression.supermodel import Comparison, compare_rivals

RIVALS = 10
MOST_COMPARISONS = 500  # over all sites, so that each of many has fewer rivals
REFERENCES_DRAWN = 3
COEFFICIENT_COLUMNS = ["simulation", "method", "term", "estimate", "lower", "upper", "target", "site"]
RUNS_IN_A_PART = 20_000
Rivals = dict[str, Comparison]
Part = dict[int, Ints]  # for the positions of some rankings, the rows of some of their runs


def leading_names(ranking: Ranking) -> list[str]:
    """Name the runs whose values tests and figures ask for: the best, its nearest rivals and a few references."""
    references = ranking.scored[ranking.ranked.size :][:REFERENCES_DRAWN]
    return ranking.names(ranking.ranked[: RIVALS + 1]) + ranking.names(references)


def scores_of(rankings: Sequence[Ranking]) -> Iterator[pd.DataFrame]:
    """Yield the parts of scores.csv: every run at every group, best first within each."""
    return (_scores(rankings, part) for part in _parts([each.order for each in rankings]))


def _scores(rankings: Sequence[Ranking], part: Part) -> pd.DataFrame:
    own, which = [(rankings[number], rows) for number, rows in part.items()], _groups_of(part)
    blank = np.full(len(rankings[0].runs.names), np.nan)
    names = dict.fromkeys(name for each in rankings for name in each.columns)
    columns = {name: np.concatenate([at.columns.get(name, blank)[rows] for at, rows in own]) for name in names}
    columns["status"] = np.concatenate([at.runs.status[rows] for at, rows in own])
    columns["reason"] = np.array(
        [at.runs.roster.reasons[row] for at, rows in own for row in rows.tolist()], dtype=object
    )
    runs = np.array(rankings[0].names(np.concatenate(list(part.values()))), dtype=object)
    labels = {"simulation": runs, **_places(rankings, which)}
    labels["period"] = np.array([each.group.period for each in rankings], dtype=object)[which]
    labels |= _leads(rankings, which)
    columns["baseline"] = np.array([each.baseline_name for each in rankings], dtype=object)[which]
    table = as_table(columns)
    first = ["status", "reason", "rank", "tied", "n"]
    return pd.concat([pd.DataFrame(labels), table[first], table.drop(columns=first)], axis=1)


def members_of(rankings: Sequence[Ranking]) -> Iterator[pd.DataFrame]:
    """Yield the parts of members.csv: each member's own measures, for the runs that were scored."""
    measures = {name: each for at in {at.target: at for at in rankings}.values() for name, each in at.measures.items()}
    names = [name for name, each in measures.items() if each.needs != "members"]
    failed = {
        roster: {name for name in roster.with_members if any(roster.members[name].values())}
        for roster in dict.fromkeys(each.runs.roster for each in rankings)
    }
    rows = []
    for at in rankings:  # of a forecast, only the members that failed are listed
        listed = failed[at.runs.roster] if at.group.lead else at.runs.roster.with_members
        rows.append(at.scored[[name in listed for name in at.names(at.scored)]] if listed else at.scored[:0])
    most = max((len(own) for roster in failed for own in roster.members.values()), default=1)
    for part in list(_parts(rows, max(RUNS_IN_A_PART // max(most, 1), 1))) or [{}]:
        yield _members(rankings, part, names)


def _members(rankings: Sequence[Ranking], part: Part, names: list[str]) -> pd.DataFrame:
    labels, numbers, which = [], [np.zeros((0, len(names)))], list[int]()
    for number, runs in part.items():
        at, rows = rankings[number], list[int]()
        place = at.target_name, at.group.site, at.group.period
        for name in at.names(runs):
            reasons = {label: why for label, why in at.members[name].items() if why or not at.group.lead}
            labels += [(name, label, *place, "failed" if why else "scored", why) for label, why in reasons.items()]
            rows += range(first := at.runs.roster.first_members[name], first + len(reasons))
        which += [number] * len(rows)
        numbers.append(np.full((len(rows), len(names)), np.nan))
        for column, name in enumerate(at.measures):
            if at.runs.by_member is not None and name in names and name not in at.meaningless:
                numbers[-1][:, names.index(name)] = at.runs.by_member[rows, column]
    table = pd.DataFrame(labels, columns=["simulation", "member", "target", "site", "period", "status", "reason"])
    for name, leads in _leads(rankings, np.array(which, np.int64)).items():
        table.insert(5, name, leads)
    return pd.concat([table, pd.DataFrame(np.vstack(numbers), columns=names)], axis=1)


def diagnostics_of(rankings: Sequence[Ranking]) -> Iterator[pd.DataFrame]:
    """Yield the parts of diagnostics.csv: a row for each check of each scored run, in the order of each ranking."""
    return (_diagnostics(rankings, part) for part in _parts([each.scored for each in rankings]))


def diagnostics_of_runs(rankings: Sequence[Ranking], runs: Ints) -> pd.DataFrame:
    """Return the rows of diagnostics.csv for a few runs."""
    part = {number: each.scored[np.isin(each.scored, runs)] for number, each in enumerate(rankings)}
    return _diagnostics(rankings, {number: rows for number, rows in part.items() if rows.size})


def _diagnostics(rankings: Sequence[Ranking], part: Part) -> pd.DataFrame:
    def judged(of_target: Part) -> pd.DataFrame:
        first, which = rankings[min(of_target)], _groups_of(of_target)
        checks = [rankings[number].runs.scores.checks[rows].matrix() for number, rows in of_target.items()]
        table = judge(
            CheckRecord.from_matrix(np.vstack(checks)),
            _fits(rankings, of_target),
            compare=first.observed.compare,
            ranked_by_fit=first.method.rank_by.on_fitted_scale,
            validity=first.analysis.validity,
            describe_point=lambda row, point: rankings[which[row]].describe_point(point),
        )
        return table if first.method.is_numeric else table.iloc[:0].copy()  # the checks are of numbers

    return _by_target(rankings, part, judged).astype(
        {"check": pd.CategoricalDtype(CHECKS), "status": pd.CategoricalDtype(STATUSES)}
    )


def coefficients_of(rankings: Sequence[Ranking]) -> Iterator[pd.DataFrame]:
    """Yield the parts of coefficients.csv: the fitted lines of the runs that are compared point by point."""
    paired = [each for each in rankings if each.method.is_pointwise]

    def fitted(of_target: Part) -> pd.DataFrame:
        analysis = paired[min(of_target)].analysis
        return coefficient_table(_fits(paired, of_target), confidence=analysis.confidence, prior=analysis.priors)

    if not paired:
        yield pd.DataFrame(columns=COEFFICIENT_COLUMNS)
    for part in _parts([each.scored for each in paired]):
        yield _by_target(paired, part, fitted)


def fitted_tables(calibration: Calibration | None, blend: Blend | None) -> dict[str, pd.DataFrame]:
    """Return those of estimates.csv, band.csv and blend.csv that a study has, by name without the suffix."""
    found = {}
    if calibration and calibration.estimates.rows:
        numbers = dict.fromkeys(("best", "estimate", "lower", "upper"), float)
        found["estimates"] = pd.DataFrame(calibration.estimates.rows).astype(numbers)
    if calibration and calibration.band and (band := calibration.band.table()) is not None:
        found["band"] = band
    if blend:
        found["blend"] = pd.DataFrame(blend.weights.items(), columns=["simulation", "weight"])
    return found


def judge_all(rankings: Sequence[Ranking]) -> tuple[np.ndarray, np.ndarray]:
    """Return the statuses in diagnostics.csv, a column for each check; and the checks that each run fails anywhere."""
    statuses, bits = [], np.zeros(len(rankings[0].runs.names), np.int64)
    for part in diagnostics_of(rankings):
        statuses.append(part["status"].cat.codes.to_numpy().reshape(-1, len(CHECKS)))
        failed = part.loc[part["status"] == "fail", ["simulation", "check"]]
        np.bitwise_or.at(bits, failed["simulation"].cat.codes, 1 << failed["check"].cat.codes.to_numpy(int))
    patterns, inverse = np.unique(bits, return_inverse=True)
    texts = [" ".join(name for bit, name in enumerate(CHECKS) if pattern >> bit & 1) for pattern in patterns]
    return np.vstack(statuses), np.array(texts, dtype=object)[inverse]


def rivals_at_each_site(rankings: Sequence[Ranking], best_first: list[str]) -> list[Rivals]:
    """Test the best run overall against each of its nearest rivals, at each group."""
    best, *rivals = best_first[: 1 + max(min(RIVALS, MOST_COMPARISONS // len(rankings)), 1)]
    return [_rivals(each, best, rivals) for each in rankings]


def _rivals(ranking: Ranking, best: str, rivals: list[str]) -> Rivals:
    tests = {}

    def transformed(name: str) -> Floats | None:
        run = ranking.values_of(name)
        return None if run is None else ranking.method.transform.apply(run.values)

    if ranking.method.is_pointwise and rivals and (leader := transformed(best)) is not None:
        for name in rivals:
            if (rival := transformed(name)) is not None:
                tests[name] = compare_rivals(
                    ranking.observations, leader, rival, confidence=ranking.analysis.confidence
                )
            del rival  # before the next is read
    return tests


def comparisons_of(rankings: Sequence[Ranking], best: str, rivals: list[Rivals]) -> pd.DataFrame:
    """Return comparisons.csv: the tests of the best run against its rivals."""
    rows = [
        (best, name, *astuple(tests), ranking.target_name, ranking.group.site)
        for ranking, at_site in zip(rankings, rivals, strict=True)
        for name, tests in at_site.items()
    ]
    table = pd.DataFrame(rows, columns=["a", "b", *(each.name for each in fields(Comparison)), "target", "site"])
    return table.assign(**_leads(rankings, np.repeat(np.arange(len(rankings)), list(map(len, rivals)))))


def _parts(rows: Sequence[Ints], size: int = 0) -> Iterator[Part]:
    """Cut the rows of some rankings into parts of about `size`, so that no table need be held whole."""
    part, held, size = Part(), 0, size or RUNS_IN_A_PART
    for number, own in enumerate(rows):
        for start in range(0, own.size, size):
            part[number] = own[start : start + size]
            if (held := held + part[number].size) >= size:
                yield part
                part, held = {}, 0
    if part:
        yield part


def _groups_of(part: Part) -> Ints:
    return np.repeat(list(part), list(map(len, part.values())))


def _fits(rankings: Sequence[Ranking], part: Part) -> FitRecord:
    return FitRecord.from_matrix(np.vstack([rankings[at].runs.scores.fit[rows].matrix() for at, rows in part.items()]))


def _by_target(rankings: Sequence[Ranking], part: Part, rows_of: Callable[[Part], pd.DataFrame]) -> pd.DataFrame:
    """Build a table a target at a time. `rows_of` fills `run`, with positions among the runs that it is given."""
    tables = []
    for _, numbers in groupby(part, key=lambda number: rankings[number].target):
        own = {number: part[number] for number in numbers}
        table = rows_of(own)
        run, rows = table.pop("run").to_numpy(), np.concatenate(list(own.values()))
        table.insert(0, "simulation", pd.Categorical.from_codes(rows[run], rankings[0].runs.roster.name_index))
        which = _groups_of(own)[run]
        tables.append(table.assign(**_places(rankings, which), **_leads(rankings, which)))
    return pd.concat(tables, ignore_index=True) if tables[1:] else tables[0]


def _leads(rankings: Sequence[Ranking], which: Ints) -> dict[str, np.ndarray]:
    """Return the column `lead`, which only a study of forecasts has."""
    leads = [each.group.lead for each in rankings]
    return {"lead": np.array([lead.number if lead else np.nan for lead in leads])[which]} if any(leads) else {}


def _places(rankings: Sequence[Ranking], which: Ints) -> dict[str, pd.Categorical]:
    names = {"target": [each.target_name for each in rankings], "site": [each.group.site for each in rankings]}
    return {column: pd.Categorical(labels)[which] for column, labels in names.items()}
