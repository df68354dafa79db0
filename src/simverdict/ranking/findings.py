"""What the report shows beyond the result tables, worked out here so that the report computes no statistic."""

from dataclasses import dataclass

from simverdict.ranking.outcome import Outcome
from simverdict.ranking.tables import LeaderValues


@dataclass(frozen=True)
class Findings:
    description: str


def collect_findings(outcome: Outcome, values_of: LeaderValues) -> Findings:
    return Findings(outcome.observed.description)
