"""Whether the lead holds without any one site or target, and under other measures and scales."""

from collections import defaultdict

from simverdict.data.wording import listed, ordinal
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.rivals import View, leader_under
from simverdict.ranking.scoring.method import SCALE_NAMES
from simverdict.ranking.verdict.cautions import Caution
from simverdict.ranking.verdict.places import kind_of

OTHER_SCALE = ""  # the key of that view; those of other measures are their phrases


def robustness(overall: Overall) -> list[Caution | str]:
    """Return sentences on where the lead holds, and cautions on where it does not."""
    if overall.ranked.size == 1:
        return []
    return [each for each in (_without_each_group(overall), *_under_other_views(overall)) if each]


def _without_each_group(overall: Overall) -> Caution | str:
    if len(overall.places) == 1:
        return ""
    if not overall.without_each:
        kind = kind_of(overall.rankings, leads=False)
        kind = {"comparison": "site or target"}.get(kind, kind)
        return f"It would also lead without any one {kind}."
    if overall.deciders:
        hangs = (
            f"Its lead hangs on {label}: without that, {name} is clearly ahead." for label, name in overall.deciders
        )
        return Caution(" ".join(hangs))
    worst = max(overall.without_each, key=lambda each: each.place)
    return Caution(f"Without {worst.label} it would be {ordinal(worst.place)}, though still tied for the lead.")


def _under_other_views(overall: Overall) -> tuple[str, Caution | str]:
    at_groups = [_views_of(each) for each in overall.rankings]
    better: dict[int | None, list[str]] = defaultdict(list)
    for key in sorted(dict.fromkeys(key for views in at_groups for key in views), key=lambda key: key == OTHER_SCALE):
        better[leader_under(overall, [views.get(key) for views in at_groups])].append(key or _scale_of_fits(overall))
    held = better.pop(int(overall.ranked[0]), None)
    better.pop(None, None)
    lost = [f"{overall.run_names[row or 0]} is clearly better {_listed(at, 'and')}" for row, at in better.items()]
    return (
        f"No run is clearly better {_listed(held, 'or')}." if held else "",
        Caution(f"Its lead depends on the measure: {'; '.join(lost)}.", brief="Its lead depends on the measure.")
        if lost
        else "",
    )


def _views_of(ranking: Ranking) -> dict[str, View]:
    """Return the other measures and scales that mean something at a group."""
    method, scores, views = ranking.method, ranking.runs.scores, dict[str, View]()
    if ranking.group.lead and method.rank_by.needs == "members":  # the others would reward too narrow a forecast
        return views
    for name, measure in sorted(ranking.measures.items(), key=lambda item: (item[1].power or 9, not item[1].units)):
        ranks = name == method.rank_by.name
        other_scale = method.score_is_transformed and not measure.on_fitted_scale
        speaks = measure.second_opinion and (method.true_zero or not measure.of_ratios)
        if speaks and method.compare in measure.ranks and (other_scale or not ranks):
            transformed = measure.on_fitted_scale and method.transform.name != "none"
            own_scale = " in the data's own units" if ranks else ""
            views[f"under {measure.label}{own_scale}"] = View(name, transformed, scores.measures[name])
    if method.true_zero and method.transform.name != "none" and not method.score_is_transformed:
        views[OTHER_SCALE] = View(method.rank_by.name, True, scores.score.on_other_scale)
    return views


def _scale_of_fits(overall: Overall) -> str:
    first, *others = {each.method.transform.name for each in overall.rankings}
    return "on the scales of the fits" if others else f"on the {SCALE_NAMES[first]} scale"


def _listed(views: list[str], last: str) -> str:
    """Join views, as in "under MAE or KGE, or on the log scale"."""
    measures = [each.removeprefix("under ") for each in views if each.startswith("under ")]
    under = ["under " + f" {last} ".join(listed(measures).rsplit(" and ", 1))] if measures else []
    return f"{',' * (len(measures) > 1)} {last} ".join([*under, *views[len(measures) :]])
