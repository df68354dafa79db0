"""Transform, fit, diagnose and score runs against one target, a stack at a time."""

import json
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Bools
from simverdict.data.user_code import UserCodeError
from simverdict.measures.registry import Measure
from simverdict.prepare.runs import Fault, PreparedRun
from simverdict.ranking.scoring.ensemble import Ensemble, RunWithInterval, blow_up, members_of
from simverdict.ranking.scoring.gaps import NO_GAPS, pack_gaps, unpack_gaps
from simverdict.ranking.scoring.scorer import VALUES_IN_A_STACK, Packed, Scorer
from simverdict.ranking.scoring.target import Target
from simverdict.ranking.scoring.target_reader import ALL_FIELDS, LinedUp
from simverdict.regression.observations import Observations

MOST_IN_A_STACK, VALUES_HELD = 64, 40_000_000


class Evaluation(NamedTuple):
    """One run against one observed field of a target. The lists have an entry for each site and period in it."""

    part: str | None
    field: int = ALL_FIELDS
    reason: str | None = None  # why the run failed
    notes: Sequence[str] = ()
    units: str | None = None  # its own, where the observations state none
    parameters: str = ""  # that its file holds, as JSON
    size: int = 0  # of its values, where it is not lined up with the observed points
    gaps: Sequence[bytes | None] = ()  # the observed points that it lacks; None where it is not lined up
    impossible: Sequence[bytes] = ()  # the observed dates that its calendar lacks, if there are any
    members: str = ""  # as JSON: each member's name, and why it was set aside if it was
    by_member: Sequence[bytes] = ()  # the measures of each member that was not
    by_crps: Sequence[bytes] = ()  # the `Score`, τ² and influences under CRPS, where that may take over from `auto`
    scores: Sequence[bytes] = ()  # a row of `Scores`; empty where it has too few of the points

    def relabelled(self, run: PreparedRun) -> "Evaluation":
        """The same numbers, for a run that has the same values."""
        parameters = json.dumps(run.parameters) if run.parameters else ""
        members = json.dumps(dict.fromkeys(run.members, "") | run.set_aside) if isinstance(run, Ensemble) else ""
        return self._replace(part=run.part, notes=run.notes, units=run.units, parameters=parameters, members=members)


class Evaluator:
    """Scores runs on the points outside each site's `shared_gaps` or, while those are unknown, on their own."""

    def __init__(
        self, target: Target, measures: dict[str, Measure], shared_gaps: Sequence[bytes] | None = None
    ) -> None:
        self.target, self._measures, self._shared_gaps = target, measures, shared_gaps
        self._largest = [max(-site.observed.values.min(), site.observed.values.max()) for site in target.sites]
        self._latest: dict[int, tuple[bytes, Bools | None, Observations | None]] = {}

    @property
    def runs_at_once(self) -> int:
        """How many runs to hold, so that each site's stack is worth making."""
        sites = self.target.sites
        to_fill = VALUES_IN_A_STACK * len(sites) // sum(site.observed.values.size for site in sites)
        return int(np.clip(min(to_fill, VALUES_HELD // self.target.points), 1, MOST_IN_A_STACK))

    def screen(self, lined_up: LinedUp) -> Evaluation:
        """Whether the run is usable, and which points it lacks; no score."""
        field, run = lined_up
        if isinstance(run, Fault):
            return Evaluation(run.part, field, run.reason)
        numbers = self.target.sites_of_field[field]
        if reason := blow_up(run, min((self._largest[site] for site in numbers), default=np.inf)):
            return Evaluation(run.part, field, reason)
        gaps: list[bytes | None] = [NO_GAPS if run.aligned else None] * len(numbers)
        if (lacking := np.isnan(run.values)).any():
            gaps = [pack_gaps(lacking[self.target.sites[site].points]) for site in numbers]
        lacked = run.impossible
        impossible = [] if lacked is None else [pack_gaps(lacked[self.target.sites[site].points]) for site in numbers]
        size = 0 if run.aligned else sum(each.values.size for each in members_of(run))
        return Evaluation(None, field, size=size, gaps=gaps, impossible=impossible).relabelled(run)

    def evaluate(self, runs: Sequence[LinedUp]) -> list[Evaluation]:
        screened = [self.screen(each) for each in runs]
        scores = [[Packed()] * len(each.gaps) for each in screened]
        usable: dict[int, dict[int, PreparedRun]] = defaultdict(dict)
        for at, (field, run) in enumerate(runs):
            if isinstance(run, PreparedRun) and not screened[at].reason:
                usable[field][at] = run
        for field, of_field in usable.items():
            for position, site in enumerate(self.target.sites_of_field[field]):
                own = {at: screened[at].gaps[position] or NO_GAPS for at in of_field}
                alike: dict[tuple[bytes, Hashable], dict[int, PreparedRun]] = defaultdict(dict)
                for at, run in of_field.items():
                    alike[own[at] if self._shared_gaps is None else self._shared_gaps[site], _form_of(run)][at] = run
                for (gaps, _), stacked in alike.items():
                    lacking = {at for at in stacked if own[at] not in (gaps, NO_GAPS)}
                    for at, row in self._score(site, gaps, stacked, lacking).items():
                        scores[at][position] = row
        return [
            each._replace(scores=[at.scores for at in rows])
            if not each.members
            else each._replace(
                scores=[at.scores for at in rows],
                by_member=[at.by_member for at in rows],
                by_crps=[at.by_crps for at in rows],
            )
            for each, rows in zip(screened, scores, strict=True)
        ]

    def _score(self, number: int, gaps: bytes, runs: dict[int, PreparedRun], lacking: set[int]) -> dict[int, Packed]:
        site, (keep, observations) = self.target.sites[number], self._points(number, gaps)
        if observations is None:
            return {}
        scorer, rows = Scorer(site, observations, keep, self._measures), dict[int, Packed]()
        whole = [
            at for at, run in runs.items() if at not in lacking or not np.isnan(scorer.values_of(run).values).any()
        ]
        height = scorer.height_for(next(iter(runs.values())))
        for chosen in (whole[start : start + height] for start in range(0, len(whole), height)):
            try:
                first = runs[chosen[0]]
                packed = (
                    [scorer.of_ensemble(first)]
                    if isinstance(first, Ensemble)
                    else scorer.of_stack([runs[at] for at in chosen])
                )
            except UserCodeError as error:
                raise UserCodeError(str(error), chosen[min(error.row, len(chosen) - 1)]) from error.__cause__
            rows |= dict(zip(chosen, packed, strict=True))
        return rows

    def _points(self, site: int, gaps: bytes) -> tuple[Bools | None, Observations | None]:
        # Runs nearly always share their gaps, and keeping only the latest bounds the memory.
        if site not in self._latest or self._latest[site][0] != gaps:
            self._latest.pop(site, None)
            keep = ~unpack_gaps(gaps, self.target.sites[site].observed.values.size) if gaps else None
            self._latest[site] = gaps, keep, self.target.sites[site].observations(keep)
        return self._latest[site][1:]


def _form_of(run: PreparedRun) -> Hashable:
    """What runs must have in common to be stacked."""
    layout = run.layout
    plain = layout is None or (layout.cells is None and layout.xy is None and run.weights is None)
    level = run.level if isinstance(run, RunWithInterval) else None
    return (layout, level) if plain and not isinstance(run, Ensemble) else id(run)
