"""When each value of a forecast was issued, and when it is valid."""

from dataclasses import dataclass

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats


@dataclass(frozen=True, eq=False)
class Slots:
    """Each pair of a start and a lead that a file holds. Times are stamps on the file's clock, or plain numbers."""

    starts: np.ndarray
    leads: Floats
    unit: str  # of the leads, as in `Lead`
    valid: dates.Times
    calendar: str = ""  # empty for plain numbers
    precision: dates.Step | None = None  # what each value stands for, where that is known
    utc: bool = False
    step_is_unit: bool = False  # the source's `step` gave the unit, and so says nothing of the values
