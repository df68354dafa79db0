"""Deciding which runs, at which groups, are scored in one stack."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product

from simverdict.measures.comparisons import height_for
from simverdict.measures.registry import Measure
from simverdict.ranking.scoring.run import Run
from simverdict.ranking.scoring.scorer import Scorer, may_be_stacked
from simverdict.ranking.scoring.screening import Screened
from simverdict.ranking.scoring.stacks import AlikeGroups, Rows, alike_groups
from simverdict.ranking.scoring.target import MOST_REMEMBERED, Group, Target

FEW_RUNS = 16  # at one group, whose stack is then worth filling from others
HELD_OF_SAMPLES = 2  # as many plain runs take the room that a forecast needs in a stack, whatever its members
Gaps = Sequence[bytes | None]  # at each group of a field, the points that do not count; None for no score there
Numbered = list[tuple[int, Run]]


class Stacker:
    """Makes the stacks for a target. Runs nearly always share their gaps, so it keeps the scorers for the latest."""

    def __init__(self, target: Target, measures: dict[str, Measure]) -> None:
        self._target, self._measures = target, measures
        self._scorers: dict[int, tuple[bytes, Scorer | None]] = {}  # by group
        self._alike: dict[int, tuple[Gaps, list[AlikeGroups]]] = {}  # by field

    @cached_property
    def to_fill(self) -> int:
        """How many plain runs without gaps fill the average stack."""
        kinds = {self._kind_of(group) or group for group in self._target.groups}
        return height_for(sum(group.observed.values.size for group in self._target.groups) // len(kinds))

    def stacks(self, runs: Iterable[tuple[int, Screened, Gaps]], waiting: "Waiting") -> Iterator[list[Rows]]:
        """Yield the stacks in which to score some runs, each of which comes with its number and what does not count.

        Those of whole runs that are not full are left `waiting`, since another lead may fill them.
        """
        whole = defaultdict[tuple[int, Gaps, Hashable], Numbered](list)
        cut = defaultdict[tuple[int, int, bytes, Hashable], Numbered](list)
        for number, (run, field, _, cuts), given in runs:
            form, gaps = _form_of(run), list(given)
            for position, own in cuts.items():
                if isinstance(own, Run) and (unscored := gaps[position]) is not None:
                    cut[field, position, unscored, (form, len(own.members))].append((number, own))
                gaps[position] = None
            if len(cuts) < len(gaps):
                whole[field, tuple(gaps), (form, len(run.members))].append((number, run))
        for (field, unscored_at_each, form), alike in whole.items():
            yield from waiting.add(self._alike_groups(field, unscored_at_each), form, alike)
        of_cut = Waiting(are_cut=True)
        for (field, position, unscored, form), alike in sorted(cut.items(), key=lambda item: item[0][:3]):
            yield from of_cut.add(self._alone(field, position, unscored), form, alike)
        yield from of_cut.stacks.values()

    def _alike_groups(self, field: int, gaps: Gaps) -> list[AlikeGroups]:
        if field not in self._alike or self._alike[field][0] != gaps:
            self._alike.pop(field, None)
            self._make_room()
            given = enumerate(zip(self._target.groups_of_field[field], gaps, strict=True))
            scorers = {at: self._scorer(number, own) for at, (number, own) in given if own is not None}
            self._alike[field] = gaps, alike_groups({at: each for at, each in scorers.items() if each})
        return self._alike[field][1]

    def _alone(self, field: int, position: int, gaps: bytes) -> list[AlikeGroups]:
        if (number := self._target.groups_of_field[field][position]) not in self._scorers:
            self._make_room()
        return [AlikeGroups([scorer], [position])] if (scorer := self._scorer(number, gaps)) else []

    def _make_room(self) -> None:
        if self._target.leads[1:] and self._target.without_leads.points > MOST_REMEMBERED:
            self._scorers.clear()
            self._alike.clear()

    def _scorer(self, number: int, gaps: bytes) -> Scorer | None:
        if number not in self._scorers or self._scorers[number][0] != gaps:
            self._scorers.pop(number, None)
            group = self._target.groups[number]
            keep = group.point_set.keep(gaps)
            observations = group.observations(keep)
            scorer = None if observations is None else Scorer(group, observations, keep, self._measures)
            self._scorers[number] = gaps, scorer
        return self._scorers[number][1]

    def _kind_of(self, group: Group) -> Hashable:
        """Return what groups have in common at which a run without gaps is stacked; None if a group has no fellows."""
        observed = group.observed
        is_plain = observed.weights is None and observed.uncertainty is None and may_be_stacked(group, self._measures)
        return (group.field, key, group.method.transform.name) if is_plain and (key := observed.layout.key) else None


class Waiting:
    """The stacks that are not full yet."""

    def __init__(self, *, are_cut: bool = False) -> None:
        self._are_cut, self._heights = are_cut, Counter[Hashable]()
        self.stacks = defaultdict[Hashable, list[Rows]](list)

    def add(self, all_groups: Sequence[AlikeGroups], form: Hashable, runs: Numbered) -> Iterator[list[Rows]]:
        """Add runs of one form at some groups, and yield each stack that this fills."""
        first = runs[0][1]
        own_size = next(iter(first.members.values())).values.size if self._are_cut else 0
        for groups in all_groups:
            scorer, size = groups.scorers[0], len(groups.scorers)
            height = height_for(len(first.members) * max(scorer.observations.size, own_size))
            is_open = scorer.form is not None and (size > 1 or len(runs) < FEW_RUNS or not first.is_plain)  # to others
            key, height = (scorer.form if is_open else scorer, form), height if is_open or first.is_plain else 1
            pieces = [slice(start, min(start + height, size)) for start in range(0, size, height)]
            if is_open and not (self._are_cut or first.is_plain) and scorer.comparison.takes_samples:
                height = max(height, height_for(HELD_OF_SAMPLES * scorer.observations.size))
            for (number, run), rows in product(runs, pieces):
                self.stacks[key].append(Rows(number, run, self._are_cut, groups, rows))
                self._heights[key] += rows.stop - rows.start
                if self._heights[key] + rows.stop - rows.start > height:  # the like of it would not fit again
                    del self._heights[key]
                    yield self.stacks.pop(key)
            if not is_open and self._heights.pop(key, 0):
                yield self.stacks.pop(key)


def _form_of(run: Run) -> Hashable:
    """Return what runs must have in common to be stacked."""
    if run.is_only_values:
        return run.is_plain
    _, layout, weights, bounds, _ = next(iter(run.members.values()))
    regular = layout is None or (layout.cells is None and layout.xy is None and weights is None)
    if not regular or run.facts.stream or run.summed or not (run.is_plain or layout is None):
        return id(run)
    return layout, bounds and bounds.level, run.is_plain
