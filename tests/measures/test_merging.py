from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import simverdict
from simverdict.measures.merge import distances
from simverdict.measures.ordered import in_order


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
    squares = found.cramer + observed.sampling_excess + run.sampling_excess
    assert squares == pytest.approx(stats.energy_distance(y, x, *weights) ** 2 / 2, rel=1e-11)


@pytest.mark.parametrize("offset", [0, 1e9, 1e13])
def test_weights_follow_their_values_even_where_those_differ_only_in_their_last_bits(offset):
    rng = np.random.default_rng(0)
    values, weights = offset + rng.normal(size=20_000).round(3), rng.uniform(size=20_000)
    (found,), order = in_order(values[None], weights), np.argsort(values, kind="stable")
    np.testing.assert_array_equal(found.values[0], values[order])
    np.testing.assert_allclose(found.cumulative[1:], np.cumsum(weights[order]) / weights.sum(), rtol=1e-12)


def mean_distance(pairs):
    """The mean distance between the values of some pairs of samples, with no rounding."""
    gaps = [abs(Fraction(a) - Fraction(b)) for first, second in pairs for a in first for b in second]
    return sum(gaps) / len(gaps)


def exact_cramer(observed, members):
    """E|X − Y| − E|X − X′| / 2 − E|Y − Y′| / 2, where X and X′ are of different members."""
    within = mean_distance(permutations(members, 2)) + mean_distance(permutations(observed[:, None], 2))
    return float(mean_distance((observed, each) for each in members) - within / 2)


@pytest.mark.parametrize("wild", [[1e25], [-1e19], [1e25, -1e22], [1e9, 1e25], [1e3, 1e4, -1e18]])
def test_values_that_blew_up_cost_the_cramer_distance_no_digits(wild):
    observed, run = np.random.default_rng(0).normal([[0], [1]], 1, (2, 61))
    run[: len(wild)] = wild
    found = simverdict.rank(observed, {"run": run}, compare="distribution")
    assert found["cramer"].item() == pytest.approx(exact_cramer(observed, run[:, None]), rel=1e-11)


@pytest.mark.parametrize("count", [1, 30])
def test_nor_does_a_member_that_blew_up(count):
    observed, *members = np.random.default_rng(0).normal([[0], [1], [1], [1]], 1, (4, 30))
    members[1][:count] *= 1e19
    runs = {"run": xr.DataArray(members, dims=["seed", "point"])}
    found = simverdict.rank(observed, runs, compare="distribution", member="seed")
    assert found["cramer"].item() == pytest.approx(exact_cramer(observed, members), rel=1e-11)


@pytest.mark.parametrize(("row", "cells"), [(0, 1), (0, 3), (0, 30), (22, 1), (22, 3)])
@pytest.mark.parametrize("size", [1e6, -1e12, 1e19])
def test_a_poor_run_neither_wins_nor_ties_by_blowing_up_in_a_few_cells(row, cells, size):
    observed, good, poor = np.random.default_rng(0).normal([[[0]], [[0]], [[1]]], 1, (3, 45, 90))
    (blown := poor.copy())[row, :cells] = size * (1 + np.arange(cells))
    latitudes = ("lat", np.arange(-88, 90, 4.0), {"units": "degrees_north"})
    coords = {"lat": latitudes, "lon": ("lon", np.arange(0, 360, 4.0), {"units": "degrees_east"})}
    observed, *runs = (xr.DataArray(each, coords) for each in (observed, good, poor, blown))
    found = simverdict.rank(observed, dict(zip(["good", "poor", "blown"], runs, strict=True)), compare="distribution")
    found = found.set_index("simulation")
    assert list(found.index[found["tied"]]) == ["good"]
    assert found["cramer"]["blown"] > 0.95 * found["cramer"]["poor"]


@pytest.mark.parametrize("days", [2, 60, 300, 730])
@pytest.mark.parametrize("members", [1, 5])
@pytest.mark.parametrize("size", [1e3, -1e15])
def test_a_run_that_blew_up_before_its_end_is_not_tied(days, members, size):
    rng = np.random.default_rng(days)
    observed = rng.normal(10, 3, 730)
    good, blown = observed + rng.normal([[[0]], [[3]]], 1, (2, members, 730))
    blown[:, -days:] = size * (1 + np.arange(days))
    found = simverdict.rank(observed, {"good": list(good), "blown": list(blown)}, compare="distribution")
    assert list(found["simulation"][found["tied"]]) == ["good"]
