"""The forecasts' scores at each lead. Arrays over runs are in the order of the overall ranking."""

from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.leads import spell_leads
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.verdict.leads import baselines_of_forecasts


@dataclass(frozen=True)
class LeadScores:
    """The runs' scores and standing at each lead, over any sites and targets."""

    leads: Floats
    unit: str
    span: str  # of the leads, in words
    label: str  # of the score
    has_units: bool
    is_combined: bool  # whether there are several sites or targets at a lead
    against: str  # the baselines, in words; empty without any
    scores: Floats  # [run, lead]
    tied: Bools
    skill: Floats
    beats_baseline: Bools


def lead_scores(overall: Overall, runs: Ints) -> LeadScores | None:
    """Return the scores of these runs at each lead; None unless they are forecasts."""
    if not (by_lead := overall.by_lead):
        return None
    leads, first = list(by_lead), next(iter(by_lead.values()))

    def column(name: str) -> Floats:
        return np.column_stack([each.column(name)[runs] for each in by_lead.values()])

    return LeadScores(
        leads=np.array([lead.value for lead in leads]),
        unit=leads[0].unit,
        span=spell_leads(leads, leads),
        label=first.measure.label,
        has_units=first.measure.units == "data" and not first.rankings[0].method.score_is_transformed,
        is_combined=first.is_combined,
        against=baselines_of_forecasts(overall) if first.baselines else "",
        scores=column("score"),
        tied=column("tied") == 1,
        skill=column("skill"),
        beats_baseline=column("beats_baseline") == 1,
    )
