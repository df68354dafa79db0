"""Planning a list of steps once for all sides with the same coordinates and facts, and carrying the plan out."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from operator import attrgetter

import numpy as np

from simverdict.data import limits
from simverdict.data.arrays import Floats
from simverdict.data.copies import replaced
from simverdict.data.field import LazyField
from simverdict.data.selection import Selection
from simverdict.errors import InputError
from simverdict.prepare.operation import Operation
from simverdict.prepare.quantity.conversion import meaning_of_name
from simverdict.prepare.steps.slabs import Slabs
from simverdict.prepare.steps.step import FieldStep, PlanStep, Side

_state_of = attrgetter(*(each.name for each in fields(Side) if each.name != "field"))


class NeedsWhole(Exception):
    """A step needs a whole series or field, so the values cannot be streamed."""


@dataclass(frozen=True)
class Stream:
    """A side after all steps, whose values are computed for one selection at a time."""

    _after: Side
    _part: Callable[[Selection], tuple[Floats, tuple[str, ...]]]
    _notes: dict[str, None]

    @property
    def side(self) -> Side:
        """The side without values, and with the reader's notes on all that has been read."""
        field = self._after.field
        return replace(self._after, field=replace(field, notes=(*self._notes, *field.notes)))

    def read(self, wanted: Selection) -> Floats:
        """Return the flat values of a selection of the result."""
        values, notes = self._part(wanted)
        self._notes.update(dict.fromkeys(notes))
        return values


@dataclass(frozen=True)
class _Plan:
    """The steps from one place in the list to the next `FieldStep`, or to the end."""

    before: Side  # holds on to all that the plan is known by
    slabs: Slabs
    after: Side
    last: FieldStep | None
    following: int  # where the list goes on


class Planner:
    """Takes sides through a list of steps. It keeps the latest `remembered` plans for each stretch of the list."""

    def __init__(self, steps: Sequence[PlanStep], slab_values: int = limits.SLAB_VALUES, remembered: int = 1) -> None:
        self._steps, self._slab_values, self._remembered = steps, slab_values, remembered
        self._plans: dict[tuple[int, int], dict[Hashable, _Plan]] = {}

    def through(self, side: Side, source: LazyField | None = None) -> Side:
        """Return a side after all steps, with its values. These come from the `source`, or else from its field."""
        start = rounds = 0
        while start < len(self._steps):
            source = source or LazyField(side.field)
            plan = self._plan(side, start, rounds)
            watch, is_new_run = side.account.watch if side.account else None, start == 0 and side.target is not None
            values, notes = plan.slabs.prepared(source, watch, refuse_empty=is_new_run)
            notes = side.field.notes + notes + plan.after.field.notes
            field = replaced(plan.after.field, values=values, variable=side.field.variable, notes=notes)
            side = plan.after.with_field(field)
            source, start = None, plan.following
            del values, field  # a `FieldStep` may have no further use for them
            if plan.last:
                side = plan.last.apply(side)
                if side.account and plan.last.loss:
                    side.account.after(plan.last.loss, side.field.values)
                if plan.last.again:
                    start, rounds = 0, rounds + 1
        return side

    def of_members(self, side: Side, source: LazyField, most: int) -> Side:
        """Return the `side` of one member after all steps, with the values of all in the source, `[member, point]`."""
        plan = self._plan(side, 0, 0)
        if plan.last or not plan.after.aligned:
            raise InputError("Its members' values decide their steps.")
        values, notes = plan.slabs.of_members(source, most), side.field.notes + plan.after.field.notes
        field = replaced(plan.after.field, values=values, variable=side.field.variable, notes=notes)
        return plan.after.with_field(field)

    def stream(self, side: Side, source: LazyField) -> Stream:
        """Plan all the steps for a source whose result is too large to hold.

        Raises `NeedsWhole` if a step cannot work on a part of the values.
        """
        plan = self._plan(side, 0, 0)
        if plan.last or not plan.slabs.is_piecewise:
            raise NeedsWhole
        return Stream(plan.after, partial(plan.slabs.part, source), dict.fromkeys(side.field.notes))

    def _plan(self, side: Side, start: int, rounds: int) -> _Plan:
        plans, key = self._plans.setdefault((rounds, start), {}), _key(side)
        is_new = key not in plans
        plans[key] = plan = plans.pop(key, None) or self._new_plan(side, start)
        while is_new and len(plans) > self._remembered and not _are_small_leads(plans.values()):
            del plans[next(iter(plans))]
        return plan

    def _new_plan(self, side: Side, start: int) -> _Plan:
        name = meaning_of_name(side.field.variable)
        before = side = replace(side, field=replace(side.field, values=np.zeros(0), variable=name, notes=()))
        operations: list[Operation] = []
        last, following = None, len(self._steps)
        for at in range(start, len(self._steps)):
            step = self._steps[at](side)
            if isinstance(step, FieldStep):
                last, following = step, at + 1
                break
            if step:
                side = step.after
                operations += step.operations
        return _Plan(before, Slabs(operations, self._slab_values), side, last, following)


def _are_small_leads(plans: Collection[_Plan]) -> bool:
    """Tell whether to keep more plans than usual, since each forecast goes through those of all its leads."""
    are_leads = all(axis and axis.at_one_lead for axis in (plan.before.coords.axis("time") for plan in plans))
    return are_leads and sum(plan.before.coords.size + plan.after.coords.size + 10_000 for plan in plans) <= 4_000_000


def _key(side: Side) -> Hashable:
    """Return all that a plan can depend on. Readers hand out one object for equal coordinates, so identity will do."""
    field = side.field
    facts = field.units, field.standard_name, field.difference, field.circular, field.statistic, field.of_daily
    state = map(id, _state_of(side))
    return id(field.coords), meaning_of_name(field.variable), facts, *state
