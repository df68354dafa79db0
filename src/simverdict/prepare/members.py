"""Reading all the members of a run as one array, and taking them through the steps together."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from simverdict.data.copies import replaced
from simverdict.data.field import Coordinates, Hints, LazyField, shared
from simverdict.errors import InputError
from simverdict.prepare.reading import RunReader
from simverdict.prepare.runs import Fault, PreparedRun
from simverdict.prepare.steps.step import Side

HELD = 1 / 64  # values for each byte of `memory`


class MemberReader(RunReader):
    """Gives the members that `by` names as one run with values `[member, point]`, where their file's format can.

    Each member has its own faults and notes. So whatever could give one of them either is a fault of them all, after
    which they are to be read one by one.
    """

    @cached_property
    def _hints(self) -> Hints:
        observed = self.observed
        is_plain = observed.compare == "paired" and not (observed.streamed or observed.doubted_extent)
        return replace(observed.hints(), all_members=is_plain and not self.preparation.derive)

    def _prepared(self, name: str | None, source: LazyField) -> PreparedRun:
        if not (labels := source.header.members):
            return super()._prepared(name, source)
        one = replaced(source.header, coords=_of_one_member(source.header.coords), members=())
        side = Side(one, self.preparation, self.observed.as_read, target=self.observed)
        side = self._planner.of_members(side, source, int(HELD * self.preparation.memory_bytes))
        stack, order = side.field.values, sorted(range(len(labels)), key=lambda at: by_number(labels[at]))
        stack = stack if order == sorted(order) else stack[order]
        if self.observed.categories:
            stack = stack.astype(np.float64, copy=False)
        run = self._finished(name, LazyField(one), side.holding(side.coords, stack[0]))
        rows = [self._as_compared(one, row) for row in stack]
        return replaced(
            run,
            values=np.array(rows) if self.observed.categories else stack,
            notes=tuple(dict.fromkeys(run.notes + self._odd_zeros(stack))),
            members=tuple(labels[at] for at in order),
        )

    def _is_copy(self, run: PreparedRun | Fault, tolerance: float) -> bool:
        if isinstance(run, Fault) or not run.members:
            return super()._is_copy(run, tolerance)
        return any(RunReader._is_copy(self, replace(run, values=row), tolerance) for row in run.values)


def by_number(label: str) -> tuple[int, str]:
    """Return the key by which members are ordered, under which 9 comes before 10."""
    return len(label), label


@lru_cache(maxsize=64)
def _of_one_member(coords: Coordinates) -> Coordinates:
    if not (axes := tuple(axis for axis in coords.axes if axis.role != "member")):
        raise InputError("Each member is a single value.")
    return shared(replace(coords, axes=axes))
