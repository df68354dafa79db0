"""Members that are compared as distributions: the variance between them, and what it costs."""

import tracemalloc

import numpy as np
import pytest

from simverdict.data.layout import Layout
from simverdict.measures.comparisons import AsDistributions, Member
from simverdict.measures.members import GRID
from simverdict.measures.user import measures_with
from simverdict.regression.observations import Observations
from simverdict.regression.transform import choose_transform


def between(observed, members):
    layout, measures = Layout.series(observed.size), measures_with(())
    observations = Observations(observed, layout, None, choose_transform(observed, None, "none", true_zero=False))
    comparison = AsDistributions(observations, measures, measures["cramer"], False, None)
    return comparison.of_members([Member(each, layout) for each in members]).scores.members.between[0]


@pytest.mark.parametrize("offset", [0, 1e5])
def test_the_variance_between_members_is_the_jackknife_of_the_fair_cramer_distance(offset):
    random, count = np.random.default_rng(0), 6
    observed = random.gamma(3, size=GRID) + offset
    members = (random.gamma(3, size=(count, GRID)) * random.uniform(0.7, 1.3, (count, 1))).round(1) + offset
    values = np.unique([observed, *members])
    gaps = (members[:, None] <= values[:-1, None]).mean(axis=2) - (observed <= values[:-1, None]).mean(axis=1)
    products = (gaps * np.diff(values)) @ gaps.T
    without = [
        products[np.ix_(rest, rest)][~np.eye(count - 1, dtype=bool)].mean() for rest in ~np.eye(count, dtype=bool)
    ]

    assert between(observed, members) == pytest.approx(np.var(without, ddof=1) * (count - 1) ** 2, rel=1e-8)


def test_memory_grows_only_as_the_number_of_members():
    observed, *members = np.random.default_rng(0).normal(size=(101, 365))
    tracemalloc.start()
    between(observed, members)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 20e6  # one table of members × all their quantiles would take 41 MB
