"""Which parameters the score depends on.

The runs' ranks are fitted by a polynomial in the parameters' ranks, as rich as the number of runs allows, and each
parameter is judged by what the fit loses without it. So one that merely moves with another gets no credit.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import fdtrc

from simverdict.data.arrays import Bools, Floats
from simverdict.ranking.calibration.parameter_axes import Axis, number_sets

SIGNIFICANT = 0.001  # strict, as there are two tests and the errors of the fit are uneven
FEWEST_SETS, FEWEST_SPARE = 6, 4  # parameter sets: in all, and beyond the fit's terms
MOST_SETS, MOST_TERMS = 2000, 160
FEWEST_FOR_SLIGHT = 16
LEADING_SHARE, FEWEST_LEADING = 0.25, 15
SLIGHT, NOT_SLIGHT = 0.01, 0.02  # shares of the ranks' variance
OWN_VARIATION, FOLLOWS = 0.05, 0.8  # shares of a parameter's variance that the others leave unexplained
# The degree in each parameter, and in each of a pair's product; the richest first.
DEGREES = ((8, 3), (6, 2), (4, 2), (4, 1), (3, 1), (2, 1), (2, 0), (1, 0))

Untested = Literal["too few runs", "too many parameters", "varied with others"]


@dataclass(frozen=True)
class Influence:
    """Whether the score depends on one parameter, and how much; or why that could not be tested."""

    matters: bool | None = None  # None where the runs show neither
    share: float | None = None  # of the variance of the ranks, which it alone explains
    untested: Untested | None = None


def influences(axes: list[Axis], ranks: Floats) -> list[Influence]:
    """Test each parameter's influence on the runs' `ranks`, which are NaN for a run without a score."""
    values = np.column_stack([axis.values for axis in axes])
    known = ~np.isnan(ranks) & ~np.isnan(values).all(axis=1)
    values, ranks = values[known], ranks[known]
    # Seeds of one parameter set repeat the fit's error there, so they count once.
    sets = number_sets(values)
    ranks = np.bincount(sets, ranks) / np.bincount(sets)
    order = np.argsort(ranks, kind="stable")
    rows, ranks = np.unique(sets, return_index=True)[1][order], ranks[order]
    is_text = [axis.labels is not None for axis in axes]

    def among_best(count: int, sets_per_term: int) -> list[Influence]:
        chosen = np.random.default_rng(0).permutation(count)[:MOST_SETS]
        return _test(values[rows[chosen]], is_text, ranks[chosen], sets_per_term)

    overall, leading = among_best(ranks.size, 2), int(LEADING_SHARE * ranks.size)
    if leading < FEWEST_LEADING:
        return overall
    # A parameter that another dwarfs across the sweep may still decide among the good runs. These fill the
    # space unevenly, so they bear fewer terms.
    return [
        near if near.matters and not whole.matters else whole
        for whole, near in zip(overall, among_best(leading, 5), strict=True)
    ]


def _test(values: Floats, is_text: list[bool], ranks: Floats, sets_per_term: int) -> list[Influence]:
    count = ranks.size
    bases = [_basis(column, text) for column, text in zip(values.T, is_text, strict=True)]
    room = min(count // sets_per_term, count - 1 - FEWEST_SPARE, MOST_TERMS) if count >= FEWEST_SETS else 0
    fit = next((fit for degrees in DEGREES if 0 < (fit := _Polynomial(bases, is_text, *degrees)).size <= room), None)
    if fit is None:
        return [Influence(untested="too many parameters" if room == MOST_TERMS else "too few runs")] * len(bases)
    design, uses = fit.terms()
    gram, response = design.T @ design, _centred_ranks(ranks)
    total = float(response @ response)

    def judge(at: int) -> Influence:
        if not bases[at].size:
            return Influence(untested="too few runs")
        others, kept = design[:, ~uses[at]], np.ix_(~uses[at], ~uses[at])
        inverse = np.linalg.inv(gram[kept] + 1e-10 * count * np.eye(others.shape[1]))

        def unexplained(columns: Floats) -> Floats:
            return columns - others @ (inverse @ (others.T @ columns))

        position = bases[at][:, 0] - bases[at][:, 0].mean()
        own, spare = unexplained(position), count - others.shape[1]
        own_share = min(float(own @ own / spare / position.var()), 1)
        if own_share < OWN_VARIATION:
            return Influence(untested="varied with others")
        if total == 0:
            return Influence(False if count >= FEWEST_FOR_SLIGHT else None, 0.0)
        # Powers of a parameter that follows another would mend the fit's errors in that other, and take the credit.
        follows = own_share < FOLLOWS and not is_text[at]
        terms = fit.terms_of(at, _basis(own, False)[:, : bases[at].shape[1]]) if follows else design[:, uses[at]]
        terms, residual = unexplained(terms), unexplained(response)
        sizes, directions = np.linalg.eigh(terms.T @ terms)
        distinct = sizes > 1e-9 * count
        gain = float(np.sum((residual @ terms @ directions[:, distinct]) ** 2 / sizes[distinct]))
        added = int(distinct.sum())
        noise = max(residual @ residual - gain, 1e-9 * total) / (spare - added)
        share = float(max(gain - added * noise, 0) / total)
        if share >= SLIGHT and fdtrc(added, spare - added, gain / added / noise) < SIGNIFICANT:
            return Influence(True, round(share, 3))
        at_most = (np.sqrt(gain) + 2 * np.sqrt(noise)) ** 2 / total / own_share
        well_fitted = count >= FEWEST_FOR_SLIGHT and noise * count < total / 4
        return Influence(False if at_most < NOT_SLIGHT and well_fitted else None, round(share, 3))

    return [judge(at) for at in range(len(bases))]


@dataclass(frozen=True, eq=False)
class _Polynomial:
    bases: list[Floats]
    is_text: list[bool]
    degree: int
    degree_in_pairs: int

    @property
    def size(self) -> int:
        alone, paired = (
            np.array([self._up_to(degree, at).shape[1] for at in range(len(self.bases))])
            for degree in (self.degree, self.degree_in_pairs)
        )
        return int(alone.sum() + (paired.sum() ** 2 - paired @ paired) // 2)

    def terms(self) -> tuple[Floats, Bools]:
        """Return the design matrix, with a constant first, and for each parameter which columns use it."""
        every = range(len(self.bases))
        blocks: dict[tuple[int, ...], Floats] = {(): np.ones((len(self.bases[0]), 1))}
        blocks |= {(at,): self._up_to(self.degree, at) for at in every}
        blocks |= {pair: self._product(*pair) for pair in combinations(every, 2) if self.degree_in_pairs}
        uses = np.array([[at in used for used in blocks] for at in every])
        return np.hstack(list(blocks.values())), uses.repeat([block.shape[1] for block in blocks.values()], axis=1)

    def terms_of(self, at: int, basis: Floats) -> Floats:
        """Return the columns of the design matrix that use the parameter `at`, with `basis` in place of its own."""
        changed = replace(self, bases=[*self.bases[:at], basis, *self.bases[at + 1 :]])
        pairs = (changed._product(at, other) for other in range(len(self.bases)) if other != at)
        return np.hstack([changed._up_to(self.degree, at), *pairs])

    def _up_to(self, degree: int, at: int) -> Floats:
        return self.bases[at] if self.is_text[at] and degree else self.bases[at][:, :degree]

    def _product(self, a: int, b: int) -> Floats:
        first, second = (self._up_to(self.degree_in_pairs, at) for at in (a, b))
        return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _basis(values: Floats, is_text: bool) -> Floats:
    known = ~np.isnan(values)
    levels = np.unique(values[known])
    if is_text:
        indicators = (values[:, None] == levels[1 : MOST_TERMS + 2]).astype(float)
        return indicators - indicators.mean(axis=0)
    positions = np.zeros(values.size)
    positions[known] = _centred_ranks(values[known])
    return legvander(positions, int(np.clip(levels.size - 1, 0, DEGREES[0][0])))[:, 1:].astype(float)


def _centred_ranks(values: Floats) -> Floats:
    """Return the ranks of the values, scaled to lie between −1 and 1. Equal values share their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (2 * np.cumsum(counts) - counts - values.size)[inverse] / max(values.size, 1)
