"""Runs that are more than one set of values: several members, or an interval about their values."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from simverdict.data import units
from simverdict.data.arrays import Floats
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.runs import Fault, PreparedRun

# Beyond this many times the largest observation, the higher moments overflow.
BLOWN_UP = 1e40
FEWEST_VALUES = 0.5  # of the median member's, where members are not lined up with the observed points


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble(PreparedRun):
    """If it is lined up, its `values` are the members' mean. Otherwise they are its first member's."""

    members: dict[str, PreparedRun]
    set_aside: dict[str, str]  # each other member, and why


@dataclass(frozen=True, eq=False, kw_only=True)
class RunWithInterval(PreparedRun):
    lower: Floats
    upper: Floats
    level: float


def as_plain(run: PreparedRun, **changes: Any) -> dict[str, Any]:
    return {each.name: getattr(run, each.name) for each in fields(PreparedRun)} | changes


def members_of(run: PreparedRun) -> list[PreparedRun]:
    return list(run.members.values()) if isinstance(run, Ensemble) else [run]


def arrays_of(run: PreparedRun) -> list[Floats]:
    """All the values that it holds."""
    if isinstance(run, Ensemble):
        return [run.values, *(array for member in run.members.values() for array in arrays_of(member))]
    return [run.values, run.lower, run.upper] if isinstance(run, RunWithInterval) else [run.values]


def blow_up(run: PreparedRun, largest_observed: float) -> str | None:
    extreme = float(max(-run.values.min(), run.values.max()))
    if np.isnan(extreme):
        extreme = float(max(-np.nanmin(run.values), np.nanmax(run.values)))
    return (
        f"Its values reach {extreme:.3g} in size: the run blew up." if extreme > BLOWN_UP * largest_observed else None
    )


def make_ensemble(
    part: str | None, members: Mapping[str, PreparedRun | Fault], observed: PreparedObservations, min_coverage: float
) -> Ensemble | Fault:
    """A member that failed, or lacks points that the others have, is set aside, and so cannot help by what it lacks.

    Nor may a few lucky survivors stand for a run, so one that loses half of its members fails.
    """
    largest, labels = float(np.abs(observed.values).max()), sorted(members, key=lambda label: (len(label), label))
    reasons = {at: run.reason if isinstance(run := members[at], Fault) else blow_up(run, largest) for at in labels}
    usable = {at: run for at in labels if not reasons[at] and isinstance(run := members[at], PreparedRun)}
    first = next(iter(usable.values()), None)
    for label, run in usable.items():
        if first and run.units and first.units and units.differ(run.units, first.units):
            return Fault(part, f"Its members are in {first.units} and {run.units}. Give `observed` its `units`.")
        if first and run.aligned != first.aligned:
            return Fault(part, f"Some of its members are on the observed grid, and others, such as {label}, are not.")
    lacking = None
    if first and first.aligned:
        lacking = _shared_points(usable, reasons, observed, min_coverage)
    elif first:
        usual = np.median([run.values.size for run in usable.values()])
        short = {at: run.values.size for at, run in usable.items() if run.values.size < FEWEST_VALUES * usual}
        reasons |= {
            at: f"It has {size:,} values where the median member has {usual:,.0f}." for at, size in short.items()
        }
    kept, lost = (
        {at: run for at, run in usable.items() if not reasons[at]},
        {at: why for at, why in reasons.items() if why},
    )
    if len(lost) >= len(kept):
        label, reason = next(iter(lost.items()))
        if not kept and len(set(lost.values())) == 1:
            return Fault(part, reason)
        return Fault(part, f"{len(lost):,} of its {len(labels):,} members are unusable. The first is {label}: {reason}")
    notes = tuple(dict.fromkeys(note for run in kept.values() for note in run.notes))
    plain = as_plain(next(iter(kept.values())), part=part, notes=notes)
    if lacking is not None:
        plain["values"] = np.where(lacking, np.nan, sum(run.values for run in kept.values()) / len(kept))
    return Ensemble(**plain, members=kept, set_aside=lost)


def _shared_points(
    members: dict[str, PreparedRun], reasons: dict[str, str | None], observed: PreparedObservations, min_coverage: float
) -> np.ndarray:
    """The points that the run lacks, by the rule for runs. Members that are set aside get their reason."""
    gaps = {label: np.isnan(run.values) for label, run in members.items()}
    lacking = 2 * np.count_nonzero(list(gaps.values()), axis=0) > len(gaps)
    candidates, needed = ~lacking, min_coverage * np.count_nonzero(~lacking) * (1 - 1e-12)
    for label in sorted(gaps, key=lambda label: np.count_nonzero(gaps[label] & candidates)):
        if np.count_nonzero(~(lacking | gaps[label])) >= max(needed, 1):
            lacking = lacking | gaps[label]
        else:
            reasons[label] = f"It lacks {observed.describe_gap(gaps[label] & candidates)} that most members have."
    return lacking
