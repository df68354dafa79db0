import numpy as np
import pytest
from scipy import stats

from simverdict.measures.ordered import distances, in_order


@pytest.mark.parametrize("seed", range(60))
def test_the_merge_gives_scipys_distances(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, [5, 60, 9000][seed % 3], 2)
    y, x = (rng.normal(rng.normal(), 1, size).round(seed % 4) for size in sizes)
    weights = [rng.uniform(0.1, 1, size) if rng.random() < 0.4 else None for size in sizes]
    (observed,), (run,) = (in_order(side[None], own) for side, own in zip((y, x), weights, strict=True))
    found = distances(observed, [run])
    f, g = (
        np.average(side <= np.unique([*y, *x])[:, None], axis=1, weights=own)
        for side, own in zip((y, x), weights, strict=True)
    )
    assert found.wasserstein == pytest.approx(stats.wasserstein_distance(y, x, *weights), rel=1e-11)
    assert found.ks == pytest.approx(np.abs(f - g).max(), rel=1e-11)
    squares = found.cramer + observed.sampling_excess[1] + run.sampling_excess[1]
    assert squares == pytest.approx(stats.energy_distance(y, x, *weights) ** 2 / 2, rel=1e-11)


@pytest.mark.parametrize("offset", [0, 1e9, 1e13])
def test_weights_follow_their_values_even_where_those_differ_only_in_their_last_bits(offset):
    rng = np.random.default_rng(0)
    values, weights = offset + rng.normal(size=20_000).round(3), rng.uniform(size=20_000)
    (found,), order = in_order(values[None], weights), np.argsort(values, kind="stable")
    np.testing.assert_array_equal(found.values[0], values[order])
    np.testing.assert_allclose(found.cumulative[1:], np.cumsum(weights[order]) / weights.sum(), rtol=1e-12)
