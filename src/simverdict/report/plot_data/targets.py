"""What the page and the methods paragraph say of each target."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from simverdict.data import dates
from simverdict.prepare.pairing.matching import is_climatology
from simverdict.prepare.time.periods import is_by_month
from simverdict.ranking.notebook_study import is_object_name
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.scoring.question import Question
from simverdict.study.analysis import Analysis
from simverdict.study.ranking import TargetSettings


@dataclass(frozen=True)
class TargetData:
    """What was compared for one target, and how. Counts and dates are of the period that ranks."""

    name: str
    settings: dict[str, Any]  # those of `Analysis`, as the user gave them
    source: str  # of the observations; empty if they were no file
    simulations: list[str]
    variable: str
    units: str | None
    compare: str
    described: str  # the site that `description` and `notes` are of, where each has a file
    description: str
    notes: list[str]  # on how the observations were read
    sites: int
    points: int
    span: tuple[str, str] | None  # the first and last date that was compared
    periods: dict[str, str]  # when each is
    derivations: list[str]
    statistic: str  # that `aggregate` took
    anomalies_by_month: bool
    masked: int
    weights: str  # what points were weighted by, if anything
    transforms: dict[str, int]  # at how many sites each was used
    score_is_transformed: bool
    has_error_bars: bool
    fills: dict[str, list[float]]  # what missing values were taken as, for each side that has a `fill`
    event: str  # what one is, where events are compared
    neighbourhood: int | None


def describe_targets(scorecard: Scorecard) -> list[TargetData]:
    """Return a description of each target of a scorecard."""
    return [
        _describe(question, [each for each in scorecard.overall.rankings if each.target == number])
        for number, question in enumerate(scorecard.questions)
    ]


def _describe(question: Question, rankings: list[Ranking]) -> TargetData:
    analysis, target, first = question.analysis, question.target, rankings[0]
    field, spans = target.fields[first.group.field], dict[str, set[str]]()
    for site in (each for each in target.group_specs if each.span):
        spans.setdefault(site.period, set()).add(" to ".join(map(str, site.span or ())))
    return TargetData(
        name=question.name,
        settings=analysis.model_dump(mode="json", include=set(Analysis.model_fields)),
        source=_shown(analysis.observed.path),
        simulations=[shown for each in analysis.simulations if (shown := _shown(each.path))],
        variable=field.variable,
        units=field.units,
        compare=first.method.compare,
        described=target.field_names[first.group.field],
        description=field.description,
        notes=list(field.notes),
        sites=len({each.group.site for each in rankings} - {""}),
        points=sum(each.shared.size for each in rankings),
        span=_span(rankings),
        periods={name: "with dates for each site" if len(own) > 1 else min(own) for name, own in spans.items()},
        derivations=[_derivation(name, options) for name, options in analysis.derivations],
        statistic=field.statistic,
        anomalies_by_month=is_by_month(
            (field.unreduced.points if field.unreduced else field).coords, field.stored, analysis.preparation
        ),
        fills=_fills(analysis),
        event=field.categories.definition if field.categories else "",
        neighbourhood=first.observations.neighbourhood,
        has_error_bars=first.observations.uncertainty is not None,
        masked=sum(each.account.get("masked", 0) for each in target.without_leads.fields),
        weights=_weights(first),
        transforms=dict(Counter(each.method.transform.name for each in rankings)),
        score_is_transformed=any(each.method.score_is_transformed for each in rankings),
    )


def _fills(analysis: TargetSettings) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for side, sources in ("observations", [analysis.observed]), ("simulations", analysis.simulations):
        if fills := {fill for each in sources if isinstance(fill := analysis.completed(each).fill, float)}:
            found[side] = sorted(fills)
    return found


def _shown(path: str) -> str:
    """Return a path without the folders above its pattern, since a page that is mailed need not reveal them."""
    if is_object_name(path):
        return ""
    parts = PurePath(path).parts
    kept = next((at for at, part in enumerate(parts) if "{" in part or "*" in part), len(parts) - 1)
    return str(PurePath(*parts[kept:])) if PurePath(path).is_absolute() else path


def _derivation(name: str, options: dict[str, Any]) -> str:
    given = ", ".join(f"{key} {value}" for key, value in options.items())
    words = f"our own function {name.rpartition(':')[2]}" if ":" in name else name.replace("_", " ")
    return f"{words} ({given})" if given else words


def _weights(ranking: Ranking) -> str:
    if ranking.observations.weights is None:
        return ""
    found = ["the inverse square of that uncertainty"] if ranking.observations.has_unequal_uncertainty else []
    if (source := ranking.analysis.weights_source) and _shown(source.path):
        found.append(f"{source.variable or 'the values'} in {_shown(source.path)}")
    elif ranking.observed.lattice.geographic and not ranking.observed.weight_layer:
        found += ["cell area"] * (ranking.analysis.weights == "auto" or not found)
    return " and by ".join(found) or "the supplied weights"


def dates_of(rankings: list[Ranking]) -> str:
    """Return the first and last date that these rankings compared, in words; empty unless all have dates."""
    return " to ".join(dict.fromkeys(_span(rankings) or ()))


def when(rankings: list[Ranking], period: str) -> str:
    """Return a period's name and dates, as far as it has either."""
    return ", ".join(filter(None, [period, dates_of(rankings)]))


def _span(rankings: list[Ranking]) -> tuple[str, str] | None:
    ends = []
    for ranking in rankings:
        coords, keep = ranking.observed.coords, ranking.keep
        if (axis := coords.axis("time")) is None or not axis.step or is_climatology(axis):
            return None
        step, first, last = axis.step, 0, axis.size - 1
        if record := ranking.observed.streamed:  # whose sample lacks most times
            axis, (first, last) = record.coords.axes[0], ranking.group.point_set.streamed_ends(ranking.shared.gaps)
        elif keep is not None or coords.cells is not None:
            along = coords.flat_cells() if coords.axes == (axis,) else coords.along(coords.position("time"))
            along = along if keep is None else along[keep]
            first, last = along.min(), along.max()
        ends += [axis.coordinates[first].item(), axis.coordinates[last].item()]
    return dates.spell(min(ends), step), dates.spell(max(ends), step)
