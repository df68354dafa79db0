"""summary.json: the verdict, for programs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from simverdict.ranking.calibration.sweeps import Sweep
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.verdict import give_verdict
from simverdict.ranking.verdict.closeness import targets_not_close
from simverdict.ranking.verdict.leads import leads_summary
from simverdict.ranking.verdict.standing import tied_names

TESTS = ("beats_baseline", "mean_equivalent", "spread_equivalent", "mean_differs", "spread_differs")


def summarise(scorecard: Scorecard) -> dict[str, Any]:
    """Return summary.json for a scorecard. A value that differs between sites or targets is None."""
    overall, verdict = scorecard.overall, give_verdict(scorecard)
    best, rankings = int(overall.ranked[0]), overall.rankings
    numeric = all(each.method.is_numeric for each in rankings)
    effective = sum(each.effective_points for each in rankings) if not overall.is_combined and numeric else np.nan
    return {
        "headline": verdict.headline,
        "verdict": verdict.text,
        "best": overall.run_names[best],
        "tied": tied_names(overall),
        "compare": _common(each.observed.compare for each in rankings),
        **_of_categories(rankings),
        "transform": _common(each.method.transform.name for each in rankings),
        "rank_by": _common(each.method.rank_by.name for each in rankings),
        "better": f"{overall.measure.best}er",
        "points": sum(each.shared.size for each in rankings),
        "ranked": overall.ranked.size,
        "set_aside": int(scorecard.table["status"].isin(["incomplete", "failed", "missing"]).sum()),
        "baseline": " or ".join(overall.baselines) or None,
        "baseline_outcome": overall.baseline_outcome(best),
        **leads_summary(overall),
        "skill": _finite(overall.columns["skill"][best]),
        **{name: None if np.isnan(passed := overall.columns[name][best]) else bool(passed) for name in TESTS},
        "not_close_for": [name for name in targets_not_close(overall) if name],
        "held_out_score": _finite(scorecard.held_out.score),
        "references": scorecard.against_references,
        "true_zero": _common(each.method.true_zero for each in rankings),
        "confidence": rankings[0].analysis.confidence,
        "margin": _common(float(f"{each.margin:.12g}") for each in rankings) if numeric else None,
        "effective_points": round(effective, 1) if np.isfinite(effective) else None,
        "enough_data": bool(overall.ties.enough),
        "variable": _common(each.observed.quantity for each in rankings),
        "units": _common(each.observed.units for each in rankings),
        "account": _account_of_points(scorecard),
        "points_lacked_by": dict(sum((Counter(each.shared.costs) for each in rankings), Counter[str]())),
        "combine": overall.rule.average if overall.is_combined else None,
        "targets": [each.name for each in scorecard.questions if each.name],
        "sites": list(dict.fromkeys(each.group.site for each in rankings if each.group.site)),
        "left_out": [each._asdict() for each in scorecard.left_out] + [_lacked(each) for each in overall.lacked],
        "decided_by": dict(overall.deciders),
        "rank_on": overall.period or None,
        "periods": {each.period: _of_period(each, best) for each in (overall, *scorecard.other_periods) if each.period},
        "parameter_columns": scorecard.parameters,
        "parameters": _sweeps(each for each in scorecard.sweeps if not isinstance(each.swept[0], str)),
        "choices": _sweeps(each for each in scorecard.sweeps if isinstance(each.swept[0], str)),
        "statements": asdict(verdict),
        **({"blend": scorecard.blend.summary()} if scorecard.blend else {}),
        **_of_calibration(scorecard),
    }


def _of_calibration(scorecard: Scorecard) -> dict[str, Any]:
    """Return the entries that only a study with `space` or with numeric parameters has."""
    space, calibration, found = scorecard.questions[0].analysis.space, scorecard.calibration, dict[str, Any]()
    if space:
        found["space"] = {name: limits.model_dump(exclude_defaults=True) for name, limits in space.items()}
    if calibration and calibration.estimates.rows:
        found["estimates"] = [each._asdict() for each in calibration.estimates.rows]
        found["trade_offs"] = [each._asdict() for each in calibration.estimates.trade_offs]
    if calibration and calibration.band:
        found["band_coverage"] = {period: _finite(share) for period, share in calibration.band.coverage.items()}
    if calibration and calibration.errors:
        found["leading_errors"] = calibration.errors.packed()
    return found


def _of_categories(rankings: list[Ranking]) -> dict[str, Any]:
    """Return the entry that only a study of events or classes has."""
    kinds = [None if each.method.is_numeric else each.method.compare for each in rankings]
    return {"categories": _common(kinds)} if any(kinds) else {}


def _sweeps(sweeps: Iterable[Sweep]) -> dict[str, dict[str, Any]]:
    return {
        sweep.name: {key: value for key, value in asdict(sweep).items() if key not in ("name", "refine", "both_sides")}
        for sweep in sweeps
    }


def _finite(value: float) -> float | None:
    return float(f"{value:.12g}") if np.isfinite(value) else None


def _common(values: Iterable[Any]) -> Any:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _lacked(ranking: Ranking) -> dict[str, str]:
    place = {"target": ranking.target_name, "site": ranking.group.site_and_lead, "period": ranking.group.period}
    return place | {"reason": "Too many runs lack it."}


def _of_period(overall: Overall, leader: int) -> dict[str, Any]:
    """Say who leads in a period, and how the run that is best in the ranking period fares there."""
    if not np.isfinite(overall.scores[overall.ranked]).any():
        return {"best": None, "tied": [], "leader_rank": None, "leader_score": None}
    rank, score = overall.standing["rank"][leader], overall.scores[leader]
    return {
        "best": overall.run_names[overall.ranked[0]],
        "tied": tied_names(overall),
        "leader_rank": int(rank) if np.isfinite(rank) else None,
        "leader_score": _finite(score),
    }


def _account_of_points(scorecard: Scorecard) -> dict[str, int]:
    """Count what became of every observed value, from those read to those compared."""
    account, rankings = Counter[str](), scorecard.overall.rankings
    for field in (field for question in scorecard.questions for field in question.target.fields):
        account.update(field.account)
    usable, within = account.pop("usable"), sum(each.group.point_set.size for each in rankings)
    candidates = sum(each.shared.candidates for each in rankings)
    compared = sum(each.shared.size for each in rankings)
    elsewhere = {"in other periods or at sites left out": usable - within} if usable > within else {}
    shared = {"lacked by most runs": within - candidates, "not shared": candidates - compared, "compared": compared}
    return {name: int(total) for name, total in (dict(account) | {"usable": usable} | elsewhere | shared).items()}
