"""The files of one run, each with its axes in the same order."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from simverdict.data import units
from simverdict.data.arrays import Floats
from simverdict.data.field import Axis, Coordinates, Field, LazyField, Scope
from simverdict.data.selection import Selection
from simverdict.errors import InputError
from simverdict.prepare.operation import Operation, arranging, pointwise


@dataclass(frozen=True)
class Piece:
    """One file of a run, or the files of one tile."""

    name: str  # for messages
    header: Field
    stored: LazyField
    arrange: Operation

    @classmethod
    def of(cls, name: str, stored: LazyField, varying: Sequence[str] = ()) -> "Piece":
        """Return the piece of a field. Its one date, level or station is an axis if that role is `varying`."""
        coords = stored.header.coords
        added = tuple(axis for axis in coords.fixed if axis.role in varying and coords.axis(axis.role) is None)
        if added:
            fixed = tuple(axis for axis in coords.fixed if axis not in added)
            coords = replace(coords, axes=(*added, *coords.axes), fixed=fixed)
        arrange = arranging(coords) or pointwise(coords, lambda _: lambda values: values)
        return cls(name, replace(stored.header, coords=arrange.coords), stored, arrange)

    @property
    def times(self) -> tuple[float, float]:
        """Its first and its last time, by which pieces are ordered; zeros if it has none."""
        time = self.header.coords.axis("time")
        return (time.coordinates.min(), time.coordinates.max()) if time else (0, 0)

    def read(self, selection: Selection, scope: Scope, unit: str | None) -> tuple[Floats, tuple[str, ...]]:
        """Return the values of a selection in the given units, and the reader's notes."""
        used, added = self.arrange.uses(selection), len(selection) - len(self.stored.header.coords.axes)
        read = self.stored.fetch or self.stored.read  # `read` would keep each file that it has read in full
        with in_file(self.name):
            values, notes = read(used[added:], scope._replace(used=self.arrange.uses(scope.used)[added:]))
            values = values if self.header.units == unit else values.astype(float, copy=False)
            return units.convert(self.arrange.between(used, selection)(values), self.header.units, unit)[0], notes


@contextmanager
def in_file(name: str) -> Iterator[None]:
    """Put a file's name, if it has one, before the message of a fault in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}" if name else str(error)) from None


def identity_of(axis: Axis) -> object:
    """Return a key that is equal for axes with the same labels and places."""
    if axis.mesh:  # equal meshes are one object
        return axis.mesh
    return axis.size, None if axis.labels is None else tuple(axis.labels.tolist()), axis.xy is None or axis.xy.tobytes()


def varying_roles(files: Sequence[Coordinates]) -> list[str]:
    """Return the roles of which a file has just one date, level or station, and another file has others."""

    def varies(role: str) -> bool:
        if any(axis.role == role for each in files for axis in each.axes):
            return role != "level" or all(sum(a.role == role for a in (*f.axes, *f.fixed)) == 1 for f in files)
        return len({tuple(identity_of(axis) for axis in each.fixed if axis.role == role) for each in files}) > 1

    roles = {axis.role for each in files for axis in each.fixed if axis.step or not each.tabular}
    return list(filter(varies, roles))
