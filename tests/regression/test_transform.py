from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from simverdict.errors import StudyError
from simverdict.regression.transform import choose_transform, for_rows, skewness

pytestmark = pytest.mark.filterwarnings("error")
NAMES = ["sqrt", "log", "boxcox", "yeojohnson"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_auto_takes_what_leaves_least_skew(rng):
    assert choose_transform(rng.normal(5, 1, 2000)).name == "none"
    assert choose_transform(rng.lognormal(size=2000)).name == "log"
    assert choose_transform(rng.normal(3, 1, 2000) ** 2 * rng.gamma(4, size=2000)).name == "sqrt"
    assert choose_transform(rng.lognormal(size=2000) - 3).name == "yeojohnson"
    assert choose_transform(100 - rng.lognormal(size=2000)).name == "yeojohnson"
    assert choose_transform(np.repeat([0.0, 1.0], [95, 5])).name == "none"


def test_skewness_is_scipys_and_weights_repeat_points(rng):
    values, repeats = rng.gamma(2, size=300), rng.integers(1, 4, 300)
    assert skewness(values, repeats / repeats.mean()) == pytest.approx(stats.skew(values.repeat(repeats)))


def test_powers_are_scipys(rng):
    values = rng.gamma(2, size=3000)
    assert choose_transform(values, name="boxcox").power == pytest.approx(stats.boxcox(values)[1], abs=1e-3)
    expected, power = stats.yeojohnson(stats.zscore(values))
    transform = choose_transform(values, name="yeojohnson")
    assert transform.power == pytest.approx(power, abs=1e-3)
    assert transform.apply(values) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_a_transform_rises_everywhere_with_the_stated_slope(rng, name):
    transform = choose_transform(np.append(rng.lognormal(size=500), 0), name=name)
    values = np.linspace(-5, 40, 50_001)
    assert (np.diff(transform.apply(values)) > 0).all()
    slopes = (transform.apply(values + 1e-6) - transform.apply(values - 1e-6)) / 2e-6
    assert np.exp(transform.log_slope(values)) == pytest.approx(slopes, rel=1e-4)


@pytest.mark.parametrize("name", [*NAMES, "auto"])
@pytest.mark.parametrize("factor", [1e-30, 1e-3, 1e30])
def test_units_only_stretch_and_shift_the_result(rng, name, factor):
    observed, run = rng.lognormal(size=500), rng.normal(1, 2, 500)
    plain = choose_transform(observed, name=name).apply(run)
    scaled = choose_transform(observed * factor, name=name).apply(run * factor)
    assert stats.zscore(scaled) == pytest.approx(stats.zscore(plain), abs=1e-8)


@pytest.mark.parametrize("name", NAMES[:3])
def test_without_a_positive_observation_the_message_names_the_way_out(name):
    with pytest.raises(StudyError, match=f"transform: {name}.*yeojohnson"):
        choose_transform(np.array([-1.0, 0.0, -3.0]), name=name)


@pytest.mark.parametrize("name", NAMES)
def test_each_row_of_a_stack_has_the_digits_of_its_own_transform(name):
    random = np.random.default_rng(0)
    transforms = [choose_transform(random.lognormal(size=50), name=name) for _ in range(5)]
    transforms += [replace(transforms[0], power=power) for power in (0.0, 2.0)]
    values, stacked = random.normal(1, 1, (7, 3, 101)), for_rows(transforms)
    for method in ("apply", "log_slope"):
        alone = [getattr(transform, method)(row) for transform, row in zip(transforms, values, strict=True)]
        np.testing.assert_array_equal(getattr(stacked, method)(values), alone)
