"""Scoring runs at many groups in one stack, whose rows are pairs of a run and a group."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from simverdict.data.arrays import Floats, Ints, Where, pick
from simverdict.data.leads import Lead
from simverdict.measures.comparisons import Comparison, height_for
from simverdict.measures.score import score_by
from simverdict.ranking.scoring.run import MemberStack, Run
from simverdict.ranking.scoring.scorer import Scorer, find_baselines
from simverdict.regression.observations import Observations


@dataclass(frozen=True, eq=False)
class AlikeGroups:
    """Some groups of one field whose scorers have one `form`. What is worked out of their stack serves every run."""

    scorers: Sequence[Scorer]
    positions: Sequence[int]  # of the groups in their field
    # The comparison of the latest stack of leads that began here, by its scorers. Each run has the same stacks.
    with_later_leads: dict[tuple[Scorer, ...], Comparison] = field(default_factory=dict, init=False)

    @cached_property
    def comparison(self) -> Comparison:
        """The comparison with a row for each group."""
        return _comparison_of(self.scorers)

    @property
    def lead(self) -> Lead | None:
        """The lead of the groups' field."""
        return self.scorers[0].group.lead

    def of_run(self, run: Run, rows: slice) -> Floats:
        """Return a whole field's members at the scored points of some of the groups, as `[group, member, point]`."""
        if isinstance(run.members, MemberStack):
            return self._take(run.members.rows, rows)
        first, *others = (self._take(each.values[None], rows) for each in run.members.values())
        return np.concatenate([first, *others], axis=1) if others else first

    def _take(self, members: Floats, rows: slice) -> Floats:
        if len(self.scorers) == 1:
            own, keep = pick(members, self.scorers[0].group.points), self.scorers[0].keep
            return (own if keep is None else own.compress(keep, axis=1))[None]
        if (starts := self._starts) is None:
            return members.take(self._points[rows], axis=1).swapaxes(0, 1)
        windows = sliding_window_view(members, self.scorers[0].observations.size, axis=1).swapaxes(0, 1)
        return windows[starts][rows] if isinstance(starts, slice) else windows[starts[rows]]

    @cached_property
    def _starts(self) -> Where | None:
        """Each group's first point, if the others follow it. Where those are evenly spaced, nothing need be copied."""
        starts = np.array([own.start for each in self.scorers if isinstance(own := each.points, slice)])
        if starts.size < len(self.scorers):
            return None
        steps = np.diff(starts)
        return slice(starts[0], starts[-1] + 1, steps[0]) if steps[0] > 0 and (steps == steps[0]).all() else starts

    @cached_property
    def _points(self) -> Ints:
        return np.array([np.r_[each.points] for each in self.scorers])


def alike_groups(scorers: Mapping[int, Scorer]) -> list[AlikeGroups]:
    """Sort a field's scorers, given by position, into stacks of about equal height."""
    by_form, found = defaultdict[Hashable, list[int]](list), []
    for position, scorer in scorers.items():
        by_form[scorer.form or position].append(position)
    for positions in by_form.values():
        stacks = -(-len(positions) // height_for(scorers[positions[0]].observations.size))
        height = -(-len(positions) // stacks)
        for own in (positions[at : at + height] for at in range(0, len(positions), height)):
            found.append(AlikeGroups([scorers[position] for position in own], own))
    return found


class Rows(NamedTuple):
    """One run at some consecutive groups of a stack."""

    number: int  # of the run
    run: Run
    is_cut: bool  # to its one group, by `Run.at`; or else it holds its whole field
    groups: AlikeGroups
    rows: slice

    @property
    def positions(self) -> Sequence[int]:
        """The positions of those groups in their field."""
        return self.groups.positions[self.rows]


class Packed(NamedTuple):
    """What is stored of each row of a stack. See `Evaluation`."""

    scores: Sequence[bytes]
    by_member: Sequence[bytes] = ()
    by_crps: Sequence[bytes] = ()


def pack(stack: Sequence[Rows]) -> Packed:
    """Score runs of one form and one number of members, at groups whose scorers have one `form`."""
    comparison, first = _comparison_for(stack), stack[0]
    also_by_crps = first.groups.scorers[0].group.method.is_default
    if first.is_cut:
        runs = [each.groups.scorers[0].members_of(each.run) for each in stack]
        if first.run.is_plain:
            return Packed(_packed(comparison.of_stack([member for (member,) in runs]).matrix))
        found = comparison.of_each_run(runs, also_by_crps=also_by_crps)
    else:
        pieces = [each.groups.of_run(each.run, each.rows) for each in stack]
        if first.run.is_plain:
            values = np.concatenate(pieces) if pieces[1:] else pieces[0]
            return Packed(_packed(comparison.of_stack(values[:, 0]).matrix))
        found = comparison.of_arrays(pieces, also_by_crps=also_by_crps)
    return Packed(*map(_packed, (found.scores.matrix, found.members, found.by_crps)))


def scores_under(
    scorers: Sequence[Scorer], runs: Sequence[Run], name: str, *, transformed: bool
) -> tuple[Floats, Floats]:
    """Do as `Scorer.score_under` at groups whose scorers have one `form`; return rows of `Score`, and influences."""
    if scorers[1:] and all(run.is_plain and run.is_only_values for run in runs):
        pair = _comparison_of(scorers).pair([at.members_of(run)[0] for at, run in zip(scorers, runs, strict=True)])
        found = [score_by(pair, scorers[0].measures[name], rank_transformed=transformed)]
    else:
        found = [at.score_under(run, name, transformed=transformed) for at, run in zip(scorers, runs, strict=True)]
    return np.vstack([score.matrix() for score, _ in found]), np.vstack([each for _, each in found])


def _comparison_for(stack: Sequence[Rows]) -> Comparison:
    groups = stack[0].groups
    if any(each.groups is not groups for each in stack):
        scorers = tuple(scorer for each in stack for scorer in each.groups.scorers[each.rows])
        if len({each.groups.lead for each in stack}) < len(stack):
            return _comparison_of(scorers)
        if scorers not in groups.with_later_leads:
            groups.with_later_leads.clear()
            groups.with_later_leads[scorers] = _comparison_of(scorers)
        return groups.with_later_leads[scorers]
    comparison, count = groups.comparison, len(groups.scorers)
    if count == 1 or [each.rows for each in stack] == [slice(0, count)]:
        return comparison
    rows = np.concatenate([np.r_[each.rows] for each in stack])
    baseline = None if comparison.baseline is None else comparison.baseline[rows]
    return replace(comparison, observations=comparison.observations.for_runs(rows), baseline=baseline)


def _comparison_of(scorers: Sequence[Scorer]) -> Comparison:
    if all(each is scorers[0] for each in scorers):
        return scorers[0].comparison
    find_baselines(scorers)
    observations = Observations.stacked([each.observations for each in scorers])
    baselines = np.array([each.baseline and each.baseline.sums for each in scorers]) if scorers[0].baseline else None
    return replace(scorers[0].comparison, observations=observations, baseline=baselines)


def _packed(rows: Floats) -> list[bytes]:
    if not rows.size:
        return [b""] * len(rows)
    whole = np.ascontiguousarray(rows, "<f8").reshape(len(rows), -1)
    packed: list[bytes] = whole.view(f"V{whole[0].nbytes}")[:, 0].tolist()
    return packed
