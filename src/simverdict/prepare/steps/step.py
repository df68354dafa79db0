"""What a step is planned from, and the two kinds of step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from simverdict.data.arrays import Bools, Floats
from simverdict.data.copies import replaced
from simverdict.data.field import Axis, Coordinates, Field
from simverdict.errors import InputError
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.operation import Operation
from simverdict.prepare.pairing.layers import Layer
from simverdict.prepare.settings import Preparation
from simverdict.prepare.space.footprint import Footprint
from simverdict.prepare.steps.account import Account

if TYPE_CHECKING:
    from simverdict.prepare.quantity.derive import Derivation


class NotPaired(InputError):
    """A run's values show that it cannot be reduced over the observed points, though its coordinates allowed it."""


class NamedLayer(NamedTuple):
    """A mask or weights, with its name for messages."""

    name: str
    layer: Layer


@dataclass(frozen=True, eq=False)
class Reducing:
    """The reductions that wait for the end of the list."""

    todo: list["Derivation"]
    has: list["Derivation"]  # those whose form a run has already
    result: PreparedObservations | None  # what a run is compared with after them


@dataclass(frozen=True, eq=False)
class Side:
    """The observations or a run, as the steps so far have left them."""

    field: Field  # it has values only in a `FieldStep`, and at the end
    preparation: Preparation  # the settings that still apply
    observed: Field  # whose units, sense and clock both sides take
    circular: float | None = None  # the period of angles, in the observed units
    aggregated: bool = False  # whether `aggregate` merged any values
    reducing: Reducing | None = None
    whole_series: bool = False  # whether a series must have a value at all times that count
    weights: Floats | None = None  # of each value

    # Of a run alone.
    target: PreparedObservations | None = None  # whose points it is put on
    own_points: bool = False  # it is not to be paired with them
    unsure: bool = False  # only one side says where its rows are
    time: Axis | None = None  # before any step changed it
    reversed: bool = False  # its sign, so that its upper bound is now the lower
    footprint: Footprint | None = None  # of its own mean over area or time, where the observations are one already
    aligned: bool = False  # it is on the target's points
    impossible: Bools | None = None  # the target's points whose dates its calendar does not have

    # Of the observations alone.
    account: Account | None = None
    mask_layer: NamedLayer | None = None
    weight_layer: NamedLayer | None = None
    baseline: tuple[Coordinates, Floats] | None = None
    stored: Coordinates | None = None  # as the file has them
    unreduced: PreparedObservations | None = None  # just before the reductions

    @property
    def coords(self) -> Coordinates:
        """The coordinates that the values have now."""
        return self.field.coords

    def then(self, *operations: Operation, notes: tuple[str, ...] = (), **changes: Any) -> "Step":
        """Return the step that applies the operations, adds the notes and makes the changes to this side."""
        after = replace(self, **changes)
        coords = operations[-1].coords if operations else after.coords
        field = replace(after.field, coords=coords, notes=after.field.notes + notes)
        return Step(replace(after, field=field), operations)

    def with_field(self, field: Field) -> "Side":
        """Return this side with another field."""
        return replaced(self, field=field)

    def holding(self, coords: Coordinates, values: Floats, **changes: Any) -> "Side":
        """Return this side with other values, and the changes."""
        same = coords is self.coords and values is self.field.values
        side = self if same else self.with_field(replace(self.field, coords=coords, values=values))
        return replace(side, **changes) if changes else side


@dataclass(frozen=True)
class Step:
    """A step whose result's coordinates and facts are known before any value is read.

    Its operations say what they need whole, and which of their input they use.
    """

    after: Side
    operations: tuple[Operation, ...] = ()


@dataclass(frozen=True)
class FieldStep:
    """A step that needs the whole field, and whose values decide what follows. Later steps are planned after it."""

    apply: Callable[[Side], Side]
    loss: str = ""  # what the account of the observations calls the values that it leaves out
    again: bool = False  # its result goes through the list from the start


PlanStep = Callable[[Side], Step | FieldStep | None]
