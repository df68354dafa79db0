"""The sentences of a verdict over several sites or targets."""

from simverdict.data.wording import count, listed
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.verdict import one_site
from simverdict.ranking.verdict.any_study import score_text
from simverdict.ranking.verdict.caution import Caution


def kind_of(rankings: list[Ranking]) -> str:
    """What the rankings are of, in the singular."""
    if len({each.target for each in rankings}) == 1:
        return "site" if rankings[0].site.name else "target"
    return "comparison" if any(each.site.name for each in rankings) else "target"


def place_of(ranking: Ranking, overall: Overall) -> str:
    """With its preposition."""
    if kind_of(overall.rankings) == "site":
        return f"at {ranking.site.name}"
    return f"for {ranking.label}"


def closest(overall: Overall) -> str:
    best, rankings = int(overall.ranked[0]), overall.rankings
    sites = len({each.site.name for each in rankings} - {""})
    targets = list(dict.fromkeys(each.target_name for each in rankings))
    scope = [listed(targets) if len(targets) <= 4 else count(len(targets), "target")] if targets[1:] else []
    scope += [count(sites, "site")] if sites else []
    over = f"over {' at '.join(scope) or rankings[0].label}{overall.period and f' in {overall.period}'}"
    meaning = ", where 1 is an error as large as the observed SD" if overall.rule.relative else ""
    labels = dict.fromkeys(each.method.rank_by.label for each in rankings)
    if overall.rule.relative and labels.keys() - {"RMSE", "MAE"}:
        meaning = f", from its {listed(list(labels))} over the observed SD"
    score = f"({overall.measure.label} {score_text(overall, overall.scores[best])}{meaning})"
    name, runs = overall.run_names[best], overall.ranked.size
    if runs == 1:
        return f"{name} is the only run ranked {over} {score}."
    if overall.measure.rescales:
        return f"{name} predicts the observations best of {runs:,} runs, once rescaled, {over} {score}."
    return f"{name} is the closest of {runs:,} runs to the observations {over} {score}."


def robustness(overall: Overall) -> tuple[str, str]:
    """That no site decides the lead, or which do."""
    if overall.ranked.size == 1 or len(overall.rankings) == 1:
        return "", ""
    if not overall.deciders:
        kind = {"comparison": "site or target"}.get(kind_of(overall.rankings), kind_of(overall.rankings))
        return f"No one {kind} decides its lead.", ""
    return "", " ".join(
        f"Its lead hangs on {label}: without that, {name} is clearly ahead." for label, name in overall.deciders
    )


def cautions(overall: Overall) -> list[Caution | None]:
    """Each kind of caution once, for the first site that has it."""
    cautions: list[Caution | None] = []
    for kind in one_site.AT_ANY_SITE:
        found = [(each, caution) for each in overall.rankings if (caution := kind(each))]
        if len(found) == len(overall.rankings) > 1 and len({caution for _, caution in found}) == 1:
            cautions.append(found[0][1])
        elif found:
            ranking, (finding, advice) = found[0]
            others = f" (and {len(found) - 1:,} more)" if found[1:] else ""
            where = place_of(ranking, overall)
            cautions.append(Caution(f"{where[0].upper()}{where[1:]}{others}: {finding}", advice))
    return cautions
