"""The one ranking over the sites and targets of a period.

As with points, a run must not win by lacking a site: the sites that count are those that at least half of the runs
have, and a run that lacks one is set aside.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints, row_medians
from simverdict.data.leads import Lead
from simverdict.data.wording import listed
from simverdict.errors import StudyError
from simverdict.measures.registry import MeasureFacts
from simverdict.ranking.scorecard.combine import Combination, Rule
from simverdict.ranking.scorecard.ranking import BaselineOutcome, Ranking
from simverdict.ranking.scorecard.shared_points import ABSENT
from simverdict.ranking.scorecard.standing import as_losses, best_first, standing
from simverdict.uncertainty.ties import Ties

MOST_LEFT_OUT = 3  # sites that are tried, since each costs a tie set
EVERYWHERE = ("mean_equivalent", "spread_equivalent", "members")  # the least over the sites
ANYWHERE = ("mean_differs", "spread_differs")
OF_ONE_SITE = ("delta_aic", "within_2_aic")


class Without(NamedTuple):
    """How the leader would fare without one site or target."""

    label: str
    leader: str  # the run that would lead
    place: int
    tied: bool


@dataclass(frozen=True, eq=False)
class Overall:
    """The order of the runs over all the groups of one period. Arrays are over all the runs, in order of name."""

    period: str
    combine: str  # the setting
    rule: Rule
    rankings: list[Ranking]  # that count
    lacked: list[Ranking]  # by most runs, or by one that `min_coverage` lets in
    status: np.ndarray
    reasons: list[str]
    _over_groups: dict[str, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, period: str, combine: str, rankings: Sequence[Ranking], among: Bools | None = None) -> "Overall":
        """Choose the groups that count and the runs that have them all. `among` marks the runs that may be ranked."""
        counted, status = choose_groups(rankings, among)
        kept, reasons = [each for each, counts in zip(rankings, counted, strict=True) if counts], [""] * status.size
        for row in np.flatnonzero((status == "failed") | (status == "incomplete")).tolist():
            reasons[row] = _why_set_aside(row, kept, status[row] == "failed")
        lacked = [each for each, counts in zip(rankings, counted, strict=True) if not counts]
        rule = Rule.of(combine, [each.evidence for each in kept], alone=len(rankings) == 1)
        return cls(period, combine, rule, kept, lacked, status, reasons)

    @property
    def is_combined(self) -> bool:
        """Whether there are several groups. If not, the score is that of the one group."""
        return not self.rule.alone

    @property
    def measure(self) -> MeasureFacts:
        """The score that ranks, as tables and sentences speak of it."""
        return self.rule.measure

    @property
    def run_names(self) -> list[str]:
        """The names of all the runs."""
        return self.rankings[0].runs.names

    def names(self, rows: Ints) -> list[str]:
        """Return the names of the runs at these rows."""
        return self.rankings[0].names(rows)

    def among(self, rows: Ints) -> Combination:
        """Combine the groups for just the runs at `rows`."""
        if np.array_equal(rows, self.combination.rows):
            return self.combination
        return self.rule.over([each.evidence for each in self.rankings], rows)

    @cached_property
    def combination(self) -> Combination:
        """The combined score of the ranked runs and the references."""
        rows = np.flatnonzero((self.status == "ranked") | (self.status == "reference"))
        return self.rule.over([each.evidence for each in self.rankings], rows)

    @cached_property
    def terms(self) -> Floats:
        """What the score averages, `[run, group]`; NaN for a run that is set aside."""
        terms = np.full((self.status.size, len(self.rankings)), np.nan)
        terms[self.combination.rows] = self.combination.terms
        return terms

    @cached_property
    def scores(self) -> Floats:
        """Each run's score; NaN for a run that is set aside."""
        rows, scores = self.combination.rows, np.full(self.status.size, np.nan)
        scores[rows] = self.combination.scores
        return scores

    @cached_property
    def order(self) -> Ints:
        """The rows of all runs: the ranked ones from the best down, and then the others."""
        return best_first(as_losses(self.scores, self.measure), self.status)

    @cached_property
    def ranked(self) -> Ints:
        """The rows of the ranked runs, best first."""
        return self.order[: np.count_nonzero(self.status == "ranked")]

    @cached_property
    def ties(self) -> Ties:
        """The ties among the ranked runs, in order of name."""
        rows = np.flatnonzero(self.status == "ranked")
        if np.isnan(self.scores[rows]).all():
            cause = "your function returned NaN" if self.measure.own else "the runs are constant, or it divides by zero"
            if self.measure.needs == "interval":
                cause = "their intervals are missing, or upside down, at some points"
            raise StudyError(f"{self.measure.label} is undefined for every run: {cause}. Choose another `rank_by`.")
        return self.ties_among(rows)

    def ties_among(self, rows: Ints) -> Ties:
        """Find the ties that there would be, were just the runs at `rows` ranked."""
        return self.among(rows).ties(self.rankings[0].analysis.confidence)

    @cached_property
    def standing(self) -> dict[str, Floats]:
        """The columns from `rank` to `tied`."""
        return standing(self.scores, self.measure.sign, self.status, self.ties)

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """The numbers of ranking.csv."""
        names = dict.fromkeys(name for each in self._of_each_target for name in each.columns)
        columns = {name: self.column(name) for name in names}
        if self.is_combined:
            wins = np.sum([each.columns["rank"] == 1 for each in self.rankings], axis=0)
            columns["wins"] = np.where((self.status == "ranked") | (self.status == "incomplete"), wins, np.nan)
        return columns

    @cached_property
    def _of_each_target(self) -> list[Ranking]:
        return list({each.target: each for each in self.rankings}.values())

    def column(self, name: str) -> Floats:
        """Return one column. A measure is its median over the sites, a count its sum; neither over targets."""
        if name in self.standing or not self.is_combined:
            return self.standing[name] if name in self.standing else self.rankings[0].columns[name]
        if name not in self._over_groups:
            self._over_groups[name] = np.full(self.status.size, np.nan)
            self._over_groups[name][self.combination.rows] = self._combined(name)
        return self._over_groups[name]

    def _combined(self, name: str) -> Floats | float:
        values = np.array([each.columns[name] for each in self.rankings if name in each.columns.places])
        values, one_target = values.T[self.combination.rows], len(self._of_each_target) == 1
        measure = self.rankings[0].measures.get(name)
        if name == "n" or (one_target and measure and measure.is_count):
            return values.sum(axis=1)
        if name in EVERYWHERE or name in ANYWHERE:
            return values.min(axis=1) if name in EVERYWHERE else values.max(axis=1)
        if name == "beats_baseline":
            weights = self._weights_of_baselines
            return np.vecdot(values == 1, weights / weights.sum()) > 0.5 + 1e-9 if weights.any() else np.nan
        return row_medians(values) if one_target and name not in OF_ONE_SITE else np.nan

    @cached_property
    def _weights_of_baselines(self) -> Floats:
        return self.combination.weights * [bool(each.baseline_name) for each in self.rankings]

    @cached_property
    def places(self) -> list[str]:
        """The targets and sites that count, each once whatever its leads."""
        return list(dict.fromkeys(each.place for each in self.rankings))

    @cached_property
    def by_lead(self) -> dict[Lead, "Overall"]:
        """The order of the same runs at each lead of a forecast, from the shortest."""
        at_lead: dict[Lead, list[Ranking]] = {}
        for each in self.rankings:
            if each.group.lead:
                at_lead.setdefault(each.group.lead, []).append(each)
        alone, ranked = all(len(own) == 1 for own in at_lead.values()), self.status == "ranked"
        found = {
            lead: replace(self, rule=Rule.of(self.combine, [at.evidence for at in own], alone=alone), rankings=own)
            for lead, own in sorted(at_lead.items())
        }
        return {lead: each for lead, each in found.items() if not np.isnan(each.scores[ranked]).all()}

    @cached_property
    def baselines(self) -> list[str]:
        """The names of the groups' baselines, the commonest first."""
        return [name for name, _ in Counter(each.baseline_name for each in self.rankings).most_common() if name]

    @cached_property
    def without_each(self) -> list[Without]:
        """The few sites or targets without which the leader would fall furthest behind, if it would at all."""
        if len(self.rankings) < 2 or self.ranked.size < 2:
            return []
        groups: dict[str, list[int]] = {}
        for number, each in enumerate(self.rankings if self.places[1:] else ()):
            if each.group.site:
                groups.setdefault(each.place, []).append(number)
        for number, each in enumerate(self.rankings if len({at.target for at in self.rankings}) > 1 else ()):
            groups.setdefault(each.target_name, []).append(number)
        rows = np.flatnonzero(self.status == "ranked")
        full, leader, found = (
            self.among(rows),
            int(np.searchsorted(rows, self.ranked[0])),
            [],
        )
        targets = np.array([each.target for each in self.rankings])
        for label, numbers in groups.items():
            weights = full.weights.copy()
            weights[numbers] = 0
            same = targets == targets[numbers[0]]
            weights[same] *= full.weights[same].sum() / (weights[same].sum() or 1)
            losses = np.nan_to_num(self.measure.sign * full.average(weights), nan=np.inf)
            if losses.min() < losses[leader]:
                place = 1 + int(np.count_nonzero(losses < losses[leader]))
                found.append((losses.min() - losses[leader], label, int(losses.argmin()), place))
        changes = []
        for _, label, rival, place in sorted(found)[:MOST_LEFT_OUT]:
            without = set(groups[label])
            rest = [each.evidence for number, each in enumerate(self.rankings) if number not in without]
            tied = self.rule.over(rest, rows).ties(self.rankings[0].analysis.confidence).tied[leader]
            changes.append(Without(label, self.run_names[rows[rival]], place, bool(tied)))
        return changes

    @property
    def deciders(self) -> list[tuple[str, str]]:
        """Each site or target without which another run leads beyond a tie, and that run."""
        return [(each.label, each.leader) for each in self.without_each if not each.tied]

    def baseline_outcome(self, row: int) -> BaselineOutcome | None:
        """Return how a run stands against the baselines at over half of the groups' weight; None without any."""
        if not (weights := self._weights_of_baselines).any():
            return None
        if self.column("beats_baseline")[row] == 1:
            return "better"
        ahead = [bool(each.baseline_name) and each.baseline_outcome(row) != "no better" for each in self.rankings]
        return "undecided" if weights @ ahead / weights.sum() > 0.5 + 1e-9 else "no better"


def choose_groups(rankings: Sequence[Ranking], among: Bools | None = None) -> tuple[Bools, np.ndarray]:
    """Return whether each group counts, and each run's status over them. `among` marks the runs that may be ranked."""
    rosters = dict.fromkeys(each.runs.roster for each in rankings)
    is_reference, has_failed = (
        reduce(np.logical_or, (each.status == status for each in rosters)) for status in ("reference", "failed")
    )
    scored = np.array([each.runs.roster.is_scored for each in rankings]).T
    present = np.array([each.runs.roster.present for each in rankings]).T
    counted, complete = np.zeros(len(rankings), bool), np.ones(len(scored), bool) if among is None else among
    for target in dict.fromkeys(each.target for each in rankings):
        own = np.flatnonzero([each.target == target for each in rankings])
        runs = present[:, own].any(axis=1) & ~is_reference & complete
        candidates = 2 * present[:, own][runs].sum(axis=0) >= np.count_nonzero(runs)
        coverage = rankings[own[0]].analysis.min_coverage
        counted[own] = _shared(scored[:, own][runs], candidates if candidates.any() else ~candidates, coverage)
    whole = scored[:, counted].all(axis=1) & (complete | is_reference)
    failed = ~present.any(axis=1) & has_failed
    return counted, np.select([failed, ~whole, is_reference], ["failed", "incomplete", "reference"], "ranked")


def _shared(scored: Bools, candidates: Bools, min_coverage: float) -> Bools:
    """Return the groups that are left once the runs are let in, most complete first, while enough remain."""
    shared = candidates.copy()
    patterns, first = np.unique(scored[(candidates & ~scored).any(axis=1)] & candidates, axis=0, return_index=True)
    for pattern in patterns[np.lexsort((first, -patterns.sum(axis=1)))]:
        if (shared & pattern).sum() >= min_coverage * candidates.sum() * (1 - 1e-12):
            shared &= pattern
    return shared


def _why_set_aside(row: int, rankings: Sequence[Ranking], failed: bool) -> str:
    reasons = {each.label: why for each in rankings if (why := each.runs.roster.reasons[row])}
    label, reason = next(((at, why) for at, why in reasons.items() if why != ABSENT), ("", ABSENT))
    if len(rankings) == 1 or not reasons or (failed and len(set(reasons.values())) == 1):
        return reason
    detail = "" if reason == ABSENT else f" {reason}" if len(reasons) == 1 else f" For {label}: {reason}"
    return f"It has no {'score' if detail else 'values'} for {listed(list(reasons), 3)}.{detail}"
