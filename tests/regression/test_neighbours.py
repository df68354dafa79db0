import numpy as np
import pandas as pd
import pytest
from calibrate_checks import autoregressive
from pytest import approx
from regression.fitting import ASSUMPTIONS, checks_of, record_of, target_of

from simverdict.data.layout import Layout
from simverdict.regression.checks.neighbours import Neighbours, SeriesNeighbours

pytestmark = pytest.mark.filterwarnings("error")


def independence(errors, layout):
    run = np.random.default_rng(9).normal(size=layout.size)
    return checks_of(record_of(target_of(run + errors, layout), run)).loc["independence"]


def morans_i(values, weights, layout, axes, lag):
    """From the whole matrix of neighbours."""
    cells = np.arange(layout.size) if layout.cells is None else layout.cells
    index = np.column_stack(np.unravel_index(cells, layout.shape))
    steps = np.abs(index[:, None] - index)
    linked = (steps.sum(axis=2) == lag) & (steps[..., axes].max(axis=2) == lag)
    matrix = linked * np.sqrt(np.outer(weights, weights))
    return values @ matrix @ values / matrix.sum() / np.mean(weights * values**2)


def test_hugo_matches_spdep(public):
    observed = np.loadtxt(public / "hugo/hugo_site.asc", skiprows=6)
    inside = observed != -9999
    observations = target_of(observed[inside], Layout(("row", "column"), observed.shape).subset(inside.ravel()))
    for row in pd.read_csv(public / "hugo/expected.csv").itertuples():
        run = np.loadtxt(public / f"hugo/runs/{row.simulation}.asc", skiprows=6)[inside]
        found = checks_of(record_of(observations, run)).loc["independence"]
        assert (found.statistic, found.status) == (approx(row.morans_i, rel=1e-6), "fail")


@pytest.mark.parametrize("mask", ["none", "holes", "corner"])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_direction_matches_the_neighbour_matrix(mask, weighted):
    random, shape = np.random.default_rng(0), (4, 3, 7, 9)
    keep = {"none": np.ones(shape, bool), "holes": random.random(shape) < 0.7, "corner": np.indices(shape).sum(0) < 8}
    layout = Layout(("time", "level", "row", "column"), shape).subset(keep[mask].ravel())
    values, weights = random.normal(size=layout.size), random.uniform(0.5, 1.5, layout.size) ** weighted
    neighbours = Neighbours(layout, weights if weighted else None)
    assert [direction.name for direction in neighbours.directions] == ["time", "level", "space"]
    expected = [morans_i(values, weights, layout, axes, 1) for axes in ([0], [1], [2, 3])]
    assert neighbours.correlations(neighbours.weighted(values)) == approx(expected)
    correlogram, _ = neighbours.correlogram(neighbours.weighted(values), neighbours.directions[2], np.array([3, 20]))
    assert correlogram == approx([morans_i(values, weights, layout, [2, 3], 3), np.nan], nan_ok=True)


def test_durbin_watson_does_not_reach_across_gaps():
    present = np.random.default_rng(1).random(400) < 0.8
    observed, run = ASSUMPTIONS.serial[present], ASSUMPTIONS.simulated[present]
    record = record_of(target_of(observed, Layout.series(400).subset(present)), run)
    residuals = (observed - np.polyval(np.polyfit(run, observed, 1), run)).reindex(range(400))
    expected = (residuals.diff() ** 2).mean() * (present.sum() - 1) / (residuals**2).sum()
    assert record("independence_durbin_watson") == approx(expected)


@pytest.mark.parametrize(("case", "from_lmtest"), [("clean", 0.6027043), ("curved", 0.234706)])
def test_durbin_watson_p_value_is_near_the_two_sided_one_from_r(case, from_lmtest):
    record = record_of(target_of(ASSUMPTIONS[case]), ASSUMPTIONS.simulated)
    assert record("independence_p") == approx(from_lmtest, rel=0.01)


def test_weekly_values_on_a_daily_axis_follow_one_another():
    weekly = Layout(("time",), (2800,), np.arange(400) * 7)
    spread, packed = (record_of(target_of(ASSUMPTIONS.serial, each), ASSUMPTIONS.simulated) for each in (weekly, None))
    assert spread("independence_durbin_watson") == approx(packed("independence_durbin_watson"))


def test_scattered_places_are_related_by_position_and_not_by_order():
    random = np.random.default_rng(2)
    xy = random.random((300, 2)) * [5000, 200] + 4e6
    layout = Layout(("place",), (300,), xy=xy)
    found = independence(np.sin(xy[:, 0] / 300) + np.cos(xy[:, 1] / 100), layout)
    assert (found.status, "in space" in found.advice) == ("fail", True)
    assert independence(np.arange(300.0), layout).status == "pass"


def test_a_tour_of_a_full_square_steps_between_adjacent_cells():
    xy = np.random.default_rng(3).permutation(np.indices((16, 16)).reshape(2, -1).T)
    checkerboard = (-1.0) ** xy.sum(axis=1)
    assert Neighbours(Layout(("place",), (256,), xy=xy * 1.0), None).correlations(checkerboard) == approx([-1])


def test_places_without_coordinates_are_unchecked():
    found = independence(np.arange(30.0), Layout(("place",), (30,)))
    assert (found.status, "neighbours" in found.advice) == ("unchecked", True)


def test_the_direction_that_carries_the_dependence_is_named():
    random = np.random.default_rng(4)
    layout = Layout(("place", "time"), (30, 40), xy=random.random((30, 2)))
    lasting, shared = np.repeat(random.normal(size=30), 40), np.tile(random.normal(size=40), 30)
    assert "along the series" in independence(lasting, layout).advice
    assert "in space" in independence(shared, layout).advice


def test_effective_size_of_an_autoregression():
    layout = Layout.series(5000)
    sizes = [
        independence(autoregressive(np.random.default_rng(seed), layout), layout).effective_size for seed in range(20)
    ]
    assert np.median(sizes) == approx(5000 * (1 - 0.8) / (1 + 0.8), rel=0.25)


@pytest.mark.parametrize("held", [1, 0.9, 0.5, 0.1])
def test_stacked_series_with_gaps_of_their_own_have_the_neighbours_of_each_alone(held):
    random = np.random.default_rng(0)
    cells = [np.arange(100), *(np.sort(random.choice(round(100 / held), 100, replace=False)) for _ in range(3))]
    values, stacked = random.normal(size=(4, 100)), SeriesNeighbours(np.diff(cells) == 1)
    (correlations,) = stacked.correlations(values)
    for row, own in enumerate(cells):
        alone = Neighbours(Layout(("time",), (1000,), own), None)
        (correlation,) = alone.correlations(values[row])
        assert correlations[row] == approx(correlation)
        assert stacked.directions[0].variance[row] == approx(alone.directions[0].variance)
        assert stacked.durbin_watson(values, correlations)[row] == approx(alone.durbin_watson(values[row], correlation))
