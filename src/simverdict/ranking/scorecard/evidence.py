"""Runs' scores at one group under one measure, with all that their ties need."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from simverdict.data.arrays import Floats, Ints
from simverdict.measures.registry import Measure
from simverdict.measures.score import Score
from simverdict.measures.ties import stacked_ties
from simverdict.uncertainty.blocks import POINTS_PER_PIECE, Blocks
from simverdict.uncertainty.tail import Tail
from simverdict.uncertainty.ties import Ties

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
        return None if self._amounts is None else Tail.of(self._amounts, self.blocks)

    @property
    def _amounts(self) -> Floats | None:
        if not (self.measure.power and self.ranking.method.is_pointwise):
            return None
        return self.ranking.observations.transformed if self.transformed else self.ranking.observations.values

    def ties(self, rows: Ints, confidence: float) -> Ties:
        """Find the ties that there would be, were just the runs at `rows` ranked."""
        if (key := (rows.tobytes(), confidence)) not in self._ties:
            self._ties[key] = ties_at_each([self], rows, confidence).only()
        return self._ties[key]


def find_tails(groups: Iterable[Evidence]) -> None:
    """Work out the `tail` of many short groups on stacks, which is far quicker than asking each."""
    alike = defaultdict[Blocks, list[Evidence]](list)
    for each in groups:
        if each.ranking.observations.size < POINTS_PER_PIECE // 2 and each._amounts is not None:
            alike[each.blocks].append(each)
    for blocks, own in alike.items():
        height = POINTS_PER_PIECE // own[0].ranking.observations.size
        for stack in (own[start : start + height] for start in range(0, len(own), height)):
            for each, tail in zip(stack, Tail.of_each(np.array([at._amounts for at in stack]), blocks), strict=True):
                vars(each)["tail"] = tail


def ties_at_each(groups: Sequence[Evidence], rows: Ints, confidence: float) -> Ties:
    """Find the ties among the runs at `rows` at each of some groups, which have one measure and one form of blocks."""
    at = slice(None) if np.array_equal(rows, np.arange(groups[0].counts.size)) else rows  # which spares a copy
    is_defined = [not np.isnan(each.score.value[at]).all() for each in groups]
    ties = Ties.undefined(len(groups), rows.size)
    if own := list(compress(groups, is_defined)):
        found = stacked_ties(
            own[0].measure,
            Score(*(_joined([getattr(each.score, name)[at] for each in own]) for name in Score.names())),
            _joined([each.counts[at] for each in own]),
            _joined([each.influences[at] for each in own]),
            [each.blocks for each in own],
            np.array([each.observed_spread for each in own]),
            [each.tail for each in own],
            confidence=confidence,
            seed=own[0].ranking.analysis.seed,
        )
        for name, values in vars(found).items():
            getattr(ties, name)[is_defined] = values
    return ties


def _joined(parts: list[Floats]) -> Floats:
    return np.concatenate(parts) if parts[1:] else parts[0]
