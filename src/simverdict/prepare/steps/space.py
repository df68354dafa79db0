"""The steps that settle what a value's cell and level are, before any point is paired."""

from dataclasses import replace

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates
from simverdict.data.selection import Selection, shape_of, window
from simverdict.prepare.operation import Apply, Operation, pointwise
from simverdict.prepare.pairing import levels
from simverdict.prepare.quantity import angles
from simverdict.prepare.space import cells
from simverdict.prepare.steps.step import Side, Step


def cell(side: Side) -> Step | None:
    """Check that a run's values are the observed statistic of their cells, or take them to be if it states none."""
    if not side.target:
        return None
    observed = side.observed.coords
    if side.preparation.align == "coordinates":
        cells.check_statistics(observed, side.coords)
    if side.coords.cell_statistic or not observed.space or observed.cell_statistic in (None, "mean", "point"):
        return None
    return side.then(field=replace(side.field, coords=replace(side.coords, cell_statistic=observed.cell_statistic)))


def level(side: Side) -> Step | None:
    """Take a run with several levels at the one that the observations state, and refuse levels of another kind."""
    if not side.target:
        return None
    observed = side.observed.coords
    if side.target.compare == "paired" or observed.fixed:
        levels.check_model_levels(observed, side.coords)
    operation = levels.at_stated_level(observed, side.coords, side.preparation)
    if operation is None:
        return None
    note = f"It was taken at the observed level, {levels.spell_level(operation.coords.fixed[-1])}."
    if side.preparation.interpolate:
        operation = angles.averaging(operation, side.field.circular)
    return side.then(operation, notes=(note,))


def meridian(side: Side) -> Step | None:
    """Leave out the columns of a global grid that repeat others, so that each place counts once."""
    operation = None if side.aligned else without_repeated_columns(side.coords)
    return side.then(operation) if operation else None


def without_repeated_columns(coords: Coordinates) -> Operation | None:
    """Return the operation that makes the repeated columns of a global grid missing, if it has any."""
    repeated = cells.repeated_columns(coords)
    if repeated is None:
        return None
    position = coords.position("column")

    def on(selection: Selection) -> Apply:
        own, shape = repeated[selection[position]], shape_of(selection)
        if coords.cells is not None:
            own, shape = own[window(coords, selection).along(position)], (-1,)
        else:
            own = own.reshape(-1, *[1] * (len(shape) - position - 1))

        def apply(values: Floats) -> Floats:
            return np.where(own, np.nan, values.reshape(shape)).reshape(-1)

        return apply

    return pointwise(coords, on, loss="repeated")
