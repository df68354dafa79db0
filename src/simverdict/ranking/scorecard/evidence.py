"""Runs' scores at one group under one measure, with all that their ties need."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.measures.registry import Measure
from simverdict.measures.score import Score
from simverdict.measures.ties import ties_under
from simverdict.uncertainty.blocks import Blocks
from simverdict.uncertainty.tail import Tail
from simverdict.uncertainty.ties import Ties, UntiedBy

if TYPE_CHECKING:
    from simverdict.ranking.scorecard.ranking import Ranking


@dataclass(frozen=True, eq=False)
class Evidence:
    """A score and its sums by block for each of some runs. Groups are combined, and runs tested, on this alone."""

    ranking: "Ranking"  # whose observations they were scored on
    measure: Measure
    transformed: bool  # whether the score is on the scale of the fits
    score: Score
    counts: Floats
    influences: Floats  # see `Influence.blocks`
    _ties: dict[tuple[bytes, float], Ties] = field(default_factory=dict, init=False)

    @property
    def blocks(self) -> Blocks:
        """The blocks of the observations."""
        return self.ranking.observations.blocks

    @property
    def observed_spread(self) -> float:
        """The observed SD on the scale of the score, with no correction for the number of points."""
        return self.ranking.transformed_spread if self.transformed else self.ranking.plain_spread

    @cached_property
    def tail(self) -> Tail | None:
        """The observations' long tail on the scale of the score, if that is a mean loss of amounts."""
        observations = self.ranking.observations
        if not (self.measure.power and self.ranking.method.is_pointwise):
            return None
        return Tail.of(observations.transformed if self.transformed else observations.values, self.blocks)

    def ties(self, rows: Ints, confidence: float) -> Ties:
        """Find the ties that there would be, were just the runs at `rows` ranked."""
        if (key := (rows.tobytes(), confidence)) not in self._ties:
            self._ties[key] = self._find_ties(rows, confidence)
        return self._ties[key]

    def _find_ties(self, rows: Ints, confidence: float) -> Ties:
        if np.isnan(self.score.value[rows]).all():
            undefined = np.full(rows.size, np.nan)
            return Ties(undefined, undefined, np.full(rows.size, UntiedBy.UNDEFINED), 0, True, np.nan)
        at = slice(None) if np.array_equal(rows, np.arange(self.counts.size)) else rows  # which spares a copy
        numbers = self.score[at], self.counts[at], self.influences[at], self.blocks
        seed = self.ranking.analysis.seed
        return ties_under(
            self.measure, *numbers, confidence=confidence, seed=seed, observed_sd=self.observed_spread, tail=self.tail
        )
