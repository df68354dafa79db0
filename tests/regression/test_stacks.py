"""Results are promised to be the same to the byte, however runs are batched."""

import numpy as np
import pytest
from regression.fitting import target_of

from simverdict.data.arrays import given, sorted_distinct
from simverdict.data.layout import Layout
from simverdict.kernels import passes
from simverdict.regression.checks.diagnose import diagnose_distribution, diagnose_paired
from simverdict.regression.fit import fit_lines

pytestmark = pytest.mark.filterwarnings("error")

_random = np.random.default_rng(0)
LAYOUTS = {
    "four points": Layout.series(4),
    "short series": Layout.series(37),
    "series with gaps": Layout.series(1201).subset(_random.random(1201) < 0.8),
    "places": Layout(("place", "time"), (13, 31), xy=_random.random((13, 2))),
    "masked grid in several pieces": Layout(("row", "column"), (201, 199)).subset(_random.random(39_999) < 0.9),
}


def mixed_runs(observed, random):
    """Runs that take every branch: independent and dependent errors, leverage, and those with no proper fit."""
    noise, spike = random.normal(size=(3, observed.size)), np.arange(observed.size) == 2
    ordinary = [observed + noise[0], observed + noise[1].cumsum() / 9, observed * np.exp(noise[2]), noise[0]]
    awkward = [np.full(observed.size, 0.1), observed, observed > 5, spike, np.where(spike, 1e35, ordinary[0])]
    return np.array(ordinary + awkward)


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize(
    ("weighted", "variance", "transform"), [(False, None, "none"), (True, None, "log"), (False, "fitted", "sqrt")]
)
def test_a_runs_digits_do_not_depend_on_its_stack(name, weighted, variance, transform):
    random, layout = np.random.default_rng(1), LAYOUTS[name]
    weights = random.uniform(0.5, 2, layout.size) if weighted else None
    observations = target_of(random.gamma(5, size=layout.size), layout, weights, transform)
    runs = mixed_runs(observations.values, random)

    def everything(rows):
        stack = observations.transform.apply(runs[rows])
        fits = fit_lines(observations, stack, variance=variance)
        own = diagnose_distribution(observations, stack, layout=layout, weights=observations.weights)
        return np.hstack(
            [fits.record.matrix(), diagnose_paired(observations, fits).matrix(), own.matrix(), fits.deviance()]
        )

    alone = np.vstack([everything([row]) for row in range(len(runs))])
    for size in (2, 3, 12):
        rows = np.resize(random.permutation(len(runs)), size)
        np.testing.assert_array_equal(everything(rows), alone[rows])


@pytest.mark.parametrize("shape", [0, 1, 50, (6, 7)])
def test_sorted_distinct_values_are_numpys(shape):
    values = np.random.default_rng(0).integers(-9, 9, shape)
    assert np.array_equal(sorted_distinct(values), np.unique(values))


@pytest.mark.parametrize("size", [12, 20, 24, 530])
def test_digits_do_not_depend_on_where_arrays_lie_in_memory(size):
    observed, run = np.random.default_rng(size).normal(size=(2, 1, size))
    found = set()
    for gap in range(60):
        memory = np.zeros(2 * size + 2 * gap + passes.scratch().size)
        own, residuals = memory[:size].reshape(1, -1), memory[size + gap :][:size].reshape(1, -1)
        own[:] = run
        numbers = (given([each]) for each in (0.3, 0.1, 1 / size))
        fitted = passes.Fitted(given(own, 2), given(residuals, 2), given(None), given(None, 2), *numbers, 0.999)
        passes.fit_each(fitted, given(observed, 2), given([3.0]), residuals, line := np.empty((1, 6)))
        sums, worst = np.zeros((1, 13)), np.zeros((1, 4))
        passes.add_residual_powers(fitted, given([1.0]), memory[2 * size + 2 * gap :], sums, worst)
        found.add(np.hstack([line, sums, worst]).tobytes())
    assert len(found) == 1
