"""The result tables beside the ranking."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import chain, groupby
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats, Ints
from simverdict.data.records import Record
from simverdict.ranking.calibration.calibrate import Calibration
from simverdict.ranking.scorecard.blend import Blend
from simverdict.ranking.scorecard.ranking import Ranking, as_table, words_at
from simverdict.ranking.scorecard.score_table import STATUSES as RUN_STATUSES
from simverdict.regression.checks.judge import CHECKS, STATUSES, judge, statuses_of_checks
from simverdict.regression.checks.record import CheckRecord
from simverdict.regression.coefficients import coefficient_table
from simverdict.regression.fit import FitRecord
from simverdict.regression.supermodel import Comparison, compare_stacks
from simverdict.uncertainty.blocks import POINTS_PER_PIECE

RIVALS = 10
MOST_COMPARISONS = 500  # over all sites, so that each of many has fewer rivals
MOST_POINTS_IN_TURN = 2_000_000  # at which the best run's fits are held at once
REFERENCES_DRAWN = 3
COEFFICIENT_COLUMNS = ["simulation", "method", "term", "estimate", "lower", "upper", "target", "site"]
RUNS_IN_A_PART, MOST_PARTS = 8_000, 25  # of one group: each brings in all the pages of its scratch file
Kind = TypeVar("Kind", bound=Record)
Rivals = dict[str, Comparison]
Tested = list[tuple[Ranking, str, Comparison]]
Labels = dict[str, Any]  # columns, with a row for each of some rankings
Part = dict[int, Ints]  # for the positions of some rankings, the rows of some of their runs


def leading_names(ranking: Ranking) -> list[str]:
    """Name the runs whose values tests and figures ask for: the best, its nearest rivals and a few references."""
    references = ranking.scored[ranking.ranked.size :][:REFERENCES_DRAWN]
    return ranking.names(ranking.ranked[: RIVALS + 1]) + ranking.names(references)


def scores_of(rankings: Sequence[Ranking]) -> Iterator[pd.DataFrame]:
    """Yield the parts of scores.csv: every run at every group, best first within each."""
    names = list(dict.fromkeys(name for at in {at.target: at for at in rankings}.values() for name in at.columns))
    labels = _places(rankings) | {"period": pd.Index([each.group.period for each in rankings]).array} | _leads(rankings)
    labels["baseline"] = pd.Index([each.baseline_name for each in rankings]).array
    for part in _parts([each.order for each in rankings]):
        yield _scores(rankings, part, names, _taken(labels, _groups_of(part)))


def _scores(rankings: Sequence[Ranking], part: Part, names: list[str], labels: Labels) -> pd.DataFrame:
    rows, start = np.concatenate(list(part.values())), 0
    numbers = np.full((len(names), rows.size), np.nan)
    for own in _of_each_target(rankings, part):
        at_groups = [(rankings[number].columns, runs) for number, runs in own.items()]
        found = np.hstack([columns.matrix.take(runs, axis=1) for columns, runs in at_groups])
        numbers[[names.index(name) for name in at_groups[0][0]], start : (start := start + found.shape[1])] = found
    columns: dict[str, Any] = dict(zip(names, numbers, strict=True))
    rosters = [(rankings[number].runs.roster, runs) for number, runs in part.items()]
    columns["status"] = words_at(RUN_STATUSES, np.concatenate([at.kinds[runs] for at, runs in rosters]))
    columns["reason"] = np.concatenate([at.reason_array[runs] for at, runs in rosters])
    columns["baseline"] = labels.pop("baseline")
    labels = {"simulation": rankings[0].runs.roster.name_type.categories.array.take(rows), **labels}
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
    for name, leads in _taken(_leads(rankings), np.array(which, np.int64)).items():
        table.insert(5, name, leads)
    return pd.concat([table, pd.DataFrame(np.vstack(numbers), columns=names)], axis=1)


def diagnostics_of(rankings: Sequence[Ranking]) -> Iterator[pd.DataFrame]:
    """Yield the parts of diagnostics.csv: a row for each check of each scored run, in the order of each ranking."""
    return _diagnostics(rankings, _parts([each.scored for each in rankings]))


def diagnostics_of_runs(ranking: Ranking, runs: Ints) -> pd.DataFrame:
    """Return the rows of diagnostics.csv for a few runs at one group."""
    return next(_diagnostics([ranking], [{0: ranking.scored[np.isin(ranking.scored, runs)]}]))


def _diagnostics(rankings: Sequence[Ranking], parts: Iterable[Part]) -> Iterator[pd.DataFrame]:
    def judged(of_target: Part) -> pd.DataFrame:
        first, which = rankings[min(of_target)], _groups_of(of_target)
        table = judge(
            _records(CheckRecord, rankings, of_target),
            _records(FitRecord, rankings, of_target),
            compare=first.observed.compare,
            ranked_by_fit=first.method.rank_by.on_fitted_scale,
            validity=first.analysis.validity,
            describe_point=lambda row, point: rankings[which[row]].describe_point(point),
        )
        return table if first.method.is_numeric else table.iloc[:0].copy()  # the checks are of numbers

    return _by_target(rankings, parts, judged)


def coefficients_of(rankings: Sequence[Ranking]) -> Iterator[pd.DataFrame]:
    """Yield the parts of coefficients.csv: the fitted lines of the runs that are compared point by point."""
    paired = [each for each in rankings if each.method.is_pointwise]

    def fitted(of_target: Part) -> pd.DataFrame:
        analysis = paired[min(of_target)].analysis
        return coefficient_table(
            _records(FitRecord, paired, of_target), confidence=analysis.confidence, prior=analysis.priors
        )

    if not paired:
        yield pd.DataFrame(columns=COEFFICIENT_COLUMNS)
    yield from _by_target(paired, _parts([each.scored for each in paired]), fitted)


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
    statuses, bits = [np.zeros((0, len(CHECKS)), np.int8)], np.zeros(len(rankings[0].runs.names), np.int64)
    numeric = [each for each in rankings if each.method.is_numeric]
    for part in (own for at in _parts([each.scored for each in numeric]) for own in _of_each_target(numeric, at)):
        checks, fits = _records(CheckRecord, numeric, part), _records(FitRecord, numeric, part)
        statuses.append(statuses_of_checks(checks, fits, numeric[min(part)].observed.compare))
        failed = (statuses[-1] == STATUSES.index("fail")) @ (1 << np.arange(len(CHECKS)))
        np.bitwise_or.at(bits, np.concatenate(list(part.values())), failed)
    patterns, inverse = np.unique(bits, return_inverse=True)
    texts = [" ".join(name for bit, name in enumerate(CHECKS) if pattern >> bit & 1) for pattern in patterns]
    return np.vstack(statuses), np.array(texts, dtype=object)[inverse]


def rivals_tested(groups: int) -> int:
    """Return against how many rivals at most the best run is tested at each of so many groups."""
    return max(min(RIVALS, MOST_COMPARISONS // groups), 1)


def rivals_at_each_site(rankings: Sequence[Ranking], best_first: list[str]) -> list[Rivals]:
    """Test the best run overall against each of its nearest rivals, at each group."""
    best, *rivals = best_first[: 1 + rivals_tested(len(rankings))]
    found, alike = {each: Rivals() for each in rankings}, defaultdict[Hashable, list[Ranking]](list)
    for each in (each for each in rankings if each.method.is_pointwise and rivals):
        alike[each.target, each.group.lead, each.observations.form].append(each)
    points = sum(each.observations.size for each in rankings)
    by_file = defaultdict[Hashable, list[Iterator[Tested]]](list)
    for own in alike.values():
        height = max(POINTS_PER_PIECE // own[0].observations.size, 1)
        for stack in (own[start : start + height] for start in range(0, len(own), height)):
            # A forecast's leads are read together, so they take turns with each rival.
            in_turn = stack[0].group.lead and points <= MOST_POINTS_IN_TURN
            by_file[stack[0].target if in_turn else stack[0]].append(_rivals(stack, best, rivals))
    for of_rival in chain.from_iterable(zip(*together, strict=True) for together in by_file.values()):
        for ranking, name, tests in chain(*of_rival):
            found[ranking][name] = tests
    return list(found.values())


def _rivals(stack: list[Ranking], best: str, rivals: list[str]) -> Iterator[Tested]:
    """Yield the tests at a stack of groups against one rival after another."""
    unread = set[tuple[Ranking, str]]()

    def transformed(name: str) -> Floats:
        rows = []
        for each in stack:
            if (run := each.values_of(name)) is None:
                unread.add((each, name))
            rows.append(each.observations.transformed if run is None else each.method.transform.apply(run.values))
        return _as_stack(rows)

    like, observed = stack[0].observations, _as_stack([each.observations.transformed for each in stack])
    found = compare_stacks(like, observed, transformed(best), map(transformed, rivals), stack[0].analysis.confidence)
    for name, tests in zip(rivals, found, strict=True):
        pairs = zip(stack, tests, strict=True)
        yield [(each, name, own) for each, own in pairs if unread.isdisjoint([(each, best), (each, name)])]


def _as_stack(rows: list[Floats]) -> Floats:
    return np.array(rows) if rows[1:] else rows[0][None]


def comparisons_of(rankings: Sequence[Ranking], best: str, rivals: list[Rivals]) -> pd.DataFrame:
    """Return comparisons.csv: the tests of the best run against its rivals."""
    rows = [
        (best, name, *vars(tests).values(), ranking.target_name, ranking.group.site)
        for ranking, at_site in zip(rankings, rivals, strict=True)
        for name, tests in at_site.items()
    ]
    table = pd.DataFrame(rows, columns=["a", "b", *(each.name for each in fields(Comparison)), "target", "site"])
    return table.assign(**_taken(_leads(rankings), np.repeat(np.arange(len(rankings)), list(map(len, rivals)))))


def _parts(rows: Sequence[Ints], size: int = 0) -> Iterator[Part]:
    """Cut the rows of some rankings into parts of about `size`, so that no table need be held whole."""
    part, held, size = Part(), 0, size or max(RUNS_IN_A_PART, max(map(len, rows), default=0) // MOST_PARTS)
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


def _records(kind: type[Kind], rankings: Sequence[Ranking], part: Part) -> Kind:
    matrices = [rankings[at].runs.scores.matrix_of(kind)[rows] for at, rows in part.items()]
    return kind.from_matrix(np.concatenate(matrices) if matrices[1:] else matrices[0])


def _of_each_target(rankings: Sequence[Ranking], part: Part) -> Iterator[Part]:
    for _, numbers in groupby(part, key=lambda number: rankings[number].target):
        yield {number: part[number] for number in numbers}


def _by_target(
    rankings: Sequence[Ranking], parts: Iterable[Part], rows_of: Callable[[Part], pd.DataFrame]
) -> Iterator[pd.DataFrame]:
    """Build each part a target at a time. `rows_of` fills `run`, with positions among the runs that it is given."""
    labels = _places(rankings) | _leads(rankings)
    for part in parts:
        tables = []
        for own in _of_each_target(rankings, part):
            table = rows_of(own)
            run, rows = table.pop("run").to_numpy(), np.concatenate(list(own.values()))
            table.insert(0, "simulation", pd.Categorical.from_codes(rows[run], dtype=rankings[0].runs.roster.name_type))
            tables.append(table.assign(**_taken(labels, _groups_of(own)[run])))
        yield pd.concat(tables, ignore_index=True) if tables[1:] else tables[0]


def _leads(rankings: Sequence[Ranking]) -> Labels:
    """Return the column `lead`, which only a study of forecasts has."""
    leads = [each.group.lead for each in rankings]
    return {"lead": np.array([lead.number if lead else np.nan for lead in leads])} if any(leads) else {}


def _places(rankings: Sequence[Ranking]) -> Labels:
    names = {"target": [each.target_name for each in rankings], "site": [each.group.site for each in rankings]}
    return {column: pd.Categorical(labels) for column, labels in names.items()}


def _taken(labels: Labels, which: Ints) -> Labels:
    return {name: column.take(which) for name, column in labels.items()}
