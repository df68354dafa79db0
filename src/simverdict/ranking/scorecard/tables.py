"""The result tables beside the ranking."""

from collections.abc import Callable, Sequence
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
Rivals = dict[str, Comparison]


def leading_names(ranking: Ranking) -> list[str]:
    """Name the runs whose values tests and figures ask for: the best, its nearest rivals and a few references."""
    references = ranking.scored[ranking.ranked.size :][:REFERENCES_DRAWN]
    return ranking.names(ranking.ranked[: RIVALS + 1]) + ranking.names(references)


def scores_of(rankings: Sequence[Ranking]) -> pd.DataFrame:
    """Return scores.csv: every run at every group, best first within each."""
    runs, names = len(rankings[0].runs.names), list(dict.fromkeys(name for each in rankings for name in each.columns))
    blank = np.full(runs, np.nan)
    columns = {name: np.concatenate([at.columns.get(name, blank)[at.order] for at in rankings]) for name in names}
    order, which = np.concatenate([each.order for each in rankings]), np.repeat(np.arange(len(rankings)), runs)
    columns["status"] = np.concatenate([each.runs.status[each.order] for each in rankings])
    columns["reason"] = np.array([at.runs.reasons[row] for at in rankings for row in at.order.tolist()], dtype=object)
    labels = {"simulation": np.array(rankings[0].runs.names, dtype=object)[order], **_places(rankings, which)}
    labels["period"] = np.array([each.group.period for each in rankings], dtype=object)[which]
    columns["baseline"] = np.array([each.baseline_name for each in rankings], dtype=object)[which]
    table = as_table(columns)
    first = ["status", "reason", "rank", "tied", "n"]
    return pd.concat([pd.DataFrame(labels), table[first], table.drop(columns=first)], axis=1)


def members_of(rankings: Sequence[Ranking]) -> pd.DataFrame:
    """Return members.csv: each member's own measures, for the runs that were scored."""
    names = list(
        dict.fromkeys(name for at in rankings for name, each in at.measures.items() if each.needs != "members")
    )
    labels, numbers = [], [np.zeros((0, len(names)))]
    for at in rankings:
        columns = [
            list(at.measures).index(name) if name in at.measures and name not in at.meaningless else -1
            for name in names
        ]
        for name in (name for name in at.names(at.scored) if name in at.members) if at.members else ():
            reasons, measures, _ = at.members[name]
            place = at.target_name, at.group.site, at.group.period
            labels += [(name, label, *place, "failed" if why else "scored", why) for label, why in reasons.items()]
            padded = np.pad(measures, [(0, len(reasons) - len(measures)), (0, 1)], constant_values=np.nan)
            numbers.append(padded[:, columns])
    table = pd.DataFrame(labels, columns=["simulation", "member", "target", "site", "period", "status", "reason"])
    return pd.concat([table, pd.DataFrame(np.vstack(numbers), columns=names)], axis=1)


def diagnostics_of(rankings: Sequence[Ranking]) -> pd.DataFrame:
    """Return diagnostics.csv: a row for each check of each scored run, in the order of each ranking."""

    def judged(own: Sequence[Ranking], which: Ints) -> pd.DataFrame:
        table = judge(
            CheckRecord.from_matrix(np.vstack([each.runs.scores.checks[each.scored].matrix() for each in own])),
            _fits(own),
            compare=own[0].observed.compare,
            ranked_by_fit=own[0].method.rank_by.on_fitted_scale,
            validity=own[0].analysis.validity,
            describe_point=lambda row, point: own[which[row]].describe_point(point),
        )
        return table if own[0].method.is_numeric else table.iloc[:0].copy()  # the checks are of numbers

    return _by_target(rankings, judged).astype(
        {"check": pd.CategoricalDtype(CHECKS), "status": pd.CategoricalDtype(STATUSES)}
    )


def coefficients_of(rankings: Sequence[Ranking]) -> pd.DataFrame:
    """Return coefficients.csv: the fitted lines of the runs that are compared point by point."""

    def fitted(own: Sequence[Ranking], _: Ints) -> pd.DataFrame:
        return coefficient_table(_fits(own), confidence=own[0].analysis.confidence, prior=own[0].analysis.priors)

    paired = [each for each in rankings if each.method.is_pointwise]
    return _by_target(paired, fitted) if paired else pd.DataFrame(columns=COEFFICIENT_COLUMNS)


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


def failed_checks(diagnostics: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Name, for each run, the checks that it fails anywhere."""
    failed, bits = diagnostics[diagnostics["status"] == "fail"], np.zeros(len(names), np.int64)
    np.bitwise_or.at(bits, failed["simulation"].cat.codes, 1 << failed["check"].cat.codes.to_numpy(int))
    patterns, inverse = np.unique(bits, return_inverse=True)
    texts = [" ".join(name for bit, name in enumerate(CHECKS) if pattern >> bit & 1) for pattern in patterns]
    return np.array(texts, dtype=object)[inverse]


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
    return pd.DataFrame(rows, columns=["a", "b", *(each.name for each in fields(Comparison)), "target", "site"])


def _fits(rankings: Sequence[Ranking]) -> FitRecord:
    return FitRecord.from_matrix(np.vstack([each.runs.scores.fit[each.scored].matrix() for each in rankings]))


def _by_target(rankings: Sequence[Ranking], rows_of: Callable[[Sequence[Ranking], Ints], pd.DataFrame]) -> pd.DataFrame:
    """Build a table a target at a time. `rows_of` gets its groups and each run's group, and fills `run`."""
    tables = []
    for _, group in groupby(rankings, key=lambda each: each.target):
        own = list(group)
        which = np.repeat(np.arange(len(own)), [each.scored.size for each in own])
        table = rows_of(own, which)
        run, rows = table.pop("run").to_numpy(), np.concatenate([each.scored for each in own])
        table.insert(0, "simulation", pd.Categorical.from_codes(rows[run], pd.Index(own[0].runs.names)))
        tables.append(table.assign(**_places(own, which[run])))
    return pd.concat(tables, ignore_index=True) if tables[1:] else tables[0]


def _places(rankings: Sequence[Ranking], which: Ints) -> dict[str, pd.Categorical]:
    names = {"target": [each.target_name for each in rankings], "site": [each.group.site for each in rankings]}
    return {column: pd.Categorical(labels)[which] for column, labels in names.items()}
