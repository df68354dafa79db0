"""Standard errors of the gaps between the leader and the other runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.uncertainty.blocks import Blocks, Direction, errors_along, unit_rows
from simverdict.uncertainty.spectrum import TINY, normalised

# The prior chance that a run's dependence is unlike that of the runs near the top.
OWN_SHAPE = 0.1
FEWEST_INDEPENDENT = 8
FEWEST_PER_DIRECTION = 4


@dataclass(frozen=True)
class Dependence:
    """How far the blocks of a gap between runs are correlated at each group, as learnt from the runs near the top."""

    directions: list[Direction]
    posteriors: list[Floats]  # [group, shape] for each direction, from all those runs
    log_priors: list[Floats]  # for one more run: less sure, so as not to count its own evidence twice

    @classmethod
    def learn(cls, differences: Floats, group: Ints, blocks: Blocks) -> "Dependence":
        """Estimate the dependence from block influences on the gaps between pairs of runs.

        There is a row for each pair, in order of `group`, and at least one for each group.
        """
        scaled, sizes = unit_rows(differences)
        scaled[~(sizes > 0)] = 0
        starts, counts = group.searchsorted(np.arange(group[-1] + 1)), np.bincount(group, sizes > 0)[:, None]
        posteriors, log_priors = [], []
        for direction in blocks.directions:
            spectrum, projections = direction.spectrum, scaled @ direction.cosines
            evidence = spectrum.evidence(projections**2)
            evidence[~(sizes > 0)] = 0
            evidence = np.add.reduceat(evidence, starts) / np.maximum(counts, 1)
            rows = _independent_rows(projections, group, starts, counts)
            posteriors.append(normalised(spectrum.log_prior + rows * evidence))
            shared = normalised(spectrum.log_prior + (rows - 1) * evidence)
            log_priors.append(np.log((1 - OWN_SHAPE) * shared + OWN_SHAPE * np.exp(spectrum.log_prior)))
        return cls(blocks.directions, posteriors, log_priors)

    @cached_property
    def independent_blocks(self) -> Floats:
        """How many independent blocks the data are worth, `[direction, group]`."""
        pairs = zip(self.directions, self.posteriors, strict=True)
        return np.exp([posterior @ direction.spectrum.log_independent for direction, posterior in pairs])

    @property
    def enough(self) -> Bools:
        """Whether each group's blocks are independent enough for the shape of their dependence to be trusted."""
        in_all, fewest = np.rint([self.independent_blocks.prod(axis=0), self.independent_blocks.min(axis=0)])
        return (in_all >= FEWEST_INDEPENDENT) & (fewest >= FEWEST_PER_DIRECTION)

    def standard_errors(self, differences: Floats, group: Ints) -> tuple[Floats, Floats]:
        """Return the standard error of each row's total and its degrees of freedom, from its block influences."""
        errors, df = errors_along(self.directions, differences, self.log_priors, group)
        return errors, np.maximum(1 / (1 / df + self._doubt(differences / (errors[:, None] + TINY), group)), 1)

    def _doubt(self, scaled: Floats, group: Ints) -> Floats:
        """Return what to add to 1/df because losses are not normal: a variance that rests on a few blocks is unsure."""
        squares = np.square(scaled)
        kurtosis = squares.shape[1] * np.vecdot(squares, squares) / (np.square(np.vecdot(scaled, scaled)) + TINY)
        return np.minimum(np.maximum(kurtosis - 2, 1) / 2 / self.independent_blocks.prod(axis=0)[group], 0.5)

    def loadings(self, differences: Floats, group: Ints) -> Floats:
        """Return rows whose inner products estimate the covariances of the totals of these block influences.

        They are the projections on the cosines, each scaled up by what the dependence takes from it.
        """
        pairs = zip(self.directions, self._shortfalls, strict=True)
        return np.hstack([differences @ direction.cosines / shortfall[group] for direction, shortfall in pairs])

    @cached_property
    def _shortfalls(self) -> list[Floats]:
        logs = (direction.spectrum.log_relative for direction in self.directions)
        return [np.sqrt(np.exp(own @ each.T) * len(each)) for each, own in zip(logs, self.posteriors, strict=True)]


def _independent_rows(projections: Floats, group: Ints, starts: Ints, counts: np.ndarray) -> Floats:
    """Return how many independent rows each group's are worth: 1 if all are parallel, and all if orthogonal."""
    places = np.arange(group.size) - starts[group]
    unit = np.zeros((starts.size, places.max() + 1, projections.shape[1]))
    unit[group, places] = projections / (np.sqrt(np.vecdot(projections, projections))[:, None] + TINY)
    overlap = np.square(unit @ unit.swapaxes(1, 2)).sum(axis=(1, 2))[:, None]
    return np.where(overlap > 0, np.maximum(counts**2 / (overlap + 1e-9), 1), 1)
