"""A mask or weights: a further field that says which points count, and how much."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates, Field
from simverdict.errors import InputError
from simverdict.prepare.pairing import align
from simverdict.prepare.settings import Preparation


@dataclass(frozen=True, eq=False)
class Layer:
    """A mask or weights, as read."""

    setting: Literal["mask", "weights"]
    field: Field  # on the observed coordinates, if it has none of its own

    def at(self, points: Coordinates, preparation: Preparation) -> Floats:
        """Return the mask's or the weights' value at each point, or zero where there is none."""
        pairing = align.pair(points, self.field.coords, for_layers(preparation), broadcast=True)
        values = pairing.operation.apply(self.field.values)
        if self.setting == "weights" and (values < 0).any():
            raise InputError(f"It holds {np.nanmin(values):g}, but a weight cannot be negative.")
        return np.nan_to_num(values)


def for_layers(preparation: Preparation) -> Preparation:
    """Return the settings by which a mask or weights are lined up with a side."""
    # A mask holds classes, which must not be interpolated.
    return Preparation(compare="paired", align=preparation.align, regrid=preparation.regrid and "nearest")
