"""What the figures show of the leading runs where they are events or classes."""

from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.classes import observed_classes
from simverdict.ranking.scorecard.ranking import Ranking
from simverdict.ranking.verdict.categories import confusion_of
from simverdict.report.plot_data.views import Chart, Track, Viewer

MOST_MAPS, MOST_STRIPS, MOST_BINS = 3, 8, 11


@dataclass(frozen=True)
class Outcomes:
    """Where one run is right and wrong. Each layer is the share of one outcome in a pixel or a bin."""

    row: int
    view: Chart | Track


@dataclass(frozen=True)
class Reliability:
    """For each range of a run's probabilities that occurs: their mean, how often the event came, and their share."""

    forecast: Floats
    observed: Floats
    share: Floats
    members: int
    frequency: float  # of the event, over all points


@dataclass(frozen=True)
class CategoryData:
    """The outcomes of the leading runs at one site, and the best run's reliability or confusion matrix."""

    outcomes: list[Outcomes]
    reliability: Reliability | None
    classes: list[str]
    confusion: Floats | None  # [observed class, run's class], with a last column for any other
    unread: list[str]


def look_at_categories(ranking: Ranking, names: dict[int, str]) -> CategoryData:
    """Read again the runs that are named by row, the best first, and work out what the figures show of them."""
    observations, categories = ranking.observations, ranking.observed.categories
    assert categories
    viewer, observed = Viewer(ranking.observed, observations), observations.values
    outcomes, reliability, unread = list[Outcomes](), None, []
    for row, name in names.items():
        if len(outcomes) == (MOST_MAPS if outcomes and isinstance(outcomes[0].view, Chart) else MOST_STRIPS):
            break
        if (run := ranking.run(name)) is None:
            unread.append(name)
            continue
        members = ranking.scorer.members_of(run)
        if categories.kind == "classes":
            layers = {"Wrong class": np.mean([each.values != observed for each in members], axis=0)}
        else:
            chance = ranking.scorer.values_of(run).values
            layers = {"Hit": chance * observed, "Miss": (1 - chance) * observed, "False alarm": chance * (1 - observed)}
            if row == 0 and members[1:]:
                reliability = _reliability(chance, observed, observations.weights, len(members))
        outcomes.append(Outcomes(row, viewer.chart(layers) or viewer.track(layers)))
    if categories.kind == "events":
        return CategoryData(outcomes, reliability, [], None, unread)
    classes = [categories.name_of(code) for code in observed_classes(observations)[0].tolist()]
    return CategoryData(outcomes, None, classes, confusion_of(ranking, names[0]), unread)


def _reliability(chance: Floats, observed: Floats, weights: Floats | None, members: int) -> Reliability:
    weights = np.ones(observed.size) if weights is None else weights
    bins = np.rint(chance * min(members, MOST_BINS - 1)).astype(np.int64)
    total, forecast, came = (np.bincount(bins, weights * each) for each in (1, chance, observed))
    held = total > 0
    share, frequency = total[held] / total.sum(), float(came.sum() / total.sum())
    return Reliability(forecast[held] / total[held], came[held] / total[held], share, members, frequency)
