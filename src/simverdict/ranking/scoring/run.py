"""A run: its members, lined up with one observed field. A plain run has one member."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simverdict.data import units
from simverdict.data.arrays import Bools, Floats, Where, given, pick
from simverdict.data.copies import replaced
from simverdict.data.field import ALL_MEMBERS
from simverdict.measures.comparisons import Member
from simverdict.measures.sums import Bounds
from simverdict.prepare.members import by_number
from simverdict.prepare.runs import Fault, PreparedRun
from simverdict.ranking.scoring.target import Group

PLAIN = ""  # the label of a plain run's one member
# Beyond this many times the largest observation, the higher moments overflow.
BLOWN_UP = 1e40
FEWEST_VALUES = 0.5  # of the median member's, where members are not lined up with the observed points
_NO_VALUES = np.zeros(0)


class ReadMember(NamedTuple):
    """One member after the steps, with its interval; or why it cannot be used."""

    prepared: PreparedRun | Fault
    bounds: Bounds | None = None


@dataclass(frozen=True, eq=False)
class MemberStack(Mapping[str, Member]):
    """Members that are the rows of one array, at the observed points."""

    labels: tuple[str, ...]
    rows: Floats  # perhaps float32

    def __getitem__(self, label: str) -> Member:
        return self._by_label[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _by_label(self) -> dict[str, Member]:
        return dict(zip(self.labels, map(Member, self.rows), strict=True))

    def at(self, points: Where) -> "MemberStack":
        """Return the members at some of the points."""
        return MemberStack(self.labels, pick(self.rows, points))


@dataclass(frozen=True, eq=False)
class Run:
    """The members of one run that can be used, at the points of an observed field or of one of its groups."""

    facts: PreparedRun  # what its members have in common, without their values
    members: Mapping[str, Member]
    set_aside: dict[str, str]  # each other member, and why
    lacking: Bools | None = None  # at a group: the points that it lacks, if any
    streamed_gaps: tuple[bytes, bytes] | None = None  # beyond the sample: those points, and the impossible dates
    summed: Sequence["Run | Fault"] = ()  # a streamed run at each group, once all its points have been read

    @property
    def part(self) -> str | None:
        """The run's name within its file; None where the file is one run."""
        return self.facts.part

    @property
    def is_plain(self) -> bool:
        """Whether it was given as one set of values, and not as members."""
        return len(self.members) == 1 and PLAIN in self.members and not self.set_aside

    @property
    def is_only_values(self) -> bool:
        """Whether its members are just values at the observed points, without intervals or sums."""
        if isinstance(self.members, MemberStack):
            return True
        return self.facts.aligned and not self.summed and next(iter(self.members.values())).bounds is None

    @property
    def reasons(self) -> dict[str, str]:
        """Each member's label, and why it was set aside if it was."""
        return dict.fromkeys(self.members, "") | self.set_aside

    @property
    def size(self) -> int:
        """The number of values in all its members."""
        if isinstance(self.members, MemberStack):
            return self.members.rows.size
        return sum([each.values.size for each in self.members.values()])

    @property
    def arrays(self) -> list[Floats]:
        """All the values that it holds, bounds included."""
        if isinstance(self.members, MemberStack):
            return list(self.members.rows)
        return [array for each in self.members.values() for array in (each.values, *(each.bounds or ())[:2])]

    def with_arrays(self, moved: Callable[[Floats], Floats]) -> "Run":
        """Return the run with all the values that it holds somewhere else."""
        if isinstance(self.members, MemberStack):
            return replaced(self, members=MemberStack(self.members.labels, moved(self.members.rows)))
        members = {}
        for label, each in self.members.items():
            bounds = each.bounds and Bounds(moved(each.bounds.lower), moved(each.bounds.upper), each.bounds.level)
            members[label] = each._replace(values=moved(each.values), bounds=bounds)
        return replaced(self, members=members)

    @property
    def values(self) -> Floats:
        """The members' mean, NaN where it lacks a point; or its first member's values if it is not lined up."""
        if isinstance(self.members, MemberStack):
            return np.add.reduce(self.members.rows, dtype=np.float64) / len(self.members)
        first, *others = (each.values for each in self.members.values())
        if not others or not self.facts.aligned:
            return first
        return sum(others, first.astype(np.float64, copy=False)) / len(self.members)

    @cached_property
    def gaps(self) -> tuple[Bools, Bools] | None:
        """The points that any of its members lacks, and those that all do: one array, if they lack the same."""
        if isinstance(self.members, MemberStack):
            some = np.isnan(np.maximum.reduce(self.members.rows))
            every, points = some, some.nonzero()[0]
            if not (missing := np.isnan(self.members.rows.take(points, axis=1))).all():
                every = some.copy()
                every[points] = missing.all(axis=0)
        elif not self.facts.aligned:
            return None
        else:
            first, *others = self.members.values()
            some = every = np.isnan(first.values)
            for missing in (np.isnan(each.values) for each in others):
                some, every = some | missing, every & missing
        if not some.any():
            return None
        return some, some if some is every or np.array_equal(some, every) else every

    def at(self, group: Group, min_coverage: float) -> "Run | Fault":
        """Return the run at one group of its field, with the members that count there.

        A member that lacks points that most others have is set aside, and so cannot help by what it lacks.
        """
        members: Mapping[str, Member]
        if isinstance(self.members, MemberStack):
            members = self.members.at(group.points)
        else:
            members = {label: member.at(group.points) for label, member in self.members.items()}
        if self.gaps is None:
            return Run(self.facts, members, self.set_aside)
        lacking, everywhere = (each[group.points] for each in self.gaps)
        if self.gaps[0] is self.gaps[1] or np.count_nonzero(~lacking) >= min_coverage * np.count_nonzero(~everywhere):
            return Run(self.facts, members, self.set_aside, lacking if lacking.any() else None)
        lacking, reasons = _shared_points(members, group, min_coverage)
        kept, lost = {at: each for at, each in members.items() if at not in reasons}, self.set_aside | reasons
        return _failure(self.part, lost, len(kept)) or Run(self.facts, kept, lost, lacking if lacking.any() else None)


def make_run(part: str | None, read: Mapping[str, ReadMember], largest_observed: float) -> Run | Fault:
    """Gather the members of one run, setting aside those that failed, blew up or are far shorter than the rest."""
    if ALL_MEMBERS in read and isinstance(together := read[ALL_MEMBERS].prepared, PreparedRun):
        facts = replaced(together, part=part, values=_NO_VALUES, members=())
        return Run(facts, MemberStack(together.members, together.values), {})
    usable: dict[str, PreparedRun] = {}
    lost: dict[str, str] = {}
    for label in sorted(read, key=by_number):
        prepared = read[label].prepared
        if isinstance(prepared, Fault):
            lost[label] = prepared.reason
        elif reason := blow_up(prepared.values, largest_observed):
            lost[label] = reason
        else:
            usable[label] = prepared
    if len(usable) > 1:
        if reason := _mismatch(usable):
            return Fault(part, reason)
        lost |= _too_short(usable)
        usable = {label: each for label, each in usable.items() if label not in lost}
    if fault := _failure(part, lost, len(usable)):
        return fault
    notes = tuple(dict.fromkeys(note for each in usable.values() for note in each.notes))
    footprint = min((each.footprint for each in usable.values() if each.footprint), default=None)
    facts = replaced(next(iter(usable.values())), part=part, notes=notes, values=_NO_VALUES, footprint=footprint)
    members = {at: Member(each.values, each.layout, each.weights, read[at].bounds) for at, each in usable.items()}
    return Run(facts, members, lost)


def _failure(part: str | None, lost: dict[str, str], kept: int) -> Fault | None:
    """Fail a run that has lost half of its members, since a few lucky survivors must not stand for it."""
    if len(lost) < kept:
        return None
    label = min(lost, key=by_number)
    if not kept and len(set(lost.values())) == 1:
        return Fault(part, lost[label])
    total = len(lost) + kept
    return Fault(part, f"{len(lost):,} of its {total:,} members are unusable. The first is {label}: {lost[label]}")


def blow_up(values: Floats, largest_observed: float) -> str | None:
    """Say so if values are too large for their moments to be taken."""
    if float(np.finfo(values.dtype).max) <= BLOWN_UP * largest_observed:  # readers refuse infinity
        return None
    from simverdict.kernels.sorting import span_each

    span_each(given(values)[None], span := np.empty((1, 2)))
    if (extreme := max(-span[0, 0], span[0, 1])) > BLOWN_UP * largest_observed:
        return f"Its values reach {extreme:.3g} in size: the run blew up."
    return None


def _mismatch(members: dict[str, PreparedRun]) -> str | None:
    first = next(iter(members.values()))
    for label, each in members.items():
        if each.units and first.units and units.differ(each.units, first.units):
            return f"Its members are in {first.units} and {each.units}. Give `observed` its `units`."
        if each.aligned != first.aligned:
            return f"Some of its members are on the observed grid, and others, such as {label}, are not."
    return None


def _too_short(members: dict[str, PreparedRun]) -> dict[str, str]:
    usual = np.median([each.values.size for each in members.values()])
    return {
        label: f"It has {each.values.size:,} values where the median member has {usual:,.0f}."
        for label, each in members.items()
        if each.values.size < FEWEST_VALUES * usual
    }


def _shared_points(members: Mapping[str, Member], group: Group, min_coverage: float) -> tuple[Bools, dict[str, str]]:
    """Return the points that a run lacks, by the rule for runs, and why each member that costs too many is left out."""
    gaps = {label: np.isnan(member.values) for label, member in members.items()}
    lacking, reasons = 2 * np.count_nonzero(list(gaps.values()), axis=0) > len(gaps), dict[str, str]()
    candidates = ~lacking
    needed = min_coverage * np.count_nonzero(candidates) * (1 - 1e-12)
    for label in sorted(gaps, key=lambda label: np.count_nonzero(gaps[label] & candidates)):
        if np.count_nonzero(~(lacking | gaps[label])) >= needed:
            lacking = lacking | gaps[label]
        else:
            reasons[label] = f"It lacks {group.observed.describe_gap(gaps[label] & candidates)} that most members have."
    return lacking, reasons
