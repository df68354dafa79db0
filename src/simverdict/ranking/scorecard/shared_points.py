"""The rule of the same points: scores on different points cannot be compared, so all ranked runs share theirs."""

import math
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simverdict.data import units
from simverdict.data.arrays import Bools
from simverdict.data.wording import count
from simverdict.errors import StudyError, TooLittleData
from simverdict.prepare.observed import MIN_POINTS, PreparedObservations
from simverdict.prepare.sample import Bits
from simverdict.prepare.space.footprint import IN_TIME, Footprint
from simverdict.ranking.scoring.gaps import ALL_GAPS, NO_GAPS
from simverdict.ranking.scoring.point_sets import Points, size_of
from simverdict.ranking.scoring.target import can_be_scored

REASONS_SHOWN = 3
BYTES_AT_ONCE = 1 << 21  # of a set of points, where they are counted one by one
ABSENT = "It has no value here."
# Below these, a wrong distribution comes out closest by luck too often: beside runs twice as long, and ten times.
FEWEST_VALUES, FEWEST_BESIDE_LONG_RUNS = 20, 100


class RunStatus(NamedTuple):
    """A run at one group, as it was evaluated."""

    name: str
    is_reference: bool
    reason: str | None  # why it failed
    gaps: bytes | None
    notes: Sequence[str] = ()
    size: int = 0  # of a run that is not lined up with the observed points
    units: str | None = None  # its own, where the observations state none
    impossible: bytes = b""  # the observed dates that its calendar lacks, which are left out for all
    members: str = ""  # see `Evaluation`
    footprint: Sequence[float] = ()  # a `Footprint`, where it took its own mean over area or time
    circular: float | None = None  # the period, if either side holds angles

    @property
    def is_usable(self) -> bool:
        """Whether the run has any value here."""
        return self.reason is None and self.gaps != ALL_GAPS


class SharedPoints(NamedTuple):
    """The points of one group on which runs are ranked, and the runs that lack them."""

    gaps: bytes  # the observed points that are not shared
    size: int  # how many are
    candidates: int  # how many points at least half of the usable runs have
    incomplete: dict[str, str]  # name to reason
    costs: dict[str, int]  # the ranked runs that lack candidate points, and how many
    fullest: dict[str, int]  # the run with the most points that are no candidates, and how many
    circular: float | None = None  # the period, if the observations or any run say that they are angles


class _Usable(NamedTuple):
    """What the choice of points needs to know of the runs that could be ranked."""

    runs: list[RunStatus]
    names_with: dict[bytes, list[str]]  # each set of gaps
    voters: dict[bytes, list[str]]  # those of them that have a say
    absent: dict[str, str]  # the other runs that are incomplete on any points, and why
    impossible: set[bytes]
    circular: float | None
    has_own_points: bool  # whether any is not lined up
    references: list[RunStatus]
    has_gaps: bool  # whether any of them or any reference lacks a point


@dataclass(frozen=True)
class RunsAtGroup:
    """The runs at one or more groups, in order of name. Those `without_say` do not choose the candidates."""

    runs: Sequence[RunStatus]
    min_coverage: float
    without_say: Container[str] = ()

    @cached_property
    def _usable(self) -> _Usable:
        runs = self.runs
        usable = [each for each in runs if each.is_usable and not each.is_reference]
        if not usable:
            is_absent = {each.gaps for each in runs if not each.is_reference} == {ALL_GAPS}
            raise TooLittleData("No run has a value there." if is_absent else nothing_to_rank(runs))
        _refuse_mixed_units(runs)
        smaller = _of_less_time(runs) | _of_smaller_area(runs) if any(each.footprint for each in runs) else {}
        usable = [each for each in usable if each.name not in smaller]
        names_with: dict[bytes, list[str]] = {}
        for each in usable:
            if each.gaps is not None:
                names_with.setdefault(each.gaps, []).append(each.name)
        return _Usable(
            usable,
            names_with,
            {gaps: [name for name in names if name not in self.without_say] for gaps, names in names_with.items()},
            smaller | {each.name: ABSENT for each in runs if each.gaps == ALL_GAPS},
            {each.impossible for each in usable} - {b""},
            next((each.circular for each in usable if each.circular), None),
            any(each.size for each in usable),
            [each for each in runs if each.is_reference],
            any((each.gaps or each.impossible) and each.is_usable for each in runs),
        )

    def shared_points(self, points: Points, *, must_rank_most: bool = True) -> SharedPoints:
        """Choose the shared points of a group, and the runs that have them."""
        usable, names_with, voters, absent, impossible, circular, _, references, has_gaps = self._usable
        if not has_gaps:  # which needs no sets of points
            too_short, first = self._too_short(points.size), names_with.get(NO_GAPS, [])[:1]
            return SharedPoints(
                NO_GAPS, points.size, points.size, too_short | absent, {}, dict.fromkeys(first, 0), circular
            )
        possible = points.all.copy()
        for dates in impossible:
            possible &= ~points.of(dates)
        candidates = possible & ~_lacked_by_most(voters, points)
        total = size_of(candidates)
        lacked = {gaps: size_of(points.of(gaps) & candidates) for gaps in names_with}

        shared, shared_by_all = candidates.copy(), candidates.copy()
        incomplete: dict[str, str] = {}
        costs: dict[str, int] = {}
        for gaps in sorted(filter(lacked.get, lacked), key=lambda gaps: (lacked[gaps], names_with[gaps][0])):
            lacking = points.of(gaps) & candidates
            shared_by_all &= ~lacking
            remaining = shared & ~lacking
            if size_of(remaining) >= self.min_coverage * total * (1 - 1e-12):
                shared = remaining
                costs |= dict.fromkeys(names_with[gaps], lacked[gaps])
            else:
                reason = _why_incomplete(points, lacking, candidates, size_of(shared_by_all))
                incomplete |= dict.fromkeys(names_with[gaps], reason)
        if 2 * len(incomplete) > len(usable) and (must_rank_most or len(incomplete) == len(usable)):
            raise (StudyError if must_rank_most else TooLittleData)(
                _mostly_incomplete(incomplete, len(usable), size_of(shared_by_all), total)
            )
        size = size_of(shared)
        if size < points.size and not can_be_scored(points.observed.values[points.held(shared)]):
            raise TooLittleData(
                f"The runs share {size:,} observed points, and a ranking needs at least {MIN_POINTS} whose "
                "values differ. Check that the runs cover the same period or area as the observations."
            )

        incomplete |= _incomplete_references(references, points, shared) | self._too_short(size) | absent
        beyond = {
            names[0]: size_of(possible & ~(points.of(gaps) | candidates)) for gaps, names in voters.items() if names
        }
        fullest = dict(sorted(beyond.items(), key=lambda item: (-item[1], item[0]))[:1])
        return SharedPoints(points.as_gaps(points.all & ~shared), size, total, incomplete, costs, fullest, circular)

    def _too_short(self, shared: int) -> dict[str, str]:
        return _too_short(self._usable.runs, shared, self.min_coverage) if self._usable.has_own_points else {}


def _too_short(usable: Sequence[RunStatus], shared: int, min_coverage: float) -> dict[str, str]:
    """Find the runs that are compared on points of their own, and have few values where most have many."""
    usual = sorted(each.size or shared for each in usable)[len(usable) // 2]
    fewest = min(FEWEST_VALUES, math.ceil(usual / 2))
    # Against few observations every run's score is unsure, and a short one is at no great advantage.
    wanted = min(FEWEST_BESIDE_LONG_RUNS, usual // 10, shared // 2)
    needed = max(fewest, math.ceil(min_coverage * wanted - 1e-9))
    return {
        each.name: f"It has {count(each.size, 'value')} where the median run has {usual:,}, and could come closest by "
        f"luck. It needs at least {needed}."
        + (f" `min_coverage: {_coverage(each.size, wanted)}` would include it." if each.size >= fewest else "")
        for each in usable
        if 0 < each.size < needed
    }


def _of_smaller_area(runs: Sequence[RunStatus]) -> dict[str, str]:
    """Find the runs whose mean or distribution lacks cells that another's has. Stop if they are half or more."""
    footprints = {each.name: Footprint(*each.footprint) for each in runs if each.footprint and each.is_usable}
    footprints = {name: own for name, own in footprints.items() if own.cells}
    simulations = [each.name for each in runs if each.name in footprints and not each.is_reference]
    fullest_by_grid = {footprints[name][1:3]: name for name in sorted(simulations, key=footprints.__getitem__)}
    lined_up = {each.name for each in runs if not each.size}
    reasons = {}
    for name, footprint in footprints.items():
        if footprint.of_distribution and name in lined_up:  # the rule of the same points covers it
            continue
        what, remedy = "`area_mean`", "Set a `mask` of the cells that the observations cover."
        if footprint.of_distribution:
            what, remedy = "distribution", "Look for a lost tile or partition, or set `align: position` to rank it."
        for other in fullest_by_grid.values():
            if footprint.falls_short_of(footprints[other]):
                reasons[name] = (
                    f"Its {what} is over {1 - footprint.area / footprints[other].area:.0%} less area than that of "
                    f"{other}, so it is of another region. {remedy}"
                )
    short = [name for name in simulations if name in reasons]
    if short and 2 * len(short) >= len(simulations):
        raise StudyError(f"The runs do not cover the same area. {short[0]}: {reasons[short[0]]}")
    return reasons


def _of_less_time(runs: Sequence[RunStatus]) -> dict[str, str]:
    """Find the runs whose mean over time covers less than that of most runs which start when they do."""
    footprints = {each.name: Footprint(*each.footprint) for each in runs if each.footprint and each.is_usable}
    durations: dict[float, list[float]] = {}
    for each in runs:
        if (own := footprints.get(each.name)) and own.duration and not each.is_reference:
            durations.setdefault(own.start, []).append(own.duration)
    usual = {start: sorted(own)[len(own) // 2] for start, own in durations.items()}
    return {
        name: f"Its values cover {1 - own.duration / usual[own.start]:.0%} less time than those of most runs that "
        "start when it does, so what it derives is of other times. Set `period` to the times of the observations."
        for name, own in footprints.items()
        if 0 < own.duration < (1 - IN_TIME) * usual.get(own.start, 0)
    }


def _refuse_mixed_units(runs: Sequence[RunStatus]) -> None:
    first_in: dict[str, str] = {}
    for each in runs:
        if (unit := each.units) and unit not in first_in:
            for other, name in first_in.items():
                if units.differ(unit, other):
                    raise StudyError(
                        f"{name} is in {other} and {each.name} is in {unit}, but the observations state no units to "
                        "convert them to. Give `observed` its `units`; or, if a source has a `threshold`, make one "
                        "source for each of the `units`."
                    )
            first_in[unit] = each.name


def _lacked_by_most(names_with: dict[bytes, list[str]], points: Points) -> Bits:
    """Return the points that over half of the runs lack."""
    half, found = sum(map(len, names_with.values())) // 2, points.of(NO_GAPS)
    if sum(len(names) for gaps, names in names_with.items() if gaps) <= half:
        return found
    if len(names_with) == 1:
        return points.of(next(iter(names_with)))
    for start in range(0, found.size, BYTES_AT_ONCE):
        part = slice(start, start + BYTES_AT_ONCE)
        lacking_runs = np.zeros(8 * found[part].size, dtype=np.int32)
        for gaps, names in names_with.items():
            lacking_runs += np.unpackbits(points.of(gaps)[part]) * np.int32(len(names))
        found[part] = np.packbits(lacking_runs > half)
    return found


def _why_incomplete(points: Points, lacking: Bits, candidates: Bits, would_share: int) -> str:
    total, observed, remedies = size_of(candidates), points.observed, []
    # A sample does not show where a gap begins.
    if not observed.streamed and (period := _period_avoiding(observed, points.held(lacking), points.held(candidates))):
        remedies.append(f"`period: [{period[0]}, {period[1]}]`")
    if would_share >= MIN_POINTS:
        remedies.append(f"`min_coverage: {_coverage(would_share, total)}`")
    remedy = f" {' or '.join(remedies)} would include it." if remedies else ""
    return f"It lacks {points.describe(lacking)} of the {total:,} points that most runs have.{remedy}"


def _period_avoiding(observed: PreparedObservations, lacking: Bools, candidates: Bools) -> tuple[str, str] | None:
    avoided = lacking.copy()
    if observed.layout.axes[0] == "time":
        # The observations may go on long before or after the runs, and a period there would hold nothing.
        avoided[: candidates.argmax()] = True
        avoided[candidates.size - candidates[::-1].argmax() :] = True
    return observed.period_without(avoided)


def _coverage(shared: int, total: int) -> str:
    """Spell a share, rounded down to two digits that tell it from 0 and from 1."""
    share = shared / total
    digits = 1 - math.floor(math.log10(min(share, 1 - share)))
    return f"{math.floor(share * 10**digits) / 10**digits:.{digits}f}"


def _incomplete_references(runs: Sequence[RunStatus], points: Points, shared: Bits) -> dict[str, str]:
    reasons = {}
    for each in runs:
        if each.is_reference and each.gaps and (lacking := points.of(each.gaps) & shared).any():
            reasons[each.name] = f"This reference lacks {points.describe(lacking)} of the shared points."
    return reasons


def _mostly_incomplete(incomplete: dict[str, str], usable: int, shared_by_all: int, total: int) -> str:
    name, reason = next(iter(incomplete.items()))
    remedy = (
        f"`min_coverage: {_coverage(shared_by_all, total)}` would rank all on the {shared_by_all:,} points they share."
        if shared_by_all >= MIN_POINTS
        else "No setting would rank them all, as they share too few points."
    )
    return (
        f"{len(incomplete):,} of {usable:,} runs lack points that most of the others have, so a ranking would leave "
        f"out more than half. {remedy} The most complete of them is {name}: {reason}"
    )


def nothing_to_rank(runs: Sequence[RunStatus]) -> str:
    """Say why none of the runs can be used, giving the commonest reasons."""
    simulations = [each for each in runs if not each.is_reference]
    if not simulations:
        return "There is no simulation to rank."
    first_with = {each.reason or ABSENT: each.name for each in reversed(simulations)}
    lines = [
        f"\n  {first_with[reason]}{f' and {runs - 1:,} more' if runs > 1 else ''}: {reason}"
        for reason, runs in Counter(each.reason or ABSENT for each in simulations).most_common(REASONS_SHOWN)
    ]
    return f"No simulation could be used, of {len(simulations):,}:{''.join(lines)}"
