"""Finding, at each group, the points that a run lacks and the members that count."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simverdict.prepare.runs import Fault
from simverdict.ranking.scoring.gaps import ALL_GAPS, NO_GAPS, pack_gaps
from simverdict.ranking.scoring.run import MemberStack, Run
from simverdict.ranking.scoring.target import Group, Target


class Screened(NamedTuple):
    """A run against one field. Its groups are known by their positions in that field."""

    run: Run
    field: int
    gaps: list[bytes | None]  # the observed points that it lacks at each group; None where it is not lined up
    cuts: dict[int, Run | Fault]  # the run at each group where it is more than its rows of values, or loses members


class Screener:
    """Screens runs at all the groups of a field at once, and cuts them only to those where that is needed."""

    def __init__(self, target: Target, min_coverage: float) -> None:
        self._target, self._min_coverage = target, min_coverage
        self._latest: dict[int, tuple[bytes, list[bytes]]] = {}  # by field, as most runs lack what the last did

    def screen(self, run: Run, field: int) -> Screened:
        """Return a run's gaps at each group of a field."""
        groups = self._target.groups_in[field]
        cuts = self._cuts(run, groups)
        gaps: list[bytes | None] = [NO_GAPS] * len(groups)
        if len(cuts) < len(groups) and run.gaps:
            key = np.packbits(run.gaps[0]).tobytes()
            if field not in self._latest or self._latest[field][0] != key:
                self._latest[field] = key, [pack_gaps(run.gaps[0][group.points]) for group in groups]
            gaps[:] = self._latest[field][1]
        for position, cut in cuts.items():
            gaps[position] = _gaps_of(cut)
        return Screened(run, field, gaps, cuts)

    def unscored(self, screened: Screened, shared_gaps: Sequence[bytes] | None) -> list[bytes | None]:
        """Return the points that do not count at each group; None where the run lacks some that do."""
        if shared_gaps is None:
            return [each or NO_GAPS for each in screened.gaps]
        gaps: list[bytes | None] = []
        for position, number in enumerate(self._target.groups_of_field[screened.field]):
            own, shared = screened.gaps[position], shared_gaps[number]
            gaps.append(shared if not own or own == shared or self._has_all(screened, position, shared) else None)
        return gaps

    def _has_all(self, screened: Screened, position: int, shared: bytes) -> bool:
        group = self._target.groups_in[screened.field][position]
        cut, keep = (
            screened.cuts.get(position) or screened.run.at(group, self._min_coverage),
            group.point_set.keep(shared),
        )
        return isinstance(cut, Run) and (cut.lacking is None or (keep is not None and not (cut.lacking & keep).any()))

    def _cuts(self, run: Run, groups: Sequence[Group]) -> dict[int, Run | Fault]:
        if run.summed:
            return dict(enumerate(run.summed))
        would_be_copied = not (run.is_plain or groups[1:] or isinstance(run.members, MemberStack))  # and whole
        if would_be_copied or not run.is_only_values:
            return {position: run.at(group, self._min_coverage) for position, group in enumerate(groups)}
        if run.gaps is None or run.gaps[0] is run.gaps[1]:
            return {}
        differs = run.gaps[0] != run.gaps[1]
        cuts = {at: run.at(group, self._min_coverage) for at, group in enumerate(groups) if differs[group.points].any()}
        return {at: cut for at, cut in cuts.items() if isinstance(cut, Fault) or len(cut.members) < len(run.members)}


def _gaps_of(cut: Run | Fault) -> bytes | None:
    if isinstance(cut, Fault):
        return ALL_GAPS
    if cut.streamed_gaps:
        return cut.streamed_gaps[0]
    if not cut.facts.aligned:
        return None
    return NO_GAPS if cut.lacking is None else pack_gaps(cut.lacking)
