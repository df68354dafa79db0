"""Standard errors of the gaps between the leader and the other runs."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.uncertainty.blocks import Blocks, Direction, errors_along, unit_rows
from simverdict.uncertainty.spectrum import TINY, normalised

# The prior chance that a run's dependence is unlike that of the runs near the top.
OWN_SHAPE = 0.1
FEWEST_INDEPENDENT = 8
FEWEST_PER_DIRECTION = 4


@dataclass(frozen=True)
class Dependence:
    """How far the blocks of a gap between runs are correlated, as learnt from all the runs near the top."""

    directions: list[Direction]
    posteriors: list[Floats]  # over each direction's shapes, from all those runs
    log_priors: list[Floats]  # for one more run: less sure, so as not to count its own evidence twice

    @classmethod
    def learn(cls, differences: Floats, blocks: Blocks) -> "Dependence":
        """Estimate the dependence from block influences on the gaps between pairs of runs, a row for each pair."""
        scaled, sizes = unit_rows(differences)
        posteriors, log_priors = [], []
        for direction in blocks.directions:
            spectrum, projections = direction.spectrum, scaled[sizes > 0] @ direction.cosines
            evidence, rows = np.zeros_like(spectrum.log_prior), 1.0
            if len(projections):
                evidence, rows = spectrum.evidence(projections**2).mean(axis=0), _independent_rows(projections)
            posteriors.append(normalised(spectrum.log_prior + rows * evidence))
            shared = normalised(spectrum.log_prior + (rows - 1) * evidence)
            log_priors.append(np.log((1 - OWN_SHAPE) * shared + OWN_SHAPE * np.exp(spectrum.log_prior)))
        return cls(blocks.directions, posteriors, log_priors)

    @cached_property
    def independent_blocks(self) -> list[float]:
        """How many independent blocks the data are worth, in each direction."""
        pairs = zip(self.directions, self.posteriors, strict=True)
        return [float(np.exp(posterior @ direction.spectrum.log_independent)) for direction, posterior in pairs]

    @property
    def enough(self) -> bool:
        """Whether the blocks are independent enough for the shape of their dependence to be trusted."""
        counts = self.independent_blocks
        return round(prod(counts)) >= FEWEST_INDEPENDENT and round(min(counts)) >= FEWEST_PER_DIRECTION

    def standard_errors(self, differences: Floats) -> tuple[Floats, Floats]:
        """Return the standard error of each row's total and its degrees of freedom, from its block influences."""
        errors, df = errors_along(self.directions, differences, self.log_priors)
        return errors, np.maximum(1 / (1 / df + self._doubt(unit_rows(differences)[0])), 1)

    def _doubt(self, scaled: Floats) -> Floats:
        """Return what to add to 1/df because losses are not normal: a variance that rests on a few blocks is unsure."""
        squares = np.square(scaled)
        kurtosis = squares.shape[1] * np.vecdot(squares, squares) / (np.square(squares.sum(axis=1)) + TINY)
        return np.minimum(np.maximum(kurtosis - 2, 1) / 2 / prod(self.independent_blocks), 0.5)

    def loadings(self, differences: Floats) -> Floats:
        """Return rows whose inner products estimate the covariances of the totals of these block influences.

        They are the projections on the cosines, each scaled up by what the dependence takes from it.
        """
        parts = []
        for direction, posterior in zip(self.directions, self.posteriors, strict=True):
            relative = np.exp(np.log(direction.spectrum.relative) @ posterior)
            parts.append(differences @ direction.cosines / np.sqrt(relative * relative.size))
        return np.hstack(parts)


def _independent_rows(projections: Floats) -> float:
    """Return how many independent rows these are worth: 1 if all are parallel, and their number if orthogonal."""
    unit = projections / (np.linalg.norm(projections, axis=1, keepdims=True) + TINY)
    return max(1.0, len(unit) ** 2 / (float(np.square(unit.T @ unit).sum()) + 1e-9)) if unit.any() else 1.0
