"""The sentence that names the best run."""

from simverdict.data.leads import spell_leads
from simverdict.data.wording import count, listed
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scoring.method import SCALE_NAMES
from simverdict.ranking.verdict.standing import score_text


def closest(overall: Overall, *, briefly: bool = False) -> str:
    """Say which run is best, by which score and, unless `briefly`, on what data."""
    best, runs = int(overall.ranked[0]), overall.ranked.size
    over, detail = _over_groups(overall) if overall.is_combined else ("", _of_group(overall.rankings[0]))
    if briefly:
        method = overall.rankings[0].method
        scaled = method.score_is_transformed and not overall.is_combined
        over, detail = (
            overall.period and f"in {overall.period} ",
            f" on the {SCALE_NAMES[method.transform.name]} scale" if scaled else "",
        )
    name = overall.run_names[best]
    score = f"{over}({overall.measure.label} {score_text(overall, overall.scores[best])}{detail})"
    if runs == 1:
        return f"{name} is the only run ranked {score}."
    if overall.measure.rescales:
        return f"{name} predicts the observations best of {runs:,} runs, once rescaled{over and ','} {score}."
    return f"{name} is the closest of {runs:,} runs {'' if briefly else 'to the observations '}{score}."


def _of_group(ranking: Ranking) -> str:
    """Describe the scale and the points of the one group's score."""
    method, points = ranking.method, ranking.shared.size
    scale = f" on the {SCALE_NAMES[method.transform.name]} scale" if method.score_is_transformed else ""
    if ranking.observations.has_unequal_uncertainty:
        scale += ", weighted by the error bars"
    how = {
        "paired": f"paired on {points:,} points",
        "distribution": f"as distributions, {points:,} observations",
    }.get(method.compare, f"as {method.compare}, on {points:,} points")
    how += f", {ranking.group.lead.text} ahead" if ranking.group.lead else ""
    return f"{scale}; {how}{ranking.group.period and f' in {ranking.group.period}'}"


def _over_groups(overall: Overall) -> tuple[str, str]:
    """Name the targets and sites that a combined score is over, and say what it means."""
    rankings = overall.rankings
    sites = len({each.group.site for each in rankings} - {""})
    targets = list(dict.fromkeys(each.target_name for each in rankings))
    scope = [listed(targets) if len(targets) <= 4 else count(len(targets), "target")] if targets[1:] else []
    scope += [count(sites, "site")] if sites else []
    if leads := list(overall.by_lead):
        at = f"{'leads' if leads[1:] else 'a lead'} of {spell_leads(leads, leads)}"
        scope = [f"{' at '.join(scope)} {'and' if leads[1:] else 'at'} {at}" if scope else at]
    over = f"over {' at '.join(scope) or rankings[0].label}{overall.period and f' in {overall.period}'}"
    meaning = ", where 1 is an error as large as the observed SD" if overall.rule.relative else ""
    labels = dict.fromkeys(each.method.rank_by.label for each in rankings)
    if overall.rule.relative and labels.keys() - {"RMSE", "MAE"}:
        meaning = f", from its {listed(list(labels))} over the observed SD"
    return f"{over} ", meaning
