"""Distances between the observed distribution function, F, and the run's, G."""

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.merge import distances
from simverdict.measures.pair import Influence, Pair
from simverdict.measures.registry import BOTH, DISTRIBUTION, measure
from simverdict.uncertainty.tiling import MOST_BLOCKS


def _influence_on_cramer(pair: Pair) -> Influence:
    """A value's influence on ∫(G−F)² is twice ∫(G−F) up to that value, negative for the run's own."""
    integrals, observed, run = np.zeros((len(pair.run.values), 2, MOST_BLOCKS)), pair.observed.blocks, pair.run.blocks
    vars(pair)["distances"] = distances(pair.observed.ordered[0], pair.run.ordered, integrals)
    return pair.of_both_sides(
        2 * observed.centred(integrals[:, 0, : observed.count]),
        -2 * run.centred(integrals[:, 1, : run.count]),
        # Where a run matches the observations its influences vanish, and this is its sampling error.
        pair.distances.sampling_excess,
    )


@measure(
    label="Cramér distance",
    title="the Cramér distance between the two distribution functions, in its unbiased form",
    best="low",
    units="data",
    compares=BOTH,
    ranks=DISTRIBUTION,
    degree=2,
    follows_transform=True,
    second_opinion=True,
    whole=True,
    influence=_influence_on_cramer,
)
def cramer(pair: Pair) -> Floats:
    """The squared gap between the run's distribution function and the observed one, summed over all values. What
    chance alone would give is taken off, so it can fall a little below zero.

    ∫(F − G)² (Thorarinsdottir et al. 2013)
    """
    return pair.distances.cramer


@measure(label="Wasserstein", units="data", compares=BOTH, whole=True)
def wasserstein(pair: Pair) -> Floats:
    """The mean distance between the run's quantiles and the observed ones.

    ∫|F − G|
    """
    return pair.distances.wasserstein


@measure(label="KS", compares=BOTH, whole=True)
def ks(pair: Pair) -> Floats:
    """Kolmogorov-Smirnov distance: the widest gap between the two distribution functions, from 0 to 1."""
    return pair.distances.ks
