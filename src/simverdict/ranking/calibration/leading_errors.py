"""The errors of the leading runs, in the few numbers that suggestions need."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from simverdict.data.arrays import Floats


def triangular(errors: Floats) -> Floats:
    """Rotate the errors, `[run, point]`, so that those of the first run lie on one axis, the next on two, and so on."""
    return np.asarray(np.linalg.qr(errors.T, mode="r")).T


@dataclass(frozen=True, eq=False)
class LeadingErrors:
    """The leading runs' weighted errors, rotated so that each run has only as many as there are runs.

    A rotation keeps the sum of squares of every weighted sum of the runs, and an emulator asks for nothing else.
    """

    runs: list[str]  # best first
    errors: Floats  # [run, axis], zero above the diagonal; the best run's have a sum of squares of about 1
    are_the_score: bool  # whether the score that ranks is made of their squares
    resolution: float  # the least fall in the sum of squares that the data can show

    @classmethod
    def of(cls, runs: list[str], errors: Floats, are_the_score: bool, resolution: float) -> "LeadingErrors":
        """Rotate the runs' errors, `[run, point]`."""
        rotated = np.zeros((len(runs), len(runs)))
        rotated[:, : errors.shape[1]] = triangular(errors)
        return cls(runs, rotated, are_the_score, resolution)

    def packed(self) -> dict[str, Any]:
        """Return what summary.json holds. The errors are one string, which pandas need not copy with a table."""
        numbers = self.errors[np.tril_indices(len(self.runs))].astype("<f4")
        return vars(self) | {"errors": base64.b64encode(numbers.tobytes()).decode()}

    @classmethod
    def unpacked(cls, packed: dict[str, Any]) -> "LeadingErrors":
        """Read what `packed` wrote."""
        errors = np.zeros((len(packed["runs"]),) * 2)
        errors[np.tril_indices(len(errors))] = np.frombuffer(base64.b64decode(packed["errors"]), "<f4")
        return cls(packed["runs"], errors, packed["are_the_score"], packed["resolution"])
