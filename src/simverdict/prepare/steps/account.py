"""The account of the observed values: how many were read, and how many each step left out."""

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.field import Field
from simverdict.prepare.operation import Operation
from simverdict.prepare.settings import Preparation

FLAGGED = "flagged as bad"


class Account:
    """Counts what each step takes from the values of a field, so that the counts add up."""

    def __init__(self, field: Field, preparation: Preparation) -> None:
        self._merged = {"mean": "means", "sum": "totals"}.get(preparation.statistic or "mean", "extremes")
        self._left = field.values.size + field.repeated
        self.counts = {"read": self._left}
        self._lose("repeated", field.repeated)
        if field.flagged:  # a repeat of its date may have stood in for a flagged value
            self._lose(FLAGGED, min(field.flagged, int(np.isnan(field.values).sum())))
        self.after("missing", field.values)

    def _lose(self, reason: str, size: int) -> None:
        if size:
            self.counts[reason] = self.counts.get(reason, 0) + size
            self._left -= size

    def after(self, reason: str, values: Floats) -> None:
        """Count as lost, for this reason, all that the values no longer hold."""
        self._lose(reason, self._left - int(np.count_nonzero(~np.isnan(values))))

    def watch(self, operation: Operation, values: Floats) -> None:
        """Count what an operation left out or merged, from its result."""
        if operation.sizes:
            self._lose(operation.loss, self._left - int(operation.sizes()[~np.isnan(values)].sum()))
            self.after(f"merged into {self._merged}", values)
        elif operation.loss:
            self.after(operation.loss, values)
